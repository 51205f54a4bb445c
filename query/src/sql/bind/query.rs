//! Queries: WITH, ORDER BY and LIMIT around their blocks.

use super::Binder;
use super::plan::Slice;
use super::scope::{Outside, Relation};
use super::select::Select;
use super::with::CommonTables;
use crate::sql::refusal::{refuse_any, unsupported};
use crate::sql::syntax::ast::{self, LimitClause, LockType, OrderByKind, SetExpr};
use crate::sql::syntax::excerpt;
use crate::{Code, Result};

impl Binder {
    pub(super) fn relation_of(&self, query: &ast::Query, outside: Outside) -> Result<Relation> {
        self.query(query, outside)?.finish_with_prints(self)
    }

    pub(super) fn table_of(&self, query: &ast::Query, outside: Outside) -> Result<Relation> {
        self.query(query, outside)?.finish_as_table(self)
    }

    pub(super) fn query(&self, query: &ast::Query, outside: Outside) -> Result<Select> {
        let is_foreign = query.for_clause.is_some()
            || query.settings.is_some()
            || query.format_clause.is_some()
            || !query.pipe_operators.is_empty();
        refuse_any(&[
            (
                query.locks.iter().any(|lock| lock.lock_type == LockType::Update),
                "FOR UPDATE, like anything else that writes,",
            ),
            (query.fetch.is_some(), "FETCH"),
            (is_foreign, "a clause that MySQL does not have"),
        ])?;
        let declared = self.declared_by(query)?;
        let common_tables = CommonTables::new(&declared, outside);
        let outside = Outside { common_tables: Some(&common_tables), ..outside };
        let order = match &query.order_by {
            None => &[][..],
            Some(ast::OrderBy { kind: OrderByKind::Expressions(keys), interpolate: None }) => keys,
            Some(other) => return Err(unsupported(excerpt(other))),
        };
        self.descend(|| self.body(&query.body, order, slice_of(query)?, outside))
    }

    pub(super) fn body(
        &self,
        body: &SetExpr,
        order: &[ast::OrderByExpr],
        slice: Option<Slice>,
        outside: Outside,
    ) -> Result<Select> {
        self.count_relation()?;
        let select = match body {
            SetExpr::Select(select) => self.select(select, order, outside)?,
            SetExpr::Query(inner) if order.is_empty() && slice.is_none() => return self.query(inner, outside),
            SetExpr::Query(inner) => self.ordered(self.relation_of(inner, outside)?, order, outside)?,
            SetExpr::SetOperation { .. } => self.ordered(self.set_operation(body, outside)?, order, outside)?,
            SetExpr::Values(values) => self.ordered(self.rows_of_values(values, outside)?, order, outside)?,
            _ => return Err(unsupported(excerpt(body))),
        };
        Ok(Select { slice: slice.unwrap_or_default(), ..select })
    }
}

pub(super) fn slice_of(query: &ast::Query) -> Result<Option<Slice>> {
    let Some(clause) = &query.limit_clause else { return Ok(None) };
    let count =
        |count: &ast::Expr| count.to_string().parse().map_err(|_| Code::Syntax.error("LIMIT takes whole numbers"));
    let (skip, fetch) = match clause {
        LimitClause::OffsetCommaLimit { offset, limit } => (Some(offset), limit),
        LimitClause::LimitOffset { limit: Some(limit), offset, limit_by } if limit_by.is_empty() => {
            (offset.as_ref().map(|offset| &offset.value), limit)
        }
        _ => return Err(unsupported(excerpt(clause))),
    };
    Ok(Some(Slice { skip: skip.map_or(Ok(0), count)?, fetch: Some(count(fetch)?) }))
}
