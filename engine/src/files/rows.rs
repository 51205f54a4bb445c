//! Rows on their way into a tile or a run.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, BooleanArray, UInt32Array, UInt64Array, new_null_array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::{filter, interleave, take};
use arrow::datatypes::{DataType, UInt64Type};
use rowback_formats::{Column, ColumnBuilder, Value};

use super::keys::stands_in_for;
use super::{FieldId, SortedFile, write};
use crate::catalog::{Run, Tile};
use crate::key::{Key, KeyRange, RowAddress, sort_order};
use crate::store::{ObjectKind, Staging};
use crate::{Error, Ordinal, Result, Stamp};

/// A file's samples cut it into at most this many parts, of at least [`MIN_SAMPLED_ROWS`] each.
const SAMPLED_PARTS: usize = 32;
const MIN_SAMPLED_ROWS: usize = 16;
/// A cut need not be a whole key.
const SAMPLE_BYTES: usize = 64;

/// A key column and any others, of one length.
#[derive(Clone, Debug)]
pub(crate) struct KeyedRows {
    pub keys: BinaryArray,
    pub fields: BTreeMap<FieldId, ArrayRef>,
}

/// When each of some row versions begins and ends. The ordinals are empty where no one needs them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Spans {
    /// [`Stamp::ZERO`] for a base's rows, whose stamp is in the manifest.
    pub from: Vec<u64>,
    pub from_ordinal: Vec<u64>,
    pub to: Vec<u64>,
    pub to_ordinal: Vec<u64>,
}

impl Spans {
    /// A tile stores these values as NULL, which costs nothing to write or to read.
    pub(crate) const FIELDS: [(FieldId, u64); 4] = [
        (FieldId::FROM, Stamp::ZERO.0),
        (FieldId::TO, Stamp::OPEN.0),
        (FieldId::FROM_ORDINAL, Ordinal::BASE.0),
        (FieldId::TO_ORDINAL, Ordinal::BASE.0),
    ];

    /// From arrays in the order of [`Self::FIELDS`], with or without the ordinals.
    pub(crate) fn from_arrays(arrays: &[ArrayRef]) -> Self {
        let [from, to, from_ordinal, to_ordinal] = std::array::from_fn(|index| {
            arrays.get(index).map(|array| with_default(array.as_primitive(), Self::FIELDS[index].1)).unwrap_or_default()
        });
        Self { from, from_ordinal, to, to_ordinal }
    }

    fn into_fields(self) -> impl Iterator<Item = (FieldId, ArrayRef)> {
        let columns = [self.from, self.to, self.from_ordinal, self.to_ordinal];
        Self::FIELDS.into_iter().zip(columns).map(|((field, default), values)| {
            let nulls = NullBuffer::new(BooleanBuffer::collect_bool(values.len(), |row| values[row] != default));
            (field, Arc::new(UInt64Array::new(values.into(), Some(nulls))) as ArrayRef)
        })
    }
}

fn with_default(array: &UInt64Array, default: u64) -> Vec<u64> {
    let Some(nulls) = array.nulls() else { return array.values().to_vec() };
    let mut values = vec![default; array.len()];
    nulls.valid_indices().for_each(|row| values[row] = array.values()[row]);
    values
}

/// What a column holds in rows that were stored before it was added.
pub(crate) fn filled(column: &Column, rows: usize) -> Result<ArrayRef> {
    let mut builder = ColumnBuilder::new(&column.data_type);
    builder.push(column.fill.as_ref().unwrap_or(&Value::Null));
    Ok(take(&builder.finish()?, &UInt32Array::from_value(0, rows), None)?)
}

/// The bytes that an array's values take, whatever larger buffers they share.
pub(super) fn value_bytes(array: &ArrayRef) -> usize {
    match array.data_type() {
        DataType::Utf8View => array.as_string_view().total_buffer_bytes_used() + 16 * array.len(),
        DataType::BinaryView => array.as_binary_view().total_buffer_bytes_used() + 16 * array.len(),
        DataType::Binary => array.as_binary::<i32>().value_data().len() + 4 * array.len(),
        other => other.primitive_width().unwrap_or(8) * array.len(),
    }
}

impl KeyedRows {
    /// `values` holds one array for each of `columns`.
    pub(crate) fn new(keys: BinaryArray, columns: &[Column], values: impl IntoIterator<Item = ArrayRef>) -> Self {
        Self { keys, fields: columns.iter().map(|column| FieldId::value(column.id)).zip(values).collect() }
    }

    pub(crate) fn len(&self) -> usize {
        self.keys.len()
    }

    pub(crate) fn decoded_bytes(&self) -> usize {
        self.fields.values().map(value_bytes).sum::<usize>() + 16 * self.len()
    }

    pub(crate) fn field(&self, field: FieldId) -> Result<&ArrayRef> {
        self.fields.get(&field).ok_or_else(|| Error::Unreadable(format!("a file lacks its field {}", field.0)))
    }

    pub(crate) fn set_spans(&mut self, spans: Spans) {
        self.fields.extend(spans.into_fields());
    }

    pub(crate) fn filter(&self, keep: &BooleanArray) -> Result<Self> {
        self.map(|array| Ok(filter(array, keep)?))
    }

