//! Whole statements on small archives. The expected rows in the text files are a real server's.

use std::path::PathBuf;

use tempfile::TempDir;

use crate::{Format, IngestOptions, Options, Result, Rowback, Session, SessionOptions, TimeZone, write_rows};

const SHOP_SERVER: &str = "3e11fa47-71ca-11e1-9e33-c80aa9429562";

struct Client {
    session: Session,
    _folder: TempDir,
}

impl Client {
    async fn open(files: &[&str], database: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let mut options = Options::new(folder.path().join("archive").to_str().unwrap());
        options.cache_dir = Some(folder.path().join("cache"));
        options.time_zone = Some(TimeZone::UTC);
        let rowback = Rowback::open(options).await.unwrap();
        let paths = files.iter().map(|file| PathBuf::from(env!("CARGO_MANIFEST_DIR")).join(file)).collect();
        rowback.ingest(IngestOptions { paths, ..IngestOptions::default() }).await.unwrap();
        let options = SessionOptions { database: Some(database.into()), ..SessionOptions::default() };
        Self { session: rowback.session(options).await.unwrap(), _folder: folder }
    }

    async fn of_tables() -> Self {
        Self::open(&["src/sql/tests/tables.sql"], "p").await
    }

    /// The demo's history. Transaction 5 is in the dump, 6 and 10 update order 7, and 13 cancels every order.
    async fn of_shop() -> Self {
        Self::open(&["demo/shop.sql", "demo/binlog.000002"], "shop").await
    }

    /// In `sql`, `§` stands for the start of one of the shop's GTIDs.
    async fn run(&mut self, sql: &str) -> Result<String> {
        let rows = self.session.query(&sql.replace('§', &format!("{SHOP_SERVER}:"))).await?;
        let mut text = Vec::new();
        write_rows(rows, Format::Tsv, false, &mut text).await?;
        Ok(String::from_utf8(text).unwrap())
    }

    async fn expect(&mut self, sql: &str, rows: &str) {
        let answer = self.run(sql).await.unwrap_or_else(|error| panic!("{sql}: {error}"));
        assert_eq!(answer.trim_end_matches('\n'), rows.trim_end_matches('\n'), "{sql}");
    }

    async fn expect_error(&mut self, sql: &str, part: &str) {
        let message = self.run(sql).await.map_or_else(|error| error.to_string(), |rows| panic!("{sql:.80}: {rows}"));
        assert!(message.contains(part), "{sql:.80}: {message}");
    }
}

#[tokio::test]
async fn expressions_and_queries_give_the_servers_rows() {
    let mut client = Client::of_tables().await;
    for answers in [include_str!("expressions.txt"), include_str!("queries.txt")] {
        for (sql, rows) in answers.split("\n> ").skip(1).filter_map(|case| case.split_once('\n')) {
            client.expect(sql, rows).await;
        }
    }
}

#[tokio::test]
async fn headings_are_the_text_that_was_typed() {
    let sql = "SELECT DISTINCT a.ID, (grp), 'é', count( * )+1, grp IN (1,\n2) x, (SELECT\n'ü') FROM a GROUP BY id";
    let rows = Client::of_tables().await.session.query(sql).await.unwrap();
    let names: Vec<_> = rows.columns().iter().map(|column| column.name.as_str()).collect();
    assert_eq!(names, ["ID", "grp", "é", "count( * )+1", "x", "(SELECT\n'ü')"]);
}

