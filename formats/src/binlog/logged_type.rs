//! Column types as a table map gives them, and how much room their values take in a row.

use std::fmt;

use super::cursor::Cursor;
use crate::ColumnType;
use crate::packed::{DecimalLayout, fraction_bytes};

/// What the log always says of a column's type. It does not tell signed from unsigned, or text from bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum LoggedType {
    Integer {
        bytes: u8,
    },
    Float,
    Double,
    Decimal {
        precision: u8,
        scale: u8,
    },
    Bit {
        bits: u16,
    },
    Year,
    Date,
    Time {
        precision: u8,
    },
    DateTime {
        precision: u8,
    },
    Timestamp {
        precision: u8,
    },
    // The formats from before MySQL 5.6. MariaDB gave them fractions, whose precision it does not log.
    OldTime,
    OldDateTime,
    OldTimestamp,
    Char {
        max_bytes: u32,
    },
    /// The header byte of a compressed value counts towards `max_bytes`.
    Varchar {
        max_bytes: u32,
        is_compressed: bool,
    },
    Blob {
        prefix: u8,
        is_compressed: bool,
    },
    Enum {
        bytes: u8,
    },
    Set {
        bytes: u8,
    },
    Json {
        prefix: u8,
    },
    Geometry {
        prefix: u8,
    },
    Vector {
        prefix: u8,
    },
}

/// How to find the end of a value.
#[derive(Clone, Copy, Debug)]
pub(super) enum Extent {
    Fixed(u8),
    /// The value follows its length, which has this many bytes.
    Prefixed(u8),
}

impl LoggedType {
    /// Takes this type's share of the table map's `metadata`. `None` if the type is unknown or impossible.
    pub(super) fn read(code: u8, metadata: &mut Cursor<'_>) -> Option<Self> {
        let precision = |metadata: &mut Cursor<'_>| metadata.u8().filter(|precision| *precision <= 6);
        let prefix = |metadata: &mut Cursor<'_>| metadata.u8().filter(|prefix| (1..=4).contains(prefix));
        Some(match code {
            1 => Self::Integer { bytes: 1 },
            2 => Self::Integer { bytes: 2 },
            3 => Self::Integer { bytes: 4 },
            4 => metadata.u8().map(|_| Self::Float)?,
            5 => metadata.u8().map(|_| Self::Double)?,
            7 => Self::OldTimestamp,
            8 => Self::Integer { bytes: 8 },
            9 => Self::Integer { bytes: 3 },
            10 | 14 => Self::Date,
            11 => Self::OldTime,
            12 => Self::OldDateTime,
            13 => Self::Year,
            15 | 141 => Self::Varchar { max_bytes: metadata.u16()?.into(), is_compressed: code == 141 },
            16 => {
                let [odd_bits, bytes] = metadata.array()?.map(u16::from);
                Self::Bit { bits: Some(bytes * 8 + odd_bits).filter(|bits| *bits <= 64)? }
            }
            17 => Self::Timestamp { precision: precision(metadata)? },
            18 => Self::DateTime { precision: precision(metadata)? },
            19 => Self::Time { precision: precision(metadata)? },
            242 => Self::Vector { prefix: prefix(metadata)? },
            245 => Self::Json { prefix: prefix(metadata)? },
            246 => {
                let [precision, scale] = metadata.array()?;
                DecimalLayout::new(precision, scale).map(|_| Self::Decimal { precision, scale })?
            }
            140 | 252 => Self::Blob { prefix: prefix(metadata)?, is_compressed: code == 140 },
            254 => Self::read_string(metadata)?,
            255 => Self::Geometry { prefix: prefix(metadata)? },
            _ => return None,
        })
    }

    /// CHAR, ENUM and SET share a code. Two inverted bits of the real one are the high bits of a CHAR's length.
    fn read_string(metadata: &mut Cursor<'_>) -> Option<Self> {
        const LENGTH_BITS: u8 = 0x30;
        let [code, bytes] = metadata.array()?;
        match (code | LENGTH_BITS, bytes) {
            (247, 1..=2) => Some(Self::Enum { bytes }),
            (248, 1..=8) => Some(Self::Set { bytes }),
            (254, _) => Some(Self::Char { max_bytes: u32::from(!code & LENGTH_BITS) << 4 | u32::from(bytes) }),
            _ => None,
        }
    }

