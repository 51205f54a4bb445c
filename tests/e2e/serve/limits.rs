//! Malformed packets, and each limit.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use anyhow::{Result, ensure};
use mysql_async::prelude::Queryable;
use mysql_common::scramble::scramble_native;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rowback_tests::{Archive, Served, eventually};
use tokio::task::JoinSet;

use super::{connect, demo, expect, expect_refusals, refusal, text};

/// A client that sends packets as they are given, and predates `CLIENT_DEPRECATE_EOF`.
pub(super) struct Bare(TcpStream);

impl Bare {
    /// With the greeting.
    fn arrive(port: u16) -> Result<(Self, Vec<u8>)> {
        let mut client = Self(TcpStream::connect(("127.0.0.1", port))?);
        client.0.set_read_timeout(Some(Duration::from_secs(30)))?;
        let greeting = client.read()?;
        Ok((client, greeting))
    }

    pub(super) fn log_in(served: &Served) -> Result<Self> {
        let (mut client, greeting) = Self::arrive(served.port)?;
        let rest = &greeting[greeting.iter().position(|byte| *byte == 0).unwrap_or(0) + 5..];
        let proof =
            scramble_native(&[&rest[..8], &rest[27..39]].concat(), Served::PASSWORD.as_bytes()).unwrap_or_default();
        client.write(1, &[&[0, 0x82, 0, 0, 0, 0, 0, 1, 45][..], &[0; 23], b"rowback\0\x14", &proof].concat())?;
        ensure!(client.read()?[0] == 0);
        Ok(client)
    }

    pub(super) fn write(&mut self, number: u8, packet: &[u8]) -> Result<()> {
        Ok(self.0.write_all(&[&packet.len().to_le_bytes()[..3], &[number], packet].concat())?)
    }

    pub(super) fn read(&mut self) -> Result<Vec<u8>> {
        let mut header = [0; 4];
        self.0.read_exact(&mut header)?;
        let mut packet = vec![0; u32::from_le_bytes(header) as usize & 0xff_ffff];
        self.0.read_exact(&mut packet)?;
        Ok(packet)
    }

    /// The number of the error that answers a packet.
    fn refusal(&mut self, number: u8, packet: &[u8]) -> Result<u16> {
        self.write(number, packet)?;
        error_number(&self.read()?)
    }

    /// The packets of an answer that has so many EOF packets.
    fn ask(&mut self, packet: &[u8], ends: usize) -> Result<Vec<Vec<u8>>> {
        self.write(0, packet)?;
        let mut packets: Vec<Vec<u8>> = Vec::new();
        while packets.iter().filter(|packet| packet[0] == 0xfe).count() < ends {
            packets.push(self.read()?);
            ensure!(packets.iter().all(|packet| packet[0] != 0xff), "{packets:?}");
        }
        Ok(packets)
    }
}

pub(super) fn error_number(packet: &[u8]) -> Result<u16> {
    ensure!(packet[0] == 0xff, "it is no error: {packet:?}");
    Ok(u16::from_le_bytes([packet[1], packet[2]]))
}

