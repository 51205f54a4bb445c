-- The server writes the definition of a table that it gives a key itself, in UTF-8 and with backslash escapes.
-- servers: mysql80 mysql84 mysql96
-- snapshot
SET NAMES latin1, sql_generate_invisible_primary_key = ON, sql_mode = 'NO_BACKSLASH_ESCAPES';
CREATE TABLE t (e ENUM('é', 'a\n'));
INSERT INTO t VALUES (1), (2);
-- check
