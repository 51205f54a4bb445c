//! Row events for `BINLOG` statements, by which a server changes rows without firing triggers.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::frames::HEADER_BYTES;
use super::kind::{DELETE, FORMAT_DESCRIPTION as FORMAT, INSERT, TABLE_MAP};
use super::{PackedRows, RowsKind};
use crate::packed::{DecimalLayout, POWERS_OF_TEN, fraction_bytes};
use crate::temporal::{Date, DateTime, MICROS_PER_SECOND};
use crate::{Column, ColumnType, Flavor, IntWidth, Sizing, TableDef, TableName, Value, ValueError, json};

const EVENT_TYPES: u8 = 38;
const TABLE_ID: [u8; 6] = [1, 0, 0, 0, 0, 0];
const STRING: u8 = 254;

/// What every event of one session says of itself.
#[derive(Clone, Copy, Debug)]
pub struct EventWriter {
    pub flavor: Flavor,
    pub server_id: u32,
    pub time_seconds: u32,
}

/// Rows of one table that are changed in one way.
pub struct RowImages<'a> {
    pub name: &'a TableName,
    pub def: &'a TableDef,
    pub kind: RowsKind,
    /// The positions of the columns in each of a row's images: two lists for an update, else one.
    pub positions: &'a [&'a [usize]],
    /// From [`write_image`].
    pub images: &'a [u8],
}

impl EventWriter {
    /// The statement that must come before any of [`Self::rows`].
    pub fn format(&self) -> String {
        let mut body = vec![4, 0];
        body.extend(if self.flavor == Flavor::MariaDb { "10.1.0-MariaDB" } else { "5.7.0" }.bytes());
        body.resize(56, 0);
        body.push(HEADER_BYTES as u8);
        body.extend((1..=EVENT_TYPES).map(|event| match event {
            FORMAT => 57 + EVENT_TYPES,
            TABLE_MAP => 8,
            INSERT..=DELETE => 10,
            _ => 0,
        }));
        // No checksums, and the place of its own.
        body.extend([0; 5]);
        self.statement(&[(FORMAT, body)])
    }

    /// Foreign keys are neither checked nor acted on.
    pub fn rows(&self, rows: &RowImages<'_>) -> String {
        let mut map = [&TABLE_ID[..], &[1, 0]].concat();
        write_names(&mut map, rows.name);
        write_layout(&mut map, &rows.def.columns);
        let PackedRows { code, flags, data } = PackedRows::new(rows.kind, rows.def, rows.positions, None);
        let mut body = [&TABLE_ID[..], &flags.to_le_bytes(), &[2, 0]].concat();
        write_packed(&mut body, rows.def.columns.len());
        body.extend([&data, rows.images].into_iter().flatten());
        self.statement(&[(TABLE_MAP, map), (code, body)])
    }

    fn statement(&self, events: &[(u8, Vec<u8>)]) -> String {
        let mut bytes = Vec::new();
        for (event, body) in events {
            bytes.extend(self.time_seconds.to_le_bytes());
            bytes.push(*event);
            bytes.extend([self.server_id, (HEADER_BYTES + body.len()) as u32, 0].map(u32::to_le_bytes).as_flattened());
            bytes.extend([0, 0]);
            bytes.extend_from_slice(body);
        }
        format!("BINLOG '{}'", STANDARD.encode(bytes))
    }
}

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

pub(super) fn write_names(out: &mut Vec<u8>, name: &TableName) {
    for name in [&name.database, &name.table] {
        out.extend([&[name.len() as u8], name.as_bytes(), &[0]].concat());
    }
}

/// The part of a table map that says how its rows are packed.
pub(super) fn write_layout(out: &mut Vec<u8>, columns: &[Column]) {
    let (codes, metadata): (Vec<_>, Vec<_>) = columns.iter().map(logged_type).unzip();
    for field in [codes, metadata.concat()] {
        write_packed(out, field.len());
        out.extend(field);
    }
    write_bits(out, columns.iter().map(|column| column.nullable));
}

