-- Conversions between TIMESTAMP and DATETIME, and fills, in a named zone and in the system's.
CREATE TABLE t (id INT PRIMARY KEY, wall DATETIME(3), instant TIMESTAMP NULL, day DATE);
SET sql_mode = '';
INSERT INTO t VALUES (1, '2024-02-29 23:30:00.125', '2024-02-29 23:30:00', '2024-02-29'), (2, NULL, NULL, NULL), (3, 0, 0, 0);
-- snapshot
SET sql_mode = '', time_zone = '+05:45';
ALTER TABLE t MODIFY wall TIMESTAMP(6) NULL, MODIFY instant DATETIME;
-- check
SET sql_mode = '', time_zone = '-08:00';
ALTER TABLE t MODIFY wall DATETIME(3), MODIFY day TIMESTAMP NULL, ADD made DATETIME(6) DEFAULT CURRENT_TIMESTAMP(6);
UPDATE t SET instant = NULL WHERE id = 1;
-- check
