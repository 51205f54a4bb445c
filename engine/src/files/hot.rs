//! Keeping the pages that look-ups come back to, decoded. Unpacking a page of each column is most of a look-up's cost.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, UInt32Array};
use arrow::compute::take;
use itertools::Itertools;
use parquet::arrow::arrow_reader::RowSelection;

use super::write::PAGE_ROWS;
use super::{Cache, FieldId, ParquetFile};
use crate::Result;
use crate::store::FileRef;

/// What it costs to remember that a page was asked for.
const NOTE_BYTES: usize = 128;

/// By file, field and first row. `None` for a page that has been asked for only once, as most of a scan's are.
pub(super) struct HotPages(Cache<(FileRef, FieldId, usize), Option<ArrayRef>>);

impl HotPages {
    pub(super) fn new(max_bytes: usize) -> Self {
        Self(Cache::new(max_bytes))
    }

    /// `None` unless the rows lie in one page of each field, and all of those have been asked for before.
    pub(super) fn read(
        &self,
        file: &Arc<ParquetFile>,
        fields: &[FieldId],
        rows: &RowSelection,
    ) -> Result<Option<Vec<ArrayRef>>> {
        let selected = if rows.row_count() <= PAGE_ROWS { ranges(rows) } else { Vec::new() };
        let Some((first, last)) = selected.first().zip(selected.last()) else { return Ok(None) };
        let page = |field| file.pages(field).find(|page| page.start <= first.start && last.end <= page.end);
        let Some(pages) = fields.iter().copied().map(page).collect::<Option<Vec<_>>>() else { return Ok(None) };
        let key = |at: usize| (file.reference(), fields[at], pages[at].start);
        let known = (0..fields.len()).map(|at| self.0.get(&key(at))).collect_vec();
        if known.iter().any(Option::is_none) {
            known.iter().positions(Option::is_none).for_each(|at| self.0.put(key(at), None, NOTE_BYTES));
            return Ok(None);
        }
        let mut decoded = known.into_iter().flatten().collect_vec();
        for (page, wanted) in decoded.iter().positions(Option::is_none).into_group_map_by(|at| pages[*at].clone()) {
            let fields = wanted.iter().map(|at| fields[*at]).collect_vec();
            for (at, array) in wanted.into_iter().zip(file.decode(&fields, &file.select([page]))?) {
                self.0.put(key(at), Some(array.clone()), array.get_array_memory_size());
                decoded[at] = Some(array);
            }
        }
        let pick = |(array, page): (Option<ArrayRef>, Range<usize>)| Some(pick(&array?, page.start, &selected));
        decoded.into_iter().zip(pages).map(pick).collect::<Option<Result<_>>>().transpose()
    }
}

/// Of the rows that are selected.
fn ranges(rows: &RowSelection) -> Vec<Range<usize>> {
    let stretches = rows.iter().scan(0, |end, stretch| {
        *end += stretch.row_count;
        Some((!stretch.skip).then(|| *end - stretch.row_count..*end))
    });
    stretches.flatten().collect()
}

/// `page` starts at the row `start` of its file.
fn pick(page: &ArrayRef, start: usize, rows: &[Range<usize>]) -> Result<ArrayRef> {
    if let [only] = rows {
        return Ok(page.slice(only.start - start, only.len()));
    }
    let places = UInt32Array::from_iter_values(rows.iter().cloned().flatten().map(|row| (row - start) as u32));
    Ok(take(page, &places, None)?)
}
