//! A table's current rows, kept for the few tables whose changes the log does not tell in full.

use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::i256;
use itertools::Itertools;
use rowback_formats::{ColumnType, Equality, Flavor, ForeignKey, TableDef, Value};
use xxhash_rust::xxh3::{xxh3_128, xxh3_128_with_seed};

use super::lookups::{Load, Lookups, Reference, RowId};
use crate::Result;
use crate::key::{cells, encode};

/// A whole row, by position.
pub(super) type Row<'a> = [Value<'a>];

pub(super) struct Mirror {
    pub layout: Arc<Layout>,
    pub lookups: Lookups,
    scratch: Vec<u8>,
}

/// How one table's rows go into its look-ups.
pub(super) struct Layout {
    columns: usize,
    /// Without them, a row ends with the number of its copies.
    unique_keys: bool,
    /// One for each foreign key that cascades and whose values can be matched.
    matchers: Vec<Matcher>,
}

/// A row as the look-ups hold it.
pub(super) struct StoredRow {
    /// More than one only for equal rows of a table without a key.
    pub copies: u64,
    columns: usize,
    bytes: Vec<u8>,
}

/// A short key stands for itself, which keeps its order on disk, and a long one is hashed.
pub(super) fn row_id(key: &[u8]) -> RowId {
    let mut id = [0; size_of::<RowId>()];
    match id.split_last_mut().filter(|(_, room)| key.len() <= room.len()) {
        Some((length, room)) => {
            room[..key.len()].copy_from_slice(key);
            *length = key.len() as u8;
            RowId::from_be_bytes(id)
        }
        None => xxh3_128(key) | RowId::from(u8::MAX),
    }
}

/// Hashes a foreign key's values so that those which its collations hold equal are. Trailing spaces never count here:
/// that is left to [`Spacing`](super::Spacing), since it depends on the parent.
pub(in crate::ingest) struct Matcher {
    foreign_key: usize,
    /// The child's columns, by position.
    pub columns: Vec<usize>,
    equalities: Vec<Option<Equality>>,
}

impl Matcher {
    /// `None` for text under a collation that cannot be matched exactly, and for a column that is excluded.
    pub(in crate::ingest) fn new(def: &TableDef, foreign_key: usize, flavor: Flavor) -> Option<Self> {
        let ForeignKey { columns, .. } = &def.foreign_keys[foreign_key];
        let columns: Vec<_> = columns
            .iter()
            .map(|id| def.columns.iter().position(|column| column.id == *id && !column.excluded))
            .collect::<Option<_>>()?;
        let equality = |position: &usize| match &def.columns[*position].data_type {
            ColumnType::Text { collation, .. } => Equality::new(collation, flavor).map(Equality::padded).map(Some),
            _ => Some(None),
        };
        Some(Self { foreign_key, equalities: columns.iter().map(equality).collect::<Option<_>>()?, columns })
    }

