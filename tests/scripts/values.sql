-- What scripts give for a value.

-- case: INSERT … SET
CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, n INT); INSERT INTO t SET n=1;

-- case: variables and LAST_INSERT_ID()
CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, n INT); SET @a=5; INSERT INTO t (n) VALUES (@a);
SET @b=LAST_INSERT_ID(); INSERT INTO t (n) VALUES (@b),(LAST_INSERT_ID());

-- case: typed literals
CREATE TABLE t (a DATE, b INT, c DATETIME);
INSERT INTO t VALUES (DATE '2020-01-01', - 5, TIMESTAMP'2020-01-01 00:00:00');

-- case: arithmetic
create table t (a int, b varchar(9), c decimal(5,2));
insert into t values ('1', 12, -(1)), (1.5, 1.50*2, - .5), (true, null, 1--1), ((3), ('a'), 2-3-4);

-- case: functions of constants
create table t (a binary(2), b varchar(9), c int, j json);
insert into t values (UNHEX('4142'), CONCAT('a','b'), 1+2, CAST('{}' AS JSON));

-- case: geometries as text
CREATE TABLE t (g GEOMETRY);
INSERT INTO t VALUES (POINT(1.5,-2)),(ST_GeomFromText('LINESTRING(0 0,1 1e2)')),(ST_GeomFromText('polygon((0 0,1 0,1 1,0 0))',3857)),(ST_GeomFromText('MULTIPOINT(1 1,2 2)')),(ST_GeomFromText('MULTIPOLYGON(((0 0,1 0,1 1,0 0)))')),(ST_GeomFromText('GEOMETRYCOLLECTION(POINT(1 1),MULTILINESTRING((0 0,1 1)))'));

-- case: JSON constructors
CREATE TABLE t (j JSON); INSERT INTO t VALUES (JSON_OBJECT('b',1,'a',JSON_ARRAY('é"',TRUE,NULL,-4)));

-- case: defaults that are expressions
CREATE TABLE t (a INT, j JSON DEFAULT ('{}'), s TEXT DEFAULT ('x'), k JSON DEFAULT (JSON_ARRAY()));
INSERT INTO t (a) VALUES (1);

-- case: implicit defaults
SET sql_mode='NO_AUTO_VALUE_ON_ZERO'; CREATE TABLE t (a INT NOT NULL, b VARCHAR(3) NOT NULL, c INT);
INSERT INTO t (c) VALUES (1);

-- case: a date that the server zeroes
-- refused: t.a
SET sql_mode=''; CREATE TABLE t (a DATE); INSERT INTO t VALUES ('2021-02-30');

-- case: the time of loading
-- refused: t.at
CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, n INT, at TIMESTAMP DEFAULT CURRENT_TIMESTAMP);
INSERT INTO t (n) VALUES (1);

-- case: a key that is not known
-- refused: t.id
CREATE TABLE t (id CHAR(36) PRIMARY KEY, n INT); INSERT INTO t VALUES (UUID(),1),(UUID(),1);

-- case: subqueries
CREATE TABLE r (id INT AUTO_INCREMENT PRIMARY KEY, name VARCHAR(9));
CREATE TABLE u (id INT AUTO_INCREMENT PRIMARY KEY, r INT, FOREIGN KEY (r) REFERENCES r(id) ON DELETE CASCADE ON UPDATE CASCADE);
INSERT INTO r (name) VALUES ('a'),('b');
INSERT INTO u (r) VALUES ((SELECT id FROM r WHERE name='B')),(LAST_INSERT_ID());
SET @r=(SELECT id FROM r WHERE name='a' LIMIT 1); INSERT INTO u (r) VALUES (@r); UPDATE r SET name='c' WHERE id=1;
INSERT INTO r (name) SELECT 'c' FROM DUAL WHERE NOT EXISTS (SELECT 1 FROM r WHERE name='c');
INSERT INTO r (name) SELECT 'z' FROM DUAL WHERE NOT EXISTS (SELECT * FROM r WHERE name='z');
INSERT INTO u (r) SELECT id FROM r WHERE name='z'; INSERT INTO u (r) VALUES (1);

-- case: an aggregate of no rows
-- refused: u
CREATE TABLE r (id INT); CREATE TABLE u (n INT); INSERT INTO u SELECT COUNT(*) FROM r;

-- case: qualified columns
create table t (a int); insert into t (t.a) values (1); insert into `d`.`t` (`d`.`t`.`a`) values (2);

-- case: another character set for the connection
SET NAMES utf8mb4; SET collation_connection='utf8_general_ci'; create table t (a varchar(9));
insert into t values ('é');

-- case: a variable that a routine sets
-- refused: t.a
CREATE TABLE t (a INT, b INT); SET @x=1, @y=2; CREATE PROCEDURE p() SET @x=5; CALL p; INSERT INTO t VALUES (@x,@y);

-- case: a variable that a query sets
-- refused: t.a
CREATE TABLE t (a INT); SET @x=1; SELECT 2 INTO @x; SET auto_increment_increment=1; INSERT INTO t VALUES (@x);

-- case: a function that writes
-- refused: t.b l
CREATE TABLE t (a INT, b INT); CREATE TABLE l (a INT);
DELIMITER //
CREATE FUNCTION f() RETURNS INT BEGIN INSERT INTO l VALUES (1); RETURN 1; END//
DELIMITER ;
INSERT INTO t VALUES (1,f());

-- case: rows that a person added to a dump
/*!40101 SET @saved_cs_client = @@character_set_client */;
CREATE TABLE `t` (`id` int AUTO_INCREMENT PRIMARY KEY, `j` json, `e` int);
CREATE TABLE `e` (`id` int);
INSERT INTO `t` VALUES (NULL,'{"b":1,"a":2}',1),(0,NULL,2);

-- case: DEFAULT for an id where 0 is kept
SET sql_mode='NO_AUTO_VALUE_ON_ZERO'; CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, n INT);
INSERT INTO t VALUES (5,0); INSERT INTO t VALUES (DEFAULT,1); INSERT INTO t (n) VALUES (3);

-- case: ids drawn after a 0
-- refused: t.id
SET sql_mode='NO_AUTO_VALUE_ON_ZERO'; CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, n INT);
INSERT INTO t VALUES (NULL,1); INSERT INTO t VALUES (0,2),(NULL,3);
