//! A result's columns, as MySQL 8.4 describes them.

use bytes::BufMut;
use mysql_common::collations::CollationId;
use mysql_common::constants::{ColumnFlags as Flags, ColumnType as WireType};
use mysql_common::io::BufMutExt;
use rowback_formats::{Charset, Collation, ColumnDefault, ColumnType, Flavor, IndexKind, IntWidth, Sizing};

use super::values::transcode;
use crate::ResultColumn;
use crate::sql::{Origin, Settings, StoredOrigin};

const BINARY_COLLATION: u16 = 63;
/// In place of a number of decimals.
const FLOATING: u8 = 31;
/// How long a computed string is said to be: the longest VARCHAR.
const COMPUTED_LENGTH: u32 = 16_383;

pub(super) struct Definition<'a> {
    pub column: &'a ResultColumn,
    origin: &'a Origin,
    /// That of the values, if they are text.
    pub charset: Option<Charset>,
    /// The session's `character_set_results`.
    wanted: Option<Charset>,
    /// The connection's, which describes text that is sent in its character set.
    spoken: Collation,
}

/// What a type settles.
struct Shape {
    wire: WireType,
    /// In characters for text.
    length: u64,
    decimals: u8,
    flags: Flags,
}

impl<'a> Definition<'a> {
    pub(super) fn new(column: &'a ResultColumn, origin: &'a Origin, settings: &Settings) -> Self {
        let (wanted, spoken) = (settings.results_charset, settings.collation().clone());
        let own = match &column.data_type {
            ColumnType::Json | ColumnType::Identifier(_) => Some(Charset::Utf8mb4),
            other => other.collation().map(Collation::charset),
        };
        let charset = own.map(|own| wanted.filter(|wanted| *wanted != Charset::Binary).unwrap_or(own));
        Self { column, origin, charset, wanted, spoken }
    }

    pub(super) fn packet(&self) -> Vec<u8> {
        let (stored, mut shape) = self.shape();
        let names = match self.origin {
            Origin::Stored(stored) => [
                "def",
                &stored.table.database,
                &stored.alias,
                &stored.table.table,
                &self.column.name,
                &stored.column().name,
            ],
            Origin::Derived(alias) => ["def", "", alias, "", &self.column.name, ""],
            Origin::Computed | Origin::Null => ["def", "", "", "", &self.column.name, ""],
        };
        let (mut packet, mut name) = (Vec::with_capacity(128), Vec::new());
        for text in names {
            name.splice(.., text.bytes());
            transcode(&mut name, 0, self.wanted.unwrap_or(Charset::Utf8mb4));
            packet.put_lenenc_str(&name);
        }
        let is_text = shape.wire != WireType::MYSQL_TYPE_JSON || stored.is_none();
        let charset = self.charset.filter(|_| is_text);
        shape.length *= u64::from(charset.map_or(1, Charset::max_bytes_per_char));
        packet.put_u8(0x0c);
        packet.put_u16_le(charset.map_or(BINARY_COLLATION, |charset| self.collation_id(charset)));
        packet.put_u32_le(shape.length.try_into().unwrap_or(u32::MAX));
        packet.put_u8(shape.wire as u8);
        packet.put_u16_le(shape.flags.bits());
        packet.extend([shape.decimals, 0, 0]);
        packet
    }

    fn collation_id(&self, charset: Charset) -> u16 {
        let id = |collation: &Collation| CollationId::from(collation.name()) as u16;
        let own = if self.wanted == Some(charset) { Some(&self.spoken) } else { self.column.data_type.collation() };
        let own = own.filter(|own| own.charset() == charset);
        own.map(id).filter(|id| *id != 0).unwrap_or_else(|| id(&charset.default_collation(Flavor::MySql, None)))
    }

    fn shape(&self) -> (Option<&StoredOrigin>, Shape) {
        let shape = Shape::of(&self.column.data_type);
        match self.origin {
            Origin::Null => {
                (None, Shape { wire: WireType::MYSQL_TYPE_NULL, length: 0, decimals: 0, flags: Flags::BINARY_FLAG })
            }
            Origin::Computed | Origin::Derived(_) => (None, shape.computed(&self.column.data_type)),
            Origin::Stored(stored) => (Some(stored), shape.stored(stored)),
        }
    }
}

