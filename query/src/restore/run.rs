//! The steps of a restore, in their order.

use itertools::Itertools;
use rowback_engine::Unit;
use rowback_formats::TableName;

use super::placement::Placement;
use super::plan::Plan;
use super::{RestoreAction, RestoreReport, gtids};
use crate::statements::{create_database, describing};
use crate::target::Target;
use crate::{Error, Result};

impl Plan {
    pub(super) fn run(self, on_ready: &dyn Fn(&TableName)) -> Result<RestoreReport> {
        let target = &mut self.connect()?;
        self.databases.iter().try_for_each(|database| target.run(create_database(database)).map(drop))?;
        if self.is_stale {
            self.journal.forget(target, "")?;
        }
        self.journal.begin(target, self.report.point.stamp)?;
        let rows = self.report.tables.iter().map(|table| table.rows).sum();
        self.job.plan.rowback.progress.begin("restoring", rows, Unit::Rows);
        let mut failures = Vec::new();
        for is_first in [true, false] {
            let due =
                || self.tables.iter().zip(&self.job.plan.tables).filter(move |(table, _)| table.is_first == is_first);
            let (merged, loaded): (Vec<_>, Vec<_>) = due().partition(|(table, _)| table.action == RestoreAction::Merge);
            self.load(loaded.iter().copied().filter(|(table, _)| !table.is_placed), target).map_err(resumable)?;
            if !merged.is_empty() {
                self.merge(merged.into_iter()).inspect_err(|_| drop(self.tidy_if_unused(target)))?;
            }
            // Under a foreign key whose parent is yet to come, nothing could be inserted.
            if !is_first {
                let mut constrained = self.tables.iter().filter(|table| table.action != RestoreAction::Merge);
                constrained.try_for_each(|table| constrain(table, target)).map_err(resumable)?;
                failures.extend(self.create_objects(target)?);
            }
            loaded.iter().try_for_each(|(table, _)| self.create_triggers(table, target, &mut failures))?;
            if is_first {
                due().for_each(|(table, _)| on_ready(&table.name));
            }
        }
        if !failures.is_empty() {
            return Err(resumable(Error::Failed(format!(
                "the tables are restored, but not all else:\n{}",
                failures.iter().join("\n")
            ))));
        }
        self.report.gtids.iter().try_for_each(|gtids| gtids::set(target, gtids)).map_err(resumable)?;
        self.journal.end(target)?;
        Ok(self.report)
    }

    /// A merge needs no journal to go on.
    fn tidy_if_unused(&self, target: &mut Target) -> Result<()> {
        if self.journal.steps(target)?.len() == 1 { self.journal.end(target) } else { Ok(()) }
    }
}

fn constrain(table: &Placement, target: &mut Target) -> Result<()> {
    if table.add_constraints(&[]).is_empty() {
        return Ok(());
    }
    let present = target.query(&format!(
        "SELECT constraint_name FROM information_schema.table_constraints WHERE {}",
        describing(&table.name)
    ))?;
    [table.use_database()]
        .into_iter()
        .chain(table.add_constraints(&present))
        .try_for_each(|sql| target.run(sql).map(drop))
}

fn resumable(error: Error) -> Error {
    match error {
        Error::Failed(why) => Error::Failed(format!("{why}\n  the same command goes on from here")),
        error => error,
    }
}
