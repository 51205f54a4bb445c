//! A slip does not pass for success, and messages and notes lead the way out.

use std::fs;

use anyhow::Result;
use rowback_tests::{Archive, Base, History, Run, Server};
use tempfile::TempDir;

const DUMP: &str = "-- MySQL dump 10.13\n/*!40101 SET NAMES utf8mb4 */;\nCREATE DATABASE d; USE d;
    CREATE TABLE t (id INT PRIMARY KEY, ratio FLOAT);\nINSERT INTO `t` VALUES (1,1.23457);\n-- Dump completed\n";

#[test]
fn files_that_are_not_dumps_are_neither_taken_nor_quoted() -> Result<()> {
    let (archive, folder) = (Archive::new()?, TempDir::new()?);
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).map(|()| folder.path().join(name));
    let key = write("ca-key.pem", "-----BEGIN PRIVATE KEY-----\nsecret\n")?;
    write("notes", "-- secret\nCREATE secret")?;
    write("d.sql", DUMP)?;
    for (path, status) in [(key.as_path(), 1), (folder.path(), 0)] {
        let outcome = archive.ingest(&[path])?.ends(status, &["ca-key.pem"])?;
        assert!(!outcome.stderr.contains("secret"), "{}", outcome.stderr);
    }
    let decoded = write("log.sql", "# The proper term\n/*!50530 SET @@SESSION.PSEUDO_SLAVE_MODE=1*/;\n")?;
    archive.ingest(&[decoded])?.ends(1, &["the binlog file itself"]).map(drop)
}

#[test]
fn a_table_pattern_that_matches_nothing_fails_the_ingest() -> Result<()> {
    let archive = Archive::new()?;
    let ingest =
        |pattern| archive.command("ingest")?.args(["-", "--table=d.t", "--table", pattern]).feed(DUMP.as_bytes());
    ingest("d.nope")?.ends(1, &["matches d.nope"])?;
    ingest("d.*")?.success().map(drop)
}

#[test]
fn an_archive_with_no_table_fails_the_check() -> Result<()> {
    let archive = Archive::new()?;
    archive.command("ingest")?.arg("-").feed(b"CREATE DATABASE d;")?.success()?;
    archive.command("status")?.arg("--check").outcome()?.ends(1, &["no table"]).map(drop)
}

#[test]
fn a_rounded_column_is_noted_once_where_it_is_read() -> Result<()> {
    let archive = Archive::new()?;
    archive.command("ingest")?.arg("-").feed(DUMP.as_bytes())?.success()?;
    let notes = |script| anyhow::Ok(archive.sql(script)?.success()?.stderr.matches("rounded").count());
    assert_eq!((notes("SELECT id FROM d.t")?, notes("SELECT * FROM d.t; SELECT ratio FROM d.t")?), (0, 1));
    archive.command("export")?.args(["--format=sql", "--out=-"]).outcome()?.ends(0, &["rounded", "ratio"])?;

    let vertical = archive.sql_command()?.feed(b"use d\nSELECT id, NULL AS nothing FROM t\\G")?.success()?.text();
    assert_eq!(vertical, format!("{0} 1. row {0}\n     id: 1\nnothing: NULL", "*".repeat(27)));
    Ok(())
}

#[test]
fn a_dropped_database_is_listed_and_its_export_points_back() -> Result<()> {
    let server = Server::start()?;
    let mut history = History::of(&server)?;
    server.run(
        "CREATE DATABASE d; CREATE TABLE d.a (v INT); CREATE TABLE d.b (v INT); CREATE DATABASE e;
                CREATE DATABASE kept; CREATE TABLE kept.t (v INT); FLUSH BINARY LOGS",
    )?;
    history.take_base()?;
    let before = format!("--before {}", history.play("DROP DATABASE d")?.position);
    history.play("DROP DATABASE e")?;
    let archive = history.finish()?.archive(Base::Dump)?;
    let listed = archive.text("SELECT database_name, table_name FROM rowback.statements LIMIT 3")?;
    assert_eq!(listed, "d\td.a\nd\td.b\ne\tNULL");
    let export = || {
        anyhow::Ok({
            let mut command = archive.command("export")?;
            command.args(["--format=sql", "--out=-", "--table=d.*"]);
            command
        })
    };
    export()?.outcome()?.ends(1, &["was dropped at", &before])?;
    export()?.args(before.split(' ')).succeed().map(drop)
}

#[test]
fn a_script_says_where_triggers_may_be_missing() -> Result<()> {
    let (server, archive) = (Server::start()?, Archive::new()?);
    server.run(
        "CREATE DATABASE d; CREATE TABLE d.t (v INT); CREATE USER reader@'127.0.0.1';
                GRANT SELECT, REPLICATION CLIENT ON *.* TO reader@'127.0.0.1'",
    )?;
    archive.command("snapshot")?.args(["--source", &server.url().replace("root", "reader")]).succeed()?;
    archive
        .command("export")?
        .args(["--format=sql", "--out=-"])
        .outcome()?
        .ends(0, &["d.t may lack triggers"])
        .map(drop)
}

#[test]
fn a_known_range_runs_forward_through_logs_with_no_commits() -> Result<()> {
    let (server, archive) = (Server::start()?, Archive::new()?);
    server.run("CREATE DATABASE d; CREATE TABLE d.t (v INT); FLUSH BINARY LOGS; DO SLEEP(2.1)")?;
    archive.snapshot(&server)?;
    server.rotate()?;
    archive.ingest(&[server.data_dir().join("binlog.000002")])?.success()?;
    assert_eq!(archive.text("SELECT state, from_time <= to_time FROM rowback.coverage")?, "exact\t1");
    Ok(())
}
