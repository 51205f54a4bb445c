//! Expiry, collection and checking, by command and by a follower.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rowback_tests::{Archive, Follower, Moment, Run, Server, Session, Tool, eventually};

use super::{SMALL, assert_equal, bank, following_small};

fn number(archive: &Archive, sql: &str) -> Result<u64> {
    Ok(archive.text(sql)?.parse()?)
}

#[test]
fn expiry_asks_first_keeps_every_later_point_and_leaves_nothing_of_the_earlier() -> Result<()> {
    let server = Server::start()?;
    let (archive, mut follower, oldest) = following_small(&server, &server.url(), &[])?;
    server.run(
        "CREATE TABLE d.gone (word TEXT); INSERT INTO d.gone VALUES ('bygone'); DROP TABLE d.gone;
         CREATE TABLE d.words (id INT PRIMARY KEY, word TEXT); INSERT INTO d.words VALUES (1, 'bygone'), (2, 'stays');
         UPDATE d.words SET word = 'new' WHERE id = 1; FLUSH BINARY LOGS; UPDATE d.t SET v = v + 1",
    )?;
    let mut moments = vec![follower.catches_up(&archive, &server)?];
    std::thread::sleep(Duration::from_millis(1100));
    let horizon = Instant::now();
    std::thread::sleep(Duration::from_millis(2000));
    for script in ["DELETE FROM d.t WHERE id = 1", "FLUSH BINARY LOGS; TRUNCATE d.words"] {
        server.run(script)?;
        moments.push(follower.catches_up(&archive, &server)?);
    }
    let expire = |flags: &[&str], answer: &str| {
        let age = format!("--older-than={}ms", horizon.elapsed().as_millis());
        archive.command("expire")?.args([&age, "--grace=0s"]).args(flags).feed(answer.as_bytes())
    };
    assert!(expire(&["--dry-run"], "")?.success()?.text().contains("1 table dropped"));
    expire(&[], "no\n")?.ends(1, &["not confirmed"])?;
    archive.assert_holds(std::slice::from_ref(&oldest))?;
    expire(&[], "y\n")?.success()?;

    archive.assert_holds(&moments)?;
    archive
        .sql(&format!("SELECT * FROM d.t AS OF POSITION '{}'", oldest.position))?
        .ends(Archive::REFUSED, &["expired"])?;
    let statement = format!("--as-of={}/1", oldest.position);
    archive.sql_command()?.args([&statement, "TABLE d.t"]).outcome()?.ends(Archive::REFUSED, &["expired"])?;
    assert_eq!(archive.text("SELECT v FROM d.t FOR SYSTEM_TIME ALL ORDER BY v")?, "11\n21");
    server.run("INSERT INTO d.t VALUES (5, 50)")?;
    archive.from_elsewhere()?.assert_holds(&[follower.catches_up(&archive, &server)?])?;
    follower.stop()?;
    archive.command("compact")?.arg("--grace=0s").succeed()?;
    // Columns this small are not compressed.
    let has = |word: &[u8]| -> Result<bool> {
        let contents = archive
            .objects()?
            .into_keys()
            .map(|object| fs::read(archive.path().join(object)))
            .collect::<Result<Vec<_>, _>>()?;
        Ok(contents.iter().any(|bytes| bytes.windows(word.len()).any(|text| text == word)))
    };
    assert!(has(b"stays")? && !has(b"bygone")?);
    Ok(())
}

#[test]
fn the_raw_logs_age_is_remembered_and_an_age_that_could_be_months_is_refused() -> Result<()> {
    let (server, archive) = (Server::start()?, Archive::new()?);
    server.run(SMALL)?;
    let first = server.position()?.file;
    let kept = format!("SELECT COUNT(*) FROM rowback.files WHERE kind = 'raw_log' AND from_position LIKE '{first}%'");
    archive.follow_once(&server.url(), &["--retain=6m"])?.ends(2, &["6min", "6months"])?;
    archive.follow_once(&server.url(), &["--raw-retain=0s"])?.success()?;
    assert!(number(&archive, &kept)? > 0);
    server.rotate()?;
    let mut follower = archive.follow(&server.url(), &[])?;
    follower.until("the first file is released", |_| Ok(number(&archive, &kept)? == 0))
}

