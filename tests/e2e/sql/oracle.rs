//! A MySQL 8.4 and an archive of it, which are asked the same.

use std::collections::HashMap;
use std::fmt::Write;

use anyhow::{Result, ensure};
use rowback_tests::{Archive, Flavor, Install, Outcome, Run, Server, Settings, Tool, leave_out};

const END: &str = "end of the answer";
const SHOWN_DIFFERENCES: usize = 60;
/// Errors that come of the server's plan, and not of the query.
const SERVER_FAULTS: [&str; 4] = ["Duplicate entry", "Got error 124", "Query execution was interrupted", CRASH];
const CRASH: &str = "The server crashed";

/// The lines that `mysql --batch -N` prints, or an error's message.
pub(super) type Reply = Result<Vec<String>, String>;

pub(super) struct Oracle {
    pub server: Server,
    pub archive: Archive,
    database: String,
    /// The point that the archive is asked for, once the server has gone past it.
    pub past: Option<String>,
}

/// What came of many queries.
#[derive(Debug, Default)]
pub(super) struct Tally {
    pub equal: usize,
    /// Both gave an error.
    pub wrong_queries: usize,
    /// The server failed inside itself, or gave the archive's answer only on a second try.
    pub server_faults: usize,
    /// How often the archive gave each error, where the server answered.
    pub refusals: HashMap<String, usize>,
    /// Each query, and how the replies to it differ.
    pub differences: Vec<(String, String)>,
}

impl Oracle {
    /// `script` makes the database. Without MySQL 8.4 it says that `test` is left out.
    pub(super) fn of(test: &str, database: &str, script: &str) -> Result<Option<Self>> {
        Self::filled(test, database, |server| server.run(format!("SET time_zone = '+00:00'; {script}")).map(drop))
    }

    pub(super) fn filled(test: &str, database: &str, fill: impl Fn(&Server) -> Result<()>) -> Result<Option<Self>> {
        let Some(install) = Install::selected()?.iter().find(|install| install.flavor == Flavor::Mysql84).cloned()
        else {
            leave_out(test, "MySQL 8.4 is not among the servers");
            return Ok(None);
        };
        let (server, archive) = (Server::start_with(&install, &Settings::default())?, Archive::new()?);
        // The server's plan can decide a last digit, so it must not depend on when a background thread counts rows.
        server.run("SET GLOBAL innodb_stats_auto_recalc = OFF")?;
        fill(&server)?;
        let analyses = server.run(format!(
            "SELECT CONCAT('ANALYZE LOCAL TABLE `', table_schema, '`.`', table_name, '`;') FROM information_schema.tables
             WHERE table_schema = '{database}' AND table_type = 'BASE TABLE'"
        ))?;
        server.run(analyses.stdout)?;
        server.rotate()?;
        archive.follow_once(&server.url(), &["--no-reach-back"])?.success()?;
        Ok(Some(Self { server, archive, database: database.into(), past: None }))
    }

    /// Changes the server and archives that. From then on the archive is asked as of before.
    pub(super) fn move_on(&mut self, script: &str) -> Result<()> {
        self.past = Some(self.server.position()?.to_string());
        self.server.run(format!("USE {}; {script}", self.database))?;
        self.archive.follow_once(&self.server.url(), &["--no-reach-back"])?.success().map(drop)
    }

    /// One session runs all of them.
    pub(super) fn server_replies(&self, queries: &[String]) -> Result<Vec<Reply>> {
        let outcome = self.ask_server(queries)?;
        all_replies(queries, &outcome, server_error)
    }

    /// For queries that set nothing. A few end the server, which is then started again and given `setup` once more.
    pub(super) fn server_replies_through_crashes(&mut self, setup: &str, queries: &[String]) -> Result<Vec<Reply>> {
        let mut all = Vec::new();
        loop {
            self.server.run(setup)?;
            all.extend(replies(&self.ask_server(&queries[all.len()..])?, server_error));
            if all.len() == queries.len() {
                return Ok(all);
            }
            all.push(Err(CRASH.into()));
            self.server.kill().and_then(|()| self.server.start_again())?;
        }
    }

    fn ask_server(&self, queries: &[String]) -> Result<Outcome> {
        let mut client = self.server.connect(Tool::Client);
        client.args(["--batch", "--force", "-N", "--init-command=SET time_zone = '+00:00'", &self.database]);
        client.feed(script(queries).as_bytes())
    }

    pub(super) fn archive_replies(&self, queries: &[String]) -> Result<Vec<Reply>> {
        let mut client = self.archive.sql_command()?;
        client.args(["--force", "-N", "--database", &self.database]);
        let outcome =
            client.args(self.past.iter().flat_map(|point| ["--as-of", point])).feed(script(queries).as_bytes())?;
        all_replies(queries, &outcome, |line| {
            let (number, message) = line.strip_prefix("error in statement ")?.split_once(": ")?;
            Some((number.parse().ok()?, message))
        })
    }

