-- Awkward values of every type in `t`, and small tables to join and group.
CREATE DATABASE p;
USE p;
SET time_zone = '+00:00';

CREATE TABLE `a` (
  `id` int NOT NULL,
  `name` varchar(20) DEFAULT NULL,
  `grp` int DEFAULT NULL,
  `amount` decimal(8,2) DEFAULT NULL,
  PRIMARY KEY (`id`),
  KEY `grp` (`grp`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_0900_ai_ci;
INSERT INTO `a` VALUES
  (1,'Ann',1,10.00),
  (2,'ann',1,20.50),
  (3,'Bob',2,NULL),
  (4,NULL,NULL,1.01),
  (5,'Éva',3,7.77),
  (6,'eva',2,5.00);
CREATE TABLE `b` (
  `id` int NOT NULL,
  `a_id` int DEFAULT NULL,
  `name` varchar(20) DEFAULT NULL,
  `qty` smallint DEFAULT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_0900_ai_ci;
INSERT INTO `b` VALUES
  (1,1,'ANN',2),
  (2,1,'x',3),
  (3,3,'bob',NULL),
  (4,NULL,NULL,7),
  (5,9,'Eva',1);
CREATE TABLE `k` (
  `x` int DEFAULT NULL,
  `y` varchar(5) DEFAULT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb3;
INSERT INTO `k` VALUES
  (1,'a'),
  (1,'a'),
  (2,'B'),
  (NULL,NULL);
CREATE TABLE `t` (
  `id` int NOT NULL,
  `i` int DEFAULT NULL,
  `ti` tinyint unsigned DEFAULT NULL,
  `b` bigint DEFAULT NULL,
  `u` bigint unsigned DEFAULT NULL,
  `z` int(5) unsigned zerofill DEFAULT NULL,
  `de` decimal(10,2) DEFAULT NULL,
  `big` decimal(65,30) DEFAULT NULL,
  `f` float DEFAULT NULL,
  `g` double DEFAULT NULL,
  `fm` double(10,2) DEFAULT NULL,
  `d` date DEFAULT NULL,
  `dn` date NOT NULL,
  `dt` datetime(3) DEFAULT NULL,
  `ts` timestamp NULL DEFAULT NULL,
  `tm` time(1) DEFAULT NULL,
  `y` year DEFAULT NULL,
  `bt` bit(12) DEFAULT NULL,
  `e` enum('b','a','C') DEFAULT NULL,
  `s` set('y','x') DEFAULT NULL,
  `c` varchar(20) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_ai_ci DEFAULT NULL,
  `cb` varchar(20) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin DEFAULT NULL,
  `cg` varchar(20) CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci DEFAULT NULL,
  `l` varchar(20) CHARACTER SET latin1 COLLATE latin1_swedish_ci DEFAULT NULL,
  `vb` varbinary(20) DEFAULT NULL,
  `j` json DEFAULT NULL,
  `h` int DEFAULT '7' /*!80023 INVISIBLE */,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb3;
INSERT INTO `t` (`id`, `i`, `ti`, `b`, `u`, `z`, `de`, `big`, `f`, `g`, `fm`, `d`, `dn`, `dt`, `ts`, `tm`, `y`, `bt`, `e`, `s`, `c`, `cb`, `cg`, `l`, `vb`, `j`, `h`) VALUES
  (1,10,200,9007199254740993,18446744073709551615,00042,2.99,12345678901234567890.123456789012345678901234567891,0.1,0.1,1.10,'2020-02-29','2020-02-29','2020-02-29 10:11:12.345','2020-02-29 10:11:12','10:11:12.5',2020,0x0041,'a','y,x','Smith','Smith','Smith ','café',0x536D697468,'{\"a\": 1}',7),
  (2,-7,0,-9223372036854775808,0,00007,-0.50,-0.500000000000000000000000000000,-2.5,-0,2.25,'0000-00-00','0000-00-00','0000-00-00 00:00:00.000','0000-00-00 00:00:00','-838:59:59.0',0000,0x0000,'b','','smith','smith ','SMITH','CAFE',0x00FF,'[]',7),
  (3,0,3,9007199254740992,9007199254740992,00000,0.00,0.000000000000000000000000000000,1024,1e100,0.00,'2020-00-00','2020-02-31','2020-03-00 01:00:00.000','1970-01-01 00:00:01','00:00:00.0',1999,0x0FFF,'C','y','12abc','é','é','z',0x3132,'null',7),
  (4,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'1999-12-31',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,7),
  (5,10,255,5,5,123456,100.00,1.000000000000000000000000000000,2.5,2.5,-3.33,'2021-01-31','2021-01-31','2021-01-31 00:00:00.000','2021-01-31 00:00:00','100:00:00.0',2155,0x0001,'a','x','Émile','','','','','\"x\"',7);
