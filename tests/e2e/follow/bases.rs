//! The snapshots that a follower takes.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::Result;
use rowback_tests::{Archive, Background, Follower, Install, Proxy, Run, Server, Session, Settings, Tool, eventually};

use super::{SMALL, assert_equal, following_small, least_user, locks_taken, through};

const AS_TEXT: &str = "SET binlog_format = STATEMENT; UPDATE d.t SET v = v + 1";

#[test]
fn a_follower_that_names_no_tables_takes_those_of_the_last_one() -> Result<()> {
    let (server, archive) = (Server::start()?, Archive::new()?);
    server.run("CREATE DATABASE d; CREATE TABLE d.a (id INT PRIMARY KEY); CREATE TABLE d.b LIKE d.a")?;
    let mut id = 0;
    let mut counts_after = |flags: &[&str]| {
        id += 1;
        server.run(format!("INSERT INTO d.a VALUES ({id}); INSERT INTO d.b VALUES ({id})"))?;
        archive.follow_once(&server.url(), flags)?.success()?;
        let count = |table| archive.command("sql")?.args(["-N", &format!("SELECT COUNT(*) FROM {table}")]).outcome();
        anyhow::Ok([count("d.a")?.text(), count("d.b")?.text()])
    };
    assert_eq!(counts_after(&["--table=d.a", "--table=d.later"])?, ["1", ""]);
    assert_eq!(counts_after(&[])?, ["2", ""]);
    let mut verifying = archive.follow(&server.url(), &["--verify"])?;
    verifying.says("tables=1 not_compared=0")?;
    verifying.stop()?;
    assert_eq!(counts_after(&["--table=*.*"])?, ["3", "3"]);
    assert_eq!(counts_after(&[])?, ["4", "4"]);
    Ok(())
}

#[test]
fn a_table_that_stops_being_exact_is_read_again_unless_that_is_turned_off() -> Result<()> {
    let server = Server::start()?;
    let (archive, mut follower, _) = following_small(&server, &server.url(), &[])?;
    for accident in [
        AS_TEXT,
        "ALTER TABLE d.t ADD made DOUBLE; SET binlog_format = STATEMENT; UPDATE d.t SET made = RAND()",
        "SET sql_log_bin = 0; CREATE TABLE d.quiet (id INT PRIMARY KEY); SET sql_log_bin = 1; INSERT INTO d.quiet VALUES (1)",
    ] {
        server.run(accident)?;
        follower.catches_up(&archive, &server)?;
        assert_equal(&archive, &server)?;
    }
    assert!(follower.stop()?.contains("statement format"));
    server.run(AS_TEXT)?;
    assert!(
        archive.follow_once(&server.url(), &["--no-auto-snapshot"])?.success()?.text().contains("1 table not exact")
    );
    archive.sql("SELECT * FROM d.t")?.ends(Archive::REFUSED, &["statement format"]).map(drop)
}

#[test]
fn an_incident_is_a_gap_in_every_table_until_they_are_read_again() -> Result<()> {
    let server = Server::start()?;
    server.run("CREATE DATABASE m; CREATE TABLE m.loose (id INT PRIMARY KEY, body TEXT) ENGINE = MyISAM; CREATE TABLE m.gone (id INT)")?;
    let (archive, mut follower, _) = following_small(&server, &server.url(), &[])?;
    server.run("SET GLOBAL max_binlog_stmt_cache_size = 4096, GLOBAL binlog_stmt_cache_size = 4096; SET sql_log_bin = 0; DROP TABLE m.gone")?;
    // The rows stay, and the log has no room for them.
    assert!(server.run("INSERT INTO m.loose SELECT id, REPEAT('x', 30000) FROM d.t").is_err());
    follower.says("incident")?;
    follower.catches_up(&archive, &server)?;
    assert_equal(&archive, &server)
}

