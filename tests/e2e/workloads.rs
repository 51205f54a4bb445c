//! Workloads that several topics share.

use anyhow::Result;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use rowback_tests::{History, Recording, Run, Script, Server, repository};

/// A file of tests/workloads.
pub(crate) fn script(name: &str) -> Result<Script> {
    Script::read(&repository().join(format!("tests/workloads/{name}.sql")))
}

/// sysbench on two tables, over five log files. The base lies in the middle of the second.
pub(crate) fn sysbench(server: &Server) -> Result<Recording> {
    let sysbench = |seed: u32, action: &str| {
        let options = ["--tables=2", "--table-size=300", "--threads=2", "--events=40", action];
        server.sysbench().arg(format!("--rand-seed={seed}")).args(options).succeed()
    };
    let mut history = History::of(server)?;
    server.run("CREATE DATABASE sbtest")?;
    sysbench(1, "prepare")?;
    for round in 0..10 {
        sysbench(round + 2, "run")?;
        if round == 2 { history.take_base() } else { history.note() }?;
        if round % 2 == 1 && round < 9 {
            server.rotate()?;
        }
    }
    history.finish()
}

/// Random changes that press on compaction: a hot row, inserts at random keys, and a table of duplicates.
pub(crate) fn churn(server: &Server, seed: u64) -> Result<Recording> {
    let mut random = StdRng::seed_from_u64(seed);
    let mut history = History::of(server)?;
    server.run(
        "CREATE DATABASE d; USE d;
         CREATE TABLE keyed (id INT PRIMARY KEY, v INT); INSERT INTO keyed VALUES (0, 0);
         CREATE TABLE composite (name VARCHAR(9), n TINYINT, v INT, PRIMARY KEY (name, n));
         CREATE TABLE keyless (a INT, b INT);",
    )?;
    for round in 0..12 {
        let transactions: String = (0..15).map(|_| transaction(&mut random)).collect();
        history.play(&format!("USE d; {transactions}"))?;
        if round % 3 == 0 {
            server.rotate()?;
        }
        if round == 0 {
            history.take_base()?;
        }
    }
    history.finish()
}

fn transaction(random: &mut StdRng) -> String {
    let statements: String = (0..random.random_range(1..6)).map(|_| statement(random) + ";\n").collect();
    format!("BEGIN; {statements} {};\n", if random.random_ratio(1, 10) { "ROLLBACK" } else { "COMMIT" })
}

fn statement(random: &mut StdRng) -> String {
    let (id, small, value) = (random.random_range(1..300), random.random_range(0..4), random.random::<i32>());
    match random.random_range(0..14) {
        0..=1 => format!("UPDATE keyed SET v = {value} WHERE id = 0"),
        2..=4 => format!("REPLACE INTO keyed VALUES ({id}, {value}), (-{id}, NULL)"),
        5 => format!("UPDATE keyed SET v = {value} WHERE id BETWEEN {id} AND {id} + 40"),
        6 => format!("UPDATE IGNORE keyed SET id = id + 1 WHERE id >= {id} ORDER BY id LIMIT 3"),
        7 => format!("DELETE FROM keyed WHERE id >= {id} ORDER BY id LIMIT 2"),
        8..=9 => format!("INSERT INTO composite VALUES ('k{}', {small}, 0) ON DUPLICATE KEY UPDATE v = v + 1", id % 20),
        10 => format!("DELETE FROM composite WHERE name = 'k{}'", id % 20),
        11 => format!("INSERT INTO keyless VALUES ({small}, {}), ({small}, NULL), ({small}, NULL)", id % 3),
        12 => format!("UPDATE keyless SET b = {} WHERE a = {small} LIMIT 2", id % 3),
        _ => format!("DELETE FROM keyless WHERE a = {small} LIMIT 1"),
    }
}
