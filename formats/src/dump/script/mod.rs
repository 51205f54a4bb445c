//! Following a file's statements as the server that loads it would.

mod adding;
mod commands;
mod definitions;
mod edits;
mod inserts;
mod storing;
mod transaction;
mod values;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

pub(super) use self::commands::Request;
use self::inserts::Insertion;
use self::storing::Unread;
use self::transaction::Transaction;
use super::catalog::Catalog;
use super::cursor::Cursor;
use super::error::excerpt;
use super::insert::{Plan, table_name};
use super::mydumper::Metadata;
use super::provenance::Provenance;
use super::rows::Values;
use super::session::Session;
use super::side_effects::{Cause, Programs};
use super::split::Piece;
use super::typing::Typing;
use super::{Dump, DumpError, DumpProblem, Rows};
use crate::dialect::Dialect;
use crate::{ObjectChange, TableDef, TableName, TimeZone};

/// Their tables have odd definitions and statements of their own, which must not fail a dump of everything.
const SYSTEM_DATABASES: [&str; 4] = ["mysql", "sys", "information_schema", "performance_schema"];

#[derive(Default)]
pub(super) struct Script {
    /// From USE, or from the caller.
    database: Option<String>,
    callers_database: Option<String>,
    /// The one that the file before this ended in.
    earlier_database: String,
    ends_without_delimiter: bool,
    default_zone: Option<TimeZone>,
    assumed_utc: bool,
    session: Session,
    /// The last that the session's settings made certain.
    dialect: Dialect,
    provenance: Provenance,
    catalog: Catalog,
    programs: Programs,
    objects: Vec<ObjectChange>,
    /// The table whose data the last comment announced.
    announced: Option<usize>,
    /// The last statement, if it was an INSERT.
    insertion: Option<Insertion>,
    unread: Option<Unread>,
    /// Whether any rows were not printed by a dump program.
    has_own_rows: bool,
    /// The tables whose triggers are accounted for, as long as only INSERT statements follow.
    fired: HashSet<usize>,
    transaction: Transaction,
    /// The text of each prepared statement, where it is known.
    prepared: HashMap<String, Option<Vec<u8>>>,
    request: Option<Request>,
}

impl Script {
    pub(super) fn new(database: Option<String>) -> Self {
        Self { callers_database: database.clone(), database, ..Self::default() }
    }

    pub(super) fn use_database(&mut self, name: &str) {
        self.database = Some(name.to_owned());
    }

    pub(super) fn borrow_definitions(&mut self, tables: impl IntoIterator<Item = (TableName, Arc<TableDef>)>) {
        tables.into_iter().for_each(|(name, def)| self.catalog.borrow(name, def));
    }

    pub(super) fn begin_mydumper(&mut self, metadata: &Metadata) {
        self.provenance.begin_mydumper(metadata);
    }

    pub(super) fn set_default_zone(&mut self, zone: TimeZone) {
        self.default_zone = Some(zone);
    }

    pub(super) fn dialect(&self) -> Dialect {
        self.dialect
    }

    /// Returns the rows of an INSERT that a dump program wrote, if they can be known.
    pub(super) fn run(&mut self, piece: Piece) -> Result<Option<(Arc<Plan>, Values)>, DumpError> {
        if piece.lacks_delimiter {
            if !self.provenance.is_handwritten() {
                return Err(DumpProblem::CutOffInStatement.at(piece.offset));
            }
            self.ends_without_delimiter = true;
        }
        self.catalog.earn_effort(piece.text.len());
        if !self.insertion.as_ref().is_some_and(|insertion| insertion.is_repeated_by(&piece)) {
            self.insertion = None;
            let outcome = if piece.is_comment { self.comment(&piece.text) } else { self.statement(&piece.text) };
            outcome.map_err(|problem| problem.at(piece.offset))?;
        }
        self.take_values(piece)
    }

    /// What the last statement asked of the client.
    pub(super) fn take_request(&mut self) -> Option<Request> {
        self.request.take()
    }

    /// Some of a script's rows, if too many are held or no statement is to come.
    pub(super) fn release_rows(&mut self, is_at_end: bool) -> Vec<Rows> {
        self.catalog.release(is_at_end)
    }

    /// Ends the session, as the client does at a file's end.
    pub(super) fn end_file(&mut self) -> Result<(), DumpProblem> {
        self.provenance.end_file()?;
        let lost = self.transaction.roll_back();
        self.mark_unknown(lost, "the script never commits them");
        self.catalog.end_file();
        self.earlier_database = self.current_database().to_owned();
        (self.database, self.provenance.database) = (self.callers_database.clone(), None);
        (self.session, self.announced, self.insertion, self.transaction, self.fired) = Default::default();
        self.refresh_dialect()
    }

