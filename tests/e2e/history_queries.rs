//! Queries across time: `FOR SYSTEM_TIME` ranges, `diff()`, `changes()` and the `rowback` schema.

use anyhow::{Context, Result, bail};
use rowback_tests::{Archive, Base, History, Moment, Run, Server};

use crate::shop::{Shop, assert_rows, gtid, time};

#[test]
fn system_time_all_gives_each_version_once() -> Result<()> {
    let shop = Shop::record()?;
    let all = "FROM orders FOR SYSTEM_TIME ALL";
    let gtids = format!("cancelled {}, paid {}", gtid(&shop.accident)?, gtid(&shop.paid)?);
    let expectations = [
        (
            format!("SELECT id, status {all} ORDER BY id, status"),
            "1 cancelled, 1 new, 1 paid, 2 cancelled, 2 new, 3 cancelled, 3 new, 4 cancelled, 4 new",
        ),
        (format!("SELECT * {all} WHERE id = 4 ORDER BY status"), "4 2 cancelled 40.00, 4 2 new 40.00"),
        (format!("SELECT status, row_gtid {all} WHERE id = 1 AND status <> 'new' ORDER BY status"), &gtids),
        (format!("SELECT COUNT(row_gtid) {all} WHERE id = 1 AND status = 'new'"), "0"),
    ];
    shop.fresh_and_compacted(|archive| assert_rows(archive, &expectations))
}

#[test]
fn between_includes_its_end_and_from_to_excludes_it() -> Result<()> {
    let shop = Shop::record()?;
    if !shop.is_timed("FOR SYSTEM_TIME ranges") {
        return Ok(());
    }
    let (start, after) = (time(&shop.inserted)?, time(&shop.accident)?);
    shop.fresh_and_compacted(|archive| {
        let periods = archive
            .text("SELECT row_start, row_end FROM shop.orders FOR SYSTEM_TIME ALL WHERE id = 4 ORDER BY row_start")?;
        let [_, closed, accident, _] = periods.split(['\t', '\n']).collect::<Vec<_>>()[..] else {
            bail!("order 4 has two versions, not these:\n{periods}");
        };
        assert_eq!(closed, accident, "one version ends where the next starts");
        assert!(start < accident && accident <= after, "{accident} is not between {start} and {after}");
        let statuses =
            |range| format!("SELECT status FROM orders FOR SYSTEM_TIME {range} WHERE id = 1 ORDER BY status");
        assert_rows(
            archive,
            &[
                (statuses(format!("BETWEEN '{start}' AND '{accident}'")), "cancelled, paid"),
                (statuses(format!("FROM '{start}' TO '{accident}'")), "paid"),
                (statuses(format!("FROM '{accident}' TO '{after}'")), "cancelled"),
                (statuses(format!("AS OF TIMESTAMP '{accident}'")), "cancelled"),
            ],
        )
    })
}

#[test]
fn diff_gives_the_net_change_and_changes_gives_every_one() -> Result<()> {
    let shop = Shop::record()?;
    let call = |function: &str, kind: &str, after: &Moment, until: &Moment| {
        format!(
            "SELECT {kind}, old_id, old_status, new_id, new_status
             FROM {function}('shop.orders', '{}', '{}') ORDER BY {kind}, old_id, old_status",
            after.position, until.position
        )
    };
    let diff = |after, until| call("diff", "diff_type", after, until);
    let changes = |after, until| call("changes", "kind", after, until);
    let expectations = [
        (diff(&shop.base, &shop.paid), "update 1 new 1 paid"),
        (diff(&shop.paid, &shop.paid), ""),
        (
            diff(&shop.base, &shop.deleted),
            "delete 2 new NULL NULL, insert NULL NULL 4 cancelled, update 1 new 1 cancelled, update 3 new 3 cancelled",
        ),
        (changes(&shop.paid, &shop.inserted), "insert NULL NULL 4 new"),
        (
            changes(&shop.base, &shop.deleted),
            "delete 2 cancelled NULL NULL, insert NULL NULL 4 new, update 1 new 1 paid, update 1 paid 1 cancelled, \
             update 2 new 2 cancelled, update 3 new 3 cancelled, update 4 new 4 cancelled",
        ),
        (format!("SELECT COUNT(*) FROM changes('shop.orders', '{}', 'latest')", gtid(&shop.accident)?), "1"),
    ];
    shop.fresh_and_compacted(|archive| assert_rows(archive, &expectations))
}

