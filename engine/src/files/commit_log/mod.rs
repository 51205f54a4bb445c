//! The commit log: one row for each statement, table and kind, whether or not the table's rows are known.
//!
//! A transaction with no such statement still has a row, so that every time and GTID can be looked up.

mod read;
mod write;

use rowback_formats::binlog::{self, ColumnMask, RowsKind};
use rowback_formats::{Gtid, TableName, ddl};
use serde::{Deserialize, Serialize};

pub(crate) use read::{Rows, Statements, first_commit_where};
pub(crate) use write::{CommitLogWriter, ROW_BYTES};

use super::FieldId;
use crate::Stamp;
use crate::catalog::Origin;

/// A transaction, as the log has it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Commit {
    pub stamp: Stamp,
    /// The bytes that it takes in its file.
    pub size_bytes: u64,
    pub time_micros: i64,
    pub gtid: Option<Gtid>,
    pub thread: u32,
    pub outcome: Outcome,
    /// Whether it was committed as changes outside InnoDB are. It is not stored.
    pub is_non_transactional: bool,
    /// In the global source, the shards' commits that it is made of. Of its rows in a file, only the first has them.
    pub origins: Vec<Origin>,
}

impl Commit {
    /// The stamp just before it: where it starts in its file.
    pub(crate) fn start(&self) -> Stamp {
        Stamp(self.stamp.0 - self.size_bytes)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Outcome {
    #[default]
    Committed,
    RolledBack,
    XaPrepared(String),
    XaCommitted(String),
    XaRolledBack(String),
}

impl From<binlog::Outcome> for Outcome {
    fn from(outcome: binlog::Outcome) -> Self {
        match outcome {
            binlog::Outcome::Committed => Self::Committed,
            binlog::Outcome::RolledBack => Self::RolledBack,
            binlog::Outcome::XaPrepared(xid) => Self::XaPrepared(xid.to_string()),
            binlog::Outcome::XaCommitted(xid) => Self::XaCommitted(xid.to_string()),
            binlog::Outcome::XaRolledBack(xid) => Self::XaRolledBack(xid.to_string()),
        }
    }
}

/// What a statement did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Kind {
    /// The row of a transaction that has no other.
    Nothing = 0,
    Insert = 1,
    Update = 2,
    Delete = 3,
    Ddl = 4,
    /// DML that was logged as text.
    Statement = 5,
    /// An incident or an unknown event. Its text says which.
    Lost = 6,
}

impl Kind {
    const ALL: [Self; 7] =
        [Self::Nothing, Self::Insert, Self::Update, Self::Delete, Self::Ddl, Self::Statement, Self::Lost];

    /// What users see, for the kinds that they see.
    pub fn name(self) -> Option<&'static str> {
        match self {
            Self::Insert => Some("insert"),
            Self::Update => Some("update"),
            Self::Delete => Some("delete"),
            Self::Ddl => Some("ddl"),
            Self::Statement => Some("statement"),
            Self::Nothing | Self::Lost => None,
        }
    }
}

impl From<RowsKind> for Kind {
    fn from(kind: RowsKind) -> Self {
        match kind {
            RowsKind::Insert => Self::Insert,
            RowsKind::Update => Self::Update,
            RowsKind::Delete => Self::Delete,
        }
    }
}

/// What one statement did to the rows of one table.
#[derive(Clone, Debug)]
pub(crate) struct Effect {
    pub kind: Kind,
    /// `None` where the log does not tell.
    pub rows: Option<u64>,
    /// By position in the table's definition of that time.
    pub changed: ColumnMask,
    /// Whether the server would have cascaded it without logging that.
    pub may_cascade: bool,
}

impl Effect {
    pub(crate) fn without_rows(kind: Kind) -> Self {
        Self { kind, rows: None, changed: ColumnMask::default(), may_cascade: false }
    }
}

/// One row of the commit log, but for its commit.
#[derive(Clone, Debug)]
pub(crate) struct Statement<'a> {
    pub number: u32,
    /// For a statement on a database that touched no table, the table's name is empty.
    pub table: Option<&'a TableName>,
    pub effect: Effect,
    pub sql: Option<&'a [u8]>,
    /// For a statement that was logged as text: what is needed to read it again.
    pub context: Option<&'a ddl::Context>,
}

pub(crate) const STAMP: FieldId = FieldId(1);
const SIZE_BYTES: FieldId = FieldId(2);
pub(crate) const TIME: FieldId = FieldId(3);
const GTID_ORIGIN: FieldId = FieldId(4);
pub(crate) const GTID_NUMBER: FieldId = FieldId(5);
const THREAD: FieldId = FieldId(6);
const OUTCOME: FieldId = FieldId(7);
const STATEMENT: FieldId = FieldId(8);
const KIND: FieldId = FieldId(9);
const DATABASE: FieldId = FieldId(10);
const TABLE: FieldId = FieldId(11);
pub(crate) const ROW_COUNT: FieldId = FieldId(12);
const CHANGED: FieldId = FieldId(13);
const MAY_CASCADE: FieldId = FieldId(14);
const SQL: FieldId = FieldId(15);
const CONTEXT: FieldId = FieldId(16);
/// Only the global source's files have it.
const ORIGINS: FieldId = FieldId(17);

/// The shard, the shift, the stamp and the end of the cut, each with its lowest byte first.
const ORIGIN_BYTES: usize = 24;
