//! Choosing among values, as CASE and UNION do: the one type that holds them all.

use datafusion::logical_expr::{Expr, Operator};
use itertools::Itertools;
use rowback_formats::{ColumnType, IntWidth, Value};

use super::compare::{compare, compare_whole};
use super::decimal::{self, Digits};
use super::kernel::{Operand, map, refusing};
use super::{Form, Locale, Typed, literal, logic, number, string, temporal};
use crate::Result;
use crate::sql::refusal::{invalid, refuse_any, unsupported};

pub(super) fn call(name: &str, arguments: &[Typed], locale: &Locale) -> Result<Option<Typed>> {
    Ok(Some(match (name, arguments) {
        ("ifnull", [_, _]) | ("coalesce", [_, ..]) => coalesce(arguments.to_vec(), locale)?,
        ("nullif", [value, other]) => null_if(value.clone(), other.clone(), locale)?,
        ("isnull", [value]) => logic::as_number(logic::is_null(value.expr.clone())),
        ("greatest", [_, _, ..]) => extreme(Operator::GtEq, arguments, locale)?,
        ("least", [_, _, ..]) => extreme(Operator::Lt, arguments, locale)?,
        _ => return Ok(None),
    }))
}

/// `GREATEST` or `LEAST`: a later value takes an earlier one's place if `operator` holds between them.
fn extreme(operator: Operator, values: &[Typed], locale: &Locale) -> Result<Typed> {
    let typed = || values.iter().filter(|value| !value.is_null());
    let is_plain = |value: &Typed| match value.data_type {
        ColumnType::Json | ColumnType::Bit { .. } => false,
        ColumnType::Year | ColumnType::Float { .. } => typed().all(Typed::is_number),
        _ => true,
    };
    let has_text_dates = typed().any(Typed::is_temporal) && !typed().all(Typed::is_temporal);
    refuse_any(&[
        (
            !typed().all(is_plain),
            "GREATEST or LEAST of JSON or BIT, or of a YEAR or FLOAT and what is no number, without a CAST,",
        ),
        (!typed().map(Typed::is_time).all_equal(), "GREATEST or LEAST of a TIME and another type"),
    ])?;
    let values = if has_text_dates { temporal::beside_dates(values, locale)? } else { values.to_vec() };
    let form = if are_years(&values) { Form::Year } else { Form::Computed };
    let values: Vec<_> = values
        .into_iter()
        .map(|value| temporal::allowed_selected(temporal::chosen_stamp(value), locale))
        .map(year_as_integer)
        .try_collect()?;
    let has_one_scale = values.iter().map(number::fixed_decimals).all_equal();
    let mut values = unify(values, locale)?.into_iter().map(|value| Ok(Typed { form, ..value }));
    let better = |held: Result<Typed>, next: Result<Typed>| {
        let (held, next) = (held?, next?);
        let wins = logic::as_number(compare(next.clone(), operator, held.clone(), locale)?);
        let chosen = map("choose", [wins, next, held.clone()], held.data_type.clone(), |[wins, next, held]| {
            Ok(if wins.integer() == 1 { next } else { held }.clone().into_owned())
        });
        Ok(held.with_expr(chosen.expr))
    };
    let chosen = values.by_ref().tree_reduce(better).unwrap_or_else(|| Ok(literal::null()))?;
    let is_date = matches!(chosen.data_type, ColumnType::Date | ColumnType::DateTime { .. });
    let chosen = if is_date { temporal::allowed_extreme(chosen, locale) } else { chosen };
    if has_text_dates {
        Ok(Typed { form: Form::Converted, ..string::stringify(chosen, locale)? })
    } else if has_one_scale || !matches!(chosen.data_type, ColumnType::Decimal { .. }) {
        printed_as_double(chosen, locale)
    } else {
        // It is printed at the largest scale, but keeps its own inside the server.
        Ok(Typed { printed: Some(string::of_connection(chosen.clone(), locale)?.expr), ..chosen })
    }
}

