//! A dump that gives only a GTID set is joined to the log from the second in which it was completed, or reported.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result};
use rowback_tests::{Archive, Flavor, Install, Moment, Run, Server, Settings, Tool};
use tempfile::TempDir;

/// A dump whose rows are two commits ahead of its set, as one made without `--single-transaction` can be.
struct Files {
    dump: PathBuf,
    logs: Vec<PathBuf>,
    at_set: Moment,
    at_dump: Moment,
    last: Moment,
    _folder: TempDir,
}

/// Dumps `d` with the GTID set from before `meanwhile`, and waits for that second to pass.
fn dump_ahead(server: &Server, meanwhile: &str, zone: &str, folder: &Path) -> Result<PathBuf> {
    let dump = || {
        server.connect(Tool::Dump).env("TZ", zone).args(["--databases", "d"]).succeed().map(|dump| dump.text() + "\n")
    };
    let set_of =
        |dump: &str| dump.lines().find(|line| line.contains("GTID_PURGED")).map(String::from).context("no set");
    let early = dump()?;
    server.run(meanwhile)?;
    let (late, path) = (dump()?, folder.join("dump.sql"));
    fs::write(&path, late.replace(&set_of(&late)?, &set_of(&early)?))?;
    thread::sleep(Duration::from_millis(1100));
    Ok(path)
}

fn record(install: &Install) -> Result<Files> {
    let (server, folder) = (Server::start_with(install, &Settings::default())?, TempDir::new()?);
    server.run(
        "CREATE DATABASE d; CREATE TABLE d.t (id INT PRIMARY KEY, v INT); INSERT INTO d.t VALUES (1, 1), (2, 2)",
    )?;
    server.run("FLUSH BINARY LOGS; INSERT INTO d.t VALUES (3, 3)")?;
    let at_set = Moment::note(&server)?;
    let meanwhile = "UPDATE d.t SET v = 7 WHERE id = 1; FLUSH BINARY LOGS; DELETE FROM d.t WHERE id = 2";
    let (path, at_dump) = (dump_ahead(&server, meanwhile, "Etc/GMT+5", folder.path())?, Moment::note(&server)?);
    server.run("UPDATE d.t SET v = v + 1")?;
    let last = Moment { time: None, ..Moment::note(&server)? };
    let logs = server.copy_logs(&folder.path().join("logs"))?.split_off(1);
    Ok(Files { dump: path, logs, at_set, at_dump, last, _folder: folder })
}

#[test]
fn rows_that_are_ahead_of_their_set_are_exact_from_the_end_of_the_dump_and_never_taken_for_that_set() -> Result<()> {
    for install in Install::selected()?.iter().filter(|install| install.flavor.is_modern_mysql()) {
        let Files { dump, logs, at_set, at_dump, last, _folder } = record(install)?;
        // The file's own time tells the zone, and a copy's does not.
        let untouched = Archive::of(&[std::slice::from_ref(&dump), &logs[..]].concat())?;
        untouched.assert_holds(&[at_dump.clone(), last.clone()])?;
        let written = dump.metadata()?.modified()?;
        File::open(&dump)?.set_modified(written + Duration::from_secs(100))?;
        for stored in 0..=logs.len() {
            let archive = Archive::new()?;
            archive
                .command("ingest")?
                .arg(&dump)
                .outcome()?
                .ends(0, &["only a GTID set", "with or after the binlogs"])?;
            assert_eq!(archive.text("SELECT SUM(v) FROM d.t")?, "10");
            if stored > 0 {
                archive.ingest(&logs[..stored])?.success()?;
            }
            let mut ingest = archive.command("ingest")?;
            ingest.arg("--time-zone=-05:00").arg(&dump).args(&logs[stored..]);
            ingest.outcome()?.ends(0, &[&format!("counts from {}", at_dump.position)])?;
            archive.assert_holds(&[at_dump.clone(), last.clone()])?;
            // How far it reaches back depends on which logs are at hand.
            for point in at_set.points() {
                let earlier = archive.sql(&format!("SET rowback_as_of = '{point}'; SELECT SUM(v) FROM d.t"))?;
                assert!(earlier.status == Archive::REFUSED || earlier.text() == "6", "{earlier:?}");
            }
        }
        let in_another_zone = Archive::new()?;
        let outcome = in_another_zone.command("ingest")?.arg(&dump).args(&logs).outcome()?;
        outcome.ends(0, &["no log is joined", "--time-zone"])?;
        in_another_zone.sql("SELECT * FROM d.t")?.ends(Archive::REFUSED, &["d.t", "no log position"])?;
    }
    Ok(())
}

#[test]
fn rows_that_may_be_behind_their_set_are_joined_to_no_log() -> Result<()> {
    for install in Install::selected()?.iter().filter(|install| install.flavor == Flavor::Mysql57) {
        let (Files { dump, logs, _folder, .. }, archive) = (record(install)?, Archive::new()?);
        let outcome = archive.command("ingest")?.arg("--time-zone=-05:00").arg(&dump).args(&logs).outcome()?;
        outcome.ends(0, &["only a GTID set", "--source-data"])?;
        archive.sql("SELECT * FROM d.t")?.ends(Archive::REFUSED, &["d.t", "no log position"])?;
    }
    Ok(())
}

#[test]
fn what_happened_while_the_dump_ran_is_replayed_or_refused() -> Result<()> {
    let scenarios = [
        ("UPDATE c SET v = 1; DELETE FROM p WHERE id = 2", None),
        ("UPDATE c SET v = 1; UPDATE p SET id = 5 WHERE id = 1", None),
        ("SET binlog_row_image = MINIMAL; UPDATE c SET v = 1; DELETE FROM c WHERE id = 1", None),
        ("DELETE FROM p WHERE id = 1; UPDATE p SET id = 1", Some("while the table was being read")),
        ("RENAME TABLE c TO renamed", Some("d.renamed")),
    ];
    for install in Install::selected()?.iter().filter(|install| install.flavor == Flavor::Mysql84) {
        let server = Server::start_with(install, &Settings::default())?;
        for (meanwhile, refusal) in scenarios {
            server.reset()?;
            let folder = TempDir::new()?;
            server.run(
                "CREATE DATABASE d; USE d; CREATE TABLE p (id INT PRIMARY KEY); INSERT INTO p VALUES (1), (2);
                 CREATE TABLE c (id INT PRIMARY KEY, p INT, v INT, FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE ON UPDATE CASCADE);
                 INSERT INTO c VALUES (1, 1, 0), (2, 2, 0); FLUSH BINARY LOGS",
            )?;
            let dump = dump_ahead(&server, &format!("USE d; {meanwhile}"), "UTC", folder.path())?;
            server.run("INSERT INTO d.p VALUES (9)")?;
            let last = Moment { time: None, ..Moment::note(&server)? };
            let archive = Archive::of(&[&[dump], &server.copy_logs(folder.path())?[1..]].concat())?;
            let refusals = archive.compare(&[last], 0)?;
            assert_eq!(refusals.len(), refusal.iter().len(), "{meanwhile}: {refusals:?}");
            assert!(refusals.iter().zip(refusal).all(|(message, words)| message.contains(words)), "{refusals:?}");
        }
    }
    Ok(())
}
