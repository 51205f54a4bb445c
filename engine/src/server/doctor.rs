//! Whether a server's settings and a user's grants let a follower be exact, and how to mend them.

use std::collections::HashMap;

use itertools::Itertools;
use mysql_async::{Opts, Row};
use rowback_formats::ddl::quote_identifier;
use rowback_formats::{Flavor, parse_version};
use serde::Serialize;

use super::log::{status_statement, text};
use super::replica::DENIED;
use super::{LogStream, ReplicaStatus, Session, has_global_grant};
use crate::stop::Stop;
use crate::{Error, Result};

/// A shorter expiry leaves no time to notice a follower that is down.
const MIN_EXPIRY_SECONDS: u64 = 24 * 3600;
/// The checks whose failure means that changes go unlogged.
const SILENCING: [&str; 4] = ["log_bin", "log filters", "log_replica_updates", "log_slave_updates"];
const SECONDS_PER_DAY: f64 = 86_400.0;

/// The outcome of one check.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// A setting's or a privilege's name.
    pub check: &'static str,
    pub verdict: Verdict,
    pub found: String,
    /// What it costs, unless all is well.
    pub consequence: Option<&'static str>,
    /// Statements to run. What needs the server's option file is an SQL comment.
    pub mend: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Ok,
    /// A follower is exact, but knows less or is less safe.
    Advice,
    /// A follower cannot be exact, and does not start.
    Fatal,
}

struct Examination<'a> {
    session: &'a mut Session,
    variables: HashMap<String, String>,
    flavor: Flavor,
    version: u32,
    findings: Vec<Finding>,
}

/// Only reads.
pub fn examine(options: &Opts) -> Result<Vec<Finding>> {
    findings(&mut Session::connect(options, &Stop::default())?.impatient(), options)
}

/// Gives the advice, unless there is worse.
pub(crate) fn require_followable(session: &Session, findings: Vec<Finding>) -> Result<Vec<Finding>> {
    let describe = |finding: &Finding| {
        let Finding { check, found, consequence, mend, .. } = finding;
        format!(
            "\n  cause: {check} is {found}: {}\n  try:   {}",
            consequence.unwrap_or_default(),
            mend.join("\n         ")
        )
    };
    match findings.iter().filter(|finding| finding.verdict == Verdict::Fatal).map(describe).join("") {
        faults if faults.is_empty() => Ok(findings.into_iter().filter(|it| it.verdict == Verdict::Advice).collect()),
        faults => Err(Error::Input(format!("{} cannot be followed exactly{faults}", session.label()))),
    }
}

/// How the server is changing rows with no trace in its log, if it is.
pub(crate) fn lapse(findings: &[Finding]) -> Option<String> {
    let is_silent = |it: &&Finding| it.verdict == Verdict::Fatal && SILENCING.contains(&it.check);
    findings.iter().find(is_silent).map(|it| format!("for a while the server's {} was {}", it.check, it.found))
}

/// `None` if the server keeps its logs for ever.
pub(crate) fn log_expiry_seconds(session: &mut Session) -> Result<Option<u64>> {
    Ok(expiry_seconds(&variables(session)?))
}

pub(crate) fn findings(session: &mut Session, options: &Opts) -> Result<Vec<Finding>> {
    let variables = variables(session)?;
    let version = variables.get("version").cloned().unwrap_or_default();
    let (flavor, version) = (Flavor::of(&version), parse_version(&version).unwrap_or_default());
    let mut examination = Examination { session, variables, flavor, version, findings: Vec::new() };
    examination.check_settings();
    examination.check_expiry();
    examination.check_access(options)?;
    Ok(examination.findings)
}

fn variables(session: &mut Session) -> Result<HashMap<String, String>> {
    let rows: Vec<Row> = session.query("SHOW GLOBAL VARIABLES")?;
    Ok(rows.iter().map(|row| (text(row, 0), text(row, 1))).collect())
}

