//! Snapshots of a live server: exact at once when it is idle, and once the log anchors them when it is not.

use std::process::Stdio;
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use rowback_tests::{
    Answer, Archive, Background, Flavor, Install, Moment, Position, Run, Server, Session, Settings, Tool, leave_out,
};
use tempfile::TempDir;

use crate::differential::on_each_server;

const SIZES: [&str; 3] = ["--tables=2", "--table-size=3000", "--rand-seed=1"];
const TOTALS: &str = "SELECT COUNT(*), SUM(a.k), SUM(b.k) FROM sbtest.sbtest1 a JOIN sbtest.sbtest2 b ON a.id = b.id";

#[test]
fn a_snapshot_of_an_idle_server_is_exact_at_once_and_writes_nothing() -> Result<()> {
    on_each_server(&Settings::default(), |server| {
        server.run(
            "CREATE DATABASE d; USE d;
             CREATE TABLE keyed (id INT PRIMARY KEY); CREATE TABLE keyless (v INT); CREATE TABLE vacant (v INT);
             INSERT INTO keyed VALUES (1), (2); INSERT INTO keyless VALUES (1), (1);
             CREATE USER reader@localhost IDENTIFIED BY 'p@ss-word';
             GRANT SELECT, REPLICATION CLIENT, REPLICATION SLAVE ON *.* TO reader@localhost;",
        )?;
        let moment = Moment { time: None, ..Moment::note(server)? };
        // These are all the grants that managed clouds give.
        let url = server.url().replace("root@", "reader:p%40ss-word@");
        let archive = Archive::new()?;
        let outcome = archive.command("snapshot")?.args(["--source", &url]).succeed()?;
        assert!(!(outcome.text() + &outcome.stderr).contains("ss-word"), "the password was printed");
        assert_eq!(server.position()?, moment.position);
        archive.assert_holds(&[moment])
    })
}

#[test]
fn a_snapshot_takes_only_the_tables_named() -> Result<()> {
    let server = Server::start()?;
    server.run(
        "CREATE DATABASE d; CREATE TABLE d.wanted (v INT); CREATE TABLE d.spare (v INT);
         INSERT INTO d.wanted VALUES (1)",
    )?;
    let archive = Archive::new()?;
    archive.command("snapshot")?.args(["--source", &server.url(), "--table", "d.want*"]).succeed()?;
    assert_eq!(archive.text("SELECT * FROM d.wanted")?, "1");
    assert_ne!(archive.sql("SELECT * FROM d.spare")?.status, 0);

    let denied = server.url().replace("root@", "root:wrong-word@");
    let outcome = archive.command("snapshot")?.args(["--source", &denied]).outcome()?.ends(1, &["denied"])?;
    assert!(!outcome.stderr.contains("wrong-word"), "the password was printed");
    Ok(())
}

#[test]
fn a_snapshot_under_load_is_anchored_by_the_log() -> Result<()> {
    on_each_server(&Settings::default(), assert_anchored)
}

#[test]
fn a_snapshot_under_load_is_anchored_by_the_log_without_gtids() -> Result<()> {
    on_each_server(&Settings { without_gtids: true, ..Settings::default() }, assert_anchored)
}

