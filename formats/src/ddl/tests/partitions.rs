//! What the clauses on partitions do to rows. The end-to-end tests hold the rows themselves to the servers'.

use super::{alter, mysql, table};
use crate::ddl::RowEffect;

fn effect(body: &str, clauses: &str) -> RowEffect {
    alter(&table(body, &mysql()), clauses, &mysql()).rows
}

#[test]
fn a_partition_by_a_hash_or_an_expression_is_refused_by_its_scheme() {
    for (scheme, partition, named) in [
        ("HASH (n) PARTITIONS 2", "p0", "HASH"),
        ("LIST (n % 2) (PARTITION a VALUES IN (0), PARTITION b VALUES IN (1))", "a", "n % 2"),
        ("LIST (n) SUBPARTITION BY KEY (n) SUBPARTITIONS 2 (PARTITION a VALUES IN (0))", "asp0", "KEY"),
    ] {
        let rows = effect(&format!("(n INT) PARTITION BY {scheme}"), &format!("TRUNCATE PARTITION {partition}"));
        assert!(matches!(&rows, RowEffect::Unknown(why) if why.contains(named)), "{scheme}: {rows:?}");
    }
}

#[test]
fn reorganizing_lists_removes_rows_only_if_a_value_is_left_out() {
    let body = "(n INT) PARTITION BY LIST (n) (PARTITION a VALUES IN (1, 2), PARTITION b VALUES IN (3))";
    let into = |lists| effect(body, &format!("REORGANIZE PARTITION a INTO ({lists})"));
    assert_eq!(into("PARTITION c VALUES IN (2), PARTITION d VALUES IN (4, 1)"), RowEffect::Kept);
    assert!(matches!(into("PARTITION c VALUES IN (1)"), RowEffect::Removed(_)));
}

#[test]
fn a_bound_that_is_a_function_of_a_date_is_kept_as_its_number() {
    let body = "(d DATE) PARTITION BY RANGE (TO_DAYS(d)) (PARTITION a VALUES LESS THAN (TO_DAYS('2024-01-01')))";
    let partitioning = table(body, &mysql()).partitioning.unwrap();
    assert_eq!(partitioning.partitions[0].values.as_deref(), Some("VALUES LESS THAN (739251)"));
}
