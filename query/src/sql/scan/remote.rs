//! A scan on a cluster: the client's, whose pieces are tasks, and a worker's, which reads the units of one task.

use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::error::Result;
use datafusion::physical_plan::ExecutionPlan;
use itertools::Itertools;
use parking_lot::Mutex;
use rowback_engine::{Archive, RowFilter, ScanUnit};

use super::exec::{Piece, ScanExec, share_out};
use super::filter::Predicate;
use super::reading::{Elsewhere, Reading};

impl ScanExec {
    /// One stream of units that another process has planned, read by one thread.
    pub(crate) fn of_units(
        archive: &Archive,
        units: Vec<ScanUnit>,
        filter: Option<Arc<dyn RowFilter>>,
        schema: SchemaRef,
    ) -> Self {
        let archive = archive.clone();
        let read = move || {
            let batches = units.iter().map(|unit| archive.read(unit, filter.clone())).collect_vec();
            Ok(Box::new(batches.into_iter().flatten()) as _)
        };
        Self::new(String::new(), schema, vec![Piece::of_engine(0, read)], 1, None)
    }

    pub(in crate::sql) fn predicate(&self) -> Option<&Predicate> {
        self.reading.as_ref()?.filter.as_deref()
    }

    /// A scan in the place of `steps`, which are run elsewhere on this one's rows and give rows like those of `like`.
    pub(in crate::sql) fn sent(
        &self,
        elsewhere: Arc<dyn Elsewhere>,
        like: &Arc<dyn ExecutionPlan>,
        steps: &Arc<dyn ExecutionPlan>,
    ) -> Result<Option<Arc<dyn ExecutionPlan>>> {
        let Some(mut reading) = self.reading.clone().filter(Reading::is_portable) else { return Ok(None) };
        reading.elsewhere = Some(elsewhere);
        let mut partitions = share_out(reading.pieces(&[])?, self.partitions.len());
        partitions.resize(self.partitions.len(), Vec::new());
        let steps = std::iter::successors(Some(steps), |step| step.children().pop()).map(|step| step.name());
        Ok(Some(Arc::new(Self {
            label: format!("{}, workers=[{}]", self.label, steps.format(", ")),
            partitions,
            reading: Some(reading),
            passed: self.passed.lock().clone().into(),
            narrowed: Mutex::default(),
            properties: like.properties().clone(),
        })))
    }
}
