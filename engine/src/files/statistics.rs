//! Choosing a file's pages by the least and the greatest value of each.

use std::ops::Range;

use arrow::datatypes::DataType;
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use rowback_formats::Value;

use super::{FieldId, ParquetFile};

impl ParquetFile {
    /// The rows of each page that has a value, if `can_match` its bounds. For a column with no such statistics, or one
    /// that the file lacks, that is every row.
    pub(super) fn pages_between(
        &self,
        field: FieldId,
        mut can_match: impl FnMut(&Value<'_>, &Value<'_>) -> bool,
    ) -> Vec<Range<usize>> {
        let unsigned = self.data_type(field).is_some_and(DataType::is_unsigned_integer);
        let narrow =
            |value: &i32| if unsigned { Value::UInt((*value as u32).into()) } else { Value::Int((*value).into()) };
        let wide = |value: &i64| if unsigned { Value::UInt(*value as u64) } else { Value::Int(*value) };
        let bounds: &dyn Fn(usize) -> _ = match self.column_index(field) {
            Some(ColumnIndexMetaData::INT32(index)) => {
                &|page| Some([index.min_value(page)?, index.max_value(page)?].map(narrow))
            }
            Some(ColumnIndexMetaData::INT64(index)) => {
                &|page| Some([index.min_value(page)?, index.max_value(page)?].map(wide))
            }
            Some(ColumnIndexMetaData::BYTE_ARRAY(index)) => {
                &|page| Some([index.min_value(page)?, index.max_value(page)?].map(|bytes| Value::Bytes(bytes.into())))
            }
            _ => return std::iter::once(0..self.rows()).collect(),
        };
        let matching = |(page, rows)| bounds(page).is_some_and(|[min, max]| can_match(&min, &max)).then_some(rows);
        self.pages(field).enumerate().filter_map(matching).collect()
    }

    /// The same for a column that Parquet stores as integers.
    pub(crate) fn pages_where(&self, field: FieldId, can_match: impl Fn(i128, i128) -> bool) -> Vec<Range<usize>> {
        self.pages_between(field, |least, greatest| match (least, greatest) {
            (Value::Int(min), Value::Int(max)) => can_match((*min).into(), (*max).into()),
            (Value::UInt(min), Value::UInt(max)) => can_match((*min).into(), (*max).into()),
            _ => true,
        })
    }
}
