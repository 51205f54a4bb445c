-- Keys of every shape. A row's key must be the same from a dump, a snapshot and the log.
CREATE TABLE signed_key (id BIGINT PRIMARY KEY, v INT);
CREATE TABLE composite (b VARCHAR(9), v INT, a SMALLINT, day DATE, PRIMARY KEY (a, b, day));
CREATE TABLE two_strings (a VARBINARY(4), b VARBINARY(4), v INT, PRIMARY KEY (a, b));
CREATE TABLE odd_key (price DECIMAL(8,2), at DATETIME(3), e ENUM('z', 'a'), fixed BINARY(3), v INT, PRIMARY KEY (price, at, e, fixed));
CREATE TABLE prefix_key (body VARCHAR(300), v INT, PRIMARY KEY (body(4)));
CREATE TABLE unique_only (v INT, code CHAR(3) NOT NULL, UNIQUE KEY by_code (code));
CREATE TABLE nullable_unique (u INT UNIQUE, v INT);
CREATE TABLE keyless (s VARCHAR(5), v INT);
INSERT INTO signed_key VALUES (-9223372036854775808, 0), (-1, 0), (0, 0), (1, 0), (9223372036854775807, 0);
INSERT INTO composite VALUES ('a', 0, -1, '2020-01-01'), ('a', 0, 1, '2020-01-01'), ('', 0, 1, '2020-01-01'), ('É', 0, 1, '1969-12-31');
INSERT INTO two_strings VALUES ('a', 'bc', 0), ('ab', 'c', 0), ('abc', '', 0), (x'6100', '', 0), ('a', x'00', 0), ('a', '', 0);
INSERT INTO odd_key VALUES (-1.5, '2020-01-01 00:00:00.001', 'z', x'01', 0), (1.5, '2020-01-01', 'a', x'000100', 0);
INSERT INTO prefix_key VALUES ('abcd and more', 0), ('abc', 0);
INSERT INTO unique_only VALUES (0, 'a'), (0, 'B'), (0, 'c');
INSERT INTO nullable_unique VALUES (NULL, 0), (NULL, 0), (1, 0);
INSERT INTO keyless VALUES ('a', 0), ('a', 0), ('a', 0), ('A', 0), ('', 0), (NULL, 0), (NULL, NULL), (NULL, NULL);
-- snapshot
UPDATE signed_key SET v = 1 WHERE id <= 0; UPDATE composite SET v = 1 WHERE a = 1; UPDATE two_strings SET v = 1 WHERE a = 'a';
UPDATE odd_key SET v = 1; UPDATE prefix_key SET v = 1; UPDATE unique_only SET v = 1 WHERE code = 'b';
UPDATE nullable_unique SET v = 1 WHERE u IS NULL LIMIT 1;
UPDATE keyless SET v = 1 WHERE HEX(s) = '61' LIMIT 2;
-- check
FLUSH BINARY LOGS;
BEGIN;
UPDATE signed_key SET id = 5 WHERE id = 0; UPDATE signed_key SET id = 0 WHERE id = 1; UPDATE signed_key SET id = 1 WHERE id = 5;
INSERT INTO keyless VALUES ('gone', 0); DELETE FROM keyless WHERE s = 'gone';
COMMIT;
UPDATE composite SET b = 'A' WHERE b = 'a';
UPDATE prefix_key SET body = 'abcd and less' WHERE body LIKE 'abcd%';
REPLACE INTO unique_only VALUES (2, 'A');
INSERT INTO two_strings VALUES ('ab', 'c', 0), ('', 'abc', 0) ON DUPLICATE KEY UPDATE v = 2;
INSERT INTO keyless VALUES ('a', 1), (NULL, NULL);
-- check
BEGIN; DELETE FROM signed_key; ROLLBACK;
DELETE FROM composite WHERE a = -1; DELETE FROM two_strings WHERE b = ''; DELETE FROM odd_key WHERE price < 0;
DELETE FROM nullable_unique WHERE u IS NULL AND v = 0;
DELETE FROM keyless WHERE v IS NULL LIMIT 2; UPDATE keyless SET v = 0 WHERE v = 1;
-- check
DELETE FROM keyless; INSERT INTO keyless VALUES ('a', 0);
DELETE FROM signed_key; INSERT INTO signed_key VALUES (0, 9);
-- check
