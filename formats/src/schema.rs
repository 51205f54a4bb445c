//! Table definitions.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Collation, ColumnType, Value};

/// A table's name, with its database.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TableName {
    pub database: String,
    pub table: String,
}

impl TableName {
    pub fn new(database: impl Into<String>, table: impl Into<String>) -> Self {
        Self { database: database.into(), table: table.into() }
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.database, self.table)
    }
}

/// A column's identity within its table. It survives renames and is never used again. Ids start at 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ColumnId(pub u32);

/// Everything that `SHOW CREATE TABLE` says of a table, but for its name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TableDef {
    /// In the server's order, invisible and generated columns included.
    pub columns: Vec<Column>,
    pub indexes: Vec<Index>,
    pub foreign_keys: Vec<ForeignKey>,
    pub triggers: Vec<Trigger>,
    /// The default for new text columns.
    pub collation: Collation,
    pub(crate) next_column_id: ColumnId,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub id: ColumnId,
    pub name: String,
    pub data_type: ColumnType,
    pub nullable: bool,
    pub invisible: bool,
    /// What the rows from before `ADD COLUMN` hold. `None` where the statement does not tell, as for a generated
    /// column.
    pub fill: Option<Value<'static>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Index {
    pub name: String,
    pub kind: IndexKind,
    pub parts: Vec<IndexPart>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum IndexKind {
    Primary,
    Unique,
    Plain,
    Fulltext,
    Spatial,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum IndexPart {
    Column { column: ColumnId, prefix: Option<u32>, descending: bool },
    Expression { sql: String, descending: bool },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ForeignKey {
    pub name: String,
    pub columns: Vec<ColumnId>,
    pub parent: TableName,
    pub parent_columns: Vec<String>,
    pub on_delete: ReferenceAction,
    pub on_update: ReferenceAction,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReferenceAction {
    NoAction,
    Restrict,
    Cascade,
    SetNull,
    SetDefault,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trigger {
    pub name: String,
    /// The whole `CREATE TRIGGER` statement.
    pub sql: String,
}

impl TableDef {
    pub fn column(&self, id: ColumnId) -> Option<&Column> {
        self.columns.iter().find(|column| column.id == id)
    }

    /// Column names ignore case.
    pub fn column_named(&self, name: &str) -> Option<&Column> {
        let name = name.to_lowercase();
        self.columns.iter().find(|column| column.name.to_lowercase() == name)
    }

    /// The columns that tell rows apart: the primary key, else the first unique key of NOT NULL columns.
    pub fn key_columns(&self) -> Option<Vec<ColumnId>> {
        let of_kind = |kind| self.indexes.iter().filter(move |index| index.kind == kind);
        of_kind(IndexKind::Primary).chain(of_kind(IndexKind::Unique)).find_map(|index| {
            let required_column = |part: &IndexPart| match part {
                IndexPart::Column { column, .. } => self.column(*column).filter(|c| !c.nullable).map(|c| c.id),
                IndexPart::Expression { .. } => None,
            };
            index.parts.iter().map(required_column).collect()
        })
    }
}
