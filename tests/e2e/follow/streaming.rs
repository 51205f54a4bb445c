//! The ordinary life of a follower.

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Context, Result};
use rowback_tests::{Archive, Flavor, Moment, Proxy, Run, Server, Settings, Tool};
use tempfile::TempDir;

use super::{SMALL, assert_equal, bank, following_small, least_user, locks_taken, through};
use crate::differential::on_each_server;

#[test]
fn a_busy_server_is_followed_through_ddl_with_the_least_grants() -> Result<()> {
    on_each_server(&Settings::default(), follow_busy_server)
}

#[test]
fn a_server_without_gtids_or_checksums_is_followed_by_position() -> Result<()> {
    let settings =
        Settings { without_gtids: true, options: vec!["--binlog-checksum=NONE".into()], ..Settings::default() };
    follow_busy_server(&Server::start_with(&rowback_tests::Install::selected()?[0], &settings)?)
}

fn follow_busy_server(server: &Server) -> Result<()> {
    let (url, archive) = (least_user(server)?, Archive::new()?);
    bank::open(server)?;
    let load = bank::Load::on(server);
    let mut follower = archive.follow(&url, &["--no-reach-back"])?;
    follower.says("stored a snapshot")?;
    bank::audit_latest(&archive)?;
    drop(load);
    let mut moments = vec![follower.catches_up(&archive, server)?];
    for script in [
        SMALL,
        "ALTER TABLE d.t ADD note VARCHAR(9) DEFAULT 'old'; UPDATE d.t SET note = 'new' WHERE id = 1; FLUSH BINARY LOGS",
        "CREATE TABLE d.child (id INT PRIMARY KEY, t INT, FOREIGN KEY (t) REFERENCES d.t (id) ON DELETE CASCADE);
         INSERT INTO d.child VALUES (1, 1), (2, 2), (3, 3 - 1); DELETE FROM d.t WHERE id = 1",
        "XA START 'x'; INSERT INTO d.t VALUES (7, 70, 'xa'); XA END 'x'; XA PREPARE 'x'; XA COMMIT 'x'; DELETE FROM d.t WHERE id = 2",
        "ALTER TABLE d.t MODIFY v BIGINT; RENAME TABLE d.child TO d.orphan; TRUNCATE bank.ledger",
    ] {
        server.run(script)?;
        moments.push(follower.catches_up(&archive, server)?);
    }
    // Nothing is logged any more, and yet the present becomes known.
    follower.until("the present is known", |_| {
        Ok(archive.sql("SELECT v FROM d.t AS OF TIMESTAMP NOW(6)")?.text() == "70")
    })?;
    server.rotate()?;
    follower.catches_up(&archive, server)?;
    let log = follower.stop()?;
    assert!(!log.contains("ss-word") && log.matches("stored a snapshot").count() == 1, "{log}");
    archive.from_elsewhere()?.assert_holds(&moments)?;

    let out = TempDir::new()?;
    let written = archive.command("binlog")?.arg("--out").arg(out.path()).succeed()?.text();
    let closed: Vec<_> = written.lines().rev().skip(1).map(std::path::Path::new).collect();
    assert_eq!(closed.len(), 2);
    for path in closed {
        assert!(
            fs::read(path)? == fs::read(server.data_dir().join(path.strip_prefix(out.path())?))?,
            "{path:?} differs"
        );
    }
    Ok(())
}

#[test]
fn once_stops_where_the_server_is_and_goes_on_from_a_dump_or_from_itself() -> Result<()> {
    on_each_server(&Settings::default(), |server| {
        let (folder, url) = (TempDir::new()?, least_user(server)?);
        server.run(SMALL).and_then(|_| server.rotate())?;
        server.dump(&folder.path().join("dump.sql"))?;
        let (archive, mut moments) = (Archive::of(&[folder.path().join("dump.sql")])?, Vec::new());
        for round in 0..3 {
            server.run(format!("UPDATE d.t SET v = v + 1; FLUSH BINARY LOGS; INSERT INTO d.t VALUES (1{round}, 0)"))?;
            moments.push(Moment::note(server)?);
            let now = server.run("SELECT UTC_TIMESTAMP(6)")?.text();
            // With no TLS, the first login needs the server's key.
            let outcome = archive.follow_once(&url, &["--ssl-mode=DISABLED"])?.success()?;
            assert!(!outcome.text().contains("snapshot"), "the dump was not used: {}", outcome.text());
            assert_eq!(
                archive.text(&format!("SELECT COUNT(*) FROM d.t AS OF TIMESTAMP '{now}'"))?,
                (3 + round).to_string()
            );
            server.run("FLUSH PRIVILEGES")?;
        }
        archive.assert_holds(&moments)
    })
}

