//! Damaged and oversized statements end in an answer, without a panic or a deep stack.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::definitions::{MARIADB_TRANSCRIPT, MYSQL_TRANSCRIPT};
use super::*;

const FILLERS: [&[u8]; 12] = [b"", b"(", b")", b"'", b"`", b"/*!", b"\\", b"\xff", b"0", b"99999999999", b",", b"."];

/// A definition that comes out can be written, and read back with the same columns.
fn exercise(sql: &[u8], context: &Context) {
    let def = match parse(sql, context) {
        Statement::CreateTable { body: CreateBody::Definition(_), .. } => try_create(sql, context),
        Statement::AlterTable { .. } => {
            let def = table("(id INT, p INT, q INT, s TEXT, d DATE, KEY z (p)) PARTITION BY HASH (id)", context);
            try_alter(&def, sql, context).map(|altered| altered.def)
        }
        _ => return,
    };
    if let Ok(def) = def
        && let Ok(reread) = try_create(def.create_statement(&name("t"), context.flavor), context)
    {
        assert!(reread.columns.iter().map(|it| &it.name).eq(def.columns.iter().map(|it| &it.name)));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_statement_is_read_or_refused(
        step in any::<Index>(),
        start in any::<Index>(),
        length in 0..6_usize,
        filler in select(&FILLERS),
        is_mariadb in any::<bool>(),
    ) {
        let (transcript, context) =
            if is_mariadb { (MARIADB_TRANSCRIPT, mariadb()) } else { (MYSQL_TRANSCRIPT, mysql()) };
        let steps: Vec<_> = transcript.split("\n\n").filter_map(|step| step.lines().next()).collect();
        let mut sql = step.get(&steps).as_bytes().to_vec();
        let start = start.index(sql.len());
        exercise(&sql[..start], &context);
        sql.splice(start..sql.len().min(start + length), filler.iter().copied());
        exercise(&sql, &context);
    }
}

#[test]
fn deep_nesting_needs_no_deep_stack() {
    let nested = format!("{}a{}", "(".repeat(100_000), ")".repeat(100_000));
    let def = table(&format!("(a INT, b INT AS ({nested}))"), &mysql());
    assert_eq!(def.columns[1].generated.as_ref().unwrap().expression, nested);
    let update = parse(format!("UPDATE {nested} SET b = 1").as_bytes(), &mysql());
    assert_eq!(update, Statement::Write { tables: vec![name("a")], may_call_routine: false, deletes_all: false });
}

#[test]
fn counts_beyond_any_servers_limit_are_refused() {
    let def = table("(a INT) PARTITION BY HASH (a) PARTITIONS 4000000000", &mysql());
    for clauses in ["ADD PARTITION PARTITIONS 1".into(), "ADD KEY (a),".repeat(1000), "COMMENT 'x',".repeat(10_000)] {
        assert!(try_alter(&def, format!("ALTER TABLE t {clauses}"), &mysql()).is_err());
    }
}
