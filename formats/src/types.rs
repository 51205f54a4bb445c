//! Declared column types, and the Arrow type that stores each without loss.

mod identifier;

use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType, TimeUnit, i256};
use serde::{Deserialize, Serialize};

pub use self::identifier::IdentifierKind;
use crate::temporal::{Date, DateTime, ZERO_DATE};
use crate::{Charset, Collation, Value};

/// A column's declared type. Each variant names the [`Value`] that holds it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ColumnType {
    /// `Int`, or `UInt` when unsigned. `zerofill` is the width that values are padded to when printed.
    Integer { width: IntWidth, unsigned: bool, zerofill: Option<u8> },
    /// `Float`. `digits` is the `(M, D)` of `FLOAT(M, D)`.
    Float { digits: Option<(u8, u8)>, unsigned: bool, zerofill: bool },
    /// `Double`.
    Double { digits: Option<(u8, u8)>, unsigned: bool, zerofill: bool },
    /// `Decimal`, unscaled.
    Decimal { precision: u8, scale: u8, unsigned: bool, zerofill: bool },
    /// `UInt`.
    Bit { bits: u8 },
    /// `UInt`: 0, or 1901 to 2155.
    Year,
    /// `Int`: days, as [`Date`] encodes them.
    Date,
    /// `Int`: signed microseconds.
    Time { precision: u8 },
    /// `Int`: microseconds, as [`DateTime`] encodes them.
    DateTime { precision: u8 },
    /// `Int`: microseconds since the Unix epoch. As in the server, 0 is the zero timestamp.
    Timestamp { precision: u8 },
    /// `Bytes`: CHAR (without its padding), VARCHAR and TEXT. Lengths count characters.
    Text { sizing: Sizing, collation: Collation },
    /// `Bytes`: BINARY (with its padding), VARBINARY and BLOB.
    Binary { sizing: Sizing },
    /// `UInt`: the label's number, from 1. 0 is the server's error value.
    Enum { labels: Vec<String>, collation: Collation },
    /// `UInt`: one bit per label.
    Set { labels: Vec<String>, collation: Collation },
    /// `Bytes`: the text that the server prints, the one form that a dump, a snapshot and the log can all give.
    Json,
    /// `Bytes`: the SRID, then WKB. `shape` is the declared name, such as `point`.
    Geometry { shape: String },
    /// `Bytes`: little-endian 32-bit floats.
    Vector { dimensions: u32 },
    /// `Bytes`: the text that MariaDB prints for a UUID, an INET4 or an INET6.
    Identifier(IdentifierKind),
}

/// The size of an integer type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum IntWidth {
    Tiny,
    Small,
    Medium,
    Int,
    Big,
}

/// How a string type bounds its length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sizing {
    /// CHAR(n) and BINARY(n).
    Fixed(u32),
    /// VARCHAR(n) and VARBINARY(n).
    Varying(u32),
    /// TEXT and BLOB, by the size of their length prefix: 1 for TINY to 4 for LONG.
    Large(u8),
}

impl IntWidth {
    pub(crate) fn bytes(self) -> u8 {
        match self {
            Self::Tiny => 1,
            Self::Small => 2,
            Self::Medium => 3,
            Self::Int => 4,
            Self::Big => 8,
        }
    }

    /// Of the longest value, without its sign.
    pub(crate) fn digits(self, unsigned: bool) -> u8 {
        match self {
            Self::Tiny => 3,
            Self::Small => 5,
            Self::Medium => 8,
            Self::Int => 10,
            Self::Big => 19 + u8::from(unsigned),
        }
    }

    #[inline]
    pub(crate) fn range(self, unsigned: bool) -> std::ops::Range<i128> {
        let bits = 8 * self.bytes();
        if unsigned { 0..1 << bits } else { -(1 << (bits - 1))..1 << (bits - 1) }
    }

    /// `None` if the number is out of range.
    #[inline]
    pub(crate) fn store(self, number: i128, unsigned: bool) -> Option<Value<'static>> {
        let value = if unsigned { Value::UInt(number as u64) } else { Value::Int(number as i64) };
        self.range(unsigned).contains(&number).then_some(value)
    }
}

impl Sizing {
    /// The smallest TEXT or BLOB that holds so many bytes.
    pub(crate) fn large_for(bytes: u64) -> Self {
        Self::Large((1..4).find(|size| bytes <= Self::Large(*size).max_length()).unwrap_or(4))
    }

    /// In characters for CHAR and VARCHAR, else in bytes.
    pub(crate) fn max_length(self) -> u64 {
        match self {
            Self::Fixed(length) | Self::Varying(length) => length.into(),
            Self::Large(size) => (1 << (8 * size.min(4))) - 1,
        }
    }

    /// [`Self::max_length`], to compare with the length of a value.
    #[inline]
    pub(crate) fn capacity(self) -> usize {
        self.max_length() as usize
    }

    pub(crate) fn max_bytes(self, bytes_per_character: u32) -> u64 {
        self.max_length() * if matches!(self, Self::Large(_)) { 1 } else { bytes_per_character.into() }
    }

    /// A VARCHAR too long for any row becomes a TEXT.
    pub(crate) fn within_row_limit(self, bytes_per_character: u32) -> Self {
        let bytes = self.max_bytes(bytes_per_character);
        if bytes > u16::MAX.into() { Self::large_for(bytes) } else { self }
    }
}

impl ColumnType {
    /// The collation of text, or of an ENUM's or a SET's labels.
    pub fn collation(&self) -> Option<&Collation> {
        match self {
            Self::Text { collation, .. } | Self::Enum { collation, .. } | Self::Set { collation, .. } => {
                Some(collation)
            }
            _ => None,
        }
    }

