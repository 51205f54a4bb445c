//! The jobs that put data into an archive.

use std::fs::File;
use std::process::Stdio;

use anyhow::Result;
use rowback_tests::{Archive, Run, Tool};
use tempfile::NamedTempFile;

use crate::bench::Bench;
use crate::files::Truth;
use crate::measure::{compress, median, peak_memory, run_redirected, time};
use crate::peers::mysql;
use crate::report::{Amount, Row, Target};
use crate::workload::Probe;

pub(super) const MEMORY_LIMIT_BYTES: u64 = 512_000_000;

pub(super) fn binlog(bench: &Bench) -> Result<Row> {
    let files = &bench.files;
    let mut decode = mysql::decode(files.binlog()?)?;
    let theirs = median(bench.runs, || time(|| run_redirected(decode.stdout(Stdio::null()))))?;
    let ours = median(bench.runs, || {
        let archive = Archive::of(&[&files.dump])?;
        let elapsed = time(|| archive.ingest(&files.binlogs)?.success())?;
        bench.check(&archive, &files.end).map(|()| elapsed)
    })?;
    let must = if files.workload.logs_whole_rows() { 5.0 } else { 2.0 };
    Ok(Row::timed("Binlog ingest", "mysqlbinlog -v", theirs, ours, Target { must, aim: 2.0 * must }))
}

pub(super) fn dump(bench: &Bench) -> Result<Row> {
    let files = &bench.files;
    let server = mysql::start(None, &[])?;
    let theirs = time(|| run_redirected(server.connect(Tool::Client).stdin(File::open(&files.dump)?)))?;
    let truth = Truth::of(&server, &files.workload)?;
    drop(server);
    let ours = median(bench.runs, || {
        let archive = Archive::new()?;
        let elapsed = time(|| archive.ingest(&[&files.dump])?.success())?;
        bench.check(&archive, &truth).map(|()| elapsed)
    })?;
    Ok(Row::timed("Dump ingest", "mysql < dump", theirs, ours, Target { must: 10.0, aim: 15.0 }))
}

pub(super) fn snapshot(bench: &Bench) -> Result<Row> {
    let workload = &bench.files.workload;
    let server = mysql::start(Some(&bench.files.base), &[])?;
    let truth = Truth::of(&server, workload)?;
    let (mut dump, out) = (server.connect(Tool::Dump), NamedTempFile::new()?);
    dump.args(["--single-transaction", "--set-gtid-purged=OFF", "--databases", workload.database()]);
    // The first pass fills the server's buffer pool.
    compress(&mut dump, out.path())?;
    let theirs = median(bench.runs, || time(|| compress(&mut dump, out.path())))?;
    let ours = median(bench.runs, || {
        let archive = Archive::new()?;
        let options = ["--source", &server.url(), "--ssl-mode=DISABLED"];
        let elapsed = time(|| archive.command("snapshot")?.args(options).succeed())?;
        bench.check(&archive, &truth).map(|()| elapsed)
    })?;
    Ok(Row::timed("Live snapshot", "mysqldump into zstd -3", theirs, ours, Target { must: 2.0, aim: 2.5 }))
}

pub(super) fn first_answer(bench: &Bench) -> Result<Row> {
    let (files, probe) = (&bench.files, Probe::WithString);
    let theirs = time(|| {
        let replica = mysql::Replica::catch_up(files)?;
        files.end.check(probe, "the applier", &replica.server.run(bench.query(probe))?.text())?;
        Ok(replica)
    })?;
    let ours = median(bench.runs, || {
        time(|| {
            let archive = Archive::of(&files.inputs())?;
            files.end.check(probe, "Rowback", &archive.text(&bench.query(probe))?)?;
            Ok(archive)
        })
    })?;
    Ok(Row::timed("First answer", "data directory, parallel applier", theirs, ours, Target { must: 20.0, aim: 35.0 }))
}

pub(super) fn memory(bench: &Bench) -> Result<Row> {
    let (files, archive) = (&bench.files, Archive::new()?);
    let peak = peak_memory(archive.command("ingest")?.args(files.inputs()))?;
    bench.check(&archive, &files.end)?;
    let (limit, target) = (Amount::Bytes(MEMORY_LIMIT_BYTES), Target { must: 1.0, aim: 1.0 });
    Ok(Row::new("Peak memory of ingest", "a fixed limit", limit, Amount::Bytes(peak), target))
}
