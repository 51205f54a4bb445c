//! The grammar of statements. It trusts that a server accepted them, so it is lenient about what it allows and strict
//! about what it understands.

mod alter;
mod column;
mod constant;
mod constraint;
mod create;
mod cursor;
mod data_type;
mod expression;
mod object;
mod option;
mod outline;
mod partition;
mod partition_bounds;
mod write;

use self::cursor::Cursor;
pub use self::outline::{ProgramOutline, Schedule};
pub(super) use self::partition_bounds::{Bound, read_bounds, read_scheme};
use super::error::Result;
use super::syntax::CollationSpec;
use super::{Context, Statement, sql_mode};
use crate::{Collation, TableName, Trigger, TriggerOrder};

const ACCOUNT_STATEMENTS: [&str; 5] = ["GRANT", "REVOKE", "RENAME USER", "SET PASSWORD", "SET DEFAULT ROLE"];
const ACCOUNT_OBJECTS: [&str; 3] = ["USER", "ROLE", "SERVER"];
const HARMLESS_STATEMENTS: [&str; 20] = [
    "ANALYZE TABLE",
    "ANALYZE TABLES",
    "BEGIN WORK",
    "CACHE INDEX",
    "CHECK",
    "CHECKSUM",
    "COMMIT",
    "FLUSH",
    "INSTALL",
    "LOAD INDEX",
    "LOCK",
    "OPTIMIZE",
    "RELEASE SAVEPOINT",
    "SAVEPOINT",
    "SET",
    "SHOW",
    "START TRANSACTION",
    "UNINSTALL",
    "UNLOCK",
    "USE",
];
const HARMLESS_OBJECTS: [&str; 7] = [
    "INSTANCE",
    "LIBRARY",
    "LOGFILE GROUP",
    "RESOURCE GROUP",
    "SPATIAL REFERENCE SYSTEM",
    "TABLESPACE",
    "UNDO TABLESPACE",
];

/// Reads one statement, in the client's character set, and tells as much of it as it can.
pub fn parse(sql: &[u8], context: &Context) -> Statement {
    Cursor::new(sql, context).statement().unwrap_or(Statement::Unrecognized)
}

