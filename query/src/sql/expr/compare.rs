//! Comparisons: which type two values are compared as, and how.

use std::cmp::Ordering;

use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::i256;
use datafusion::logical_expr::{Expr, Operator, lit};
use itertools::Itertools;
use rowback_formats::literal::coerce;
use rowback_formats::{Charset, ColumnType, IntWidth, Literal, TimeZone, Value};

use super::collation::{Claim, collator};
use super::decimal::{self, Digits};
use super::kernel::{Operand, check_constant, fold, map, test_arrays, test_each, test_texts};
use super::keys::{equality_key, order_key};
use super::{BIGINT, DOUBLE, Form, Locale, Typed, json, literal, logic, number, string, temporal};
use crate::sql::refusal::unsupported;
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

fn is_number(value: &Typed) -> bool {
    !value.is_string() && !value.is_temporal()
}

pub(crate) fn between(value: Typed, low: Typed, high: Typed, locale: &Locale) -> Result<Expr> {
    let operands = [&value, &low, &high];
    if operands.iter().any(|operand| operand.data_type == ColumnType::Json) {
        return Err(unsupported("BETWEEN on JSON, without a CAST,"));
    }
    let has_fraction = |bound: &Typed| {
        is_number(bound) && bound.data_type != ColumnType::Year && number::fixed_decimals(bound) != Some(0)
    };
    if value.data_type == ColumnType::Year && [&low, &high].into_iter().any(has_fraction) {
        return Err(unsupported("a YEAR BETWEEN numbers with fractions"));
    }
    if operands.iter().any(|operand| operand.is_temporal()) {
        let are_constant_numbers =
            [&low, &high].iter().all(|bound| is_number(bound) && bound.constant().is_some_and(|it| it != Value::Null));
        let is_dated = |bound: &Typed| !is_number(bound) || value.form == Form::Column && are_constant_numbers;
        let kinds =
            operands.iter().filter(|it| it.is_temporal()).map(|it| matches!(it.data_type, ColumnType::Time { .. }));
        if !kinds.into_iter().all_equal()
            || !(value.is_temporal() && is_dated(&low) && is_dated(&high)
                || low.is_temporal() && high.is_temporal() && !is_number(&value))
        {
            return Err(unsupported("BETWEEN that mixes dates with numbers or text in this way"));
        }
    } else if mixes_kinds([&low, &high]) && !is_number(&value) || has_approximate_bound(&value, [&low, &high]) {
        return between(number::double(value)?, number::double(low)?, number::double(high)?, locale);
    }
    // The server computes both bounds. A plain AND is for a scan to look up.
    let can_fail = logic::can_fail(&high.expr);
    let (value, bounds) = under_one_collation(value, vec![low, high], locale)?;
    let value = match value.data_type {
        ColumnType::Float { .. } | ColumnType::Double { .. } => number::double(value)?,
        _ => value,
    };
    let test = |operator, bound: &Typed| compare_whole(value.clone(), operator, bound.clone(), locale);
    let tests = [test(Operator::GtEq, &bounds[0])?, test(Operator::LtEq, &bounds[1])?];
    Ok(if can_fail { logic::both(tests) } else { logic::all(tests) })
}

/// One such bound makes doubles of all three, unless both are constants that are stored in a column's type.
fn has_approximate_bound(value: &Typed, bounds: [&Typed; 2]) -> bool {
    let is_approximate = |bound: &&Typed| {
        number::is_spelled(bound) || matches!(bound.data_type, ColumnType::Double { .. } | ColumnType::Float { .. })
    };
    Digits::of(value).is_some()
        && bounds.iter().any(is_approximate)
        && !(value.form == Form::Column && bounds.iter().all(|bound| bound.constant().is_some()))
}