    pub(super) fn finish(mut self, fingerprint: u64) -> Dump {
        let moment = self.provenance.finish();
        let (databases, tables) = self.catalog.finish(&moment, self.has_own_rows);
        Dump {
            flavor: self.provenance.flavor(),
            server_version: self.provenance.server_version,
            position: moment.position,
            gtids: moment.gtids,
            completed_on: self.provenance.completed_on,
            follows_gtids: self.provenance.follows_gtids,
            fingerprint,
            assumed_utc: self.assumed_utc,
            objects: self.objects,
            ends_without_delimiter: self.ends_without_delimiter,
            databases,
            tables,
        }
    }

    fn comment(&mut self, line: &[u8]) -> Result<(), DumpProblem> {
        let line = line.strip_prefix(b"--").unwrap_or(line).trim_ascii();
        self.provenance.note_comment(&String::from_utf8_lossy(line))?;
        // Errors wait for a statement that depends on the settings.
        self.refresh_dialect().ok();
        let mut cursor = Cursor::new(line, self.dialect);
        if let Some(name) = line.strip_prefix(b"Dumping data for table ") {
            self.announced = self.announce_data(&mut Cursor::new(name, self.dialect));
        } else if let (true, Some(table)) = (line.starts_with(b"WHERE: "), self.announced) {
            self.catalog.tables[table].mark_unknown("the dump was made with --where, and has only some of the rows");
        } else if cursor.keyword("CHANGE") {
            self.provenance.note_change_source(cursor);
        } else if line.starts_with(b"SET GLOBAL gtid_slave_pos=") || line.starts_with(b"/* SET @@GLOBAL.GTID_PURGED=") {
            let statement = line.strip_prefix(b"/*").unwrap_or(line).split(|byte| *byte == b';').next();
            self.statement(statement.unwrap_or_default())?;
        }
        Ok(())
    }

    fn statement(&mut self, sql: &[u8]) -> Result<(), DumpProblem> {
        let mut cursor = Cursor::new(sql, self.dialect);
        if !{ cursor }.any_keyword(&["INSERT", "REPLACE"]) {
            self.fired.clear();
            if cursor.peek().is_none() || self.session_statement(cursor)? {
                return Ok(());
            }
        }
        self.refresh_dialect()?;
        if self.begin_insert(sql)? || self.edit(sql)? {
            return Ok(());
        }
        match self.other_statement(sql) {
            Err(_) if SYSTEM_DATABASES.contains(&self.current_database()) => Ok(()),
            outcome => outcome,
        }
    }

    /// Notes that the file has come to the data of the table named next.
    fn announce_data(&mut self, cursor: &mut Cursor<'_>) -> Option<usize> {
        let index = self.catalog.find(&table_name(cursor, self.current_database())?)?;
        self.catalog.tables[index].has_data_section = true;
        if self.provenance.author().prints_values() {
            self.provenance.note_row_change();
        }
        Some(index)
    }

    /// Accounts for the stored functions that otherwise harmless text may call, and the variables that it may set.
    fn note_calls(&mut self, sql: &[u8]) {
        let (text, database) = (self.unicode(sql), self.current_database().to_owned());
        self.note_effects(&Cause::Code(&text, &database), &format!("the script runs {}", excerpt(sql)));
    }

    fn note_effects(&mut self, cause: &Cause<'_>, reason: &str) {
        let effects = self.programs.effects(cause, &self.catalog);
        effects.variables.iter().for_each(|name| self.session.forget(name));
        self.mark_unknown(effects.tables, reason);
    }

    fn mark_unknown(&mut self, tables: Vec<usize>, reason: &str) {
        tables.into_iter().for_each(|index| self.catalog.tables[index].mark_unknown(reason));
    }

    fn zone(&self) -> Result<TimeZone, DumpProblem> {
        Ok(self.session.time_zone()?.or(self.default_zone).unwrap_or_default())
    }

    fn typing(&self) -> Result<Typing, DumpProblem> {
        Typing::of(&self.session, self.dialect, self.zone()?)
    }

    fn refresh_dialect(&mut self) -> Result<(), DumpProblem> {
        self.dialect = self.session.dialect(self.provenance.flavor(), self.provenance.effective_version())?;
        Ok(())
    }

    /// Empty if there is none.
    fn current_database(&self) -> &str {
        self.database.as_deref().or(self.provenance.database.as_deref()).unwrap_or(&self.earlier_database)
    }

    fn unicode(&self, sql: &[u8]) -> String {
        self.dialect.charset.decode(sql).unwrap_or_else(|_| String::from_utf8_lossy(sql)).into_owned()
    }
}
