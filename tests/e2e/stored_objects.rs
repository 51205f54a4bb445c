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
            archive.sql("SELECT * FROM d.a")?.ends(1, &["d.a is a view"])?;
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
