//! CAST.

use rowback_formats::{ColumnType, Value};

use super::collation::Claim;
use super::decimal::{self, Digits, MAX_PRECISION, MAX_SCALE, divide_rounding, map_to_decimal, power_of_ten};
use super::kernel::{Operand, map};
use super::{BIGINT, Coercibility, Form, Locale, Typed, UNSIGNED, literal, number, string, temporal};
use crate::Result;
use crate::sql::refusal::{invalid, unsupported};
use crate::sql::syntax::ast::{DataType, ExactNumberInfo};

pub(crate) fn cast(value: Typed, target: &DataType, locale: &Locale) -> Result<Typed> {
    match target {
        DataType::Signed | DataType::SignedInteger => to_integer(value, false),
        DataType::Unsigned | DataType::UnsignedInteger => to_integer(value, true),
        DataType::Decimal(digits) | DataType::Dec(digits) => match *digits {
            ExactNumberInfo::None => to_decimal(value, 10, 0),
            ExactNumberInfo::Precision(precision) => to_decimal(value, precision, 0),
            ExactNumberInfo::PrecisionAndScale(precision, scale) => to_decimal(value, precision, scale as u64),
        },
        DataType::Double(ExactNumberInfo::None) | DataType::DoublePrecision | DataType::Real => number::double(value),
        DataType::Char(None) | DataType::Character(None) => {
            let claim = Claim { collation: Some(locale.collation.clone()), coercibility: Coercibility::Column };
            string::convert(value, &claim, locale)
        }
        DataType::Binary(None) => string::binary(value, locale),
        DataType::Date => temporal::date(value, locale),
        DataType::Datetime(precision @ (None | Some(0..=6))) => {
            temporal::rounded_date_time(value, precision.unwrap_or(0) as u8, locale)
        }
        _ => Err(unsupported(format!("CAST to {target}"))),
    }
}

/// An integer keeps its 64 bits. Other numbers are rounded, and of text only the leading digits count.
pub(super) fn to_integer(value: Typed, unsigned: bool) -> Result<Typed> {
    let is_text = matches!(value.data_type, ColumnType::Text { .. } | ColumnType::Binary { .. });
    let value = if is_text && matches!(value.form, Form::Column | Form::Computed) {
        string::decoded(value)?
    } else {
        number::numeric(value)?
    };
    let divisor = power_of_ten(Digits::of(&value).map_or(0, |digits| digits.scale));
    Ok(map("to_integer", [value], if unsigned { UNSIGNED } else { BIGINT }, move |[value]| {
        let whole = match value {
            Value::Decimal(unscaled) => divide_rounding(*unscaled, divisor).to_i128(),
            Value::Double(double) => Some(double.round_ties_even() as i128),
            Value::Bytes(text) => leading_integer(text),
            _ if unsigned => return Ok(Value::UInt(value.integer() as u64)),
            _ => return Ok(Value::Int(value.integer() as i64)),
        };
        number::checked_integer(whole, unsigned).map_err(|_| unsupported("CAST of a number beyond the integer's range"))
    }))
}

fn leading_integer(text: &[u8]) -> Option<i128> {
    let (sign, digits) = match &text[text.iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count()..] {
        [b'-', digits @ ..] => (-1, digits),
        [b'+', digits @ ..] | digits => (1, digits),
    };
    let mut digits = digits.iter().map_while(|digit| char::from(*digit).to_digit(10));
    digits.try_fold(0i128, |number, digit| number.checked_mul(10)?.checked_add(sign * i128::from(digit)))
}

/// A number that is too large becomes the largest that fits.
fn to_decimal(value: Typed, precision: u64, scale: u64) -> Result<Typed> {
    if !(1..=MAX_PRECISION.into()).contains(&precision) || scale > precision.min(MAX_SCALE.into()) {
        return Err(invalid(format!("DECIMAL({precision},{scale}) is out of range")));
    }
    let digits = Digits::new((precision - scale) as u8, scale as u8);
    if value.is_null() {
        return literal::null_of(&digits.column_type());
    }
    let refusal = unsupported(format!("CAST of {} to DECIMAL", value.type_name()));
    let value = match string::constant_text(&value) {
        Some(text) => decimal::parse(&text),
        None => Some(number::numeric(value)?),
    };
    let (own, value) = value.and_then(|value| Some((Digits::of(&value)?, value))).ok_or(refusal)?;
    let rounded = decimal::rescale(value, Digits::new(own.whole + 1, digits.scale))?;
    let largest = power_of_ten(digits.precision()) - power_of_ten(0);
    map_to_decimal("clamp", [rounded], digits, move |[value]| Ok(Some(value.decimal().clamp(-largest, largest))))
}

/// Every server rounds a decimal alike when it stores it as an exact number. `None` where the result is uncertain.
pub(crate) fn rounded_for(value: Typed, target: &ColumnType) -> Option<Typed> {
    let scale = match target {
        ColumnType::Integer { .. } => 0,
        ColumnType::Decimal { scale, .. } => *scale,
        _ => {
            let is_certain = value.shown_scale.is_none() && !matches!(value.form, Form::MixedScales | Form::HexLiteral);
            return is_certain.then_some(value);
        }
    };
    match Digits::of(&value).filter(|digits| digits.scale > scale) {
        Some(digits) => decimal::rescale(value, Digits::new(digits.whole + 1, scale)).ok(),
        None => (value.form != Form::HexLiteral).then_some(value),
    }
}
