-- global: time_zone='+00:00'
-- Outside strict mode an ALTER clips numbers, cuts text and drops labels, also in a key.
CREATE TABLE t (id INT PRIMARY KEY, n INT, price DECIMAL(9,2), numeral VARCHAR(9), s TEXT, b BLOB, e ENUM('a', 'b'),
  flags SET('r', 'w', 'x'), at DATETIME);
INSERT INTO t VALUES (1000, -5, 12345.67, '12abc', 'a🙂żb', 'abcdef', 'b', 'r,w,x', '1960-01-01'),
  (1, 300, -999.96, 'abc', 'a    ', '', 'a', 'w', '2020-01-01');
-- snapshot
SET sql_mode = '';
ALTER TABLE t MODIFY id TINYINT, MODIFY n TINYINT UNSIGNED, MODIFY price DECIMAL(4,1), MODIFY numeral INT,
  MODIFY s VARCHAR(3) CHARSET utf8, MODIFY b BINARY(2), MODIFY e ENUM('c', 'a'), MODIFY flags SET('x', 'r'),
  MODIFY at TIMESTAMP NULL;
-- check
UPDATE t SET n = 1 WHERE id = 127;
-- check
