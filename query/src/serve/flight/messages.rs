//! A result in types and in messages that any client takes.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::arrow::array::{Array, AsArray, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Field, Schema};

use crate::ResultColumn;
use crate::natural::Converter;

/// By default a gRPC client takes 4 MiB.
const MESSAGE_BYTES: usize = 1 << 20;

/// Natural types, but no string views: many clients lack them, and a part of one is sent with the whole's text.
pub(super) fn wire_schema(columns: &[ResultColumn]) -> Schema {
    let plain = |field: &Arc<Field>| match field.data_type() {
        DataType::Utf8View => Field::clone(field).with_data_type(DataType::Utf8),
        DataType::BinaryView => Field::clone(field).with_data_type(DataType::Binary),
        _ => Field::clone(field),
    };
    Schema::new(Vec::from_iter(Converter::for_arrow(columns, &BTreeSet::new()).schema().fields().iter().map(plain)))
}

/// Arrow's own encoder takes all rows for equally long, and would put several large ones together.
pub(super) fn cut(batch: &RecordBatch) -> Vec<RecordBatch> {
    let mut row_bytes = vec![0; batch.num_rows()];
    for column in batch.columns() {
        let width = column.data_type().primitive_width().unwrap_or(size_of::<i32>());
        let views =
            column.as_string_view_opt().map(|it| it.views()).or(column.as_binary_view_opt().map(|it| it.views()));
        // A view starts with its value's length.
        let length = |row: usize| views.map_or(0, |views| views[row] as u32 as usize);
        row_bytes.iter_mut().enumerate().for_each(|(row, bytes)| *bytes += width + length(row));
    }
    let (mut parts, mut start, mut filled) = (Vec::new(), 0, 0);
    for (row, bytes) in row_bytes.into_iter().enumerate() {
        if row > start && filled + bytes > MESSAGE_BYTES {
            parts.push(batch.slice(start, row - start));
            (start, filled) = (row, 0);
        }
        filled += bytes;
    }
    parts.push(batch.slice(start, batch.num_rows() - start));
    parts
}

#[cfg(test)]
mod tests {
    use datafusion::arrow::array::BinaryViewArray;

    use super::*;

    #[test]
    fn large_rows_among_small_ones_go_alone() {
        let values = [1, 1, 3 << 20, 3 << 20, 1, 600_000, 600_000].map(|length| vec![7; length]);
        let batch = RecordBatch::try_from_iter([("body", Arc::new(BinaryViewArray::from_iter_values(values)) as _)]);
        assert_eq!(Vec::from_iter(cut(&batch.unwrap()).iter().map(RecordBatch::num_rows)), [2, 1, 1, 2, 1]);
    }
}
