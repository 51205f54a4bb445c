-- Outside strict mode, making a column NOT NULL replaces its NULLs and logs no row, even where the type stays.
-- They get the type's zero and not the column's default; a TIMESTAMP gets the time of the statement.
CREATE TABLE t (id INT PRIMARY KEY, n INT, s VARCHAR(3), e ENUM('a', 'b'), pad BINARY(2), at TIMESTAMP(3) NULL);
CREATE TABLE keyless (n INT, v INT);
INSERT INTO t VALUES (1, NULL, NULL, NULL, NULL, NULL), (2, 2, 'x', 'b', 'p', '2020-01-02');
INSERT INTO keyless VALUES (NULL, 1), (5, 2);
-- snapshot
SET sql_mode = '';
ALTER TABLE t MODIFY n INT NOT NULL DEFAULT 7;
ALTER TABLE t MODIFY s VARCHAR(3) NOT NULL DEFAULT 'd', MODIFY e ENUM('a', 'b') NOT NULL, MODIFY pad BINARY(2) NOT NULL;
ALTER TABLE t MODIFY at TIMESTAMP(3) NOT NULL DEFAULT '2001-01-01';
ALTER TABLE keyless ADD PRIMARY KEY (n);
-- check
UPDATE t SET n = 9 WHERE id = 1;
DELETE FROM keyless WHERE n = 0;
-- check
