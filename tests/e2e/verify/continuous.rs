//! Comparing for ever, alone and inside a follower.

use std::path::Path;

use anyhow::{Context, Result};
use rowback_tests::{Archive, Follower, Server, http_get};

use super::{UNLOGGED, numbered};

fn start(archive: &Archive, server: &Server, flags: &[&str]) -> Result<Follower> {
    Follower::start(archive.command("verify")?.args(["--source", &server.url(), "--continuous"]).args(flags))
}

fn has_noted_a_place(folder: &Path) -> bool {
    let mut entries = folder.read_dir().into_iter().flatten().flatten();
    entries.any(|entry| entry.file_name().to_string_lossy().starts_with("verify-") || has_noted_a_place(&entry.path()))
}

#[test]
fn it_gives_way_to_a_busy_server_and_resumes_where_it_stopped() -> Result<()> {
    let server = Server::start()?;
    let archive = numbered(&server)?;
    let mut waiting = start(&archive, &server, &["--max-load=0"])?;
    waiting.says("the server is busy")?;
    assert!(!waiting.stop()?.contains("whole pass"));

    server.run(format!("{UNLOGGED} UPDATE t SET v = -1 WHERE id IN (1500, 9999)"))?;
    let mut slow = start(&archive, &server, &["--max-rate=40K"])?;
    slow.says("`id` = 1500")?;
    assert!(!slow.stop()?.contains("= 9999"));
    let mut resumed = start(&archive, &server, &[])?;
    resumed.says("whole pass")?;
    let log = resumed.stop()?;
    assert!(
        log.contains("goes on where it stopped") && log.contains("is_inside=true") && log.contains("= 9999"),
        "{log}"
    );
    assert_eq!(archive.text("SELECT COUNT(*) FROM rowback.syncpoints WHERE verified_at IS NOT NULL")?, "0");
    Ok(())
}

#[test]
fn a_table_that_was_begun_without_a_column_gets_no_whole_syncpoint_after_a_restart() -> Result<()> {
    let server = Server::start()?;
    let archive = numbered(&server)?;
    server.run(format!("{UNLOGGED} UPDATE t SET v = -1 WHERE id = 5; ANALYZE TABLE t"))?;
    let mut partial = start(&archive, &server, &["--ignore-column=v", "--max-rate=40K"])?;
    partial.until("it has noted its place", |_| Ok(has_noted_a_place(&archive.cache_dir())))?;
    partial.stop()?;
    let mut whole = start(&archive, &server, &[])?;
    whole.says("whole pass")?;
    assert!(whole.stop()?.contains("is_inside=true"));
    assert_eq!(archive.text("SELECT COUNT(*) FROM rowback.syncpoints WHERE verified_at IS NOT NULL")?, "0");
    Ok(())
}

#[test]
fn a_follower_finds_and_mends_drift_by_itself() -> Result<()> {
    let server = Server::start()?;
    let archive = numbered(&server)?;
    server.run(format!("{UNLOGGED} UPDATE t SET v = -1 WHERE id = 4321"))?;
    let mut follower = archive.follow(&server.url(), &["--verify", "--metrics=0"])?;
    follower.says("read the suspect ranges")?;
    let log = follower.log();
    let port =
        log.split("address=127.0.0.1:").nth(1).and_then(|rest| rest.lines().next()).context("no port")?.parse()?;
    follower
        .until("a syncpoint shows", |_| Ok(http_get(port, "/metrics")?.1.contains("rowback_syncpoint_age_seconds{")))?;
    let page = http_get(port, "/metrics")?.1;
    assert!(
        page.lines().any(|line| line.starts_with("rowback_verify_differences_total") && line.ends_with(" 1")),
        "{page}"
    );
    assert_eq!(archive.text("SELECT id FROM d.t WHERE v < 0")?, "4321");
    assert_eq!(
        archive.text("SELECT DISTINCT row_count FROM rowback.syncpoints WHERE verified_at IS NOT NULL")?,
        "10000"
    );
    follower.stop().map(drop)
}
