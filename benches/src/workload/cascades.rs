//! A shop whose log leaves much out: cascades of every kind are set off, and row images are MINIMAL.
//!
//! The probes add up `orders.customer_id`, which only cascades change.

use rand::Rng;
use rand::rngs::StdRng;

use super::{Workload, insert_series};

pub(super) const ORDERS: u64 = 100_000;
const CUSTOMERS: u64 = 50_000;
const PRODUCTS: u64 = 10_000;
const TRANSACTIONS_PER_HALF: u64 = 60_000;

pub(super) fn fill(workload: &Workload) -> String {
    let [orders, customers, products] = [ORDERS, CUSTOMERS, PRODUCTS].map(|count| workload.scaled(count));
    let customer = "n, CONCAT('customer', n, '@example.com'), n % 100, JSON_OBJECT('newsletter', n % 2 = 0)";
    let product = "n, CONCAT('SKU-', n), CONCAT('Product ', n), 1000, REPEAT(CONCAT('Batch ', CRC32(n), '. '), n % 20)";
    let order = format!(
        "n, 1 + CRC32(n) % {customers}, MD5(n), 'shipped', CRC32(n) % 50000 / 100, '2025-01-01' + INTERVAL n MINUTE,
         IF(n % 8 = 0, 'Please leave it with the front desk.', NULL)"
    );
    // The children spell their parents' keys in another case.
    let line =
        format!("(n + 2) DIV 3, n % 3, CONCAT('sku-', 1 + CRC32(n) % {products}), 1 + n % 4, CRC32(n) % 20000 / 100");
    let payment = "UNHEX(MD5(n)), n, CRC32(n) % 50000 / 100, '2025-01-01' + INTERVAL n MINUTE";
    let inserts = [
        insert_series("customers", customers, customer),
        insert_series("products", products, product),
        insert_series("orders", orders, &order),
        insert_series("order_lines", orders * 3, &line),
        insert_series("payments", orders, payment),
    ];
    include_str!("cascades.sql").to_owned() + &inserts.concat()
}

pub(super) fn change(workload: &Workload, random: &mut StdRng) -> String {
    let transactions = (0..workload.scaled(TRANSACTIONS_PER_HALF)).map(|_| transaction(workload, random));
    "SET binlog_row_image = MINIMAL;\n".to_owned() + &transactions.collect::<String>()
}

fn transaction(workload: &Workload, random: &mut StdRng) -> String {
    let [orders, customers, products] = [ORDERS, CUSTOMERS, PRODUCTS].map(|count| workload.scaled(count));
    let [order, customer, product] = [orders, customers, products].map(|count| random.random_range(1..=count));
    // Only those in the lower half leave or are renumbered, so those in the upper half can always place orders.
    let (leaving, staying) = (customer.div_ceil(2), customers + 1 - customer.div_ceil(2));
    let seed = random.random::<u32>();
    match seed % 100 {
        0..40 => format!(
            "BEGIN; INSERT INTO orders (customer_id, reference, total, placed) VALUES ({staying}, MD5({seed}), 10.49, NOW());
             SET @order = LAST_INSERT_ID(), @sku = (SELECT sku FROM products WHERE id = {product});
             INSERT INTO order_lines (order_id, line, sku, price) VALUES (@order, 0, @sku, 9.99), (@order, 1, @sku, 0.50);
             UPDATE products SET stock = stock - 2 WHERE id = {product};
             UPDATE customers SET points = points + 10 WHERE id = {staying};
             INSERT INTO payments VALUES (UNHEX(MD5(@order)), @order, 10.49, NOW(6)); COMMIT;\n"
        ),
        40..75 => format!("UPDATE orders SET status = 'returned', total = total * 0.9 WHERE id = {order};\n"),
        75..90 => format!("UPDATE order_lines SET quantity = quantity + 1 WHERE order_id = {order} AND line = 1;\n"),
        90..95 => format!("DELETE FROM orders WHERE id = {order};\n"),
        95..97 => format!("DELETE FROM customers WHERE id = {leaving};\n"),
        97..99 => format!("UPDATE customers SET id = -id WHERE id = {leaving};\n"),
        _ => format!("UPDATE products SET sku = 'SKU-{product}-{seed}' WHERE id = {product};\n"),
    }
}
