//! The recycle bin.

use std::fs;

use anyhow::Result;
use rowback_tests::{Archive, Server};

use super::{Site, on_both_kinds};

#[test]
fn a_table_that_was_lost_twice_comes_back_by_its_entry_with_its_counter_and_triggers() -> Result<()> {
    on_both_kinds(|_, server| {
        let site = Site::of(
            server,
            "CREATE DATABASE d; CREATE TABLE d.t (id INT AUTO_INCREMENT PRIMARY KEY, v INT, KEY (v));
            CREATE TRIGGER d.doubles BEFORE INSERT ON d.t FOR EACH ROW SET NEW.v = NEW.v * 2",
        )?;
        site.play(
            "INSERT INTO d.t (v) VALUES (1), (2), (3); DELETE FROM d.t WHERE id = 3; TRUNCATE d.t; DROP TABLE d.t",
        )?;
        let list = site.run(&["bin", "list"])?.success()?.text();
        let entries = Vec::from_iter(
            list.lines().filter(|line| line.contains("2 rows")).filter_map(|line| line.split(' ').next()),
        );
        assert_eq!((entries.len(), site.archive.text("SHOW RECYCLEBIN")?.lines().count()), (1, 2), "{list}");
        site.write(&["bin", "restore", "d.t"])?.ends(2, &[entries[0]])?;
        site.write(&["bin", "restore", entries[0], "--rename=d.aside"])?.success()?;
        site.write(&["bin", "restore", entries[0]])?.success()?;
        server.run("INSERT INTO d.t (v) VALUES (5); INSERT INTO d.aside (v) VALUES (5)")?;
        assert_eq!(site.text("SELECT * FROM d.t FORCE INDEX (v)")?, "1 2, 2 4, 4 10");
        assert_eq!(site.text("SELECT * FROM d.aside")?, "1 2, 2 4, 4 5");
        Ok(())
    })
}

#[test]
fn rows_that_came_after_a_truncate_are_joined_and_never_overwritten() -> Result<()> {
    let server = Server::start()?;
    let site = Site::of(
        &server,
        "CREATE DATABASE d; CREATE TABLE d.t (id INT AUTO_INCREMENT PRIMARY KEY, v TEXT);
        INSERT INTO d.t (v) VALUES ('old'), ('older')",
    )?;
    site.play("TRUNCATE d.t; INSERT INTO d.t (v) VALUES ('new')")?;
    site.write(&["bin", "restore", "d.t", "--merge"])?
        .ends(1, &["nothing was merged", "was 'old', and is 'new'", "--rename"])?;
    assert_eq!(site.text("SELECT * FROM d.t")?, "1 new");
    server.run("UPDATE d.t SET id = 9")?;
    site.write(&["bin", "restore", "d.t", "--merge"])?.success()?;
    assert_eq!(site.text("SELECT * FROM d.t")?, "1 old, 2 older, 9 new");
    Ok(())
}

#[test]
fn a_purge_leaves_no_byte_of_the_rows() -> Result<()> {
    let server = Server::start()?;
    let site = Site::of(
        &server,
        "CREATE DATABASE d; CREATE TABLE d.gone (word TEXT); CREATE TABLE d.kept LIKE d.gone;
        INSERT INTO d.gone VALUES ('bygone')",
    )?;
    let before = site.play("INSERT INTO d.gone VALUES ('bygone too'); INSERT INTO d.kept VALUES ('stays')")?;
    site.play(
        "USE d; CREATE TABLE _gone_new LIKE gone; INSERT INTO _gone_new SELECT * FROM gone;
        RENAME TABLE gone TO _gone_old, _gone_new TO gone; DROP TABLE _gone_old; DROP TABLE gone",
    )?;
    site.run(&["bin", "purge", "d.gone"])?.ends(1, &["not confirmed"])?;
    site.run(&["bin", "purge", "d.gone", "--yes"])?.success()?;
    site.play("INSERT INTO d.kept VALUES ('later')")?;
    let objects = site.archive.objects()?.into_keys().map(|object| fs::read(site.archive.path().join(object)));
    let objects = objects.collect::<Result<Vec<_>, _>>()?;
    // Columns this small are not compressed.
    let has = |word: &[u8]| objects.iter().any(|bytes| bytes.windows(word.len()).any(|text| text == word));
    assert!(has(b"stays") && !has(b"bygone"));
    assert_eq!(site.archive.text("SHOW RECYCLEBIN; SELECT COUNT(*) FROM d.kept")?, "2");
    assert_eq!(site.archive.text("SELECT COUNT(*) FROM rowback.files WHERE kind = 'raw_log'")?, "0");
    site.archive.sql(&format!("SELECT * FROM d.gone AS OF GTID '{before}'"))?.ends(Archive::REFUSED, &["purged"])?;
    site.run(&["check"])?.success().map(drop)
}
