//! What is kept out is in no stored object, and everything else stays exact.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use arrow::array::ArrayData;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use rowback_tests::{Archive, Flavor, Install, Outcome, Run, Server, Settings};
use tempfile::TempDir;

use crate::demo;
use crate::differential::on_each_server;

/// Every value that must stay out has this in it.
const SECRET: &str = "SECRET";
const FLAGS: [&str; 4] =
    ["--exclude-table=d.vault*", "--exclude-column=d.users.pass*", "--exclude-column=*.*.token", "--keep-log"];

const BEFORE_DUMP: &str = "
    CREATE DATABASE d; USE d;
    CREATE TABLE users (id INT PRIMARY KEY, name TEXT, password VARCHAR(40) NOT NULL, loud VARCHAR(40) AS (UPPER(password)) STORED);
    CREATE TABLE sessions (token VARCHAR(20) PRIMARY KEY, user INT, FOREIGN KEY (user) REFERENCES users (id) ON DELETE CASCADE);
    CREATE TABLE visits (page INT, token TEXT);
    CREATE TABLE vault (id INT PRIMARY KEY, v TEXT);
    CREATE TABLE audit (id INT);
    CREATE VIEW logins AS SELECT id, name, password AS word FROM users; CREATE VIEW gate AS SELECT * FROM logins;
    CREATE TRIGGER audited BEFORE UPDATE ON users FOR EACH ROW INSERT INTO audit VALUES (NEW.id);
    INSERT INTO users (id, name, password) VALUES (1, 'ann', 'SECRET1'), (2, 'bob', 'SECRET2'), (3, 'cy', 'SECRET3');
    INSERT INTO sessions VALUES ('SECRET4', 1), ('SECRET5', 1), ('SECRET6', 2);
    INSERT INTO visits VALUES (1, 'SECRET7'), (1, 'SECRET8'); INSERT INTO vault VALUES (1, 'SECRET9');";

const AFTER_DUMP: &str = "
    UPDATE users SET password = 'SECRETa' WHERE id = 1;
    UPDATE sessions SET token = 'SECRETb' WHERE token = 'SECRET4';
    UPDATE visits SET token = 'SECRETc' LIMIT 1; DELETE FROM visits WHERE token = 'SECRET8';
    DELETE FROM users WHERE password = 'SECRET2';
    UPDATE sessions SET token = 'SECRETd' WHERE token = 'SECRET5'; UPDATE sessions SET user = 3 WHERE token = 'SECRETd';
    INSERT INTO vault VALUES (2, 'SECRETe'); TRUNCATE vault; INSERT INTO vault VALUES (3, 'SECRETf');
    INSERT INTO audit SELECT id FROM vault WHERE v = 'SECRETf';
    INSERT INTO audit SELECT id FROM gate WHERE word = 'SECRET3';
    INSERT INTO audit VALUES (/* harmless */ 7);
    DROP VIEW gate, logins; ALTER TABLE users DROP loud; ALTER TABLE users CHANGE password hash VARCHAR(50) NOT NULL, MODIFY name CHAR(9);
    UPDATE users SET hash = 'SECRETg', name = 'Cy' WHERE id = 3;
    CREATE TABLE _vault_new LIKE vault; INSERT INTO _vault_new VALUES (4, 'SECRETh');
    RENAME TABLE _vault_new TO moved; INSERT INTO moved VALUES (5, 'SECRETk');
    CREATE TABLE later (id INT PRIMARY KEY); ALTER TABLE later ADD token TEXT; INSERT INTO later VALUES (1, 'SECRETi');
    SET binlog_row_image = MINIMAL; UPDATE users SET hash = 'SECRETj' WHERE id = 1; DELETE FROM later;";

#[test]
fn excluded_values_reach_no_object_and_the_rest_stays_exact() -> Result<()> {
    on_each_server(&Settings::default(), |server| {
        let (folder, from_snapshot, from_dump) = (TempDir::new()?, Archive::new()?, Archive::new()?);
        let dump = folder.path().join("dump.sql");
        server.run(format!("{} {BEFORE_DUMP}", logging_text(server)))?;
        server.rotate()?;
        server.dump(&dump)?;
        from_snapshot.command("snapshot")?.args(["--source", &server.url()]).args(&FLAGS[..3]).succeed()?;
        ingest(&from_dump, &[&dump], &FLAGS)?.success()?;
        let dumped = server.position()?;
        server.run(format!("{} USE d; {AFTER_DUMP}", logging_text(server)))?;
        let diff = format!("SELECT * FROM diff('d.visits', '{dumped}', '{}')", server.position()?);
        let logs = server.copy_logs(folder.path())?;
        ensure!(!holding(&Archive::of(&logs)?, SECRET)?.is_empty(), "the search finds nothing");

        let late_dump = folder.path().join("late.sql");
        server.dump(&late_dump)?;
        ingest(&from_dump.copy()?, &[&logs[1], &late_dump], &[])?.ends(2, &["--exclude-table d.moved"])?;

        let from_log = Archive::new()?;
        ingest(&from_log, &logs, &FLAGS)?.ends(0, &["--keep-log keeps nothing"])?;
        for archive in [from_snapshot, from_dump, from_log] {
            // With no flag: the source remembers.
            archive.ingest(&logs[1..])?.success()?;
            archive.snapshot(server)?;
            archive.compact(2)?;
            assert_eq!(holding(&archive, SECRET)?, Vec::<PathBuf>::new());
            assert_rest_is_exact(&archive, server)?;
            assert_eq!(archive.text(&diff)?, "delete\t1\tNULL");
        }
        Ok(())
    })
}

