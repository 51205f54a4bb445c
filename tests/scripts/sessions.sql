-- Settings, transactions and commands of the client.

-- case: a computed sql_mode
SET sql_mode=(SELECT REPLACE(@@sql_mode,'ONLY_FULL_GROUP_BY','')); CREATE TABLE t (a INT); INSERT INTO t VALUES (1);

-- case: statements that only read
CREATE TABLE t (a INT); DESCRIBE t; DESC t; EXPLAIN SELECT * FROM t; INSERT INTO t VALUES (1); SHOW TABLES; SELECT * FROM t\G
INSERT INTO t VALUES (2);

-- case: queries in other forms
CREATE TABLE t (a INT); INSERT INTO t VALUES (1); WITH x AS (SELECT 1) SELECT * FROM x; (SELECT 1) UNION (SELECT 2);
TABLE t;

-- case: commands with no delimiter
warnings
\W
charset utf8mb4
create table t (a int);
\u d
insert into t values (1);
exit
insert into t values (2);

-- case: several statements under one delimiter
DELIMITER $$
CREATE TABLE t (a INT); CREATE TABLE l (a INT);
CREATE TRIGGER g AFTER DELETE ON t FOR EACH ROW BEGIN DELETE FROM l; END$$
BEGIN; INSERT INTO t VALUES (1); COMMIT$$

-- case: a definition after a DROP under one delimiter
DELIMITER $$
USE `d`$$
DROP PROCEDURE IF EXISTS p; create table t (a int)$$
SET @a=1; insert into t values (1)$$
DELIMITER ;

-- case: a prepared statement
CREATE TABLE t (id INT); CREATE TABLE u (id INT); INSERT INTO u VALUES (1); SET @s='ALTER TABLE t ADD x INT';
PREPARE s FROM @s; EXECUTE s; DEALLOCATE PREPARE s;

-- case: a temporary table that hides another
create table t (a int); create temporary table t (a int); insert into t values (1); drop temporary table t;
insert into t values (2);

-- case: a renamed view
CREATE TABLE t (a INT); CREATE VIEW v AS SELECT 1; RENAME TABLE v TO w; INSERT INTO t VALUES (1);

-- case: rows after a rollback
CREATE TABLE t (a INT); START TRANSACTION; ROLLBACK; INSERT INTO t VALUES (2);

-- case: an implicit commit
CREATE TABLE t (a INT); SET autocommit=0; INSERT INTO t VALUES (2); FLUSH PRIVILEGES;

-- case: a table with no transactions
CREATE TABLE t (a INT) ENGINE=MyISAM; SET autocommit=0; INSERT INTO t VALUES (1);

-- case: UNLOCK TABLES with no lock
-- refused: t
CREATE TABLE t (a INT); START TRANSACTION; INSERT INTO t VALUES (2); UNLOCK TABLES; ROLLBACK;

-- case: a chained transaction
-- refused: t
CREATE TABLE t (a INT); START TRANSACTION; COMMIT AND CHAIN; INSERT INTO t VALUES (2);
