//! Transfers between accounts, which keep the total the same after every whole transaction.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::{self, JoinHandle};

use anyhow::{Result, ensure};
use rand::prelude::*;
use rowback_tests::{Archive, Run, Server, Tool};

const TOTAL: &str = "50000";
const WRITERS: usize = 3;

/// Both sides of a transfer, and the ledger's line for it, are separate statements.
const SCHEMA: &str = "
    CREATE DATABASE bank; USE bank;
    CREATE TABLE accounts (id INT PRIMARY KEY, balance INT NOT NULL, debits INT NOT NULL);
    CREATE TABLE ledger (id INT AUTO_INCREMENT PRIMARY KEY, payer INT, payee INT, amount INT);
    DELIMITER //
    CREATE PROCEDURE open_accounts() BEGIN
      DECLARE id INT DEFAULT 0;
      WHILE id < 50 DO INSERT INTO accounts VALUES (id, 1000, 0); SET id = id + 1; END WHILE;
    END //
    CREATE PROCEDURE transfers(count INT) BEGIN
      DECLARE payer, payee, amount INT;
      WHILE count > 0 DO
        SET payer = FLOOR(RAND() * 49), amount = 1 + FLOOR(RAND() * 99) * IF(RAND() < 0.5, 1, -1), count = count - 1;
        SET payee = payer + 1 + FLOOR(RAND() * (49 - payer));
        START TRANSACTION;
        UPDATE accounts SET balance = balance - amount, debits = debits + 1 WHERE id = payer;
        UPDATE accounts SET balance = balance + amount WHERE id = payee;
        INSERT INTO ledger VALUES (NULL, payer, payee, amount);
        COMMIT;
        DO SLEEP(0.005);
      END WHILE;
    END //
    DELIMITER ;
    CALL open_accounts();";

const AUDIT: &str = "SELECT SUM(balance), SUM(debits) - (SELECT COUNT(*) FROM bank.ledger) FROM bank.accounts";

/// Writers that go on through restarts, until dropped.
pub(super) struct Load {
    is_over: Arc<AtomicBool>,
    writers: Vec<JoinHandle<()>>,
}

pub(super) fn open(server: &Server) -> Result<()> {
    server.run(SCHEMA).and_then(|_| server.rotate())
}

impl Load {
    pub(super) fn on(server: &Server) -> Self {
        let is_over = Arc::new(AtomicBool::new(false));
        let write = |mut client: Command, is_over: Arc<AtomicBool>| {
            while !is_over.load(SeqCst) {
                if !client.feed(b"CALL bank.transfers(40)").is_ok_and(|outcome| outcome.status == 0) {
                    thread::sleep(std::time::Duration::from_millis(100));
                }
            }
        };
        let clients = (0..WRITERS).map(|_| (server.connect(Tool::Client), is_over.clone()));
        Self {
            writers: clients.map(|(client, is_over)| thread::spawn(move || write(client, is_over))).collect(),
            is_over,
        }
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.is_over.store(true, SeqCst);
        self.writers.drain(..).for_each(|writer| drop(writer.join()));
    }
}

/// Requires that the books balance at the latest point.
pub(super) fn audit_latest(archive: &Archive) -> Result<()> {
    let books = archive.text(AUDIT)?;
    ensure!(books == format!("{TOTAL}\t0"), "the books do not balance: {books}");
    Ok(())
}

/// The same after so many statements, from the one with this GTID on. Gives how many there were to choose from.
pub(super) fn audit_history(archive: &Archive, since: &str, points: usize) -> Result<usize> {
    let listing =
        archive.text("SELECT id, gtid FROM rowback.statements WHERE table_name = 'bank.ledger' AND kind = 'insert'")?;
    let ids: Vec<_> =
        listing.lines().filter_map(|line| line.split_once('\t')).skip_while(|(_, gtid)| *gtid != since).collect();
    ensure!(ids.len() >= points, "only {} of {} transfers follow {since}", ids.len(), listing.lines().count());
    let chosen = ids.choose_multiple(&mut StdRng::seed_from_u64(1), points);
    let books =
        archive.text(&String::from_iter(chosen.map(|(id, _)| format!("SET rowback_as_of = '{id}'; {AUDIT};\n"))))?;
    ensure!(books.lines().count() == points.min(ids.len()), "not every point was answered");
    ensure!(books.lines().all(|line| line == format!("{TOTAL}\t0")), "the books do not always balance:\n{books}");
    Ok(ids.len())
}

/// The GTID of the newest transfer that the archive holds, once there is one after the snapshot.
pub(super) fn newest_transfer(archive: &Archive) -> Result<Option<String>> {
    let newest = archive.sql("SELECT row_gtid FROM bank.ledger ORDER BY id DESC LIMIT 1")?.text();
    Ok(Some(newest).filter(|gtid| !["", "NULL"].contains(&gtid.as_str())))
}
