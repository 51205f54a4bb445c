//! Indexes, foreign keys and checks.

use serde::{Deserialize, Serialize};

use super::{ColumnId, TableDef, TableName, is_default};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Index {
    pub name: String,
    pub kind: IndexKind,
    pub parts: Vec<IndexPart>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub options: IndexOptions,
    /// Made by the server for a foreign key, and dropped by it once another index serves that key.
    #[serde(default, skip_serializing_if = "is_default")]
    pub implicit: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct IndexOptions {
    /// `BTREE` or `HASH`. MariaDB's unique keys over long values have `HASH`.
    #[serde(skip_serializing_if = "is_default")]
    pub algorithm: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub key_block_size: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub parser: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub comment: String,
    /// MySQL's `INVISIBLE`, MariaDB's `IGNORED`.
    #[serde(skip_serializing_if = "is_default")]
    pub invisible: bool,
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

impl IndexKind {
    pub(crate) fn is_unique(self) -> bool {
        matches!(self, Self::Primary | Self::Unique)
    }
}

impl IndexPart {
    pub fn column(&self) -> Option<ColumnId> {
        match self {
            Self::Column { column, .. } => Some(*column),
            Self::Expression { .. } => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ForeignKey {
    pub name: String,
    pub columns: Vec<ColumnId>,
    pub parent: TableName,
    /// Empty where MySQL 9 was left to take the parent's primary key.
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

impl ForeignKey {
    /// Whether a change to a parent row can change its children.
    pub fn acts(&self) -> bool {
        self.on_delete.acts() || self.on_update.acts()
    }

    /// Takes in the names that an `ALTER` of its parent gave the columns that it refers to.
    pub fn follow_renamed_columns(&mut self, old_parent: &TableDef, new_parent: &TableDef) {
        for name in &mut self.parent_columns {
            if let Some(column) = old_parent.column_named(name).and_then(|old| new_parent.column(old.id)) {
                name.clone_from(&column.name);
            }
        }
    }

    /// Those of the parent's columns that it refers to.
    pub fn referenced(&self, parent: &TableDef) -> Vec<ColumnId> {
        match &self.parent_columns[..] {
            [] => parent.key_columns().unwrap_or_default(),
            names => names.iter().filter_map(|name| Some(parent.column_named(name)?.id)).collect(),
        }
    }
}

impl ReferenceAction {
    /// InnoDB refuses `SET DEFAULT`, or takes it for `RESTRICT`.
    pub fn acts(self) -> bool {
        matches!(self, Self::Cascade | Self::SetNull)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    pub expression: String,
    pub enforced: bool,
}
