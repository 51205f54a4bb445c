//! Times Rowback and its peers side by side, and checks that their answers agree. See docs/benchmarks.md.

mod beats;
mod bench;
#[cfg(test)]
mod chart;
mod files;
mod jobs;
mod measure;
mod peers;
mod report;
mod served;
mod workload;

use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::{env, fs};

use anyhow::{Result, anyhow};
use clap::{Parser, ValueEnum};
use rowback_tests::{dev_dir, use_program};

use crate::bench::Bench;
use crate::files::Files;
use crate::jobs::Job;
use crate::workload::{Kind, Workload};

#[derive(Parser)]
#[command(about)]
struct Arguments {
    /// The jobs to run; by default all but the four long ones.
    jobs: Vec<Job>,
    /// The workload to run them on; repeats.
    #[arg(long, default_value = "s")]
    workload: Vec<Kind>,
    /// Multiplies the workload's size. Targets are set for 1.
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// Runs of each command, of which the median counts. The two slowest peers run once.
    #[arg(long, default_value = "3")]
    runs: NonZeroUsize,
}

fn main() -> Result<ExitCode> {
    let arguments = Arguments::parse();
    if env::var_os("ROWBACK_PROGRAM").is_none() {
        use_program(env::current_exe()?.with_file_name("rowback"))?;
    }
    // /tmp may be in memory, which would make a durable write free.
    let scratch = dev_dir().join("bench/tmp");
    fs::create_dir_all(&scratch)?;
    tempfile::env::override_temp_dir(&scratch).map_err(|_| anyhow!("the temporary folder is already set"))?;

    let usual = Vec::from_iter(Job::value_variants().iter().copied().filter(|job| !job.is_long()));
    let jobs = if arguments.jobs.is_empty() { &usual } else { &arguments.jobs };
    let mut status = ExitCode::SUCCESS;
    for &kind in &arguments.workload {
        let bench = Bench::new(Files::of(Workload { kind, scale: arguments.scale })?, arguments.runs);
        let mut rows = Vec::new();
        for job in jobs {
            eprintln!("{job:?}");
            match job.run(&bench) {
                Ok(measured) => rows.extend(measured),
                Err(error) => {
                    eprintln!("error: {job:?}: {error:#}");
                    status = ExitCode::FAILURE;
                }
            }
        }
        println!("\n{}\n\n{}", bench.files.describe()?, report::table(&rows));
    }
    Ok(status)
}
