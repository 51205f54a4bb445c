-- The CSV engine stores text, so it keeps other values than those that are logged.
-- refusal allowed
CREATE TABLE plain (d DOUBLE NOT NULL, s VARCHAR(9) NOT NULL, b VARBINARY(9) NOT NULL, t DATETIME(6) NOT NULL) ENGINE = CSV;
CREATE TABLE stamped (t TIMESTAMP NOT NULL DEFAULT '2020-01-01 00:00:00') ENGINE = CSV;
CREATE TABLE rounded (f FLOAT(20, 10) NOT NULL, g FLOAT NOT NULL) ENGINE = CSV;
-- snapshot
SET time_zone = '+05:00';
INSERT INTO plain VALUES (0.1e0 + 0.2e0, 'é"\\,\n ', x'00ff0d5c', '2020-01-02 03:04:05.678901');
INSERT INTO stamped VALUES ('2020-01-02 03:04:05');
INSERT INTO rounded VALUES (1.2345678, 1.2345678);
-- check
ALTER TABLE rounded MODIFY g DOUBLE NOT NULL;
-- check
