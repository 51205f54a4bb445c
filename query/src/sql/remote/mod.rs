//! A statement on a cluster. Workers scan, filter, compute, and do the first half of an aggregate or of a sort under a
//! limit. The client joins what they give, and finishes.

mod functions;
mod task;

use std::fmt;
use std::sync::{Arc, OnceLock};

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::{
    ChildrenPropertiesMode, ExecutionPlan, ExecutionPlanProperties, ReplaceChildrenOptions,
};
use rowback_engine::{Lease, Progress, ScanUnit, Unit};

pub(super) use functions::Recipe;
pub(crate) use task::ScanTask;

use self::functions::Rehearsal;
use super::Session;
use super::request::Request;
use super::scan::{Elsewhere, Keys, Piece, ScanExec, rows_read};
use crate::remote::{IsWanted, Remote};

/// A task is worth sending for one unit, and is not worth losing for more than so many.
const MAX_TASK_UNITS: usize = 16;
/// Each task under way holds one of Tokio's blocking threads.
const MAX_WINDOW: usize = 256;

/// A session's workers, and who hears how their tasks advance.
#[derive(Clone)]
pub(super) struct Cluster {
    remote: Arc<Remote>,
    progress: Arc<dyn Progress + Send>,
}

/// The last rule of one statement's plans.
#[derive(Clone)]
pub(super) struct Distribute {
    remote: Arc<Remote>,
    functions: Arc<Rehearsal>,
    lease: Arc<OnceLock<Option<Lease>>>,
    progress: Arc<dyn Progress + Send>,
}

/// One scan, and what the workers do with its rows.
#[derive(Clone)]
struct Sender {
    statement: Distribute,
    task: ScanTask,
}

impl Session {
    pub(crate) fn with_workers(mut self, remote: Option<Arc<Remote>>, progress: Arc<dyn Progress + Send>) -> Self {
        self.cluster = remote.map(|remote| Cluster { remote, progress });
        self
    }
}

impl Distribute {
    pub(super) fn new(cluster: &Cluster, recipe: Recipe, plan: &LogicalPlan) -> Result<Self> {
        let Cluster { remote, progress } = cluster.clone();
        // Any other request is a part of a job that reports for itself.
        let progress = if matches!(recipe.request, Request::Statement(_)) { progress } else { Arc::new(()) };
        let functions = Arc::new(Rehearsal::new(remote.clone(), recipe, plan)?);
        Ok(Self { functions, remote, lease: Arc::default(), progress })
    }

    /// `None` where no worker could make sense of the node.
    fn send(&self, node: &Arc<dyn ExecutionPlan>) -> Result<Option<Arc<dyn ExecutionPlan>>> {
        let is_partial = node.downcast_ref::<AggregateExec>().is_some_and(|it| *it.mode() == AggregateMode::Partial);
        // One stream has its ties in the order of their keys, and must keep that.
        let is_top =
            node.is::<SortExec>() && node.fetch().is_some() && node.output_partitioning().partition_count() > 1;
        let rows = if is_partial || is_top { node.children()[0] } else { node };
        let Some((scan, task)) =
            scan_beneath(rows).and_then(|scan| Some((scan, ScanTask::of(node, scan, &self.functions)?)))
        else {
            return Ok(None);
        };
        let sender = Arc::new(Sender { statement: self.clone(), task });
        // The best of each task are sorted again, so they need claim no order.
        let Some(sent) = scan.sent(sender, if is_top { rows } else { node }, node)? else { return Ok(None) };
        let options = ReplaceChildrenOptions::new(ChildrenPropertiesMode::Recompute);
        Ok(Some(if is_top { node.clone().replace_children(vec![sent], options)? } else { sent }))
    }
}

/// Through the steps that look at one row at a time.
fn scan_beneath(node: &Arc<dyn ExecutionPlan>) -> Option<&ScanExec> {
    match node.is::<ProjectionExec>() || (node.is::<FilterExec>() && node.fetch().is_none()) {
        true => scan_beneath(node.children()[0]),
        false => node.downcast_ref(),
    }
}

impl PhysicalOptimizerRule for Distribute {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        let mut rows = 0;
        let send = |node| match self.send(&node)? {
            Some(sent) => {
                rows += rows_read(sent.as_ref()) as u64;
                Ok(Transformed::new(sent, true, TreeNodeRecursion::Jump))
            }
            None => Ok(Transformed::no(node)),
        };
        let plan = plan.transform_down(send)?.data;
        if rows > 0 {
            self.progress.begin("querying", rows, Unit::Rows);
        }
        Ok(plan)
    }

    fn name(&self) -> &str {
        "distribute"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

impl Elsewhere for Sender {
    fn window(&self) -> usize {
        self.statement.remote.slots().min(MAX_WINDOW)
    }

    fn pieces(&self, units: Vec<ScanUnit>, keys: &Keys) -> Vec<Piece> {
        let (task_units, is_long) =
            ((units.len() / (2 * self.window())).clamp(1, MAX_TASK_UNITS), units.len() > self.window());
        let sender = Arc::new(Self { task: self.task.with_keys(keys), ..self.clone() });
        let piece = |units: &[ScanUnit]| {
            let (sender, units, rows) =
                (sender.clone(), units.to_vec(), units.iter().map(ScanUnit::estimated_rows).sum());
            let read = move |is_wanted: IsWanted| {
                let Distribute { remote, lease, progress, .. } = &sender.statement;
                if is_long {
                    lease.get_or_init(|| remote.here.archive.lease().ok());
                }
                sender.task.delegate(&units, remote, is_wanted).inspect(|_| progress.advance(rows as u64))
            };
            Piece { rows, read: Arc::new(read) }
        };
        units.chunks(task_units).map(piece).collect()
    }
}

impl fmt::Debug for Distribute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.remote.fmt(f)
    }
}
