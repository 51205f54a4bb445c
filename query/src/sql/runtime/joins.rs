//! The order of joins, and the side of each that is held in memory: its left.

use std::sync::Arc;

use datafusion::common::NullEquality;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::utils::split_conjunction_owned;
use datafusion::logical_expr::{Expr, Join, JoinConstraint, JoinType, LogicalPlan, Operator, Projection};
use datafusion::optimizer::{OptimizerConfig, OptimizerRule};
use itertools::Itertools;

use super::estimate::{Estimate, sides_of_equality};
use crate::sql::expr::logic;

#[derive(Debug)]
pub(super) struct OrderJoins;

impl OptimizerRule for OrderJoins {
    fn name(&self) -> &str {
        "order_joins"
    }

    fn rewrite(&self, plan: LogicalPlan, _: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        arrange_joins(plan)
    }
}

struct Part {
    plan: LogicalPlan,
    estimate: Estimate,
}

/// Nothing above the topmost join needs an estimate.
#[recursive::recursive]
fn arrange_joins(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    match plan {
        LogicalPlan::Join(_) => Ok(Transformed::yes(arrange(plan)?.plan)),
        _ => plan.map_subqueries(arrange_joins)?.transform_data(|plan| plan.map_children(arrange_joins)),
    }
}

#[recursive::recursive]
fn arrange(plan: LogicalPlan) -> Result<Part> {
    let plan = plan.map_subqueries(arrange_joins)?.data;
    let LogicalPlan::Join(join) = plan else {
        let mut inputs = Vec::new();
        let arranged = plan.map_children(|input| {
            let Part { plan, estimate } = arrange(input)?;
            inputs.push(estimate);
            Ok(Transformed::yes(plan))
        })?;
        return Ok(Part { estimate: Estimate::of(&arranged.data, inputs)?, plan: arranged.data });
    };
    let columns = join.schema.columns().into_iter().map(Expr::Column).collect();
    let Part { plan, estimate } = if join.join_type == JoinType::Inner {
        let (mut parts, mut conditions) = (Vec::new(), Vec::new());
        flatten(LogicalPlan::Join(join), &mut parts, &mut conditions)?;
        join_greedily(parts, conditions)?
    } else {
        choose_side(join)?
    };
    Ok(Part { plan: LogicalPlan::Projection(Projection::try_new(columns, Arc::new(plan))?), estimate })
}

fn conditions_of(join: &Join) -> Vec<Expr> {
    let equal = |(left, right): &(Expr, Expr)| match join.null_equality {
        NullEquality::NullEqualsNothing => left.clone().eq(right.clone()),
        NullEquality::NullEqualsNull => logic::binary(left.clone(), Operator::IsNotDistinctFrom, right.clone()),
    };
    join.on.iter().map(equal).chain(join.filter.clone().into_iter().flat_map(split_conjunction_owned)).collect()
}

fn flatten(plan: LogicalPlan, parts: &mut Vec<Part>, conditions: &mut Vec<Expr>) -> Result<()> {
    match plan {
        LogicalPlan::Join(join) if join.join_type == JoinType::Inner => {
            conditions.extend(conditions_of(&join));
            flatten(Arc::unwrap_or_clone(join.left), parts, conditions)?;
            flatten(Arc::unwrap_or_clone(join.right), parts, conditions)
        }
        other => arrange(other).map(|part| parts.push(part)),
    }
}

/// Joins the two parts that give the fewest rows, until one is left. Equalities come before other conditions.
fn join_greedily(mut parts: Vec<Part>, mut conditions: Vec<Expr>) -> Result<Part> {
    let settled = Estimate::settle_values(parts.iter().map(|part| &part.estimate), &conditions);
    while parts.len() > 1 {
        let reads =
            |part: &Part, expr: &Expr| expr.column_refs().into_iter().any(|it| part.plan.schema().has_column(it));
        let read_by = |condition| parts.iter().positions(|part| reads(part, condition)).collect_tuple::<(_, _)>();
        let linking = conditions.iter().filter_map(|condition| Some((read_by(condition)?, condition))).into_group_map();
        let cost = |pair @ (first, second): (usize, usize)| {
            let own = linking.get(&pair).map_or(&[][..], Vec::as_slice);
            let is_hashed = own.iter().any(|condition| sides_of_equality(condition).is_some());
            (!is_hashed, parts[first].estimate.pairs(&parts[second].estimate, own, &settled), pair)
        };
        let costs = (0..parts.len()).tuple_combinations().map(cost);
        let Some((_, rows, (first, second))) = costs.min_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1))) else {
            break;
        };
        let mut pair = [parts.remove(second), parts.remove(first)];
        pair.sort_by(|left, right| left.estimate.rows.total_cmp(&right.estimate.rows));
        let is_ready = |condition: &mut Expr| parts.iter().all(|other| !reads(other, condition));
        let ready = conditions.extract_if(.., is_ready).collect();
        parts.insert(first, inner_join(pair, ready, rows)?);
    }
    Ok(parts.remove(0))
}

fn inner_join([left, right]: [Part; 2], conditions: Vec<Expr>, rows: f64) -> Result<Part> {
    let filter = (!conditions.is_empty()).then(|| logic::all(conditions));
    let (kind, nulls) = (JoinType::Inner, NullEquality::NullEqualsNothing);
    let join =
        Join::try_new(left.plan.into(), right.plan.into(), Vec::new(), filter, kind, JoinConstraint::On, nulls, false)?;
    Ok(Part { plan: LogicalPlan::Join(join), estimate: left.estimate.joined(kind, right.estimate, rows) })
}

fn choose_side(join: Join) -> Result<Part> {
    let conditions = conditions_of(&join);
    let Join { left, right, mut on, filter, join_type: mut kind, null_equality, .. } = join;
    let (mut left, mut right) = (arrange(Arc::unwrap_or_clone(left))?, arrange(Arc::unwrap_or_clone(right))?);
    let settled = Estimate::settle_values([&left.estimate, &right.estimate].into_iter(), &conditions);
    let pairs = left.estimate.pairs(&right.estimate, &conditions.iter().collect_vec(), &settled);
    if right.estimate.rows < left.estimate.rows {
        (left, right, kind) = (right, left, kind.swap());
        on.iter_mut().for_each(|(left, right)| std::mem::swap(left, right));
    }
    let join =
        Join::try_new(left.plan.into(), right.plan.into(), on, filter, kind, JoinConstraint::On, null_equality, false)?;
    Ok(Part { plan: LogicalPlan::Join(join), estimate: left.estimate.joined(kind, right.estimate, pairs) })
}
