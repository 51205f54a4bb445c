//! Reading what mysqldump, mariadb-dump and mydumper write, and scripts of CREATE and INSERT statements.
//!
//! [`DumpReader`] runs through the file once, follows its definitions and settings, and hands out [`Rows`]. A dump's
//! are its INSERT statements, unparsed, so that other threads can decode them. A script's are held back for a while,
//! since its later statements may read or change them.

mod catalog;
mod client;
mod cursor;
mod depth;
mod error;
mod expression;
mod held;
mod insert;
pub mod mydumper;
mod outline;
mod provenance;
mod quotes;
mod reader;
mod recognize;
mod rows;
mod script;
mod session;
mod side_effects;
mod split;
mod table;
#[cfg(test)]
mod tests;
mod typing;

use std::sync::Arc;

pub use self::error::{DumpError, DumpProblem};
pub use self::outline::Outline;
pub use self::reader::DumpReader;
pub use self::recognize::{is_dump, looks_like_sql};
pub use self::rows::Rows;
use crate::{Collation, ColumnId, Flavor, GtidSet, ObjectChange, Position, TableDef, TableName};

/// What a dump says, but for its rows.
#[derive(Clone, Debug)]
pub struct Dump {
    /// MySQL, unless the file shows otherwise.
    pub flavor: Flavor,
    /// 80402 for 8.4.2.
    pub server_version: Option<u32>,
    /// The place in the dumped server's own log. A replica's place in its source's log does not count, and dumps
    /// of different moments that were joined into one file have none.
    pub position: Option<Position>,
    pub gtids: Option<GtidSet>,
    /// Whether the rows were read after `gtids` was, so that they cannot be behind it.
    pub follows_gtids: bool,
    /// The time after "Dump completed on", as if in UTC: the file does not name its zone.
    pub completed_on: Option<i64>,
    /// The xxh3 hash of the whole input.
    pub fingerprint: u64,
    /// Whether TIMESTAMP values were taken for UTC because neither the file nor the caller named a zone.
    pub assumed_utc: bool,
    /// Whether a script's last statement has no delimiter, as people often write it, but as a cut-off file has too.
    pub ends_without_delimiter: bool,
    pub databases: Vec<DumpedDatabase>,
    pub tables: Vec<DumpedTable>,
    /// What it does to views, routines and events, in order.
    pub objects: Vec<ObjectChange>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct DumpedDatabase {
    pub name: String,
    pub collation: Option<Collation>,
    /// Whether the file creates or uses the database by name, as a dump of chosen tables does not.
    pub whole: bool,
}

#[derive(Clone, Debug)]
pub struct DumpedTable {
    /// As at the file's end.
    pub name: TableName,
    /// As at the file's end. It has no columns if it could not be read.
    pub def: Arc<TableDef>,
    /// Its name and definition before each renaming of it or of a column.
    pub former: Vec<(TableName, Arc<TableDef>)>,
    /// Dropped or truncated later in the file.
    pub dropped: bool,
    /// Why the file does not tell the table's rows. Any [`Rows`] handed out for it are to be discarded.
    pub rows_unknown: Option<String>,
    /// Columns whose values the file does not tell: generated ones, and those to which a script gives something like
    /// `NOW()`. What is decoded for them means nothing.
    pub omitted_columns: Vec<ColumnId>,
    /// Columns that hold what a server would load, which may not be what the dumped server held: FLOAT to six
    /// digits, text that passed through an unnamed character set or one unable to keep it, an ENUM or SET with an
    /// empty label.
    pub inexact_columns: Vec<ColumnId>,
}
