//! DDL that changes rows without logging them, or that means more than it says.

use anyhow::Result;
use rowback_tests::{Archive, Base, Flavor, History, Install, Moment, Run, Server, Settings};

use crate::differential::{assert_script_is_exact, on_each_server};
use crate::workloads;

#[test]
fn range_and_list_partitions_lose_and_swap_the_rows_that_their_bounds_say() -> Result<()> {
    assert_script_is_exact("partitions")
}

#[test]
fn timestamps_are_converted_in_the_zone_of_the_alter() -> Result<()> {
    assert_script_is_exact("conversions")
}

#[test]
fn versioned_tables_and_address_types_are_exact() -> Result<()> {
    assert_script_is_exact("mariadb")
}

#[test]
fn migrations_as_frameworks_write_them_are_exact() -> Result<()> {
    assert_script_is_exact("frameworks")
}

#[test]
fn the_rows_of_a_partition_show_as_changes() -> Result<()> {
    let server = Server::start()?;
    server.run(
        "CREATE DATABASE d; USE d;
         CREATE TABLE t (id INT PRIMARY KEY) PARTITION BY RANGE (id)
           (PARTITION a VALUES LESS THAN (10), PARTITION b VALUES LESS THAN (20), PARTITION c VALUES LESS THAN (30));
         CREATE TABLE spare (id INT PRIMARY KEY);
         INSERT INTO t VALUES (1), (11), (21); INSERT INTO spare VALUES (12)",
    )?;
    let before = server.position()?;
    server.run("USE d; ALTER TABLE t DROP PARTITION a; ALTER TABLE t EXCHANGE PARTITION b WITH TABLE spare")?;
    let archive = archive_of_log(&server)?;
    let changes = archive.text(&format!("SELECT kind, old_id, new_id FROM changes('d.t', '{before}', 'latest')"))?;
    assert_eq!(changes, "delete\t1\tNULL\ndelete\t11\tNULL\ninsert\tNULL\t12");
    assert_eq!(archive.text("SELECT id FROM d.t FOR SYSTEM_TIME ALL WHERE row_end IS NOT NULL")?, "1\n11");
    Ok(())
}

#[test]
fn a_fill_in_the_systems_zone_needs_a_snapshot_and_otherwise_only_its_column_is_refused() -> Result<()> {
    let settings = Settings { system_zone: Some("Australia/Adelaide"), ..Settings::default() };
    on_each_server(&settings, |server| {
        let mut history = History::of(server)?;
        server.run("CREATE DATABASE d; CREATE TABLE d.t (id INT PRIMARY KEY, at DATETIME); FLUSH BINARY LOGS")?;
        server.run("INSERT INTO d.t VALUES (1, '2024-01-15 12:00'), (2, '2024-07-15 12:00')")?;
        history.take_base()?;
        history.play(
            "SET time_zone = SYSTEM; ALTER TABLE d.t MODIFY at TIMESTAMP NULL, ADD made DATETIME DEFAULT NOW()",
        )?;
        let recording = history.finish()?;
        recording.archive(Base::Snapshot)?.assert_holds(&recording.moments)?;
        let archive = recording.archive(Base::Dump)?;
        assert_eq!(archive.text("SELECT id FROM d.t")?, "1\n2");
        archive.sql("SELECT made FROM d.t")?.ends(Archive::REFUSED, &["`made`"])?;
        archive.sql("SELECT at FROM d.t")?.ends(Archive::REFUSED, &["`at`"]).map(drop)
    })
}

#[test]
fn names_mean_one_table_in_any_case_where_the_server_folds_them() -> Result<()> {
    on_each_server(&Settings { folds_names: true, ..Settings::default() }, |server| {
        let recording = workloads::script("folded-names")?.record(server)?;
        recording.assert_exact(2)?;
        let archive = recording.archive(Base::Log)?;
        assert_eq!(archive.text("USE D; SELECT PARENT.id FROM Parent")?, "2");
        assert_eq!(archive.text("USE D; WITH Parent AS (SELECT 7 id) SELECT P.id FROM parent p")?, "7");
        archive.sql("USE D; SELECT X.* FROM parent X, parent x")?.ends(1, &["is used twice"]).map(drop)
    })
}

