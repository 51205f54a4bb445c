//! Statements about the session and not its tables, and the commands of the `mysql` client.

use super::Script;
use crate::Literal;
use crate::dump::DumpProblem;
use crate::dump::client::ClientCommand;
use crate::dump::cursor::Cursor;
use crate::dump::expression::Expression;

/// mariadb-dump guards its account statements with an IF block.
const READING_STATEMENTS: [&str; 10] =
    ["SELECT", "TABLE", "DO", "SHOW", "DESCRIBE", "DESC", "EXPLAIN", "DEALLOCATE", "STOP", "IF"];

/// What the client is to do other than read on.
pub(in crate::dump) enum Request {
    Source(String),
    Quit,
    /// The text of a prepared statement.
    Run(Vec<u8>),
}

impl Script {
    /// False if the statement is of another kind.
    pub(super) fn session_statement(&mut self, mut cursor: Cursor<'_>) -> Result<bool, DumpProblem> {
        let sql = cursor.rest;
        if let Some(lost) = self.transaction.run(cursor) {
            self.provenance.note_transaction({ cursor }.keyword("START"), { cursor }.keyword("COMMIT"));
            self.mark_unknown(lost, "the script rolls some of them back");
        } else if let Some((command, argument)) = ClientCommand::of(sql) {
            self.client_command(command, argument)?;
        } else if cursor.keyword("USE") {
            self.enter_database(cursor)?;
        } else if cursor.keyword("SET") {
            return self.set(cursor);
        } else if cursor.keyword("CHANGE") {
            self.provenance.note_change_source(cursor);
        } else if cursor.keyword("LOCK") {
            if cursor.any_keyword(&["TABLES", "TABLE"]) {
                self.announce_data(&mut cursor);
            }
        } else if cursor.keyword("PREPARE") {
            self.prepare(cursor)?;
        } else if cursor.keyword("EXECUTE") {
            return Ok(self.execute(cursor));
        } else if let Some(copies) = self.session.copies(cursor).filter(|copies| !copies.is_empty()) {
            copies.into_iter().for_each(|(name, setting)| self.session.assign(name, setting));
        } else if cursor.any_keyword(&READING_STATEMENTS) || cursor.symbol(b'(') {
            self.note_calls(sql);
        } else {
            return Ok(cursor.keyword("ANALYZE") && cursor.any_keyword(&["LOCAL", "NO_WRITE_TO_BINLOG"]));
        }
        Ok(true)
    }

    fn client_command(&mut self, command: ClientCommand, argument: &[u8]) -> Result<(), DumpProblem> {
        match command {
            ClientCommand::Use => self.enter_database(Cursor::new(argument, self.dialect))?,
            ClientCommand::Charset => drop(self.set(Cursor::new(&[b"NAMES ", argument].concat(), self.dialect))?),
            ClientCommand::Source => self.request = Some(Request::Source(self.unicode(argument))),
            ClientCommand::Quit => self.request = Some(Request::Quit),
            ClientCommand::Display => {}
        }
        Ok(())
    }

    fn enter_database(&mut self, mut cursor: Cursor<'_>) -> Result<(), DumpProblem> {
        // The client takes a bare name whole, whatever is in it.
        let name = match cursor.peek() {
            Some(b'`' | b'"') => cursor.name(),
            _ => self.unicode(cursor.rest).split_whitespace().next().map(|name| name.trim_matches('\'').to_owned()),
        };
        let name = self.catalog.spelling_of_database(name.ok_or_else(|| cursor.expected("a database"))?);
        self.catalog.database(&name).whole = true;
        self.database = Some(name);
        Ok(())
    }

    /// False if this SET assigns no variables, as `SET PASSWORD FOR` and `SET TRANSACTION` do not.
    fn set(&mut self, cursor: Cursor<'_>) -> Result<bool, DumpProblem> {
        let (typing, database) = (self.typing().ok(), self.current_database());
        let evaluate = |cursor: &mut Cursor<'_>| {
            let expression = Expression::read(cursor, database)?;
            self.scope(typing.as_ref()?, &[]).evaluate(&expression)?.into_variable()
        };
        let collation = self.catalog.declared_collation(database);
        let Some(assignments) = self.session.assignments(cursor, collation, &evaluate) else { return Ok(false) };
        self.note_calls(cursor.rest);
        for (name, setting) in assignments {
            self.session.assign(name.clone(), setting);
            self.provenance.note_variable(&name, &self.session)?;
            if name == "system_versioning_insert_history" {
                let versioned = self.catalog.live().filter(|index| self.catalog.tables[*index].dumped.def.versioned);
                self.mark_unknown(
                    versioned.collect(),
                    "the dump mixes them with their history, as with --dump-history",
                );
            } else if name == "autocommit" {
                self.transaction.note_autocommit(&self.session);
            }
        }
        self.refresh_dialect().ok();
        Ok(true)
    }

    fn prepare(&mut self, mut cursor: Cursor<'_>) -> Result<(), DumpProblem> {
        let name = cursor.name().unwrap_or_default().to_lowercase();
        cursor.keyword("FROM");
        cursor.peek();
        // Percona Server's dumps switch bulk loading on and off this way.
        let is_perconas = cursor.rest.starts_with(b"@rocksdb_");
        let (expression, typing) = (self.expression(&mut cursor)?, self.typing()?);
        let text = match self.scope(&typing, &[]).evaluate(&expression).and_then(|term| term.into_variable()) {
            _ if is_perconas => Some(Vec::new()),
            Some(Literal::String { bytes, charset }) if charset == self.dialect.charset || bytes.is_ascii() => {
                Some(bytes.into_owned())
            }
            _ => None,
        };
        let executes = |text: &Vec<u8>| Cursor::new(text, self.dialect).keyword("EXECUTE");
        self.prepared.insert(name, text.filter(|text| !executes(text)));
        Ok(())
    }

    /// False if what it runs is not known.
    fn execute(&mut self, mut cursor: Cursor<'_>) -> bool {
        // This is how mariadb-dump returns to its role.
        if cursor.rest.starts_with(b" IMMEDIATE CONCAT('SET ROLE ',") {
            return true;
        }
        let text = cursor.name().and_then(|name| self.prepared.get(&name.to_lowercase()).cloned()).flatten();
        self.request = text.filter(|_| cursor.peek().is_none()).map(Request::Run);
        self.request.is_some()
    }
}
