//! Compaction and the index change no answer, whatever else is running.

use std::process::Stdio;
use std::{fs, thread};

use anyhow::{Result, anyhow};
use rowback_tests::{Archive, Background, Base, Server, Session};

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