#[test]
fn a_common_table_hides_a_table_in_another_case_on_mariadb_alone() -> Result<()> {
    for flavor in [Flavor::Mysql84, Flavor::Mariadb] {
        let (server, archive) = (Server::start_with(&Install::of(flavor)?, &Settings::default())?, Archive::new()?);
        server.run("CREATE DATABASE d; CREATE TABLE d.a (id INT PRIMARY KEY); INSERT INTO d.a VALUES (1)")?;
        archive.follow_once(&server.url(), &[])?.success()?;
        let query = "USE d; WITH A AS (SELECT 7 id) SELECT a.id FROM a";
        assert_eq!(archive.text(query)?, server.run(query)?.text());
    }
    Ok(())
}

#[test]
fn a_sequence_is_refused_alone() -> Result<()> {
    on_each_server(&Settings::default(), |server| {
        if server.flavor() != Flavor::Mariadb {
            return Ok(());
        }
        let mut history = History::of(server)?;
        server.run("CREATE DATABASE d; USE d; CREATE SEQUENCE s; CREATE TABLE t (id INT DEFAULT NEXT VALUE FOR s)")?;
        server.run("INSERT INTO d.t VALUES (); FLUSH BINARY LOGS")?;
        history.take_base()?;
        server.run("ALTER SEQUENCE d.s RESTART 7; INSERT INTO d.t VALUES ()")?;
        let recording = history.finish()?;
        for base in [Base::Dump, Base::Snapshot, Base::Log] {
            let archive = recording.archive(base)?;
            assert_eq!(archive.text("SELECT id FROM d.t ORDER BY id")?, "1\n7");
            archive.sql("SELECT * FROM d.s")?.ends(Archive::REFUSED, &["sequence"])?;
        }
        Ok(())
    })
}

#[test]
fn addresses_compare_by_value_and_what_would_go_by_their_text_is_an_error() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let script = folder.path().join("hosts.sql");
    std::fs::write(
        &script,
        "CREATE DATABASE d; USE d; CREATE TABLE t (a INET6); INSERT INTO t VALUES ('1::'), ('::2');",
    )?;
    let archive = Archive::of(&[script])?;
    assert_eq!(archive.text("SELECT a FROM d.t WHERE a >= '0:0::02' ORDER BY a")?, "::2\n1::");
    assert_eq!(archive.text("SELECT MIN(a), MAX(a) FROM d.t")?, "::2\t1::");
    archive.sql("SELECT CAST(a AS BINARY) FROM d.t")?.ends(1, &["not supported"]).map(drop)
}

/// An archive of all that the server has logged.
pub(crate) fn archive_of_log(server: &Server) -> Result<Archive> {
    Archive::of(&server.copy_logs(tempfile::tempdir()?.path())?)
}

#[test]
fn generated_columns_that_the_archive_lacks_are_computed() -> Result<()> {
    assert_script_is_exact("generated")
}

#[test]
fn generated_columns_of_one_expression_keep_their_own_types() -> Result<()> {
    let server = Server::start()?;
    server.run(
        "CREATE DATABASE d; USE d; CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1), (2);
         ALTER TABLE t ADD up ENUM('a', 'b') AS (IF(id = 1, 'a', 'b')), ADD down ENUM('b', 'a') AS (IF(id = 1, 'a', 'b'))",
    )?;
    assert_eq!(archive_of_log(&server)?.text("SELECT MAX(CONCAT(up, down)) FROM d.t")?, "bb");
    Ok(())
}

#[test]
fn a_generated_column_that_cannot_be_computed_is_refused_alone() -> Result<()> {
    let server = Server::start()?;
    server.run(
        "CREATE DATABASE d; USE d; CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1), (2);
         ALTER TABLE t ADD hashed VARBINARY(64) AS (COMPRESS(id)), ADD next INT AS (id + 1)",
    )?;
    let (archive, folder) = (archive_of_log(&server)?, tempfile::tempdir()?);
    assert_eq!(archive.text("SELECT id FROM d.t WHERE next = 3")?, "2");
    archive.sql("SELECT * FROM d.t")?.ends(Archive::REFUSED, &["`hashed`"])?;
    archive.command("export")?.args(["--format=sql", "--out=-", "--where=id > 1"]).succeed()?;
    let mut export = archive.command("export")?;
    export.args(["--format=csv", "--out"]).arg(folder.path().join("out"));
    export.outcome()?.ends(Archive::REFUSED, &["`hashed`"])?;
    export.arg("--exclude-column=d.t.hashed").succeed().map(drop)
}

