//! SQL literals, and what the server stores when one is assigned to a column.

mod clock;
mod number;
mod string;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::fmt;

pub(crate) use clock::parse_date_time;
pub(crate) use string::find_label;

use crate::text::{cut_bytes, write_text};
use crate::{Charset, ColumnType, IdentifierKind, TimeZone, Value, ValueError};

/// A constant in a statement.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Literal<'a> {
    Null,
    Boolean(bool),
    /// As written, with its sign: `-1`, `.5`, `1e3`.
    Number(Cow<'a, str>),
    /// Unescaped. The character set is the introducer's, else the connection's.
    String {
        bytes: Cow<'a, [u8]>,
        charset: Charset,
    },
    /// The bytes of `0x…` or `X'…'`.
    Hex(Cow<'a, [u8]>),
    /// The bytes of `0b…` or `b'…'`, the most significant first.
    Bit(Cow<'a, [u8]>),
}

/// What the server stores when `literal` is assigned to a column in a session whose time zone is `zone`.
///
/// Fails where the server would refuse the value or cut it to fit, and where servers or their settings differ. Zero
/// and impossible dates are taken as written. Whether the column may be NULL is the caller's concern.
pub fn coerce<'a>(
    literal: &'a Literal<'_>,
    column_type: &ColumnType,
    zone: &TimeZone,
) -> Result<Value<'a>, ValueError> {
    convert(literal, column_type, zone, Origin::Typed)
}

/// Where a literal comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    /// It is to be assigned, by a server of either family.
    Typed,
    /// A server printed it from a column of the same type, so that server can hold it.
    Printed,
}

pub(crate) fn convert<'a>(
    literal: &'a Literal<'_>,
    column_type: &ColumnType,
    zone: &TimeZone,
    origin: Origin,
) -> Result<Value<'a>, ValueError> {
    if matches!(literal, Literal::Null) {
        return Ok(Value::Null);
    }
    let value = match column_type {
        ColumnType::Integer { width, unsigned, .. } => number::integer(literal, *width, *unsigned),
        ColumnType::Float { digits, unsigned, .. } => {
            number::real(literal, *digits, *unsigned, f32::MAX.into(), origin).map(|real| Value::Float(real as f32))
        }
        ColumnType::Double { digits, unsigned, .. } => {
            number::real(literal, *digits, *unsigned, f64::MAX, origin).map(Value::Double)
        }
        ColumnType::Decimal { precision, scale, unsigned, .. } => {
            number::decimal(literal, *precision, *scale, *unsigned).map(Value::Decimal)
        }
        ColumnType::Bit { bits } => number::bits(literal, *bits).map(Value::UInt),
        ColumnType::Year => number::year(literal).map(Value::UInt),
        ColumnType::Date => clock::date(literal).map(Value::Int),
        ColumnType::Time { precision } => clock::time(literal, *precision, origin).map(Value::Int),
        ColumnType::DateTime { precision } => clock::date_time(literal, *precision).map(Value::Int),
        ColumnType::Timestamp { precision } => clock::timestamp(literal, *precision, zone, origin).map(Value::Int),
        ColumnType::Text { sizing, collation } => string::text(literal, *sizing, collation.charset()).map(Value::Bytes),
        ColumnType::Binary { sizing } => string::binary(literal, *sizing).map(Value::Bytes),
        ColumnType::Enum { labels, collation } => {
            string::enum_number(literal, labels, collation, origin).map(Value::UInt)
        }
        ColumnType::Set { labels, collation } => string::set_bits(literal, labels, collation, origin).map(Value::UInt),
        ColumnType::Json => string::json(literal, origin).map(Value::Bytes),
        ColumnType::Identifier(kind) => identifier(literal, *kind).map(|text| Value::Bytes(text.into())),
        ColumnType::Geometry { .. } => string::geometry(literal).map(Value::Bytes),
        ColumnType::Vector { dimensions } => string::vector(literal, *dimensions).map(Value::Bytes),
    };
    value.map_err(|refusal| match refusal {
        Refusal::Problem(problem) => ValueError::Unstorable { literal: literal.to_string(), problem },
        Refusal::Error(error) => *error,
    })
}

