-- sql_mode changes what types and operators mean.
-- servers: mysql57 mariadb
-- snapshot
SET sql_mode = 'ANSI';
CREATE TABLE "t" (id INT PRIMARY KEY, r REAL, a VARCHAR(3), CHECK (a || 'x' <> 'y'));
INSERT INTO t VALUES (1, 1.23456789, 'a');
ALTER TABLE t ADD joined VARCHAR(20) AS ("a" || '-' || (id + 1) || CONCAT(a, a || a));
SET sql_mode = 'MAXDB';
ALTER TABLE t ADD at TIMESTAMP NULL DEFAULT '2050-01-01';
SET sql_mode = 'ORACLE';
ALTER TABLE t ADD day DATE DEFAULT '2020-01-02', ADD raw_bytes BLOB;
/*M! ALTER TABLE t ADD n NUMBER(5,1) DEFAULT 1, ADD f NUMBER, ADD v VARCHAR2(3), ADD b RAW(3), ADD c CLOB, ADD s BLOB(10) */;
UPDATE t SET raw_bytes = 'b';
-- check
