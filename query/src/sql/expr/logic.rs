//! Conditions, and the way between them and numbers.

use datafusion::arrow::array::{Array, AsArray, Int64Array};
use datafusion::arrow::datatypes::Int64Type;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::expr::Case;
use datafusion::logical_expr::{Cast, Expr, Operator, binary_expr, lit};
use itertools::Itertools;
use rowback_formats::ColumnType;

use super::constant::fold;
use super::kernel::{row_of, test_arrays};
use super::{BIGINT, Form, Typed, keys, number};
use crate::Result;
use crate::sql::refusal::unsupported;

pub(crate) fn unknown() -> Expr {
    lit(ScalarValue::Boolean(None))
}

/// Unknown, once the value has been computed, which may fail.
pub(super) fn unknown_after(value: Expr) -> Expr {
    if can_fail(&value) { binary(is_null(value), Operator::Eq, unknown()) } else { unknown() }
}

pub(super) fn can_fail(value: &Expr) -> bool {
    !matches!(value, Expr::Column(_) | Expr::Literal(..))
}

/// AND that computes the second also where the first is false.
pub(super) fn both(conditions: [Expr; 2]) -> Expr {
    test_arrays("both", conditions.map(as_number), |truths, rows| {
        let truths = truths.each_ref().map(|truths| truths.as_primitive::<Int64Type>());
        let truth = |truths: &Int64Array, row: usize| {
            let row = row_of(truths.len(), row);
            truths.is_valid(row).then(|| truths.value(row) != 0)
        };
        let conjunction = |row| match truths.map(|truths| truth(truths, row)) {
            [Some(false), _] | [_, Some(false)] => Some(false),
            [first, second] => first.and(second),
        };
        Ok((0..rows).map(conjunction).collect())
    })
}

/// A value as a condition: whether it is other than zero.
pub(crate) fn truth(value: Typed) -> Result<Expr> {
    if value.data_type == ColumnType::Json {
        return Err(unsupported("JSON as a condition"));
    }
    let number = number::numeric(value)?;
    let zero = ScalarValue::new_zero(&number.data_type.arrow_type())?;
    Ok(binary(keys::equality_key(number)?, Operator::NotEq, lit(zero)))
}

/// A condition as 1, 0 or NULL.
pub(crate) fn as_number(condition: Expr) -> Typed {
    let number = fold(Expr::Cast(Cast::new(Box::new(condition), BIGINT.arrow_type())));
    Typed { form: Form::Truth, ..Typed::new(number, BIGINT) }
}

/// DataFusion's own operator, for operands of one Arrow type.
pub(crate) fn binary(left: Expr, operator: Operator, right: Expr) -> Expr {
    fold(binary_expr(left, operator, right))
}

pub(crate) fn not(condition: Expr) -> Expr {
    fold(!condition)
}

pub(crate) fn negated_if(is_negated: bool, condition: Expr) -> Expr {
    if is_negated { not(condition) } else { condition }
}

pub(crate) fn is_null(value: Expr) -> Expr {
    fold(value.is_null())
}

/// AND, as a balanced tree so that a long list does not make a deep one.
pub(crate) fn all(conditions: impl IntoIterator<Item = Expr>) -> Expr {
    conditions.into_iter().tree_reduce(|left, right| binary(left, Operator::And, right)).unwrap_or_else(|| lit(true))
}

/// OR, likewise.
pub(crate) fn any(conditions: impl IntoIterator<Item = Expr>) -> Expr {
    conditions.into_iter().tree_reduce(|left, right| binary(left, Operator::Or, right)).unwrap_or_else(|| lit(false))
}

/// CASE over results of one Arrow type. Only the chosen one is computed.
pub(crate) fn case(branches: impl IntoIterator<Item = (Expr, Expr)>, otherwise: Expr) -> Expr {
    let branches: Vec<_> = branches.into_iter().map(|(when, then)| (Box::new(when), Box::new(then))).collect();
    if branches.is_empty() { otherwise } else { fold(Expr::Case(Case::new(None, branches, Some(Box::new(otherwise))))) }
}