    /// `settle` evens out what the two may differ in, such as the order of rows.
    pub(super) fn compare(&self, queries: &[String], settle: impl Fn(&str, &mut [String])) -> Result<Tally> {
        self.compare_with(self.server_replies(queries)?, queries, settle)
    }

    /// The same, with the server's replies given.
    pub(super) fn compare_with(
        &self,
        truths: Vec<Reply>,
        queries: &[String],
        settle: impl Fn(&str, &mut [String]),
    ) -> Result<Tally> {
        let (found, mut tally) = (self.archive_replies(queries)?, Tally::default());
        for ((query, mut truth), mut reply) in queries.iter().zip(truths).zip(found) {
            [&mut truth, &mut reply].into_iter().flatten().for_each(|rows| settle(query, rows));
            match (&truth, &reply) {
                (Err(_), Err(_)) => tally.wrong_queries += 1,
                (Err(error), Ok(_)) if SERVER_FAULTS.iter().any(|fault| error.starts_with(fault)) => {
                    tally.server_faults += 1;
                }
                // SQL leaves open whether an operand that cannot change a condition is computed.
                (Err(error), Ok(_)) if error.contains("value is out of range") && has_junction(query) => {
                    tally.wrong_queries += 1;
                }
                (Ok(_), Err(refusal)) => *tally.refusals.entry(refusal.clone()).or_default() += 1,
                _ if truth == reply => tally.equal += 1,
                _ => tally.differences.push((query.clone(), difference(query, &truth, &reply))),
            }
        }
        Ok(tally)
    }
}

impl Tally {
    /// Prints the counts, and requires no difference and that so many percent of the server's answers were matched.
    pub(super) fn require(self, percent: usize) -> Result<()> {
        let (refused, mut refusals) = (self.refusals.values().sum::<usize>(), Vec::from_iter(self.refusals));
        refusals.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        let (equal, differences) = (self.equal, self.differences.len());
        let Self { wrong_queries, server_faults, .. } = self;
        println!(
            "{equal} equal, {refused} refused, {wrong_queries} wrong for both, {server_faults} faults of the server, \
             {differences} different"
        );
        refusals.iter().take(SHOWN_DIFFERENCES).for_each(|(message, count)| println!("{count:6} {message:.150}"));
        let shown = self.differences.into_iter().take(SHOWN_DIFFERENCES).map(|(_, how)| how + "\n");
        ensure!(differences == 0, "{}", String::from_iter(shown));
        ensure!(equal * 100 >= (equal + refused) * percent, "too many queries were refused");
        Ok(())
    }
}

fn has_junction(query: &str) -> bool {
    let tested = query.split(" FROM t WHERE id BETWEEN").next().unwrap_or(query);
    [" AND ", " OR "].iter().any(|word| tested.contains(word))
}

/// The query, and the first row in which the replies differ.
pub(super) fn difference(query: &str, truth: &Reply, reply: &Reply) -> String {
    let [left, right] = [truth, reply].map(|reply| reply.as_deref().unwrap_or_default());
    let row = left.iter().zip(right).take_while(|(left, right)| left == right).count();
    let [truth, reply] = [truth, reply].map(|reply| match reply {
        Ok(rows) => rows.get(row).map_or("no such row".into(), |row| format!("{row:.200}")),
        Err(message) => format!("error: {message:.200}"),
    });
    format!("{query}\n  row {}: {truth}\n  found: {reply}", row + 1)
}

/// A line for each statement, so that lines and statements have the same numbers.
fn script(queries: &[String]) -> String {
    queries.iter().fold(String::new(), |mut script, query| {
        let _ = writeln!(script, "{};\nSELECT '{END}';", query.trim_end_matches(';').replace('\n', " "));
        script
    })
}

/// Reads a statement's number and a message from a line of standard error.
type ErrorReader = fn(&str) -> Option<(usize, &str)>;

fn server_error(line: &str) -> Option<(usize, &str)> {
    let (line_number, message) = line.split_once(" at line ")?.1.split_once(": ")?;
    Some((line_number.parse().ok()?, message))
}

fn all_replies(queries: &[String], outcome: &Outcome, error: ErrorReader) -> Result<Vec<Reply>> {
    let all = replies(outcome, error);
    ensure!(all.len() == queries.len(), "no answer to {:?}:\n{:.999}", queries.get(all.len()), outcome.stderr);
    Ok(all)
}

/// As far as they are whole.
fn replies(outcome: &Outcome, error: ErrorReader) -> Vec<Reply> {
    let errors: HashMap<_, _> = outcome.stderr.lines().filter_map(error).collect();
    let escaped = |chunk: std::str::Utf8Chunk<'_>| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii());
    let text = String::from_iter(outcome.stdout.utf8_chunks().map(escaped));
    let end = format!("{END}\n");
    let answers = text.split_inclusive(&end).filter_map(|answer| answer.strip_suffix(&end));
    let reply = |(answer, number): (&str, usize)| match errors.get(&number) {
        Some(message) => Err((*message).to_owned()),
        None => Ok(answer.split_terminator('\n').map(String::from).collect()),
    };
    answers.zip((1..).step_by(2)).map(reply).collect()
}
