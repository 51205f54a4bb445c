//! `ALTER TABLE`, and `CREATE INDEX` and `DROP INDEX`, which are short for it.

use super::cursor::Cursor;
use crate::ddl::error::Result;
use crate::ddl::syntax::{Adjustment, Change, CollationSpec, Constraint, IndexSpec, ItemKind, Position};
use crate::ddl::{Alter, Conversion, DdlError, Statement};
use crate::{IndexKind, IndexOptions, TableName};

const WITHOUT_EFFECT: [&str; 7] = [
    "DISABLE KEYS",
    "ENABLE KEYS",
    "WITH VALIDATION",
    "WITHOUT VALIDATION",
    "UPGRADE PARTITIONING",
    "SECONDARY_LOAD",
    "SECONDARY_UNLOAD",
];

impl Cursor<'_> {
    pub(super) fn alter_table(&mut self) -> Result<Statement> {
        let mut changes = Vec::new();
        while let Some(modifier) = self.eat_one_of(&["ONLINE", "OFFLINE", "IGNORE"]) {
            changes.extend((modifier == "IGNORE").then_some(Change::Ignore));
        }
        self.expect("TABLE")?;
        self.eat("IF EXISTS");
        let name = self.table_name()?;
        self.lock_wait();
        let (rename_to, other_tables) = self.tables_named()?;
        let conversion =
            { *self }.choose(&[("CONVERT PARTITION", Conversion::ToTable), ("CONVERT TABLE", Conversion::ToPartition)]);
        let changes = self.alter_clauses(&mut changes).map(|()| changes);
        let alter = Alter { changes, rename_to: rename_to.clone(), conversion };
        Ok(Statement::AlterTable { name, rename_to, other_tables, alter })
    }

    /// The new name and the other tables, found apart from the clauses so that they are known even when some clause
    /// is not understood.
    fn tables_named(mut self) -> Result<(Option<TableName>, Vec<TableName>)> {
        let (mut rename_to, mut other_tables) = (None, Vec::new());
        while self.seek(&["RENAME", "TABLE"]) {
            if self.advance().is("TABLE") {
                other_tables.push(self.table_name()?);
            } else if !self.token.is_any(&["COLUMN", "INDEX", "KEY"]) {
                rename_to = Some(self.new_table_name()?);
            }
        }
        Ok((rename_to, other_tables))
    }

    fn new_table_name(&mut self) -> Result<TableName> {
        self.eat_any(&["TO", "AS", "="]);
        self.table_name()
    }

    fn alter_clauses(&mut self, changes: &mut Vec<Change>) -> Result<()> {
        while !self.at_end() {
            let understood = self.eat(",")
                || self.execution_hint(changes)
                || self.partition_clause(changes)?
                || self.alter_clause(changes)?
                || self.table_option(changes)?;
            if !understood {
                return Err(self.expected("a clause of ALTER TABLE"));
            }
        }
        Ok(())
    }

    /// Passes a clause that says only how the server is to do the work.
    fn execution_hint(&mut self, changes: &mut Vec<Change>) -> bool {
        let has_value = self.eat_any(&["ALGORITHM", "LOCK"]);
        let rebuilds = if has_value {
            self.eat("=");
            self.advance().is("COPY")
        } else {
            self.eat("FORCE")
        };
        changes.extend(rebuilds.then_some(if has_value { Change::Copy } else { Change::Rebuild }));
        has_value || rebuilds || self.eat_any(&WITHOUT_EFFECT)
    }

    fn alter_clause(&mut self, changes: &mut Vec<Change>) -> Result<bool> {
        if let Some(versioned) = self.choose(&[("ADD SYSTEM VERSIONING", true), ("DROP SYSTEM VERSIONING", false)]) {
            changes.push(Change::Versioning(versioned));
            return Ok(true);
        }
        let verbs = ["ADD", "CHANGE", "MODIFY", "DROP", "ALTER", "RENAME", "CONVERT TO", "ORDER BY"];
        let Some(verb) = self.eat_one_of(&verbs) else { return Ok(false) };
        match verb {
            "ADD" => changes.extend(self.additions()?),
            "CHANGE" | "MODIFY" => changes.push(self.replace_column(verb == "CHANGE")?),
            "DROP" => changes.push(self.drop_item()?),
            "ALTER" => changes.push(self.alter_item()?),
            "RENAME" => changes.extend(self.rename_item()?),
            "CONVERT TO" => {
                let mut spec = CollationSpec::default();
                while self.collation_option(&mut spec)? {}
                changes.push(Change::ConvertText(spec));
            }
            _ => {
                self.list(|cursor| cursor.column_name().map(|_| cursor.eat_any(&["ASC", "DESC"])))?;
                changes.push(Change::Copy);
            }
        }
        Ok(true)
    }

    fn additions(&mut self) -> Result<Vec<Change>> {
        let is_column = self.eat("COLUMN");
        let if_not_exists = self.eat("IF NOT EXISTS");
        if self.token.is("(") {
            return self.parenthesized_list(|cursor| cursor.table_element(if_not_exists));
        }
        if !is_column && (self.at_constraint() || self.at("PERIOD FOR")) {
            return Ok(vec![self.table_element(if_not_exists)?]);
        }
        Ok(vec![Change::AddColumn { column: self.column()?, position: self.position()?, if_not_exists }])
    }

    fn replace_column(&mut self, names_both: bool) -> Result<Change> {
        self.eat("COLUMN");
        let if_exists = self.eat("IF EXISTS");
        let old_name = names_both.then(|| self.column_name()).transpose()?;
        let column = self.column()?;
        let name = old_name.unwrap_or_else(|| column.name.clone());
        Ok(Change::ReplaceColumn { name, column, position: self.position()?, if_exists })
    }

    fn position(&mut self) -> Result<Option<Position>> {
        if self.eat("AFTER") {
            return Ok(Some(Position::After(self.name()?)));
        }
        Ok(self.eat("FIRST").then_some(Position::First))
    }

    fn drop_item(&mut self) -> Result<Change> {
        if self.eat("PERIOD FOR SYSTEM_TIME") {
            return Ok(Change::SystemPeriod);
        }
        if self.eat("PRIMARY KEY") {
            return Ok(Change::Drop { kind: ItemKind::Index, name: "PRIMARY".into(), if_exists: false });
        }
        let kind = self.choose(&[
            ("COLUMN", ItemKind::Column),
            ("INDEX", ItemKind::Index),
            ("KEY", ItemKind::Index),
            ("FOREIGN KEY", ItemKind::ForeignKey),
            ("CHECK", ItemKind::Check),
            ("CONSTRAINT", ItemKind::Constraint),
        ]);
        let if_exists = self.eat("IF EXISTS");
        let name = self.column_name()?;
        self.eat_any(&["RESTRICT", "CASCADE"]);
        Ok(Change::Drop { kind: kind.unwrap_or(ItemKind::Column), name, if_exists })
    }

    fn alter_item(&mut self) -> Result<Change> {
        let kind = self.eat_one_of(&["INDEX", "KEY", "CHECK", "CONSTRAINT", "COLUMN"]);
        let if_exists = self.eat("IF EXISTS");
        let name = self.column_name()?;
        match kind {
            Some("INDEX" | "KEY") => {
                let invisible = self.index_invisibility().ok_or_else(|| self.expected("VISIBLE or INVISIBLE"))?;
                Ok(Change::SetIndexInvisible { name, invisible, if_exists })
            }
            Some("CHECK" | "CONSTRAINT") => Ok(Change::SetCheckEnforced { name, enforced: self.enforcement() }),
            _ => Ok(Change::AdjustColumn { name, adjustment: self.adjustment()?, if_exists }),
        }
    }

    fn adjustment(&mut self) -> Result<Adjustment> {
        if self.eat("SET DEFAULT") {
            self.default_value().map(Adjustment::SetDefault)
        } else if let Some(invisible) = self.choose(&[("SET INVISIBLE", true), ("SET VISIBLE", false)]) {
            Ok(Adjustment::SetInvisible(invisible))
        } else {
            self.expect("DROP DEFAULT").map(|()| Adjustment::DropDefault)
        }
    }

    fn rename_item(&mut self) -> Result<Option<Change>> {
        let Some(kind) = self.eat_one_of(&["COLUMN", "INDEX", "KEY"]) else {
            return self.new_table_name().map(|_| None);
        };
        let if_exists = self.eat("IF EXISTS");
        let name = self.name()?;
        self.expect("TO")?;
        let to = self.name()?;
        Ok(Some(match kind {
            "COLUMN" => Change::AdjustColumn { name, adjustment: Adjustment::Rename(to), if_exists },
            _ => Change::RenameIndex { name, to, if_exists },
        }))
    }

    pub(super) fn create_index(&mut self, or_replace: bool) -> Result<Statement> {
        self.eat_any(&["ONLINE", "OFFLINE"]);
        let kind = self.index_kind().unwrap_or(IndexKind::Plain);
        self.expect("INDEX")?;
        let if_not_exists = self.eat("IF NOT EXISTS");
        let name = self.name()?;
        let mut options = IndexOptions::default();
        self.index_options(&mut options)?;
        self.expect("ON")?;
        let table = self.table_name()?;
        let replaced = or_replace.then(|| Change::Drop { kind: ItemKind::Index, name: name.clone(), if_exists: true });
        let changes = self.index_parts().and_then(|parts| {
            self.lock_wait();
            self.index_options(&mut options)?;
            while self.execution_hint(&mut Vec::new()) {}
            self.expect_end()?;
            let constraint = Constraint::Index(IndexSpec { name: Some(name), kind, parts, options });
            Ok(replaced.into_iter().chain([Change::AddConstraint { constraint, if_not_exists }]).collect())
        });
        Ok(alter_statement(table, changes))
    }

    pub(super) fn drop_index(&mut self) -> Result<Statement> {
        self.eat_any(&["ONLINE", "OFFLINE"]);
        if !self.token.is("INDEX") {
            return Err(self.expected("something to drop"));
        }
        let change = self.drop_item()?;
        self.expect("ON")?;
        Ok(alter_statement(self.table_name()?, Ok(vec![change])))
    }

    pub(super) fn alter_sequence(&mut self) -> Result<Statement> {
        self.eat("IF EXISTS");
        Ok(alter_statement(self.table_name()?, Err(DdlError::Unsupported("a sequence".into()))))
    }
}

pub(super) fn alter_statement(name: TableName, changes: Result<Vec<Change>>) -> Statement {
    Statement::AlterTable {
        name,
        rename_to: None,
        other_tables: Vec::new(),
        alter: Alter { changes, rename_to: None, conversion: None },
    }
}
