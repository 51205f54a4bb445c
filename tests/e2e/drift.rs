//! A write that bypassed the log is found, and what it touches is read only when asked for.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use rowback_tests::{Archive, Base, Flavor, History, Install, Position, Run, Server, Settings};
use tempfile::TempDir;

const SCHEMA: &str = "CREATE DATABASE d; USE d;
    CREATE TABLE t (id INT PRIMARY KEY, v INT, w INT); CREATE TABLE other (id INT PRIMARY KEY);
    INSERT INTO t VALUES (1, 1, 1), (2, 2, 2); FLUSH BINARY LOGS;";

fn archive_after(server: &Server, unlogged: &str, logged: &str) -> Result<Archive> {
    let mut history = History::of(server)?;
    server.run(SCHEMA)?;
    history.take_base()?;
    server.run(format!("USE d; SET sql_log_bin = 0; {unlogged}"))?;
    history.play(&format!("USE d; {logged}; INSERT INTO other VALUES (1)"))?;
    history.finish()?.archive(Base::Dump)
}

#[test]
fn compaction_finds_an_old_value_that_differs_and_a_snapshot_mends_it() -> Result<()> {
    let server = Server::start()?;
    let archive = archive_after(&server, "UPDATE t SET v = 9", "UPDATE t SET w = 5 WHERE id = 1")?;
    archive.command("compact")?.outcome()?.ends(1, &["d.t is suspect", "`v`"])?;
    archive.sql("SELECT * FROM d.t")?.ends(Archive::REFUSED, &["d.t is suspect", "--allow-suspect"])?;
    assert_eq!(archive.text("SELECT * FROM d.other")?, "1");
    let anyway = archive.sql_command()?.args(["-N", "--allow-suspect", "SELECT * FROM d.t"]).outcome()?.success()?;
    assert_eq!(anyway.text(), "1\t9\t5\n2\t2\t2");

    archive.snapshot(&server)?;
    assert_eq!(archive.text("SELECT * FROM d.t")?, server.run("SELECT * FROM d.t")?.text());
    Ok(())
}

#[test]
fn a_change_to_a_row_that_was_never_logged_is_refused_before_any_compaction() -> Result<()> {
    let archive =
        archive_after(&Server::start()?, "INSERT INTO t VALUES (3, 3, 3), (4, 4, 4)", "DELETE FROM t WHERE id = 3")?;
    archive.sql("SELECT COUNT(*) FROM d.t")?.ends(Archive::REFUSED, &["d.t is suspect"]).map(drop)
}

#[test]
fn suspicion_follows_the_rows_through_an_alter_that_rewrites_them() -> Result<()> {
    let logged = "UPDATE t SET w = 5 WHERE id = 1; ALTER TABLE t MODIFY v BIGINT";
    let archive = archive_after(&Server::start()?, "UPDATE t SET v = 9", logged)?;
    archive.command("compact")?.outcome()?.ends(1, &["d.t is suspect"])?;
    archive.sql("SELECT * FROM d.t")?.ends(Archive::REFUSED, &["d.t is suspect"]).map(drop)
}

#[test]
fn a_few_changes_to_a_large_table_are_audited_although_they_are_not_folded() -> Result<()> {
    let server = Server::start()?;
    let mut history = History::of(&server)?;
    server.run(
        "CREATE DATABASE d; USE d; CREATE TABLE t (id INT PRIMARY KEY, v INT, w TEXT);
         INSERT INTO t WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5000)
           SELECT i, 0, SHA2(i, 256) FROM n;
         FLUSH BINARY LOGS",
    )?;
    history.take_base()?;
    server.run("SET sql_log_bin = 0; UPDATE d.t SET v = 1 WHERE id = 7")?;
    history.play("UPDATE d.t SET w = '' WHERE id = 7")?;
    let archive = history.finish()?.archive(Base::Dump)?;
    archive.command("compact")?.arg("--memory=64M").outcome()?.ends(1, &["d.t is suspect"])?;
    assert_eq!(archive.text("SELECT COUNT(*) FROM rowback.files WHERE kind = 'run'")?, "1");
    Ok(())
}

