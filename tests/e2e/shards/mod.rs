//! `rowback follow --shards` against live servers, with a real server as the reader of the global log.

mod bank;
mod changes;
mod cuts;
mod recovery;

use std::fmt::Write;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rowback_tests::{Archive, Flavor, Follower, Install, Run, Server, Settings, Tool};
use tempfile::TempDir;

const NAMES: [&str; 4] = ["a", "b", "c", "d"];
const TABLES: &str = "SELECT CONCAT(table_schema, '.', table_name) FROM information_schema.tables
    WHERE table_type = 'BASE TABLE' AND table_schema NOT IN ('mysql', 'sys', 'performance_schema', 'rowback')";

fn start(count: usize) -> Result<Vec<Server>> {
    std::thread::scope(|scope| {
        let starts = Vec::from_iter((0..count).map(|_| scope.spawn(Server::start)));
        starts.into_iter().map(|start| start.join().ok().context("a server did not start")?).collect()
    })
}

/// The global log is in MySQL's format, whatever the shards are.
fn start_reader() -> Result<Server> {
    Server::start_with(&Install::of(Flavor::Mysql84)?, &Settings::default())
}

/// `--FLAG NAME=URL` for each.
fn named(flag: &str, shards: &[Server]) -> Vec<String> {
    NAMES.iter().zip(shards).map(|(name, shard)| format!("--{flag}={name}={}", shard.url())).collect()
}

fn follow(archive: &Archive, shards: &[Server], flags: &[&str]) -> Result<Command> {
    let mut command = archive.command("follow")?;
    command.arg("--shards").args(named("source", shards)).args(flags);
    Ok(command)
}

fn follow_once(archive: &Archive, shards: &[Server], flags: &[&str]) -> Result<()> {
    follow(archive, shards, flags)?.arg("--once").succeed().map(drop)
}

fn on_each(shards: &[Server], script: &str) -> Result<()> {
    shards
        .iter()
        .enumerate()
        .try_for_each(|(number, shard)| shard.run(script.replace('#', &number.to_string())).map(drop))
}

fn sorted(text: &str) -> Vec<&str> {
    let mut lines = Vec::from_iter(text.lines().filter(|line| !line.is_empty()));
    lines.sort_unstable();
    lines
}

/// What the shards give together, with each one's number in the place of `#`.
fn union(shards: &[Server], query: &str) -> Result<String> {
    let answers =
        shards.iter().enumerate().map(|(number, shard)| Ok(shard.run(query.replace('#', &number.to_string()))?.text()));
    Ok(sorted(&answers.collect::<Result<Vec<_>>>()?.join("\n")).join("\n"))
}

/// Waits until the archive answers as quiet shards do together.
fn catch_up(follower: &mut Follower, archive: &Archive, shards: &[Server], query: &str) -> Result<()> {
    let truth = union(shards, query)?;
    follower.until(&format!("{query} gives\n{truth}"), |_| Ok(sorted(&archive.sql(query)?.text()).join("\n") == truth))
}

/// The global log as files.
fn files(archive: &Archive, folder: &TempDir) -> Result<Vec<PathBuf>> {
    archive.command("binlog")?.arg("--out").arg(folder.path()).succeed()?;
    let mut paths = std::fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

/// What `mysqlbinlog` prints of it.
fn printed(archive: &Archive, flags: &[&str]) -> Result<String> {
    let (folder, mut mysqlbinlog) = (TempDir::new()?, Install::of(Flavor::Mysql84)?.command(Tool::Binlog));
    Ok(mysqlbinlog.arg("--verify-binlog-checksum").args(flags).args(files(archive, &folder)?).succeed()?.text())
}

/// Restores the first point, has `reader` apply the global log, and requires that after every transaction it has just
/// the tables and the rows that the archive gives for that point. Counts the transactions.
fn assert_history_is_the_log(archive: &Archive, reader: &Server) -> Result<usize> {
    let listing = printed(archive, &[])?;
    let gtids = listing.lines().filter_map(|line| line.strip_prefix("SET @@SESSION.GTID_NEXT= '")?.split('\'').next());
    let gtids = Vec::from_iter(gtids.filter(|gtid| *gtid != "AUTOMATIC"));
    archive.command("restore")?.args(["--as-of", gtids[0], "--target", &reader.url(), "--yes"]).succeed()?;
    let at = |gtid: &str, query: &str| format!("SET rowback_as_of = '{gtid}'; {query};\n");
    let lists =
        archive.text(&String::from_iter(gtids.iter().map(|gtid| at(gtid, &format!("{TABLES}; SELECT '.'")))))?;
    let (mut replay, mut asked) = (String::new(), String::new());
    let script = printed(archive, &["--skip-gtids"])?;
    let mut transactions = script.split("\tGTID\tlast_committed");
    replay += transactions.next().unwrap_or_default();
    for (number, (transaction, tables)) in transactions.zip(lists.split("\n.")).enumerate() {
        let mut queries = vec![TABLES.replace("SELECT", &format!("SELECT {number},"))];
        queries.extend(sorted(tables).iter().map(|table| format!("SELECT {number}, '{table}', t.* FROM {table} t")));
        asked += &at(gtids[number], &queries.join("; "));
        let (own, ending) = transaction.split_once("\nDELIMITER ;").unwrap_or((transaction, ""));
        ensure!(ending.is_empty() || number + 1 == gtids.len(), "mysqlbinlog ends in the middle");
        write!(replay, "{own}\nSET time_zone = '+00:00', NAMES utf8mb4/*!*/;\n{}/*!*/;\n# ", queries.join("/*!*/;\n"))?;
    }
    let (truth, answers) = (reader.run(&replay)?.text(), archive.text(&asked)?);
    let (truth, answers) = (sorted(&truth), sorted(&answers));
    let lacking = |one: &[&str], other: &[&str]| {
        Vec::from_iter(one.iter().filter(|it| !other.contains(it)).take(9).map(|it| it.to_string()))
    };
    ensure!(
        truth == answers,
        "only the log has {:#?}, and only the archive {:#?}",
        lacking(&truth, &answers),
        lacking(&answers, &truth)
    );
    Ok(gtids.len())
}

/// The DDL of the global log, each statement on one line.
fn ddl(archive: &Archive) -> Result<Vec<String>> {
    let listing = archive.text("SELECT id, sql_text FROM rowback.statements WHERE kind = 'ddl'")?;
    let mut lines = Vec::from_iter(listing.lines());
    lines.dedup();
    Ok(lines.iter().filter_map(|line| Some(line.split_once('\t')?.1.replace("\\n", ""))).collect())
}