#[tokio::test]
async fn what_cannot_be_answered_exactly_is_refused_by_name() {
    let mut client = Client::of_tables().await;
    for (sql, part) in [
        ("SELECT RAND()", "the function RAND"),
        ("SELECT c REGEXP 'a(?=b)' FROM t", "the regular expression"),
        ("SELECT id FROM t ORDER BY j", "sorting JSON"),
        ("SELECT c = cg FROM t", "utf8mb4_0900_ai_ci and utf8mb4_general_ci"),
        ("SELECT IF(id, e, 'x') + 0 FROM t", "a value made from another type"),
        ("SELECT 1 FROM a WHERE (SELECT SUM(a.id) FROM b)", "an outer query's columns alone"),
        ("SELECT ti - 201 FROM t", "BIGINT UNSIGNED value is out of range"),
        ("SELECT id FROM t WHERE b - 1 < 0", "BIGINT value is out of range"),
        ("SELECT (SELECT name FROM b WHERE a_id = a.id) FROM a", "more than one row"),
        ("SELECT name FROM a GROUP BY grp", "'name' is in neither GROUP BY nor an aggregate"),
        ("SELECT id FROM a, b", "ambiguous"),
        ("SELECT * FROM A", "no table p.A"),
        ("DELETE FROM a", "read-only"),
        ("SELECT id / TIME '10:00:00.5' FROM a", "a time that has fractions"),
        ("SELECT CAST(IF(id, 0e0, DATE '2027-01-02') AS DATETIME) FROM a", "between a date and a number"),
        ("SELECT STR_TO_DATE('2/60', '%c/%j')", "without the year"),
        ("SELECT 1 INTO OUTFILE 'x'", "read-only"),
        ("SELECT GET_FORMAT(DATE, name) FROM a", "GET_FORMAT of other than"),
        ("SELECT CASE id WHEN JSON_ARRAY() THEN 1 END FROM a", "CASE that compares JSON"),
        ("SELECT FIELD(-1, CAST(id - 9 AS UNSIGNED)) FROM a", "beyond BIGINT"),
        ("SELECT CAST(IF(id, name, 0) AS DATETIME) FROM a", "a choice between text and a number"),
    ] {
        client.expect_error(sql, part).await;
    }
}

#[tokio::test]
async fn statements_that_would_exhaust_the_stack_or_memory_are_refused() {
    let mut client = Client::of_tables().await;
    let doubling = (1..30).map(|n| format!(", c{n} AS (SELECT 1 x FROM c{0} l, c{0} r)", n - 1)).collect::<String>();
    for sql in [
        format!("SELECT 1{}", "+1".repeat(100_000)),
        format!("SELECT id{} FROM a", "+1".repeat(3_000)),
        format!("SELECT {}1{}", "(".repeat(10_000), ")".repeat(10_000)),
        format!("SELECT 1{}", " UNION SELECT 1".repeat(10_000)),
        format!("SELECT {}id{} FROM a", "NULLIF(".repeat(30), ", 1)".repeat(30)),
        format!("WITH c0 AS (SELECT 1 x){doubling} SELECT * FROM c29"),
    ] {
        client.expect_error(&sql, "not supported").await;
    }
    client.expect(&format!("SELECT id{} FROM a LIMIT 1", "+1".repeat(100)), "101").await;
    client.expect(&format!("SELECT COUNT(*) FROM a WHERE id = 0{}", " OR id = 2".repeat(900)), "1").await;
}

#[tokio::test]
async fn group_concat_is_whole_until_a_length_is_set() {
    let mut client = Client::of_tables().await;
    let sql = "SELECT LENGTH(GROUP_CONCAT(REPEAT('x', 2000))) FROM (SELECT 1 UNION SELECT 2) two";
    client.expect(sql, "4001").await;
    client.expect("SET group_concat_max_len = 1024", "").await;
    client.expect(sql, "1024").await;
    client.expect("SET group_concat_max_len = DEFAULT", "").await;
    client.expect(sql, "4001").await;
}

#[tokio::test]
async fn a_string_that_would_be_too_long_is_refused_and_not_null() {
    let mut client = Client::of_tables().await;
    for value in [
        "REPEAT('ab', 40000000)",
        "LPAD('a', 100000000, 'b')",
        "REPLACE(REPEAT('a', 9000), 'a', REPEAT('b', 9000))",
        "EXPORT_SET(0, '', REPEAT('b', 2000000))",
        "CAST('a' AS BINARY(100000000))",
    ] {
        client.expect_error(&format!("SELECT {value}"), "more than 64 MiB").await;
    }
    client.expect("SELECT LPAD('a', -1, 'b')", "NULL").await;
}

#[tokio::test]
async fn a_time_zone_moves_timestamps_and_the_constants_that_meet_them() {
    let mut client = Client::of_tables().await;
    client.expect("SET time_zone = 'Asia/Tokyo'", "").await;
    let sql = "SELECT ts, dt FROM t WHERE ts = '2020-02-29 19:11:12'";
    client.expect(sql, "2020-02-29 19:11:12\t2020-02-29 10:11:12.345").await;
}

