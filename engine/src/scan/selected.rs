//! The chosen rows of one file, and decoding their columns.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, BooleanArray, BooleanBufferBuilder, RecordBatch, RecordBatchOptions,
    StringViewArray, UInt64Array,
};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{FilterBuilder, prep_null_mask_filter};
use arrow::datatypes::SchemaRef;
use parquet::arrow::arrow_reader::RowSelection;
use rowback_formats::Column;
use rowback_formats::ddl::convert;

use super::fold::Layer;
use super::{Batches, EraScan, Output, RowFilter};
use crate::files::{FieldId, ParquetFile, filled};
use crate::{Result, Unknown};

/// Below one row in this many, whole pages may hold none that is wanted, and skipping pays.
const SPARSE_RATIO: usize = 32;

pub(super) struct Selected {
    scan: Arc<EraScan>,
    file: Arc<ParquetFile>,
    /// The rows to decode, and those of them to keep if not all. Skipping a few scattered rows costs Parquet more
    /// than decoding them.
    selection: RowSelection,
    kept: Option<BooleanBuffer>,
    rows: usize,
    /// Kept where the scan is ordered and there are other files to merge with.
    pub keys: Option<BinaryArray>,
    /// One for each output.
    columns: Vec<Pending>,
}

enum Pending {
    Loaded(ArrayRef),
    Text(Arc<str>),
    Value { stored: Option<Arc<Column>>, wanted: Arc<Column> },
}

impl Selected {
    pub(super) fn new(scan: Arc<EraScan>, file: Arc<ParquetFile>, selection: RowSelection, layer: Layer) -> Self {
        let numbers = |values: &Vec<u64>| Pending::Loaded(Arc::new(UInt64Array::from(values.clone())));
        let load = |output: &Output| match output {
            Output::Key => Pending::Loaded(Arc::new(layer.keys.clone())),
            Output::From => numbers(&layer.spans.from),
            Output::To => numbers(&layer.spans.to),
            Output::FromOrdinal => numbers(&layer.spans.from_ordinal),
            Output::ToOrdinal => numbers(&layer.spans.to_ordinal),
            Output::Source(name) => Pending::Text(name.clone()),
            Output::Value { stored, wanted } => Pending::Value { stored: stored.clone(), wanted: wanted.clone() },
        };
        let columns = scan.outputs.iter().map(load).collect();
        let keys = (scan.ordered && !layer.keys.is_empty()).then_some(layer.keys);
        Self { scan, file, rows: selection.row_count(), selection, kept: None, keys, columns }
    }

    pub(super) fn len(&self) -> usize {
        self.rows
    }

    pub(super) fn retain(&mut self, keep: BooleanBuffer) -> Result<()> {
        let predicate = FilterBuilder::new(&BooleanArray::new(keep.clone(), None)).build();
        if predicate.count() == self.rows {
            return Ok(());
        }
        let keep = match self.kept.take() {
            Some(earlier) => within(&earlier, &keep),
            None => keep,
        };
        if predicate.count() * SPARSE_RATIO < keep.len() {
            self.skip_all_but(keep);
        } else {
            self.kept = Some(keep);
        }
        self.rows = predicate.count();
        for column in &mut self.columns {
            if let Pending::Loaded(array) = column {
                *array = predicate.filter(array)?;
            }
        }
        if let Some(keys) = &mut self.keys {
            *keys = predicate.filter(keys)?.as_binary().clone();
        }
        Ok(())
    }

    fn skip_all_but(&mut self, keep: BooleanBuffer) {
        let is_whole_file = keep.len() == self.file.rows();
        let kept = RowSelection::from_boolean_buffer(keep);
        self.selection = if is_whole_file { kept } else { self.selection.and_then(&kept) };
    }

    fn decode(&self, outputs: &[usize]) -> Result<Vec<ArrayRef>> {
        self.thin(self.file.read(&self.fields_to_decode(outputs), &self.selection)?, 0)
    }

    /// Drops the unwanted rows of arrays that were decoded from `offset` in the selection.
    fn thin(&self, decoded: Vec<ArrayRef>, offset: usize) -> Result<Vec<ArrayRef>> {
        let Some((kept, first)) = self.kept.as_ref().zip(decoded.first()) else { return Ok(decoded) };
        let builder = FilterBuilder::new(&BooleanArray::new(kept.slice(offset, first.len()), None));
        let predicate = if decoded.len() > 1 { builder.optimize() } else { builder }.build();
        decoded.iter().map(|array| Ok(predicate.filter(array)?)).collect()
    }

