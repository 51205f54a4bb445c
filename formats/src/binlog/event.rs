//! What a [`BinlogReader`](super::BinlogReader) hands out.

use bytes::Bytes;

use super::{RowsEvent, Xid};
use crate::{Gtid, ddl};

/// A group of events that the server wrote as one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transaction {
    /// The offset of its first event. Housekeeping events may lie between one transaction and the next.
    pub start: u64,
    pub end: u64,
    /// When this server committed it. Before MySQL 8.0 and on MariaDB it is a whole second, and unless the log shows
    /// better, it is by the session's clock, which any client can set.
    pub time_micros: i64,
    /// A time by the server's own clock that the commit cannot have come before.
    pub earliest_micros: Option<i64>,
    pub gtid: Option<Gtid>,
    /// The session's connection id, or 0 where the log does not tell.
    pub thread: u32,
    pub outcome: Outcome,
    /// Whether it ends in the text `COMMIT`, as it does if it has no table of InnoDB's, or on MariaDB one of Aria's.
    pub is_non_transactional: bool,
}

/// What became of a transaction's changes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Also what is left after a logged `ROLLBACK` or `ROLLBACK TO`: the rows that it undid are not handed out.
    Committed,
    /// It holds a `ROLLBACK TO` whose savepoint the log does not identify: some of its rows never happened.
    RolledBack,
    /// Its changes wait for a later transaction with the same id.
    XaPrepared(Xid),
    XaCommitted(Xid),
    XaRolledBack(Xid),
}

/// The events of a transaction that bear on data.
#[derive(Clone, Debug)]
pub enum Event {
    Rows(RowsEvent),
    /// The text of the statement whose rows follow.
    RowsQuery(Bytes),
    /// A statement logged as text, in the client's character set. Never one that only controls a transaction.
    /// A rollback does not remove it, since what it did to non-transactional tables stays.
    Query {
        sql: Bytes,
        context: ddl::Context,
    },
    /// Changes may be missing here, to any table, for the reason given.
    Lost(String),
}

/// How a file ends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Rotated {
        next_file: String,
        time_seconds: i64,
    },
    /// The server shut down.
    Stopped {
        time_seconds: i64,
    },
    /// Between two transactions, with no closing event: the file is still being written, or the server crashed.
    Open,
    /// With bytes that make no whole transaction.
    Truncated {
        dropped_bytes: u64,
    },
}

impl Ending {
    pub(super) fn into_next_file(self) -> Option<String> {
        match self {
            Self::Rotated { next_file, .. } => Some(next_file),
            _ => None,
        }
    }
}
