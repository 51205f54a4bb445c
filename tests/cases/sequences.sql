-- A sequence has one row, and each change of it is logged as an insert. Dumps and snapshots can show it as a table.
-- servers: mariadb
-- refusal allowed
CREATE SEQUENCE s CACHE 2;
CREATE TABLE t (id INT PRIMARY KEY) SEQUENCE = 0;
-- snapshot
INSERT INTO t VALUES (NEXTVAL(s)), (NEXTVAL(s)), (NEXTVAL(s));
-- check
