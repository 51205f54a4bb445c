//! WITH RECURSIVE. DataFusion's own has no limit on its rounds, and tells rows apart by their bytes.
//!
//! Each round is planned anew on the rows of the round before, so a few of those become look-ups.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::arrow::array::{BooleanArray, RecordBatch};
use datafusion::arrow::compute::filter_record_batch;
use datafusion::arrow::row::{RowConverter, SortField};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::datasource::provider_as_source;
use datafusion::error::Result;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, SessionState, TaskContext};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::execute_stream;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use super::computed::{Computation, Computed, Held};
use crate::Code;

/// Both plans give the values and then, if each row is to come only once, a key for each value.
#[derive(Debug)]
pub(crate) struct Recursion {
    pub start: LogicalPlan,
    pub step: LogicalPlan,
    /// What `step` reads in place of the round before.
    pub before: Computation,
    pub is_distinct: bool,
    pub max_rounds: u64,
}

struct Run {
    recursion: Arc<Recursion>,
    state: SessionState,
    task: Arc<TaskContext>,
    rounds: u64,
    batches: Option<SendableRecordBatchStream>,
    found: Held,
    seen: HashSet<Box<[u8]>>,
    seen_memory: MemoryReservation,
}

impl Recursion {
    pub(super) async fn check(&self, state: &SessionState) -> Result<()> {
        super::plan(state, self.start.clone()).await?;
        super::plan(state, self.step.clone()).await.map(drop)
    }

    pub(super) fn run(
        self: Arc<Self>,
        state: SessionState,
        task: Arc<TaskContext>,
    ) -> BoxStream<'static, Result<RecordBatch>> {
        let seen_memory = MemoryConsumer::new("a recursive UNION").register(task.memory_pool());
        let (found, seen) = (Held::default(), HashSet::new());
        let run = Run { recursion: self, state, task, rounds: 0, batches: None, found, seen, seen_memory };
        stream::try_unfold(run, |mut run| async { Ok(run.next().await?.map(|batch| (batch, run))) }).boxed()
    }

    fn step_from(&self, rows: Held) -> Result<LogicalPlan> {
        let rows = Computation::given(rows);
        let fill = |mut node: LogicalPlan| {
            let is_before = self.before.is_read_by(&node);
            if let (true, LogicalPlan::TableScan(scan)) = (is_before, &mut node) {
                scan.source =
                    provider_as_source(Arc::new(Computed { schema: scan.source.schema(), rows: rows.clone() }));
            }
            Ok(Transformed::new_transformed(node, is_before))
        };
        Ok(self.step.clone().transform_up(fill)?.data)
    }
}

impl Run {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            let plan = match &mut self.batches {
                None => self.recursion.start.clone(),
                Some(batches) => match batches.try_next().await? {
                    Some(batch) => return self.keep(batch).map(Some),
                    None if self.found.rows() == 0 => return Ok(None),
                    None => self.next_round()?,
                },
            };
            // A round that reads no table never waits, and so could not be stopped.
            tokio::task::yield_now().await;
            self.batches = Some(execute_stream(super::plan(&self.state, plan).await?, Arc::clone(&self.task))?);
        }
    }

    fn next_round(&mut self) -> Result<LogicalPlan> {
        self.rounds += 1;
        if self.rounds > self.recursion.max_rounds {
            let problem =
                format!("a recursive query was stopped after {} rounds: SET cte_max_recursion_depth", self.rounds);
            return Err(Code::RecursionDepth.error(problem).into());
        }
        self.recursion.step_from(std::mem::take(&mut self.found))
    }

    fn keep(&mut self, mut batch: RecordBatch) -> Result<RecordBatch> {
        if self.recursion.is_distinct {
            let keys = &batch.columns()[batch.num_columns() / 2..];
            let converter =
                RowConverter::new(keys.iter().map(|key| SortField::new(key.data_type().clone())).collect())?;
            let keys = converter.convert_columns(keys)?;
            let is_new: Vec<_> = keys.iter().map(|key| self.seen.insert(key.data().into())).collect();
            let new = keys.iter().zip(&is_new).filter(|(_, is_new)| **is_new);
            self.seen_memory.try_grow(new.map(|(key, _)| key.data().len() + 2 * size_of::<Box<[u8]>>()).sum())?;
            batch = filter_record_batch(&batch, &BooleanArray::from(is_new))?;
        }
        self.found.push(batch.clone(), &self.task)?;
        Ok(batch)
    }
}
