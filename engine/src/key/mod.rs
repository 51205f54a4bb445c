//! Row keys: byte strings that sort as their columns do, and are the same from a dump, a snapshot and the log.

mod range;
mod sort;

use arrow::array::{Array, ArrayRef, BinaryArray, BinaryBuilder};
use arrow::datatypes::i256;
use rowback_formats::text::write_text;
use rowback_formats::{Cells, Column, ColumnId, ColumnType, TableDef, TimeZone, Value};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

pub(crate) use range::{Key, KeyRange};
pub(crate) use sort::{RowAddress, sort_order};

use crate::error::Doing;
use crate::{Error, Result};

/// What tells an era's rows apart.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Identity {
    /// The key is these columns' values, and unique.
    Key(Vec<ColumnId>),
    /// The key is a hash of these columns, and equal rows share it. The FLOAT columns that a dump `rounded` are
    /// hashed as printed, so that the log's exact values still find their rows.
    Row { columns: Vec<ColumnId>, rounded: Vec<ColumnId> },
}

impl Identity {
    /// A key counts only if its values are known exactly.
    pub(crate) fn of(def: &TableDef, unknown_columns: &[ColumnId], inexact_columns: &[ColumnId]) -> Self {
        let is_rounded = |id: &ColumnId| inexact_columns.contains(id) && def.column(*id).is_some_and(is_float);
        let is_exact = |id: &ColumnId| {
            !unknown_columns.contains(id) && !is_rounded(id) && def.column(*id).is_none_or(|column| !column.excluded)
        };
        if let Some(columns) = def.key_columns().filter(|columns| columns.iter().all(is_exact)) {
            return Self::Key(columns);
        }
        // A generated column follows from the others, and dumps leave it out.
        let mut columns: Vec<_> =
            def.columns.iter().filter(|c| !c.is_generated() && !c.excluded).map(|c| c.id).collect();
        columns.sort();
        Self::Row { rounded: columns.iter().copied().filter(is_rounded).collect(), columns }
    }

    pub(crate) fn columns(&self) -> &[ColumnId] {
        match self {
            Self::Key(columns) | Self::Row { columns, .. } => columns,
        }
    }

    pub(crate) fn is_unique(&self) -> bool {
        matches!(self, Self::Key(_))
    }

    /// For rows that have `columns`.
    pub(crate) fn encoder(&self, columns: &[Column]) -> Result<KeyEncoder> {
        let part = |id: &ColumnId| {
            let position = columns.iter().position(|column| column.id == *id);
            let position = position.ok_or_else(|| Error::Unreadable("a key column is missing".into()))?;
            let is_rounded = matches!(self, Self::Row { rounded, .. } if rounded.contains(id));
            Ok((position, is_rounded.then(|| columns[position].data_type.clone())))
        };
        Ok(KeyEncoder { parts: self.columns().iter().map(part).collect::<Result<_>>()?, is_hashed: !self.is_unique() })
    }

    /// The key of each row. `values` holds one array for each of `columns`.
    pub(crate) fn keys(&self, columns: &[Column], values: &[ArrayRef]) -> Result<BinaryArray> {
        let (encoder, cells) = (self.encoder(columns)?, values.iter().map(cells).collect::<Result<Vec<_>>>()?);
        let rows = values.first().map_or(0, |array| array.len());
        let (mut keys, mut key) = (BinaryBuilder::with_capacity(rows, rows * 8), Vec::new());
        for row in 0..rows {
            encoder.encode(|position| cells[position].get(row), &mut key)?;
            keys.append_value(&key);
        }
        Ok(keys.finish())
    }
}

/// Makes the keys of rows that have one list of columns.
pub(crate) struct KeyEncoder {
    /// A column's position, and its type if its values are taken as printed.
    parts: Vec<(usize, Option<ColumnType>)>,
    is_hashed: bool,
}

impl KeyEncoder {
    pub(crate) fn positions(&self) -> impl Iterator<Item = usize> {
        self.parts.iter().map(|(position, _)| *position)
    }

    /// Overwrites `key`.
    #[inline]
    pub(crate) fn encode<'v>(&self, value_at: impl Fn(usize) -> Value<'v>, key: &mut Vec<u8>) -> Result<()> {
        key.clear();
        if !self.is_hashed {
            self.positions().for_each(|position| encode(&value_at(position), key));
            return Ok(());
        }
        for (position, printed_as) in &self.parts {
            encode_for_hash(&value_at(*position), printed_as.as_ref(), key)?;
        }
        let hash = xxh3_128(key);
        key.clear();
        key.extend_from_slice(&hash.to_be_bytes());
        Ok(())
    }
}

pub(crate) fn is_float(column: &Column) -> bool {
    matches!(column.data_type, ColumnType::Float { .. })
}

