//! Encoding columns as one Parquet file.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch};
use arrow::datatypes::{DataType, Field, FieldRef, Schema};
use parquet::arrow::arrow_writer::{ArrowWriterOptions, compute_leaves};
use parquet::arrow::{ArrowWriter, add_encoded_arrow_schema_to_metadata};
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::errors::ParquetError;
use parquet::file::metadata::SortingColumn;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder};
use parquet::schema::types::ColumnPath;
use rowback_formats::{Cells, Value};

use super::checksums::BlockChecksums;
use super::rows::value_bytes;
use crate::Result;
use crate::error::Doing;
use crate::store::{FileRef, ObjectKind, Staging};

/// A page is the least that a look-up decodes.
pub(super) const PAGE_ROWS: usize = 4096;
/// A run is read in thin slices, one for each tile below it, and each slice decodes a page of every column.
const RUN_PAGE_ROWS: usize = 1024;
/// Up to 256 KiB zstd takes shorter matches, which make text no smaller and slower to unpack.
const PAGE_BYTES: usize = 320 << 10;
/// Setting zstd up for a column takes longer than writing or reading one this small, and saves less than its footer.
const TINY_COLUMN_BYTES: usize = 2 << 10;
const SAMPLE_ROWS: usize = 256;
/// Each column with a delta encoding takes a buffer of 1 MiB, which is too much for a small file or a wide one.
const MAX_DELTA_COLUMNS: usize = 40;

/// One row group, so that a row's number is all that a reader needs to find it. `key` is the position of the column by
/// which the rows are sorted and looked up.
pub(super) fn write(
    kind: ObjectKind,
    (fields, arrays): (Vec<Field>, Vec<ArrayRef>),
    key: Option<usize>,
    staging: &Staging,
) -> Result<FileRef> {
    let batch = RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays)?;
    let tiny = batch
        .schema_ref()
        .fields()
        .iter()
        .zip(batch.columns())
        .filter(|(_, array)| value_bytes(array) < TINY_COLUMN_BYTES);
    let properties = tiny
        .fold(parquet_properties(&batch), |properties, (field, _)| {
            properties.set_column_compression(field.name().as_str().into(), Compression::UNCOMPRESSED)
        })
        .set_data_page_row_count_limit(if kind == ObjectKind::Run { RUN_PAGE_ROWS } else { PAGE_ROWS })
        .set_data_page_size_limit(PAGE_BYTES);
    let properties = key.into_iter().fold(properties, |properties, key| sorted_by(properties, (kind, &batch), key));
    let encode = || {
        let writer = ArrowWriter::try_new_with_options(Vec::new(), batch.schema(), options(properties, &batch))?;
        let (mut writer, factory) = writer.into_serialized_writer()?;
        let mut group = writer.next_row_group()?;
        // One column at a time, as each holds a compressor until it is closed.
        for ((mut column, field), array) in
            factory.create_column_writers(0)?.into_iter().zip(batch.schema_ref().fields()).zip(batch.columns())
        {
            compute_leaves(field, array)?.iter().try_for_each(|leaf| column.write(leaf))?;
            column.close()?.append_to_row_group(&mut group)?;
        }
        group.close()?;
        writer.flush()?;
        let (pages_end, checksums) = (writer.inner().len(), BlockChecksums::entry(writer.inner()));
        writer.append_key_value_metadata(checksums);
        Ok::<_, ParquetError>((writer.into_inner()?, pages_end))
    };
    let (bytes, pages_end) = encode().doing(|| "encoding Parquet")?;
    staging.add(kind, bytes, pages_end)
}

/// Arrow's own schema is stored without the fields' ids, which Parquet's has, and which would double its size.
fn options(properties: WriterPropertiesBuilder, batch: &RecordBatch) -> ArrowWriterOptions {
    let bare = |field: &FieldRef| Field::new(field.name(), field.data_type().clone(), field.is_nullable());
    let mut properties = properties.build();
    let schema = Schema::new(batch.schema_ref().fields().iter().map(bare).collect::<Vec<_>>());
    add_encoded_arrow_schema_to_metadata(&schema, &mut properties);
    ArrowWriterOptions::new().with_properties(properties).with_skip_arrow_metadata(true)
}

fn sorted_by(
    mut properties: WriterPropertiesBuilder,
    (kind, batch): (ObjectKind, &RecordBatch),
    position: usize,
) -> WriterPropertiesBuilder {
    let key = batch.schema_ref().field(position);
    let (path, sorting) = (
        || ColumnPath::from(key.name().as_str()),
        SortingColumn { column_idx: position as i32, descending: false, nulls_first: false },
    );
    properties = properties.set_sorting_columns(Some(vec![sorting])).set_column_dictionary_enabled(path(), false);
    // A run is searched only by key. In a small file, statistics would take much room and spare its reader nothing.
    let is_small = batch.num_rows() < SAMPLE_ROWS;
    if is_small || kind == ObjectKind::Run {
        properties = properties.set_statistics_enabled(EnabledStatistics::None);
    }
    if is_small {
        return properties;
    }
    let encoding =
        if key.data_type().is_integer() { Encoding::DELTA_BINARY_PACKED } else { Encoding::DELTA_BYTE_ARRAY };
    properties.set_column_encoding(path(), encoding).set_column_statistics_enabled(path(), EnabledStatistics::Page)
}

