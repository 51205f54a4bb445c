-- Outside strict mode, making a column NOT NULL replaces its NULLs and logs no row, even where the type stays.
-- refusal allowed
CREATE TABLE t (id INT PRIMARY KEY, n INT);
INSERT INTO t VALUES (1, NULL), (2, 2);
-- snapshot
SET sql_mode = '';
ALTER TABLE t MODIFY n INT NOT NULL;
-- check
