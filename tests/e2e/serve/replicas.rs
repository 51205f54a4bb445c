//! Real replicas of `rowback serve`.

use anyhow::{Context, Result};
use rowback_tests::{Archive, Flavor, Install, Position, Served, Server, Settings, eventually, mysql_replication};

use super::{TABLE, ask, flags_for, keep_logs, on_both_kinds, read_remotely};

#[test]
fn a_restored_replica_catches_up_on_purged_logs_and_survives_restarts() -> Result<()> {
    on_both_kinds(|install, mut source| {
        let archive = Archive::new()?;
        source.run(TABLE)?;
        let mut follower = archive.follow(&source.url(), &[])?;
        source.run("FLUSH BINARY LOGS; INSERT INTO d.t VALUES (3, 30)")?;
        follower.catches_up(&archive, &source)?;
        let mut replica = archive.seed_replica(install, &[])?;

        let has_tags = matches!(install.flavor, Flavor::Mysql84 | Flavor::Mysql96);
        let tag = if has_tags { "SET gtid_next = 'AUTOMATIC:tagged';" } else { "" };
        source.run(format!("{tag} UPDATE d.t SET v = v + 1; ALTER TABLE d.t ADD w INT; FLUSH BINARY LOGS"))?;
        follower.catches_up(&archive, &source)?;
        source.purge_logs()?;
        if install.flavor == Flavor::Mariadb {
            let as_mysql = archive.serve(&[])?;
            replica.replicate_served(&as_mysql, None)?;
            is_refused(&replica, &as_mysql, "--announce-mariadb")?;
        }
        let served = archive.serve(flags_for(install))?;
        replica.replicate_served(&served, None)?;
        replica.comes_to_equal(&source).context("at first")?;

        let port = served.port;
        drop(served);
        source.run(format!("{tag} UPDATE d.t SET w = v"))?;
        let _restarted = archive.serve_at(port, flags_for(install))?;
        replica.comes_to_equal(&source).context("after a restart of serve")?;

        replica.shut_down()?;
        source.run("DELETE FROM d.t WHERE id = 1")?;
        source.shut_down()?;
        source.start_again()?;
        source.run("INSERT INTO d.t VALUES (4, 40, 400)")?;
        replica.start_again()?;
        replica.comes_to_equal(&source).context("after restarts of both servers")?;

        let served = archive.serve(&[])?;
        replica.replicate_served(&served, Some(&source.position()?))?;
        source.run("UPDATE d.t SET v = v * 2; FLUSH BINARY LOGS; UPDATE d.t SET v = v + 1")?;
        replica.comes_to_equal(&source).context("by position")?;

        // With no heartbeats it would take the connection for dead, and make another.
        replica.administer("STOP SLAVE; SET GLOBAL slave_net_timeout = 1; START SLAVE")?;
        let lasted = "SELECT id FROM information_schema.processlist WHERE command = 'Binlog Dump' AND time >= 2";
        replica.replicates_until("an idle dump has lasted", || Ok(!ask(&served, lasted)?.is_empty()))
    })
}

#[test]
fn a_replica_goes_through_a_failover_by_gtids_and_is_refused_by_position() -> Result<()> {
    on_both_kinds(|install, first| {
        let (second, archive) = (first.replica(&[])?, Archive::new()?);
        first.run(TABLE)?;
        archive.follow_once(&first.url(), &[])?.success()?;
        let (replica, served) = (archive.seed_replica(install, &[])?, archive.serve(flags_for(install))?);
        first.run("UPDATE d.t SET v = v + 1")?;
        archive.follow_once(&first.url(), &[])?.success()?;
        second.comes_to_equal(&first)?;
        second.administer("STOP SLAVE; RESET SLAVE ALL; UPDATE d.t SET v = v * 2")?;
        replica.replicate_served(&served, None)?;
        replica.comes_to_equal(&first)?;

        archive.follow_once(&second.url(), &[])?.ends(0, &["another server has taken over"])?;
        let sum = || Ok::<_, anyhow::Error>(replica.run("SELECT SUM(v) FROM d.t")?.text());
        replica.replicates_until("it has the second server's change", || Ok(sum()? == "64"))?;
        replica.administer("STOP SLAVE; START SLAVE")?;
        second.run("UPDATE d.t SET v = v + 1")?;
        archive.follow_once(&second.url(), &[])?.success()?;
        replica.comes_to_equal(&second)?;

        let read = |file| read_remotely(&served, install.flavor, &["--to-last-log", file]);
        read("binlog.000001")?.ends(1, &["binlog~1.000001 or binlog~2.000001"])?;
        read("binlog~1.000001")?.ends(1, &["another server took over", "by GTID set"])?;
        assert!(read("binlog~2.000001")?.success()?.text().contains("@2=43"));
        if install.flavor.is_modern_mysql() {
            // A replica would pass over the repeats by itself.
            let held = first.run("SELECT CONCAT(@@server_uuid, ':1')")?.text();
            let changes = mysql_replication(&served.url(), &["--gtids", &held])?;
            assert_eq!(changes, mysql_replication(&second.url(), &["--gtids", &held])?);
        }
        Ok(())
    })
}

#[test]
fn a_replica_waits_for_a_file_that_is_not_stored_yet() -> Result<()> {
    let (install, folder) = (&Install::selected()?[0], tempfile::tempdir()?);
    let settings =
        |id| Settings { without_gtids: true, options: vec![format!("--server-id={id}")], ..Settings::default() };
    let (source, replica) = (Server::start_with(install, &settings(1))?, Server::start_with(install, &settings(2))?);
    let archive = Archive::new()?;
    let ingest = || keep_logs(&archive, &source.copy_logs(folder.path())?);
    source.run(TABLE)?;
    ingest()?;
    let served = archive.serve(&[])?;
    replica.replicate_served(&served, Some(&Position { file: "binlog.000001".into(), offset: 4 }))?;
    replica.replicates_until("it is past the file", || {
        Ok(replica.replica_status("Master_Log_File")? == "binlog.000002")
    })?;
    replica.administer("STOP SLAVE; START SLAVE")?;
    // Several heartbeats fall due meanwhile.
    let lasted = "SELECT info FROM information_schema.processlist WHERE command = 'Binlog Dump' AND time > 0";
    replica.replicates_until("it waits", || Ok(ask(&served, lasted)?.contains("binlog.000002:4")))?;
    source.run("SET GLOBAL binlog_checksum = NONE; UPDATE d.t SET v = v + 1")?;
    ingest()?;
    replica.replicates_until("it has the change", || Ok(replica.run("SELECT SUM(v) FROM d.t")?.text() == "32"))?;
    assert_eq!(ask(&served, "SELECT @@binlog_checksum, @@gtid_mode")?, "NONE\tOFF");

    replica.replicate_served(&served, Some(&Position { file: "binlog.000009".into(), offset: 4 }))?;
    is_refused(&replica, &served, "no file binlog.000009")
}

fn is_refused(replica: &Server, served: &Served, words: &str) -> Result<()> {
    eventually("it is refused", || Ok(replica.replica_status("Last_IO_Errno")? != "0"))?;
    // MySQL 8 has a number of its own for it, and some builds of 5.7 have no texts.
    let error = replica.replica_status("Last_IO_Errno")? + &replica.replica_status("Last_IO_Error")?;
    assert!(error.contains("1236") && served.log().contains(words), "{error}\n{}", served.log());
    Ok(())
}
