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
mod rows;
mod script;
mod session;
mod side_effects;
mod split;
mod table;
#[cfg(test)]
mod tests;
mod typing;

use std::io::{self, Read};
use std::sync::Arc;

pub use self::error::{DumpError, DumpProblem};
use self::mydumper::{FileRole, Metadata};
pub use self::outline::Outline;
pub use self::rows::Rows;
use self::script::{Request, Script};
use self::split::{Piece, Splitter};
use crate::dialect::Dialect;
use crate::{Collation, ColumnId, Flavor, GtidSet, ObjectChange, Position, TableDef, TableName, TimeZone};

/// Neighbouring INSERT statements are gathered until they weigh this much.
const ROWS_TARGET_BYTES: usize = 512 << 10;
/// How many files deep a script may `source` others.
const MAX_SOURCE_DEPTH: usize = 16;

type Opener<R> = Box<dyn Fn(&str) -> io::Result<R>>;

/// Reads a dump from start to end, in memory bounded by its longest statement.
pub struct DumpReader<R> {
    splitter: Splitter<R>,
    /// The files that are being run by `source`, with their names.
    sourced: Vec<(String, Splitter<R>)>,
    open: Opener<R>,
    has_quit: bool,
    is_last_file: bool,
    script: Script,
    gathered: Option<Rows>,
    released: Vec<Rows>,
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

impl<R: Read> DumpReader<R> {
    /// `database` is for tables that come before any USE statement. It wins over the header's comment.
    pub fn new(input: R, database: Option<String>) -> Self {
        Self {
            splitter: Splitter::new(input),
            sourced: Vec::new(),
            open: Box::new(|_| Err(io::ErrorKind::Unsupported.into())),
            has_quit: false,
            is_last_file: true,
            script: Script::new(database),
            gathered: None,
            released: Vec::new(),
            earlier_fingerprint: 0,
        }
    }

