//! A bank whose accounts lie on several shards, and whose total never changes.

use std::fmt::Write;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rand::prelude::*;
use rowback_tests::{Archive, Flavor, Follower, Run, Served, Server, Session, Tool, mysql_replication};

use super::{catch_up, ddl, follow, on_each, printed, sorted, start, start_reader, union};

const WRITERS: usize = 3;
const POINTS: usize = 100;
const TOTAL: &str = "9000";
const ACCOUNTS: &str = "SELECT id, balance FROM bank.accounts";

/// Each writer has five accounts of its own on every shard, so none waits for another.
const SCHEMA: &str = "CREATE DATABASE bank; USE bank;
    CREATE TABLE accounts (id INT PRIMARY KEY, balance INT NOT NULL);
    CREATE TABLE ledger (id BIGINT PRIMARY KEY, amount INT NOT NULL);
    INSERT INTO accounts SELECT #00 + 5 * a.n + b.n, IF(# < 2, 300, 0)
    FROM (SELECT 0 n UNION SELECT 1 UNION SELECT 2) a, (SELECT 0 n UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4) b";

struct Load {
    shards_in_use: AtomicUsize,
    transfers: AtomicUsize,
    is_over: AtomicBool,
}

impl Load {
    /// Branches are committed in any order, and a few are rolled back.
    fn write(&self, shards: &[Server], writer: usize) -> Result<()> {
        let connect = |shard: &Server| {
            Session::open(shard.connect(Tool::Client).args(["--batch", "--skip-column-names", "--unbuffered"]))
        };
        let (mut sessions, mut dice) =
            (shards.iter().map(connect).collect::<Result<Vec<_>>>()?, StdRng::seed_from_u64(writer as u64));
        while !self.is_over.load(SeqCst) {
            let (number, in_use, amount) =
                (self.transfers.fetch_add(1, SeqCst), self.shards_in_use.load(SeqCst), dice.random_range(1..50));
            let mut sides = [(0, -amount), (1, amount)].map(|(side, amount)| {
                let shard = dice.random_range(0..in_use);
                let (account, line) = (100 * shard + 5 * writer + dice.random_range(0..5), 2 * number + side);
                let update = format!("UPDATE bank.accounts SET balance = balance + {amount} WHERE id = {account}");
                (shard, format!("{update}; INSERT INTO bank.ledger VALUES ({line}, {amount})"))
            });
            if sides[0].0 == sides[1].0 {
                sessions[sides[0].0].row(&format!("BEGIN; {}; {}; COMMIT; SELECT 1", sides[0].1, sides[1].1))?;
                continue;
            }
            // One writer has a single id for all of its transactions.
            let id = if writer == 0 { "again".into() } else { number.to_string() };
            for (shard, work) in &sides {
                let xid = format!("'{id}', 's{shard}'");
                sessions[*shard].row(&format!("XA START {xid}; {work}; XA END {xid}; XA PREPARE {xid}; SELECT 1"))?;
            }
            sides.shuffle(&mut dice);
            let verb = if dice.random_ratio(1, 10) { "ROLLBACK" } else { "COMMIT" };
            for (shard, _) in &sides {
                sessions[*shard].row(&format!("XA {verb} '{id}', 's{shard}'; SELECT 1"))?;
                std::thread::sleep(Duration::from_millis(dice.random_range(0..40)));
            }
        }
        Ok(())
    }

    fn goes_on(&self, follower: &mut Follower, archive: &Archive) -> Result<()> {
        let goal = self.transfers.load(SeqCst) + 60;
        follower.until("later transfers are merged", |_| {
            let books =
                archive.sql("SELECT SUM(balance), (SELECT MAX(id) DIV 2 FROM bank.ledger) FROM bank.accounts")?;
            let text = books.text();
            let Some((total, newest)) = text.split_once('\t') else { return Ok(false) };
            ensure!(total == TOTAL, "the total is {total}");
            Ok(newest.parse().is_ok_and(|newest: usize| newest >= goal))
        })
    }
}

