//! Conflicts, guards, batches and DDL in an undo.

use std::fs;

use anyhow::Result;
use rowback_tests::{Archive, Run, Server, Settings};
use tempfile::NamedTempFile;

use super::{Site, assert_holds, contents, on_both_kinds};
use crate::differential::on_each_server;
use crate::workloads;

const TABLE: &str = "CREATE DATABASE d; CREATE TABLE d.t (id INT PRIMARY KEY, a VARCHAR(20), b INT);
    INSERT INTO d.t VALUES (1, 'one', 1), (2, 'two', 2), (3, 'three', 3)";
const ROWS: &str = "SELECT * FROM d.t";

#[test]
fn a_later_change_to_the_same_column_stops_it_unless_it_is_skipped_or_overwritten() -> Result<()> {
    on_both_kinds(|_, server| {
        let (site, list) = (Site::of(server, TABLE)?, NamedTempFile::new()?);
        let accident = site.play("UPDATE d.t SET a = 'x'")?;
        server.run("UPDATE d.t SET a = '=new' WHERE id = 1")?;
        let later = format!("{}/1", server.position()?);
        site.play("UPDATE d.t SET b = 20 WHERE id = 2")?;
        let listed = format!("--conflicts={}", list.path().display());
        site.write(&["undo", &accident, &listed])?.ends(1, &["1 conflict", "nothing was changed"])?;
        assert_eq!(site.text(ROWS)?, "1 =new 1, 2 x 20, 3 x 3");
        let conflicts = fs::read_to_string(&list)?;
        assert!(["'one'", "'x'", "'=new'", &later].iter().all(|part| conflicts.contains(part)), "{conflicts}");
        site.write(&["undo", &accident, "--on-conflict=skip"])?.ends(1, &["skipped"])?;
        assert_eq!(site.text(ROWS)?, "1 =new 1, 2 two 20, 3 three 3");
        site.write(&["undo", &accident, "--on-conflict=overwrite"])?.success()?;
        assert_eq!(site.text(ROWS)?, "1 one 1, 2 two 20, 3 three 3");
        Ok(())
    })
}

#[test]
fn a_change_that_the_archive_has_not_seen_is_caught_byte_for_byte() -> Result<()> {
    on_both_kinds(|_, server| {
        let site = Site::of(server, TABLE)?;
        let accident = site.play("UPDATE d.t SET a = 'x'")?;
        let script = site.run(&["undo", &accident, "--batch-rows=1"])?.success()?.stdout;
        for unseen in ["X", "x "] {
            server.run(format!("UPDATE d.t SET a = '{unseen}' WHERE id = 3"))?;
            site.write(&["undo", &accident])?.ends(1, &["another value"])?;
            assert!(server.run(&script).is_err());
            assert_eq!(site.text(ROWS)?, format!("1 x 1, 2 x 2, 3 {unseen} 3"));
        }
        Ok(())
    })
}

#[test]
fn what_the_archive_keeps_out_is_neither_wiped_nor_silently_left_lost() -> Result<()> {
    on_both_kinds(|_, server| {
        server.run(
            "CREATE DATABASE d; USE d; CREATE TABLE t (id INT PRIMARY KEY, v INT, pin INT);
            CREATE TABLE keyless (v INT, pin INT); CREATE TABLE p (id INT PRIMARY KEY, code INT UNIQUE);
            CREATE TABLE child (p INT, code INT, FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE,
                FOREIGN KEY (code) REFERENCES p (code) ON UPDATE SET NULL);
            INSERT INTO t VALUES (1, 1, 7); INSERT INTO keyless VALUES (1, 7);
            INSERT INTO p VALUES (1, 5); INSERT INTO child VALUES (1, 5)",
        )?;
        let site = Site { server, archive: Archive::new()? };
        site.archive.follow_once(&server.url(), &["--exclude-column=d.*.pin", "--exclude-table=d.child"])?.success()?;
        site.write(&["undo", &site.play("UPDATE d.t SET v = 2")?])?.success()?;
        for accident in ["UPDATE d.t SET id = 2", "UPDATE d.keyless SET v = 2"] {
            site.write(&["undo", &site.play(accident)?])?.ends(1, &["lose the values of pin"])?;
        }
        let accident = site.play("UPDATE d.t SET v = 3")?;
        site.play("ALTER TABLE d.t DROP PRIMARY KEY, ADD PRIMARY KEY (v)")?;
        site.write(&["undo", &accident])?.ends(1, &["lose the values of pin"])?;
        assert_eq!(site.text("SELECT * FROM d.t, d.keyless")?, "2 3 7 2 7");

        let accident = site.play("UPDATE d.p SET code = 6")?;
        site.write(&["undo", &accident])?.ends(1, &["cascade to a table that the archive lacks"])?;
        site.write(&["undo", &accident, "--exclude-table=d.child"])?.success()?;

        let accident = site.play("DELETE FROM d.p")?;
        site.write(&["undo", &accident])?.ends(1, &["cascade to a table that the archive lacks"])?;
        assert!(server.run(site.run(&["undo", &accident])?.success()?.stdout).is_err());
        assert_eq!(site.text("SELECT * FROM d.p")?, "");
        site.write(&["undo", &accident, "--no-foreign-key-checks"])?.success()?;
        assert_eq!(site.text("SELECT * FROM d.p")?, "1 5");
        Ok(())
    })
}

