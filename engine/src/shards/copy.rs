//! Writing a part's rows as rows of its union.

use std::sync::Arc;

use arrow::array::ArrayRef;
use itertools::Itertools;
use rowback_formats::binlog::{
    ColumnMask, Logged, MappedTable, PackedRows, PartialRow, RowPlan, RowsEvent, RowsKind, decode_partial, write_image,
};
use rowback_formats::ddl::convert;
use rowback_formats::{Cells, Column, ColumnBuilder, TableDef, TableName, Value};

use super::global_log::GlobalLog;
use crate::catalog::Fit;
use crate::files::filled;
use crate::source::absent_value;
use crate::{Error, Result};

/// A rows event that we make ends with the row that takes it past this size.
const EVENT_BYTES: usize = 32 << 10;

/// A union, as its rows are logged.
pub(super) struct Destination {
    pub name: TableName,
    pub def: Arc<TableDef>,
    map: MappedTable,
}

/// One image of some rows: the columns that it has, by their ascending positions in the union.
pub(super) type Image = Vec<(usize, ArrayRef)>;

/// How the rows of one part become its union's.
pub(super) struct Copier {
    pub to: Destination,
    own: Arc<TableDef>,
    /// For each of the union's columns, the position of the part's.
    positions: Vec<Option<usize>>,
    is_alike: bool,
}

impl Destination {
    pub(super) fn new(name: &TableName, def: &Arc<TableDef>) -> Self {
        Self { name: name.clone(), def: def.clone(), map: MappedTable::new(name, def) }
    }

    /// `images` are two for an update, else one.
    pub(super) fn write(
        &self,
        log: &mut GlobalLog,
        (kind, rows): (RowsKind, usize),
        images: &[Image],
        replaced: Option<&RowsEvent>,
    ) -> Result<()> {
        let positions =
            images.iter().map(|image| image.iter().map(|(position, _)| *position).collect_vec()).collect_vec();
        let cells = images.iter().map(|image| cells_by_position(image, self.def.columns.len())).collect_vec();
        let lists = positions.iter().map(Vec::as_slice).collect_vec();
        let mut packed = None;
        for row in 0..rows {
            let out = packed.get_or_insert_with(|| PackedRows::new(kind, &self.def, &lists, replaced)).images();
            for (positions, cells) in positions.iter().zip(&cells) {
                let value_at = |position: usize| cells[position].as_ref().map_or(Value::Null, |cells| cells.get(row));
                write_image(out, &self.def, positions, value_at).map_err(misfit)?;
            }
            let is_complete = out.len() >= EVENT_BYTES || row + 1 == rows;
            if let Some(packed) = packed.take_if(|_| is_complete) {
                log.composer.rows(&self.map, &packed);
                log.spill()?;
            }
        }
        Ok(())
    }
}

fn cells_by_position(image: &Image, columns: usize) -> Vec<Option<Cells<'_>>> {
    let mut cells = std::iter::repeat_with(|| None).take(columns).collect_vec();
    image.iter().for_each(|(position, array)| cells[*position] = Cells::new(array));
    cells
}

impl Copier {
    pub(super) fn new(to: Destination, fit: &Fit, own: Arc<TableDef>) -> Self {
        let position = |column: &Column| own.position(own.column_named(&fit.columns[fit.position(column.id)?].0)?.id);
        let positions = to.def.columns.iter().map(position).collect_vec();
        let is_alike = !own.versioned
            && positions.iter().copied().eq((0..own.columns.len()).map(Some))
            && own.columns.iter().zip(&to.def.columns).all(|(own, column)| own.data_type == column.data_type);
        Self { to, own, positions, is_alike }
    }

    /// Rows that cannot be made the union's are an [`Error::Input`].
    #[inline]
    pub(super) fn copy(&self, event: &RowsEvent, log: &mut GlobalLog) -> Result<()> {
        if self.is_alike && self.to.map.is_laid_out_as(&event.table) {
            log.composer.rows(&self.to.map, &PackedRows::as_logged(event));
            return log.spill();
        }
        let plan = RowPlan::new(&event.table, &self.own, &[]).map_err(misfit)?;
        let (rows, _) = decode_partial(&self.own, &plan, event).map_err(misfit)?;
        // A system-versioned table logs a delete as an update.
        for rows in rows.chunk_by(|one, other| one.after.is_empty() == other.after.is_empty()) {
            let sides: [fn(&PartialRow) -> &[Logged]; 2] = [|row| &row.before, |row| &row.after];
            let images = sides.into_iter().filter(|side| !side(&rows[0]).is_empty()).map(|side| self.image(rows, side));
            let kind = if rows[0].after.is_empty() { RowsKind::Delete } else { event.kind };
            self.to.write(log, (kind, rows.len()), &images.collect::<Result<Vec<_>>>()?, Some(event))?;
        }
        Ok(())
    }

    /// Of the part's columns, in the union's positions.
    pub(super) fn changed(&self, own: ColumnMask) -> ColumnMask {
        if self.is_alike {
            return own;
        }
        self.positions.iter().positions(|it| it.is_some_and(|at| own.contains(at))).collect()
    }

    fn image(&self, rows: &[PartialRow], side: fn(&PartialRow) -> &[Logged]) -> Result<Image> {
        let mut image = Vec::new();
        for (position, (column, own)) in self.to.def.columns.iter().zip(&self.positions).enumerate() {
            let values = match (*own, absent_value(column)) {
                (Some(own), _) if side(&rows[0])[own] != Logged::Absent => {
                    let values = self.values(rows, side, own)?;
                    convert(&values, &self.own.columns[own], column).map_err(misfit)?
                }
                (None, fill @ Some(_)) => filled(&Column { fill, ..column.clone() }, rows.len())?,
                _ => continue,
            };
            image.push((position, values));
        }
        Ok(image)
    }

    fn values(&self, rows: &[PartialRow], side: fn(&PartialRow) -> &[Logged], position: usize) -> Result<ArrayRef> {
        let mut builder = ColumnBuilder::new(&self.own.columns[position].data_type);
        for row in rows {
            match (&side(row)[position], row.before.get(position)) {
                (Logged::Value(value), _) => builder.push(value),
                (Logged::Edits(edits), Some(Logged::Value(Value::Bytes(document)))) => {
                    builder.push_bytes(&edits.apply(document).map_err(misfit)?);
                }
                _ => return Err(misfit("a JSON document is logged only as edits")),
            }
        }
        Ok(builder.finish()?)
    }
}

fn misfit(why: impl std::fmt::Display) -> Error {
    Error::Input(why.to_string())
}
