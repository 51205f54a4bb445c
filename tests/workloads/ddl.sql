-- CREATE, DROP, TRUNCATE, RENAME, and ADD, DROP and RENAME COLUMN, with rows written between them.
-- servers: mysql80 mysql84 mysql96 mariadb
CREATE TABLE t (id INT PRIMARY KEY, a INT, b VARCHAR(9));
CREATE TABLE emptied (id INT PRIMARY KEY, v INT);
CREATE TABLE dropped (id INT PRIMARY KEY, v INT);
CREATE TABLE keyless (a INT, b INT);
INSERT INTO t VALUES (1, 10, 'one'), (2, 20, 'two'), (3, 30, 'three');
INSERT INTO emptied VALUES (1, 1), (2, 2);
INSERT INTO dropped VALUES (1, 1), (2, 2);
INSERT INTO keyless VALUES (1, 1), (1, 1), (1, 2);
-- snapshot
INSERT INTO t VALUES (4, 40, 'four');
ALTER TABLE t ADD COLUMN last_one INT DEFAULT -5;
ALTER TABLE t ADD first_one VARCHAR(9) NOT NULL DEFAULT 'it''s' FIRST, ADD between_them DECIMAL(6,2) AFTER a;
ALTER TABLE keyless ADD c INT NOT NULL DEFAULT 3;
-- check
UPDATE t SET between_them = 1.5 WHERE id IN (1, 4);
INSERT INTO t (id) VALUES (5);
DELETE FROM keyless WHERE b = 1 LIMIT 1;
ALTER TABLE t DROP COLUMN a;
ALTER TABLE t RENAME COLUMN b TO a;
-- check
FLUSH BINARY LOGS;
-- A new column under an old name has none of the old values.
ALTER TABLE t ADD b INT DEFAULT 7;
UPDATE t SET a = 'changed', b = 8 WHERE id = 2;
ALTER TABLE keyless DROP b;
DELETE FROM keyless LIMIT 1;
TRUNCATE emptied;
DROP TABLE dropped;
-- check
INSERT INTO emptied VALUES (2, 20);
CREATE TABLE dropped (name VARCHAR(5) PRIMARY KEY, id INT);
INSERT INTO dropped VALUES ('x', 1);
CREATE DATABASE other;
CREATE TABLE other.alike LIKE t;
INSERT INTO other.alike SELECT * FROM t WHERE id < 3;
RENAME TABLE t TO passing, emptied TO t, passing TO emptied;
UPDATE t SET v = 21;
DELETE FROM emptied WHERE id = 1;
-- check
RENAME TABLE other.alike TO moved, dropped TO other.moved;
ALTER TABLE moved RENAME TO renamed;
UPDATE renamed SET last_one = 0;
INSERT INTO other.moved VALUES ('y', 2);
-- check
DROP DATABASE other;
CREATE DATABASE other;
CREATE TABLE other.moved (id INT PRIMARY KEY);
-- check
