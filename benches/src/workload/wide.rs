//! One table of 200 columns, of which an update changes three.

use rand::Rng;
use rand::rngs::StdRng;

use super::{Workload, insert_series};

pub(super) const ROWS: u64 = 50_000;
const COLUMNS: usize = 200;
const UPDATES_PER_HALF: u64 = 25_000;

/// Column `number`'s type, and an expression that makes a value for it from `seed`.
fn column(number: usize, seed: &str) -> (&'static str, String) {
    let hash = format!("CRC32(CONCAT({seed}, '/{number}'))");
    match number % 6 {
        1 => ("INT", format!("{hash} % 1000000")),
        2 => ("VARCHAR(40)", format!("LEFT(MD5({hash}), 6 + {hash} % 20)")),
        3 => ("DECIMAL(12,2)", format!("{hash} % 1000000 / 100")),
        4 => ("DATETIME", format!("'2020-01-01' + INTERVAL {hash} % 200000000 SECOND")),
        5 => ("TINYINT", format!("{hash} % 3")),
        _ => ("BIGINT", format!("IF({hash} % 4 = 0, {hash}, NULL)")),
    }
}

pub(super) fn fill(workload: &Workload) -> String {
    let (mut definitions, mut values) = (String::from("id INT PRIMARY KEY"), String::from("n"));
    for number in 1..COLUMNS {
        let (kind, value) = column(number, "n");
        definitions += &format!(", c{number} {kind}");
        values += &format!(", {value}");
    }
    format!("CREATE TABLE wide ({definitions});\n") + &insert_series("wide", workload.scaled(ROWS), &values)
}

pub(super) fn change(workload: &Workload, random: &mut StdRng) -> String {
    let update = |_| {
        let (first, seed) = (random.random_range(1..COLUMNS - 2), random.random::<u32>().to_string());
        let assignments =
            [first, first + 1, first + 2].map(|number| format!("c{number} = {}", column(number, &seed).1));
        let id = random.random_range(1..=workload.scaled(ROWS));
        format!("UPDATE wide SET {} WHERE id = {id};\n", assignments.join(", "))
    };
    (0..workload.scaled(UPDATES_PER_HALF)).map(update).collect()
}
