//! Where MySQL drops a quotient's hidden digits, by passing an aggregate's argument or result through a temporary table.

use datafusion::logical_expr::Expr;
use itertools::Itertools;

use super::dependence::{Proof, constant_columns, is_index_prefix};
use super::plan::replace;
use super::select::Select;
use crate::Result;

/// A value that was bound as a temporary table would have it.
pub(super) struct Rounding {
    pub stage: Stage,
    pub rounded: Expr,
    pub exact: Expr,
}

/// What the temporary table holds of an aggregate.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    Argument,
    Result,
}

/// Takes back the roundings that MySQL would not make. It sums up groups in a temporary table, unless an index, a ROLLUP
/// or the kind of an aggregate brings it the rows group by group. Finished groups go into one for a window, and to be
/// sorted if they came that way.
pub(super) fn settle(mut select: Select, roundings: &[Rounding], is_streamed: bool) -> Result<Select> {
    if roundings.is_empty() {
        return Ok(select);
    }
    let constant = select.filter.iter().flat_map(|it| constant_columns(it, Proof::AsMySql)).collect_vec();
    let varies = |key: &&Expr| select.rollup.is_some() || key.try_as_col().is_none_or(|own| !constant.contains(&own));
    let keys = select.group_keys.iter().map(|key| &key.expr).filter(varies).collect_vec();
    let order = select.order.iter().map(|(key, _)| &key.expr).filter(varies).collect_vec();
    let is_streamed = is_streamed || keys.is_empty() || is_index_prefix(&select.from.plan, &keys);
    let is_in_order = order.is_empty() || select.rollup.is_none() && keys.starts_with(&order);
    let is_sorted = is_streamed && !keys.is_empty() && !is_in_order && !select.is_distinct;
    let has_window = !keys.is_empty() && !select.windows.is_empty();
    let undoing = |stage| {
        let chosen = roundings.iter().filter(|it| it.stage == stage);
        chosen.map(|it| (it.rounded.clone(), it.exact.clone())).collect_vec()
    };
    let undo = |expr: &mut Expr, undone: &[_]| replace(std::mem::take(expr), undone).map(|exact| *expr = exact);
    let (arguments, results) = (undoing(Stage::Argument), undoing(Stage::Result));
    if is_streamed {
        select.aggregates.iter_mut().try_for_each(|(_, call)| undo(call, &arguments))?;
    }
    if !is_sorted && !has_window {
        select.late_exprs().try_for_each(|expr| undo(expr, &results))?;
    } else if has_window || select.rollup.is_some() {
        // HAVING then comes before the table.
        select.having.iter_mut().try_for_each(|condition| undo(condition, &results))?;
    }
    Ok(select)
}
