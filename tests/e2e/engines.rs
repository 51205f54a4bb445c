//! Engines that change rows without logging that under the table's name.

use anyhow::Result;
use rowback_tests::{Archive, Base, History, Install, Moment, Server, Settings};
use tempfile::TempDir;

#[test]
fn a_write_through_a_merge_table_loses_only_its_members() -> Result<()> {
    let server = Server::start()?;
    let mut history = History::of(&server)?;
    server.run(
        "CREATE DATABASE d; USE d; CREATE TABLE member (v INT) ENGINE = MyISAM; CREATE TABLE other LIKE member;
         CREATE TABLE audit LIKE member; CREATE TRIGGER copy AFTER INSERT ON other FOR EACH ROW INSERT INTO audit SET v = 7;
         CREATE TABLE merged (v INT) ENGINE = MERGE UNION = (member) INSERT_METHOD = LAST; FLUSH BINARY LOGS",
    )?;
    history.take_base()?;
    let before = history.play("INSERT INTO d.member VALUES (1); INSERT INTO d.other VALUES (2)")?.position;
    history.play("INSERT INTO d.merged VALUES (3)")?;
    let archive = history.finish()?.archive(Base::Dump)?;
    assert_eq!(archive.text(&format!("SELECT * FROM d.member AS OF POSITION '{before}'"))?, "1");
    assert_eq!(archive.text("SELECT * FROM d.other, d.audit")?, "2\t7");
    archive.sql("SELECT * FROM d.member")?.ends(Archive::REFUSED, &["d.merged", "MERGE"]).map(drop)
}

#[test]
fn a_restart_empties_memory_tables_whether_or_not_the_log_says_so() -> Result<()> {
    for install in Install::selected()? {
        let mut stopped = Server::start_with(install, &Settings::default())?;
        stopped.run(
            "CREATE DATABASE d; USE d; CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE heap (v INT) ENGINE = MEMORY;
             CREATE TRIGGER noted AFTER DELETE ON heap FOR EACH ROW INSERT INTO t VALUES (OLD.v);
             INSERT INTO heap VALUES (8), (9)",
        )?;
        let before = Moment { time: None, ..Moment::note(&stopped)? };
        stopped.shut_down()?;
        let server = Server::start_with(install, &Settings { data: Some(stopped.data_dir()), ..Settings::default() })?;
        server.run("INSERT INTO d.t VALUES (1)")?;
        let unopened = server.position()?;
        server.run("INSERT INTO d.heap VALUES (2)")?;
        let (moments, folder) = ([before, Moment { time: None, ..Moment::note(&server)? }], TempDir::new()?);
        let (logs, piecemeal) = (server.copy_logs(folder.path())?, Archive::new()?);
        logs.iter().try_for_each(|log| piecemeal.ingest(&[log])?.success().map(drop))?;
        piecemeal.compact(2)?;
        for archive in [Archive::of(&logs)?, piecemeal] {
            archive.assert_holds(&moments)?;
            assert_eq!(archive.text(&format!("SELECT COUNT(*) FROM d.heap AS OF POSITION '{unopened}'"))?, "0");
            let changes = format!(
                "SELECT kind, old_v, new_v FROM changes('d.heap', '{}', 'latest') ORDER BY 1, 2",
                moments[0].position
            );
            assert_eq!(archive.text(&changes)?, "delete\t8\tNULL\ndelete\t9\tNULL\ninsert\tNULL\t2");
            assert_eq!(archive.text("SELECT v FROM d.heap FOR SYSTEM_TIME ALL ORDER BY v")?, "2\n8\n9");
        }
    }
    Ok(())
}

/// Only with no GTIDs do all servers allow it. They log its definition apart from its rows, as if a client wrote it.
#[test]
fn a_myisam_table_that_a_query_made_is_not_read_under_the_sessions_settings() -> Result<()> {
    for install in Install::selected()? {
        let server = Server::start_with(install, &Settings { without_gtids: true, ..Settings::default() })?;
        let mut history = History::of(&server)?;
        server.run(
            "CREATE DATABASE d; USE d; CREATE TABLE t (id INT);
             INSERT INTO t VALUES (1); FLUSH BINARY LOGS",
        )?;
        history.take_base()?;
        for (number, setting) in ["SET NAMES latin1", "SET sql_mode = 'NO_BACKSLASH_ESCAPES'"].iter().enumerate() {
            let label = r"`e` enum('é\n') DEFAULT 'é\n'";
            history.play(&format!(
                "USE d; {setting}; CREATE TABLE copied{number} ({label}) ENGINE = MyISAM SELECT id AS `é` FROM t;
                 CREATE TABLE empty{number} ({label}) SELECT id AS `é` FROM t WHERE 0; INSERT INTO empty{number} SET `é` = 1;
                 CREATE TABLE `typed{number}` (\n  {label}\n) ENGINE=MyISAM; INSERT INTO typed{number} VALUES ()"
            ))?;
        }
        history.finish()?.assert_exact(2)?;
    }
    Ok(())
}
