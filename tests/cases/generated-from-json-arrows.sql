-- MySQL's arrows, and what it makes of JSON that is stored as a number or as JSON.
-- servers: mysql57 mysql80 mysql84 mysql96
CREATE TABLE t (id INT PRIMARY KEY, j JSON, kind VARCHAR(9) AS (j->>'$.kind'));
INSERT INTO t (id, j) VALUES (1, '{"kind": "a", "on": true, "n": "5", "in": {"bb": [1, 2.0], "c": null}}'),
  (2, JSON_OBJECT('kind', 'A', 'on', FALSE, 'n', 1.00, 'in', CAST('2020-01-02' AS DATE))), (3, '{}');
-- snapshot
ALTER TABLE t ADD is_on TINYINT AS (j->'$.on'), ADD n INT AS (j->'$.n'), ADD part JSON AS (j->'$.in'), ADD printed TEXT AS (j->>'$.in'),
  ADD is_a TINYINT AS (j->>'$.kind' = 'a'), ADD wrapped TEXT AS (j->>'$.kind[0]'), ADD price DECIMAL(5,2) AS (j->>'$.in.bb[1]');
-- check
