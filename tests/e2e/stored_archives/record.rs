//! Makes the stored archives with the real program, from real servers:
//!
//! ```sh
//! cargo test --workspace --test e2e stored_archives::record -- --ignored
//! ```
//!
//! An archive that is there is never replaced: it stands for those that users have.

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Context, Result, ensure};
use rowback_tests::{Archive, Flavor, Install, Run, Server, Settings, repository};

use super::contents::unpacked;
use super::expected::{self, Expected, Moment};
use super::{VERSION, listing, of_version};

/// Besides each whole table: reads by key, which need the stored order, and the stored objects.
const PROBES: [&str; 6] = [
    "SELECT 'by number', id, total FROM d.orders WHERE id IN (1, 4)",
    "SELECT 'by mixed key', n FROM d.keyed WHERE word = x'6100' AND day = '2020-02-29' AND price = -1.5 AND weight = -0.25",
    "SELECT 'routine', routine_name, routine_type FROM information_schema.routines WHERE routine_schema = 'd'",
    "SELECT 'trigger', trigger_name, action_statement FROM information_schema.triggers WHERE trigger_schema = 'd'",
    "SELECT 'event', event_name FROM information_schema.events WHERE event_schema = 'd'",
    "SHOW FULL TABLES FROM d",
];

#[test]
#[ignore = "writes tests/stored, once for each format version"]
fn mysql() -> Result<()> {
    let (server, archive, logs) = (start(Flavor::Mysql84)?, Archive::new()?, tempfile::tempdir()?);
    let [base, first, second] = blocks(&["workloads/types.sql", "stored/story.sql"])?;
    let follow = || archive.follow_once(&server.url(), &["--no-reach-back"])?.success();

    server.run(format!("CREATE DATABASE d; {base} CREATE DATABASE gone; CREATE TABLE gone.t AS SELECT 1 AS n"))?;
    server.rotate()?;
    follow()?;
    let mut moments = vec![note(&server)?];
    // The snapshot's last commit is in a file that the archive lacks.
    moments[0].points.truncate(2);

    server.run(format!("{first} DROP DATABASE gone"))?;
    moments.push(note(&server)?);
    server.rotate()?;
    follow()?;
    archive.command("verify")?.args(["--source", &server.url(), "--table=d.orders"]).succeed()?;
    compact(&archive)?;
    // A purge writes checkpoints, which otherwise take 128 entries.
    archive.command("bin")?.args(["purge", "gone.t", "--yes"]).succeed()?;

    server.run(second)?;
    moments.push(note(&server)?);
    archive.snapshot(&server)?;
    // A table that stops being known, and a commit by which the last moment has a time.
    server.run("CREATE TABLE d.halted (n INT); SET binlog_format = STATEMENT; INSERT INTO d.halted VALUES (1)")?;
    let files = server.copy_logs(logs.path())?;
    archive.command("ingest")?.arg("--keep-log").args(&files[1..]).succeed()?;
    keep("mysql", &archive, moments, expected::digests(&files[1..])?)
}

#[test]
#[ignore = "writes tests/stored, once for each format version"]
fn mariadb() -> Result<()> {
    let (server, archive, folder) = (start(Flavor::Mariadb)?, Archive::new()?, tempfile::tempdir()?);
    let [base, first, second] = blocks(&["stored/story.sql"])?;
    let ingest = || {
        let files = server.copy_logs(folder.path())?.split_off(1);
        archive.command("ingest")?.args(["--keep-log", "dump.sql"]).args(&files).current_dir(&folder).succeed()?;
        anyhow::Ok(files)
    };

    server.run(format!(
        "CREATE DATABASE d; {base}
         CREATE TABLE own (id UUID PRIMARY KEY, four INET4, six INET6, j JSON) WITH SYSTEM VERSIONING;
         INSERT INTO own VALUES ('0a1b2c3d-4e5f-1a6b-8c7d-9e0f1a2b0000', '192.0.2.1', '2001:db8::1', '[1,  2]')"
    ))?;
    server.rotate()?;
    server.dump(&folder.path().join("dump.sql"))?;
    let mut moments = vec![note(&server)?];

    server.run(format!("{first} UPDATE own SET four = '192.0.2.2'"))?;
    moments.push(note(&server)?);
    ingest()?;
    compact(&archive)?;

    server.run(format!("{second} UPDATE own SET six = NULL"))?;
    moments.push(note(&server)?);
    let files = ingest()?;
    keep("mariadb", &archive, moments, expected::digests(&files)?)
}

