//! Binding the clauses of one query block.

use std::mem::take;

use datafusion::common::Column;
use datafusion::logical_expr::Expr;
use itertools::Itertools;

use super::expression::{Block, Clause, Parts};
use super::plan::Slice;
use super::rollup::Rollup;
use super::scope::{Named, Outside, Relation, Scope, find};
use super::subquery::Attachment;
use super::{Binder, information, rounding};
use crate::sql::expr::Typed;
use crate::sql::refusal::{refuse_any, unsupported};
use crate::sql::syntax::ast::{self, GroupByExpr, SelectItem, SelectItemQualifiedWildcardKind};
use crate::sql::syntax::{excerpt, name_parts, unwrapped};
use crate::{Code, Result};

/// An output as it is written, and its value.
type Item<'a> = (&'a ast::Expr, Typed);

/// A bound block. Its expressions read the columns of `from`, of the attachments, the aggregates and the windows.
pub(super) struct Select {
    pub from: Relation,
    pub filter: Vec<Expr>,
    /// The subqueries of WHERE, the others that are needed before grouping, and those after it.
    pub filter_attachments: Vec<Attachment>,
    pub row_attachments: Vec<Attachment>,
    pub attachments: Vec<Attachment>,
    pub group_keys: Vec<Typed>,
    pub rollup: Option<Rollup>,
    pub aggregates: Vec<(Column, Expr)>,
    pub any_values: Vec<Column>,
    pub having: Vec<Expr>,
    pub windows: Vec<(Column, Expr)>,
    pub outputs: Vec<Named>,
    pub is_distinct: bool,
    /// With whether each is ascending.
    pub order: Vec<(Typed, bool)>,
    pub slice: Slice,
}

impl Binder {
    pub(super) fn select(&self, select: &ast::Select, order: &[ast::OrderByExpr], outside: Outside) -> Result<Select> {
        let (group_by, has_rollup) = check_clauses(select)?;
        let from = self.from(&select.from, outside)?;
        self.note_aliases(&from);
        let scope = Scope { columns: &from.columns, outside };
        let mut block = Block::new(self, &scope, Clause::Where);
        let filter = select.selection.as_ref().map_or(Ok(Vec::new()), |condition| block.conjuncts(condition))?;
        let filter_attachments = take(&mut block.parts.row_attachments);
        (block.has_group_by, block.has_rollup, block.named_windows) =
            (!group_by.is_empty(), has_rollup, &select.named_window);
        block.parts.is_streamed = has_rollup;
        let items = block.bind_outputs(select)?;
        block.parts.outputs_are_bound = true;
        block.bind_group_keys(group_by, &items)?;
        block.clause = Clause::Having;
        let having = select.having.as_ref().map_or(Ok(Vec::new()), |condition| block.conjuncts(condition))?;
        let order = block.bind_order(order, &items)?;
        let mut parts = block.parts;
        let (roundings, is_streamed) = (take(&mut parts.roundings), parts.is_streamed);
        let rollup = has_rollup.then(|| Rollup(take(&mut parts.groupings)));
        let is_distinct = matches!(select.distinct, Some(ast::Distinct::Distinct));
        let select =
            Select { filter_attachments, rollup, having, is_distinct, order, ..Select::new(from, parts, filter) };
        rounding::settle(select, &roundings, is_streamed)
    }

    /// `SELECT * FROM from WHERE conditions`
    pub(super) fn select_all(&self, from: Relation, conditions: &[ast::Expr]) -> Result<Select> {
        let scope = Scope { columns: &from.columns, outside: Outside::default() };
        let mut block = Block::new(self, &scope, Clause::Where);
        let filter = conditions.iter().map(|condition| block.conjuncts(condition)).flatten_ok().try_collect()?;
        block.expand_star(&[])?;
        let (filter_attachments, parts) = (take(&mut block.parts.row_attachments), block.parts);
        Ok(Select { filter_attachments, ..Select::new(from, parts, filter) })
    }

    /// `SELECT * FROM from ORDER BY order`
    pub(super) fn ordered(&self, from: Relation, order: &[ast::OrderByExpr], outside: Outside) -> Result<Select> {
        let scope = Scope { columns: &from.columns, outside };
        let mut block = Block::new(self, &scope, Clause::Select);
        block.expand_star(&[])?;
        let order = block.bind_order(order, &[])?;
        let parts = block.parts;
        Ok(Select { order, ..Select::new(from, parts, Vec::new()) })
    }
}

/// Refuses what would otherwise go unheeded, and returns the GROUP BY and whether it has a ROLLUP.
fn check_clauses(select: &ast::Select) -> Result<(&[ast::Expr], bool)> {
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
        (is_foreign, "a clause that MySQL does not have"),
    ])?;
    match &select.group_by {
        GroupByExpr::Expressions(keys, modifiers) if modifiers.is_empty() => Ok((keys, false)),
        GroupByExpr::Expressions(keys, modifiers) if modifiers[..] == [ast::GroupByWithModifier::Rollup] => {
            Ok((keys, true))
        }
        other => Err(unsupported(excerpt(other))),
    }
}

