-- The functions of dates and numbers that generated columns are most often made of.
CREATE TABLE t (id INT PRIMARY KEY, at DATETIME(3), day DATE, price DECIMAL(6,2), ratio DOUBLE,
  age INT AS (DATEDIFF(at, day)), up INT AS (CEIL(price)), yr INT AS (EXTRACT(YEAR FROM at) - 3000));
INSERT INTO t (id, at, day, price, ratio) VALUES (1, '2024-02-29 23:59:58.999', '2023-12-31', 2.01, 2.5), (3, '0001-01-01 00:00:00', '9999-12-31', -2.01, -7.5),
  (-4, '1969-07-06 08:07:06', '1582-10-10', -3, 0), (5, NULL, NULL, NULL, NULL);
-- snapshot
ALTER TABLE t ADD h INT AS (HOUR(at)), ADD m INT AS (MINUTE(at)), ADD s INT AS (SECOND(at)), ADD q INT AS (QUARTER(day)),
  ADD w INT AS (WEEKDAY(at)), ADD dw INT AS (DAYOFWEEK(day)), ADD dy INT AS (DAYOFYEAR(at)), ADD days INT AS (TO_DAYS(day)),
  ADD since INT AS (DATEDIFF(day, '2020-01-01')), ADD d INT AS (EXTRACT(DAY FROM at)), ADD down INT AS (FLOOR(price)),
  ADD third INT AS (FLOOR(id / 3)), ADD real_up DOUBLE AS (CEILING(ratio)), ADD real_down INT AS (FLOOR(ratio));
-- check
