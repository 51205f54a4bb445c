//! Finding the eras that bear on one table, without a pass over all of them for each.

use std::collections::HashMap;

use itertools::Itertools;
use rowback_formats::TableName;

use crate::catalog::{EraId, TableId};
use crate::ingest::draft::Draft;

pub(super) struct Kin {
    by_table: HashMap<TableId, Vec<EraId>>,
    by_first_name: HashMap<TableName, Vec<EraId>>,
}

impl Kin {
    pub(super) fn of(draft: &Draft) -> Self {
        Self {
            by_table: draft.eras().map(|era| (era.table, era.id)).into_group_map(),
            by_first_name: draft.eras().map(|era| (era.shapes[0].name.clone(), era.id)).into_group_map(),
        }
    }

    /// The table's own, and those that began under its name.
    pub(super) fn eras(&self, table: TableId, name: &TableName) -> impl Iterator<Item = EraId> {
        self.by_table.get(&table).into_iter().chain(self.by_first_name.get(name)).flatten().copied().unique()
    }
}