#[test]
fn a_transaction_gets_through_connections_that_are_all_cut_before_its_end() -> Result<()> {
    let server = Server::start()?;
    let proxy = Proxy::to(server.port())?;
    let (archive, mut follower, _) = following_small(&server, &through(proxy.port()), &[])?;
    // One event is larger than a packet.
    server.run(
        "CREATE TABLE d.big (id INT PRIMARY KEY, body LONGBLOB); INSERT INTO d.big VALUES (0, REPEAT('x', 17000000))",
    )?;
    follower.until("the large row is stored", |_| {
        Ok(archive.sql("SELECT LENGTH(body) FROM d.big")?.text() == "17000000")
    })?;
    proxy.point_at(Some(server.port()));
    server.run("UPDATE d.t SET v = 0")?;
    follower.until("it is back", |_| Ok(archive.text("SELECT SUM(v) FROM d.t")? == "0"))?;
    proxy.cut_after(1 << 20);
    let inserts =
        String::from_iter((1..=40).map(|id| format!("INSERT INTO d.big VALUES ({id}, REPEAT('y', 100000));")));
    server.run(format!("BEGIN; {inserts} COMMIT"))?;
    follower.until("the transaction is stored", |_| {
        let count = archive.text("SELECT COUNT(*) FROM d.big")?;
        assert!(["1", "41"].contains(&count.as_str()), "{count} rows show");
        Ok(count == "41")
    })?;
    assert!(follower.stop()?.matches("connected to").count() > 4);
    Ok(())
}

#[test]
fn a_newer_follower_stops_the_older_and_other_writers_get_their_turn() -> Result<()> {
    let (server, archive) = (Server::start()?, Archive::new()?);
    bank::open(&server)?;
    let locks = locks_taken(&server)?;
    let (load, mut older) = (bank::Load::on(&server), archive.follow(&server.url(), &[])?);
    older.says("stored a snapshot")?;
    archive.snapshot(&server)?;
    assert_eq!(locks_taken(&server)?, locks, "tables with keys need no lock, even where the user may take one");
    archive.command("compact")?.args(["--grace=0s", "--tile-rows=16"]).succeed()?;
    let mut newer = archive.from_elsewhere()?.follow(&server.url(), &[])?;
    assert!(older.ends(1)?.contains("another follower has taken over"));
    drop(load);
    newer.catches_up(&archive, &server)?;
    assert!(!newer.stop()?.contains("taking a snapshot"));
    assert_equal(&archive, &server)
}

/// A server hangs up on a replica when another comes with the same id.
#[test]
fn followers_of_one_server_have_ids_of_their_own() -> Result<()> {
    let server = Server::start()?;
    server.run(SMALL)?;
    Archive::new()?.follow_once(&server.url(), &["--server-id=1"])?.ends(2, &["the server's own"])?;
    let (mut followers, mut ids) = (Vec::new(), BTreeSet::new());
    for flags in [&[][..], &[], &["--server-id=77"]] {
        let archive = Archive::new()?;
        followers.push((archive.follow(&server.url(), flags)?, archive));
    }
    for (follower, archive) in &mut followers {
        follower.catches_up(archive, &server)?;
        let log = follower.log();
        ids.insert(log.split("server_id=").nth(1).and_then(|rest| rest.lines().next()).context("no id")?.to_owned());
    }
    assert!(ids.len() == 3 && ids.contains("77"), "{ids:?}");
    server.run("UPDATE d.t SET v = v + 1")?;
    for (mut follower, archive) in followers {
        follower.catches_up(&archive, &server)?;
        let log = follower.stop()?;
        assert_eq!(log.matches("connected to").count(), 1, "{log}");
    }
    Ok(())
}

#[test]
fn the_raw_log_is_cut_at_a_point_and_read_by_the_stock_tool() -> Result<()> {
    let (server, out) = (Server::start()?, TempDir::new()?);
    let (archive, mut follower, _) = following_small(&server, &server.url(), &[])?;
    server.run("FLUSH BINARY LOGS; INSERT INTO d.t VALUES (3, 333)")?;
    let point = server.position()?.to_string();
    server.run("INSERT INTO d.t VALUES (4, 444)")?;
    follower.catches_up(&archive, &server)?;
    let write = |flags: &[&str]| archive.command("binlog")?.arg("--out").arg(out.path()).args(flags).outcome();
    let file = write(&["--since", &point, "--until", &point])?.success()?.text();
    let install = rowback_tests::Install::selected()?.iter().find(|install| install.flavor == server.flavor());
    let printed = install.map(|install| install.command(Tool::Binlog).args(["-v", &file]).succeed()).transpose()?;
    assert!(printed.is_some_and(|printed| printed.text().contains("@2=333") && !printed.text().contains("@2=444")));
    write(&[])?.success()?;
    write(&["--until", &point])?.ends(1, &["there already"]).map(drop)
}

#[test]
fn excluded_values_reach_no_object() -> Result<()> {
    let server = Server::start()?;
    server.run("CREATE DATABASE p; CREATE TABLE p.users (id INT PRIMARY KEY, secret TEXT); INSERT INTO p.users VALUES (1, 'hunter2')")?;
    let (archive, mut follower) = (Archive::new()?, None);
    let follower = follower.insert(archive.follow(&server.url(), &["--exclude-column", "p.users.secret"])?);
    follower.says("stored a snapshot")?;
    if server.flavor() != Flavor::Mariadb {
        server.run("SET GLOBAL binlog_rows_query_log_events = ON")?;
    }
    server.run("INSERT INTO p.users VALUES (2, 'hunter2')")?;
    follower.until("the row is stored", |_| Ok(archive.sql("SELECT COUNT(*) FROM p.users")?.text() == "2"))?;
    archive
        .command("binlog")?
        .arg("--out")
        .arg(archive.cache_dir())
        .outcome()?
        .ends(Archive::REFUSED, &["exclusions"])?;
    // Columns this small are not compressed.
    for object in archive.objects()?.into_keys() {
        assert!(
            !fs::read(archive.path().join(&object)).unwrap_or_default().windows(7).any(|text| text == b"hunter2"),
            "{object:?}"
        );
    }
    Ok(())
}
