//! Turning one logged value into its stored form.

use arrow::datatypes::i256;

use super::inflate::inflate_mariadb;
use crate::packed::{
    self, DecimalLayout, POWERS_OF_TEN, big_endian, checked_clock, checked_date, fraction_bytes, little_endian,
    signed_little_endian,
};
use crate::temporal::{DateTime, MICROS_PER_DAY, MICROS_PER_SECOND};
use crate::{Charset, Column, ColumnBuilder, IdentifierKind, Value, json};

/// How to read one column's values.
#[derive(Clone, Debug)]
pub(super) enum Decoder {
    Signed,
    /// Floats too, as their bits.
    Unsigned,
    /// An ENUM's number or a SET's bits. One past the labels shows a definition that is out of date.
    AtMost(u64),
    /// Likewise, for a column with labels that it is not sure of.
    UnsureLabels(u64, Box<Column>),
    Bit,
    Decimal(DecimalLayout),
    Year,
    Date,
    Clock(Clock, u8),
    /// The bytes as they are.
    Bytes,
    /// The log leaves out a BINARY's trailing zeros.
    Padded(usize),
    Text(Charset),
    Identifier(IdentifierKind),
    /// MariaDB's COMPRESSED columns.
    Compressed(Charset),
    /// Text in a character set that is not known, of which only ASCII can be read.
    Ascii,
    /// Text that is taken for UTF-8 by its width alone. In UTF-16 and UTF-32 it would have zero bytes.
    LikelyUtf8,
    Json {
        server_version: u32,
    },
}

/// The formats of types with a time of day. Each goes with a precision.
#[derive(Clone, Copy, Debug)]
pub(super) enum Clock {
    Time,
    DateTime,
    Timestamp,
    OldTime,
    OldDateTime,
    OldTimestamp,
}

/// Where decoded values go.
pub(super) trait Sink {
    /// Any value of up to eight bytes.
    fn push_bits(&mut self, bits: u64);
    fn push_decimal(&mut self, number: i256);
    fn push_bytes(&mut self, bytes: &[u8]);
}

impl Sink for ColumnBuilder {
    #[inline(always)]
    fn push_bits(&mut self, bits: u64) {
        self.push_bits(bits);
    }

    #[inline(always)]
    fn push_decimal(&mut self, number: i256) {
        self.push(&Value::Decimal(number));
    }

    #[inline(always)]
    fn push_bytes(&mut self, bytes: &[u8]) {
        self.push_bytes(bytes);
    }
}

impl Decoder {
    /// `bytes` has the length that the column's logged type gives. `None` if they are no value of that type.
    #[inline(always)]
    pub(super) fn decode(&self, bytes: &[u8], builder: &mut impl Sink, scratch: &mut Vec<u8>) -> Option<()> {
        let bits = match *self {
            Self::Signed => signed_little_endian(bytes).cast_unsigned(),
            Self::Unsigned => little_endian(bytes),
            Self::AtMost(limit) => Some(little_endian(bytes)).filter(|number| *number <= limit)?,
            Self::UnsureLabels(limit, ref column) => {
                Some(little_endian(bytes)).filter(|number| *number <= limit && !column.is_unsure_of(*number))?
            }
            Self::Bit => big_endian(bytes),
            Self::Year => Some(little_endian(bytes)).filter(|year| *year > 0).map_or(0, |year| year + 1900),
            Self::Date => {
                let fields = little_endian(bytes);
                checked_date(fields >> 9, fields >> 5 & 15, fields & 31)?.encode() as u64
            }
            Self::Clock(format, precision) => format.decode(bytes, precision)?.cast_unsigned(),
            Self::Decimal(layout) => return layout.decode(bytes).map(|number| builder.push_decimal(number)),
            Self::Bytes => {
                builder.push_bytes(bytes);
                return Some(());
            }
            Self::Text(charset) => {
                builder.push_bytes(&charset.to_stored(bytes));
                return Some(());
            }
            Self::Ascii => return bytes.iter().all(|byte| (1..0x80).contains(byte)).then(|| builder.push_bytes(bytes)),
            Self::LikelyUtf8 => return (!bytes.contains(&0)).then(|| builder.push_bytes(bytes)),
            Self::Padded(_) | Self::Compressed(_) | Self::Identifier(_) | Self::Json { .. } => {
                return self.rewrite(bytes, builder, scratch);
            }
        };
        builder.push_bits(bits);
        Some(())
    }

