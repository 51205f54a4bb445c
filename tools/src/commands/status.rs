//! `rowback status`.

mod time_line;

use std::collections::BTreeMap;
use std::time::{Duration, UNIX_EPOCH};

use bytesize::ByteSize;
use clap::Args;
use indicatif::HumanDuration;
use rowback::Flavor;
use rowback::{
    Coverage, CoverageState, Error, FollowerStatus, MergeStatus, Point, Result, Rowback, ShardStatus, SourceStatus,
    TableStatus,
};

use self::time_line::TimeLine;
use crate::arguments::{ReportFormat, TableFlags};
use crate::examples;
use crate::terminal::{self, count};

/// How many groups of tables, and how many tables of each, are shown unless `--all` is given.
const SHOWN: usize = 10;

const EXAMPLES: &str = "\
rowback status
# For a monitor
rowback status --check --max-lag 60s";

#[derive(Args)]
#[command(after_help = examples::help(EXAMPLES))]
pub(crate) struct Status {
    #[command(flatten)]
    tables: TableFlags,
    /// List every table, however many there are
    #[arg(long)]
    all: bool,
    /// Exit with status 1 unless every table is known exactly at the latest point
    #[arg(long)]
    check: bool,
    /// With --check, also fail if the archive is further behind than this, such as 90s [default: 15m, for a source that has been followed]
    #[arg(long, value_name = "AGE", requires = "check", value_parser = humantime::parse_duration)]
    max_lag: Option<Duration>,
    /// How to print the report
    #[arg(long, value_enum, default_value_t)]
    format: ReportFormat,
}

impl Status {
    pub(crate) async fn run(self, rowback: Rowback) -> Result<()> {
        let mut status = rowback.status().await?;
        if !(self.tables.table.is_empty() && self.tables.exclude_table.is_empty()) {
            status.retain_tables(&self.tables.filter()?);
            if status.sources.iter().all(|source| source.tables.is_empty()) {
                return Err(Error::Failed("no table in the archive matches".into()));
            }
        }
        let shown = if self.all { usize::MAX } else { SHOWN };
        let printed = terminal::report(&status, self.format, |status| {
            let sources = status.sources.iter().map(|source| describe_source(source, shown).join("\n"));
            format!("Archive {}\n\n{}", status.archive, Vec::from_iter(sources).join("\n\n"))
        });
        // The check's verdict stands even if nobody read the report.
        match status.problems(self.max_lag) {
            problems if self.check && !problems.is_empty() => Err(Error::Failed(problems.join("\n       "))),
            _ => printed,
        }
    }
}

fn describe_source(source: &SourceStatus, shown: usize) -> Vec<String> {
    let mut lines = vec![format!("Source {} ({})", source.name, server(source))];
    let mut add = |label: &str, text: String| lines.push(format!("  {label:<11}{text}"));
    add(
        "latest",
        if source.merge.is_some() && source.logs.is_empty() { "none yet".into() } else { source.latest.to_string() },
    );
    if let Some(MergeStatus { routes, shards, waiting }) = &source.merge {
        waiting.iter().for_each(|why| add("held up", why.clone()));
        shards.iter().for_each(|shard| add("shard", describe_shard(shard)));
        routes.iter().for_each(|route| add("route", route.clone()));
    }
    if let Some(lag) = rowback::Status::lag(source) {
        add("behind", HumanDuration(lag).to_string());
    }
    source.logs.iter().for_each(|log| add("log", interval(&log.from, &log.to)));
    source.gaps.iter().for_each(|gap| add("gap", gap.clone()));
    if let Some(follower) = &source.follower {
        add("follower", describe_follower(follower));
    }
    if let Some(margin) = rowback::Status::purge_margin(source) {
        let when = if margin.is_zero() { "by now".into() } else { format!("in {}", HumanDuration(margin)) };
        add("purge", format!("the server may purge a log that is not stored {when}"));
    }
    if !source.gtids.is_empty() {
        source.follower.iter().for_each(|follower| add("retrieved", follower.retrieved_gtids.to_string()));
        add("archived", source.gtids.to_string());
    }
    describe_syncpoints(&source.tables).into_iter().for_each(|text| add("verified", text));
    let [commits, raw] = [source.commit_log_bytes, source.raw_log_bytes].map(ByteSize);
    let tables = if source.merge.is_none() { total(&Vec::from_iter(&source.tables)) + ", " } else { String::new() };
    add("size", format!("{tables}commit log {commits}, raw log {raw}"));
    let line = TimeLine::of(source).filter(|_| source.merge.is_none());
    lines.extend(line.iter().flat_map(TimeLine::heading));

    let groups = group_by_coverage(&source.tables);
    for (coverage, tables) in groups.iter().take(shown) {
        lines.push(format!("\n  {}", total(tables)));
        lines.extend(line.iter().map(|line| line.draw(&tables[0].coverage)));
        lines.extend(coverage.iter().cloned());
        lines.extend(list_tables(tables, shown));
    }
    let hidden: Vec<_> = groups.iter().skip(shown).flat_map(|(_, tables)| tables).copied().collect();
    if !hidden.is_empty() {
        lines.push(format!("\n  and {}, which --all or --table shows", total(&hidden)));
    }
    lines
}

