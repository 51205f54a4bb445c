//! `CREATE TABLE`.

use super::cursor::Cursor;
use crate::ddl::error::Result;
use crate::ddl::syntax::{Change, PartitionChange};
use crate::ddl::{CreateBody, DdlError, Definition, Statement};

const QUERY_STARTS: [&str; 8] = ["AS", "SELECT", "IGNORE", "REPLACE", "WITH", "VALUES", "TABLE", "("];

impl Cursor<'_> {
    pub(super) fn create_table(&mut self, or_replace: bool) -> Result<Statement> {
        let is_sequence = self.advance().is("SEQUENCE");
        let if_not_exists = self.eat("IF NOT EXISTS");
        let name = self.table_name()?;
        let body = if is_sequence { Err(DdlError::Unsupported("a sequence".into())) } else { self.create_body() };
        Ok(Statement::CreateTable {
            name,
            if_not_exists,
            or_replace,
            body: body.unwrap_or_else(CreateBody::Unsupported),
        })
    }

    fn create_body(&mut self) -> Result<CreateBody> {
        if self.eat_any(&["LIKE", "( LIKE"]) {
            return self.table_name().map(CreateBody::Like);
        }
        let mut changes = Vec::new();
        if self.token.is("(") && !self.peek().is_any(&QUERY_STARTS) {
            changes = self.parenthesized_list(|cursor| cursor.table_element(false))?;
        }
        // `START TRANSACTION` ends what MySQL logs for CREATE TABLE … SELECT, whose rows follow as row events.
        while self.eat_any(&[",", "START TRANSACTION"]) || self.table_option(&mut changes)? {}
        if let Some(engine) = &self.context.default_engine
            && !changes.iter().any(|change| matches!(change, Change::Engine(_)))
        {
            changes.push(Change::Engine(super::option::shown_engine(engine)?));
        }
        if self.eat("PARTITION BY") {
            changes.push(Change::Partitions(PartitionChange::Replace(Some(self.partitioning()?))));
        }
        if self.token.is_any(&QUERY_STARTS) {
            return Err(DdlError::Unsupported("CREATE TABLE … SELECT, logged as a statement,".into()));
        }
        self.expect_end()?;
        Ok(CreateBody::Definition(Definition { changes }))
    }

    /// A column or a constraint.
    pub(super) fn table_element(&mut self, if_not_exists: bool) -> Result<Change> {
        if self.eat("PERIOD FOR SYSTEM_TIME") {
            return self.parenthesized_list(Self::name).map(|_| Change::SystemPeriod);
        }
        if self.at("PERIOD FOR") {
            return Err(DdlError::Unsupported("a table with an application-time PERIOD".into()));
        }
        if self.at_constraint() {
            return self.constraint();
        }
        Ok(Change::AddColumn { column: self.column()?, position: None, if_not_exists })
    }
}
