//! The binary form that tables and binlogs hold.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::{JsonError, MAX_DEPTH, write_real, write_string};
use crate::packed::{self, DecimalLayout, POWERS_OF_TEN, little_endian, signed_little_endian};
use crate::text::{write_date, write_date_time, write_double, write_integer, write_time};

const SMALL_OBJECT: u8 = 0;
pub(super) const LARGE_OBJECT: u8 = 1;
pub(super) const LARGE_ARRAY: u8 = 3;
pub(super) const LITERAL: u8 = 4;
const INT16: u8 = 5;
const UINT16: u8 = 6;
const INT32: u8 = 7;
const UINT32: u8 = 8;
pub(super) const INT64: u8 = 9;
pub(super) const UINT64: u8 = 10;
pub(super) const DOUBLE: u8 = 11;
pub(super) const STRING: u8 = 12;
pub(super) const OPAQUE: u8 = 15;
/// The column type of an opaque value.
pub(super) const DECIMAL: u8 = 246;

/// The text that a server prints for a binary document. Versions are written like 80402.
pub(crate) fn to_text(binary: &[u8], server_version: u32) -> Result<String, JsonError> {
    let mut text = Vec::new();
    write_text(&mut text, binary, server_version)?;
    String::from_utf8(text).map_err(|_| JsonError::Corrupt)
}

/// Appends what [`to_text`] gives, without checking that the document's strings are UTF-8.
pub(crate) fn write_text(out: &mut Vec<u8>, binary: &[u8], server_version: u32) -> Result<(), JsonError> {
    // A NOT NULL column that was given no value holds no bytes.
    let (&kind, data) = binary.split_first().unwrap_or((&LITERAL, &[0]));
    let mut printer = Printer { out, unread_bytes: data.len(), depth: 0, is_before_mysql_8: server_version < 80000 };
    match printer.value(kind, data) {
        Some(()) => Ok(()),
        None if printer.depth > MAX_DEPTH => Err(JsonError::TooDeep),
        None => Err(JsonError::Corrupt),
    }
}

struct Printer<'a> {
    out: &'a mut Vec<u8>,
    /// No byte belongs to two values. Offsets that share them could make the text exponentially long.
    unread_bytes: usize,
    depth: usize,
    /// MySQL 5.7 prints a whole double as an integer, and leaves the line breaks of base64 unescaped.
    is_before_mysql_8: bool,
}

impl Printer<'_> {
    fn claim<'a>(&mut self, data: &'a [u8], start: usize, length: usize) -> Option<&'a [u8]> {
        self.unread_bytes = self.unread_bytes.checked_sub(length)?;
        data.get(start..)?.get(..length)
    }

    /// `data` starts with the value, and may go on past it.
    fn value(&mut self, kind: u8, data: &[u8]) -> Option<()> {
        match kind {
            ..=LARGE_ARRAY => self.container(kind, data),
            STRING => self.counted(data).map(|text| write_string(self.out, text)),
            OPAQUE => {
                let (column_type, rest) = data.split_first()?;
                let bytes = self.counted(rest)?;
                write_opaque(self.out, *column_type, bytes, if self.is_before_mysql_8 { "\n" } else { "\\n" })
            }
            DOUBLE => {
                let real = Some(f64::from_le_bytes(*data.first_chunk()?)).filter(|real| real.is_finite());
                real.map(
                    |real| {
                        if self.is_before_mysql_8 { write_double(self.out, real) } else { write_real(self.out, real) }
                    },
                )
            }
            _ => write_scalar(self.out, kind, data),
        }
    }

    /// A header of the count and the size, an entry for each key, an entry for each value, and then what those point
    /// to, with holes wherever an update in place left them.
    fn container(&mut self, kind: u8, data: &[u8]) -> Option<()> {
        self.depth += 1;
        let is_object = matches!(kind, SMALL_OBJECT | LARGE_OBJECT);
        let width = if matches!(kind, LARGE_OBJECT | LARGE_ARRAY) { 4 } else { 2 };
        let number = |bytes: &[u8]| little_endian(bytes) as usize;
        let (count, size) = self.claim(data, 0, 2 * width)?.split_at(width);
        let (count, data) = (number(count), data.get(..number(size)).filter(|_| self.depth <= MAX_DEPTH)?);
        let keys = self.claim(data, 2 * width, if is_object { count.checked_mul(width + 2)? } else { 0 })?;
        let values = self.claim(data, 2 * width + keys.len(), count.checked_mul(1 + width)?)?;

        let mut keys = keys.chunks_exact(width + 2);
        self.out.push(if is_object { b'{' } else { b'[' });
        for (index, entry) in values.chunks_exact(1 + width).enumerate() {
            if index > 0 {
                self.out.extend_from_slice(b", ");
            }
            if let Some((offset, length)) = keys.next().map(|key| key.split_at(width)) {
                let key = self.claim(data, number(offset), number(length))?;
                write_string(self.out, key);
                self.out.extend_from_slice(b": ");
            }
            let (&kind, field) = entry.split_first()?;
            let is_inline = matches!(kind, LITERAL | INT16 | UINT16) || (width == 4 && matches!(kind, INT32 | UINT32));
            self.value(kind, if is_inline { field } else { data.get(number(field)..)? })?;
        }
        self.out.push(if is_object { b'}' } else { b']' });
        self.depth -= 1;
        Some(())
    }

    /// Bytes after their length, which has seven bits in each byte.
    fn counted<'a>(&mut self, data: &'a [u8]) -> Option<&'a [u8]> {
        let prefix = data.iter().take(5).position(|byte| byte & 0x80 == 0)? + 1;
        let length = data[..prefix].iter().rfold(0u64, |length, byte| length << 7 | u64::from(byte & 0x7f));
        self.claim(data, prefix, length.try_into().ok()?)
    }
}