#[test]
#[ignore = "writes tests/stored, once for each format version"]
fn shards() -> Result<()> {
    let (shards, archive) = ([start(Flavor::Mysql84)?, start(Flavor::Mysql84)?], Archive::new()?);
    let steps = [
        "CREATE DATABASE bank_#; CREATE TABLE bank_#.accounts (id INT PRIMARY KEY, balance DECIMAL(8,2));
         INSERT INTO bank_#.accounts VALUES (1#, 100), (2#, 100), (3#, 100)",
        "XA START 'transfer', '#'; UPDATE bank_#.accounts SET balance = balance + IF(# = 0, -25, 25) WHERE id = 1#;
         XA END 'transfer', '#'; XA PREPARE 'transfer', '#'; XA COMMIT 'transfer', '#'",
        "ALTER TABLE bank_#.accounts ADD kind CHAR(4) DEFAULT 'cash'; DELETE FROM bank_#.accounts WHERE id = 2#;
         INSERT INTO bank_#.accounts VALUES (4#, 1.5, 'loan')",
    ];
    let mut moments = Vec::new();
    for step in steps {
        let mut truth = Vec::new();
        for (number, (name, shard)) in ["a", "b"].iter().zip(&shards).enumerate() {
            let script = format!("{step}; SELECT '{name}', t.* FROM bank_#.accounts t");
            truth.extend(shard.run(script.replace('#', &number.to_string()))?.stdout);
        }
        let flags = ["--shards", "--route=bank_*.*=bank.*", &format!("--source=b={}", shards[1].url())];
        archive.follow_once(&format!("a={}", shards[0].url()), &flags)?.success()?;
        let status = archive.text("SHOW BINARY LOG STATUS")?;
        let [file, offset, .., gtids] = status.split('\t').collect::<Vec<_>>()[..] else { anyhow::bail!("{status}") };
        moments.push(Moment {
            points: vec![format!("{file}:{offset}"), gtids.into()],
            queries: vec!["SELECT row_source, t.* FROM bank.accounts t".into()],
            rows: expected::rows(&truth),
        });
    }
    // No server has the global log, so it is held to what it was.
    keep("shards", &archive, moments, expected::binlogs(&archive)?)
}

fn start(flavor: Flavor) -> Result<Server> {
    let options = Vec::from_iter((flavor != Flavor::Mariadb).then(|| "--binlog-rows-query-log-events=ON".into()));
    Server::start_with(&Install::of(flavor)?, &Settings { options, ..Settings::default() })
}

/// The three blocks of these scripts, side by side.
fn blocks(scripts: &[&str]) -> Result<[String; 3]> {
    let mut blocks = [(); 3].map(|()| String::from("USE d;\n"));
    for script in scripts {
        let text = fs::read_to_string(repository().join("tests").join(script))?.replace("-- snapshot\n", "-- check\n");
        let own = Vec::from_iter(text.split_terminator("-- check\n"));
        ensure!(own.len() == blocks.len(), "{script} has {} blocks", own.len());
        for (block, own) in blocks.iter_mut().zip(own) {
            block.extend(own.split_inclusive('\n').filter(|line| !line.starts_with("-- ")));
        }
    }
    Ok(blocks)
}

fn note(server: &Server) -> Result<Moment> {
    let tables = server.run("SHOW TABLES FROM d")?.text();
    let whole = tables.lines().map(|table| format!("SELECT '{table}', t.* FROM d.{table} t"));
    let queries = Vec::from_iter(whole.chain(PROBES.map(String::from)));
    let rows = expected::rows(&server.run(format!("SET time_zone = '+00:00'; {}", queries.join(";\n")))?.stdout);
    Ok(Moment { points: rowback_tests::Moment::note(server)?.points(), queries, rows })
}

/// Into tiles so small that some are sealed.
fn compact(archive: &Archive) -> Result<()> {
    archive.command("compact")?.args(["--tile-rows=4", "--grace=0s"]).succeed().map(drop)
}

fn keep(name: &str, archive: &Archive, moments: Vec<Moment>, binlogs: BTreeMap<String, String>) -> Result<()> {
    let expected = Expected::new(archive, moments, binlogs)?;
    expected.assert_of(archive)?;
    let scratch = std::env::temp_dir().display().to_string();
    for object in ["manifest", "checkpoints"].iter().flat_map(|kind| listing(&archive.path().join(kind))).flatten() {
        ensure!(!unpacked(&object)?.contains(&scratch), "{} names a path of this machine", object.display());
    }

    let stored = of_version(VERSION).join(name);
    fs::create_dir_all(of_version(VERSION))?;
    fs::create_dir(&stored).with_context(|| format!("{} is never replaced", stored.display()))?;
    for object in archive.objects()?.keys() {
        let copy = stored.join("archive").join(object);
        fs::create_dir_all(copy.parent().context("no folder")?)?;
        fs::write(copy, fs::read(archive.path().join(object))?)?;
    }
    expected.write(&stored)
}
