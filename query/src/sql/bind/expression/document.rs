//! The values that JSON_ARRAY and JSON_OBJECT are given. A decimal there has all the digits that it has inside the server.

use itertools::Itertools;

use super::Block;
use crate::Result;
use crate::sql::expr::{Form, Typed, json};
use crate::sql::refusal::refuse_any;
use crate::sql::syntax::{arguments_of, ast, is_call_of, unwrapped};

impl Block<'_> {
    pub(super) fn members(&mut self, arguments: &[&ast::Expr], has_keys: bool) -> Result<Vec<Typed>> {
        let values = self.values(arguments.iter().copied())?;
        // Beside an aggregate or a window, the other arguments may pass through a temporary table.
        let is_split = values.iter().any(|value| self.is_late(value));
        let member = |(position, (value, written)): (usize, (Typed, &&ast::Expr))| {
            let is_kept =
                has_keys && position % 2 == 0 || is_split && !self.is_late(&value) && value.expr.as_literal().is_none();
            if is_kept { Ok(value) } else { self.member(value, written) }
        };
        values.into_iter().zip(arguments).enumerate().map(member).collect()
    }

    fn is_late(&self, value: &Typed) -> bool {
        let columns = value.expr.column_refs();
        let mut late = self.parts.aggregates.iter().chain(&self.parts.windows).chain(&self.parts.groupings);
        late.any(|(column, _)| columns.contains(column))
    }

    /// It errs towards yes, since a block around this one may be what sorts them.
    fn may_sort_groups(&self) -> bool {
        self.has_group_by && self.binder.annotations_at(self.scope.outside).has_sorting_word
    }

    /// As JSON, where how it is written tells its digits.
    fn member(&mut self, value: Typed, written: &ast::Expr) -> Result<Typed> {
        let written = unwrapped(written);
        let call = match written {
            _ if !json::has_fraction(&value) => return Ok(value),
            ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(..), .. }) => {
                return Ok(Typed { form: Form::Column, ..value });
            }
            // These have all their places, also where they are zero.
            ast::Expr::Cast { .. } | ast::Expr::Convert { .. } => return Ok(Typed { form: Form::Column, ..value }),
            _ if is_call_of(written, "round") && has_fixed_places(written) => {
                return Ok(Typed { form: Form::Column, ..value });
            }
            // As a key of the groups, it would come from a temporary table.
            ast::Expr::BinaryOp { op: ast::BinaryOperator::Multiply, .. } if !self.has_group_by => {
                return json::from_product(value, self.locale());
            }
            ast::Expr::Function(call) if call.over.is_none() => call,
            _ => return Ok(value),
        };
        if is_call_of(written, "avg") {
            refuse_any(&[(
                self.may_sort_groups(),
                "making JSON of an AVG whose groups may be sorted, without ROUND,",
            )])?;
            return Ok(json::from_average(value));
        }
        if !["coalesce", "ifnull"].iter().any(|name| is_call_of(written, name)) {
            return Ok(value);
        }
        let choices = self.members(&arguments_of(call)?, false)?;
        let choices: Vec<_> = choices.into_iter().map(|it| json::from_chosen(it, self.locale())).try_collect()?;
        self.applied("coalesce", &choices)
    }
}

fn has_fixed_places(rounding: &ast::Expr) -> bool {
    let ast::Expr::Function(call) = rounding else { return false };
    arguments_of(call).is_ok_and(|arguments| matches!(arguments[..], [_, ast::Expr::Value(_)]))
}
