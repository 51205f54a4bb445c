//! Values where a number is wanted.

use std::str;

use datafusion::arrow::datatypes::i256;
use datafusion::logical_expr::{Cast, Expr};
use itertools::Itertools;
use rowback_formats::{ColumnType, IntWidth, Value};

use super::constant::fold;
use super::decimal::{Digits, MAX_SCALE, divide_rounding, power_of_ten};
use super::kernel::{Operand, map, refusing};
use super::{BIGINT, DOUBLE, Form, Typed, UNSIGNED, json, literal, string, temporal};
use crate::sql::refusal::unsupported;
use crate::{Code, Result};

/// The value as an integer, a decimal or a double.
pub(super) fn numeric(value: Typed) -> Result<Typed> {
    match value.data_type {
        _ if value.is_null() => literal::null_of(&double_type(Some(0))),
        _ if value.form.is_converted() || value.form == Form::ConvertedTime => {
            Err(unsupported("using as a number a value made from another type"))
        }
        ColumnType::Integer { .. } | ColumnType::Decimal { .. } | ColumnType::Double { .. } => Ok(value),
        ColumnType::Float { digits, .. } => Ok(widen(value, double_type(digits.map(|(_, decimals)| decimals)))),
        ColumnType::Year => {
            Ok(Typed::new(value.expr, ColumnType::Integer { width: IntWidth::Small, unsigned: true, zerofill: None }))
        }
        ColumnType::Bit { .. } => Ok(Typed::column(value.expr, UNSIGNED)),
        ColumnType::Enum { .. } | ColumnType::Set { .. } => Ok(widen(value, DOUBLE)),
        ColumnType::Binary { .. } if value.form == Form::HexLiteral => {
            Ok(map("hex_to_number", [value], UNSIGNED, |[bytes]| match bytes.bytes() {
                bytes if bytes.len() > 8 => Err(unsupported("a hexadecimal number of more than 64 bits")),
                bytes => Ok(Value::UInt(bytes.iter().fold(0, |number, byte| number << 8 | u64::from(*byte)))),
            }))
        }
        ColumnType::Text { .. } | ColumnType::Binary { .. } => {
            Ok(map("text_to_double", [string::decoded(value)?], DOUBLE, |[text]| {
                Ok(Value::Double(leading_number(text.bytes())))
            }))
        }
        ColumnType::Date | ColumnType::DateTime { .. } | ColumnType::Time { .. } => Ok(temporal::as_number(value)),
        ColumnType::Json => Ok(json::as_double(value)),
        _ => Err(unsupported(format!("using {} as a number", value.type_name()))),
    }
}

/// The value where a whole number is wanted. Numbers are rounded, and of text only the leading digits count.
pub(super) fn integer(value: Typed) -> Result<Typed> {
    let value = match value.data_type {
        ColumnType::Integer { .. } => return Ok(value),
        ColumnType::Bit { .. } => return numeric(value),
        ColumnType::Set { .. } => return Ok(Typed::new(value.expr, UNSIGNED)),
        ColumnType::Json => json::as_whole(value),
        ColumnType::Decimal { scale, .. } if value.form == Form::Seconds => {
            let unit = power_of_ten(scale);
            map("whole_seconds", [value], BIGINT, move |[seconds]| {
                checked_integer((seconds.decimal() / unit).to_i128(), false)
            })
        }
        ColumnType::Time { precision: 1.. } | ColumnType::DateTime { precision: 1.. } => {
            return Err(unsupported("using a time with fractions as a whole number"));
        }
        ColumnType::Float { .. } if value.form == Form::Computed => {
            return Err(unsupported("using a computed FLOAT as a whole number"));
        }
        ColumnType::Double { .. } if value.form == Form::CastDouble || value.is_choice() => {
            refusing(value, "using as a whole number a fraction from a choice or a CAST to DOUBLE", |it| {
                it.double().fract() != 0.0
            })
        }
        _ if is_spelled(&value) => spelled_integer(value)?,
        _ => numeric(value)?,
    };
    if value.is_integer() {
        return Ok(value);
    }
    let divisor = power_of_ten(Digits::of(&value).map_or(0, |digits| digits.scale));
    Ok(map("to_integer", [value], BIGINT, move |[value]| {
        let whole = match value {
            Value::Decimal(unscaled) => divide_rounding(*unscaled, divisor).to_i128(),
            Value::Double(double) => Some(double.round_ties_even() as i128),
            _ => leading_integer(value.bytes()),
        };
        checked_integer(whole, false).map_err(|_| unsupported("using as a whole number one beyond BIGINT's range"))
    }))
}

/// The text in which a whole number is looked for. Some choices round a fraction that was a number, and cut one that was text.
pub(super) fn spelled_integer(value: Typed) -> Result<Typed> {
    let (is_mixed, text) = (value.form == Form::NullIfText, string::decoded(value)?);
    let rounds_away = |text: &Value| leading_number(text.bytes()).fract().abs() >= 0.5;
    let what = "using as a whole number a fraction from a choice between text and a number";
    Ok(if is_mixed { refusing(text, what, rounds_away) } else { text })
}

/// The value, where the server would take the largest unsigned integers for negative ones.
pub(super) fn signed(value: Typed) -> Typed {
    match value.data_type {
        ColumnType::Integer { width: IntWidth::Big, unsigned: true, .. } => {
            map("signed", [value], BIGINT, |[value]| {
                checked_integer(Some(value.integer()), false)
                    .map_err(|_| unsupported("this use of a number beyond BIGINT's range"))
            })
        }
        _ => value,
    }
}

