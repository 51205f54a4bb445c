//! Literals assigned to numeric columns.

use arrow::datatypes::i256;

use super::{Literal, OUT_OF_RANGE, Origin, Refusal, UNCERTAIN};
use crate::{IntWidth, Value};

const NOT_A_NUMBER: Refusal = Refusal::Problem("is not a number");

pub(super) fn integer(literal: &Literal<'_>, width: IntWidth, unsigned: bool) -> Result<Value<'static>, Refusal> {
    width.store(whole_number(literal)?, unsigned).ok_or(OUT_OF_RANGE)
}

/// Rounds as the server does: a floating-point literal's halves to even, any other's away from zero.
fn whole_number(literal: &Literal<'_>) -> Result<i128, Refusal> {
    match literal {
        // To MySQL `X'31'` is 49, and to MariaDB the string '1'.
        Literal::Hex(bytes) if Digits::parse(bytes).is_ok() => Err(UNCERTAIN),
        Literal::Hex(bytes) | Literal::Bit(bytes) => Ok(big_endian(bytes)?.into()),
        _ if is_floating_point(literal) => Ok(double(literal)?.round_ties_even() as i128),
        _ => Digits::parse(literal.spelling()?)?.scaled(0, 20)?.to_i128().ok_or(OUT_OF_RANGE),
    }
}

pub(super) fn decimal(literal: &Literal<'_>, precision: u8, scale: u8, unsigned: bool) -> Result<i256, Refusal> {
    let converted;
    let text = match literal {
        _ if is_floating_point(literal) => {
            converted = format!("{:e}", double(literal)?);
            converted.as_bytes()
        }
        _ => literal.spelling()?,
    };
    let unscaled = Digits::parse(text)?.scaled(scale, precision)?;
    if unsigned && unscaled.is_negative() { Err(OUT_OF_RANGE) } else { Ok(unscaled) }
}

pub(super) fn real(
    literal: &Literal<'_>,
    digits: Option<(u8, u8)>,
    unsigned: bool,
    mut max: f64,
    origin: Origin,
) -> Result<f64, Refusal> {
    let mut real = double(literal)?;
    // An integer or a decimal has no negative zero.
    if real == 0.0 && origin == Origin::Typed && matches!(literal, Literal::Number(_)) && !is_floating_point(literal) {
        real = 0.0;
    }
    if let Some((precision, scale)) = digits {
        // The server's own arithmetic, whose rounding errors are part of the stored value.
        let unit = power_of_ten(scale);
        real = real.floor() + ((real - real.floor()) * unit).round_ties_even() / unit;
        // The largest value that fits may be stored, and so printed, as a larger one.
        if origin == Origin::Typed {
            max = max.min(power_of_ten(precision.saturating_sub(scale)) - 1.0 / unit);
        }
    }
    if real.abs() > max || unsigned && real < 0.0 { Err(OUT_OF_RANGE) } else { Ok(real) }
}

/// The nearest double, which repeated multiplication misses past 10^22.
fn power_of_ten(exponent: u8) -> f64 {
    match 10u128.checked_pow(exponent.into()) {
        Some(power) => power as f64,
        None => format!("1e{exponent}").parse().unwrap_or(f64::INFINITY),
    }
}

fn double(literal: &Literal<'_>) -> Result<f64, Refusal> {
    let text = std::str::from_utf8(literal.spelling()?).map_err(|_| NOT_A_NUMBER)?;
    text.trim_matches(' ').parse::<f64>().ok().filter(|real| real.is_finite()).ok_or(NOT_A_NUMBER)
}

pub(super) fn bits(literal: &Literal<'_>, bits: u8) -> Result<u64, Refusal> {
    let number = match literal {
        Literal::String { bytes, .. } | Literal::Hex(bytes) | Literal::Bit(bytes) => big_endian(bytes)?,
        _ => plain_unsigned(literal.spelling()?).ok_or(UNCERTAIN)?,
    };
    if u64::BITS - number.leading_zeros() > bits.into() { Err(OUT_OF_RANGE) } else { Ok(number) }
}

pub(super) fn year(literal: &Literal<'_>) -> Result<u64, Refusal> {
    let text = literal.spelling()?;
    match plain_unsigned(text).ok_or(UNCERTAIN)? {
        0 if text.len() == 4 || !matches!(literal, Literal::String { .. }) => Ok(0),
        year @ 0..70 => Ok(2000 + year),
        year @ 70..100 => Ok(1900 + year),
        year @ 1901..=2155 => Ok(year),
        _ => Err(OUT_OF_RANGE),
    }
}

/// A number that is nothing but digits.
pub(super) fn plain_unsigned(text: &[u8]) -> Option<u64> {
    let append = |number: u64, byte: &u8| number.checked_mul(10)?.checked_add(char::from(*byte).to_digit(10)?.into());
    text.iter().try_fold(0, append).filter(|_| !text.is_empty())
}

/// How the server prints an integer or a decimal literal: no plus sign, leading zeros or negative zero.
pub(super) fn printed(literal: &Literal<'_>) -> Result<Vec<u8>, Refusal> {
    let Digits { negative, whole, fraction, .. } = Digits::parse(literal.spelling()?)?;
    if is_floating_point(literal) || whole.len() + fraction.len() > 65 || fraction.len() > 30 {
        return Err(UNCERTAIN);
    }
    let is_zero = whole.is_empty() && fraction.iter().all(|digit| *digit == b'0');
    let sign: &[u8] = if negative && !is_zero { b"-" } else { b"" };
    let point: &[u8] = if fraction.is_empty() { b"" } else { b"." };
    Ok([sign, if whole.is_empty() { b"0" } else { whole }, point, fraction].concat())
}

fn is_floating_point(literal: &Literal<'_>) -> bool {
    matches!(literal, Literal::Number(text) if text.bytes().any(|byte| byte | 0x20 == b'e'))
}

fn big_endian(bytes: &[u8]) -> Result<u64, Refusal> {
    (bytes.len() <= 8).then(|| crate::packed::big_endian(bytes)).ok_or(OUT_OF_RANGE)
}

/// A decimal numeral, taken apart.
struct Digits<'a> {
    negative: bool,
    /// Without leading zeros.
    whole: &'a [u8],
    fraction: &'a [u8],
    exponent: i16,
}

