-- The server writes the definition of a CREATE TABLE ... SELECT itself, in UTF-8 and with backslash escapes,
-- yet logs the session's character set and sql_mode with it.
-- servers: mysql80 mysql84 mysql96 mariadb
CREATE TABLE t (id INT PRIMARY KEY);
INSERT INTO t VALUES (1), (2);
-- snapshot
SET sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES';
CREATE TABLE slashed (label ENUM('a\n', 'b') DEFAULT 'a\n') SELECT id FROM t;
-- check
SET NAMES latin1;
CREATE TABLE accented (label ENUM('é', 'b') DEFAULT 'é') SELECT id AS `é` FROM t;
-- check
