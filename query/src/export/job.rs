//! Reading the parts of a plan, in this process or on a cluster.

use std::sync::Weak;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use datafusion::arrow::array::RecordBatch;
use futures::{StreamExt, TryStreamExt};
use itertools::{Either, Itertools};
use rowback_engine::{Archive, Lease, ScanRequest, ScanUnit, Unit};
use rowback_formats::{Cells, Value};
use serde::de::DeserializeOwned;

use super::plan::{Part, Plan, TablePlan, estimated_rows};
use crate::remote::{Body, Remote, Task, Work};
use crate::{Error, Result, pipeline};

/// Counting reads only stamps, so a table of fewer units is not worth a task.
const UNITS_PER_COUNT: usize = 64;
/// Among so many tables, one of fewer rows is done here in less time than a task takes to send.
const MANY_TABLES: usize = 100;
const TINY_TABLE_ROWS: u64 = 4096;
const SAMPLED_ROWS: usize = 256;

/// A plan being carried out, for as long as its caller waits.
pub(crate) struct Job {
    pub(crate) plan: Plan,
    /// `None` for one that runs to its end.
    caller: Option<Weak<()>>,
    rows_done: AtomicU64,
    /// A user who may only read the archive gets none.
    _lease: Option<Lease>,
}

/// The batches that have rows.
pub(crate) fn read_units(archive: &Archive, units: &[ScanUnit]) -> impl Iterator<Item = Result<RecordBatch>> {
    let batches = units.iter().flat_map(|unit| archive.read(unit, None));
    batches.map(|batch| Ok(batch?)).filter_ok(|batch| batch.num_rows() > 0)
}

impl Job {
    pub(crate) fn new(plan: Plan, caller: Option<Weak<()>>) -> Self {
        let _lease = plan.rowback.remote.as_ref().and_then(|_| plan.rowback.archive.lease().ok());
        Self { plan, caller, rows_done: 0.into(), _lease }
    }

    /// The cluster, if it can do all of a table's parts. Otherwise it still does the table's scans.
    pub(crate) fn remote_for(&self, table: &TablePlan) -> Option<&Remote> {
        self.plan.rowback.remote.as_deref().filter(|_| !table.is_selected)
    }

    /// The cores that work on the parts, and how many parts to keep under way.
    pub(crate) fn cores_and_threads(&self) -> (usize, usize) {
        let is_remote = self.plan.tables.iter().all(|table| self.remote_for(table).is_some());
        match self.plan.rowback.remote.as_ref().filter(|_| is_remote) {
            Some(remote) => (remote.carrier.cores(), remote.slots()),
            None => (self.plan.rowback.workers(), self.plan.rowback.readers()),
        }
    }

    pub(crate) fn begin(&self, name: &str, parts: &[Part]) {
        self.rows_done.store(0, Relaxed);
        self.plan.rowback.progress.begin(name, parts.iter().map(|part| estimated_rows(part.units)).sum(), Unit::Rows);
    }

    /// Since it was last begun.
    pub(crate) fn rows_done(&self) -> u64 {
        self.rows_done.load(Relaxed)
    }

    /// The batches of a part that have rows, with the table plan's columns. Nothing is read before one is asked for.
    pub(crate) fn read(&self, part: Part) -> impl Iterator<Item = Result<RecordBatch>> {
        let selected = move || {
            let mut rows = self.plan.select(part.table)?;
            Ok::<_, Error>(std::iter::from_fn(move || self.plan.runtime.block_on(rows.next())))
        };
        let batches = match part.table.is_selected {
            true => Either::Left(std::iter::once_with(selected).flatten_ok().map(Result::flatten)),
            false => Either::Right(read_units(&self.plan.rowback.archive, part.units)),
        };
        batches
            .filter_ok(|batch| batch.num_rows() > 0)
            .map(|batch| batch.and_then(|batch| self.advance(batch.num_rows() as u64).map(|()| batch)))
    }

    /// `None` if this process has to [`read`](Self::read) the part.
    pub(crate) fn delegate<T: DeserializeOwned>(
        &self,
        part: Part,
        work: impl FnOnce() -> Work,
    ) -> Result<Option<(T, Body)>> {
        let is_tiny = self.plan.tables.len() >= MANY_TABLES && estimated_rows(&part.table.units) < TINY_TABLE_ROWS;
        let Some(remote) = self.remote_for(part.table).filter(|_| !is_tiny) else { return Ok(None) };
        let reply = remote.read(part.units, &Task::Read(part.units.to_vec(), work()), &|| self.is_wanted())?;
        reply.map(|((rows, outcome), body)| self.advance(rows).map(|()| (outcome, body))).transpose()
    }

    fn is_wanted(&self) -> bool {
        self.caller.as_ref().is_none_or(|caller| caller.strong_count() > 0)
    }

    fn advance(&self, rows: u64) -> Result<()> {
        if !self.is_wanted() {
            return Err(Error::Failed("the export was cancelled".into()));
        }
        self.rows_done.fetch_add(rows, Relaxed);
        self.plan.rowback.progress.advance(rows);
        Ok(())
    }

    pub(crate) fn count(&self, table: &TablePlan) -> Result<u64> {
        if !table.conditions.is_empty() {
            let rows = self.plan.select(table)?;
            return self
                .plan
                .runtime
                .block_on(rows.try_fold(0, async |count, batch| Ok(count + batch.num_rows() as u64)));
        }
        let Some(remote) = self.remote_for(table).filter(|_| table.units.len() > UNITS_PER_COUNT) else {
            return Ok(table.table.count()?);
        };
        let (units, mut total) = (table.table.plan(&ScanRequest::default())?.units, 0);
        let count = |units: &[ScanUnit]| match remote.read(units, &Task::Read(units.to_vec(), Work::Count), &|| true)? {
            Some(((rows, ()), _)) => Ok(rows),
            None => read_units(&remote.here.archive, units).fold_ok(0, |rows, batch| rows + batch.num_rows() as u64),
        };
        let (shares, threads) = (units.chunks(UNITS_PER_COUNT).collect_vec(), remote.slots());
        let add = |rows: u64| {
            total += rows;
            Ok(())
        };
        pipeline::run(&shares, threads, shares.len(), |units, outlet| outlet.send(count(units)?), add).map(|()| total)
    }

    /// The mean size of a row's values, in a sample from the middle of the table.
    pub(crate) fn sample_row_bytes(&self, table: &TablePlan) -> Result<f64> {
        let (before, after) = table.units.split_at(table.units.len() / 2);
        let mut batches = [after, before].into_iter().flat_map(|units| read_units(&self.plan.rowback.archive, units));
        let Some(batch) = batches.next().transpose()? else { return Ok(0.0) };
        let (cells, rows) =
            (batch.columns().iter().filter_map(|array| Cells::new(array)), batch.num_rows().min(SAMPLED_ROWS));
        let size = |value| match value {
            Value::Bytes(bytes) => bytes.len(),
            Value::Null => 0,
            _ => 8,
        };
        Ok(cells.map(|cells| (0..rows).map(|row| size(cells.get(row)) + 1).sum::<usize>()).sum::<usize>() as f64
            / rows as f64)
    }
}
