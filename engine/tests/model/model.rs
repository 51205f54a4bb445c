//! The model: a copy of every table at every moment.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use itertools::Itertools;
use rowback_formats::{Position, TableName, Value};

pub(crate) const DATABASE: &str = "d";
pub(crate) const TABLE_NAMES: [&str; 5] = ["a", "b", "c", "e", "spare"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cell {
    Null,
    Int(i32),
    Text(String),
}

/// By column id.
pub(crate) type Row = Arc<BTreeMap<u32, Cell>>;

#[derive(Clone, Debug)]
pub(crate) struct Column {
    /// Unique among all columns and tables, and kept through renames.
    pub id: u32,
    pub name: String,
    pub is_text: bool,
    pub is_key: bool,
    pub default: Cell,
}

#[derive(Clone, Debug)]
pub(crate) struct Table {
    pub id: u32,
    pub columns: Vec<Column>,
    pub rows: Vec<Row>,
}

/// An insert has no old row, and a delete no new one. TRUNCATE and DROP delete every row.
#[derive(Clone, Debug)]
pub(crate) struct Change {
    pub table: u32,
    pub old: Option<Row>,
    pub new: Option<Row>,
}

/// The end of a commit, or the start of a log file.
#[derive(Clone, Debug)]
pub(crate) struct Moment {
    pub file: usize,
    pub offset: usize,
    pub is_commit: bool,
    /// How many commits there have been, which is also the number of the last GTID.
    pub commits: u64,
    pub time_micros: i64,
    pub tables: BTreeMap<&'static str, Table>,
    /// Since the moment before, in order.
    pub changes: Vec<Change>,
}

impl Cell {
    pub(crate) fn of(value: Value<'_>) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Int(number) => Self::Int(number.try_into().unwrap()),
            Value::Bytes(bytes) => Self::Text(String::from_utf8(bytes.into_owned()).unwrap()),
            other => panic!("no column holds {other:?}"),
        }
    }

    pub(crate) fn value(&self) -> Value<'static> {
        match self {
            Self::Null => Value::Null,
            Self::Int(number) => Value::Int((*number).into()),
            Self::Text(text) => Value::Bytes(text.clone().into_bytes().into()),
        }
    }
}

/// As a literal.
impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Int(number) => write!(f, "{number}"),
            Self::Text(text) => write!(f, "'{text}'"),
        }
    }
}

impl Column {
    pub(crate) const TEXT_CHARS: u16 = 700;

    pub(crate) fn definition(&self) -> String {
        let data_type = if self.is_text { format!("varchar({})", Self::TEXT_CHARS) } else { "int".into() };
        let attribute = if self.is_key { "NOT NULL".into() } else { format!("DEFAULT {}", self.default) };
        format!("`{}` {data_type} {attribute}", self.name)
    }
}

impl Table {
    pub(crate) fn create_statement(&self, name: &str) -> String {
        let key = self.key().map(|column| &column.name).join(", ");
        let key = (!key.is_empty()).then(|| format!("PRIMARY KEY ({key})"));
        let parts = self.columns.iter().map(Column::definition).chain(key).join(", ");
        format!("CREATE TABLE `{name}` ({parts}) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_0900_bin")
    }

    pub(crate) fn key(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().filter(|column| column.is_key)
    }

    pub(crate) fn key_of(&self, row: &Row) -> Vec<Cell> {
        self.key().map(|column| row[&column.id].clone()).collect()
    }

    pub(crate) fn column_ids(&self) -> Vec<u32> {
        self.columns.iter().map(|column| column.id).collect()
    }

    /// These columns of every row, sorted.
    pub(crate) fn select(&self, columns: &[u32]) -> Vec<Vec<Cell>> {
        self.rows.iter().map(|row| project(row, columns)).sorted().collect()
    }
}

impl Moment {
    pub(crate) fn position(&self) -> Position {
        Position { file: log_name(self.file), offset: self.offset as u64 }
    }

    /// Whatever its name is then.
    pub(crate) fn table(&self, id: u32) -> Option<&Table> {
        self.tables.values().find(|table| table.id == id)
    }
}

pub(crate) fn project(row: &Row, columns: &[u32]) -> Vec<Cell> {
    columns.iter().map(|id| row[id].clone()).collect()
}

pub(crate) fn table_name(name: &str) -> TableName {
    TableName::new(DATABASE, name)
}

pub(crate) fn log_name(file: usize) -> String {
    format!("binlog.{:06}", file + 1)
}
