-- Rows that are written through a MERGE table are logged under its name, and a TRUNCATE of it names no member.
-- refusal allowed
CREATE TABLE first (id INT NOT NULL, v INT) ENGINE = MyISAM;
CREATE TABLE second LIKE first;
CREATE TABLE third LIKE first;
CREATE TABLE pair (id INT NOT NULL, v INT) ENGINE = MERGE UNION = (first, second) INSERT_METHOD = LAST;
CREATE TABLE single (id INT NOT NULL, v INT) ENGINE = MRG_MyISAM UNION = (third);
INSERT INTO first VALUES (1, 1);
INSERT INTO second VALUES (2, 2);
INSERT INTO third VALUES (3, 3);
-- snapshot
INSERT INTO first VALUES (5, 5);
-- check
INSERT INTO pair VALUES (4, 4);
-- check
UPDATE pair SET v = 9;
-- check
TRUNCATE single;
-- check