fn year_as_integer(value: Typed) -> Result<Typed> {
    if value.data_type == ColumnType::Year { number::numeric(value) } else { Ok(value) }
}

/// The result beside the first condition that holds. The last result has none, and is the ELSE.
pub(crate) fn case(conditions: Vec<Expr>, results: Vec<Typed>, locale: &Locale) -> Result<Typed> {
    let mut chosen = choose(conditions.clone(), results.clone(), locale)?;
    if number::is_spelled(&chosen) && results.iter().any(|result| result.form == Form::NullIfText) {
        chosen.form = Form::NullIfText;
    } else if chosen.is_string() && chosen.form == Form::Converted {
        chosen.form = Form::ConvertedInCase;
    }
    let differs = |result: &Typed| {
        let is_float = matches!(result.data_type, ColumnType::Float { .. });
        let is_padded = result.data_type != number::without_zerofill(result.data_type.clone());
        !result.is_null()
            && (number::fixed_decimals(result) != number::fixed_decimals(&chosen)
                || is_float
                || is_padded
                || result.printed.is_some())
    };
    if chosen.is_number() && results.iter().any(differs) {
        let mut texts: Vec<_> =
            results.into_iter().map(|result| Ok(string::of_connection(result, locale)?.expr)).collect::<Result<_>>()?;
        chosen.printed = texts.pop().map(|otherwise| logic::case(conditions.into_iter().zip(texts), otherwise));
    }
    Ok(chosen)
}

pub(super) fn coalesce(mut values: Vec<Typed>, locale: &Locale) -> Result<Typed> {
    let is_bits = |value: &Typed| matches!(value.data_type, ColumnType::Bit { .. });
    if values.iter().any(Typed::is_integer) && values.iter().all(|value| is_bits(value) || value.is_integer()) {
        values = values.into_iter().map(number::numeric).try_collect()?;
    }
    // Beside another type, JSON is only its text from here on.
    let is_json = |value: &Typed| value.data_type == ColumnType::Json;
    if !values.iter().all(|value| is_json(value) || value.is_null()) {
        let as_text = |value| if is_json(&value) { string::stringify(value, locale) } else { Ok(value) };
        values = values.into_iter().map(as_text).try_collect()?;
    }
    let conditions = values.iter().dropping_back(1).map(|value| logic::not(logic::is_null(value.expr.clone())));
    printed_as_double(choose(conditions.collect(), values, locale)?, locale)
}

/// As text, a FLOAT from these choices has the digits of a double.
fn printed_as_double(chosen: Typed, locale: &Locale) -> Result<Typed> {
    if !matches!(chosen.data_type, ColumnType::Float { digits: None, .. }) {
        return Ok(chosen);
    }
    Ok(Typed { printed: Some(string::of_connection(number::double(chosen.clone())?, locale)?.expr), ..chosen })
}

