//! Numbers in JSON text. The server does not round them correctly, and the stored double is the one it arrives at.

use std::sync::LazyLock;

use super::write_real;
use crate::text::write_integer;

const MAX_EXPONENT: i64 = 308;
/// Past these, a fraction's digits are ignored.
const MAX_SIGNIFICANT_DIGITS: usize = 17;

static POWERS_OF_TEN: LazyLock<Vec<f64>> =
    LazyLock::new(|| (0..=MAX_EXPONENT).filter_map(|exponent| format!("1e{exponent}").parse().ok()).collect());

pub(super) enum Number {
    Integer(i128),
    Real(f64),
}

impl Number {
    /// The number that `text` starts with, and its length. `None` if it is malformed, or too large for a double.
    pub(super) fn read(text: &[u8]) -> Option<(Self, usize)> {
        let mut rest = text;
        let is_negative = eat(&mut rest, b"-").is_some();
        let whole = digits(&mut rest).filter(|whole| !matches!(whole, [b'0', _, ..]))?;
        let fraction = if eat(&mut rest, b".").is_some() { digits(&mut rest)? } else { &[] };
        let exponent = if eat(&mut rest, b"eE").is_some() { Some(read_exponent(&mut rest)?) } else { None };

        let mut significand = Significand::of_whole(whole, if is_negative { 1 << 63 } else { u64::MAX });
        let sign = if is_negative { -1 } else { 1 };
        let number = match significand.exact {
            Some(integer) if fraction.is_empty() && exponent.is_none() => {
                Self::Integer(i128::from(integer) * i128::from(sign))
            }
            _ => {
                let exponent = exponent.unwrap_or(0) - significand.add_fraction(fraction);
                Self::Real(Some(scale(significand.real, exponent)?).filter(|real| real.is_finite())? * f64::from(sign))
            }
        };
        Some((number, text.len() - rest.len()))
    }

    pub(super) fn write(&self, out: &mut Vec<u8>) {
        match *self {
            Self::Integer(integer) => write_integer(out, integer),
            Self::Real(real) => write_real(out, real),
        }
    }
}

/// Digits gathered in an integer while they fit, and from then on in a double.
struct Significand {
    exact: Option<u64>,
    real: f64,
    /// Not counting the first, nor the zeros that lead a fraction.
    significant_digits: usize,
}

impl Significand {
    fn of_whole(digits: &[u8], limit: u64) -> Self {
        let mut significand = Self { exact: Some(0), real: 0.0, significant_digits: 0 };
        for (index, digit) in digits.iter().enumerate() {
            significand.push(*digit, |exact| {
                exact.checked_mul(10)?.checked_add(u64::from(digit - b'0')).filter(|next| *next <= limit)
            });
            significand.significant_digits += usize::from(index > 0 && significand.exact.is_some());
        }
        significand
    }

    /// Returns how many of the digits were taken.
    fn add_fraction(&mut self, digits: &[u8]) -> i64 {
        let mut taken = 0;
        for digit in digits {
            self.exact = self.exact.filter(|exact| *exact < 1 << f64::MANTISSA_DIGITS);
            if self.exact.is_none() && self.significant_digits >= MAX_SIGNIFICANT_DIGITS {
                break;
            }
            self.push(*digit, |exact| Some(exact * 10 + u64::from(digit - b'0')));
            self.significant_digits += usize::from(self.real > 0.0);
            taken += 1;
        }
        taken
    }

    fn push(&mut self, digit: u8, extend: impl FnOnce(u64) -> Option<u64>) {
        self.exact = self.exact.and_then(extend);
        self.real = self.exact.map_or(self.real * 10.0 + f64::from(digit - b'0'), |exact| exact as f64);
    }
}

fn scale(real: f64, exponent: i64) -> Option<f64> {
    let power = |exponent: i64| POWERS_OF_TEN.get(usize::try_from(exponent).ok()?).copied();
    Some(match exponent {
        0.. => real * power(exponent)?,
        _ if exponent >= -MAX_EXPONENT => real / power(-exponent)?,
        _ => real / power(MAX_EXPONENT)? / power(-exponent - MAX_EXPONENT).unwrap_or(f64::INFINITY),
    })
}

fn read_exponent(text: &mut &[u8]) -> Option<i64> {
    let sign = if eat(text, b"+-") == Some(b'-') { -1 } else { 1 };
    let size =
        digits(text)?.iter().fold(0u32, |size, digit| size.saturating_mul(10).saturating_add((digit - b'0').into()));
    Some(sign * i64::from(size))
}

fn eat(text: &mut &[u8], any_of: &[u8]) -> Option<u8> {
    text.first().filter(|byte| any_of.contains(byte))?;
    text.split_off_first().copied()
}

/// At least one.
fn digits<'a>(text: &mut &'a [u8]) -> Option<&'a [u8]> {
    let count = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    text.split_off(..count).filter(|digits| !digits.is_empty())
}