    /// The values that are put together in `scratch` first.
    fn rewrite(&self, bytes: &[u8], builder: &mut impl Sink, scratch: &mut Vec<u8>) -> Option<()> {
        scratch.clear();
        match (self, bytes) {
            (&Self::Padded(length), _) if bytes.len() <= length => {
                scratch.extend_from_slice(bytes);
                scratch.resize(length, 0);
            }
            (Self::Identifier(kind), _) => kind.write(scratch, bytes)?,
            (Self::Compressed(_), []) => {}
            // What is short, or does not shrink, follows a zero.
            (Self::Compressed(_), [0, plain @ ..]) => scratch.extend_from_slice(plain),
            (Self::Compressed(_), _) => inflate_mariadb(bytes, scratch)?,
            (&Self::Json { server_version }, _) => json::write_text(scratch, bytes, server_version).ok()?,
            _ => return None,
        }
        // Arrow cannot hold more in one value.
        u32::try_from(scratch.len()).ok()?;
        match self {
            Self::Compressed(charset) => builder.push_bytes(&charset.to_stored(scratch)),
            _ => builder.push_bytes(scratch),
        }
        Some(())
    }
}

impl Clock {
    /// The stored microseconds.
    #[inline]
    fn decode(self, bytes: &[u8], precision: u8) -> Option<i64> {
        // The current formats round the precision up to a whole byte.
        let fraction_bits = 8 * fraction_bytes(precision);
        let split = |number: u64| {
            (
                number >> fraction_bits,
                (number & ((1 << fraction_bits) - 1)) * micros_per_unit(precision + precision % 2),
            )
        };
        match self {
            Self::Time => {
                let number = big_endian(bytes).cast_signed() - (0x80_0000 << fraction_bits);
                let (fields, micros) = split(number.unsigned_abs());
                Some(packed::clock(fields, micros)? * number.signum())
            }
            Self::DateTime => {
                let (fields, micros) = split(big_endian(bytes));
                packed::date_time(fields.checked_sub(1 << 39)?, micros).map(DateTime::encode)
            }
            Self::Timestamp => {
                let (seconds, micros) = split(big_endian(bytes));
                Some(seconds.cast_signed() * MICROS_PER_SECOND + checked_clock(0, 0, 0, micros)?)
            }
            _ if precision == 0 => self.decode_whole_seconds(bytes),
            _ => self.decode_mariadb_fraction(bytes, precision),
        }
    }

    /// The old formats count in decimal: `YYYYMMDDhhmmss`.
    fn decode_whole_seconds(self, bytes: &[u8]) -> Option<i64> {
        let clock = |digits: u64| checked_clock(digits / 10_000, digits / 100 % 100, digits % 100, 0);
        match self {
            Self::OldTime => {
                let digits = signed_little_endian(bytes);
                Some(clock(digits.unsigned_abs())? * digits.signum())
            }
            Self::OldDateTime => {
                let (date, time) = (little_endian(bytes) / 1_000_000, little_endian(bytes) % 1_000_000);
                let date = checked_date(date / 10_000, date / 100 % 100, date % 100)?;
                Some(DateTime { date, micros_of_day: clock(time).filter(|micros| *micros < MICROS_PER_DAY)? }.encode())
            }
            _ => Some(little_endian(bytes).cast_signed() * MICROS_PER_SECOND),
        }
    }

    /// MariaDB's old formats with a fraction count in units of the last digit.
    fn decode_mariadb_fraction(self, bytes: &[u8], precision: u8) -> Option<i64> {
        const TIME_BIAS: i64 = 839 * 3600 * MICROS_PER_SECOND;
        let micros = |bytes| i64::try_from(big_endian(bytes).checked_mul(micros_per_unit(precision))?).ok();
        match self {
            Self::OldTime => Some(micros(bytes)? - TIME_BIAS).filter(|micros| micros.abs() < TIME_BIAS),
            Self::OldDateTime => {
                let (days, micros_of_day) = (micros(bytes)? / MICROS_PER_DAY, micros(bytes)? % MICROS_PER_DAY);
                let (months, day) = (days.cast_unsigned() / 32, days.cast_unsigned() % 32);
                Some(DateTime { date: checked_date(months / 13, months % 13, day)?, micros_of_day }.encode())
            }
            _ => {
                let (seconds, fraction) = bytes.split_at_checked(4)?;
                let fraction = micros(fraction).filter(|micros| *micros < MICROS_PER_SECOND)?;
                Some(big_endian(seconds).cast_signed() * MICROS_PER_SECOND + fraction)
            }
        }
    }
}

#[inline]
fn micros_per_unit(precision: u8) -> u64 {
    POWERS_OF_TEN[6usize.saturating_sub(precision.into())].into()
}
