-- A small shop has an accident. scripts/record-demo.sh plays this on MySQL 8.4: it dumps the server at the
-- snapshot marker into shop.sql, and keeps the log of the rest as binlog.000002.

CREATE DATABASE shop;
USE shop;

CREATE TABLE customers (
  id INT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  name VARCHAR(40) NOT NULL,
  city VARCHAR(40) NOT NULL
);

CREATE TABLE orders (
  id INT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  customer_id INT NOT NULL,
  item VARCHAR(40) NOT NULL,
  total DECIMAL(8,2) NOT NULL,
  status ENUM('new', 'paid', 'shipped', 'cancelled') NOT NULL DEFAULT 'new',
  KEY by_customer (customer_id),
  CONSTRAINT orders_customer FOREIGN KEY (customer_id) REFERENCES customers (id)
);

INSERT INTO customers (name, city) VALUES
  ('Café No. 1', 'Lisbon'), ('Bakery No. 2', 'Kraków'), ('Hotel No. 3', 'Osaka'),
  ('Canteen No. 4', 'Nairobi'), ('Diner No. 5', 'Toronto'), ('Kiosk No. 6', 'Lima');

INSERT INTO orders (customer_id, item, total, status) VALUES
  (1, 'espresso beans', 184.00, 'shipped'), (2, 'paper bags', 32.50, 'shipped'), (3, 'green tea', 96.00, 'shipped'),
  (4, 'filter papers', 12.90, 'shipped'), (5, 'mugs', 210.00, 'cancelled'), (6, 'paper cups', 48.75, 'shipped'),
  (1, 'grinder', 649.00, 'new'), (2, 'cocoa', 77.40, 'shipped'), (3, 'teapots', 315.00, 'shipped'),
  (4, 'house blend', 142.00, 'shipped'), (5, 'decaf beans', 88.00, 'shipped'), (6, 'lids', 19.20, 'shipped'),
  (1, 'milk jugs', 54.00, 'shipped'), (2, 'house blend', 71.00, 'paid'), (3, 'black tea', 64.80, 'paid'),
  (4, 'kettle', 129.00, 'paid'), (5, 'syrup', 41.60, 'paid'), (6, 'stirrers', 8.40, 'paid'),
  (1, 'descaler', 23.90, 'paid'), (2, 'scales', 59.00, 'paid'), (3, 'espresso beans', 368.00, 'new'),
  (4, 'paper cups', 97.50, 'new'), (5, 'house blend', 213.00, 'new'), (6, 'cocoa', 25.80, 'new');

-- snapshot

USE shop;

-- Ordinary life.
UPDATE orders SET status = 'paid' WHERE id = 7;
INSERT INTO orders (customer_id, item, total) VALUES (3, 'tea strainers', 36.00);
UPDATE orders SET status = 'shipped' WHERE id IN (14, 15, 16);
BEGIN; INSERT INTO customers (name, city) VALUES ('Bistro No. 7', 'Lyon'); INSERT INTO orders (customer_id, item, total) VALUES (7, 'espresso machine', 2890.00); COMMIT;
UPDATE orders SET status = 'shipped' WHERE id = 7;
DELETE FROM orders WHERE id = 24;
UPDATE orders SET status = 'paid' WHERE id IN (21, 26);

-- The accident: this was meant for one order.
UPDATE orders SET status = 'cancelled';

-- Life goes on, and nobody has noticed yet.
INSERT INTO orders (customer_id, item, total) VALUES (2, 'filter papers', 25.80);
UPDATE customers SET city = 'Porto' WHERE id = 1;
INSERT INTO orders (customer_id, item, total) VALUES (5, 'green tea', 48.00);
UPDATE orders SET status = 'paid' WHERE id = 27;
