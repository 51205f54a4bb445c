//! Views, routines, events and triggers: kept by stamp, shown, and exported.

use anyhow::Result;
use rowback_tests::{Archive, Base, History, Run, Server, Settings};

use crate::differential::on_each_server;

const BEFORE: &str = "CREATE DATABASE d; USE d; SET GLOBAL event_scheduler = OFF;
    CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 2);
    CREATE FUNCTION twice(n INT) RETURNS INT DETERMINISTIC RETURN n * 2;
    CREATE VIEW z AS SELECT id, twice(v) AS v FROM t;
    CREATE VIEW a AS SELECT v FROM z;
    CREATE VIEW gone AS SELECT 1; CREATE VIEW gone_too AS SELECT 2; CREATE VIEW moved AS SELECT 'old' AS age;
    CREATE EVENT tick ON SCHEDULE EVERY 1 DAY DO DELETE FROM t;
    CREATE DATABASE e; CREATE PROCEDURE e.p() DO 1;
    SET sql_mode = 'ANSI_QUOTES,PIPES_AS_CONCAT';
    CREATE TRIGGER bump BEFORE INSERT ON t FOR EACH ROW SET NEW.v = NEW.v || 1;
    DELIMITER //
    CREATE PROCEDURE report() BEGIN SELECT 'n;' || \"v\" FROM a; END//
    FLUSH BINARY LOGS//";

const AFTER: &str = "USE d; DROP VIEW gone, gone_too; DROP DATABASE e;
    ALTER VIEW moved AS SELECT 'new' AS age; RENAME TABLE moved TO passing, passing TO arrived;
    ALTER EVENT tick ON SCHEDULE EVERY 2 HOUR RENAME TO tock ENABLE;
    ALTER PROCEDURE report COMMENT 'amended'";

const LOADED: &str = "USE d; CALL report(); SELECT * FROM arrived; INSERT INTO t VALUES (2, 3); SELECT MAX(v) FROM t;
    SELECT routine_name, routine_comment FROM information_schema.routines WHERE routine_schema IN ('d', 'e') ORDER BY 1;
    SELECT event_name, interval_value, interval_field, status FROM information_schema.events";

#[test]
fn objects_are_known_by_stamp_from_every_base_and_load_from_an_export() -> Result<()> {
    on_each_server(&Settings::default(), |server| {
        let mut history = History::of(server)?;
        server.run(BEFORE)?;
        let before = history.take_base()?.position;
        history.play(AFTER)?;
        let recording = history.finish()?;
        for base in [Base::Dump, Base::Snapshot, Base::Log] {
            let archive = recording.archive(base)?;
            archive.assert_holds(recording.moments_from(base))?;
            let shown = archive.text(&format!(
                "USE d; SHOW CREATE VIEW arrived; SHOW CREATE FUNCTION TWICE; SHOW CREATE TRIGGER bump;
                 SET rowback_as_of = '{before}'; SHOW CREATE TABLE moved; SHOW CREATE EVENT tick; SHOW CREATE PROCEDURE e.p"
            ))?;
            assert_eq!(shown.lines().count(), 6, "{shown}");
            for (line, words) in
                shown.lines().zip(["'new'", "RETURN n * 2", "NEW.v || 1", "'old'", "EVERY 1 DAY", "DO 1"])
            {
                assert!(line.contains(words), "{base:?}: {line}");
            }
            archive.sql("SHOW CREATE VIEW d.gone")?.ends(Archive::REFUSED, &["view d.gone"])?;
            archive.sql("SELECT * FROM d.a")?.ends(1, &["stored function d.twice", "view d.a"])?;
            assert_export_loads(&archive, server)?;
        }
        Ok(())
    })
}

fn assert_export_loads(archive: &Archive, server: &Server) -> Result<()> {
    let script = archive.command("export")?.args(["--format=sql", "--out=-"]).succeed()?.stdout;
    server.reset()?;
    server.run(script)?;
    assert_eq!(server.run(LOADED)?.text(), "n;4\nnew\n31\nreport\tamended\ntwice\t\ntock\t2\tHOUR\tDISABLED");
    Ok(())
}

const DETAILS: &[u8] = b"CREATE DATABASE d; USE d; SET GLOBAL event_scheduler = OFF;
    CREATE TABLE t (id INT PRIMARY KEY, v INT); CREATE TABLE u (k INT);
    CREATE VIEW checked AS SELECT id FROM t WHERE v > 0 WITH CHECK OPTION;
    CREATE TRIGGER second BEFORE INSERT ON t FOR EACH ROW SET NEW.v = NEW.v * 2;
    CREATE TRIGGER gone BEFORE INSERT ON t FOR EACH ROW PRECEDES second SET NEW.v = 0;
    CREATE TRIGGER first BEFORE INSERT ON t FOR EACH ROW FOLLOWS gone SET NEW.v = NEW.v + 1;
    SET NAMES latin1;
    CREATE FUNCTION `f\xe9`() RETURNS INT DETERMINISTIC COMMENT '\xe9' RETURN CHAR_LENGTH('\xe9\xe8');
    CREATE VIEW accent AS SELECT '\xe9' AS `c\xe9`;
    CREATE TRIGGER mark BEFORE UPDATE ON t FOR EACH ROW SET @mark = '\xe9';
    FLUSH BINARY LOGS";

