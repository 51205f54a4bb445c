//! `rowback restore`.

use anyhow::Result;
use rowback_tests::{Archive, Background, Flavor, Server, Settings, eventually};

use super::{Site, assert_holds, contents, on_both_kinds};
use crate::differential::on_each_server;
use crate::workloads;

const SHOP: &str = "CREATE DATABASE d; USE d; CREATE TABLE p (id INT PRIMARY KEY, v INT, UNIQUE KEY (v));
    CREATE TABLE c (id INT PRIMARY KEY, p INT, CONSTRAINT to_p FOREIGN KEY (p) REFERENCES d.p (id) ON DELETE CASCADE);
    CREATE TABLE audit (n INT); CREATE VIEW total AS SELECT SUM(v) AS v FROM d.p;
    INSERT INTO p VALUES (1, 10), (2, 20); INSERT INTO c VALUES (1, 1), (2, 2);
    CREATE TRIGGER notes AFTER INSERT ON p FOR EACH ROW INSERT INTO d.audit VALUES (NEW.id);
    CREATE PROCEDURE wipe() DELETE FROM d.p;
    CREATE EVENT nightly ON SCHEDULE EVERY 1 DAY STARTS NOW() + INTERVAL 1 DAY DO DELETE FROM d.audit";

#[test]
fn every_type_and_key_is_restored_with_and_without_load_data() -> Result<()> {
    on_each_server(&Settings::default(), |server| {
        for name in ["types", "keys"] {
            server.reset()?;
            workloads::script(name)?.record(server)?;
            let (site, truth) = (Site::of(server, "DO 0")?, contents(server)?);
            for local_infile in ["ON", "OFF"] {
                server.run(format!("DROP DATABASE d; SET GLOBAL local_infile = {local_infile}"))?;
                site.write(&["restore"])?.success()?;
                assert_holds(server, &truth)?;
            }
        }
        Ok(())
    })
}

#[test]
fn documents_that_no_text_gives_are_restored_among_those_that_are_loaded() -> Result<()> {
    let server = Server::start()?;
    let site = Site::of(
        &server,
        "CREATE DATABASE d; CREATE TABLE d.t (id INT PRIMARY KEY, j JSON);
         INSERT INTO d.t VALUES (1, '[1]'), (2, JSON_ARRAY(1.50)), (3, NULL), (4, '[1.5]')",
    )?;
    server.run("DROP DATABASE d; SET GLOBAL local_infile = ON")?;
    site.write(&["restore"])?.success()?;
    assert_eq!(server.run("SELECT j FROM d.t")?.text(), "[1]\n[1.50]\nNULL\n[1.5]");
    Ok(())
}

#[test]
fn tables_in_use_are_refused_replaced_or_merged() -> Result<()> {
    on_both_kinds(|_, server| {
        let site = Site::of(server, SHOP)?;
        server
            .run("UPDATE d.p SET v = 11 WHERE id = 1; DELETE FROM d.p WHERE id = 2; INSERT INTO d.p VALUES (3, 30)")?;
        site.write(&["restore", "--table=d.p"])?.ends(1, &["d.p", "--replace", "--merge"])?;
        site.write(&["restore", "--table=d.p", "--replace", "--where=id = 1"])?.ends(2, &["--where"])?;
        site.write(&["restore", "--table=d.p", "--merge"])?.success()?;
        assert_eq!(
            site.text("SELECT * FROM d.p; SELECT * FROM d.c; SELECT * FROM d.audit")?,
            "1 10, 2 20, 3 30, 1 1, 3"
        );
        site.write(&["restore", "--table=d.p", "--replace"])?.ends(0, &["cannot bring back newer rows"])?;
        assert_eq!(site.text("DELETE FROM d.p WHERE id = 1; SELECT * FROM d.p; SELECT COUNT(*) FROM d.c")?, "2 20, 0");
        assert_eq!(site.text("SHOW TABLES FROM d")?, "audit, c, p, total");
        Ok(())
    })
}

#[test]
fn a_side_restore_cannot_write_to_production() -> Result<()> {
    on_both_kinds(|_, server| {
        let site = Site::of(server, SHOP)?;
        site.write(&["restore", "--rename=d=side"])?.success()?;
        server.run("INSERT INTO side.p VALUES (3, 30); DELETE FROM side.p WHERE id = 1")?;
        let sums =
            "SELECT * FROM side.total; SELECT * FROM d.total; SELECT COUNT(*) FROM side.c; SELECT COUNT(*) FROM d.c";
        assert_eq!(site.text(sums)?, "50, 30, 1, 2");
        let programs = "SELECT COUNT(*) FROM d.audit; SHOW TRIGGERS FROM side; SHOW EVENTS FROM side; SHOW PROCEDURE STATUS WHERE db = 'side'";
        assert_eq!(site.text(programs)?, "0");
        site.write(&["restore", "--rename=d=whole", "--with-programs"])?.success()?;
        server.run("INSERT INTO whole.p VALUES (3, 30); CALL whole.wipe()")?;
        let counts = ["whole.audit", "whole.p", "d.audit", "d.p"].map(|table| format!("SELECT COUNT(*) FROM {table};"));
        assert_eq!(site.text(&counts.concat())?, "1, 0, 0, 2");
        site.play("CREATE DATABASE e; CREATE FUNCTION e.f() RETURNS INT DETERMINISTIC RETURN 1; CREATE VIEW d.calls AS SELECT e.f()")?;
        site.write(&["restore", "--table=d.*", "--rename=d=third"])?.ends(0, &["calls"])?;
        assert_eq!(site.text("SHOW TABLES FROM third")?, "audit, c, p, total");
        Ok(())
    })
}

