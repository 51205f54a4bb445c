CREATE TABLE p (c CHAR(2) PRIMARY KEY, v VARCHAR(4) UNIQUE, b BINARY(2) UNIQUE, w VARBINARY(2) UNIQUE) COLLATE utf8mb4_general_ci;
CREATE TABLE c (id INT PRIMARY KEY, varying_of_c VARCHAR(4), wider_of_c CHAR(4), fixed_of_v CHAR(4), varying_of_b VARBINARY(4), fixed_of_w BINARY(2),
  FOREIGN KEY (varying_of_c) REFERENCES p (c) ON UPDATE CASCADE, FOREIGN KEY (wider_of_c) REFERENCES p (c) ON UPDATE CASCADE,
  FOREIGN KEY (fixed_of_v) REFERENCES p (v) ON UPDATE CASCADE, FOREIGN KEY (varying_of_b) REFERENCES p (b) ON UPDATE CASCADE,
  FOREIGN KEY (fixed_of_w) REFERENCES p (w) ON UPDATE CASCADE) COLLATE utf8mb4_general_ci;
INSERT INTO p VALUES ('aa', 'bb', 'cc', 'dd');
INSERT INTO c VALUES (1, 'aa', NULL, NULL, NULL, NULL), (2, NULL, 'aa', 'bb', 'cc', 'dd');
-- snapshot
UPDATE p SET c = 'ee', v = 'é', b = 'g', w = 'hh';
-- check
