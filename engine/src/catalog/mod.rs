//! What the archive knows, as records: written to the manifest, and looked up through the index.

mod cause;
mod epoch;
mod era;
mod files;
mod head;
mod index;
mod log;
mod manifest;
mod merge;
mod objects;
mod shadow;
mod source;

use serde::{Deserialize, Serialize};

pub(crate) use cause::{Cause, LooseKeys};
pub(crate) use epoch::{Arrival, Epoch, split_log_name};
pub(crate) use era::{Base, Doubt, End, Ending, Era, EraId, Halt, Shape, TableId, Unlocked};
pub(crate) use files::{CommitLogFile, EraFiles, RawLogFile, Run, Tile};
pub(crate) use head::{Claim, Head, Horizon, Sighting};
pub(crate) use index::{Appended, Index};
pub(crate) use log::{Keeping, LogFile, Logs, Prepared};
pub(crate) use manifest::{Change, Entry, Precondition};
pub(crate) use merge::{
    Cut, Cuts, Departure, Fit, GLOBAL_SOURCE, Leaving, Level, Membership, Merge, Origin, Part, Prepare, ShardProgress,
    Union,
};
pub(crate) use objects::{ObjectRecord, Objects};
pub use shadow::{WORK_TABLE_PREFIX, work_table};
pub(crate) use shadow::{is_retired_name_of, is_shadow_of, may_be_cut, shadowed_table, stem_of_work, stems_of_helper};
pub(crate) use source::{
    DatabaseFact, DatabaseState, Mark, NameCase, SourceId, SourceRecord, SyncpointRecord, Verification,
};

use crate::files::SortedFile;
use crate::store::{FileRef, ObjectKind};

/// One fact about a source. A later record with the same identity replaces it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Record {
    Source(SourceRecord),
    Head(Head),
    Claim(Claim),
    Log(LogFile),
    Era(Era),
    Tile(EraId, Tile),
    Run(EraId, Run),
    CommitLog(CommitLogFile),
    RawLog(RawLogFile),
    Syncpoint(SyncpointRecord),
    Objects(ObjectRecord),
    Merge(Merge),
}

impl Record {
    /// The row versions or changes that it names.
    pub(crate) fn row_count(&self) -> u64 {
        match self {
            Self::Tile(_, Tile { rows, .. }) | Self::Run(_, Run { sorted: SortedFile { rows, .. }, .. }) => *rows,
            _ => 0,
        }
    }

    /// With the kind of object that it has when it is alone.
    pub(crate) fn file_mut(&mut self) -> Option<(ObjectKind, &mut FileRef)> {
        match self {
            Self::Tile(_, tile) => Some((ObjectKind::Tile, &mut tile.file)),
            Self::Run(_, run) => Some((ObjectKind::Run, &mut run.sorted.file)),
            Self::CommitLog(log) => Some((ObjectKind::CommitLog, &mut log.file)),
            Self::RawLog(piece) => Some((ObjectKind::RawLog, &mut piece.file)),
            _ => None,
        }
    }

    pub(crate) fn file(&self) -> Option<FileRef> {
        match self {
            Self::Tile(_, Tile { file, .. })
            | Self::Run(_, Run { sorted: SortedFile { file, .. }, .. })
            | Self::CommitLog(CommitLogFile { file, .. })
            | Self::RawLog(RawLogFile { file, .. }) => Some(*file),
            Self::Source(_)
            | Self::Head(_)
            | Self::Claim(_)
            | Self::Log(_)
            | Self::Era(_)
            | Self::Syncpoint(_)
            | Self::Objects(_)
            | Self::Merge(_) => None,
        }
    }
}

/// Keeps out of the manifest what only the global source has.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
