//! `rowback follow`.

mod metrics;

use std::collections::HashSet;
use std::net::SocketAddr;
use std::num::{NonZeroU32, NonZeroU64};
use std::time::Duration;

use clap::Args;
use rowback::{Error, FollowPolicy, Health, Monitor, Pace, Result, Shards, SourceOptions, VerifyOptions};
use tokio::task::JoinSet;

use super::connection::{SourceFlags, split_name};
use super::service::{LogFlags, Signals, parse_address};
use crate::arguments::{Global, ReportFormat, StoreFlags, parse_rate, parse_retention};
use crate::examples;
use crate::terminal::{self, count};

/// How long a follower that is told to stop may take. Service managers kill after about 30 seconds or more.
const LAST_WRITE: Duration = Duration::from_secs(25);
/// With this much memory each, followers have room for what the allocator holds back, which makes them faster.
const ROOMY_SHARE_BYTES: usize = 256 << 20;

const EXAMPLES: &str = "\
rowback follow --source mysql://rowback@db --archive s3://backups/shop --retain 90d --metrics 9104
# Catch up, and stop
rowback follow --source mysql://rowback@db --once
# Two servers as one database
rowback follow --shards --source a=mysql://rowback@db1 --source b=mysql://rowback@db2 --route 'shop_*.*=shop.*'";
const REMEMBERED: &str = "Only these tables; takes *, and repeats. '*.*' takes all [default: as the last follower did]";

#[derive(Args)]
#[command(after_help = examples::help(EXAMPLES), mut_arg("table", |flag| flag.help(REMEMBERED)))]
pub(crate) struct Follow {
    /// The server, as mysql://user:password@host:port; several need a NAME each
    #[arg(long, value_name = "[NAME=]URL", required = true)]
    source: Vec<String>,
    /// The sources are one logical database, whose logs are merged into one
    #[arg(long)]
    shards: bool,
    /// Merge the tables that match under one name, as in shop_*.orders_*=shop.orders or shop_*.*=shop.*; repeats
    #[arg(long, value_name = "PATTERN=DB.TABLE", requires = "shards")]
    route: Vec<String>,
    /// Delete an earlier shard's rows from the union; repeats
    #[arg(long, value_name = "NAME", requires = "shards")]
    remove_shard: Vec<String>,
    #[command(flatten)]
    tables: StoreFlags,
    /// Stop at the position that the server has after any snapshot
    #[arg(long)]
    once: bool,
    /// How long to keep history, such as 30d or 6months [default: for ever]
    #[arg(long, value_name = "AGE", value_parser = parse_retention)]
    retain: Option<Duration>,
    /// How long to keep the log's own bytes, for rowback binlog. The source remembers it [default: 7d]
    #[arg(long, value_name = "AGE", value_parser = parse_retention)]
    raw_retain: Option<Duration>,
    /// How long replaced files stay for the queries that may still be reading them [default: 1h]
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
    grace: Option<Duration>,
    /// Leave a table unknown when it stops being exact
    #[arg(long)]
    no_auto_snapshot: bool,
    /// On a first start, begin with the server's current log file, and leave out older ones
    #[arg(long)]
    no_reach_back: bool,
    /// The id to have as a replica [default: a random one]
    #[arg(long, value_name = "N")]
    server_id: Option<NonZeroU32>,
    /// Also compare the archive with the server, for ever, as verify --continuous does
    #[arg(long, alias = "continuous", conflicts_with = "once")]
    verify: bool,
    /// How much that makes the server read each second [default: --max-rate, or else 8M]
    #[arg(long, value_name = "RATE", requires = "verify", conflicts_with = "once", value_parser = parse_rate)]
    verify_rate: Option<NonZeroU64>,
    /// Serve Prometheus metrics and /healthz here; a port alone means loopback
    #[arg(long, value_name = "ADDR", value_parser = parse_address)]
    metrics: Option<SocketAddr>,
    /// The lag beyond which /healthz fails
    #[arg(long, value_name = "AGE", default_value = "60s", value_parser = humantime::parse_duration)]
    max_lag: Duration,
    #[command(flatten)]
    log: LogFlags,
    /// How to print the report at the end
    #[arg(long, value_enum, default_value_t)]
    format: ReportFormat,
    #[command(flatten)]
    access: SourceFlags,
}