#[test]
fn diff_and_changes_count_the_duplicates_of_a_table_without_a_key() -> Result<()> {
    let server = Server::start()?;
    let mut history = History::of(&server)?;
    server.run("CREATE DATABASE shop; CREATE TABLE shop.t (v INT, w CHAR(1));
                INSERT INTO shop.t VALUES (1, 'a'), (1, 'a'), (1, 'a'), (2, NULL), (3, 'c'), (4, 'd'); FLUSH BINARY LOGS")?;
    let base = history.take_base()?;
    history.play(
        "USE shop; DELETE FROM t WHERE v = 1 LIMIT 2; INSERT INTO t VALUES (2, NULL), (2, NULL);
                  UPDATE t SET w = 'C' WHERE v = 3; DELETE FROM t WHERE v = 4; INSERT INTO t VALUES (4, 'd')",
    )?;
    let archive = history.finish()?.archive(Base::Dump)?;
    let call = |function: &str, kind: &str| {
        format!("SELECT {kind}, old_v, old_w, new_v, new_w FROM {function}('t', '{}', 'latest')", base.position)
    };
    let duplicates = "delete 1 a NULL NULL, delete 1 a NULL NULL, insert NULL NULL 2 NULL, insert NULL NULL 2 NULL";
    let diff = format!("{duplicates}, insert NULL NULL 3 C, delete 3 c NULL NULL");
    let changes = format!("{duplicates}, update 3 c 3 C, delete 4 d NULL NULL, insert NULL NULL 4 d");
    let expectations = [(call("diff", "diff_type"), diff.as_str()), (call("changes", "kind"), &changes)];
    assert_rows(&archive, &expectations).context("fresh")?;
    archive.compact(2)?;
    assert_rows(&archive, &expectations).context("compacted")
}

#[test]
fn statements_lists_what_was_done() -> Result<()> {
    let shop = Shop::record()?;
    let of = |columns: &str, moment| -> Result<String> {
        Ok(format!("SELECT {columns} FROM rowback.statements WHERE gtid = '{}'", gtid(moment)?))
    };
    let mut expectations = vec![
        (of("table_name, kind, row_count", &shop.paid)?, "shop.orders update 1"),
        (of("table_name, kind, row_count", &shop.inserted)?, "shop.orders insert 1"),
        (of("table_name, kind, row_count", &shop.accident)?, "shop.orders update 4"),
        (of("table_name, kind, row_count", &shop.deleted)?, "shop.orders delete 1"),
        (of("kind, sql_text", &shop.altered)?, "ddl ALTER TABLE customers ADD vip INT NOT NULL DEFAULT 0"),
    ];
    if shop.is_timed("the times in rowback.statements") {
        let (start, end) = (time(&shop.inserted)?, time(&shop.accident)?);
        let query = format!("SELECT sql_text FROM rowback.statements WHERE time > '{start}' AND time <= '{end}'");
        expectations.push((query, "UPDATE orders SET status = 'cancelled'"));
    }
    shop.fresh_and_compacted(|archive| assert_rows(archive, &expectations))
}

#[test]
fn files_and_coverage_describe_the_archive() -> Result<()> {
    Shop::record()?.fresh_and_compacted(|archive| {
        let listed: u64 = archive.text("SELECT SUM(size_bytes) FROM rowback.files")?.parse()?;
        let stored: u64 = archive.objects()?.values().sum();
        assert!(0 < listed && listed <= stored, "{listed} bytes listed, {stored} stored");
        let coverage = archive.text("SELECT * FROM rowback.coverage")?;
        assert!(coverage.contains("orders") && coverage.contains("customers"), "{coverage}");
        Ok(())
    })
}

#[test]
fn diff_finds_its_pairs_among_zeros_of_both_signs() -> Result<()> {
    let (server, logs) = (Server::start()?, tempfile::tempdir()?);
    server.run(
        "CREATE DATABASE d; CREATE TABLE d.t (c DOUBLE, x INT); INSERT INTO d.t VALUES (0, 1), (ROUND(-0.4e0), 2);
         INSERT INTO d.t WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 140000) SELECT n, 0 FROM s",
    )?;
    let since = server.position()?;
    server.run("DELETE FROM d.t WHERE x > 0; INSERT INTO d.t VALUES (0, 1)")?;
    let archive = Archive::of(&server.copy_logs(logs.path())?)?;
    assert_eq!(archive.text(&format!("SELECT diff_type, old_x FROM diff('d.t', '{since}', 'latest')"))?, "delete\t2");
    Ok(())
}

