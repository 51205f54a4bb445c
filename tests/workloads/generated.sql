-- Generated columns that a dump leaves out, or that an ALTER computes without logging them.
CREATE TABLE t (id INT PRIMARY KEY, price DECIMAL(8,2), count INT, first VARCHAR(9), last VARCHAR(9),
  total DECIMAL(10,2) AS (price * count * 1.19) STORED, name VARCHAR(20) AS (CONCAT(first, ' é ', last)),
  half INT AS (count / 2), size VARCHAR(5) AS (CASE WHEN total > 10 THEN 'large' ELSE 'small' END));
INSERT INTO t (id, price, count, first, last) VALUES (1, 9.99, 3, 'Ann', 'Lee'), (2, -0.05, -5, '', NULL), (3, NULL, NULL, 'Zoë', '');
-- snapshot
ALTER TABLE t ADD is_free TINYINT AS (price <= 0), ADD letters BIGINT UNSIGNED AS (CHAR_LENGTH(name));
UPDATE t SET count = 7 WHERE id = 1;
-- check
ALTER TABLE t MODIFY total DECIMAL(10,1) AS (price * count) STORED;
INSERT INTO t (id, price, count) VALUES (4, 0.25, 1);
-- check
