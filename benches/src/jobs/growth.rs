//! The same work on ten times the data, which must take no more than ten times as long, and about as much memory.

use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use rowback_tests::Archive;
use tempfile::TempDir;

use super::commands::commands;
use crate::bench::Bench;
use crate::files::Files;
use crate::measure::{time, usage};
use crate::report::{Amount, Row};
use crate::workload::Workload;

const GROWTH: f64 = 10.0;

#[derive(Clone, Copy)]
struct Cost {
    name: &'static str,
    time: Duration,
    /// Unlike the time, this leaves out the wait for a disk that the smaller inputs need not touch.
    cpu_time: Duration,
    peak_bytes: u64,
}

pub(super) fn run(small: &Bench) -> Result<Vec<Row>> {
    let workload = small.files.workload;
    let large = Bench::new(Files::of(Workload { scale: workload.scale * GROWTH, ..workload })?, small.runs);
    println!("\n| Command, on once and ten times the data | Time | CPU time | Memory |\n|---|---|---|---|");
    for (small, large) in median_costs(small)?.into_iter().zip(median_costs(&large)?) {
        let both = |amount: fn(&Cost) -> Amount| format!("{}, {}", amount(&small), amount(&large));
        let (time, cpu_time) = (both(|cost| Amount::Time(cost.time)), both(|cost| Amount::Time(cost.cpu_time)));
        println!("| {} | {time} | {cpu_time} | {} |", small.name, both(|cost| Amount::Bytes(cost.peak_bytes)));
    }
    Ok(Vec::new())
}

/// For each command, of the run whose time is the median.
fn median_costs(bench: &Bench) -> Result<Vec<Cost>> {
    let runs = (0..bench.runs.get()).map(|_| costs(bench)).collect::<Result<Vec<_>>>()?;
    let median = |command: usize| {
        let mut costs: Vec<_> = runs.iter().map(|run| run[command]).collect();
        costs.sort_by_key(|cost| cost.time);
        costs[costs.len() / 2]
    };
    Ok((0..runs[0].len()).map(median).collect())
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
    let ours = |(name, words): (&'static str, Vec<String>)| {
        cost(name, archive.command(&words[0])?.args(&words[1..]).arg("--memory=512M"))
    };
    let mut costs = storing.into_iter().chain(commands(bench)).map(ours).collect::<Result<Vec<_>>>()?;
    // The machine's own growth, in reading and writing so many bytes.
    costs.push(cost("cp of the dump", Command::new("cp").arg("--reflink=never").arg(&files.dump).arg("copy"))?);
    bench.check(&archive, &files.end).map(|()| costs)
}

fn cost(name: &'static str, command: &mut Command) -> Result<Cost> {
    let (folder, mut used) = (TempDir::new()?, Default::default());
    let time = time(|| usage(command.current_dir(folder.path())).map(|usage| used = usage))?;
    let (peak_bytes, cpu_time) = used;
    Ok(Cost { name, time, cpu_time, peak_bytes })
}