    pub(super) fn apply(&mut self, filter: &dyn RowFilter) -> Result<()> {
        if self.rows == 0 {
            return Ok(());
        }
        let outputs = filter.columns();
        let decoded = self.decode(outputs)?;
        let arrays = self.assemble(outputs, decoded, 0, self.rows)?;
        for (output, array) in outputs.iter().zip(&arrays) {
            self.columns[*output] = Pending::Loaded(array.clone());
        }
        let passed = filter.evaluate(&batch(Arc::new(self.scan.schema().project(outputs)?), arrays, self.rows)?)?;
        let passed = if passed.null_count() > 0 { prep_null_mask_filter(&passed) } else { passed };
        self.retain(passed.into_parts().0)
    }

    pub(super) fn read(self) -> Result<RecordBatch> {
        let outputs: Vec<_> = (0..self.columns.len()).collect();
        let decoded = self.decode(&outputs)?;
        batch(self.scan.schema().clone(), self.assemble(&outputs, decoded, 0, self.rows)?, self.rows)
    }

    pub(super) fn stream(self, batch_rows: usize) -> Result<Batches> {
        let outputs: Vec<_> = (0..self.columns.len()).collect();
        let fields = self.fields_to_decode(&outputs);
        let mut stream =
            (!fields.is_empty()).then(|| self.file.stream(&fields, &self.selection, batch_rows)).transpose()?;
        let (mut offset, mut decoded_rows) = (0, 0);
        Ok(Box::new(std::iter::from_fn(move || {
            let decoded = match &mut stream {
                Some(stream) => stream.next()?,
                None => (offset < self.rows).then(|| Ok(Vec::new()))?,
            };
            Some(decoded.and_then(|decoded: Vec<ArrayRef>| {
                let start = decoded_rows;
                decoded_rows += decoded.first().map_or(0, |array| array.len());
                let decoded = self.thin(decoded, start)?;
                let rows = decoded.first().map_or(batch_rows.min(self.rows - offset), |array| array.len());
                offset += rows;
                batch(self.scan.schema().clone(), self.assemble(&outputs, decoded, offset - rows, rows)?, rows)
            }))
        })))
    }

    fn field_to_decode(&self, output: usize) -> Option<FieldId> {
        match &self.columns[output] {
            Pending::Value { stored: Some(stored), .. } => {
                Some(FieldId::value(stored.id)).filter(|id| self.file.has(*id))
            }
            _ => None,
        }
    }

    fn fields_to_decode(&self, outputs: &[usize]) -> Vec<FieldId> {
        outputs.iter().filter_map(|output| self.field_to_decode(*output)).collect()
    }

    /// The arrays of `outputs` for `rows` rows from `offset`, given those that had to be `decoded`.
    fn assemble(&self, outputs: &[usize], decoded: Vec<ArrayRef>, offset: usize, rows: usize) -> Result<Vec<ArrayRef>> {
        let mut decoded = decoded.into_iter();
        let array = |output: &usize| match &self.columns[*output] {
            Pending::Loaded(array) => Ok(array.slice(offset, rows)),
            Pending::Text(text) => {
                Ok(Arc::new(StringViewArray::from_iter_values(std::iter::repeat_n(text, rows))) as _)
            }
            Pending::Value { stored: None, wanted } => filled(wanted, rows),
            Pending::Value { stored: Some(stored), wanted } => {
                let values = self.field_to_decode(*output).and_then(|_| decoded.next());
                converted(values.map_or_else(|| filled(stored, rows), Ok)?, stored, wanted)
            }
        };
        outputs.iter().map(array).collect()
    }
}

/// `earlier`, with only those of its set bits that `keep`, which has a bit for each of them, keeps.
fn within(earlier: &BooleanBuffer, keep: &BooleanBuffer) -> BooleanBuffer {
    let (mut both, mut used) = (BooleanBufferBuilder::new(earlier.len()), 0);
    for (start, end) in earlier.set_slices() {
        both.advance(start - both.len());
        both.append_packed_range(keep.offset() + used..keep.offset() + used + end - start, keep.values());
        used += end - start;
    }
    both.advance(earlier.len() - both.len());
    both.finish()
}

fn converted(values: ArrayRef, stored: &Column, wanted: &Column) -> Result<ArrayRef> {
    // The server replaces NULL in a column that becomes NOT NULL, and 0 in one that becomes AUTO_INCREMENT.
    let is_stricter = (stored.nullable && !wanted.nullable) || (wanted.auto_increment && !stored.auto_increment);
    if stored.data_type == wanted.data_type && !is_stricter {
        return Ok(values);
    }
    convert(&values, stored, wanted).map_err(|cause| {
        let subject = format!("the older values of `{}` cannot be given its later type", wanted.name);
        Unknown { subject, cause: cause.to_string(), known: Vec::new(), remedy: None }.into()
    })
}

fn batch(schema: SchemaRef, arrays: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    Ok(RecordBatch::try_new_with_options(schema, arrays, &RecordBatchOptions::new().with_row_count(Some(rows)))?)
}
