//! What a caller chooses about a patch, and what it is told of one.

use std::num::NonZeroU64;

use rowback_formats::TableName;
use serde::Serialize;

/// What to do where a row has been changed again since.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnConflict {
    /// Change nothing at all.
    #[default]
    Stop,
    /// Leave that column, or that row, as it is.
    Skip,
    /// Put it back all the same.
    Overwrite,
}

/// What to do about triggers that a change would fire.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Triggers {
    /// Change nothing, and name them.
    #[default]
    Stop,
    /// Send the table's changes as row events, which fire none. That takes a privilege for `BINLOG` statements.
    Skip,
    /// Let them fire.
    Fire,
}

/// How rows are written to a server that is in use.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WriteOptions {
    /// See [`Triggers`].
    pub triggers: Triggers,
    /// About how many rows one transaction changes.
    pub batch_rows: NonZeroU64,
    /// How fast rows are written.
    pub max_bytes_per_second: Option<NonZeroU64>,
    /// Whether a row that would be left without its parent is a conflict.
    pub checks_foreign_keys: bool,
}

impl Default for WriteOptions {
    fn default() -> Self {
        let batch_rows = NonZeroU64::MIN.saturating_add(9_999);
        Self { triggers: Triggers::Stop, batch_rows, max_bytes_per_second: None, checks_foreign_keys: true }
    }
}

/// How many rows of one table are to change, in each way.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TableChanges {
    /// As it is called now.
    pub table: TableName,
    /// Rows that go.
    pub deletes: u64,
    /// Rows that get other values.
    pub updates: u64,
    /// Rows that come.
    pub inserts: u64,
}