#[test]
fn a_cascade_is_found_and_undone_under_the_name_that_its_child_had_then() -> Result<()> {
    let server = Server::start()?;
    let site = Site::of(
        &server,
        "CREATE DATABASE d; USE d; CREATE TABLE p (id INT PRIMARY KEY);
        CREATE TABLE c (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE);
        INSERT INTO p VALUES (1), (2); INSERT INTO c VALUES (1, 1), (2, 2)",
    )?;
    let earlier = site.play("DELETE FROM d.p WHERE id = 1")?;
    let later = site.play("RENAME TABLE d.c TO d.c2; INSERT INTO d.p VALUES (9); DELETE FROM d.p WHERE id = 2")?;
    assert_eq!(site.log("table_name", &["--kind=delete"])?, ["d.p", "d.c", "d.p", "d.c2"]);
    for accident in [later, earlier] {
        site.write(&["undo", &accident])?.success()?;
    }
    assert_eq!(site.text("SELECT * FROM d.c2 ORDER BY id")?, "1 1, 2 2");

    // Nor does a new era hide it: one from a new key, and one from a snapshot that differs.
    site.catch_up()?;
    let earlier = site.play("DELETE FROM d.p WHERE id = 1")?;
    site.play("RENAME TABLE d.c2 TO d.c3; ALTER TABLE d.c3 MODIFY id BIGINT")?;
    server.run("SET sql_log_bin = 0; INSERT INTO d.c3 VALUES (9, 9)")?;
    site.run(&["snapshot", "--source", &server.url()])?.success()?;
    let later = site.play("DELETE FROM d.p WHERE id = 2")?;
    let tables = site.log("table_name", &["--kind=delete", "--gtid", &earlier, "--gtid", &later])?;
    assert_eq!(tables, ["d.p", "d.c2", "d.p", "d.c3"]);
    site.write(&["undo", &later])?.success()?;
    assert_eq!(site.text("SELECT * FROM d.c3 ORDER BY id")?, "2 2, 9 9");
    Ok(())
}

#[test]
fn a_cascade_into_a_table_that_was_archived_only_later_stops_an_undo() -> Result<()> {
    let (server, archive) = (Server::start()?, Archive::new()?);
    server.run(
        "CREATE DATABASE d; USE d; CREATE TABLE p (id INT PRIMARY KEY);
        CREATE TABLE c (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE);
        INSERT INTO p VALUES (1), (2); INSERT INTO c VALUES (1, 1), (2, 2)",
    )?;
    archive.follow_once(&server.url(), &["--table=d.p"])?.success()?;
    let before = server.position()?.to_string();
    server.run("DELETE FROM d.p WHERE id = 1")?;
    let after = server.position()?.to_string();
    server.run("INSERT INTO d.p VALUES (3)")?;
    for tables in ["--table=d.p", "--table=d.*"] {
        archive.follow_once(&server.url(), &[tables])?.success()?;
    }
    let refusal = archive.command("undo")?.args(["--since", &before, "--until", &after]).outcome()?;
    refusal.ends(Archive::REFUSED, &["d.c"]).map(drop)
}

