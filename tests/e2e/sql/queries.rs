//! Whole queries: the recorded ones, and random ones.

mod generator;

use std::env;

use anyhow::{Result, anyhow};
use rowback_tests::{Flavor, Install, Run, Server, Settings, tpch};

use self::generator::Generator;
use super::oracle::{Oracle, Reply, Tally};

const TABLES: &str = include_str!("queries.sql");
const CHANGES: &str = "UPDATE a SET n = n + 1, name = 'Ann'; DELETE FROM b WHERE id > 3; ALTER TABLE c ADD w INT FIRST;
    CREATE OR REPLACE VIEW totals AS SELECT 1 a_id, 2 orders, 3 total; DROP VIEW named";

/// Some of the server's short cuts give wrong answers. Each of these takes more of them away, and changes no row.
const OTHER_PLANS: [&str; 3] = [
    "USE q; ALTER TABLE a DROP PRIMARY KEY, DROP KEY n; ALTER TABLE b DROP PRIMARY KEY, DROP KEY a_id;
     ALTER TABLE staff DROP PRIMARY KEY, DROP KEY name; SET GLOBAL optimizer_switch = 'materialization=off'",
    "SET GLOBAL optimizer_switch = 'semijoin=off,derived_condition_pushdown=off,hash_set_operations=off'",
    "SET GLOBAL optimizer_switch = 'derived_merge=off,block_nested_loop=off', GLOBAL internal_tmp_mem_storage_engine = TempTable",
];

#[test]
pub(super) fn queries_give_the_servers_answers_also_at_a_past_point() -> Result<()> {
    let Some(mut oracle) = Oracle::of("whole queries", "q", TABLES)? else { return Ok(()) };
    oracle.check_files("queries")?;
    oracle.move_on(CHANGES)?;
    oracle.check_files("queries")
}

/// `ROWBACK_QUERIES` and `ROWBACK_SEED` say how many, and which.
#[test]
pub(super) fn random_queries_give_the_servers_answers() -> Result<()> {
    let Some(mut oracle) = Oracle::of("random queries", "q", TABLES)? else { return Ok(()) };
    // The server's default engine for temporary tables loses rows of one that is read twice, and some plans never end.
    let setup = "SET GLOBAL internal_tmp_mem_storage_engine = MEMORY, GLOBAL max_execution_time = 10000,
        GLOBAL group_concat_max_len = 16000";
    let setting = |name, default| env::var(name).map_or(Ok(default), |text| text.parse());
    let (seed, count) = (setting("ROWBACK_SEED", 0u64)?, setting("ROWBACK_QUERIES", 300)?);
    let queries = Vec::from_iter((0..count).map(|number| Generator::statement((seed << 32) + number)));
    let truths = oracle.server_replies_through_crashes(setup, &queries)?;
    let mut tally = oracle.compare_with(truths, &queries, settle)?;
    for steering in OTHER_PLANS {
        oracle.server.run(steering)?;
        ask_again(&oracle, &mut tally, str::to_owned)?;
    }
    ask_again(&oracle, &mut tally, without_common_table)?;
    ask_again(&oracle, &mut tally, with_stored_table)?;
    // In memory, a derived EXCEPT ALL can lose a row that has a NULL.
    oracle.server.run("SET GLOBAL big_tables = ON")?;
    ask_again(&oracle, &mut tally, str::to_owned)?;
    if !tally.differences.is_empty() {
        let options = ["--character-set-server=utf8mb4", "--collation-server=utf8mb4_unicode_nopad_ci"];
        let settings = Settings { options: options.map(String::from).into(), ..Settings::default() };
        oracle.server = Server::start_with(&Install::of(Flavor::Mariadb)?, &settings)?;
        oracle.server.run(TABLES)?;
        ask_again(&oracle, &mut tally, str::to_owned)?;
    }
    tally.require(95)
}

/// These queries mean the same to every plan and to MariaDB. So if one of those gives the archive's answer, MySQL's
/// first was wrong. Only the server gets them as `reword` puts them.
fn ask_again(oracle: &Oracle, tally: &mut Tally, reword: fn(&str) -> String) -> Result<()> {
    let disputed = Vec::from_iter(tally.differences.iter().map(|(query, _)| query.clone()));
    let truths = oracle.server_replies(&Vec::from_iter(disputed.iter().map(|query| reword(query))))?;
    let remaining = oracle.compare_with(truths, &disputed, settle)?.differences;
    tally.differences.retain(|(query, _)| remaining.iter().any(|(other, _)| other == query));
    tally.server_faults += disputed.len() - tally.differences.len();
    Ok(())
}

/// The same query with a derived table for each use of `w`. The server can lose rows of a common table that it reads twice.
fn without_common_table(query: &str) -> String {
    common_table(query).map_or(query.into(), |(table, body)| body.replace(" w t", &format!(" {table} t")))
}

