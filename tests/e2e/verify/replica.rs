//! A real replica against the archive.

use std::fs;

use anyhow::Result;
use rowback_tests::{Archive, Flavor, Install, Run, Server, Settings, eventually};

use super::drift::every_type;
use super::{UNLOGGED, differences, report, table, verify};

/// Waits for a change of its own, and so for all before it.
fn catch_up(source: &Server, replica: &Server, archive: &Archive) -> Result<()> {
    let beat = source.run("UPDATE d.beat SET n = n + 1; SELECT n FROM d.beat")?.text();
    eventually("the replica caught up", || Ok(replica.run("SELECT n FROM d.beat").is_ok_and(|it| it.text() == beat)))?;
    archive.follow_once(&source.url(), &[])?.success().map(drop)
}

const BEAT: &str =
    "CREATE DATABASE d; USE d; CREATE TABLE beat (id INT PRIMARY KEY, n INT); INSERT INTO beat VALUES (1, 0);";

#[test]
fn the_fix_makes_a_drifted_replica_equal() -> Result<()> {
    for install in Install::selected()? {
        let (source, archive) = (Server::start_with(install, &Settings::default())?, Archive::new()?);
        let (replica, (create, change, found)) = (source.replica(&[])?, every_type(install.flavor));
        source.run(format!(
            "{BEAT} {create}
             CREATE TABLE parent (id INT PRIMARY KEY, name VARCHAR(30) UNIQUE, twice INT AS (id * 2) STORED,
               at TIMESTAMP NOT NULL DEFAULT '2020-01-01' ON UPDATE CURRENT_TIMESTAMP);
             CREATE TABLE child (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES parent (id) ON DELETE CASCADE);
             CREATE TABLE keyless (n INT); INSERT INTO keyless VALUES (1), (2), (2), (NULL);
             INSERT INTO parent (id, name) VALUES (1, 'it''s; \\\\'), (2, 'b'), (3, 'c'); INSERT INTO child VALUES (1, 2), (2, 3);
             CREATE TRIGGER noted AFTER INSERT ON child FOR EACH ROW INSERT INTO keyless VALUES (9)"
        ))?;
        catch_up(&source, &replica, &archive)?;
        replica.run(format!(
            "{UNLOGGED} {change} UPDATE parent SET name = 'x', at = at WHERE id = 1; DELETE FROM parent WHERE id = 2;
             INSERT INTO parent (id, name) VALUES (4, 'b'); INSERT INTO keyless VALUES (1), (5); DELETE FROM keyless WHERE n = 2"
        ))?;
        let (script, url, executed) = (tempfile::NamedTempFile::new()?, replica.url(), replica.gtids()?);
        fs::write(&script, "x".repeat(100_000))?;
        let mut unreachable = archive.command("verify")?;
        unreachable.args(["--source", &source.url(), "--replica=mysql://?socket=/nowhere", "--fix-sql"]);
        unreachable.arg(script.path()).outcome()?.ends(1, &[])?;
        assert_eq!(fs::metadata(&script)?.len(), 100_000, "an earlier script is lost");
        let drifted =
            report(&archive, &source, &["--replica", &url, "--fix-sql", &script.path().to_string_lossy()], 1)?;
        assert_eq!(differences(&drifted, "d.types"), found, "{}", install.version);
        assert_eq!(differences(&drifted, "d.child"), ["id = 1 1:0 p"]);
        // The archive is not at fault.
        assert_eq!(archive.text("SELECT COUNT(*) FROM d.child")?, "2");
        replica.run(fs::read(&script)?)?;
        // A second run finds its work done, or is stopped by a guard.
        replica.run(fs::read(&script)?).ok();
        verify(&archive, &source.url(), &["--replica", &url])?.success()?;
        let queries = ["types", "parent", "child", "keyless"].map(|name| format!("SELECT * FROM d.{name} ORDER BY 1"));
        assert!(replica.answers(&queries)? == source.answers(&queries)? && replica.gtids()? == executed);
    }
    Ok(())
}

