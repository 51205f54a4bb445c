//! Online schema changes: a table's history runs on under its name when a copy takes its place.

use std::process::Command;

use anyhow::Result;
use rowback_tests::{Archive, Position, Run, Server};

use crate::schema_changes::archive_of_log;

/// Gives the position after the first rows.
fn create_table(server: &Server) -> Result<Position> {
    server.run(
        "CREATE DATABASE d; CREATE TABLE d.t (id INT PRIMARY KEY, v INT); INSERT INTO d.t VALUES (1, 1), (2, 2)",
    )?;
    let start = server.position()?;
    server.run("UPDATE d.t SET v = 10 WHERE id = 1")?;
    Ok(start)
}

/// For a table whose `v` became `value`, which got a column `w`, and which then lost its second row.
fn assert_history_runs_on(archive: &Archive, start: &Position) -> Result<()> {
    let changes = format!("SELECT kind, old_id, old_value, new_value FROM changes('d.t', '{start}', 'latest')");
    assert_eq!(archive.text(&changes)?, "update\t1\t1\t10\ndelete\t2\t2\tNULL");
    let diff = format!("SELECT diff_type, old_id, old_w, new_value FROM diff('d.t', '{start}', 'latest')");
    assert_eq!(archive.text(&diff)?, "update\t1\t3\t10\ndelete\t2\t3\tNULL");
    let versions = "SELECT value, MAX(row_end IS NULL) FROM d.t FOR SYSTEM_TIME ALL GROUP BY value ORDER BY value";
    assert_eq!(archive.text(versions)?, "1\t0\n2\t0\n10\t1");
    assert_eq!(archive.text(&format!("SELECT * FROM d.t AS OF POSITION '{start}'"))?, "1\t1\n2\t2");
    Ok(())
}

#[test]
fn history_runs_on_across_pt_online_schema_change() -> Result<()> {
    let server = Server::start()?;
    let start = create_table(&server)?;
    for alter in ["CHANGE v value BIGINT", "ADD w INT DEFAULT 3 FIRST"] {
        let mut tool = Command::new("pt-online-schema-change");
        tool.args(["--execute", "--no-version-check", "--recursion-method=none", "--no-check-alter", "--alter", alter]);
        tool.arg(format!("F=/dev/null,S={},u=root,D=d,t=t", server.socket().display())).succeed()?;
    }
    server.run("DELETE FROM d.t WHERE id = 2")?;
    assert_history_runs_on(&archive_of_log(&server)?, &start)
}

#[test]
fn history_runs_on_across_a_gh_ost_swap_even_if_only_the_table_is_asked_for() -> Result<()> {
    let server = Server::start()?;
    let start = create_table(&server)?;
    server.run(
        "USE d; CREATE TABLE _t_gho LIKE t; ALTER TABLE _t_gho CHANGE v value BIGINT, ADD w INT DEFAULT 3;
         INSERT INTO _t_gho (id, value) SELECT id, 0 FROM t; UPDATE _t_gho JOIN t USING (id) SET value = v;
         CREATE TABLE _t_20270102142526_del (id INT); DROP TABLE _t_20270102142526_del;
         RENAME TABLE t TO _t_20270102142526_del, _t_gho TO t;
         DELETE FROM _t_20270102142526_del WHERE id = 1; DELETE FROM t WHERE id = 2",
    )?;
    let (folder, archive) = (tempfile::tempdir()?, Archive::new()?);
    archive.command("ingest")?.args(server.copy_logs(folder.path())?).args(["--table", "d.t"]).succeed()?;
    assert_history_runs_on(&archive, &start)?;
    archive.compact(1)?;
    assert_history_runs_on(&archive, &start)
}

#[test]
fn after_any_other_swap_history_stays_with_the_table() -> Result<()> {
    let server = Server::start()?;
    create_table(&server)?;
    server.run("USE d; CREATE TABLE next LIKE t; INSERT INTO next VALUES (3, 3); RENAME TABLE t TO last, next TO t")?;
    let archive = archive_of_log(&server)?;
    assert_eq!(archive.text("SELECT v FROM d.t FOR SYSTEM_TIME ALL")?, "3");
    assert_eq!(archive.text("SELECT v FROM d.last FOR SYSTEM_TIME ALL")?, "1\n10\n2");
    Ok(())
}
