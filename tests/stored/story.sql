-- Played in database d, one block at a time, beside tests/workloads/types.sql. Each kind of key, of DDL and of stored object.
CREATE TABLE customers (id INT AUTO_INCREMENT PRIMARY KEY, name VARCHAR(20) NOT NULL, legacy CHAR(4) CHARSET gbk);
CREATE TABLE orders (id INT PRIMARY KEY, customer INT, total DECIMAL(8,2), doubled DECIMAL(9,2) AS (total * 2),
  FOREIGN KEY (customer) REFERENCES customers (id) ON DELETE CASCADE);
CREATE TABLE keyed (word VARBINARY(9), day DATE, price DECIMAL(6,2), weight DOUBLE, n INT, PRIMARY KEY (word, day, price, weight));
CREATE TABLE keyless (n INT, word VARCHAR(9));
CREATE TABLE parted (id INT PRIMARY KEY) PARTITION BY RANGE (id) (PARTITION low VALUES LESS THAN (10), PARTITION high VALUES LESS THAN MAXVALUE);
CREATE TABLE coupons (code CHAR(6) NOT NULL UNIQUE);
CREATE TABLE carts (id INT PRIMARY KEY);
CREATE VIEW spent AS SELECT customer, SUM(total) AS total FROM orders GROUP BY customer;
CREATE FUNCTION twice (n INT) RETURNS INT DETERMINISTIC RETURN n * 2;
CREATE PROCEDURE nothing () DO 0;
CREATE EVENT nightly ON SCHEDULE EVERY 1 DAY DISABLE DO DO 0;
CREATE TRIGGER trimmed BEFORE INSERT ON customers FOR EACH ROW SET NEW.name = TRIM(NEW.name);
INSERT INTO customers VALUES (1, 'one', '数据'), (2, 'two', NULL), (3, 'three', 'abc');
INSERT INTO orders (id, customer, total) VALUES (1, 1, 10), (2, 1, 20.5), (3, 2, 30), (4, 3, 40), (5, 3, 50);
INSERT INTO keyed VALUES (x'6100', '2020-02-29', -1.5, -0.25, 1), ('a', '1969-12-31', 2, 1e10, 2), ('', '2020-02-29', 0, 0, 3);
INSERT INTO keyless VALUES (1, 'a'), (1, 'a'), (2, NULL);
INSERT INTO parted VALUES (1), (2), (11);
INSERT INTO coupons VALUES ('SPRING'), ('WINTER');
INSERT INTO carts VALUES (1), (2), (3);
-- check
UPDATE orders SET total = total + 1;
UPDATE orders SET total = total + 1;
UPDATE orders SET total = total * 2 WHERE id < 4;
UPDATE keyed SET n = n + 10;
DELETE FROM keyless WHERE n = 1 LIMIT 1;
ALTER TABLE customers ADD city VARCHAR(20) NOT NULL DEFAULT 'Lyon';
INSERT INTO customers (name, city) VALUES (' four ', 'Porto');
TRUNCATE carts;
INSERT INTO carts VALUES (4);
-- check
DELETE FROM customers WHERE id = 3;
XA START 'x'; UPDATE orders SET total = 0 WHERE id = 1; XA END 'x'; XA PREPARE 'x'; XA COMMIT 'x';
UPDATE keyed SET n = n + 10 WHERE weight <> 0;
UPDATE keyless SET word = 'b';
ALTER TABLE customers RENAME COLUMN name TO label, DROP legacy;
ALTER TABLE parted TRUNCATE PARTITION low;
RENAME TABLE carts TO baskets;
CREATE OR REPLACE VIEW spent AS SELECT customer, MAX(total) AS most FROM orders GROUP BY customer;
DROP TABLE coupons;
-- check
