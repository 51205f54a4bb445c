-- MariaDB's numbers can jump, as on a replica that filters. The next file then begins after numbers that no commit had,
-- and nothing is missing.
-- servers: mariadb
CREATE TABLE t (id INT PRIMARY KEY);
-- snapshot
SET gtid_seq_no = 1000;
INSERT INTO t VALUES (1);
-- check
SET gtid_domain_id = 5, server_id = 77, gtid_seq_no = 50;
INSERT INTO t VALUES (2);
-- check
FLUSH BINARY LOGS;
INSERT INTO t VALUES (3);
-- check
