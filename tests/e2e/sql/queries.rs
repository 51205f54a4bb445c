//! Whole queries: the recorded ones, and random ones.

mod generator;

use std::env;

use anyhow::Result;
use rowback_tests::tpch;

use self::generator::Generator;
use super::oracle::Oracle;

const TABLES: &str = include_str!("queries.sql");
const CHANGES: &str = "UPDATE a SET n = n + 1, name = 'Ann'; DELETE FROM b WHERE id > 3; ALTER TABLE c ADD w INT FIRST;
    CREATE OR REPLACE VIEW totals AS SELECT 1 a_id, 2 orders, 3 total; DROP VIEW named";

#[test]
fn queries_give_the_servers_answers_also_at_a_past_point() -> Result<()> {
    let Some(mut oracle) = Oracle::of("whole queries", "q", TABLES)? else { return Ok(()) };
    oracle.check_files("queries")?;
    oracle.move_on(CHANGES)?;
    oracle.check_files("queries")
}

/// `ROWBACK_QUERIES` and `ROWBACK_SEED` say how many, and which.
#[test]
fn random_queries_give_the_servers_answers() -> Result<()> {
    let Some(oracle) = Oracle::of("random queries", "q", TABLES)? else { return Ok(()) };
    // The server's default engine for temporary tables loses rows of one that is read twice.
    oracle.server.run("SET GLOBAL internal_tmp_mem_storage_engine = MEMORY")?;
    let setting = |name, default| env::var(name).map_or(Ok(default), |text| text.parse());
    let (seed, count) = (setting("ROWBACK_SEED", 0u64)?, setting("ROWBACK_QUERIES", 300)?);
    let queries = Vec::from_iter((seed..seed + count).map(Generator::statement));
    oracle.compare(&queries, settle)?.require(95)
}

/// Evens out what SQL leaves open: the order of rows, the spelling of equal texts and the last digits of a double.
fn settle(query: &str, rows: &mut Vec<String>) {
    let field = |field: &str| match field.parse::<f64>() {
        Ok(number) if field.len() > 15 || field.contains('e') => format!("{}", (number * 1e8).round() / 1e8),
        _ => field.to_lowercase().replace('é', "e").replace(' ', ""),
    };
    rows.iter_mut().for_each(|row| *row = Vec::from_iter(row.split('\t').map(field)).join("\t"));
    if !query.ends_with(generator::ORDERED) {
        rows.sort();
    }
}

#[test]
fn a_view_is_read_as_it_was_defined_at_the_point() -> Result<()> {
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

#[test]
fn tpch_gives_the_servers_answers_also_at_a_past_point() -> Result<()> {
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
