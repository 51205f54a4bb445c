//! What a query does not need is not fetched from the store. The kernel counts the bytes that the program reads.

use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use rowback_tests::{Archive, Minio, Proxy, Run, Server, Session};
use tempfile::TempDir;

const PAYLOAD_BYTES: u64 = 100_000 * 64;

/// Nearly all of the weight of `t` is in `payload`, which does not shrink. In `hashes` and `words` it is the key.
fn fill(server: &Server) -> Result<()> {
    let digits = ["a", "b", "c", "d", "e"].map(|alias| format!("digits {alias}")).join(", ");
    let script = format!(
        "CREATE DATABASE d; USE d;
         CREATE TABLE digits (n INT);
         INSERT INTO digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
         CREATE TABLE t (id INT PRIMARY KEY, placed INT, name VARCHAR(9), payload VARBINARY(128));
         INSERT INTO t SELECT id, id * 3, id DIV 10, SHA2(id, 512)
           FROM (SELECT a.n * 10000 + b.n * 1000 + c.n * 100 + d.n * 10 + e.n AS id FROM {digits}) ids ORDER BY id;
         CREATE TABLE hashes (hash VARBINARY(128) PRIMARY KEY);
         INSERT INTO hashes SELECT payload FROM t ORDER BY payload;
         CREATE TABLE words (word VARCHAR(128) CHARSET utf8mb4 COLLATE utf8mb4_unicode_ci PRIMARY KEY, id INT);
         INSERT INTO words SELECT payload, id FROM t ORDER BY payload;
         INSERT INTO words VALUES ('Éte', 1), ('zoß ', 2), ('A\\0bz', 3), ('ABÿ', 4);
         FLUSH BINARY LOGS"
    );
    server.run(script).map(drop)
}

/// Holds each query to a percentage of what a scan of everything reads.
fn assert_little_is_read(archive: &Archive, server: &Server) -> Result<()> {
    let read_by = |query: &str| {
        let mut session = Session::open(archive.sql_command()?.arg("-N").stderr(Stdio::null()))?;
        session.row("SELECT COUNT(*) FROM d.digits")?;
        let before = session.bytes_read()?;
        let (row, truth) = (session.row(query)?, server.run(query)?.text());
        ensure!(row == truth, "WRONG ANSWER to {query}: {row} in place of {truth}");
        Ok(session.bytes_read()? - before)
    };
    let whole = read_by("SELECT SUM(id), SUM(placed), MAX(name), MAX(payload) FROM d.t")?;
    ensure!(whole > PAYLOAD_BYTES, "a scan of everything read only {whole} bytes");
    for (query, percent) in [
        ("SELECT SUM(placed) FROM d.t", 10),
        ("SELECT * FROM d.t WHERE id = 54321", 15),
        ("SELECT MAX(payload) FROM d.t WHERE id IN (7, 99999)", 15),
        ("SELECT MAX(payload) FROM d.t WHERE id BETWEEN 50000 AND 51000", 15),
        ("SELECT * FROM d.t WHERE placed = 150000", 15),
        ("SELECT MAX(payload) FROM d.t WHERE name LIKE '7777'", 15),
        ("SELECT COUNT(*) FROM d.hashes WHERE hash BETWEEN 'abc' AND 'abd'", 25),
        // Under a collation, equal texts lie far apart in the order of their bytes.
        ("SELECT SUM(id) FROM d.words WHERE word = 'ETE'", 60),
        ("SELECT SUM(id) FROM d.words WHERE word = UPPER(CONCAT('et', 'e'))", 60),
        ("SELECT SUM(id) FROM d.words WHERE word IN ('zoss', 'abz')", 60),
        ("SELECT SUM(id) FROM d.words WHERE word LIKE 'aBy%'", 60),
        // A join looks up the keys of its smaller side.
        ("SELECT MAX(t.payload) FROM d.t JOIN d.digits ON t.id = digits.n", 15),
        ("SELECT MAX((SELECT MAX(payload) FROM d.t WHERE t.id = digits.n)) FROM d.digits", 15),
        // Several files are read ahead at once.
        ("SELECT * FROM d.t LIMIT 1", 40),
    ] {
        let bytes = read_by(query)?;
        ensure!(bytes * 100 <= whole * percent, "{query} read {bytes} bytes, and a scan of everything {whole}");
    }
    Ok(())
}

/// Rows on both sides of a page's end, each asked for until its pages are kept.
fn assert_hot_pages_are_kept(archive: &Archive, server: &Server) -> Result<()> {
    let mut session = Session::open(archive.sql_command()?.arg("-N").stderr(Stdio::null()))?;
    let rows = |ids| format!("SELECT GROUP_CONCAT(id, placed, name, payload ORDER BY id) FROM d.t WHERE id IN ({ids})");
    for ids in ["4095", "4096", "4095, 4096", "9001, 9002, 9007", "9003"] {
        let truth = server.run(rows(ids))?.text();
        for _ in 0..3 {
            ensure!(session.row(&rows(ids))? == truth, "WRONG ANSWER for {ids}");
        }
    }
    let before = session.bytes_read()?;
    session.row(&rows("9005"))?;
    ensure!(session.bytes_read()? - before < 2000, "a row in hot pages was read from the store");
    Ok(())
}

/// A proxy counts what a bucket sends.
fn assert_little_is_fetched_twice(server: &Server) -> Result<()> {
    let Some(minio) = Minio::start("the caches of a reader")? else { return Ok(()) };
    let road = Proxy::to(minio.port())?;
    let archive = Archive::in_bucket(Minio::bucket_at(road.port()))?;
    archive.command("snapshot")?.args(["--source", &server.url(), "--table=d.t"]).succeed()?;
    let mut session = Session::open(archive.sql_command()?.arg("-N").stderr(Stdio::null()))?;
    let mut fetched_by = |query: &str| {
        let before = road.returned_bytes();
        ensure!(session.row(query)? == server.run(query)?.text(), "WRONG ANSWER to {query}");
        Ok(road.returned_bytes() - before)
    };
    let look_up = "SELECT MAX(payload) FROM d.t WHERE id BETWEEN 50000 AND 55000";
    let (first, again) = (fetched_by(look_up)?, fetched_by(look_up)?);
    ensure!(first > 5000 * 64 && again * 50 < first, "{look_up} fetched {first} bytes, and then {again}");
    Ok(())
}

#[test]
fn projections_look_ups_filters_and_limits_fetch_a_small_part_of_a_table() -> Result<()> {
    let (server, folder, from_snapshot) = (Server::start()?, TempDir::new()?, Archive::new()?);
    fill(&server)?;
    from_snapshot.snapshot(&server)?;
    assert_little_is_read(&from_snapshot, &server).context("a snapshot")?;
    assert_little_is_fetched_twice(&server)?;
    assert_hot_pages_are_kept(&from_snapshot, &server)?;

    server.run("UPDATE d.t SET payload = REVERSE(payload) WHERE id % 500 = 1; DELETE FROM d.t WHERE id % 500 = 2")?;
    let logs = server.copy_logs(folder.path())?;
    from_snapshot.ingest(&logs[logs.len() - 1..])?.success()?;
    assert_little_is_read(&from_snapshot, &server).context("a snapshot under changes")?;

    let from_logs = Archive::of(&logs)?;
    assert_little_is_read(&from_logs, &server).context("changes alone")?;
    from_logs.compact(50_000)?;
    assert_little_is_read(&from_logs, &server).context("compacted")
}