#[test]
fn an_undo_goes_on_where_it_stopped_and_then_changes_nothing() -> Result<()> {
    let server = Server::start()?;
    let site = Site::of(&server, TABLE)?;
    let accident = site.play("BEGIN; DELETE FROM d.t WHERE id < 3; INSERT INTO d.t VALUES (4, 'four', 4); COMMIT")?;
    server.run("INSERT INTO d.t VALUES (1, 'one', 1)")?;
    assert!(site.write(&["undo", &accident, "--dry-run"])?.success()?.text().contains("inserts 1 row"));
    site.write(&["undo", &accident, "--batch-rows=1", "--max-rate=1M"])?.success()?;
    assert_eq!(site.text(ROWS)?, "1 one 1, 2 two 2, 3 three 3");
    let end = server.gtids()?;
    for _ in 0..2 {
        assert!(site.write(&["undo", &accident])?.success()?.text().contains("Nothing to change"));
        site.catch_up()?;
    }
    assert_eq!(server.gtids()?, end);
    Ok(())
}

/// Within one era the rows are taken a range of keys at a time. Across two, they are sorted on disk.
#[test]
fn more_rows_than_fit_in_memory_are_undone_before_and_after_compaction() -> Result<()> {
    let server = Server::start()?;
    let site = Site::of(
        &server,
        "CREATE DATABASE d; USE d; CREATE TABLE keyed (id INT PRIMARY KEY, k INT, body TEXT);
         INSERT INTO keyed WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 6000)
         SELECT n, 0, REPEAT(MD5(n), 20) FROM s;
         CREATE TABLE converted LIKE keyed; INSERT INTO converted SELECT * FROM keyed;
         CREATE TABLE keyless (k INT, body TEXT); INSERT INTO keyless SELECT k, body FROM keyed",
    )?;
    let sums = ["keyed", "converted", "keyless"].map(|it| format!("SELECT SUM(k), SUM(CRC32(body)) FROM d.{it};"));
    let (truth, since) = (site.text(&sums.concat())?, server.position()?.to_string());
    let change = |table| format!("UPDATE d.{table} SET k = k + 1; DELETE FROM d.{table} WHERE CRC32(body) % 9 = k;");
    let changes = ["keyed", "converted", "keyless"].map(change).concat();
    server.run(format!("{changes} ALTER TABLE d.converted MODIFY k DECIMAL(9); {changes}"))?;
    site.archive.follow_once(&server.url(), &["--no-reach-back", "--memory=16M"])?.success()?;

    let undo = ["undo", "--since", &since, "--kind=update,delete", "--memory=16M"];
    let plan = site.write(&[&undo[..], &["--dry-run"]].concat())?.success()?.text();
    site.run(&["compact", "--memory=16M"])?.success()?;
    assert_eq!(site.write(&[&undo[..], &["--dry-run"]].concat())?.success()?.text(), plan);
    site.write(&undo)?.success()?;
    assert_eq!(site.text(&sums.concat())?, truth);
    Ok(())
}

#[test]
fn a_row_that_would_lose_its_parent_or_its_unique_value_is_a_conflict() -> Result<()> {
    on_both_kinds(|_, server| {
        let site = Site::of(
            server,
            "CREATE DATABASE d; CREATE TABLE d.p (id INT PRIMARY KEY, name CHAR(3) UNIQUE);
            CREATE TABLE d.c (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES d.p (id) ON DELETE CASCADE);
            INSERT INTO d.p VALUES (1, 'a'), (2, 'b'); INSERT INTO d.c VALUES (1, 1)",
        )?;
        let accidents = [
            ("INSERT INTO d.p VALUES (3, 'c')", "INSERT INTO d.c VALUES (3, 3)"),
            ("DELETE FROM d.c WHERE id = 1", "DELETE FROM d.p WHERE id = 1"),
            ("UPDATE d.p SET name = 'z' WHERE id = 2", "INSERT INTO d.p VALUES (4, 'B')"),
        ];
        for (accident, later) in accidents {
            let gtid = site.play(accident)?;
            let truth = site.play(later).and_then(|_| contents(server))?;
            site.write(&["undo", &gtid])?.ends(1, &["conflict"])?;
            assert_holds(server, &truth)?;
        }
        Ok(())
    })
}

#[test]
fn an_undo_works_across_later_ddl_and_says_what_to_do_about_ddl_itself() -> Result<()> {
    on_both_kinds(|_, server| {
        let site = Site::of(server, TABLE)?;
        let accident = site.play("BEGIN; UPDATE d.t SET a = 'x', b = 0; DELETE FROM d.t WHERE id = 3; COMMIT")?;
        site.play(
            "ALTER TABLE d.t ADD c INT DEFAULT 7 FIRST, CHANGE a name VARCHAR(90), DROP b; RENAME TABLE d.t TO d.u",
        )?;
        site.write(&["undo", &accident])?.ends(0, &["no longer has b"])?;
        assert_eq!(site.text("SELECT * FROM d.u")?, "7 1 one, 7 2 two, 7 3 three");
        let dropped = site.play("DROP TABLE d.u")?;
        site.run(&["undo", &dropped])?.ends(1, &["rowback bin restore"]).map(drop)
    })
}

