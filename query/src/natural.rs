//! Stored columns in the types that other programs expect.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BinaryViewBuilder, PrimitiveArray, RecordBatch};
use datafusion::arrow::datatypes::{
    ArrowPrimitiveType, DECIMAL128_MAX_PRECISION, DataType, Date32Type, DurationMicrosecondType, Field, Schema,
    SchemaRef, Time64MicrosecondType, TimeUnit, TimestampMicrosecondType,
};
use rowback_formats::temporal::{FIRST_CALENDAR_DAY, MICROS_PER_DAY};
use rowback_formats::{ColumnType, TimeZone};

use crate::output::columns_of;
use crate::{Code, Result, ResultColumn};

pub(crate) struct Converter {
    columns: Vec<ResultColumn>,
    schema: SchemaRef,
}

impl Converter {
    /// `as_text` lists the columns that are to hold the server's text whatever their type.
    pub(crate) fn for_arrow(columns: &[ResultColumn], as_text: &BTreeSet<usize>) -> Self {
        Self::new(columns, as_text, ColumnType::arrow_type)
    }

    /// The same, within the types that readers of Parquet have.
    pub(crate) fn for_parquet(columns: &[ResultColumn], as_text: &BTreeSet<usize>) -> Self {
        Self::new(columns, as_text, |data_type| match data_type {
            // DuckDB reads a wider decimal as a double, and not always the nearest one.
            ColumnType::Decimal { precision, .. } if *precision > DECIMAL128_MAX_PRECISION => DataType::Utf8View,
            ColumnType::Time { .. } => DataType::Time64(TimeUnit::Microsecond),
            other => other.arrow_type(),
        })
    }

    fn new(columns: &[ResultColumn], as_text: &BTreeSet<usize>, type_of: fn(&ColumnType) -> DataType) -> Self {
        let field = |(index, column): (usize, &ResultColumn)| {
            let is_text = as_text.contains(&index) || column.data_type.collation().is_some();
            Field::new(&column.name, if is_text { DataType::Utf8View } else { type_of(&column.data_type) }, true)
        };
        let schema = Arc::new(Schema::new(Vec::from_iter(columns.iter().enumerate().map(field))));
        Self { columns: columns.to_vec(), schema }
    }

    pub(crate) fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// The columns with a value that their natural type lacks: a zero or partial date, or a TIME outside one day.
    pub(crate) fn misfits(&self, batch: &RecordBatch) -> impl Iterator<Item = usize> {
        (0..self.columns.len()).filter(|&index| {
            !matches!(self.schema.field(index).data_type(), DataType::Utf8View | DataType::Duration(_))
                && has_misfit(batch.column(index), &self.columns[index].data_type)
        })
    }

    /// For a stream, whose types cannot change once it has begun.
    pub(crate) fn convert_or_refuse(&self, batch: &RecordBatch, remedy: &str) -> Result<RecordBatch> {
        let Some(index) = self.misfits(batch).next() else { return self.convert(batch) };
        let name = &self.columns[index].name;
        let problem = format!("the column {name} holds a zero or partial date, which Arrow has no value for");
        Err(Code::NotSupported.error(format!("{problem}\n  try:   {remedy}")))
    }

    /// For a batch without misfits.
    pub(crate) fn convert(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let stored = columns_of(batch, &self.columns, TimeZone::UTC)?;
        let arrays = batch.columns().iter().zip(self.schema.fields()).zip(stored).map(|((array, field), stored)| {
            if array.data_type() == field.data_type() {
                return Ok(array.clone());
            }
            if let (Some(times), DataType::Time64(_)) =
                (array.as_primitive_opt::<DurationMicrosecondType>(), field.data_type())
            {
                return Ok(Arc::new(times.reinterpret_cast::<Time64MicrosecondType>()) as ArrayRef);
            }
            let (mut texts, mut text) = (BinaryViewBuilder::with_capacity(array.len()), Vec::new());
            for cell in (0..array.len()).map(|row| stored.cell(row)) {
                text.clear();
                cell.write_text(&mut text)?;
                texts.append_option((!cell.is_null()).then_some(&text));
            }
            Ok(Arc::new(texts.finish().to_string_view()?) as ArrayRef)
        });
        Ok(RecordBatch::try_new(self.schema(), arrays.collect::<Result<_>>()?)?)
    }
}

fn has_misfit(array: &dyn Array, data_type: &ColumnType) -> bool {
    fn any<T: ArrowPrimitiveType>(array: &dyn Array, is_misfit: impl Fn(T::Native) -> bool) -> bool {
        array.as_primitive_opt().is_some_and(|array: &PrimitiveArray<T>| array.iter().flatten().any(is_misfit))
    }
    match data_type {
        ColumnType::Date => any::<Date32Type>(array, |days| days < FIRST_CALENDAR_DAY),
        ColumnType::DateTime { .. } => {
            any::<TimestampMicrosecondType>(array, |micros| micros < i64::from(FIRST_CALENDAR_DAY) * MICROS_PER_DAY)
        }
        ColumnType::Timestamp { .. } => any::<TimestampMicrosecondType>(array, |micros| micros == 0),
        ColumnType::Time { .. } => {
            any::<DurationMicrosecondType>(array, |micros| !(0..MICROS_PER_DAY).contains(&micros))
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use datafusion::arrow::array::{Date32Array, DurationMicrosecondArray, StringViewArray};
    use rowback_formats::temporal::ZERO_DATE;

    use super::*;

    #[test]
    fn only_a_column_with_a_zero_date_becomes_text() {
        let columns = [("day", ColumnType::Date), ("at", ColumnType::Time { precision: 0 })]
            .map(|(name, data_type)| ResultColumn { name: name.into(), data_type });
        let days: ArrayRef = Arc::new(Date32Array::from(vec![Some(ZERO_DATE), Some(1), None]));
        let times: ArrayRef = Arc::new(DurationMicrosecondArray::from(vec![0, 1, MICROS_PER_DAY - 1]));
        let batch = RecordBatch::try_from_iter([("day", days), ("at", times)]).unwrap();

        let misfits = Converter::for_parquet(&columns, &BTreeSet::new()).misfits(&batch).collect();
        let converted = Converter::for_parquet(&columns, &misfits).convert(&batch).unwrap();
        let texts = StringViewArray::from(vec![Some("0000-00-00"), Some("1970-01-02"), None]);
        assert_eq!(converted.column(0).as_string_view(), &texts);
        assert_eq!(converted.column(1).data_type(), &DataType::Time64(TimeUnit::Microsecond));
    }
}
