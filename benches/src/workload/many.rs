//! Thousands of small tables, as where each tenant has its own.

use rand::Rng;
use rand::rngs::StdRng;

use super::{Workload, insert_series};

pub(super) const ROWS: u64 = 100;
const TABLES: u64 = 5_000;
const TRANSACTIONS_PER_HALF: u64 = 25_000;

pub(super) fn fill(workload: &Workload) -> String {
    let table = |number| {
        let values = format!("n, CRC32(n + {number}) % 100000, SHA1(n * {number}), '2026-01-01' + INTERVAL n HOUR");
        format!("CREATE TABLE t{number} (id INT PRIMARY KEY, k INT NOT NULL, c VARCHAR(60), seen DATETIME);\n")
            + &insert_series(&format!("t{number}"), ROWS, &values)
    };
    (1..=workload.scaled(TABLES)).map(table).collect()
}

pub(super) fn change(workload: &Workload, random: &mut StdRng) -> String {
    let transaction = |_| {
        let (table, id) = (random.random_range(1..=workload.scaled(TABLES)), random.random_range(1..=ROWS));
        let value = random.random_range(0..100_000);
        format!(
            "BEGIN; UPDATE t{table} SET k = {value}, seen = seen + INTERVAL 1 DAY WHERE id = {id};
             REPLACE INTO t{table} VALUES ({ROWS} + {id}, {value}, SHA1({value}), NULL); COMMIT;\n"
        )
    };
    (0..workload.scaled(TRANSACTIONS_PER_HALF)).map(transaction).collect()
}
