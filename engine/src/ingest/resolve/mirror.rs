//! A table's current rows, kept for the few tables whose changes the log does not tell in full.

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::i256;
use rowback_formats::{Collator, ColumnType, ForeignKey, TableDef, Value};
use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::lookups::{Lookups, Reference};
use crate::Result;
use crate::ingest::cascade::is_active;
use crate::key::{cells, encode};

/// A whole row, by position.
pub(super) type Row<'a> = [Value<'a>];

pub(super) struct Mirror {
    unique_keys: bool,
    /// One for each foreign key that cascades and whose values can be matched.
    matchers: Vec<Matcher>,
    pub lookups: Lookups,
    scratch: Vec<u8>,
}

/// A row as the look-ups hold it.
pub(super) struct StoredRow {
    /// More than one only for equal rows of a table without a key.
    pub copies: u64,
    bytes: Vec<u8>,
}

/// Hashes a foreign key's values so that those which its collations hold equal are.
pub(in crate::ingest) struct Matcher {
    foreign_key: usize,
    /// The child's columns, by position.
    pub columns: Vec<usize>,
    collators: Vec<Option<Collator>>,
}

impl Matcher {
    /// `None` for text under a collation that cannot be matched exactly, and for a column that is excluded.
    pub(in crate::ingest) fn new(def: &TableDef, foreign_key: usize) -> Option<Self> {
        let ForeignKey { columns, .. } = &def.foreign_keys[foreign_key];
        let columns: Vec<_> = columns
            .iter()
            .map(|id| def.columns.iter().position(|column| column.id == *id && !column.excluded))
            .collect::<Option<_>>()?;
        let collator = |position: &usize| match &def.columns[*position].data_type {
            ColumnType::Text { collation, .. } => Collator::new(collation).map(Some),
            _ => Some(None),
        };
        Some(Self { foreign_key, collators: columns.iter().map(collator).collect::<Option<_>>()?, columns })
    }

    /// `None` if a value is NULL, which refers to nothing.
    pub(super) fn reference<'v>(
        &self,
        values: impl Iterator<Item = &'v Value<'v>>,
        scratch: &mut Vec<u8>,
    ) -> Option<Reference> {
        scratch.clear();
        for (value, collator) in values.zip(&self.collators) {
            match (value, collator) {
                (Value::Null, _) => return None,
                (Value::Bytes(text), Some(collator)) => {
                    collator.write_sort_key(&String::from_utf8_lossy(text), scratch)
                }
                (value, _) => encode(value, scratch),
            }
            scratch.extend_from_slice(&(scratch.len() as u32).to_le_bytes());
        }
        Some(xxh3_128_with_seed(scratch, self.foreign_key as u64))
    }

    pub(super) fn reference_in(&self, row: &Row<'_>, scratch: &mut Vec<u8>) -> Option<Reference> {
        self.reference(self.columns.iter().map(|position| &row[*position]), scratch)
    }
}

impl Mirror {
    pub(super) fn new(def: &TableDef, unique_keys: bool) -> Self {
        let active = def.foreign_keys.iter().enumerate().filter(|(_, foreign_key)| is_active(foreign_key));
        let matchers = active.filter_map(|(index, _)| Matcher::new(def, index)).collect();
        Self { unique_keys, matchers, lookups: Lookups::new(), scratch: Vec::new() }
    }

    /// Takes in rows whose first column is their key.
    pub(super) fn load(&mut self, batch: &RecordBatch) -> Result<()> {
        let keys = batch.column(0).as_binary::<i32>();
        let columns = batch.columns()[1..].iter().map(cells).collect::<Result<Vec<_>>>()?;
        let mut row = Vec::new();
        for index in 0..batch.num_rows() {
            row.clear();
            row.extend(columns.iter().map(|cells| cells.get(index)));
            self.insert(keys.value(index), &row, None)?;
        }
        Ok(())
    }