#[test]
fn a_table_with_no_key_is_read_in_a_quiet_moment_or_under_a_lock_and_never_wrongly() -> Result<()> {
    let server = Server::start()?;
    let least = least_user(&server)?;
    server.run(
        "CREATE DATABASE d; CREATE TABLE d.heap (v INT); INSERT INTO d.heap VALUES (0), (0), (0);
         DELIMITER //
         CREATE PROCEDURE d.churn() LOOP UPDATE d.heap SET v = v + 1; DO SLEEP(@pause); END LOOP //
         FLUSH BINARY LOGS //",
    )?;
    while_churning(&server, 0.05, || {
        let archive = Archive::new()?;
        Ok((archive.follow(&least, &["--no-reach-back"])?, archive))
    })?;

    // Every look for a quiet moment now lasts for several writes.
    let road = Proxy::to(server.port())?;
    road.delay_requests(Duration::from_millis(10));
    while_churning(&server, 0.002, || {
        let least = least.replace(&format!(":{}", server.port()), &format!(":{}", road.port()));
        let (_, archive) = follow_heap_until(&least, |follower| Ok(follower.log().contains("d.heap stays unknown")))?;
        archive.sql("SELECT * FROM d.heap")?.ends(Archive::REFUSED, &["d.heap"])?;

        // An open transaction keeps the lock waiting, so that it is granted to a follower that hangs.
        let mut blocker = Session::open(server.connect(Tool::Client).args(["--batch", "-N", "--unbuffered"]))?;
        blocker.row("BEGIN; UPDATE d.heap SET v = 0 WHERE FALSE; SELECT 1")?;
        let locks = locks_taken(&server)?;
        let is_locking = |_: &Follower| Ok(locks_taken(&server)? > locks);
        let (follower, archive) = follow_heap_until(&through(road.port()), is_locking)?;
        follower.signal("STOP")?;
        blocker.row("COMMIT; SELECT 1")?;
        server.run("SET lock_wait_timeout = 30; INSERT INTO d.heap VALUES (0)")?;
        follower.signal("CONT")?;
        Ok((follower, archive))
    })
}

/// Keeps writing to `d.heap` until the follower that `start` gives knows it, and then holds its archive to the server.
fn while_churning(server: &Server, pause: f64, start: impl FnOnce() -> Result<(Follower, Archive)>) -> Result<()> {
    let (mut client, churn) = (server.connect(Tool::Client), format!("SET @pause = {pause}; CALL d.churn()"));
    let mut writer = Background(client.args(["-e", &churn]).stderr(Stdio::null()).spawn()?);
    let writers = "SELECT id FROM information_schema.processlist WHERE db = 'd' OR info LIKE 'CALL%'";
    eventually("the writer has begun", || Ok(!server.run(writers)?.text().is_empty()))?;
    let (mut follower, archive) = start()?;
    follower.until("the table is known", |_| knows_heap(&archive))?;
    server.run(String::from_iter(server.run(writers)?.text().lines().map(|id| format!("KILL {id};"))))?;
    eventually("the writer has ended", || Ok(writer.0.try_wait()?.is_some()))?;
    follower.catches_up(&archive, server)?;
    assert_equal(&archive, server)
}

fn knows_heap(archive: &Archive) -> Result<bool> {
    Ok(archive.sql("SELECT * FROM d.heap")?.status == 0)
}

/// A follower that shows `sign` before it knows `d.heap`. If a stalled writer gives it a quiet moment, another is tried.
fn follow_heap_until(url: &str, sign: impl Fn(&Follower) -> Result<bool>) -> Result<(Follower, Archive)> {
    for _ in 0..5 {
        let (archive, mut is_shown) = (Archive::new()?, false);
        let mut follower = archive.follow(url, &["--no-reach-back"])?;
        follower.until("it finds no quiet moment", |follower| {
            is_shown = sign(follower)?;
            Ok(is_shown || knows_heap(&archive)?)
        })?;
        if is_shown {
            return Ok((follower, archive));
        }
    }
    anyhow::bail!("a table that is always written was found quiet every time")
}

#[test]
fn a_slow_snapshot_goes_on_after_a_crash_and_copes_with_ddl() -> Result<()> {
    let (server, archive) = (Server::start()?, Archive::new()?);
    server.run(format!("{SMALL}; CREATE DATABASE sbtest"))?;
    server.sysbench().args(["--tables=1", "--table-size=40000", "prepare"]).succeed()?;
    server.run("ANALYZE TABLE sbtest.sbtest1; CREATE TABLE d.doomed (id INT PRIMARY KEY); FLUSH BINARY LOGS")?;
    // A follower peeks at the oldest log, and what the server sends until it hangs up would count as rows read.
    server.purge_logs()?;
    let (proxy, flags) = (Proxy::to(server.port())?, ["--memory=64M", "--max-rate=700K", "--no-reach-back"]);
    let (started, mut follower) = (Instant::now(), archive.follow(&through(proxy.port()), &flags)?);
    follower.until("a good part is noted as read", |_| Ok(share_noted(&archive)? >= 0.3))?;
    drop(follower);
    server.run("UPDATE sbtest.sbtest1 SET k = k + 1 WHERE id % 1000 = 0")?;
    let read_before = proxy.returned_bytes();
    let mut follower = archive.follow(&through(proxy.port()), &flags)?;
    follower.says("taking a snapshot")?;
    std::thread::sleep(Duration::from_millis(500));
    server.run("DROP TABLE d.doomed; ALTER TABLE d.t DROP v")?;
    follower.catches_up(&archive, &server)?;
    assert!(started.elapsed() > Duration::from_secs(9), "over 7 MB at 700K a second took {:?}", started.elapsed());
    let read_again = proxy.returned_bytes() - read_before;
    assert!(read_again < 6_500_000, "{read_again} of the table's 7,900,000 bytes were read");
    assert_equal(&archive, &server)
}

