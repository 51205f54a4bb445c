//! The jobs that merge three shards. They have a workload of their own.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rowback_tests::{Archive, Background, Flavor, Follower, Run, Server, Session, Tool};

use crate::beats::{self, Beats};
use crate::bench::Bench;
use crate::measure::{median, process_memory, time};
use crate::peers::mysql;
use crate::report::{Amount, Row, Target};

const NAMES: [&str; 3] = ["a", "b", "c"];
const SIZE: [&str; 2] = ["--tables=2", "--table-size=100000"];
const BACKLOG_TRANSACTIONS: f64 = 100_000.0;
const CHECK: &str = "SELECT SUM(k) FROM sbtest.sbtest1";
const LAG_LIMIT: Duration = Duration::from_secs(2);
const TRANSFERS: usize = 500;
/// Out of step with the followers' own intervals.
const TRANSFER_INTERVAL: Duration = Duration::from_millis(37);
const AT_LEAST_EQUAL: Target = Target { must: 1.0, aim: 1.0 };

/// 200,000 commits of 5 kB.
const GIGABYTE: &str = "CREATE TABLE beats.bulk (id INT AUTO_INCREMENT PRIMARY KEY, body BLOB);
    DELIMITER //
    CREATE PROCEDURE beats.fill() BEGIN
      DECLARE count INT DEFAULT 200000;
      WHILE count > 0 DO
        INSERT INTO beats.bulk (body) VALUES (REPEAT(RANDOM_BYTES(1000), 5)); SET count = count - 1;
      END WHILE;
    END //";

pub(super) fn run(bench: &Bench) -> Result<Vec<Row>> {
    let start = |_| {
        let server = mysql::start(None, &[])?;
        server.run(format!("CREATE DATABASE sbtest; {}; {GIGABYTE}", beats::SCHEMA))?;
        server.sysbench().args(SIZE).arg("prepare").succeed().map(|_| server)
    };
    let mut shards = NAMES.map(start).into_iter().collect::<Result<Vec<_>>>()?;
    let (rate, archive) = catch_up(bench, &shards)?;
    let lag = to_a_consumer(&shards, &archive)?;
    Ok([rate, lag].into_iter().chain(memory(&mut shards, &archive)?).collect())
}

/// The same backlogs, one source after the other and then merged.
fn catch_up(bench: &Bench, shards: &[Server]) -> Result<(Row, Archive)> {
    let (merged, mut alone) = (Archive::new()?, Vec::new());
    follow(&merged, shards)?.arg("--once").succeed()?;
    for shard in shards {
        let archive = Archive::new()?;
        archive.follow_once(&shard.url(), &beats::FLAGS)?.success()?;
        alone.push(archive);
    }
    let events = format!("--events={}", (BACKLOG_TRANSACTIONS * bench.files.workload.scale) as u64);
    let loads =
        shards.iter().map(|shard| shard.sysbench().args(SIZE).args([&events, "run"]).stdout(Stdio::null()).spawn());
    for mut load in loads.collect::<Result<Vec<_>, _>>()? {
        ensure!(load.wait()?.success(), "sysbench failed");
    }
    let (last, mut theirs) = (beat(shards)?, Duration::ZERO);
    for (shard, before) in shards.iter().zip(alone) {
        theirs += median(bench.runs, || {
            let archive = before.copy()?;
            time(|| {
                archive.follow(&shard.url(), &beats::FLAGS).and_then(|it| beats::await_last(&archive, 1).map(|()| it))
            })
        })?;
    }
    let mut newest = None;
    let ours = median(bench.runs, || {
        let archive = newest.insert(merged.copy()?);
        let elapsed = time(|| {
            Follower::start(&mut follow(archive, shards)?).and_then(|it| beats::await_last(archive, last).map(|()| it))
        })?;
        check(archive, shards, CHECK).map(|()| elapsed)
    })?;
    let row = Row::timed("Merging three shards", "each followed alone", theirs, ours, Target { must: 0.5, aim: 0.7 });
    Ok((row, newest.context("there was no run")?))
}

