//! Where the index keeps what.

use rowback_formats::TableName;
use xxhash_rust::xxh3::xxh3_64;

use crate::Stamp;
use crate::catalog::{Record, SourceId};
use crate::store::{FileRef, ObjectId};

/// The first byte of each key.
#[derive(Clone, Copy)]
#[repr(u8)]
pub(super) enum Space {
    Applied,
    Source,
    Log,
    Era,
    EraByName,
    EraByTable,
    Tile,
    Run,
    CommitLog,
    RawLog,
    Syncpoint,
    /// The files that an object still holds.
    Reference,
    /// When an entry last removed a file of an object.
    Retired,
    Objects,
    Head,
    Claim,
    /// The time up to which objects may have been swept.
    Swept,
    Merge,
}

/// A key, built so that related records share a prefix and sort by stamp.
pub(super) struct IndexKey(pub Vec<u8>);

impl Space {
    /// Those that hold the manifest's own records. The others are derived.
    pub(super) const OF_RECORDS: [Self; 12] = [
        Self::Source,
        Self::Head,
        Self::Claim,
        Self::Log,
        Self::Era,
        Self::Tile,
        Self::Run,
        Self::CommitLog,
        Self::RawLog,
        Self::Syncpoint,
        Self::Objects,
        Self::Merge,
    ];

    /// Those from which points and names are resolved.
    pub(super) const OF_EXCERPT: [Self; 7] =
        [Self::Source, Self::Head, Self::Log, Self::Era, Self::CommitLog, Self::Objects, Self::Merge];
}

impl IndexKey {
    pub(super) fn new(space: Space) -> Self {
        Self(vec![space as u8])
    }

    pub(super) fn of(space: Space, source: SourceId) -> Self {
        Self::new(space).number(source.0)
    }

    pub(super) fn number(mut self, number: impl Into<u64>) -> Self {
        self.0.extend(number.into().to_be_bytes());
        self
    }

    /// In two parts, so that the records of one log file share a prefix.
    pub(super) fn stamp(self, stamp: Stamp) -> Self {
        self.number(stamp.slot()).number(stamp.offset())
    }

    pub(super) fn name(mut self, name: &TableName) -> Self {
        // Identifiers cannot hold a zero byte.
        self.0.extend([name.database.as_bytes(), b"\0", name.table.as_bytes(), b"\0"].concat());
        self
    }

    pub(super) fn object(mut self, object: &ObjectId) -> Self {
        self.0.extend(object.id.as_bytes());
        self
    }

    pub(super) fn file(self, file: &FileRef) -> Self {
        self.object(&file.object).number(file.offset)
    }

    pub(super) fn record(source: SourceId, record: &Record) -> Self {
        match record {
            Record::Source(_) => Self::of(Space::Source, source),
            Record::Head(_) => Self::of(Space::Head, source),
            Record::Claim(_) => Self::of(Space::Claim, source),
            Record::Merge(_) => Self::of(Space::Merge, source),
            Record::Log(log) => Self::of(Space::Log, source).number(log.slot),
            Record::Era(era) => Self::of(Space::Era, source).number(era.id.0),
            Record::Tile(era, tile) => Self::of(Space::Tile, source).number(era.0).number(tile.from.0).file(&tile.file),
            Record::Run(era, run) => {
                Self::of(Space::Run, source).number(era.0).number(run.first.0).file(&run.sorted.file)
            }
            Record::CommitLog(log) => {
                Self::of(Space::CommitLog, source).stamp(log.first).number(log.first_statement).file(&log.file)
            }
            Record::RawLog(raw) => Self::of(Space::RawLog, source).stamp(raw.from).file(&raw.file),
            Record::Syncpoint(point) => {
                let time =
                    point.verification.as_ref().map_or(0, |verification| verification.time_micros.unsigned_abs());
                Self::of(Space::Syncpoint, source).number(point.stamp.0).number(time).number(point.era.0)
            }
            Record::Objects(record) => {
                // Dumps of different databases can share a stamp.
                let content = xxh3_64(&serde_json::to_vec(&record.changes).unwrap_or_default());
                Self::of(Space::Objects, source).number(record.stamp.0).number(record.is_base).number(content)
            }
        }
    }
}
