//! What `CREATE TABLE` and `ALTER TABLE` say, before it is applied to a table.

use crate::{
    Charset, ColumnType, Generated, IndexKind, IndexOptions, Literal, Partition, Partitioning, ReferenceAction, Sizing,
};

/// One clause of an `ALTER TABLE`. A `CREATE TABLE` is a list of the same, applied to an empty table.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Change {
    AddColumn {
        column: Box<ColumnSpec>,
        position: Option<Position>,
        if_not_exists: bool,
    },
    ReplaceColumn {
        name: String,
        column: Box<ColumnSpec>,
        position: Option<Position>,
        if_exists: bool,
    },
    AdjustColumn {
        name: String,
        adjustment: Adjustment,
        if_exists: bool,
    },
    AddConstraint {
        constraint: Constraint,
        if_not_exists: bool,
    },
    Drop {
        kind: ItemKind,
        name: String,
        if_exists: bool,
    },
    RenameIndex {
        name: String,
        to: String,
        if_exists: bool,
    },
    SetIndexInvisible {
        name: String,
        invisible: bool,
        if_exists: bool,
    },
    SetCheckEnforced {
        name: String,
        enforced: bool,
    },
    Engine(String),
    /// Whether the table is system-versioned from now on.
    Versioning(bool),
    /// `PERIOD FOR SYSTEM_TIME`, added or dropped, which says no more than its columns do.
    SystemPeriod,
    DefaultCollation(CollationSpec),
    /// `CONVERT TO CHARACTER SET`.
    ConvertText(CollationSpec),
    /// With no value, the option goes back to its default.
    Option {
        name: String,
        value: Option<String>,
    },
    Partitions(PartitionChange),
    /// `FORCE`, which changes no definition.
    Rebuild,
    /// `ORDER BY` or `ALGORITHM = COPY`, likewise.
    Copy,
    /// `ALTER IGNORE`, which drops the rows that the new definition has no place for.
    Ignore,
    /// `REPAIR TABLE` or `REPAIR PARTITION`.
    Repair,
    /// The named clause changes rows in a way that the log does not tell.
    UnloggedRows(&'static str),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Position {
    First,
    After(String),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Adjustment {
    Rename(String),
    SetDefault(DefaultSpec),
    DropDefault,
    SetInvisible(bool),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ItemKind {
    Column,
    Index,
    ForeignKey,
    Check,
    /// A check, a foreign key or a unique key.
    Constraint,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum PartitionChange {
    /// `PARTITION BY`, or `REMOVE PARTITIONING`.
    Replace(Option<Partitioning>),
    Add(Vec<Partition>),
    /// More or fewer HASH or KEY partitions.
    Resize(i64),
    Drop(Vec<String>),
    /// `None` for all.
    Truncate(Option<Vec<String>>),
    Exchange(String),
    Reorganize {
        names: Vec<String>,
        into: Vec<Partition>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct ColumnSpec {
    pub(super) name: String,
    pub(super) data_type: TypeSpec,
    pub(super) attributes: Attributes,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Attributes {
    pub(super) display_width: Option<u8>,
    pub(super) collation: CollationSpec,
    pub(super) nullable: Option<bool>,
    pub(super) default: Option<DefaultSpec>,
    pub(super) on_update_now: bool,
    pub(super) auto_increment: bool,
    pub(super) generated: Option<Generated>,
    pub(super) comment: String,
    pub(super) invisible: bool,
    pub(super) srid: Option<u32>,
    pub(super) compressed: bool,
    /// `WITH` or `WITHOUT SYSTEM VERSIONING`.
    pub(super) versioned: Option<bool>,
    pub(super) check: Option<String>,
    /// Keys, checks and references that were written on the column and belong to the table.
    pub(super) constraints: Vec<Constraint>,
}

/// A type, which may still depend on the table's character set.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum TypeSpec {
    Complete(ColumnType),
    Text(Sizing),
    /// `TEXT(n)`: the smallest that holds so many characters.
    TextHolding(u32),
    Enum(Vec<Literal<'static>>),
    Set(Vec<Literal<'static>>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct CollationSpec {
    pub(super) charset: Option<Charset>,
    /// `CHARACTER SET DEFAULT`: the database's.
    pub(super) database_charset: bool,
    pub(super) collation: Option<String>,
    /// The `BINARY` attribute: the character set's binary collation.
    pub(super) binary: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum DefaultSpec {
    Constant(Literal<'static>),
    /// `CURRENT_TIMESTAMP`, with its precision if one was written.
    Now(Option<u8>),
    /// `constant` is its value, if that is plainly the same for every row that the statement fills.
    Expression {
        sql: String,
        constant: Option<Literal<'static>>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Constraint {
    Index(IndexSpec),
    ForeignKey(ForeignKeySpec),
    Check { name: Option<String>, expression: String, enforced: bool },
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct IndexSpec {
    pub(super) name: Option<String>,
    pub(super) kind: IndexKind,
    pub(super) parts: Vec<PartSpec>,
    pub(super) options: IndexOptions,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum PartSpec {
    Column { name: String, prefix: Option<u32>, descending: bool },
    Expression { sql: String, descending: bool },
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct ForeignKeySpec {
    pub(super) name: Option<String>,
    pub(super) index_name: Option<String>,
    pub(super) columns: Vec<String>,
    /// With none, the parent is in the child's database.
    pub(super) parent_database: Option<String>,
    pub(super) parent_table: String,
    pub(super) parent_columns: Vec<String>,
    pub(super) on_delete: ReferenceAction,
    pub(super) on_update: ReferenceAction,
}

impl IndexSpec {
    /// An index of whole columns, with no name yet.
    pub(super) fn on_columns(kind: IndexKind, columns: &[String]) -> Self {
        let part = |name: &String| PartSpec::Column { name: name.clone(), prefix: None, descending: false };
        Self { name: None, kind, parts: columns.iter().map(part).collect(), options: IndexOptions::default() }
    }
}

impl Change {
    /// The column that this clause defines.
    pub(super) fn column(&self) -> Option<&ColumnSpec> {
        match self {
            Self::AddColumn { column, .. } | Self::ReplaceColumn { column, .. } => Some(column),
            _ => None,
        }
    }
}