    /// Gives the way to open the files that the input runs with `source`.
    pub fn set_opener(&mut self, open: impl Fn(&str) -> io::Result<R> + 'static) {
        self.open = Box::new(open);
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
    pub fn next_file(&mut self, input: R, is_last: bool) {
        self.earlier_fingerprint = self.fingerprint().rotate_left(1);
        (self.splitter, self.has_quit, self.is_last_file) = (Splitter::new(input), false, is_last);
    }

    /// The same for one of mydumper's files, whose name gave its role and its database.
    pub fn next_mydumper_file(&mut self, input: R, role: FileRole, database: &str) {
        self.next_file(input, true);
        self.script.use_database(database);
        if role == FileRole::Programs {
            // In place of DELIMITER, it puts a space after each semicolon that ends a line of a body.
            self.splitter.set_delimiter(b";\n".to_vec());
        }
    }

    /// The next rows, or `None` at the end of the input.
    pub fn next_rows(&mut self) -> Result<Option<Rows>, DumpError> {
        loop {
            if self.released.is_empty() {
                self.released = self.script.release_rows(false);
            }
            if let Some(rows) = self.released.pop() {
                return Ok(Some(rows));
            }
            match self.step().map_err(|error| self.within_sourced(error))? {
                Step::Finished(rows) => return Ok(Some(rows)),
                Step::Made => {}
                Step::End => break,
            }
        }
        self.released = self.script.release_rows(self.is_last_file);
        Ok(self.gathered.take().or_else(|| self.released.pop()))
    }

    /// How many bytes of the input have been dealt with.
    pub fn offset(&self) -> u64 {
        self.splitter.offset()
    }

    /// Skips any rows that are left, and checks that the dump is whole.
    pub fn finish(mut self) -> Result<Dump, DumpError> {
        self.end_file()?;
        let fingerprint = self.fingerprint();
        Ok(self.script.finish(fingerprint))
    }

    /// Skips any rows that are left in this file, and checks that it is whole.
    pub fn end_file(&mut self) -> Result<(), DumpError> {
        while self.next_rows()?.is_some() {}
        self.script.end_file().map_err(|problem| problem.at(self.offset()))
    }

    fn step(&mut self) -> Result<Step, DumpError> {
        if self.script.read_on()? {
            return Ok(Step::Made);
        }
        let Some(piece) = self.next_piece()? else { return Ok(Step::End) };
        let Some((plan, values)) = self.script.run(piece)? else { return Ok(Step::Made) };
        let finished = self.gathered.take_if(|rows| !rows.follows(&plan) || rows.size_bytes() >= ROWS_TARGET_BYTES);
        self.gathered.get_or_insert_with(|| Rows::printed(plan)).add(values);
        Ok(finished.map_or(Step::Made, Step::Finished))
    }

    fn next_piece(&mut self) -> Result<Option<Piece>, DumpError> {
        let offset = self.sourced.last().map_or(&self.splitter, |(_, splitter)| splitter).offset();
        match self.script.take_request() {
            Some(Request::Run(text)) => {
                return Ok(Some(Piece { is_comment: false, lacks_delimiter: false, text: text.into(), offset }));
            }
            Some(Request::Source(name)) => {
                let input = match self.sourced.len() {
                    ..MAX_SOURCE_DEPTH => (self.open)(&name).map_err(|error| error.to_string()),
                    _ => Err(format!("files source others over {MAX_SOURCE_DEPTH} deep")),
                };
                let input = input.map_err(|cause| DumpProblem::Unsourced { name: name.clone(), cause }.at(offset))?;
                self.sourced.push((name, Splitter::new(input)));
            }
            // It ends only the file that it is in.
            Some(Request::Quit) => self.has_quit = !self.leave_sourced(),
            None => {}
        }
        while !self.has_quit {
            let splitter = self.sourced.last_mut().map_or(&mut self.splitter, |(_, splitter)| splitter);
            let piece = splitter.next_piece(self.script.dialect())?;
            if piece.is_some() || !self.leave_sourced() {
                return Ok(piece);
            }
        }
        Ok(None)
    }

    /// False if no file is being sourced.
    fn leave_sourced(&mut self) -> bool {
        let Some((_, splitter)) = self.sourced.pop() else { return false };
        self.earlier_fingerprint = (self.earlier_fingerprint ^ splitter.fingerprint()).rotate_left(1);
        true
    }

    fn within_sourced(&self, error: DumpError) -> DumpError {
        match self.sourced.last() {
            Some((name, _)) => DumpProblem::InSourced { name: name.clone(), error: error.into() }.at(self.offset()),
            None => error,
        }
    }

    fn fingerprint(&self) -> u64 {
        self.earlier_fingerprint ^ self.splitter.fingerprint()
    }
}

enum Step {
    Made,
    /// These rows are no longer being gathered.
    Finished(Rows),
    End,
}

/// Whether a file that starts with `head` is the output of mysqldump or mariadb-dump, with its comments.
pub fn is_dump(head: &[u8]) -> bool {
    let mut lines = head.strip_prefix(split::BYTE_ORDER_MARK).unwrap_or(head).split(|byte| *byte == b'\n').take(2);
    lines.any(|line| line.starts_with(b"-- MySQL dump ") || line.starts_with(b"-- MariaDB dump "))
}

/// Whether a file that starts with `head` could be a dump or a script.
pub fn looks_like_sql(head: &[u8]) -> bool {
    const FIRST_WORDS: &str = "SET USE CREATE DROP INSERT REPLACE ALTER LOCK START BEGIN DELIMITER CHANGE TRUNCATE \
        UPDATE DELETE GRANT SELECT SHOW FLUSH RENAME CALL SOURCE WARNINGS CHARSET";
    let head = head.strip_prefix(split::BYTE_ORDER_MARK).unwrap_or(head).trim_ascii_start();
    let mut cursor = cursor::Cursor::new(head, Dialect::default());
    match head {
        [b'/', b'*', ..] => true,
        _ if client::starts_warning(head) => memchr::memmem::find(head, b"/*!").is_some(),
        // Dashes that run into a word open a key or a certificate, which an error must not quote.
        [b'-', b'-', ..] => head.iter().find(|byte| **byte != b'-').is_none_or(|byte| *byte <= b' '),
        // Shell scripts and notes start with this too.
        [b'#', ..] if memchr::memmem::find(head, b"/*!").is_some() => true,
        _ => FIRST_WORDS.split(' ').any(|word| cursor.keyword(word)),
    }
}
