//! Running a logical plan on a DataFusion that has been stripped to what our plans need.
//!
//! It has no analyzer, so it casts nothing implicitly; no functions, catalogs or file formats; and few optimizer rules,
//! so that planning a look-up costs less than doing it.

mod computed;
mod concatenate;
mod estimate;
mod fences;
mod joins;
mod memory;
mod pairs;
mod recursion;
mod rule;
mod stops;
mod tap;
mod turns;
mod watch;

use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, StringViewArray};
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::DataFusionError;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SendableRecordBatchStream, SessionState, SessionStateBuilder, TaskContext};
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::{self, Optimizer, OptimizerRule};
use datafusion::physical_optimizer::{self, PhysicalOptimizerRule};
use datafusion::physical_plan::stream::RecordBatchReceiverStreamBuilder;
use datafusion::physical_plan::{ExecutionPlan, displayable, execute_stream};
use datafusion::prelude::SessionConfig;
use futures::StreamExt;
use futures::stream::{self, BoxStream};

#[cfg(feature = "cluster")]
pub(super) use self::computed::with_inner_plans;
pub(super) use self::computed::{Computation, Computed};
pub(crate) use self::memory::Commons;
pub(super) use self::recursion::Recursion;
use self::rule::rule;
use self::turns::{Size, Turn};
use super::ResultColumn;
use super::clients::Client;
use super::scan::rows_read;
use crate::{Error, Result};

/// A merge holds a few batches of each spill file that it reads, and would otherwise take all memory for them.
const SPILLS_PER_MERGE: usize = 4;

/// What to do with a plan.
#[derive(Debug)]
pub(super) enum Plan {
    Run(LogicalPlan),
    Explain(LogicalPlan),
}

impl Plan {
    pub(super) fn logical(&self) -> &LogicalPlan {
        let (Self::Run(logical) | Self::Explain(logical)) = self;
        logical
    }
}

#[derive(Debug)]
pub(super) struct Runtime {
    state: SessionState,
    task: Arc<TaskContext>,
    memory: Arc<memory::Memory>,
}

impl Runtime {
    pub(super) fn new(client: Arc<Client>) -> Result<Self> {
        let memory = memory::Memory::new(client.clone());
        let environment =
            RuntimeEnvBuilder::new().with_memory_pool(memory.clone()).with_max_spill_merge_fan_in(SPILLS_PER_MERGE);
        let state = SessionStateBuilder::new()
            .with_config(configuration(memory.share_bytes()))
            .with_runtime_env(environment.build_arc()?)
            .with_analyzer_rules(Vec::new())
            .with_optimizer_rules(plain_rules())
            .with_physical_optimizer_rules(physical_rules(client))
            .build();
        Ok(Self { task: state.task_ctx(), state, memory })
    }

    /// The same, with one more rule for finished plans. Those have two streams at least, so that aggregates come in halves.
    #[cfg(feature = "cluster")]
    pub(super) fn ending_with(&self, rule: Arc<dyn PhysicalOptimizerRule + Send + Sync>) -> Self {
        let config = self.state.config().clone();
        let config = config.clone().with_target_partitions(config.target_partitions().max(2));
        let builder = SessionStateBuilder::new_from_existing(self.state.clone()).with_config(config);
        let state = builder.with_physical_optimizer_rule(rule).build();
        Self { task: state.task_ctx(), state, memory: self.memory.clone() }
    }

    #[cfg(feature = "cluster")]
    pub(super) fn run_physical(&self, plan: Arc<dyn ExecutionPlan>) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        Ok(execute_stream(plan, Arc::clone(&self.task))?.map(|batch| batch.map_err(explained)).boxed())
    }

    pub(super) async fn execute(
        &self,
        plan: Plan,
        columns: &[ResultColumn],
    ) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let logical = plan.logical();
        let fields = columns.iter().zip(logical.schema().fields()).map(|(column, field)| {
            let is_printed = *field.data_type() == DataType::Utf8View;
            Field::new(&column.name, if is_printed { DataType::Utf8View } else { column.data_type.arrow_type() }, true)
        });
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let physical = self.in_turn(self::plan(&self.state, logical.clone())).await?;
        if let Plan::Explain(_) = plan {
            let text = displayable(physical.as_ref()).indent(false).to_string();
            let batch = RecordBatch::try_new(schema, vec![Arc::new(StringViewArray::from_iter_values(text.lines()))])?;
            return Ok(stream::iter([Ok(batch)]).boxed());
        }
        let turn = match Size::of(rows_read(physical.as_ref())) {
            Some(size) => self.memory.turn(size).await,
            None => None,
        };
        let batches = execute_stream(physical, Arc::clone(&self.task))?;
        let batches = if matches!(turn, Some(Turn::Large { .. })) { on_workers(batches) } else { batches };
        let named = move |batch: Result<RecordBatch, DataFusionError>| {
            let _held = &turn;
            Ok(RecordBatch::try_new(Arc::clone(&schema), batch.map_err(explained)?.into_parts().1)?)
        };
        Ok(batches.map(named).boxed())
    }

    /// For the steps before a statement runs, each of which takes a thread. A thread keeps some of the memory that it
    /// has used, so there must be few.
    pub(super) async fn in_turn<T>(&self, step: impl Future<Output = T>) -> T {
        let _turn = self.memory.turn(Size::Small).await;
        step.await
    }
}