fn assert_rest_is_exact(archive: &Archive, server: &Server) -> Result<()> {
    for (table, columns) in [("users", "id, name"), ("sessions", "user"), ("visits", "page"), ("audit", "id")] {
        let truth = server.run(format!("SELECT {columns} FROM d.{table} ORDER BY 1"))?.text();
        assert_eq!(archive.text(&format!("SELECT * FROM d.{table} ORDER BY 1"))?, truth, "{table}");
    }
    archive.sql("SELECT hash FROM d.users")?.ends(Archive::REFUSED, &["hash", "--exclude-column"])?;
    archive.sql("SELECT id FROM d.users WHERE hash = ''")?.ends(Archive::REFUSED, &["hash"])?;
    archive.sql("SELECT * FROM d.vault")?.ends(Archive::REFUSED, &["d.vault", "--exclude-table"])?;
    assert_eq!(archive.text("SELECT COUNT(*) FROM rowback.statements WHERE sql_text LIKE '%harmless%'")?, "1");
    let export = ["--format=sql", "--out=-", "--table=d.users", "--where=id > 0"];
    let script = archive.command("export")?.args(export).outcome()?.ends(0, &["d.users lacks hash"])?.text();
    ensure!(script.contains("INSERT INTO `users` (`id`, `name`) VALUES"), "{script}");
    Ok(())
}

#[test]
fn an_exclusion_that_names_no_table_of_the_dump_is_reported_once() -> Result<()> {
    let archive = Archive::new()?;
    let dump = archive.path().with_file_name("d.sql");
    fs::write(&dump, "CREATE DATABASE d; CREATE TABLE d.vault (id INT); CREATE TABLE d.t (id INT);")?;
    let flags = ["--exclude-table=d.vault", "--exclude-table=d.valt"];
    let first = ingest(&archive, &[&dump], &flags)?.ends(0, &["d.valt names no table"])?;
    assert!(!first.stderr.contains("d.vault names"), "{}", first.stderr);
    assert!(!ingest(&archive, &[&dump], &flags)?.success()?.stderr.contains("names no table"));
    Ok(())
}

#[test]
fn an_export_leaves_out_what_is_computed_from_an_excluded_column() -> Result<()> {
    let (archive, folder) = (Archive::new()?, TempDir::new()?);
    let (dump, out) = (folder.path().join("d.sql"), folder.path().join("out"));
    fs::write(
        &dump,
        "CREATE DATABASE d; CREATE TABLE d.t (id INT, pin INT, near INT AS (pin + 1), far INT AS (near + 1),
         other INT AS (id + 1)); INSERT INTO d.t (id, pin) VALUES (1, 7);",
    )?;
    ingest(&archive, &[&dump], &[])?.success()?;
    let mut export = archive.command("export")?;
    export.args(["--format=csv", "--exclude-column=d.t.pin", "--out"]).arg(&out).outcome()?.ends(0, &["d.t.far"])?;
    assert_eq!(fs::read_to_string(out.join("d/t/part-00000.csv"))?, "id,other\n1,2\n");
    Ok(())
}

#[test]
fn a_column_that_is_computed_from_a_later_one_is_kept_out_with_it() -> Result<()> {
    let (server, archive) = (Server::start()?, Archive::new()?);
    server.run(
        "CREATE DATABASE d; CREATE TABLE d.t (id INT PRIMARY KEY, loud TEXT AS (UPPER(pin)) STORED, pin TEXT);
         INSERT INTO d.t (id, pin) VALUES (1, 'secret1')",
    )?;
    archive.command("snapshot")?.args(["--source", &server.url(), "--exclude-column=d.t.pin"]).succeed()?;
    assert_eq!(holding(&archive, SECRET)?, Vec::<PathBuf>::new());
    assert_eq!(archive.text("SELECT * FROM d.t")?, "1");
    Ok(())
}