    pub(super) fn is_old_temporal(self) -> bool {
        matches!(self, Self::OldTime | Self::OldDateTime | Self::OldTimestamp)
    }

    /// `old_precision` is that of an old temporal type, as its definition gives it.
    pub(super) fn extent(self, old_precision: u8) -> Extent {
        let by_precision = |lengths: [u8; 7]| lengths[usize::from(old_precision.min(6))];
        Extent::Fixed(match self {
            Self::Integer { bytes } | Self::Enum { bytes } | Self::Set { bytes } => bytes,
            Self::Float => 4,
            Self::Double => 8,
            Self::Decimal { precision, scale } => DecimalLayout::new(precision, scale).map_or(0, DecimalLayout::bytes),
            Self::Bit { bits } => bits.div_ceil(8) as u8,
            Self::Year => 1,
            Self::Date => 3,
            Self::Time { precision } => 3 + fraction_bytes(precision),
            Self::DateTime { precision } => 5 + fraction_bytes(precision),
            Self::Timestamp { precision } => 4 + fraction_bytes(precision),
            Self::OldTime => by_precision([3, 4, 4, 5, 5, 5, 6]),
            Self::OldDateTime => by_precision([8, 6, 6, 7, 7, 7, 8]),
            Self::OldTimestamp => 4 + fraction_bytes(old_precision),
            Self::Char { max_bytes } | Self::Varchar { max_bytes, .. } => {
                return Extent::Prefixed(if max_bytes < 256 { 1 } else { 2 });
            }
            Self::Blob { prefix, .. } | Self::Json { prefix } | Self::Geometry { prefix } | Self::Vector { prefix } => {
                return Extent::Prefixed(prefix);
            }
        })
    }
}

/// What a row takes for an integer, an ENUM's number or a SET's bits.
pub(super) fn integer_bytes(data_type: &ColumnType) -> u8 {
    match data_type {
        ColumnType::Integer { width, .. } => width.bytes(),
        ColumnType::Enum { labels, .. } => 1 + u8::from(labels.len() > 255),
        ColumnType::Set { labels, .. } if labels.len() <= 32 => labels.len().div_ceil(8) as u8,
        _ => 8,
    }
}

impl fmt::Display for LoggedType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Integer { bytes } => write!(f, "an integer of {bytes} bytes"),
            Self::Float => f.write_str("FLOAT"),
            Self::Double => f.write_str("DOUBLE"),
            Self::Decimal { precision, scale } => write!(f, "DECIMAL({precision},{scale})"),
            Self::Bit { bits } => write!(f, "BIT({bits})"),
            Self::Year => f.write_str("YEAR"),
            Self::Date => f.write_str("DATE"),
            Self::Time { precision } => write!(f, "TIME({precision})"),
            Self::DateTime { precision } => write!(f, "DATETIME({precision})"),
            Self::Timestamp { precision } => write!(f, "TIMESTAMP({precision})"),
            Self::OldTime => f.write_str("an old-format TIME"),
            Self::OldDateTime => f.write_str("an old-format DATETIME"),
            Self::OldTimestamp => f.write_str("an old-format TIMESTAMP"),
            Self::Char { max_bytes } => write!(f, "a CHAR or BINARY of {max_bytes} bytes"),
            Self::Varchar { max_bytes, .. } => write!(f, "a VARCHAR or VARBINARY of {max_bytes} bytes"),
            Self::Blob { prefix, .. } => write!(f, "a TEXT or BLOB of up to {} bytes", (1u64 << (8 * prefix)) - 1),
            Self::Enum { bytes } => write!(f, "an ENUM of {bytes} bytes"),
            Self::Set { bytes } => write!(f, "a SET of {bytes} bytes"),
            Self::Json { .. } => f.write_str("JSON"),
            Self::Geometry { .. } => f.write_str("a geometry"),
            Self::Vector { .. } => f.write_str("VECTOR"),
        }
    }
}
