//! A file's keys. Where they are just the values of one column, that column stands in for them.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, BinaryBuilder};
use arrow::datatypes::DataType;
use parquet::arrow::arrow_reader::RowSelection;
use rowback_formats::{Cells, Value};

use super::{FieldId, ParquetFile};
use crate::Result;
use crate::key::{KeyRange, cells, encode};

/// Whether `keys` can be made again from these values, and found by their pages' statistics.
pub(super) fn stands_in_for(values: &ArrayRef, keys: &BinaryArray) -> bool {
    let has_bounds =
        values.data_type().is_integer() || matches!(values.data_type(), DataType::Utf8View | DataType::BinaryView);
    let Some(cells) = Cells::new(values).filter(|_| has_bounds && values.null_count() == 0) else { return false };
    let mut key = Vec::new();
    (0..keys.len()).all(|row| key_of(&cells.get(row), &mut key) == keys.value(row))
}

fn key_of<'a>(value: &Value<'_>, scratch: &'a mut Vec<u8>) -> &'a [u8] {
    scratch.clear();
    encode(value, scratch);
    scratch
}

impl ParquetFile {
    pub(crate) fn keys(self: &Arc<Self>, rows: &RowSelection) -> Result<BinaryArray> {
        let [stored] = self.read_array([self.key_field()], rows)?;
        if self.key_field() == FieldId::KEY {
            return Ok(stored.as_binary().clone());
        }
        let (cells, mut key) = (cells(&stored)?, Vec::new());
        let mut keys = BinaryBuilder::with_capacity(stored.len(), 8 * stored.len());
        (0..stored.len()).for_each(|row| keys.append_value(key_of(&cells.get(row), &mut key)));
        Ok(keys.finish())
    }

    /// The rows of the pages that can hold a key in one of the sorted `ranges`.
    pub(crate) fn pages_with_keys(&self, ranges: &[KeyRange]) -> RowSelection {
        let (field, mut scratch) = (self.key_field(), [Vec::new(), Vec::new()]);
        let can_hold = |min: &[u8], max: &[u8]| {
            let first_candidate = ranges.partition_point(|range| !range.ends_after(min));
            ranges.get(first_candidate).is_some_and(|range| &range.from.0[..] <= max)
        };
        self.select(self.pages_between(field, |least, greatest| match (least, greatest, &mut scratch) {
            (Value::Bytes(min), Value::Bytes(max), _) if field == FieldId::KEY => can_hold(min, max),
            (least, greatest, [min, max]) => can_hold(key_of(least, min), key_of(greatest, max)),
        }))
    }
}
