//! The server's packed forms of numbers and times, which rows and binary JSON share.

use arrow::datatypes::{DECIMAL128_MAX_PRECISION, i256};

use crate::temporal::{Date, DateTime, clock_micros};

const GROUP_DIGITS: u8 = 9;
const GROUP_BYTES: [u8; 10] = [0, 1, 1, 2, 2, 3, 3, 4, 4, 4];
pub(crate) const POWERS_OF_TEN: [u32; 10] =
    [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000, 1_000_000_000];

/// An integer of up to eight bytes.
#[inline]
pub(crate) fn little_endian(bytes: &[u8]) -> u64 {
    match *bytes {
        [a] => a.into(),
        [a, b] => u16::from_le_bytes([a, b]).into(),
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
        _ => bytes.iter().rfold(0, |number, byte| number << 8 | u64::from(*byte)),
    }
}

/// An integer of one to eight bytes, in two's complement.
#[inline]
pub(crate) fn signed_little_endian(bytes: &[u8]) -> i64 {
    let unused_bits = 64 - 8 * bytes.len().clamp(1, 8);
    (little_endian(bytes) << unused_bits).cast_signed() >> unused_bits
}

/// An integer of up to eight bytes.
#[inline]
pub(crate) fn big_endian(bytes: &[u8]) -> u64 {
    match *bytes {
        [a, b, c, d] => u32::from_be_bytes([a, b, c, d]).into(),
        _ => bytes.iter().fold(0, |number, byte| number << 8 | u64::from(*byte)),
    }
}

/// The size of a time's fraction: a byte for every two digits.
pub(crate) fn fraction_bytes(precision: u8) -> u8 {
    precision.div_ceil(2)
}

/// Microseconds, from hours, minutes and seconds in bit fields. `None` if one is out of range.
#[inline]
pub(crate) fn clock(fields: u64, micros: u64) -> Option<i64> {
    checked_clock(fields >> 12, fields >> 6 & 63, fields & 63, micros)
}

#[inline]
pub(crate) fn checked_clock(hours: u64, minutes: u64, seconds: u64, micros: u64) -> Option<i64> {
    (hours <= 838 && minutes < 60 && seconds < 60 && micros < 1_000_000)
        .then(|| clock_micros(hours as u32, minutes as u32, seconds as u32, micros as u32))
}

#[inline]
pub(crate) fn checked_date(year: u64, month: u64, day: u64) -> Option<Date> {
    (year <= 9999 && month <= 12 && day <= 31).then_some(Date { year: year as u16, month: month as u8, day: day as u8 })
}

/// From bit fields: `year * 13 + month`, the day, then the time of day.
#[inline]
pub(crate) fn date_time(fields: u64, micros: u64) -> Option<DateTime> {
    let (months, day, hours) = (fields >> 22, fields >> 17 & 31, fields >> 12 & 31);
    let micros_of_day = clock(fields & 0x1_ffff, micros).filter(|_| hours < 24)?;
    Some(DateTime { date: checked_date(months / 13, months % 13, day)?, micros_of_day })
}

/// A DECIMAL is big-endian groups of nine digits, counted away from the point, with a shorter group at each end.
/// The first bit is set if it is positive; if not, all bits are inverted.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DecimalLayout {
    whole_digits: u8,
    scale: u8,
}

impl DecimalLayout {
    /// `None` for an impossible type. A column has at most 65 digits, a computed value in a JSON document a few more.
    pub(crate) fn new(precision: u8, scale: u8) -> Option<Self> {
        (1..=81).contains(&precision).then_some(Self { whole_digits: precision.checked_sub(scale)?, scale })
    }

    pub(crate) fn bytes(self) -> u8 {
        let bytes = |digits: u8| digits / GROUP_DIGITS * 4 + GROUP_BYTES[usize::from(digits % GROUP_DIGITS)];
        bytes(self.whole_digits) + bytes(self.scale)
    }

    /// Passes each group's value and number of digits to `take`, and tells whether the number is negative. `None` if
    /// the bytes are no such number.
    #[inline]
    pub(crate) fn read_groups(self, mut bytes: &[u8], mut take: impl FnMut(u32, u8)) -> Option<bool> {
        let is_negative = bytes.first()? & 0x80 == 0;
        let inversion = if is_negative { u32::MAX } else { 0 };
        let mut sign_bit = 1 << 31;
        let mut read_group = |digits: u8| {
            if digits > 0 {
                let length = GROUP_BYTES[usize::from(digits)];
                let flipped = (inversion ^ std::mem::take(&mut sign_bit)) >> (32 - 8 * length);
                let group = big_endian(bytes.split_off(..usize::from(length))?) as u32 ^ flipped;
                take(Some(group).filter(|group| *group < POWERS_OF_TEN[usize::from(digits)])?, digits);
            }
            Some(())
        };
        read_group(self.whole_digits % GROUP_DIGITS)?;
        (0..self.whole_digits / GROUP_DIGITS + self.scale / GROUP_DIGITS).try_for_each(|_| read_group(GROUP_DIGITS))?;
        read_group(self.scale % GROUP_DIGITS)?;
        bytes.is_empty().then_some(is_negative)
    }

    /// Appends a number that fits, given as the text of its unscaled value.
    pub(crate) fn write(self, out: &mut Vec<u8>, unscaled: &str) {
        let (start, width) = (out.len(), usize::from(self.whole_digits + self.scale));
        let padded = format!("{:0>width$}", unscaled.trim_start_matches('-'));
        let full =
            std::iter::repeat_n(GROUP_DIGITS, (self.whole_digits / GROUP_DIGITS + self.scale / GROUP_DIGITS).into());
        let mut digits = padded.bytes();
        for count in [self.whole_digits % GROUP_DIGITS].into_iter().chain(full).chain([self.scale % GROUP_DIGITS]) {
            let group = digits.by_ref().take(count.into()).fold(0, |group, digit| group * 10 + u32::from(digit - b'0'));
            let group = if unscaled.starts_with('-') { !group } else { group };
            out.extend(&group.to_be_bytes()[4 - usize::from(GROUP_BYTES[usize::from(count)])..]);
        }
        out[start] ^= 0x80;
    }

    /// The unscaled value of a column.
    #[inline]
    pub(crate) fn decode(self, bytes: &[u8]) -> Option<i256> {
        let power = |digits: u8| POWERS_OF_TEN[usize::from(digits)];
        if self.whole_digits + self.scale <= DECIMAL128_MAX_PRECISION {
            let mut number = 0;
            let is_negative = self
                .read_groups(bytes, |group, digits| number = number * i128::from(power(digits)) + i128::from(group))?;
            return Some(i256::from_i128(if is_negative { -number } else { number }));
        }
        let (mut number, wide) = (i256::ZERO, |small: u32| i256::from_i128(small.into()));
        let is_negative = self.read_groups(bytes, |group, digits| {
            number = number.wrapping_mul(wide(power(digits))).wrapping_add(wide(group));
        })?;
        Some(if is_negative { number.wrapping_neg() } else { number })
    }
}
