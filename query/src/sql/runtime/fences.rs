//! Steps that keep DataFusion from conclusions that would give wrong rows, or none.

use std::sync::Arc;

use datafusion::common::JoinType;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::{Limit, LogicalPlan, lit};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::ensure_requirements::EnsureRequirements;
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec};
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};
use datafusion::physical_plan::{ChildrenPropertiesMode, ExecutionPlan, ReplaceChildrenOptions};

use super::tap::TapExec;

/// An aggregate without groups gives a row even for no input, so no filter may move beneath it. DataFusion moves one
/// that reads no column, but none past a limit.
#[derive(Debug)]
pub(super) struct FenceTotals;

impl OptimizerRule for FenceTotals {
    fn name(&self) -> &str {
        "fence_totals"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::BottomUp)
    }

    fn rewrite(&self, plan: LogicalPlan, _: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        if !matches!(&plan, LogicalPlan::Aggregate(total) if total.group_expr.is_empty()) {
            return Ok(Transformed::no(plan));
        }
        let fetch = Some(Box::new(lit(1i64)));
        Ok(Transformed::yes(LogicalPlan::Limit(Limit { skip: None, fetch, input: Arc::new(plan) })))
    }
}

/// A column that has one value on the optional side of a join has NULL too after it. DataFusion goes on taking it for a
/// constant, and would neither sort nor group by it.
#[derive(Debug)]
pub(super) struct FenceOptionalSides;

impl PhysicalOptimizerRule for FenceOptionalSides {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        let fenced = plan.transform_up(|plan| {
            let kind = plan.downcast_ref().map(HashJoinExec::join_type);
            let side = match kind.or_else(|| plan.downcast_ref().map(NestedLoopJoinExec::join_type)) {
                Some(JoinType::Right) => 0,
                Some(JoinType::Left) => 1,
                _ => return Ok(Transformed::no(plan)),
            };
            fence(plan, side)
        });
        Ok(fenced?.data)
    }

    fn name(&self) -> &str {
        "fence_optional_sides"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// DataFusion may leave out a window's sort for a reason that the window does not see when it runs. Such a plan is made
/// again, with nothing known of the windows' inputs.
#[derive(Debug)]
pub(super) struct SortAsRequired;

impl PhysicalOptimizerRule for SortAsRequired {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, options: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        let sorted = EnsureRequirements::new().optimize(Arc::clone(&plan), options)?;
        if !sorted.exists(|step| Ok(finds_partitions(step) == Some(false)))? {
            return Ok(sorted);
        }
        let fenced = plan.transform_up(|step| match finds_partitions(&step) {
            Some(_) => fence(step, 0),
            None => Ok(Transformed::no(step)),
        });
        EnsureRequirements::new().optimize(fenced?.data, options)
    }

    fn name(&self) -> &str {
        "sort_as_required"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// Whether a window knows its input to be in the order of its partitions. `None` for any other step.
fn finds_partitions(step: &Arc<dyn ExecutionPlan>) -> Option<bool> {
    let keys = step.downcast_ref().map(WindowAggExec::partition_by_sort_keys);
    keys.or_else(|| step.downcast_ref().map(BoundedWindowAggExec::partition_by_sort_keys)).map(|keys| keys.is_ok())
}

/// Hides from a step what is known of one of its inputs.
fn fence(step: Arc<dyn ExecutionPlan>, side: usize) -> Result<Transformed<Arc<dyn ExecutionPlan>>> {
    let mut inputs = Vec::from_iter(step.children().into_iter().cloned());
    inputs[side] = TapExec::opaque(&inputs[side]);
    step.replace_children(inputs, ReplaceChildrenOptions::new(ChildrenPropertiesMode::Recompute)).map(Transformed::yes)
}