#[test]
fn a_filtered_range_undoes_only_its_rows() -> Result<()> {
    let server = Server::start()?;
    let site = Site::of(&server, TABLE)?;
    let first = site.play("UPDATE d.t SET b = b + 10")?;
    site.play("INSERT INTO d.t VALUES (4, 'four', 4); UPDATE d.t SET b = b + 100")?;
    site.write(&["undo", "--since", &first, "--table=d.t", "--kind=update", "--where=id > 2"])?.success()?;
    assert_eq!(site.text(ROWS)?, "1 one 111, 2 two 112, 3 three 3, 4 four 4");
    Ok(())
}

#[test]
fn hostile_names_and_values_stay_text() -> Result<()> {
    on_both_kinds(|_, server| {
        let table = "`d'b`.`t``; DROP DATABASE x; -- \n\\! false`";
        let site = Site::of(server, &format!(
            "CREATE DATABASE x; CREATE DATABASE `d'b`; CREATE TABLE {table} (`k``?` VARCHAR(90) PRIMARY KEY, `*/ '` TEXT);
             INSERT INTO {table} VALUES ('\\'); DROP DATABASE x; -- ', 'a\\n\\\\! false\\r\\nDELIMITER \\0\\\\')"
        ))?;
        let (rows, accident) = (
            format!("SELECT * FROM {table}; SHOW TABLES FROM x"),
            format!("DELETE FROM {table} /* \n DROP DATABASE x; */"),
        );
        let truth = site.text(&rows)?;
        let gtid = site.play(&accident)?;
        server.run(
            [b"SET sql_mode = 'NO_BACKSLASH_ESCAPES,ANSI_QUOTES';", &site.run(&["undo", &gtid])?.success()?.stdout[..]]
                .concat(),
        )?;
        assert_eq!(site.text(&rows)?, truth);
        let gtid = site.play("DROP DATABASE `d'b`")?;
        site.write(&["restore", "--before", &gtid])?.success()?;
        assert_eq!(site.text(&rows)?, truth);
        Ok(())
    })
}

#[test]
fn every_type_comes_back_by_sql_and_by_row_events() -> Result<()> {
    let script = workloads::script("types")?;
    on_each_server(&Settings::default(), |server| {
        script.record(server)?;
        let tables = server.run("SHOW TABLES FROM d")?.text();
        let each = |sql: &str| String::from_iter(tables.lines().map(|table| sql.replace('?', table)));
        let site = Site::of(server, "DO 0")?;
        for (setup, flag) in [
            (String::new(), "--batch-rows=2"),
            (each("CREATE TRIGGER ?_bars BEFORE INSERT ON ? FOR EACH ROW SIGNAL SQLSTATE '45000';"), "--triggers=skip"),
        ] {
            server.run(format!("USE d; {setup}"))?;
            let (truth, exact) = (contents(server)?, site.text(&each("CHECKSUM TABLE d.?;"))?);
            let accident = site.play(&format!("USE d; BEGIN; {} COMMIT", each("DELETE FROM ?;")))?;
            site.write(&["undo", &accident, flag])?.success()?;
            assert_holds(server, &truth)?;
            let is_binary = |line: &&str| !line.contains("json") && !line.contains("document");
            let sums = |text: &str| Vec::from_iter(text.split(", ").filter(is_binary).map(String::from));
            assert_eq!(sums(&site.text(&each("CHECKSUM TABLE d.?;"))?), sums(&exact));
        }
        Ok(())
    })
}

