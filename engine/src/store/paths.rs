//! The name of every object.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub(super) const MANIFEST: &str = "manifest";
pub(super) const CHECKPOINTS: &str = "checkpoints";
pub(super) const LEASES: &str = "leases";

/// A data object. Its id is the time at which it was begun, and random bits so that no two writers choose one name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct ObjectId {
    pub kind: ObjectKind,
    pub id: Uuid,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ObjectKind {
    Tile,
    Run,
    CommitLog,
    RawLog,
    /// Small files of any kind, end to end.
    Pack,
    /// In a local folder, an entry or a checkpoint that is yet to get its name.
    Draft,
}

/// The catalog as of an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CheckpointId {
    pub number: u64,
    /// Once this checkpoint is there, the entries up to this one may be deleted.
    pub floor: u64,
}

/// An empty object, whose name says all.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LeaseId {
    pub since_micros: i64,
    pub until_micros: i64,
    holder: u64,
}

impl ObjectKind {
    pub(super) const ALL: [Self; 6] = [Self::Tile, Self::Run, Self::CommitLog, Self::RawLog, Self::Pack, Self::Draft];

    pub(super) fn folder_and_extension(self) -> (&'static str, &'static str) {
        match self {
            Self::Tile => ("tiles", "parquet"),
            Self::Run => ("runs", "parquet"),
            Self::CommitLog => ("commits", "parquet"),
            Self::RawLog => ("raw", "zst"),
            Self::Pack => ("packs", "pack"),
            Self::Draft => ("drafts", "draft"),
        }
    }
}

impl ObjectId {
    pub(super) fn new(kind: ObjectKind) -> Self {
        let millis = chrono::Utc::now().timestamp_millis().unsigned_abs();
        Self { kind, id: uuid::Builder::from_unix_timestamp_millis(millis, &rand::random()).into_uuid() }
    }

    pub(super) fn parse(kind: ObjectKind, file_name: &str) -> Option<Self> {
        let object = Self { kind, id: file_name.split_once('.')?.0.parse().ok()? };
        object.path().ends_with(&format!("/{file_name}")).then_some(object)
    }

    pub(crate) fn path(&self) -> String {
        let (folder, extension) = self.kind.folder_and_extension();
        format!("{folder}/{}.{extension}", self.id.simple())
    }

    /// By its writer's clock, or 0 for an id that no writer would choose.
    pub(crate) fn begun_micros(&self) -> i64 {
        let time = self.id.get_timestamp().filter(|_| self.id.get_version() == Some(uuid::Version::SortRand));
        time.map(|time| time.to_unix())
            .map_or(0, |(seconds, nanos)| (seconds * 1_000_000 + u64::from(nanos) / 1000) as i64)
    }
}

impl CheckpointId {
    pub(super) fn parse(file_name: &str) -> Option<Self> {
        let (number, floor) = file_name.strip_suffix(".checkpoint")?.split_once('-')?;
        Some(Self { number: number.parse().ok()?, floor: floor.parse().ok()? })
    }

    pub(crate) fn path(&self) -> String {
        format!("{CHECKPOINTS}/{:020}-{:020}.checkpoint", self.number, self.floor)
    }
}

impl LeaseId {
    pub(crate) fn new(since_micros: i64, until_micros: i64) -> Self {
        Self { since_micros, until_micros, holder: rand::random() }
    }

    pub(super) fn parse(file_name: &str) -> Option<Self> {
        let (since, rest) = file_name.strip_suffix(".lease")?.split_once('-')?;
        let (until, holder) = rest.split_once('-')?;
        Some(Self {
            since_micros: since.parse().ok()?,
            until_micros: until.parse().ok()?,
            holder: holder.parse().ok()?,
        })
    }

    pub(crate) fn path(&self) -> String {
        format!("{LEASES}/{}-{}-{}.lease", self.since_micros, self.until_micros, self.holder)
    }
}

pub(crate) fn entry_path(number: u64) -> String {
    format!("{MANIFEST}/{number:020}.entry")
}

pub(super) fn entry_number(file_name: &str) -> Option<u64> {
    file_name.strip_suffix(".entry")?.parse().ok()
}
