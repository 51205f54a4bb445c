//! Rows as a JSON array, one object to a line.

use std::collections::HashSet;

use datafusion::arrow::array::RecordBatch;
use rowback_formats::{ColumnType, TimeZone};

use super::cell::Kind;
use super::{Cell, Printer, columns_of};
use crate::{Error, Result, ResultColumn};

pub(super) struct Json {
    columns: Vec<ResultColumn>,
    zone: TimeZone,
    /// Each column's `"name":`.
    keys: Vec<String>,
    has_rows: bool,
}

impl Json {
    /// Parsers keep one member of a name, so a second `id` becomes `id_2`.
    pub(super) fn new(columns: Vec<ResultColumn>, zone: TimeZone) -> Self {
        let mut taken = HashSet::new();
        let keys = columns.iter().map(|column| {
            let (mut name, mut number) = (column.name.clone(), 1);
            while !taken.insert(name.clone()) {
                number += 1;
                name = format!("{}_{number}", column.name);
            }
            format!("{}:", serde_json::Value::String(name))
        });
        Self { keys: keys.collect(), columns, zone, has_rows: false }
    }
}

impl Printer for Json {
    fn print(&mut self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()> {
        let columns = columns_of(batch, &self.columns, self.zone)?;
        let mut scratch = Vec::new();
        for row in 0..batch.num_rows() {
            out.extend_from_slice(if std::mem::replace(&mut self.has_rows, true) { b",\n{" } else { b"[\n{" });
            for (index, (column, key)) in columns.iter().zip(&self.keys).enumerate() {
                out.extend((index > 0).then_some(b','));
                out.extend_from_slice(key.as_bytes());
                write_value(&column.cell(row), &mut scratch, out)?;
            }
            out.push(b'}');
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut Vec<u8>) {
        out.extend_from_slice(if self.has_rows { b"\n]\n" } else { b"[]\n" });
    }
}

fn write_value(cell: &Cell, text: &mut Vec<u8>, out: &mut Vec<u8>) -> Result<()> {
    text.clear();
    cell.write_exact(text)?;
    match cell.data_type() {
        _ if cell.is_null() => out.extend_from_slice(b"null"),
        ColumnType::Json | ColumnType::Bit { .. } if !text.is_empty() => out.extend_from_slice(text),
        number if Kind::of(number) == Kind::Number => {
            // JSON forbids the zeros that ZEROFILL adds.
            let padding = text.windows(2).take_while(|pair| pair[0] == b'0' && pair[1].is_ascii_digit()).count();
            out.extend_from_slice(&text[padding..]);
        }
        _ => serde_json::to_writer(out, &String::from_utf8_lossy(text)).map_err(|error| Error::Output(error.into()))?,
    }
    Ok(())
}
