-- An expression for a default gives every old row the same value, if it reads neither a column nor chance.
-- servers: mysql80 mysql84 mysql96 mariadb
CREATE TABLE t (id INT PRIMARY KEY);
INSERT INTO t VALUES (1), (2);
-- snapshot
SET time_zone = '+13:00', TIMESTAMP = 1700000000.654321;
ALTER TABLE t ADD tags JSON DEFAULT (JSON_ARRAY()), ADD options JSON NOT NULL DEFAULT (JSON_OBJECT()),
  ADD seconds INT DEFAULT (24 * 60 * 60 - 1), ADD nested INT DEFAULT ((-3));
ALTER TABLE t ADD day DATE DEFAULT (CURRENT_DATE), ADD made DATETIME(6) DEFAULT (NOW(3)), ADD seen TIMESTAMP NULL DEFAULT (now());
ALTER TABLE t ADD rounded DATETIME DEFAULT '2020-12-31 23:59:59.7', ADD span TIME(1) DEFAULT '01:00:00.26';
SET TIMESTAMP = DEFAULT;
-- check
UPDATE t SET id = 3 WHERE id = 1;
-- check
