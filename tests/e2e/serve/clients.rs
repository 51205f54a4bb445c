//! Other people's programs, unchanged.

use std::process::Command;

use anyhow::{Result, ensure};
use rowback_tests::{Archive, Flavor, Install, Run, Served, Server, Settings, Tool, python};

use super::{BEFORE_THE_ACCIDENT, CANCELLED, demo, serve_users};

const SHOP: &str = "
    CREATE DATABASE shop; USE shop;
    CREATE TABLE customers (id INT PRIMARY KEY, name VARCHAR(40) CHARSET latin1 NOT NULL, photo BLOB, seen TIMESTAMP NULL, UNIQUE (name));
    CREATE TABLE orders (id INT PRIMARY KEY, customer INT, total DECIMAL(8,2) DEFAULT 0, status ENUM('new', 'paid'),
      notes JSON, FOREIGN KEY (customer) REFERENCES customers (id));
    INSERT INTO customers VALUES (1, 'Café', x'ff0027', '2027-01-02 03:04:05'), (2, 'it''s', NULL, NULL);
    INSERT INTO orders VALUES (1, 1, 10.50, 'new', '{\"é\": 1}'), (2, 2, 20, 'paid', NULL);
    CREATE FUNCTION twice(a INT) RETURNS INT DETERMINISTIC RETURN a * 2;
    CREATE VIEW paid AS SELECT id, total FROM orders WHERE status = 'paid';
    CREATE VIEW doubled AS SELECT twice(id) AS twice FROM orders;
    CREATE TRIGGER fresh BEFORE INSERT ON orders FOR EACH ROW SET NEW.status = 'new';
    CREATE EVENT tick ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01 00:00:00' DISABLE DO SELECT 1;";

const ACCIDENT: &str = "USE shop; DELETE FROM orders WHERE id = 1; ALTER TABLE customers DROP photo; DROP VIEW paid";

/// A server with the shop, and an archive that has its snapshot.
fn shop() -> Result<(Server, Archive, String)> {
    let (server, archive) =
        (Server::start_with(&Install::of(Flavor::Mysql84)?, &Settings::default())?, Archive::new()?);
    server.run(SHOP)?;
    archive.snapshot(&server)?;
    let point = server.position()?.to_string();
    Ok((server, archive, point))
}

fn have_an_accident(server: &Server, archive: &Archive) -> Result<()> {
    server.run(ACCIDENT)?;
    archive.follow_once(&server.url(), &[])?.success().map(drop)
}

#[test]
fn the_mysql_and_mariadb_clients_log_in_each_way_and_see_the_past() -> Result<()> {
    let archive = demo()?;
    let served = archive.serve(&[])?;
    let certificate = format!("--ssl-ca={}", served.file("certificate")?);
    let script = format!("status\nuse shop\nSHOW TABLES; SET rowback_as_of = '{BEFORE_THE_ACCIDENT}'; {CANCELLED};");
    for (flavor, flags, cipher) in [
        (Flavor::Mysql84, &["--ssl-mode=VERIFY_IDENTITY", &certificate][..], "TLS"),
        (Flavor::Mysql84, &["--ssl-mode=DISABLED"], "Not in use"),
        (Flavor::Mysql84, &["--default-auth=mysql_native_password", "--auto-rehash", "--database=shop"], "TLS"),
        (Flavor::Mariadb, &["--skip-ssl"], "Not in use"),
        (Flavor::Mariadb, &["--ssl", "--default-auth=mysql_native_password"], "TLS"),
    ] {
        let mut client = served.connect(flavor, Tool::Client)?;
        let output = client.args(flags).arg("-N").feed(script.as_bytes())?.success()?.text();
        ensure!(output.contains(cipher) && output.ends_with("customers\norders\n1"), "{flags:?}:\n{output}");
        client.env("MYSQL_PWD", "wrong").outcome()?.ends(1, &["ERROR 1045 (28000)"])?;
    }
    Ok(())
}

#[test]
fn a_dump_of_a_past_point_loads_into_what_the_server_held() -> Result<()> {
    let (server, archive, point) = shop()?;
    let whole = ["--databases", "shop", "--routines", "--events"];
    let dump = |command: &mut Command| Ok::<_, anyhow::Error>(command.args(whole).succeed()?.stdout);
    let contents = || dump(server.connect(Tool::Dump).args(["--compact", "--set-gtid-purged=OFF"]));
    let before = contents()?;
    have_an_accident(&server, &archive)?;
    ensure!(contents()? != before);
    let served = archive.serve(&["--as-of", &point])?;
    for (flavor, flag) in [
        (Flavor::Mysql84, "--opt"),
        (Flavor::Mysql84, "--single-transaction"),
        (Flavor::Mariadb, "--opt"),
        (Flavor::Mariadb, "--single-transaction"),
    ] {
        let script = dump(served.connect(flavor, Tool::Dump)?.arg(flag))?;
        server.run([b"DROP DATABASE shop;\n", &script[..]].concat())?;
        let after = contents()?;
        ensure!(after == before, "{flag}:\n{}\n{}", String::from_utf8_lossy(&before), String::from_utf8_lossy(&after));
    }
    let positioned = dump(served.connect(Flavor::Mysql84, Tool::Dump)?.arg("--source-data"))?;
    let offset = point.rsplit(':').next().unwrap_or_default();
    ensure!(String::from_utf8_lossy(&positioned).contains(&format!("SOURCE_LOG_POS={offset};")));
    Ok(())
}

#[test]
fn sqlalchemy_reflects_and_reads_the_past_as_it_did_the_server() -> Result<()> {
    let script = || python("reflection.py");
    let (Some(mut on_server), Some(mut on_archive)) = (script()?, script()?) else { return Ok(()) };
    let (server, archive, point) = shop()?;
    server.run("SET GLOBAL time_zone = '+00:00'")?;
    let before = on_server.arg(format!("{}/shop", server.url())).succeed()?.text();
    have_an_accident(&server, &archive)?;
    let served = archive.serve(&[])?;
    let reflected = on_archive.args([format!("{}/shop", served.url()), point]).succeed()?.text();
    ensure!(reflected == before && before.contains("Café"), "{before}\n{reflected}");
    Ok(())
}

#[test]
fn the_adbc_driver_queries_binds_and_lists_under_the_same_rules() -> Result<()> {
    let Some(mut script) = python("flight.py")? else { return Ok(()) };
    let archive = demo()?;
    let (plain, tls_only) = (archive.serve(&[])?, serve_users(&archive, &["--require-tls"])?);
    script.args([&plain.flight_port.to_string(), Served::PASSWORD, &tls_only.file("certificate")?]);
    script.arg(tls_only.flight_port.to_string()).succeed().map(drop)
}
