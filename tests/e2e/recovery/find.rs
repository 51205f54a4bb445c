//! `rowback log`.

use anyhow::Result;
use rowback_tests::{Archive, Run, Server};

use super::{Site, on_both_kinds};

const TABLES: &str = "CREATE DATABASE d; CREATE TABLE d.p (id INT PRIMARY KEY, a INT, b INT);
    CREATE TABLE d.c (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES d.p (id) ON DELETE CASCADE)";

#[test]
fn each_filter_finds_its_statements() -> Result<()> {
    on_both_kinds(|_, server| {
        let site = Site::of(server, TABLES)?;
        server.run(
            "INSERT INTO d.p VALUES (1, 0, 0), (2, 0, 0), (3, 0, 0), (4, 0, 0); INSERT INTO d.c VALUES (1, 1), (2, 1)",
        )?;
        let update = site.play("UPDATE d.p SET a = 5 WHERE id > 1")?;
        site.play("UPDATE d.p SET b = 6 WHERE id = 4; DELETE FROM d.p WHERE id = 1; ALTER TABLE d.c ADD n INT")?;
        let expected: [(&[&str], &str); 10] = [
            (&["--table=d.c", "--kind=insert,delete"], "2 2"),
            (&["--gtid", &update], "3"),
            (&["--since", &update, "--kind=update"], "3 1"),
            (&["--until", &update], "4 2 3"),
            (&["--column=B"], "1"),
            (&["--table=d.p", "--where=id = 3"], "4 3"),
            (&["--where=b = 6"], "1"),
            (&["--min-rows=3"], "4 3"),
            (&["--grep=delete from"], "1 2"),
            (&["--grep=nothing says this"], ""),
        ];
        for (flags, rows) in expected {
            assert_eq!(site.log("row_count", flags)?.join(" "), rows, "{flags:?}");
        }
        site.run(&["log", "--where=z = 1"])?.ends(1, &["unknown column 'z'"])?;
        assert_eq!(site.log("sql_text", &["--kind=ddl"])?, ["ALTER TABLE d.c ADD n INT"]);
        let timeline = site.run(&["log", "--timeline"])?.success()?.text();
        assert!(timeline.contains("d.p") && timeline.contains('█') && timeline.contains("4 in "), "{timeline}");
        Ok(())
    })
}

#[test]
fn missing_sql_text_is_pointed_out_and_a_schema_changes_copying_is_hidden() -> Result<()> {
    let server = Server::start()?;
    let site = Site::of(&server, TABLES)?;
    let text =
        if server.flavor() == rowback_tests::Flavor::Mariadb { "annotate_row_events" } else { "rows_query_log_events" };
    site.play(&format!("SET binlog_{text} = OFF; USE d; INSERT INTO p VALUES (1, 0, 0); DROP TABLE c; CREATE TABLE _p_gho LIKE p;
        ALTER TABLE _p_gho ADD n INT; INSERT INTO _p_gho (id, a, b) SELECT * FROM p; RENAME TABLE p TO _p_del, _p_gho TO p"))?;
    site.run(&["log", "--grep=insert"])?.ends(0, &["no SQL text"])?;
    assert_eq!(site.log("table_name", &["--kind=insert"])?, ["d.p"]);
    assert_eq!(site.log("table_name", &["--kind=insert", "--all"])?, ["d.p", "d._p_gho"]);
    Ok(())
}

#[test]
fn an_archive_that_has_fallen_behind_is_not_taken_for_a_quiet_one() -> Result<()> {
    let archive = crate::demo::archive()?;
    let since = |command, time| archive.command(command)?.args(["--since", time]).outcome();
    for command in ["log", "undo"] {
        since(command, "1 minute ago")?.ends(Archive::REFUSED, &["after the last commit"])?;
    }
    since("log", "2001-01-01 00:00:00")?.ends(0, &["log begins at", "log ends at"]).map(drop)
}

#[test]
fn a_misspelt_table_or_column_is_not_taken_for_a_quiet_one() -> Result<()> {
    let server = rowback_tests::Server::start()?;
    let site = Site::of(&server, "CREATE DATABASE d; CREATE TABLE d.t (v INT)")?;
    site.run(&["log", "--table=d.tt"])?.ends(0, &["never had a table d.tt"])?;
    site.run(&["log", "--table=d.t", "--column=w"])?.ends(0, &["a column w"])?;
    assert!(!site.run(&["log", "--table=d.t", "--column=V"])?.success()?.stderr.contains("note"));
    Ok(())
}
