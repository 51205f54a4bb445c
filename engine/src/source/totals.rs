//! Single figures that take a scan of a table.

use arrow::array::RecordBatch;
use itertools::Itertools;
use rowback_formats::Value;

use super::Table;
use crate::key::cells;
use crate::work::Jobs;
use crate::{Result, ScanColumn, ScanRequest, Versions};

impl Table {
    /// Its rows at the end of its interval.
    pub fn count(&self) -> Result<u64> {
        let archive = self.source().archive().clone();
        let count = move |unit| archive.read(&unit, None).fold_ok(0, |rows, batch| rows + batch.num_rows() as u64);
        let units = self.plan(&ScanRequest::default())?.units;
        Ok(Jobs::map(self.source().archive().budget(), units, count)?.into_iter().sum())
    }

    /// What `AUTO_INCREMENT` must at least be, beyond what the rows that are left show. The log does not follow the
    /// counter, so it is the last that was stated, or else one past every row that a change has closed.
    pub fn auto_increment(&self) -> Result<Option<u64>> {
        let Some(column) = self.def().columns.iter().find(|it| it.auto_increment && self.knows_column(it.id)) else {
            return Ok(None);
        };
        let mut next = self.def().options.get("AUTO_INCREMENT").and_then(|number| number.parse::<u64>().ok());
        let request = ScanRequest {
            versions: Versions::Closed,
            columns: vec![ScanColumn::Value(column.id)],
            ..Default::default()
        };
        let Ok(plan) = self.since_its_base().plan(&request) else { return Ok(next) };
        let archive = self.source().archive().clone();
        let highest = Jobs::map(self.source().archive().budget(), plan.units, move |unit| {
            archive.read(&unit, None).map(|batch| highest_of(&batch?)).fold_ok(None, Option::max)
        })?;
        next = next.max(highest.into_iter().max().flatten().map(|highest| highest.saturating_add(1)));
        Ok(next)
    }
}

fn highest_of(batch: &RecordBatch) -> Result<Option<u64>> {
    let numbers = cells(batch.column(0))?;
    let number = |row| match numbers.get(row) {
        Value::Int(number) => number.try_into().ok(),
        Value::UInt(number) => Some(number),
        _ => None,
    };
    Ok((0..batch.num_rows()).filter_map(number).max())
}
