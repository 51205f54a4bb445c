-- servers: mysql80 mysql84 mysql96 mariadb
CREATE TABLE t (id INT PRIMARY KEY, v INT);
INSERT INTO t VALUES (1, 1), (2, 2);
-- snapshot
CREATE TABLE IF NOT EXISTS e SELECT * FROM t;
CREATE TABLE IF NOT EXISTS e SELECT v, id FROM t;
-- check
