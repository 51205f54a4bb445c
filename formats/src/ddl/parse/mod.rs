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
mod option;
mod partition;
mod write;

use self::cursor::Cursor;
use super::error::Result;
use super::syntax::CollationSpec;
use super::{Context, ObjectKind, Statement};
use crate::{Collation, TableName, Trigger};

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
const STORED_OBJECTS: [(&str, ObjectKind); 8] = [
    ("VIEW", ObjectKind::View),
    ("JSON RELATIONAL DUALITY VIEW", ObjectKind::View),
    ("JSON DUALITY VIEW", ObjectKind::View),
    ("PROCEDURE", ObjectKind::Procedure),
    ("FUNCTION", ObjectKind::Function),
    ("PACKAGE BODY", ObjectKind::Function),
    ("PACKAGE", ObjectKind::Function),
    ("EVENT", ObjectKind::Event),
];

/// Reads one statement, in the client's character set, and tells as much of it as it can.
pub fn parse(sql: &[u8], context: &Context) -> Statement {
    Cursor::new(sql, context).statement(sql).unwrap_or(Statement::Unrecognized)
}

impl Cursor<'_> {
    fn statement(&mut self, sql: &[u8]) -> Result<Statement> {
        while self.eat("SET STATEMENT") {
            self.seek(&["FOR"]);
            self.expect("FOR")?;
        }
        if self.eat_any(&ACCOUNT_STATEMENTS) {
            Ok(Statement::Account)
        } else if self.at_end() || self.eat_any(&HARMLESS_STATEMENTS) || self.is_only("BEGIN") {
            Ok(Statement::Harmless)
        } else if self.eat("CREATE") {
            self.create(sql)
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

    fn create(&mut self, sql: &[u8]) -> Result<Statement> {
        let or_replace = self.eat("OR REPLACE");
        self.stored_object_preamble()?;
        if self.eat_any(&["DATABASE", "SCHEMA"]) {
            self.create_database(or_replace)
        } else if self.eat_any(&["TEMPORARY TABLE", "TEMPORARY SEQUENCE"]) {
            self.eat("IF NOT EXISTS");
            self.table_name().map(Statement::CreateTemporaryTable)
        } else if self.token.is_any(&["TABLE", "SEQUENCE"]) {
            self.create_table(or_replace)
        } else if self.eat("TRIGGER") {
            self.create_trigger(sql)
        } else if let Some(statement) = self.other_object(false)? {
            Ok(statement)
        } else {
            self.create_index(or_replace)
        }
    }

    fn alter(&mut self) -> Result<Statement> {
        self.stored_object_preamble()?;
        if self.eat_any(&["DATABASE", "SCHEMA"]) {
            let unnamed = self.token.is_any(&["DEFAULT", "CHARACTER", "CHAR", "CHARSET", "COLLATE", "READ"])
                || (self.token.is_any(&["ENCRYPTION", "COMMENT"]) && !self.peek().is_name());
            let name = if unnamed { self.context.database.clone().unwrap_or_default() } else { self.name()? };
            Ok(Statement::AlterDatabase { name, collation: self.database_collation()? })
        } else if self.eat("SEQUENCE") {
            self.eat("IF EXISTS");
            Ok(Statement::Write { tables: vec![self.table_name()?], may_call_routine: false })
        } else if let Some(statement) = self.other_object(false)? {
            Ok(statement)
        } else {
            self.alter_table()
        }
    }

    fn drop(&mut self) -> Result<Statement> {
        if self.eat_any(&["DATABASE", "SCHEMA"]) {
            self.eat("IF EXISTS");
            Ok(Statement::DropDatabase { name: self.name()? })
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
            let TableName { database, table: name } = self.table_name()?;
            Ok(Statement::DropTrigger { database, name })
        } else if let Some(statement) = self.other_object(true)? {
            Ok(statement)
        } else {
            self.drop_index()
        }
    }

    /// What follows CREATE, ALTER or DROP, if it is no kind of table.
    fn other_object(&mut self, dropped: bool) -> Result<Option<Statement>> {
        if self.eat_any(&ACCOUNT_OBJECTS) {
            return Ok(Some(Statement::Account));
        }
        if self.eat_any(&HARMLESS_OBJECTS) {
            return Ok(Some(Statement::Harmless));
        }
        let Some(kind) = self.choose(&STORED_OBJECTS) else { return Ok(None) };
        self.eat_any(&["IF EXISTS", "IF NOT EXISTS"]);
        Ok(Some(Statement::StoredObject { kind, name: self.table_name()?, dropped }))
    }

    fn stored_object_preamble(&mut self) -> Result<()> {
        loop {
            if self.eat_any(&["ALGORITHM =", "SQL SECURITY"]) {
                self.advance();
            } else if self.eat("DEFINER =") {
                self.account()?;
            } else if !self.eat("AGGREGATE") {
                return Ok(());
            }
        }
    }

    fn account(&mut self) -> Result<()> {
        self.name_or_text()?;
        self.eat("( )");
        if self.eat("@") {
            // A bare host, such as 10.0.0.1, is several tokens with no space between them.
            let quoted = matches!(self.advance().bytes, [b'`' | b'\'' | b'"', ..]);
            while !quoted && !self.token.spaced && !self.at_end() {
                self.advance();
            }
        }
        Ok(())
    }

    fn create_database(&mut self, or_replace: bool) -> Result<Statement> {
        if or_replace {
            // It also drops every table of a database that exists.
            return Ok(Statement::Unrecognized);
        }
        let if_not_exists = self.eat("IF NOT EXISTS");
        Ok(Statement::CreateDatabase { name: self.name()?, if_not_exists, collation: self.database_collation()? })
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

    fn create_trigger(&mut self, sql: &[u8]) -> Result<Statement> {
        self.eat("IF NOT EXISTS");
        let trigger = self.table_name()?;
        self.seek(&["ON"]);
        self.expect("ON")?;
        let (database, table) = self.qualified_name()?;
        let table = TableName::new(database.unwrap_or(trigger.database), table);
        Ok(Statement::CreateTrigger { table, trigger: Trigger { name: trigger.table, sql: self.decode_lossily(sql) } })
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
