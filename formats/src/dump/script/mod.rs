//! Following a file's statements as the server that loads it would.

mod definitions;
mod inserts;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use self::inserts::Insertion;
use super::catalog::Catalog;
use super::cursor::Cursor;
use super::error::excerpt;
use super::insert::{Plan, table_name};
use super::mydumper::Metadata;
use super::provenance::{Author, Provenance};
use super::rows::Values;
use super::session::{Session, Setting};
use super::side_effects::{Cause, Programs};
use super::split::Piece;
use super::{Dump, DumpError, DumpProblem};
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
    temporary_tables: HashSet<TableName>,
    /// The table whose data the last comment announced.
    announced: Option<usize>,
    /// The last statement, if it was an INSERT.
    insertion: Option<Insertion>,
    in_transaction: bool,
    /// Tables with rows that a ROLLBACK, or the end of the file, would take back.
    uncommitted: HashSet<usize>,
    /// Whether each prepared statement is known to be harmless.
    prepared: HashMap<String, bool>,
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

    /// Returns the rows of an INSERT into a table whose rows can be known.
    pub(super) fn run(&mut self, piece: Piece) -> Result<Option<(&Arc<Plan>, Values)>, DumpError> {
        if piece.lacks_delimiter {
            if !self.provenance.is_handwritten() {
                return Err(DumpProblem::CutOffInStatement.at(piece.offset));
            }
            self.ends_without_delimiter = true;
        }
        if !self.insertion.as_ref().is_some_and(|insertion| insertion.is_repeated_by(&piece)) {
            self.insertion = None;
            let outcome = if piece.is_comment { self.comment(&piece.text) } else { self.statement(&piece.text) };
            outcome.map_err(|problem| problem.at(piece.offset))?;
        }
        self.take_values(piece)
    }

    /// Ends the session, as the client does at a file's end.
    pub(super) fn end_file(&mut self) -> Result<(), DumpProblem> {
        self.provenance.end_file()?;
        self.roll_back("the script never commits them");
        self.catalog.end_file();
        self.earlier_database = self.current_database().to_owned();
        (self.database, self.provenance.database) = (self.callers_database.clone(), None);
        (self.session, self.temporary_tables, self.announced, self.insertion, self.in_transaction) = Default::default();
        self.refresh_dialect()
    }

    pub(super) fn finish(mut self, fingerprint: u64) -> Result<Dump, DumpProblem> {
        let moment = self.provenance.finish();
        let (databases, tables) = self.catalog.finish(moment.position.is_some());
        if databases.is_empty() && tables.is_empty() {
            return Err(DumpProblem::Empty);
        }
        Ok(Dump {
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
        })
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
        if cursor.peek().is_none() || cursor.keyword("SET") && self.set(cursor)? {
            return Ok(());
        }
        if self.session_statement(Cursor::new(sql, self.dialect))? {
            return Ok(());
        }
        self.refresh_dialect()?;
        if self.begin_insert(sql)? {
            return Ok(());
        }
        match self.other_statement(sql) {
            Err(_) if SYSTEM_DATABASES.contains(&self.current_database()) => Ok(()),
            outcome => outcome,
        }
    }

    /// False if this SET assigns no variables, as `SET PASSWORD FOR` and `SET TRANSACTION` do not.
    fn set(&mut self, cursor: Cursor<'_>) -> Result<bool, DumpProblem> {
        let Some(names) = self.session.set(cursor) else { return Ok(false) };
        for name in names {
            self.provenance.note_variable(&name, &self.session)?;
            if name == "system_versioning_insert_history" {
                let versioned = self.catalog.tables.iter_mut().filter(|table| table.dumped.def.versioned);
                versioned.for_each(|table| {
                    table.mark_unknown("the dump mixes them with their history, as with --dump-history")
                });
            }
            if name == "autocommit" && !self.in_transaction && self.autocommits() {
                self.commit();
            }
        }
        self.refresh_dialect().ok();
        self.note_calls(cursor.rest);
        Ok(true)
    }

    /// Runs a statement about the session, not its tables. False if it is of another kind.
    fn session_statement(&mut self, mut cursor: Cursor<'_>) -> Result<bool, DumpProblem> {
        let sql = cursor.rest;
        if cursor.keyword("USE") {
            let name = cursor.name().ok_or_else(|| cursor.expected("a database"))?;
            self.catalog.database(&name).whole = true;
            self.database = Some(name);
        } else if cursor.keyword("CHANGE") {
            self.provenance.note_change_source(cursor);
        } else if cursor.keyword("LOCK") {
            self.commit();
            if cursor.any_keyword(&["TABLES", "TABLE"]) {
                self.announce_data(&mut cursor);
            }
        } else if cursor.any_keyword(&["COMMIT", "UNLOCK"]) {
            self.commit();
        } else if cursor.keyword("ROLLBACK") {
            self.roll_back("the script rolls some of them back");
        } else if cursor.keyword("PREPARE") {
            // Percona Server's dumps switch bulk loading on and off this way.
            let name = cursor.name().unwrap_or_default();
            let is_harmless =
                cursor.keyword("FROM") && cursor.peek().is_some() && cursor.rest.starts_with(b"@rocksdb_");
            self.prepared.insert(name, is_harmless);
        } else if cursor.keyword("EXECUTE") {
            return Ok(self.executes_harmlessly(cursor));
        } else if cursor.any_keyword(&["SELECT", "DO", "SHOW", "DEALLOCATE", "STOP", "IF"]) {
            // mariadb-dump guards its account statements with an IF block.
            self.note_calls(sql);
        } else if cursor.keyword("START")
            || cursor.keyword("BEGIN") && (cursor.keyword("WORK") || cursor.peek().is_none())
        {
            self.commit();
            self.in_transaction = !cursor.any_keyword(&["SLAVE", "REPLICA", "ALL"]);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// Knows only what dump programs write: Percona's prepared switch, and mariadb-dump's return to its role.
    fn executes_harmlessly(&self, mut cursor: Cursor<'_>) -> bool {
        cursor.rest.starts_with(b" IMMEDIATE CONCAT('SET ROLE ',")
            || cursor.name().and_then(|name| self.prepared.get(&name)) == Some(&true)
    }

    /// Notes that the file has come to the data of the table named next.
    fn announce_data(&mut self, cursor: &mut Cursor<'_>) -> Option<usize> {
        let index = self.catalog.find(&table_name(cursor, self.current_database())?)?;
        self.catalog.tables[index].has_data_section = true;
        if self.provenance.author() != Author::Unknown {
            self.provenance.note_row_change();
        }
        Some(index)
    }

    /// Accounts for the stored functions that an otherwise harmless statement may call.
    fn note_calls(&mut self, sql: &[u8]) {
        if sql.contains(&b'(') || sql.contains(&b';') {
            self.mark_changed(&[Cause::Code(&self.unicode(sql))], &format!("the script runs {}", excerpt(sql)));
        }
    }

    fn mark_changed(&mut self, causes: &[Cause<'_>], reason: &str) {
        for index in self.programs.tables_changed(causes, &self.catalog) {
            self.catalog.tables[index].mark_unknown(reason);
        }
    }

    fn autocommits(&self) -> bool {
        *self.session.get("autocommit") == Setting::Initial
            || matches!(self.session.switch("autocommit"), Ok(Some(true)))
    }

    fn commit(&mut self) {
        self.in_transaction = false;
        self.uncommitted.clear();
    }

    fn roll_back(&mut self, reason: &str) {
        self.uncommitted.drain().for_each(|index| self.catalog.tables[index].mark_unknown(reason));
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
