//! What the log leaves out is derived: cascades, the rest of partial images, and when XA rows take effect.

use anyhow::Result;
use rowback_tests::{Archive, Base, Flavor, History, Install, Run, Server, Settings};

const SCHEMA: &str = "CREATE DATABASE d; USE d;
    CREATE TABLE team (code VARCHAR(8), year INT, name TEXT, PRIMARY KEY (code, year));
    CREATE TABLE member (id INT PRIMARY KEY, code VARCHAR(8), year INT, mentor INT, note TEXT,
      FOREIGN KEY (code, year) REFERENCES team (code, year) ON DELETE CASCADE ON UPDATE CASCADE,
      FOREIGN KEY (mentor) REFERENCES member (id) ON DELETE SET NULL);
    CREATE TABLE badge (member INT, label VARCHAR(8) DEFAULT 'plain',
      FOREIGN KEY (member) REFERENCES member (id) ON DELETE CASCADE ON UPDATE CASCADE);
    INSERT INTO team VALUES ('red', 1, 'a'), ('red', 2, 'b'), ('blue', 1, 'c');
    INSERT INTO member VALUES (1, 'RED', 1, NULL, 'x'), (2, 'red', 1, 1, 'y'), (3, 'réd', 2, 1, NULL), (4, 'blue', 1, 3, 'z');
    INSERT INTO badge VALUES (1, 'a'), (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd'), (4, 'd');
    FLUSH BINARY LOGS;";

#[test]
fn cascades_run_through_collations_self_references_and_tables_without_keys() -> Result<()> {
    let server = Server::start()?;
    let mut history = History::of(&server)?;
    server.run(SCHEMA)?;
    history.take_base()?;
    for image in ["FULL", "MINIMAL"] {
        for statement in [
            "UPDATE team SET year = year + 10 WHERE code = 'red'",
            "UPDATE team SET code = IF(code = BINARY 'red', 'Red', 'red') WHERE code = 'red'",
            "UPDATE member SET id = id + 100 WHERE code = 'blue'",
            "INSERT INTO badge (member) SELECT id FROM member",
            "DELETE FROM team WHERE code = 'red' ORDER BY year LIMIT 1",
        ] {
            history.play(&format!("USE d; SET binlog_row_image = {image}; {statement}"))?;
        }
    }
    history.finish()?.assert_exact(2)
}

#[test]
fn a_derived_change_is_listed_under_its_parents_statement() -> Result<()> {
    let server = Server::start()?;
    let mut history = History::of(&server)?;
    server.run(SCHEMA)?;
    let before = history.take_base()?.position;
    let after = history.play("DELETE FROM d.team WHERE code = 'red' AND year = 1")?.position;
    let archive = history.finish()?.archive(Base::Dump)?;
    let changes = format!(
        "SELECT DISTINCT id, kind, old_id, new_mentor FROM changes('d.member', '{before}', '{after}') WHERE old_id <> 2 ORDER BY 3"
    );
    assert_eq!(archive.text(&changes)?, format!("{after}/1\tdelete\t1\tNULL\n{after}/1\tupdate\t3\tNULL"));
    Ok(())
}

#[test]
fn tables_too_large_for_memory_are_resolved_from_disk() -> Result<()> {
    let server = Server::start()?;
    let mut history = History::of(&server)?;
    server.run(format!(
        "{SCHEMA}
         INSERT INTO member WITH RECURSIVE n (i) AS (SELECT 10 UNION ALL SELECT i + 1 FROM n WHERE i < 3000)
           SELECT i, 'red', 1 + i % 2, NULL, REPEAT('n', 3000) FROM n;
         FLUSH BINARY LOGS;"
    ))?;
    history.take_base()?;
    history.play("SET binlog_row_image = MINIMAL; UPDATE d.member SET mentor = 1 WHERE id % 7 = 0")?;
    let last = history.play("DELETE FROM d.team WHERE code = 'red' AND year = 1")?;
    let (recording, archive) = (history.finish()?, Archive::new()?);
    archive
        .command("ingest")?
        .arg("--memory=8M")
        .arg(&recording.dump)
        .args(recording.logs_from_base())
        .outcome()?
        .success()?;
    archive.assert_holds(&[last])
}

#[test]
fn xa_rows_take_effect_at_a_commit_that_a_later_ingest_brings() -> Result<()> {
    let server = Server::start()?;
    let mut history = History::of(&server)?;
    server.run(SCHEMA)?;
    history.take_base()?;
    history.play("XA START 'kept'; DELETE FROM d.team WHERE code = 'blue'; XA END 'kept'; XA PREPARE 'kept'")?;
    history.play("XA START 'undone'; INSERT INTO d.team VALUES ('x', 9, ''); XA END 'undone'; XA PREPARE 'undone'")?;
    history.play("FLUSH BINARY LOGS; XA ROLLBACK 'undone'; XA COMMIT 'kept'")?;
    let recording = history.finish()?;
    let archive = Archive::of(&[&recording.dump])?;
    for log in recording.logs_from_base() {
        archive.ingest(&[log])?.success()?;
    }
    archive.assert_holds(recording.moments_from(Base::Dump))
}

#[test]
fn a_cascade_through_a_column_that_the_dump_left_out_is_refused() -> Result<()> {
    let server = Server::start()?;
    if server.flavor() == Flavor::Mariadb {
        rowback_tests::leave_out("a cascade through a column that a dump lacks", "mariadb-dump has generated columns");
        return Ok(());
    }
    let mut history = History::of(&server)?;
    server.run(
        "CREATE DATABASE d; USE d; CREATE TABLE p (id INT PRIMARY KEY); INSERT INTO p VALUES (1);
         CREATE TABLE c (id INT PRIMARY KEY, n INT, p INT AS (n + 1) STORED, FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE);
         INSERT INTO c (id, n) VALUES (1, 0); FLUSH BINARY LOGS",
    )?;
    history.take_base()?;
    history.play("DELETE FROM d.p")?;
    history.finish()?.archive(Base::Dump)?.sql("SELECT id FROM d.c")?.ends(Archive::REFUSED, &["cascade"]).map(drop)
}

#[test]
fn partial_images_are_kept_up_to_a_change_that_loses_the_table() -> Result<()> {
    let server = Server::start()?;
    let mut history = History::of(&server)?;
    server.run(SCHEMA)?;
    history.take_base()?;
    let before = history.play("SET binlog_row_image = MINIMAL; UPDATE d.member SET note = 'new'")?;
    server.run("SET sql_log_bin = 0; ALTER TABLE d.member ADD unlogged INT; SET sql_log_bin = 1; UPDATE d.member SET note = ''")?;
    let archive = history.finish()?.archive(Base::Dump)?;
    archive.assert_holds(&[before])?;
    archive.sql("SELECT id FROM d.member")?.ends(Archive::REFUSED, &["d.member"]).map(drop)
}

#[test]
fn a_partial_replace_on_mariadb_is_refused_also_where_no_text_shows_it() -> Result<()> {
    for install in Install::selected()?.iter().filter(|install| install.flavor == Flavor::Mariadb) {
        let server = Server::start_with(install, &Settings::default())?;
        let mut history = History::of(&server)?;
        server.run("CREATE DATABASE d; CREATE TABLE d.t (id INT PRIMARY KEY, v INT, w INT); INSERT INTO d.t VALUES (1, 1, 1); FLUSH BINARY LOGS")?;
        history.take_base()?;
        let quiet = "SET binlog_row_image = MINIMAL, binlog_annotate_row_events = OFF";
        let updated = history.play(&format!("{quiet}; UPDATE d.t SET v = 2"))?;
        history.play(&format!("{quiet}; REPLACE INTO d.t (id, v) VALUES (1, 3)"))?;
        let archive = history.finish()?.archive(Base::Dump)?;
        archive.assert_holds(&[updated])?;
        archive.sql("SELECT * FROM d.t")?.ends(Archive::REFUSED, &["REPLACE"])?;
    }
    Ok(())
}

#[test]
fn only_a_row_that_mysql_57_both_deletes_and_sets_to_null_is_refused() -> Result<()> {
    for install in Install::selected()?.iter().filter(|install| install.flavor == Flavor::Mysql57) {
        let server = Server::start_with(install, &Settings::default())?;
        let mut history = History::of(&server)?;
        server.run(SCHEMA)?;
        history.take_base()?;
        let apart = history.play("DELETE FROM d.team WHERE year = 2")?;
        history.play("DELETE FROM d.team WHERE code = 'red'")?;
        let archive = history.finish()?.archive(Base::Dump)?;
        archive.assert_holds(&[apart])?;
        archive.sql("SELECT id FROM d.member")?.ends(Archive::REFUSED, &["cascade", "CHECK TABLE"])?;
    }
    Ok(())
}

#[test]
fn a_cascade_is_refused_after_an_alter_that_can_make_the_server_overlook_its_key() -> Result<()> {
    // Each with whether MySQL 8, and whether the older servers, may overlook the key afterwards.
    let migrations = [
        ("ALTER TABLE p CHANGE id code INT, ADD INDEX (v); ALTER TABLE p RENAME TO q", false, false),
        ("ALTER TABLE p CHANGE id code INT, FORCE; RENAME TABLE p TO q", true, false),
        ("ALTER TABLE p CHANGE id code INT AFTER v; ALTER TABLE c FORCE; RENAME TABLE p TO q", false, false),
        ("ALTER TABLE p MODIFY v BIGINT, RENAME TO q", true, true),
        ("ALTER TABLE c ALGORITHM = COPY, RENAME TO e; RENAME TABLE p TO q, e TO c", false, true),
    ];
    for install in Install::selected()? {
        let server = Server::start_with(install, &Settings::default())?;
        for (migration, on_mysql_8, on_older) in migrations {
            server.reset()?;
            let mut history = History::of(&server)?;
            server.run(
                "CREATE DATABASE d; USE d; CREATE TABLE p (id INT PRIMARY KEY, v INT); INSERT INTO p VALUES (1, 1), (2, 2);
                 CREATE TABLE c (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE);
                 INSERT INTO c VALUES (1, 1); FLUSH BINARY LOGS",
            )?;
            history.take_base()?;
            let childless = history.play(&format!("USE d; {migration}; DELETE FROM q WHERE v = 2"))?;
            let last = history.play("DELETE FROM d.q")?;
            let archive = history.finish()?.archive(Base::Dump)?;
            archive.assert_holds(&[childless])?;
            let is_refused = match install.flavor {
                Flavor::Mysql80 | Flavor::Mysql84 => on_mysql_8,
                Flavor::Mysql57 | Flavor::Mariadb => on_older,
                Flavor::Mysql96 => false,
            };
            let refusals = archive.compare(&[last], 0)?;
            assert_eq!(refusals.len(), usize::from(is_refused), "{migration} on {}", install.version);
            assert!(refusals.iter().all(|refusal| refusal.contains("renames a table or a referenced column")));
        }
    }
    Ok(())
}

#[test]
fn no_cascade_is_derived_from_a_parent_that_the_server_cannot_act_for() -> Result<()> {
    for install in Install::selected()? {
        let server = Server::start_with(install, &Settings::default())?;
        let mut history = History::of(&server)?;
        server.run(
            "CREATE DATABASE d; USE d; CREATE TABLE p (id INT PRIMARY KEY); CREATE TABLE q LIKE p;
             CREATE TABLE c (p INT, FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE);
             CREATE TABLE e (q INT, FOREIGN KEY (q) REFERENCES q (id) ON DELETE CASCADE);
             INSERT INTO p VALUES (1); INSERT INTO q VALUES (1); INSERT INTO c VALUES (1); INSERT INTO e VALUES (1);
             FLUSH BINARY LOGS",
        )?;
        history.take_base()?;
        server.run(
            "USE d; SET foreign_key_checks = 0; DROP TABLE p; CREATE TABLE p (id INT PRIMARY KEY) ENGINE = MyISAM",
        )?;
        let on_myisam = history.play("INSERT INTO d.p VALUES (1); DELETE FROM d.p")?;
        let drops_index = install.flavor == Flavor::Mariadb;
        if drops_index {
            server.run("SET foreign_key_checks = 0; ALTER TABLE d.q DROP PRIMARY KEY")?;
        }
        let last = history.play("DELETE FROM d.q")?;
        let archive = history.finish()?.archive(Base::Dump)?;
        archive.assert_holds(&[on_myisam])?;
        assert_eq!(archive.compare(&[last], 0)?.len(), usize::from(drops_index));
    }
    Ok(())
}

#[test]
fn a_cascade_into_a_table_of_another_default_engine_is_refused() -> Result<()> {
    for install in Install::selected()?.iter().filter(|install| install.flavor != Flavor::Mysql96) {
        let server = Server::start_with(install, &Settings::default())?;
        let mut history = History::of(&server)?;
        server.run(SCHEMA)?;
        history.take_base()?;
        let filled = history.play(
            "USE d; SET default_storage_engine = MyISAM;
             CREATE TABLE card (member INT, FOREIGN KEY (member) REFERENCES member (id) ON DELETE CASCADE);
             INSERT INTO card VALUES (4)",
        )?;
        history.play("DELETE FROM d.member WHERE id = 4")?;
        assert_eq!(server.run("SELECT * FROM d.card")?.text(), "4");
        let archive = history.finish()?.archive(Base::Dump)?;
        archive.assert_holds(&[filled])?;
        archive.sql("SELECT * FROM d.card")?.ends(Archive::REFUSED, &["default_storage_engine"])?;
    }
    Ok(())
}

#[test]
fn a_cascade_is_refused_after_mysql_8_renames_the_last_column_of_its_key() -> Result<()> {
    for install in Install::selected()?.iter().filter(|install| install.flavor == Flavor::Mysql84) {
        let server = Server::start_with(install, &Settings::default())?;
        let mut history = History::of(&server)?;
        server.run(SCHEMA)?;
        history.take_base()?;
        // It takes effect, and fails all the same.
        server.run("ALTER TABLE d.team RENAME COLUMN year TO season").ok();
        history.play("DELETE FROM d.team")?;
        assert_eq!(server.run("SELECT COUNT(*) FROM d.member")?.text(), "4");
        history.finish()?.archive(Base::Dump)?.sql("SELECT * FROM d.member")?.ends(Archive::REFUSED, &["renames"])?;
    }
    Ok(())
}