impl Block<'_> {
    /// Gives the items that have correlated subqueries, which would be others if they were bound again.
    fn bind_outputs<'s>(&mut self, select: &'s ast::Select) -> Result<Vec<Item<'s>>> {
        self.clause = Clause::Select;
        let mut items = Vec::new();
        for (position, item) in select.projection.iter().enumerate() {
            let (name, expr) = match item {
                SelectItem::ExprWithAlias { expr, alias } => (alias.value.clone(), expr),
                SelectItem::UnnamedExpr(expr) => {
                    let annotations = self.binder.annotations_at(self.scope.outside);
                    (heading(expr, annotations.item_texts.get(select, position)), expr)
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
            let (attached, value) = (self.parts.attachments.len(), self.value(expr)?);
            // Equal syntax can have different time-travel clauses.
            if self.parts.attachments.len() > attached && self.binder.annotations.travel.is_empty() {
                items.push((expr, value.clone()));
            }
            let is_shouted = matches!(item, SelectItem::UnnamedExpr(_)) && information::provides(&value);
            let name = if is_shouted { name.to_uppercase() } else { name };
            self.parts.outputs.push(Named::new(name, value));
        }
        Ok(items)
    }

    fn expand_star(&mut self, table: &[&str]) -> Result<()> {
        let columns = self.scope.columns.iter().filter(|column| column.is_in_star && column.is_under(table));
        let count = self.parts.outputs.len();
        self.parts.outputs.extend(columns.map(|column| Named::new(&column.name, column.value.clone())));
        match table {
            _ if self.parts.outputs.len() > count => Ok(()),
            [] => Err(Code::NoTables.error("* needs a table")),
            _ => Err(Code::UnknownTable.error(format!("unknown table '{}'", table.join(".")))),
        }
    }

    fn bind_group_keys(&mut self, keys: &[ast::Expr], items: &[Item]) -> Result<()> {
        self.clause = Clause::GroupBy;
        for key in keys {
            let value = self.output_at(key, items).unwrap_or_else(|| self.value(key))?;
            let Parts { attachments, row_attachments, aggregates, .. } = &mut self.parts;
            let mut read = value.expr.column_refs();
            // An output's subqueries are now needed before grouping.
            let early = attachments.extract_if(.., |it| read.contains(&it.column)).collect_vec();
            read.extend(early.iter().flat_map(|it| &it.parameters).flat_map(|it| it.value.column_refs()));
            let is_aggregate = aggregates.iter().any(|(column, _)| read.contains(column));
            row_attachments.extend(early);
            if is_aggregate {
                return Err(Code::CannotGroup.error(format!("cannot group on {key}, which is an aggregate")));
            }
            self.parts.group_keys.push(value);
        }
        Ok(())
    }

    fn bind_order(&mut self, keys: &[ast::OrderByExpr], items: &[Item]) -> Result<Vec<(Typed, bool)>> {
        self.clause = Clause::OrderBy;
        let bind = |key: &ast::OrderByExpr| {
            refuse_any(&[(key.options.nulls_first.is_some() || key.with_fill.is_some(), "NULLS FIRST or LAST")])?;
            // Only a name that stands alone prefers an output to a table's column.
            let output = match unwrapped(&key.expr) {
                ast::Expr::Identifier(name) => find(&self.parts.outputs, &[&name.value])?,
                _ => None,
            };
            let value = output.map(|output| Ok(output.value.clone())).or_else(|| self.output_at(&key.expr, items));
            Ok((value.unwrap_or_else(|| self.value(&key.expr))?, key.options.asc.unwrap_or(true)))
        };
        keys.iter().map(bind).collect()
    }

    /// The output that an expression gives the position of, or repeats.
    fn output_at(&self, expr: &ast::Expr, items: &[Item]) -> Option<Result<Typed>> {
        if let Some((_, value)) = items.iter().find(|(item, _)| unwrapped(item) == unwrapped(expr)) {
            return Some(Ok(value.clone()));
        }
        Some(position(expr, &self.parts.outputs)?.map(|output| output.value.clone()))
    }
}

/// `None` unless the expression is a position, such as the 2 of `ORDER BY 2`.
pub(super) fn position<'a, T>(expr: &ast::Expr, items: &'a [T]) -> Option<Result<&'a T>> {
    let ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(digits, _), .. }) = unwrapped(expr) else {
        return None;
    };
    let item = digits.parse::<usize>().ok()?.checked_sub(1).and_then(|index| items.get(index));
    Some(item.ok_or_else(|| Code::UnknownColumn.error(format!("unknown column {digits} in ORDER BY or GROUP BY"))))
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
    fn new(from: Relation, parts: Parts, filter: Vec<Expr>) -> Self {
        Self {
            aggregates: parts.aggregates,
            from,
            filter,
            filter_attachments: Vec::new(),
            row_attachments: parts.row_attachments,
            attachments: parts.attachments,
            group_keys: parts.group_keys,
            rollup: None,
            any_values: parts.any_values,
            having: Vec::new(),
            windows: parts.windows,
            outputs: parts.outputs,
            is_distinct: false,
            order: Vec::new(),
            slice: Slice::default(),
        }
    }
}
