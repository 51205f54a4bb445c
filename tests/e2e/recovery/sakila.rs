//! Accidents on sakila. After each repair the server equals a twin on which only the good writes happened.

use std::fs;
use std::process::Stdio;

use anyhow::{Context, Result};
use rowback_tests::{Archive, Background, Flavor, Install, Run, Server, Settings, Tool, corpus, eventually};
use tempfile::TempDir;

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

    fn slowly(&self, words: &[&str], target: &Server) -> Result<Background> {
        let mut command = self.site.archive.command(words[0])?;
        command
            .args(&words[1..])
            .args(["--target", &target.url(), "--yes"])
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        Ok(Background(command.spawn()?))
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
        settle_conflicts(&mut twins)?;
        resume_an_undo(&mut twins)?;
        bring_back_tables(&mut twins)?;
        restore_beside(&twins)?;
        seed_a_replica(install, &mut twins)?;
        purge_a_copy(&mut twins)?;
        undo_with_logs_and_a_schema(&mut twins)?;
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

fn settle_conflicts(twins: &mut Twins<'_>) -> Result<()> {
    let (folder, later) = (TempDir::new()?, "UPDATE country SET country = 'Czechia' WHERE country_id = 26");
    let (gtid, list) = (twins.suffer("UPDATE country SET country = ''", later)?, folder.path().join("conflicts.csv"));
    let damaged = contents(twins.site.server)?;
    twins.site.write(&["undo", &gtid, &format!("--conflicts={}", list.display())])?.ends(1, &["1 conflict"])?;
    assert!(fs::read_to_string(list)?.contains("`country_id` = 26,`country`,'Czech Republic','','Czechia',"));
    assert_holds(twins.site.server, &damaged)?;
    twins.site.write(&["undo", &gtid, "--on-conflict=skip"])?.ends(1, &["skipped"])?;
    twins.assert_equal("a skipped conflict")?;

    let gtid = twins.suffer("UPDATE category SET name = ''", "DO 0")?;
    let later = "UPDATE category SET last_update = NOW() WHERE category_id = 1";
    twins.suffer("UPDATE category SET name = 'Wrong' WHERE category_id = 1", later)?;
    twins.site.write(&["undo", &gtid, "--on-conflict=overwrite"])?.success()?;
    twins.assert_equal("an overwritten conflict")
}

fn resume_an_undo(twins: &mut Twins<'_>) -> Result<()> {
    let gtid = twins.suffer("UPDATE rental SET return_date = NULL", "DO 0")?;
    let returned = || twins.site.text("SELECT COUNT(return_date) FROM sakila.rental");
    let slow = twins.slowly(&["undo", &gtid, "--apply", "--batch-rows=500", "--max-rate=1K"], twins.site.server)?;
    eventually("the first batch is back", || Ok(returned()? != "0"))?;
    twins.site.server.run("DO SLEEP(1)")?;
    assert_eq!(returned()?, "500", "the second batch waits for most of a minute");
    drop(slow);
    twins.site.write(&["undo", &gtid])?.success()?;
    twins.assert_equal("an undo that was killed")
}

fn restore_beside(twins: &Twins<'_>) -> Result<()> {
    twins.site.catch_up()?;
    twins.site.write(&["restore", "--rename=sakila=side"])?.success()?;
    let reports = |database| {
        format!("USE {database}; SELECT * FROM sales_by_store; SELECT * FROM staff_list; CHECKSUM TABLE rental")
    };
    assert_eq!(
        twins.site.server.run(reports("side"))?.text().replace("side.", "sakila."),
        twins.twin.run(reports("sakila"))?.text()
    );
    twins.site.server.run("DELETE FROM side.payment; UPDATE side.film SET title = ''")?;
    assert_eq!(twins.site.text("SELECT COUNT(*) FROM side.sales_by_store")?, "0");
    twins.site.play("DROP DATABASE side")?;
    twins.assert_equal("writes to a restore beside it")
}

fn seed_a_replica(install: &Install, twins: &mut Twins<'_>) -> Result<()> {
    let point = format!("--as-of={}", twins.site.server.position()?);
    twins.suffer("DO 0", "UPDATE store SET address_id = address_id + 2")?;
    let replica =
        Server::start_with(install, &Settings { options: vec!["--server-id=2".into()], ..Settings::default() })?;
    let restore = ["restore", &point, "--set-gtid-purged", "--first=sakila.language"];
    let slow = twins.slowly(&[&restore[..], &["--max-rate=20K"]].concat(), &replica)?;
    eventually("the first table is usable", || Ok(replica.run("SELECT * FROM sakila.language").is_ok()))?;
    drop(slow);
    assert!(replica.run("DO SLEEP(1); SELECT * FROM sakila.rental").is_err());
    twins.site.write_to(&replica, &restore)?.success()?;
    replica.replicate(twins.site.server)?;
    eventually("it has caught up", || Ok(replica.run("SELECT MIN(address_id) FROM sakila.store")?.text() == "3"))?;
    assert_holds(&replica, &contents(&twins.twin)?).context("on a replica whose restore was killed")
}

fn purge_a_copy(twins: &mut Twins<'_>) -> Result<()> {
    let gtid =
        twins.suffer("CREATE TABLE leak LIKE staff; INSERT INTO leak SELECT * FROM staff; DROP TABLE leak", "DO 0")?;
    let read = format!("SELECT COUNT(*) FROM sakila.leak AS OF BEFORE GTID '{gtid}'");
    assert_eq!(twins.site.archive.text(&read)?, "2");
    twins.site.run(&["bin", "purge", "sakila.leak", "--yes"])?.success()?;
    twins.site.archive.sql(&read)?.ends(Archive::REFUSED, &["purged"])?;
    twins.site.write(&["bin", "restore", "sakila.leak"])?.ends(1, &["has no sakila.leak"])?;
    twins.assert_equal("a purge")
}

fn undo_with_logs_and_a_schema(twins: &mut Twins<'_>) -> Result<()> {
    let (server, folder) = (twins.site.server, TempDir::new()?);
    server.rotate()?;
    let gtid =
        twins.suffer("UPDATE actor SET first_name = ''", "UPDATE actor SET last_name = 'X' WHERE actor_id = 1")?;
    let (log, schema, mut dump) =
        (server.copy_logs(folder.path())?.pop(), folder.path().join("schema.sql"), server.connect(Tool::Dump));
    dump.args((server.flavor() != Flavor::Mariadb).then_some("--set-gtid-purged=OFF"));
    fs::write(&schema, dump.args(["--no-data", "--databases", "sakila"]).succeed()?.stdout)?;
    let offline = Site { server, archive: Archive::new()? };
    offline.archive.command("ingest")?.args(log).arg("--schema").arg(schema).succeed()?;
    assert_eq!(offline.log("row_count", &["--column=first_name"])?, ["200"]);
    server.run(offline.run(&["undo", &gtid])?.success()?.stdout)?;
    twins.assert_equal("an undo from a log and a schema")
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
