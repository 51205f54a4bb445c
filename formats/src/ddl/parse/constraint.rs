//! Indexes, foreign keys and checks.

use super::cursor::Cursor;
use crate::ddl::error::Result;
use crate::ddl::syntax::{Change, Constraint, ForeignKeySpec, IndexSpec, PartSpec};
use crate::{IndexKind, IndexOptions, ReferenceAction};

const NAMEABLE: [&str; 5] = ["PRIMARY", "UNIQUE", "FOREIGN", "CHECK", "REFERENCES"];
const REFERENCE_ACTIONS: [(&str, ReferenceAction); 5] = [
    ("RESTRICT", ReferenceAction::Restrict),
    ("CASCADE", ReferenceAction::Cascade),
    ("SET NULL", ReferenceAction::SetNull),
    ("SET DEFAULT", ReferenceAction::SetDefault),
    ("NO ACTION", ReferenceAction::NoAction),
];

impl Cursor<'_> {
    pub(super) fn at_constraint(&self) -> bool {
        self.token.is_any(&NAMEABLE) || self.token.is_any(&["CONSTRAINT", "INDEX", "KEY", "FULLTEXT", "SPATIAL"])
    }

    pub(super) fn constraint(&mut self) -> Result<Change> {
        let mut if_not_exists = self.at("CONSTRAINT IF NOT EXISTS");
        let name = self.constraint_name()?;
        let constraint = if self.eat("CHECK") {
            self.check(name)?
        } else if self.eat("FOREIGN KEY") {
            if_not_exists |= self.eat("IF NOT EXISTS");
            let index_name = self.index_name()?;
            let columns = self.key_column_names()?;
            Constraint::ForeignKey(self.references(name, index_name, columns)?)
        } else {
            let kind = self.index_kind().unwrap_or(IndexKind::Plain);
            self.eat_any(&["KEY", "INDEX"]);
            if_not_exists |= self.eat("IF NOT EXISTS");
            let name = self.index_name()?.or(name);
            let mut options = IndexOptions::default();
            self.index_options(&mut options)?;
            let parts = self.index_parts()?;
            self.index_options(&mut options)?;
            Constraint::Index(IndexSpec { name, kind, parts, options })
        };
        Ok(Change::AddConstraint { constraint, if_not_exists })
    }

    /// `[CONSTRAINT [name]]`.
    pub(super) fn constraint_name(&mut self) -> Result<Option<String>> {
        let is_named = self.eat_any(&["CONSTRAINT IF NOT EXISTS", "CONSTRAINT"]) && !self.token.is_any(&NAMEABLE);
        Ok(is_named.then(|| self.name()).transpose()?.filter(|name| !name.is_empty()))
    }

    fn index_name(&mut self) -> Result<Option<String>> {
        (self.token.is_name() && !self.token.is("USING")).then(|| self.name()).transpose()
    }

    pub(super) fn index_kind(&mut self) -> Option<IndexKind> {
        self.choose(&[
            ("PRIMARY", IndexKind::Primary),
            ("UNIQUE", IndexKind::Unique),
            ("FULLTEXT", IndexKind::Fulltext),
            ("SPATIAL", IndexKind::Spatial),
        ])
    }

    pub(super) fn index_parts(&mut self) -> Result<Vec<PartSpec>> {
        self.parenthesized_list(|cursor| {
            Ok(if cursor.token.is("(") {
                PartSpec::Expression { sql: cursor.parenthesized_expression()?, descending: cursor.descending() }
            } else {
                PartSpec::Column { name: cursor.name()?, prefix: cursor.length()?, descending: cursor.descending() }
            })
        })
    }

    /// Older servers take the word and ignore it.
    fn descending(&mut self) -> bool {
        self.eat_one_of(&["ASC", "DESC"]) == Some("DESC") && self.context.is_at_least(80000, 100800)
    }

    pub(super) fn index_options(&mut self, options: &mut IndexOptions) -> Result<()> {
        loop {
            if self.eat_any(&["USING", "TYPE"]) {
                options.algorithm = Some(self.name()?.to_uppercase());
            } else if self.eat_any(&["KEY_BLOCK_SIZE =", "KEY_BLOCK_SIZE"]) {
                options.key_block_size = self.number()?;
            } else if self.eat("WITH PARSER") {
                options.parser = Some(self.name()?);
            } else if self.eat("COMMENT") {
                options.comment = self.text()?;
            } else if let Some(invisible) = self.index_invisibility() {
                options.invisible = invisible;
            } else if self.eat_any(&["ENGINE_ATTRIBUTE", "SECONDARY_ENGINE_ATTRIBUTE"]) {
                self.eat("=");
                self.text()?;
            } else {
                return Ok(());
            }
        }
    }

    pub(super) fn index_invisibility(&mut self) -> Option<bool> {
        self.choose(&[("INVISIBLE", true), ("IGNORED", true), ("VISIBLE", false), ("NOT IGNORED", false)])
    }

    /// What follows the word `CHECK`.
    pub(super) fn check(&mut self, name: Option<String>) -> Result<Constraint> {
        Ok(Constraint::Check { name, expression: self.parenthesized_expression()?, enforced: self.enforcement() })
    }

    pub(super) fn enforcement(&mut self) -> bool {
        self.choose(&[("ENFORCED", true), ("NOT ENFORCED", false)]).unwrap_or(true)
    }

    pub(super) fn references(
        &mut self,
        name: Option<String>,
        index_name: Option<String>,
        columns: Vec<String>,
    ) -> Result<ForeignKeySpec> {
        self.expect("REFERENCES")?;
        let (parent_database, parent_table) = self.qualified_name()?;
        let parent_columns = if self.token.is("(") { self.key_column_names()? } else { Vec::new() };
        let unsaid = if self.context.is_mysql_8() { ReferenceAction::NoAction } else { ReferenceAction::Restrict };
        let (mut on_delete, mut on_update) = (unsaid, unsaid);
        self.eat_any(&["MATCH FULL", "MATCH PARTIAL", "MATCH SIMPLE"]);
        while let Some(event) = self.eat_one_of(&["ON DELETE", "ON UPDATE"]) {
            let action = self.choose(&REFERENCE_ACTIONS).ok_or_else(|| self.expected("a referential action"))?;
            *(if event == "ON DELETE" { &mut on_delete } else { &mut on_update }) = action;
        }
        Ok(ForeignKeySpec {
            name,
            index_name,
            columns,
            parent_database: parent_database.map(|name| self.stored_name(&name)),
            parent_table: self.stored_name(&parent_table),
            parent_columns,
            on_delete,
            on_update,
        })
    }

    fn key_column_names(&mut self) -> Result<Vec<String>> {
        self.parenthesized_list(|cursor| {
            let name = cursor.name()?;
            cursor.descending();
            Ok(name)
        })
    }
}
