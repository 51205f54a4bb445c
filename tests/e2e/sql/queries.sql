-- Small tables with NULLs, duplicates and text that is equal without being alike.
CREATE DATABASE q;
USE q;
CREATE TABLE a (
  id INT PRIMARY KEY, n INT, m TINYINT UNSIGNED, price DECIMAL(8,2), name VARCHAR(20), day DATE,
  size ENUM('small', 'medium', 'large'), weight DOUBLE, KEY (n));
INSERT INTO a VALUES
  (1, 1, 0, 10.00, 'Ann', '2020-01-31', 'small', 0.5), (2, 1, 2, 20.50, 'ann', '2020-02-29', 'large', 1.5),
  (3, 2, 2, NULL, 'Bob', '2020-02-29', NULL, NULL), (4, NULL, 3, 1.01, NULL, NULL, 'medium', -2),
  (5, 3, NULL, 7.77, 'Éva', '2020-03-01', 'large', 1.5), (6, 2, 1, 5.00, 'eva', '2019-12-31', 'small', 8),
  (7, -1, 5, -3.33, 'Zoe', '2020-03-31', 'small', 0), (8, 3, 3, 5.00, '', '2020-01-31', 'medium', 0.25);
CREATE TABLE b (
  id BIGINT PRIMARY KEY, a_id INT, qty SMALLINT NOT NULL, cost DECIMAL(10,3), label VARCHAR(20),
  code CHAR(4) CHARSET latin1, made DATETIME, KEY (a_id));
INSERT INTO b VALUES
  (1, 1, 2, 1.005, 'ANN', 'x', '2020-01-31 00:00:00'), (2, 1, 3, 5, 'x', 'X', '2020-01-31 10:00:00'),
  (3, 3, 0, NULL, 'bob', NULL, NULL), (4, NULL, 7, 10, NULL, 'é', '2020-02-29 23:59:59'),
  (5, 9, 1, 0.333, 'Eva', 'e', '2020-03-01 00:00:00'), (6, 5, 3, 5, 'zoe', 'bob', '2020-03-02 12:00:00'),
  (7, 5, 3, -1.5, 'Bob', 'y', '2019-12-31 00:00:00');
CREATE TABLE c (x INT, y VARCHAR(9) COLLATE utf8mb4_general_ci, z DECIMAL(5,1));
INSERT INTO c VALUES (1, 'a', 1.5), (1, 'a', 1.5), (2, 'B', NULL), (NULL, NULL, 5), (2, 'b ', 5), (3, 'A', 0), (NULL, NULL, 5);
CREATE TABLE nothing (id INT PRIMARY KEY, word VARCHAR(9));
CREATE TABLE staff (id INT PRIMARY KEY, boss INT, name VARCHAR(20) NOT NULL UNIQUE);
INSERT INTO staff VALUES (1, NULL, 'Ida'), (2, 1, 'Jon'), (3, 1, 'Kim'), (4, 2, 'Lea'), (5, 4, 'Max'), (6, 6, 'Ned');
CREATE TABLE carts (id INT PRIMARY KEY, items JSON);
INSERT INTO carts VALUES
  (1, '[{"sku": "a", "qty": 2, "tags": ["x", "y"]}, {"sku": "toolong", "qty": "3", "on": "2020-01-02"}]'),
  (2, '[]'), (3, NULL), (4, '[{"sku": 1.5, "qty": "many", "tags": [], "sizes": [1]}, {"sku": null, "qty": [1]}]');
CREATE VIEW totals (a_id, orders, total) AS SELECT a_id, COUNT(*), SUM(cost) FROM b GROUP BY a_id;
CREATE VIEW named AS SELECT a.id, a.name, t.total FROM a LEFT JOIN totals t ON t.a_id = a.id WHERE a.id < 8;