    pub(crate) fn collation_mut(&mut self) -> Option<&mut Collation> {
        match self {
            Self::Text { collation, .. } | Self::Enum { collation, .. } | Self::Set { collation, .. } => {
                Some(collation)
            }
            _ => None,
        }
    }

    /// That of its collation. All other types are binary.
    pub(crate) fn charset(&self) -> Charset {
        self.collation().map_or(Charset::Binary, Collation::charset)
    }

    /// The length of a string's longest value: in bytes for TEXT and for binary strings, else in characters.
    pub fn max_characters(&self) -> Option<u64> {
        let length = |label: &String| label.chars().count() as u64;
        match self {
            Self::Enum { labels, .. } => labels.iter().map(length).max(),
            Self::Set { labels, .. } => {
                Some(labels.iter().map(|label| length(label) + 1).sum::<u64>().saturating_sub(1))
            }
            _ => self.sizing().map(Sizing::max_length),
        }
    }

    /// The digits after the seconds' point, for the types that have them.
    pub(crate) fn precision(&self) -> u8 {
        match self {
            Self::Time { precision } | Self::DateTime { precision } | Self::Timestamp { precision } => *precision,
            _ => 0,
        }
    }

    /// Drops the digits of `micros` that this type's precision has no room for.
    pub(crate) fn truncate_micros(&self, micros: i64) -> i64 {
        micros - micros % 10_i64.pow(6_u32.saturating_sub(self.precision().into()))
    }

    /// The fields of a stored DATE or DATETIME. `None` for any other type.
    #[inline]
    pub(crate) fn date_time(&self, stored: i64) -> Option<DateTime> {
        match self {
            Self::Date => Some(DateTime { date: Date::decode(stored as i32), micros_of_day: 0 }),
            Self::DateTime { .. } => Some(DateTime::decode(stored)),
            _ => None,
        }
    }

    /// Whether this is a TEXT or a BLOB.
    pub(crate) fn is_large(&self) -> bool {
        matches!(self.sizing(), Some(Sizing::Large(_)))
    }

    /// Whether this is a TEXT or a BLOB, or a type that the server keeps in one.
    pub(crate) fn is_kept_as_blob(&self) -> bool {
        self.is_large() || matches!(self, Self::Json | Self::Geometry { .. } | Self::Vector { .. })
    }

    pub(crate) fn sizing(&self) -> Option<Sizing> {
        match self {
            Self::Text { sizing, .. } | Self::Binary { sizing } => Some(*sizing),
            _ => None,
        }
    }

    /// What a NOT NULL column holds when nothing was given for it.
    pub(crate) fn implicit_default(&self) -> Option<Value<'static>> {
        Some(match self {
            Self::Integer { unsigned: false, .. } | Self::Time { .. } | Self::Timestamp { .. } => Value::Int(0),
            Self::Integer { .. } | Self::Bit { .. } | Self::Year | Self::Set { .. } => Value::UInt(0),
            Self::Float { .. } => Value::Float(0.0),
            Self::Double { .. } => Value::Double(0.0),
            Self::Decimal { .. } => Value::Decimal(i256::ZERO),
            Self::Date => Value::Int(ZERO_DATE.into()),
            Self::DateTime { .. } => Value::Int(DateTime::default().encode()),
            Self::Binary { sizing: Sizing::Fixed(length) } => Value::Bytes(vec![0; *length as usize].into()),
            Self::Text { .. } | Self::Binary { .. } => Value::Bytes(Vec::new().into()),
            Self::Enum { .. } => Value::UInt(1),
            Self::Json => Value::Bytes(b"null".into()),
            Self::Identifier(kind) => {
                let mut text = Vec::new();
                kind.write(&mut text, &[])?;
                Value::Bytes(text.into())
            }
            Self::Geometry { .. } | Self::Vector { .. } => return None,
        })
    }

    /// The Arrow type that stores this type. It depends on nothing but the declaration.
    pub fn arrow_type(&self) -> DataType {
        match self {
            Self::Integer { width, unsigned, .. } => match (width, unsigned) {
                (IntWidth::Tiny, false) => DataType::Int8,
                (IntWidth::Tiny, true) => DataType::UInt8,
                (IntWidth::Small, false) => DataType::Int16,
                (IntWidth::Small, true) => DataType::UInt16,
                (IntWidth::Medium | IntWidth::Int, false) => DataType::Int32,
                (IntWidth::Medium | IntWidth::Int, true) => DataType::UInt32,
                (IntWidth::Big, false) => DataType::Int64,
                (IntWidth::Big, true) => DataType::UInt64,
            },
            Self::Float { .. } => DataType::Float32,
            Self::Double { .. } => DataType::Float64,
            Self::Decimal { precision, scale, .. } if *precision <= DECIMAL128_MAX_PRECISION => {
                DataType::Decimal128(*precision, *scale as i8)
            }
            Self::Decimal { precision, scale, .. } => DataType::Decimal256(*precision, *scale as i8),
            Self::Bit { .. } | Self::Set { .. } => DataType::UInt64,
            Self::Year | Self::Enum { .. } => DataType::UInt16,
            Self::Date => DataType::Date32,
            Self::Time { .. } => DataType::Duration(TimeUnit::Microsecond),
            Self::DateTime { .. } => DataType::Timestamp(TimeUnit::Microsecond, None),
            Self::Timestamp { .. } => DataType::Timestamp(TimeUnit::Microsecond, Some("+00:00".into())),
            Self::Text { collation, .. } if collation.charset().is_stored_as_utf8() => DataType::Utf8View,
            Self::Json | Self::Identifier(_) => DataType::Utf8View,
            Self::Text { .. } | Self::Binary { .. } | Self::Geometry { .. } | Self::Vector { .. } => {
                DataType::BinaryView
            }
        }
    }
}