fn choose(conditions: Vec<Expr>, results: Vec<Typed>, locale: &Locale) -> Result<Typed> {
    let are_numbers = results.iter().all(|result| result.is_null() || result.is_number());
    let are_plain_strings = results.iter().all(|result| {
        number::is_spelled(result) || result.is_null() || Digits::of(result).is_some_and(|it| it.hidden().is_none())
    });
    let mixes_dates =
        results.iter().any(|it| it.data_type == ColumnType::Date || it.is_temporal() && it.form.is_converted());
    let has_time = results.iter().any(|it| it.is_time() || it.form == Form::ConvertedTime);
    let has_number = results.iter().any(Typed::is_number);
    let has_plain_date =
        results.iter().any(|it| matches!(it.data_type, ColumnType::Date | ColumnType::DateTime { .. }));
    let has_double = results.iter().any(|result| matches!(result.data_type, ColumnType::Double { .. }));
    let (has_date, is_year) = (results.iter().any(Typed::is_temporal), are_years(&results));
    let has_selected = results.iter().any(|result| result.form == Form::Selected);
    let results = results.into_iter().map(|result| match result.data_type {
        ColumnType::Year if are_numbers => number::numeric(result),
        ColumnType::Bit { .. } => Err(unsupported("a choice among BIT values")),
        _ if has_plain_date => Ok(temporal::chosen_stamp(result)),
        _ => Ok(result),
    });
    let mut results = unify(results.try_collect()?, locale)?;
    let otherwise = results.pop().ok_or_else(|| invalid("a choice needs a value"))?;
    let branches = conditions.into_iter().zip(results.into_iter().map(|result| result.expr));
    let form = match otherwise.is_string() && !are_plain_strings {
        true if has_time => Form::ConvertedTime,
        true if has_number && has_date => Form::ConvertedEither,
        true if has_double => Form::ConvertedDouble,
        true => Form::Converted,
        false if otherwise.is_string() && has_number => Form::NullIfText,
        false if mixes_dates && otherwise.data_type != ColumnType::Date => Form::Converted,
        false if has_selected => Form::Selected,
        false if is_year => Form::Year,
        false => Form::Computed,
    };
    Ok(Typed { form, ..otherwise.with_expr(logic::case(branches, otherwise.expr.clone())) })
}

fn are_years<'a>(values: impl IntoIterator<Item = &'a Typed>) -> bool {
    let typed = values.into_iter().filter(|value| !value.is_null());
    typed.map(|value| value.data_type == ColumnType::Year || value.form == Form::Year).all_equal_value() == Ok(true)
}

fn null_if(value: Typed, other: Typed, locale: &Locale) -> Result<Typed> {
    if value.is_string() && !value.is_null() && !other.is_string() {
        return Err(unsupported("NULLIF of a string and another type"));
    }
    // The server makes it a string that some uses read as an integer.
    refuse_any(&[(are_years([&value]), "NULLIF of a YEAR, without a CAST,")])?;
    let condition = compare_whole(value.clone(), Operator::Eq, other, locale)?;
    // Unlike the other choices, NULLIF makes text of dates and times.
    let value = match value.data_type {
        _ if value.is_temporal() => Typed { form: Form::Converted, ..string::stringify(value, locale)? },
        _ if number::is_spelled(&value) => Typed { form: Form::NullIfText, ..value },
        _ => value,
    };
    let chosen = Typed { claim: value.claim.clone(), ..case(vec![condition], vec![literal::null(), value], locale)? };
    let has_fraction = matches!(chosen.data_type, ColumnType::Double { .. } | ColumnType::Decimal { scale: 1.., .. });
    Ok(if has_fraction { Typed { form: Form::NullIfText, ..chosen } } else { chosen })
}

/// One column of each part of a UNION, in one type.
pub(crate) fn unify_columns(values: Vec<Typed>, locale: &Locale) -> Result<Vec<Typed>> {
    // A temporary table turns these into text in ways of its own.
    let is_irregular = |value: &Typed| match value.data_type {
        ColumnType::Integer { zerofill, .. } => zerofill.is_some(),
        ColumnType::Decimal { zerofill, .. } => zerofill || value.shown_scale.is_some(),
        ColumnType::Year => false,
        _ => value.is_number(),
    };
    let is_text = values.iter().any(|value| !value.is_null() && (value.is_string() || value.is_temporal()));
    if let Some(number) = values.iter().find(|value| is_text && is_irregular(value)) {
        return Err(unsupported(format!(
            "a UNION of strings and {} of this kind, without a CAST,",
            number.type_name()
        )));
    }
    let shown = |value: Typed| match value.data_type {
        ColumnType::Year if is_text => {
            number::numeric(refusing(value, "a UNION of strings and the YEAR 0000", |year| year.integer() == 0))
        }
        _ => decimal::shown(value),
    };
    let values = unify(values.into_iter().map(shown).try_collect()?, locale)?;
    Ok(values.into_iter().map(|value| Typed { form: Form::Column, ..value }).collect())
}

