//! What is added to a finished plan: joins hand their keys to scans and can be stopped, and windows answer for their
//! memory.

use std::sync::Arc;
use std::task::Poll;

use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{JoinType, NullEquality};
use datafusion::error::Result;
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::{CastExpr, Column};
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::{CrossJoinExec, HashJoinExec, NestedLoopJoinExec, PartitionMode};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::windows::WindowAggExec;
use futures::{StreamExt, ready, stream};

use super::rule::{Step, with_inputs};
use super::stops::stoppable;
use super::tap::{Batches, TapExec};
use crate::sql::clients::Client;
use crate::sql::scan::{KeyCollector, PassedKeys, ScanExec};

pub(super) fn watch(plan: Step, client: &Client) -> Result<Step> {
    let watched = plan.transform_up(|plan| {
        let inputs = match (plan.downcast_ref(), plan.downcast_ref::<WindowAggExec>()) {
            (Some(join), _) => pass_keys(join),
            (_, Some(window)) => Some(vec![charged(window.input())]),
            _ => None,
        };
        let Some(inputs) = inputs else { return Ok(Transformed::no(plan)) };
        with_inputs(plan, inputs).map(Transformed::yes)
    });
    // A plan that is made after the session's last statement has ended is not that one's.
    let interrupt = Some(client.interrupt()).filter(|it| it.check().is_ok()).unwrap_or_default();
    let watched = watched?.data.transform_up(|plan| {
        if is_join(&plan) { stoppable(plan, &interrupt).map(Transformed::yes) } else { Ok(Transformed::no(plan)) }
    });
    Ok(watched?.data)
}

fn is_join(plan: &Step) -> bool {
    plan.is::<HashJoinExec>() || plan.is::<NestedLoopJoinExec>() || plan.is::<CrossJoinExec>()
}

/// A window holds all of its input, and then a copy of it in one piece.
fn charged(input: &Step) -> Step {
    TapExec::on(input, "ChargeMemory", |batches, task| {
        let memory = MemoryConsumer::new("a window function").register(task.memory_pool());
        let charge = move |batch: RecordBatch| {
            let bytes = batch.columns().iter().map(|column| {
                let texts = column.as_string_view_opt().map(|texts| texts.total_buffer_bytes_used());
                let strings = texts.or_else(|| Some(column.as_binary_view_opt()?.total_buffer_bytes_used()));
                column.to_data().get_slice_memory_size().map(|bytes| bytes + strings.unwrap_or(0))
            });
            memory.try_grow(2 * bytes.sum::<Result<usize, _>>()?).map(|()| batch)
        };
        batches.map(move |batch| batch.and_then(&charge)).boxed()
    })
}

/// New inputs for a join that has no use for right rows without a match: the right one waits for the keys of the left.
fn pass_keys(join: &HashJoinExec) -> Option<Vec<Step>> {
    use JoinType::{Inner, Left, LeftAnti, LeftMark, LeftSemi, RightSemi};
    let is_eligible = matches!(join.join_type(), Inner | Left | LeftSemi | LeftAnti | LeftMark | RightSemi)
        && *join.partition_mode() == PartitionMode::CollectLeft;
    let (mut left, null_matches) = (None, join.null_equality() == NullEquality::NullEqualsNull);
    for (key, probed) in join.on().iter().filter(|_| is_eligible) {
        let Some(keys) = integer_column(probed).and_then(|column| reach_scan(join.right(), column)) else { continue };
        let key = Arc::clone(key);
        let collect =
            move |batches, _: &_| collecting(batches, Arc::clone(&key), KeyCollector::new(&keys, null_matches));
        left = Some(TapExec::on(left.as_ref().unwrap_or(join.left()), "PassKeys", collect));
    }
    Some(vec![left?, TapExec::on(join.right(), "AwaitKeys", |batches, _| batches)])
}

fn collecting(mut batches: Batches, key: Arc<dyn PhysicalExpr>, mut collector: KeyCollector) -> Batches {
    let poll = move |context: &mut std::task::Context| {
        let batch = ready!(batches.poll_next_unpin(context));
        match &batch {
            Some(Ok(batch)) => {
                collector.add(key.evaluate(batch).and_then(|keys| keys.into_array(batch.num_rows())).ok())
            }
            Some(Err(_)) => collector.add(None),
            None => collector.finish(),
        }
        Poll::Ready(batch)
    };
    stream::poll_fn(poll).boxed()
}

/// The name of a column, also where it is widened to meet another integer.
fn integer_column(expr: &Arc<dyn PhysicalExpr>) -> Option<&str> {
    match expr.downcast_ref::<CastExpr>() {
        Some(cast) if cast.cast_type().is_integer() => integer_column(cast.expr()),
        _ => expr.downcast_ref::<Column>().map(Column::name),
    }
}

/// Follows a column down to its scan, through steps in which rows with other values of it make no difference. Beneath
/// an outer join their lack may make NULLs, which match nothing either.
fn reach_scan(plan: &Step, column: &str) -> Option<PassedKeys> {
    if let Some(scan) = plan.downcast_ref::<ScanExec>() {
        return scan.expect_keys(column);
    }
    let column = if let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
        integer_column(&projection.expr().iter().find(|it| it.alias == column)?.expr)?
    } else if let Some(groups) = plan.downcast_ref::<AggregateExec>() {
        integer_column(&groups.group_expr().expr().iter().find(|(_, name)| name == column)?.0)?
    } else {
        let is_plain = plan.is::<FilterExec>() || plan.is::<CoalescePartitionsExec>() || plan.is::<TapExec>();
        Some(column).filter(|_| (is_join(plan) || is_plain) && plan.fetch().is_none())?
    };
    // A subquery may hold a copy of the outer rows, under the same names.
    let holders = plan.children().into_iter().filter(|input| input.schema().index_of(column).is_ok());
    reach_scan(itertools::Itertools::exactly_one(holders).ok()?, column)
}
