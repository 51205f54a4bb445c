//! Reading logged and dumped statements, applying them to table definitions, and writing those back as SQL.
#![allow(unused, clippy::unwrap_used)]

mod context;
mod error;
mod statement;

pub use context::{Context, sql_mode};
pub use error::DdlError;
pub use statement::{CreateBody, ObjectKind, Statement};

use crate::{Collation, Column, Flavor, TableDef, TableName};
use arrow::array::ArrayRef;

#[derive(Clone, Debug, PartialEq)]
pub struct Definition(());
#[derive(Clone, Debug, PartialEq)]
pub struct Alter(());
#[derive(Clone, Debug, PartialEq)]
pub struct Altered { pub def: TableDef, pub rows: RowEffect }
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RowEffect { Kept, Converted, Unknown(String) }

pub fn parse(sql: &[u8], context: &Context) -> Statement { Statement::Unrecognized }
impl Definition {
    pub fn build(&self, name: &TableName, database_collation: &Collation, context: &Context) -> Result<TableDef, DdlError> { Err(DdlError::Unsupported("DDL".into())) }
}
impl Alter {
    /// Leaves `RENAME TO` to [`TableDef::renamed`].
    pub fn apply(&self, name: &TableName, def: &TableDef, database_collation: &Collation, context: &Context) -> Result<Altered, DdlError> { Err(DdlError::Unsupported("DDL".into())) }
}
pub fn convert(values: &ArrayRef, from: &Column, to: &Column) -> Result<ArrayRef, DdlError> { Err(DdlError::Unsupported("DDL".into())) }
pub fn quote_identifier(name: &str) -> String { format!("`{}`", name.replace('`', "``")) }
impl TableDef {
    pub fn create_statement(&self, table: &TableName, flavor: Flavor) -> String { String::new() }
    pub fn like(&self) -> TableDef { self.clone() }
    pub fn renamed(&self, from: &TableName, to: &TableName) -> TableDef { self.clone() }
    /// DESCRIBE's `Key`: `PRI`, `UNI`, `MUL` or nothing.
    pub fn key_text(&self, column: &Column) -> &'static str { "" }
}
impl Column {
    /// DESCRIBE's `Type`.
    pub fn type_text(&self) -> String { String::new() }
    /// DESCRIBE's `Default`.
    pub fn default_text(&self, flavor: Flavor) -> Option<String> { None }
    /// DESCRIBE's `Extra`.
    pub fn extra_text(&self, flavor: Flavor) -> String { String::new() }
}