/// Converts all to one type.
fn unify(values: Vec<Typed>, locale: &Locale) -> Result<Vec<Typed>> {
    let typed: Vec<_> = values.iter().filter(|value| !value.is_null()).cloned().collect();
    if typed.is_empty() {
        return Ok(values);
    }
    let mut converted = unify_typed(typed, locale)?.into_iter().peekable();
    let model = converted.peek().cloned().unwrap_or_else(literal::null);
    let null = model.with_expr(literal::null_of(&model.data_type)?.expr);
    Ok(values.iter().map(|value| converted.next_if(|_| !value.is_null()).unwrap_or_else(|| null.clone())).collect())
}

fn unify_typed(values: Vec<Typed>, locale: &Locale) -> Result<Vec<Typed>> {
    use ColumnType::{Bit, Geometry, Identifier, Json, Vector, Year};
    let is_special =
        |value: &Typed| matches!(value.data_type, Bit { .. } | Identifier(_) | Json | Geometry { .. } | Vector { .. });
    let is_uniform = values.iter().map(|value| &value.data_type).all_equal();
    if is_uniform && values.iter().all(|value| is_special(value) || value.data_type == Year) {
        Ok(values)
    } else if let Some(special) = values.iter().find(|value| is_special(value) && value.data_type != Json) {
        Err(unsupported(format!("a choice between {} and another type", special.type_name())))
    } else if values.iter().all(Typed::is_temporal) {
        temporal::unify(values, locale)
    } else if values.iter().any(|value| value.is_string() || value.is_temporal()) {
        let is_padded = |value: &Typed| number::fixed_decimals(value).is_some() && Digits::of(value).is_none();
        refuse_any(&[(values.iter().any(is_padded), "a choice between a string and a FLOAT(M,D) or DOUBLE(M,D)")])?;
        string::unify(values, locale)
    } else {
        unify_numbers(values)
    }
}

fn unify_numbers(values: Vec<Typed>) -> Result<Vec<Typed>> {
    let decimals = values.iter().map(number::fixed_decimals).try_fold(0, |most, own| Some(own?.max(most)));
    if stays_float(&values)? {
        let digits = decimals.map(|decimals| (u8::MAX, decimals));
        let float = ColumnType::Float { digits, unsigned: false, zerofill: false };
        return Ok(values.into_iter().map(|value| number::widen(value, float.clone())).collect());
    }
    let values: Vec<_> = values.into_iter().map(number::numeric).try_collect()?;
    let digits = values.iter().map(Digits::of).reduce(|left, right| Some(left?.widest(right?))).flatten();
    let integer = number::common_integer(&values);
    let convert = |value| match (&integer, digits) {
        (Some(integer), _) => Ok(number::widen(value, integer.clone())),
        (None, Some(digits)) => decimal::rescale(value, digits),
        (None, None) => Ok(number::widen(number::double(value)?, number::double_type(decimals))),
    };
    values.into_iter().map(convert).collect()
}

/// FLOAT with a decimal, a double or an INT is a DOUBLE. With another integer it depends on its width, and on which is first.
fn stays_float(values: &[Typed]) -> Result<bool> {
    let (floats, others): (Vec<_>, Vec<_>) =
        values.iter().partition(|value| matches!(value.data_type, ColumnType::Float { .. }));
    let is_wider = |value: &&Typed| match value.data_type {
        ColumnType::Integer { width: IntWidth::Int, .. } => value.form == Form::Column,
        _ => matches!(value.data_type, ColumnType::Double { .. } | ColumnType::Decimal { .. }),
    };
    let is_small = |value: &&Typed| matches!(value.constant(), Some(Value::Int(-100_000..=100_000)));
    if floats.is_empty() || others.iter().any(is_wider) {
        Ok(false)
    } else if others.iter().all(is_small) {
        Ok(matches!(values[0].data_type, ColumnType::Float { .. }))
    } else {
        Err(unsupported("a choice between a FLOAT and an integer that is neither an INT column nor a small constant"))
    }
}
