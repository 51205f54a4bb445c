//! Table definitions.

mod column;
mod constraint;
mod labels;
mod object;
mod partition;

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

pub use self::column::{Column, ColumnDefault, Generated, Guess};
pub use self::constraint::{Check, ForeignKey, Index, IndexKind, IndexOptions, IndexPart, ReferenceAction};
pub(crate) use self::object::EventClauses;
pub use self::object::{ObjectChange, ObjectKind, StoredObject};
pub use self::partition::{Partition, Partitioning};
use crate::{Collation, Flavor};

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

    /// As a server with `lower_case_table_names` compares it.
    pub fn to_lowercase(&self) -> Self {
        Self::new(self.database.to_lowercase(), self.table.to_lowercase())
    }

    /// Whether the two differ in case at most.
    pub(crate) fn is_alike(&self, other: &Self) -> bool {
        same_name(&self.table, &other.table) && same_name(&self.database, &other.database)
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
    #[serde(default, skip_serializing_if = "is_default")]
    pub indexes: Vec<Index>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub foreign_keys: Vec<ForeignKey>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub triggers: Vec<Trigger>,
    /// The default for new text columns.
    pub collation: Collation,
    /// How much of that is not known.
    #[serde(default, skip_serializing_if = "is_default")]
    pub guess: Guess,
    #[serde(default, skip_serializing_if = "is_default")]
    pub checks: Vec<Check>,
    /// Set by `CREATE TABLE … LIKE`, where MySQL names the checks after the new table.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) checks_are_copies: bool,
    pub engine: String,
    /// The other table options, such as `ROW_FORMAT` and `COMMENT`: upper-case names, and values as SQL.
    #[serde(default, skip_serializing_if = "is_default")]
    pub options: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub partitioning: Option<Partitioning>,
    /// MariaDB's `WITH SYSTEM VERSIONING`. The table is taken to be its current rows.
    #[serde(default, skip_serializing_if = "is_default")]
    pub versioned: bool,
    pub(crate) next_column_id: ColumnId,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trigger {
    pub name: String,
    /// The `CREATE TRIGGER` statement, less any `PRECEDES` or `FOLLOWS`.
    pub sql: String,
    /// The names of the modes under which it is read and run.
    pub sql_mode: String,
}

/// `PRECEDES` or `FOLLOWS`.
#[derive(Clone, Debug, PartialEq)]
pub struct TriggerOrder {
    pub(crate) precedes: bool,
    pub(crate) other: String,
}

/// Keeps what is usual out of stored definitions.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Whether two names of columns, indexes, constraints or partitions are the same. Those ignore case.
pub fn same_name(left: &str, right: &str) -> bool {
    if left.is_ascii() && right.is_ascii() {
        return left.eq_ignore_ascii_case(right);
    }
    left.chars().flat_map(char::to_lowercase).eq(right.chars().flat_map(char::to_lowercase))
}

impl TableDef {
    /// An InnoDB table of these columns, with no keys.
    pub fn new(columns: Vec<Column>, collation: Collation) -> Self {
        let last_id = columns.iter().map(|column| column.id.0).max().unwrap_or(0);
        Self {
            columns,
            indexes: Vec::new(),
            foreign_keys: Vec::new(),
            triggers: Vec::new(),
            collation,
            guess: Guess::Nothing,
            checks: Vec::new(),
            checks_are_copies: false,
            engine: "InnoDB".into(),
            options: BTreeMap::new(),
            partitioning: None,
            versioned: false,
            next_column_id: ColumnId(last_id + 1),
        }
    }

    pub fn column(&self, id: ColumnId) -> Option<&Column> {
        self.columns.iter().find(|column| column.id == id)
    }

    /// In place of any of its name. Triggers are listed in the order in which they fire.
    pub fn add_trigger(&mut self, trigger: Trigger, order: Option<&TriggerOrder>) {
        self.triggers.retain(|old| old.name != trigger.name);
        let place = order.and_then(|order| {
            let exact = self.triggers.iter().position(|other| other.name == order.other);
            let other =
                exact.or_else(|| self.triggers.iter().position(|other| same_name(&other.name, &order.other)))?;
            Some(other + usize::from(!order.precedes))
        });
        self.triggers.insert(place.unwrap_or(self.triggers.len()), trigger);
    }

    /// Other engines accept a foreign key, make its index and forget the rest.
    pub fn takes_foreign_keys(&self) -> bool {
        ["InnoDB", "ndbcluster"].contains(&self.engine.as_str())
    }

    /// The tables whose changes its foreign keys pass on to it.
    pub fn acting_parents(&self) -> impl Iterator<Item = &TableName> {
        self.foreign_keys.iter().filter(|key| key.acts()).map(|key| &key.parent)
    }

    pub fn position(&self, id: ColumnId) -> Option<usize> {
        self.columns.iter().position(|column| column.id == id)
    }

    /// Column names ignore case.
    pub fn column_named(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| same_name(&column.name, name))
    }

    /// The columns that `is_picked`, and those that the server computes from them, directly or through others.
    pub fn with_derived(&self, is_picked: impl Fn(&Column) -> bool) -> Vec<&Column> {
        let (mut picked, mut others): (Vec<_>, Vec<_>) = self.columns.iter().partition(|column| is_picked(column));
        let mut next = 0;
        while let Some(&source) = picked.get(next) {
            picked.extend(others.extract_if(.., |other| other.is_computed_from(source)));
            next += 1;
        }
        picked
    }

    /// Whether any of its columns had another name in an `old` definition of the table.
    pub fn renames_columns_of(&self, old: &Self) -> bool {
        old.columns.iter().any(|was| self.column(was.id).is_some_and(|is| is.name != was.name))
    }

    pub(crate) fn position_named(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| same_name(&column.name, name))
    }

    pub(crate) fn auto_increment_column(&self) -> Option<ColumnId> {
        self.columns.iter().find(|column| column.auto_increment).map(|column| column.id)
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

    /// How many columns follow the declared ones in a row image: one for each expression in a MySQL index, or for
    /// each of MariaDB's unique keys over long values, which come after a system-versioned table's own two.
    pub(crate) fn hidden_column_count(&self, flavor: Flavor) -> usize {
        match flavor {
            Flavor::MySql => {
                self.indexes.iter().flat_map(|index| &index.parts).filter(|part| part.column().is_none()).count()
            }
            Flavor::MariaDb => {
                let period = if self.versioned && self.period_column(Generated::ROW_END).is_none() { 2 } else { 0 };
                period + self.indexes.iter().filter(|index| self.is_long_unique(index)).count()
            }
        }
    }

    /// The position of the column that is declared as this bound of a system-versioned table's period.
    pub(crate) fn period_column(&self, bound: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.generated.as_ref().is_some_and(|it| it.expression == bound))
    }

    /// Where a system-versioned table's row images have the end of the period.
    pub(crate) fn row_end_position(&self) -> Option<usize> {
        self.versioned.then(|| self.period_column(Generated::ROW_END).unwrap_or(self.columns.len() + 1))
    }

    /// MEMORY tables have hash indexes of their own, and need no column for them.
    pub(crate) fn is_long_unique(&self, index: &Index) -> bool {
        index.kind == IndexKind::Unique && index.options.algorithm.as_deref() == Some("HASH") && self.engine != "MEMORY"
    }
}
