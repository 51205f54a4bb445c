-- A dump may have left tables out, but these servers' logs tell whether CREATE TABLE IF NOT EXISTS created one.
-- servers: mysql80 mysql84 mysql96 mariadb
CREATE TABLE kept (id INT PRIMARY KEY);
INSERT INTO kept VALUES (1);
-- snapshot
CREATE TABLE IF NOT EXISTS kept (other DATE);
CREATE TABLE IF NOT EXISTS fresh (v INT);
INSERT INTO fresh VALUES (2);
-- check
