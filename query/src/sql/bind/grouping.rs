//! GROUP BY and DISTINCT.

use std::collections::HashSet;

use datafusion::common::Column;
use datafusion::logical_expr::{Expr, LogicalPlan};
use itertools::Itertools;
use rowback_formats::ColumnType;

use super::dependence::Proof;
use super::plan::{register, replace};
use super::select::Select;
use super::{Binder, dependence, plan};
use crate::sql::expr::{Typed, aggregate, keys};
use crate::{Code, Result};

/// Groups the rows, and points the block's later expressions at the groups.
pub(super) fn group(binder: &Binder, mut rows: LogicalPlan, select: &mut Select) -> Result<LogicalPlan> {
    let mut grouping = Grouping { aggregates: std::mem::take(&mut select.aggregates), ..Grouping::default() };
    let is_plain = select.rollup.is_none();
    match select.rollup.take() {
        Some(rollup) => rows = rollup.expand(binder, rows, select, &mut grouping)?,
        None => grouping.add_keys(binder, &select.group_keys, &rows)?,
    }
    let mut loose = grouping.redirect(select, &rows)?;
    if !loose.is_empty() {
        let keys = select.group_keys.iter().filter_map(|key| key.expr.try_as_col());
        let determined = if is_plain { dependence::determined(&rows, keys, Proof::AsMySql) } else { HashSet::new() };
        for column in &select.from.columns {
            if column.value.expr.try_as_col().is_some_and(|own| determined.contains(own) && loose.remove(own)) {
                grouping.add_picked(binder, column.value.expr.clone(), aggregate::representative(&column.value));
            }
        }
        let is_lax = !binder.settings.modes.has("ONLY_FULL_GROUP_BY");
        let is_free = |column: &Column| is_lax || determined.contains(column) || select.any_values.contains(column);
        for column in loose.into_iter().filter(is_free).sorted().map(Expr::Column) {
            grouping.add_picked(binder, column.clone(), aggregate::first(column));
        }
        loose = grouping.redirect(select, &rows)?;
    }
    let code = if select.group_keys.is_empty() { Code::AggregateWithoutGroup } else { Code::NotGrouped };
    match loose.iter().min() {
        None => plan::aggregate(rows, grouping.keys, grouping.aggregates),
        Some(column) => Err(code.error(format!(
            "the column '{}' is in neither GROUP BY nor an aggregate, and is not seen to depend on the grouped columns",
            given_name(column)
        ))),
    }
}

pub(super) fn distinct(binder: &Binder, rows: LogicalPlan, select: &mut Select) -> Result<LogicalPlan> {
    let mut grouping = Grouping::default();
    select.outputs.iter().try_for_each(|output| grouping.add_key(binder, &output.value).map(drop))?;
    let mut loose = grouping.redirect(select, &rows)?;
    if !binder.settings.modes.has("ONLY_FULL_GROUP_BY") {
        for column in loose.into_iter().sorted().map(Expr::Column) {
            grouping.add_picked(binder, column.clone(), aggregate::first(column));
        }
        loose = grouping.redirect(select, &rows)?;
    }
    match loose.iter().min() {
        None => plan::aggregate(rows, grouping.keys, grouping.aggregates),
        Some(column) => Err(Code::OrderNotSelected
            .error(format!("with DISTINCT, ORDER BY can use only what is selected, not '{}'", given_name(column)))),
    }
}

fn given_name(column: &Column) -> &str {
    column.name.rsplit_once('#').map_or(&column.name, |(name, _)| name)
}

#[derive(Default)]
pub(super) struct Grouping {
    keys: Vec<(Column, Expr)>,
    aggregates: Vec<(Column, Expr)>,
    /// Expressions on rows, each with the column that has its value for a group.
    pub replacements: Vec<(Expr, Expr)>,
}

impl Grouping {
    /// Text that the other keys determine is not compared.
    fn add_keys(&mut self, binder: &Binder, keys: &[Typed], rows: &LogicalPlan) -> Result<()> {
        let is_text = |key: &&Typed| matches!(key.data_type, ColumnType::Text { .. });
        let others = keys.iter().filter(|key| !is_text(key)).filter_map(|key| key.expr.try_as_col()).collect_vec();
        let determined = if others.is_empty() {
            HashSet::new()
        } else {
            dependence::determined(rows, others.into_iter(), Proof::Exact)
        };
        for key in keys {
            if is_text(&key) && key.expr.try_as_col().is_some_and(|own| determined.contains(own)) {
                self.add_picked(binder, key.expr.clone(), aggregate::representative(key));
            } else {
                self.add_key(binder, key)?;
            }
        }
        Ok(())
    }

    /// Returns the column that has the value for a group.
    pub(super) fn add_key(&mut self, binder: &Binder, value: &Typed) -> Result<Expr> {
        let key = keys::grouping_key(value.clone())?;
        let is_value_itself = key == value.expr;
        let mut column = register(binder, &mut self.keys, "key", key);
        if value.expr.as_literal().is_none() {
            if !is_value_itself {
                column = register(binder, &mut self.aggregates, "value", aggregate::representative(value));
            }
            self.replacements.push((value.expr.clone(), column.clone()));
        }
        Ok(column)
    }

    /// `pick` is the aggregate that takes one of a group's values.
    fn add_picked(&mut self, binder: &Binder, value: Expr, pick: Expr) {
        let column = register(binder, &mut self.aggregates, "value", pick);
        self.replacements.push((value, column));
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