#[test]
fn a_follower_merges_expires_and_collects_while_it_is_read() -> Result<()> {
    let (server, archive) = (Server::start()?, Archive::new()?);
    bank::open(&server)?;
    let mut follower = archive.follow(&server.url(), &["--retain=8s", "--raw-retain=1s", "--grace=1s"])?;
    let first = follower.catches_up(&archive, &server)?;
    let load = bank::Load::on(&server);
    let raw_from = "SELECT COUNT(*) FROM rowback.files WHERE kind = 'raw_log' AND from_position LIKE";
    follower.until("upkeep has done its work", |_| {
        server.rotate().and_then(|()| bank::audit_latest(&archive))?;
        let is_expired = archive
            .sql(&format!("SELECT * FROM bank.ledger AS OF POSITION '{}'", first.position))?
            .stderr
            .contains("expired");
        Ok(is_expired && number(&archive, &format!("{raw_from} '{}%'", first.position.file))? == 0)
    })?;
    drop(load);
    let last = follower.catches_up(&archive, &server)?;
    follower.until("spare objects are deleted", |_| {
        let stored = archive
            .objects()
            .unwrap_or_default()
            .into_keys()
            .filter(|path| !path.starts_with("manifest") && !path.starts_with("checkpoints"));
        Ok(stored.count() as u64 == number(&archive, "SELECT COUNT(DISTINCT object) FROM rowback.files")?)
    })?;
    assert!(!follower.stop()?.contains("upkeep failed"));
    archive.from_elsewhere()?.assert_holds(&[last])
}

/// A checkpoint is due after 128 entries, and each source makes only two or three a second.
#[test]
fn a_follower_merges_runs_folds_them_into_tiles_and_writes_checkpoints() -> Result<()> {
    let (server, archive) = (Server::start()?, Archive::new()?);
    server.run("CREATE DATABASE d; CREATE TABLE d.ticks (id INT AUTO_INCREMENT PRIMARY KEY)")?;
    let sources = (0..8).flat_map(|number| ["--source".into(), format!("s{number}={}", server.url())]);
    let mut follower = Follower::start(archive.command("follow")?.args(sources))?;
    let ask = |reader: &Archive, sql: &str| reader.sql_command()?.args(["-N", "--source-name=s0", sql]).outcome();
    let runs = || ask(&archive, "SELECT object, byte_offset FROM rowback.files WHERE kind = 'run'");
    let mut writer = Session::open(server.connect(Tool::Client).args(["--batch", "-N", "--unbuffered"]))?;
    let mut tick = || writer.row(&("INSERT INTO d.ticks VALUES (); DO SLEEP(0.1);".repeat(5) + "SELECT 1"));
    follower.until("there is a run", |_| Ok(!tick().and_then(|_| runs())?.text().is_empty()))?;
    let early = runs()?.success()?.text();
    follower.until("the early runs are replaced", |_| {
        let late = tick().and_then(|_| runs())?.success()?.text();
        Ok(early.lines().all(|run| !late.contains(run)))
    })?;
    follower.until("there is a checkpoint", |_| {
        tick()?;
        Ok(archive.objects().unwrap_or_default().keys().any(|path| path.starts_with("checkpoints")))
    })?;
    // So many rows are folded at once.
    let many = "information_schema.collations";
    server.run(format!("INSERT INTO d.ticks SELECT NULL FROM {many} a, {many} b LIMIT 21000"))?;
    let folded = "SELECT MAX(row_count) >= 21000 FROM rowback.files WHERE kind = 'tile'";
    follower.until("they are in a tile", |_| Ok(ask(&archive, folded)?.text() == "1"))?;
    assert!(!follower.stop()?.contains("upkeep failed"));
    let totals = "SELECT COUNT(*), SUM(id) FROM d.ticks";
    assert_eq!(ask(&archive.from_elsewhere()?, totals)?.success()?.text(), server.run(totals)?.text());
    Ok(())
}

