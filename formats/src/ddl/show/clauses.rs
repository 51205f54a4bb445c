//! Single parts of a definition, for `ALTER TABLE … ADD`.

use super::{column, constraint};
use crate::{Check, Column, Flavor, ForeignKey, Index, TableDef};

impl TableDef {
    pub fn column_clause(&self, column: &Column, flavor: Flavor) -> String {
        column::definition(column, &self.collation, flavor)
    }

    pub fn index_clause(&self, index: &Index, flavor: Flavor) -> String {
        constraint::index(self, index, flavor)
    }

    /// For this table in `database`.
    pub fn foreign_key_clause(&self, key: &ForeignKey, database: &str, flavor: Flavor) -> String {
        constraint::foreign_key(self, key, database, flavor)
    }
}

impl Check {
    pub fn clause(&self) -> String {
        constraint::check(self)
    }
}

impl Column {
    /// A column of the same name that holds the same values or NULL, and does nothing else.
    pub fn plain_clause(&self) -> String {
        let collation = self.data_type.collation().map(|it| format!(" CHARACTER SET {} COLLATE {it}", it.charset()));
        format!(
            "{} {}{} NULL",
            crate::ddl::quote_identifier(&self.name),
            self.type_text(),
            collation.unwrap_or_default()
        )
    }
}
