//! Every command that needs no server, from a new process. Only the look-up has a peer.

use std::process::Stdio;
use std::time::Duration;

use anyhow::Result;
use rowback_tests::{Archive, Run, Tool};
use tempfile::TempDir;

use crate::bench::Bench;
use crate::measure::{median, run_redirected, time};
use crate::peers::mysql;
use crate::report::{Amount, Row, Target};
use crate::workload::Probe;

const LOOK_UP_RUNS: std::num::NonZeroUsize = std::num::NonZeroUsize::new(21).unwrap();

pub(super) fn run(bench: &Bench) -> Result<Vec<Row>> {
    let (files, archives) = (&bench.files, bench.archives()?);
    println!("\n| Command | Compacted | Fresh |\n|---|---|---|");
    for (name, words) in commands(bench) {
        let timed = |archive| median(bench.runs, || run_once(archive, &words)).map(Amount::Time);
        println!("| {name} | {} | {} |", timed(&archives.compacted)?, timed(&archives.fresh)?);
    }

    let (server, query) = (mysql::start(Some(&files.base), &[])?, bench.query(Probe::Row));
    let theirs = median(LOOK_UP_RUNS, || time(|| server.connect(Tool::Client).args(["-e", &query]).succeed()))?;
    let ours = |archive| median(LOOK_UP_RUNS, || run_once(archive, &["sql".into(), query.clone()]));
    let row = Row::timed(
        "One row from a new process",
        "mysql -e",
        theirs,
        ours(&archives.compacted)?,
        Target { must: 0.2, aim: 0.5 },
    );
    Ok(vec![row.beside_fresh(Amount::Time(ours(&archives.fresh)?))])
}

/// Each with its name.
pub(super) fn commands(bench: &Bench) -> Vec<(&'static str, Vec<String>)> {
    let files = &bench.files;
    let (middle, table) = (files.middle.position.to_string(), files.workload.main_table());
    let at_middle = |probe| files.workload.query(probe, &format!("{table} AS OF POSITION '{middle}'"));
    let commands: [(&str, &[&str]); 11] = [
        ("status", &["status"]),
        ("sql, one row", &["sql", &at_middle(Probe::Row)]),
        ("sql, aggregates", &["sql", &at_middle(Probe::WithString)]),
        ("sql, all rows", &["sql", &format!("SELECT * FROM {table}")]),
        ("sql, diff()", &["sql", &format!("SELECT COUNT(*) FROM diff('{table}', '{middle}', 'latest')")]),
        ("log", &["log", "--table", &table, "--min-rows=2"]),
        ("undo of half the log", &["undo", "--since", &middle, "--table", &table]),
        ("export to Parquet", &["export", "--format=parquet", "--out=out"]),
        ("export to CSV", &["export", "--format=csv", "--out=out"]),
        ("export to SQL", &["export", "--format=sql", "--out=-"]),
        ("check", &["check"]),
    ];
    commands.map(|(name, words)| (name, words.iter().map(ToString::to_string).collect())).into()
}

pub(super) fn run_once(archive: &Archive, words: &[String]) -> Result<Duration> {
    let (folder, mut command) = (TempDir::new()?, archive.command(&words[0])?);
    command.args(&words[1..]).current_dir(folder.path()).stdout(Stdio::null()).stderr(Stdio::null());
    time(|| run_redirected(&mut command))
}
