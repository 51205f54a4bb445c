-- Files in the manner of other programs.

-- case: HeidiSQL
-- --------------------------------------------------------
-- Host:                         127.0.0.1
-- Server version:               8.0.30 - MySQL Community Server - GPL
-- Server OS:                    Win64
-- HeidiSQL Version:             12.1.0.6537
/*!40101 SET @OLD_CHARACTER_SET_CLIENT=@@CHARACTER_SET_CLIENT */;
/*!40101 SET NAMES utf8 */;
/*!50503 SET NAMES utf8mb4 */;
/*!40103 SET @OLD_TIME_ZONE=@@TIME_ZONE */;
/*!40103 SET TIME_ZONE='+00:00' */;
/*!40014 SET @OLD_FOREIGN_KEY_CHECKS=@@FOREIGN_KEY_CHECKS, FOREIGN_KEY_CHECKS=0 */;
/*!40101 SET @OLD_SQL_MODE=@@SQL_MODE, SQL_MODE='NO_AUTO_VALUE_ON_ZERO' */;
/*!40111 SET @OLD_SQL_NOTES=@@SQL_NOTES, SQL_NOTES=0 */;
-- Dumping structure for table d.t
CREATE TABLE IF NOT EXISTS `t` (`id` int NOT NULL, `j` json, `b` blob, `x` bit(1), PRIMARY KEY (`id`));
-- Dumping data for table d.t: ~2 rows (approximately)
DELETE FROM `t`;
INSERT INTO `t` (`id`, `j`, `b`, `x`) VALUES
	(1, '{"a": 1}', _binary 0x41, b'1'),(2, NULL, _binary '', b'0');
CREATE TABLE IF NOT EXISTS `e` (`id` int NOT NULL);
-- Dumping data for table d.e: ~0 rows (approximately)
CREATE TABLE IF NOT EXISTS `f` (`id` int NOT NULL);
-- Daten aus Tabelle d.f: ~0 rows (ungefähr) exportieren
SET @OLDTMP_SQL_MODE=@@SQL_MODE, SQL_MODE='';
DELIMITER //
CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET NEW.id=1//
DELIMITER ;
SET SQL_MODE=@OLDTMP_SQL_MODE;
/*!40103 SET TIME_ZONE=IFNULL(@OLD_TIME_ZONE, 'system') */;
/*!40101 SET SQL_MODE=IFNULL(@OLD_SQL_MODE, '') */;
/*!40014 SET FOREIGN_KEY_CHECKS=IFNULL(@OLD_FOREIGN_KEY_CHECKS, 1) */;
/*!40101 SET CHARACTER_SET_CLIENT=@OLD_CHARACTER_SET_CLIENT */;
/*!40111 SET SQL_NOTES=IFNULL(@OLD_SQL_NOTES, 1) */;

-- case: Sequel Ace
# Sequel Ace SQL dump
# Version 20050
# Host: 127.0.0.1 (MySQL 8.0.33)
# Database: d
/*!40101 SET @OLD_CHARACTER_SET_CLIENT=@@CHARACTER_SET_CLIENT */;
SET NAMES utf8mb4;
/*!40101 SET @OLD_SQL_MODE='NO_AUTO_VALUE_ON_ZERO', SQL_MODE='NO_AUTO_VALUE_ON_ZERO' */;
/*!40111 SET @OLD_SQL_NOTES=@@SQL_NOTES, SQL_NOTES=0 */;
# Dump of table e
CREATE TABLE `e` (`id` int NOT NULL);
CREATE TABLE `t` (`id` int NOT NULL, `at` timestamp NULL, b blob);
LOCK TABLES `t` WRITE;
/*!40000 ALTER TABLE `t` DISABLE KEYS */;
INSERT INTO `t` (`id`, `at`, `b`)
VALUES
	(1,'2020-01-01 00:00:00',X'41');
/*!40000 ALTER TABLE `t` ENABLE KEYS */;
UNLOCK TABLES;
/*!40111 SET SQL_NOTES=@OLD_SQL_NOTES */;
/*!40101 SET SQL_MODE=@OLD_SQL_MODE */;

-- case: SQLyog
/*
SQLyog Community v13.1.6 (64 bit)
MySQL - 5.7.20 : Database - d
*********************************************************************
*/
/*!40101 SET NAMES utf8 */;
/*!40101 SET SQL_MODE=''*/;
/*!40111 SET @OLD_SQL_NOTES=@@SQL_NOTES, SQL_NOTES=0 */;
CREATE DATABASE /*!32312 IF NOT EXISTS*/`d` /*!40100 DEFAULT CHARACTER SET latin1 */;
/*Table structure for table `t` */
CREATE TABLE `t` (`id` int, `at` timestamp NULL);
/*Data for the table `t` */
insert  into `t`(`id`,`at`) values (1,'2020-01-01 00:00:00');
CREATE TABLE `e` (`id` int);
/*Data for the table `e` */
/*!40111 SET SQL_NOTES=@OLD_SQL_NOTES */;

-- case: Adminer
-- Adminer 4.8.1 MySQL 8.0.33 dump
SET NAMES utf8;
SET time_zone = '+00:00';
SET foreign_key_checks = 0;
SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO';
SET NAMES utf8mb4;
CREATE TABLE `t` (`id` int NOT NULL, `b` binary(2), `x` bit(3), `g` point, `j` json, PRIMARY KEY (`id`));
INSERT INTO `t` (`id`, `b`, `x`, `g`, `j`) VALUES
(1,	UNHEX('4142'),	CONV('101', 2, 10) + 0,	ST_GeomFromText('POINT(1 2)', 0),	'{}');
-- 2024-01-01 10:00:00

-- case: Navicat
/*
 Navicat Premium Data Transfer
 Source Schema         : d
*/
SET NAMES utf8mb4;
SET FOREIGN_KEY_CHECKS = 0;
CREATE TABLE `t`  (`id` int(0) NOT NULL AUTO_INCREMENT, `s` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_ai_ci NULL DEFAULT NULL COMMENT '名', `at` datetime(0) NULL DEFAULT CURRENT_TIMESTAMP(0) ON UPDATE CURRENT_TIMESTAMP(0), `g` point NULL, PRIMARY KEY (`id`) USING BTREE) ENGINE = InnoDB AUTO_INCREMENT = 3 CHARACTER SET = utf8mb4 ROW_FORMAT = Dynamic;
BEGIN;
INSERT INTO `t` VALUES (1, 'a', '2020-01-01 00:00:00', ST_GeomFromText('POINT(1 2)'));
COMMIT;

-- case: MySQL Workbench
SET @OLD_UNIQUE_CHECKS=@@UNIQUE_CHECKS, UNIQUE_CHECKS=0;
SET @OLD_SQL_MODE=@@SQL_MODE, SQL_MODE='ONLY_FULL_GROUP_BY,STRICT_TRANS_TABLES';
CREATE SCHEMA IF NOT EXISTS `m` DEFAULT CHARACTER SET utf8 ;
USE `m` ;
CREATE TABLE IF NOT EXISTS `m`.`t` (`id` INT NOT NULL AUTO_INCREMENT, `s` VARCHAR(45) NULL, PRIMARY KEY (`id`), UNIQUE INDEX `u` (`s` ASC) VISIBLE) ENGINE = InnoDB;
SHOW WARNINGS;
SET SQL_MODE=@OLD_SQL_MODE;
START TRANSACTION;
USE `m`;
INSERT INTO `m`.`t` (`id`, `s`) VALUES (DEFAULT, 'a');
COMMIT;
