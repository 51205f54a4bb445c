//! Finding an accident, undoing it, and restoring what it took.

mod bin;
mod find;
mod properties;
mod reach;
mod restore;
mod runbook;
mod sakila;
mod undo;

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use rowback_tests::{Archive, Flavor, Install, Outcome, Run, Server, Settings, Tool};

/// A server, and an archive that is brought up to it on request.
struct Site<'a> {
    server: &'a Server,
    archive: Archive,
}

impl<'a> Site<'a> {
    /// The archive knows what `script` makes only from its snapshot.
    fn of(server: &'a Server, script: &str) -> Result<Self> {
        server.run(script)?;
        server.rotate()?;
        let site = Self { server, archive: Archive::new()? };
        site.archive.follow_once(&server.url(), &["--no-reach-back"])?.success().map(|_| site)
    }

    /// Runs a script and archives it. Gives the GTID of its last transaction.
    fn play(&self, script: &str) -> Result<String> {
        self.server.run(script)?;
        self.catch_up()?;
        last_gtid(self.server)
    }

    fn catch_up(&self) -> Result<()> {
        self.archive.follow_once(&self.server.url(), &["--no-reach-back"])?.success().map(drop)
    }

    fn run(&self, words: &[&str]) -> Result<Outcome> {
        self.archive.command(words[0])?.args(&words[1..]).outcome()
    }

    /// A command that writes to the server.
    fn write(&self, words: &[&str]) -> Result<Outcome> {
        self.write_to(self.server, words)
    }

    fn write_to(&self, target: &Server, words: &[&str]) -> Result<Outcome> {
        let apply: &[&str] = if words[0] == "undo" { &["--apply"] } else { &[] };
        self.run(&[words, apply, &["--target", &target.url(), "--yes"]].concat())
    }

    /// The fields of one column of `rowback log`.
    fn log(&self, column: &str, flags: &[&str]) -> Result<Vec<String>> {
        let text = self.run(&[&["log"], flags].concat())?.success()?.text();
        let mut rows = text.lines().map(|line| Vec::from_iter(line.split('\t')));
        let Some(header) = rows.next() else { return Ok(Vec::new()) };
        let at =
            header.iter().position(|name| *name == column).with_context(|| format!("no {column} in {header:?}"))?;
        Ok(rows.map(|row| row[at].to_owned()).collect())
    }

    fn text(&self, sql: &str) -> Result<String> {
        Ok(self.server.run(sql)?.text().replace('\t', " ").replace('\n', ", "))
    }
}

fn last_gtid(server: &Server) -> Result<String> {
    let gtids = server.gtids()?.context("no GTIDs")?;
    Ok(gtids.replace(":1-", ":"))
}

/// The first selected server, and MariaDB.
fn on_both_kinds(test: impl Fn(&Install, &Server) -> Result<()>) -> Result<()> {
    let installs = Install::selected()?;
    for (_, install) in installs.iter().enumerate().filter(|(index, it)| *index == 0 || it.flavor == Flavor::Mariadb) {
        let server = Server::start_with(install, &Settings::default())?;
        server.run(match install.flavor {
            Flavor::Mariadb => "SET GLOBAL binlog_annotate_row_events = ON",
            _ => "SET GLOBAL binlog_rows_query_log_events = ON",
        })?;
        test(install, &server).with_context(|| format!("on {}", install.flavor.name()))?;
    }
    Ok(())
}

/// The lines of a dump of every row and definition, in no order, without the next AUTO_INCREMENT values.
fn contents(server: &Server) -> Result<BTreeMap<String, usize>> {
    let mut dump = server.connect(Tool::Dump);
    dump.args(["--skip-comments", "--skip-extended-insert", "--hex-blob", "--routines", "--skip-lock-tables"]);
    dump.args((server.flavor() != Flavor::Mariadb).then_some("--set-gtid-purged=OFF"));
    let mut lines = BTreeMap::new();
    for line in dump.arg("--databases").args(server.databases()?).succeed()?.text().lines() {
        let words = line.split(' ').filter(|word| !word.starts_with("AUTO_INCREMENT="));
        // A restored routine or view is made in the session's character set.
        if !line.starts_with("/*!50003 SET ") && !line.starts_with("/*!50001 SET ") {
            *lines.entry(Vec::from_iter(words).join(" ").trim_end_matches(',').to_owned()).or_default() += 1;
        }
    }
    Ok(lines)
}

fn assert_holds(server: &Server, truth: &BTreeMap<String, usize>) -> Result<()> {
    let found = contents(server)?;
    let beyond = |one: &BTreeMap<String, usize>, other: &BTreeMap<_, _>| {
        let lines = one.iter().filter(|(line, count)| other.get(*line) != Some(*count));
        String::from_iter(lines.take(5).map(|(line, count)| format!("\n  {count} x {line:.400}")))
    };
    ensure!(found == *truth, "the server has{}\nin place of{}", beyond(&found, truth), beyond(truth, &found));
    Ok(())
}
