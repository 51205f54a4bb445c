//! Binlog files of MySQL 5.5 to 9 and of MariaDB.
//!
//! Reading has two stages, so that they can run on different threads. A [`BinlogReader`] checks a file and cuts it
//! into whole transactions, without looking at their rows. A [`ChangeBuilder`] decodes [`RowsEvent`]s into Arrow,
//! by a [`RowPlan`] that is made once for each [`TableMap`].
//!
//! A [`VerbatimReader`] and a [`Sender`] pass a log on to a replica. A [`LogComposer`] writes one of our own, and
//! [`BinlogStatements`] the events of a `BINLOG` statement.

mod assembler;
mod cell;
mod changes;
mod compose;
mod cursor;
mod envelope;
mod error;
mod event;
mod frames;
mod gtids;
mod header;
mod images;
mod inflate;
mod kind;
mod logged_type;
mod made_up;
mod mapped;
mod mask;
mod old_values;
mod pack;
mod partial;
mod plan;
mod query;
mod reader;
mod redact;
mod relay;
mod rollbacks;
mod rows;
mod settings;
mod settle;
mod statement;
mod streamed;
mod table_map;
mod tail;
#[cfg(test)]
mod tests;
mod verbatim;
mod xid;

pub use changes::{ChangeBuilder, Changes, Operation};
pub use compose::{LogAuthor, LogComposer};
pub use error::{BinlogError, RowError};
pub use event::{Ending, Event, Outcome, Transaction};
pub use gtids::read_gtid_set;
pub use header::{FileHeader, MAGIC, is_binlog};
pub use images::{RowsSummary, summarize};
pub use made_up::Sender;
pub use mapped::{MappedTable, PackedRows};
pub use mask::ColumnMask;
pub use old_values::OldValues;
pub use pack::write_image;
pub use partial::{JsonEdits, Logged, PartialRow, decode_partial};
pub use plan::RowPlan;
pub use reader::{BinlogReader, next_file_name};
pub use redact::{Patch, redactions};
pub use relay::{Relay, RelayedLog};
pub use rows::{RowsEvent, RowsKind};
pub use statement::{BinlogStatements, RowImages};
pub use streamed::Streamed;
pub use table_map::TableMap;
pub use verbatim::{Group, VerbatimEvent, VerbatimReader};
pub use xid::Xid;
