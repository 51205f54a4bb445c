//! Merging rows into tables that are in use, as a patch.

use std::sync::Arc;

use itertools::Itertools;
use rowback_formats::Cells;

use super::Existing;
use super::placement::Placement;
use super::plan::Plan;
use crate::export::TablePlan;
use crate::patch::{Action, Applier, Conflicts, DraftWriter, Patch, positions};
use crate::{Error, OnConflict, Result, Triggers};

impl Plan {
    /// Nothing is merged if any row would break a unique or a foreign key.
    pub(super) fn merge<'a>(&self, tables: impl Iterator<Item = (&'a Placement, &'a TablePlan)>) -> Result<()> {
        let (mut target, options) = (self.connect()?, &self.options.writing);
        let (on_conflict, remedy) = match self.options.existing {
            Existing::Add => (OnConflict::Stop, "--rename to restore it beside the rows that have come since"),
            _ => (OnConflict::Overwrite, "--where to leave those rows out, or the tables that they need too"),
        };
        let mut patch = Patch::new(options.clone(), on_conflict, target.flavor, target.server_id)?;
        patch.needs_same_columns = false;
        for (placement, table) in tables {
            let def = Arc::new(placement.def.clone());
            let written =
                table.columns.iter().filter_map(|it| def.position(def.column_named(&it.name)?.id)).collect_vec();
            let key = positions(&def, &def.key_columns().unwrap_or_default());
            if !key.iter().all(|position| written.contains(position)) {
                return Err(Error::Failed(format!(
                    "{} cannot be merged, as its key is computed or kept out",
                    placement.name
                )));
            }
            let layout =
                patch.begin((&placement.name, &def), Some(key), written, Some(target.triggers(&placement.name)?));
            for batch in table.parts(u64::MAX).into_iter().flat_map(|part| self.job.read(part)) {
                let batch = batch?;
                let cells = batch.columns().iter().filter_map(|array| Cells::new(array)).collect_vec();
                let mut writer = DraftWriter::new(&layout);
                for row in 0..batch.num_rows() {
                    let value = |position| cells[layout.written.binary_search(&position).unwrap_or_default()].get(row);
                    writer.push((Action::Insert, &[]), value, value)?;
                }
                patch.add(writer.finish())?;
            }
        }
        patch.finish()?;
        let (mut applier, mut conflicts) =
            (Applier::new(target, self.job.plan.rowback.progress.clone()), Conflicts::default());
        applier.check(&patch, &mut conflicts)?;
        if conflicts.count > 0 {
            return Err(Error::Failed(format!(
                "{}\n  try:   {remedy}",
                conflicts.describe("found, so nothing was merged")
            )));
        }
        applier.change(&patch)?;
        let differing =
            applier.pending(&patch)?.into_iter().filter(|table| table.inserts > 0).map(|it| it.table).join(", ");
        match differing.is_empty() || options.triggers == Triggers::Fire {
            true => Ok(()),
            false => Err(Error::Failed(format!(
                "after the merge, rows of {differing} differ from the archive's; something else may be writing them"
            ))),
        }
    }
}
