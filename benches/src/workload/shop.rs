//! A shop: DECIMAL, DATETIME, JSON and TEXT; string, composite and no keys; hot rows and bulk statements.
//!
//! Its foreign keys restrict, so nothing cascades.

use rand::Rng;
use rand::rngs::StdRng;

use super::{Workload, insert_series};

pub(super) const ORDERS: u64 = 200_000;
const CUSTOMERS: u64 = 50_000;
const PRODUCTS: u64 = 10_000;
const TRANSACTIONS_PER_HALF: u64 = 40_000;
const BULK_ROUNDS_PER_HALF: u64 = 4;

pub(super) fn fill(workload: &Workload) -> String {
    let [orders, customers, products] = [ORDERS, CUSTOMERS, PRODUCTS].map(|count| workload.scaled(count));
    let customer = "n, CONCAT('customer', n, '@example.com'), 1 + n % 3,
        JSON_OBJECT('newsletter', n % 2 = 0, 'language', ELT(1 + n % 3, 'en', 'pt', 'ja')),
        '2020-01-01' + INTERVAL n % 2000 DAY";
    let product = "CONCAT('SKU-', n), CONCAT('Product ', n),
        REPEAT(CONCAT('Made to last, in batch ', CRC32(n), '. '), 1 + n % 20),
        CRC32(n) % 20000 / 100, n % 977 / 7e0,
        JSON_OBJECT('colour', LEFT(MD5(n), 6), 'sizes', JSON_ARRAY(n % 5, n % 11))";
    let stock = "CONCAT('SKU-', (n + 2) DIV 3), n % 3, 1000";
    let line =
        format!("(n + 2) DIV 3, n % 3, CONCAT('SKU-', 1 + CRC32(n) % {products}), 1 + n % 4, CRC32(n) % 20000 / 100");
    let payment =
        "UNHEX(MD5(n)), n, CRC32(n) % 50000 / 100, '2025-01-01' + INTERVAL n MINUTE + INTERVAL CRC32(n) MICROSECOND";
    let inserts = [
        insert_series("customers", customers, customer),
        insert_series("products", products, product),
        insert_series("stock", products * 3, stock),
        insert_series("orders", orders, &format!("n, {}", order("n", customers, "shipped"))),
        insert_series("order_lines", orders * 3, &line),
        insert_series("payments", orders, payment),
        insert_series("sessions", customers, "MD5(n), n, JSON_ARRAY(), '2026-01-01' + INTERVAL n SECOND"),
        insert_series("events", orders, "'2025-01-01' + INTERVAL n MINUTE, 'order placed', n, NULL"),
    ];
    include_str!("shop.sql").to_owned() + &inserts.concat()
}

pub(super) fn change(workload: &Workload, random: &mut StdRng) -> String {
    let mut script = String::new();
    for _ in 0..BULK_ROUNDS_PER_HALF {
        script.extend(
            (0..workload.scaled(TRANSACTIONS_PER_HALF) / BULK_ROUNDS_PER_HALF).map(|_| transaction(workload, random)),
        );
        let share = random.random_range(0..10);
        script += &format!(
            "UPDATE products SET price = price * 1.01;
             UPDATE orders SET status = 'archived' WHERE status = 'shipped' AND id % 10 = {share};
             DELETE FROM sessions WHERE customer_id % 10 = {share};\n"
        );
    }
    script
}

/// An order's values after its id, made from the number `seed`.
fn order(seed: &str, customers: u64, status: &str) -> String {
    format!(
        "1 + CRC32({seed}) % {customers}, MD5({seed}), '{status}', CRC32({seed}) % 50000 / 100,
         '2025-01-01' + INTERVAL {seed} % 1000000 MINUTE,
         JSON_OBJECT('street', CONCAT({seed} % 300, ' Main Street'), 'zip', {seed} % 9000),
         IF({seed} % 8 = 0, 'Please leave it with the front desk.', NULL)"
    )
}

fn transaction(workload: &Workload, random: &mut StdRng) -> String {
    let [orders, customers, products] = [ORDERS, CUSTOMERS, PRODUCTS].map(|count| workload.scaled(count));
    // A tenth of the rows get more than half of the changes.
    let mut skewed = |count: u64| 1 + (random.random::<f64>().powi(4) * count as f64) as u64;
    let (recent, customer, product) = (orders + 1 - skewed(orders), skewed(customers), skewed(products));
    let seed = random.random::<u32>();
    match seed % 10 {
        0..=2 => format!(
            "BEGIN; INSERT INTO orders VALUES (NULL, {}); SET @order = LAST_INSERT_ID();
             INSERT INTO order_lines VALUES (@order, 0, 'SKU-{product}', 1, 9.99), (@order, 1, 'SKU-1', 2, 0.50);
             UPDATE stock SET quantity = quantity - 1 WHERE sku = 'SKU-{product}' AND warehouse = {seed} % 3;
             INSERT INTO payments VALUES (UNHEX(MD5(@order)), @order, 10.99, NOW(6));
             INSERT INTO events VALUES (NOW(6), 'order placed', @order, 'from the web shop'); COMMIT;\n",
            order(&seed.to_string(), customers, "new")
        ),
        3..=5 => format!("UPDATE orders SET status = 'returned', total = total * 0.9 WHERE id = {recent};\n"),
        6 => format!(
            "UPDATE customers SET preferences = JSON_SET(preferences, '$.visit', {seed}) WHERE id = {customer};\n"
        ),
        _ => format!(
            "INSERT INTO sessions VALUES (MD5({customer}), {customer}, JSON_ARRAY(), NOW(3))
             ON DUPLICATE KEY UPDATE basket = JSON_ARRAY('SKU-{product}'), seen = NOW(3);\n"
        ),
    }
}