    /// `None` if a value is NULL, which refers to nothing.
    pub(super) fn reference<'v>(
        &self,
        values: impl Iterator<Item = &'v Value<'v>>,
        scratch: &mut Vec<u8>,
    ) -> Option<Reference> {
        scratch.clear();
        for (value, equality) in values.zip(&self.equalities) {
            match (value, equality) {
                (Value::Null, _) => return None,
                (Value::Bytes(text), Some(equality)) => equality.write_key(text, scratch),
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

impl Layout {
    pub(super) fn new(def: &TableDef, unique_keys: bool, flavor: Flavor) -> Self {
        let active = def.foreign_keys.iter().enumerate().filter(|(_, foreign_key)| foreign_key.acts());
        Self {
            columns: def.columns.len(),
            unique_keys,
            matchers: active.filter_map(|(index, _)| Matcher::new(def, index, flavor)).collect(),
        }
    }

    pub(super) fn references_per_row(&self) -> usize {
        self.matchers.len()
    }

    /// `batch` has the key and then the columns. Without unique keys it is in key order.
    pub(super) fn prepare(&self, batch: &RecordBatch) -> Result<Load> {
        let keys = batch.column(0).as_binary::<i32>();
        let columns = batch.columns()[1..].iter().map(cells).collect::<Result<Vec<_>>>()?;
        let (mut row, mut scratch) = (Vec::new(), Vec::new());
        let mut load = Load {
            bytes: Vec::with_capacity(batch.get_array_memory_size()),
            rows: Vec::with_capacity(keys.len()),
            references: Vec::with_capacity(keys.len() * self.matchers.len()),
        };
        let ids = (0..keys.len()).map(|index| (index, row_id(keys.value(index))));
        for (copies, (index, id)) in ids.dedup_by_with_count(|left, right| left.1 == right.1) {
            row.clear();
            row.extend(columns.iter().map(|cells| cells.get(index)));
            self.pack(&row, copies as u64, &mut load.bytes);
            load.rows.push((id, load.bytes.len()));
            load.references.extend(
                self.matchers.iter().filter_map(|matcher| Some((matcher.reference_in(&row, &mut scratch)?, id))),
            );
        }
        load.bytes.shrink_to_fit();
        Ok(load)
    }

    fn pack(&self, row: &Row<'_>, copies: u64, out: &mut Vec<u8>) {
        row.iter().for_each(|value| pack(value, out));
        if !self.unique_keys {
            out.extend_from_slice(&copies.to_le_bytes());
        }
    }
}

impl Mirror {
    pub(super) fn new(layout: Arc<Layout>, lookups: Lookups) -> Self {
        Self { layout, lookups, scratch: Vec::new() }
    }

    pub(super) fn get(&self, id: RowId) -> Result<Option<StoredRow>> {
        Ok(self.lookups.row(id)?.map(|bytes| {
            let copies =
                bytes.last_chunk().filter(|_| !self.layout.unique_keys).map_or(1, |copies| u64::from_le_bytes(*copies));
            StoredRow { copies, columns: self.layout.columns, bytes }
        }))
    }

    /// `earlier` is the row that it replaces under the same key, whose references are noted already.
    pub(super) fn insert(&mut self, id: RowId, row: &Row<'_>, earlier: Option<&Row<'_>>) -> Result<()> {
        for matcher in &self.layout.matchers {
            let is_noted = earlier.is_some_and(|earlier| matcher.columns.iter().all(|at| earlier[*at] == row[*at]));
            if let Some(reference) = (!is_noted).then(|| matcher.reference_in(row, &mut self.scratch)).flatten() {
                self.lookups.add_reference(reference, id)?;
            }
        }
        let others = self.copies_of(id)?.map_or(0, |stored| stored.copies - u64::from(earlier.is_some()));
        self.put(id, row, others + 1)
    }

    pub(super) fn remove(&mut self, id: RowId) -> Result<()> {
        match self.copies_of(id)?.filter(|stored| stored.copies > 1) {
            Some(stored) => self.put(id, &stored.values(), stored.copies - 1),
            None => self.lookups.remove_row(id),
        }
    }

    /// `None` with unique keys, where there is no need to look.
    fn copies_of(&self, id: RowId) -> Result<Option<StoredRow>> {
        if self.layout.unique_keys { Ok(None) } else { self.get(id) }
    }

    fn put(&mut self, id: RowId, row: &Row<'_>, copies: u64) -> Result<()> {
        self.scratch.clear();
        self.layout.pack(row, copies, &mut self.scratch);
        self.lookups.put_row(id, &self.scratch)
    }
}

impl StoredRow {
    pub(super) fn values(&self) -> Vec<Value<'_>> {
        let mut rest = &self.bytes[..];
        (0..self.columns).map(|_| unpack(&mut rest).unwrap_or(Value::Null)).collect()
    }
}

/// The byte before each value of a packed row. The small kinds take fewer bytes.
mod tag {
    pub(super) const NULL: u8 = 0;
    pub(super) const INT: u8 = 1;
    pub(super) const UINT: u8 = 2;
    pub(super) const FLOAT: u8 = 3;
    pub(super) const DOUBLE: u8 = 4;
    pub(super) const DECIMAL: u8 = 5;
    pub(super) const BYTES: u8 = 6;
    pub(super) const SMALL_DECIMAL: u8 = 7;
    pub(super) const SMALL_INT: u8 = 8;
}

fn pack(value: &Value<'_>, out: &mut Vec<u8>) {
    let mut tagged = |tag: u8, bytes: &[u8]| {
        out.push(tag);
        out.extend_from_slice(bytes);
    };
    match value {
        Value::Null => tagged(tag::NULL, &[]),
        Value::Int(number) => match i32::try_from(*number) {
            Ok(small) => tagged(tag::SMALL_INT, &small.to_le_bytes()),
            Err(_) => tagged(tag::INT, &number.to_le_bytes()),
        },
        Value::UInt(number) => tagged(tag::UINT, &number.to_le_bytes()),
        Value::Float(real) => tagged(tag::FLOAT, &real.to_le_bytes()),
        Value::Double(real) => tagged(tag::DOUBLE, &real.to_le_bytes()),
        Value::Decimal(number) => match number.to_i128().and_then(|number| i64::try_from(number).ok()) {
            Some(small) => tagged(tag::SMALL_DECIMAL, &small.to_le_bytes()),
            None => tagged(tag::DECIMAL, &number.to_le_bytes()),
        },
        Value::Bytes(bytes) => {
            tagged(tag::BYTES, &(bytes.len() as u32).to_le_bytes());
            out.extend_from_slice(bytes);
        }
    }
}

fn unpack<'a>(rest: &mut &'a [u8]) -> Option<Value<'a>> {
    fn take<const N: usize>(rest: &mut &[u8]) -> Option<[u8; N]> {
        rest.split_off(..N)?.try_into().ok()
    }
    Some(match *rest.split_off_first()? {
        tag::NULL => Value::Null,
        tag::INT => Value::Int(i64::from_le_bytes(take(rest)?)),
        tag::UINT => Value::UInt(u64::from_le_bytes(take(rest)?)),
        tag::FLOAT => Value::Float(f32::from_le_bytes(take(rest)?)),
        tag::DOUBLE => Value::Double(f64::from_le_bytes(take(rest)?)),
        tag::DECIMAL => Value::Decimal(i256::from_le_bytes(take(rest)?)),
        tag::SMALL_INT => Value::Int(i32::from_le_bytes(take(rest)?).into()),
        tag::SMALL_DECIMAL => Value::Decimal(i64::from_le_bytes(take(rest)?).into()),
        _ => {
            let length = u32::from_le_bytes(take(rest)?) as usize;
            Value::Bytes(rest.split_off(..length)?.into())
        }
    })
}
