//! A log that does not go on from where the archive ends.

use anyhow::{Context, Result};
use rowback_tests::{Archive, Flavor, Install, Moment, Run, Server, Settings, eventually};

use super::{SMALL, assert_equal, following_small};
use crate::differential::on_each_server;

fn status(archive: &Archive) -> Result<String> {
    Ok(archive.command("status")?.arg("--check").succeed()?.text())
}

#[test]
fn purged_logs_become_a_gap_that_a_snapshot_ends() -> Result<()> {
    on_each_server(&Settings::default(), |server| {
        let archive = Archive::new()?;
        server.run(SMALL)?;
        archive.follow_once(&server.url(), &[])?.success()?;
        let before = Moment::note(server)?;
        server
            .run("FLUSH BINARY LOGS; UPDATE d.t SET v = 11 WHERE id = 1; CREATE TABLE d.unseen (id INT PRIMARY KEY)")?;
        let lost = server.position()?;
        server.run("FLUSH BINARY LOGS; UPDATE d.t SET v = 22 WHERE id = 2")?;
        server.purge_logs()?;
        archive.follow_once(&server.url(), &["--no-auto-snapshot"])?.ends(0, &["recording a gap", &lost.file])?;
        archive.sql("SELECT * FROM d.t")?.ends(Archive::REFUSED, &[&lost.file])?;
        archive.follow_once(&server.url(), &[])?.success()?;
        assert!(status(&archive)?.contains("missing"));
        archive.sql(&format!("SELECT * FROM d.t AS OF POSITION '{lost}'"))?.ends(Archive::REFUSED, &[])?;
        archive.assert_holds(&[Moment { time: None, ..before }, Moment { time: None, ..Moment::note(server)? }])
    })
}

#[test]
fn a_reset_log_is_a_gap_and_its_reused_names_are_not_guessed_at() -> Result<()> {
    on_each_server(&Settings::default(), |server| {
        let archive = Archive::new()?;
        server.run(SMALL)?;
        let mut follower = archive.follow(&server.url(), &[])?;
        let before = follower.catches_up(&archive, server)?;
        server.administer("RESET MASTER")?;
        server.run("UPDATE d.t SET v = v + 1;".repeat(12))?;
        follower.says("the server's log was reset")?;
        follower.catches_up(&archive, server)?;
        assert_equal(&archive, server)?;
        let at = |point: &str| archive.sql(&format!("SET rowback_as_of = '{point}'; SELECT SUM(v) FROM d.t"));
        at(&before.position.to_string())?.ends(2, &["ambiguous", "binlog~1.", "binlog~2."])?;
        at(&before.gtids.context("no GTIDs")?)?.ends(2, &["ambiguous"])?;
        assert_eq!(at(&before.position.to_string().replace('.', "~1."))?.success()?.text(), "30");
        Ok(())
    })
}

#[test]
fn a_server_that_takes_over_without_some_commits_is_a_gap() -> Result<()> {
    for install in
        Install::selected()?.iter().enumerate().filter(|(index, it)| *index == 0 || it.flavor == Flavor::Mariadb)
    {
        let (primary, archive) = (Server::start_with(install.1, &Settings::default())?, Archive::new()?);
        let replica = primary.replica(&[])?;
        primary.run(SMALL)?;
        eventually("the replica has it all", || Ok(replica.gtids()? == primary.gtids()?))?;
        replica.administer("STOP SLAVE; RESET SLAVE ALL")?;
        primary.run("INSERT INTO d.t VALUES (3, 30)")?;
        let lost = primary.position()?.to_string().replace('.', "~1.");
        archive.follow_once(&primary.url(), &[])?.success()?;
        // On MariaDB, the first of these has the lost one's number.
        replica.run("INSERT INTO d.t VALUES (4, 40); INSERT INTO d.t VALUES (5, 50)")?;
        archive.follow_once(&replica.url(), &[])?.ends(0, &["lacks the transactions"])?;
        assert_equal(&archive, &replica)?;
        assert!(status(&archive)?.contains("lacks the transactions"));
        assert_eq!(archive.text("SELECT COUNT(*) FROM rowback.statements WHERE kind = 'insert'")?, "4");
        assert_eq!(archive.text(&format!("SELECT SUM(v) FROM d.t AS OF POSITION '{lost}'"))?, "60");
    }
    Ok(())
}

#[test]
fn a_failover_passes_over_what_is_held_in_whatever_order_the_primaries_are_logged() -> Result<()> {
    let (one, archive) = (Server::start()?, Archive::new()?);
    let other = one.replica(&["--log-bin=other-bin"])?;
    one.run(SMALL)?;
    let has_all =
        || Ok(other.run("SELECT COUNT(*) FROM d.t WHERE id IN (2, 3)").is_ok_and(|count| count.text() == "2"));
    eventually("the table is there", || Ok(other.run("SELECT * FROM d.t").is_ok()))?;
    // Both take writes, and the other logs its own first.
    let domain = if one.flavor() == Flavor::Mariadb { "SET gtid_domain_id = 2;" } else { "" };
    other.run(format!("{domain} INSERT INTO d.t VALUES (9, 90)"))?;
    one.run("INSERT INTO d.t VALUES (3, 30)")?;
    archive.follow_once(&one.url(), &[])?.success()?;
    let before = Moment { time: None, ..Moment::note(&one)? };
    eventually("the other has it all", has_all)?;
    other.run(format!("{domain} UPDATE d.t SET v = v + 1"))?;
    let outcome = archive.follow_once(&other.url(), &[])?.ends(0, &["another server has taken over"])?;
    assert!(outcome.text().contains("2 transactions") && !outcome.text().contains("snapshot"), "{}", outcome.text());
    assert_eq!(archive.text("SELECT COUNT(*) FROM d.t FOR SYSTEM_TIME ALL")?, "8");
    archive.assert_holds(&[before, Moment { time: None, ..Moment::note(&other)? }])
}

