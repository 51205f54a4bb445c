//! Subqueries in expressions.
//!
//! One that stands on its own is run once. A correlated one is *attached*: joined to the outer rows beforehand, without
//! changing their number, so that the expression has only a column to read.

use std::sync::Arc;

use datafusion::common::{Column, Spans, TableReference};
use datafusion::functions_aggregate::first_last::first_value;
use datafusion::logical_expr::{BinaryExpr, Expr, JoinType, LogicalPlan, Operator, Subquery, SubqueryAlias, lit};
use itertools::Itertools;
use rowback_formats::Value;

use super::Binder;
use super::expression::{Block, Clause};
use super::from::MAX_JOINED_TABLES;
use super::grouping::{register, replace};
use super::plan::{self, Window};
use super::scope::{Outside, Relation};
use super::select::Select;
use crate::Result;
use crate::sql::expr::kernel::{Operand, map, map_arrays};
use crate::sql::expr::{BIGINT, Typed, aggregate, compare, logic};
use crate::sql::refusal::{invalid, refuse_any, unsupported};
use crate::sql::syntax::ast;

pub(super) struct Attachment {
    rows: LogicalPlan,
    pub conditions: Vec<Expr>,
    /// The column that is to say whether any row matches. Without it, at most one can, and its columns are added.
    mark: Option<Column>,
}

impl Attachment {
    pub(super) fn provides(&self, column: &Column) -> bool {
        self.mark.as_ref().map_or_else(|| self.rows.schema().has_column(column), |mark| mark == column)
    }
}

pub(super) fn attach(binder: &Binder, outer: LogicalPlan, attachments: Vec<Attachment>) -> Result<LogicalPlan> {
    attachments.into_iter().try_fold(outer, |outer, Attachment { rows, conditions, mark }| {
        let Some(mark) = mark else { return plan::join(outer, JoinType::Left, rows, conditions) };
        // DataFusion calls every such column `mark`, under the name of the joined table.
        let alias = TableReference::bare(binder.fresh_name("subquery"));
        let inner_columns = plan::columns_of(&rows);
        let rows = LogicalPlan::SubqueryAlias(SubqueryAlias::try_new(Arc::new(rows), alias.clone())?);
        let renamed = inner_columns.into_iter().zip(plan::columns_of(&rows)).collect_vec();
        let conditions = conditions.into_iter().map(|condition| replace(condition, &renamed)).try_collect()?;
        let mut kept = plan::columns_of(&outer);
        kept.push(Expr::Column(Column::new(Some(alias), "mark")).alias(mark.name));
        plan::projection(plan::join(outer, JoinType::LeftMark, rows, conditions)?, kept)
    })
}

/// A subquery's rows, for a test of whether there are any.
struct Candidates {
    rows: LogicalPlan,
    correlation: Vec<Expr>,
    values: Vec<Typed>,
}

