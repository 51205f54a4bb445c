//! The expressions that are by nature true, false or unknown.

use datafusion::logical_expr::{Expr, Operator, lit};
use itertools::Itertools;
use rowback_formats::{ColumnType, Value};

use super::{Block, Clause, Term};
use crate::sql::bind::scope::Declared;
use crate::sql::expr::compare::{between, compare, compare_rows, in_list};
use crate::sql::expr::constant::fold;
use crate::sql::expr::like::like;
use crate::sql::expr::{Form, Typed, literal, logic, temporal};
use crate::sql::refusal::{invalid, refuse_any, unsupported};
use crate::sql::syntax::ast::{self, BinaryOperator};
use crate::sql::syntax::{
    arguments_of, chain, is_call_of, is_name, name_in, requirements, unwrapped, without_negations,
};
use crate::{Code, Result};

impl Block<'_> {
    /// The conditions of a WHERE, an ON or a HAVING, which must all hold.
    pub(in crate::sql::bind) fn conjuncts(&mut self, filter: &ast::Expr) -> Result<Vec<Expr>> {
        let mut conjuncts = Vec::new();
        for (expr, is_negated) in requirements(filter) {
            conjuncts.push(match column_held_to_null(expr, is_negated).filter(|_| self.clause == Clause::Where) {
                Some(column) => self.is_null_or_zero_date(column)?,
                None => logic::negated_if(is_negated, self.condition(expr)?),
            });
        }
        conjuncts.extend(self.look_up_hints(filter));
        Ok(conjuncts)
    }

    /// The server's parser cancels negations in pairs, and `NOT REGEXP` is one. Around a function that it takes for a
    /// condition, that leaves the function itself: `REGEXP_LIKE` with its operands' collation, or `STRCMP` with its sign.
    pub(super) fn negation(&mut self, expr: &ast::Expr) -> Result<Term> {
        let (term, is_negated, is_left_bare) = match without_negations(expr) {
            (ast::Expr::RLike { expr, pattern, negated, .. }, is_negated) => {
                (Term::Value(self.scalar("regexp_like", &[expr, pattern])?), is_negated != *negated, true)
            }
            (inner, is_negated) => {
                (self.term(inner)?, is_negated, ["regexp_like", "strcmp"].iter().any(|name| is_call_of(inner, name)))
            }
        };
        if is_left_bare && !is_negated {
            return Ok(term);
        }
        Ok(Term::Condition(logic::negated_if(is_negated, self.truth(term)?)))
    }

    /// `None` if the expression is by nature a value.
    pub(super) fn predicate(&mut self, expr: &ast::Expr) -> Result<Option<Expr>> {
        use ast::Expr as Syntax;
        let locale = self.locale();
        Ok(Some(match expr {
            Syntax::BinaryOp { op: op @ BinaryOperator::And, .. } => logic::all(self.conditions(chain(expr, op))?),
            Syntax::BinaryOp { op: op @ BinaryOperator::Or, .. } => logic::any(self.operands_of_or(chain(expr, op))?),
            Syntax::BinaryOp { left, op: BinaryOperator::Xor, right } => {
                logic::binary(self.condition(left)?, Operator::NotEq, self.condition(right)?)
            }
            Syntax::BinaryOp { left, op, right } => match comparison(op) {
                Some(operator) => {
                    let (mut lefts, mut rights) = (self.row(left)?, self.row(right)?);
                    if let ([left_value], [right_value]) = (&mut lefts[..], &mut rights[..]) {
                        refuse_computed_day(left_value, right, right_value)?;
                        refuse_computed_day(right_value, left, left_value)?;
                        self.type_marks(&[left, right], [left_value, right_value])?;
                    }
                    self.heed_offset(&lefts, right, &mut rights);
                    self.heed_offset(&rights, left, &mut lefts);
                    compare_rows(&lefts, operator, &rights, locale)?
                }
                None => return Ok(None),
            },
            Syntax::IsNull(operand) | Syntax::IsUnknown(operand) => logic::is_null(self.value(operand)?.expr),
            Syntax::IsNotNull(operand) | Syntax::IsNotUnknown(operand) => {
                logic::not(logic::is_null(self.value(operand)?.expr))
            }
            Syntax::IsTrue(operand) => fold(self.tested(operand)?.is_true()),
            Syntax::IsFalse(operand) => fold(self.tested(operand)?.is_false()),
            Syntax::IsNotTrue(operand) => fold(self.tested(operand)?.is_not_true()),
            Syntax::IsNotFalse(operand) => fold(self.tested(operand)?.is_not_false()),
            // sqlparser takes the second test for one on the first, and MySQL for one on its upper bound.
            Syntax::Between { expr, .. }
            | Syntax::InList { expr, .. }
            | Syntax::InSubquery { expr, .. }
            | Syntax::Like { expr, .. }
                if matches!(**expr, Syntax::Between { .. }) =>
            {
                return Err(unsupported("a test right after BETWEEN, without parentheses,"));
            }
            Syntax::Between { expr, negated, low, high } => {
                let mut value = self.value(expr)?;
                let mut bounds = [self.compared_with(&value, low)?, self.compared_with(&value, high)?];
                self.type_marks(&[expr, low, high], [&mut value].into_iter().chain(&mut bounds))?;
                let [low, high] = bounds;
                logic::negated_if(*negated, between(value, low, high, locale)?)
            }
            Syntax::InList { expr, list, negated } if matches!(unwrapped(expr), Syntax::Tuple(_)) => {
                let row = self.row(expr)?;
                let tests = list.iter().map(|item| compare_rows(&row, Operator::Eq, &self.row(item)?, locale));
                logic::negated_if(*negated, tests.process_results(|tests| logic::any(tests))?)
            }
            Syntax::InList { expr, list, negated } => {
                let mut value = self.value(expr)?;
                let mut items: Vec<_> = list.iter().map(|item| self.compared_with(&value, item)).try_collect()?;
                let written = [&**expr].into_iter().chain(list).collect_vec();
                self.type_marks(&written, [&mut value].into_iter().chain(&mut items))?;
                logic::negated_if(*negated, in_list(value, items, locale)?)
            }
            Syntax::InSubquery { expr, subquery, negated } => {
                logic::negated_if(*negated, self.with_any(expr, Operator::Eq, subquery)?)
            }
            Syntax::AnyOp { left, compare_op, right, .. } | Syntax::AllOp { left, compare_op, right } => {
                self.quantified(left, comparison(compare_op), matches!(expr, Syntax::AllOp { .. }), right)?
            }
            Syntax::Exists { subquery, negated } => logic::negated_if(*negated, self.exists(subquery)?),
            Syntax::Like { negated, any: false, expr, pattern, escape_char } => {
                let usual = Some('\\').filter(|_| !self.binder.settings.quoting().lacks_escapes);
                let escape = escape_char.as_ref().map_or(Ok(usual), |escape| escape_character(&escape.value))?;
                logic::negated_if(*negated, like(self.value(expr)?, self.value(pattern)?, escape, locale)?)
            }
            _ => return Ok(None),
        }))
    }

    fn conditions(&mut self, exprs: Vec<&ast::Expr>) -> Result<Vec<Expr>> {
        exprs.into_iter().map(|expr| self.condition(expr)).collect()
    }

    /// Like [`Self::conditions`], but a parameter's wrong value is no fault after an operand that is always true. In
    /// `? = '' OR day >= ?`, the server never reads the second parameter where the first settles it.
    fn operands_of_or(&mut self, exprs: Vec<&ast::Expr>) -> Result<Vec<Expr>> {
        let has_parameters = self.binder.settings.parameters.as_ref().is_some_and(|values| !values.is_empty());
        let (mut operands, mut is_settled) = (Vec::new(), false);
        for expr in exprs {
            let operand = match self.condition(expr) {
                Err(error) if is_settled && has_parameters && error.code() == Code::WrongValue => continue,
                operand => operand?,
            };
            is_settled |= operand == lit(true);
            operands.push(operand);
        }
        Ok(operands)
    }

    fn compared_with(&mut self, other: &Typed, written: &ast::Expr) -> Result<Typed> {
        let value = self.value(written)?;
        refuse_computed_day(other, written, &value).map(|()| value)
    }

    /// What stands before `IS TRUE` or `IS FALSE`.
    fn tested(&mut self, operand: &ast::Expr) -> Result<Expr> {
        match self.term(operand)? {
            Term::Value(value) if value.data_type == ColumnType::Json => self.json()?.truth(value, self.locale()),
            term => self.truth(term),
        }
    }

    /// Only in WHERE, and between a column and a literal, does the server always heed a zone offset.
    fn heed_offset(&self, column: &[Typed], written: &ast::Expr, constant: &mut [Typed]) {
        if let ([column], ast::Expr::Value(_), [constant]) = (column, unwrapped(written), constant)
            && self.clause == Clause::Where
            && column.form == Form::Column
            && matches!(column.data_type, ColumnType::DateTime { .. } | ColumnType::Timestamp { .. })
        {
            *constant = temporal::without_offset(constant.clone(), self.locale());
        }
    }

    /// Where WHERE requires a NOT NULL column to be NULL, and nowhere else, its zero date counts as that.
    fn is_null_or_zero_date(&mut self, column: &ast::Expr) -> Result<Expr> {
        let value = self.value(column)?;
        let is_null = logic::is_null(value.expr.clone());
        if !matches!(value.data_type, ColumnType::Date | ColumnType::DateTime { .. }) {
            return Ok(is_null);
        }
        Ok(match self.scope.declared(&name_in(column))? {
            Declared::Nullable => is_null,
            Declared::NotNull => {
                logic::any([is_null, compare(value, Operator::Eq, literal::integer(0), self.locale())?])
            }
            Declared::ByTemporaryTable => {
                logic::is_null(temporal::refusing_zero(value, "IS NULL of a zero date from this derived table").expr)
            }
        })
    }
}

