-- USING HASH adds a hidden column for a short key too. An ALTER drops it, but not a rename or a dump's DISABLE KEYS.
-- servers: mariadb
CREATE TABLE t (id INT PRIMARY KEY, n INT, UNIQUE (n) USING HASH);
INSERT INTO t VALUES (1, 1);
-- snapshot
UPDATE t SET n = 2;
ALTER TABLE t RENAME TO u;
UPDATE u SET n = 3;
-- check
ALTER TABLE u FORCE;
UPDATE u SET n = 4;
-- check
