//! Calls of aggregates.

use super::expression::{Block, Clause, excerpt};
use super::grouping::register;
use crate::Result;
use crate::sql::expr::aggregate::{self, Aggregate};
use crate::sql::expr::{BIGINT, Typed};
use crate::sql::refusal::{invalid, refuse_any, unsupported};
use crate::sql::syntax::ast::{self, FunctionArg, FunctionArgExpr, FunctionArguments};

impl Block<'_> {
    /// `None` if it is a call of another kind. The name is in lower case.
    pub(super) fn aggregate_call(&mut self, name: &str, call: &ast::Function) -> Result<Option<Typed>> {
        refuse_any(&[(call.over.is_some(), "a window function")])?;
        let Some(function) = Aggregate::named(name) else { return Ok(None) };
        match &call.args {
            FunctionArguments::List(list) if list.clauses.is_empty() => {
                let is_distinct = list.duplicate_treatment == Some(ast::DuplicateTreatment::Distinct);
                self.aggregate(function, &list.args, is_distinct).map(Some)
            }
            _ => Err(unsupported(excerpt(call))),
        }
    }

    fn aggregate(&mut self, function: Aggregate, arguments: &[FunctionArg], is_distinct: bool) -> Result<Typed> {
        let is_allowed = match self.clause {
            Clause::Select | Clause::Having => true,
            Clause::OrderBy => self.has_group_by || !self.parts.aggregates.is_empty(),
            _ => false,
        };
        if !is_allowed {
            return Err(invalid(format!("an aggregate cannot be used in {} here", self.clause)));
        }
        let (binder, locale) = (self.binder, self.locale());
        let argument = match arguments {
            [FunctionArg::Unnamed(FunctionArgExpr::Expr(argument))] => argument,
            [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)] if function == Aggregate::Count && !is_distinct => {
                let count = register(binder, &mut self.parts.aggregates, "count", aggregate::count_rows());
                return Ok(Typed::new(count, BIGINT));
            }
            _ => return Err(unsupported("an aggregate of other than one value")),
        };
        let clause = std::mem::replace(&mut self.clause, Clause::AggregateArgument);
        let mut value = self.value(argument)?;
        self.clause = clause;
        if self.has_group_by && value.shown_scale.is_some() {
            let exact = value.expr.clone();
            value = aggregate::as_in_temporary_table(value)?;
            self.parts.roundings.push((value.expr.clone(), exact));
        }
        let aggregates = &mut self.parts.aggregates;
        function.apply(value, is_distinct, &mut |call| register(binder, aggregates, "aggregate", call), locale)
    }
}
