//! `rowback demo`, and the recorded files that it embeds. Nothing here needs a server.

use std::path::PathBuf;

use anyhow::Result;
use rowback_tests::{Archive, Run, repository};

#[test]
fn the_demo_shows_the_accident_and_the_moment_before_it() -> Result<()> {
    let archive = Archive::new()?;
    let story = archive.command("demo")?.succeed()?.text();
    for part in [
        "UPDATE orders SET status = 'cancelled'",
        "AS OF",
        "FOR SYSTEM_TIME ALL",
        "shipped",
        "█",
        "shop.orders: updates",
    ] {
        assert!(story.contains(part), "the demo does not show {part:?}:\n{story}");
    }
    Ok(())
}

#[test]
fn the_recorded_files_hold_the_story() -> Result<()> {
    let archive = archive()?;
    let accident = archive.text("SELECT gtid FROM rowback.statements WHERE row_count > 20")?;
    let cancelled =
        |clause| archive.text(&format!("SELECT COUNT(*) FROM shop.orders {clause} WHERE status = 'cancelled'"));
    assert_eq!(cancelled(format!("AS OF BEFORE GTID '{accident}'"))?, "1");
    assert_eq!(cancelled(format!("AS OF GTID '{accident}'"))?, "25");
    Ok(())
}

pub(crate) fn dump() -> PathBuf {
    repository().join("tools/demo/shop.sql")
}

pub(crate) fn binlog() -> PathBuf {
    repository().join("tools/demo/binlog.000002")
}

pub(crate) fn archive() -> Result<Archive> {
    Archive::of(&[dump(), binlog()])
}