#[test]
fn a_stranger_is_refused_and_does_not_stop_the_follower() -> Result<()> {
    let server = Server::start()?;
    let settings = Settings { options: vec!["--server-id=7".into()], ..Settings::default() };
    let stranger = Server::start_with(&Install::selected()?[0], &settings)?;
    let (archive, mut follower, _) = following_small(&server, &server.url(), &[])?;
    stranger.run(SMALL)?;
    archive.follow_once(&stranger.url(), &[])?.ends(1, &["another server", "--source-name"])?;
    server.run("DELETE FROM d.t WHERE id = 1")?;
    follower.catches_up(&archive, &server)?;
    follower.stop()?;
    let both = ["--source", &format!("second={}", stranger.url())];
    archive.follow_once(&format!("default={}", server.url()), &both)?.success()?;
    let count = |name| archive.sql_command()?.args(["--source-name", name, "-N", "SELECT COUNT(*) FROM d.t"]).succeed();
    assert_eq!([count("default")?.text(), count("second")?.text()], ["1", "2"]);
    Ok(())
}

#[test]
fn a_source_that_is_away_at_the_start_does_not_keep_another_from_being_followed() -> Result<()> {
    let (near, mut far, archive) = (Server::start()?, Server::start()?, Archive::new()?);
    near.run(SMALL)?;
    far.run(format!("{SMALL}; DELETE FROM d.t WHERE id = 1"))?;
    far.shut_down()?;
    let (first, second) = (format!("near={}", near.url()), format!("far={}", far.url()));
    archive.follow_once(&first, &["--source", &second])?.ends(1, &["cannot connect"])?;
    let denied = format!("far={}", near.url().replace("root@", "root:wrong@"));
    assert!(archive.follow(&first, &["--source", &denied])?.ends(1)?.contains("Access denied"));
    let has = |name, rows| {
        let count = archive.sql_command()?.args(["--source-name", name, "-N", "SELECT COUNT(*) FROM d.t"]).outcome()?;
        Ok(count.text() == rows)
    };
    let mut follower = archive.follow(&first, &["--source", &second, "--verify"])?;
    follower.says("cannot connect")?;
    follower.until("the near one is stored", |_| has("near", "2"))?;
    far.start_again()?;
    follower.until("the far one is stored", |_| has("far", "1"))?;
    follower.stop().map(drop)
}

#[test]
fn a_time_as_a_replica_that_logs_nothing_is_a_gap() -> Result<()> {
    let settings = Settings { options: vec!["--log-slave-updates=0".into()], ..Settings::default() };
    on_each_server(&settings, |server| {
        let other = server.replica(&[])?;
        let (archive, mut follower, _) = following_small(server, &server.url(), &[])?;
        let sum = |server: &Server| Ok::<_, anyhow::Error>(server.run("SELECT SUM(v) FROM d.t")?.text());
        eventually("the other has it all", || Ok(sum(&other).is_ok_and(|sum| sum == "30")))?;
        other.administer("STOP SLAVE; RESET SLAVE ALL")?;
        if server.flavor() == Flavor::Mariadb {
            server.run("SET GLOBAL gtid_slave_pos = @@gtid_binlog_pos")?;
        }
        server.replicate(&other)?;
        other.run("UPDATE d.t SET v = 11 WHERE id = 1")?;
        eventually("it has applied that", || Ok(sum(server)? == "31"))?;
        server.administer("STOP SLAVE; RESET SLAVE ALL")?;
        follower.says("recording a gap")?;
        server.run("UPDATE d.t SET v = 22 WHERE id = 2")?;
        follower.catches_up(&archive, server)?;
        assert_equal(&archive, server)
    })
}

#[test]
fn a_time_under_a_log_filter_is_a_gap() -> Result<()> {
    let mut server = Server::start()?;
    let (archive, follower, _) = following_small(&server, &server.url(), &[])?;
    follower.stop()?;
    server.restart_with(&["--binlog-ignore-db=d"])?;
    server.run("UPDATE d.t SET v = 11 WHERE id = 1")?;
    archive.follow_once(&server.url(), &[])?.ends(1, &["binlog-ignore-db=d"])?;
    server.restart_with(&[])?;
    archive.follow_once(&server.url(), &[])?.ends(0, &["recording a gap", "binlog-ignore-db=d"])?;
    assert_equal(&archive, &server)
}

#[test]
fn a_replica_that_logged_nothing_takes_over_without_a_gap() -> Result<()> {
    on_each_server(&Settings::default(), |primary| {
        let (replica, archive) = (primary.replica(&["--log-slave-updates=0"])?, Archive::new()?);
        primary.run(SMALL)?;
        archive.follow_once(&primary.url(), &[])?.success()?;
        eventually("the replica has it all", || {
            Ok(replica.run("SELECT SUM(v) FROM d.t").is_ok_and(|it| it.text() == "30"))
        })?;
        replica.administer("STOP SLAVE; RESET SLAVE ALL; INSERT INTO d.t VALUES (3, 30)")?;
        archive.follow_once(&replica.url(), &[])?.ends(0, &["another server has taken over"])?;
        assert_equal(&archive, &replica)
    })
}
