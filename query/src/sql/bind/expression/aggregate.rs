//! Calls of aggregates, over groups and over windows.

use datafusion::logical_expr::Expr;
use itertools::Itertools;
use rowback_formats::ColumnType;

use super::{Block, Clause};
use crate::sql::bind::plan::register;
use crate::sql::bind::rounding::{Rounding, Stage};
use crate::sql::bind::select::position;
use crate::sql::expr::aggregate::list::{self, Concatenation};
use crate::sql::expr::aggregate::{self, Aggregate};
use crate::sql::expr::arithmetic::Arithmetic;
use crate::sql::expr::window::{Window, Work};
use crate::sql::expr::{BIGINT, Form, Typed, decimal, literal, logic, string};
use crate::sql::refusal::{invalid, refuse_any, unsupported};
use crate::sql::syntax::ast::{self, FunctionArg, FunctionArgExpr, FunctionArgumentClause, FunctionArguments};
use crate::sql::syntax::{arguments_of, excerpt, plain_arguments};
use crate::{Code, Result};

/// Whether it is the name of an aggregate that can also be a window function, as all but GROUP_CONCAT can.
fn takes_window(name: &str) -> bool {
    Aggregate::named(name).is_some() || matches!(name, "json_arrayagg" | "json_objectagg")
}

