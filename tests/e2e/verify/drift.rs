//! Changes that bypassed the log are found, named and mended.

use anyhow::Result;
use rowback_tests::{Archive, Flavor, Install, Server, Settings};

use super::{UNLOGGED, differences, numbered, report, table, verify};

/// A type, a value, and one that is barely another.
const TYPES: &[[&str; 3]] = &[
    ["TINYINT", "-1", "1"],
    ["SMALLINT UNSIGNED ZEROFILL", "0", "NULL"],
    ["MEDIUMINT", "8388607", "8388606"],
    ["INT", "NULL", "0"],
    ["BIGINT UNSIGNED", "18446744073709551615", "18446744073709551614"],
    ["DECIMAL(65, 30)", "1", "1.000000000000000000000000000001"],
    ["FLOAT", "1.0000001", "1.0000002"],
    ["DOUBLE", "0.3", "0.30000000000000004"],
    ["BIT(64)", "1", "256"],
    ["BIT(1)", "0", "1"],
    ["YEAR", "0", "2000"],
    ["DATE", "'0000-00-00'", "NULL"],
    ["TIME(6)", "'-00:00:00.000001'", "'00:00:00.000001'"],
    ["DATETIME(6)", "'2027-01-02 03:04:05'", "'2027-01-02 03:04:05.000001'"],
    ["TIMESTAMP(3) NULL", "'2027-01-02 03:04:05'", "'2027-01-02 03:04:05.001'"],
    ["CHAR(5) CHARACTER SET latin1", "'é'", "'e'"],
    ["VARCHAR(5) CHARACTER SET utf8mb4", "'a'", "'a '"],
    ["VARCHAR(5) CHARACTER SET utf16", "'a'", "'A'"],
    ["VARCHAR(5)", "''", "NULL"],
    ["TEXT CHARACTER SET gbk", "'中'", "'文'"],
    ["BINARY(3)", "x'01'", "x'0001'"],
    ["VARBINARY(3)", "x'ff'", "x'ff00'"],
    ["LONGBLOB", "REPEAT('x', 100000)", "CONCAT(REPEAT('x', 99999), 'y')"],
    ["ENUM('a', 'b')", "'a'", "'b'"],
    ["SET('a', 'b')", "''", "'b'"],
    ["JSON", r#"'{"a": [1, 2.5]}'"#, r#"'{"a": ["1", 2.5]}'"#],
    ["JSON", "'null'", "NULL"],
    ["GEOMETRY", "POINT(1, 2)", "POINT(1, 2.0000000001)"],
];
const MARIADB_TYPES: &[[&str; 3]] = &[
    ["UUID", "'123e4567-e89b-12d3-a456-426614174000'", "'123e4567-e89b-12d3-a456-426614174001'"],
    ["INET6", "'::1'", "'::2'"],
];
const VECTOR: &[[&str; 3]] = &[["VECTOR(2)", "TO_VECTOR('[1, 2]')", "TO_VECTOR('[2, 1]')"]];

/// A script that makes `d.types` with a row for each column, one that changes each row in its column, and what that shows as.
pub(super) fn every_type(flavor: Flavor) -> (String, String, Vec<String>) {
    let own = match flavor {
        Flavor::Mariadb => MARIADB_TYPES,
        Flavor::Mysql96 => VECTOR,
        _ => &[],
    };
    let types = [TYPES, own].concat();
    let each =
        |part: &dyn Fn(usize, [&str; 3]) -> String| Vec::from_iter((0..).zip(&types).map(|(n, it)| part(n, *it)));
    let (columns, values) = (each(&|n, it| format!(", c{n} {}", it[0])), each(&|_, it| format!(", {}", it[1])));
    let rows = each(&|n, _| format!("({n}{})", values.concat())).join(", ");
    let lenient = "SET NAMES utf8mb4, sql_mode = '';";
    let mut found = each(&|n, _| format!("id = {n} 1:1 c{n}"));
    found.sort();
    (
        format!(
            "{lenient} CREATE TABLE types (id INT PRIMARY KEY{}); INSERT INTO types VALUES {rows};",
            columns.concat()
        ),
        lenient.to_owned() + &each(&|n, it| format!("UPDATE types SET c{n} = {} WHERE id = {n};", it[2])).concat(),
        found,
    )
}

#[test]
fn a_change_to_each_type_and_added_missing_and_duplicated_rows_are_named() -> Result<()> {
    for install in Install::selected()? {
        let (server, archive) = (Server::start_with(install, &Settings::default())?, Archive::new()?);
        let (create, change, found) = every_type(install.flavor);
        server.run(format!(
            "CREATE DATABASE d; USE d; {create}
             CREATE TABLE pairs (k VARCHAR(5) PRIMARY KEY, a VARCHAR(5), b VARCHAR(5));
             INSERT INTO pairs VALUES ('gone', '', ''), ('moved', 'x', NULL), ('split', 'ab', 'c'), ('same', '', '');
             CREATE TABLE keyless (n INT, t TEXT); INSERT INTO keyless VALUES (1, NULL), (2, 'b'), (2, 'b')"
        ))?;
        archive.follow_once(&server.url(), &[])?.success()?;
        assert_eq!(table(&report(&archive, &server, &[], 0)?, "d.keyless")["rows"], 3);
        server.run(format!(
            "{UNLOGGED} {change} DELETE FROM pairs WHERE k = 'gone'; INSERT INTO pairs VALUES ('new', NULL, 'n');
             UPDATE pairs SET b = a, a = NULL WHERE k = 'moved'; UPDATE pairs SET a = 'a', b = 'bc' WHERE k = 'split';
             INSERT INTO keyless VALUES (1, NULL), (1, NULL); DELETE FROM keyless WHERE n = 2"
        ))?;
        let drifted = report(&archive, &server, &[], 1)?;
        assert_eq!(differences(&drifted, "d.types"), found, "{}", install.version);
        let pairs = ["k = 'gone' 1:0 a b", "k = 'moved' 1:1 a b", "k = 'new' 0:1 a b", "k = 'split' 1:1 a b"];
        assert_eq!(differences(&drifted, "d.pairs"), pairs);
        assert_eq!(differences(&drifted, "d.keyless"), ["n = 1 AND t IS NULL 1:3", "n = 2 AND t = 'b' 2:0"]);
        archive.follow_once(&server.url(), &[])?.success()?;
        verify(&archive, &server.url(), &[])?.success()?;
    }
    Ok(())
}

#[test]
fn a_difference_is_suspect_back_to_the_syncpoint_and_only_its_range_is_read_again() -> Result<()> {
    let server = Server::start()?;
    let archive = numbered(&server)?;
    verify(&archive, &server.url(), &[])?.success()?;
    let (proven, gtids) = (server.position()?, server.gtids()?.unwrap_or_default());
    let syncpoints =
        "SELECT table_name, gtid_set, row_count, scope FROM rowback.syncpoints WHERE verified_at IS NOT NULL";
    assert_eq!(archive.text(syncpoints)?, format!("d.t\t{gtids}\t10000\tNULL"));
    assert!(rowback_tests::Run::succeed(&mut archive.command("status")?)?.text().contains("verified   1 of 1 table"));

    server.run("UPDATE d.t SET v = 100 WHERE id = 1")?;
    let between = server.position()?;
    server.run(format!("UPDATE d.t SET v = 101 WHERE id = 1; {UNLOGGED} UPDATE t SET v = -1 WHERE id = 7000"))?;
    archive.follow_once(&server.url(), &[])?.success()?;
    let text = verify(&archive, &server.url(), &[])?.ends(1, &["differences in 1 table"])?.text();
    assert!(text.contains("  d.t differs\n    `id` = 7000\n      v: archive 9, source -1\n"), "{text}");
    let value =
        |id: u32, point: &dyn ToString| format!("SELECT v FROM d.t AS OF '{}' WHERE id = {id}", point.to_string());
    archive.sql(&value(7000, &"latest"))?.ends(Archive::REFUSED, &["suspect"])?;
    archive.sql(&value(7000, &between))?.ends(Archive::REFUSED, &["suspect"])?;
    assert_eq!([archive.text(&value(7000, &proven))?, archive.text(&value(1, &between))?], ["9", "100"]);

    let log = archive.follow_once(&server.url(), &[])?.success()?.stderr;
    assert!(log.contains("read the suspect ranges") && log.contains("rows=1"), "{log}");
    assert_eq!(archive.text("SELECT COUNT(*), MIN(v), MAX(v) FROM d.t")?, "10000\t-1\t101");
    archive.sql(&value(7000, &between))?.ends(Archive::REFUSED, &["suspect"])?;
    verify(&archive, &server.url(), &[])?.success().map(drop)
}

#[test]
fn definitions_are_compared_too() -> Result<()> {
    let server = Server::start()?;
    let archive = numbered(&server)?;
    server.run(format!("{UNLOGGED} CREATE INDEX by_v ON t (v); CREATE TABLE hidden (n INT)"))?;
    let text = verify(&archive, &server.url(), &["--schema-only"])?.ends(1, &["2 tables"])?.text();
    assert!(text.contains("by_v") && text.contains("d.hidden differs") && text.contains("0 rows"), "{text}");
    archive.snapshot(&server)?;
    verify(&archive, &server.url(), &[])?.success()?;
    server.run(format!("{UNLOGGED} DROP TABLE hidden; ALTER TABLE t MODIFY v BIGINT"))?;
    let text = verify(&archive, &server.url(), &[])?.ends(1, &[])?.text();
    assert!(text.contains("bigint") && text.contains("rows not compared"), "{text}");
    archive.follow_once(&server.url(), &[])?.success()?;
    verify(&archive, &server.url(), &[])?.success().map(drop)
}
