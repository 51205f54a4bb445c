-- global: time_zone='+00:00'
-- DDL as migration frameworks spell it, on tables that have rows.
-- Rails
CREATE TABLE `users` (`id` bigint NOT NULL AUTO_INCREMENT PRIMARY KEY, `email` varchar(255) DEFAULT '' NOT NULL, `admin` tinyint(1) DEFAULT FALSE, `bio` text, `created_at` datetime(6) NOT NULL, UNIQUE INDEX `index_users_on_email`  (`email`)) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;
-- Django
CREATE TABLE `shop_order` (`id` integer AUTO_INCREMENT NOT NULL PRIMARY KEY, `total` numeric(10, 2) NOT NULL, `paid` bool NOT NULL, `weight` double precision NULL, `count` integer UNSIGNED NOT NULL CHECK (`count` >= 0), `token` char(32) NOT NULL UNIQUE, `notes` longtext NULL);
-- Laravel
create table `posts` (`id` bigint unsigned not null auto_increment primary key, `title` varchar(191) not null, `state` enum('draft', 'live') not null default 'draft', `votes` int not null default '0', `created_at` timestamp null, `updated_at` timestamp null) default character set utf8mb4 collate 'utf8mb4_unicode_ci';
-- Liquibase and Flyway
CREATE TABLE d.DATABASECHANGELOGLOCK (ID INT NOT NULL, `LOCKED` BIT(1) NOT NULL, LOCKGRANTED datetime NULL, LOCKEDBY VARCHAR(255) NULL, CONSTRAINT PK_DATABASECHANGELOGLOCK PRIMARY KEY (ID));
CREATE TABLE `d`.`flyway_schema_history` (
    `installed_rank` INT NOT NULL,
    `version` VARCHAR(50),
    `installed_on` TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP,
    `success` BOOL NOT NULL,
    CONSTRAINT `flyway_schema_history_pk` PRIMARY KEY (`installed_rank`)
) ENGINE=InnoDB;
-- Alembic
CREATE TABLE account (
	id INTEGER NOT NULL AUTO_INCREMENT,
	name VARCHAR(50) NOT NULL COMMENT 'shown',
	active BOOL,
	rate FLOAT,
	CONSTRAINT account_pkc PRIMARY KEY (id),
	CHECK (active IN (0, 1))
)ENGINE=InnoDB CHARSET=latin1;
INSERT INTO users VALUES (1, 'a@example.com', TRUE, 'é', '2024-01-02 03:04:05.678'), (2, '', NULL, NULL, '2024-01-02');
INSERT INTO shop_order VALUES (1, 9.99, 1, 0.1, 2, 'ab', NULL), (2, 0, 0, NULL, 0, 'cd', 'x');
INSERT INTO posts VALUES (1, 'One', 'live', 3, '2024-01-02 03:04:05', NULL);
INSERT INTO DATABASECHANGELOGLOCK VALUES (1, 0, NULL, NULL);
INSERT INTO flyway_schema_history (installed_rank, version, success) VALUES (1, '1', 1);
INSERT INTO account VALUES (1, 'Zoë', 1, 0.5), (2, '', NULL, NULL);
-- snapshot
ALTER TABLE `users` ADD `settings` json, ADD `logins` int DEFAULT 0 NOT NULL AFTER `email`;
ALTER TABLE `users` CHANGE `bio` `about` mediumtext DEFAULT NULL;
UPDATE `users` SET `admin`=FALSE WHERE `admin` IS NULL;
ALTER TABLE `users` CHANGE `admin` `admin` tinyint(1) DEFAULT FALSE NOT NULL;
CREATE INDEX `index_users_on_about` USING btree ON `users` (`about`(10));
ALTER TABLE `users` RENAME INDEX `index_users_on_about` TO `by_about`;
ALTER TABLE `users` COMMENT 'People';
ALTER TABLE `shop_order` ADD COLUMN `placed` datetime(6) DEFAULT '2024-05-06 07:08:09.101112' NOT NULL;
ALTER TABLE `shop_order` ALTER COLUMN `placed` DROP DEFAULT;
ALTER TABLE `shop_order` ADD COLUMN `user_id` bigint NULL , ADD CONSTRAINT `shop_order_user_id_00aba627_fk_users_id` FOREIGN KEY (`user_id`) REFERENCES `users`(`id`);
ALTER TABLE `shop_order` MODIFY `id` bigint AUTO_INCREMENT NOT NULL;
ALTER TABLE `shop_order` ADD CONSTRAINT `shop_order_total_paid_5f1a_uniq` UNIQUE (`total`, `paid`);
alter table `posts` add `user_id` bigint null after `id`, add `deleted_at` timestamp null, add `seen_at` timestamp not null default CURRENT_TIMESTAMP on update CURRENT_TIMESTAMP;
alter table `posts` add constraint `posts_user_id_foreign` foreign key (`user_id`) references `users` (`id`) on delete set null;
alter table `posts` add unique `posts_title_unique`(`title`);
alter table `posts` add fulltext `posts_title_fulltext`(`title`);
alter table `posts` modify `state` enum('draft', 'review', 'live') not null default 'draft';
ALTER TABLE posts CHANGE title title VARCHAR(255) CHARACTER SET utf8mb4 NOT NULL COLLATE `utf8mb4_unicode_ci` COMMENT '(DC2Type:string)';
ALTER TABLE d.DATABASECHANGELOGLOCK ADD REASON VARCHAR(20) DEFAULT 'none' NULL, ADD HELD BIT(1) DEFAULT 1 NOT NULL;
CREATE INDEX `flyway_schema_history_s_idx` ON `d`.`flyway_schema_history` (`success`);
ALTER TABLE account ADD COLUMN joined DATETIME DEFAULT now();
ALTER TABLE account ALTER COLUMN active SET DEFAULT true;
ALTER TABLE account CONVERT TO CHARACTER SET utf8mb4 COLLATE utf8mb4_unicode_ci;
ALTER TABLE account MODIFY rate DOUBLE NULL;
-- check
UPDATE posts SET user_id = 2, state = 'review';
DELETE FROM users WHERE id = 2;
ALTER TABLE `shop_order` DROP FOREIGN KEY `shop_order_user_id_00aba627_fk_users_id`;
ALTER TABLE `shop_order` DROP COLUMN `user_id` CASCADE;
RENAME TABLE `shop_order` TO `shop_purchase`;
alter table `posts` drop index `posts_title_unique`, drop `deleted_at`;
ALTER TABLE d.DATABASECHANGELOGLOCK DROP PRIMARY KEY;
ALTER TABLE d.flyway_schema_history RENAME d.schema_version;
DROP INDEX by_about ON users;
ALTER TABLE account RENAME TO customer;
UPDATE shop_purchase SET total = total + 1;
UPDATE DATABASECHANGELOGLOCK SET `LOCKED` = 1;
-- check
