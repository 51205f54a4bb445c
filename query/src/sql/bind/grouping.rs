//! GROUP BY and DISTINCT.

use std::collections::HashSet;

use datafusion::common::Column;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{Expr, LogicalPlan};
use itertools::Itertools;

use super::expression::Parts;
use super::select::Select;
use super::{Binder, dependence, plan};
use crate::Result;
use crate::sql::expr::{Typed, aggregate, keys};
use crate::sql::refusal::invalid;

/// Groups the rows, and points the block's later expressions at the groups.
pub(super) fn group(binder: &Binder, rows: LogicalPlan, select: &mut Select) -> Result<LogicalPlan> {
    let mut grouping = Grouping { aggregates: std::mem::take(&mut select.aggregates), ..Grouping::default() };
    select.group_keys.iter().try_for_each(|key| grouping.add_key(binder, key))?;
    let mut loose = grouping.redirect(select, &rows)?;
    if !loose.is_empty() && !select.group_keys.is_empty() {
        let determined =
            dependence::determined(&rows, select.group_keys.iter().filter_map(|key| key.expr.try_as_col()));
        for column in &select.from.columns {
            if column.value.expr.try_as_col().is_some_and(|own| determined.contains(own) && loose.remove(own)) {
                grouping.add_determined(binder, &column.value);
            }
        }
        loose = grouping.redirect(select, &rows)?;
    }
    match loose.iter().min() {
        None => plan::aggregate(rows, grouping.keys, grouping.aggregates),
        Some(column) => Err(invalid(format!(
            "the column '{}' is in neither GROUP BY nor an aggregate, and is not seen to depend on the grouped columns",
            given_name(column)
        ))),
    }
}

pub(super) fn distinct(binder: &Binder, rows: LogicalPlan, select: &mut Select) -> Result<LogicalPlan> {
    let mut grouping = Grouping::default();
    select.outputs.iter().try_for_each(|output| grouping.add_key(binder, &output.value))?;
    match grouping.redirect(select, &rows)?.iter().min() {
        None => plan::aggregate(rows, grouping.keys, grouping.aggregates),
        Some(column) => {
            Err(invalid(format!("with DISTINCT, ORDER BY can use only what is selected, not '{}'", given_name(column))))
        }
    }
}

fn given_name(column: &Column) -> &str {
    column.name.rsplit_once('#').map_or(&column.name, |(name, _)| name)
}

#[derive(Default)]
struct Grouping {
    keys: Vec<(Column, Expr)>,
    aggregates: Vec<(Column, Expr)>,
    /// Expressions on rows, each with the column that has its value for a group.
    replacements: Vec<(Expr, Expr)>,
}

impl Grouping {
    fn add_key(&mut self, binder: &Binder, value: &Typed) -> Result<()> {
        let key = keys::grouping_key(value.clone())?;
        let is_value_itself = key == value.expr;
        let mut column = register(binder, &mut self.keys, "key", key);
        if value.expr.as_literal().is_none() {
            if !is_value_itself {
                column = register(binder, &mut self.aggregates, "value", aggregate::representative(value));
            }
            self.replacements.push((value.expr.clone(), column));
        }
        Ok(())
    }

    /// A column that the keys determine has one value in each group.
    fn add_determined(&mut self, binder: &Binder, value: &Typed) {
        let column = register(binder, &mut self.aggregates, "value", aggregate::representative(value));
        self.replacements.push((value.expr.clone(), column));
    }

    /// Returns the columns of `rows` that the block's later expressions still read.
    fn redirect(&self, select: &mut Select, rows: &LogicalPlan) -> Result<HashSet<Column>> {
        let mut loose = HashSet::new();
        for expr in select.late_exprs() {
            *expr = replace(std::mem::take(expr), &self.replacements)?;
            loose.extend(expr.column_refs().into_iter().filter(|column| rows.schema().has_column(column)).cloned());
        }
        Ok(loose)
    }
}

/// The column for an expression, which is added unless it is there already.
pub(super) fn register(binder: &Binder, known: &mut Vec<(Column, Expr)>, hint: &str, expr: Expr) -> Expr {
    let position = known.iter().position(|(_, other)| *other == expr).unwrap_or_else(|| {
        known.push((binder.fresh_column(hint), expr));
        known.len() - 1
    });
    Expr::Column(known[position].0.clone())
}

pub(super) fn replace(expr: Expr, replacements: &[(Expr, Expr)]) -> Result<Expr> {
    let replaced = expr.transform_down(|part| {
        Ok(match replacements.iter().find(|(old, _)| *old == part) {
            Some((_, new)) => Transformed::new(new.clone(), true, TreeNodeRecursion::Jump),
            None => Transformed::no(part),
        })
    });
    Ok(replaced?.data)
}

/// The block's aggregates. MySQL sums up groups in a temporary table, which drops a quotient's hidden digits, unless an
/// index or a DISTINCT aggregate brings it the rows group by group.
pub(super) fn settle_rounding(parts: &Parts, from: &LogicalPlan) -> Result<Vec<(Column, Expr)>> {
    let is_distinct = |(_, call): &(_, Expr)| matches!(call, Expr::AggregateFunction(call) if call.params.distinct);
    let is_streamed = !parts.roundings.is_empty()
        && (parts.aggregates.iter().any(is_distinct)
            || dependence::is_index_prefix(from, &parts.group_keys.iter().map(|key| &key.expr).collect_vec()));
    let undone = if is_streamed { &parts.roundings[..] } else { &[] };
    parts.aggregates.iter().map(|(column, call)| Ok((column.clone(), replace(call.clone(), undone)?))).collect()
}
