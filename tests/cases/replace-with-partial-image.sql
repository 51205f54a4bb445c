-- With a partial row image, MariaDB logs a REPLACE as an update of the columns that it names.
-- The others do not stay: they go back to their defaults.
-- servers: mariadb
-- refusal allowed
CREATE TABLE t (id INT PRIMARY KEY, a INT DEFAULT 7, b INT);
INSERT INTO t VALUES (1, 1, 1);
-- snapshot
SET binlog_row_image = MINIMAL;
REPLACE INTO t (id, b) VALUES (1, 2);
-- check