    pub(crate) fn take(&self, rows: &UInt32Array) -> Result<Self> {
        self.map(|array| Ok(take(array, rows, None)?))
    }

    fn map(&self, change: impl Fn(&dyn Array) -> Result<ArrayRef>) -> Result<Self> {
        let fields = self.fields.iter().map(|(field, array)| Ok((*field, change(array)?))).collect::<Result<_>>()?;
        Ok(Self { keys: change(&self.keys)?.as_binary().clone(), fields })
    }

    /// The rows of all `parts` in key order. A part that lacks one of `columns` gets its fill.
    pub(crate) fn sorted(parts: &[Self], columns: &[Column]) -> Result<Self> {
        if let [only] = parts
            && only.keys.iter().is_sorted()
        {
            return Ok(only.clone());
        }
        Self::gather(parts, columns, &sort_order(&parts.iter().map(|part| &part.keys).collect::<Vec<_>>()))
    }

    pub(crate) fn gather(parts: &[Self], columns: &[Column], order: &[RowAddress]) -> Result<Self> {
        let mut fields = BTreeMap::new();
        for field in parts.iter().flat_map(|part| part.fields.keys().copied()).collect::<BTreeSet<_>>() {
            let data_type =
                parts.iter().find_map(|part| part.fields.get(&field)).map_or(&DataType::Null, |a| a.data_type());
            let column = columns.iter().find(|column| FieldId::value(column.id) == field);
            let arrays = parts.iter().map(|part| match (part.fields.get(&field), column) {
                (Some(array), _) => Ok(array.clone()),
                (None, Some(column)) => filled(column, part.len()),
                (None, None) => Ok(new_null_array(data_type, part.len())),
            });
            let arrays = arrays.collect::<Result<Vec<_>>>()?;
            fields.insert(field, interleave(&arrays.iter().map(AsRef::as_ref).collect::<Vec<_>>(), order)?);
        }
        let keys = interleave(&parts.iter().map(|part| &part.keys as &dyn Array).collect::<Vec<_>>(), order)?;
        Ok(Self { keys: keys.as_binary().clone(), fields })
    }

    /// Writes sorted rows, of which there is at least one. Every tile and run is written here, so this is where the
    /// values of excluded columns are left behind.
    pub(crate) fn write(&self, kind: ObjectKind, columns: &[Column], staging: &Staging) -> Result<SortedFile> {
        let mut stored = self.fields.clone();
        let excluded = columns.iter().filter(|column| column.excluded);
        for field in excluded.flat_map(|column| [FieldId::value(column.id), FieldId::old_value(column.id)]) {
            stored.entry(field).and_modify(|array| *array = new_null_array(array.data_type(), array.len()));
        }
        let mut values = columns.iter().filter_map(|column| stored.get_key_value(&FieldId::value(column.id)));
        let key = values.find(|(_, array)| stands_in_for(array, &self.keys)).map_or(FieldId::KEY, |(field, _)| *field);
        stored.entry(key).or_insert_with(|| Arc::new(self.keys.clone()));
        let sorted_by = stored.keys().position(|field| *field == key);
        let (fields, arrays) =
            stored.into_iter().map(|(id, array)| (id.field(id.name(columns), &array), array)).unzip();
        let step = self.len().div_ceil(SAMPLED_PARTS).max(MIN_SAMPLED_ROWS);
        let sample = |row| Key(self.keys.value(row).iter().copied().take(SAMPLE_BYTES).collect());
        Ok(SortedFile {
            file: write::write(kind, (fields, arrays), sorted_by, staging)?,
            rows: self.len() as u64,
            decoded_bytes: self.decoded_bytes() as u64,
            keys: KeyRange::spanning(self.keys.value(0), self.keys.value(self.len() - 1)),
            samples: (step..self.len()).step_by(step).map(sample).collect(),
        })
    }

    /// Writes a base's rows: all alive, since the stamp that the manifest gives.
    pub(crate) fn write_base(mut self, columns: &[Column], staging: &Staging) -> Result<SortedFile> {
        let absent = new_null_array(&DataType::UInt64, self.len());
        self.fields.extend(Spans::FIELDS.map(|(field, _)| (field, absent.clone())));
        self.write(ObjectKind::Tile, columns, staging)
    }

    pub(crate) fn write_run(&self, columns: &[Column], staging: &Staging) -> Result<Run> {
        let stamps = self.field(FieldId::STAMP)?.as_primitive::<UInt64Type>().values();
        let (first, last) = stamps.iter().fold((u64::MAX, 0), |(min, max), stamp| (min.min(*stamp), max.max(*stamp)));
        Ok(Run {
            sorted: self.write(ObjectKind::Run, columns, staging)?,
            first: Stamp(first),
            last: Stamp(last),
            is_audited: false,
        })
    }
}

impl SortedFile {
    /// The tile of a base that answers for `keys`.
    pub(crate) fn into_base_tile(self, keys: KeyRange) -> Tile {
        let (from, until) = (Stamp::ZERO, Stamp::OPEN);
        Tile { file: self.file, rows: self.rows, keys, from, until, last_opened: from, first_closed: until }
    }
}