#[test]
fn each_part_of_a_definition_counts_and_the_fix_names_what_it_leaves() -> Result<()> {
    let source = Server::start_with(&Install::of(Flavor::Mysql84)?, &Settings::default())?;
    let (replica, archive) = (source.replica(&[])?, Archive::new()?);
    let changes = [
        (", CONSTRAINT c CHECK (v > 0))", "ALTER TABLE @ DROP CHECK c, ADD CONSTRAINT c CHECK (v > -9)"),
        (", g INT AS (v + 1) VIRTUAL)", "ALTER TABLE @ MODIFY g INT AS (v + 9) VIRTUAL"),
        (", g INT AS (v + 1) STORED)", "ALTER TABLE @ MODIFY g INT AS (v + 9) STORED"),
        (", u TIMESTAMP NULL)", "ALTER TABLE @ MODIFY u TIMESTAMP NULL ON UPDATE CURRENT_TIMESTAMP"),
        (", KEY i (v))", "ALTER TABLE @ DROP KEY i, ADD KEY i (v DESC)"),
        (", KEY i (v))", "ALTER TABLE @ ALTER INDEX i INVISIBLE"),
        (") PARTITION BY HASH (k) PARTITIONS 2", "ALTER TABLE @ REMOVE PARTITIONING"),
        (") PARTITION BY HASH (k) PARTITIONS 2", "ALTER TABLE @ COALESCE PARTITION 1"),
        (") ROW_FORMAT = DYNAMIC", "ALTER TABLE @ ROW_FORMAT = COMPACT"),
        (")", "ALTER TABLE @ CHARSET latin1"),
        (
            "); CREATE TRIGGER r BEFORE INSERT ON @ FOR EACH ROW SET NEW.v = 1",
            "DROP TRIGGER r; CREATE TRIGGER r BEFORE INSERT ON @ FOR EACH ROW SET NEW.v = 2",
        ),
    ];
    let (mut create, mut change) = (String::new(), String::new());
    for (number, (rest, alter)) in changes.iter().enumerate() {
        let named = |sql: &str| sql.replace('@', &format!("t{number}"));
        create +=
            &named(&format!("CREATE TABLE @ (k INT PRIMARY KEY, v INT{rest}; INSERT INTO @ (k, v) VALUES (1, 1);"));
        change += &named(&format!("{alter};"));
    }
    source.run(format!(
        "{BEAT} {create} CREATE TABLE keyless (a INT, b INT); INSERT INTO keyless VALUES (1, 1), (1, 2)"
    ))?;
    catch_up(&source, &replica, &archive)?;
    let (script, url) = (tempfile::NamedTempFile::new()?, replica.url());
    let flags = ["--replica", &url, "--ignore-column=keyless.b", "--fix-sql", &script.path().to_string_lossy()];
    verify(&archive, &source.url(), &flags)?.success()?;
    replica.run(format!("{UNLOGGED} {change} DELETE FROM keyless WHERE b = 1"))?;
    let drifted = report(&archive, &source, &flags, 1)?;
    for (number, (_, alter)) in changes.iter().enumerate() {
        assert!(table(&drifted, &format!("d.t{number}"))["schema"][0].is_object(), "{alter}");
    }
    let script = fs::read_to_string(&script)?;
    assert!(script.contains("leaves the definition of d.t2") && script.contains("leaves out d.keyless"), "{script}");
    assert_eq!(replica.run(script + "SELECT b FROM d.keyless")?.text(), "2");
    Ok(())
}

#[test]
fn a_replica_is_compared_where_it_stands_and_its_errant_gtids_are_named() -> Result<()> {
    let first = &Install::selected()?[0];
    let mariadb = Install::selected()?.iter().filter(|install| install.flavor == Flavor::Mariadb);
    for (install, without_gtids) in [(first, true), (first, false)].into_iter().chain(mariadb.map(|it| (it, false))) {
        let source = Server::start_with(install, &Settings { without_gtids, ..Settings::default() })?;
        let (replica, archive) = (source.replica(&[])?, Archive::new()?);
        source.run(format!("{BEAT} CREATE TABLE early (id INT PRIMARY KEY); INSERT INTO early VALUES (1)"))?;
        catch_up(&source, &replica, &archive)?;
        replica.administer("STOP SLAVE SQL_THREAD")?;
        source.run(
            "USE d; UPDATE beat SET n = 50; ALTER TABLE beat ADD more INT; DROP TABLE early; CREATE TABLE late (n INT)",
        )?;
        archive.follow_once(&source.url(), &[])?.success()?;
        let flags = ["--replica", &replica.url()];
        let lagging = report(&archive, &source, &flags, 0)?;
        let outcomes = ["d.beat", "d.early", "d.late"].map(|name| table(&lagging, name)["outcome"].clone());
        assert_eq!(outcomes, ["equal", "equal", "not_reached"], "{lagging:#}");
        assert_eq!(lagging["errant_gtids"], "");

        replica.run("INSERT INTO d.early VALUES (2)")?;
        let errant = report(&archive, &source, &flags, 1)?;
        assert_eq!(differences(&errant, "d.early"), ["id = 2 0:1"]);
        let own = match install.flavor {
            Flavor::Mariadb => replica.gtids()?.unwrap_or_default(),
            _ if without_gtids => String::new(),
            _ => replica.run("SELECT CONCAT(@@server_uuid, ':1')")?.text(),
        };
        assert_eq!(errant["errant_gtids"], own);
        verify(&archive, &replica.url(), &[])?.ends(1, &["is not the archive's source", "--replica"])?;
    }
    Ok(())
}
