//! Packing stored values into the images of rows.

use super::logged_type::integer_bytes;
use crate::packed::{DecimalLayout, POWERS_OF_TEN, fraction_bytes};
use crate::temporal::{Date, DateTime, MICROS_PER_SECOND};
use crate::{Column, ColumnType, Sizing, TableDef, Value, ValueError, json};

/// Appends one image of a row: the columns at these positions, which ascend.
pub fn write_image<'v>(
    out: &mut Vec<u8>,
    def: &TableDef,
    positions: &[usize],
    value_at: impl Fn(usize) -> Value<'v>,
) -> Result<(), ValueError> {
    write_bits(out, positions.iter().map(|position| value_at(*position) == Value::Null));
    positions.iter().try_for_each(|position| write_value(out, &def.columns[*position], &value_at(*position)))
}

/// Of a string's longest value.
pub(super) fn max_bytes(column: &Column) -> u64 {
    let per_character = column.data_type.charset().max_bytes_per_char();
    column.data_type.sizing().map_or(0, |sizing| sizing.max_bytes(per_character)) + u64::from(column.compressed)
}

fn write_value(out: &mut Vec<u8>, column: &Column, value: &Value<'_>) -> Result<(), ValueError> {
    let data_type = &column.data_type;
    match (data_type, value) {
        (_, Value::Null) => {}
        (ColumnType::Bit { bits }, Value::UInt(number)) => write_big_endian(out, *number, bits.div_ceil(8)),
        (ColumnType::Year, Value::UInt(year)) => out.push(year.saturating_sub(1900) as u8),
        (_, Value::UInt(number)) => out.extend(&number.to_le_bytes()[..integer_bytes(data_type).into()]),
        (ColumnType::Integer { .. }, Value::Int(number)) => {
            out.extend(&number.to_le_bytes()[..integer_bytes(data_type).into()])
        }
        (ColumnType::Date, Value::Int(days)) => {
            let Date { year, month, day } = Date::decode(*days as i32);
            out.extend(&(u32::from(year) << 9 | u32::from(month) << 5 | u32::from(day)).to_le_bytes()[..3]);
        }
        (_, Value::Int(micros)) => write_clock(out, data_type, *micros),
        (_, Value::Float(real)) => out.extend(real.to_le_bytes()),
        (_, Value::Double(real)) => out.extend(real.to_le_bytes()),
        (ColumnType::Decimal { precision, scale, .. }, Value::Decimal(unscaled)) => {
            DecimalLayout::new(*precision, *scale).ok_or(ValueError::WrongKind)?.write(out, &unscaled.to_string());
        }
        (ColumnType::Text { collation, .. }, Value::Bytes(bytes)) if collation.charset().is_stored_as_utf8() => {
            let charset = collation.charset();
            write_string(out, column, &charset.encode(&charset.decode_stored(bytes)?)?);
        }
        (ColumnType::Json, Value::Bytes(text)) => {
            write_string(out, column, &json::to_binary(text).ok_or(ValueError::WrongKind)?);
        }
        (ColumnType::Identifier(kind), Value::Bytes(text)) => {
            out.push(kind.byte_length() as u8);
            out.extend(&kind.read(text).ok_or(ValueError::WrongKind)?[..kind.byte_length()]);
        }
        (_, Value::Bytes(bytes)) => write_string(out, column, bytes),
        (_, Value::Decimal(_)) => return Err(ValueError::WrongKind),
    }
    Ok(())
}

fn write_string(out: &mut Vec<u8>, column: &Column, bytes: &[u8]) {
    let prefix = match column.data_type.sizing() {
        Some(Sizing::Large(prefix)) => prefix.into(),
        Some(_) => 1 + usize::from(max_bytes(column) > 255),
        None => 4,
    };
    // In a compressed column, a zero says that this value is not.
    let header: &[u8] = if column.compressed && !bytes.is_empty() { &[0] } else { &[] };
    out.extend([&(header.len() + bytes.len()).to_le_bytes()[..prefix], header, bytes].into_iter().flatten());
}

fn write_clock(out: &mut Vec<u8>, data_type: &ColumnType, micros: i64) {
    let (precision, second) = (data_type.precision(), MICROS_PER_SECOND.cast_unsigned());
    let (bytes, unit) = (fraction_bytes(precision), POWERS_OF_TEN[usize::from(6 - precision - precision % 2)]);
    let with_fraction = |whole: u64, micros: u64| whole << (8 * bytes) | (micros % second / u64::from(unit));
    let clock =
        |micros: u64| (micros / second / 3600) << 12 | (micros / second / 60 % 60) << 6 | (micros / second % 60);
    let size = micros.unsigned_abs();
    match data_type {
        ColumnType::Time { .. } => {
            let signed = with_fraction(clock(size), size).cast_signed() * micros.signum();
            write_big_endian(out, (signed + (0x80_0000 << (8 * bytes))).cast_unsigned(), 3 + bytes);
        }
        ColumnType::DateTime { .. } => {
            let DateTime { date: Date { year, month, day }, micros_of_day } = DateTime::decode(micros);
            let (months, of_day) = (u64::from(year) * 13 + u64::from(month), micros_of_day.cast_unsigned());
            let fields = 1 << 39 | months << 22 | u64::from(day) << 17 | clock(of_day);
            write_big_endian(out, with_fraction(fields, of_day), 5 + bytes);
        }
        _ => write_big_endian(out, with_fraction(size / second, size), 4 + bytes),
    }
}

fn write_big_endian(out: &mut Vec<u8>, number: u64, bytes: u8) {
    out.extend(&number.to_be_bytes()[8 - usize::from(bytes)..]);
}

pub(super) fn write_bits(out: &mut Vec<u8>, bits: impl ExactSizeIterator<Item = bool>) {
    let start = out.len();
    out.resize(start + bits.len().div_ceil(8), 0);
    bits.enumerate().for_each(|(index, bit)| out[start + index / 8] |= u8::from(bit) << (index % 8));
}
