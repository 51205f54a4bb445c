//! Stored values as text: what the server prints, and SQL that loads back.

mod clock;
mod json;
mod number;
mod shorten;
mod sql;
#[cfg(test)]
mod tests;

pub use clock::{write_date, write_date_time, write_time};
pub use json::is_read_back;
use number::write_float;
pub(crate) use number::write_integer;
pub use number::{write_decimal, write_double};
pub(crate) use shorten::cut_bytes;
pub use shorten::{abridged, one_line};
pub use sql::{LITERAL_SQL_MODE, write_literal, write_string};

use crate::temporal::{Date, DateTime};
use crate::{ColumnType, TimeZone, Value, ValueError};

/// Appends what the server sends for a value in the text protocol, to a utf8mb4 client whose time zone is `zone`.
///
/// Binary types are written raw. The protocol has no text for NULL; here it is `NULL`.
pub fn write_text(
    out: &mut Vec<u8>,
    value: &Value<'_>,
    column_type: &ColumnType,
    zone: &TimeZone,
) -> Result<(), ValueError> {
    let start = out.len();
    match (column_type, value) {
        (_, Value::Null) => out.extend_from_slice(b"NULL"),
        (ColumnType::Integer { .. }, Value::Int(number)) => write_integer(out, *number),
        (ColumnType::Integer { .. } | ColumnType::Year, Value::UInt(number)) => write_integer(out, *number),
        (ColumnType::Float { digits: None, .. }, Value::Float(real)) => write_float(out, *real),
        (ColumnType::Double { digits: None, .. }, Value::Double(real)) => write_double(out, *real),
        (ColumnType::Float { digits: Some((_, scale)), .. }, Value::Float(real)) => {
            number::write_fixed(out, (*real).into(), *scale);
        }
        (ColumnType::Double { digits: Some((_, scale)), .. }, Value::Double(real)) => {
            number::write_fixed(out, *real, *scale);
        }
        (ColumnType::Decimal { scale, .. }, Value::Decimal(unscaled)) => write_decimal(out, *unscaled, *scale),
        // A number that a query has printed already.
        (ColumnType::Decimal { .. }, Value::Bytes(digits)) => out.extend_from_slice(digits),
        (ColumnType::Bit { bits }, Value::UInt(number)) => {
            out.extend_from_slice(&number.to_be_bytes()[8usize.saturating_sub(bits.div_ceil(8).into())..]);
        }
        (ColumnType::Date, Value::Int(days)) => write_date(out, Date::decode(*days as i32)),
        (ColumnType::Time { precision }, Value::Int(micros)) => write_time(out, *micros, *precision),
        (ColumnType::DateTime { precision }, Value::Int(micros)) => {
            write_date_time(out, DateTime::decode(*micros), *precision);
        }
        (ColumnType::Timestamp { precision }, Value::Int(micros)) => {
            write_date_time(out, if *micros == 0 { DateTime::default() } else { zone.to_local(*micros) }, *precision);
        }
        (ColumnType::Text { collation, .. }, Value::Bytes(bytes)) if !collation.charset().is_stored_as_utf8() => {
            out.extend_from_slice(collation.charset().decode(bytes)?.as_bytes());
        }
        (ColumnType::Enum { .. }, Value::UInt(0)) => {}
        (ColumnType::Enum { labels, .. }, Value::UInt(number)) => {
            out.extend_from_slice(labels.get(*number as usize - 1).ok_or(ValueError::WrongKind)?.as_bytes());
        }
        (ColumnType::Set { labels, .. }, Value::UInt(bits)) => write_set(out, *bits, labels),
        (
            ColumnType::Text { .. }
            | ColumnType::Binary { .. }
            | ColumnType::Json
            | ColumnType::Identifier(_)
            | ColumnType::Geometry { .. }
            | ColumnType::Vector { .. },
            Value::Bytes(bytes),
        ) => out.extend_from_slice(bytes),
        _ => return Err(ValueError::WrongKind),
    }
    if let Some(width) = zerofill_width(column_type).filter(|_| !matches!(value, Value::Null)) {
        number::pad_with_zeros(out, start, width);
    }
    Ok(())
}

/// As in the server, an empty label at the front leaves no comma behind.
fn write_set(out: &mut Vec<u8>, bits: u64, labels: &[String]) {
    let start = out.len();
    for (_, label) in (0..u64::BITS).zip(labels).filter(|(bit, _)| bits >> bit & 1 == 1) {
        if out.len() > start {
            out.push(b',');
        }
        out.extend_from_slice(label.as_bytes());
    }
}

fn zerofill_width(column_type: &ColumnType) -> Option<usize> {
    match *column_type {
        ColumnType::Integer { zerofill, .. } => zerofill.map(usize::from),
        ColumnType::Float { digits, zerofill: true, .. } => Some(digits.map_or(12, |(width, _)| width.into())),
        ColumnType::Double { digits, zerofill: true, .. } => Some(digits.map_or(22, |(width, _)| width.into())),
        ColumnType::Decimal { precision, scale, zerofill: true, .. } => {
            Some(usize::from(precision) + usize::from(scale > 0))
        }
        ColumnType::Year => Some(4),
        _ => None,
    }
}
