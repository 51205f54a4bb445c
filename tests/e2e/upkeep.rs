//! Compaction and the index change no answer, whatever else is running.

use std::process::Stdio;
use std::{fs, thread};

use anyhow::{Result, anyhow};
use rowback_tests::{Archive, Background, Base, History, Run, Server, Session};

use crate::workloads;

const FILES: &str = "SELECT COUNT(*) FROM rowback.files";

#[test]
fn deleting_the_index_loses_nothing() -> Result<()> {
    let recording = workloads::churn(&Server::start()?, 2)?;
    let (first, rest) = recording.logs.split_at(2);
    let archive = Archive::of(first)?;
    fs::remove_dir_all(archive.cache_dir())?;
    archive.ingest(rest)?.success()?;
    fs::remove_dir_all(archive.cache_dir())?;
    archive.assert_holds(&recording.moments)?;
    archive.compact(16)?;
    fs::remove_dir_all(archive.cache_dir())?;
    archive.assert_holds(&recording.moments)
}

#[test]
fn ingests_do_not_pile_up_runs_without_end() -> Result<()> {
    let server = Server::start()?;
    let mut history = History::of(&server)?;
    server.run("CREATE DATABASE d; CREATE TABLE d.t (id INT PRIMARY KEY, v INT); FLUSH BINARY LOGS")?;
    history.take_base()?;
    history.play("INSERT INTO d.t VALUES (1, 0), (2, 0), (3, 0), (4, 0), (5, 0); FLUSH BINARY LOGS")?;
    for _ in 0..36 {
        history.play("UPDATE d.t SET v = v + id WHERE id <> 3; FLUSH BINARY LOGS")?;
    }
    let recording = history.finish()?;
    let (first, rest) = recording.logs.split_at(2);
    let archive = Archive::of(first)?;
    archive.compact(2)?;
    rest.iter().try_for_each(|log| archive.ingest(&[log])?.success().map(drop))?;
    // The first 33 have become three.
    assert_eq!(archive.text(&format!("{FILES} WHERE kind = 'run'"))?, "6");
    archive.assert_holds(&recording.moments)
}

#[test]
fn an_index_is_not_mistaken_for_that_of_a_new_archive_in_the_same_place() -> Result<()> {
    let archive = crate::demo::archive()?;
    assert_eq!(archive.text("SELECT COUNT(*) FROM shop.customers")?, "7");
    fs::remove_dir_all(archive.path())?;
    archive.ingest(&[crate::demo::dump()])?.success()?;
    assert_eq!(archive.text("SELECT COUNT(*) FROM shop.customers")?, "6");
    Ok(())
}

#[test]
fn compacting_after_each_file_splits_tiles_and_changes_no_answer() -> Result<()> {
    let recording = workloads::churn(&Server::start()?, 3)?;
    let mut files = Vec::<u32>::new();
    for tile_rows in [16, 1_000_000] {
        let archive = Archive::new()?;
        for log in &recording.logs {
            archive.ingest(&[log])?.success()?;
            archive.compact(tile_rows)?;
        }
        archive.assert_holds(&recording.moments)?;
        files.push(archive.text(FILES)?.parse()?);
    }
    assert!(files[0] > files[1], "small tiles did not split: {files:?} files");
    Ok(())
}

#[test]
fn answers_hold_while_another_process_compacts() -> Result<()> {
    let recording = workloads::sysbench(&Server::start()?)?;
    let (archive, moments) = (recording.archive(Base::Dump)?, recording.moments_from(Base::Dump));
    let total = format!("SELECT COUNT(*), SUM(k) FROM sbtest.sbtest1 AS OF POSITION '{}'", moments[2].position);
    let mut reader = Session::open(archive.sql_command()?.arg("-N"))?;
    let before = reader.row(&total)?;

    let mut compact = Background(archive.command("compact")?.arg("--tile-rows=20").stdout(Stdio::null()).spawn()?);
    let status = loop {
        // One more round follows the end, for a reader that was open all along.
        let ended = compact.0.try_wait()?;
        assert_eq!(reader.row(&total)?, before);
        archive.assert_holds(&moments[1..3])?;
        if let Some(status) = ended {
            break status;
        }
    };
    assert!(status.success(), "compact: {status}");
    archive.assert_holds(moments)
}

#[test]
fn writers_that_race_all_succeed() -> Result<()> {
    let recording = workloads::sysbench(&Server::start()?)?;
    let (first, rest) = recording.logs.split_at(3);
    let archive = Archive::of(first)?;
    thread::scope(|scope| {
        let compact = || archive.compact(50);
        let writers = [scope.spawn(compact), scope.spawn(|| archive.ingest(rest)?.success()), scope.spawn(compact)];
        writers.into_iter().try_for_each(|writer| writer.join().map_err(|_| anyhow!("a writer panicked"))?.map(drop))
    })?;
    archive.assert_holds(&recording.moments)
}

#[test]
fn a_damaged_object_or_a_missing_entry_is_an_error_and_never_an_answer() -> Result<()> {
    let (server, archive) = (Server::start()?, Archive::new()?);
    server.run(
        "CREATE DATABASE d; USE d; CREATE TABLE t (id INT PRIMARY KEY, v DOUBLE);
         INSERT INTO t WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000)
           SELECT i, RAND(i) FROM n",
    )?;
    for _ in 0..3 {
        archive.snapshot(&server)?;
    }
    let (tile, size) = archive.objects()?.into_iter().max_by_key(|(_, size)| *size).ok_or(anyhow!("no object"))?;
    for offset in [size / 2, size - 100] {
        let copy = archive.copy()?;
        let mut bytes = fs::read(copy.path().join(&tile))?;
        bytes[offset as usize] ^= 1;
        fs::write(copy.path().join(&tile), bytes)?;
        copy.sql("SELECT SUM(v) FROM d.t")?.ends(1, &[&tile.to_string_lossy(), "checksum"])?;
    }
    let copy = archive.copy()?;
    fs::remove_file(copy.path().join("manifest/00000000000000000002.entry"))?;
    copy.sql("SELECT COUNT(*) FROM d.t")?.ends(1, &["00002.entry is missing"]).map(drop)
}

#[test]
fn old_objects_are_deleted_by_a_process_that_has_nothing_else_to_write() -> Result<()> {
    let demo = rowback_tests::repository().join("tools/demo");
    let archive = Archive::of(&["shop.sql", "binlog.000002"].map(|name| demo.join(name)))?;
    archive.command("compact")?.succeed()?;
    // This leaves the index with no write-ahead log, so the next process opens it for reading.
    archive.command("status")?.succeed()?;
    let before = archive.objects()?;
    archive.command("compact")?.arg("--grace=0s").succeed()?;
    assert!(before.keys().any(|object| !archive.path().join(object).exists()));
    Ok(())
}