pub(crate) fn in_list(value: Typed, items: Vec<Typed>, locale: &Locale) -> Result<Expr> {
    Claim::settled(items.iter().chain([&value]).filter(|item| item.is_string()), locale)?;
    if value.is_null() || items.len() == 1 {
        let comparisons = items.into_iter().map(|item| compare(value.clone(), Operator::Eq, item, locale));
        return comparisons.process_results(|comparisons| logic::any(comparisons));
    }
    if !value.is_temporal() && items.iter().any(Typed::is_temporal) {
        return Err(unsupported("an IN list of dates, for a value that is none,"));
    }
    let is_constant_number = |item: &Typed| is_number(item) && item.constant().is_some_and(|it| it != Value::Null);
    if value.is_temporal() && items.iter().any(is_number) && !items.iter().all(is_constant_number) {
        return Err(unsupported("an IN list that has numbers and not only constant ones, for a date or a time,"));
    }
    if matches!(value.data_type, ColumnType::Time { .. })
        && items.iter().any(|it| it.is_string() && it.constant().is_none())
    {
        return Err(unsupported("an IN list of varying text, for a TIME,"));
    }
    if value.data_type != ColumnType::Json && items.iter().any(|item| item.data_type == ColumnType::Json) {
        return Err(unsupported("JSON in an IN list"));
    }
    let is_loose = may_lose_signs(&value, &items);
    let signed = |operand| if is_loose { number::signed(operand) } else { operand };
    let (value, items) = under_one_collation(signed(value), items.into_iter().map(signed).collect(), locale)?;
    if let Some(test) = among_few_texts(&value, &items)? {
        return Ok(test);
    }
    // Items that are compared as the same type share one look-up.
    let mut lists: Vec<(Expr, Vec<Expr>)> = Vec::new();
    let mut others = Vec::new();
    for item in items {
        if item.is_null() {
            others.push(logic::unknown_after(value.expr.clone()));
            continue;
        }
        let [key, item] = align(value.clone(), item, locale)?.map(equality_key);
        let (key, item) = (key?, item?);
        match lists.iter_mut().find(|(other, _)| *other == key) {
            _ if item.as_literal().is_none() => others.push(logic::binary(key, Operator::Eq, item)),
            Some((_, list)) => list.push(item),
            None => lists.push((key, vec![item])),
        }
    }
    Ok(logic::any(lists.into_iter().map(|(key, list)| fold(key.in_list(list, false))).chain(others)))
}

/// Only in a list of constant integers does the server heed which are unsigned.
fn may_lose_signs(value: &Typed, items: &[Typed]) -> bool {
    let operands = || items.iter().chain([value]);
    let Some(constants) = items.iter().map(Typed::constant).collect::<Option<Vec<_>>>() else {
        return !operands().all(number::is_unsigned);
    };
    let own_range = if number::is_unsigned(value) { 0..1 << 64 } else { i128::MIN..1 << 63 };
    constants.iter().any(|constant| !own_range.contains(&constant.integer()))
        && !operands().all(|operand| matches!(operand.data_type, ColumnType::Integer { .. }))
}

/// A few constants are compared sooner than a text's key is written.
fn among_few_texts(value: &Typed, items: &[Typed]) -> Result<Option<Expr>> {
    let constants = items.iter().map(string::constant_text).collect::<Option<Vec<_>>>().filter(|all| all.len() <= 8);
    let (ColumnType::Text { collation, .. }, Some(constants)) = (&value.data_type, constants) else { return Ok(None) };
    let collator = collator(collation)?;
    Ok((!collator.is_binary()).then(|| {
        test_arrays(&format!("in{constants:?}"), [value.clone()], move |[texts], _| {
            Ok(test_each(texts.as_string_view(), |text| {
                constants.iter().any(|item| collator.compare(text, item).is_eq())
            }))
        })
    }))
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

/// Where a string is compared with several others, all of them decide the collation.
fn under_one_collation(value: Typed, mut others: Vec<Typed>, locale: &Locale) -> Result<(Typed, Vec<Typed>)> {
    let is_plain_string = |value: &Typed| value.is_string() && value.data_type != ColumnType::Json;
    if !is_plain_string(&value) || !others.iter().all(is_plain_string) {
        return Ok((value, others));
    }
    others.insert(0, value);
    let mut strings = string::align_all(others, locale)?;
    Ok((strings.remove(0), strings))
}

fn mixes_kinds<'a>(values: impl IntoIterator<Item = &'a Typed>) -> bool {
    !values
        .into_iter()
        .filter(|value| !value.is_null())
        .map(|value| (value.is_string(), value.is_temporal()))
        .all_equal()
}

/// Converts both to the type that they are compared as.
fn align(left: Typed, right: Typed, locale: &Locale) -> Result<[Typed; 2]> {
    let operands = [left, right];
    for operand in &operands {
        if let ColumnType::Geometry { .. } | ColumnType::Vector { .. } = operand.data_type {
            return Err(unsupported(format!("comparing {}", operand.type_name())));
        }
    }
    if operands.iter().any(|operand| operand.data_type == ColumnType::Json) {
        if operands.iter().any(|operand| operand.form.is_converted() && operand.data_type != ColumnType::Json) {
            return Err(unsupported("comparing JSON with a value made from another type"));
        }
        Claim::settled(operands.iter().filter(|operand| operand.is_string()), locale)?;
        if has_stored_constant(&operands) {
            return Err(unsupported("comparing constant JSON with a BIGINT or YEAR column"));
        }
        let [left, right] = operands.map(|operand| json::compared(operand, locale));
        Ok([left?, right?])
    } else if let Some(own) = operands.iter().find(|operand| matches!(operand.data_type, ColumnType::Identifier(_))) {
        let [left, right] = operands.each_ref().map(|operand| as_identifier(operand, &own.data_type));
        Ok([left?, right?])
    } else if operands.iter().any(Typed::is_temporal) {
        temporal::align(operands, locale)
    } else if operands.iter().all(Typed::is_string) {
        string::align(operands, locale)
    } else {
        let [left, right] = operands;
        align_numbers(left, right)
    }
}

