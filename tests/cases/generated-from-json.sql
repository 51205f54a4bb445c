-- A generated column that takes a value out of a document is computed as the server does it, for the rows that it had.
CREATE TABLE t (id INT PRIMARY KEY, j JSON, name VARCHAR(30) AS (JSON_UNQUOTE(JSON_EXTRACT(j, '$.name'))) STORED);
INSERT INTO t (id, j) VALUES (1, '{"name": "Zoë \\"Z\\"\\n", "n": 5, "price": 2.5, "on": "2020-01-02", "a b": {"c": [1, "x,]"]}}'),
  (2, ' { "n" : -7 , "name":"\\u00e9🙂\\ud83d\\ude42", "price":3, "a b":{ "c":[ ] } } '), (3, '{"name": null}'), (4, NULL), (5, '[1]'), (6, '{"name": 1.50}');
-- snapshot
ALTER TABLE t ADD n INT AS (JSON_EXTRACT(j, '$.n')), ADD price DECIMAL(6,2) AS (JSON_UNQUOTE(JSON_EXTRACT(j, '$.price'))),
  ADD real_price DOUBLE AS (JSON_EXTRACT(j, '$.price')), ADD day DATE AS (JSON_UNQUOTE(JSON_EXTRACT(j, '$.on'))),
  ADD quoted VARCHAR(30) AS (JSON_EXTRACT(j, '$."a b".c[1]')), ADD has_n TINYINT AS (JSON_EXTRACT(j, '$.n') IS NOT NULL),
  ADD twice BIGINT AS (CAST(JSON_UNQUOTE(JSON_EXTRACT(j, '$.n')) AS SIGNED) * 2);
UPDATE t SET id = 9 WHERE id = 1;
-- check
