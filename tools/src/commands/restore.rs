//! `rowback restore`.

use std::time::Duration;

use bytesize::ByteSize;
use clap::Args;
use rowback::{
    Existing, PointSpec, RestoreAction, RestoreEstimate, RestoreOptions, RestoreReport, RestoredTable, Result, Rowback,
    ServerOptions,
};

use super::connection::ConnectionFlags;
use super::writing::{ConsentFlags, WriteFlags};
use crate::arguments::{ClusterFlags, PointFlags, TableFlags};
use crate::examples;
use crate::progress::Watch;
use crate::terminal::{self, count};

/// How many tables the question lists, besides all that are in use.
const LISTED: usize = 40;

const EXAMPLES: &str = "\
# A table as it was before a statement, beside the present one
rowback restore --before binlog.000042:1234/1 --table shop.orders --rename shop=shop_before --target mysql://root@db
# Seed a replica
rowback restore --target mysql://root@replica --set-gtid-purged";

#[derive(Args)]
#[command(after_help = examples::help(EXAMPLES))]
pub(crate) struct Restore {
    #[command(flatten)]
    point: PointFlags,
    #[command(flatten)]
    tables: TableFlags,
    /// Only the rows that meet a SQL condition, in all tables or in those named; repeats
    #[arg(long = "where", value_name = "[DB.NAME:] EXPRESSION")]
    conditions: Vec<String>,
    /// Make these tables usable before the others are begun; takes *, and repeats
    #[arg(long, value_name = "DB.NAME")]
    first: Vec<String>,
    /// Give the server the GTIDs of that point, so that it can catch up as a replica
    #[arg(long)]
    set_gtid_purged: bool,
    #[command(flatten)]
    cluster: ClusterFlags,
    #[command(flatten)]
    target: TargetFlags,
}

/// Where tables go, and what becomes of those that are there.
#[derive(Args)]
pub(super) struct TargetFlags {
    /// The server to write to, as mysql://user:password@host:port; or NAME=URL for each shard
    #[arg(long, value_name = "[NAME=]URL", required = true)]
    target: Vec<String>,
    /// Restore a database or a table under another name; repeats
    #[arg(long, value_name = "OLD=NEW")]
    pub(super) rename: Vec<String>,
    /// Give what is renamed its triggers, routines and events too
    #[arg(long, requires = "rename")]
    with_programs: bool,
    /// Put restored tables in the place of those that are there
    #[arg(long, conflicts_with = "merge")]
    replace: bool,
    /// Insert or update the rows of tables that are there, by key
    #[arg(long)]
    merge: bool,
    /// Keep the restore out of the server's binlog
    #[arg(long)]
    skip_binlog: bool,
    /// How many connections load rows [default: twice the cores; on a cluster, at most 32]
    #[arg(long, value_name = "N")]
    connections: Option<usize>,
    #[command(flatten)]
    writing: WriteFlags,
    #[command(flatten)]
    consent: ConsentFlags,
    #[command(flatten)]
    connection: ConnectionFlags,
}

impl Restore {
    pub(crate) async fn run(self, rowback: Rowback) -> Result<()> {
        let mut options = RestoreOptions::new(self.target.server()?);
        options.as_of = self.point.read(&rowback).await?.unwrap_or(PointSpec::Latest);
        (options.tables, options.exclude_tables) = (self.tables.table, self.tables.exclude_table);
        (options.conditions, options.first, options.set_gtid_purged) =
            (self.conditions, self.first, self.set_gtid_purged);
        self.target.restore(self.cluster.apply(rowback).await?, options, Existing::Merge).await
    }
}

impl TargetFlags {
    pub(super) fn server(&self) -> Result<ServerOptions> {
        Ok(self.connection.to_shards(&self.target)?.0)
    }

    /// `merging` is what `--merge` means.
    pub(super) async fn restore(self, rowback: Rowback, mut options: RestoreOptions, merging: Existing) -> Result<()> {
        (options.renames, options.with_programs) = (self.rename, self.with_programs);
        (options.skip_binlog, options.connections) = (self.skip_binlog, self.connections);
        options.existing = match (self.replace, self.merge) {
            (true, _) => Existing::Replace,
            (_, true) => merging,
            _ => Existing::Refuse,
        };
        self.writing.apply(&mut options.writing);
        let ((rowback, watch), (_, shards)) = (Watch::new(rowback), self.connection.to_shards(&self.target)?);
        let restores = match &shards[..] {
            [] => vec![rowback.restore(options).await?],
            shards => rowback.restore_shards(options, shards).await?,
        };
        let plans = Vec::from_iter(restores.iter().map(|restore| restore.report()));
        for plan in &plans {
            terminal::note(format_args!("as of {}", plan.point));
            terminal::notes(&plan.notes);
        }
        if !self.consent.ask_all(&plans, !shards.is_empty(), intent, "Go on?")? {
            return Ok(());
        }
        let mut reports = Vec::new();
        for restore in restores {
            reports.push(restore.run(|table| terminal::note(format_args!("{table} is ready."))).await?);
        }
        drop(watch);
        terminal::reports(&reports, !shards.is_empty(), self.consent.format, |report| {
            let gtids =
                report.gtids.as_ref().map(|gtids| format!(" The server stands at {gtids}.")).unwrap_or_default();
            let place = if shards.is_empty() { String::new() } else { format!(" on {}", report.target) };
            format!("Restored {}{place}, and checked each against the archive.{gtids}", total(report))
        })
    }
}

fn total(report: &RestoreReport) -> String {
    let rows = report.tables.iter().map(|table| table.rows).sum();
    format!("{} of {}", count(rows, "row"), count(report.tables.len() as u64, "table"))
}

fn intent(report: &RestoreReport) -> String {
    let (first, rest) = report.tables.split_at(LISTED.min(report.tables.len()));
    let listed = first.iter().chain(rest.iter().filter(|table| table.action != RestoreAction::Create));
    let describe = |RestoredTable { source, name, action, rows, .. }: &RestoredTable| {
        let origin = if source == name { String::new() } else { format!(" from {source}") };
        format!("\n  {action:<7} {name}{origin}: {}", count(*rows, "row"))
    };
    let objects =
        if report.objects > 0 { format!(", and {}", count(report.objects, "other object")) } else { String::new() };
    format!(
        "{} gets {}{objects}:{}\n{}",
        report.target,
        total(report),
        String::from_iter(listed.map(describe)),
        estimate(&report.estimate)
    )
}

fn estimate(RestoreEstimate { archive_bytes, bytes, seconds, connections, .. }: &RestoreEstimate) -> String {
    let unit = if *seconds < 600.0 { 1.0 } else { 60.0 };
    format!(
        "Estimate: {} to load, from {} in the archive, in about {} on {}.",
        ByteSize(*bytes),
        ByteSize(*archive_bytes),
        humantime::format_duration(Duration::from_secs(((seconds / unit).ceil() * unit).max(1.0) as u64)),
        count(*connections as u64, "connection")
    )
}
