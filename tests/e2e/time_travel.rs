//! Every way to name a point, in SQL and on the command line.

use std::process::Command;

use anyhow::{Context, Result};
use rowback_tests::{Archive, Position, Rows, Run, Server};

use crate::shop::{Shop, assert_rows, gtid, time};

const BASE: &str = "1 new, 2 new, 3 new";
const PAID: &str = "1 paid, 2 new, 3 new";
const INSERTED: &str = "1 paid, 2 new, 3 new, 4 new";
const ACCIDENT: &str = "1 cancelled, 2 cancelled, 3 cancelled, 4 cancelled";
const LATEST: &str = "1 cancelled, 3 cancelled, 4 cancelled";

fn orders(clause: &str) -> String {
    format!("SELECT id, status FROM orders {clause} ORDER BY id")
}

#[test]
fn positions_and_gtids_name_their_commit() -> Result<()> {
    let shop = Shop::record()?;
    let (position, accident) = (&shop.inserted.position, gtid(&shop.accident)?);
    let expectations = [
        (orders(""), LATEST),
        (orders(&format!("AS OF POSITION '{}'", shop.base.position)), BASE),
        (orders(&format!("AS OF POSITION '{position}'")), INSERTED),
        // A transaction counts only if it ends at or before the position.
        (orders(&format!("AS OF POSITION '{}:{}'", position.file, position.offset - 1)), PAID),
        (orders(&format!("AS OF GTID '{accident}'")), ACCIDENT),
        (orders(&format!("AS OF BEFORE GTID '{accident}'")), INSERTED),
        (orders(&format!("AS OF GTID '{}'", shop.paid.gtids.as_ref().context("no GTIDs")?)), PAID),
        (orders(&format!("as of gtid '{accident}' AS o")), ACCIDENT),
        (orders(&format!("o AS OF GTID '{accident}'")), ACCIDENT),
        (orders(&format!("AS o AS OF GTID '{accident}'")), ACCIDENT),
        (format!("SET rowback_as_of = '{position}'; {}", orders("")), INSERTED),
        (orders(&format!("AS OF GTID '{accident}'")), ACCIDENT),
        (format!("SET rowback_as_of = 'latest'; {}", orders("")), LATEST),
        ("SELECT 'x AS OF GTID y' /* AS OF POSITION 'z' */".to_owned(), "x AS OF GTID y"),
    ];
    shop.fresh_and_compacted(|archive| assert_rows(archive, &expectations))
}

#[test]
fn times_name_the_last_commit_at_or_before_them() -> Result<()> {
    let server = Server::start()?;
    let shop = Shop::record_on(&server)?;
    if !shop.is_timed("AS OF TIMESTAMP") {
        return Ok(());
    }
    let at = time(&shop.inserted)?;
    let shifted = |interval: &str| server.run(format!("SELECT '{at}' + INTERVAL {interval}")).map(|row| row.text());
    let (in_beijing, later) = (shifted("8 HOUR")?, shifted("10 MINUTE")?);
    let archive = shop.archive()?;
    assert_rows(
        &archive,
        &[
            (orders(&format!("AS OF TIMESTAMP '{at}'")), INSERTED),
            (orders(&format!("AS OF TIMESTAMP '{in_beijing}+08:00'")), INSERTED),
            (orders(&format!("AS OF TIMESTAMP '{later}' - INTERVAL 10 MINUTE")), INSERTED),
            (orders(&format!("FOR SYSTEM_TIME AS OF TIMESTAMP '{}'", time(&shop.paid)?)), PAID),
            (orders(&format!("FOR SYSTEM_TIME AS OF TIMESTAMP '{}' AS o", time(&shop.accident)?)), ACCIDENT),
        ],
    )?;
    let options = ["--format=tsv", "-N", "--time-zone=+08:00", "--as-of", &in_beijing];
    let count =
        archive.command("sql")?.args(options).arg("SELECT COUNT(*) FROM shop.orders WHERE status = 'new'").succeed()?;
    assert_eq!(count.text(), "3");
    Ok(())
}

#[test]
fn relative_times_count_back_from_now() -> Result<()> {
    // The log is too short to aim into without racing the clock, but a refusal names the time that was meant.
    let archive = crate::demo::archive()?;
    let day = || Command::new("date").args(["-u", "-d", "36500 days ago", "+%F"]).succeed().map(|date| date.text());
    let (first_day, query) = (day()?, "SELECT * FROM shop.orders");
    let in_sql = archive.sql(&format!("{query} AS OF TIMESTAMP NOW() - INTERVAL 36500 DAY"))?;
    let by_flag = archive.sql_command()?.args(["--as-of", "36500 days ago", query]).outcome()?;
    let days = [first_day, day()?];
    for outcome in [in_sql, by_flag] {
        let message = outcome.ends(Archive::REFUSED, &[])?.stderr;
        assert!(days.iter().any(|day| message.contains(day)), "{days:?} not in {message}");
    }
    Ok(())
}

