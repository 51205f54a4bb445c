//! The large joins of `diff()` and `changes()`, as merges. A hash join would hold all old rows, and sorts can spill.

use std::sync::Arc;

use datafusion::arrow::compute::SortOptions;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::JoinType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::physical_expr::expressions::{Column, cast};
use datafusion::physical_expr::{LexOrdering, PhysicalExprRef, PhysicalSortExpr};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::joins::{HashJoinExec, SortMergeJoinExec};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::sorts::sort::SortExec;

use super::rule::Step;
use super::tap::TapExec;
use crate::sql::scan::rows_read;

/// About what two sorts hold while they merge their spills.
const MERGE_ROWS: usize = 128 << 10;

/// It must follow the rule that meets requirements, which would exchange a merge's rows by hash.
pub(super) fn merge_pairs(plan: Step) -> Result<Step> {
    let merged = plan.transform_up(|plan| match plan.downcast_ref::<HashJoinExec>() {
        Some(join) if is_better_merged(join) => merge(join).map(Transformed::yes),
        _ => Ok(Transformed::no(plan)),
    });
    Ok(merged?.data)
}

/// A sort puts -0 before 0, and a merge takes them for equal, so it would lose its place among such keys.
fn is_better_merged(join: &HashJoinExec) -> bool {
    let schema = join.left().schema();
    let is_exact = |key: &PhysicalExprRef| key.data_type(&schema).is_ok_and(|data_type| !data_type.is_floating());
    *join.join_type() == JoinType::Full
        && rows_read(join.left().as_ref()) > MERGE_ROWS
        && join.on().iter().all(|(key, _)| is_exact(key))
}

fn merge(join: &HashJoinExec) -> Result<Step> {
    let (keys, filter) = (join.on().to_vec(), join.filter().cloned());
    let (left_keys, right_keys) = keys.iter().cloned().unzip();
    let (left, right) = (sorted(join.left(), left_keys)?, sorted(join.right(), right_keys)?);
    let orders = vec![SortOptions::default(); keys.len()];
    let merged = SortMergeJoinExec::try_new(left, right, keys, filter, JoinType::Full, orders, join.null_equality())?;
    let (schema, merged) = (join.schema(), TapExec::opaque(&(Arc::new(merged) as _)));
    recast(merged, |position, _| schema.field(position).data_type().clone())
}

/// Strings are packed: as views, each sorted batch would be charged for all the buffers that its rows came from.
fn sorted(input: &Step, keys: Vec<PhysicalExprRef>) -> Result<Step> {
    let packed = recast(input.clone(), |_, data_type| match data_type {
        DataType::Utf8View => DataType::LargeUtf8,
        DataType::BinaryView => DataType::LargeBinary,
        other => other.clone(),
    })?;
    let rows = Arc::new(CoalescePartitionsExec::new(TapExec::opaque(&packed)));
    Ok(match LexOrdering::new(keys.into_iter().map(PhysicalSortExpr::new_default)) {
        Some(order) => Arc::new(SortExec::new(order, rows)),
        None => rows,
    })
}

fn recast(input: Step, type_at: impl Fn(usize, &DataType) -> DataType) -> Result<Step> {
    let schema = input.schema();
    let columns = schema.fields().iter().enumerate().map(|(position, field)| {
        let column = Arc::new(Column::new(field.name(), position));
        Ok((cast(column, &schema, type_at(position, field.data_type()))?, field.name().clone()))
    });
    Ok(Arc::new(ProjectionExec::try_new(columns.collect::<Result<Vec<_>>>()?, input)?))
}