#[test]
fn a_restored_replica_catches_up_from_the_source() -> Result<()> {
    on_both_kinds(|install, server| {
        let site = Site::of(server, SHOP)?;
        let point = site.play("INSERT INTO d.p VALUES (3, 30)")?;
        site.play("UPDATE d.p SET v = v + 1")?;
        let settings = Settings { options: vec!["--server-id=2".into()], ..Settings::default() };
        let replica = Server::start_with(install, &settings)?;
        let said =
            site.write_to(&replica, &["restore", "--as-of", &point, "--set-gtid-purged", "--first=d.c"])?.success()?;
        assert!(said.stderr.contains("d.c is ready"), "{}", said.stderr);
        assert_eq!(replica.run("SELECT status FROM information_schema.events")?.text(), "DISABLED");
        replica.replicate(server)?;
        eventually("it has caught up", || Ok(replica.run("SELECT * FROM d.total")?.text() == "63"))?;
        assert!(install.flavor == Flavor::Mariadb || replica.gtids()? == server.gtids()?);
        assert_holds(&replica, &contents(server)?)
    })
}

#[test]
fn a_killed_restore_goes_on_with_the_same_command() -> Result<()> {
    let server = Server::start()?;
    let site = Site::of(
        &server,
        &format!(
            "{SHOP}; CREATE TABLE large (id INT AUTO_INCREMENT PRIMARY KEY, v TEXT, KEY (v(9)));
        INSERT INTO large (v) VALUES (REPEAT('x', 999)); {}",
            "INSERT INTO large (v) SELECT v FROM large;".repeat(12)
        ),
    )?;
    let truth = contents(&server)?;
    server.run("DROP DATABASE d")?;
    let mut slow = site.archive.command("restore")?;
    slow.args(["--target", &server.url(), "--yes", "--first=d.p", "--max-rate=200K"])
        .stderr(std::process::Stdio::null());
    let slow = Background(slow.spawn()?);
    eventually("the first table is usable", || Ok(server.run("SELECT * FROM d.p").is_ok()))?;
    drop(slow);
    assert!(server.run("SELECT * FROM d.large").is_err());
    server.run("DO SLEEP(1)")?;
    site.write(&["restore", "--first=d.p"])?.success()?;
    assert_holds(&server, &truth)
}

#[test]
fn a_table_that_its_children_would_not_fit_is_not_replaced_without_them() -> Result<()> {
    on_both_kinds(|_, server| {
        let (site, truth) = (Site::of(server, SHOP)?, contents(server)?);
        server.run(
            "USE d; ALTER TABLE c DROP FOREIGN KEY to_p; ALTER TABLE p MODIFY id BIGINT; ALTER TABLE c MODIFY p BIGINT;
            ALTER TABLE c ADD CONSTRAINT to_p FOREIGN KEY (p) REFERENCES p (id); INSERT INTO p VALUES (3, 30)",
        )?;
        let said = site.write(&["restore", "--table=d.p", "--replace"])?.ends(1, &["not replaced", "to_p"])?;
        assert_eq!(site.text("SELECT COUNT(*) FROM d.p")?, "3", "{}", said.stderr);
        for left in server.run("SHOW TABLES FROM d LIKE '_rowback%'")?.text().lines() {
            server.run(format!("DROP TABLE d.{left}"))?;
        }
        site.write(&["restore", "--replace"])?.success()?;
        assert_holds(server, &truth)
    })
}

#[test]
fn a_merge_goes_by_labels_and_a_trigger_whose_name_is_taken_is_reported() -> Result<()> {
    on_both_kinds(|_, server| {
        let site = Site::of(
            server,
            "CREATE DATABASE d; USE d; CREATE TABLE t (id INT PRIMARY KEY, e ENUM('x', 'y'));
            INSERT INTO t VALUES (1, 'y'); CREATE TRIGGER keeps BEFORE DELETE ON t FOR EACH ROW DO 0",
        )?;
        server.run("UPDATE d.t SET e = 'x'; ALTER TABLE d.t MODIFY e ENUM('n', 'x', 'y')")?;
        site.write(&["restore", "--merge", "--triggers=fire"])?.success()?;
        assert_eq!(site.text("SELECT e FROM d.t; RENAME TABLE d.t TO d.broken")?, "y");
        for _ in 0..2 {
            site.write(&["restore"])?.ends(1, &["the trigger keeps", "already exists"])?;
        }
        server.run("DROP TABLE d.broken")?;
        site.write(&["restore"])?.success()?;
        assert_eq!(
            site.text("SELECT event_object_table FROM information_schema.triggers WHERE trigger_schema = 'd'")?,
            "t"
        );
        Ok(())
    })
}

#[test]
fn a_replaced_table_loses_no_trigger_unawares() -> Result<()> {
    let server = Server::start()?;
    let site = Site::of(&server, SHOP)?;
    let replace = ["restore", "--table=d.p", "--replace"];
    server.run("CREATE USER reader@localhost; GRANT SELECT, REPLICATION CLIENT ON *.* TO reader@localhost")?;
    server.rotate()?;
    let blind = Site { server: &server, archive: Archive::new()? };
    blind.run(&["snapshot", "--source", &server.url().replace("root@", "reader@")])?.success()?;
    blind.write(&replace)?.ends(1, &["would drop for good: notes"])?;
    server.run("CREATE TRIGGER d.later BEFORE DELETE ON d.p FOR EACH ROW SET @gone = OLD.id")?;
    site.write(&replace)?.ends(0, &["triggers that are not restored: later"])?;
    assert_eq!(site.text("SELECT trigger_name FROM information_schema.triggers WHERE trigger_schema = 'd'")?, "notes");
    Ok(())
}
