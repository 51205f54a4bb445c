//! The commands on an archive in MinIO, with 20 ms added to each request. They have no peer.

use std::time::Duration;

use anyhow::{Context, Result};
use rowback_tests::{Archive, Minio, Proxy, Run};

use super::commands::{commands, run_once};
use crate::bench::Bench;
use crate::measure::{median, time};
use crate::report::{Amount, Row};

const LATENCY: Duration = Duration::from_millis(20);

pub(super) fn run(bench: &Bench) -> Result<Vec<Row>> {
    let (files, minio) = (&bench.files, Minio::start("a distant store")?.context("there is no MinIO")?);
    let proxy = Proxy::to(minio.port())?;
    proxy.delay_requests(LATENCY);
    let archive = Archive::in_bucket(Minio::bucket_at(proxy.port()))?;
    println!("\n| Command, 20 ms from its store | Time | Requests |\n|---|---|---|");
    let report = |name: &str, runs: usize, timed: &dyn Fn() -> Result<Duration>| {
        let (before, elapsed) = (proxy.requests(), timed()?);
        println!("| {name} | {} | {} |", Amount::Time(elapsed), (proxy.requests() - before) / runs as u64);
        anyhow::Ok(())
    };
    report("ingest of the dump", 1, &|| time(|| archive.ingest(&[&files.dump])?.success()))?;
    report("ingest of the binlog", 1, &|| time(|| archive.ingest(&files.binlogs)?.success()))?;
    report("compact", 1, &|| time(|| archive.command("compact")?.succeed()))?;
    for (name, words) in commands(bench) {
        report(name, bench.runs.get(), &|| median(bench.runs, || run_once(&archive, &words)))?;
    }
    bench.check(&archive, &files.end).map(|()| Vec::new())
}
