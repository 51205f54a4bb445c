//! Rows in the text and the binary protocol.

use bytes::BufMut;
use datafusion::arrow::array::RecordBatch;
use mysql_common::io::BufMutExt;
use rowback_formats::temporal::{Date, DateTime, MICROS_PER_DAY, MICROS_PER_SECOND};
use rowback_formats::text::write_text;
use rowback_formats::{Cells, Charset, ColumnType, IntWidth, TimeZone, Value, ValueError};

use super::columns::Definition;
use super::reply::Protocol;
use crate::{Error, Result};

const TEXT_NULL: u8 = 0xfb;
/// The first bits of a binary row's NULL bitmap are not used.
const BITMAP_OFFSET: usize = 2;

/// For one batch.
pub(super) struct Encoder<'a> {
    columns: Vec<(Cells<'a>, &'a Definition<'a>)>,
    zone: TimeZone,
    protocol: Protocol,
}

impl<'a> Encoder<'a> {
    pub(super) fn new(
        batch: &'a RecordBatch,
        definitions: &'a [Definition],
        zone: TimeZone,
        protocol: Protocol,
    ) -> Result<Self> {
        let cells = batch.columns().iter().map(|array| Cells::new(array).ok_or(ValueError::WrongKind));
        let columns = cells.zip(definitions).map(|(cells, definition)| Ok((cells?, definition)));
        Ok(Self { columns: columns.collect::<Result<_>>()?, zone, protocol })
    }

    /// Replaces what `packet` holds.
    pub(super) fn write_row(&self, row: usize, packet: &mut Vec<u8>) -> Result<()> {
        packet.clear();
        if self.protocol == Protocol::Binary {
            packet.resize(1 + (self.columns.len() + BITMAP_OFFSET).div_ceil(8), 0);
        }
        for (bit, (cells, definition)) in (BITMAP_OFFSET..).zip(&self.columns) {
            let written = match (cells.get(row), self.protocol) {
                (Value::Null, Protocol::Text) => {
                    packet.push(TEXT_NULL);
                    continue;
                }
                (Value::Null, Protocol::Binary) => {
                    packet[1 + bit / 8] |= 1 << (bit % 8);
                    continue;
                }
                (value, Protocol::Text) => self.write_string(&value, definition, packet),
                (value, Protocol::Binary) => self.write_binary(&value, definition, packet),
            };
            written.map_err(|error| Error::from(error).context(format_args!("column {}", definition.column.name)))?;
        }
        Ok(())
    }

    fn write_string(&self, value: &Value, definition: &Definition, packet: &mut Vec<u8>) -> Result<(), ValueError> {
        let data_type = &definition.column.data_type;
        if let Value::Bytes(bytes) = value {
            let own = data_type.collation().map(|collation| collation.charset());
            let stored = own.filter(|own| !own.is_stored_as_utf8()).unwrap_or(Charset::Utf8mb4);
            if definition.charset.is_none_or(|charset| charset == stored) {
                packet.put_lenenc_str(bytes);
                return Ok(());
            }
        }
        packet.push(0);
        let start = packet.len();
        write_text(packet, value, data_type, &self.zone)?;
        if let Some(charset) = definition.charset {
            transcode(packet, start, charset);
        }
        match packet.len() - start {
            length @ ..251 => packet[start - 1] = length as u8,
            length => {
                let mut prefix = [0; 9];
                let mut unused = &mut prefix[..];
                unused.put_lenenc_int(length as u64);
                let used = 9 - unused.len();
                packet.splice(start - 1..start, prefix[..used].iter().copied());
            }
        }
        Ok(())
    }

    fn write_binary(&self, value: &Value, definition: &Definition, packet: &mut Vec<u8>) -> Result<(), ValueError> {
        match (&definition.column.data_type, value) {
            (ColumnType::Integer { width, .. }, Value::Int(number)) => packet.put_int_le(*number, bytes_of(*width)),
            (ColumnType::Integer { width, .. }, Value::UInt(number)) => packet.put_uint_le(*number, bytes_of(*width)),
            (ColumnType::Year, Value::UInt(year)) => packet.put_uint_le(*year, 2),
            (ColumnType::Float { .. }, Value::Float(real)) => packet.put_f32_le(*real),
            (ColumnType::Double { .. }, Value::Double(real)) => packet.put_f64_le(*real),
            (ColumnType::Date, Value::Int(days)) => {
                write_date_time(DateTime { date: Date::decode(*days as i32), micros_of_day: 0 }, packet);
            }
            (ColumnType::DateTime { .. }, Value::Int(micros)) => write_date_time(DateTime::decode(*micros), packet),
            (ColumnType::Timestamp { .. }, Value::Int(0)) => write_date_time(DateTime::default(), packet),
            (ColumnType::Timestamp { .. }, Value::Int(micros)) => write_date_time(self.zone.to_local(*micros), packet),
            (ColumnType::Time { .. }, Value::Int(micros)) => {
                let start = packet.len();
                packet.extend([0, u8::from(*micros < 0)]);
                packet.put_u32_le((micros.abs() / MICROS_PER_DAY) as u32);
                write_clock(micros.abs() % MICROS_PER_DAY, packet);
                trim_zeros(packet, start, &[0, 8, 12]);
            }
            _ => return self.write_string(value, definition, packet),
        }
        Ok(())
    }
}

fn bytes_of(width: IntWidth) -> usize {
    match width {
        IntWidth::Tiny => 1,
        IntWidth::Small => 2,
        IntWidth::Medium | IntWidth::Int => 4,
        IntWidth::Big => 8,
    }
}

fn write_date_time(DateTime { date, micros_of_day }: DateTime, packet: &mut Vec<u8>) {
    let start = packet.len();
    packet.push(0);
    packet.put_u16_le(date.year);
    packet.extend([date.month, date.day]);
    write_clock(micros_of_day, packet);
    trim_zeros(packet, start, &[0, 4, 7, 11]);
}

fn write_clock(micros: i64, packet: &mut Vec<u8>) {
    let seconds = micros / MICROS_PER_SECOND;
    packet.extend([seconds / 3600, seconds / 60 % 60, seconds % 60].map(|part| part as u8));
    packet.put_u32_le((micros % MICROS_PER_SECOND) as u32);
}

/// Cuts a value to the first of the lengths that loses only zeros, and writes that at `start`, before the value.
fn trim_zeros(packet: &mut Vec<u8>, start: usize, lengths: &[u8]) {
    let needed = packet[start..].iter().rposition(|byte| *byte != 0).unwrap_or(0);
    packet[start] = lengths.iter().copied().find(|length| usize::from(*length) >= needed).unwrap_or(0);
    packet.truncate(start + 1 + usize::from(packet[start]));
}

/// Converts the UTF-8 at the end of `out`. As in MySQL, a character that the set lacks becomes `?`.
pub(super) fn transcode(out: &mut Vec<u8>, start: usize, charset: Charset) {
    let is_unchanged = match charset {
        Charset::Utf8mb4 | Charset::Binary => true,
        Charset::Utf8mb3 => out[start..].iter().fold(0, |most, byte| most.max(*byte)) < 0xf0,
        _ => charset.is_ascii_compatible() && out[start..].is_ascii(),
    };
    if is_unchanged {
        return;
    }
    let written = out.split_off(start);
    let text = String::from_utf8_lossy(&written);
    match charset.encode(&text) {
        Ok(bytes) => out.extend_from_slice(&bytes),
        Err(_) => text.chars().for_each(|character| {
            out.extend_from_slice(&charset.encode(character.encode_utf8(&mut [0; 4])).unwrap_or(b"?".into()));
        }),
    }
}
