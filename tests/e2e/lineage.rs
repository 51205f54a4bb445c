//! What joins up into one history, and what does not: crashes, resets, and tables that share a name.

use std::fs::File;

use anyhow::Result;
use rowback_tests::{Archive, Base, Flavor, History, Install, Moment, Run, Server, Settings};
use tempfile::TempDir;

const SCHEMA: &str =
    "CREATE DATABASE d; USE d; CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1), (2, 2);";

#[test]
fn the_log_runs_on_across_a_crash() -> Result<()> {
    for (without_gtids, last_words) in [(true, "UPDATE t SET v = 3"), (false, "FLUSH BINARY LOGS")] {
        let install = Install::selected()?[0].clone();
        let options = vec!["--innodb-flush-log-at-trx-commit=1".into()];
        let crashed = Server::start_with(&install, &Settings { without_gtids, options, ..Settings::default() })?;
        crashed.run(format!("{SCHEMA} {last_words}"))?;
        // A copy of a running server's files is what a crash leaves.
        let data = Some(crashed.data_dir());
        let recovered = Server::start_with(&install, &Settings { without_gtids, data, ..Settings::default() })?;
        recovered.run("DELETE FROM d.t WHERE id = 1")?;
        let (moment, folder) = (Moment::note(&recovered)?, TempDir::new()?);
        Archive::of(&recovered.copy_logs(folder.path())?)?.assert_holds(&[Moment { time: None, ..moment }])?;
    }
    Ok(())
}

#[test]
fn a_cut_copy_that_passed_for_a_crash_is_disowned_when_the_whole_file_arrives() -> Result<()> {
    for install in Install::selected()?.iter().filter(|install| install.flavor != Flavor::Mariadb).take(1) {
        let settings = Settings { without_gtids: true, ..Settings::default() };
        let mut stopped = Server::start_with(install, &settings)?;
        stopped.run(SCHEMA)?;
        let before = Moment { time: None, ..Moment::note(&stopped)? };
        stopped.run("DELETE FROM d.t WHERE id = 1")?;
        stopped.shut_down()?;
        let server = Server::start_with(install, &Settings { data: Some(stopped.data_dir()), ..settings })?;
        server.run("INSERT INTO d.t VALUES (3, 3); ALTER TABLE d.t MODIFY v CHAR(3)")?;
        let folder = TempDir::new()?;
        let logs = server.copy_logs(folder.path())?;
        File::options().write(true).open(&logs[0])?.set_len(before.position.offset)?;
        let archive = Archive::of(&logs)?;
        archive.ingest(&server.copy_logs(folder.path())?)?.ends(0, &["taken for whole"])?;
        archive.assert_holds(&[before])?;
        archive.sql("SELECT * FROM d.t")?.ends(Archive::REFUSED, &["taken for whole"])?;
    }
    Ok(())
}

#[test]
fn a_set_with_purged_gtids_is_a_point_once_a_snapshot_shows_that_they_were_never_logged() -> Result<()> {
    const PURGED: &str = "aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa:1-5";
    for install in Install::selected()?.iter().filter(|install| install.flavor.is_modern_mysql()).take(1) {
        let (server, folder) = (Server::start_with(install, &Settings::default())?, TempDir::new()?);
        server.run(format!("{SCHEMA} SET GLOBAL gtid_purged = '+{PURGED}'; DELETE FROM t WHERE id = 1"))?;
        let query = format!("SET rowback_as_of = '{}'; SELECT id FROM d.t", server.gtids()?.unwrap_or_default());
        server.run("DELETE FROM d.t")?;
        let archive = Archive::of(&server.copy_logs(folder.path())?)?;
        archive.sql(&query)?.ends(Archive::REFUSED, &[&format!("as {PURGED}"), "gtid_purged"])?;
        archive.snapshot(&server)?;
        archive.ingest(&server.copy_logs(folder.path())?)?.success()?;
        assert_eq!(archive.text(&query)?, "2");
    }
    Ok(())
}

#[test]
fn a_snapshot_after_a_reset_is_not_filed_in_the_past() -> Result<()> {
    let (server, archive) = (Server::start()?, Archive::new()?);
    server.run(format!("{SCHEMA} FLUSH BINARY LOGS"))?;
    archive.snapshot(&server)?;
    server.reset()?;
    server.run(SCHEMA)?;
    let outcome = archive.command("snapshot")?.args(["--source", &server.url()]).outcome()?;
    outcome.ends(1, &["reset", "--source-name"]).map(drop)
}

#[test]
fn a_later_dump_of_another_server_does_not_become_the_latest() -> Result<()> {
    // MariaDB's GTIDs do not tell its servers apart.
    let selected = Install::selected()?.iter().find(|install| install.flavor != Flavor::Mariadb);
    let mysql = selected.cloned().map_or_else(|| Install::of(Flavor::Mysql84), Ok)?;
    let start = || Server::start_with(&mysql, &Settings::default());
    let (own, other, archive, folder) = (start()?, start()?, Archive::new()?, TempDir::new()?);
    own.run(SCHEMA)?;
    archive.follow_once(&own.url(), &[])?.success()?;
    other.run(format!("{SCHEMA} DELETE FROM t WHERE id = 1; FLUSH BINARY LOGS; FLUSH BINARY LOGS"))?;
    let dump = folder.path().join("other.sql");
    other.dump(&dump)?;
    archive.ingest(&[dump])?.ends(1, &["another server"])?;
    assert_eq!(archive.text("SELECT COUNT(*) FROM d.t")?, "2");
    Ok(())
}

#[test]
fn a_table_that_was_loaded_again_is_compared_with_its_namesake() -> Result<()> {
    let server = Server::start()?;
    let mut history = History::of(&server)?;
    server.run(format!("{SCHEMA} FLUSH BINARY LOGS"))?;
    let start = history.take_base()?.position;
    let reload = "USE d; DROP TABLE t; CREATE TABLE t (v INT, id INT PRIMARY KEY); INSERT INTO t VALUES (2, 2), (5, 5)";
    let reloaded = history.play(reload)?.position;
    history.play("USE d; RENAME TABLE t TO old; CREATE TABLE t LIKE old")?;
    let archive = history.finish()?.archive(Base::Dump)?;
    let diff =
        |until: &str| format!("SELECT diff_type, old_id, new_id FROM diff('d.t', '{start}', '{until}') ORDER BY 1");
    assert_eq!(archive.text(&diff(&reloaded.to_string()))?, "delete\t1\tNULL\ninsert\tNULL\t5");
    archive.sql(&diff("latest"))?.ends(Archive::REFUSED, &["d.t", "another table's"]).map(drop)
}

#[test]
fn a_table_from_before_a_gap_does_not_come_back_when_its_successor_is_renamed() -> Result<()> {
    let (server, folder, archive) = (Server::start()?, TempDir::new()?, Archive::new()?);
    server.run("CREATE DATABASE d; CREATE TABLE d.t (id INT PRIMARY KEY); FLUSH BINARY LOGS; INSERT INTO d.t VALUES (1); FLUSH BINARY LOGS")?;
    archive.command("snapshot")?.args(["--source", &server.url(), "--table=d.t"]).succeed()?;
    server.run("RENAME TABLE d.t TO d.u")?;
    let logs = server.copy_logs(folder.path())?;
    archive.ingest(&[&logs[0], &logs[2]])?.success()?;
    assert_eq!(archive.text("SHOW TABLES FROM d")?, "u");
    archive.sql("SELECT * FROM d.t")?.ends(1, &["renamed"]).map(drop)
}
