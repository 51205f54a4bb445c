//! A script's rows, kept in memory for a while because its later statements may read or change them.

use std::collections::HashMap;

use xxhash_rust::xxh3::xxh3_128_with_seed;

use crate::{Charset, Collator, Column, ColumnType, IndexPart, TableDef, Value};

/// A value for each of the table's columns.
pub(super) type Row = Vec<Value<'static>>;

/// A table's rows go by numbers, which those that were handed out keep.
#[derive(Default)]
pub(super) struct Held {
    /// `None` for a deleted one.
    rows: Vec<Option<Row>>,
    first_number: usize,
    /// Whether the table has rows that are not here.
    is_partial: bool,
    /// Rows by the hashes of their unique keys, from the first statement that asked for one.
    by_key: Option<HashMap<u128, usize>>,
    size_bytes: usize,
}

/// What makes two of a table's rows duplicates: the columns of each unique key.
pub(super) struct UniqueKeys(Vec<Vec<KeyPart>>);

struct KeyPart {
    position: usize,
    text: Option<(Charset, Collator)>,
}

impl Held {
    pub(super) fn size_bytes(&self) -> usize {
        self.size_bytes
    }

    pub(super) fn is_partial(&self) -> bool {
        self.is_partial
    }

    pub(super) fn rows(&self) -> impl Iterator<Item = (usize, &Row)> {
        self.rows.iter().zip(self.first_number..).filter_map(|(row, number)| Some((number, row.as_ref()?)))
    }

    /// `None` if it was handed out.
    pub(super) fn row(&self, number: usize) -> Option<&Row> {
        self.rows.get(number.checked_sub(self.first_number)?)?.as_ref()
    }

    pub(super) fn len(&self) -> usize {
        self.rows.len()
    }

    /// Notes that rows went into the table without passing through here.
    pub(super) fn pass_by(&mut self) {
        (self.is_partial, self.by_key) = (true, None);
    }

    pub(super) fn has_keys(&self) -> bool {
        self.by_key.is_some()
    }

    pub(super) fn forget_keys(&mut self) {
        self.by_key = None;
    }

    /// The numbers of the rows that have one of `row`'s keys. `None` if that cannot be told.
    pub(super) fn duplicates(&mut self, row: &Row, keys: &UniqueKeys) -> Option<Vec<usize>> {
        if self.by_key.is_none() && !self.is_partial {
            let hashes = self.rows().flat_map(|(number, row)| keys.hashes(row).map(move |hash| (hash, number)));
            self.by_key = Some(hashes.collect());
        }
        let by_key = self.by_key.as_ref()?;
        let mut numbers: Vec<_> = keys.hashes(row).filter_map(|hash| by_key.get(&hash).copied()).collect();
        numbers.sort_unstable();
        numbers.dedup();
        Some(numbers)
    }

    pub(super) fn add(&mut self, row: Row, keys: Option<&UniqueKeys>) {
        let number = self.first_number + self.rows.len();
        self.rows.push(None);
        self.put(number, row, keys);
    }

    /// Fills the place that [`Self::take`] left.
    pub(super) fn put(&mut self, number: usize, row: Row, keys: Option<&UniqueKeys>) {
        match (&mut self.by_key, keys) {
            (Some(by_key), Some(keys)) => by_key.extend(keys.hashes(&row).map(|hash| (hash, number))),
            _ => self.by_key = None,
        }
        self.size_bytes += row_bytes(&row);
        self.rows[number - self.first_number] = Some(row);
    }

    /// `None` if it was handed out.
    pub(super) fn take(&mut self, number: usize, keys: Option<&UniqueKeys>) -> Option<Row> {
        let row = self.rows.get_mut(number.checked_sub(self.first_number)?)?.take()?;
        match (&mut self.by_key, keys) {
            (Some(by_key), Some(keys)) => keys.hashes(&row).for_each(|hash| _ = by_key.remove(&hash)),
            _ => self.by_key = None,
        }
        self.size_bytes -= row_bytes(&row);
        Some(row)
    }

    /// Gives each row other values.
    pub(super) fn reshape(&mut self, mut reshape: impl FnMut(Row) -> Row) {
        self.rows.iter_mut().for_each(|row| *row = row.take().map(&mut reshape));
        (self.size_bytes, self.by_key) = (self.rows().map(|(_, row)| row_bytes(row)).sum(), None);
    }

    /// Gives up the rows for good.
    pub(super) fn release(&mut self) -> Vec<Row> {
        (self.first_number, self.size_bytes) = (self.first_number + self.rows.len(), 0);
        let rows: Vec<_> = std::mem::take(&mut self.rows).into_iter().flatten().collect();
        self.is_partial |= !rows.is_empty();
        rows
    }
}

pub(super) fn row_bytes(row: &Row) -> usize {
    let beyond = |value: &Value<'_>| if let Value::Bytes(bytes) = value { bytes.len() } else { 0 };
    size_of::<Row>() + row.iter().map(|value| size_of::<Value<'_>>() + beyond(value)).sum::<usize>()
}

impl UniqueKeys {
    /// `None` if a key takes in an expression, a prefix, an unknown column, or text whose equality is not known.
    pub(super) fn of(def: &TableDef, knows: impl Fn(&Column) -> bool) -> Option<Self> {
        let part = |part: &IndexPart| {
            let IndexPart::Column { column, prefix: None, .. } = part else { return None };
            let position = def.position(*column).filter(|position| knows(&def.columns[*position]))?;
            let text = match &def.columns[position].data_type {
                ColumnType::Text { collation, .. } => Some((collation.charset(), Collator::new(collation)?)),
                _ => None,
            };
            Some(KeyPart { position, text })
        };
        let unique = def.indexes.iter().filter(|index| index.kind.is_unique());
        unique.map(|index| index.parts.iter().map(part).collect()).collect::<Option<_>>().map(Self)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn has_key_of_only(&self, position: usize) -> bool {
        self.0.iter().any(|parts| matches!(parts.as_slice(), [only] if only.position == position))
    }

    /// A key with NULL in it equals no other, and has none.
    fn hashes<'a>(&'a self, row: &'a Row) -> impl Iterator<Item = u128> + 'a {
        self.0.iter().zip(0..).filter_map(|(parts, seed)| {
            let mut key = Vec::new();
            for KeyPart { position, text } in parts {
                match (&row[*position], text) {
                    (Value::Null, _) => return None,
                    (Value::Bytes(bytes), Some((charset, collator))) => {
                        collator.write_sort_key(&charset.decode_stored(bytes).ok()?, &mut key)
                    }
                    (Value::Bytes(bytes), None) => key.extend_from_slice(bytes),
                    (Value::Int(number), _) => key.extend(number.to_le_bytes()),
                    (Value::UInt(number), _) => key.extend(number.to_le_bytes()),
                    (Value::Decimal(number), _) => key.extend(number.to_le_bytes()),
                    // The sum makes the two zeros one.
                    (Value::Float(real), _) => key.extend((real + 0.0).to_le_bytes()),
                    (Value::Double(real), _) => key.extend((real + 0.0).to_le_bytes()),
                }
                key.extend(key.len().to_le_bytes());
            }
            Some(xxh3_128_with_seed(&key, seed))
        })
    }
}
