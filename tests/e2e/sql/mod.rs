//! SQL gives MySQL 8.4's answers.

mod expressions;
mod oracle;
mod queries;
mod slt;

use std::fs;

use anyhow::Result;
use rowback_tests::corpus;

use self::oracle::Oracle;

#[test]
fn reports_on_sakila_give_the_servers_answers_also_at_a_past_point() -> Result<()> {
    let Some(corpus) = corpus("reports on sakila") else { return Ok(()) };
    let part = |name| fs::read_to_string(corpus.join(format!("test_db/sakila/sakila-mv-{name}.sql")));
    let sakila = format!("SET timestamp = 1700000000; {}{}", part("schema")?, part("data")?);
    let Some(mut oracle) = Oracle::of("reports on sakila", "sakila", &sakila)? else { return Ok(()) };
    oracle.check_files("sakila")?;
    let views = queries::sakila_views(|queries| oracle.server_replies(queries))?;
    oracle.move_on(
        "UPDATE payment SET amount = amount + 1; UPDATE customer SET last_name = 'SMITH' WHERE customer_id < 9;
        DELETE FROM film_actor WHERE actor_id < 50; UPDATE rental SET return_date = NULL WHERE rental_id < 900;
        ALTER TABLE address DROP postal_code; DROP VIEW staff_list; CREATE OR REPLACE VIEW sales_by_store AS SELECT 1",
    )?;
    assert!(queries::sakila_views(|queries| oracle.archive_replies(queries))? == views);
    oracle.check_files("sakila")
}