#[test]
fn a_key_that_mysql_8_cuts_to_its_prefix_in_a_rollback_is_found_at_its_next_change() -> Result<()> {
    for install in Install::selected()?.iter().filter(|install| install.flavor == Flavor::Mysql84) {
        let server = Server::start_with(install, &Settings::default())?;
        let mut history = History::of(&server)?;
        server.run("CREATE DATABASE d; CREATE TABLE d.t (k VARCHAR(9), PRIMARY KEY (k(2))); INSERT INTO d.t VALUES ('tea'); FLUSH BINARY LOGS")?;
        history.take_base()?;
        server.run("ALTER TABLE d.t ADD v INT; BEGIN; UPDATE d.t SET k = 'téa'; ROLLBACK")?;
        assert_eq!(server.run("SELECT k FROM d.t")?.text(), "te");
        history.play("UPDATE d.t SET v = 1")?;
        history.finish()?.archive(Base::Dump)?.sql("SELECT * FROM d.t")?.ends(Archive::REFUSED, &["d.t is suspect"])?;
    }
    Ok(())
}

/// An archive of a dump that has the effect of `ahead`, and gives the position from before that.
fn archive_of_dump_ahead(server: &Server, schema: &str, ahead: &str) -> Result<(Archive, Vec<PathBuf>, TempDir)> {
    let folder = TempDir::new()?;
    server.run(schema)?;
    let (dump, early) = (folder.path().join("dump.sql"), server.position()?);
    server.run(format!("USE d; {ahead}"))?;
    server.dump(&dump)?;
    let offset = |position: &Position| format!("_LOG_POS={}", position.offset);
    fs::write(&dump, fs::read_to_string(&dump)?.replace(&offset(&server.position()?), &offset(&early)))?;
    let inputs = [&[dump], &server.copy_logs(folder.path())?[1..]].concat();
    Ok((Archive::of(&inputs)?, inputs, folder))
}

#[test]
fn a_dump_that_is_ahead_of_its_position_makes_all_its_tables_suspect_from_the_start() -> Result<()> {
    let (archive, ..) = archive_of_dump_ahead(&Server::start()?, SCHEMA, "UPDATE t SET v = 10 WHERE id = 1")?;
    archive.command("compact")?.outcome()?.ends(1, &["d.t is suspect", "wrong position"])?;
    let states = archive.text("SELECT DISTINCT table_name, state FROM rowback.coverage ORDER BY 1")?;
    assert_eq!(states, "d.other\tsuspect\nd.t\tsuspect");
    Ok(())
}

#[test]
fn a_table_without_transactions_that_changed_while_it_was_dumped_is_refused_at_once() -> Result<()> {
    let schema = "CREATE DATABASE d; USE d; CREATE TABLE keyless (v INT) ENGINE = MyISAM; CREATE TABLE calm LIKE keyless;
        CREATE TABLE keyed (id INT PRIMARY KEY, v INT) ENGINE = MyISAM; INSERT INTO keyed VALUES (1, 0); FLUSH BINARY LOGS";
    let ahead = "INSERT INTO keyless VALUES (1); UPDATE keyed SET v = v + 1; UPDATE keyed SET v = v + 1";
    let (archive, inputs, _folder) = archive_of_dump_ahead(&Server::start()?, schema, ahead)?;
    for table in ["keyless", "keyed"] {
        archive.sql(&format!("SELECT * FROM d.{table}"))?.ends(Archive::REFUSED, &["no transactions"])?;
    }
    assert_eq!(archive.text("SELECT COUNT(*) FROM d.calm")?, "0");
    let objects = archive.objects()?;
    archive.ingest(&inputs)?.success()?;
    assert_eq!(archive.objects()?, objects);
    Ok(())
}

#[test]
fn suspicion_reaches_the_tables_that_an_unlogged_delete_may_have_cascaded_to() -> Result<()> {
    let server = Server::start()?;
    let child = "CREATE TABLE c (t INT, FOREIGN KEY (t) REFERENCES t (id) ON DELETE CASCADE); INSERT INTO c VALUES (1)";
    let unlogged = format!("SET sql_log_bin = 1; {child}; SET sql_log_bin = 0; DELETE FROM t WHERE id = 1");
    let archive = archive_after(&server, &unlogged, "INSERT INTO t VALUES (1, 5, 5)")?;
    archive.command("compact")?.outcome()?.ends(1, &["d.t is suspect"])?;
    archive.sql("SELECT * FROM d.c")?.ends(Archive::REFUSED, &["d.c is suspect", "of d.t"])?;
    assert_eq!(archive.text("SELECT * FROM d.other")?, "1");
    Ok(())
}
