-- What an exported script must carry besides rows: keys, indexes, defaults, options and foreign keys.
CREATE TABLE zone (code CHAR(2) NOT NULL, name VARCHAR(40) NOT NULL DEFAULT 'it''s new' COMMENT 'shown, to users',
  PRIMARY KEY (code), UNIQUE KEY by_name (name)) COMMENT 'a parent that sorts last';
CREATE TABLE `order` (id INT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY, zone CHAR(2), `odd ``name` INT DEFAULT -1,
  total DECIMAL(8,2) NOT NULL DEFAULT 0.50, state ENUM('new', 'paid') DEFAULT 'new', note TEXT,
  touched TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3) ON UPDATE CURRENT_TIMESTAMP(3),
  KEY by_zone (zone, total), KEY by_note (note(10)),
  CONSTRAINT order_zone FOREIGN KEY (zone) REFERENCES zone (code) ON DELETE SET NULL ON UPDATE CASCADE);
SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO';
INSERT INTO zone VALUES ('n', 'north'), ('s', 'south');
INSERT INTO `order` (id, zone, note) VALUES (0, 'n', 'zero is a key'), (1, 's', NULL);
-- snapshot
CREATE TABLE line (order_id INT UNSIGNED NOT NULL, n TINYINT NOT NULL DEFAULT 1, PRIMARY KEY (order_id, n),
  CONSTRAINT line_order FOREIGN KEY (order_id) REFERENCES `order` (id)) DEFAULT CHARSET = latin1;
INSERT INTO line VALUES (0, 1), (1, 1), (1, 2);
-- check
ALTER TABLE `order` ADD rush BOOLEAN NOT NULL DEFAULT TRUE AFTER zone;
UPDATE `order` SET state = 'paid' WHERE id = 1;
-- check