impl Shape {
    fn of(data_type: &ColumnType) -> Self {
        let shape = |wire, length: u64, decimals, flags| Self { wire, length, decimals, flags };
        let temporal = |wire, length: u64, precision: u8| {
            shape(wire, length + u64::from(precision + u8::from(precision > 0)), precision, Flags::BINARY_FLAG)
        };
        let large = |wire| shape(wire, u32::MAX.into(), 0, Flags::BLOB_FLAG | Flags::BINARY_FLAG);
        let characters = data_type.max_characters().unwrap_or(0);
        let real = |wire, digits: Option<(u8, u8)>, usual, flags| {
            let (length, decimals) = digits.unwrap_or((usual, FLOATING));
            shape(wire, length.into(), decimals, flags)
        };
        match *data_type {
            ColumnType::Integer { width, unsigned, zerofill } => {
                let (wire, [signed_length, unsigned_length]) = integer(width);
                let length = zerofill.unwrap_or(if unsigned { unsigned_length } else { signed_length });
                shape(wire, length.into(), 0, sign_flags(unsigned, zerofill.is_some()))
            }
            ColumnType::Float { digits, unsigned, zerofill } => {
                real(WireType::MYSQL_TYPE_FLOAT, digits, 12, sign_flags(unsigned, zerofill))
            }
            ColumnType::Double { digits, unsigned, zerofill } => {
                real(WireType::MYSQL_TYPE_DOUBLE, digits, 22, sign_flags(unsigned, zerofill))
            }
            ColumnType::Decimal { precision, scale, unsigned, zerofill } => {
                let length = precision + u8::from(scale > 0) + u8::from(!unsigned);
                shape(WireType::MYSQL_TYPE_NEWDECIMAL, length.into(), scale, sign_flags(unsigned, zerofill))
            }
            ColumnType::Bit { bits } => shape(WireType::MYSQL_TYPE_BIT, bits.into(), 0, Flags::UNSIGNED_FLAG),
            ColumnType::Year => shape(WireType::MYSQL_TYPE_YEAR, 4, 0, sign_flags(true, true)),
            ColumnType::Date => temporal(WireType::MYSQL_TYPE_DATE, 10, 0),
            ColumnType::Time { precision } => temporal(WireType::MYSQL_TYPE_TIME, 10, precision),
            ColumnType::DateTime { precision } => temporal(WireType::MYSQL_TYPE_DATETIME, 19, precision),
            ColumnType::Timestamp { precision } => temporal(WireType::MYSQL_TYPE_TIMESTAMP, 19, precision),
            ColumnType::Text { sizing, ref collation } => {
                Self::string(sizing, characters, collation.name().ends_with("_bin"))
            }
            ColumnType::Binary { sizing } => Self::string(sizing, characters, true),
            ColumnType::Enum { .. } => shape(WireType::MYSQL_TYPE_STRING, characters, 0, Flags::ENUM_FLAG),
            ColumnType::Set { .. } => shape(WireType::MYSQL_TYPE_STRING, characters, 0, Flags::SET_FLAG),
            ColumnType::Json => large(WireType::MYSQL_TYPE_JSON),
            ColumnType::Geometry { .. } => large(WireType::MYSQL_TYPE_GEOMETRY),
            // Clients of 8.4 know no VECTOR.
            ColumnType::Vector { dimensions } => {
                shape(WireType::MYSQL_TYPE_VAR_STRING, u64::from(dimensions) * 4, 0, Flags::BINARY_FLAG)
            }
            ColumnType::Identifier(_) => shape(WireType::MYSQL_TYPE_STRING, 39, 0, Flags::empty()),
        }
    }

