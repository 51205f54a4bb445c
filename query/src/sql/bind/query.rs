//! Queries: WITH, UNION, ORDER BY and LIMIT around their blocks.

use datafusion::common::Column;
use datafusion::logical_expr::Expr;
use itertools::Itertools;

use super::Binder;
use super::expression::excerpt;
use super::plan::{self, Window};
use super::scope::{CommonTables, Named, Outside, Relation};
use super::select::Select;
use crate::Result;
use crate::sql::expr::choice;
use crate::sql::refusal::{invalid, refuse_any, unsupported};
use crate::sql::syntax::ast::{self, LimitClause, OrderByKind, SetExpr, SetOperator, SetQuantifier};

impl Binder {
    pub(super) fn relation_of(&self, query: &ast::Query, outside: Outside) -> Result<Relation> {
        self.query(query, outside)?.finish(self)
    }

    pub(super) fn query(&self, query: &ast::Query, outside: Outside) -> Result<Select> {
        let ast::Query {
            with,
            body,
            order_by,
            limit_clause,
            fetch,
            locks,
            for_clause,
            settings,
            format_clause,
            pipe_operators,
        } = query;
        let is_foreign =
            for_clause.is_some() || settings.is_some() || format_clause.is_some() || !pipe_operators.is_empty();
        refuse_any(&[
            (with.as_ref().is_some_and(|with| with.recursive), "WITH RECURSIVE"),
            (!locks.is_empty(), "locking rows"),
            (fetch.is_some(), "FETCH"),
            (is_foreign, "a clause that MySQL does not have"),
        ])?;
        let common_tables = CommonTables { tables: with.as_ref().map_or(&[], |with| &with.cte_tables), outside };
        if let Some(name) = common_tables.tables.iter().map(|table| &table.alias.name.value).duplicates().next() {
            return Err(invalid(format!("WITH names '{name}' twice")));
        }
        let outside = Outside { common_tables: Some(&common_tables), ..outside };
        let order = match order_by {
            None => &[][..],
            Some(ast::OrderBy { kind: OrderByKind::Expressions(keys), interpolate: None }) => keys,
            Some(other) => return Err(unsupported(excerpt(other))),
        };
        let window = limit_clause.as_ref().map(window).transpose()?;
        self.descend(|| self.body(body, order, window, outside))
    }

    fn body(
        &self,
        body: &SetExpr,
        order: &[ast::OrderByExpr],
        window: Option<Window>,
        outside: Outside,
    ) -> Result<Select> {
        self.count_relation()?;
        let select = match body {
            SetExpr::Select(select) => self.select(select, order, outside)?,
            SetExpr::Query(inner) if order.is_empty() && window.is_none() => return self.query(inner, outside),
            SetExpr::Query(inner) => self.ordered(self.relation_of(inner, outside)?, order, outside)?,
            SetExpr::SetOperation { .. } => self.ordered(self.union(body, outside)?, order, outside)?,
            _ => return Err(unsupported(excerpt(body))),
        };
        Ok(Select { window: window.unwrap_or_default(), ..select })
    }

    /// A whole chain at once, since all of its parts decide the column types.
    fn union(&self, mut chain: &SetExpr, outside: Outside) -> Result<Relation> {
        let (mut bodies, mut kept_whole) = (Vec::new(), None);
        while let SetExpr::SetOperation { left, op, set_quantifier, right } = chain {
            match (op, set_quantifier) {
                (SetOperator::Union, SetQuantifier::All) => {}
                // A DISTINCT overrides every ALL on its left.
                (SetOperator::Union, SetQuantifier::Distinct | SetQuantifier::None) => {
                    kept_whole.get_or_insert(bodies.len());
                }
                _ => return Err(unsupported(format!("{op} {set_quantifier}").trim_end())),
            }
            bodies.push(right.as_ref());
            chain = left;
        }
        bodies.push(chain);
        let parts = bodies.iter().rev().map(|body| self.descend(|| self.body(body, &[], None, outside))?.finish(self));
        let mut parts = self.unify_parts(parts.try_collect()?)?;
        if let Some(count) = kept_whole {
            let distinct = self.concatenate(parts.drain(..bodies.len() - count).collect())?;
            parts.insert(0, Select { is_distinct: true, ..self.select_all(distinct, &[])? }.finish(self)?);
        }
        self.concatenate(parts)
    }

    fn unify_parts(&self, mut parts: Vec<Relation>) -> Result<Vec<Relation>> {
        let Ok(width) = parts.iter().map(|part| part.columns.len()).all_equal_value() else {
            return Err(invalid("the parts of a UNION have different numbers of columns"));
        };
        for position in 0..width {
            let values = parts.iter().map(|part| part.columns[position].value.clone());
            let values = choice::unify_columns(values.collect(), &self.settings.locale)?;
            for (part, value) in parts.iter_mut().zip(values) {
                part.columns[position].value = value;
            }
        }
        Ok(parts)
    }

    /// The rows of parts that have the same types, under the first one's names.
    fn concatenate(&self, mut parts: Vec<Relation>) -> Result<Relation> {
        let first = parts.remove(0);
        let mut whole = self.project(first.plan, first.columns.into_iter().map(|c| (c.name, c.value)).collect())?;
        if !parts.is_empty() {
            let names = whole.plan.schema().columns();
            let renamed = |(column, name): (Named, &Column)| -> Expr { column.value.expr.alias(&name.name) };
            let others = parts
                .into_iter()
                .map(|part| plan::projection(part.plan, part.columns.into_iter().zip(&names).map(renamed).collect()));
            whole.plan = plan::union(std::iter::once(Ok(whole.plan)).chain(others).try_collect()?)?;
        }
        Ok(Relation { is_materialized: true, ..whole })
    }
}

fn window(clause: &LimitClause) -> Result<Window> {
    let count = |count: &ast::Expr| count.to_string().parse().map_err(|_| invalid("LIMIT takes whole numbers"));
    let (skip, fetch) = match clause {
        LimitClause::OffsetCommaLimit { offset, limit } => (Some(offset), limit),
        LimitClause::LimitOffset { limit: Some(limit), offset, limit_by } if limit_by.is_empty() => {
            (offset.as_ref().map(|offset| &offset.value), limit)
        }
        _ => return Err(unsupported(excerpt(clause))),
    };
    Ok(Window { skip: skip.map_or(Ok(0), count)?, fetch: Some(count(fetch)?) })
}
