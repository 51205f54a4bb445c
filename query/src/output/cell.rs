//! Single values of a result as text, with errors that name their column.

use std::io::Write;

use datafusion::arrow::array::RecordBatch;
use rowback_formats::{Cells, ColumnType, TimeZone, Value, ValueError, text};

use crate::{Error, Result, ResultColumn};

/// One column of one batch.
pub(crate) struct BatchColumn<'a> {
    column: &'a ResultColumn,
    cells: Cells<'a>,
    zone: TimeZone,
}

/// One value, and what it takes to print it.
pub(crate) struct Cell<'a> {
    value: Value<'a>,
    column: &'a ResultColumn,
    zone: &'a TimeZone,
}

/// What a type's text is made of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Number,
    Temporal,
    Text,
    Bytes,
}

pub(crate) fn columns_of<'a>(
    batch: &'a RecordBatch,
    columns: &'a [ResultColumn],
    zone: TimeZone,
) -> Result<Vec<BatchColumn<'a>>> {
    let pairs = columns.iter().zip(batch.columns());
    pairs
        .map(|(column, array)| {
            let cells = Cells::new(array).ok_or_else(|| in_column(column, &ValueError::WrongKind))?;
            Ok(BatchColumn { column, cells, zone })
        })
        .collect()
}

impl BatchColumn<'_> {
    #[inline]
    pub(crate) fn cell(&self, row: usize) -> Cell<'_> {
        Cell { value: self.cells.get(row), column: self.column, zone: &self.zone }
    }
}

impl Kind {
    #[inline]
    pub(super) fn of(data_type: &ColumnType) -> Self {
        use ColumnType as T;
        match data_type {
            T::Integer { .. } | T::Float { .. } | T::Double { .. } | T::Decimal { .. } | T::Year => Self::Number,
            T::Date | T::Time { .. } | T::DateTime { .. } | T::Timestamp { .. } => Self::Temporal,
            T::Text { .. } | T::Enum { .. } | T::Set { .. } | T::Json | T::Identifier(_) => Self::Text,
            T::Bit { .. } | T::Binary { .. } | T::Geometry { .. } | T::Vector { .. } => Self::Bytes,
        }
    }
}

impl Cell<'_> {
    #[inline]
    pub(crate) fn is_null(&self) -> bool {
        matches!(self.value, Value::Null)
    }

    #[inline]
    pub(super) fn data_type(&self) -> &ColumnType {
        &self.column.data_type
    }

    /// What the server would send.
    #[inline]
    pub(crate) fn write_text(&self, out: &mut Vec<u8>) -> Result<()> {
        text::write_text(out, &self.value, self.data_type(), self.zone).map_err(|error| in_column(self.column, &error))
    }

    /// SQL that stores the same value.
    #[inline]
    pub(crate) fn write_literal(&self, out: &mut Vec<u8>) -> Result<()> {
        text::write_literal(out, &self.value, self.data_type(), self.zone)
            .map_err(|error| in_column(self.column, &error))
    }

    /// The server's text, but valid UTF-8: bytes are written as `0x00FF`.
    #[inline]
    pub(super) fn write_readable(&self, out: &mut Vec<u8>) -> Result<()> {
        const DIGITS: &[u8; 16] = b"0123456789ABCDEF";
        let start = out.len();
        self.write_text(out)?;
        if Kind::of(self.data_type()) == Kind::Bytes && !self.is_null() {
            rewrite_tail(out, start, b"0x", |byte, out| {
                out.extend([byte >> 4, byte & 15].map(|digit| DIGITS[usize::from(digit)]));
            });
        }
        Ok(())
    }

    /// Readable text for programs: a BIT is a number, and a FLOAT is not rounded to the server's six digits.
    #[inline]
    pub(super) fn write_exact(&self, out: &mut Vec<u8>) -> Result<()> {
        match (self.data_type(), &self.value) {
            (ColumnType::Bit { .. }, Value::UInt(bits)) => write!(out, "{bits}").map_err(Error::Output),
            (ColumnType::Float { digits: None, .. }, Value::Float(real)) => {
                let start = out.len();
                self.write_text(out)?;
                if str::from_utf8(&out[start..]).is_ok_and(|text| text.parse() == Ok(*real)) {
                    return Ok(());
                }
                out.truncate(start);
                write!(out, "{real:?}").map_err(Error::Output)
            }
            _ => self.write_readable(out),
        }
    }
}

/// Replaces `out[start..]` with `prefix` and what `write` makes of each byte, using `out` itself as scratch space.
pub(super) fn rewrite_tail(out: &mut Vec<u8>, start: usize, prefix: &[u8], write: impl Fn(u8, &mut Vec<u8>)) {
    let end = out.len();
    out.extend_from_slice(prefix);
    for at in start..end {
        write(out[at], out);
    }
    out.drain(start..end);
}

/// Has no early exit, which lets the compiler test many bytes at a time.
#[inline]
pub(crate) fn has_any(bytes: &[u8], is_special: impl Fn(u8) -> bool) -> bool {
    bytes.iter().fold(false, |found, &byte| found | is_special(byte))
}

#[cold]
fn in_column(column: &ResultColumn, error: &ValueError) -> Error {
    Error::Failed(format!("column {}: {error}", column.name))
}
