//! The name of every object.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub(super) const MANIFEST: &str = "manifest";

/// A data object. Its random part means that no two writers ever choose one name.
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
}

impl ObjectId {
    pub(super) fn new(kind: ObjectKind) -> Self {
        Self { kind, id: Uuid::new_v4() }
    }

    pub(crate) fn path(&self) -> String {
        let (folder, extension) = match self.kind {
            ObjectKind::Tile => ("tiles", "parquet"),
            ObjectKind::Run => ("runs", "parquet"),
            ObjectKind::CommitLog => ("commits", "parquet"),
            ObjectKind::RawLog => ("raw", "zst"),
            ObjectKind::Pack => ("packs", "pack"),
        };
        format!("{folder}/{}.{extension}", self.id.simple())
    }
}

pub(crate) fn entry_path(number: u64) -> String {
    format!("{MANIFEST}/{number:020}.entry")
}

pub(super) fn entry_number(file_name: &str) -> Option<u64> {
    file_name.strip_suffix(".entry")?.parse().ok()
}