#[test]
fn history_does_not_round_the_values_that_an_alter_later_rounded() -> Result<()> {
    let server = Server::start()?;
    server.run("CREATE DATABASE d; CREATE TABLE d.t (price DECIMAL(4,2)); INSERT INTO d.t VALUES (1.25)")?;
    let before = server.position()?;
    server.run("ALTER TABLE d.t MODIFY price DECIMAL(4,1)")?;
    let archive = archive_of_log(&server)?;
    assert_eq!(archive.text("SELECT price FROM d.t")?, "1.3");
    assert_eq!(archive.text(&format!("SET rowback_as_of = '{before}'; SELECT price FROM d.t"))?, "1.25");
    archive.sql("SELECT price FROM d.t FOR SYSTEM_TIME ALL")?.ends(Archive::REFUSED, &["`price`"]).map(drop)
}

#[test]
fn a_question_mark_in_a_label_is_told_from_an_emoji_shown_as_one_or_refused() -> Result<()> {
    on_each_server(&Settings::default(), |server| {
        let mut history = History::of(server)?;
        server.run(
            "CREATE DATABASE d; USE d; CREATE TABLE plain (e ENUM('y', '?'), s SET('y', 'why?'));
             CREATE TABLE narrow LIKE plain; ALTER TABLE narrow CONVERT TO CHARSET latin1;
             CREATE TABLE held (e ENUM('y', '?', '🙂'), s SET('y', 'a🙂'));
             CREATE TABLE later LIKE held; CREATE TABLE unused LIKE held; CREATE TABLE told LIKE held;
             INSERT INTO plain VALUES ('?', 'y,why?'); INSERT INTO held VALUES (3, 3), (2, 0); FLUSH BINARY LOGS",
        )?;
        history.take_base()?;
        server.run(
            "USE d; INSERT INTO plain VALUES (2, 2); INSERT INTO narrow VALUES (2, 2); INSERT INTO unused VALUES (1, 1);
             INSERT INTO later VALUES (3, 2); INSERT INTO held VALUES (3, 2);
             CREATE TEMPORARY TABLE model LIKE held; CREATE TABLE copy LIKE model; INSERT INTO copy VALUES (3, 1)",
        )?;
        let logs_labels = server.flavor() != Flavor::Mysql57;
        if logs_labels {
            server.run("SET GLOBAL binlog_row_metadata = FULL; INSERT INTO d.told VALUES (3, 2), (2, 1)")?;
        }
        let recording = history.finish()?;
        for base in [Base::Dump, Base::Snapshot] {
            let (archive, is_live) = (recording.archive(base)?, base == Base::Snapshot);
            let exact = [("plain", true), ("narrow", true), ("unused", true), ("told", true), ("copy", false)];
            let asked = [("held", is_live), ("later", is_live && server.flavor() == Flavor::Mariadb)];
            for (table, is_exact) in exact.into_iter().chain(asked) {
                let query = format!("SELECT * FROM d.{table} ORDER BY e, s");
                match is_exact {
                    true => assert_eq!(archive.text(&query)?, server.run(&query)?.text(), "{base:?}"),
                    false => drop(archive.sql(&query)?.ends(Archive::REFUSED, &["label"])?),
                }
            }
        }
        Ok(())
    })
}

