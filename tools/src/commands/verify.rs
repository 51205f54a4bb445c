//! `rowback verify`.

mod text;

use std::num::NonZeroU64;
use std::path::PathBuf;

use clap::Args;
use rowback::{
    Error, Extent, Monitor, Outcome, Pace, PrivateFile, Result, Rowback, ServerOptions, VerifyOptions, VerifyReport,
};
use serde::Serialize;
use tokio::task::JoinSet;

use super::connection::ConnectionFlags;
use super::service::{LogFlags, Signals};
use crate::arguments::{ReportFormat, TableFlags, parse_rate};
use crate::examples;
use crate::progress::Watch;
use crate::terminal::{self, count};

const EXAMPLES: &str = "\
rowback verify --source mysql://rowback@db
rowback verify --source mysql://rowback@db --replica mysql://rowback@replica --fix-sql fix.sql";

#[derive(Args)]
#[command(after_help = examples::help(EXAMPLES))]
pub(crate) struct Verify {
    /// The archive's source, as mysql://user:password@host:port; or NAME=URL for each shard
    #[arg(long, value_name = "[NAME=]URL", required = true)]
    source: Vec<String>,
    /// Compare this replica of it too, at whatever point it has reached
    #[arg(long, value_name = "URL")]
    replica: Option<String>,
    #[command(flatten)]
    tables: TableFlags,
    /// Only the rows that meet this condition, with times in UTC; repeats
    #[arg(long = "where", value_name = "[TABLE:]EXPR", allow_hyphen_values = true)]
    conditions: Vec<String>,
    /// Leave these columns out; takes *, and repeats
    #[arg(long, value_name = "[[DB.]TABLE.]COLUMN")]
    ignore_column: Vec<String>,
    /// Only the definitions
    #[arg(long, group = "extent")]
    schema_only: bool,
    /// Only the ranges of keys with logged changes since this point
    #[arg(long, value_name = "POINT", group = "extent")]
    since: Option<String>,
    /// Only a share of each table, spread over its keys and chosen anew each time [default share: 10%]
    #[arg(long, value_name = "SHARE", group = "extent", num_args = 0..=1, default_missing_value = "10%")]
    #[arg(value_parser = parse_share)]
    sample: Option<f64>,
    /// Go round for ever, from where the last such run stopped, and log what differs
    #[arg(long, conflicts_with = "fix_sql")]
    continuous: bool,
    /// How much a server is made to read each second, such as 20M [default with --continuous: 8M]
    #[arg(long, value_name = "RATE", value_parser = parse_rate)]
    max_rate: Option<NonZeroU64>,
    /// With --continuous, wait while the server runs more statements than this at once
    #[arg(long, value_name = "N", default_value_t = Pace::default().max_load)]
    max_load: u32,
    /// Write the script that repairs the replica
    #[arg(long, value_name = "FILE")]
    fix_sql: Option<PathBuf>,
    /// How to print the report
    #[arg(long, value_enum, default_value_t)]
    format: ReportFormat,
    #[command(flatten)]
    log: LogFlags,
    #[command(flatten)]
    connection: ConnectionFlags,
}

#[derive(Serialize)]
struct ShardReport<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    shard: Option<&'a String>,
    #[serde(flatten)]
    report: VerifyReport,
}

impl Verify {
    pub(crate) async fn run(self, rowback: Rowback) -> Result<()> {
        let (server, shards) = self.connection.to_shards(&self.source)?;
        if shards.len() > 1 && self.replica.is_some() {
            return Err(Error::Usage("--replica serves one --source".into()));
        }
        let (options, mut jobs) = (self.options(&rowback, server).await?, Vec::new());
        for (name, server) in &shards {
            let mut options = options.clone();
            options.server = server.clone();
            jobs.extend(rowback.verifying_shard(name, options).await?.map(|job| (Some(name), job)));
        }
        jobs.extend(shards.is_empty().then_some((None, (rowback, options))));
        if jobs.is_empty() {
            return Err(Error::Usage("none of those shards has a table that matches, so nothing is compared".into()));
        } else if self.continuous {
            return self.compare_continuously(jobs.into_iter().map(|(_, job)| job)).await;
        }
        let mut reports = Vec::new();
        for (shard, (rowback, options)) in jobs {
            reports.push(ShardReport { shard, report: self.compare(rowback, &options).await? });
        }
        let describe = |ShardReport { shard, report }: &ShardReport| {
            shard.map(|name| format!("Shard {name}\n")).unwrap_or_default() + &text::describe(report)
        };
        let printed = terminal::reports(&reports, !shards.is_empty(), self.format, describe);
        // The verdict stands even if nobody read the report. A difference counts for more than a refusal.
        let failures = reports.iter().filter_map(|it| verdict(&it.report).err());
        failures.min_by_key(|failure| matches!(failure, Error::Unknown(_))).map_or(printed, Err)
    }