fn expiry_seconds(variables: &HashMap<String, String>) -> Option<u64> {
    let number = |name: &str| variables.get(name).and_then(|value| value.parse::<f64>().ok()).filter(|it| *it > 0.0);
    let seconds =
        number("binlog_expire_logs_seconds").or(number("expire_logs_days").map(|days| days * SECONDS_PER_DAY));
    seconds
        .filter(|_| variables.get("binlog_expire_logs_auto_purge").is_none_or(|purges| purges == "ON"))
        .map(|it| it as u64)
}

impl Examination<'_> {
    fn check_settings(&mut self) {
        use Verdict::{Advice, Fatal};
        self.expect_at_start("log_bin", Fatal, "there is no log to follow", &["log_bin", "server_id = 1"]);
        if self.is_set_to("server_id", "0") {
            let mend = vec![self.set_statement("server_id", "1")];
            self.note("server_id", "0", Some((Fatal, "the server takes no replicas", mend)));
        }
        if self.flavor == Flavor::MariaDb && self.is_set_to("server_id", "1") {
            let consequence = "another MariaDB with the default id would pass for this one after a reset";
            let mend = vec!["-- give each server its own server_id in its option file".into()];
            self.note("server_id", "1", Some((Advice, consequence, mend)));
        }
        self.expect(
            "binlog_format",
            "ROW",
            Fatal,
            "statements that are logged as text do not say which rows they changed",
        );
        self.expect(
            "binlog_row_image",
            "FULL",
            Advice,
            "the follower must keep a copy of each table to complete its rows",
        );
        self.expect(
            "binlog_row_metadata",
            "FULL",
            Advice,
            "logged rows cannot be checked against their columns' names",
        );
        for name in ["binlog_rows_query_log_events", "binlog_annotate_row_events"] {
            self.expect(name, "ON", Advice, "the history does not show the SQL text that changed a row");
        }
        let gtids = ["gtid_mode = ON", "enforce_gtid_consistency = ON"];
        self.expect_at_start("gtid_mode", Advice, "a failover cannot be followed", &gtids);
        self.expect(
            "sync_binlog",
            "1",
            Advice,
            "a crash of the server's machine can take back commits that were archived",
        );
    }

    fn check_expiry(&mut self) {
        let seconds = expiry_seconds(&self.variables);
        let mend = match self.variables.contains_key("binlog_expire_logs_seconds") {
            true => self.set_statement("binlog_expire_logs_seconds", "604800"),
            false => self.set_statement("expire_logs_days", "7"),
        };
        let fault = seconds.filter(|seconds| *seconds < MIN_EXPIRY_SECONDS);
        let fault = fault.map(|_| (Verdict::Advice, "a follower that is down for longer misses commits", vec![mend]));
        self.note("log expiry", seconds.map_or("never".into(), |seconds| format!("{seconds} seconds")), fault);
    }

    /// Privileges are tried out where they can be, as roles and their names differ among servers.
    fn check_access(&mut self, options: &Opts) -> Result<()> {
        use Verdict::{Advice, Fatal};
        let grants: Vec<String> = self.session.query("SHOW GRANTS")?;
        let reads_any = grants.iter().any(|grant| grant.contains("SELECT") || grant.contains("ALL PRIVILEGES"));
        let reads_all = has_global_grant(self.session, "SELECT")?;
        let verdict = if reads_any { Advice } else { Fatal };
        self.expect_grant("SELECT", reads_all, verdict, "tables that this user may not read have no snapshot")?;
        let status = unless_denied(self.session.query::<Row>(status_statement(self.flavor, self.version)))?;
        self.expect_grant("REPLICATION CLIENT", status.is_some(), Fatal, "the log's position cannot be read")?;
        if self.is_set_to("log_bin", "ON") && !self.is_set_to("server_id", "0") {
            let streams = unless_denied(LogStream::header(options, ""))?.is_some();
            self.expect_grant("REPLICATION SLAVE", streams, Fatal, "the log cannot be read")?;
        }
        for (privilege, consequence) in [
            ("SHOW VIEW", "a snapshot has no views"),
            ("TRIGGER", "a snapshot has no triggers"),
            ("EVENT", "a snapshot has no events"),
            ("LOCK TABLES", "a table with no key that is never quiet stays unknown"),
        ] {
            let is_held = has_global_grant(self.session, privilege)?;
            self.expect_grant(privilege, is_held, Advice, consequence)?;
        }
        status.map_or(Ok(()), |rows| self.check_filters(&rows))
    }

    fn check_filters(&mut self, status: &[Row]) -> Result<()> {
        let named = status.iter().flat_map(|row| [("binlog-do-db", text(row, 2)), ("binlog-ignore-db", text(row, 3))]);
        let filters =
            named.filter(|(_, names)| !names.is_empty()).map(|(option, names)| format!("{option}={names}")).join(", ");
        let mend =
            vec!["-- remove binlog-do-db and binlog-ignore-db from the server's option file, and restart it".into()];
        let fault = (!filters.is_empty()).then_some((Verdict::Fatal, "the log looks whole, and lacks changes", mend));
        self.note("log filters", if filters.is_empty() { "none".into() } else { filters }, fault);
        let channels = ReplicaStatus::read(self.session, self.flavor, self.version)?;
        let has_new_name = self.variables.contains_key("log_replica_updates");
        let name = if has_new_name { "log_replica_updates" } else { "log_slave_updates" };
        let (verdict, consequence) = match channels.is_empty() {
            true => (Verdict::Advice, "a time that it spends as a replica becomes a gap"),
            false => (Verdict::Fatal, "this replica does not log what it applies"),
        };
        self.expect_at_start(name, verdict, consequence, &[name]);
        if channels.iter().any(|channel| channel.has_filters) {
            let mend = vec!["-- follow the primary, or a replica with no replicate-* options".into()];
            self.note(
                "replication filters",
                "set",
                Some((Verdict::Advice, "this replica lacks some of its source's data", mend)),
            );
        }
        Ok(())
    }

    fn is_set_to(&self, name: &str, value: &str) -> bool {
        self.variables.get(name).is_some_and(|found| found == value)
    }

    /// Passes over a setting that this server does not have.
    fn expect(&mut self, name: &'static str, wanted: &str, verdict: Verdict, consequence: &'static str) {
        if let Some(found) = self.variables.get(name).cloned() {
            let fault = (found != wanted).then(|| (verdict, consequence, vec![self.set_statement(name, wanted)]));
            self.note(name, found, fault);
        }
    }

    /// For a setting that must be ON, and takes a restart.
    fn expect_at_start(&mut self, name: &'static str, verdict: Verdict, consequence: &'static str, options: &[&str]) {
        if let Some(found) = self.variables.get(name).cloned() {
            let mend = format!("-- add to the server's option file, and restart it: {}", options.join(", "));
            let fault = (found != "ON").then(|| (verdict, consequence, vec![mend]));
            self.note(name, found, fault);
        }
    }

    fn expect_grant(
        &mut self,
        privilege: &'static str,
        is_held: bool,
        verdict: Verdict,
        consequence: &'static str,
    ) -> Result<()> {
        let account: String = self.session.query_one("SELECT CURRENT_USER()")?;
        let (user, host) = account.rsplit_once('@').unwrap_or((&account, "%"));
        let mend = format!("GRANT {privilege} ON *.* TO {}@{};", quote_identifier(user), quote_identifier(host));
        let fault = (!is_held).then(|| (verdict, consequence, vec![mend]));
        self.note(privilege, if is_held { "granted" } else { "not granted" }, fault);
        Ok(())
    }

    fn set_statement(&self, name: &str, value: &str) -> String {
        match self.flavor.is_mysql_8(self.version) {
            true => format!("SET PERSIST {name} = {value};"),
            false => format!("SET GLOBAL {name} = {value}; -- and in the server's option file"),
        }
    }

    fn note(
        &mut self,
        check: &'static str,
        found: impl Into<String>,
        fault: Option<(Verdict, &'static str, Vec<String>)>,
    ) {
        let (verdict, consequence, mend) = fault
            .map_or((Verdict::Ok, None, Vec::new()), |(verdict, consequence, mend)| (verdict, Some(consequence), mend));
        self.findings.push(Finding { check, verdict, found: found.into(), consequence, mend });
    }
}

fn unless_denied<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.server_code() == Some(DENIED) => Ok(None),
        outcome => outcome.map(Some),
    }
}