/// A column's code in a table map, and its metadata.
fn logged_type(column: &Column) -> (u8, Vec<u8>) {
    let fixed = |bytes: u64| (STRING, vec![STRING ^ ((bytes & 0x300) >> 4) as u8, bytes as u8]);
    match &column.data_type {
        ColumnType::Integer { width, .. } => ([1, 2, 9, 3, 8][*width as usize], Vec::new()),
        ColumnType::Float { .. } => (4, vec![4]),
        ColumnType::Double { .. } => (5, vec![8]),
        ColumnType::Decimal { precision, scale, .. } => (246, vec![*precision, *scale]),
        ColumnType::Bit { bits } => (16, vec![bits % 8, bits / 8]),
        ColumnType::Year => (13, Vec::new()),
        ColumnType::Date => (10, Vec::new()),
        ColumnType::Timestamp { precision } => (17, vec![*precision]),
        ColumnType::DateTime { precision } => (18, vec![*precision]),
        ColumnType::Time { precision } => (19, vec![*precision]),
        ColumnType::Text { sizing, .. } | ColumnType::Binary { sizing } => match sizing {
            Sizing::Fixed(_) => fixed(max_bytes(column)),
            Sizing::Varying(_) => {
                (if column.compressed { 141 } else { 15 }, (max_bytes(column) as u16).to_le_bytes().into())
            }
            Sizing::Large(prefix) => (if column.compressed { 140 } else { 252 }, vec![*prefix]),
        },
        ColumnType::Enum { .. } => (STRING, vec![247, integer_bytes(&column.data_type) as u8]),
        ColumnType::Set { .. } => (STRING, vec![248, integer_bytes(&column.data_type) as u8]),
        ColumnType::Json => (245, vec![4]),
        ColumnType::Geometry { .. } => (255, vec![4]),
        ColumnType::Vector { .. } => (242, vec![4]),
        ColumnType::Identifier(kind) => fixed(kind.byte_length() as u64),
    }
}

fn max_bytes(column: &Column) -> u64 {
    let per_character = column.data_type.collation().map_or(1, |it| it.charset().max_bytes_per_char());
    column.data_type.sizing().map_or(0, |sizing| sizing.max_bytes(per_character)) + u64::from(column.compressed)
}

fn integer_bytes(data_type: &ColumnType) -> usize {
    match data_type {
        ColumnType::Integer { width: IntWidth::Big, .. } => 8,
        ColumnType::Integer { width, .. } => *width as usize + 1,
        ColumnType::Enum { labels, .. } => 1 + usize::from(labels.len() > 255),
        ColumnType::Set { labels, .. } if labels.len() <= 32 => labels.len().div_ceil(8),
        _ => 8,
    }
}

fn write_value(out: &mut Vec<u8>, column: &Column, value: &Value<'_>) -> Result<(), ValueError> {
    let data_type = &column.data_type;
    match (data_type, value) {
        (_, Value::Null) => {}
        (ColumnType::Bit { bits }, Value::UInt(number)) => write_big_endian(out, *number, bits.div_ceil(8)),
        (ColumnType::Year, Value::UInt(year)) => out.push(year.saturating_sub(1900) as u8),
        (_, Value::UInt(number)) => out.extend(&number.to_le_bytes()[..integer_bytes(data_type)]),
        (ColumnType::Integer { .. }, Value::Int(number)) => {
            out.extend(&number.to_le_bytes()[..integer_bytes(data_type)])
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

/// For lengths below 16 MiB.
pub(super) fn write_packed(out: &mut Vec<u8>, length: usize) {
    match length.to_le_bytes() {
        [short @ ..251, 0, 0, ..] => out.push(short),
        [low, high, 0, ..] => out.extend([252, low, high]),
        [low, middle, high, ..] => out.extend([253, low, middle, high]),
    }
}

pub(super) fn write_bits(out: &mut Vec<u8>, bits: impl ExactSizeIterator<Item = bool>) {
    let start = out.len();
    out.resize(start + bits.len().div_ceil(8), 0);
    bits.enumerate().for_each(|(index, bit)| out[start + index / 8] |= u8::from(bit) << (index % 8));
}