    async fn compare(&self, rowback: Rowback, options: &VerifyOptions) -> Result<VerifyReport> {
        let script = self.fix_sql.as_deref().map(PrivateFile::open).transpose()?;
        let (rowback, watch) = Watch::new(rowback);
        let mut report = rowback.verify(options).await?;
        drop(watch);
        if let Some(script) = script {
            report = rowback.write_fix(report, script.emptied()?).await?;
            report.notes.extend(self.replica.is_none().then(|| "the script is empty without --replica".into()));
        }
        terminal::notes(&report.notes);
        Ok(report)
    }

    async fn compare_continuously(&self, jobs: impl Iterator<Item = (Rowback, VerifyOptions)>) -> Result<()> {
        self.log.start();
        let (pace, mut signals) = (Pace { max_load: self.max_load, ..Pace::default() }, Signals::listen()?);
        let mut endless = JoinSet::from_iter(jobs.map(|(rowback, options)| async move {
            rowback.verify_continuously(&options, pace, &Monitor::default()).await
        }));
        tokio::select! {
            Some(ended) = endless.join_next() => ended.unwrap_or_else(|error| Err(Error::Failed(error.to_string()))),
            () = signals.next() => Ok(()),
        }
    }

    async fn options(&self, rowback: &Rowback, server: ServerOptions) -> Result<VerifyOptions> {
        let mut options = VerifyOptions::new(server);
        options.replica = self.replica.clone().map(|url| self.connection.to_replica(url));
        (options.tables, options.exclude_tables) = (self.tables.table.clone(), self.tables.exclude_table.clone());
        (options.ignore_columns, options.conditions) = (self.ignore_column.clone(), self.conditions.clone());
        options.max_bytes_per_second = self.max_rate;
        options.extent = match (&self.since, self.sample) {
            (Some(point), _) => Extent::Since(rowback.point(point).await?),
            (_, Some(share)) => Extent::Sample(share),
            _ if self.schema_only => Extent::SchemaOnly,
            _ => Extent::Whole,
        };
        Ok(options)
    }
}

fn verdict(report: &VerifyReport) -> Result<()> {
    let differing = Vec::from_iter(report.servers[0].tables.iter().filter(|it| it.outcome == Outcome::Different));
    let remedy = match differing.iter().all(|table| !table.differences.is_empty() || table.cause.is_some()) {
        _ if differing.is_empty() => "--fix-sql FILE, which writes the repair for the replica's rows",
        true => "rowback follow, which reads the suspect rows from the source again",
        false => "rowback snapshot --table NAME, which takes the source's definition",
    };
    match [Outcome::Different, Outcome::NotCompared].map(|outcome| report.count(outcome)) {
        [0, 0] => Ok(()),
        [0, tables] => Err(Error::Unknown(format!("{} could not be compared", count(tables, "table")))),
        [tables, _] => {
            Err(Error::Failed(format!("found differences in {}\n  try:   {remedy}", count(tables, "table"))))
        }
    }
}

/// A number above 1 can only be a percentage.
fn parse_share(text: &str) -> Result<f64, String> {
    let number = text.trim_end_matches('%').parse::<f64>().ok();
    let share = number.map(|number| if text.ends_with('%') || number > 1.0 { number / 100.0 } else { number });
    share.filter(|share| *share > 0.0 && *share <= 1.0).ok_or_else(|| "a share is like 10% or 0.1".into())
}
