//! Numbers as the server prints them.

use std::fmt;
use std::io::Write;

use arrow::datatypes::i256;

pub(crate) fn write_integer(out: &mut Vec<u8>, number: impl itoa::Integer) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

/// A DECIMAL, with exactly `scale` digits after its point.
pub fn write_decimal(out: &mut Vec<u8>, unscaled: i256, scale: u8) {
    if unscaled.is_negative() {
        out.push(b'-');
    }
    let start = out.len();
    match unscaled.to_i128() {
        Some(unscaled) => write_integer(out, unscaled.unsigned_abs()),
        None => write_formatted(out, format_args!("{}", unscaled.wrapping_abs())),
    }
    if scale > 0 {
        pad_with_zeros(out, start, usize::from(scale) + 1);
        out.insert(out.len() - usize::from(scale), b'.');
    }
}

/// A FLOAT, to six significant digits.
pub(super) fn write_float(out: &mut Vec<u8>, real: f32) {
    let mut buffer = [0; 16];
    let mut unused = &mut buffer[..];
    // The longest is `-1.23456e-45`, which fits.
    let _ = write!(unused, "{real:.5e}");
    let length = 16 - unused.len();
    Significand::parse(&buffer[..length]).write_general(out);
}

/// A DOUBLE, in the fewest digits that read back as it.
pub fn write_double(out: &mut Vec<u8>, real: f64) {
    Significand::shortest(real).write_general(out);
}

/// A FLOAT(M, D) or a DOUBLE(M, D). Past the digits that identify the value, the server prints zeros.
pub(super) fn write_fixed(out: &mut Vec<u8>, real: f64, scale: u8) {
    let (shortest, scale) = (Significand::shortest(real), usize::from(scale));
    if shortest.fraction_len() <= scale {
        shortest.write_plain(out, scale);
    } else {
        write_formatted(out, format_args!("{real:.scale$}"));
    }
}

/// Puts zeros before what was written from `start` on, until it is `width` bytes long.
pub(super) fn pad_with_zeros(out: &mut Vec<u8>, start: usize, width: usize) {
    let missing = width.saturating_sub(out.len() - start);
    if missing > 0 {
        out.splice(start..start, std::iter::repeat_n(b'0', missing));
    }
}

fn write_formatted(out: &mut Vec<u8>, text: fmt::Arguments<'_>) {
    // Writing to a vector cannot fail.
    let _ = out.write_fmt(text);
}

/// A number as `0.DIGITS` times 10^`point`, with no zero at either end of the digits.
struct Significand {
    negative: bool,
    digits: [u8; 24],
    length: usize,
    point: i32,
}

impl Significand {
    fn shortest(real: f64) -> Self {
        Self::parse(ryu::Buffer::new().format(real).as_bytes())
    }

    fn parse(text: &[u8]) -> Self {
        let mut parts = text.split(|byte| *byte == b'e');
        let mantissa = parts.next().unwrap_or_default();
        let exponent = parts.next().and_then(|text| std::str::from_utf8(text).ok()?.parse().ok()).unwrap_or(0);
        let mut number = Self { negative: text.starts_with(b"-"), digits: [0; 24], length: 0, point: exponent };
        let mut is_fraction = false;
        for &byte in mantissa {
            match byte {
                b'.' => is_fraction = true,
                b'0' if number.length == 0 => number.point -= i32::from(is_fraction),
                b'0'..=b'9' => {
                    number.digits[number.length] = byte;
                    number.length += 1;
                    number.point += i32::from(!is_fraction);
                }
                _ => {}
            }
        }
        number.length = number.digits[..number.length].iter().rposition(|digit| *digit != b'0').map_or(0, |at| at + 1);
        if number.length == 0 {
            number.point = 0;
        }
        number
    }

    fn fraction_len(&self) -> usize {
        usize::try_from(self.length as i32 - self.point).unwrap_or(0)
    }

    /// The server uses an exponent below 1e-15, and for whole numbers from 1e15.
    fn write_general(&self, out: &mut Vec<u8>) {
        if self.point > -15 && (self.point <= 15 || self.fraction_len() > 0) {
            return self.write_plain(out, self.fraction_len());
        }
        Self { point: 1, ..*self }.write_plain(out, self.length - 1);
        out.push(b'e');
        write_integer(out, self.point - 1);
    }

    fn write_plain(&self, out: &mut Vec<u8>, fraction_len: usize) {
        let digits = &self.digits[..self.length];
        let digit = |index: i32| usize::try_from(index).ok().and_then(|index| digits.get(index)).map_or(b'0', |d| *d);
        if self.negative {
            out.push(b'-');
        }
        out.extend((0.min(self.point - 1)..self.point).map(digit));
        if fraction_len > 0 {
            out.push(b'.');
            out.extend((self.point..).take(fraction_len).map(digit));
        }
    }
}
