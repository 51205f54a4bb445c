//! The rows of JSON_TABLE, as a list for each document.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, ListArray, StructArray};
use datafusion::arrow::buffer::OffsetBuffer;
use datafusion::arrow::datatypes::{DataType, Field, Fields};
use datafusion::logical_expr::Expr;
use itertools::Itertools;
use rowback_formats::json::Path;
use rowback_formats::literal::{Literal, coerce};
use rowback_formats::{Cells, Charset, ColumnBuilder, ColumnType, Flavor, Sizing, TimeZone, Value};

use super::{Json, plain_number, unquoted};
use crate::Result;
use crate::sql::expr::kernel::{self, Operand, map_arrays};
use crate::sql::expr::{BINARY, Typed};
use crate::sql::refusal::{invalid, refuse_any, unsupported};

/// A path, and what is read from each value that it finds.
#[derive(Debug)]
pub(crate) struct Level {
    pub path: Path,
    /// Each with the position of its column.
    pub cells: Vec<(usize, Cell)>,
    pub nested: Vec<Level>,
}

#[derive(Debug)]
pub(crate) enum Cell {
    Ordinality,
    Exists(Path),
    Value { path: Path, on_empty: Fallback, on_error: Fallback },
}

#[derive(Debug)]
pub(crate) enum Fallback {
    /// The text of a document.
    Default(String),
    Null,
    Error,
}

impl Json {
    /// For each document, a list of rows that [`field_of`] reads.
    pub(crate) fn table(self, document: &Typed, level: Level, types: Vec<ColumnType>) -> Result<Expr> {
        refuse_any(&[(self.flavor == Flavor::MariaDb, "MariaDB's JSON_TABLE")])?;
        let field = |(position, own): (usize, &ColumnType)| Field::new(position.to_string(), own.arrow_type(), true);
        let fields: Fields = types.iter().enumerate().map(field).collect();
        let item = Arc::new(Field::new_list_field(DataType::Struct(fields.clone()), true));
        let (name, result) = (format!("json_table[{level:?} {types:?}]"), DataType::List(Arc::clone(&item)));
        let body = move |arrays: &[ArrayRef], _| -> Result<ArrayRef> {
            let documents = Cells::new(&arrays[0]).ok_or_else(|| unsupported("JSON_TABLE of this"))?;
            let columns = types.iter().map(ColumnBuilder::new).collect();
            let mut rows = Rows { types: &types, row: vec![Value::Null; types.len()], columns };
            let counts = (0..arrays[0].len()).map(|position| match documents.get(position) {
                Value::Null => Ok(0),
                document => rows.add(&level, document.bytes()),
            });
            let offsets = OffsetBuffer::from_lengths(counts.collect::<Result<Vec<_>>>()?);
            let columns = rows.columns.into_iter().map(ColumnBuilder::finish).try_collect()?;
            let rows = StructArray::try_new(fields.clone(), columns, None)?;
            Ok(Arc::new(ListArray::try_new(Arc::clone(&item), offsets, Arc::new(rows), None)?))
        };
        Ok(kernel::call(&name, vec![self.document(document)?], result, Box::new(body)))
    }
}

pub(crate) fn field_of(row: Expr, position: usize, data_type: ColumnType) -> Typed {
    let read = move |[rows]: &[ArrayRef; 1], _| Ok(Arc::clone(rows.as_struct().column(position)));
    Typed::column(
        map_arrays(&format!("field[{position}]"), [Typed::new(row, BINARY)], data_type.clone(), read).expr,
        data_type,
    )
}

struct Rows<'a> {
    types: &'a [ColumnType],
    /// The values of the levels that are being read. The others are NULL.
    row: Vec<Value<'static>>,
    columns: Vec<ColumnBuilder>,
}