impl Follow {
    pub(crate) async fn run(self, global: &Global) -> Result<()> {
        let (sources, policy) = (self.named_sources(global)?, self.policy()?);
        self.log.start();
        let jobs = sources.len() + usize::from(self.shards);
        if jobs > 1 {
            let purge_delay_millis = if global.memory / jobs < ROOMY_SHARE_BYTES { 50 } else { 1000 };
            crate::allocator::be_frugal(purge_delay_millis);
        }
        // The last is the merger's, if there is one.
        let monitors = Vec::from_iter(std::iter::repeat_with(Monitor::default).take(jobs));
        let (mut shards, mut followers) = (Shards::default(), JoinSet::new());
        stop_on_signal(monitors.clone())?;
        if let Some(address) = self.metrics {
            metrics::serve(address, monitors.clone(), self.max_lag).await?;
        }
        // A server that is away must not keep the others from being followed.
        let is_patient = sources.len() > 1 && !self.shards && !self.once;
        for ((source_name, url), monitor) in sources.into_iter().zip(monitors.clone()) {
            let own = global.for_source(source_name.clone(), monitors.len());
            let (server, policy) = (self.access.to(url), policy.clone());
            if self.verify {
                let (rowback, options, monitor) = (own.open().await?, self.verifying(&server), monitor.clone());
                let pace = Pace { is_beside_follower: true, ..Pace::default() };
                let address = server.server.clone();
                followers.spawn(async move {
                    if is_patient && !rowback.wait_for_server(&address, &monitor).await? {
                        return Ok(());
                    }
                    rowback.verify_continuously(&options, pace, &monitor).await
                });
            }
            if let Some(name) = source_name.filter(|_| self.shards) {
                shards.sources.push((name, server, monitor));
                continue;
            }
            followers.spawn(async move {
                let rowback = own.open().await?;
                if is_patient && !rowback.wait_for_server(&server.server, &monitor).await? {
                    return Ok(());
                }
                rowback.follow(server, policy, &monitor).await
            });
        }
        if let Some(monitor) = monitors.last().cloned().filter(|_| self.shards) {
            let rowback = global.open().await?;
            (shards.routes, shards.removed) = (self.route.clone(), self.remove_shard.clone());
            followers.spawn(async move { rowback.follow_shards(shards, policy, &monitor).await });
        }
        let mut outcome = Ok(());
        while let Some(ended) = followers.join_next().await {
            outcome = outcome.and(ended.unwrap_or_else(|error| Err(Error::Failed(error.to_string()))));
            monitors.iter().filter(|_| outcome.is_err()).for_each(Monitor::stop);
        }
        let healths = Vec::from_iter(monitors.iter().map(Monitor::health));
        outcome.and_then(|()| {
            terminal::report(&healths, self.format, |all| Vec::from_iter(all.iter().map(describe)).join("\n"))
        })
    }

    fn named_sources(&self, global: &Global) -> Result<Vec<(Option<String>, String)>> {
        let named = self.source.iter().map(|source| split_name(source));
        let named = Vec::from_iter(
            named.map(|(name, url)| (name.map(String::from).or(global.source_name.clone()), url.to_owned())),
        );
        let names: HashSet<_> = named.iter().filter_map(|(name, _)| name.as_ref()).collect();
        match named.len() {
            1 if !self.shards => Ok(named),
            several if names.len() < several => {
                Err(Error::Usage("shards and several sources need a name each: --source NAME=URL".into()))
            }
            _ if self.access.snapshot_source.is_some() => {
                Err(Error::Usage("--snapshot-source serves one --source".into()))
            }
            _ => Ok(named),
        }
    }

    fn verifying(&self, source: &SourceOptions) -> VerifyOptions {
        let (mut options, tables) = (VerifyOptions::new(source.server.clone()), &self.tables.tables);
        (options.tables, options.exclude_tables) = (tables.table.clone(), tables.exclude_table.clone());
        options.max_bytes_per_second = self.verify_rate.or(source.max_bytes_per_second);
        options
    }

    fn policy(&self) -> Result<FollowPolicy> {
        let mut policy = FollowPolicy::default();
        (policy.tables, policy.reach_back) = (self.tables.filter()?, !self.no_reach_back);
        (policy.once, policy.auto_snapshot, policy.server_id) = (self.once, !self.no_auto_snapshot, self.server_id);
        (policy.retain, policy.raw_retain, policy.grace) =
            (self.retain, self.raw_retain, self.grace.unwrap_or(policy.grace));
        Ok(policy)
    }
}

/// A second signal, or a store that hangs, ends the program at once, which loses nothing that the server does not still have.
fn stop_on_signal(monitors: Vec<Monitor>) -> Result<()> {
    let mut signals = Signals::listen()?;
    tokio::spawn(async move {
        signals.next().await;
        monitors.iter().for_each(Monitor::stop);
        if tokio::time::timeout(LAST_WRITE, signals.next()).await.is_err() {
            tracing::error!("the store does not answer; the next start reads the rest from the server again");
        }
        std::process::exit(1);
    });
    Ok(())
}

fn describe(health: &Health) -> String {
    let snapshot = format!(
        ", and a snapshot of {} with {}",
        count(health.snapshot_tables, "table"),
        count(health.snapshot_rows, "row")
    );
    let inexact = format!(" {} not exact: see rowback status.", count(health.inexact_tables as u64, "table"));
    let changes = format!(" with {}", count(health.changes, "row change"));
    format!(
        "{}: stored {}{}{}, up to {}.{}",
        health.source,
        count(health.transactions, "transaction"),
        if health.is_merger { "" } else { &changes },
        if health.snapshot_tables > 0 { &snapshot } else { "" },
        health.position.as_deref().unwrap_or("where it was"),
        if health.inexact_tables > 0 { &inexact } else { "" },
    )
}
