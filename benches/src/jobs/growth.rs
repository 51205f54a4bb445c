//! The same work on ten times the data, which must take no more than ten times as long, and about as much memory.

use std::time::Duration;

use anyhow::Result;
use rowback_tests::Archive;
use tempfile::TempDir;

use super::commands::commands;
use crate::bench::Bench;
use crate::files::Files;
use crate::measure::{peak_memory, time};
use crate::report::{Amount, Row};
use crate::workload::Workload;

const GROWTH: f64 = 10.0;

struct Cost {
    name: &'static str,
    time: Duration,
    peak_bytes: u64,
}

pub(super) fn run(small: &Bench) -> Result<Vec<Row>> {
    let workload = small.files.workload;
    let large = Bench::new(Files::of(Workload { scale: workload.scale * GROWTH, ..workload })?, small.runs);
    println!(
        "\n| Command | Time | On ten times the data | Ratio | Memory | On ten times the data |\n|---|---|---|---|---|---|"
    );
    for (small, large) in costs(small)?.into_iter().zip(costs(&large)?) {
        let (times, ratio) = ([small.time, large.time].map(Amount::Time), large.time.div_duration_f64(small.time));
        let peaks = [small.peak_bytes, large.peak_bytes].map(Amount::Bytes);
        println!("| {} | {} | {} | {ratio:.1}x | {} | {} |", small.name, times[0], times[1], peaks[0], peaks[1]);
    }
    Ok(Vec::new())
}

/// Of one run each.
fn costs(bench: &Bench) -> Result<Vec<Cost>> {
    let (files, archive) = (&bench.files, Archive::new()?);
    let ingest = |paths: &[std::path::PathBuf]| {
        ["ingest".into()].into_iter().chain(paths.iter().map(|path| path.display().to_string())).collect()
    };
    let storing = [
        ("ingest of the dump", ingest(std::slice::from_ref(&files.dump))),
        ("ingest of the binlog", ingest(&files.binlogs)),
        ("compact", vec!["compact".into(), "--grace=0s".into()]),
    ];
    let cost = |(name, words): (&'static str, Vec<String>)| {
        let (folder, mut command, mut peak_bytes) = (TempDir::new()?, archive.command(&words[0])?, 0);
        command.args(&words[1..]).arg("--memory=512M").current_dir(folder.path());
        let time = time(|| peak_memory(&command).map(|bytes| peak_bytes = bytes))?;
        Ok(Cost { name, time, peak_bytes })
    };
    let costs = storing.into_iter().chain(commands(bench)).map(cost).collect::<Result<_>>()?;
    bench.check(&archive, &files.end).map(|()| costs)
}
