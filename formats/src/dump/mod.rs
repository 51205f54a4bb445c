//! Reading what mysqldump, mariadb-dump and mydumper write, and scripts of CREATE and INSERT statements.
//!
//! [`DumpReader`] runs through the file once, follows its definitions and settings, and hands out its INSERT
//! statements unparsed, as [`Rows`], so that other threads can decode them.

mod catalog;
mod cursor;
mod error;
mod insert;
pub mod mydumper;
mod outline;
mod provenance;
mod quotes;
mod rows;
mod script;
mod session;
mod side_effects;
mod split;
#[cfg(test)]
mod tests;

use std::io::Read;
use std::sync::Arc;

pub use self::error::{DumpError, DumpProblem};
use self::mydumper::{FileRole, Metadata};
pub use self::outline::Outline;
pub use self::rows::Rows;
use self::script::Script;
use self::split::Splitter;
use crate::dialect::Dialect;
use crate::{Collation, ColumnId, Flavor, GtidSet, ObjectChange, Position, TableDef, TableName, TimeZone};

/// Neighbouring INSERT statements are gathered until they weigh this much.
const ROWS_TARGET_BYTES: usize = 512 << 10;

/// Reads a dump from start to end, in memory bounded by its longest statement.
pub struct DumpReader<R> {
    splitter: Splitter<R>,
    script: Script,
    gathered: Option<Rows>,
    /// Of the files before this one.
    earlier_fingerprint: u64,
}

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
    /// Dropped or truncated later in the file.
    pub dropped: bool,
    /// Why the file does not tell the table's rows. Any [`Rows`] handed out for it are to be discarded.
    pub rows_unknown: Option<String>,
    /// Generated columns whose values the file lacks. They are decoded as NULL.
    pub omitted_columns: Vec<ColumnId>,
    /// Columns that hold what a server would load, which may not be what the dumped server held: FLOAT to six
    /// digits, text that passed through an unnamed character set or one unable to keep it, an ENUM or SET with an
    /// empty label.
    pub inexact_columns: Vec<ColumnId>,
}

impl<R: Read> DumpReader<R> {
    /// `database` is for tables that come before any USE statement. It wins over the header's comment.
    pub fn new(input: R, database: Option<String>) -> Self {
        Self { splitter: Splitter::new(input), script: Script::new(database), gathered: None, earlier_fingerprint: 0 }
    }

    /// Names the zone of TIMESTAMP values for which the file sets none.
    pub fn with_time_zone(mut self, zone: TimeZone) -> Self {
        self.script.set_default_zone(zone);
        self
    }

    /// Gives definitions for the tables that the input fills without creating them.
    pub fn with_definitions(mut self, tables: impl IntoIterator<Item = (TableName, Arc<TableDef>)>) -> Self {
        self.script.borrow_definitions(tables);
        self
    }

    /// Says that the files to come are those of a folder that mydumper wrote.
    pub fn with_mydumper(mut self, metadata: &Metadata) -> Self {
        self.script.begin_mydumper(metadata);
        self
    }

    /// After [`Self::end_file`], goes on with another file of the same snapshot, in a new session.
    pub fn next_file(&mut self, input: R) {
        self.earlier_fingerprint = self.fingerprint().rotate_left(1);
        self.splitter = Splitter::new(input);
    }

    /// The same for one of mydumper's files, whose name gave its role and its database.
    pub fn next_mydumper_file(&mut self, input: R, role: FileRole, database: &str) {
        self.next_file(input);
        self.script.use_database(database);
        if role == FileRole::Programs {
            // In place of DELIMITER, it puts a space after each semicolon that ends a line of a body.
            self.splitter.set_delimiter(b";\n".to_vec());
        }
    }

    /// The next rows, or `None` at the end of the input.
    pub fn next_rows(&mut self) -> Result<Option<Rows>, DumpError> {
        while let Some(piece) = self.splitter.next_piece(self.script.dialect())? {
            let Some((plan, values)) = self.script.run(piece)? else { continue };
            let finished = self.gathered.take_if(|rows| !rows.follows(plan) || rows.size_bytes() >= ROWS_TARGET_BYTES);
            self.gathered.get_or_insert_with(|| Rows::new(plan)).add(values);
            if finished.is_some() {
                return Ok(finished);
            }
        }
        Ok(self.gathered.take())
    }

    /// How many bytes of the input have been dealt with.
    pub fn offset(&self) -> u64 {
        self.splitter.offset()
    }

    /// Skips any rows that are left, and checks that the dump is whole.
    pub fn finish(mut self) -> Result<Dump, DumpError> {
        self.end_file()?;
        let (offset, fingerprint) = (self.offset(), self.fingerprint());
        self.script.finish(fingerprint).map_err(|problem| problem.at(offset))
    }

    /// Skips any rows that are left in this file, and checks that it is whole.
    pub fn end_file(&mut self) -> Result<(), DumpError> {
        while self.next_rows()?.is_some() {}
        self.script.end_file().map_err(|problem| problem.at(self.offset()))
    }

    fn fingerprint(&self) -> u64 {
        self.earlier_fingerprint ^ self.splitter.fingerprint()
    }
}

/// Whether a file that starts with `head` could be a dump or a script.
pub fn looks_like_sql(head: &[u8]) -> bool {
    const FIRST_WORDS: &str =
        "SET USE CREATE DROP INSERT REPLACE ALTER LOCK START BEGIN DELIMITER CHANGE TRUNCATE UPDATE DELETE GRANT";
    let head = head.strip_prefix(split::BYTE_ORDER_MARK).unwrap_or(head).trim_ascii_start();
    let mut cursor = cursor::Cursor::new(head, Dialect::default());
    match head {
        [b'/', b'*', ..] => true,
        // Dashes that run into a word open a key or a certificate, which an error must not quote.
        [b'-', b'-', ..] => head.iter().find(|byte| **byte != b'-').is_none_or(|byte| *byte <= b' '),
        // Shell scripts and notes start with this too.
        [b'#', ..] if memchr::memmem::find(head, b"/*!").is_some() => true,
        _ => FIRST_WORDS.split(' ').any(|word| cursor.keyword(word)),
    }
}
