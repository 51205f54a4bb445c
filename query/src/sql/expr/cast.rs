//! CAST and CONVERT.

use rowback_formats::{Charset, ColumnType, Flavor, Value};

use super::collation::{Claim, charset_named};
use super::decimal::{self, Digits, MAX_PRECISION, MAX_SCALE, map_to_decimal, power_of_ten};
use super::kernel::{Operand, check_length, map, map_to_string};
use super::{BINARY, Coercibility, Form, Locale, Typed, json, literal, number, reshape, string, temporal, text_type};
use crate::sql::refusal::{invalid, unsupported};
use crate::sql::syntax::ast::{CharacterLength, DataType, ExactNumberInfo};
use crate::{Code, Result};

/// Without a type, it is `CONVERT(value USING charset)`.
pub(crate) fn cast(value: Typed, target: Option<&DataType>, charset: Option<&str>, locale: &Locale) -> Result<Typed> {
    let target = target.unwrap_or(&DataType::Char(None));
    let value = if matches!(target, DataType::Date | DataType::Datetime(_)) {
        value
    } else {
        temporal::localized(value, locale)
    };
    match target {
        DataType::Char(length) | DataType::Character(length) => {
            let text = match charset {
                Some(name) => recoded(value, charset_named(name)?, locale)?,
                None => string::of_connection(value, locale)?,
            };
            match (length, &text.data_type) {
                (None, _) => Ok(text),
                (Some(CharacterLength::IntegerLength { length, unit: None }), ColumnType::Text { .. }) => {
                    reshape::left(&text, literal::integer((*length).try_into().unwrap_or(i64::MAX)), locale)
                }
                _ => Err(unsupported(format!("this CAST to {target}"))),
            }
        }
        _ if charset.is_some() => Err(invalid(format!("{target} has no character set"))),
        DataType::Signed | DataType::SignedInteger => to_integer(value, false),
        DataType::Unsigned | DataType::UnsignedInteger => to_integer(value, true),
        DataType::Decimal(digits) | DataType::Dec(digits) => match *digits {
            ExactNumberInfo::None => to_decimal(value, 10, 0),
            ExactNumberInfo::Precision(precision) => to_decimal(value, precision, 0),
            ExactNumberInfo::PrecisionAndScale(precision, scale) => to_decimal(value, precision, scale as u64),
        },
        DataType::Double(ExactNumberInfo::None) | DataType::DoublePrecision | DataType::Real => {
            Ok(Typed { form: Form::CastDouble, ..number::double(value)? })
        }
        DataType::Float(ExactNumberInfo::None) => to_float(value),
        DataType::Binary(None) => string::binary(value, locale),
        DataType::Binary(Some(length)) => to_fixed_binary(value, *length, locale),
        DataType::Date => temporal::cast_date(value, None, locale),
        DataType::Datetime(precision @ (None | Some(0..=6))) => {
            temporal::cast_date(value, Some(precision.unwrap_or(0) as u8), locale)
        }
        DataType::Time(precision @ (None | Some(0..=6)), _) => {
            temporal::cast_time(value, precision.unwrap_or(0) as u8, locale)
        }
        DataType::Custom(name, sizes) if name.to_string().eq_ignore_ascii_case("YEAR") && sizes.is_empty() => {
            to_year(value, locale)
        }
        DataType::JSON => json::cast(value, locale),
        _ => Err(unsupported(format!("CAST to {target}"))),
    }
}

/// A character that the new character set lacks becomes `?`.
fn recoded(value: Typed, to: Charset, locale: &Locale) -> Result<Typed> {
    let (value, collation) = (string::stringify(value, locale)?, to.default_collation(Flavor::MySql, None));
    match string::charset(&value) {
        _ if to == Charset::Binary => string::binary(value, locale),
        Some(from) if from != to && to != Charset::Utf8mb4 => {
            Ok(map_to_string(&format!("recode[{to}]"), [value], text_type(&collation), move |[text], out| {
                for character in from.decode_stored(text.bytes())?.chars() {
                    out.extend_from_slice(
                        &to.to_stored(&to.encode(character.encode_utf8(&mut [0; 4])).or_else(|_| to.encode("?"))?),
                    );
                }
                Ok(())
            }))
        }
        _ => string::convert(value, &Claim { collation: Some(collation), coercibility: Coercibility::Column }, locale),
    }
}

