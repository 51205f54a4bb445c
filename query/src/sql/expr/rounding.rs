//! Rounding numbers, and printing them rounded.

use datafusion::arrow::datatypes::i256;
use rowback_formats::text::{write_decimal, write_text};
use rowback_formats::{TimeZone, Value};

use super::decimal::{Digits, MAX_SCALE, divide_rounding, map_to_decimal, power_of_ten};
use super::kernel::{Operand, map, map_to_string};
use super::number::{self, checked_double, checked_integer, integer_type, is_unsigned, numeric};
use super::{BIGINT, Coercibility, DOUBLE, Form, Locale, Typed, literal, string, text_type};
use crate::Result;
use crate::sql::refusal::unsupported;

/// Up to so many digits, `CEILING` and `FLOOR` of a decimal are a BIGINT.
const MAX_INTEGER_DIGITS: u8 = 18;

pub(super) fn call(name: &str, arguments: &[Typed], locale: &Locale) -> Result<Option<Typed>> {
    Ok(Some(match (name, arguments) {
        ("round", [value]) => round(value.clone(), literal::integer(0), false)?,
        ("round" | "truncate", [value, places]) => round(value.clone(), places.clone(), name == "truncate")?,
        ("ceil" | "ceiling" | "floor", [value]) => to_whole(operand(value.clone())?, name != "floor")?,
        ("format", [value, places]) => format(value, places, *b",.", locale)?,
        ("format", [value, places, country]) => match string::constant_text(country).as_deref() {
            Some("en_US" | "en_GB") => format(value, places, *b",.", locale)?,
            Some("de_DE") => format(value, places, *b".,", locale)?,
            _ => return Err(unsupported("FORMAT in a locale other than en_US, en_GB and de_DE")),
        },
        _ => return Ok(None),
    }))
}

fn operand(value: Typed) -> Result<Typed> {
    if value.form == Form::HexLiteral || value.is_temporal() { number::double(value) } else { numeric(value) }
}

/// Exact numbers round halves away from zero, doubles to even.
fn round(value: Typed, places: Typed, cuts: bool) -> Result<Typed> {
    let (name, value, places) = (if cuts { "truncate" } else { "round" }, operand(value)?, number::integer(places)?);
    let Some(digits) = Digits::of(&value) else {
        return Ok(map(name, [value, places], DOUBLE, move |[value, places]| {
            checked_double(round_double(value.double(), places.integer(), cuts))
        }));
    };
    let fixed = places.constant().map(|places| places.integer());
    let scale = fixed.map_or(digits.shown_scale, |places| places.clamp(0, digits.shown_scale.into()) as u8);
    let factors = move |places: i128| {
        let places = places.clamp(-80, scale.min(digits.scale).into());
        [digits.scale, scale].map(|scale| power_of_ten((i128::from(scale) - places) as u8))
    };
    let fixed = fixed.map(factors);
    let rounded = move |[value, places]: &[Value; 2]| {
        let [divisor, factor] = fixed.unwrap_or_else(|| factors(places.integer()));
        if cuts { value.decimal() / divisor } else { divide_rounding(value.decimal(), divisor) }.wrapping_mul(factor)
    };
    if value.is_integer() {
        let unsigned = is_unsigned(&value);
        return Ok(map(name, [value, places], integer_type(unsigned), move |values| {
            checked_integer(rounded(values).to_i128(), unsigned)
        }));
    }
    map_to_decimal(name, [value, places], Digits::new(digits.whole + 1, scale), move |values| Ok(Some(rounded(values))))
}

fn round_double(value: f64, places: i128, cuts: bool) -> f64 {
    let whole = if cuts { f64::trunc } else { f64::round_ties_even };
    let factor = match places.unsigned_abs() {
        small @ ..=22 => 10u128.pow(small as u32) as f64,
        large => format!("1e{large}").parse().unwrap_or(f64::INFINITY),
    };
    match places {
        ..0 if factor.is_infinite() => 0.0,
        ..0 => whole(value / factor) * factor,
        _ if !(value * factor).is_finite() => value,
        _ => whole(value * factor) / factor,
    }
}

/// `CEILING`, or else `FLOOR`.
fn to_whole(value: Typed, is_upward: bool) -> Result<Typed> {
    let (name, value) = (if is_upward { "ceiling" } else { "floor" }, numeric(value)?);
    let Some(digits) = Digits::of(&value) else {
        let round = if is_upward { f64::ceil } else { f64::floor };
        return Ok(map(name, [value], DOUBLE, move |[value]| Ok(Value::Double(round(value.double())))));
    };
    if value.is_integer() {
        return Ok(Typed { form: Form::Computed, claim: None, ..value.passed_on() });
    }
    let (divisor, step) = (power_of_ten(digits.scale), if is_upward { i256::ONE } else { i256::MINUS_ONE });
    let rounded = move |value: &Value| {
        let (whole, fraction) = (value.decimal() / divisor, value.decimal() % divisor);
        if fraction.signum() == step { whole + step } else { whole }
    };
    if digits.whole < MAX_INTEGER_DIGITS {
        return Ok(map(name, [value], BIGINT, move |[value]| checked_integer(rounded(value).to_i128(), false)));
    }
    map_to_decimal(name, [value], Digits::new(digits.whole + 1, 0), move |[value]| Ok(Some(rounded(value))))
}

/// `marks` are the one between thousands, and the point.
fn format(value: &Typed, places: &Typed, marks: [u8; 2], locale: &Locale) -> Result<Typed> {
    let arguments =
        [if value.is_temporal() { number::double } else { numeric }(value.clone())?, number::integer(places.clone())?];
    let scale = Digits::of(&arguments[0]).map(|digits| digits.scale);
    let text = map_to_string(
        &format!("format{marks:?}"),
        arguments,
        text_type(&locale.collation),
        move |[value, places], out| {
            let places = places.integer().clamp(0, MAX_SCALE.into()) as u8;
            if let Some(scale) = scale {
                write_decimal(
                    out,
                    divide_rounding(value.decimal(), power_of_ten(scale.saturating_sub(places))),
                    scale.min(places),
                );
                out.extend((scale == 0 && places > 0).then_some(b'.'));
                out.resize(out.len() + usize::from(places.saturating_sub(scale)), b'0');
            } else {
                let rounded = Value::Double(round_double(value.double(), places.into(), false));
                write_text(out, &rounded, &number::double_type(Some(places)), &TimeZone::UTC)?;
            }
            let point =
                out.iter().position(|byte| *byte == b'.').inspect(|point| out[*point] = marks[1]).unwrap_or(out.len());
            let first_digit = usize::from(out.starts_with(b"-"));
            (first_digit + 1..=point).rev().step_by(3).skip(1).for_each(|at| out.insert(at, marks[0]));
            Ok(())
        },
    );
    Ok(text.with_coercibility(Coercibility::Literal))
}