#[test]
fn an_interval_across_a_table_that_was_filled_beside_its_namesake_is_refused() -> Result<()> {
    let (server, logs) = (Server::start()?, tempfile::tempdir()?);
    server.run("CREATE DATABASE d; CREATE TABLE d.t (id INT PRIMARY KEY); INSERT INTO d.t VALUES (1)")?;
    let mut points = Vec::new();
    for swap in ["DROP TABLE t; RENAME TABLE next TO t", "RENAME TABLE t TO aside, next TO t"] {
        points.push(server.position()?);
        server.run(format!("USE d; CREATE TABLE next LIKE t; INSERT INTO next VALUES (2); {swap}"))?;
    }
    let after = server.position()?;
    server.run("INSERT INTO d.t VALUES (3)")?;
    let archive = Archive::of(&server.copy_logs(logs.path())?)?;
    for (since, until) in [(&points[0], &points[1]), (&points[1], &after)] {
        for source in [
            format!("diff('d.t', '{since}', '{until}')"),
            format!("changes('d.t', '{since}', '{until}')"),
            format!("d.t FOR SYSTEM_TIME BETWEEN '{since}' AND '{until}'"),
        ] {
            archive.sql(&format!("SELECT * FROM {source}"))?.ends(Archive::REFUSED, &["no single history"])?;
        }
    }
    assert_eq!(archive.text(&format!("SELECT new_id FROM diff('d.t', '{after}', 'latest')"))?, "3");
    Ok(())
}

#[test]
fn diff_and_changes_pair_more_rows_than_fit_in_memory() -> Result<()> {
    let (server, logs) = (Server::start()?, tempfile::tempdir()?);
    server.run(
        "CREATE DATABASE d; CREATE TABLE d.t (id INT PRIMARY KEY, k INT, body TEXT);
         INSERT INTO d.t WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 240000)
         SELECT n, 0, REPEAT(MD5(n), 8) FROM s",
    )?;
    let since = server.position()?;
    server
        .run("UPDATE d.t SET k = id WHERE id > 10; DELETE FROM d.t WHERE id <= 5; INSERT INTO d.t VALUES (0, 0, '')")?;
    let archive = Archive::of(&server.copy_logs(logs.path())?)?;
    for function in ["diff", "changes"] {
        let query = format!(
            "SELECT COUNT(*), COUNT(old_id), SUM(old_body = new_body), SUM(new_k = old_id)
             FROM {function}('d.t', '{since}', 'latest')"
        );
        let found = archive.sql_command()?.args(["--memory=64M", "-N", &query]).succeed()?.text();
        assert_eq!(found, "239996\t239995\t239990\t239990", "{function}");
    }
    Ok(())
}
