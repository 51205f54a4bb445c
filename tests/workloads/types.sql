-- Every column type at its edges. Each edge reaches the archive in the base, and again in the log.
SET sql_mode = 'ALLOW_INVALID_DATES';

CREATE TABLE integers (id INT PRIMARY KEY, a TINYINT, b TINYINT UNSIGNED, c SMALLINT, d SMALLINT UNSIGNED, e MEDIUMINT,
  f MEDIUMINT UNSIGNED, g INT, h INT UNSIGNED, i BIGINT, j BIGINT UNSIGNED, yes BOOLEAN, padded INT(6) ZEROFILL);
INSERT INTO integers VALUES
  (1, -128, 0, -32768, 0, -8388608, 0, -2147483648, 0, -9223372036854775808, 0, FALSE, 0),
  (2, 127, 255, 32767, 65535, 8388607, 16777215, 2147483647, 4294967295, 9223372036854775807, 18446744073709551615, TRUE, 4294967295),
  (3, -1, 128, -1, 32768, -1, 8388608, -1, 2147483648, -1, 9223372036854775808, 2, 42);

CREATE TABLE fractions (id INT PRIMARY KEY, money DECIMAL(10,2), part DECIMAL(9,9), d38 DECIMAL(38,10), d39 DECIMAL(39,0),
  wide DECIMAL(65,30), f FLOAT, d DOUBLE, fixed DOUBLE(10,3));
INSERT INTO fractions VALUES
  (1, -99999999.99, -0.999999999, CONCAT('-', REPEAT('9', 28), '.', REPEAT('9', 10)), REPEAT('9', 39),
    CONCAT('-', REPEAT('9', 35), '.', REPEAT('9', 30)), -3.4028e38, -1.7976931348623157e308, -9999999.999),
  (2, 0, 0.000000001, 0.0000000001, -1, 0.000000000000000000000000000001, 1.1754944e-38, 5e-324, 0),
  (3, -0.01, 0, 1000000000, 1000000000, -42.5, 7.654321, 0.1e0 + 0.2e0, 1.5),
  (4, 1, 0.5, 0, 0, 0, 1e15, 1e15, 0.001), (5, 1, 0.5, 0, 0, 0, 0.00001, 123456789012345.6, 100), (6, 1, 0.5, 0, 0, 0, 0, 1e-15, 7);

CREATE TABLE times (id INT PRIMARY KEY, day DATE, y YEAR, t0 TIME, t2 TIME(2), t3 TIME(3), t6 TIME(6), at0 DATETIME,
  at1 DATETIME(1), at4 DATETIME(4), at6 DATETIME(6), ts0 TIMESTAMP NULL, ts3 TIMESTAMP(3) NULL, ts6 TIMESTAMP(6) NULL);
INSERT INTO times VALUES
  (1, '1000-01-01', 1901, '-838:59:59', '-00:00:00.01', '-00:00:01.001', '-838:59:58.999999', '1000-01-01', '1969-12-31 23:59:59.9',
    '0001-01-01 00:00:00.0001', '1582-10-10 00:00:00.000001', '1970-01-01 00:00:01', '1970-01-01 00:00:01.001', '2000-02-29 12:00:00.000001'),
  (2, '9999-12-31', 2155, '838:59:59', '24:00:00.99', '100:00:00.5', '00:00:00.000001', '9999-12-31 23:59:59', '9999-12-31 23:59:59.9',
    '2024-02-29 01:02:03.4567', '9999-12-31 23:59:59.999999', '2038-01-19 03:14:07', '2038-01-19 03:14:07.999', '2038-01-19 03:14:07.999999'),
  (3, '0000-00-00', 0, '00:00:00', 0, 0, 0, '0000-00-00', '2021-00-09 01:02:03.4', '2021-07-00', '2021-02-30', 0, 0, 0),
  (4, '2021-02-30', 2000, '-00:00:01', NULL, NULL, NULL, '1970-01-01', NULL, NULL, NULL, NULL, NULL, NULL);

CREATE TABLE texts (id INT PRIMARY KEY, c CHAR(4), long_c CHAR(255), v VARCHAR(63), long_v VARCHAR(64), tiny TINYTEXT, t TEXT,
  medium MEDIUMTEXT, huge LONGTEXT, latin VARCHAR(9) CHARSET latin1, plain CHAR(3) CHARSET ascii, three VARCHAR(9) CHARSET utf8);
