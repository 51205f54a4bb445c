//! The differential test on the sakila sample database, under a mixed workload that sets off no cascade.

use std::fs;

use anyhow::Result;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use rowback_tests::{History, Settings, corpus};

use crate::differential::on_each_server;

#[test]
fn sakila_is_exact_under_a_mixed_workload() -> Result<()> {
    let Some(corpus) = corpus("the differential test on sakila") else { return Ok(()) };
    on_each_server(&Settings::default(), |server| {
        let mut random = StdRng::seed_from_u64(7);
        let mut history = History::of(server)?;
        for part in ["schema", "data"] {
            server.run(fs::read(corpus.join(format!("test_db/sakila/sakila-mv-{part}.sql")))?)?;
        }
        server.rotate()?;
        history.take_base()?;
        for round in 0..3 {
            let business: String = (0..120).map(|step| business(&mut random, round * 120 + step)).collect();
            history.play(&format!("USE sakila; {business}"))?;
            server.rotate()?;
        }
        history.finish()?.assert_exact(4000)
    })
}

/// One piece of the shop's work. It changes no referenced key, and deletes only rows that nothing refers to.
fn business(random: &mut StdRng, step: u32) -> String {
    let (customer, film, actor) =
        (random.random_range(1..600), random.random_range(1..1001), random.random_range(1..201));
    let (rental, cents) = (random.random_range(1..16000), random.random_range(0..100));
    match random.random_range(0..12) {
        0..=2 => format!(
            "BEGIN;
             INSERT INTO rental (rental_date, inventory_id, customer_id, staff_id)
               VALUES (NOW(), {step} + 1, {customer}, 1);
             INSERT INTO payment (customer_id, staff_id, rental_id, amount, payment_date)
               VALUES ({customer}, 1, LAST_INSERT_ID(), 2.{cents}, NOW());
             COMMIT;"
        ),
        3 => format!("UPDATE rental SET return_date = NOW() WHERE rental_id BETWEEN {rental} AND {rental} + 20;"),
        // Triggers carry these two into film_text.
        4 => format!(
            "UPDATE film SET title = 'Été {step}', rating = 'R', special_features = {step} % 16
             WHERE film_id = {film};"
        ),
        5 => format!(
            "INSERT INTO film (title, description, release_year, language_id)
             VALUES ('FILM {step}', 'a\\tb', 2026, 1);"
        ),
        6 => format!("DELETE FROM payment WHERE customer_id = {customer} AND amount < 3;"),
        7 => format!(
            "DELETE FROM film_actor WHERE film_id = {film};
             REPLACE INTO film_actor (actor_id, film_id) VALUES ({actor}, {film});"
        ),
        8 => format!("UPDATE IGNORE film_category SET category_id = 1 + {step} % 16 WHERE film_id = {film};"),
        9 => format!(
            "UPDATE customer JOIN address USING (address_id)
             SET active = NOT active, email = NULL, address2 = 'Unit {step}' WHERE customer_id = {customer};"
        ),
        10 => format!("UPDATE staff SET picture = UNHEX(SHA2({step}, 512)) WHERE staff_id = 2;"),
        _ => format!(
            "BEGIN; DELETE FROM payment WHERE customer_id = {customer}; ROLLBACK;
             UPDATE payment SET amount = amount + 0.01 WHERE payment_id % 200 = {cents};"
        ),
    }
}
