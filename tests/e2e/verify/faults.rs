//! What was not compared is never called equal.

use std::thread;

use anyhow::{Result, anyhow};
use rowback_tests::{Archive, Proxy, Server, eventually};

use super::{UNLOGGED, differences, numbered, report, verify};

#[test]
fn lost_connections_are_retried() -> Result<()> {
    let server = Server::start()?;
    let (archive, proxy) = (numbered(&server)?, Proxy::to(server.port())?);
    let (url, plain) = (format!("mysql://root@127.0.0.1:{}", proxy.port()), ["--ssl-mode=DISABLED"]);
    verify(&archive, &url, &plain)?.success()?;
    let sent = proxy.returned_bytes();
    assert!(sent < 40_000, "rows crossed the network: {sent} bytes");
    let slow = thread::scope(|scope| {
        let pass = scope.spawn(|| verify(&archive, &url, &[plain[0], "--max-rate=100K"]));
        // Past the start, at which a fault is an error.
        eventually("it reads rows", || Ok(proxy.returned_bytes() > sent + sent * 3 / 4))?;
        proxy.point_at(Some(server.port()));
        pass.join().unwrap_or_else(|_| Err(anyhow!("the pass panicked")))
    })?;
    assert!(slow.success()?.text().contains("10,000 rows"));
    proxy.point_at(None);
    verify(&archive, &url, &plain)?.ends(1, &["127.0.0.1"]).map(drop)
}

#[test]
fn a_missing_grant_is_named() -> Result<()> {
    let server = Server::start()?;
    let (archive, url) = (numbered(&server)?, server.url().replace("root@", "few:pw@"));
    let grant = |sql: &str| server.run(format!("{UNLOGGED} {sql}"));
    grant("CREATE USER few@localhost IDENTIFIED BY 'pw'")?;
    verify(&archive, &url, &[])?.ends(1, &["REPLICATION CLIENT"])?;
    for more in ["GRANT REPLICATION CLIENT ON *.* TO few@localhost", "GRANT SELECT (id) ON d.t TO few@localhost"] {
        grant(more)?;
        let outcome = verify(&archive, &url, &[])?;
        assert!(outcome.status != 0 && (outcome.text() + &outcome.stderr).contains("denied"), "{more}");
        assert_eq!(archive.text("SELECT COUNT(*) FROM d.t")?, "10000");
    }
    grant("GRANT SELECT ON *.* TO few@localhost")?;
    let before = server.position()?;
    let told = verify(&archive, &url, &["--format=json"])?.success()?.text();
    assert!(told.contains("triggers are not compared") && !told.contains("lacks SELECT"), "{told}");
    assert_eq!(server.position()?, before);
    Ok(())
}

#[test]
fn an_archive_that_is_behind_refuses() -> Result<()> {
    let server = Server::start()?;
    let archive = numbered(&server)?;
    server.rotate()?;
    verify(&archive, &server.url(), &[])?.success()?;
    server.run("DELETE FROM d.t WHERE id = 3")?;
    verify(&archive, &server.url(), &[])?.ends(Archive::REFUSED, &["behind the server", "rowback follow"])?;
    let _follower = archive.follow(&server.url(), &["--no-auto-snapshot"])?;
    eventually("it has followed", || Ok(verify(&archive, &server.url(), &[])?.status == 0))?;
    server.run(format!("DELETE FROM d.t WHERE id = 4; {UNLOGGED} DELETE FROM t WHERE id = 5"))?;
    assert_eq!(differences(&report(&archive, &server, &[], 1)?, "d.t"), ["id = 5 1:0 v note"]);
    Ok(())
}

/// The plain CRC32s of these rows have the same sum before the change and after it.
#[test]
fn one_change_to_every_row_does_not_cancel_out() -> Result<()> {
    let (server, archive) = (Server::start()?, Archive::new()?);
    let rows = Vec::from_iter((100..1000).map(|id| format!("({id}, 'paid')"))).join(", ");
    server.run("CREATE DATABASE d; CREATE TABLE d.t (id INT PRIMARY KEY, state VARCHAR(4) NOT NULL)")?;
    server.run(format!("INSERT INTO d.t VALUES {rows}"))?;
    archive.snapshot(&server)?;
    server.run(format!("{UNLOGGED} UPDATE t SET state = 'sent'"))?;
    assert_eq!(differences(&report(&archive, &server, &[], 1)?, "d.t").len(), 900);
    Ok(())
}