fn write_scalar(out: &mut Vec<u8>, kind: u8, data: &[u8]) -> Option<()> {
    match kind {
        LITERAL => out.extend_from_slice(["null", "true", "false"].get(usize::from(*data.first()?))?.as_bytes()),
        INT16 => write_integer(out, signed_little_endian(data.get(..2)?)),
        INT32 => write_integer(out, signed_little_endian(data.get(..4)?)),
        INT64 => write_integer(out, signed_little_endian(data.get(..8)?)),
        UINT16 => write_integer(out, little_endian(data.get(..2)?)),
        UINT32 => write_integer(out, little_endian(data.get(..4)?)),
        UINT64 => write_integer(out, little_endian(data.get(..8)?)),
        _ => return None,
    }
    Some(())
}

/// A value of an SQL type that JSON lacks.
fn write_opaque(out: &mut Vec<u8>, column_type: u8, bytes: &[u8], line_break: &str) -> Option<()> {
    const TIMESTAMP: u8 = 7;
    const DATE: u8 = 10;
    const TIME: u8 = 11;
    const DATETIME: u8 = 12;
    const TEXT: u8 = 253;
    match column_type {
        DECIMAL => write_decimal(out, bytes)?,
        TEXT => write_string(out, bytes),
        TIMESTAMP | DATE | TIME | DATETIME => {
            let number = i64::from_le_bytes(bytes.try_into().ok()?);
            let (fields, micros) = (number.unsigned_abs() >> 24, number.unsigned_abs() & 0xff_ffff);
            out.push(b'"');
            match column_type {
                TIME => write_time(out, packed::clock(fields, micros)? * number.signum(), 6),
                DATE => write_date(out, packed::date_time(fields, micros)?.date),
                _ => write_date_time(out, packed::date_time(fields, micros)?, 6),
            }
            out.push(b'"');
        }
        _ => {
            // The server breaks base64 into lines of 76 characters.
            let lines: Vec<_> = bytes.chunks(57).map(|line| STANDARD.encode(line)).collect();
            out.extend(format!("\"base64:type{column_type}:{}\"", lines.join(line_break)).bytes());
        }
    }
    Some(())
}

/// Digit by digit, as a computed decimal can be longer than any column's.
fn write_decimal(out: &mut Vec<u8>, bytes: &[u8]) -> Option<()> {
    let (&[precision, scale], packed) = bytes.split_first_chunk()?;
    let start = out.len();
    out.push(b'0');
    let is_negative = DecimalLayout::new(precision, scale)?.read_groups(packed, |group, digits| {
        out.extend(POWERS_OF_TEN[..digits.into()].iter().rev().map(|power| b'0' + (group / power % 10) as u8));
    })?;
    let point = out.len() - usize::from(scale);
    if scale > 0 {
        out.insert(point, b'.');
    }
    let zeros = out[start..point - 1].iter().take_while(|digit| **digit == b'0').count();
    out.splice(start..start + zeros, is_negative.then_some(b'-'));
    Some(())
}
