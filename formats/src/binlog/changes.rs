//! Decoding rows events into Arrow.

use arrow::array::{ArrayRef, BinaryArray};
use arrow::buffer::OffsetBuffer;

use super::images::{Cell, Images, Rows};
use super::plan::ColumnPlan;
use super::{ColumnMask, OldValues, RowError, RowPlan, RowsEvent, RowsKind, RowsSummary};
use crate::{ColumnBuilder, TableDef};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Operation {
    Delete = 0,
    Insert = 1,
    Update = 2,
}

/// Row changes to one table, in the order of the log. All the vectors of rows and the arrays have one length.
#[derive(Clone, Debug)]
pub struct Changes {
    pub operations: Vec<Operation>,
    /// Of the logged row within its event. An update of a row's identity is a delete and an insert with one number.
    pub row_numbers: Vec<u32>,
    /// For each column of the definition: the new row, or the deleted one.
    pub values: Vec<ArrayRef>,
    /// The bytes of the [`ColumnMask`] of what an update changed. Empty for other operations.
    pub changed: BinaryArray,
    /// For each column: its old value where an update changed it, else null. `None` if none did.
    pub old_values: Vec<Option<ArrayRef>>,
}

/// Collects the changes of many events to one table.
pub struct ChangeBuilder {
    output: Output,
    images: Images,
    changed: ColumnMask,
}

struct Output {
    operations: Vec<Operation>,
    row_numbers: Vec<u32>,
    values: Vec<ColumnBuilder>,
    old_values: Vec<OldValues>,
    masks: Vec<u8>,
    mask_lengths: Vec<u16>,
    scratch: Vec<u8>,
}

impl ChangeBuilder {
    pub fn new(def: &TableDef) -> Self {
        Self::sized_for(def, usize::MAX)
    }

    /// For events of so many bytes in all.
    pub fn sized_for(def: &TableDef, event_bytes: usize) -> Self {
        let bytes = event_bytes / 2;
        let builders = || def.columns.iter().map(|column| ColumnBuilder::sized_for(&column.data_type, bytes));
        let output = Output {
            operations: Vec::new(),
            row_numbers: Vec::new(),
            values: builders().collect(),
            old_values: builders().map(OldValues::new).collect(),
            masks: Vec::new(),
            mask_lengths: Vec::new(),
            scratch: Vec::new(),
        };
        Self { output, images: Images::default(), changed: ColumnMask::default() }
    }

    /// Adds an event's rows. The plan is of the event's table map, and of this builder's definition.
    ///
    /// [`RowError::PartialImage`] leaves the builder as it was. After any other error it is of no further use.
    pub fn append(&mut self, plan: &RowPlan, event: &RowsEvent) -> Result<RowsSummary, RowError> {
        plan.decode_with(self.output.values.len(), event, || self.append_rows(plan, event))
    }

    #[inline]
    fn append_rows(&mut self, plan: &RowPlan, event: &RowsEvent) -> Result<RowsSummary, RowError> {
        let mut rows = Rows::new(event, &plan.extents);
        if !rows.holds_columns(plan.columns.len()) || (event.may_patch_json && event.is_partial(plan)) {
            return Err(RowError::PartialImage);
        }
        let Self { output, images, changed } = self;
        let mut summary = RowsSummary::default();
        while rows.next(images)? {
            let row = Row { plan, rows: &rows, number: summary.rows as u32 };
            summary.rows += 1;
            match (event.kind, plan.is_current(&rows, &images.row)?) {
                (RowsKind::Insert, true) => output.push(Operation::Insert, &row, &images.row)?,
                (RowsKind::Delete, true) => output.push(Operation::Delete, &row, &images.row)?,
                // A system-versioned table deletes a row by ending its period.
                (RowsKind::Update, false) if plan.is_current(&rows, &images.old)? => {
                    output.push(Operation::Delete, &row, &images.old)?
                }
                (_, false) => {}
                (RowsKind::Update, true) => {
                    changed.clear();
                    rows.mark_changed(images, plan.columns.len(), changed);
                    summary.changed.union_with(changed);
                    output.push_update(&row, images, changed)?;
                }
            }
        }
        Ok(summary)
    }

    /// The number of rows that [`finish`](Self::finish) would give.
    pub fn len(&self) -> usize {
        self.output.operations.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn finish(self) -> Result<Changes, RowError> {
        let Output { operations, row_numbers, values, old_values, masks, mask_lengths, .. } = self.output;
        let in_column = |position: usize, error| RowError::Unsupported(format!("column {}: {error}", position + 1));
        let finish =
            |(position, builder): (usize, ColumnBuilder)| builder.finish().map_err(|error| in_column(position, error));
        let finish_old = |(position, old): (usize, OldValues)| {
            old.finish(operations.len()).map_err(|error| in_column(position, error))
        };
        if i32::try_from(masks.len()).is_err() {
            return Err(RowError::Unsupported(format!("{} changes are too many for one batch", operations.len())));
        }
        let offsets = OffsetBuffer::from_lengths(mask_lengths.into_iter().map(usize::from));
        Ok(Changes {
            values: values.into_iter().enumerate().map(finish).collect::<Result<_, _>>()?,
            old_values: old_values.into_iter().enumerate().map(finish_old).collect::<Result<_, _>>()?,
            changed: BinaryArray::new(offsets, masks.into(), None),
            operations,
            row_numbers,
        })
    }
}

/// Where a logged row's cells come from.
struct Row<'a> {
    plan: &'a RowPlan,
    rows: &'a Rows<'a>,
    number: u32,
}

impl Row<'_> {
    #[inline(always)]
    fn decode(
        &self,
        column: &ColumnPlan,
        cell: Cell,
        builder: &mut ColumnBuilder,
        scratch: &mut Vec<u8>,
    ) -> Result<(), RowError> {
        match cell {
            Cell::Value { start, end } => {
                let bytes = self.rows.bytes(start, end);
                column.decoder.decode(bytes, builder, scratch).ok_or_else(|| column.refuse(Some(bytes)))
            }
            Cell::Null if column.nullable => {
                builder.push_nulls(1);
                Ok(())
            }
            Cell::Null => Err(column.refuse(None)),
            Cell::Absent | Cell::Patch { .. } => Err(RowError::PartialImage),
        }
    }
}

impl Output {
    fn push(&mut self, operation: Operation, row: &Row<'_>, cells: &[Cell]) -> Result<(), RowError> {
        for ((column, cell), builder) in row.plan.columns.iter().zip(cells).zip(&mut self.values) {
            row.decode(column, *cell, builder, &mut self.scratch)?;
        }
        self.operations.push(operation);
        self.row_numbers.push(row.number);
        self.mask_lengths.push(0);
        Ok(())
    }

    fn push_update(&mut self, row: &Row<'_>, images: &Images, changed: &ColumnMask) -> Result<(), RowError> {
        if row.plan.identity.iter().any(|position| changed.contains(*position)) {
            self.push(Operation::Delete, row, &images.old)?;
            return self.push(Operation::Insert, row, &images.row);
        }
        let (index, mask_start) = (self.operations.len(), self.masks.len());
        for position in changed.iter() {
            let builder = self.old_values[position].at(index);
            row.decode(&row.plan.columns[position], images.old[position], builder, &mut self.scratch)?;
        }
        self.push(Operation::Update, row, &images.row)?;
        changed.write_le_bytes(&mut self.masks);
        self.mask_lengths[index] = (self.masks.len() - mask_start) as u16;
        Ok(())
    }
}