/// How much of the large table a snapshot's journal lists as stored.
fn share_noted(archive: &Archive) -> Result<f64> {
    let journals = Command::new("find").arg(archive.cache_dir()).args(["-name", "snapshot-*"]).outcome()?.text();
    let journal = journals.lines().next().and_then(|path| std::fs::read_to_string(path).ok()).unwrap_or_default();
    let rows = journal.split("\"rows\":").filter_map(|rest| rest.split(',').next()?.parse::<f64>().ok());
    Ok(rows.sum::<f64>() / 40_000.0)
}

#[test]
fn rows_come_from_a_replica_once_it_has_caught_up_unless_it_has_writes_of_its_own() -> Result<()> {
    for (install, without_gtids) in
        Install::selected()?.iter().map(|install| (install, install.flavor == rowback_tests::Flavor::Mysql57))
    {
        let (server, archive) =
            (Server::start_with(install, &Settings { without_gtids, ..Settings::default() })?, Archive::new()?);
        let replica = server.replica(&[])?;
        server.run(SMALL)?;
        eventually("the replica has it", || {
            Ok(replica.run("SELECT SUM(v) FROM d.t").is_ok_and(|sum| sum.text() == "30"))
        })?;
        // This tells whose rows were read.
        replica.run("SET sql_log_bin = 0; UPDATE d.t SET v = 21 WHERE id = 2")?;
        replica.administer("STOP SLAVE; CHANGE MASTER TO MASTER_DELAY = 2; START SLAVE")?;
        server.run("UPDATE d.t SET v = 100 WHERE id = 1; FLUSH BINARY LOGS")?;
        archive.follow_once(&server.url(), &["--snapshot-source", &replica.url()])?.success()?;
        assert_eq!(archive.text("SELECT SUM(v) FROM d.t")?, "121");
        if !without_gtids {
            replica.run("INSERT INTO d.t VALUES (3, 30)")?;
            let flags = ["--source", &server.url(), "--snapshot-source", &replica.url()];
            archive.command("snapshot")?.args(flags).outcome()?.ends(1, &["transactions that the source lacks"])?;
        }
    }
    Ok(())
}

#[test]
fn a_table_that_the_server_cannot_read_fails_no_other() -> Result<()> {
    let (server, archive) = (Server::start()?, Archive::new()?);
    server.run(super::SMALL)?;
    server.run("CREATE TABLE d.hollow (id INT PRIMARY KEY); ALTER TABLE d.hollow DISCARD TABLESPACE")?;
    server.administer("RESET MASTER")?;
    archive.follow_once(&server.url(), &[])?.ends(0, &["d.hollow", "could not give its rows"])?;
    assert_eq!(archive.text("SELECT SUM(v) FROM d.t")?, "30");
    archive.sql("SELECT * FROM d.hollow")?.ends(Archive::REFUSED, &["discarded"]).map(drop)
}

#[test]
fn a_mistyped_exclusion_is_noticed_before_anything_is_stored() -> Result<()> {
    let (server, archive) = (Server::start()?, Archive::new()?);
    server.run(SMALL)?;
    for (flag, cause) in [("--exclude-column=d.t.w", "names none"), ("--exclude-table=d.t,d.u", "is a list")] {
        archive.follow_once(&server.url(), &[flag])?.ends(2, &[cause])?;
        assert!(!archive.path().exists());
    }
    let mut snapshot = archive.command("snapshot")?;
    snapshot.args(["--source", &server.url(), "--exclude-table=d.u"]).outcome()?.ends(0, &["d.u names no table"])?;
    let flags = ["--exclude-table=d.v", "--exclude-column=d.*.w"];
    archive.follow_once(&server.url(), &flags)?.ends(0, &["d.v names no table", "d.*.w names no column"]).map(drop)
}