/// Whether the server stores one in the other's type before it compares them, whatever that loses.
fn has_stored_constant(operands: &[Typed; 2]) -> bool {
    let is_wide =
        |value: &Typed| matches!(value.data_type, ColumnType::Integer { width: IntWidth::Big, .. } | ColumnType::Year);
    operands.iter().any(|it| it.form == Form::Column && is_wide(it))
        && operands.iter().any(|it| it.constant().is_some())
}

/// MariaDB reads a string that is compared with a UUID or an address as one.
fn as_identifier(value: &Typed, data_type: &ColumnType) -> Result<Typed> {
    if value.data_type == *data_type {
        return Ok(value.clone());
    }
    let refusal = format!("comparing a UUID or an address with {} that does not spell one", value.type_name());
    let (ColumnType::Text { .. }, result) = (&value.data_type, data_type.clone()) else {
        return Err(unsupported(refusal));
    };
    Ok(map("to_identifier", [value.clone()], data_type.clone(), move |[text]| {
        let literal = Literal::String { bytes: text.bytes().into(), charset: Charset::Utf8mb4 };
        coerce(&literal, &result, &TimeZone::UTC).map(Value::into_owned).map_err(|_| unsupported(&refusal))
    }))
}

fn align_numbers(left: Typed, right: Typed) -> Result<[Typed; 2]> {
    if let Some(constant) = constant_in_type_of(&left, &right)? {
        return Ok([left, constant]);
    }
    let operands = [number::numeric(left)?, number::numeric(right)?];
    let [left, right] = match (operands.each_ref().map(Digits::of), common_integer(&operands)) {
        (_, Some(common)) => operands.map(|operand| Ok(number::widen(operand, common.clone()))),
        ([Some(left), Some(right)], _) => operands.map(|operand| decimal::rescale(operand, left.widest(right))),
        _ => operands.map(number::double),
    };
    Ok([left?, right?])
}

/// An integer type that holds all of these, if they are integers and there is one.
pub(super) fn common_integer(values: &[Typed]) -> Option<ColumnType> {
    let kinds = values.iter().map(|value| match value.data_type {
        ColumnType::Integer { width, unsigned, .. } => Some((width, unsigned)),
        _ => None,
    });
    let kinds: Vec<_> = kinds.collect::<Option<_>>()?;
    match kinds.iter().map(|(_, unsigned)| *unsigned).all_equal_value() {
        Ok(unsigned) => Some(ColumnType::Integer { width: kinds.iter().max()?.0, unsigned, zerofill: None }),
        Err(_) => (!kinds.contains(&(IntWidth::Big, true))).then_some(BIGINT),
    }
}

/// A constant in the type of the exact number that it is compared with, if it fits without loss. The other side is
/// then left as it is stored, for a scan to look up.
fn constant_in_type_of(value: &Typed, constant: &Typed) -> Result<Option<Typed>> {
    if value.data_type == ColumnType::Year && constant.constant().is_some() {
        // The server reads some small constants as years of two digits.
        let year = number::double(constant.clone())?.constant();
        if matches!(year, Some(Value::Double(year)) if year < 100.0 && (year != 0.0 || constant.is_string())) {
            return Err(unsupported("comparing a YEAR with a constant below 100"));
        }
    }
    let Some(digits) = Digits::of(value) else { return Ok(None) };
    // Only for a column does the server read text or a double as an exact number.
    let exact = match (&constant.data_type, constant.constant()) {
        (ColumnType::Text { .. }, _) if value.form == Form::Column => {
            string::constant_text(constant).and_then(|text| decimal::parse(&text))
        }
        (&DOUBLE, Some(Value::Double(double))) if value.form == Form::Column && double.fract() == 0.0 => {
            decimal::parse(&format!("{double:.0}"))
        }
        _ => Some(constant.clone()),
    };
    let fitted = exact.and_then(|exact| {
        let unscaled = exact.constant().filter(|constant| *constant != Value::Null)?.decimal();
        let factor = decimal::power_of_ten(digits.scale.checked_sub(Digits::of(&exact)?.scale)?);
        fit(unscaled.checked_mul(factor)?, &value.data_type)
    });
    fitted.map(|fitted| literal::stored(&fitted, value.data_type.clone())).transpose()
}

fn fit(unscaled: i256, data_type: &ColumnType) -> Option<Value<'static>> {
    match *data_type {
        ColumnType::Decimal { precision, .. } => {
            (unscaled.wrapping_abs() < decimal::power_of_ten(precision)).then_some(Value::Decimal(unscaled))
        }
        ColumnType::Integer { unsigned, .. } => {
            let count = 1i128 << (8 * data_type.arrow_type().primitive_width()?);
            let range = if unsigned { 0..count } else { -count / 2..count / 2 };
            number::checked_integer(unscaled.to_i128().filter(|value| range.contains(value)), unsigned).ok()
        }
        _ => None,
    }
}
