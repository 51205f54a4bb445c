//! Expressions: each piece of syntax is by nature a value or a condition, and is converted where the other is wanted.

mod aggregate;
mod condition;
mod document;
mod function;
mod look_up;
mod mark;
mod operand;
mod session;
mod window;

use std::fmt::{self, Display};

use datafusion::common::Column;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::Expr;
use itertools::Itertools;

use super::Binder;
use super::rounding::Rounding;
use super::scope::{Named, Scope, find};
use super::subquery::Attachment;
use crate::sql::expr::{Locale, Typed, logic, temporal};
use crate::sql::refusal::unsupported;
use crate::sql::syntax::ast::{self, UnaryOperator};
use crate::sql::syntax::unwrapped;
use crate::{Code, Result};

/// COALESCE, BETWEEN and others repeat an operand, so nesting them doubles an expression at each level.
const MAX_EXPRESSION_NODES: usize = 20_000;

/// Binds the expressions of one query block.
pub(super) struct Block<'a> {
    pub binder: &'a Binder,
    pub scope: &'a Scope<'a>,
    pub clause: Clause,
    pub has_group_by: bool,
    pub has_rollup: bool,
    pub named_windows: &'a [ast::NamedWindowDefinition],
    pub parts: Parts,
}

/// What binding a block's expressions has gathered.
#[derive(Default)]
pub(super) struct Parts {
    pub outputs: Vec<Named>,
    pub outputs_are_bound: bool,
    pub group_keys: Vec<Typed>,
    pub aggregates: Vec<(Column, Expr)>,
    pub roundings: Vec<Rounding>,
    /// Whether MySQL would sort the rows into groups, in place of using a temporary table.
    pub is_streamed: bool,
    /// The columns that ANY_VALUE reads.
    pub any_values: Vec<Column>,
    pub groupings: Vec<(Column, Expr)>,
    pub windows: Vec<(Column, Expr)>,
    pub row_attachments: Vec<Attachment>,
    pub attachments: Vec<Attachment>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Clause {
    Select,
    On,
    Where,
    GroupBy,
    Having,
    OrderBy,
    AggregateArgument,
    Window,
    WindowKey,
    Constant,
}

impl Display for Clause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Select => "the select list",
            Self::On => "ON",
            Self::Where => "WHERE",
            Self::GroupBy => "GROUP BY",
            Self::Having => "HAVING",
            Self::OrderBy => "ORDER BY",
            Self::AggregateArgument => "an aggregate",
            Self::Window => "a window function",
            Self::WindowKey => "a window",
            Self::Constant => "a constant",
        })
    }
}

enum Term {
    Value(Typed),
    Condition(Expr),
}

impl<'a> Block<'a> {
    pub(super) fn new(binder: &'a Binder, scope: &'a Scope<'a>, clause: Clause) -> Self {
        Self {
            binder,
            scope,
            clause,
            has_group_by: false,
            has_rollup: false,
            named_windows: &[],
            parts: Parts::default(),
        }
    }

    pub(super) fn locale(&self) -> &'a Locale {
        &self.binder.settings.locale
    }

    pub(super) fn value(&mut self, expr: &ast::Expr) -> Result<Typed> {
        Ok(match self.term(expr)? {
            Term::Value(value) => value,
            Term::Condition(condition) => logic::as_number(condition),
        })
    }

    /// A value that may be used as a number, which a TIMESTAMP can only as the session's clocks show it.
    fn local_value(&mut self, expr: &ast::Expr) -> Result<Typed> {
        Ok(temporal::localized(self.value(expr)?, self.locale()))
    }

    /// The values of `(a, b)` or `ROW(a, b)`, or else one value.
    pub(super) fn row(&mut self, expr: &ast::Expr) -> Result<Vec<Typed>> {
        if let ast::Expr::Tuple(items) = unwrapped(expr) { self.values(items) } else { Ok(vec![self.value(expr)?]) }
    }

    fn condition(&mut self, expr: &ast::Expr) -> Result<Expr> {
        let term = self.term(expr)?;
        self.truth(term)
    }

    fn truth(&self, term: Term) -> Result<Expr> {
        match term {
            Term::Value(value) => logic::truth(temporal::localized(value, self.locale())),
            Term::Condition(condition) => Ok(condition),
        }
    }

    fn term(&mut self, expr: &ast::Expr) -> Result<Term> {
        let expr = unwrapped(expr);
        let term = self.binder.descend(|| match expr {
            ast::Expr::UnaryOp { op: UnaryOperator::Not, .. } | ast::Expr::RLike { .. } => self.negation(expr),
            _ => match self.predicate(expr)? {
                Some(condition) => Ok(Term::Condition(condition)),
                None => self.operand(expr).map(Term::Value),
            },
        })?;
        let (Term::Value(Typed { expr, .. }) | Term::Condition(expr)) = &term;
        let mut nodes = 0;
        expr.apply(|node| {
            nodes += usize::from(node.as_literal().is_none());
            Ok(TreeNodeRecursion::Continue)
        })?;
        if nodes > MAX_EXPRESSION_NODES { Err(unsupported("an expression so large")) } else { Ok(term) }
    }

    pub(super) fn values<'e>(&mut self, exprs: impl IntoIterator<Item = &'e ast::Expr>) -> Result<Vec<Typed>> {
        exprs.into_iter().map(|expr| self.value(expr)).collect()
    }

    fn name(&self, names: &[ast::Ident]) -> Result<Typed> {
        let parts = names.iter().map(|name| name.value.as_str()).collect_vec();
        if names.first().is_some_and(|name| name.quote_style.is_none() && name.value.starts_with('@')) {
            return self.variable(&parts);
        }
        if let Some(own) = self.own_column(&parts)? {
            return Ok(own.value.clone());
        }
        let column = self.scope.find_outside(&parts)?;
        let unknown = || Code::UnknownColumn.error(format!("unknown column '{}' in {}", parts.join("."), self.clause));
        column.map(|(owner, column)| self.binder.parameter(owner, &column.value)).ok_or_else(unknown)
    }

    /// A table's column or an output, by the rules of the clause.
    fn own_column(&self, name: &[&str]) -> Result<Option<&Named>> {
        let (column, output) = (find(self.scope.columns, name), find(&self.parts.outputs, name));
        let is_grouped = |column: &&Named| self.parts.group_keys.iter().any(|key| key.expr == column.value.expr);
        let is_selected = |column: &&Named| self.parts.outputs.iter().any(|own| own.value.expr == column.value.expr);
        match self.clause {
            // HAVING sees only what is grouped or selected, so a namesake in another table does not matter.
            Clause::Having => {
                let namesakes = || self.scope.columns.iter().filter(|column| column.is_called(name));
                namesakes()
                    .find(is_grouped)
                    .map_or_else(|| Ok(output?.or_else(|| namesakes().find(is_selected))), |key| Ok(Some(key)))
            }
            Clause::GroupBy | Clause::OrderBy | Clause::WindowKey => match column {
                Ok(None) => output,
                // An output settles which of two tables' columns is meant.
                Err(_) if matches!(output, Ok(Some(_))) => output,
                _ => column,
            },
            // In HAVING and ORDER BY, an aggregate may read an alias.
            Clause::AggregateArgument if self.parts.outputs_are_bound && matches!(column, Ok(None)) => output,
            _ => column,
        }
    }
}
