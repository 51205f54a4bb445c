//! A bound query block as a plan: its steps, put together in the order in which they act.

use std::mem::take;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{Expr, LogicalPlan, SortExpr};

use super::plan::{self, Slice};
use super::scope::{Named, NaturalOrder, Relation};
use super::select::Select;
use super::subquery::is_correlated;
use super::{Binder, grouping};
use crate::Result;
use crate::sql::expr::{BIGINT, Typed, decimal, keys};

impl Select {
    fn is_grouped(&self) -> bool {
        !self.group_keys.is_empty() || !self.aggregates.is_empty()
    }

    /// Whether each row of the result comes of one row of FROM, whatever the others are.
    pub(super) fn is_row_by_row(&self) -> bool {
        !self.is_grouped() && !self.is_distinct && self.windows.is_empty() && self.slice == Slice::default()
    }

    fn is_filtered_by_outer_row(&self) -> bool {
        self.filter.iter().chain(&self.having).any(Expr::contains_outer)
    }

    /// For a reader to whom the order of the rows means nothing.
    pub(super) fn unordered(mut self) -> Self {
        if self.slice == Slice::default() && self.is_row_by_row() {
            self.from.natural_order = None;
            self.order.clear();
        }
        self
    }

    /// For a view or a derived table, which leaves it to its reader whether rows must be in their natural order.
    pub(super) fn finish_as_table(mut self, binder: &Binder) -> Result<Relation> {
        let is_own = !is_correlated(&self.from.plan) && !self.is_filtered_by_outer_row();
        let is_plain = self.is_row_by_row() && self.order.is_empty() && is_own;
        let is_unjoined = self.attachments.is_empty() && self.filter_attachments.is_empty();
        let Some(natural) = self.from.natural_order.take_if(|_| is_plain && is_unjoined) else {
            return self.finish(binder);
        };
        let (unordered, relation) = (self.from.plan.clone(), self.finish(binder)?);
        let order = |node: LogicalPlan| match node == unordered {
            true => Ok(Transformed::new(natural.plan.clone(), true, TreeNodeRecursion::Jump)),
            false => Ok(Transformed::no(node)),
        };
        let order = NaturalOrder { plan: relation.plan.clone().transform_down(order)?.data, sorted_by: Vec::new() };
        Ok(Relation { natural_order: Some(order), ..relation })
    }

    pub(super) fn finish(mut self, binder: &Binder) -> Result<Relation> {
        self.outputs.iter_mut().for_each(|output| output.value.printed = None);
        self.finish_with_prints(binder)
    }

    /// An output keeps its own way of being printed, unless MySQL would pass it through a temporary table.
    pub(super) fn finish_with_prints(mut self, binder: &Binder) -> Result<Relation> {
        for Named { value, .. } in &mut self.outputs {
            let is_late = self.aggregates.iter().any(|(column, _)| value.expr.column_refs().contains(column));
            let is_stored = self.is_distinct || !self.windows.is_empty() || !self.group_keys.is_empty() && !is_late;
            if is_stored && !decimal::is_variable(value) {
                value.printed = None;
            }
        }
        self.order.iter_mut().for_each(|(key, _)| key.printed = None);
        self.use_natural_order();
        let is_materialized = self.from.is_materialized || !self.is_row_by_row();
        let rows =
            binder.filtered(take(&mut self.from.plan), take(&mut self.filter), take(&mut self.filter_attachments))?;
        let mut plan = binder.attach(rows, take(&mut self.row_attachments))?;
        if self.is_grouped() {
            plan = grouping::group(binder, plan, &mut self)?;
        }
        plan = binder.attach(plan, take(&mut self.attachments))?;
        plan = binder.windows(plan::filter(plan, take(&mut self.having))?, take(&mut self.windows))?;
        if self.is_distinct {
            plan = grouping::distinct(binder, plan, &mut self)?;
        }
        let sort = if self.slice.fetch.is_some() { Binder::sort } else { Binder::sort_packed };
        plan = plan::limit(sort(binder, plan, self.sort_keys()?)?, self.slice);
        let outputs = self.outputs.into_iter().map(|output| (output.name, output.value));
        Ok(Relation { is_materialized, ..binder.project(plan, outputs.collect())? })
    }

    fn use_natural_order(&mut self) {
        let is_plain = !self.is_grouped() && !self.is_distinct;
        let Some(natural) = self.from.natural_order.take().filter(|_| is_plain) else { return };
        let attachments = [&self.filter_attachments, &self.row_attachments, &self.attachments];
        let is_unjoined = attachments.iter().all(|it| it.is_empty()) && self.windows.is_empty();
        // A correlated block is computed for all outer rows at once, where only a sort keeps an order.
        if self.is_filtered_by_outer_row() {
            if self.order.is_empty() && self.slice.fetch.is_some() {
                self.order = natural.sorted_by.into_iter().map(|key| (Typed::column(key, BIGINT), true)).collect();
            }
            return;
        }
        let is_sorted = self.order.len() <= natural.sorted_by.len()
            && self.order.iter().zip(&natural.sorted_by).all(|((key, ascending), own)| *ascending && key.expr == *own);
        if self.order.is_empty() || is_sorted && is_unjoined {
            self.from.plan = natural.plan;
            self.order.clear();
        }
    }

    /// NULL is less than every value.
    fn sort_keys(&self) -> Result<Vec<SortExpr>> {
        let varying = self.order.iter().filter(|(key, _)| key.expr.as_literal().is_none());
        varying.map(|(key, ascending)| Ok(keys::sorting_key(key.clone())?.sort(*ascending, *ascending))).collect()
    }

    /// The expressions that are computed after grouping.
    pub(super) fn late_exprs(&mut self) -> impl Iterator<Item = &mut Expr> {
        let values =
            self.outputs.iter_mut().map(|output| &mut output.value).chain(self.order.iter_mut().map(|(key, _)| key));
        let parameters =
            self.attachments.iter_mut().flat_map(|it| &mut it.parameters).map(|parameter| &mut parameter.value);
        let windows = self.windows.iter_mut().map(|(_, call)| call);
        values
            .flat_map(|value| [&mut value.expr].into_iter().chain(&mut value.printed))
            .chain(&mut self.having)
            .chain(parameters)
            .chain(windows)
    }
}