#[test]
fn malformed_packets_are_refused_and_the_rarer_commands_work() -> Result<()> {
    let archive = demo()?;
    let served = archive.serve(&["--max-packet=64K"])?;
    ensure!(Bare::arrive(served.port)?.0.refusal(1, &[0; 40])? == 1043);
    ensure!(Bare::arrive(served.port)?.0.refusal(1, &[0, 0x82, 0, 0, 1])? == 1835);
    ensure!(Bare::log_in(&served)?.refusal(7, b"\x03SELECT 1")? == 1156);
    ensure!(Bare::log_in(&served)?.refusal(0, b"")? == 1835);
    ensure!(Bare::log_in(&served)?.refusal(0, &[3; 70_000])? == 1153);

    let mut client = Bare::log_in(&served)?;
    ensure!(client.refusal(0, b"\x63")? == 1047 && client.refusal(0, b"\x03SELECT \xff")? == 1300);
    ensure!(client.refusal(0, b"\x03SELECT 1; SELECT 2")? == 1064);
    client.ask(b"\x1b\0\0", 1)?;
    ensure!(client.ask(b"\x03USE shop; SELECT 1; SELECT 2", 4)?.len() == 11);
    ensure!(client.ask(b"\x04orders\0", 1)?.len() == 6);
    client.ask(b"\x16SELECT CONCAT(?, '!')", 2)?;
    let execute = |parameters: &[u8]| [b"\x17\x01\0\0\0\0\x01\0\0\0", parameters].concat();
    client.write(0, b"\x18\x01\0\0\0\0\0in ")?;
    client.write(0, b"\x18\x01\0\0\0\0\0pieces")?;
    ensure!(client.ask(&execute(b"\0\x01\xfe\0"), 2)?[3].ends_with(b"in pieces!"));
    ensure!(client.refusal(0, &execute(b"\0\x01\xfe\0\xfe\xff\xff\xff\xff\xff\xff\xff\xff"))? == 1835);
    ensure!(client.refusal(0, b"\x17\x09\0\0\0\0\x01\0\0\0")? == 1243);

    // Each is answered with rows or with an error.
    let mut random = SmallRng::seed_from_u64(1);
    for _ in 0..300 {
        let (kind, length) =
            ([1, 4, 5, 7, 8, 10, 11, 12, 246, 252][random.random_range(0..10)], random.random_range(0..13));
        let value = Vec::from_iter((0..length).map(|_| [0, 1, 12, 31, 255][random.random_range(0..5)]));
        client.write(0, &execute(&[&[0, 1, kind, 0, length][..], &value].concat()))?;
        let mut ends = 0;
        while ends < 2 {
            ends += match client.read()?[0] {
                0xfe => 1,
                0xff => 2,
                _ => 0,
            };
        }
    }
    ensure!(!served.log().contains("panicked"), "{}", served.log());
    Ok(())
}

#[tokio::test]
async fn connections_statements_and_time_are_limited() -> Result<()> {
    let archive = demo()?;
    let limits = ["--max-connections=2", "--max-prepared=1", "--login-timeout=2s", "--query-timeout=1s"];
    let served = archive.serve(&limits)?;
    let mut connection = connect(&served.url()).await?;
    let mut silent = Bare::arrive(served.port)?.0;
    ensure!(error_number(&Bare::arrive(served.port)?.1)? == 1040);
    expect_refusals(&mut connection, &[("SELECT SLEEP(50)", 3024)]).await?;
    let numbers = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100),
        m AS (SELECT a.i * 100 + b.i AS i FROM n a, n b) SELECT";
    for runaway in [
        "SUM(a.i * b.i + c.i) FROM m a, m b, m c",
        "COUNT(*) FROM m a, m b, m c WHERE a.i + b.i > c.i",
        "COUNT(*) FROM m a, m b, m c WHERE a.i + b.i + c.i < 0",
        "MAX(a.i + b.i + c.i) FROM m a JOIN m b ON a.i % 2 = b.i % 2 JOIN m c ON c.i % 2 = b.i % 2",
    ] {
        expect_refusals(&mut connection, &[(&format!("{numbers} {runaway}"), 3024)]).await?;
    }
    ensure!(error_number(&silent.read()?)? == 1043);
    drop(silent);
    eventually("its place is free", || Ok(Bare::arrive(served.port)?.1[0] != 0xff))?;

    let first = connection.prep("SELECT 1").await?;
    ensure!(refusal(connection.prep("SELECT 2").await)?.0 == 1461);
    connection.close(first).await?;
    connection.prep("SELECT 2").await?;
    connection.query_drop("SET wait_timeout = 1").await?;
    tokio::time::sleep(Duration::from_millis(1500)).await;
    ensure!(connection.ping().await.is_err() && served.log().contains("idle"));
    Ok(())
}

