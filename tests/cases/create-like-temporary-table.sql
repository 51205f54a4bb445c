-- For LIKE a temporary table the server writes the definition itself, in UTF-8 and with backslash escapes,
-- yet logs the session's character set and sql_mode with it. A client's text of the same shape is read under those.
CREATE TABLE t (id INT PRIMARY KEY);
-- snapshot
CREATE TEMPORARY TABLE model (id INT PRIMARY KEY, `é` ENUM('ü', 'a\\b'));
SET NAMES latin1, sql_mode = 'NO_BACKSLASH_ESCAPES';
CREATE TABLE copy LIKE model;
CREATE TABLE `written` (
  `id` int NOT NULL,
  `e` enum('ü','a\\b') DEFAULT NULL
) ENGINE=InnoDB;
INSERT INTO copy VALUES (1, 1), (2, 2);
INSERT INTO written VALUES (1, 1), (2, 2);
-- check
