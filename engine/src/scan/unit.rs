//! Reading one unit: keys and stamps choose the rows, and only then are the other columns decoded.

use std::sync::Arc;

use arrow::array::{Array, AsArray, BinaryArray, BooleanArray, RecordBatch, RecordBatchOptions};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{filter, interleave_record_batch};
use arrow::datatypes::{UInt8Type, UInt64Type};
use parquet::arrow::arrow_reader::RowSelection;
use serde::{Deserialize, Serialize};

use super::fold::{Layer, fold, skip_while};
use super::selected::Selected;
use super::{Batches, EraScan, Lens, Output, RowFilter, lazily};
use crate::files::{FieldId, Files, ParquetFile, Question, Spans, Visible};
use crate::key::{Key, KeyRange, sort_order};
use crate::store::FileRef;
use crate::{Ordinal, Result, Stamp};

const BATCH_ROWS: usize = 8192;
/// Which rows are visible is remembered from this many on. Fewer are quickly found again.
const REMEMBERED_ROWS: usize = 1024;

/// One range of keys of one era: at most one tile, and the runs above it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ScanUnit {
    pub(super) scan: Arc<EraScan>,
    /// Sorted and disjoint.
    pub(super) keys: Vec<KeyRange>,
    pub(super) tile: Option<TileRead>,
    pub(super) runs: Vec<FileRef>,
    /// The stamps that its files answer for.
    pub(super) stamps: std::ops::Range<Stamp>,
    pub(super) estimated_rows: usize,
    pub(super) estimated_bytes: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct TileRead {
    pub file: FileRef,
    /// Whether the unit's keys take in all of the tile's.
    pub whole: bool,
    /// Whether it was sealed by the scan's horizon.
    pub sealed: bool,
    /// Whether its stamps need no look.
    pub all_wanted: bool,
}

impl ScanUnit {
    /// The rows that it may have to look at.
    pub fn estimated_rows(&self) -> usize {
        self.estimated_rows
    }

    /// Its share of its files, as they are stored, with all of their columns.
    pub fn estimated_bytes(&self) -> u64 {
        self.estimated_bytes
    }

    pub(super) fn files(&self) -> impl Iterator<Item = FileRef> {
        self.tile.iter().map(|tile| tile.file).chain(self.runs.iter().copied())
    }

    pub(crate) fn first_key(&self) -> Option<&Key> {
        self.keys.first().map(|range| &range.from)
    }

    /// The least range that holds all of its keys.
    pub(crate) fn hull(&self) -> KeyRange {
        let to = self.keys.last().and_then(|range| range.to.clone());
        KeyRange { from: self.first_key().cloned().unwrap_or_default(), to }
    }

    /// The same for every unit that has the same keys of the same era.
    pub fn fingerprint(&self) -> u64 {
        let era = self.scan.origin.map(|origin| (origin.source, origin.era));
        xxhash_rust::xxh3::xxh3_64(&serde_json::to_vec(&(era, &self.keys)).unwrap_or_default())
    }

    pub(crate) fn read(&self, files: &Files, filter: Option<Arc<dyn RowFilter>>) -> Batches {
        let (unit, files) = (self.clone(), files.clone());
        lazily(move || {
            let parts = unit.select(&files, filter.as_deref())?;
            let limit = unit.scan.limit.unwrap_or(usize::MAX);
            if unit.scan.ordered && parts.len() > 1 {
                let merged = unit.merge(parts)?;
                let rows = merged.num_rows().min(limit);
                let slice = move |start: usize| Ok(merged.slice(start, BATCH_ROWS.min(rows - start)));
                return Ok(Box::new((0..rows).step_by(BATCH_ROWS).map(slice)));
            }
            Ok(Box::new(parts.into_iter().flat_map(|part| lazily(move || part.stream(BATCH_ROWS)))))
        })
    }

    /// All of its rows at once.
    pub(crate) fn read_whole(&self, files: &Files) -> Result<RecordBatch> {
        let mut parts = self.select(files, None)?;
        match parts.len() {
            0 => Ok(RecordBatch::new_empty(self.scan.schema().clone())),
            1 => parts.remove(0).read(),
            _ => self.merge(parts),
        }
    }