const ROWS: u64 = 2000;
/// Takes a number of rows for each of the table's.
const WIDE: &str = "SELECT a.id * 10000 + b.id AS id, REPEAT(a.name, 40) AS wide FROM d.t a JOIN d.t b ON b.id <";

/// `d.t`, with [`ROWS`] rows.
fn names() -> Result<Archive> {
    let archive = Archive::new()?;
    let (script, rows) = (archive.path().with_file_name("t.sql"), (0..ROWS).map(|id| format!("({id}, 'name {id}')")));
    let table = "CREATE DATABASE d; CREATE TABLE d.t (id INT PRIMARY KEY, name VARCHAR(20));";
    fs::write(&script, format!("{table} INSERT INTO d.t VALUES {};", Vec::from_iter(rows).join(",")))?;
    archive.ingest(&[script])?.success()?;
    Ok(archive)
}

#[tokio::test]
async fn a_join_that_finds_nothing_ends_with_its_time_a_kill_or_its_client() -> Result<()> {
    let archive = names()?;
    let served = archive.serve(&[])?;
    let mut connection = connect(&served.url()).await?;
    let pairs = "(SELECT a.id * 2000 + b.id AS id FROM d.t a, d.t b WHERE a.id < 250 LIMIT 500000)";
    let join = |hint: &str, on: &str| format!("SELECT /*+ {hint} */ COUNT(*) FROM {pairs} a JOIN {pairs} b ON {on}");
    for on in ["a.id % 2 = b.id % 2 AND a.id + b.id < 0", "a.id + b.id < 0"] {
        for hint in ["MAX_EXECUTION_TIME(1500)", "SET_VAR(max_execution_time = 200)"] {
            expect_refusals(&mut connection, &[(&join(hint, on), 3024)]).await?;
        }
        let (mut victim, endless) = (connect(&served.url()).await?, join("", on));
        let kill = format!("KILL QUERY {}", victim.id());
        let killed = {
            let mut running = std::pin::pin!(text(&mut victim, &endless));
            // A KILL is never cut short: its reply would be taken for that of the next statement.
            loop {
                match tokio::time::timeout(Duration::from_secs(1), &mut running).await {
                    Ok(outcome) => break outcome,
                    Err(_) => connection.query_drop(&kill).await?,
                }
            }
        };
        ensure!(refusal(killed)?.0 == 1317);
        victim.disconnect().await?;
    }
    connection.disconnect().await?;

    let (mut leaver, mut watcher) = (Bare::log_in(&served)?, Bare::log_in(&served)?);
    leaver.ask(format!("\x03{}", join("", "a.id % 2 = b.id % 2 AND a.id + b.id < 0")).as_bytes(), 0)?;
    std::thread::sleep(Duration::from_secs(1));
    drop(leaver);
    eventually("only the watcher is left", || Ok(watcher.ask(b"\x03SHOW PROCESSLIST", 2)?.len() == 11 + 1))
}

#[test]
fn a_result_is_streamed_and_a_client_that_stops_reading_or_asking_is_dropped() -> Result<()> {
    // Terabytes, which could never be made before the first row is sent.
    const ENDLESS: &[u8] = b"\x03SELECT a.id, b.id, REPEAT(c.name, 200) FROM d.t a, d.t b, d.t c";
    let archive = names()?;
    let served = archive.serve(&["--memory=64M"])?;
    let (mut client, mut received) = (Bare::log_in(&served)?, 0);
    client.ask(ENDLESS, 1)?;
    while received < 80 << 20 {
        let row = client.read()?;
        ensure!(row[0] < 0xfe, "it ended after {received} bytes: {}", String::from_utf8_lossy(&row));
        received += row.len();
    }
    drop(served);

    let served = archive.serve(&["--write-timeout=1s"])?;
    let (mut deaf, mut watcher) = (Bare::log_in(&served)?, Bare::log_in(&served)?);
    let idle_served = archive.serve(&["--idle-timeout=1s"])?;
    let mut idle = Bare::log_in(&idle_served)?;
    deaf.ask(ENDLESS, 1)?;
    // Two EOF packets, the count of the columns, and their eight definitions come with the rows.
    eventually("only the watcher is left", || Ok(watcher.ask(b"\x03SHOW PROCESSLIST", 2)?.len() == 11 + 1))?;
    ensure!(error_number(&idle.read()?)? == 4031);
    Ok(())
}

