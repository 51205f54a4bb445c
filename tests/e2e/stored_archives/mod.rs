//! The archives in tests/stored, which earlier builds wrote, still open and give their servers' answers.

mod contents;
mod expected;
mod record;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rowback_tests::{Archive, Run, repository};

use expected::Expected;

/// The format version that the program writes.
const VERSION: u32 = 1;

fn of_version(version: u32) -> PathBuf {
    repository().join(format!("tests/stored/format-{version}"))
}

fn listing(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).with_context(|| folder.display().to_string())?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

/// A copy, with no index.
fn open(stored: &Path) -> Result<Archive> {
    let archive = Archive::new()?;
    Command::new("cp").arg("-R").arg(stored.join("archive")).arg(archive.path()).succeed()?;
    Ok(archive)
}

fn assert_unchanged(name: &str) -> Result<()> {
    for version in 1..=VERSION {
        let stored = of_version(version).join(name);
        let (archive, expected) = (open(&stored)?, Expected::read(&stored)?);
        expected.assert_of(&archive).context("as it was stored")?;
        let before = archive.objects()?;
        archive.command("compact")?.args(["--tile-rows=3", "--grace=0s"]).succeed()?;
        ensure!(archive.objects()? != before, "there was nothing to compact");
        expected.assert_of(&archive.copy()?).context("after compaction")?;
    }
    Ok(())
}

#[test]
fn a_followed_mysql_gives_the_recorded_answers() -> Result<()> {
    assert_unchanged("mysql")
}

#[test]
fn an_ingested_mariadb_gives_the_recorded_answers() -> Result<()> {
    assert_unchanged("mariadb")
}

#[test]
fn shards_give_the_recorded_answers() -> Result<()> {
    assert_unchanged("shards")
}

#[test]
fn an_archive_whose_follower_is_long_gone_fails_the_check() -> Result<()> {
    let archive = open(&of_version(VERSION).join("mysql"))?;
    archive.command("status")?.arg("--check").outcome()?.ends(1, &["behind, where 15m is allowed"]).map(drop)
}

/// Has `make_newer` write the next version into an archive, and requires that every command refuses it.
fn assert_refused(make_newer: impl Fn(&Path) -> Result<PathBuf>) -> Result<()> {
    let (archive, elsewhere) = (open(&of_version(VERSION).join("mysql"))?, tempfile::tempdir()?);
    let newer = make_newer(&archive.path())?;
    let refusal = format!(
        "{} has format version {}, and this Rowback reads version {VERSION}",
        newer.strip_prefix(archive.path())?.display(),
        VERSION + 1
    );
    let (before, dump) = (archive.objects()?, repository().join("tools/demo/shop.sql").display().to_string());
    let commands: [&[&str]; 8] = [
        &["status"],
        &["sql", "SELECT * FROM d.orders"],
        &["export", "--format=csv", "--out=out"],
        &["binlog", "--out=out"],
        &["ingest", "--source-name=other", &dump],
        &["compact", "--grace=0s"],
        &["expire", "--older-than=0s", "--yes"],
        &["bin", "purge", "d.coupons", "--yes"],
    ];
    for words in commands {
        let outcome = archive.command(words[0])?.args(&words[1..]).current_dir(&elsewhere).outcome()?;
        ensure!(outcome.ends(1, &[&refusal])?.stdout.is_empty(), "{words:?} printed a result");
        ensure!(archive.objects()? == before && listing(elsewhere.path())?.is_empty(), "{words:?} wrote something");
    }
    Ok(())
}

fn raise_version(object: &Path) -> Result<()> {
    let bytes = fs::read(object)?;
    let rest = bytes.strip_prefix(format!("rowback {VERSION} ").as_bytes()).context("it has another header")?;
    Ok(fs::write(object, [format!("rowback {} ", VERSION + 1).as_bytes(), rest].concat())?)
}

#[test]
fn an_entry_of_a_newer_version_is_refused_by_name_and_nothing_is_written() -> Result<()> {
    assert_refused(|archive| {
        let last = listing(&archive.join("manifest"))?.pop().context("no entry")?;
        raise_version(&last).map(|()| last)
    })
}

#[test]
fn a_checkpoint_of_a_newer_version_is_refused_by_name_and_nothing_is_written() -> Result<()> {
    assert_refused(|archive| {
        let last = listing(&archive.join("checkpoints"))?.pop().context("no checkpoint")?;
        raise_version(&last).map(|()| last)
    })
}
