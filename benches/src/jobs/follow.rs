//! The jobs that follow a live server.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use rowback_tests::{Archive, Server, Session};

use crate::beats::{self, Beats};
use crate::bench::Bench;
use crate::files::Truth;
use crate::measure::{cpu_time, median, time};
use crate::peers::mysql;
use crate::report::{Amount, Row, Target};

const LAG_LIMIT: Duration = Duration::from_secs(1);
/// Out of step with the follower's own intervals.
const BEAT_INTERVAL: Duration = Duration::from_millis(37);
const POLL: Duration = Duration::from_millis(25);

/// The lag and the CPU time while the workload writes as fast as it can.
pub(super) fn under_load(bench: &Bench) -> Result<Vec<Row>> {
    let (workload, archive) = (&bench.files.workload, Archive::new()?);
    let server = source(bench, &archive)?;
    let mut follower = archive.follow(&server.url(), &beats::FLAGS)?;
    follower.says("connected to")?;
    let (mut beats, mut reader, is_over) = (Beats::on(&server)?, beats::reader(&archive)?, AtomicBool::new(false));
    let cpu_times = || Ok::<_, anyhow::Error>([cpu_time(server.id())?, cpu_time(follower.id())?]);
    let before = cpu_times()?;
    let (sent, seen) = thread::scope(|scope| {
        let sender = scope.spawn(|| send(&mut beats, &is_over));
        let watcher = scope.spawn(|| watch(&mut reader, &is_over));
        let outcome = (0..2).try_for_each(|half| workload.change(&server, half));
        is_over.store(true, SeqCst);
        let [sent, seen] = [sender, watcher].map(|it| it.join().unwrap_or_else(|_| Err(anyhow!("a thread panicked"))));
        outcome.and(sent).and_then(|sent| Ok((sent, seen?)))
    })?;
    let after = cpu_times()?;
    beats::await_last(&archive, beats.send()?)?;
    bench.check(&archive, &Truth::of(&server, workload)?)?;
    let finished = Instant::now();
    let lag =
        |(number, sent): (usize, &Instant)| seen.get(number).unwrap_or(&finished).saturating_duration_since(*sent);
    let mut lags: Vec<_> = sent.iter().enumerate().map(lag).collect();
    lags.sort();
    let percentile = |percent: usize| lags[(lags.len() - 1) * percent / 100];
    eprintln!(
        "  {} commits: median {}, worst {}",
        lags.len(),
        Amount::Time(percentile(50)),
        Amount::Time(percentile(100))
    );
    let [theirs, ours] = [0, 1].map(|process| after[process] - before[process]);
    Ok(vec![
        Row::timed(
            "Commit to visible, p99",
            "a fixed limit",
            LAG_LIMIT,
            percentile(99),
            Target { must: 1.0, aim: 1.0 },
        ),
        Row::timed("Follower's CPU time", "the server's", theirs, ours, Target { must: 10.0, aim: 10.0 }),
    ])
}

pub(super) fn catch_up(bench: &Bench) -> Result<Row> {
    let (workload, before) = (&bench.files.workload, Archive::new()?);
    let server = source(bench, &before)?;
    let mut beats = Beats::on(&server)?;
    (0..2).try_for_each(|half| workload.change(&server, half))?;
    let (last, truth) = (beats.send()?, Truth::of(&server, workload)?);
    let replica = mysql::start(Some(&bench.files.base), &["--server-id=2", "--skip-log-bin"])?;
    let theirs = time(|| mysql::replicate(&replica, &server, &truth.gtids))?;
    drop(replica);
    let ours = median(bench.runs, || {
        let archive = before.copy()?;
        let elapsed = time(|| {
            let follower = archive.follow(&server.url(), &beats::FLAGS)?;
            beats::await_last(&archive, last).map(|()| follower)
        })?;
        bench.check(&archive, &truth).map(|()| elapsed)
    })?;
    Ok(Row::timed("Catching up", "a stock replica", theirs, ours, Target { must: 20.0, aim: 30.0 }))
}

/// A server with the workload's base, which the archive then has too.
fn source(bench: &Bench, archive: &Archive) -> Result<Server> {
    let server = mysql::start(Some(&bench.files.base), &[])?;
    server.run(beats::SCHEMA)?;
    archive.follow_once(&server.url(), &beats::FLAGS)?.success()?;
    Ok(server)
}

/// When each beat was sent.
fn send(beats: &mut Beats, is_over: &AtomicBool) -> Result<Vec<Instant>> {
    let mut sent = Vec::new();
    while !is_over.load(SeqCst) {
        sent.push(beats.send().map(|_| Instant::now())?);
        thread::sleep(BEAT_INTERVAL);
    }
    Ok(sent)
}

/// When each beat was first seen.
fn watch(reader: &mut Session, is_over: &AtomicBool) -> Result<Vec<Instant>> {
    let (mut seen, mut busy_until) = (Vec::new(), Instant::now());
    while busy_until.elapsed() < 2 * LAG_LIMIT {
        let count = beats::count(reader)?;
        seen.resize(count.max(seen.len()), Instant::now());
        busy_until = if is_over.load(SeqCst) { busy_until } else { Instant::now() };
        thread::sleep(POLL);
    }
    Ok(seen)
}
