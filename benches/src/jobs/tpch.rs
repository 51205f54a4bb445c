//! TPC-H: Rowback at a point that later changes have buried, against a MySQL whose present is that point.

use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rowback_tests::{Archive, Run, dev_dir, tpch};
use tokio::runtime::Runtime;

use crate::bench::Bench;
use crate::measure::median;
use crate::peers::mysql;
use crate::report::{Amount, Row, Target};
use crate::served;

/// Reads each table and each of its indexes into the buffer pool.
const WARM_UP: &str = "SELECT MAX(p_size) FROM part; SELECT MAX(c_acctbal) FROM customer;
    SELECT MAX(ps_availqty) FROM partsupp; SELECT SUM(ps_suppkey) FROM partsupp;
    SELECT MAX(o_totalprice) FROM orders; SELECT SUM(o_custkey) FROM orders;
    SELECT MAX(l_tax) FROM lineitem; SELECT SUM(l_partkey) FROM lineitem; SELECT SUM(l_suppkey) FROM lineitem";

/// A query's time, and its rows.
type Answer = (Duration, Vec<String>);

pub(super) fn run(bench: &Bench) -> Result<Vec<Row>> {
    let folder = files(bench.files.workload.scale)?;
    let theirs = {
        let server = mysql::start(Some(&folder.join("data")), &["--skip-log-bin"])?;
        server.run(format!("USE {}; {WARM_UP}", tpch::DATABASE))?;
        answers(&server.url(), "DO 0", NonZeroUsize::MIN)?
    };
    let archive = Archive::of(&[folder.join("dump.sql"), folder.join("logs")])?;
    let at_point = format!("SET rowback_as_of = '{}'", fs::read_to_string(folder.join("point.txt"))?);
    let ours = || archive.serve(&[]).and_then(|served| answers(&served.url(), &at_point, bench.runs));
    let fresh = ours()?;
    archive.command("compact")?.succeed()?;
    let compacted = ours()?;
    for (number, ((theirs, ours), fresh)) in (1..).zip(theirs.iter().zip(&compacted).zip(&fresh)) {
        ensure!(ours.1 == theirs.1 && fresh.1 == theirs.1, "Rowback disagrees on query {number}");
        let [theirs, ours, fresh] = [theirs, ours, fresh].map(|(time, _)| Amount::Time(*time));
        eprintln!("  query {number}: {ours}, {fresh} before compaction, {theirs} for MySQL");
    }
    let target = Target { must: 3.0, aim: 10.0 };
    let row = Row::timed("TPC-H, geometric mean", "MySQL", geometric_mean(&theirs), geometric_mean(&compacted), target);
    Ok(vec![row.beside_fresh(Amount::Time(geometric_mean(&fresh)))])
}

fn answers(url: &str, setup: &str, runs: NonZeroUsize) -> Result<Vec<Answer>> {
    let runtime = Runtime::new()?;
    let mut connection = runtime.block_on(served::connect(&format!("{url}/{}", tpch::DATABASE)))?;
    runtime.block_on(served::rows(&mut connection, setup))?;
    let answer = |query: &String| {
        let mut rows = Vec::new();
        let time = median(runs, || {
            let started = Instant::now();
            rows = runtime.block_on(served::rows(&mut connection, query))?;
            Ok(started.elapsed())
        })?;
        // Some of the queries leave the order of ties open.
        rows.sort();
        Ok((time, rows))
    };
    tpch::queries().iter().map(answer).collect()
}

fn geometric_mean(answers: &[Answer]) -> Duration {
    let logarithms: f64 = answers.iter().map(|(time, _)| time.as_secs_f64().ln()).sum();
    Duration::from_secs_f64((logarithms / answers.len() as f64).exp())
}

/// Made once and kept.
fn files(scale: f64) -> Result<PathBuf> {
    let folder = dev_dir().join("bench").join(if scale == 1.0 { "tpch".into() } else { format!("tpch-{scale}") });
    if !folder.exists() {
        eprintln!("Generating TPC-H into {}", folder.display());
        let scratch = tempfile::tempdir()?;
        generate(scale, scratch.path())?;
        fs::rename(scratch.keep(), &folder)?;
    }
    Ok(folder)
}

/// A dump, one round of changes up to the point, the server's data there, and the logs of two more rounds.
fn generate(scale: f64, folder: &Path) -> Result<()> {
    let mut server = mysql::start(None, &[])?;
    tpch::load(&server, scale)?;
    server.dump(&folder.join("dump.sql"))?;
    server.run(tpch::changes(1))?;
    fs::write(folder.join("point.txt"), server.position()?.to_string())?;
    server.run("SET GLOBAL innodb_redo_log_capacity = 8388608")?;
    server.shut_down()?;
    Command::new("cp").arg("-R").arg(server.data_dir()).arg(folder.join("data")).succeed()?;
    server.start_again()?;
    server.run(tpch::changes(2) + &tpch::changes(3))?;
    server.copy_logs(&folder.join("logs")).map(drop)
}
