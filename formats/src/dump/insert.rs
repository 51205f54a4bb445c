//! The start of an INSERT statement, and the plan for decoding the rows that follow it.

use std::ops::Range;
use std::sync::Arc;

use super::cursor::Cursor;
use super::{DumpProblem, DumpedTable};
use crate::dialect::Dialect;
use crate::schema::same_name;
use crate::{Charset, Column, ColumnDefault, ColumnId, ColumnType, Sizing, TableDef, TableName, TimeZone, Value};

/// `INSERT INTO table (columns) VALUES`, or the same with REPLACE.
pub(super) struct Header {
    pub(super) name: TableName,
    columns: Option<Vec<String>>,
    pub(super) duplicates: Duplicates,
    pub(super) form: Form,
    /// mysqldump quotes every name, as people seldom do.
    pub(super) is_quoted: bool,
}

/// What becomes of a row whose key is taken.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Duplicates {
    Rejected,
    Ignored,
    Replaced,
}

/// What follows a header.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Rows,
    Assignments,
    Query,
}

impl Header {
    /// Leaves the cursor at the first row, the first assignment or the query. `None` for any other statement.
    pub(super) fn parse(cursor: &mut Cursor<'_>, database: &str) -> Option<Self> {
        let replaces = cursor.keyword("REPLACE");
        (replaces || cursor.keyword("INSERT")).then_some(())?;
        cursor.any_keyword(&["LOW_PRIORITY", "DELAYED", "HIGH_PRIORITY"]);
        let duplicates = match cursor.keyword("IGNORE") {
            _ if replaces => Duplicates::Replaced,
            true => Duplicates::Ignored,
            false => Duplicates::Rejected,
        };
        cursor.keyword("INTO");
        let is_quoted = matches!(cursor.peek()?, b'`' | b'"');
        let name = table_name(cursor, database)?;
        let mut columns = None;
        if cursor.symbol(b'(') {
            let names = columns.insert(Vec::new());
            while !cursor.symbol(b')') {
                (names.is_empty() || cursor.symbol(b',')).then_some(())?;
                names.push(cursor.column_name()?);
            }
        }
        let form = match () {
            () if cursor.any_keyword(&["VALUES", "VALUE"]) => Form::Rows,
            () if cursor.keyword("SET") => Form::Assignments,
            () => { *cursor }.keyword("SELECT").then_some(Form::Query)?,
        };
        Some(Self { name, columns, duplicates, form, is_quoted })
    }

    /// The index of the column that each of a row's values goes to.
    pub(super) fn targets(&self, def: &TableDef) -> Result<Vec<usize>, DumpProblem> {
        let Some(names) = &self.columns else {
            return Ok((0..def.columns.len()).filter(|index| !def.columns[*index].invisible).collect());
        };
        let mut unnamed: Vec<usize> = (0..def.columns.len()).rev().collect();
        let mut claim = |name: &String| {
            let found = unnamed.iter().rposition(|index| same_name(&def.columns[*index].name, name));
            let unknown = || DumpProblem::UnknownColumn { table: self.name.clone().into(), column: name.clone() };
            found.map(|at| unnamed.remove(at)).ok_or_else(unknown)
        };
        names.iter().map(&mut claim).collect()
    }
}

pub(super) fn table_name(cursor: &mut Cursor<'_>, database: &str) -> Option<TableName> {
    let first = cursor.name()?;
    Some(if cursor.symbol(b'.') { TableName::new(first, cursor.name()?) } else { TableName::new(database, first) })
}

/// How a session reads the values that a server printed. Those are taken for what it held, not for what loading them
/// would make.
#[derive(Clone, Copy)]
pub(super) struct Reading {
    pub(super) dialect: Dialect,
    pub(super) zone: TimeZone,
    /// Whether the file names its character set, which is otherwise taken for utf8mb4.
    pub(super) names_charset: bool,
}

/// All that is needed to decode the rows after one [`Header`].
pub(super) struct Plan {
    pub(super) table: usize,
    pub(super) name: Arc<TableName>,
    pub(super) def: Arc<TableDef>,
    pub(super) omitted_columns: Vec<ColumnId>,
    pub(super) reading: Reading,
    /// One for each of a row's values.
    pub(super) slots: Vec<Slot>,
    /// The columns that the statement gives no value.
    pub(super) unlisted: Vec<usize>,
}

