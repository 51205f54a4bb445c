-- A generated column that an ALTER adds, or a dump leaves out, is computed as the server does it, in characters.
CREATE TABLE t (id INT PRIMARY KEY, a VARCHAR(80), b VARCHAR(80) CHARSET latin1, c VARCHAR(80) COLLATE utf8mb4_bin, e ENUM('x', 'Y'),
  joined VARCHAR(200) AS (CONCAT_WS(', ', a, id, e)) STORED);
INSERT INTO t (id, a, b, c, e) VALUES (1, ' Zoë 🙂 Ёж ', 'ÀÁÂÃÄÅÆÇÈÉÊËÌÍÎÏÐÑÒÓÔÕÖ×ØÙÚÛÜÝÞ', 'Éé Яя', 'x'), (-2, '', NULL, '', 'Y'),
  (0, NULL, 'àáâãäåæçèéêëìíîïðñòóôõö÷øùúûüýþ', NULL, NULL), (30, 'ab', '', 'I', 'x');
-- snapshot
ALTER TABLE t ADD up TEXT AS (CONCAT_WS('', UPPER(a), UPPER(b), UCASE(e))), ADD low TEXT AS (CONCAT_WS(e, LOWER(a), LCASE(b))),
  ADD cased TEXT AS (CONCAT(UPPER(c), LOWER(c))), ADD head TEXT AS (LEFT(a, id)), ADD tail TEXT AS (RIGHT(b, id));
ALTER TABLE t ADD rest TEXT AS (SUBSTRING(b, id)), ADD part TEXT AS (SUBSTR(a, -6, 3)), ADD span TEXT AS (SUBSTRING(a FROM 2 FOR id)),
  ADD back TEXT AS (REVERSE(a)), ADD bare VARCHAR(80) AS (TRIM(a));
UPDATE t SET e = 'Y' WHERE id = 30;
-- check