/// The same query over a real table that holds the rows of `w`.
fn with_stored_table(query: &str) -> String {
    let stored = |(table, body)| format!("DROP TABLE IF EXISTS w; CREATE TABLE w AS {table}; {body}");
    common_table(query).map_or(query.into(), stored)
}

/// The definition of `w`, and the query that reads it.
fn common_table(query: &str) -> Option<(&str, &str)> {
    let rest = query.strip_prefix("WITH w AS ")?;
    let mut depths = rest.bytes().scan(0, |depth, byte| {
        *depth += i32::from(byte == b'(') - i32::from(byte == b')');
        Some(*depth)
    });
    Some(rest.split_at(depths.position(|depth| depth == 0)? + 1))
}

/// Evens out what SQL leaves open: the order of rows, the spelling of equal texts and the last digits of a double.
fn settle(query: &str, rows: &mut [String]) {
    let field = |field: &str| match field.parse::<f64>() {
        Ok(number) if field.len() > 15 || field.contains('e') => format!("{}", (number * 1e8).round() / 1e8),
        _ => field.to_lowercase().replace('é', "e").replace(' ', ""),
    };
    rows.iter_mut().for_each(|row| *row = Vec::from_iter(row.split('\t').map(field)).join("\t"));
    if !query.ends_with(generator::ORDERED) {
        rows.sort();
    }
}

/// Each view's rows in no order, and with the names in a list in none either.
pub(super) fn sakila_views(ask: impl Fn(&[String]) -> Result<Vec<Reply>>) -> Result<Vec<Vec<String>>> {
    let views = "actor_info customer_list film_list nicer_but_slower_film_list sales_by_film_category sales_by_store staff_list";
    let sorted = |mut items: Vec<String>| {
        items.sort();
        items
    };
    let settle = |(view, reply): (&str, Reply)| {
        let rows =
            reply.map_err(|error| anyhow!("{view}: {error}"))?.into_iter().map(|row| match row.rsplit_once('\t') {
                Some((film, actors)) if view.ends_with("film_list") => {
                    format!("{film} {:?}", sorted(actors.split(", ").map(String::from).collect()))
                }
                _ => row,
            });
        Ok(sorted(rows.collect()))
    };
    views
        .split(' ')
        .zip(ask(&Vec::from_iter(views.split(' ').map(|view| format!("TABLE {view}"))))?)
        .map(settle)
        .collect()
}

#[test]
pub(super) fn a_view_is_read_as_it_was_defined_at_the_point() -> Result<()> {
    let Some(mut oracle) = Oracle::of("views", "q", TABLES)? else { return Ok(()) };
    let before = oracle.server.position()?;
    oracle.move_on(
        "CREATE VIEW starred AS SELECT * FROM c WHERE x = 3; CREATE DATABASE other;
        CREATE VIEW other.v (one, two) AS SELECT id, name FROM a WHERE id = 3 WITH CHECK OPTION;
        CREATE VIEW spelt AS SELECT x + 1, 'text', ( SELECT 1 ) FROM c NATURAL JOIN starred;
        CREATE FUNCTION twice (n INT) RETURNS INT DETERMINISTIC RETURN 2 * n;
        CREATE VIEW doubled AS SELECT twice(id) FROM a;
        ALTER TABLE c ADD w INT FIRST; UPDATE b SET cost = 0; CREATE OR REPLACE VIEW named AS SELECT 'new'",
    )?;
    oracle.past = None;
    let present = ["SELECT * FROM starred", "SELECT * FROM other.v", "SELECT `x + 1`, text FROM spelt", "TABLE named"];
    let tally = oracle.compare(&present.map(String::from), |_, _| {})?;
    assert_eq!(tally.equal, present.len(), "{tally:?}");
    let past = oracle.archive.text(&format!("SELECT total FROM q.named AS OF POSITION '{before}' WHERE id = 1"))?;
    assert_eq!(past, "6.005");
    assert_eq!(oracle.archive.text("SELECT total FROM q.totals FOR SYSTEM_TIME ALL WHERE a_id = 9")?, "0.333");
    oracle.archive.sql("SELECT * FROM q.doubled")?.ends(1, &["stored function q.twice", "in the view q.doubled"])?;
    let nested = (1..40).map(|depth| format!("CREATE VIEW v{depth} AS SELECT id FROM v{};", depth - 1));
    oracle.move_on(&format!("CREATE VIEW v0 AS SELECT 1 id; {}", String::from_iter(nested)))?;
    assert_eq!(oracle.archive.text("SELECT * FROM q.v20")?, "1");
    oracle.archive.sql("SELECT * FROM q.v39")?.ends(1, &["more than 32 views"]).map(drop)
}

