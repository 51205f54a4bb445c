//! Clocks and scales, the same for Rowback and for its peers.

use std::fs::{self, File};
use std::num::NonZeroUsize;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rowback_tests::{Run, Session};
use tempfile::NamedTempFile;

const QUERY_WARM_UPS: usize = 2;
const QUERY_RUNS: NonZeroUsize = NonZeroUsize::new(15).unwrap();

/// How long `work` takes, once earlier writes are out of its way.
pub(crate) fn time<T>(work: impl FnOnce() -> Result<T>) -> Result<Duration> {
    Command::new("sync").succeed()?;
    let started = Instant::now();
    // Cleaning up is not part of the work.
    let _result = work()?;
    Ok(started.elapsed())
}

/// The median of the times that `run` returns.
pub(crate) fn median(runs: NonZeroUsize, mut run: impl FnMut() -> Result<Duration>) -> Result<Duration> {
    let mut times = (0..runs.get()).map(|_| run()).collect::<Result<Vec<_>>>()?;
    times.sort();
    Ok(times[times.len() / 2])
}

/// The median time from sending `query` to reading its one row, which must pass `check` every time.
pub(crate) fn query(session: &mut Session, query: &str, check: impl Fn(&str) -> Result<()>) -> Result<Duration> {
    warm(|| check(&session.row(query)?))
}

/// The median time of a query, once it has run a few times.
pub(crate) fn warm(mut query: impl FnMut() -> Result<()>) -> Result<Duration> {
    (0..QUERY_WARM_UPS).try_for_each(|_| query())?;
    median(QUERY_RUNS, || {
        let started = Instant::now();
        query().map(|()| started.elapsed())
    })
}

/// The command's peak resident memory, in bytes.
pub(crate) fn peak_memory(command: &Command) -> Result<u64> {
    usage(command).map(|(bytes, _)| bytes)
}

/// The same, and its CPU time. Its output is thrown away.
pub(crate) fn usage(command: &Command) -> Result<(u64, Duration)> {
    let report = NamedTempFile::new()?;
    let mut timed = Command::new("/usr/bin/time");
    timed
        .args(["--format=%M %U %S", "--output"])
        .arg(report.path())
        .arg(command.get_program())
        .args(command.get_args());
    timed.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let output =
        timed.current_dir(command.get_current_dir().unwrap_or(Path::new("."))).stdout(Stdio::null()).output()?;
    ensure!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    let numbers =
        fs::read_to_string(report.path())?.split_whitespace().map(str::parse).collect::<Result<Vec<f64>, _>>()?;
    let [kilobytes, user, system] = numbers[..] else { bail!("time reported {numbers:?}") };
    Ok((kilobytes as u64 * 1024, Duration::from_secs_f64(user + system)))
}

/// A field of a running process's status, such as `VmRSS`, in bytes.
pub(crate) fn process_memory(process: u32, field: &str) -> Result<u64> {
    let status = fs::read_to_string(format!("/proc/{process}/status"))?;
    let kilobytes = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().nth(1));
    Ok(kilobytes.context("the process has ended")?.parse::<u64>()? * 1024)
}

/// What a running process has used so far, in its own code and in the kernel's.
pub(crate) fn cpu_time(process: u32) -> Result<Duration> {
    let stat = fs::read_to_string(format!("/proc/{process}/stat"))?;
    let ticks = stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(2);
    Ok(Duration::from_millis(10 * ticks.map(str::parse::<u64>).sum::<Result<u64, _>>()?))
}

/// Runs a command whose input or output is too large to hold, and which the caller has redirected.
pub(crate) fn run_redirected(command: &mut Command) -> Result<()> {
    let status = command.status()?;
    ensure!(status.success(), "{command:?}: {status}");
    Ok(())
}

/// `producer | zstd -3 > out`.
pub(crate) fn compress(producer: &mut Command, out: &Path) -> Result<()> {
    let mut producer = producer.stdout(Stdio::piped()).spawn()?;
    let pipe = producer.stdout.take().context("no pipe")?;
    run_redirected(Command::new("zstd").arg("-3").stdin(pipe).stdout(File::create(out)?))?;
    ensure!(producer.wait()?.success(), "the input of zstd failed");
    Ok(())
}