#[test]
fn a_restore_neither_brings_in_nor_wipes_what_is_excluded() -> Result<()> {
    let (server, whole, partial) = (Server::start()?, Archive::new()?, Archive::new()?);
    let long = "v".repeat(64);
    server.run(format!(
        "{} CREATE DATABASE d; USE d; CREATE TABLE users (id INT PRIMARY KEY, password TEXT, CHECK (id > 0));
         CREATE TABLE {long} (v TEXT); INSERT INTO users VALUES (1, 'SECRET1'); INSERT INTO {long} VALUES ('SECRET2')",
        logging_text(&server)
    ))?;
    let (url, table) = (server.url(), format!("--exclude-table=d.{long}"));
    whole.snapshot(&server)?;
    partial.follow_once(&url, &[&table, "--exclude-column=d.users.password", "--no-reach-back"])?.success()?;
    let replace = |archive: &Archive, flags: &[&str]| {
        archive.command("restore")?.args(["--target", &url, "--replace", "--yes"]).args(flags).outcome()
    };
    replace(&partial, &[])?.ends(1, &["lose the values of password"])?;
    replace(&whole, &["--exclude-table=d.user"])?.ends(2, &["d.user names no table"])?;
    replace(&whole, &[])?.success()?;
    assert_eq!(server.run("SELECT password FROM d.users")?.text(), "SECRET1");

    partial.follow_once(&url, &[])?.success()?;
    assert_eq!(holding(&partial, SECRET)?, Vec::<PathBuf>::new());
    assert_eq!(partial.text("SELECT * FROM d.users")?, "1");
    partial.command("status")?.args(["--check", "--max-lag=1h"]).succeed()?;
    let export = |flag| partial.command("export")?.args(["--format=sql", "--out=-", flag]).outcome();
    export(&table)?.success().and(export("--exclude-table=d.user")?.ends(2, &["d.user names no table"])).map(drop)
}

#[test]
fn what_is_excluded_later_stops_being_stored_and_is_never_served_stale() -> Result<()> {
    let (server, folder) = (Server::start()?, TempDir::new()?);
    server.run(BEFORE_DUMP.replace(SECRET, "early"))?;
    let (before, archive) = (server.position()?, Archive::of(&server.copy_logs(folder.path())?)?);
    // MariaDB logs the text of the trigger in place of the update's, which may then be a partial REPLACE.
    let image = if server.flavor() == Flavor::Mariadb { "FULL" } else { "MINIMAL" };
    server.run(format!("{} USE d; {}", logging_text(&server), AFTER_DUMP.replace("MINIMAL", image)))?;
    let logs = server.copy_logs(folder.path())?;

    ingest(&archive, &logs, &["--exclude-column=d.users.pasword"])?.ends(2, &["pasword"])?;
    ingest(&archive, &logs, &FLAGS)?.ends(0, &["d.vault*", "not erased"])?;
    archive.compact(2)?;
    assert_eq!(holding(&archive, SECRET)?, Vec::<PathBuf>::new());
    assert_eq!(archive.text(&format!("SELECT v FROM d.vault AS OF POSITION '{before}'"))?, "early9");
    archive.sql("SELECT * FROM d.vault")?.ends(Archive::REFUSED, &["--exclude-table"])?;
    archive.sql("SELECT * FROM d.sessions")?.ends(Archive::REFUSED, &["excluded"])?;
    assert_eq!(archive.text("SELECT * FROM d.users ORDER BY id")?, "1\tann\n2\tbob\n3\tCy");
    Ok(())
}

#[test]
fn a_query_that_creates_a_table_loses_its_text() -> Result<()> {
    let server =
        Server::start_with(&Install::selected()?[0], &Settings { without_gtids: true, ..Settings::default() })?;
    let (folder, archive) = (TempDir::new()?, Archive::new()?);
    server.run(format!(
        "{BEFORE_DUMP} SET binlog_format = STATEMENT; CREATE TABLE vault2 AS SELECT 'SECRETa' AS v;
         CREATE TABLE found AS SELECT id FROM users WHERE password = 'SECRET1';
         CREATE TEMPORARY TABLE held AS SELECT id FROM vault WHERE v = 'SECRET9'"
    ))?;
    ingest(&archive, &server.copy_logs(folder.path())?, &FLAGS)?.success()?;
    assert_eq!(holding(&archive, SECRET)?, Vec::<PathBuf>::new());
    archive.sql("SELECT * FROM d.found")?.ends(Archive::REFUSED, &["SELECT"]).map(drop)
}

