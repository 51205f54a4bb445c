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

#[cfg(test)]
mod tests {
    use arrow::array::{BinaryViewArray, Float64Array, Int32Array, StringViewArray, UInt32Array, UInt64Array};
    use rowback_formats::{Column, ColumnId, ColumnType};

    use super::*;
    use crate::files::{Files, KeyedRows};
    use crate::key::Identity;
    use crate::stop::Stop;
    use crate::store::{ObjectKind, Staging, Store, Stowing};

    #[test]
    fn every_key_is_found_in_few_pages_whichever_column_gives_it() {
        const ROWS: u32 = 20_000;
        let (numbers, long) = (|| 0..ROWS, "é".repeat(29));
        let cases: [(ArrayRef, bool); 6] = [
            (Arc::new(Int32Array::from_iter_values(numbers().map(|n| n as i32 - 9_000))), true),
            (Arc::new(UInt32Array::from_iter_values(numbers().map(|n| n * 200_000))), true),
            (Arc::new(UInt64Array::from_iter_values(numbers().map(|n| u64::from(n) << 49))), true),
            (Arc::new(StringViewArray::from_iter_values(numbers().map(|n| format!("{long}{n:05}{long}")))), true),
            (Arc::new(BinaryViewArray::from_iter_values(numbers().map(u32::to_be_bytes))), true),
            (Arc::new(Float64Array::from_iter_values(numbers().map(f64::from))), false),
        ];
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path().to_str().unwrap()).unwrap();
        let (files, staging) =
            (Files::new(store.clone(), 1 << 20), Staging::new(store, Stowing::BULK, Stop::default()));
        let columns = [Column::new(ColumnId(1), "id", ColumnType::Json)];
        for (values, stands_in) in cases {
            let keys = Identity::Key(vec![ColumnId(1)]).keys(&columns, std::slice::from_ref(&values)).unwrap();
            let written = KeyedRows::new(keys.clone(), &columns, [values]).write(ObjectKind::Tile, &columns, &staging);
            staging.flush().unwrap();
            let file = files.open(&written.unwrap().file).unwrap();
            assert_eq!((file.keys(&file.select_all()).unwrap(), !file.has(FieldId::KEY)), (keys.clone(), stands_in));
            for page in file.pages(file.key_field()) {
                for key in [page.start, page.end - 1].map(|row| keys.value(row)) {
                    let found = file.keys(&file.pages_with_keys(&[KeyRange::spanning(key, key)])).unwrap();
                    assert!(found.len() < ROWS as usize / 2 && found.iter().any(|other| other == Some(key)));
                }
            }
        }
    }
}