/// Whether it is a string in which a number is looked for.
pub(super) fn is_spelled(value: &Typed) -> bool {
    matches!(value.data_type, ColumnType::Text { .. } | ColumnType::Binary { .. })
        && matches!(value.form, Form::Column | Form::Computed | Form::NullIfText | Form::Matched | Form::CharsetName)
        && !value.is_null()
}

pub(super) fn leading_integer(text: &[u8]) -> Option<i128> {
    let (sign, digits) = match after_blanks(text) {
        [b'-', digits @ ..] => (-1, digits),
        [b'+', digits @ ..] | digits => (1, digits),
    };
    let mut digits = digits.iter().map_while(|digit| char::from(*digit).to_digit(10));
    digits.try_fold(0i128, |number, digit| number.checked_mul(10)?.checked_add(sign * i128::from(digit)))
}

fn after_blanks(text: &[u8]) -> &[u8] {
    &text[text.iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count()..]
}

/// The value as a double with no fixed number of decimals.
pub(crate) fn double(value: Typed) -> Result<Typed> {
    let value = numeric(value)?;
    Ok(match value.data_type {
        ColumnType::Decimal { scale, .. } => {
            map("decimal_to_double", [value], DOUBLE, move |[value]| Ok(Value::Double(nearest(value.decimal(), scale))))
        }
        _ => widen(value, DOUBLE),
    })
}

/// Arrow's own cast, between number types where it is exact or rounds as MySQL does.
pub(super) fn widen(value: Typed, to: ColumnType) -> Typed {
    let arrow_type = to.arrow_type();
    match value.data_type.arrow_type() == arrow_type {
        true => Typed::new(value.expr, to),
        false => Typed::new(fold(Expr::Cast(Cast::new(Box::new(value.expr), arrow_type))), to),
    }
}

/// The number of decimals that a number is always printed with, if it has one.
pub(super) fn fixed_decimals(value: &Typed) -> Option<u8> {
    match value.data_type {
        ColumnType::Float { digits, .. } | ColumnType::Double { digits, .. } => digits.map(|(_, decimals)| decimals),
        _ => Digits::of(value).map(|digits| digits.shown_scale),
    }
}

pub(super) fn double_type(decimals: Option<u8>) -> ColumnType {
    let digits = decimals.filter(|decimals| *decimals <= MAX_SCALE).map(|decimals| (u8::MAX, decimals));
    ColumnType::Double { digits, unsigned: false, zerofill: false }
}

pub(super) fn is_unsigned(value: &Typed) -> bool {
    matches!(value.data_type, ColumnType::Integer { unsigned: true, .. })
}

/// A result as a BIGINT, or MySQL's error if it is none.
#[inline]
pub(super) fn checked_integer(value: Option<i128>, unsigned: bool) -> Result<Value<'static>> {
    let value = value.and_then(|value| match unsigned {
        true => value.try_into().ok().map(Value::UInt),
        false => value.try_into().ok().map(Value::Int),
    });
    value.ok_or_else(|| {
        Code::OutOfRange.error(format!("BIGINT{} value is out of range", if unsigned { " UNSIGNED" } else { "" }))
    })
}

/// A result as a DOUBLE, or MySQL's error if it is none.
#[inline]
pub(super) fn checked_double(value: f64) -> Result<Value<'static>> {
    if value.is_finite() {
        Ok(Value::Double(value))
    } else {
        Err(Code::OutOfRange.error("DOUBLE value is out of range"))
    }
}

fn nearest(unscaled: i256, scale: u8) -> f64 {
    match unscaled.to_i128() {
        // Both operands are exact, so the one division rounds correctly.
        Some(small) if small.unsigned_abs() < 1 << 53 && scale <= 22 => small as f64 / 10u128.pow(scale.into()) as f64,
        _ => format!("{unscaled}e-{scale}").parse().unwrap_or_default(),
    }
}

/// The number that a string starts with, or 0.
pub(super) fn leading_number(text: &[u8]) -> f64 {
    leading_spelling(text).parse().map_or(0.0, |number: f64| number.clamp(f64::MIN, f64::MAX))
}

/// The sign, the digits and the exponent that a string starts with. Empty if there is no digit.
pub(super) fn leading_spelling(text: &[u8]) -> &str {
    let text = after_blanks(text);
    let after =
        |start: usize, choices: &[u8]| start + usize::from(text.get(start).is_some_and(|b| choices.contains(b)));
    let after_digits = |start: usize| start + text[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let mantissa_end = after_digits(after(after_digits(after(0, b"+-")), b"."));
    let end =
        match Some(after(mantissa_end, b"eE")).filter(|start| *start > mantissa_end).map(|start| after(start, b"+-")) {
            _ if !text[..mantissa_end].iter().any(u8::is_ascii_digit) => 0,
            Some(digits) if after_digits(digits) > digits => after_digits(digits),
            _ => mantissa_end,
        };
    str::from_utf8(&text[..end]).unwrap_or_default()
}

/// Only a column itself is padded with zeros, not what is computed from it.
pub(super) fn without_zerofill(mut data_type: ColumnType) -> ColumnType {
    use ColumnType::{Decimal, Double, Float, Integer};
    match &mut data_type {
        Integer { zerofill, .. } => *zerofill = None,
        Float { zerofill, .. } | Double { zerofill, .. } | Decimal { zerofill, .. } => *zerofill = false,
        _ => {}
    }
    data_type
}

pub(super) fn integer_type(unsigned: bool) -> ColumnType {
    if unsigned { UNSIGNED } else { BIGINT }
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
