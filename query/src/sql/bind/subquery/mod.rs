//! Subqueries in expressions. One that stands on its own is run once; a correlated one is attached to the outer rows.

mod attach;
mod conditions;
mod parameter;
mod unnest;

use std::sync::Arc;

use datafusion::common::Spans;
use datafusion::logical_expr::{BinaryExpr, Expr, LogicalPlan, Operator, Subquery, lit};
use itertools::Itertools;

pub(super) use self::attach::Attachment;
use self::attach::Question;
use self::conditions::verdict;
use self::parameter::OUTER_AGGREGATE;
pub(super) use self::parameter::{Parameter, is_correlated};
use super::expression::{Block, Clause};
use super::from::MAX_JOINED_TABLES;
use super::plan::{self, Slice, register};
use super::scope::{Named, Relation, Scope};
use super::select::Select;
use crate::sql::expr::kernel::map_arrays;
use crate::sql::expr::{Form, Typed, aggregate, compare, literal, logic, string};
use crate::sql::refusal::refuse_any;
use crate::sql::syntax::{ast, unwrapped};
use crate::{Code, Error, Result};

impl Block<'_> {
    pub(super) fn exists(&mut self, query: &ast::Query) -> Result<Expr> {
        let mut select = self.subquery(query)?;
        // The server drops the DISTINCT.
        refuse_any(&[(select.is_distinct && select.slice.skip > 0, "EXISTS of DISTINCT rows with an offset")])?;
        if select.slice.skip == 0 && select.slice.fetch != Some(0) {
            (select.slice, select.is_distinct) = (Slice::default(), false);
            select.outputs = vec![Named::new("1", literal::integer(1))];
            select.order.clear();
        }
        let rows = select.unordered().finish(self.binder)?.plan;
        self.any_row(&rows, Vec::new(), Question::Any)
    }

    /// `operand = ANY (query)`, which is IN, or another comparison. The operand may be a row.
    pub(super) fn with_any(&mut self, operand: &ast::Expr, operator: Operator, query: &ast::Query) -> Result<Expr> {
        let values = self.row(operand)?;
        let Relation { plan: rows, columns, .. } = self.subquery(query)?.unordered().finish(self.binder)?;
        if values.len() != columns.len() || values.len() > 1 && operator != Operator::Eq {
            return Err(wrong_width(values.len()));
        }
        let seen = values.iter().map(|value| self.binder.parameter(self.scope, value)).collect_vec();
        // The server makes a scalar subquery of one that is ranked against.
        let is_ranked = !matches!(operator, Operator::Eq | Operator::NotEq);
        let item = |Named { value, .. }: &Named| {
            if is_ranked { value.clone().dated_as(Form::Selected) } else { value.clone() }
        };
        let tests = seen
            .iter()
            .zip(&columns)
            .map(|(value, column)| compare::compare(value.clone(), operator, item(column), self.locale()));
        let tests: Vec<_> = tests.try_collect()?;
        let is_found = self.any_match(&rows, &tests)?;
        let is_null = |value: &Typed| logic::is_null(value.expr.clone());
        let has_null = logic::any(columns.iter().map(|column| is_null(&column.value)));
        // Short of a match, it is unknown where a NULL on either side could have been one.
        let is_unknown = if let [value] = &values[..] {
            let seeks_null = logic::all([is_null(value), self.any_row(&rows, Vec::new(), Question::Any)?]);
            [self.any_row(&rows, vec![has_null], Question::Any)?, seeks_null]
        } else {
            let (may_match, seeks_null) = (logic::all(tests).is_not_false(), logic::any(seen.iter().map(is_null)));
            let among_nulls = self.any_row(&rows, vec![has_null, may_match.clone()], Question::Any)?;
            [among_nulls, self.any_row(&rows, vec![seeks_null, may_match], Question::AnyForFew)?]
        };
        Ok(verdict(is_found, logic::any(is_unknown)))
    }

    /// `operand > ANY (query)`, or `ALL`: that no row is the opposite.
    pub(super) fn quantified(
        &mut self,
        operand: &ast::Expr,
        operator: Option<Operator>,
        is_all: bool,
        query: &ast::Expr,
    ) -> Result<Expr> {
        let operator = operator.filter(|operator| *operator != Operator::IsNotDistinctFrom);
        let operator = operator.and_then(|operator| if is_all { operator.negate() } else { Some(operator) });
        let (Some(operator), ast::Expr::Subquery(query)) = (operator, unwrapped(query)) else {
            return Err(Code::Syntax.error("ANY and ALL stand between a comparison and a subquery"));
        };
        Ok(logic::negated_if(is_all, self.with_any(operand, operator, query)?))
    }

    /// The value in a subquery's only row, or NULL if it has none.
    pub(super) fn scalar_subquery(&mut self, query: &ast::Query) -> Result<Typed> {
        let Relation { plan: rows, columns, .. } = self.subquery(query)?.unordered().finish(self.binder)?;
        let Named { value, .. } = columns.into_iter().exactly_one().map_err(|_| wrong_width(1))?;
        let result = if is_correlated(&rows) {
            self.add_attachment(rows, Question::Value(value.clone().into()))?
        } else {
            // DataFusion would not expect a COUNT to be NULL, as it is where the subquery has no row.
            let (result, data_type) = (value.with_expr(run_once(rows)), value.data_type.clone());
            map_arrays("nullable", [result], data_type, |[values], _| Ok(Arc::clone(values))).expr
        };
        string::without_labels(value.with_expr(result).passed_on().dated_as(Form::Selected), self.locale())
    }

    fn subquery(&self, query: &ast::Query) -> Result<Select> {
        refuse_any(&[(self.clause == Clause::Constant, "a subquery in a point or a setting")])?;
        let is_hidden = |output: &Named| self.scope.columns.iter().any(|column| column.is_called(&[&output.name]));
        let aliases = self.parts.outputs.iter().filter(|output| !is_hidden(output));
        let columns = self.scope.columns.iter().chain(aliases).cloned().collect_vec();
        let scope = Scope { columns: &columns, outside: self.scope.outside };
        self.binder.query(query, scope.inside())
    }

    /// Some value is less than another exactly if the least is, so the rest need not meet every outer row.
    fn any_match(&mut self, rows: &LogicalPlan, tests: &[Expr]) -> Result<Expr> {
        use Operator::{Gt, GtEq, Lt, LtEq};
        let [Expr::BinaryExpr(BinaryExpr { left, op: op @ (Lt | LtEq | Gt | GtEq), right })] = tests else {
            return self.any_row(rows, tests.to_vec(), Question::Any);
        };
        if is_correlated(rows) || left.any_column_refs() || right.contains_outer() {
            return self.any_row(rows, tests.to_vec(), Question::Any);
        }
        let column = self.binder.fresh_column("extreme");
        let extreme = vec![(column.clone(), aggregate::extreme_key(Expr::clone(right), matches!(op, Gt | GtEq)))];
        let test = logic::binary(Expr::clone(left), *op, Expr::Column(column));
        self.any_row(&plan::aggregate(rows.clone(), Vec::new(), extreme)?, vec![test], Question::Any)
    }

    /// Whether any of the rows meets the conditions. Never NULL.
    fn any_row(&mut self, rows: &LogicalPlan, conditions: Vec<Expr>, asks: Question) -> Result<Expr> {
        self.binder.count_plan(rows)?;
        let rows = plan::filter(rows.clone(), conditions)?;
        if is_correlated(&rows) {
            return self.add_attachment(rows, asks);
        }
        let first = plan::limit(rows, Slice { skip: 0, fetch: Some(1) });
        let count = vec![(self.binder.fresh_column("count"), aggregate::count_rows())];
        Ok(run_once(plan::aggregate(first, Vec::new(), count)?).gt(lit(0i64)))
    }

    fn add_attachment(&mut self, rows: LogicalPlan, asks: Question) -> Result<Expr> {
        let is_late = matches!(
            self.clause,
            Clause::Select | Clause::Having | Clause::OrderBy | Clause::Window | Clause::WindowKey
        );
        let (column, mut parameters) =
            (self.binder.fresh_column("subquery"), self.binder.parameters_of(&rows, self.scope));
        for call in parameters.iter_mut().map(|it| &mut it.value).filter(|it| matches!(it, Expr::AggregateFunction(_)))
        {
            refuse_any(&[(!is_late, OUTER_AGGREGATE)])?;
            *call = register(self.binder, &mut self.parts.aggregates, "aggregate", call.clone());
        }
        let attachments = if is_late { &mut self.parts.attachments } else { &mut self.parts.row_attachments };
        refuse_any(&[(attachments.len() >= MAX_JOINED_TABLES, "a query with so many subqueries")])?;
        attachments.push(Attachment { rows, parameters, column: column.clone(), asks });
        Ok(Expr::Column(column))
    }
}

fn run_once(plan: LogicalPlan) -> Expr {
    Expr::ScalarSubquery(Subquery { subquery: Arc::new(plan), outer_ref_columns: Vec::new(), spans: Spans::new() })
}

fn wrong_width(expected: usize) -> Error {
    Code::OperandColumns.error(format!("this subquery must have {expected} column(s)"))
}
