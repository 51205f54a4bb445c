-- JSON_VALUE differs between the families: in booleans, in arrays and in long strings.
-- servers: mysql80 mysql84 mysql96 mariadb
CREATE TABLE t (id INT PRIMARY KEY, j JSON, dumped TEXT AS (JSON_VALUE(j, '$.a')));
INSERT INTO t (id, j) VALUES (1, '{"a": "é\\t🙂", "n": 5}'), (2, '{"a": true, "n": "6"}'), (3, '{"a": [1,2], "n": null}'), (4, '{"a": null}'),
  (5, JSON_OBJECT('a', REPEAT('é', 512))), (6, JSON_OBJECT('a', REPEAT('x', 513))), (7, '{"a": 1e2}'), (8, '{"a": "null"}');
-- snapshot
ALTER TABLE t ADD a TEXT AS (JSON_VALUE(j, '$.a')), ADD n INT AS (JSON_VALUE(j, '$.n'));
/*!80021 ALTER TABLE t ADD whole INT AS (JSON_VALUE(j, '$.n' RETURNING SIGNED)), ADD brief TEXT AS (JSON_VALUE(j, '$.a' RETURNING CHAR(4))),
  ADD exact DECIMAL(5,1) AS (JSON_VALUE(j, '$.n' RETURNING DECIMAL(4,1))) */;
-- check
