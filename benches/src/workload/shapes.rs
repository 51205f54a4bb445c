//! Single tables of an awkward shape or use, each with the columns `id`, `k` and `c`.

use rand::Rng;
use rand::rngs::StdRng;

use super::{Kind, Workload, insert_series};

/// Tells the rows of a table, and the transactions in half of its history.
pub(super) fn size(workload: &Workload) -> (u64, u64) {
    let (rows, transactions) = match workload.kind {
        Kind::Blobs => (4_000, 1_000),
        Kind::Hot => (100_000, 150_000),
        _ => (1_000_000, 50_000),
    };
    (workload.scaled(rows), workload.scaled(transactions))
}

/// The `id` of row `n`, as SQL.
pub(super) fn id(workload: &Workload, n: impl std::fmt::Display) -> String {
    let hyphenate = |digits, place| format!("INSERT({digits}, {place}, 0, '-')");
    if workload.kind == Kind::Uuid {
        [9, 14, 19, 24].into_iter().fold(format!("MD5({n})"), hyphenate)
    } else {
        n.to_string()
    }
}

/// About 50 KB that hardly compress, or 2 MB in one row of a hundred, and 10 KB of JSON.
fn large_values(seed: &str) -> String {
    format!(
        "(SELECT GROUP_CONCAT(UNHEX(SHA2(CONCAT({seed}, '/', part), 512)) SEPARATOR '') FROM parts
          WHERE part <= IF({seed} % 100 = 0, 32000, 1 + CRC32({seed}) % 1500)),
         (SELECT JSON_ARRAYAGG(JSON_OBJECT('part', part, 'tag', MD5(CONCAT({seed}, part)))) FROM parts WHERE part <= 200)"
    )
}

pub(super) fn fill(workload: &Workload) -> String {
    let values = format!("{}, CRC32(n) % 100000, SHA1(n)", id(workload, "n"));
    let table = |columns: &str, values: &str| {
        format!("CREATE TABLE t ({columns});\n") + &insert_series("t", size(workload).0, values)
    };
    match workload.kind {
        Kind::Blobs => {
            let parts = format!("{PARTS}{}", insert_series("parts", 32_000, "n"));
            let columns = "id INT PRIMARY KEY, k INT, c VARCHAR(60), body LONGBLOB, document JSON";
            parts + &table(columns, &format!("{values}, {}", large_values("n")))
        }
        Kind::Uuid => table("id CHAR(36) PRIMARY KEY, k INT, c VARCHAR(60)", &values),
        Kind::Keyless => table("id INT, k INT, c VARCHAR(60), KEY (id)", &values),
        _ => table("id INT PRIMARY KEY, k INT, c VARCHAR(60)", &values),
    }
}

const PARTS: &str = "SET GLOBAL group_concat_max_len = 16777216, SESSION group_concat_max_len = 16777216;
    CREATE TABLE parts (part INT PRIMARY KEY);\n";

pub(super) fn change(workload: &Workload, random: &mut StdRng) -> String {
    let (rows, transactions) = size(workload);
    let transaction = |_| {
        let (old, value) = (id(workload, random.random_range(1..=rows)), random.random_range(0..100_000));
        let new = (rows + random.random_range(1..1 << 30)).to_string();
        let insert = format!("INSERT IGNORE INTO t VALUES ({}, {value}, SHA1({value})", id(workload, &new));
        match workload.kind {
            Kind::Hot => format!("UPDATE t SET k = k + 1, c = SHA1({value}) WHERE id = {};\n", rows / 2),
            Kind::Blobs => format!("UPDATE t SET k = {value} WHERE id = {old}; {insert}, {});\n", large_values(&new)),
            _ => format!("BEGIN; UPDATE t SET k = {value} WHERE id = {old}; {insert}); COMMIT;\n"),
        }
    };
    (0..transactions).map(transaction).collect()
}