#[test]
fn check_names_the_table_and_the_times_of_each_damaged_object() -> Result<()> {
    let server = Server::start()?;
    let (archive, follower, Moment { position, .. }) = following_small(&server, &server.url(), &[])?;
    follower.stop()?;
    assert!(archive.command("check")?.succeed()?.text().contains("all are sound"));
    let object = |kind: &str| archive.text(&format!("SELECT object FROM rowback.files WHERE kind = '{kind}' LIMIT 1"));
    let (tile, raw) = (archive.path().join(object("tile")?), object("raw_log")?);
    let mut bytes = fs::read(&tile)?;
    *bytes.get_mut(9).context("an empty tile")? ^= 1;
    fs::write(tile, bytes)?;
    fs::remove_file(archive.path().join(&raw))?;
    let report = archive.command("check")?.outcome()?.ends(1, &["damaged"])?.text();
    for expected in ["fails its checksum", &format!("affects d.t from {}", position.file), &format!("{raw} is missing")]
    {
        assert!(report.contains(expected), "no {expected:?} in\n{report}");
    }
    Ok(())
}

#[test]
fn a_damaged_log_does_not_stop_the_follower() -> Result<()> {
    let (server, archive) = (Server::start()?, Archive::new()?);
    for script in [SMALL, "FLUSH BINARY LOGS; UPDATE d.t SET v = 1", "FLUSH BINARY LOGS; UPDATE d.t SET v = 2"] {
        server.run(script)?;
        archive.follow_once(&server.url(), &[])?.success()?;
    }
    let files =
        archive.text("SELECT object, byte_offset FROM rowback.files WHERE kind IN ('commit_log', 'raw_log')")?;
    server.run("UPDATE d.t SET v = 3")?;
    assert!(files.lines().count() >= 6, "{files}");
    for (object, offset) in files.lines().filter_map(|line| line.split_once('\t')) {
        let copy = archive.copy()?;
        let mut bytes = fs::read(copy.path().join(object))?;
        bytes[offset.parse::<usize>()? + 9] ^= 1;
        fs::write(copy.path().join(object), bytes)?;
        copy.follow_once(&server.url(), &[])?.success().with_context(|| format!("{object} at {offset} of\n{files}"))?;
        assert_equal(&copy, &server)?;
    }
    Ok(())
}

#[test]
fn a_snapshot_gets_a_table_past_a_lost_object() -> Result<()> {
    let server = Server::start()?;
    let (archive, follower, _) = following_small(&server, &server.url(), &[])?;
    follower.stop()?;
    fs::remove_file(archive.path().join(archive.text("SELECT object FROM rowback.files WHERE kind = 'tile'")?))?;
    server.run("UPDATE d.t SET v = v + 1")?;
    let mut follower = archive.follow(&server.url(), &[])?;
    let latest = server.position()?.to_string();
    follower.until("it has the update", |_| Ok(archive.command("status")?.outcome()?.text().contains(&latest)))?;
    archive.snapshot(&server)?.ends(0, &["goes on from this base"])?;
    server.run("DELETE FROM d.t WHERE id = 1")?;
    archive.assert_holds(&[follower.catches_up(&archive, &server)?])
}

#[test]
fn a_follower_outlives_its_cache_and_makes_no_archive_where_one_has_gone() -> Result<()> {
    let server = Server::start()?;
    let (archive, mut follower, _) = following_small(&server, &server.url(), &[])?;
    // The index may be writing a file just then.
    eventually("the cache is deleted", || Ok(fs::remove_dir_all(archive.cache_dir()).is_ok()))?;
    server.run("FLUSH BINARY LOGS; UPDATE d.t SET v = v + 1")?;
    follower.catches_up(&archive, &server)?;
    let aside = archive.path().with_extension("aside");
    fs::rename(archive.path(), &aside)?;
    server.run("DELETE FROM d.t WHERE id = 1")?;
    follower.says("moved, deleted or unmounted")?;
    assert!(!archive.path().join("manifest").exists());
    fs::remove_dir_all(archive.path()).or_else(|error| if archive.path().exists() { Err(error) } else { Ok(()) })?;
    fs::rename(aside, archive.path())?;
    archive.assert_holds(&[follower.catches_up(&archive, &server)?])
}