impl Block<'_> {
    /// `None` if it is a call of another kind. The name is in lower case.
    pub(super) fn aggregate_call(&mut self, name: &str, call: &ast::Function) -> Result<Option<Typed>> {
        match (name, &call.over) {
            (_, Some(over)) => return self.window_call(name, call, over).map(Some),
            ("any_value", _) => return self.any_value(&arguments_of(call)?).map(Some),
            ("grouping", _) => return self.grouping(&arguments_of(call)?).map(Some),
            _ if !takes_window(name) && name != "group_concat" => return Ok(None),
            _ => {}
        }
        let is_allowed = match self.clause {
            Clause::Select | Clause::Having | Clause::Window | Clause::WindowKey => true,
            Clause::OrderBy => self.has_group_by || !self.parts.aggregates.is_empty(),
            _ => false,
        };
        let clause = std::mem::replace(&mut self.clause, Clause::AggregateArgument);
        let value = self.aggregate_over_rows(name, call, None)?;
        self.clause = clause;
        // One that reads none of this query's columns is an outer query's.
        if !is_allowed && value.expr.any_column_refs() {
            return Err(Code::MisplacedAggregate.error(format!("an aggregate cannot be used in {} here", self.clause)));
        }
        Ok(Some(value))
    }

    /// `None` if it is no aggregate.
    pub(super) fn aggregate_over(
        &mut self,
        name: &str,
        call: &ast::Function,
        window: &Window,
    ) -> Result<Option<Typed>> {
        takes_window(name).then(|| self.aggregate_over_rows(name, call, Some(window))).transpose()
    }

    fn aggregate_over_rows(&mut self, name: &str, call: &ast::Function, window: Option<&Window>) -> Result<Typed> {
        let FunctionArguments::List(list) = &call.args else { return Err(unsupported(excerpt(call))) };
        let is_distinct = list.duplicate_treatment == Some(ast::DuplicateTreatment::Distinct);
        refuse_any(&[
            (is_distinct && window.is_some(), "DISTINCT in a window function"),
            (!list.clauses.is_empty() && name != "group_concat", &excerpt(call)),
            (call.null_treatment.is_some() && window.is_none(), &excerpt(call)),
        ])?;
        let (function, locale) = (Aggregate::named(name), self.locale());
        self.parts.is_streamed |= window.is_none() && (is_distinct || function.is_none());
        if let ("count", [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)], false) = (name, &list.args[..], is_distinct)
        {
            return Ok(Typed::new(self.computed(aggregate::count_rows(), window), BIGINT));
        }
        let written = plain_arguments(&list.args)?;
        if let ("json_arrayagg", [_], false) | ("json_objectagg", [_, _], false) = (name, &written[..], is_distinct) {
            let has_key = written.len() == 2;
            let members = self.members(&written, has_key)?;
            let single = self.applied(name.trim_end_matches("agg"), &members)?;
            let key = members.into_iter().next().filter(|_| has_key);
            return list::merge_json(single, key, &mut |call| self.computed(call, window), locale);
        }
        let values = self.values(written.iter().copied())?;
        match (name, function, &values[..]) {
            ("count", _, [_, _, ..]) if is_distinct => {
                Ok(Typed::new(self.computed(aggregate::count_distinct(list::combined_key(values)?), None), BIGINT))
            }
            (_, Some(function), [value]) => {
                if window.is_some() {
                    let value = decimal::shown(value.clone())?;
                    return function.apply(value, is_distinct, &mut |call| self.computed(call, window), locale);
                }
                let value = self.rounded(value.clone(), Stage::Argument)?;
                let result = function.apply(value, is_distinct, &mut |call| self.computed(call, None), locale)?;
                self.rounded(result.dated_as(Form::Aggregated), Stage::Result)
            }
            ("group_concat", _, [_, ..]) => self
                .concatenation(values, is_distinct, &list.clauses)?
                .apply(&mut |call| self.computed(call, None), locale),
            _ => Err(Code::Syntax.error(format!("{} cannot take these arguments", name.to_uppercase()))),
        }
    }

    /// The column that will hold the result of one of DataFusion's aggregates.
    fn computed(&mut self, call: Expr, window: Option<&Window>) -> Expr {
        match (call, window) {
            (Expr::AggregateFunction(mut call), Some(window)) => {
                self.over(window.framed(Work::Aggregate(call.func), call.params.args.remove(0)))
            }
            (call, _) => self
                .binder
                .outer_aggregate(&call)
                .unwrap_or_else(|| register(self.binder, &mut self.parts.aggregates, "aggregate", call)),
        }
    }

    /// As a temporary table would have it, until the block's shape shows whether there is one.
    fn rounded(&mut self, value: Typed, stage: Stage) -> Result<Typed> {
        if !self.has_group_by || value.shown_scale.is_none() {
            return Ok(value);
        }
        let rounded = aggregate::as_in_temporary_table(value.clone())?;
        self.parts.roundings.push(Rounding { stage, rounded: rounded.expr.clone(), exact: value.expr });
        Ok(rounded)
    }

    fn concatenation(
        &mut self,
        parts: Vec<Typed>,
        is_distinct: bool,
        clauses: &[FunctionArgumentClause],
    ) -> Result<Concatenation> {
        let (mut order, mut separator) = (Vec::new(), ",".to_owned());
        for clause in clauses {
            match clause {
                FunctionArgumentClause::Separator(text) if let ast::Value::SingleQuotedString(text) = &text.value => {
                    separator.clone_from(text);
                }
                FunctionArgumentClause::OrderBy(keys) if keys.iter().all(|key| key.options.nulls_first.is_none()) => {
                    for key in keys {
                        let part = position(&key.expr, &parts).map(|part| part.cloned());
                        order.push((part.unwrap_or_else(|| self.value(&key.expr))?, key.options.asc.unwrap_or(true)));
                    }
                }
                other => return Err(unsupported(format!("{} in GROUP_CONCAT", excerpt(other)))),
            }
        }
        let max_bytes = self.binder.settings.group_concat_max_len.try_into().unwrap_or(usize::MAX);
        Ok(Concatenation { parts, is_distinct, order, separator, max_bytes })
    }

    fn any_value(&mut self, arguments: &[&ast::Expr]) -> Result<Typed> {
        let [value] = arguments else { return Err(Code::ArgumentCount.error("ANY_VALUE takes one argument")) };
        let value = self.value(value)?;
        self.parts.any_values.extend(value.expr.column_refs().into_iter().cloned());
        let is_stamp = matches!(value.data_type, ColumnType::Timestamp { .. });
        let value = if is_stamp { value.dated_as(Form::Selected) } else { value };
        string::without_labels(decimal::signed(value.passed_on()), self.locale())
    }

    /// A bit for each key, which is set where a row sums up all of its values.
    fn grouping(&mut self, keys: &[&ast::Expr]) -> Result<Typed> {
        let is_late = !matches!(self.clause, Clause::Where | Clause::On | Clause::GroupBy | Clause::AggregateArgument);
        if !self.has_rollup || !is_late || keys.is_empty() {
            return Err(Code::MisplacedAggregate.error("GROUPING tests the keys of a GROUP BY … WITH ROLLUP, after it"));
        }
        let keys = self.values(keys.iter().copied())?;
        let groupings = &mut self.parts.groupings;
        let bits = keys.into_iter().map(|key| logic::as_number(register(self.binder, groupings, "grouping", key.expr)));
        let append = |all: Result<Typed>, bit: Result<Typed>| {
            Arithmetic::Add.apply(Arithmetic::Multiply.apply(all?, literal::integer(2))?, bit?)
        };
        bits.collect_vec().into_iter().map(Ok).reduce(append).unwrap_or_else(|| Err(invalid("GROUPING needs a key")))
    }
}
