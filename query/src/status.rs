//! How far back an archive reaches, how fresh it is, and whether that is good enough.

use std::time::Duration;

use itertools::Itertools;
use rowback_engine::{CoverageState, Source, SourceStatus, TableFilter, TableStatus};
use serde::Serialize;

use crate::error::first_few;
use crate::handle::now_micros;
use crate::patience::patiently;
use crate::{Result, Rowback};

/// What an archive knows.
#[derive(Debug, Serialize)]
pub struct Status {
    /// The archive's location.
    pub archive: String,
    /// Each source's log, gaps and tables.
    pub sources: Vec<SourceStatus>,
}

const MAX_FOLLOWED_LAG: Duration = Duration::from_mins(15);

impl Rowback {
    /// What is known of each source, or of the one named in the options.
    pub async fn status(&self) -> Result<Status> {
        let statuses = |this: &Self| {
            let sources = this.sources()?;
            // Its lag would only grow.
            let is_removed = |source: &&Source| sources[0].has_removed(source.name());
            sources.iter().filter(|source| !is_removed(source)).map(|source| Ok(source.status()?)).collect()
        };
        let sources = self.run(move |this| patiently(|| statuses(&this))).await?;
        Ok(Status { archive: self.options.archive.clone(), sources })
    }
}

impl Status {
    /// Forgets the tables that `filter` leaves out.
    pub fn retain_tables(&mut self, filter: &TableFilter) {
        for source in &mut self.sources {
            source.tables.retain(|table| filter.matches(&table.name));
        }
    }

    /// How long ago the archive last knew everything about a source. `None` if nothing it holds has a time.
    pub fn lag(source: &SourceStatus) -> Option<Duration> {
        let known_until_micros = source.known_until_micros.max(source.latest.time_micros)?;
        Some(Duration::from_micros(now_micros().saturating_sub(known_until_micros).try_into().unwrap_or(0)))
    }

    /// How long it is until the server may purge a log that is not stored yet, if a follower has seen that it does.
    pub fn purge_margin(source: &SourceStatus) -> Option<Duration> {
        Some(Duration::from_secs(source.follower.as_ref()?.log_expiry_seconds?).saturating_sub(Self::lag(source)?))
    }

    /// What a monitor should raise: sources more than `max_lag` behind, tables not known exactly at the latest
    /// point, a merge of shards that is held up, and having no table at all. A gap that a later snapshot has ended is
    /// no problem any more. Without `max_lag`, a source that has been followed may be 15 minutes behind.
    pub fn problems(&self, max_lag: Option<Duration>) -> Vec<String> {
        let of_source = |source: &SourceStatus| {
            let max_lag = max_lag.or(source.follower.as_ref().map(|_| MAX_FOLLOWED_LAG));
            [max_lag.and_then(|max_lag| lag_problem(source, max_lag)), table_problem(source), merge_problem(source)]
        };
        let is_empty = self.sources.iter().all(|source| source.tables.is_empty());
        let emptiness = is_empty.then(|| "the archive has no table".to_owned());
        self.sources.iter().flat_map(of_source).flatten().chain(emptiness).collect()
    }
}

fn lag_problem(source: &SourceStatus, max_lag: Duration) -> Option<String> {
    let Some(lag) = Status::lag(source) else {
        return Some(format!("{}: the lag is not known, as nothing stored has a time", source.name));
    };
    let [behind, allowed] = [Duration::from_secs(lag.as_secs()), max_lag].map(humantime::format_duration);
    (lag > max_lag).then(|| format!("{}: {behind} behind, where {allowed} is allowed", source.name))
}

fn merge_problem(source: &SourceStatus) -> Option<String> {
    let merge = source.merge.as_ref()?;
    let newcomer =
        || merge.shards.iter().find(|it| it.merged.is_none()).map(|it| format!("{} has not joined yet", it.name));
    Some(format!("{}: {}", source.name, merge.waiting.clone().or_else(newcomer)?))
}

fn table_problem(source: &SourceStatus) -> Option<String> {
    const NAMED: usize = 5;
    let is_exact = |table: &TableStatus| table.coverage.last().is_some_and(|last| last.state == CoverageState::Exact);
    let inexact = source.tables.iter().filter(|table| !table.dropped && !table.excluded && !is_exact(table));
    let names = inexact.map(|table| &table.name).collect_vec();
    (!names.is_empty())
        .then(|| format!("{}: not known exactly at the latest point: {}", source.name, first_few(&names, NAMED)))
}