/// Enough rows for scans to run in several streams.
#[test]
pub(super) fn large_queries_give_the_servers_answers_or_fail_for_lack_of_memory() -> Result<()> {
    let script = "CREATE DATABASE q; USE q; CREATE TABLE t (id INT PRIMARY KEY, k INT UNSIGNED, word VARCHAR(40));
        INSERT INTO t WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 60000)
        SELECT n, NULLIF(CRC32(n) % 9000, 7), MD5(n % 20000) FROM r";
    let Some(mut oracle) = Oracle::of("large queries", "q", script)? else { return Ok(()) };
    oracle.archive.compact(20_000)?;
    oracle.move_on("UPDATE t SET k = k + 1 WHERE id % 50 = 0; DELETE FROM t WHERE id % 77 = 0")?;
    let past = oracle.past.take().unwrap_or_default();
    let window =
        "SELECT SUM(s) FROM (SELECT SUM(id) OVER (PARTITION BY k ORDER BY word, id ROWS 2 PRECEDING) s FROM t) w";
    let join = "SELECT COUNT(*), MAX(x.word) FROM t x JOIN t y ON y.word = x.word";
    let queries = [
        window,
        join,
        "SELECT SUM(CRC32(ids)) FROM (SELECT GROUP_CONCAT(id ORDER BY id DESC) ids FROM t GROUP BY k) g",
        "SELECT COUNT(*), SUM(y.id) FROM t x LEFT JOIN t y ON y.k = x.id - 100 WHERE x.id < 900",
        "SELECT COUNT(*) FROM t x WHERE id % 9 = 0 AND NOT EXISTS (SELECT 1 FROM t WHERE id = x.k * 7)",
        "SELECT SUM((SELECT COUNT(*) FROM t WHERE k <=> x.k)) FROM t x WHERE k = 9 OR k IS NULL",
        "SELECT SUM((SELECT id FROM t WHERE k = x.id ORDER BY id LIMIT 1)) FROM t x WHERE id < 40",
        "SELECT SUM((SELECT id FROM t WHERE k = x.id LIMIT 1, 1)) FROM t x WHERE id < 40",
        "SELECT SUM(y.id) FROM t x, LATERAL (SELECT id FROM t WHERE k = x.id ORDER BY id LIMIT 2) y WHERE x.id < 40",
        "SELECT SUM((SELECT y.id FROM t y HAVING y.id > x.id ORDER BY y.id LIMIT 1)) FROM t x WHERE id < 4",
        "SELECT SUM(y.id) FROM t x, LATERAL (SELECT id, k FROM t HAVING k = x.id ORDER BY id LIMIT 1) y WHERE x.id < 9",
    ];
    oracle.compare(&queries.map(String::from), |_, _| {})?.require(100)?;
    let inner_order = "SELECT (SELECT id FROM (SELECT * FROM q.t ORDER BY id) y WHERE y.k = x.id LIMIT 1) FROM q.t x";
    oracle.archive.sql(inner_order)?.ends(1, &["the order of an inner query"])?;
    // What one point's scan has learnt of the rows must not be used at another.
    let count = |point: &str| format!("SELECT COUNT(word) FROM q.t AS OF '{point}';");
    let counts = oracle.archive.text(&[count("latest"), count(&past), count("latest")].concat())?;
    assert_eq!(counts, "59221\n60000\n59221");
    let endless = "WITH RECURSIVE r AS (SELECT word FROM t UNION ALL SELECT r.word FROM r, (TABLE t LIMIT 2) two) SELECT MAX(word = '') FROM r";
    let wide = "WITH w AS (SELECT id, REPEAT(word, 99) word FROM t)";
    let join = format!("{wide} SELECT MAX(x.word), MAX(y.word) FROM w x JOIN w y USING (id)");
    let window = format!("{wide} SELECT MAX(word) OVER () FROM w LIMIT 1");
    for query in [endless, &join, &window] {
        let outcome = oracle.archive.sql_command()?.args(["--database=q", "--memory=64M", query]).outcome()?;
        outcome.ends(1, &["more memory"])?;
    }
    Ok(())
}

#[test]
pub(super) fn tpch_gives_the_servers_answers_also_at_a_past_point() -> Result<()> {
    let Some(mut oracle) = Oracle::filled("TPC-H", tpch::DATABASE, |server| tpch::load(server, 0.01))? else {
        return Ok(());
    };
    let recorded = include_str!("../../slt/tpch.slt");
    assert!(tpch::queries().iter().all(|query| recorded.contains(query)));
    oracle.check_files("tpch")?;
    oracle.move_on(&tpch::changes(1))?;
    oracle.check_files("tpch")?;
    oracle.past = None;
    oracle.compare(&tpch::queries(), |_, _| {})?.require(100)
}