pub(super) struct Slot {
    pub(super) column: usize,
    pub(super) shortcut: Shortcut,
}

/// A column's usual literals, which are stored as they are.
pub(super) enum Shortcut {
    Integer(Range<i128>),
    /// ASCII strings, without trailing spaces if the column `is_padded`.
    Text {
        max_bytes: usize,
        is_padded: bool,
    },
    None,
}

impl Plan {
    pub(super) fn new(index: usize, table: &DumpedTable, targets: &[usize], reading: Reading) -> Self {
        let columns = &table.def.columns;
        Self {
            table: index,
            name: Arc::new(table.name.clone()),
            def: table.def.clone(),
            omitted_columns: Vec::new(),
            reading,
            slots: targets.iter().map(|&column| Slot { column, shortcut: shortcut(&columns[column]) }).collect(),
            unlisted: unlisted(&table.def, targets),
        }
    }

    /// Records which of the table's columns these rows lack, or may hold inexactly.
    pub(super) fn note_losses(&mut self, table: &mut DumpedTable) {
        for (index, column) in self.def.columns.iter().enumerate() {
            let is_unlisted = self.unlisted.binary_search(&index).is_ok();
            let losses = if column.is_generated() && is_unlisted {
                &mut table.omitted_columns
            } else if is_unlisted || is_printed_inexactly(column, self.reading) {
                &mut table.inexact_columns
            } else {
                continue;
            };
            if let Err(at) = losses.binary_search(&column.id) {
                losses.insert(at, column.id);
            }
        }
        self.omitted_columns = table.omitted_columns.clone();
    }
}

/// The columns that are not among a statement's `targets`, in order.
pub(super) fn unlisted(def: &TableDef, targets: &[usize]) -> Vec<usize> {
    let mut is_listed = vec![false; def.columns.len()];
    targets.iter().for_each(|target| is_listed[*target] = true);
    (0..is_listed.len()).filter(|column| !is_listed[*column]).collect()
}

fn shortcut(column: &Column) -> Shortcut {
    match column.data_type {
        ColumnType::Integer { width, unsigned, .. } => Shortcut::Integer(width.range(unsigned)),
        ColumnType::Text { sizing, ref collation } if collation.charset().is_stored_as_utf8() => {
            Shortcut::Text { max_bytes: sizing.capacity(), is_padded: matches!(sizing, Sizing::Fixed(_)) }
        }
        _ => Shortcut::None,
    }
}

fn is_printed_inexactly(column: &Column, reading: Reading) -> bool {
    let dump = reading.dialect.charset;
    let survives = |own: Charset| match (own, dump) {
        _ if !reading.names_charset => own == Charset::Ascii,
        _ if own == dump || dump == Charset::Binary => true,
        (Charset::Utf8mb4 | Charset::Utf16 | Charset::Utf16le | Charset::Utf32, _) => dump == Charset::Utf8mb4,
        // The other sets have bytes that Unicode lacks, or two codes for one character.
        _ => own.is_stored_as_utf8() && matches!(dump, Charset::Utf8mb4 | Charset::Utf8mb3),
    };
    match &column.data_type {
        ColumnType::Float { digits, .. } => digits.is_none(),
        ColumnType::Text { collation, .. } => !survives(collation.charset()),
        ColumnType::Json => !survives(Charset::Utf8mb4),
        ColumnType::Enum { labels, collation } | ColumnType::Set { labels, collation } => {
            labels.iter().any(String::is_empty) || (!column.unsure_labels.is_empty() && !survives(collation.charset()))
        }
        _ => false,
    }
}

/// What a column gets when a row gives it no value, if that is a constant.
pub(super) fn default_value(column: &Column) -> Option<&Value<'static>> {
    match &column.default {
        _ if column.is_generated() => Some(&Value::Null),
        _ if column.auto_increment => None,
        Some(ColumnDefault::Value(value)) => Some(value),
        None if column.nullable => Some(&Value::Null),
        None if matches!(column.data_type, ColumnType::Enum { .. }) => Some(&Value::UInt(1)),
        _ => None,
    }
}