/// The Parquet settings that are fastest and smallest for data like `sample`.
///
/// Trying a dictionary on every column, as Parquet writers do, costs more than all the rest of the encoding.
pub fn parquet_properties(sample: &RecordBatch) -> WriterPropertiesBuilder {
    let mut properties = WriterProperties::builder().set_compression(Compression::ZSTD(ZstdLevel::default()));
    let can_afford_deltas = sample.num_columns() <= MAX_DELTA_COLUMNS && sample.num_rows() >= SAMPLE_ROWS;
    for (field, array) in sample.schema_ref().fields().iter().zip(sample.columns()) {
        let path = || ColumnPath::from(field.name().as_str());
        let is_string = field.data_type().primitive_width().is_none();
        if is_string {
            // Byte order says little about text under a collation.
            properties = properties.set_column_statistics_enabled(path(), EnabledStatistics::None);
        }
        if !(repeats_values(array) || is_string && has_few_values(array)) {
            let encoding = match field.data_type() {
                _ if !can_afford_deltas => Encoding::PLAIN,
                DataType::Utf8View | DataType::BinaryView if ascends(array) => Encoding::DELTA_BYTE_ARRAY,
                DataType::Utf8View | DataType::BinaryView | DataType::Binary => Encoding::DELTA_LENGTH_BYTE_ARRAY,
                DataType::Decimal128(..=18, _) => Encoding::DELTA_BINARY_PACKED,
                other if other.is_integer() || other.is_temporal() => Encoding::DELTA_BINARY_PACKED,
                _ => Encoding::PLAIN,
            };
            properties = properties.set_column_dictionary_enabled(path(), false).set_column_encoding(path(), encoding);
        }
    }
    properties
}

/// Whether strings from across the array are in order, as a key's are. Each then starts like the one before it.
fn ascends(array: &ArrayRef) -> bool {
    let Some(cells) = Cells::new(array) else { return false };
    let string = |row| if let Value::Bytes(bytes) = cells.get(row) { Some(bytes) } else { None };
    sampled_rows(array, SAMPLE_ROWS).map(string).is_sorted()
}

fn sampled_rows(array: &ArrayRef, count: usize) -> impl Iterator<Item = usize> {
    (0..count).map(move |step| step * array.len() / count).filter(|row| array.is_valid(*row))
}

/// Whether values from across the array repeat enough for a dictionary to pay.
fn repeats_values(array: &ArrayRef) -> bool {
    if let DataType::Dictionary(..) = array.data_type() {
        return true;
    }
    array.len() >= SAMPLE_ROWS
        && repeats_among(array, SAMPLE_ROWS).is_some_and(|(sampled, repeats)| repeats * 4 > sampled)
}

/// Whether a long column has each value many times, as one of product codes does. Among `n` rows drawn from `d` values,
/// about `n² / 2d` repeat another.
fn has_few_values(array: &ArrayRef) -> bool {
    const COUNT: usize = 4 * SAMPLE_ROWS;
    const USES_OF_EACH: usize = 8;
    let is_few = |(sampled, repeats): (usize, usize)| sampled * sampled * USES_OF_EACH < 2 * repeats * array.len();
    array.len() >= 32 * COUNT && repeats_among(array, COUNT).is_some_and(is_few)
}

/// How many of `count` rows have a value, and how many of those have an earlier one's.
fn repeats_among(array: &ArrayRef, count: usize) -> Option<(usize, usize)> {
    let cells = Cells::new(array)?;
    let (mut sampled, mut distinct, mut encoded) = (0, HashSet::new(), Vec::new());
    for row in sampled_rows(array, count) {
        encoded.clear();
        crate::key::encode(&cells.get(row), &mut encoded);
        distinct.insert(xxhash_rust::xxh3::xxh3_64(&encoded));
        sampled += 1;
    }
    Some((sampled, sampled - distinct.len()))
}

#[cfg(test)]
mod tests {
    use arrow::array::StringViewArray;
    use xxhash_rust::xxh3::xxh3_64;

    use super::*;

    #[test]
    fn a_long_column_gets_a_dictionary_where_each_value_is_used_often() {
        let has_dictionary = |values: u64| {
            let codes = (0..200_000_u64).map(|row| (xxh3_64(&row.to_le_bytes()) % values).to_string());
            let batch = RecordBatch::try_from_iter([("code", Arc::new(StringViewArray::from_iter_values(codes)) as _)]);
            parquet_properties(&batch.unwrap()).build().dictionary_enabled(&"code".into())
        };
        assert_eq!([100, 10_000, 200_000].map(has_dictionary), [true, true, false]);
    }
}
