//! `BETWEEN`, `IN` and `CASE`, in which several values together decide how one is compared with each.

use datafusion::arrow::array::AsArray;
use datafusion::logical_expr::{Expr, Operator};
use itertools::Itertools;
use rowback_formats::{ColumnType, Value};

use super::align::align;
use super::{compare, compare_whole};
use crate::Result;
use crate::sql::expr::collation::{Claim, collator};
use crate::sql::expr::constant::fold;
use crate::sql::expr::decimal::Digits;
use crate::sql::expr::kernel::{Operand, test_arrays, test_each};
use crate::sql::expr::keys::equality_key;
use crate::sql::expr::{Form, Locale, Typed, logic, number, string, temporal};
use crate::sql::refusal::unsupported;

pub(crate) fn between(value: Typed, low: Typed, high: Typed, locale: &Locale) -> Result<Expr> {
    // The server makes `=` of bounds that are written alike, and that compares JSON in another way.
    if value.data_type == ColumnType::Json && low.is_number() && high.is_number() && low.expr != high.expr {
        return between(number::double(value)?, number::double(low)?, number::double(high)?, locale);
    }
    let operands = [&value, &low, &high];
    if operands.iter().any(|operand| operand.data_type == ColumnType::Json) {
        return Err(unsupported("BETWEEN on JSON and other than two different numbers, without a CAST,"));
    }
    let has_fraction = |bound: &Typed| {
        bound.is_number() && bound.data_type != ColumnType::Year && number::fixed_decimals(bound) != Some(0)
    };
    if value.data_type == ColumnType::Year && [&low, &high].into_iter().any(has_fraction) {
        return Err(unsupported("a YEAR BETWEEN numbers with fractions"));
    }
    // One date among the bounds makes dates of all text.
    let is_date = |bound: &Typed| bound.is_temporal() && !bound.is_time();
    if value.is_string() && !value.is_null() && (is_date(&low) && high.is_string() || low.is_string() && is_date(&high))
    {
        Claim::settled(operands, locale)?;
        let [value, low, high] = [value, low, high].map(|operand| temporal::compared_date(operand, locale));
        return between(value?, low?, high?, locale);
    }
    if operands.iter().any(|operand| operand.is_temporal()) {
        let are_constant_numbers =
            [&low, &high].iter().all(|bound| bound.is_number() && bound.constant().is_some_and(|it| it != Value::Null));
        let is_dated = |bound: &Typed| !bound.is_number() || value.form == Form::Column && are_constant_numbers;
        if !operands.iter().filter(|it| it.is_temporal()).map(|it| it.is_time()).all_equal()
            || !(value.is_temporal() && is_dated(&low) && is_dated(&high)
                || low.is_temporal() && high.is_temporal() && !value.is_number())
        {
            return Err(unsupported("BETWEEN that mixes dates with numbers or text in this way"));
        }
    } else if mixes_kinds([&low, &high]) && !value.is_number() || has_approximate_bound(&value, [&low, &high]) {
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
    let is_constant_number = |item: &Typed| item.is_number() && item.constant().is_some_and(|it| it != Value::Null);
    if value.is_temporal() && items.iter().any(Typed::is_number) && !items.iter().all(is_constant_number) {
        return Err(unsupported("an IN list that has numbers and not only constant ones, for a date or a time,"));
    }
    if value.is_time() && items.iter().any(|it| it.is_string() && it.constant().is_none()) {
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

/// `CASE value WHEN other`, in which the server takes the largest unsigned integers for negative ones.
pub(crate) fn case_matches(value: Typed, other: Typed, locale: &Locale) -> Result<Expr> {
    if value.is_time() && other.is_string() && other.constant().is_none() {
        return Err(unsupported("CASE that compares a TIME with varying text"));
    }
    // JSON is compared as its text, or as the number in it.
    if value.data_type == ColumnType::Json && matches!(other.data_type, ColumnType::Text { .. }) {
        return compare_whole(string::stringify(value, locale)?, Operator::Eq, other, locale);
    } else if value.data_type == ColumnType::Json && other.is_integer() {
        return compare_whole(number::double(value)?, Operator::Eq, number::double(other)?, locale);
    }
    let operands = [value, other];
    if operands.iter().any(|it| it.data_type == ColumnType::Json) {
        return Err(unsupported("CASE that compares JSON in this way, without a CAST,"));
    }
    let may_be_negative =
        |it: &Typed| it.is_integer() && !number::is_unsigned(it) && it.constant().is_none_or(|it| it.integer() < 0);
    let [value, other] = if operands.iter().any(may_be_negative) { operands.map(number::signed) } else { operands };
    compare_whole(value, Operator::Eq, other, locale)
}

/// Only in a list of constant integers does the server heed which are unsigned.
fn may_lose_signs(value: &Typed, items: &[Typed]) -> bool {
    let operands = || items.iter().chain([value]);
    let Some(constants) = items.iter().map(Typed::constant).collect::<Option<Vec<_>>>() else {
        return !operands().all(number::is_unsigned);
    };
    let own_range = if number::is_unsigned(value) { 0..1 << 64 } else { i128::MIN..1 << 63 };
    constants.iter().any(|constant| !own_range.contains(&constant.integer())) && !operands().all(Typed::is_integer)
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
