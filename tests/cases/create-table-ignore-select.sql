-- MariaDB's InnoDB can drop a row that it has logged, when a later row of the statement is skipped as a duplicate.
-- servers: mariadb
-- refusal allowed
CREATE TABLE t (id INT PRIMARY KEY);
INSERT INTO t VALUES (1), (2), (3), (4);
-- snapshot
CREATE TABLE one (PRIMARY KEY (k)) IGNORE SELECT 1 k, id FROM t;
CREATE TABLE halved (PRIMARY KEY (k))/**/ignore(SELECT id DIV 2 k, id FROM t);
-- check