impl Rows<'_> {
    /// Returns how many it added.
    fn add(&mut self, level: &Level, document: &[u8]) -> Result<usize> {
        let mut count = 0;
        for ((_, item), ordinality) in level.path.find_all(document).into_iter().zip(1..) {
            for (position, cell) in &level.cells {
                self.row[*position] = cell.read(item, ordinality, &self.types[*position])?;
            }
            let nested = level.nested.iter().map(|nested| self.add(nested, item)).sum::<Result<usize>>()?;
            if nested == 0 {
                self.columns.iter_mut().zip(&self.row).for_each(|(column, value)| column.push(value));
            }
            count += nested.max(1);
        }
        level.cells.iter().for_each(|(position, _)| self.row[*position] = Value::Null);
        Ok(count)
    }
}

impl Cell {
    fn read(&self, item: &[u8], ordinality: u64, target: &ColumnType) -> Result<Value<'static>> {
        let (path, on_empty, on_error) = match self {
            Self::Ordinality => return Ok(Value::UInt(ordinality)),
            Self::Exists(path) => {
                return Ok(
                    stored(if path.find_all(item).is_empty() { b"0" } else { b"1" }, target)?.unwrap_or(Value::Null)
                );
            }
            Self::Value { path, on_empty, on_error } => (path, on_empty, on_error),
        };
        let found = path.find_all(item);
        let value = match &found[..] {
            [] => return on_empty.value(target, "a column of JSON_TABLE has no value"),
            [(_, only)] => stored(only, target)?,
            _ if *target == ColumnType::Json => {
                Some(super::inspect::array(found.iter().map(|(_, value)| value).collect()))
            }
            _ => None,
        };
        value.map_or_else(|| on_error.value(target, "a value does not fit its column of JSON_TABLE"), Ok)
    }
}

impl Fallback {
    fn value(&self, target: &ColumnType, problem: &str) -> Result<Value<'static>> {
        match self {
            Self::Default(text) => {
                stored(text.as_bytes(), target)?.ok_or_else(|| invalid("a default does not fit its column"))
            }
            Self::Null => Ok(Value::Null),
            Self::Error => Err(invalid(problem)),
        }
    }
}

/// `None` where the server is sure to find that it does not fit.
fn stored(value: &[u8], target: &ColumnType) -> Result<Option<Value<'static>>> {
    let text = unquoted(value)?;
    let fitted = match (target, value) {
        (_, b"null") => Some(Value::Null),
        (ColumnType::Json, _) => Some(Value::Bytes(value.to_vec().into())),
        (_, [b'[' | b'{', ..]) => return Ok(None),
        (ColumnType::Text { sizing, collation }, _) => {
            let text = String::from_utf8_lossy(text.bytes());
            let (kept, room) = match *sizing {
                Sizing::Fixed(length) => (text.trim_end_matches(' '), length as usize),
                Sizing::Varying(length) => (&*text, length as usize),
                Sizing::Large(_) => (&*text, usize::MAX),
            };
            if text.trim_end_matches(' ').chars().count() > room || collation.charset().encode(&text).is_err() {
                return Ok(None);
            }
            Some(Value::Bytes(String::from_iter(kept.chars().take(room)).into_bytes().into()))
        }
        (ColumnType::Date | ColumnType::DateTime { .. } | ColumnType::Time { .. }, _) => {
            let literal = Literal::String { bytes: text.bytes().into(), charset: Charset::Utf8mb4 };
            coerce(&literal, target, &TimeZone::UTC).ok().filter(|_| value.starts_with(b"\"")).map(Value::into_owned)
        }
        (_, b"true") => plain_number(b"1", target),
        (_, b"false") => plain_number(b"0", target),
        _ => plain_number(text.bytes(), target),
    };
    let is_word = text.bytes().first().is_some_and(u8::is_ascii_alphabetic) && value.starts_with(b"\"");
    refuse_any(&[(
        fitted.is_none() && !is_word,
        "a value in JSON_TABLE that must be rounded or cut to fit its column",
    )])?;
    Ok(fitted)
}
