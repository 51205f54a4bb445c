//! One query block: its clauses bound first, then put together in the order in which they act.

use datafusion::common::Column;
use datafusion::logical_expr::utils::split_conjunction_owned;
use datafusion::logical_expr::{Expr, LogicalPlan, SortExpr};
use itertools::Itertools;

use super::expression::{Block, Clause, Parts, excerpt};
use super::plan::{self, Window};
use super::scope::{Named, Outside, Relation, Scope, find};
use super::subquery::{Attachment, attach};
use super::{Binder, grouping};
use crate::Result;
use crate::sql::expr::Typed;
use crate::sql::expr::keys;
use crate::sql::refusal::{invalid, refuse_any, unsupported};
use crate::sql::syntax::ast::{self, GroupByExpr, SelectItem, SelectItemQualifiedWildcardKind};
use crate::sql::syntax::name_parts;

/// A bound block. Its expressions read the columns of `from`, of the attachments and of the aggregates.
pub(super) struct Select {
    pub from: Relation,
    pub filter: Vec<Expr>,
    /// The conditions of WHERE that read an outer query's columns.
    pub correlation: Vec<Expr>,
    /// The subqueries that are needed before grouping, and after it.
    pub row_attachments: Vec<Attachment>,
    pub attachments: Vec<Attachment>,
    pub group_keys: Vec<Typed>,
    pub aggregates: Vec<(Column, Expr)>,
    pub having: Vec<Expr>,
    pub outputs: Vec<Named>,
    pub is_distinct: bool,
    /// With whether each is ascending.
    pub order: Vec<(Typed, bool)>,
    pub window: Window,
}

impl Binder {
    pub(super) fn select(&self, select: &ast::Select, order: &[ast::OrderByExpr], outside: Outside) -> Result<Select> {
        let group_by = check_clauses(select)?;
        let from = self.from(&select.from, outside)?;
        self.note_aliases(&from);
        let scope = Scope { columns: &from.columns, outside };
        let mut block = Block::new(self, &scope, Clause::Where);
        let filter = select.selection.as_ref().map_or(Ok(Vec::new()), |condition| block.conjuncts(condition))?;
        block.has_group_by = !group_by.is_empty();
        block.bind_outputs(select)?;
        block.bind_group_keys(group_by)?;
        block.clause = Clause::Having;
        let having = select.having.as_ref().map_or(Ok(Vec::new()), |condition| block.conjuncts(condition))?;
        let order = block.bind_order(order)?;
        let parts = block.parts;
        let is_distinct = matches!(select.distinct, Some(ast::Distinct::Distinct));
        Ok(Select { having, is_distinct, order, ..Select::new(from, parts, filter)? })
    }

    /// `SELECT * FROM from WHERE conditions`
    pub(super) fn select_all(&self, from: Relation, conditions: &[ast::Expr]) -> Result<Select> {
        let scope = Scope { columns: &from.columns, outside: Outside::default() };
        let mut block = Block::new(self, &scope, Clause::Where);
        let filter = conditions.iter().map(|condition| block.conjuncts(condition)).flatten_ok().try_collect()?;
        block.expand_star(&[])?;
        let parts = block.parts;
        Select::new(from, parts, filter)
    }

    /// `SELECT * FROM from ORDER BY order`
    pub(super) fn ordered(&self, from: Relation, order: &[ast::OrderByExpr], outside: Outside) -> Result<Select> {
        let scope = Scope { columns: &from.columns, outside };
        let mut block = Block::new(self, &scope, Clause::Select);
        block.expand_star(&[])?;
        let order = block.bind_order(order)?;
        let parts = block.parts;
        Ok(Select { order, ..Select::new(from, parts, Vec::new())? })
    }
}

/// Refuses what would otherwise go unheeded, and returns the GROUP BY.
fn check_clauses(select: &ast::Select) -> Result<&[ast::Expr]> {
    let is_foreign = matches!(select.distinct, Some(ast::Distinct::On(_)))
        || select.top.is_some()
        || select.exclude.is_some()
        || select.prewhere.is_some()
        || select.qualify.is_some()
        || select.value_table_mode.is_some()
        || select.flavor != ast::SelectFlavor::Standard
        || !(select.lateral_views.is_empty() && select.connect_by.is_empty() && select.cluster_by.is_empty())
        || !(select.distribute_by.is_empty() && select.sort_by.is_empty());
    refuse_any(&[
        (select.into.is_some(), "SELECT INTO, like anything else that writes,"),
        (!select.named_window.is_empty(), "WINDOW"),
        (is_foreign, "a clause that MySQL does not have"),
    ])?;
    match &select.group_by {
        GroupByExpr::Expressions(keys, modifiers) if modifiers.is_empty() => Ok(keys),
        other => Err(unsupported(excerpt(other))),
    }
}

