//! Export and snapshot on a cluster, beside one process on the same cores.

use std::ffi::OsStr;
use std::fs;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use rowback_tests::{Archive, Cluster, Daemon, Run};
use tempfile::TempDir;

use crate::bench::Bench;
use crate::files::Truth;
use crate::measure::{median, time};
use crate::peers::mysql;
use crate::report::{Row, Target};

/// What Alibaba reports for each node of its HBase backup, in MB/s.
const THEIR_RESTORE_RATE: u32 = 173;
const THEIR_BACKUP_RATE: u32 = 417;

/// Every process of a job, the scheduler and the source server among them, is held to its first so many cores.
#[derive(Clone, Copy)]
struct Setup {
    cores: usize,
    /// With a worker for each core.
    is_cluster: bool,
}

/// One job's times in one process and on workers, each on one core and on two.
struct Times {
    alone: [Duration; 2],
    workers: [Duration; 2],
}

pub(super) fn run(bench: &Bench) -> Result<Vec<Row>> {
    let megabytes = fs::metadata(&bench.files.dump)?.len() as f64 / 1e6;
    let mut rows = export(bench)?.rows("Export", megabytes, ("restore", THEIR_RESTORE_RATE));
    rows.extend(snapshot(bench)?.rows("Snapshot", megabytes, ("backup", THEIR_BACKUP_RATE)));
    Ok(rows)
}

fn export(bench: &Bench) -> Result<Times> {
    let (archive, point) = (&bench.archives()?.compacted, bench.files.middle.position.to_string());
    let export = |setup: Setup, flags: &[String]| {
        let (out, mut command) = (TempDir::new()?, setup.command(archive, "export")?);
        command.args(["--format=parquet", "--as-of", &point, "--out"]).arg(out.path()).args(flags);
        let mut report = String::new();
        let elapsed = time(|| command.succeed().map(|outcome| report = outcome.stderr))?;
        anyhow::Ok((elapsed, report))
    };
    let (_, expected) = export(Setup { cores: 2, is_cluster: false }, &[])?;
    Times::of(bench, |setup, flags| {
        let (elapsed, report) = export(setup, flags)?;
        anyhow::ensure!(report == expected, "{report}\nin place of\n{expected}");
        Ok(elapsed)
    })
}

fn snapshot(bench: &Bench) -> Result<Times> {
    let server = mysql::start(Some(&bench.files.base), &[])?;
    let truth = Truth::of(&server, &bench.files.workload)?;
    // This fills the server's buffer pool.
    Archive::new()?.snapshot(&server)?;
    Times::of(bench, |setup, flags| {
        pin(server.id(), &setup.cpus())?;
        let archive = Archive::new()?;
        let mut command = setup.command(&archive, "snapshot")?;
        let elapsed = time(|| command.args(["--source", &server.url(), "--ssl-mode=DISABLED"]).args(flags).succeed())?;
        bench.check(&archive, &truth).map(|()| elapsed)
    })
}

impl Times {
    /// `job` gets the flags that put it on the cluster.
    fn of(bench: &Bench, job: impl Fn(Setup, &[String]) -> Result<Duration>) -> Result<Self> {
        let timed = |cores, is_cluster| {
            let setup = Setup { cores, is_cluster };
            let cluster = setup.start()?;
            let flags = Vec::from_iter(cluster.iter().map(|(cluster, _)| format!("--cluster={}", cluster.address)));
            median(bench.runs, || job(setup, &flags))
        };
        Ok(Self { alone: [timed(1, false)?, timed(2, false)?], workers: [timed(1, true)?, timed(2, true)?] })
    }

    fn rows(&self, job: &str, megabytes: f64, (their_job, their_rate): (&str, u32)) -> Vec<Row> {
        let Self { alone: [alone_on_one, alone], workers: [one_worker, workers] } = *self;
        let rate = |time: Duration, cores: f64| (megabytes / time.as_secs_f64() / cores).round();
        println!(
            "{job}, in MB/s of dump for each core: {} on one worker and {} on two; {} in one process on one core and {} \
             on two. Alibaba's {their_job}: {their_rate} MB/s for each node.",
            rate(one_worker, 1.0),
            rate(workers, 2.0),
            rate(alone_on_one, 1.0),
            rate(alone, 2.0),
        );
        let (as_alone, scaling) = (Target { must: 0.8, aim: 1.0 }, Target { must: 1.4, aim: 1.8 });
        vec![
            Row::timed(&format!("{job} on one worker"), "one process, one core", alone_on_one, one_worker, as_alone),
            Row::timed(&format!("{job} on two workers"), "one process, two cores", alone, workers, as_alone),
            Row::timed(&format!("{job} on two workers"), "one worker", one_worker, workers, scaling),
        ]
    }
}

impl Setup {
    fn cpus(self) -> String {
        format!("0-{}", self.cores - 1)
    }

    fn start(self) -> Result<Option<(Cluster, Vec<Daemon>)>> {
        if !self.is_cluster {
            return Ok(None);
        }
        let cluster = Cluster::start()?;
        pin(cluster.scheduler.id(), &self.cpus())?;
        let worker = |core: usize| cluster.worker(|it| it).and_then(|it| pin(it.id(), &core.to_string()).map(|()| it));
        let workers = (0..self.cores).map(worker).collect::<Result<_>>()?;
        Ok(Some((cluster, workers)))
    }

    fn command(self, archive: &Archive, subcommand: &str) -> Result<Command> {
        let (command, mut pinned) = (archive.command(subcommand)?, Command::new("taskset"));
        pinned.args([OsStr::new("--cpu-list"), self.cpus().as_ref(), command.get_program()]).args(command.get_args());
        pinned.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        Ok(pinned)
    }
}

fn pin(process: u32, cpus: &str) -> Result<()> {
    Command::new("taskset").args(["--all-tasks", "--pid", "--cpu-list", cpus, &process.to_string()]).succeed().map(drop)
}