/// The server cannot be asked about points under load, so an archive of the whole log stands in for it there.
fn assert_anchored(server: &Server) -> Result<()> {
    server.run("CREATE DATABASE sbtest")?;
    server.sysbench().args(SIZES).arg("prepare").succeed()?;
    server.rotate()?;
    let archive = Archive::new()?;
    let (start, end) = under_load(server, || archive.snapshot(server).map(drop))?;
    let last = Moment { time: None, ..Moment::note(server)? };
    let folder = TempDir::new()?;
    let logs = server.copy_logs(folder.path())?;
    let whole_log = Archive::of(&logs)?;
    whole_log.assert_holds(std::slice::from_ref(&last))?;

    let around = commits(server, &start, &end)?;
    let totals_at = |points: &[Position]| -> Vec<String> {
        points.iter().map(|point| format!("SET rowback_as_of = '{point}'; {TOTALS}")).collect()
    };
    let unanchored = archive.answers(&[TOTALS.to_owned()])?.remove(0);
    if matches!(unanchored, Answer::Rows(_)) {
        assert!(whole_log.answers(&totals_at(&around))?.contains(&unanchored), "no commit left {unanchored:?}");
    }

    archive.ingest(&logs[1..])?.success()?;
    let sample: Vec<Position> = around.iter().rev().step_by(around.len().div_ceil(8)).cloned().collect();
    let queries = totals_at(&sample);
    let truths = whole_log.answers(&queries)?;
    for compacted in [false, true] {
        if compacted {
            archive.compact(1000)?;
        }
        archive.assert_holds(std::slice::from_ref(&last))?;
        for ((point, answer), truth) in sample.iter().zip(archive.answers(&queries)?).zip(&truths) {
            let may_be_unknown = point.offset < end.offset && matches!(answer, Answer::Refused(_));
            assert!(may_be_unknown || answer == *truth, "at {point}: {answer:?} in place of {truth:?}");
        }
    }
    Ok(())
}

/// Runs `job` while sysbench writes, and returns the log's positions before and after it.
fn under_load(server: &Server, job: impl FnOnce() -> Result<()>) -> Result<(Position, Position)> {
    let idle = server.position()?;
    let mut sysbench = server.sysbench();
    let load =
        Background(sysbench.args(SIZES).args(["--threads=4", "--rate=1000", "run"]).stdout(Stdio::null()).spawn()?);
    wait_until(|| Ok(server.position()? != idle))?;
    let start = server.position()?;
    job()?;
    let end = server.position()?;
    wait_until(|| Ok(server.position()? != end))?;
    drop(load);
    wait_until(|| {
        Ok(server.run("SELECT COUNT(*) FROM information_schema.processlist WHERE db = 'sbtest'")?.text() == "0")
    })?;
    Ok((start, end))
}

/// `start`, and the end of each commit after it up to `end`.
fn commits(server: &Server, start: &Position, end: &Position) -> Result<Vec<Position>> {
    let events = server.run(format!("SHOW BINLOG EVENTS IN '{}' FROM {}", start.file, start.offset))?.text();
    let mut commits = vec![start.clone()];
    for event in events.lines() {
        if let [_, _, "Xid", _, offset, ..] = event.split('\t').collect::<Vec<_>>()[..] {
            commits.push(Position { file: start.file.clone(), offset: offset.parse()? });
        }
    }
    commits.retain(|commit| commit.offset <= end.offset);
    Ok(commits)
}

fn wait_until(condition: impl Fn() -> Result<bool>) -> Result<()> {
    let mut tries = 0;
    while !condition()? {
        tries += 1;
        ensure!(tries < 3000, "sysbench is stuck");
        thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}

#[test]
fn a_snapshot_of_mariadb_is_exact_at_once_if_its_log_moved_with_no_commit() -> Result<()> {
    let Some(install) = Install::selected()?.iter().find(|install| install.flavor == Flavor::Mariadb) else {
        leave_out("a snapshot across a rotation", "it needs mariadb");
        return Ok(());
    };
    let server = Server::start_with(install, &Settings::default())?;
    server.run("CREATE DATABASE d; CREATE TABLE d.t (v INT); INSERT INTO d.t VALUES (1)")?;
    let mut holder = Session::open(server.connect(Tool::Client).args(["--batch", "--unbuffered", "-N"]))?;
    holder.row("LOCK TABLES d.t WRITE; SELECT 1")?;
    let archive = Archive::new()?;
    let mut snapshot = Background(archive.command("snapshot")?.args(["--source", &server.url()]).spawn()?);
    let waiting = "SELECT COUNT(*) FROM information_schema.processlist WHERE state LIKE 'Waiting for table%'";
    while server.run(waiting)?.text() == "0" {
        assert_eq!(snapshot.0.try_wait()?, None, "the snapshot did not wait for the lock");
    }
    server.rotate()?;
    drop(holder);
    assert!(snapshot.0.wait()?.success());
    assert_eq!(archive.text("SELECT * FROM d.t")?, "1");
    Ok(())
}
