//! `rowback verify` against live servers.

mod continuous;
mod drift;
mod extents;
mod faults;
mod load;
mod replica;

use anyhow::Result;
use rowback_tests::{Archive, Outcome, Run, Server};
use serde_json::{Value, json};

const UNLOGGED: &str = "SET sql_log_bin = 0; USE d;";

fn verify(archive: &Archive, url: &str, flags: &[&str]) -> Result<Outcome> {
    archive.command("verify")?.args(["--source", url]).args(flags).outcome()
}

/// The report on the last server, from a run that must end with this status.
fn report(archive: &Archive, server: &Server, flags: &[&str], status: i32) -> Result<Value> {
    let outcome = verify(archive, &server.url(), &[flags, &["--format=json"]].concat())?.ends(status, &[])?;
    let mut report: Value = serde_json::from_slice(&outcome.stdout)?;
    Ok(report["servers"].as_array_mut().and_then(Vec::pop).unwrap_or_default())
}

fn items(list: &Value) -> impl Iterator<Item = &Value> + Clone {
    list.as_array().into_iter().flatten()
}

fn table<'a>(report: &'a Value, name: &str) -> &'a Value {
    let name = name.split_once('.').map(|(database, table)| json!({ "database": database, "table": table }));
    items(&report["tables"]).find(|table| Some(&table["table"]) == name.as_ref()).unwrap_or(&Value::Null)
}

/// A line for each row that differs: its key, the two sides' counts of it, and the columns.
fn differences(report: &Value, name: &str) -> Vec<String> {
    let describe = |row: &Value| {
        let columns = String::from_iter(items(&row["columns"]).map(|it| format!(" {}", it["column"])));
        format!("{} {}:{}{columns}", row["key"], row["archive_rows"], row["server_rows"]).replace(['"', '`'], "")
    };
    let mut lines = Vec::from_iter(items(&table(report, name)["differences"]).map(describe));
    lines.sort();
    lines
}

/// `d.t` with the keys 1 to 10,000, in tiles of 500 rows.
fn numbered(server: &Server) -> Result<Archive> {
    server.run(
        "CREATE DATABASE d; USE d; CREATE TABLE t (id INT PRIMARY KEY, v INT, note VARCHAR(20));
         CREATE TABLE digits (n INT); INSERT INTO digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
         INSERT INTO t SELECT 1 + a.n + 10 * b.n + 100 * c.n + 1000 * e.n, a.n, 'Note'
           FROM digits a, digits b, digits c, digits e;
         DROP TABLE digits",
    )?;
    server.rotate()?;
    let archive = Archive::new()?;
    archive.follow_once(&server.url(), &["--no-reach-back"])?.success()?;
    // A change in each future tile, so that all of them are written anew.
    server.run("UPDATE d.t SET note = 'note' WHERE id % 100 = 1")?;
    archive.follow_once(&server.url(), &[])?.success()?;
    archive.compact(500).map(|_| archive)
}