    fn merge(&self, parts: Vec<Selected>) -> Result<RecordBatch> {
        let order = sort_order(&parts.iter().filter_map(|part| part.keys.as_ref()).collect::<Vec<_>>());
        if self.scan.outputs.is_empty() {
            let options = RecordBatchOptions::new().with_row_count(Some(order.len()));
            return Ok(RecordBatch::try_new_with_options(self.scan.schema().clone(), Vec::new(), &options)?);
        }
        let batches = parts.into_iter().map(Selected::read).collect::<Result<Vec<_>>>()?;
        Ok(interleave_record_batch(&batches.iter().collect::<Vec<_>>(), &order)?)
    }

    /// The wanted rows of each file that has any.
    fn select(&self, files: &Files, row_filter: Option<&dyn RowFilter>) -> Result<Vec<Selected>> {
        let stored: Vec<_> = self.files().collect();
        let opened = files.open_all(&stored)?;
        let question = self.question(stored);
        let seen = match question.as_ref().and_then(|question| files.visible.get(question)) {
            Some(visible) => visible.iter().map(|visible| (visible.clone(), Layer::default())).collect(),
            None => self.look(files, &opened, question)?,
        };
        let mut parts = Vec::new();
        for (file, (Visible { rows, wanted }, layer)) in opened.into_iter().zip(seen) {
            let mut part = Selected::new(self.scan.clone(), file, rows, layer);
            wanted.map_or(Ok(()), |wanted| part.retain(wanted))?;
            std::iter::successors(row_filter, |filter| filter.next()).try_for_each(|filter| part.apply(filter))?;
            if let Some(limit) = self.scan.limit.filter(|limit| *limit < part.len()) {
                part.retain(BooleanBuffer::collect_bool(part.len(), |row| row < limit))?;
            }
            parts.extend((part.len() > 0).then_some(part));
        }
        Ok(parts)
    }

    /// `None` unless the scan needs no more of keys and stamps than which rows are there at its point.
    fn question(&self, files: Vec<FileRef>) -> Option<Question> {
        let scan = &self.scan;
        let is_plain = scan.sight.is_of_one_point()
            && scan.outputs.iter().all(|output| matches!(output, Output::Value { .. } | Output::Source(_)))
            && !scan.ordered
            && (scan.bounds.is_empty() || !self.runs.is_empty());
        let [keys] = &self.keys[..] else { return None };
        let (stamps, is_audited) = (scan.sight.changed_stamps(), scan.on_mismatch.is_some());
        is_plain.then(|| Question { files, keys: keys.clone(), stamps, is_audited })
    }

    /// Reads keys and stamps, and remembers what they show as the answer to `question`.
    fn look(
        &self,
        files: &Files,
        opened: &[Arc<ParquetFile>],
        question: Option<Question>,
    ) -> Result<Vec<(Visible, Layer)>> {
        let scan = &self.scan;
        let is_bound =
            |output| matches!(output, &(Output::From | Output::To | Output::FromOrdinal | Output::ToOrdinal));
        let with_ordinals = scan.outputs.iter().any(is_bound)
            || scan.sight.needs_ordinals()
            || scan.lens.as_ref().is_some_and(Lens::needs_ordinals);
        let sources =
            files.read_each(opened, |file| match self.tile.as_ref().filter(|_| Arc::ptr_eq(file, &opened[0])) {
                Some(tile) => self.open_tile(file, tile, with_ordinals),
                None => self.open_run(file, with_ordinals),
            })?;
        let (candidates, mut layers): (Vec<_>, Vec<_>) = sources.into_iter().unzip();
        if !self.runs.is_empty()
            && fold(&mut layers, usize::from(self.tile.is_some()), scan.unique_keys, &scan.sight.changed_stamps())
            && let Some(refusal) = &scan.on_mismatch
        {
            return Err(refusal.clone().into());
        }
        let sealed = self.tile.as_ref().is_some_and(|tile| tile.sealed);
        let look = |spans: &mut Spans| {
            let seen = scan.sight.look(spans, sealed);
            scan.lens.as_ref().map(|lens| lens.look(spans, &seen)).unwrap_or(Ok(seen))
        };
        let visible = candidates.into_iter().zip(&mut layers).map(|(rows, Layer { spans, .. })| {
            Ok(Visible { rows, wanted: (!spans.from.is_empty()).then(|| look(spans)).transpose()? })
        });
        let visible = visible.collect::<Result<Vec<_>>>()?;
        let rows: usize = visible.iter().flat_map(|visible| &visible.wanted).map(BooleanBuffer::len).sum();
        if let Some(question) = question.filter(|_| rows >= REMEMBERED_ROWS) {
            files.visible.put(question, visible.clone().into(), rows / 8 + 256 * visible.len());
        }
        Ok(visible.into_iter().zip(layers).collect())
    }