impl Block<'_> {
    pub(super) fn exists(&mut self, query: &ast::Query) -> Result<Expr> {
        let mut select = self.subquery(query)?;
        if select.window.skip == 0 && select.window.fetch != Some(0) {
            select.window = Window::default();
        }
        let candidates = self.candidates(select)?;
        self.any_row(&candidates, None)
    }

    /// With `null_is_false`, for a condition that only filters, the work of telling NULL from false is spared.
    pub(super) fn in_subquery(&mut self, value: Typed, query: &ast::Query, null_is_false: bool) -> Result<Expr> {
        let select = self.subquery(query)?;
        let candidates = self.candidates(select)?;
        let item = only_column(candidates.values.clone())?;
        let equality = compare::compare(value.clone(), Operator::Eq, item.clone(), self.locale())?;
        let is_found = self.any_row(&candidates, Some(equality))?;
        if null_is_false {
            return Ok(is_found);
        }
        let has_null = self.any_row(&candidates, Some(logic::is_null(item.expr)))?;
        let seeks_null = logic::all([logic::is_null(value.expr), self.any_row(&candidates, None)?]);
        Ok(logic::any([is_found, logic::all([logic::any([has_null, seeks_null]), logic::unknown()])]))
    }

    pub(super) fn scalar_subquery(&mut self, query: &ast::Query) -> Result<Typed> {
        let select = self.subquery(query)?;
        let value = if select.correlation.is_empty() {
            let Relation { plan, columns, .. } = select.finish(self.binder)?;
            let value = only_column(columns)?.value;
            // DataFusion would not expect a COUNT to be NULL, as it is where the subquery has no row.
            let (result, data_type) = (value.with_expr(run_once(plan)), value.data_type.clone());
            value.with_expr(map_arrays("nullable", [result], data_type, |[values], _| Ok(Arc::clone(values))).expr)
        } else {
            self.correlated_value(select)?
        };
        Ok(value.passed_on())
    }

    fn subquery(&self, query: &ast::Query) -> Result<Select> {
        refuse_any(&[(self.clause == Clause::Constant, "a subquery in a point or a setting")])?;
        self.binder.query(query, Outside { scope: Some(self.scope), ..self.scope.outside })
    }

    fn candidates(&self, mut select: Select) -> Result<Candidates> {
        if select.correlation.is_empty() {
            let Relation { plan, columns, .. } = select.finish(self.binder)?;
            let values = columns.into_iter().map(|column| column.value).collect();
            return Ok(Candidates { rows: plan, correlation: Vec::new(), values });
        }
        if select.is_grouped() || !select.having.is_empty() || select.window != Window::default() {
            return Err(unsupported("a correlated subquery after IN or EXISTS that groups or limits its rows"));
        }
        let rows = attach(self.binder, select.take_rows(self.binder)?, select.attachments)?;
        let values = select.outputs.into_iter().map(|output| output.value).collect();
        Ok(Candidates { rows, correlation: select.correlation, values })
    }

    /// Whether any of the rows meets the correlation and the condition. Never NULL.
    fn any_row(&mut self, candidates: &Candidates, condition: Option<Expr>) -> Result<Expr> {
        let conditions = candidates.correlation.iter().cloned().chain(condition);
        let (inner, conditions): (Vec<_>, Vec<_>) =
            conditions.partition(|condition| plan::reads_only(condition, &[&candidates.rows]));
        let rows = plan::filter(candidates.rows.clone(), inner)?;
        let (outer, conditions): (Vec<_>, Vec<_>) = conditions.into_iter().partition(|c| !reads_any(c, &rows));
        let is_any = if conditions.is_empty() {
            let first = plan::limit(rows, Window { skip: 0, fetch: Some(1) });
            let count = vec![(self.binder.fresh_column("count"), aggregate::count_rows())];
            run_once(plan::aggregate(first, Vec::new(), count)?).gt(lit(0i64))
        } else {
            let mark = self.binder.fresh_column("exists");
            self.add_attachment(Attachment { rows, conditions, mark: Some(mark.clone()) })?;
            Expr::Column(mark)
        };
        Ok(logic::all(outer.into_iter().map(Expr::is_true).chain([is_any])))
    }

    /// Computes the subquery for every value of its side of the correlation at once, by grouping on it.
    fn correlated_value(&mut self, mut select: Select) -> Result<Typed> {
        let is_first_row = select.window == Window { skip: 0, fetch: Some(1) };
        refuse_any(&[
            (!select.group_keys.is_empty() || !select.having.is_empty(), "GROUP BY or HAVING in a correlated subquery"),
            (select.is_distinct, "DISTINCT in a correlated subquery"),
            (select.window != Window::default() && !is_first_row, "a correlated subquery with a LIMIT other than 1"),
            (!select.attachments.is_empty(), "a correlated subquery in another one's select list"),
        ])?;
        let rows = select.take_rows(self.binder)?;
        let mut value = only_column(std::mem::take(&mut select.outputs))?.value;
        let (mut keys, mut aggregates) = (Vec::new(), std::mem::take(&mut select.aggregates));
        let conditions = select.correlation.iter().map(|condition| {
            let (inner, outer) = split_equality(condition, &rows)?;
            Ok(outer.eq(register(self.binder, &mut keys, "key", inner)))
        });
        let conditions = conditions.collect::<Result<_>>()?;
        if aggregates.is_empty() {
            let first =
                register(self.binder, &mut aggregates, "value", first_value(value.expr.clone(), select.sort_keys()?));
            value.expr = if is_first_row { first } else { self.unless_several(first, &mut aggregates) };
        } else {
            value.expr = replace(value.expr, &counts_of_nothing(&aggregates))?;
        }
        self.add_attachment(Attachment { rows: plan::aggregate(rows, keys, aggregates)?, conditions, mark: None })?;
        Ok(value)
    }

    fn unless_several(&self, value: Expr, aggregates: &mut Vec<(Column, Expr)>) -> Expr {
        let count = Typed::new(register(self.binder, aggregates, "count", aggregate::count_rows()), BIGINT);
        let checked = map("at_most_one", [count], BIGINT, |[count]| match count.integer() {
            1 => Ok(Value::Int(1)),
            _ => Err(invalid("a subquery returns more than one row")),
        });
        logic::case([(checked.expr.is_null(), value.clone())], value)
    }

    fn add_attachment(&mut self, attachment: Attachment) -> Result<()> {
        let attachments = match self.clause {
            Clause::Where | Clause::AggregateArgument | Clause::GroupBy => &mut self.parts.row_attachments,
            Clause::Select | Clause::Having | Clause::OrderBy => &mut self.parts.attachments,
            Clause::On | Clause::Constant => {
                return Err(unsupported("a subquery in ON that depends on the joined rows"));
            }
        };
        attachments.push(attachment);
        refuse_any(&[(attachments.len() > MAX_JOINED_TABLES, "a query with so many subqueries")])
    }
}

fn run_once(plan: LogicalPlan) -> Expr {
    Expr::ScalarSubquery(Subquery { subquery: Arc::new(plan), outer_ref_columns: Vec::new(), spans: Spans::new() })
}

fn only_column<T>(columns: Vec<T>) -> Result<T> {
    columns.into_iter().exactly_one().map_err(|_| invalid("a subquery that stands for a value must have one column"))
}

fn reads_any(expr: &Expr, rows: &LogicalPlan) -> bool {
    expr.column_refs().into_iter().any(|column| rows.schema().has_column(column))
}

/// The side that reads the subquery's rows, and the side that reads the outer query's.
fn split_equality(condition: &Expr, rows: &LogicalPlan) -> Result<(Expr, Expr)> {
    let sides = match condition {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) => vec![(left, right), (right, left)],
        _ => Vec::new(),
    };
    let sides = sides.into_iter().find(|(inner, outer)| plan::reads_only(inner, &[rows]) && !reads_any(outer, rows));
    let sides = sides.ok_or_else(|| unsupported("a scalar subquery that is correlated by anything but ="))?;
    Ok((*sides.0.clone(), *sides.1.clone()))
}

/// An outer row that matches nothing gets NULL for every aggregate, which for a count must be 0.
fn counts_of_nothing(aggregates: &[(Column, Expr)]) -> Vec<(Expr, Expr)> {
    let is_count = |call: &Expr| matches!(call, Expr::AggregateFunction(call) if call.func.name() == "count");
    let counts = aggregates.iter().filter(|(_, call)| is_count(call)).map(|(column, _)| Expr::Column(column.clone()));
    counts.map(|count| (count.clone(), logic::case([(count.clone().is_null(), lit(0i64))], count))).collect()
}
