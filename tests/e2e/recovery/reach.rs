//! Installed after the accident.

use anyhow::Result;
use rowback_tests::{Archive, Run, Server};
use tempfile::TempDir;

use super::{Site, last_gtid, on_both_kinds};

const TABLES: &str = "CREATE DATABASE d; USE d; CREATE TABLE t (id INT PRIMARY KEY, v INT); CREATE TABLE cut LIKE t;
    CREATE TABLE c (id INT PRIMARY KEY, t INT, FOREIGN KEY (t) REFERENCES t (id) ON DELETE CASCADE);
    INSERT INTO t VALUES (1, 10), (2, 20), (3, 30); INSERT INTO cut SELECT * FROM t; INSERT INTO c VALUES (1, 3)";

/// Gives the accident's GTID, and the logs from after the tables were filled.
fn suffer(server: &Server, folder: &TempDir) -> Result<(String, Vec<std::path::PathBuf>)> {
    server.run(TABLES)?;
    server.rotate()?;
    server.run("UPDATE d.t SET v = 0 WHERE id < 3")?;
    let accident = last_gtid(server)?;
    server.run("CREATE TABLE IF NOT EXISTS d.t (id INT); ALTER TABLE d.t ADD n INT DEFAULT 7; DELETE FROM d.t WHERE id = 3; ALTER TABLE d.cut DROP v")?;
    Ok((accident, server.copy_logs(folder.path())?.split_off(1)))
}

#[test]
fn a_later_snapshot_reaches_back_as_far_as_the_log_can_be_reversed() -> Result<()> {
    on_both_kinds(|_, server| {
        let folder = TempDir::new()?;
        let (accident, logs) = suffer(server, &folder)?;
        let (archive, current) = (Archive::new()?, server.data_dir().join(server.position()?.file));
        archive.snapshot(server)?;
        archive.ingest(&[logs, vec![current]].concat())?.success()?;
        let before = |table| archive.sql(&format!("SELECT * FROM d.{table} AS OF BEFORE GTID '{accident}'"));
        assert_eq!(before("t")?.success()?.text(), "1\t10\n2\t20\n3\t30");
        before("c")?.ends(Archive::REFUSED, &["cascade"])?;
        before("cut")?.ends(Archive::REFUSED, &["DROP v"])?;
        let late = Archive::new()?;
        server.run("PURGE BINARY LOGS TO 'binlog.000002'")?;
        late.follow_once(&server.url(), &[])?.success()?;
        server.run("UPDATE d.t SET v = 5 WHERE id = 1")?;
        late.follow_once(&server.url(), &[])?.success()?;
        assert_eq!(late.text("SELECT v FROM d.t FOR SYSTEM_TIME ALL WHERE id = 1 AND v > 0 ORDER BY v")?, "5\n10");
        let status = archive.command("status")?.succeed()?.text();
        assert!(status.contains("stops at") && status.contains("DROP v"), "{status}");
        Ok(())
    })
}

#[test]
fn logs_and_a_schema_give_changes_and_an_undo_but_no_state() -> Result<()> {
    on_both_kinds(|_, server| {
        let (folder, site) = (TempDir::new()?, Site { server, archive: Archive::new()? });
        let (accident, logs) = suffer(server, &folder)?;
        site.archive.command("ingest")?.args(logs).args(["--schema", &server.url()]).succeed()?;
        assert_eq!(site.log("row_count", &["--column=v"])?, ["2"]);
        assert_eq!(site.archive.text(&format!("SELECT COUNT(*) FROM changes('d.t', '{accident}', 'latest')"))?, "1");
        site.archive.sql("SELECT * FROM d.t")?.ends(Archive::REFUSED, &[])?;
        server.run(site.run(&["undo", &accident])?.success()?.stdout)?;
        assert_eq!(site.text("SELECT * FROM d.t")?, "1 10 7, 2 20 7");
        Ok(())
    })
}

#[test]
fn a_table_that_was_dropped_before_the_snapshot_is_not_passed_over() -> Result<()> {
    on_both_kinds(|_, server| {
        server.run(TABLES)?;
        server.run("CREATE DATABASE e; CREATE TABLE e.t LIKE d.t; FLUSH BINARY LOGS; DELETE FROM d.cut; INSERT INTO e.t VALUES (1, 1)")?;
        let (before, folder, archive) = (last_gtid(server)?, TempDir::new()?, Archive::new()?);
        server.run("DROP TABLE IF EXISTS d.cut, d.never; DROP DATABASE e")?;
        archive.snapshot(server)?;
        archive.ingest(&server.copy_logs(folder.path())?[1..])?.success()?;
        let lost = archive.command("bin")?.arg("list").succeed()?.text();
        assert!(lost.contains("d.cut@") && lost.contains("e.t@") && !lost.contains("never"), "{lost}");
        let export = ["--as-of", &before, "--table=d.*", "--format=sql", "--out=-"];
        archive.command("export")?.args(export).outcome()?.ends(Archive::REFUSED, &["d.cut"]).map(drop)
    })
}