/// Spares each client's own thread the memory of a large statement.
fn on_workers(mut batches: SendableRecordBatchStream) -> SendableRecordBatchStream {
    let mut builder = RecordBatchReceiverStreamBuilder::new(batches.schema(), 1);
    let sender = builder.tx();
    builder.spawn(async move {
        while let Some(batch) = batches.next().await
            && sender.send(Ok(batch?)).await.is_ok()
        {}
        Ok(())
    });
    builder.build()
}

async fn plan(state: &SessionState, logical: LogicalPlan) -> Result<Arc<dyn ExecutionPlan>, DataFusionError> {
    let is_elaborate = |node: &LogicalPlan| matches!(node, LogicalPlan::Join(_) | LogicalPlan::Aggregate(_));
    let stop =
        |node: &LogicalPlan| Ok(if is_elaborate(node) { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue });
    let optimized = if logical.apply_with_subqueries(stop)? == TreeNodeRecursion::Stop {
        // The order of joins comes of samples, and reading those blocks.
        let state = state.clone();
        let optimize = move || Optimizer::with_rules(elaborate_rules()).optimize(logical, &state, |_, _| {});
        tokio::task::spawn_blocking(optimize).await.map_err(|error| DataFusionError::ExecutionJoin(error.into()))??
    } else {
        state.optimizer().optimize(logical, state, |_, _| {})?
    };
    state.query_planner().create_physical_plan(&optimized, state).await
}

pub(super) fn several_rows() -> Error {
    crate::Code::SubqueryRows.error("a subquery returns more than one row")
}

fn explained(error: DataFusionError) -> Error {
    match error.find_root() {
        DataFusionError::ResourcesExhausted(detail) => memory::exhausted(detail),
        DataFusionError::Execution(detail) if detail.contains("more than one row") => several_rows(),
        _ => error.into(),
    }
}

fn configuration(memory_bytes: usize) -> SessionConfig {
    let mut config = SessionConfig::new().with_create_default_catalog_and_schema(false);
    let options = config.options_mut();
    options.optimizer.max_passes = 1;
    // Scans spread their own work, and one that gives a single stream does so to keep its order.
    options.optimizer.enable_round_robin_repartition = false;
    options.optimizer.repartition_file_scans = false;
    // A plan that exchanges rows by hash can stall for good once memory runs short. Without the exchange, the streams
    // of a scan still aggregate, sort and probe in parallel, and a small query's groups keep the order of their rows.
    options.optimizer.repartition_aggregations = false;
    options.optimizer.repartition_joins = false;
    options.optimizer.repartition_windows = false;
    options.optimizer.enable_dynamic_filter_pushdown = false;
    // Results are all nullable, so it does not matter where the two planners disagree on that.
    options.execution.skip_physical_aggregate_schema_check = true;
    let merge_bytes = &mut options.execution.sort_spill_reservation_bytes;
    *merge_bytes = (memory_bytes / 8 / options.execution.target_partitions).min(*merge_bytes);
    config
}

/// For a plan that neither joins nor groups.
fn plain_rules() -> Vec<Arc<dyn OptimizerRule + Send + Sync>> {
    vec![
        Arc::new(optimizer::push_down_filter::PushDownFilter::new()),
        Arc::new(optimizer::push_down_limit::PushDownLimit::new()),
        Arc::new(optimizer::optimize_projections::OptimizeProjections::new()),
    ]
}

fn elaborate_rules() -> Vec<Arc<dyn OptimizerRule + Send + Sync>> {
    use optimizer::extract_equijoin_predicate::ExtractEquijoinPredicate;
    vec![
        Arc::new(fences::FenceTotals),
        Arc::new(ExtractEquijoinPredicate::new()),
        Arc::new(optimizer::eliminate_outer_join::EliminateOuterJoin::new()),
        Arc::new(optimizer::push_down_filter::PushDownFilter::new()),
        Arc::new(joins::OrderJoins),
        Arc::new(ExtractEquijoinPredicate::new()),
        Arc::new(optimizer::common_subexpr_eliminate::CommonSubexprEliminate::new()),
        Arc::new(optimizer::push_down_limit::PushDownLimit::new()),
        Arc::new(optimizer::optimize_projections::OptimizeProjections::new()),
    ]
}

fn physical_rules(client: Arc<Client>) -> Vec<Arc<dyn PhysicalOptimizerRule + Send + Sync>> {
    use physical_optimizer::output_requirements::OutputRequirements;
    vec![
        rule("concatenate_unions", concatenate::concatenate_unions),
        rule("fence_optional_sides", fences::fence_optional_sides),
        rule("fence_sorts", fences::fence_sorts),
        Arc::new(OutputRequirements::new_add_mode()),
        Arc::new(physical_optimizer::ensure_requirements::EnsureRequirements::new()),
        Arc::new(physical_optimizer::combine_partial_final_agg::CombinePartialFinalAggregate::new()),
        Arc::new(OutputRequirements::new_remove_mode()),
        rule("merge_pairs", pairs::merge_pairs),
        rule("watch", move |plan| watch::watch(plan, &client)),
        Arc::new(physical_optimizer::sanity_checker::SanityCheckPlan::new()),
    ]
}
