//! Building one Arrow column of a stored type, value by value.

use std::sync::Arc;

use arrow::array::{ArrayData, ArrayRef, BinaryViewBuilder, NullBufferBuilder, make_array};
use arrow::buffer::MutableBuffer;
use arrow::datatypes::DataType;
use arrow::error::ArrowError;

use crate::{ColumnType, Value};

/// What Arrow takes for the first long string.
const FIRST_BLOCK_BYTES: usize = 16 << 10;

/// Collects the values of one column.
///
/// The caller pushes the kind of value that the [`ColumnType`] names, within its range.
pub struct ColumnBuilder {
    data_type: DataType,
    /// Bytes per value in `numbers`, or 0 for strings.
    width: usize,
    numbers: MutableBuffer,
    nulls: NullBufferBuilder,
    strings: BinaryViewBuilder,
}

impl ColumnBuilder {
    pub fn new(column_type: &ColumnType) -> Self {
        let data_type = column_type.arrow_type();
        Self {
            width: data_type.primitive_width().unwrap_or(0),
            data_type,
            numbers: MutableBuffer::new(0),
            nulls: NullBufferBuilder::new(0),
            strings: BinaryViewBuilder::with_capacity(0),
        }
    }

    /// For values that are expected to take about `bytes`. Thousands of nearly empty builders must stay small.
    pub fn sized_for(column_type: &ColumnType, bytes: usize) -> Self {
        let mut builder = Self::new(column_type);
        if (1..FIRST_BLOCK_BYTES).contains(&bytes) {
            builder.strings = builder.strings.with_fixed_block_size(bytes as u32);
        }
        builder
    }

    #[inline]
    pub fn push(&mut self, value: &Value<'_>) {
        match value {
            Value::Null => self.push_nulls(1),
            Value::Int(value) => self.push_bits(*value as u64),
            Value::UInt(value) => self.push_bits(*value),
            Value::Float(value) => self.push_bits(value.to_bits().into()),
            Value::Double(value) => self.push_bits(value.to_bits()),
            Value::Decimal(value) => {
                self.numbers.extend_from_slice(&value.to_le_bytes()[..self.width]);
                self.nulls.append_non_null();
            }
            Value::Bytes(value) => self.push_bytes(value),
        }
    }

    /// Pushes any value of up to eight bytes, given as its bits.
    #[inline]
    pub(crate) fn push_bits(&mut self, bits: u64) {
        match self.width {
            1 => self.numbers.push(bits as u8),
            2 => self.numbers.push(bits as u16),
            4 => self.numbers.push(bits as u32),
            _ => self.numbers.push(bits),
        }
        self.nulls.append_non_null();
    }

    #[inline]
    pub fn push_bytes(&mut self, bytes: &[u8]) {
        self.strings.append_value(bytes);
    }

    pub fn push_nulls(&mut self, count: usize) {
        if self.width == 0 {
            (0..count).for_each(|_| self.strings.append_null());
        } else {
            self.numbers.extend_zeros(count * self.width);
            self.nulls.append_n_nulls(count);
        }
    }

    /// Fails if text is not valid UTF-8.
    pub fn finish(mut self) -> Result<ArrayRef, ArrowError> {
        Ok(match self.data_type {
            DataType::BinaryView => Arc::new(self.strings.finish()),
            DataType::Utf8View => Arc::new(self.strings.finish().to_string_view()?),
            data_type => {
                let data = ArrayData::builder(data_type).len(self.nulls.len()).nulls(self.nulls.finish());
                make_array(data.add_buffer(self.numbers.into()).align_buffers(true).build()?)
            }
        })
    }
}