    fn open_tile(&self, file: &Arc<ParquetFile>, tile: &TileRead, with_ordinals: bool) -> Result<Source> {
        let mut rows = file.select_all();
        if self.runs.is_empty() {
            for bounds in &self.scan.bounds {
                let pages = file.pages_where(FieldId::value(bounds.column), |min, max| bounds.overlaps(min, max));
                rows = rows.intersection(&file.select(pages));
            }
        }
        let gives_keys = self.scan.outputs.iter().any(|output| matches!(output, Output::Key));
        let (rows, keys) = match !tile.whole || !self.runs.is_empty() || gives_keys {
            true => self.narrow_to_keys(file, rows)?,
            false => (rows, BinaryArray::new_null(0)),
        };
        let span_fields = Spans::FIELDS.map(|(field, _)| field);
        let span_fields = match (with_ordinals, tile.all_wanted) {
            (true, _) => &span_fields[..],
            (false, false) => &span_fields[..2],
            (false, true) => &[],
        };
        let spans = Spans::from_arrays(&file.read(span_fields, &rows)?);
        Ok((rows, Layer { keys, spans, operations: Vec::new() }))
    }

    fn open_run(&self, file: &Arc<ParquetFile>, with_ordinals: bool) -> Result<Source> {
        let (rows, keys) = self.narrow_to_keys(file, file.select_all())?;
        let [stamps, ordinals, operations] =
            file.read_array([FieldId::STAMP, FieldId::ORDINAL, FieldId::OPERATION], &rows)?;
        let spans = Spans {
            from: stamps.as_primitive::<UInt64Type>().values().to_vec(),
            from_ordinal: ordinals.as_primitive::<UInt64Type>().values().to_vec(),
            to: vec![Stamp::OPEN.0; keys.len()],
            to_ordinal: vec![Ordinal::BASE.0; if with_ordinals { keys.len() } else { 0 }],
        };
        let operations = operations.as_primitive::<UInt8Type>().values().to_vec();
        Ok((rows, Layer { keys, spans, operations }))
    }

    /// Those of `rows` whose keys are the unit's, and their keys.
    fn narrow_to_keys(&self, file: &Arc<ParquetFile>, rows: RowSelection) -> Result<(RowSelection, BinaryArray)> {
        let rows = rows.intersection(&file.pages_with_keys(&self.keys));
        let keys = file.keys(&rows)?;
        let rows_below = |bound: &[u8]| skip_while(0..keys.len(), |row| keys.value(row) < bound);
        let found =
            |range: &KeyRange| rows_below(&range.from.0)..range.to.as_ref().map_or(keys.len(), |to| rows_below(&to.0));
        let found: Vec<_> = self.keys.iter().map(found).collect();
        let rows = rows.and_then(&RowSelection::from_consecutive_ranges(found.iter().cloned(), keys.len()));
        if let [only] = &found[..] {
            return Ok((rows, keys.slice(only.start, only.len())));
        }
        let mut inside = vec![false; keys.len()];
        found.into_iter().for_each(|range| inside[range].fill(true));
        Ok((rows, filter(&keys, &BooleanArray::from(inside))?.as_binary().clone()))
    }
}

/// The rows of a file that a unit looks at, and their keys and stamps.
type Source = (RowSelection, Layer);
