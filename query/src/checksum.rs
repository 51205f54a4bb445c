//! A checksum of rows that a server and the archive compute alike.

use itertools::Itertools;
use rowback_formats::ddl::quote_identifier;
use rowback_formats::text::{write_decimal, write_text};
use rowback_formats::{Charset, Column, ColumnType, Sizing, TimeZone, Value};

use crate::Result;

/// 2^31 - 1, under which doubling a number 31 times gives it back.
const PRIME: i64 = i32::MAX as i64;

/// How many rows there are, and the sum of their CRCs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Checksum {
    pub(crate) rows: u64,
    pub(crate) sum: u64,
}

/// The expressions for [`Checksum::rows`] and [`Checksum::sum`], in a session in UTC.
pub(crate) fn expressions(columns: &[&Column]) -> String {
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
            data_type if is_large(data_type) => format!("CRC32({name})"),
            // Or they would all be converted to one character set.
            ColumnType::Text { .. } => format!("CAST({name} AS BINARY)"),
            _ => name,
        }
    });
    let nulls =
        columns.iter().filter(|it| it.nullable).map(|column| format!("{} <=> NULL", quote_identifier(&column.name)));
    let fields = values.chain(nulls).pad_using(1, |_| "''".into()).join(", ");
    format!("COUNT(*), CAST(IFNULL(SUM(CRC32(CONCAT_WS(_binary'#', {fields}))), 0) AS UNSIGNED)")
}

impl Checksum {
    /// `text` is scratch space.
    pub(crate) fn add<'v>(
        &mut self,
        columns: &[&Column],
        value_at: impl Fn(usize) -> Value<'v>,
        text: &mut Vec<u8>,
    ) -> Result<()> {
        text.clear();
        for (index, column) in columns.iter().enumerate() {
            write_field(text, &column.data_type, &value_at(index))?;
        }
        for index in columns.iter().positions(|column| column.nullable) {
            text.extend_from_slice(if value_at(index) == Value::Null { b"1#" } else { b"0#" });
        }
        text.pop();
        (self.rows, self.sum) = (self.rows + 1, self.sum + u64::from(crc32fast::hash(text)));
        Ok(())
    }
}

fn write_field(out: &mut Vec<u8>, data_type: &ColumnType, value: &Value<'_>) -> Result<()> {
    let mut number = itoa::Buffer::new();
    match (data_type, value) {
        (_, Value::Null) => return Ok(()),
        (ColumnType::Integer { .. }, Value::Int(signed)) => out.extend_from_slice(number.format(*signed).as_bytes()),
        (_, Value::UInt(unsigned)) => out.extend_from_slice(number.format(*unsigned).as_bytes()),
        (ColumnType::Decimal { scale, .. }, Value::Decimal(unscaled)) => write_decimal(out, *unscaled, *scale),
        (_, Value::Float(real)) => out.extend_from_slice(number.format(residue((*real).into())).as_bytes()),
        (_, Value::Double(real)) => out.extend_from_slice(number.format(residue(*real)).as_bytes()),
        (_, Value::Bytes(stored)) => {
            let is_latin1 =
                data_type.collation().is_some_and(|it| it.charset() == Charset::Latin1) && !stored.is_ascii();
            let own = is_latin1
                .then(|| Ok::<_, crate::Error>(Charset::Latin1.encode(&String::from_utf8_lossy(stored))?.into_owned()))
                .transpose()?;
            let bytes = own.as_deref().unwrap_or(stored);
            out.extend_from_slice(if is_large(data_type) {
                number.format(crc32fast::hash(bytes)).as_bytes()
            } else {
                bytes
            });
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

fn is_large(data_type: &ColumnType) -> bool {
    use ColumnType as T;
    let is_blob =
        matches!(data_type, T::Text { sizing: Sizing::Large(_), .. } | T::Binary { sizing: Sizing::Large(_) });
    is_blob || matches!(data_type, T::Json | T::Geometry { .. } | T::Vector { .. })
}
