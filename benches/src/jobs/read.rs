//! The jobs that read an archive: compacted, with the fresh one beside it.

use std::fs;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use rowback_tests::{Archive, Run};
use tempfile::{NamedTempFile, TempDir};

use crate::bench::Bench;
use crate::measure::{self, compress, median, time};
use crate::peers::duckdb::{DuckDb, Plan};
use crate::peers::mariadb::MariaDb;
use crate::report::{Amount, Row, Target};
use crate::served;
use crate::workload::Probe;

pub(super) fn scan(bench: &Bench) -> Result<Vec<Row>> {
    let files = &bench.files;
    let mut duckdb = DuckDb::open(files)?;
    let mut peers = Vec::new();
    for probe in Probe::ALL {
        peers.push(fastest(|plan| {
            let query = files.workload.query(probe, &duckdb.at_middle(files.workload.peer_tables()[0], plan));
            measure::query(&mut duckdb.session, &query, |row| files.middle.check(probe, "DuckDB", row))
        })?);
    }
    drop(duckdb);
    let row = |(probe, (theirs, peer)): (Probe, (Duration, String))| {
        let target = match probe {
            Probe::WithString => Target { must: 2.0, aim: 2.5 },
            Probe::Numbers => Target { must: 2.0, aim: 5.0 },
            Probe::Row => Target { must: 10.0, aim: 25.0 },
        };
        probe_row(bench, probe, &peer, theirs, target)
    };
    Probe::ALL.into_iter().zip(peers).map(row).collect()
}

pub(super) fn scan_mariadb(bench: &Bench) -> Result<Row> {
    let (files, probe) = (&bench.files, Probe::WithString);
    let mut mariadb = MariaDb::load(files)?;
    let query = files.workload.query(probe, &mariadb.at_middle);
    let theirs = measure::query(&mut mariadb.session, &query, |row| files.middle.check(probe, "MariaDB", row))?;
    drop(mariadb);
    probe_row(bench, probe, "MariaDB FOR SYSTEM_TIME", theirs, Target { must: 3.0, aim: 5.0 })
}

pub(super) fn export(bench: &Bench) -> Result<Row> {
    let (files, workload) = (&bench.files, &bench.files.workload);
    let (mut duckdb, their_folder) = (DuckDb::open(files)?, TempDir::new()?);
    let their_file = |table: &str| their_folder.path().join(format!("{table}.parquet"));
    let (theirs, peer) = fastest(|plan| {
        let mut export = |table: &&str| duckdb.export(table, plan, &their_file(table));
        median(bench.runs, || time(|| workload.peer_tables().iter().try_for_each(&mut export)))
    })?;
    let mut ours = |archive: &Archive| {
        median(bench.runs, || {
            let scratch = TempDir::new()?;
            let out = scratch.path().join("out");
            let options = ["--format=parquet", "--as-of", &files.middle.position.to_string(), "--out"];
            let tables = workload.peer_tables().iter().map(|table| format!("--table={}.{table}", workload.database()));
            let elapsed = time(|| archive.command("export")?.args(tables).args(options).arg(&out).succeed())?;
            for table in workload.peer_tables() {
                duckdb.require_same_rows(
                    &their_file(table),
                    &out.join(workload.database()).join(table).join("*.parquet"),
                )?;
            }
            Ok(elapsed)
        })
    };
    let archives = bench.archives()?;
    let row =
        Row::timed("Export to Parquet", &peer, theirs, ours(&archives.compacted)?, Target { must: 1.0, aim: 1.5 });
    Ok(row.beside_fresh(Amount::Time(ours(&archives.fresh)?)))
}

pub(super) fn size(bench: &Bench) -> Result<Row> {
    let out = NamedTempFile::new()?;
    compress(Command::new("cat").args(bench.files.inputs()), out.path())?;
    let theirs = Amount::Bytes(fs::metadata(out.path())?.len());
    // Files that compaction has replaced stay on disk for a grace period, so the folder's size would mislead.
    let ours = |archive: &Archive| -> Result<Amount> {
        Ok(Amount::Bytes(archive.text("SELECT SUM(size_bytes) FROM rowback.files WHERE kind <> 'raw_log'")?.parse()?))
    };
    let (archives, target) = (bench.archives()?, Target { must: 0.75, aim: 0.65 });
    let row = Row::new("Size", "zstd -3 of dump and binlog", theirs, ours(&archives.compacted)?, target);
    Ok(row.beside_fresh(ours(&archives.fresh)?))
}

/// DuckDB's best time over its plans, and a label that names the winner.
fn fastest(mut run: impl FnMut(Plan) -> Result<Duration>) -> Result<(Duration, String)> {
    let mut best = (Duration::MAX, String::new());
    for plan in Plan::all() {
        let elapsed = run(plan)?;
        eprintln!("  DuckDB, {plan}: {}", Amount::Time(elapsed));
        best = best.min((elapsed, format!("DuckDB, {plan}")));
    }
    Ok(best)
}

fn probe_row(bench: &Bench, probe: Probe, peer: &str, theirs: Duration, target: Target) -> Result<Row> {
    let (files, archives) = (&bench.files, bench.archives()?);
    let source = format!("{} AS OF POSITION '{}'", files.workload.main_table(), files.middle.position);
    let query = files.workload.query(probe, &source);
    let ours = |archive: &Archive| {
        let served = archive.serve(&[])?;
        let mut session = served::session(&served)?;
        measure::query(&mut session, &query, |row| files.middle.check(probe, "Rowback", row))
    };
    let job = match probe {
        Probe::WithString => "AS OF: COUNT, SUM, MAX",
        Probe::Numbers => "AS OF: COUNT, SUM",
        Probe::Row => "AS OF: one row by key",
    };
    let row = Row::timed(job, peer, theirs, ours(&archives.compacted)?, target);
    Ok(row.beside_fresh(Amount::Time(ours(&archives.fresh)?)))
}
