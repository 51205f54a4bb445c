//! `rowback status`: how far back, how fresh, and what is missing.

use std::process::Command;

use anyhow::Result;
use rowback_tests::{Archive, Run};

use crate::shop::Shop;

#[test]
fn status_names_the_tables_the_log_and_a_gap() -> Result<()> {
    let shop = Shop::record()?;
    let logs = shop.recording.logs_from_base();
    let archive = Archive::of(&[&shop.recording.dump, &logs[0], &logs[2]])?;
    for format in [&[][..], &["--format=json"]] {
        let report = archive.command("status")?.args(format).succeed()?.text();
        for part in ["orders", "customers", "binlog.000003", "binlog.000004"] {
            assert!(report.contains(part), "status {format:?} does not name {part}:\n{report}");
        }
    }

    archive.ingest(&logs[1..2])?.success()?;
    let report = archive.command("status")?.arg("--format=json").succeed()?.text();
    assert!(serde_json::from_str::<serde_json::Value>(&report)?.is_object(), "{report}");
    let report = archive.command("status")?.succeed()?.text();
    assert!(!report.contains("binlog.000003"), "the gap is filled, yet still shown:\n{report}");
    Ok(())
}

#[test]
fn reading_a_place_with_no_archive_fails_and_creates_nothing() -> Result<()> {
    let nowhere = Archive::new()?;
    let place = nowhere.path().display().to_string();
    nowhere.command("status")?.outcome()?.ends(1, &[&place])?;
    nowhere.sql("SELECT * FROM shop.orders")?.ends(1, &[&place])?;
    assert!(!nowhere.path().exists());
    Ok(())
}

#[test]
fn wrong_usage_has_exit_status_2() -> Result<()> {
    let archive = Archive::new()?;
    archive.command("status")?.arg("--no-such-flag").outcome()?.ends(2, &["--no-such-flag"])?;
    archive.command("ingest")?.outcome()?.ends(2, &[])?;
    archive.command("sql")?.args(["--format=xml", "SELECT 1"]).outcome()?.ends(2, &["xml"]).map(drop)
}

#[test]
fn what_is_written_of_the_rows_is_private() -> Result<()> {
    let (archive, folder) = (crate::demo::archive()?, tempfile::tempdir()?);
    for format in ["parquet", "csv", "sql"] {
        archive.command("export")?.args(["--format", format, "--out", format]).current_dir(&folder).succeed()?;
    }
    let modes = Command::new("find").arg(folder.path()).args(["-type", "f", "-printf", "%m\n"]).succeed()?.text();
    assert!(modes.lines().count() > 2 && modes.lines().all(|mode| mode == "600"), "{modes}");
    Ok(())
}