/// The server takes a number such as `CURDATE() - 1` for a date where it uses an index, and elsewhere compares it with
/// the column's fourteen digits.
fn refuse_computed_day(column: &Typed, written: &ast::Expr, number: &Typed) -> Result<()> {
    const LEAST_WITH_TIME: i128 = 10_i128.pow(13);
    let has_time = matches!(column.data_type, ColumnType::DateTime { .. } | ColumnType::Timestamp { .. });
    let is_computed = || {
        !matches!(unwrapped(written), ast::Expr::Value(_))
            && !number.expr.any_column_refs()
            && !number.expr.contains_outer()
    };
    let is_moment = || matches!(number.constant(), Some(Value::Int(digits)) if i128::from(digits) >= LEAST_WITH_TIME);
    refuse_any(&[(
        has_time && column.form == Form::Column && number.is_number() && is_computed() && !is_moment(),
        "comparing a DATETIME or TIMESTAMP column with a computed number, such as CURDATE() - 1 for CURDATE() - INTERVAL 1 DAY,",
    )])
}

/// The name in `name IS NULL`, however that is written.
fn column_held_to_null(condition: &ast::Expr, is_negated: bool) -> Option<&ast::Expr> {
    let operand = match (condition, is_negated) {
        (ast::Expr::IsNull(operand) | ast::Expr::IsUnknown(operand), false)
        | (ast::Expr::IsNotNull(operand) | ast::Expr::IsNotUnknown(operand), true) => operand.as_ref(),
        (ast::Expr::Function(call), false) if is_call_of(condition, "isnull") => {
            arguments_of(call).ok()?.into_iter().exactly_one().ok()?
        }
        _ => return None,
    };
    is_name(operand).then_some(operand)
}

fn comparison(operator: &BinaryOperator) -> Option<Operator> {
    Some(match operator {
        BinaryOperator::Eq => Operator::Eq,
        BinaryOperator::NotEq => Operator::NotEq,
        BinaryOperator::Lt => Operator::Lt,
        BinaryOperator::LtEq => Operator::LtEq,
        BinaryOperator::Gt => Operator::Gt,
        BinaryOperator::GtEq => Operator::GtEq,
        BinaryOperator::Spaceship => Operator::IsNotDistinctFrom,
        _ => return None,
    })
}

fn escape_character(written: &ast::Value) -> Result<Option<char>> {
    let text = written.clone().into_string();
    text.and_then(|text| text.chars().at_most_one().ok()).ok_or_else(|| invalid("ESCAPE takes one character"))
}
