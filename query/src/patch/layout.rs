//! A table as a patch sees it.

use std::sync::Arc;

use itertools::Itertools;
use rowback_engine::Table;
use rowback_formats::{Column, ColumnId, TableDef, TableName};

/// A table, and what can be written of it. Columns go by their positions.
#[derive(Debug)]
pub(crate) struct Layout {
    pub(crate) name: TableName,
    pub(crate) def: Arc<TableDef>,
    /// `None` if rows are told apart by all of `written`.
    pub(crate) key: Option<Vec<usize>>,
    pub(crate) written: Vec<usize>,
    /// Names and events.
    pub(super) triggers: Vec<(String, String)>,
    pub(super) sends_events: bool,
    /// The columns of its constraints, whose values are checked together.
    pub(super) groups: Vec<Vec<usize>>,
    pub(super) batch_rows: u64,
}

impl Layout {
    /// Whether the server moves it with every update, so that it says nothing of conflicts.
    pub(crate) fn is_clock(&self, position: usize) -> bool {
        self.def.columns[position].on_update_now && !self.is_in_key(position)
    }

    pub(crate) fn is_in_key(&self, position: usize) -> bool {
        self.key.as_ref().is_some_and(|key| key.contains(&position))
    }

    /// The columns by which a row is found.
    pub(crate) fn identifying(&self) -> &[usize] {
        self.key.as_ref().unwrap_or(&self.written)
    }
}

/// The positions of some columns, in the order of the table.
pub(crate) fn positions(def: &TableDef, ids: &[ColumnId]) -> Vec<usize> {
    ids.iter().filter_map(|id| def.position(*id)).sorted().collect()
}

/// The positions of the columns whose values the archive has and a server takes.
pub(crate) fn writable(table: &Table) -> Vec<usize> {
    let is_writable = |column: &Column| !column.is_generated() && !column.excluded && table.knows_column(column.id);
    table.def().columns.iter().positions(is_writable).collect()
}