impl<'a> Digits<'a> {
    fn parse(text: &'a [u8]) -> Result<Self, Refusal> {
        let split_digits = |text: &'a [u8]| text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
        let (negative, unsigned) = match text.trim_ascii() {
            [b'-', rest @ ..] => (true, rest),
            [b'+', rest @ ..] | rest => (false, rest),
        };
        let (whole, rest) = split_digits(unsigned);
        let (fraction, rest) = rest.strip_prefix(b".").map_or((&[][..], rest), split_digits);
        let exponent = match rest {
            _ if whole.is_empty() && fraction.is_empty() => None,
            [] => Some(0),
            [b'e' | b'E', exponent @ ..] => std::str::from_utf8(exponent).ok().and_then(|text| text.parse().ok()),
            _ => None,
        };
        let whole = &whole[whole.iter().take_while(|digit| **digit == b'0').count()..];
        Ok(Self { negative, whole, fraction, exponent: exponent.ok_or(NOT_A_NUMBER)? })
    }

    /// The number times 10^`scale`, rounded half away from zero, if that has at most `precision` digits.
    fn scaled(&self, scale: u8, precision: u8) -> Result<i256, Refusal> {
        let Ok(kept) = usize::try_from(self.whole.len() as i64 + i64::from(self.exponent) + i64::from(scale)) else {
            return Ok(i256::ZERO);
        };
        let digit = |index: usize| {
            let digit = self.whole.get(index).or_else(|| self.fraction.get(index - self.whole.len()));
            digit.map_or(0, |digit| digit - b'0')
        };
        let carry = digit(kept) >= 5;
        let magnitude = if kept <= 18 {
            let magnitude = (0..kept).fold(0, |sum, index| sum * 10 + u64::from(digit(index))) + u64::from(carry);
            let fits = magnitude.checked_ilog10().is_none_or(|log| log < precision.into());
            fits.then(|| i256::from_i128(magnitude.into()))
        } else {
            let ten = i256::from_i128(10);
            let append = |sum: i256, index| sum.checked_mul(ten)?.checked_add(i256::from_i128(digit(index).into()));
            let magnitude = (0..kept).try_fold(i256::ZERO, append);
            let rounded = magnitude.and_then(|magnitude| magnitude.checked_add(i256::from_i128(carry.into())));
            rounded.filter(|rounded| Some(*rounded) < ten.checked_pow(precision.into()))
        };
        let magnitude = magnitude.ok_or(OUT_OF_RANGE)?;
        Ok(if self.negative { magnitude.wrapping_neg() } else { magnitude })
    }
}