#[test]
fn the_total_is_constant_through_an_alter_a_new_shard_and_kills() -> Result<()> {
    let (shards, mut replica, archive) = (start(3)?, start_reader()?, Archive::new()?);
    on_each(&shards, SCHEMA)?;
    let load = Load { shards_in_use: 2.into(), transfers: 0.into(), is_over: false.into() };
    let (mut follower, served) = std::thread::scope(|scope| {
        let (load, shards) = (&load, &shards);
        let writers = Vec::from_iter((0..WRITERS).map(|writer| scope.spawn(move || load.write(shards, writer))));
        let outcome = disturb(load, shards, &mut replica, &archive);
        load.is_over.store(true, SeqCst);
        writers.into_iter().try_for_each(|writer| writer.join().ok().context("a writer panicked")?).and(outcome)
    })?;
    catch_up(&mut follower, &archive, &shards, ACCOUNTS)?;
    let truth = union(&shards, "SELECT * FROM bank.accounts; SELECT * FROM bank.ledger")?;
    replica.replicates_until("the replica equals the union", || {
        Ok(sorted(&replica.run("SELECT * FROM bank.accounts; SELECT * FROM bank.ledger")?.text()).join("\n") == truth)
    })?;
    // Each consumer reads the same log.
    let (gtids, is_gtid) =
        (archive.text("SELECT DISTINCT gtid FROM rowback.statements WHERE kind = 'update'")?, "GTID_NEXT= '");
    let mut remote = served.mysqlbinlog(Flavor::Mysql84)?;
    let remote = remote.args(["--read-from-remote-server", "--to-last-log", "global.000001"]).succeed()?.text();
    let numbers = |listing: &str| {
        Vec::from_iter(listing.lines().filter(|it| it.contains(is_gtid) && it.contains(':')).map(String::from))
    };
    assert_eq!(numbers(&remote), numbers(&printed(&archive, &[])?));
    if let Some(changes) = mysql_replication(&served.url(), &["global.000001:4"])? {
        assert!(gtids.lines().all(|gtid| changes.contains(gtid)) && changes.contains("note"), "{changes}");
    }
    follower.stop()?;
    assert_eq!(ddl(&archive)?, ["ALTER TABLE bank.accounts ADD note VARCHAR(9) NOT NULL DEFAULT 'none'"]);
    assert_eq!(archive.text("SELECT row_source, COUNT(*) FROM bank.accounts GROUP BY 1")?, "a\t15\nb\t15\nc\t15");

    // After any transaction of the log, by the log's own rows and by the archive's.
    let (listing, mut audit, mut with_two_shards) =
        (printed(&archive, &["--verbose", "--base64-output=DECODE-ROWS"])?, String::new(), 0);
    let transactions = Vec::from_iter(listing.split("SET @@SESSION.GTID_NEXT= '").filter(|it| it.contains("\nBEGIN")));
    for transaction in &transactions {
        let (change, accounts) = change_of_total(transaction)?;
        ensure!(change == 0, "the total changes by {change} in {transaction}");
        with_two_shards += usize::from(accounts.len() == 4 && accounts[0] / 100 != accounts[3] / 100);
    }
    for transaction in transactions.choose_multiple(&mut StdRng::seed_from_u64(1), POINTS) {
        let gtid = transaction.split('\'').next().unwrap_or_default();
        writeln!(audit, "SELECT SUM(balance) FROM bank.accounts AS OF '{gtid}';")?;
    }
    ensure!(
        with_two_shards > 100,
        "only {with_two_shards} of {} transactions have two shards' rows",
        transactions.len()
    );
    for reader in [&archive, &archive.from_elsewhere()?] {
        assert_eq!(reader.text(&audit)?, [TOTAL; POINTS].join("\n"));
        archive.compact(16)?;
    }
    let by_time = "SELECT SUM(v.balance) FROM (SELECT DISTINCT time FROM rowback.statements ORDER BY CRC32(time) LIMIT 50) s
        JOIN bank.accounts FOR SYSTEM_TIME ALL v ON v.row_start <= s.time AND (v.row_end > s.time OR v.row_end IS NULL)";
    assert_eq!(archive.text(&format!("SELECT DISTINCT * FROM ({by_time} GROUP BY s.time) t"))?, TOTAL);
    archive.command("check")?.succeed()?;
    archive.command("verify")?.args(super::named("source", &shards)).succeed().map(drop)
}

fn disturb(load: &Load, shards: &[Server], replica: &mut Server, archive: &Archive) -> Result<(Follower, Served)> {
    let mut follower = Follower::start(&mut follow(archive, &shards[..2], &[])?)?;
    load.goes_on(&mut follower, archive)?;
    archive.command("restore")?.args(["--target", &replica.url(), "--set-gtid-purged", "--yes"]).succeed()?;
    let served = archive.serve(&[])?;
    replica.replicate_served(&served, None)?;
    let alter = "ALTER TABLE bank.accounts ADD note VARCHAR(9) NOT NULL DEFAULT 'none'";
    shards[1].run(alter)?;
    load.goes_on(&mut follower, archive)?;
    // The new shard is in use before any follower knows of it.
    drop(follower);
    load.shards_in_use.store(3, SeqCst);
    shards[0].rotate()?;
    replica.restart_with(&[])?;
    let mut follower = Follower::start(&mut follow(archive, shards, &[])?)?;
    load.goes_on(&mut follower, archive)?;
    shards[0].run(alter)?;
    let port = served.port;
    drop((follower, served));
    let served = archive.serve_at(port, &[])?;
    shards[2].run(alter)?;
    let mut follower = Follower::start(&mut follow(archive, shards, &[])?)?;
    load.goes_on(&mut follower, archive).map(|()| (follower, served))
}

/// Of a transaction as `mysqlbinlog --verbose` prints it, with the account of each of its images.
fn change_of_total(transaction: &str) -> Result<(i64, Vec<i64>)> {
    let (mut is_of_accounts, mut sign, mut change, mut accounts) = (false, 0, 0, Vec::new());
    for line in transaction.lines().filter_map(|line| line.strip_prefix("### ")) {
        let number = |text: &str| text.split(' ').next().unwrap_or_default().parse::<i64>();
        match line.trim().split_once('=') {
            None if line.contains('`') => is_of_accounts = line.ends_with("`accounts`"),
            None => sign = if line == "SET" { 1 } else { -1 },
            Some(("@1", id)) if is_of_accounts => accounts.push(number(id)?),
            Some(("@2", balance)) if is_of_accounts => change += sign * number(balance)?,
            Some(_) => {}
        }
    }
    Ok((change, accounts))
}
