//! The jobs that write back: a restore, and an undo.

use std::fs::File;
use std::process::Stdio;

use anyhow::{Result, ensure};
use rowback_tests::{Flavor, Install, Run, Tool};

use super::ingest::MEMORY_LIMIT_BYTES;
use crate::bench::Bench;
use crate::measure::{median, peak_memory, run_redirected, time};
use crate::peers::mysql;
use crate::report::{Amount, Row, Target};
use crate::workload::Probe;

pub(super) fn restore(bench: &Bench) -> Result<Vec<Row>> {
    let (files, archive) = (&bench.files, &bench.archives()?.compacted);
    let applier = time(|| mysql::Replica::catch_up(files))?;
    // Like the applier's, these servers write no binlog.
    let empty = || mysql::start(None, &["--skip-log-bin", "--local-infile"]);
    let server = empty()?;
    let load = time(|| run_redirected(server.connect(Tool::Client).stdin(File::open(&files.dump)?)))?;
    drop(server);
    let mut peak = 0;
    let ours = median(bench.runs, || {
        let (server, mut restore) = (empty()?, archive.command("restore")?);
        restore.args(["--target", &server.url(), "--ssl-mode=DISABLED", "--yes", "--memory=512M"]);
        let elapsed = time(|| peak_memory(&restore).map(|bytes| peak = peak.max(bytes)))?;
        let check = |probe| files.end.check(probe, "the restored server", &server.run(bench.query(probe))?.text());
        Probe::ALL.into_iter().try_for_each(check).map(|()| elapsed)
    })?;
    Ok(vec![
        Row::timed("Restore", "data directory, parallel applier", applier, ours, Target { must: 7.0, aim: 9.0 }),
        Row::timed("Restore", "mysql < dump, with no log to apply", load, ours, Target { must: 2.0, aim: 2.5 }),
        within_limit("restore", peak),
    ])
}

pub(super) fn undo(bench: &Bench) -> Result<Vec<Row>> {
    let (files, archives) = (&bench.files, bench.archives()?);
    let mut flashback = Install::of(Flavor::Mariadb)?.command(Tool::Binlog);
    flashback.arg("--flashback").arg(files.binlog()?).stdout(Stdio::null());
    let theirs = median(bench.runs, || time(|| run_redirected(&mut flashback)))?;
    let first = archives.fresh.text("SELECT id FROM rowback.statements LIMIT 1")?;
    let undo = |archive: &rowback_tests::Archive| -> Result<_> {
        let mut command = archive.command("undo")?;
        command.args(["--since", &first]);
        Ok(command)
    };
    let timed = |archive| {
        median(bench.runs, || time(|| run_redirected(undo(archive)?.stdout(Stdio::null()).stderr(Stdio::null()))))
    };
    let (ours, fresh) = (timed(&archives.compacted)?, timed(&archives.fresh)?);
    let row =
        Row::timed("Undo SQL for the log", "mariadb-binlog --flashback", theirs, ours, Target { must: 5.0, aim: 10.0 });
    let peak = peak_memory(undo(&archives.compacted)?.arg("--memory=512M"))?;
    check_undo(bench, &undo(&archives.compacted)?.succeed()?.stdout)?;
    Ok(vec![row.beside_fresh(Amount::Time(fresh)), within_limit("undo", peak)])
}

/// The script must take a server from the end of the log to its start.
fn check_undo(bench: &Bench, script: &[u8]) -> Result<()> {
    let (files, server) = (&bench.files, mysql::start(None, &["--skip-log-bin", "--local-infile"])?);
    bench.archives()?.compacted.command("restore")?.args(["--target", &server.url(), "--yes"]).succeed()?;
    eprintln!("  running the script: {}", Amount::Time(time(|| server.run(script))?));
    let start = rowback_tests::Archive::of(&[&files.dump])?;
    for query in Probe::ALL.map(|probe| bench.query(probe)) {
        ensure!(server.run(&query)?.text() == start.text(&query)?, "after the undo, {query} differs from the dump");
    }
    Ok(())
}

fn within_limit(command: &str, peak: u64) -> Row {
    let (limit, target) = (Amount::Bytes(MEMORY_LIMIT_BYTES), Target { must: 1.0, aim: 1.0 });
    Row::new(&format!("Peak memory of {command}"), "--memory 512M", limit, Amount::Bytes(peak), target)
}
