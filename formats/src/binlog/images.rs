//! Splitting an event's rows into images, and those into cells, without decoding any value.

use super::cursor::{Bitmap, Cursor};
use super::logged_type::{Extent, LoggedType};
use super::{ColumnMask, RowError, RowsEvent, RowsKind};

/// What one event did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RowsSummary {
    pub rows: u64,
    /// The columns that an update changed in any row.
    pub changed: ColumnMask,
}

/// Counts an event's rows with no definition of its table.
///
/// A column that only the new image holds counts as changed. Hidden columns count too, as nothing marks them.
pub fn summarize(event: &RowsEvent) -> Result<RowsSummary, RowError> {
    let extents = event.table.extents.as_deref().map_err(RowError::clone)?;
    let (mut images, mut rows) = (Images::default(), Rows::new(event, extents));
    let mut summary = RowsSummary::default();
    while rows.next(&mut images)? {
        summary.rows += 1;
        if event.kind == RowsKind::Update {
            rows.mark_changed(&images, extents.len(), &mut summary.changed);
        }
    }
    Ok(summary)
}

/// One column of one image. A range of bytes is relative to the event's rows, and leaves out the length prefix.
#[derive(Clone, Copy, Debug)]
pub(super) enum Cell {
    /// Left out of a MINIMAL or NOBLOB image.
    Absent,
    Null,
    Value {
        start: u32,
        end: u32,
    },
    /// Edits to the old JSON document.
    Patch {
        start: u32,
        end: u32,
    },
}

/// The cells of one row, by position. Kept from row to row, for the sake of its allocations.
#[derive(Default)]
pub(super) struct Images {
    /// The row before an update; unused for other kinds.
    pub old: Vec<Cell>,
    /// The inserted or deleted row, or the row after an update.
    pub row: Vec<Cell>,
}

/// The rows of one event.
pub(super) struct Rows<'a> {
    event: &'a RowsEvent,
    extents: &'a [Extent],
    old_columns: Present<'a>,
    row_columns: Present<'a>,
    data: &'a [u8],
    cursor: Cursor<'a>,
    /// An insert of nothing but defaults is logged, under MINIMAL, as a row of no bytes.
    has_empty_row: bool,
}

/// The columns that an image holds.
#[derive(Clone, Copy)]
struct Present<'a> {
    bitmap: Bitmap<'a>,
    count: usize,
}

impl<'a> Rows<'a> {
    /// `extents` has an entry for each column of the event's table map.
    #[inline]
    pub(super) fn new(event: &'a RowsEvent, extents: &'a [Extent]) -> Self {
        let (old, row, data) = event.parts();
        let [old_columns, row_columns] =
            [old, row].map(|bitmap| Present { bitmap, count: bitmap.count(extents.len()) });
        let has_empty_row = old_columns.count + row_columns.count == 0;
        Self { event, extents, old_columns, row_columns, data, cursor: Cursor(data), has_empty_row }
    }

    /// Whether every image holds all of the first `count` columns.
    #[inline]
    pub(super) fn holds_columns(&self, count: usize) -> bool {
        [self.old_columns, self.row_columns]
            .iter()
            .all(|present| present.count == self.extents.len() || present.bitmap.count(count) == count)
    }

    /// Whether any row that is left holds edits to a JSON document. Damage is for decoding to report.
    pub(super) fn has_patch(&mut self) -> bool {
        let mut images = Images::default();
        while self.next(&mut images) == Ok(true) {
            if images.row.iter().any(|cell| matches!(cell, Cell::Patch { .. })) {
                return true;
            }
        }
        false
    }

    /// Puts the next row in `images`. False after the last.
    #[inline]
    pub(super) fn next(&mut self, images: &mut Images) -> Result<bool, RowError> {
        let (remaining, is_empty_row) = (self.cursor.0.len(), std::mem::take(&mut self.has_empty_row));
        if remaining == 0 && !is_empty_row {
            return Ok(false);
        }
        match self.split_row(images) {
            Some(()) if remaining == 0 || self.cursor.0.len() < remaining => Ok(true),
            _ => Err(RowError::Corrupt { offset: self.event.offset }),
        }
    }

    #[inline]
    pub(super) fn bytes(&self, start: u32, end: u32) -> &'a [u8] {
        &self.data[start as usize..end as usize]
    }

    /// Adds to `changed` those of the first `count` columns that an update's images differ in.
    #[inline]
    pub(super) fn mark_changed(&self, images: &Images, count: usize, changed: &mut ColumnMask) {
        for (position, cells) in images.old.iter().zip(&images.row).take(count).enumerate() {
            let is_same = match cells {
                (_, Cell::Absent) | (Cell::Null, Cell::Null) => true,
                (&Cell::Value { start: old_start, end: old_end }, &Cell::Value { start, end }) => {
                    self.bytes(old_start, old_end) == self.bytes(start, end)
                }
                (_, Cell::Patch { start, end }) => start == end,
                _ => false,
            };
            if !is_same {
                changed.insert(position);
            }
        }
    }

    #[inline]
    fn split_row(&mut self, images: &mut Images) -> Option<()> {
        if self.event.kind == RowsKind::Update {
            self.split_image(self.old_columns, &mut images.old)?;
        }
        if self.event.may_patch_json {
            return self.split_patched_image(&mut images.row);
        }
        self.split_image(self.row_columns, &mut images.row)
    }

    #[inline]
    fn split_image(&mut self, present: Present<'_>, cells: &mut Vec<Cell>) -> Option<()> {
        let mut cursor = self.cursor;
        let nulls = cursor.bitmap(present.count)?;
        let is_whole = present.count == self.extents.len();
        let mut index = 0;
        cells.resize(self.extents.len(), Cell::Absent);
        for (position, (cell, extent)) in cells.iter_mut().zip(self.extents).enumerate() {
            if !is_whole && !present.bitmap.get(position) {
                *cell = Cell::Absent;
                continue;
            }
            *cell = if nulls.get(index) {
                Cell::Null
            } else {
                let value = match *extent {
                    Extent::Fixed(length) => cursor.take(length.into())?,
                    Extent::Prefixed(prefix) => cursor.prefixed(prefix.into())?,
                };
                let end = self.data.len() - cursor.0.len();
                Cell::Value { start: (end - value.len()) as u32, end: end as u32 }
            };
            index += 1;
        }
        self.cursor = cursor;
        Some(())
    }

    /// Such an image starts with options, and then perhaps a bit for each JSON column of the table.
    fn split_patched_image(&mut self, cells: &mut Vec<Cell>) -> Option<()> {
        const HAS_PATCHES: u64 = 1;
        let columns = self.event.table.columns.as_deref().ok()?.iter().enumerate();
        let documents = columns.filter(|(_, column)| matches!(column.logged_type, LoggedType::Json { .. }));
        let patched = match self.cursor.packed()? {
            0 => Bitmap::default(),
            HAS_PATCHES => self.cursor.bitmap(documents.clone().count())?,
            _ => return None,
        };
        self.split_image(self.row_columns, cells)?;
        for (index, (position, _)) in documents.enumerate() {
            if let Some(&Cell::Value { start, end }) = cells.get(position).filter(|_| patched.get(index)) {
                cells[position] = Cell::Patch { start, end };
            }
        }
        Some(())
    }
}