pub(crate) fn cells(array: &ArrayRef) -> Result<Cells<'_>> {
    Cells::new(array).ok_or_else(|| Error::Unreadable(format!("no column is stored as {}", array.data_type())))
}

/// Appends a value so that encodings sort as values do, and none is the start of another.
#[inline]
pub(crate) fn encode(value: &Value<'_>, key: &mut Vec<u8>) {
    const SIGN: u64 = 1 << 63;
    match value {
        Value::Null => {}
        Value::Int(number) => key.extend_from_slice(&(*number as u64 ^ SIGN).to_be_bytes()),
        Value::UInt(number) => key.extend_from_slice(&number.to_be_bytes()),
        Value::Float(real) => encode(&Value::Double((*real).into()), key),
        Value::Double(real) => {
            // Adding zero turns -0 into 0, which the server holds equal.
            let bits = (real + 0.0).to_bits();
            key.extend_from_slice(&(if bits & SIGN == 0 { bits | SIGN } else { !bits }).to_be_bytes());
        }
        Value::Decimal(number) => {
            let mut bytes = number.to_be_bytes();
            bytes[0] ^= 0x80;
            key.extend_from_slice(&bytes);
        }
        Value::Bytes(bytes) => {
            for piece in bytes.split_inclusive(|byte| *byte == 0) {
                key.extend_from_slice(piece);
                key.extend(piece.ends_with(&[0]).then_some(0xff));
            }
            key.extend_from_slice(&[0, 0]);
        }
    }
}

/// The whole values that a key starts with, as far as their types can be read back.
pub(crate) fn decode<'a>(mut key: &[u8], types: impl Iterator<Item = &'a ColumnType>) -> Vec<Value<'static>> {
    use ColumnType::{Binary, Date, DateTime, Decimal, Integer, Text, Timestamp};
    let mut next = |data_type: &ColumnType| match data_type {
        Integer { unsigned: true, .. } => Some(Value::UInt(u64::from_be_bytes(key.split_off(..8)?.try_into().ok()?))),
        Integer { .. } | Date | DateTime { .. } | Timestamp { .. } => {
            Some(Value::Int(i64::from_be_bytes(key.split_off(..8)?.try_into().ok()?) ^ i64::MIN))
        }
        Decimal { .. } => Some(Value::Decimal(i256::from_be_bytes(key.split_off(..32)?.try_into().ok()?) ^ i256::MIN)),
        Text { .. } | Binary { .. } => {
            let mut bytes = Vec::new();
            loop {
                bytes.extend(key.split_off(..key.iter().position(|byte| *byte == 0)?)?);
                match key.split_off(..2)? {
                    [0, 0xff] => bytes.push(0),
                    end => return (end == [0, 0]).then(|| Value::Bytes(bytes.into())),
                }
            }
        }
        _ => None,
    };
    types.map_while(&mut next).collect()
}

#[inline]
pub(crate) fn encode_for_hash(value: &Value<'_>, printed_as: Option<&ColumnType>, out: &mut Vec<u8>) -> Result<()> {
    out.push(u8::from(*value != Value::Null));
    match (value, printed_as) {
        (Value::Float(real), Some(data_type)) => {
            write_text(out, &Value::Float(real + 0.0), data_type, &TimeZone::UTC).doing(|| "printing a FLOAT")?;
            out.push(0);
        }
        (Value::Bytes(bytes), _) => {
            out.extend_from_slice(&(bytes.len() as u64).to_be_bytes());
            out.extend_from_slice(bytes);
        }
        (value, _) => encode(value, out),
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_ascending(rows: &[Vec<Value<'_>>]) {
        let encoded = |row: &Vec<Value<'_>>| {
            let mut key = Vec::new();
            row.iter().for_each(|value| encode(value, &mut key));
            key
        };
        for pair in rows.windows(2) {
            assert!(encoded(&pair[0]) < encoded(&pair[1]), "{pair:?}");
        }
    }

    #[test]
    fn numbers_sort_by_value() {
        assert_ascending(&[i64::MIN, -1, 0, 1, i64::MAX].map(|number| vec![Value::Int(number)]));
        assert_ascending(&[0, 1 << 63, u64::MAX].map(|number| vec![Value::UInt(number)]));
        assert_ascending(&[f64::MIN, -1.5, -5e-324, 0.0, 5e-324, f64::MAX].map(|real| vec![Value::Double(real)]));
        assert_ascending(
            &[i256::MIN, i256::MINUS_ONE, i256::ZERO, i256::MAX].map(|number| vec![Value::Decimal(number)]),
        );
    }

    #[test]
    fn a_string_sorts_before_its_extensions_whatever_follows_it() {
        let row = |text: &'static [u8], number| vec![Value::Bytes(text.into()), Value::UInt(number)];
        assert_ascending(&[row(b"", u64::MAX), row(b"\0", 0), row(b"a", u64::MAX), row(b"a\0", 1), row(b"a\x01", 0)]);
    }
}