#[test]
fn one_query_joins_different_points() -> Result<()> {
    let shop = Shop::record()?;
    let (then, accident) = (format!("AS OF POSITION '{}'", shop.inserted.position), gtid(&shop.accident)?);
    let expectations = [
        (
            format!(
                "SELECT o.id, o.status, n.status FROM orders {then} o LEFT JOIN orders n ON n.id = o.id ORDER BY o.id"
            ),
            "1 paid cancelled, 2 new NULL, 3 new cancelled, 4 new cancelled",
        ),
        (
            format!(
                "SELECT c.id, c.vip, COUNT(*), SUM(total), MIN(total), MAX(o.id) FROM customers c
                 JOIN orders o {then} ON o.customer_id = c.id GROUP BY c.id, c.vip ORDER BY c.id"
            ),
            "1 0 2 30.50 10.50 2, 2 0 2 70.00 30.00 4",
        ),
        (format!("SELECT id FROM orders AS OF GTID '{accident}' WHERE id NOT IN (SELECT id FROM orders)"), "2"),
        (format!("SELECT total FROM orders {then} WHERE id = 2"), "20.00"),
        (format!("SELECT id FROM orders {then} WHERE status = 'new' AND id BETWEEN 1 AND 3 ORDER BY id"), "2, 3"),
        // A filter must not bring back a version that a later one has replaced.
        ("SELECT COUNT(*) FROM orders WHERE status = 'new'".to_owned(), "0"),
        ("SELECT id FROM orders WHERE id = 2".to_owned(), ""),
        ("SELECT COUNT(*) FROM (SELECT id FROM orders LIMIT 2) AS two".to_owned(), "2"),
        (format!("SELECT id FROM orders {then} ORDER BY total DESC LIMIT 2 OFFSET 1"), "3, 2"),
    ];
    shop.fresh_and_compacted(|archive| assert_rows(archive, &expectations))
}

#[test]
fn flags_choose_the_point_and_it_is_echoed() -> Result<()> {
    let shop = Shop::record()?;
    let archive = shop.archive()?;
    let id = archive.text("SELECT id FROM rowback.statements WHERE kind = 'update' AND row_count = 4")?;
    let cancelled = |flag: &str, point: &str| {
        let query = "SELECT COUNT(*) FROM shop.orders WHERE status = 'cancelled'";
        archive.sql_command()?.args(["-N", flag, point, query]).succeed()
    };
    for point in [gtid(&shop.accident)?, shop.accident.position.to_string(), id] {
        let included = cancelled("--as-of", &point)?.ends(0, &[&shop.accident.position.to_string()])?;
        assert_eq!(included.text(), "4", "--as-of {point}");
        assert_eq!(cancelled("--before", &point)?.text(), "0", "--before {point}");
    }
    assert_eq!(cancelled("--as-of", "latest")?.text(), "3");
    Ok(())
}

#[test]
fn show_and_describe_give_the_schema_of_the_point() -> Result<()> {
    let server = Server::start()?;
    let shop = Shop::record_on(&server)?;
    let archive = shop.archive()?;
    let at = |point: &Position, query: &str| archive.text(&format!("SET rowback_as_of = '{point}'; {query}"));
    for query in ["SHOW CREATE TABLE shop.customers", "DESCRIBE shop.customers"] {
        assert!(!at(&shop.deleted.position, query)?.contains("vip"), "{query}");
        assert!(at(&shop.altered.position, query)?.contains("vip"), "{query}");
    }
    if server.flavor().is_modern_mysql() {
        let described = archive.sql_command()?.arg("DESCRIBE shop.customers").succeed()?;
        assert_eq!(Rows::parse(&described.stdout), server.answers(&["DESCRIBE shop.customers".to_owned()])?[0]);
    }
    assert!(archive.text("SHOW DATABASES")?.lines().any(|name| name == "shop"));
    assert_rows(&archive, &[("SHOW TABLES".to_owned(), "customers, orders")])?;
    let too_early = format!("SELECT vip FROM shop.customers AS OF POSITION '{}'", shop.deleted.position);
    archive.sql(&too_early)?.ends(1, &["vip"]).map(drop)
}

#[test]
fn statements_that_write_are_rejected() -> Result<()> {
    let archive = crate::demo::archive()?;
    let before = archive.objects()?;
    for statement in ["DELETE FROM shop.orders", "DROP TABLE shop.orders", "CREATE TABLE shop.t (id INT)"] {
        archive.sql(statement)?.ends(1, &[])?;
    }
    assert_eq!(archive.objects()?, before);
    Ok(())
}