#[tokio::test]
async fn sorts_and_groups_spill_to_the_temporary_folder() -> Result<()> {
    let (archive, folder) = (names()?, tempfile::TempDir::new()?);
    let mut serve = archive.command("serve")?;
    serve.arg("--memory=64M").env("ROWBACK_PASSWORD", Served::PASSWORD).env("TMPDIR", folder.path());
    let served = Served::start(&mut serve)?;
    let pairs = format!("(SELECT id, CONCAT(wide, id) AS wide FROM ({WIDE} 100) AS pairs) AS pairs");
    let mut sessions = Vec::new();
    for (sql, expected) in [
        (format!("SELECT COUNT(*), MAX(n) FROM (SELECT COUNT(*) AS n FROM {pairs} GROUP BY wide) AS g"), "200000 1"),
        (format!("SELECT MAX(n) FROM (SELECT ROW_NUMBER() OVER (ORDER BY wide) AS n FROM {pairs}) AS s"), "200000"),
    ] {
        // A session makes a folder when it first spills, and keeps it.
        let mut connection = connect(&served.url()).await?;
        expect(&mut connection, &[("SELECT COUNT(DISTINCT name) FROM d.t", "2000")]).await?;
        let before = fs::read_dir(&folder)?.count();
        expect(&mut connection, &[(&sql, expected)]).await?;
        ensure!(fs::read_dir(&folder)?.count() > before, "{sql} did not spill");
        sessions.push(connection);
    }
    Ok(())
}

#[tokio::test]
async fn a_hundred_clients_get_right_answers_while_one_query_spills_and_one_fails_alone() -> Result<()> {
    let archive = names()?;
    let served = archive.serve(&["--memory=64M"])?;
    let (mut sorter, mut hog, mut clients) =
        (connect(&served.url()).await?, connect(&served.url()).await?, JoinSet::new());
    for number in 0..100 {
        let mut connection = connect(&served.url()).await?;
        clients.spawn(async move {
            let by_key = (format!("SELECT name FROM d.t WHERE id = {number}"), format!("name {number}"));
            let joined = format!("SELECT a.id % 2, COUNT(*) FROM d.t a JOIN d.t b USING (name) WHERE a.id < {number} * 2 + 2 GROUP BY 1 ORDER BY 1");
            expect(&mut connection, &[(&by_key.0, &by_key.1), (&joined, &format!("0 {0}, 1 {0}", number + 1))]).await
        });
    }
    let sorting = sorter.query_fold(
        format!("{WIDE} 100 ORDER BY 1 DESC"),
        (0, u64::MAX),
        |(count, last), (id, _): (u64, Vec<u8>)| (count + u64::from(id < last), id),
    );
    let hogging =
        format!("SELECT COUNT(DISTINCT id, wide), GROUP_CONCAT(wide ORDER BY id) FROM ({WIDE} 2000) AS pairs");
    let (sorted, hogged) = tokio::join!(sorting, text(&mut hog, &hogging));
    ensure!(refusal(hogged)?.0 == 1037 && sorted?.0 == ROWS * 100);
    clients.join_all().await.into_iter().collect::<Result<()>>()?;
    expect(&mut hog, &[("SELECT COUNT(*) FROM d.t", "2000")]).await
}
