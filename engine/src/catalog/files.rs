//! What the manifest says of each file: enough to plan a read without opening any.

use rowback_formats::GtidSet;
use serde::{Deserialize, Serialize};

use super::{Cuts, EraId, Record};
use crate::Stamp;
use crate::files::SortedFile;
use crate::key::KeyRange;
use crate::store::FileRef;

/// Row versions for a range of keys and a range of stamps.
///
/// The tiles that answer for one stamp never overlap in keys. A sealed tile holds the versions that end after `from`
/// and begin before `until`; those still alive at `until` are left open, and copied to the next tile.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tile {
    pub file: FileRef,
    pub rows: u64,
    pub keys: KeyRange,
    /// The first stamp that it answers for.
    pub from: Stamp,
    /// The first stamp that it no longer answers for, or [`Stamp::OPEN`].
    pub until: Stamp,
    /// The latest stamp at which one of its versions begins.
    pub last_opened: Stamp,
    /// The earliest stamp at which one ends, or [`Stamp::OPEN`]. Between the two, every row is alive.
    pub first_closed: Stamp,
}

/// Changes that no tile holds yet, sorted by key. They are later than all that the tiles hold for their keys.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Run {
    pub sorted: SortedFile,
    pub first: Stamp,
    pub last: Stamp,
    /// Whether compaction has held its old values to the tile below it.
    pub is_audited: bool,
}

impl AsRef<SortedFile> for Run {
    fn as_ref(&self) -> &SortedFile {
        &self.sorted
    }
}

/// The files of one era.
#[derive(Clone, Debug, Default)]
pub(crate) struct EraFiles {
    pub tiles: Vec<Tile>,
    pub runs: Vec<Run>,
}

impl EraFiles {
    pub(crate) fn into_records(self, era: EraId) -> impl Iterator<Item = Record> {
        let tiles = self.tiles.into_iter().map(move |tile| Record::Tile(era, tile));
        tiles.chain(self.runs.into_iter().map(move |run| Record::Run(era, run)))
    }
}

/// The statements of consecutive commits from one log file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct CommitLogFile {
    pub file: FileRef,
    pub rows: u64,
    pub first: Stamp,
    /// The number of its first statement: a huge transaction can span files.
    pub first_statement: u32,
    pub last: Stamp,
    pub max_time_micros: i64,
    pub gtids: GtidSet,
    /// In the global source, what the commits before it include of each shard.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub opening: Cuts,
}

/// A log file's bytes from one offset up to another, compressed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RawLogFile {
    pub file: FileRef,
    pub from: Stamp,
    pub to: Stamp,
}

impl RawLogFile {
    /// Before compression.
    pub(crate) fn bytes(&self) -> u64 {
        self.to.offset() - self.from.offset()
    }
}
