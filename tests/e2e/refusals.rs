//! What the log does not tell is refused by name, with exit status 3, and the rest goes on working.

use anyhow::{Context, Result};
use rowback_tests::{Archive, Base, History, Moment, Server};

use crate::shop::Shop;

#[test]
fn a_cascade_under_a_collation_that_cannot_be_matched_is_refused() -> Result<()> {
    let statements = "CREATE TABLE word (k VARCHAR(9) COLLATE tis620_thai_ci PRIMARY KEY);
        ALTER TABLE child ADD k VARCHAR(9) COLLATE tis620_thai_ci,
          ADD FOREIGN KEY (k) REFERENCES word (k) ON DELETE SET NULL;
        INSERT INTO word VALUES ('a'); DELETE FROM word; ALTER TABLE child DROP FOREIGN KEY child_ibfk_2, DROP k";
    assert_only_child_is_refused(statements, "cascade")
}

#[test]
fn statement_format_dml_is_refused() -> Result<()> {
    assert_only_child_is_refused("SET binlog_format = STATEMENT; UPDATE child SET v = v + 1", "statement")
}

#[test]
fn ddl_that_rewrites_values_by_rare_rules_is_refused() -> Result<()> {
    assert_only_child_is_refused("SET sql_mode = ''; ALTER TABLE child MODIFY v TIME", "ALTER")
}

#[test]
fn a_missing_file_is_refused_until_it_arrives() -> Result<()> {
    let shop = Shop::record()?;
    let logs = shop.recording.logs_from_base();
    let archive = Archive::of(&[&shop.recording.dump, &logs[0], &logs[2]])?;
    for compacted in [false, true] {
        if compacted {
            archive.compact(2)?;
        }
        archive.assert_holds(&[shop.base.clone(), shop.paid.clone()])?;
        for point in [shop.accident.points(), shop.altered.points(), vec!["latest".to_owned()]].concat() {
            let query = format!("SET rowback_as_of = '{point}'; SELECT * FROM shop.orders");
            archive.sql(&query)?.ends(Archive::REFUSED, &["binlog.000003"]).context(query)?;
        }
    }
    archive.ingest(&logs[1..2])?.success()?;
    archive.assert_holds(shop.recording.moments_from(Base::Dump))
}

#[test]
fn a_log_with_no_base_is_refused_until_the_dump_arrives() -> Result<()> {
    let shop = Shop::record()?;
    let archive = Archive::of(shop.recording.logs_from_base())?;
    archive.sql("SELECT * FROM shop.orders")?.ends(Archive::REFUSED, &["shop.orders"])?;
    archive.ingest(&[&shop.recording.dump])?.success()?;
    archive.assert_holds(shop.recording.moments_from(Base::Dump))
}

/// After `statements`, `d.child` is refused for `cause` until a new snapshot; earlier times and other tables are exact.
fn assert_only_child_is_refused(statements: &str, cause: &str) -> Result<()> {
    let server = Server::start()?;
    let mut history = History::of(&server)?;
    server.run(
        "CREATE DATABASE d; USE d;
         CREATE TABLE parent (id INT PRIMARY KEY);
         CREATE TABLE child (id INT PRIMARY KEY, p INT, v INT,
           FOREIGN KEY (p) REFERENCES parent (id) ON DELETE CASCADE);
         CREATE TABLE other (id INT PRIMARY KEY);
         INSERT INTO parent VALUES (1), (2); INSERT INTO child VALUES (10, 1, 1000), (20, 2, 2000);
         FLUSH BINARY LOGS;",
    )?;
    history.take_base()?;
    let before = history.play("INSERT INTO d.child VALUES (11, 1, 0)")?;
    server.run(format!("USE d; {statements}"))?;
    let mut after = history.play("INSERT INTO d.other VALUES (1); INSERT INTO d.child VALUES (21, 2, 0)")?;
    after.truth.retain(|(query, _)| !query.contains("child"));
    let archive = history.finish()?.archive(Base::Dump)?;

    let (start, end) = (&before.position, &after.position);
    let unknowable = [
        "SELECT COUNT(*) FROM d.child".to_owned(),
        format!("SELECT * FROM d.child AS OF POSITION '{end}' WHERE id = 20"),
        format!("SELECT * FROM diff('d.child', '{start}', '{end}')"),
        format!("SELECT * FROM changes('d.child', '{start}', '{end}')"),
    ];
    for compacted in [false, true] {
        if compacted {
            archive.compact(2)?;
        }
        archive.assert_holds(&[before.clone(), after.clone()])?;
        for query in &unknowable {
            let outcome = archive.sql(query)?.ends(Archive::REFUSED, &["d.child", cause]).context(query.clone())?;
            assert_eq!(outcome.text(), "", "{query} printed rows before it was refused");
        }
    }

    archive.snapshot(&server)?;
    archive.assert_holds(&[before, Moment { time: None, ..Moment::note(&server)? }])?;
    archive.sql(&unknowable[1])?.ends(Archive::REFUSED, &["d.child", cause]).map(drop)
}
