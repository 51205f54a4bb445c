//! Parquet field ids. Columns are always found by id: their names are only for people and other tools.

use std::collections::HashMap;

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::Field;
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use rowback_formats::{Column, ColumnId};

const OLD_VALUES: u32 = 1 << 29;
const BOOKKEEPING: u32 = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct FieldId(pub(super) u32);

impl FieldId {
    pub(crate) const KEY: Self = Self(BOOKKEEPING);
    pub(crate) const FROM: Self = Self(BOOKKEEPING + 1);
    pub(crate) const FROM_ORDINAL: Self = Self(BOOKKEEPING + 2);
    pub(crate) const TO: Self = Self(BOOKKEEPING + 3);
    pub(crate) const TO_ORDINAL: Self = Self(BOOKKEEPING + 4);
    pub(crate) const STAMP: Self = Self(BOOKKEEPING + 5);
    pub(crate) const ORDINAL: Self = Self(BOOKKEEPING + 6);
    pub(crate) const OPERATION: Self = Self(BOOKKEEPING + 7);
    pub(crate) const CHANGED: Self = Self(BOOKKEEPING + 8);

    pub(crate) fn value(column: ColumnId) -> Self {
        Self(column.0)
    }

    /// A run's column for what an update overwrote.
    pub(crate) fn old_value(column: ColumnId) -> Self {
        Self(OLD_VALUES + column.0)
    }

    /// Our own names start with one underscore, so a table's name that does gets another.
    pub(super) fn name(self, columns: &[Column]) -> String {
        const OWN: [&str; 9] =
            ["_key", "_from", "_from_ordinal", "_to", "_to_ordinal", "_stamp", "_ordinal", "_operation", "_changed"];
        if let Some(own) = self.0.checked_sub(BOOKKEEPING).and_then(|index| OWN.get(index as usize)) {
            return own.to_string();
        }
        let id = ColumnId(self.0 % OLD_VALUES);
        let position = columns.iter().position(|column| column.id == id).unwrap_or_default();
        let name = &columns[position].name;
        // A dropped column can share its name with a later one, which comes first.
        let name = match columns[..position].iter().any(|other| other.name == *name) {
            true => format!("_dropped_{}_{name}", id.0),
            false if name.starts_with('_') => format!("_{name}"),
            false => name.clone(),
        };
        if self.0 >= OLD_VALUES { format!("_old_{name}") } else { name }
    }

    pub(super) fn field(self, name: String, array: &ArrayRef) -> Field {
        Field::new(name, array.data_type().clone(), array.null_count() > 0)
            .with_metadata(HashMap::from([(PARQUET_FIELD_ID_META_KEY.into(), self.0.to_string())]))
    }
}
