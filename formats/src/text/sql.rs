//! Values and names as SQL.

use super::number::{write_double, write_integer};
use super::write_text;
use crate::{Charset, ColumnType, TimeZone, Value, ValueError};

/// The `sql_mode` under which every literal loads back unchanged: mysqldump's, and dates such as February 30th.
pub const LITERAL_SQL_MODE: &str = "NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES";

/// Appends a literal that stores the identical value, under `SET NAMES utf8mb4`, [`LITERAL_SQL_MODE`] and the time
/// zone `zone`. It is valid UTF-8 and has no line break. Only a fixed offset gives every TIMESTAMP its own text.
///
/// The few JSON documents that no literal gives are written as calls of `JSON_OBJECT` and `JSON_ARRAY`.
pub fn write_literal(
    out: &mut Vec<u8>,
    value: &Value<'_>,
    column_type: &ColumnType,
    zone: &TimeZone,
) -> Result<(), ValueError> {
    match (column_type, value) {
        (_, Value::Null) => out.extend_from_slice(b"NULL"),
        (ColumnType::Integer { .. } | ColumnType::Year | ColumnType::Bit { .. }, Value::UInt(number)) => {
            write_integer(out, *number);
        }
        (ColumnType::Integer { .. }, Value::Int(number)) => write_integer(out, *number),
        (ColumnType::Decimal { scale, .. }, Value::Decimal(unscaled)) => super::write_decimal(out, *unscaled, *scale),
        // The server reads every number as a double, so a FLOAT is written as the double that equals it.
        (ColumnType::Float { .. }, Value::Float(real)) => write_real(out, (*real).into()),
        (ColumnType::Double { .. }, Value::Double(real)) => write_real(out, *real),
        (ColumnType::Enum { labels, .. }, Value::UInt(number)) if !are_distinct(labels) || *number == 0 => {
            write_integer(out, *number);
        }
        (ColumnType::Set { labels, .. }, Value::UInt(bits)) if !are_distinct(labels) => write_integer(out, *bits),
        (ColumnType::Text { collation, .. }, Value::Bytes(bytes)) => write_characters(out, bytes, collation.charset()),
        (ColumnType::Json, Value::Bytes(bytes)) => super::json::write_document(out, bytes),
        (ColumnType::Binary { .. } | ColumnType::Geometry { .. } | ColumnType::Vector { .. }, Value::Bytes(bytes)) => {
            write_hex(out, bytes);
        }
        _ => {
            out.push(b'\'');
            write_text(out, value, column_type, zone)?;
            out.push(b'\'');
        }
    }
    Ok(())
}

/// Appends UTF-8 text as a quoted string.
pub fn write_string(out: &mut Vec<u8>, text: &[u8]) {
    out.push(b'\'');
    let mut rest = text;
    while let Some((at, letter)) = rest.iter().enumerate().find_map(|(at, byte)| Some((at, escape_letter(*byte)?))) {
        out.extend_from_slice(&rest[..at]);
        // A doubled quote cannot end the string early, even under NO_BACKSLASH_ESCAPES.
        out.extend_from_slice(&[if letter == b'\'' { letter } else { b'\\' }, letter]);
        rest = &rest[at + 1..];
    }
    out.extend_from_slice(rest);
    out.push(b'\'');
}

#[inline]
fn escape_letter(byte: u8) -> Option<u8> {
    const LETTERS: [u8; 256] = {
        let mut letters = [0; 256];
        (letters[0], letters[10], letters[13], letters[26]) = (b'0', b'n', b'r', b'Z');
        (letters[b'\'' as usize], letters[b'\\' as usize]) = (b'\'', b'\\');
        letters
    };
    Some(LETTERS[usize::from(byte)]).filter(|letter| *letter != 0)
}

/// Whether labels can stand for their numbers in any collation, and need no escaping. Each value asks, so long
/// lists are not examined.
fn are_distinct(labels: &[String]) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b" _-".contains(&byte);
    labels.len() <= 16
        && labels.iter().enumerate().all(|(index, label)| {
            !label.is_empty()
                && label.bytes().all(is_plain)
                && !labels[..index].iter().any(|earlier| earlier.eq_ignore_ascii_case(label))
        })
}

fn write_real(out: &mut Vec<u8>, real: f64) {
    write_double(out, real);
    // Without an exponent this would be the integer 0, which has no sign.
    if real == 0.0 && real.is_sign_negative() {
        out.extend_from_slice(b"e0");
    }
}

fn write_characters(out: &mut Vec<u8>, stored: &[u8], charset: Charset) {
    // sjis has two backslashes, and the server converts ours to the other one.
    if charset.is_stored_as_utf8() || charset.is_ascii_compatible() && stored.is_ascii() && !stored.contains(&b'\\') {
        return write_string(out, stored);
    }
    out.push(b'_');
    out.extend_from_slice(charset.name().as_bytes());
    out.push(b' ');
    write_hex(out, stored);
}

fn write_hex(out: &mut Vec<u8>, bytes: &[u8]) {
    const DIGITS: &[u8; 16] = b"0123456789ABCDEF";
    out.extend_from_slice(b"X'");
    out.extend(bytes.iter().flat_map(|byte| [DIGITS[usize::from(byte >> 4)], DIGITS[usize::from(byte & 15)]]));
    out.push(b'\'');
}