#[test]
fn an_undo_that_cannot_be_exact_changes_nothing() -> Result<()> {
    let tables = "DROP DATABASE IF EXISTS d; CREATE DATABASE d; USE d; CREATE TABLE log (n INT);
        CREATE TABLE t (id INT PRIMARY KEY, u INT UNIQUE, n INT, s VARCHAR(9), e ENUM('x', 'y'));
        INSERT INTO t VALUES (1, 1, NULL, 'abcdefgh', 'y'), (2, 2, NULL, '', 'y')";
    // The accident, what the archive sees after it, what it does not, and the refusal.
    let scenes = [
        ("UPDATE t SET n = 7", "ALTER TABLE t MODIFY n INT NOT NULL", "DO 0", "no longer takes NULL"),
        ("DELETE FROM t", "DO 0", "ALTER TABLE t MODIFY s VARCHAR(3)", "no longer take the old values"),
        ("UPDATE t SET e = 'x'", "DO 0", "ALTER TABLE t MODIFY e ENUM('x', 'z')", "no longer take the old values"),
        (
            "UPDATE t SET u = u + 1 ORDER BY u DESC",
            "CREATE TRIGGER notes AFTER DELETE ON t FOR EACH ROW INSERT INTO log VALUES (1)",
            "DO 0",
            "would fire its triggers",
        ),
        (
            "INSERT INTO t (id) VALUES (3)",
            "DO 0",
            "CREATE TABLE c (t INT, FOREIGN KEY (t) REFERENCES t (id)); INSERT INTO c VALUES (3)",
            "foreign key that the archive does not know",
        ),
    ];
    on_both_kinds(|_, server| {
        let site = Site::of(server, "DO 0")?;
        for (accident, seen, unseen, refusal) in scenes {
            server.run(format!("{tables}; {accident}"))?;
            let gtid = super::last_gtid(server)?;
            site.play(&format!("USE d; {seen}"))?;
            let truth = server.run(format!("USE d; {unseen}")).and_then(|_| contents(server))?;
            site.write(&["undo", &gtid])?.ends(1, &[refusal])?;
            assert!(server.run(site.run(&["undo", &gtid])?.success()?.stdout).is_err(), "{accident}");
            assert_holds(server, &truth)?;
        }
        Ok(())
    })
}

#[test]
fn tables_without_transactions_are_undone_too() -> Result<()> {
    on_both_kinds(|_, server| {
        let site = Site::of(server, &TABLE.replace("b INT)", "b INT) ENGINE = MyISAM"))?;
        let first = site.play("UPDATE d.t SET a = 'x'")?;
        site.play("DELETE FROM d.t WHERE id = 1; INSERT INTO d.t VALUES (4, 'four', 4)")?;
        site.write(&["undo", "--since", &first])?.success()?;
        assert_eq!(site.text("SELECT * FROM d.t ORDER BY id")?, "1 one 1, 2 two 2, 3 three 3");
        Ok(())
    })
}

#[test]
fn a_row_that_would_break_a_check_or_any_unique_key_is_a_conflict_before_anything_changes() -> Result<()> {
    let three = "INSERT INTO t (id, a, b) VALUES (1, 1, 0), (2, 2, 0), (3, 3, 0)";
    // The table, the accident, the later write, and what is left when the conflict is skipped.
    let scenes = [
        (
            "id INT PRIMARY KEY, a INT, b INT, CHECK (a >= b)",
            "UPDATE t SET a = 9",
            "UPDATE t SET b = 5 WHERE id = 3",
            "1 1 0, 2 2 0, 3 9 5",
        ),
        (
            "id INT PRIMARY KEY, a INT, b INT, live INT AS (IF(b = 0, a, NULL)) VIRTUAL, UNIQUE (live)",
            "UPDATE t SET b = 1",
            "INSERT INTO t (id, a, b) VALUES (4, 3, 0)",
            "1 1 0, 2 2 0, 3 3 1, 4 3 0",
        ),
        ("id INT, a INT UNIQUE, b INT", "DELETE FROM t", "INSERT INTO t VALUES (4, 3, 0)", "1 1 0, 2 2 0, 4 3 0"),
        (
            "id INT PRIMARY KEY, a INT, b INT, total INT AS (a + b) STORED UNIQUE",
            "UPDATE t SET a = a * 10",
            "UPDATE t SET b = -1 WHERE id = 3",
            "1 1 0, 2 2 0, 3 30 -1",
        ),
    ];
    on_both_kinds(|_, server| {
        let site = Site::of(server, "CREATE DATABASE d")?;
        for (columns, accident, later, left) in scenes {
            server.run(format!("USE d; DROP TABLE IF EXISTS t; CREATE TABLE t ({columns}); {three}; {accident}"))?;
            let gtid = super::last_gtid(server)?;
            let truth = site.play(&format!("USE d; {later}")).and_then(|_| contents(server))?;
            site.write(&["undo", &gtid, "--batch-rows=1"])?.ends(1, &["1 conflict", "nothing was changed"])?;
            assert!(server.run(site.run(&["undo", &gtid, "--batch-rows=1"])?.success()?.stdout).is_err());
            assert_holds(server, &truth)?;
            site.write(&["undo", &gtid, "--on-conflict=skip"])?.ends(1, &["skipped"])?;
            assert_eq!(site.text("SELECT id, a, b FROM d.t ORDER BY id")?, left);
        }
        Ok(())
    })
}