/// A binary string is the value's bytes, and any other its text.
fn identifier(literal: &Literal<'_>, kind: IdentifierKind) -> Result<Vec<u8>, Refusal> {
    let mut text = Vec::new();
    let written = match literal {
        Literal::Hex(bytes) | Literal::String { bytes, charset: Charset::Binary }
            if bytes.len() == kind.byte_length() =>
        {
            kind.write(&mut text, bytes)
        }
        Literal::String { .. } => kind.read(literal.spelling()?).and_then(|bytes| kind.write(&mut text, &bytes)),
        _ => None,
    };
    written.map(|()| text).ok_or(UNCERTAIN)
}

/// A failure that costs nothing to make until the literal is quoted in it.
enum Refusal {
    Problem(&'static str),
    Error(Box<ValueError>),
}

const OUT_OF_RANGE: Refusal = Refusal::Problem("is out of the column's range");
const UNCERTAIN: Refusal = Refusal::Problem("has no certain meaning for the column's type");

impl From<ValueError> for Refusal {
    fn from(error: ValueError) -> Self {
        Self::Error(Box::new(error))
    }
}

impl Literal<'_> {
    pub fn into_owned(self) -> Literal<'static> {
        match self {
            Self::Null => Literal::Null,
            Self::Boolean(value) => Literal::Boolean(value),
            Self::Number(text) => Literal::Number(text.into_owned().into()),
            Self::String { bytes, charset } => Literal::String { bytes: bytes.into_owned().into(), charset },
            Self::Hex(bytes) => Literal::Hex(bytes.into_owned().into()),
            Self::Bit(bytes) => Literal::Bit(bytes.into_owned().into()),
        }
    }

    /// What the server prints for this string after `DATE`, `TIME` or `TIMESTAMP`. A fraction keeps its length.
    pub(crate) fn after_keyword(&self, keyword: &str) -> Option<Literal<'static>> {
        let text = self.spelling().ok()?.trim_ascii();
        let digits = text.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
        let precision = if text[..text.len() - digits].ends_with(b".") { digits.min(6) as u8 } else { 0 };
        let data_type = match keyword {
            "DATE" => ColumnType::Date,
            "TIME" => ColumnType::Time { precision },
            _ => ColumnType::DateTime { precision },
        };
        let mut printed = Vec::new();
        write_text(&mut printed, &coerce(self, &data_type, &TimeZone::UTC).ok()?, &data_type, &TimeZone::UTC).ok()?;
        Some(Literal::String { bytes: printed.into(), charset: Charset::Utf8mb4 })
    }

    /// The characters of a number or a string, for the types that are spelled in ASCII.
    #[inline]
    fn spelling(&self) -> Result<&[u8], Refusal> {
        match self {
            Self::Boolean(value) => Ok(if *value { b"1" } else { b"0" }),
            Self::Number(text) => Ok(text.as_bytes()),
            Self::String { bytes, charset } if charset.is_ascii_compatible() => Ok(bytes),
            _ => Err(UNCERTAIN),
        }
    }
}

/// The literal's start, for messages.
impl fmt::Display for Literal<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN_BYTES: usize = 80;
        let (opening, bytes, closing) = match self {
            Self::Null => return f.write_str("NULL"),
            Self::Boolean(value) => return f.write_str(if *value { "TRUE" } else { "FALSE" }),
            Self::Number(text) => ("", text.as_bytes(), ""),
            Self::String { bytes, .. } => ("'", &**bytes, "'"),
            Self::Hex(bytes) | Self::Bit(bytes) => ("0x", &**bytes, ""),
        };
        let (shown, more) = cut_bytes(bytes, SHOWN_BYTES);
        match self {
            Self::Hex(_) | Self::Bit(_) => write!(f, "{opening}{}{more}", hex::encode(shown)),
            _ => write!(f, "{opening}{}{more}{closing}", String::from_utf8_lossy(shown).escape_debug()),
        }
    }
}
