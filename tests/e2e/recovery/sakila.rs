//! Accidents on sakila. After each repair the server equals a twin on which only the good writes happened.

use std::fs;

use anyhow::{Context, Result};
use rowback_tests::{Archive, Run, Server, Settings, corpus};

use super::{Site, assert_holds, contents, last_gtid, on_both_kinds};

struct Twins<'a> {
    site: Site<'a>,
    twin: Server,
    /// Both servers take their clocks from it.
    seconds: u64,
}

impl Twins<'_> {
    /// Gives the accident's GTID.
    fn suffer(&mut self, accident: &str, good_writes: &str) -> Result<String> {
        self.seconds += 2;
        self.site.server.run(format!("USE sakila; SET timestamp = {}; {accident}", self.seconds))?;
        let gtid = last_gtid(self.site.server)?;
        let good_writes = format!("USE sakila; SET timestamp = {}; {good_writes}", self.seconds + 1);
        self.twin.run(&good_writes)?;
        self.site.play(&good_writes).map(|_| gtid)
    }

    fn assert_equal(&self, scene: &str) -> Result<()> {
        assert_holds(self.site.server, &contents(&self.twin)?).with_context(|| format!("after {scene}"))
    }
}

#[test]
fn each_accident_on_sakila_is_repaired_to_what_a_twin_holds() -> Result<()> {
    let Some(corpus) = corpus("recovery on sakila") else { return Ok(()) };
    let part = |name| fs::read_to_string(corpus.join(format!("test_db/sakila/sakila-mv-{name}.sql")));
    let sakila = format!("SET timestamp = 1700000000; {}{}", part("schema")?, part("data")?);
    on_both_kinds(|install, server| {
        let twin = Server::start_with(install, &Settings::default())?;
        twin.run(&sakila)?;
        let mut twins = Twins { site: Site::of(server, &sakila)?, twin, seconds: 1_700_000_000 };
        undo_statements(&mut twins)?;
        undo_cascades_and_triggers(&mut twins)?;
        bring_back_tables(&mut twins)?;
        install_after_the_accident(&mut twins)?;
        restore_everything(&twins)
    })
}

fn undo_statements(twins: &mut Twins<'_>) -> Result<()> {
    twins.suffer("UPDATE customer SET email = NULL", "UPDATE customer SET first_name = 'Zoë' WHERE customer_id < 9")?;
    let found = twins.site.log("id", &["--table=sakila.customer", "--column=email", "--min-rows=100"])?;
    assert_eq!(found.len(), 1);
    twins.site.write(&["undo", &found[0]])?.success()?;
    twins.assert_equal("an UPDATE without WHERE")?;

    let accident = "BEGIN; DELETE FROM film_actor WHERE actor_id < 20; UPDATE address SET phone = ''; COMMIT";
    let gtid = twins.suffer(accident, "UPDATE address SET district = 'Here' WHERE address_id = 3")?;
    let script = twins.site.run(&["undo", &gtid])?.success()?.stdout;
    twins.site.server.run(&script).and_then(|_| twins.site.server.run(&script))?;
    twins.assert_equal("a transaction, by a script")?;

    let gtid = twins.suffer("ALTER TABLE address DROP COLUMN postal_code", "DO 0")?;
    twins.site.write(&["undo", &gtid])?.success()?;
    twins.assert_equal("DROP COLUMN")
}

fn undo_cascades_and_triggers(twins: &mut Twins<'_>) -> Result<()> {
    let later = "UPDATE payment SET amount = 1 WHERE customer_id IN (3, 300)";
    let gtid = twins.suffer("DELETE FROM rental WHERE customer_id < 30", later)?;
    assert_eq!(twins.site.log("table_name", &["--gtid", &gtid])?, ["sakila.rental", "sakila.payment"]);
    twins.site.write(&["undo", &gtid])?.ends(1, &["triggers would fire", "rental_date"])?;
    twins.site.write(&["undo", &gtid, "--triggers=skip"])?.success()?;
    twins.assert_equal("a DELETE that set keys to NULL")?;

    let later = "UPDATE actor SET last_name = 'LATER' WHERE first_name = 'PENELOPE'";
    let gtid = twins.suffer("UPDATE actor SET actor_id = actor_id + 1000 WHERE actor_id < 60", later)?;
    twins.site.write(&["undo", &gtid])?.success()?;
    twins.assert_equal("new keys that cascaded")?;

    let gtid = twins.suffer("UPDATE film SET title = 'OOPS'", "UPDATE film SET length = 1 WHERE film_id = 7")?;
    twins.site.write(&["undo", &gtid, "--triggers=fire"])?.success()?;
    twins.assert_equal("an UPDATE with a trigger")
}

fn bring_back_tables(twins: &mut Twins<'_>) -> Result<()> {
    twins.suffer("DROP TABLE payment", "UPDATE staff SET username = 'later'")?;
    twins.site.write(&["bin", "restore", "sakila.payment"])?.success()?;
    twins.assert_equal("DROP TABLE")?;

    twins.suffer("TRUNCATE film_category", "DO 0")?;
    twins.site.write(&["bin", "restore", "sakila.film_category"])?.ends(1, &["--replace"])?;
    twins.site.write(&["bin", "restore", "sakila.film_category", "--replace"])?.success()?;
    twins.assert_equal("TRUNCATE")?;

    let before = twins.site.server.position()?.to_string();
    twins.suffer("UPDATE city SET city = 'Nowhere'; UPDATE customer SET active = 0", "DO 0")?;
    twins.site.write(&["restore", "--as-of", &before, "--table=sakila.city", "--replace"])?.success()?;
    for range in ["customer_id < 300", "customer_id >= 300"] {
        twins
            .site
            .write(&["restore", "--as-of", &before, "--table=sakila.customer", "--merge", "--where", range])?
            .success()?;
    }
    twins.assert_equal("replacing and merging tables that others refer to")
}

fn install_after_the_accident(twins: &mut Twins<'_>) -> Result<()> {
    let (server, later) = (twins.site.server, "UPDATE inventory SET store_id = 2 WHERE inventory_id < 5");
    server.rotate()?;
    server.purge_logs()?;
    let gtid = twins.suffer("DELETE FROM film_actor WHERE film_id > 500", later)?;
    let late = Site { server, archive: Archive::new()? };
    late.archive.follow_once(&server.url(), &[])?.success()?;
    late.write(&["undo", &gtid])?.success()?;
    twins.assert_equal("an accident before the first snapshot")
}

fn restore_everything(twins: &Twins<'_>) -> Result<()> {
    let gtid = twins.site.play("DROP DATABASE sakila")?;
    let lost = twins.site.archive.command("bin")?.arg("list").succeed()?.text();
    assert!(lost.lines().any(|line| line.starts_with("sakila.rental@") && line.ends_with("16,044 rows")), "{lost}");
    assert!(!lost.contains("_rowback"), "{lost}");
    twins.site.write(&["restore", "--before", &gtid])?.success()?;
    twins.assert_equal("DROP DATABASE")
}
