//! Comparisons of values and of rows.

mod align;
mod several;

use std::cmp::Ordering;

use datafusion::logical_expr::{Expr, Operator, lit};
use rowback_formats::{ColumnType, Value};

use self::align::align;
pub(crate) use self::several::{between, case_matches, in_list};
use super::collation::{Claim, collator};
use super::constant::{check_constant, fold};
use super::kernel::{Operand, map, test_texts};
use super::keys::{equality_key, order_key};
use super::{BIGINT, Locale, Typed, logic, number, temporal};
use crate::{Code, Result};

/// `operator` is one of the six comparisons, or `IsNotDistinctFrom` for `<=>`.
pub(crate) fn compare(left: Typed, operator: Operator, right: Typed, locale: &Locale) -> Result<Expr> {
    let left = temporal::cut_beside(&right, left, locale)?;
    let right = temporal::cut_beside(&left, right, locale)?;
    compare_whole(left, operator, right, locale)
}

/// As `BETWEEN`, `CASE` and `NULLIF` compare, to which text beside a DATE keeps its time of day.
pub(crate) fn compare_whole(left: Typed, operator: Operator, right: Typed, locale: &Locale) -> Result<Expr> {
    if left.is_null() || right.is_null() {
        Claim::settled([&left, &right], locale)?;
        return Ok(match operator {
            Operator::IsNotDistinctFrom => logic::is_null(if left.is_null() { right.expr } else { left.expr }),
            _ => logic::unknown_after(left.expr),
        });
    }
    if left.expr.as_literal().is_some() && right.expr.as_literal().is_none() {
        return compare_whole(right, operator.swap().unwrap_or(operator), left, locale);
    }
    let decimals = number::fixed_decimals(&left).zip(number::fixed_decimals(&right));
    let [aligned, right] = align(left.clone(), right, locale)?;
    let is_equality = matches!(operator, Operator::Eq | Operator::NotEq | Operator::IsNotDistinctFrom);
    let is_with_constant = right.expr.as_literal().is_some() && operator != Operator::IsNotDistinctFrom;
    match (&aligned.data_type, decimals) {
        (ColumnType::Double { .. }, Some((left, right_decimals))) => {
            compare_to_decimals(aligned, operator, right, left.max(right_decimals))
        }
        // Text usually differs from a constant within a few characters, long before a whole key could be written.
        (ColumnType::Text { collation, .. }, _) if is_with_constant => match collator(collation)? {
            collator if collator.is_byte_order() || collator.is_binary() && is_equality => {
                by_key(aligned, operator, right, equality_key)
            }
            collator => Ok(test_texts(&format!("compare[{operator}]"), [aligned, right], move |left, right| {
                satisfies(operator, collator.compare(left, right))
            })),
        },
        _ => {
            let bounds = temporal::implied_bounds(&left, operator, &right, locale)?;
            let exact = match aligned.data_type {
                ColumnType::Date | ColumnType::DateTime { .. } if !is_equality => {
                    temporal::compare_days(aligned, operator, right)
                }
                ColumnType::Json => by_key(aligned, operator, right, equality_key)?,
                _ => by_key(aligned, operator, right, if is_equality { equality_key } else { order_key })?,
            };
            Ok(logic::all(bounds.into_iter().chain([exact])))
        }
    }
}

fn by_key(left: Typed, operator: Operator, right: Typed, key: fn(Typed) -> Result<Expr>) -> Result<Expr> {
    Ok(logic::binary(key(left)?, operator, key(right)?))
}

fn satisfies(operator: Operator, ordering: Ordering) -> bool {
    match operator {
        Operator::Lt => ordering.is_lt(),
        Operator::LtEq => ordering.is_le(),
        Operator::Gt => ordering.is_gt(),
        Operator::GtEq => ordering.is_ge(),
        Operator::NotEq => ordering.is_ne(),
        _ => ordering.is_eq(),
    }
}

/// A FLOAT(M,D) or DOUBLE(M,D) equals what lies within half of the last decimal.
fn compare_to_decimals(left: Typed, operator: Operator, right: Typed, decimals: u8) -> Result<Expr> {
    let tolerance = 5.0 / 10f64.powi(i32::from(decimals) + 1);
    let both_null = logic::all([&left, &right].map(|value| logic::is_null(value.expr.clone())));
    let sign = map(&format!("compare[{decimals}]"), [left, right], BIGINT, move |[left, right]| {
        let difference = left.double() - right.double();
        Ok(Value::Int(if difference.abs() < tolerance { 0 } else { difference.signum() as i64 }))
    });
    let holds = logic::binary(sign.expr, operator, lit(0i64));
    Ok(if operator == Operator::IsNotDistinctFrom { logic::any([holds, both_null]) } else { holds })
}

/// `(a, b) < (c, d)`: the first pair that differs decides.
pub(crate) fn compare_rows(left: &[Typed], operator: Operator, right: &[Typed], locale: &Locale) -> Result<Expr> {
    if left.len() != right.len() {
        return Err(Code::OperandColumns.error(format!(
            "a row of {} values is compared with one of {}",
            left.len(),
            right.len()
        )));
    }
    // The server takes rows apart in a condition, and then computes their constants before it reads anything.
    left.iter().chain(right).filter(|_| left.len() > 1).try_for_each(|value| check_constant(&value.expr))?;
    let test = |at: usize, operator| compare(left[at].clone(), operator, right[at].clone(), locale);
    let strict = match operator {
        Operator::NotEq => return compare_rows(left, Operator::Eq, right, locale).map(logic::not),
        Operator::Lt | Operator::LtEq => Operator::Lt,
        Operator::Gt | Operator::GtEq => Operator::Gt,
        _ => return equal_rows(left, right, |at| test(at, operator)),
    };
    let last = left.len().saturating_sub(1);
    (0..last).try_rfold(test(last, operator)?, |later, at| {
        Ok(logic::case([(test(at, Operator::Eq)?, later)], test(at, strict)?))
    })
}

/// DataFusion would test a column against a constant first, and so hide the error in a pair that comes before it.
fn equal_rows(left: &[Typed], right: &[Typed], test: impl Fn(usize) -> Result<Expr>) -> Result<Expr> {
    let (mut tests, mut fallible) = (Vec::new(), Vec::new());
    for (at, pair) in left.iter().zip(right).map(|(left, right)| [&left.expr, &right.expr]).enumerate() {
        let own = test(at)?;
        if pair.into_iter().any(logic::can_fail) {
            fallible.push(own.clone());
            tests.push(own);
        } else if pair.iter().any(|it| it.as_literal().is_some()) && !fallible.is_empty() {
            tests.push(logic::case([(fold(logic::all(fallible.clone()).is_false()), lit(false))], own));
        } else {
            tests.push(own);
        }
    }
    Ok(logic::all(tests))
}