INSERT INTO texts VALUES
  (1, '', '', '', '', '', '', '', '', '', '', ''),
  (2, 'a ', REPEAT('🙂', 255), REPEAT('🙂', 63), REPEAT('🙂', 64), REPEAT('t', 255), REPEAT('é', 32767), REPEAT('m', 70000), 'x', 'é€ÿ', 'abc', '数据'),
  (3, ' a', 'NULL', 'tab\tline\nreturn\rzero\0eof\Z', 'quote'' double" slash\\ ', '\\N', '),(', '; -- /* #', '%_', 'a ', '~', 'ß');

CREATE TABLE bytes (id INT PRIMARY KEY, b BINARY(4), v VARBINARY(255), long_v VARBINARY(256), tiny TINYBLOB, plain BLOB,
  medium MEDIUMBLOB, huge LONGBLOB, bit1 BIT(1), bit9 BIT(9), bit64 BIT(64));
INSERT INTO bytes VALUES
  (1, '', '', '', '', '', '', '', 0, 0, 0),
  (2, x'ff00', REPEAT(x'ff', 255), REPEAT(x'00', 256), x'80', REPEAT(x'fe', 65535), REPEAT(x'00ff', 40000), x'c3', 1, 511, 0xffffffffffffffff),
  (3, x'20202020', x'5c27220a0d091a00', x'2000', x'00', x'5c', x'27', x'0a', 1, 265, 0x8000275c0a090001);

CREATE TABLE choices (id INT PRIMARY KEY, e ENUM('small', 'it''s', 'a,b', '2', 'é'),
  s SET('a', 'b', 'c', 'd', 'e', 'f', 'g', 'h', 'ninth'));
INSERT INTO choices VALUES (1, 'small', ''), (2, 'it''s', 'a,ninth'), (3, 'a,b', 511), (4, '2', 'h'), (5, 'é', 'b'), (6, 'no such label', 'c');

CREATE TABLE documents (id INT PRIMARY KEY, j JSON);
INSERT INTO documents VALUES (1, 'null'), (2, '{}'), (3, '[]'), (4, '"tab\\t quote\\" \\u0001 é 🙂"'), (5, 'false'),
  (6, '{"long": [18446744073709551615, -9223372036854775808, 70000, -1], "b": 0.0000003, "a": 4.0, "": {"deep": [[true, null]]}}'),
  (7, JSON_ARRAY(REPEAT('x', 70000), 1, 100000));

CREATE TABLE shapes (id INT PRIMARY KEY, g GEOMETRY, p POINT, l LINESTRING, a POLYGON);
INSERT INTO shapes VALUES (1, ST_GeomFromText('GEOMETRYCOLLECTION(POINT(1 1))'), POINT(1.5, -2),
  ST_GeomFromText('LINESTRING(0 0, 1 1)'), ST_GeomFromText('POLYGON((0 0, 1 0, 1 1, 0 0))'));

INSERT INTO integers (id) VALUES (9); INSERT INTO fractions (id) VALUES (9); INSERT INTO times (id) VALUES (9);
INSERT INTO texts (id) VALUES (9); INSERT INTO bytes (id) VALUES (9); INSERT INTO choices (id) VALUES (9);
INSERT INTO documents (id) VALUES (9); INSERT INTO shapes (id) VALUES (9);
-- snapshot
-- Moving every key sends each value through an old and a new row image.
SET sql_mode = 'ALLOW_INVALID_DATES';
UPDATE integers SET id = id + 10; UPDATE fractions SET id = id + 10; UPDATE times SET id = id + 10; UPDATE texts SET id = id + 10;
UPDATE bytes SET id = id + 10; UPDATE choices SET id = id + 10; UPDATE documents SET id = id + 10; UPDATE shapes SET id = id + 10;
-- check
SET sql_mode = 'ALLOW_INVALID_DATES';
UPDATE integers SET e = NULL; UPDATE fractions SET money = -money; UPDATE times SET t0 = '12:00:00'; UPDATE texts SET c = 'new';
UPDATE bytes SET b = x'01'; UPDATE choices SET s = 'g'; UPDATE documents SET j = '[1]' WHERE id = 12; UPDATE shapes SET p = POINT(0, 0);
DELETE FROM integers WHERE id = 11; DELETE FROM texts WHERE id = 11; DELETE FROM documents WHERE id = 17;
-- check