impl Cursor<'_> {
    fn statement(&mut self) -> Result<Statement> {
        while self.eat("SET STATEMENT") {
            self.seek(&["FOR"]);
            self.expect("FOR")?;
        }
        if self.eat_any(&ACCOUNT_STATEMENTS) {
            Ok(Statement::Account)
        } else if self.at_end() || self.eat_any(&HARMLESS_STATEMENTS) || self.is_only("BEGIN") {
            Ok(Statement::Harmless)
        } else if self.eat("CREATE") {
            self.create()
        } else if self.eat("ALTER") {
            self.alter()
        } else if self.eat("DROP") {
            self.drop()
        } else if self.eat_any(&["RENAME TABLE", "RENAME TABLES"]) {
            self.rename_tables()
        } else if self.eat("TRUNCATE") {
            self.eat("TABLE");
            let table = self.table_name()?;
            self.lock_wait();
            self.expect_end().map(|()| Statement::Truncate(table))
        } else {
            self.write()
        }
    }

    fn is_only(mut self, phrase: &str) -> bool {
        self.eat(phrase) && self.at_end()
    }

    fn create(&mut self) -> Result<Statement> {
        let or_replace = self.eat("OR REPLACE");
        if let Some(statement) = self.object_definition(false)? {
            return Ok(statement);
        }
        self.object_preamble()?;
        if self.eat_any(&["DATABASE", "SCHEMA"]) {
            self.create_database(or_replace)
        } else if self.eat_any(&["TEMPORARY TABLE", "TEMPORARY SEQUENCE"]) {
            self.eat("IF NOT EXISTS");
            self.table_name().map(Statement::CreateTemporaryTable)
        } else if self.token.is_any(&["TABLE", "SEQUENCE"]) {
            self.create_table(or_replace)
        } else if self.eat("TRIGGER") {
            self.create_trigger()
        } else if let Some(statement) = self.other_object() {
            Ok(statement)
        } else {
            self.create_index(or_replace)
        }
    }

    fn alter(&mut self) -> Result<Statement> {
        if let Some(statement) = self.object_definition(true)? {
            Ok(statement)
        } else if self.eat_any(&["DATABASE", "SCHEMA"]) {
            let unnamed = self.token.is_any(&["DEFAULT", "CHARACTER", "CHAR", "CHARSET", "COLLATE", "READ"])
                || (self.token.is_any(&["ENCRYPTION", "COMMENT"]) && !self.peek().is_name());
            let name = if unnamed { self.context.database.clone().unwrap_or_default() } else { self.name()? };
            Ok(Statement::AlterDatabase { name: self.stored_name(&name), collation: self.database_collation()? })
        } else if self.eat("SEQUENCE") {
            self.alter_sequence()
        } else if let Some(statement) = self.other_object() {
            Ok(statement)
        } else {
            self.alter_table()
        }
    }

    fn drop(&mut self) -> Result<Statement> {
        if self.eat_any(&["DATABASE", "SCHEMA"]) {
            self.eat("IF EXISTS");
            Ok(Statement::DropDatabase { name: self.database_name()? })
        } else if self.eat_any(&["TEMPORARY", "PREPARE"]) {
            Ok(Statement::Harmless)
        } else if self.eat_any(&["TABLE", "TABLES", "SEQUENCE"]) {
            self.eat("IF EXISTS");
            let tables = self.list(Self::table_name)?;
            self.lock_wait();
            self.eat_any(&["RESTRICT", "CASCADE"]);
            self.expect_end().map(|()| Statement::DropTables(tables))
        } else if self.eat("TRIGGER") {
            self.eat("IF EXISTS");
            let TableName { database, table: name } = self.name_in_database()?;
            Ok(Statement::DropTrigger { database, name })
        } else if let Some(statement) = self.other_object() {
            Ok(statement)
        } else if let Some(statement) = self.dropped_objects()? {
            Ok(statement)
        } else {
            self.drop_index()
        }
    }

    /// What follows CREATE, ALTER or DROP, if it is something that an archive does not keep.
    fn other_object(&mut self) -> Option<Statement> {
        if self.eat_any(&ACCOUNT_OBJECTS) {
            return Some(Statement::Account);
        }
        self.eat_any(&HARMLESS_OBJECTS).then_some(Statement::Harmless)
    }

    fn create_database(&mut self, or_replace: bool) -> Result<Statement> {
        let (if_not_exists, name) = (self.eat("IF NOT EXISTS"), self.database_name()?);
        Ok(Statement::CreateDatabase { name, if_not_exists, or_replace, collation: self.database_collation()? })
    }

    fn database_collation(&mut self) -> Result<Option<Collation>> {
        let mut spec = CollationSpec::default();
        while !self.at_end() {
            if !self.collation_option(&mut spec)? {
                self.advance();
            }
        }
        let server = &self.context.server_collation;
        spec.is_given().then(|| spec.resolve(server, server, self.context)).transpose()
    }

    fn create_trigger(&mut self) -> Result<Statement> {
        let if_not_exists = self.eat("IF NOT EXISTS");
        let trigger = self.name_in_database()?;
        self.seek(&["ON"]);
        self.expect("ON")?;
        let (database, table) = self.qualified_name()?;
        let table = TableName::new(self.stored_name(&database.unwrap_or(trigger.database)), self.stored_name(&table));
        let sql_mode = sql_mode::names(self.context.sql_mode, self.context.flavor);
        self.eat("FOR EACH ROW");
        // The other trigger may be dropped or replaced later, so the text is kept without it.
        let head = &self.sql[..self.offset()];
        let order = match self.peek().is(":") {
            true => None,
            false => self.choose(&[("PRECEDES", true), ("FOLLOWS", false)]),
        };
        let order =
            order.map(|precedes| self.name_or_text().map(|other| TriggerOrder { precedes, other })).transpose()?;
        let sql = self.decode_lossily(&[head, &self.sql[self.offset()..]].concat());
        let trigger = Trigger { name: trigger.table, sql, sql_mode };
        Ok(Statement::CreateTrigger { table, trigger, order, if_not_exists })
    }

    fn rename_tables(&mut self) -> Result<Statement> {
        self.eat("IF EXISTS");
        let renames = self.list(|cursor| {
            let from = cursor.table_name()?;
            cursor.lock_wait();
            cursor.expect("TO")?;
            Ok((from, cursor.table_name()?))
        })?;
        self.expect_end().map(|()| Statement::RenameTables(renames))
    }

    /// MariaDB's `WAIT n` and `NOWAIT`.
    fn lock_wait(&mut self) {
        if self.eat("WAIT") {
            self.advance();
        }
        self.eat("NOWAIT");
    }
}
