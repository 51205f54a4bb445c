//! The values that one column had before the updates that changed it.

use arrow::array::ArrayRef;
use arrow::error::ArrowError;

use crate::ColumnBuilder;

/// Builds one of [`Changes::old_values`](super::Changes::old_values). It is padded with nulls only when a value
/// arrives, so that a column costs nothing in the rows that leave it alone.
pub struct OldValues {
    builder: ColumnBuilder,
    rows: usize,
}

impl OldValues {
    pub fn new(builder: ColumnBuilder) -> Self {
        Self { builder, rows: 0 }
    }

    /// The builder, to which the caller must push the value of `row`. Rows ascend.
    #[inline]
    pub fn at(&mut self, row: usize) -> &mut ColumnBuilder {
        self.builder.push_nulls(row - std::mem::replace(&mut self.rows, row + 1));
        &mut self.builder
    }

    /// An array of so many rows, or `None` if none of them has a value.
    pub fn finish(mut self, rows: usize) -> Result<Option<ArrayRef>, ArrowError> {
        if self.rows == 0 {
            return Ok(None);
        }
        self.builder.push_nulls(rows - self.rows);
        self.builder.finish().map(Some)
    }
}
