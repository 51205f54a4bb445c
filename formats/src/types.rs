//! Declared column types, and the Arrow type that stores each without loss.

mod identifier;

use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType, TimeUnit};
use serde::{Deserialize, Serialize};

pub use self::identifier::IdentifierKind;
use crate::Collation;

/// A column's declared type. Each variant names the [`Value`](crate::Value) that holds it.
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
    /// `Int`: days, as [`temporal::Date`](crate::temporal::Date) encodes them.
    Date,
    /// `Int`: signed microseconds.
    Time { precision: u8 },
    /// `Int`: microseconds, as [`temporal::DateTime`](crate::temporal::DateTime) encodes them.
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

    /// Whether this is a TEXT or a BLOB.
    pub(crate) fn is_large(&self) -> bool {
        matches!(self.sizing(), Some(Sizing::Large(_)))
    }

    pub(crate) fn sizing(&self) -> Option<Sizing> {
        match self {
            Self::Text { sizing, .. } | Self::Binary { sizing } => Some(*sizing),
            _ => None,
        }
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
