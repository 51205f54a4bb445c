//! Rows as the text that a server loads: for `LOAD DATA`, or as `INSERT`s, which take twice as long.

use std::io::Write;

use itertools::Itertools;
use rowback_formats::ddl::{quote_identifier, quote_table};
use rowback_formats::text::{is_read_back, write_literal, write_text};
use rowback_formats::{Column, ColumnType, TableName, TimeZone, Value};

use crate::output::has_any;
use crate::statements::STATEMENT_BYTES;
use crate::target::Target;
use crate::{Error, Result};

/// A `LOAD DATA` is sent with the row that takes it past this.
const LOAD_BYTES: usize = 4 << 20;

/// Gathers rows, and sends them.
pub(super) struct Loader<'a> {
    columns: &'a [&'a Column],
    /// `None` where the server takes no `LOAD DATA`.
    load: Option<LoadData>,
    insert_head: String,
    insert: Vec<u8>,
}

struct LoadData {
    statement: String,
    fields: Vec<Field>,
    text: Vec<u8>,
}

/// How a value is written for `LOAD DATA`.
#[derive(Clone, Copy, PartialEq)]
enum Field {
    Plain,
    Escaped,
    /// Through a variable, since as text it would be read as a label or as bytes.
    Number,
    Hex,
}

impl<'a> Loader<'a> {
    pub(super) fn new(table: &TableName, columns: &'a [&'a Column], may_load: bool) -> Self {
        let mut names = columns.iter().map(|column| quote_identifier(&column.name));
        let insert_head = format!("INSERT INTO {} ({}) VALUES ", quote_table(table), names.join(", "));
        let load = (may_load && !columns.is_empty()).then(|| LoadData::new(table, columns));
        Self { columns, load, insert_head, insert: Vec::new() }
    }

    /// Says whether it has enough to send.
    pub(super) fn push<'v>(&mut self, value_at: impl Fn(usize) -> Value<'v>) -> Result<bool> {
        let needs_functions = |(index, column): (usize, &&Column)| {
            matches!(column.data_type, ColumnType::Json)
                && matches!(value_at(index), Value::Bytes(document) if !is_read_back(&document))
        };
        if let Some(load) = self.load.as_mut().filter(|_| !self.columns.iter().enumerate().any(needs_functions)) {
            for (index, field) in load.fields.iter().enumerate() {
                field.write(&mut load.text, &value_at(index), &self.columns[index].data_type)?;
                load.text.push(if index + 1 == load.fields.len() { b'\n' } else { b'\t' });
            }
            return Ok(load.text.len() >= LOAD_BYTES);
        }
        let out = &mut self.insert;
        out.extend_from_slice(if out.is_empty() { self.insert_head.as_bytes() } else { b"," });
        out.push(b'(');
        for (index, column) in self.columns.iter().enumerate() {
            out.extend((index > 0).then_some(b','));
            write_literal(out, &value_at(index), &column.data_type, &TimeZone::UTC)?;
        }
        out.push(b')');
        Ok(out.len() >= STATEMENT_BYTES)
    }

    /// Gives how many bytes that was.
    pub(super) fn send(&mut self, target: &mut Target) -> Result<usize> {
        let bytes = self.insert.len() + self.load.as_ref().map_or(0, |load| load.text.len());
        if let Some(load) = self.load.as_mut().filter(|load| !load.text.is_empty()) {
            target.load(&load.statement, std::mem::take(&mut load.text))?;
        }
        if !self.insert.is_empty() {
            target.run(std::mem::take(&mut self.insert))?;
        }
        Ok(bytes)
    }
}

impl LoadData {
    fn new(table: &TableName, columns: &[&Column]) -> Self {
        let fields = columns.iter().map(|column| Field::of(&column.data_type)).collect_vec();
        let (mut targets, mut assignments) = (Vec::new(), Vec::new());
        for (index, (column, field)) in columns.iter().zip(&fields).enumerate() {
            let name = quote_identifier(&column.name);
            let value = match (field, column.data_type.collation()) {
                (Field::Number, _) => format!("CAST(@v{index} AS UNSIGNED)"),
                (Field::Hex, Some(collation)) => format!("CONVERT(UNHEX(@v{index}) USING {})", collation.charset()),
                (Field::Hex, None) => format!("UNHEX(@v{index})"),
                _ => {
                    targets.push(name);
                    continue;
                }
            };
            targets.push(format!("@v{index}"));
            assignments.push(format!("{name} = {value}"));
        }
        let set = if assignments.is_empty() { String::new() } else { format!(" SET {}", assignments.join(", ")) };
        let statement = format!(
            "LOAD DATA LOCAL INFILE 'rowback' INTO TABLE {} CHARACTER SET utf8mb4 ({}){set}",
            quote_table(table),
            targets.join(", ")
        );
        Self { statement, fields, text: Vec::new() }
    }
}

impl Field {
    fn of(data_type: &ColumnType) -> Self {
        match data_type {
            ColumnType::Text { collation, .. } if collation.charset().is_stored_as_utf8() => Self::Escaped,
            ColumnType::Json => Self::Escaped,
            ColumnType::Text { .. }
            | ColumnType::Binary { .. }
            | ColumnType::Geometry { .. }
            | ColumnType::Vector { .. } => Self::Hex,
            ColumnType::Enum { .. } | ColumnType::Set { .. } | ColumnType::Bit { .. } => Self::Number,
            _ => Self::Plain,
        }
    }

    #[inline]
    fn write(self, out: &mut Vec<u8>, value: &Value<'_>, data_type: &ColumnType) -> Result<()> {
        let is_special = |byte: u8| matches!(byte, b'\\' | b'\t' | b'\n');
        match (self, value) {
            (_, Value::Null) => out.extend_from_slice(b"\\N"),
            (Self::Escaped, Value::Bytes(text)) if !has_any(text, is_special) => out.extend_from_slice(text),
            (Self::Escaped, Value::Bytes(text)) => {
                out.extend(text.iter().flat_map(|it| is_special(*it).then_some(b'\\').into_iter().chain([*it])))
            }
            (Self::Hex, Value::Bytes(bytes)) => out.extend_from_slice(hex::encode(bytes).as_bytes()),
            (Self::Number, Value::UInt(number)) => write!(out, "{number}").map_err(Error::Output)?,
            (_, Value::Float(_) | Value::Double(_)) => write_literal(out, value, data_type, &TimeZone::UTC)?,
            _ => write_text(out, value, data_type, &TimeZone::UTC)?,
        }
        Ok(())
    }
}
