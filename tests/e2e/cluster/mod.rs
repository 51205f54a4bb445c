//! Jobs on a scheduler and its workers. The SQL tests and the differential tests also run on one, in their own modules.

mod deaths;
mod members;
mod progress;
mod upkeep;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use rowback_tests::{Archive, Run, Server};

/// Cuts the tables below into dozens of files.
const SMALL_MEMORY: &str = "--memory=64M";

/// `words` comes from the server in another order than that of its keys' bytes, and so has to be merged.
const TABLES: &str = "CREATE DATABASE d; USE d; CREATE TABLE digits (n INT); INSERT INTO digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
    CREATE TABLE t (id INT PRIMARY KEY, k INT, word VARCHAR(80), day DATE, KEY (k));
    INSERT INTO t SELECT id, CRC32(id) % 1000, SHA2(id, 256), '2020-01-01' + INTERVAL id % 999 DAY FROM (
        SELECT a.n + 10 * b.n + 100 * c.n + 1000 * d.n + 10000 * e.n + 100000 * f.n AS id
        FROM digits a, digits b, digits c, digits d, digits e, digits f WHERE f.n < 2) ids;
    CREATE TABLE words (word VARCHAR(80) PRIMARY KEY, id INT);
    INSERT INTO words SELECT IF(id % 2, UPPER(word), word), id FROM t WHERE id < 40000;
    CREATE TABLE plain (n INT) ENGINE = MyISAM; INSERT INTO plain VALUES (1), (1), (NULL); ANALYZE TABLE t, words";
const CHANGES: &str = "UPDATE d.t SET k = k + 1 WHERE id % 3 = 0; DELETE FROM d.t WHERE id % 77 = 0";
const CHECKSUMS: &str = "SELECT COUNT(*), SUM(CRC32(CONCAT_WS('|', id, k, word, day))) FROM d.t;
    SELECT COUNT(*), SUM(CRC32(CONCAT(word, id))) FROM d.words; SELECT COUNT(*), SUM(n) FROM d.plain";

/// A server with those tables and changes, whose snapshot and log `archive` gets.
fn archived(archive: &Archive) -> Result<Server> {
    let server = Server::start()?;
    server.run(TABLES)?;
    server.rotate()?;
    archive.command("snapshot")?.args([SMALL_MEMORY, "--source", &server.url()]).succeed()?;
    server.run(CHANGES)?;
    let logs = tempfile::tempdir()?;
    archive.command("ingest")?.args(server.copy_logs(logs.path())?.last()).succeed()?;
    Ok(server)
}

fn assert_equal(archive: &Archive, server: &Server) -> Result<()> {
    assert_eq!(archive.text(CHECKSUMS)?, server.run(CHECKSUMS)?.text());
    Ok(())
}

/// Every file below a folder, hidden or not.
fn files_in(folder: &Path) -> Result<BTreeMap<String, Vec<u8>>> {
    let names = Command::new("find").args([".", "-type", "f"]).current_dir(folder).succeed()?.text();
    names.lines().map(|name| Ok((name.into(), fs::read(folder.join(name))?))).collect()
}