    fn string(sizing: Sizing, length: u64, is_binary: bool) -> Self {
        let (wire, mut flags) = match sizing {
            Sizing::Fixed(_) => (WireType::MYSQL_TYPE_STRING, Flags::empty()),
            Sizing::Varying(_) => (WireType::MYSQL_TYPE_VAR_STRING, Flags::empty()),
            Sizing::Large(_) => (WireType::MYSQL_TYPE_BLOB, Flags::BLOB_FLAG),
        };
        flags.set(Flags::BINARY_FLAG, is_binary);
        Self { wire, length, decimals: 0, flags }
    }

    fn computed(self, data_type: &ColumnType) -> Self {
        match data_type {
            ColumnType::Text { sizing, .. } | ColumnType::Binary { sizing } => {
                let length = if *sizing == Sizing::Large(4) { COMPUTED_LENGTH.into() } else { self.length };
                Self {
                    wire: WireType::MYSQL_TYPE_VAR_STRING,
                    length,
                    decimals: FLOATING,
                    flags: self.flags - Flags::BLOB_FLAG,
                }
            }
            ColumnType::Enum { .. } | ColumnType::Set { .. } | ColumnType::Identifier(_) => self,
            _ => Self { flags: self.flags | Flags::BINARY_FLAG, ..self },
        }
    }

    fn stored(self, origin: &StoredOrigin) -> Self {
        let (def, column, mut flags) = (&origin.def, origin.column(), self.flags);
        let is_this = |part: &rowback_formats::IndexPart| part.column() == Some(column.id);
        let is_primary = def.key_text(column, Flavor::MySql, 80400) == "PRI";
        for index in def.indexes.iter().filter(|index| index.parts.iter().any(is_this)) {
            let leads = index.parts.first().is_some_and(is_this) && index.kind != IndexKind::Primary;
            let is_unique = index.kind == IndexKind::Unique && index.parts.len() == 1;
            flags |= Flags::PART_KEY_FLAG;
            if leads && !(is_primary && is_unique) {
                flags |= if is_unique { Flags::UNIQUE_KEY_FLAG } else { Flags::MULTIPLE_KEY_FLAG };
            }
        }
        let is_timestamp = self.wire == WireType::MYSQL_TYPE_TIMESTAMP;
        let has_default = column.nullable || column.default.is_some() || column.auto_increment || column.is_generated();
        flags.set(Flags::PRI_KEY_FLAG, is_primary);
        flags.set(Flags::NOT_NULL_FLAG, !column.nullable && !origin.is_optional);
        flags.set(Flags::AUTO_INCREMENT_FLAG, column.auto_increment);
        flags.set(Flags::NO_DEFAULT_VALUE_FLAG, !has_default);
        flags.set(Flags::ON_UPDATE_NOW_FLAG, is_timestamp && column.on_update_now);
        flags.set(
            Flags::TIMESTAMP_FLAG,
            is_timestamp && (column.on_update_now || column.default == Some(ColumnDefault::Now)),
        );
        // Drivers take a TINYINT(1) for a boolean.
        let width = column.display_width.filter(|_| matches!(column.data_type, ColumnType::Integer { .. }));
        Self { flags, length: width.map_or(self.length, u64::from), ..self }
    }
}

/// With its width when it is signed, and when it is not.
fn integer(width: IntWidth) -> (WireType, [u8; 2]) {
    match width {
        IntWidth::Tiny => (WireType::MYSQL_TYPE_TINY, [4, 3]),
        IntWidth::Small => (WireType::MYSQL_TYPE_SHORT, [6, 5]),
        IntWidth::Medium => (WireType::MYSQL_TYPE_INT24, [9, 8]),
        IntWidth::Int => (WireType::MYSQL_TYPE_LONG, [11, 10]),
        IntWidth::Big => (WireType::MYSQL_TYPE_LONGLONG, [20, 20]),
    }
}

fn sign_flags(is_unsigned: bool, is_zerofill: bool) -> Flags {
    let mut flags = Flags::empty();
    flags.set(Flags::UNSIGNED_FLAG, is_unsigned);
    flags.set(Flags::ZEROFILL_FLAG, is_zerofill);
    flags
}
