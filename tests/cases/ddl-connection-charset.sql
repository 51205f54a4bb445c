-- A string in DDL passes from the client's character set into the connection's before it reaches the column.
CREATE TABLE t (id INT PRIMARY KEY);
INSERT INTO t VALUES (1);
-- snapshot
SET character_set_connection = latin1;
ALTER TABLE t ADD narrowed VARBINARY(9) DEFAULT 'é', ADD e ENUM('é') NOT NULL;
SET NAMES latin1, character_set_connection = utf8mb4;
ALTER TABLE t ADD doubled VARBINARY(9) DEFAULT 'é';
SET NAMES utf8mb4, character_set_connection = binary;
ALTER TABLE t ADD unconverted VARCHAR(9) CHARSET latin1 DEFAULT 'é';
-- check
