-- ALTER matches labels under the column's collation, and between ENUM, SET and text. Numbers go by a label's place.
CREATE TABLE t (id INT PRIMARY KEY, cased ENUM('low', 'high'), flags SET('r', 'w'), blank ENUM('', 'a'), widened ENUM('a', 'b'),
  typed VARCHAR(9), numbered ENUM('a', 'b'), placed INT);
INSERT INTO t VALUES (1, 'low', 'r,w', '', 'b', 'CAFE', 'b', 2), (2, 'high', 'w', 'a', 'a', 'tea ', 'a', 1);
-- snapshot
ALTER TABLE t MODIFY cased ENUM('HIGH', 'Low'), MODIFY flags SET('W', 'R'), MODIFY blank ENUM('a', 'b', ''),
  MODIFY widened SET('b', 'a'), MODIFY typed ENUM('tea', 'café'), MODIFY numbered INT, MODIFY placed ENUM('x', 'y'),
  ADD filled ENUM('tea', 'café') DEFAULT 'CAFE';
-- check
UPDATE t SET id = 3 WHERE id = 1;
-- check
