//! One source of an archive, for reading: its points, its tables and its state.

mod bin;
mod changed;
mod coverage;
mod dump;
mod gtids;
mod heirs;
mod kept;
mod logged;
mod logging;
mod names;
mod objects;
mod points;
mod raw;
mod statements;
mod status;
mod succession;
mod table;

use std::fmt;
use std::sync::Arc;

use rowback_formats::{Collation, Flavor, Position, TimeZone};

pub use bin::{LostTable, WORK_TABLE_PREFIX};
pub use changed::ChangedVersions;
pub use coverage::{Coverage, CoverageState};
pub use dump::{DumpRequest, LogDump};
pub use heirs::Cascade;
pub use logged::{LogRange, Logged};
pub use logging::Logging;
pub use points::{Commits, Point, PointSpec};
pub use raw::{RawFile, RawLog};
pub use status::{FileInfo, FollowerStatus, SourceStatus, Span, Syncpoint, TableStatus};
pub use table::Table;

use self::points::CommitCache;
use crate::catalog::{CommitLogFile, Head, Index, Logs, SourceRecord};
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
}

#[derive(Clone, Debug)]
pub struct Database {
    pub name: String,
    pub collation: Option<Collation>,
}

impl SourceState {
    pub(crate) fn load(index: &Index, record: SourceRecord, budget: &Budget) -> Result<Self> {
        let (logs, commit_logs) = (Logs::new(index.logs(record.id)?), index.commit_logs(record.id)?);
        Ok(Self { head: index.head(record.id)?, record, logs, commit_logs, commits: CommitCache::new(budget) })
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

    pub(crate) fn archive(&self) -> &Archive {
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