impl Block<'_> {
    fn bind_outputs(&mut self, select: &ast::Select) -> Result<()> {
        self.clause = Clause::Select;
        for (position, item) in select.projection.iter().enumerate() {
            let (name, expr) = match item {
                SelectItem::ExprWithAlias { expr, alias } => (alias.value.clone(), expr),
                SelectItem::UnnamedExpr(expr) => {
                    (heading(expr, self.binder.annotations.item_texts.get(select, position)), expr)
                }
                SelectItem::Wildcard(options) if options.to_string().is_empty() => {
                    self.expand_star(&[])?;
                    continue;
                }
                SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(table), options)
                    if options.to_string().is_empty() =>
                {
                    self.expand_star(&name_parts(table))?;
                    continue;
                }
                _ => return Err(unsupported(excerpt(item))),
            };
            let value = self.value(expr)?;
            self.parts.outputs.push(Named::new(name, value));
        }
        Ok(())
    }

    fn expand_star(&mut self, table: &[&str]) -> Result<()> {
        let columns = self.scope.columns.iter().filter(|column| column.is_in_star && column.is_under(table));
        let count = self.parts.outputs.len();
        self.parts.outputs.extend(columns.map(|column| Named::new(&column.name, column.value.clone())));
        match table {
            _ if self.parts.outputs.len() > count => Ok(()),
            [] => Err(invalid("* needs a table")),
            _ => Err(invalid(format!("unknown table '{}'", table.join(".")))),
        }
    }

    fn bind_group_keys(&mut self, keys: &[ast::Expr]) -> Result<()> {
        self.clause = Clause::GroupBy;
        for key in keys {
            let value = self.output_at(key).unwrap_or_else(|| self.value(key))?;
            if self.parts.aggregates.iter().any(|(column, _)| value.expr.column_refs().contains(column)) {
                return Err(invalid(format!("cannot group on {key}, which is an aggregate")));
            }
            self.parts.group_keys.push(value);
        }
        Ok(())
    }

    fn bind_order(&mut self, keys: &[ast::OrderByExpr]) -> Result<Vec<(Typed, bool)>> {
        self.clause = Clause::OrderBy;
        let bind = |key: &ast::OrderByExpr| {
            refuse_any(&[(key.options.nulls_first.is_some() || key.with_fill.is_some(), "NULLS FIRST or LAST")])?;
            // Only a name that stands alone prefers an output to a table's column.
            let output = match unwrapped(&key.expr) {
                ast::Expr::Identifier(name) => find(&self.parts.outputs, &[&name.value])?,
                _ => None,
            };
            let value = output.map(|output| Ok(output.value.clone())).or_else(|| self.output_at(&key.expr));
            Ok((value.unwrap_or_else(|| self.value(&key.expr))?, key.options.asc.unwrap_or(true)))
        };
        keys.iter().map(bind).collect()
    }

    /// `None` unless the expression is a position, such as the 2 of `ORDER BY 2`.
    fn output_at(&self, expr: &ast::Expr) -> Option<Result<Typed>> {
        let ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(digits, _), .. }) = unwrapped(expr) else {
            return None;
        };
        let output = digits.parse::<usize>().ok()?.checked_sub(1).and_then(|index| self.parts.outputs.get(index));
        let unknown = || invalid(format!("unknown column {digits} in {}", self.clause));
        Some(output.map(|output| output.value.clone()).ok_or_else(unknown))
    }
}

/// Without the parentheses and plus signs that the server's parser drops.
pub(super) fn unwrapped(mut expr: &ast::Expr) -> &ast::Expr {
    while let ast::Expr::Nested(inner) | ast::Expr::UnaryOp { op: ast::UnaryOperator::Plus, expr: inner } = expr {
        expr = inner;
    }
    expr
}

