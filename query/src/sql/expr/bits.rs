//! Integers as 64 bits: the bit operators, and digits in other bases.

use rowback_formats::{ColumnType, Value};

use super::kernel::{Operand, map, map_to_optional_string};
use super::{BIGINT, Coercibility, Form, Locale, Typed, UNSIGNED, literal, number, string, text_type};
use crate::Result;
use crate::sql::refusal::unsupported;

/// The operators go by their signs.
pub(super) fn call(name: &str, arguments: &[Typed], locale: &Locale) -> Result<Option<Typed>> {
    let operator: fn(u64, u64) -> u64 = match (name, arguments) {
        ("&", [_, _]) => |left, right| left & right,
        ("|", [_, _]) => |left, right| left | right,
        ("^", [_, _]) => |left, right| left ^ right,
        ("<<", [_, _]) => |bits, count| bits.unbounded_shl(count.try_into().unwrap_or(u32::MAX)),
        (">>", [_, _]) => |bits, count| bits.unbounded_shr(count.try_into().unwrap_or(u32::MAX)),
        ("~", [value]) => {
            return Ok(Some(map(name, [word(value)?], UNSIGNED, |[value]| Ok(Value::UInt(!bits(value))))));
        }
        ("bit_count", [value]) => {
            return Ok(Some(map(name, [word(value)?], BIGINT, |[value]| {
                Ok(Value::Int(bits(value).count_ones().into()))
            })));
        }
        ("bin", [value]) => return rebased(value, [10, 2].map(literal::integer), locale).map(Some),
        ("oct", [value]) => return rebased(value, [10, 8].map(literal::integer), locale).map(Some),
        ("conv", [value, from, to]) => {
            return rebased(value, [number::integer(from.clone())?, number::integer(to.clone())?], locale).map(Some);
        }
        _ => return Ok(None),
    };
    let operands = [word(&arguments[0])?, word(&arguments[1])?];
    Ok(Some(map(name, operands, UNSIGNED, move |[left, right]| Ok(Value::UInt(operator(bits(left), bits(right)))))))
}

fn word(value: &Typed) -> Result<Typed> {
    match value.data_type {
        ColumnType::Binary { .. } if !value.is_null() && value.form != Form::HexLiteral => {
            Err(unsupported("a bit operation on a binary string"))
        }
        _ => number::integer(value.clone()),
    }
}

fn bits(value: &Value) -> u64 {
    value.integer() as u64
}

/// Under a negative base, the number has a sign.
fn rebased(value: &Typed, [from, to]: [Typed; 2], locale: &Locale) -> Result<Typed> {
    if value.is_temporal() {
        return Err(unsupported("CONV of a date or a time"));
    }
    let is_number = matches!(value.data_type, ColumnType::Bit { .. }) || value.form == Form::HexLiteral;
    let value = if is_number {
        number::integer(value.clone())?
    } else {
        string::decoded(string::stringify(value.clone(), locale)?)?
    };
    let text =
        map_to_optional_string("conv", [value, from, to], text_type(&locale.collation), |[value, from, to], out| {
            let [from_radix, to_radix] =
                [from, to].map(|base| u32::try_from(base.integer().abs()).ok().filter(|it| (2..=36).contains(it)));
            let Some((from_radix, to_radix)) = from_radix.zip(to_radix) else { return Ok(None) };
            let number = match value {
                Value::Bytes(text) if text.is_empty() => return Ok(None),
                Value::Bytes(text) => read(text, from_radix, from.integer() < 0)?,
                _ => bits(value),
            };
            let is_negative = to.integer() < 0 && (number as i64) < 0;
            let sizes = std::iter::successors(Some(if is_negative { number.wrapping_neg() } else { number }), |size| {
                Some(size / u64::from(to_radix)).filter(|rest| *rest > 0)
            });
            let digits = sizes.filter_map(|size| char::from_digit((size % u64::from(to_radix)) as u32, to_radix));
            out.extend(digits.map(|digit| digit.to_ascii_uppercase() as u8).chain(is_negative.then_some(b'-')));
            out.reverse();
            Ok(Some(()))
        });
    Ok(text.with_coercibility(Coercibility::Literal))
}

fn read(text: &[u8], radix: u32, is_signed: bool) -> Result<u64> {
    let (sign, digits) = match text.trim_ascii_start() {
        [b'-', digits @ ..] => (-1, digits),
        [b'+', digits @ ..] | digits => (1, digits),
    };
    let mut digits = digits.iter().map_while(|digit| char::from(*digit).to_digit(radix));
    let size = digits.try_fold(0u64, |size, digit| size.checked_mul(radix.into())?.checked_add(digit.into()));
    let number = size.map(|size| sign * i128::from(size)).filter(|number| !is_signed || i64::try_from(*number).is_ok());
    number.map(|number| number as u64).ok_or_else(|| unsupported("changing the base of a number beyond 64 bits"))
}