const LATER_DETAILS: &str = "USE d; DROP TRIGGER gone;
    CREATE VIEW joined AS SELECT b.*, COUNT(*) AS n, 2 * 3 AS six FROM u JOIN d.t b ON k = id GROUP BY id, v;
    CREATE VIEW whole (a, b, c) AS SELECT * FROM t, u; ALTER TABLE t ADD later INT;
    SET timestamp = UNIX_TIMESTAMP() - 2; CREATE EVENT soon ON SCHEDULE AT NOW() + INTERVAL 1 DAY DO DO 1";

const SHOWN_DETAILS: &str = "SELECT table_name, view_definition, check_option FROM information_schema.views
      WHERE table_schema = 'd' ORDER BY 1;
    SELECT trigger_name, action_order, action_statement FROM information_schema.triggers
      WHERE trigger_schema = 'd' ORDER BY 1;
    SELECT routine_definition FROM information_schema.routines WHERE routine_schema = 'd';
    SELECT execute_at FROM information_schema.events";

#[test]
fn an_export_keeps_trigger_order_view_columns_schedules_and_accents() -> Result<()> {
    on_each_server(&Settings::default(), |server| {
        let mut history = History::of(server)?;
        server.run(DETAILS)?;
        history.take_base()?;
        server.run(LATER_DETAILS)?;
        let (recording, truth) = (history.finish()?, server.run(SHOWN_DETAILS)?.text());
        for base in [Base::Dump, Base::Snapshot, Base::Log] {
            let script =
                recording.archive(base)?.command("export")?.args(["--format=sql", "--out=-"]).succeed()?.stdout;
            server.reset()?;
            server.run(script)?;
            assert_eq!(server.run(SHOWN_DETAILS)?.text(), truth, "{base:?}");
            // A dump or a log has these in UTF-8 and yet declares latin1.
            if base == Base::Snapshot {
                let named =
                    "SELECT routine_name, routine_comment FROM information_schema.routines WHERE routine_schema = 'd'";
                assert_eq!(server.run(named)?.text(), "fé\té");
            }
        }
        Ok(())
    })
}

#[test]
fn a_view_that_the_snapshot_may_not_read_is_named_where_it_is_lacking() -> Result<()> {
    let (server, archive) = (Server::start()?, Archive::new()?);
    server.run(
        "CREATE DATABASE d; CREATE TABLE d.t (id INT PRIMARY KEY); INSERT INTO d.t VALUES (1);
        CREATE VIEW d.early AS SELECT id FROM d.t; CREATE USER reader@localhost;
        GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO reader@localhost",
    )?;
    server.rotate().and_then(|()| server.purge_logs())?;
    let url = server.url().replace("root", "reader");
    archive.follow_once(&url, &[])?.success()?;
    server.run("CREATE VIEW d.late AS SELECT id FROM d.t")?;
    archive.follow_once(&url, &[])?.success()?;
    archive.command("snapshot")?.args(["--source", &url]).succeed()?;

    assert_eq!(archive.text("TABLE d.late")?, "1");
    archive.sql("TABLE d.early")?.ends(3, &["may not read its definition"])?;
    let export = archive.command("export")?.args(["--format=sql", "--out=-"]).outcome()?;
    let script = export.ends(0, &["the view d.early is left out"])?.text();
    assert!(script.contains("`late`") && !script.contains("`early`"), "{script}");
    server.run("DROP VIEW d.early")?;
    archive.follow_once(&url, &[])?.success()?;
    assert_eq!(archive.text("SHOW TABLES FROM d")?, "late\nt");
    Ok(())
}

#[test]
fn a_snapshot_or_a_dump_of_one_table_leaves_the_other_objects_alone() -> Result<()> {
    let (server, archive, folder) = (Server::start()?, Archive::new()?, tempfile::tempdir()?);
    server.run(
        "CREATE DATABASE d; CREATE TABLE d.t (id INT PRIMARY KEY); INSERT INTO d.t VALUES (1);
        CREATE VIEW d.v AS SELECT id FROM d.t; CREATE PROCEDURE d.p() DO 1",
    )?;
    let (objects, dump) =
        ("TABLE d.v; SELECT routine_name FROM information_schema.routines", folder.path().join("d.sql"));
    archive.snapshot(&server)?;
    server.run("INSERT INTO d.t VALUES (2)")?;
    archive.command("snapshot")?.args(["--table=d.t", "--source", &server.url()]).succeed()?;
    // They are not taken for dropped, but only the log can tell that they are still as they were.
    let once_the_log_is_in = || {
        archive.sql(objects)?.ends(3, &["the view d.v is not known"])?;
        archive.follow_once(&server.url(), &["--no-auto-snapshot"])?.success()?;
        archive.text(objects)
    };
    assert_eq!(once_the_log_is_in()?, "1\n2\np");
    server.run("INSERT INTO d.t VALUES (3)").and_then(|_| server.dump(&dump))?;
    archive.command("ingest")?.arg("--table=d.t").arg(dump).succeed()?;
    assert_eq!(once_the_log_is_in()?, "1\n2\n3\np");
    Ok(())
}
