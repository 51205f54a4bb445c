//! A checksum of rows that a server and the archive compute alike.

use crate::ddl::quote_identifier;
use crate::text::{write_decimal, write_integer, write_text};
use crate::{Column, ColumnType, TimeZone, Value, ValueError};

/// 2^31 - 1, under which doubling a number 31 times gives it back.
const PRIME: i64 = i32::MAX as i64;

/// How many rows there are, and the sum of their CRCs. Unlike an XOR, it counts two equal rows twice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Checksum {
    pub rows: u64,
    pub sum: u64,
}

/// Computes what [`row_expression`] does.
pub struct RowHasher<'a> {
    columns: Vec<&'a Column>,
    trailers: Vec<(usize, Trailer)>,
    text: Vec<u8>,
    lengths: Vec<usize>,
    bytes: u64,
}

/// What follows a row's values for one of its columns, so that no two rows are spelt alike.
#[derive(Clone, Copy)]
enum Trailer {
    IsNull,
    /// Of a string that may hold the separator, or -1 for NULL.
    Length,
}

/// The expressions for [`Checksum::rows`] and [`Checksum::sum`], in a session in UTC.
pub fn expressions(columns: &[&Column]) -> String {
    format!("COUNT(*), CAST(IFNULL(SUM({}), 0) AS UNSIGNED)", row_expression(columns))
}

/// One row's CRC: that of the digits of its fields' CRC.
///
/// A CRC is linear, so one change to many rows flips the same bits in each, and those often cancel in a sum. Going
/// through the digits breaks that.
pub fn row_expression(columns: &[&Column]) -> String {
    let values = columns.iter().map(|column| {
        let name = quote_identifier(&column.name);
        match &column.data_type {
            ColumnType::Integer { zerofill: Some(_), .. } | ColumnType::Decimal { zerofill: true, .. } => {
                format!("{name} + 0")
            }
            ColumnType::Float { .. } | ColumnType::Double { .. } => real_expression(&name),
            ColumnType::Enum { .. } | ColumnType::Set { .. } | ColumnType::Bit { .. } | ColumnType::Year => {
                format!("CAST({name} AS UNSIGNED)")
            }
            ColumnType::Identifier(_) => format!("CAST({name} AS CHAR)"),
            // Together they could be longer than the server lets a string be.
            data_type if data_type.is_kept_as_blob() => format!("CRC32({name})"),
            // Or they would all be converted to one character set.
            ColumnType::Text { .. } => format!("CAST({name} AS BINARY)"),
            _ => name,
        }
    });
    let trailers = trailers(columns).into_iter().map(|(place, trailer)| match trailer {
        Trailer::IsNull => format!("{} IS NULL", quote_identifier(&columns[place].name)),
        Trailer::Length => format!("IFNULL(LENGTH({}), -1)", quote_identifier(&columns[place].name)),
    });
    let fields = Vec::from_iter(values.chain(trailers)).join(", ");
    format!("CRC32(CRC32(CONCAT_WS(_binary'#', {})))", if fields.is_empty() { "''" } else { &fields })
}

/// The length of the last string follows from the others'.
fn trailers(columns: &[&Column]) -> Vec<(usize, Trailer)> {
    let is_string = |it: &&Column| {
        matches!(it.data_type, ColumnType::Text { .. } | ColumnType::Binary { .. }) && !it.data_type.is_kept_as_blob()
    };
    let last_string = columns.iter().rposition(is_string);
    let trailer = |(place, column): (usize, &&Column)| match is_string(column) && Some(place) != last_string {
        true => Some((place, Trailer::Length)),
        false => column.nullable.then_some((place, Trailer::IsNull)),
    };
    columns.iter().enumerate().filter_map(trailer).collect()
}

impl Checksum {
    #[inline]
    pub fn add(&mut self, crc: u32) {
        (self.rows, self.sum) = (self.rows + 1, self.sum + u64::from(crc));
    }
}

impl<'a> RowHasher<'a> {
    pub fn new(columns: Vec<&'a Column>) -> Self {
        Self { trailers: trailers(&columns), lengths: vec![0; columns.len()], columns, text: Vec::new(), bytes: 0 }
    }

    /// The size of all values so far, with numbers and dates as text.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    #[inline]
    pub fn crc<'v>(&mut self, value_at: impl Fn(usize) -> Value<'v>) -> Result<u32, ValueError> {
        let Self { columns, trailers, text, lengths, bytes } = self;
        text.clear();
        for (place, column) in columns.iter().enumerate() {
            let (start, value) = (text.len(), value_at(place));
            write_field(text, &column.data_type, &value)?;
            // With its separator, so 0 for NULL.
            lengths[place] = text.len() - start;
            *bytes +=
                if let Value::Bytes(stored) = value { stored.len() } else { lengths[place].saturating_sub(1) } as u64;
        }
        for (place, trailer) in trailers {
            let length = lengths[*place] as i64;
            let number = if let Trailer::Length = trailer { length - 1 } else { (length == 0).into() };
            write_integer(text, number);
            text.push(b'#');
        }
        text.pop();
        Ok(crc32fast::hash(itoa::Buffer::new().format(crc32fast::hash(text)).as_bytes()))
    }
}

fn write_field(out: &mut Vec<u8>, data_type: &ColumnType, value: &Value<'_>) -> Result<(), ValueError> {
    match (data_type, value) {
        (_, Value::Null) => return Ok(()),
        (ColumnType::Integer { .. }, Value::Int(signed)) => write_integer(out, *signed),
        (_, Value::UInt(unsigned)) => write_integer(out, *unsigned),
        (ColumnType::Decimal { scale, .. }, Value::Decimal(unscaled)) => write_decimal(out, *unscaled, *scale),
        (_, Value::Float(real)) => write_integer(out, residue((*real).into())),
        (_, Value::Double(real)) => write_integer(out, residue(*real)),
        (_, Value::Bytes(stored)) => {
            let bytes = data_type.charset().own_bytes(stored)?;
            if data_type.is_kept_as_blob() {
                write_integer(out, crc32fast::hash(&bytes));
            } else {
                out.extend_from_slice(&bytes);
            }
        }
        _ => write_text(out, value, data_type, &TimeZone::UTC)?,
    }
    out.push(b'#');
    Ok(())
}

/// Servers differ in how they print a real within a string, and some drop digits. So it counts as the whole number
/// that it is times 2^1139, modulo [`PRIME`]. That is the same even where LOG2 rounds across a whole number.
fn real_expression(name: &str) -> String {
    let exponent = format!("LEAST(FLOOR(LOG2(ABS({name}))), 1023)");
    let significand = format!("CAST({name} / POW(2, GREATEST({exponent}, -1074)) * POW(2, 54) AS SIGNED)");
    let scale = format!("CAST(1 << (GREATEST({exponent}, -1074) + 1085) % 31 AS SIGNED)");
    format!("IF({name} = 0, 0, {significand} % {PRIME} * {scale} % {PRIME})")
}

/// As [`real_expression`].
fn residue(real: f64) -> i64 {
    let (biased, fraction) = ((real.to_bits() >> 52 & 0x7ff) as i64, (real.to_bits() & ((1 << 52) - 1)) as i64);
    let (significand, exponent) = if biased == 0 { (fraction, -1074) } else { (fraction | 1 << 52, biased - 1075) };
    ((significand % PRIME) << ((exponent + 1139) % 31)) % PRIME * real.signum() as i64
}
