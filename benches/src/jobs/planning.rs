//! Planning a query in an archive whose manifest names a million files. Only the manifest has them.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rowback_tests::{Archive, Run};
use serde_json::{Value, json};

use crate::bench::Bench;
use crate::measure::{median, time};
use crate::report::{Amount, Row, Target};
use crate::served;

const FILES: u64 = 1_000_000;
/// The files of the table that is asked for. Those of the other tables make up the rest.
const TABLE_FILES: [u64; 2] = [1_000, 10_000];
const LIMIT: Duration = Duration::from_millis(100);

pub(super) fn run(bench: &Bench) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for table_files in TABLE_FILES {
        let archive = synthetic(FILES / table_files, table_files)?;
        let query = "EXPLAIN SELECT n FROM d.t7";
        let check = |plan: &str| {
            ensure!(plan.contains(&format!("units={table_files},")), "{plan}");
            Ok(())
        };
        eprintln!("  building the index: {}", Amount::Time(time(|| check(&archive.text(query)?))?));
        let cold = median(bench.runs, || time(|| check(&archive.text(query)?)))?;
        let served = archive.serve(&[])?;
        let runtime = tokio::runtime::Runtime::new()?;
        let mut connection = runtime.block_on(served::connect(&served.url()))?;
        let warm =
            median(bench.runs, || time(|| check(&runtime.block_on(served::rows(&mut connection, query))?.concat())))?;
        for (how, ours) in [("a new process", cold), ("serve", warm)] {
            let job = format!("Plan {table_files} of {FILES} files in {how}");
            rows.push(Row::timed(&job, "a fixed limit", LIMIT, ours, Target { must: 1.0, aim: 2.0 }));
        }
    }
    Ok(rows)
}

/// Each table's one real tile is replaced by many, in an entry as docs/format.md describes it.
fn synthetic(tables: u64, table_files: u64) -> Result<Archive> {
    let (archive, mut script) = (Archive::new()?, String::from("CREATE DATABASE d; USE d;\n"));
    script.extend(
        (0..tables).map(|n| format!("CREATE TABLE t{n} (n BIGINT PRIMARY KEY); INSERT INTO t{n} VALUES (1);\n")),
    );
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("d.sql"), script)?;
    archive.command("ingest")?.arg(folder.path().join("d.sql")).succeed()?;

    let path = |number: usize| archive.path().join(format!("manifest/{number:020}.entry"));
    let first = fs::read(path(1))?;
    let body = first.splitn(2, |byte| *byte == b'\n').nth(1).context("the entry has no body")?;
    let mut entry: Value = serde_json::from_slice(&zstd::decode_all(body)?)?;
    let changes = entry["changes"].take();
    entry["requires"] = json!([]);
    let tiles =
        changes.as_array().into_iter().flatten().map(|change| &change["put"]).filter(|put| put[1]["tile"].is_array());
    for (table, real) in tiles.enumerate() {
        let made_up = (0..table_files).map(|file| {
            let (mut put, key) = (real.clone(), |file: u64| format!("{:016x}", file << 20));
            let tile = &mut put[1]["tile"][1];
            tile["file"]["object"] = json!({"kind": "tile", "id": format!("{:032x}", rand::random::<u128>())});
            tile["keys"]["from"] = json!(if file == 0 { String::new() } else { key(file) });
            tile["keys"]["to"] = json!((file + 1 < table_files).then(|| key(file + 1)));
            json!({"put": put})
        });
        entry["changes"] = [json!({"remove": real})].into_iter().chain(made_up).collect();
        let body = zstd::encode_all(&serde_json::to_vec(&entry)?[..], 1)?;
        let header = format!("rowback 1 {:016x}\n", xxhash_rust::xxh3::xxh3_64(&body));
        fs::write(path(table + 2), [header.as_bytes(), &body].concat())?;
    }
    Ok(archive)
}
