//! A history short enough to state expected answers by hand: one commit between each moment and the next.

use anyhow::{Context, Result, ensure};
use rowback_tests::{Archive, Base, History, Moment, Recording, Run, Server, leave_out};

/// The log files are binlog.000002 (to `inserted`), binlog.000003 (to `deleted`) and binlog.000004.
pub(crate) struct Shop {
    pub(crate) recording: Recording,
    /// Orders 1 to 3 are new.
    pub(crate) base: Moment,
    /// Order 1 is paid.
    pub(crate) paid: Moment,
    /// Order 4 is placed.
    pub(crate) inserted: Moment,
    /// All four are cancelled.
    pub(crate) accident: Moment,
    /// Order 2 is gone.
    pub(crate) deleted: Moment,
    /// Customers have a column more.
    pub(crate) altered: Moment,
}

impl Shop {
    pub(crate) fn record() -> Result<Self> {
        Self::record_on(&Server::start()?)
    }

    pub(crate) fn record_on(server: &Server) -> Result<Self> {
        let mut history = History::of(server)?;
        server.run(
            "CREATE DATABASE shop; USE shop;
             CREATE TABLE customers (id INT PRIMARY KEY, name VARCHAR(40));
             CREATE TABLE orders (id INT PRIMARY KEY, customer_id INT, status VARCHAR(9), total DECIMAL(8,2));
             INSERT INTO customers VALUES (1, 'Café \"One\", Ltd'), (2, 'two\\tlines\\nhere'), (3, NULL), (4, '');
             INSERT INTO orders VALUES (1, 1, 'new', 10.50), (2, 1, 'new', 20), (3, 2, 'new', 30);
             FLUSH BINARY LOGS;",
        )?;
        let log_text = if server.flavor().is_modern_mysql() { "SET binlog_rows_query_log_events = ON;" } else { "" };
        let base = history.take_base()?;
        let mut play = |statement: &str| history.play(&format!("USE shop; {log_text} {statement}"));
        let paid = play("UPDATE orders SET status = 'paid' WHERE id = 1")?;
        let inserted = play("INSERT INTO orders VALUES (4, 2, 'new', 40)")?;
        server.rotate()?;
        let accident = play("UPDATE orders SET status = 'cancelled'")?;
        let deleted = play("DELETE FROM orders WHERE id = 2")?;
        server.rotate()?;
        let altered = play("ALTER TABLE customers ADD vip INT NOT NULL DEFAULT 0")?;
        Ok(Self { recording: history.finish()?, base, paid, inserted, accident, deleted, altered })
    }

    /// Whether the server logs times finely enough for `test`. If not, says that it is left out.
    pub(crate) fn is_timed(&self, test: &str) -> bool {
        if self.paid.time.is_none() {
            leave_out(test, "this server does not log the exact time of a commit");
        }
        self.paid.time.is_some()
    }

    /// The dump and the log that follows it.
    pub(crate) fn archive(&self) -> Result<Archive> {
        self.recording.archive(Base::Dump)
    }

    /// Runs `check` on the archive as ingested, and again once it is compacted.
    pub(crate) fn fresh_and_compacted(&self, check: impl Fn(&Archive) -> Result<()>) -> Result<()> {
        let archive = self.archive()?;
        check(&archive).context("fresh")?;
        archive.compact(2)?;
        check(&archive).context("compacted")
    }
}

/// The GTID of the commit that led to this moment.
pub(crate) fn gtid(moment: &Moment) -> Result<String> {
    Ok(moment.gtids.as_ref().context("no GTIDs")?.replace(":1-", ":"))
}

/// The moment's time in UTC, with no offset.
pub(crate) fn time(moment: &Moment) -> Result<&str> {
    moment.time.as_deref().and_then(|time| time.strip_suffix("+00:00")).context("no time")
}

/// Runs the queries in database `shop`, and holds each to its rows: cells joined by spaces, rows by commas.
pub(crate) fn assert_rows(archive: &Archive, expectations: &[(String, &str)]) -> Result<()> {
    let script: String = expectations.iter().map(|(query, _)| format!("{query};\nSELECT 'end';\n")).collect();
    let output = archive.sql_command()?.args(["-N", "--database=shop"]).feed(script.as_bytes())?.success()?;
    let output = String::from_utf8(output.stdout)?;
    let answers: Vec<&str> = output.split_terminator("end\n").collect();
    ensure!(answers.len() == expectations.len(), "{} answers to:\n{script}", answers.len());
    for ((query, expected), answer) in expectations.iter().zip(answers) {
        let actual = answer.replace('\t', " ").lines().collect::<Vec<_>>().join(", ");
        ensure!(actual == *expected, "{query}\n  gave:     {actual}\n  expected: {expected}");
    }
    Ok(())
}