#[tokio::test]
async fn every_form_of_the_clause_reads_its_own_point() {
    let mut client = Client::of_shop().await;
    for (table, status) in [
        ("orders", "cancelled"),
        ("orders AS OF GTID '§6' o", "paid"),
        ("orders o AS OF BEFORE GTID '§6'", "new"),
        ("shop.orders AS o FOR SYSTEM_TIME AS OF POSITION 'binlog.000002:609'", "paid"),
        ("orders AS OF TIMESTAMP '2027-01-02 08:27:36' - INTERVAL 10 MINUTE AS o", "shipped"),
        ("orders FOR SYSTEM_TIME ALL", "new\npaid\nshipped\ncancelled"),
        ("orders FOR SYSTEM_TIME BETWEEN GTID '§6' AND GTID '§10'", "paid\nshipped"),
        ("orders FOR SYSTEM_TIME FROM '§6' TO '§10' o", "paid"),
    ] {
        client.expect(&format!("SELECT status FROM {table} WHERE id = 7"), status).await;
    }
    client.expect("SET rowback_as_of = '§5'", "").await;
    let sql = "SELECT a.status, b.status, a.row_end FROM orders a JOIN orders AS OF 'latest' b USING (id) WHERE id = 7";
    client.expect(sql, "new\tcancelled\t2027-01-02 08:17:27.899068").await;
}

#[tokio::test]
async fn a_clause_that_has_no_table_of_its_own_is_an_error() {
    let mut client = Client::of_shop().await;
    for sql in [
        "SELECT 1 AS OF 'latest'",
        "SELECT * FROM (SELECT * FROM orders) d AS OF 'latest'",
        "SELECT * FROM orders AS OF '§5' o AS OF '§6'",
        "SELECT * FROM diff('orders', '§5', '§6') d AS OF '§6'",
        "SELECT * FROM rowback.files AS OF '§6'",
        "WITH c AS (SELECT * FROM orders) SELECT * FROM c AS OF '§5'",
    ] {
        client.expect_error(sql, "time-travel clause").await;
    }
}

#[tokio::test]
async fn diff_gives_the_net_change_and_changes_every_step() {
    let mut client = Client::of_shop().await;
    let sql = "SELECT diff_type, old_id, old_status, new_status FROM diff('shop.orders', '§9', '§11')";
    client.expect(sql, "update\t7\tpaid\tshipped\ndelete\t24\tnew\tNULL").await;
    let sql = "SELECT id, kind, new_status FROM changes('orders', '§5', '§10') WHERE new_id IN (7, 25)";
    let rows =
        "binlog.000002:609/1\tupdate\tpaid\nbinlog.000002:1028/1\tinsert\tnew\nbinlog.000002:2609/1\tupdate\tshipped";
    client.expect(sql, rows).await;
}

#[tokio::test]
async fn times_are_told_in_the_sessions_zone() {
    let mut client = Client::of_shop().await;
    client.run("SET time_zone = '+08:00'").await.unwrap();
    let late = "SELECT * FROM orders AS OF TIMESTAMP '2037-01-01 08:00:00'";
    client.expect_error(late, "does not know 2037-01-01 08:00:00+08:00").await;
    client.expect_error(late, "+08:00 to ").await;
    client.expect_error(late, "FLUSH BINARY LOGS").await;
    let point = client.session.query("SELECT * FROM orders").await.unwrap().points()[0].to_string();
    assert!(point.contains("+08:00"), "{point}");
}

#[tokio::test]
async fn an_id_that_names_no_statement_is_no_point() {
    let mut client = Client::of_shop().await;
    let ids = client.run("SELECT id FROM rowback.statements").await.unwrap();
    for id in ids.lines() {
        client.run(&format!("SET rowback_as_of = '{id}'")).await.unwrap();
    }
    let (file, offset) = ids.split_once('/').unwrap().0.split_once(':').unwrap();
    for id in [format!("{file}:{offset}/9"), format!("{file}:{}/1", offset.parse::<u64>().unwrap() + 1)] {
        client.expect_error(&format!("SET rowback_as_of = '{id}'"), "there is no statement").await;
    }
}

#[tokio::test]
async fn tables_of_the_servers_inner_state_are_not_supported() {
    Client::of_shop().await.expect_error("SELECT * FROM INFORMATION_SCHEMA.INNODB_TRX", "is not supported").await;
}