/// It is cut, or padded with zeros.
fn to_fixed_binary(value: Typed, length: u64, locale: &Locale) -> Result<Typed> {
    check_length(length)?;
    Ok(map_to_string(&format!("to_binary[{length}]"), [string::binary(value, locale)?], BINARY, move |[bytes], out| {
        out.extend_from_slice(bytes.bytes());
        out.resize(length as usize, 0);
        Ok(())
    }))
}

/// An integer keeps its 64 bits.
pub(super) fn to_integer(value: Typed, unsigned: bool) -> Result<Typed> {
    // Only this use of them rounds.
    let value = if unsigned && value.form == Form::Seconds { value.passed_on() } else { value };
    let value = if number::is_spelled(&value) { number::spelled_integer(value)? } else { number::integer(value)? };
    Ok(map("to_bits", [value], number::integer_type(unsigned), move |[value]| {
        let whole = if let Value::Bytes(text) = value { number::leading_integer(text) } else { Some(value.integer()) };
        let whole = whole.filter(|whole| (i64::MIN.into()..=u64::MAX.into()).contains(whole));
        let whole = whole.ok_or_else(|| unsupported("CAST of a number beyond the integers' range"))?;
        Ok(if unsigned { Value::UInt(whole as u64) } else { Value::Int(whole as i64) })
    }))
}

fn to_year(value: Typed, locale: &Locale) -> Result<Typed> {
    let is_date = matches!(value.data_type, ColumnType::Date | ColumnType::DateTime { .. });
    let year = if is_date {
        temporal::call("year", &[value], locale)?
    } else {
        Some(value).filter(|it| Digits::of(it).is_some() || it.data_type == ColumnType::Year)
    };
    let year =
        number::integer(year.ok_or_else(|| unsupported("CAST to YEAR of other than a date or an exact number"))?)?;
    Ok(map("to_year", [year], ColumnType::Year, |[year]| match year.integer() {
        year @ 1901..=2155 => Ok(Value::UInt(year as u64)),
        _ => Err(unsupported("CAST to YEAR of other than the years from 1901 to 2155")),
    }))
}

fn to_float(value: Typed) -> Result<Typed> {
    let result = ColumnType::Float { digits: None, unsigned: false, zerofill: false };
    Ok(map("to_float", [number::double(value)?], result, |[value]| match value.double() {
        value if value.abs() <= f32::MAX.into() => Ok(Value::Float(value as f32)),
        _ => Err(Code::OutOfRange.error("FLOAT value is out of range")),
    }))
}

/// A number that is too large becomes the largest that fits.
fn to_decimal(value: Typed, precision: u64, scale: u64) -> Result<Typed> {
    if !(1..=MAX_PRECISION.into()).contains(&precision) || scale > precision.min(MAX_SCALE.into()) {
        return Err(invalid(format!("DECIMAL({precision},{scale}) is out of range")));
    }
    let digits = Digits::new((precision - scale) as u8, scale as u8);
    let value = decimal::read_as(value, digits, Ok)?;
    let whole = Digits::of(&value).map_or(0, |own| own.whole);
    let (rounded, largest) = (
        decimal::rescale(value, Digits::new(whole + 1, digits.scale))?,
        power_of_ten(digits.precision()) - power_of_ten(0),
    );
    map_to_decimal("clamp", [rounded], digits, move |[value]| Ok(Some(value.decimal().clamp(-largest, largest))))
}

/// Every server rounds a decimal alike when it stores it as an exact number. `None` where the result is uncertain.
pub(crate) fn rounded_for(value: Typed, target: &ColumnType) -> Option<Typed> {
    let scale = match target {
        ColumnType::Integer { .. } => 0,
        ColumnType::Decimal { scale, .. } => *scale,
        _ => {
            let is_certain = value.shown_scale.is_none() && value.printed.is_none() && value.form != Form::HexLiteral;
            return is_certain.then_some(value);
        }
    };
    match Digits::of(&value).filter(|digits| digits.scale > scale) {
        Some(digits) => decimal::rescale(value, Digits::new(digits.whole + 1, scale)).ok(),
        None => (value.form != Form::HexLiteral).then_some(value),
    }
}
