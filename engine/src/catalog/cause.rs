//! Why a table stops being known, and how that is put to its readers.

use std::fmt;

use rowback_formats::TableName;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Cause {
    Cascade {
        parent: TableName,
    },
    /// A cascade is due by a key that the server may not act on.
    LooseKey {
        parent: TableName,
        how: LooseKeys,
    },
    /// A MINIMAL or NOBLOB image, or an edit of JSON, that cannot be made a whole row.
    PartialImage(String),
    StatementFormat,
    Ddl(String),
    /// Rows that do not fit the definition, or values that cannot be stored.
    Undecodable(String),
    /// The commit of an XA transaction whose rows are in a log that the archive lacks.
    BlindCommit {
        xid: String,
    },
    /// A rollback of logged rows, an incident or an unknown event.
    Event(String),
    /// A cascade that cannot be replayed fell in the window of a snapshot.
    CascadeInWindow {
        parent: TableName,
    },
    /// A change was logged after a dump's position, and yet the dump may have it.
    AheadOfPosition,
    /// The base does not give the rows.
    Base(String),
    /// The log was ingested before this era's base, and its rows were not kept.
    LogNotKept,
    Excluded,
    Purged,
}

/// Why, and for how long, a server may fail to act on a table's foreign keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum LooseKeys {
    /// After some ALTERs that rename, MySQL 8 overlooks them until it restarts or rebuilds the table.
    Overlooked,
    /// After such an ALTER, MySQL 5.7 and MariaDB drop them or leave them on an old name. A snapshot shows which.
    Lost,
    /// Its CREATE TABLE was taken for InnoDB's, and its rows show another engine, which keeps none. A snapshot shows it.
    Ignored,
    /// A row that one cascade both deletes and changes is left out of MySQL 5.7's indexes until the table is rebuilt.
    Damaged,
}

impl LooseKeys {
    /// Whether the server's own definition of the table tells the truth about its keys.
    pub(crate) fn shows_in_snapshot(self) -> bool {
        matches!(self, Self::Lost | Self::Ignored)
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cascade { parent } => {
                write!(
                    f,
                    "a change to {parent} may have set off a foreign-key cascade that is neither logged nor derivable, as when \
 a table on its way is left out or refused, or a key's collation is not known"
                )
            }
            Self::LooseKey { parent, how: LooseKeys::Damaged } => write!(
                f,
                "a change to {parent} should have cascaded, but MySQL 5.7 can corrupt a table in which one cascade both \
                 deletes and changes a row; run CHECK TABLE, and rebuild it with ALTER TABLE … FORCE"
            ),
            Self::LooseKey { parent, how: LooseKeys::Ignored } => write!(
                f,
                "a change to {parent} should have cascaded, but the table seems to have been created under a \
                 default_storage_engine that has no foreign keys"
            ),
            Self::LooseKey { parent, .. } => write!(
                f,
                "a change to {parent} should have cascaded, but a server can stop acting on a foreign key after an \
                 ALTER TABLE that renames a table or a referenced column; look for orphaned rows, and rebuild the table with \
                 ALTER TABLE … FORCE"
            ),
            Self::CascadeInWindow { parent } => write!(
                f,
                "a change to {parent} may have cascaded, unlogged, while the table was being read; a dump made with \
                 --single-transaction --source-data is safe from that"
            ),
            Self::AheadOfPosition => f.write_str(
                "its engine has no transactions, and its dump may hold changes that were logged while that ran; start \
 from a live snapshot",
            ),
            Self::PartialImage(detail) => write!(f, "a partial row image cannot be completed: {detail}"),
            Self::StatementFormat => f.write_str("DML was logged in statement format, as text and not as rows"),
            Self::Ddl(detail) => write!(f, "DDL whose effect cannot be derived: {detail}"),
            Self::Undecodable(detail) => write!(f, "logged rows cannot be decoded: {detail}"),
            Self::BlindCommit { xid } => {
                write!(f, "the XA transaction {xid} was committed, and the earlier log that has its rows is missing")
            }
            Self::Event(detail) | Self::Base(detail) => f.write_str(detail),
            Self::Excluded => f.write_str("the table is kept out of the archive by --exclude-table"),
            Self::Purged => f.write_str("its rows were purged from the recycle bin"),
            Self::LogNotKept => {
                f.write_str("the log was ingested before the table's snapshot, and its rows were not kept")
            }
        }
    }
}