/// From the last commit of an XA transaction on two busy shards to `mysqlbinlog` having it. The third shard is idle.
fn to_a_consumer(shards: &[Server], archive: &Archive) -> Result<Row> {
    let _follower = Follower::start(&mut follow(archive, shards)?)?;
    beats::await_last(archive, beat(shards)?)?;
    let (served, status) = (archive.serve(&[])?, archive.text("SHOW BINARY LOG STATUS")?);
    let [file, offset, ..] = Vec::from_iter(status.split('\t'))[..] else { anyhow::bail!("no position in {status}") };
    let mysqlbinlog = served.mysqlbinlog(Flavor::Mysql84)?;
    let mut consumer = Command::new("stdbuf");
    consumer.arg("-oL").arg(mysqlbinlog.get_program()).args(mysqlbinlog.get_args());
    consumer.envs(mysqlbinlog.get_envs().filter_map(|(name, value)| Some((name, value?))));
    consumer.args([
        "--read-from-remote-server",
        "--stop-never",
        "--database=beats",
        "--verbose",
        "--start-position",
        offset,
        file,
    ]);
    let mut consumer = Background(consumer.stdout(Stdio::piped()).spawn()?);
    let lines = BufReader::new(consumer.0.stdout.take().context("no pipe")?).lines().map_while(Result::ok);
    let seen = lines.filter(|line| line == "### UPDATE `beats`.`last`").map(|_| Instant::now()).skip(1).step_by(2);
    let watcher = thread::spawn(move || Vec::from_iter(seen.take(TRANSFERS)));

    let load = |shard: &Server| {
        shard.sysbench().args(SIZE).args(["--rate=500", "run"]).stdout(Stdio::null()).spawn().map(Background)
    };
    let connect = |shard: &Server| Session::open(shard.connect(Tool::Client).args(["--batch", "--unbuffered", "-N"]));
    let (_loads, mut sessions) = ([load(&shards[0])?, load(&shards[1])?], [connect(&shards[0])?, connect(&shards[1])?]);
    let mut sent = Vec::new();
    for number in 0..TRANSFERS {
        let work = format!(
            "XA START '{number}'; UPDATE beats.last SET number = number + 1; XA END '{number}'; XA PREPARE '{number}'"
        );
        for step in [work, format!("XA COMMIT '{number}'")] {
            sessions.iter_mut().try_for_each(|session| session.row(&format!("{step}; SELECT 1")).map(drop))?;
        }
        sent.push(Instant::now());
        sleep(TRANSFER_INTERVAL);
    }
    let seen = watcher.join().ok().filter(|seen| seen.len() == TRANSFERS).context("the consumer ended early")?;
    let mut lags = Vec::from_iter(seen.iter().zip(sent).map(|(seen, sent)| seen.saturating_duration_since(sent)));
    lags.sort();
    eprintln!("  median {}, worst {}", Amount::Time(lags[TRANSFERS / 2]), Amount::Time(lags[TRANSFERS - 1]));
    Ok(Row::timed(
        "XA commit to a consumer, p99",
        "a fixed limit",
        LAG_LIMIT,
        lags[TRANSFERS * 99 / 100],
        AT_LEAST_EQUAL,
    ))
}

/// A shard is down while another writes a gigabyte. Then the follower is down while that happens.
fn memory(shards: &mut [Server], archive: &Archive) -> Result<[Row; 2]> {
    let start = |shards: &[Server]| Follower::start(follow(archive, shards)?.arg("--memory=512M"));
    let peak = |job: &str, follower: Follower, shards: &[Server]| {
        beats::await_last(archive, beat(shards)?)?;
        check(archive, shards, "SELECT COUNT(*) FROM beats.bulk")?;
        // Upkeep has its turn too.
        sleep(Duration::from_secs(10));
        let peak = Amount::Bytes(process_memory(follower.id(), "VmHWM")?);
        Ok::<_, anyhow::Error>(Row::new(job, "--memory", Amount::Bytes(512 << 20), peak, AT_LEAST_EQUAL))
    };
    let follower = start(shards)?;
    beats::await_last(archive, beat(shards)?)?;
    shards[2].shut_down()?;
    shards[0].run("CALL beats.fill()")?;
    shards[2].start_again()?;
    let held_up = peak("Memory, a shard down for 1 GB", follower, shards)?;
    shards[1].run("CALL beats.fill()")?;
    Ok([held_up, peak("Memory, a shard 1 GB behind", start(shards)?, shards)?])
}

fn follow(archive: &Archive, shards: &[Server]) -> Result<Command> {
    let mut command = archive.command("follow")?;
    command.arg("--shards").args(beats::FLAGS);
    command.args(NAMES.iter().zip(shards).map(|(name, shard)| format!("--source={name}={}", shard.url())));
    Ok(command)
}

/// One on each shard. Gives how many there have been on all.
fn beat(shards: &[Server]) -> Result<usize> {
    shards.iter().map(|shard| Beats::on(shard)?.send()).sum()
}

/// Requires that the union's answer is the sum of the shards'.
fn check(archive: &Archive, shards: &[Server], query: &str) -> Result<()> {
    let truth: u64 = shards.iter().map(|shard| Ok(shard.run(query)?.text().parse::<u64>()?)).sum::<Result<_>>()?;
    let answer = archive.text(query)?;
    ensure!(answer == truth.to_string(), "Rowback gives {answer}, and the shards {truth}");
    Ok(())
}
