//! A follower's memory under `--memory 512M`, where the server does what is hardest on it.

use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, ensure};
use rowback_tests::{Archive, Background, Follower, Run, Server};

use crate::beats::{self, Beats};
use crate::measure::process_memory;
use crate::peers::mysql;
use crate::report::{Amount, Row, Target};

const FLAGS: [&str; 2] = [beats::FLAGS[0], "--memory=512M"];
const LIMIT: Amount = Amount::Bytes(512 << 20);
const TABLES: u32 = 10_000;
const MINUTES: usize = 20;

/// One transaction of 5 GB: 2,500,000 rows of 2,000 bytes.
pub(super) fn huge_transaction() -> Result<Row> {
    let (server, archive, follower) = follow("CREATE TABLE d.t (id INT PRIMARY KEY, body VARBINARY(2000))")?;
    server.run(
        "SET cte_max_recursion_depth = 4294967295;
         INSERT INTO d.t WITH RECURSIVE series (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM series WHERE n < 2500000)
         SELECT n, REPEAT(RANDOM_BYTES(500), 4) FROM series",
    )?;
    peak("Memory, a 5 GB transaction", (&server, &archive, &follower), "SELECT COUNT(*), SUM(LENGTH(body)) FROM d.t")
}

/// Half are there before the follower. Then each is changed five times.
pub(super) fn many_tables() -> Result<Row> {
    let create = |number| {
        format!("CREATE TABLE d.t{number} (id INT PRIMARY KEY, k INT); INSERT INTO d.t{number} VALUES (1, {number});\n")
    };
    let (server, archive, follower) = follow(&String::from_iter((0..TABLES / 2).map(create)))?;
    server.run(String::from_iter((TABLES / 2..TABLES).map(create)))?;
    server.run(String::from_iter(
        (0..5 * TABLES).map(|number| format!("UPDATE d.t{} SET k = k + 1;\n", number % TABLES)),
    ))?;
    peak("Memory, 10,000 tables", (&server, &archive, &follower), "SELECT * FROM d.t17, d.t9876")
}

/// sysbench at 1,000 transactions a second. Compares the most memory of the last quarter with that of the second.
pub(super) fn endurance() -> Result<Vec<Row>> {
    let (server, archive, follower) = follow("CREATE DATABASE sbtest")?;
    let size = ["--tables=4", "--table-size=500000"];
    server.sysbench().args(size).arg("prepare").succeed()?;
    let mut sysbench = server.sysbench();
    sysbench.args(size).args(["--threads=4", "--rate=1000", "run"]).stdout(std::process::Stdio::null());
    let (load, mut samples) = (Background(sysbench.spawn()?), Vec::new());
    for _ in 0..MINUTES * 60 {
        sleep(Duration::from_secs(1));
        samples.push(process_memory(follower.id(), "VmRSS")?);
    }
    drop(load);
    let quarters = Vec::from_iter(samples.chunks(samples.len() / 4).map(|it| it.iter().copied().fold(0, u64::max)));
    eprintln!("  the most in each quarter: {quarters:?}");
    let (early, late) = (Amount::Bytes(quarters[1]), Amount::Bytes(quarters[3]));
    Ok(vec![
        peak("Memory, 20 minutes", (&server, &archive, &follower), "SELECT COUNT(*), SUM(k) FROM sbtest.sbtest1")?,
        Row::new("Memory in minutes 15 to 20", "in minutes 5 to 10", early, late, Target { must: 1.2, aim: 1.0 }),
    ])
}

fn follow(setup: &str) -> Result<(Server, Archive, Follower)> {
    let (server, archive) = (mysql::start(None, &[])?, Archive::new()?);
    server.run(format!("{}; CREATE DATABASE d; {setup}", beats::SCHEMA))?;
    let mut follower = archive.follow(&server.url(), &FLAGS)?;
    follower.says("stored a snapshot")?;
    Ok((server, archive, follower))
}

/// Once the follower has caught up, and `query` gives the server's answer.
fn peak(job: &str, (server, archive, follower): (&Server, &Archive, &Follower), query: &str) -> Result<Row> {
    beats::await_last(archive, Beats::on(server)?.send()?)?;
    let (answer, truth) = (archive.text(query)?, server.run(query)?.text());
    ensure!(answer == truth, "Rowback disagrees:\n  {answer}\n  {truth} is true");
    // Upkeep has its turn too.
    sleep(Duration::from_secs(30));
    let peak = Amount::Bytes(process_memory(follower.id(), "VmHWM")?);
    Ok(Row::new(job, "--memory", LIMIT, peak, Target { must: 1.0, aim: 1.0 }))
}
