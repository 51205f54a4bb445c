//! SQL gives MySQL 8.4's answers.

mod expressions;
mod oracle;
mod queries;
mod slt;

use std::fs;

use anyhow::Result;
use rowback_tests::{corpus, on_cluster};

use self::oracle::Oracle;

#[test]
fn a_cluster_gives_the_servers_answers() -> Result<()> {
    on_cluster("the SQL tests on a cluster", || {
        reports_on_sakila_give_the_servers_answers_also_at_a_past_point()?;
        expressions::expressions_give_the_answers_that_the_server_gave()?;
        expressions::random_expressions_give_the_servers_values_or_are_refused()?;
        queries::queries_give_the_servers_answers_also_at_a_past_point()?;
        queries::random_queries_give_the_servers_answers()?;
        queries::a_view_is_read_as_it_was_defined_at_the_point()?;
        queries::large_queries_give_the_servers_answers_or_fail_for_lack_of_memory()?;
        queries::tpch_gives_the_servers_answers_also_at_a_past_point()
    })
}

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