#[test]
fn a_log_that_came_before_its_dump_counts_once_both_are_given_again() -> Result<()> {
    let (archive, whole) = (Archive::new()?, demo::archive()?);
    ingest(&archive, &[demo::binlog()], &["--exclude-table=shop.customers"])?.ends(0, &["again along with it"])?;
    archive.ingest(&[demo::dump()])?.success()?;
    let orders = "SELECT * FROM shop.orders ORDER BY id";
    archive.sql(orders)?.ends(Archive::REFUSED, &["not kept"])?;

    archive.ingest(&[demo::dump(), demo::binlog()])?.success()?;
    let objects = archive.objects()?;
    archive.ingest(&[demo::dump(), demo::binlog()])?.success()?;
    assert_eq!(archive.objects()?, objects);
    archive.compact(2)?;
    assert_eq!(archive.text(orders)?, whole.text(orders)?);
    let history = "SELECT COUNT(*) FROM shop.orders FOR SYSTEM_TIME ALL";
    assert_eq!(archive.text(history)?, whole.text(history)?);
    Ok(())
}

#[test]
fn passwords_reach_neither_the_commit_log_nor_a_log_that_waits_for_its_dump() -> Result<()> {
    on_each_server(&Settings::default(), |server| {
        let folder = TempDir::new()?;
        let dump = folder.path().join("dump.sql");
        server.run("CREATE DATABASE d; CREATE TABLE d.t (id INT PRIMARY KEY)")?;
        server.rotate()?;
        server.dump(&dump)?;
        let compressing = match server.flavor() {
            Flavor::Mariadb => "SET GLOBAL log_bin_compress = ON, GLOBAL log_bin_compress_min_len = 10",
            Flavor::Mysql57 => "DO 0",
            _ => "SET binlog_transaction_compression = ON",
        };
        let accounts = |number: u8| {
            format!(
                "CREATE USER 'SECRET{number}' IDENTIFIED BY 'SECRET';
                 INSERT INTO mysql.servers (server_name, host, password) VALUES ('s{number}', '', 'SECRET');
                 INSERT INTO d.t VALUES ({number});"
            )
        };
        server.run(format!("{} {} {compressing}; {}", logging_text(server), accounts(1), accounts(2)))?;
        let log = server.copy_logs(folder.path())?.remove(1);

        let archive = Archive::of(&[&log])?;
        assert_eq!(holding(&archive, SECRET)?, Vec::<PathBuf>::new());
        let kept = archive.copy()?;
        archive.ingest(&[dump])?.success()?;
        assert_eq!(archive.text("SELECT id FROM d.t ORDER BY id")?, "1\n2");

        ingest(&kept, &[log], &["--keep-log"])?.success()?;
        assert_eq!(holding(&kept, "SECRET1")?.len(), 1);
        Ok(())
    })
}

fn ingest(archive: &Archive, inputs: &[impl AsRef<Path>], flags: &[&str]) -> Result<Outcome> {
    archive.command("ingest")?.args(inputs.iter().map(AsRef::as_ref)).args(flags).outcome()
}

fn logging_text(server: &Server) -> &'static str {
    if server.flavor() == Flavor::Mariadb { "" } else { "SET binlog_rows_query_log_events = ON;" }
}

/// The objects that have `marker` in them: as they are, unpacked, or decoded.
fn holding(archive: &Archive, marker: &str) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for name in archive.objects()?.into_keys() {
        let object = fs::read(archive.path().join(&name))?;
        let mut content = object.clone();
        // An object may be several files, one after another.
        for start in places(&object, b"\x28\xb5\x2f\xfd") {
            zstd::Decoder::new(&object[start..])?.single_frame().read_to_end(&mut content).ok();
        }
        let marks: Vec<_> = places(&object, b"PAR1").collect();
        for [start, end] in marks.as_chunks().0 {
            let file = bytes::Bytes::copy_from_slice(&object[*start..end + 4]);
            for batch in ParquetRecordBatchReaderBuilder::try_new(file)?.build()? {
                batch?.columns().iter().for_each(|column| append_buffers(&column.to_data(), &mut content));
            }
        }
        found.extend(places(&content, marker.as_bytes()).next().map(|_| name));
    }
    Ok(found)
}

fn append_buffers(data: &ArrayData, content: &mut Vec<u8>) {
    data.buffers().iter().for_each(|buffer| content.extend_from_slice(buffer));
    data.child_data().iter().for_each(|child| append_buffers(child, content));
}

fn places<'a>(bytes: &'a [u8], wanted: &'a [u8]) -> impl Iterator<Item = usize> + 'a {
    bytes.windows(wanted.len()).enumerate().filter(move |(_, window)| *window == wanted).map(|(at, _)| at)
}
