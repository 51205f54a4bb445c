//! One source of an archive, for reading: its points, its tables and its state.

mod changed;
mod commits;
mod coverage;
mod cuts;
mod gtids;
mod heirs;
mod history;
mod kept;
mod listings;
mod log_settings;
mod logged;
mod names;
mod objects;
mod plan;
mod points;
mod raw;
mod recycle_bin;
mod sending;
mod statements;
mod status;
mod succession;
mod table;
mod times;
mod totals;
mod union;

use std::fmt;
use std::sync::Arc;

use rowback_formats::{Collation, Flavor, Position, TimeZone};

pub use changed::ChangedVersions;
pub use commits::{Commits, Point};
pub use coverage::{Coverage, CoverageState};
pub use cuts::ShardPoint;
pub use heirs::Cascade;
pub use listings::{FileInfo, Syncpoint};
pub use log_settings::Logging;
pub use logged::{LogRange, Logged};
pub use points::PointSpec;
pub use raw::{RawFile, RawLog};
pub use recycle_bin::LostTable;
pub use sending::{DumpRequest, LogSender};
pub use status::{FollowerStatus, MergeStatus, ShardStatus, SourceStatus, Span, TableStatus};
pub use table::Table;

pub(crate) use cuts::PinnedCut;
pub(crate) use union::absent_value;

use self::commits::{CommitCache, PAGE_BYTES};
use self::cuts::Tracks;
use crate::catalog::{CommitLogFile, Head, Index, Logs, Merge, SourceRecord};
use crate::files::Cache;
use crate::store::FileRef;
use crate::work::Budget;
use crate::{Archive, Result, Stamp};

/// A source, with the logs that it had when it was asked for.
#[derive(Clone)]
pub struct Source {
    archive: Archive,
    state: Arc<SourceState>,
    /// In which points and refusals tell times.
    display_zone: TimeZone,
}

/// What every handle on a source shares until the next entry.
pub(crate) struct SourceState {
    record: SourceRecord,
    head: Head,
    logs: Logs,
    /// In stamp order.
    commit_logs: Vec<CommitLogFile>,
    commits: CommitCache,
    /// The rest is the global source's.
    merge: Option<Merge>,
    shards: Vec<Arc<Self>>,
    tracks: Cache<FileRef, Arc<Tracks>>,
}

#[derive(Clone, Debug)]
pub struct Database {
    pub name: String,
    pub collation: Option<Collation>,
}

impl SourceState {
    /// The global source comes first.
    pub(crate) fn load_all(index: &Index, budget: &Budget) -> Result<Vec<Arc<Self>>> {
        let (global, merge) = index.merge()?.unzip();
        let (own, others): (Vec<_>, Vec<_>) = index.sources()?.into_iter().partition(|it| Some(it.id) == global);
        let load = |record| Self::load(index, record, budget);
        let mut all = others.into_iter().map(|record| load(record).map(Arc::new)).collect::<Result<Vec<_>>>()?;
        for (record, merge) in own.into_iter().zip(merge) {
            let shards = all.iter().filter(|it| merge.shards.contains_key(&it.record.name)).cloned().collect();
            all.insert(0, Arc::new(Self { merge: Some(merge), shards, ..load(record)? }));
        }
        Ok(all)
    }

    fn load(index: &Index, record: SourceRecord, budget: &Budget) -> Result<Self> {
        Ok(Self {
            head: index.head(record.id)?,
            logs: Logs::new(index.logs(record.id)?),
            commit_logs: index.commit_logs(record.id)?,
            commits: Cache::new(budget.cache_bytes.max(PAGE_BYTES)),
            merge: None,
            shards: Vec::new(),
            tracks: Cache::new(budget.cache_bytes / 2),
            record,
        })
    }
}

impl Source {
    pub(crate) fn new(archive: Archive, state: Arc<SourceState>) -> Self {
        Self { archive, state, display_zone: TimeZone::UTC }
    }

    /// A handle whose points and refusals tell times in this zone, and not in UTC.
    #[must_use]
    pub fn displayed_in(self, display_zone: TimeZone) -> Self {
        Self { display_zone, ..self }
    }

    pub fn name(&self) -> &str {
        &self.record().name
    }

    pub fn flavor(&self) -> Flavor {
        self.record().flavor
    }

    /// That of its log and its GTIDs. The global log is MySQL's, whatever the shards are.
    pub fn log_flavor(&self) -> Flavor {
        if self.is_global() { Flavor::MySql } else { self.flavor() }
    }

    /// 80402 for 8.4.2. For a source that only scripts have fed, that of the server they are read as.
    pub fn server_version(&self) -> u32 {
        Some(self.record().server_version).filter(|version| *version != 0).unwrap_or(80400)
    }

    /// An offset or an IANA name, where a live snapshot has told it.
    pub fn time_zone(&self) -> Option<&str> {
        self.record().time_zone.as_deref()
    }

    /// That of the server that is followed now, where a log or a snapshot has told it.
    pub fn server_id(&self) -> Option<u32> {
        self.record().epochs.last()?.server_id
    }

    pub(crate) fn was_followed(&self) -> bool {
        self.state.head.follower.is_some()
    }

    /// Whether a follower is at work.
    pub(crate) fn is_followed(&self) -> bool {
        self.state.head.is_followed()
    }

    /// That of a position of the present server, stored or not.
    pub(crate) fn stamp_of(&self, position: &Position) -> Option<Stamp> {
        Some(Stamp::new(self.record().slot(&position.file)?, position.offset))
    }

    pub(crate) fn record(&self) -> &SourceRecord {
        &self.state.record
    }

    pub(crate) fn logs(&self) -> &Logs {
        &self.state.logs
    }

    /// The earliest point that has not expired.
    pub(crate) fn horizon(&self) -> Stamp {
        self.state.head.horizon.stamp
    }

    /// The stamp from which the log is needed to bring a base forward that no log has been joined to yet.
    pub(crate) fn earliest_base(&self) -> Result<Stamp> {
        let eras = self.index().eras(self.record().id)?;
        let bases = eras.iter().filter(|era| era.end.is_none() && !era.from.is_detached()).map(|era| era.from);
        Ok(bases.min().unwrap_or_else(|| self.latest()))
    }

    /// The same source, with all that has been committed since.
    fn afresh(&self) -> Result<Self> {
        Ok(self.archive.source(Some(self.name()))?.displayed_in(self.display_zone))
    }

    pub fn archive(&self) -> &Archive {
        &self.archive
    }

    fn index(&self) -> &Index {
        self.archive.index()
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Source").field(&self.archive).field(&self.name()).finish()
    }
}
