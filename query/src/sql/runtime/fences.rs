//! Steps that keep DataFusion from conclusions that would give wrong rows.

use std::sync::Arc;

use datafusion::common::JoinType;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::logical_expr::{Limit, LogicalPlan, lit};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec};
use datafusion::physical_plan::limit::GlobalLimitExec;
use datafusion::physical_plan::sorts::sort::SortExec;

use super::rule::{Step, with_inputs};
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
pub(super) fn fence_optional_sides(plan: Step) -> Result<Step> {
    let fenced = plan.transform_up(|plan| {
        let kind = plan.downcast_ref().map(HashJoinExec::join_type);
        let side = match kind.or_else(|| plan.downcast_ref().map(NestedLoopJoinExec::join_type)) {
            Some(JoinType::Right) => 0,
            Some(JoinType::Left) => 1,
            _ => return Ok(Transformed::no(plan)),
        };
        let mut inputs = Vec::from_iter(plan.children().into_iter().cloned());
        inputs[side] = TapExec::opaque(&inputs[side]);
        with_inputs(plan, inputs).map(Transformed::yes)
    });
    Ok(fenced?.data)
}

/// DataFusion moves a sort beneath a limit, which then keeps other rows. And once a projection has dropped a group's key,
/// it takes the column in that place for unique, and sorts by nothing after it.
pub(super) fn fence_sorts(plan: Step) -> Result<Step> {
    let hide = |step: Step| {
        Ok(if misleads_sorts(&step) { Transformed::yes(TapExec::opaque(&step)) } else { Transformed::no(step) })
    };
    let fenced = plan.transform_down(|step| {
        if step.is::<SortExec>() || step.required_input_ordering().iter().any(Option::is_some) {
            let step = step.map_children(|input| input.transform_up(hide))?;
            Ok(Transformed { tnr: TreeNodeRecursion::Jump, ..step })
        } else {
            Ok(Transformed::no(step))
        }
    });
    Ok(fenced?.data)
}

fn misleads_sorts(step: &Step) -> bool {
    step.is::<GlobalLimitExec>()
        || step.downcast_ref::<AggregateExec>().is_some_and(|it| *it.mode() != AggregateMode::Partial)
}
