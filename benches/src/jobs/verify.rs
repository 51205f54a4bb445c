//! Comparing an archive with its server.

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rowback_tests::{Archive, Follower, Run, Server};

use crate::bench::Bench;
use crate::measure::{median, time};
use crate::peers::mysql;
use crate::report::{Row, Target};
use crate::workload::Kind;

/// The load takes turns with and without verifying, so that neither meets a better server.
const TURNS: usize = 3;
const TURN: &str = "--time=8";

pub(super) fn run(bench: &Bench) -> Result<Vec<Row>> {
    let (workload, archive) = (&bench.files.workload, Archive::new()?);
    let server = mysql::start(Some(&bench.files.base), &[])?;
    let theirs = median(bench.runs, || time(|| checksum(&server, workload.database())))?;
    server.run("DROP DATABASE percona")?;
    archive.follow_once(&server.url(), &["--no-reach-back"])?.success()?;
    let pass = |flags: &[&str]| archive.command("verify")?.args(["--source", &server.url()]).args(flags).succeed();
    let full = median(bench.runs, || time(|| pass(&[])))?;
    let report: serde_json::Value = serde_json::from_slice(&pass(&["--format=json"])?.stdout)?;
    let tables = report["servers"][0]["tables"].as_array().context("no tables")?;
    let bytes: u64 = tables.iter().filter_map(|table| table["bytes"].as_u64()).sum();
    let rate = bytes as f64 / 1e6 / full.as_secs_f64();
    eprintln!("  {rate:.0} MB/s or {:.2} TB an hour, beside 381 MB/s and 2 TB an hour", rate * 3600.0 / 1e6);
    let mut rows = vec![Row::timed("Full verify", "pt-table-checksum", theirs, full, Target { must: 1.5, aim: 2.0 })];
    if workload.kind != Kind::S {
        return Ok(rows);
    }
    server.run("CREATE DATABASE mark")?;
    let (since, size) = (server.position()?.to_string(), tables[0]["rows"].as_u64().context("no rows")?);
    for table in tables.iter().filter_map(|table| table["table"].as_str()) {
        server.run(format!("UPDATE {table} SET k = k + 1 WHERE id > {}", size - size / 100))?;
    }
    archive.follow_once(&server.url(), &[])?.success()?;
    let recent = median(bench.runs, || time(|| pass(&["--since", &since])))?;
    rows.push(Row::timed("Verify of a recent 1%", "a full pass", full, recent, Target { must: 10.0, aim: 10.0 }));
    cost_to_sysbench(&server, &archive, [format!("--tables={}", tables.len()), format!("--table-size={size}")])?;
    Ok(rows)
}

fn checksum(server: &Server, database: &str) -> Result<()> {
    let flags = ["--user=root", "--no-check-binlog-format", "--recursion-method=none", "--no-version-check"];
    let mut command = Command::new("pt-table-checksum");
    command.args(flags).arg("--socket").arg(server.socket()).args(["--databases", database]).succeed().map(drop)
}

fn cost_to_sysbench(server: &Server, archive: &Archive, sizes: [String; 2]) -> Result<()> {
    let mut follower = archive.follow(&server.url(), &[])?;
    follower.says("connected to")?;
    let transactions = || {
        let text = server.sysbench().args(&sizes).args(["--threads=4", TURN, "run"]).succeed()?.text();
        let count = text.split("transactions:").nth(1).and_then(|rest| rest.split_whitespace().next());
        Ok::<f64, anyhow::Error>(count.context("no count of transactions")?.parse()?)
    };
    let (mut alone, mut beside) = (0.0, 0.0);
    for _ in 0..TURNS {
        alone += transactions()?;
        let verifier = Follower::start(archive.command("verify")?.args(["--source", &server.url(), "--continuous"]))?;
        std::thread::sleep(Duration::from_millis(200));
        beside += transactions()?;
        let log = verifier.stop()?;
        ensure!(!log.contains("ERROR") && !log.contains("WARN"), "{log}");
    }
    eprintln!("  continuous verifying costs sysbench {:.1}% of {alone} transactions", (1.0 - beside / alone) * 100.0);
    Ok(())
}