fn describe_shard(ShardStatus { name, merged, known_until_micros, is_followed }: &ShardStatus) -> String {
    let merged = merged.as_ref().map_or("has not joined yet".into(), |place| format!("merged up to {place}"));
    let silence = known_until_micros
        .map_or("never heard from".into(), |micros| format!("last heard {} ago", HumanDuration(age(micros))));
    if *is_followed { format!("{name}: {merged}") } else { format!("{name}: {merged}; not followed, {silence}") }
}

/// By the oldest of the tables' newest syncpoints.
fn describe_syncpoints(tables: &[TableStatus]) -> Option<String> {
    let live = tables.iter().filter(|table| !table.dropped);
    let proven = live.clone().filter_map(|table| table.syncpoint.as_ref().filter(|it| it.verified_micros.is_some()));
    let oldest = proven.clone().min_by_key(|syncpoint| syncpoint.verified_micros)?;
    let (proven, all, age) = (proven.count(), count(live.count() as u64, "table"), age(oldest.verified_micros?));
    Some(format!("{proven} of {all}, within the last {}; at {} or later", HumanDuration(age), oldest.point))
}

fn age(micros: i64) -> Duration {
    (UNIX_EPOCH + Duration::from_micros(micros.unsigned_abs())).elapsed().unwrap_or_default()
}

fn describe_follower(follower: &FollowerStatus) -> String {
    let state = if follower.is_running {
        "running".into()
    } else {
        format!("not running; last heard {} ago", HumanDuration(age(follower.written_micros)))
    };
    follower
        .server_position
        .as_ref()
        .map_or(state.clone(), |position| format!("{state}; it saw the server at {position}"))
}

/// Tables with the same story are told once. Those with trouble come first, then the larger groups.
fn group_by_coverage(tables: &[TableStatus]) -> Vec<(Vec<String>, Vec<&TableStatus>)> {
    let mut groups = BTreeMap::<Vec<String>, Vec<&TableStatus>>::new();
    for table in tables {
        let barrier = table.barrier.iter().map(|cause| format!("    {:<9}{cause}", "stops at"));
        groups
            .entry(barrier.chain(table.coverage.iter().flat_map(describe_coverage)).collect())
            .or_default()
            .push(table);
    }
    let is_exact = |coverage: &Coverage| coverage.state == CoverageState::Exact;
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|(_, tables)| {
        let coverage = &tables[0].coverage;
        (coverage.last().is_some_and(is_exact), coverage.iter().all(is_exact), std::cmp::Reverse(tables.len()))
    });
    groups
}

fn describe_coverage(coverage: &Coverage) -> impl Iterator<Item = String> {
    let line = format!("    {:<9}{}", coverage.state.to_string(), interval(&coverage.from, &coverage.to));
    std::iter::once(line).chain(coverage.cause.iter().map(|cause| format!("{:13}{cause}", "")))
}

/// The largest, if not all are shown.
fn list_tables(tables: &[&TableStatus], shown: usize) -> Vec<String> {
    let mut tables = tables.to_vec();
    tables.sort_by_key(|table| std::cmp::Reverse(table.size_bytes));
    let hidden = tables.split_off(shown.min(tables.len()));
    tables.sort_by_key(|table| &table.name);
    let width = tables.iter().map(|table| table.name.to_string().chars().count()).max().unwrap_or(0);
    let describe = |table: &&TableStatus| {
        let (name, size) = (table.name.to_string(), ByteSize(table.size_bytes).to_string());
        let dropped = if table.dropped { "  dropped" } else { "" };
        let runs = if table.runs > 0 { format!("  {} to compact", count(table.runs, "run")) } else { String::new() };
        format!("      {name:<width$}  {size:>10}{dropped}{runs}")
    };
    let rest = (!hidden.is_empty()).then(|| format!("      and {}, which --all or --table shows", total(&hidden)));
    tables.iter().map(describe).chain(rest).collect()
}

fn total(tables: &[&TableStatus]) -> String {
    let size = ByteSize(tables.iter().map(|table| table.size_bytes).sum());
    format!("{} ({size})", count(tables.len() as u64, "table"))
}

/// Without GTIDs, which would double the length of the line.
fn interval(from: &Point, to: &Point) -> String {
    let [from, to] = [from, to].map(|point| Point { gtid: None, ..point.clone() });
    if from == to { from.to_string() } else { format!("{from} to {to}") }
}

fn server(source: &SourceStatus) -> String {
    let flavor = match source.flavor {
        Flavor::MySql => "MySQL",
        Flavor::MariaDb => "MariaDB",
    };
    match source.server_version {
        0 => flavor.into(),
        version => format!("{flavor} {}.{}.{}", version / 10_000, version / 100 % 100, version % 100),
    }
}