#[test]
fn a_row_that_has_taken_a_skipped_parents_key_does_not_get_its_children() -> Result<()> {
    on_both_kinds(|_, server| {
        let site = Site::of(
            server,
            "CREATE DATABASE d; CREATE TABLE d.p (id INT PRIMARY KEY, name TEXT);
            CREATE TABLE d.c (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES d.p (id) ON DELETE CASCADE);
            INSERT INTO d.p VALUES (1, 'a'), (2, 'b'), (3, 'c'); INSERT INTO d.c VALUES (1, 1), (2, 2), (3, 3)",
        )?;
        let accident = site.play("DELETE FROM d.p")?;
        site.play("INSERT INTO d.p VALUES (1, 'seen')")?;
        server.run("INSERT INTO d.p VALUES (2, 'unseen')")?;
        site.write(&["undo", &accident, "--on-conflict=skip"])?.ends(1, &["4 conflicts skipped"])?;
        assert_eq!(site.text("SELECT * FROM d.p; SELECT * FROM d.c")?, "1 seen, 2 unseen, 3 c, 3 3");
        Ok(())
    })
}

#[test]
fn an_undo_works_across_an_online_schema_change_whose_leftovers_are_not_in_the_bin() -> Result<()> {
    on_both_kinds(|_, server| {
        let site = Site::of(server, TABLE)?;
        let accident = site.play("UPDATE d.t SET a = 'x'")?;
        site.play(
            "USE d; CREATE TABLE _t_new LIKE t; ALTER TABLE _t_new ADD c INT DEFAULT 7;
            INSERT INTO _t_new (id, a, b) SELECT * FROM t; RENAME TABLE t TO _t_old, _t_new TO t; DROP TABLE _t_old;
            UPDATE t SET c = 8 WHERE id = 2; CREATE TABLE _t_old LIKE t; INSERT INTO _t_old VALUES (9, 'mine', 9, 9);
            DROP TABLE _t_old",
        )?;
        site.write(&["undo", &accident])?.success()?;
        site.write(&["bin", "restore", "d._t_old"])?.success()?;
        assert_eq!(site.text("SELECT * FROM d.t; SELECT a FROM d._t_old")?, "1 one 1 7, 2 two 2 8, 3 three 3 7, mine");
        Ok(())
    })
}

#[test]
fn accidents_are_undone_newest_first_and_a_statement_counts_once() -> Result<()> {
    let server = Server::start()?;
    let site = Site::of(&server, TABLE)?;
    let update = site.play("UPDATE d.t SET a = 'x'")?;
    let delete = site.play("DELETE FROM d.t WHERE id < 3")?;
    site.write(&["undo", &delete])?.success()?;
    site.catch_up()?;
    let id = site.log("id", &["--kind=update"])?.concat();
    assert!(site.write(&["undo", &update, &id, &update])?.success()?.text().contains("1 statement:"));
    assert_eq!(site.text(ROWS)?, "1 one 1, 2 two 2, 3 three 3");
    Ok(())
}

#[test]
fn a_time_before_or_in_a_gap_is_no_start_for_an_undo() -> Result<()> {
    let server = Server::start()?;
    let site = Site::of(&server, TABLE)?;
    let now = || Ok::<_, anyhow::Error>(server.run("DO SLEEP(1.1); SELECT NOW(6); DO SLEEP(1.1)")?.text());
    let before = now()?;
    site.catch_up()?;
    let inside = now()?;
    server.run("UPDATE d.t SET b = 0 WHERE id = 1")?;
    server.rotate()?;
    server.purge_logs()?;
    site.catch_up()?;
    let after = now()?;
    site.play("UPDATE d.t SET b = 0 WHERE id = 2")?;
    for since in [&before, &inside] {
        site.write(&["undo", "--since", since])?.ends(3, &["not all of those statements", "missing"])?;
        site.run(&["log", "--since", since, "--until", &inside])?.ends(0, &["missing"])?;
    }
    site.write(&["undo", "--since", &after])?.success()?;
    assert_eq!(site.text(ROWS)?, "1 one 0, 2 two 2, 3 three 3");
    Ok(())
}