fn heading(expr: &ast::Expr, typed: Option<&str>) -> String {
    use ast::Value::{NationalStringLiteral, Null, Number, SingleQuotedString};
    let own = match unwrapped(expr) {
        ast::Expr::Identifier(name) => Some(name.value.as_str()),
        ast::Expr::CompoundIdentifier(names) if names.iter().all(|name| !name.value.starts_with('@')) => {
            names.last().map(|name| name.value.as_str())
        }
        ast::Expr::Value(constant) => match &constant.value {
            SingleQuotedString(text) | NationalStringLiteral(text) => Some(text.trim_start()),
            Number(digits, _) => Some(digits.as_str()),
            Null => Some("NULL"),
            _ => None,
        },
        _ => None,
    };
    own.or(typed).map_or_else(|| excerpt(expr), str::to_owned)
}

impl Select {
    fn new(from: Relation, parts: Parts, conditions: Vec<Expr>) -> Result<Self> {
        let is_attached = |column: &Column| parts.row_attachments.iter().any(|attachment| attachment.provides(column));
        let is_own = |condition: &Expr| {
            condition
                .column_refs()
                .into_iter()
                .all(|column| from.plan.schema().has_column(column) || is_attached(column))
        };
        let conditions = conditions.into_iter().flat_map(split_conjunction_owned);
        let (filter, correlation) = conditions.partition(is_own);
        Ok(Self {
            aggregates: grouping::settle_rounding(&parts, &from.plan)?,
            from,
            filter,
            correlation,
            row_attachments: parts.row_attachments,
            attachments: parts.attachments,
            group_keys: parts.group_keys,
            having: Vec::new(),
            outputs: parts.outputs,
            is_distinct: false,
            order: Vec::new(),
            window: Window::default(),
        })
    }

    pub(super) fn is_grouped(&self) -> bool {
        !self.group_keys.is_empty() || !self.aggregates.is_empty()
    }

    /// The rows that pass WHERE, its correlation aside.
    pub(super) fn take_rows(&mut self, binder: &Binder) -> Result<LogicalPlan> {
        let rows = attach(binder, std::mem::take(&mut self.from.plan), std::mem::take(&mut self.row_attachments))?;
        plan::filter(rows, std::mem::take(&mut self.filter))
    }

    pub(super) fn finish(mut self, binder: &Binder) -> Result<Relation> {
        self.filter.append(&mut self.correlation);
        self.use_natural_order();
        let is_materialized =
            self.from.is_materialized || self.is_grouped() || self.is_distinct || self.window != Window::default();
        let mut plan = self.take_rows(binder)?;
        if self.is_grouped() {
            plan = grouping::group(binder, plan, &mut self)?;
        }
        plan = attach(binder, plan, std::mem::take(&mut self.attachments))?;
        plan = plan::filter(plan, std::mem::take(&mut self.having))?;
        if self.is_distinct {
            plan = grouping::distinct(binder, plan, &mut self)?;
        }
        let sort = if self.window.fetch.is_some() { Binder::sort } else { Binder::sort_packed };
        plan = plan::limit(sort(binder, plan, self.sort_keys()?)?, self.window);
        let outputs = self.outputs.into_iter().map(|output| (output.name, output.value));
        Ok(Relation { is_materialized, ..binder.project(plan, outputs.collect())? })
    }

    fn use_natural_order(&mut self) {
        let is_plain = !self.is_grouped() && !self.is_distinct;
        let Some(natural) = self.from.natural_order.take().filter(|_| is_plain) else { return };
        let is_unjoined = self.row_attachments.is_empty() && self.attachments.is_empty();
        let is_sorted = self.order.len() <= natural.sorted_by.len()
            && self.order.iter().zip(&natural.sorted_by).all(|((key, ascending), own)| *ascending && key.expr == *own);
        if self.order.is_empty() || is_sorted && is_unjoined {
            self.from.plan = natural.plan;
            self.order.clear();
        }
    }

    /// NULL is less than every value.
    pub(super) fn sort_keys(&self) -> Result<Vec<SortExpr>> {
        let varying = self.order.iter().filter(|(key, _)| key.expr.as_literal().is_none());
        varying.map(|(key, ascending)| Ok(keys::sorting_key(key.clone())?.sort(*ascending, *ascending))).collect()
    }

    /// The expressions that are computed after grouping.
    pub(super) fn late_exprs(&mut self) -> impl Iterator<Item = &mut Expr> {
        let values =
            self.outputs.iter_mut().map(|output| &mut output.value).chain(self.order.iter_mut().map(|(key, _)| key));
        let conditions = self.attachments.iter_mut().flat_map(|attachment| &mut attachment.conditions);
        values.map(|value| &mut value.expr).chain(&mut self.having).chain(conditions)
    }
}
