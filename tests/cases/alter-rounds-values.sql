-- Even in strict mode an ALTER rounds fractions away and respells values. MySQL rounds seconds, and MariaDB cuts them.
CREATE TABLE t (id INT PRIMARY KEY, price DECIMAL(6,3), whole DECIMAL(6,1), ratio DOUBLE, half DOUBLE, exact DECIMAL(5,2),
  narrow DOUBLE, numeral VARCHAR(9), shown DOUBLE, day DATETIME, at DATETIME(6), span TIME(3), instant TIMESTAMP(6) NULL,
  spelled TIMESTAMP NULL, written VARCHAR(30), packed INT, y YEAR, raw VARBINARY(3));
INSERT INTO t VALUES
  (1, 2.349, 2.5, 2.675, 2.5, 0.1, 0.1, ' 007', 0.1, '2020-01-02 23:59:59', '2020-12-31 23:59:59.5', '-01:00:00.55',
    '2020-01-02 03:04:05.678', '2020-01-02 03:04:05', '2020-1-2 3:4:5', 20200229, 2020, x'cdc9d2'),
  (2, -0.05, -0.5, -1e-9, 3.5, -999.99, 1e30, '1.50', 1e21, NULL, '2020-01-01 00:00:00.499999', '00:59:59.999',
    NULL, NULL, '2020-01-02', NULL, 0, '');
-- snapshot
SET time_zone = '+05:30';
ALTER TABLE t MODIFY price DECIMAL(4,1), MODIFY whole INT, MODIFY ratio DECIMAL(8,2), MODIFY half INT, MODIFY exact DOUBLE,
  MODIFY narrow FLOAT, MODIFY numeral DECIMAL(5,1), MODIFY shown VARCHAR(30), MODIFY day DATE, MODIFY at DATETIME,
  MODIFY span TIME(1), MODIFY instant TIMESTAMP(1) NULL, MODIFY spelled VARCHAR(19), MODIFY written DATETIME,
  MODIFY packed DATE, MODIFY y INT, MODIFY raw VARCHAR(3) CHARSET koi8r;
-- check
UPDATE t SET id = 3 WHERE id = 1;
DELETE FROM t WHERE id = 2;
-- check
