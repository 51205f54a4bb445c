//! No false alarm while a server takes writes and DDL.

use std::io::Write;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;
use std::{env, thread};

use anyhow::{Result, anyhow, ensure};
use rowback_tests::{Archive, Background, Install, Run, Server, Settings};

use super::verify;

const SIZES: [&str; 2] = ["--tables=2", "--table-size=3000"];
const SCHEMA: &str = "CREATE DATABASE sbtest; USE sbtest;
    CREATE TABLE words (word VARCHAR(40) PRIMARY KEY, n INT);
    CREATE TABLE keyless (n INT, at DATETIME(6));
    CREATE TABLE plain (id INT PRIMARY KEY, n INT) ENGINE = MyISAM; INSERT INTO plain VALUES (1, 0);
    CREATE TABLE swapped (id INT PRIMARY KEY); INSERT INTO swapped VALUES (1)";
const WRITES: &str = "USE sbtest;
    INSERT INTO words SELECT CONCAT(ELT(1 + id % 4, 'a', 'B', 'é', 'Z'), LEFT(c, 3)), k FROM sbtest2 ORDER BY pad LIMIT 20
      ON DUPLICATE KEY UPDATE n = n + 1;
    INSERT INTO keyless VALUES (1, NULL), (1, NULL), (2, NOW(6)); DELETE FROM keyless WHERE n = 1 LIMIT 1;
    UPDATE plain SET n = n + 1;";
const DDL: [&str; 8] = [
    "ALTER TABLE sbtest1 ADD COLUMN extra INT NOT NULL DEFAULT 7",
    "CREATE TABLE fresh (id INT PRIMARY KEY); INSERT INTO fresh VALUES (2), (3)",
    "CREATE INDEX by_pad ON sbtest2 (pad)",
    "RENAME TABLE swapped TO old, fresh TO swapped",
    "ALTER TABLE sbtest1 DROP COLUMN extra",
    "DROP TABLE old",
    "DROP INDEX by_pad ON sbtest2",
    "TRUNCATE TABLE keyless",
];

#[test]
fn passes_under_sysbench_and_ddl_raise_no_false_alarm() -> Result<()> {
    let passes = env::var("ROWBACK_PASSES").map_or(Ok(3), |text| text.parse())?;
    thread::scope(|scope| {
        let trials = Vec::from_iter(Install::selected()?.iter().map(|it| scope.spawn(move || trial(it, passes))));
        trials.into_iter().try_for_each(|trial| trial.join().unwrap_or_else(|_| Err(anyhow!("a trial panicked"))))
    })
}

fn trial(install: &Install, passes: usize) -> Result<()> {
    let (server, archive) = (Server::start_with(install, &Settings::default())?, Archive::new()?);
    server.run(SCHEMA)?;
    server.sysbench().args(SIZES).arg("prepare").succeed()?;
    archive.follow_once(&server.url(), &[])?.success()?;
    archive.compact(500)?;
    let (mut follower, is_over) = (archive.follow(&server.url(), &[])?, AtomicBool::new(false));
    follower.says("connected to")?;
    let mut sysbench = server.sysbench();
    sysbench.args(SIZES).args(["--threads=2", "--rate=60", "--mysql-ignore-errors=all", "run"]).stdout(Stdio::null());
    let mut load = Background(sysbench.spawn()?);
    let pass = |_| {
        let outcome = verify(&archive, &server.url(), &[])?;
        match outcome.status {
            Archive::REFUSED => Ok(0),
            _ => outcome.success().map(|_| 1),
        }
    };
    let equal: usize = thread::scope(|scope| {
        let changes = scope.spawn(|| {
            DDL.iter().cycle().take_while(|_| !is_over.load(SeqCst)).try_for_each(|ddl| {
                thread::sleep(Duration::from_millis(900));
                server.run(format!("{WRITES} {ddl}")).map(drop)
            })
        });
        let equal = (0..passes).map(pass).sum::<Result<_>>();
        is_over.store(true, SeqCst);
        changes.join().unwrap_or_else(|_| Err(anyhow!("the DDL panicked"))).and(equal)
    })?;
    ensure!(load.0.try_wait()?.is_none(), "sysbench ended early");
    // The test runner would hide `eprintln!`.
    writeln!(std::io::stderr(), "{}: {equal} of {passes} passes compared every table", install.version)?;
    ensure!(equal > 0, "no pass compared every table");
    follower.stop().map(drop)
}