#[test]
fn a_table_is_refused_if_an_alter_may_have_made_zero_dates_in_it() -> Result<()> {
    on_each_server(&Settings::default(), |server| {
        server.run(
            "CREATE DATABASE d; USE d; SET sql_mode = ALLOW_INVALID_DATES; CREATE TABLE partial (n INT, at DATETIME);
             CREATE TABLE impossible (n INT, at DATE); CREATE TABLE whole LIKE partial;
             CREATE TABLE in_place LIKE partial; CREATE TABLE allowed LIKE partial;
             INSERT INTO partial VALUES (1, '2020-00-01'); INSERT INTO impossible VALUES (1, '2020-02-31');
             INSERT INTO whole VALUES (1, '2020-01-01'), (2, 0), (3, NULL);
             INSERT INTO in_place SELECT * FROM partial; INSERT INTO allowed SELECT * FROM partial;
             SET sql_mode = ''; ALTER TABLE impossible MODIFY n BIGINT; ALTER TABLE allowed MODIFY n BIGINT;
             SET sql_mode = NO_ZERO_IN_DATE; ALTER TABLE partial ADD x INT, ALGORITHM = COPY;
             ALTER TABLE whole MODIFY n BIGINT; ALTER TABLE in_place ADD x INT, ADD INDEX (n)",
        )?;
        let archive = archive_of_log(server)?;
        let query = "SELECT * FROM d.whole ORDER BY n; SELECT * FROM d.in_place; SELECT * FROM d.allowed";
        assert_eq!(archive.text(query)?, server.run(query)?.text());
        archive.sql("SELECT * FROM d.partial")?.ends(Archive::REFUSED, &["`at`", "sql_mode"])?;
        archive.sql("SELECT * FROM d.impossible")?.ends(Archive::REFUSED, &["`at`", "sql_mode"]).map(drop)
    })
}

#[test]
fn a_database_that_may_have_been_there_keeps_a_collation_that_is_not_known() -> Result<()> {
    on_each_server(&Settings::default(), |server| {
        server.run(
            "CREATE DATABASE d COLLATE utf8mb4_bin; FLUSH BINARY LOGS; CREATE DATABASE IF NOT EXISTS d CHARSET latin1;
             CREATE TABLE d.t (k VARCHAR(3) PRIMARY KEY, body TEXT); INSERT INTO d.t VALUES ('a', 'é'), ('A', '')",
        )?;
        let before = server.position()?;
        server.run("UPDATE d.t SET body = 'ж' WHERE k = 'A'")?;
        let folder = tempfile::tempdir()?;
        let archive = Archive::of(&server.copy_logs(folder.path())?[1..])?;
        assert_eq!(archive.text("SELECT body FROM d.t WHERE k COLLATE utf8mb4_bin = 'a'")?, "é");
        assert_eq!(archive.text("SELECT COUNT(*) FROM d.t FOR SYSTEM_TIME ALL")?, "3");
        assert_eq!(archive.text(&format!("SELECT new_k FROM changes('d.t', '{before}', 'latest')"))?, "A");
        archive.command("export")?.args(["--format=sql", "--out=-"]).succeed()?;
        let compared = "SELECT body FROM d.t WHERE k = 'A'";
        if server.flavor().is_modern_mysql() {
            assert_eq!(archive.text(compared)?, "ж");
            return Ok(());
        }
        archive.sql(compared)?.ends(Archive::REFUSED, &["COLLATE"])?;
        archive.snapshot(server)?;
        assert_eq!(archive.text(compared)?, "ж");
        Ok(())
    })
}

