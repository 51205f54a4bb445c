//! A dump that gives only a GTID set is joined to the log from the second in which it was completed, or reported.

use std::path::PathBuf;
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

fn record(install: &Install) -> Result<Files> {
    let (server, folder) = (Server::start_with(install, &Settings::default())?, TempDir::new()?);
    server.run(
        "CREATE DATABASE d; CREATE TABLE d.t (id INT PRIMARY KEY, v INT); INSERT INTO d.t VALUES (1, 1), (2, 2)",
    )?;
    let dump = || -> Result<String> {
        Ok(server.connect(Tool::Dump).env("TZ", "Etc/GMT+5").args(["--databases", "d"]).succeed()?.text() + "\n")
    };
    let set_of =
        |dump: &str| dump.lines().find(|line| line.contains("GTID_PURGED")).map(String::from).context("no set");
    server.run("FLUSH BINARY LOGS; INSERT INTO d.t VALUES (3, 3)")?;
    let (at_set, early) = (Moment::note(&server)?, dump()?);
    server.run("UPDATE d.t SET v = 7 WHERE id = 1; FLUSH BINARY LOGS; DELETE FROM d.t WHERE id = 2")?;
    let (at_dump, late) = (Moment::note(&server)?, dump()?);
    let path = folder.path().join("dump.sql");
    fs::write(&path, late.replace(&set_of(&late)?, &set_of(&early)?))?;
    thread::sleep(Duration::from_millis(1100));
    server.run("UPDATE d.t SET v = v + 1")?;
    let last = Moment { time: None, ..Moment::note(&server)? };
    let logs = server.copy_logs(&folder.path().join("logs"))?.split_off(1);
    Ok(Files { dump: path, logs, at_set, at_dump, last, _folder: folder })
}

#[test]
fn rows_that_are_ahead_of_their_set_are_exact_from_the_end_of_the_dump_and_unknown_before() -> Result<()> {
    for install in Install::selected()?.iter().filter(|install| install.flavor.is_modern_mysql()) {
        let Files { dump, logs, at_set, at_dump, last, _folder } = record(install)?;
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
            let too_early = format!("SELECT * FROM d.t AS OF POSITION '{}'", at_set.position);
            archive.sql(&too_early)?.ends(Archive::REFUSED, &["d.t"])?;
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