    pub(super) fn get(&self, key: &[u8]) -> Result<Option<StoredRow>> {
        Ok(self.lookups.row(key)?.and_then(|stored| {
            let (bytes, copies) = if self.unique_keys { (&stored[..], 1) } else { split_copies(&stored)? };
            Some(StoredRow { copies, bytes: bytes.to_vec() })
        }))
    }

    /// `earlier` is the row that it replaces under the same key, whose references are noted already.
    pub(super) fn insert(&mut self, key: &[u8], row: &Row<'_>, earlier: Option<&Row<'_>>) -> Result<()> {
        for matcher in &self.matchers {
            let is_noted = earlier.is_some_and(|earlier| matcher.columns.iter().all(|at| earlier[*at] == row[*at]));
            if let Some(reference) = (!is_noted).then(|| matcher.reference_in(row, &mut self.scratch)).flatten() {
                self.lookups.add_reference(reference, key)?;
            }
        }
        let others = if self.unique_keys { None } else { Some(self.get(key)?.map_or(0, |stored| stored.copies)) };
        self.scratch.clear();
        row.iter().for_each(|value| pack(value, &mut self.scratch));
        if let Some(others) = others {
            self.scratch.extend_from_slice(&(others + u64::from(earlier.is_none())).max(1).to_le_bytes());
        }
        self.lookups.put_row(key, &self.scratch)
    }

    pub(super) fn remove(&mut self, key: &[u8]) -> Result<()> {
        match (!self.unique_keys).then(|| self.get(key)).transpose()?.flatten() {
            Some(StoredRow { copies: copies @ 2.., bytes }) => {
                self.lookups.put_row(key, &[&bytes[..], &(copies - 1).to_le_bytes()].concat())
            }
            _ => self.lookups.remove_row(key),
        }
    }
}

fn split_copies(stored: &[u8]) -> Option<(&[u8], u64)> {
    stored.split_last_chunk().map(|(bytes, copies)| (bytes, u64::from_le_bytes(*copies)))
}

impl StoredRow {
    pub(super) fn values(&self) -> Vec<Value<'_>> {
        let mut rest = &self.bytes[..];
        std::iter::from_fn(|| unpack(&mut rest)).collect()
    }
}

fn pack(value: &Value<'_>, out: &mut Vec<u8>) {
    let mut tagged = |tag: u8, bytes: &[u8]| {
        out.push(tag);
        out.extend_from_slice(bytes);
    };
    match value {
        Value::Null => tagged(0, &[]),
        Value::Int(number) => tagged(1, &number.to_le_bytes()),
        Value::UInt(number) => tagged(2, &number.to_le_bytes()),
        Value::Float(real) => tagged(3, &real.to_le_bytes()),
        Value::Double(real) => tagged(4, &real.to_le_bytes()),
        Value::Decimal(number) => tagged(5, &number.to_le_bytes()),
        Value::Bytes(bytes) => {
            tagged(6, &(bytes.len() as u32).to_le_bytes());
            out.extend_from_slice(bytes);
        }
    }
}

fn unpack<'a>(rest: &mut &'a [u8]) -> Option<Value<'a>> {
    fn take<const N: usize>(rest: &mut &[u8]) -> Option<[u8; N]> {
        rest.split_off(..N)?.try_into().ok()
    }
    Some(match rest.split_off_first()? {
        0 => Value::Null,
        1 => Value::Int(i64::from_le_bytes(take(rest)?)),
        2 => Value::UInt(u64::from_le_bytes(take(rest)?)),
        3 => Value::Float(f32::from_le_bytes(take(rest)?)),
        4 => Value::Double(f64::from_le_bytes(take(rest)?)),
        5 => Value::Decimal(i256::from_le_bytes(take(rest)?)),
        _ => {
            let length = u32::from_le_bytes(take(rest)?) as usize;
            Value::Bytes(rest.split_off(..length)?.into())
        }
    })
}