#[test]
fn a_database_collation_that_nothing_names_is_read_from_the_rows_or_refused() -> Result<()> {
    let options = ["--character-set-server=latin1", "--collation-server=latin1_swedish_ci"].map(String::from).into();
    on_each_server(&Settings { options, ..Settings::default() }, |server| {
        server.run(
            "CREATE DATABASE d COLLATE utf8mb4_unicode_ci; CREATE DATABASE old COLLATE koi8r_bin; FLUSH BINARY LOGS; USE d;
             CREATE TABLE sized (k VARCHAR(3) PRIMARY KEY, body TEXT); INSERT INTO sized VALUES ('é', '🙂');
             CREATE TABLE child (k VARCHAR(3), FOREIGN KEY (k) REFERENCES sized (k) ON DELETE CASCADE);
             INSERT INTO sized VALUES ('y', ''); DELETE FROM sized WHERE k = 'y';
             BEGIN; INSERT INTO sized VALUES ('x', ''); INSERT INTO child VALUES ('X'), ('é'); DELETE FROM sized WHERE k = 'x'; COMMIT;
             ALTER TABLE sized ADD later TEXT; UPDATE sized SET later = 'ж';
             CREATE TABLE plain (body TEXT); INSERT INTO plain VALUES ('a');
             CREATE TABLE bare (body TEXT); INSERT INTO bare VALUES ('é');
             CREATE TABLE old.t (v VARCHAR(3)); INSERT INTO old.t VALUES ('ж')",
        )?;
        let folder = tempfile::tempdir()?;
        let archive = Archive::of(&server.copy_logs(folder.path())?[1..])?;
        assert_eq!(archive.text("SELECT * FROM d.sized, d.plain")?, "é\t🙂\tж\ta");
        archive.sql("SELECT * FROM old.t")?.ends(Archive::REFUSED, &["character set"])?;
        if server.flavor().is_modern_mysql() {
            assert_eq!(archive.text("SELECT * FROM d.bare, d.child")?, "é\té");
            assert!(archive.text("SHOW CREATE TABLE d.bare")?.contains("utf8mb4_unicode_ci"));
            return Ok(());
        }
        archive.sql("SELECT * FROM d.child")?.ends(Archive::REFUSED, &["cascade"])?;
        archive.sql("SELECT * FROM d.bare")?.ends(Archive::REFUSED, &["--databases"]).map(drop)
    })
}

#[test]
fn a_table_that_a_drop_failed_on_is_not_taken_for_gone() -> Result<()> {
    on_each_server(&Settings::default(), |server| {
        server.run(
            "CREATE DATABASE d; USE d; CREATE TABLE other (id INT); CREATE TABLE parent (id INT PRIMARY KEY);
             CREATE TABLE child (id INT, FOREIGN KEY (id) REFERENCES parent (id))",
        )?;
        assert!(server.run("DROP TABLE d.other, d.parent").is_err());
        let outcome = archive_of_log(server)?.sql("SELECT * FROM d.parent")?;
        match server.flavor() {
            Flavor::Mysql57 => outcome.ends(Archive::REFUSED, &["failed"]).map(drop),
            _ => outcome.success().map(drop),
        }
    })
}

#[test]
fn a_database_that_a_snapshot_did_not_list_is_new_whatever_its_statement_says() -> Result<()> {
    on_each_server(&Settings::default(), |server| {
        let mut history = History::of(server)?;
        server.run("CREATE DATABASE d; CREATE TABLE d.t (id INT PRIMARY KEY); FLUSH BINARY LOGS")?;
        history.take_base()?;
        let last = history.play(
            "CREATE DATABASE IF NOT EXISTS f CHARACTER SET latin1; CREATE TABLE IF NOT EXISTS f.t (s TEXT); INSERT INTO f.t VALUES ('é')",
        )?;
        history.finish()?.archive(Base::Snapshot)?.assert_holds(&[last])
    })
}

#[test]
fn a_fill_in_the_systems_zone_is_learnt_from_a_flag_or_from_the_first_change_to_an_old_row() -> Result<()> {
    on_each_server(&Settings { system_zone: Some("Asia/Kathmandu"), ..Settings::default() }, |server| {
        let mut history = History::of(server)?;
        server.run("CREATE DATABASE d; CREATE TABLE d.t (id INT PRIMARY KEY); INSERT INTO d.t VALUES (1), (2); FLUSH BINARY LOGS")?;
        history.take_base()?;
        let added =
            history.play("SET time_zone = SYSTEM; ALTER TABLE d.t ADD at DATETIME(6) DEFAULT CURRENT_TIMESTAMP(6)")?;
        history.play("USE d; INSERT INTO t VALUES (3, '2001-01-01'); UPDATE t SET id = 4 WHERE id = 3; DELETE FROM t WHERE id = 4")?;
        history.play("FLUSH BINARY LOGS; DELETE FROM d.t WHERE id = 1")?;
        let recording = history.finish()?;
        recording.assert_exact(2)?;
        let early = &recording.logs[..2];
        Archive::of(early)?.sql("SELECT at FROM d.t")?.ends(Archive::REFUSED, &["--system-time-zone"])?;
        let named = Archive::new()?;
        named.command("ingest")?.arg("--system-time-zone=Asia/Kathmandu").args(early).succeed()?;
        named.assert_holds(&[Moment { time: None, ..added }])
    })
}
