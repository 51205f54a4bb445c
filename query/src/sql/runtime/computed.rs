//! Tables whose rows come from a plan of their own.

use std::fmt;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::internal_datafusion_err;
use datafusion::datasource::source_as_provider;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, SessionState, TaskContext};
use datafusion::logical_expr::{Expr, LogicalPlan, TableType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use futures::future::{BoxFuture, Shared};
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt};
use tokio::sync::OnceCell;

use super::recursion::Recursion;
use crate::sql::scan::first_columns;

/// One reader's view of a computation: its leading columns, under names of its own.
#[derive(Debug)]
pub(crate) struct Computed {
    pub schema: SchemaRef,
    pub rows: Computation,
}

#[derive(Clone, Debug)]
pub(crate) struct Computation(Arc<Kind>);

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "each is alone behind an Arc")]
enum Kind {
    Shared { logical: LogicalPlan, physical: OnceCell<Arc<dyn ExecutionPlan>>, rows: OnceLock<Shared<Collecting>> },
    Recursive(Arc<Recursion>),
    Given(Held),
}

/// A plan can be run only once, so if its first reader gives up, the next one goes on with that run.
type Collecting = BoxFuture<'static, Result<Arc<Held>, Arc<DataFusionError>>>;

/// Batches that count against the memory limit.
#[derive(Debug, Default)]
pub(super) struct Held {
    batches: Vec<RecordBatch>,
    memory: Option<MemoryReservation>,
}

impl Held {
    pub(super) fn push(&mut self, batch: RecordBatch, task: &TaskContext) -> Result<()> {
        let register = || MemoryConsumer::new("a common table expression").register(task.memory_pool());
        self.memory.get_or_insert_with(register).try_grow(batch.get_array_memory_size())?;
        self.batches.push(batch);
        Ok(())
    }

    pub(super) fn rows(&self) -> usize {
        self.batches.iter().map(RecordBatch::num_rows).sum()
    }

    fn stream(&self) -> BoxStream<'static, Result<RecordBatch>> {
        stream::iter(self.batches.clone()).map(Ok).boxed()
    }
}

impl Computation {
    /// Run for its first reader, and kept for the others.
    pub(crate) fn shared(logical: LogicalPlan) -> Self {
        Self(Arc::new(Kind::Shared { logical, physical: OnceCell::new(), rows: OnceLock::new() }))
    }

    pub(crate) fn recursive(recursion: Recursion) -> Self {
        Self(Arc::new(Kind::Recursive(Arc::new(recursion))))
    }

    /// No rows, until others are put in its place.
    pub(crate) fn placeholder() -> Self {
        Self::given(Held::default())
    }

    pub(super) fn given(rows: Held) -> Self {
        Self(Arc::new(Kind::Given(rows)))
    }

    /// Whether the node is a scan of this.
    pub(crate) fn is_read_by(&self, node: &LogicalPlan) -> bool {
        let LogicalPlan::TableScan(scan) = node else { return false };
        let is_this = |reader: &Computed| Arc::ptr_eq(&reader.rows.0, &self.0);
        source_as_provider(&scan.source).is_ok_and(|provider| provider.downcast_ref().is_some_and(is_this))
    }

    /// If they are there already.
    pub(super) fn known_rows(&self) -> Option<usize> {
        if let Kind::Given(held) = &*self.0 { Some(held.rows()) } else { None }
    }

    fn start(&self, state: &SessionState, task: Arc<TaskContext>) -> BoxStream<'static, Result<RecordBatch>> {
        match &*self.0 {
            Kind::Given(held) => held.stream(),
            Kind::Recursive(recursion) => Arc::clone(recursion).run(state.clone(), task),
            Kind::Shared { physical, rows, .. } => {
                let rows =
                    rows.get_or_init(|| collect(physical.get().cloned(), task).map_err(Arc::new).boxed().shared());
                rows.clone().map_ok(|held| held.stream()).map_err(DataFusionError::Shared).try_flatten_stream().boxed()
            }
        }
    }
}

/// Shows `visit` each node of a plan, of its subqueries, and of the computations that those read.
#[cfg(feature = "cluster")]
pub(crate) fn with_inner_plans(plan: &LogicalPlan, visit: &mut dyn FnMut(&LogicalPlan) -> Result<()>) -> Result<()> {
    use std::collections::HashSet;

    use datafusion::common::tree_node::TreeNodeRecursion;

    let (mut plans, mut seen) = (vec![plan.clone()], HashSet::new());
    while let Some(plan) = plans.pop() {
        plan.apply_with_subqueries(|node| {
            if let LogicalPlan::TableScan(scan) = node
                && let Some(Computed { rows: Computation(kind), .. }) = source_as_provider(&scan.source)?.downcast_ref()
                && seen.insert(Arc::as_ptr(kind))
            {
                match &**kind {
                    Kind::Shared { logical, .. } => plans.push(logical.clone()),
                    Kind::Recursive(recursion) => plans.extend([recursion.start.clone(), recursion.step.clone()]),
                    Kind::Given(_) => {}
                }
            }
            visit(node).map(|()| TreeNodeRecursion::Continue)
        })?;
    }
    Ok(())
}

async fn collect(plan: Option<Arc<dyn ExecutionPlan>>, task: Arc<TaskContext>) -> Result<Arc<Held>> {
    let plan = plan.ok_or_else(|| internal_datafusion_err!("rows were read before their planning"))?;
    let (mut batches, mut held) = (execute_stream(plan, Arc::clone(&task))?, Held::default());
    while let Some(batch) = batches.try_next().await? {
        held.push(batch, &task)?;
    }
    Ok(Arc::new(held))
}

#[async_trait]
impl TableProvider for Computed {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let state: &SessionState =
            session.as_any().downcast_ref().ok_or_else(|| internal_datafusion_err!("the session has no planner"))?;
        // Planning finds the refusals and the caveats, which are due before the first row.
        match &*self.rows.0 {
            Kind::Shared { logical, physical, .. } => {
                physical.get_or_try_init(|| super::plan(state, logical.clone())).await?;
            }
            Kind::Recursive(recursion) => recursion.check(state).await?,
            Kind::Given(_) => {}
        }
        let reader = Arc::new(Reader { schema: self.schema(), rows: self.rows.clone(), state: state.clone() });
        Ok(Arc::new(StreamingTableExec::try_new(self.schema(), vec![reader], projection, [], false, limit)?))
    }
}

struct Reader {
    schema: SchemaRef,
    rows: Computation,
    state: SessionState,
}

impl PartitionStream for Reader {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, task: Arc<TaskContext>) -> SendableRecordBatchStream {
        let schema = Arc::clone(&self.schema);
        let renamed = move |batch: Result<RecordBatch>| first_columns(batch?, &schema);
        Box::pin(RecordBatchStreamAdapter::new(
            Arc::clone(&self.schema),
            self.rows.start(&self.state, task).map(renamed),
        ))
    }
}

impl fmt::Debug for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.rows.fmt(f)
    }
}
