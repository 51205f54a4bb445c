//! Column types, under all their aliases.

use super::cursor::Cursor;
use crate::ddl::error::Result;
use crate::ddl::syntax::{Attributes, CollationSpec, TypeSpec};
use crate::ddl::{DdlError, quote_identifier, sql_mode};
use crate::{Charset, ColumnType, IdentifierKind, IntWidth, Sizing};

const INTEGERS: [(&str, IntWidth); 12] = [
    ("TINYINT", IntWidth::Tiny),
    ("INT1", IntWidth::Tiny),
    ("SMALLINT", IntWidth::Small),
    ("INT2", IntWidth::Small),
    ("MEDIUMINT", IntWidth::Medium),
    ("MIDDLEINT", IntWidth::Medium),
    ("INT3", IntWidth::Medium),
    ("INT", IntWidth::Int),
    ("INTEGER", IntWidth::Int),
    ("INT4", IntWidth::Int),
    ("BIGINT", IntWidth::Big),
    ("INT8", IntWidth::Big),
];
const LARGE_BINARIES: [(&str, u8); 4] = [("TINYBLOB", 1), ("MEDIUMBLOB", 3), ("LONG VARBINARY", 3), ("LONGBLOB", 4)];
const LARGE_TEXTS: [(&str, u8); 7] = [
    ("TINYTEXT", 1),
    ("MEDIUMTEXT", 3),
    ("LONG VARCHAR", 3),
    ("LONG CHAR VARYING", 3),
    ("LONG CHARACTER VARYING", 3),
    ("LONG", 3),
    ("LONGTEXT", 4),
];
const IDENTIFIERS: [(&str, IdentifierKind); 3] =
    [("UUID", IdentifierKind::Uuid), ("INET4", IdentifierKind::Inet4), ("INET6", IdentifierKind::Inet6)];
const SHAPES: [&str; 9] = [
    "geometry",
    "point",
    "linestring",
    "polygon",
    "multipoint",
    "multilinestring",
    "multipolygon",
    "geometrycollection",
    "geomcollection",
];

impl Cursor<'_> {
    /// Reads a type, and sets the attributes that it implies.
    pub(super) fn data_type(&mut self, column: &str, attributes: &mut Attributes) -> Result<TypeSpec> {
        if self.context.has_mariadb_mode(sql_mode::ORACLE)
            && let Some(spec) = self.oracle_type()?
        {
            return Ok(spec);
        }
        if self.context.is_mariadb() && self.eat("JSON") {
            attributes.collation.collation = Some("utf8mb4_bin".into());
            attributes.check = Some(format!("json_valid({})", quote_identifier(column)));
            return Ok(TypeSpec::Text(Sizing::Large(4)));
        }
        if let Some(data_type) = self.integer_type(attributes)? {
            Ok(TypeSpec::Complete(data_type))
        } else if let Some(data_type) = self.fractional_type()? {
            Ok(TypeSpec::Complete(data_type))
        } else if let Some(data_type) = self.temporal_type(attributes)? {
            Ok(TypeSpec::Complete(data_type))
        } else if let Some(data_type) = self.binary_type()? {
            Ok(TypeSpec::Complete(data_type))
        } else if let Some(spec) = self.text_type(&mut attributes.collation)? {
            Ok(spec)
        } else {
            Err(DdlError::Unsupported(format!("the type {} of column {column}", self.name()?.to_uppercase())))
        }
    }

    /// The types that MariaDB's `sql_mode` `ORACLE` adds or changes.
    fn oracle_type(&mut self) -> Result<Option<TypeSpec>> {
        if self.eat("CLOB") {
            return Ok(Some(TypeSpec::Text(Sizing::Large(4))));
        } else if self.eat("VARCHAR2") {
            return Ok(Some(TypeSpec::Text(Sizing::Varying(self.parenthesized(Self::number)?))));
        }
        Ok(Some(TypeSpec::Complete(if self.eat("DATE") {
            ColumnType::DateTime { precision: 0 }
        } else if self.eat("RAW") {
            ColumnType::Binary { sizing: Sizing::Varying(self.parenthesized(Self::number)?).within_row_limit(1) }
        } else if !self.at("BLOB (") && self.eat("BLOB") {
            ColumnType::Binary { sizing: Sizing::Large(4) }
        } else if !self.at("NUMBER (") && self.eat("NUMBER") {
            ColumnType::Double { digits: None, unsigned: false, zerofill: false }
        } else {
            return Ok(None);
        })))
    }

    fn integer_type(&mut self, attributes: &mut Attributes) -> Result<Option<ColumnType>> {
        let (width, declared, (unsigned, zerofill)) = if self.eat_any(&["BOOL", "BOOLEAN"]) {
            (IntWidth::Tiny, Some(1), (false, false))
        } else if self.eat("SERIAL") {
            (IntWidth::Big, None, (true, false))
        } else if let Some(width) = self.choose(&INTEGERS) {
            (width, self.length()?.filter(|digits| *digits > 0), self.signedness())
        } else {
            return Ok(None);
        };
        let digits = declared.unwrap_or(width.digits(unsigned) + u8::from(!unsigned));
        let is_boolean = width == IntWidth::Tiny && digits == 1 && !unsigned;
        attributes.display_width = (self.context.shows_display_widths() || is_boolean).then_some(digits);
        Ok(Some(ColumnType::Integer { width, unsigned, zerofill: zerofill.then_some(digits) }))
    }

    fn fractional_type(&mut self) -> Result<Option<ColumnType>> {
        let real_is_double = !self.context.has_mode(sql_mode::REAL_AS_FLOAT);
        let floats = [
            ("FLOAT", false),
            ("FLOAT4", false),
            ("REAL", real_is_double),
            ("FLOAT8 PRECISION", true),
            ("FLOAT8", true),
            ("DOUBLE PRECISION", true),
            ("DOUBLE", true),
        ];
        if let Some(is_double) = self.choose(&floats) {
            let (precision, scale) = self.precision_and_scale()?;
            let (unsigned, zerofill) = self.signedness();
            let digits = precision.zip(scale).filter(|digits| *digits != (0, 0));
            // A lone number counts the bits of the mantissa.
            return Ok(Some(match is_double || (scale.is_none() && precision > Some(24)) {
                true => ColumnType::Double { digits, unsigned, zerofill },
                false => ColumnType::Float { digits, unsigned, zerofill },
            }));
        }
        if !self.eat_any(&["DECIMAL", "DEC", "NUMERIC", "FIXED", "NUMBER"]) {
            return Ok(None);
        }
        let (precision, scale) = self.precision_and_scale()?;
        let (precision, scale) = (precision.filter(|digits| *digits > 0).unwrap_or(10), scale.unwrap_or(0));
        if precision > 65 || scale > precision {
            return Err(DdlError::Unsupported(format!("DECIMAL({precision},{scale})")));
        }
        let (unsigned, zerofill) = self.signedness();
        Ok(Some(ColumnType::Decimal { precision, scale, unsigned, zerofill }))
    }

    fn precision_and_scale(&mut self) -> Result<(Option<u8>, Option<u8>)> {
        if !self.token.is("(") {
            return Ok((None, None));
        }
        self.parenthesized(|cursor| Ok((Some(cursor.number()?), cursor.eat(",").then(|| cursor.number()).transpose()?)))
    }

    /// Whether the type is unsigned, and whether it is filled with zeros.
    fn signedness(&mut self) -> (bool, bool) {
        let (mut unsigned, mut zerofill) = (false, false);
        while let Some(word) = self.eat_one_of(&["SIGNED", "UNSIGNED", "ZEROFILL"]) {
            unsigned |= word != "SIGNED";
            zerofill |= word == "ZEROFILL";
        }
        (unsigned, zerofill)
    }

    fn temporal_type(&mut self, attributes: &mut Attributes) -> Result<Option<ColumnType>> {
        let Some(name) = self.eat_one_of(&["DATE", "TIME", "DATETIME", "TIMESTAMP", "YEAR", "SQL_TSI_YEAR"]) else {
            return Ok(None);
        };
        let precision = self.length()?.unwrap_or(0);
        Ok(Some(match (name, precision) {
            ("DATE", _) => ColumnType::Date,
            ("TIME", ..=6) => ColumnType::Time { precision },
            ("TIMESTAMP", ..=6) if self.context.has_mode(sql_mode::MAXDB) => ColumnType::DateTime { precision },
            ("DATETIME", ..=6) => ColumnType::DateTime { precision },
            ("TIMESTAMP", ..=6) => ColumnType::Timestamp { precision },
            ("YEAR" | "SQL_TSI_YEAR", _) if precision != 2 => {
                self.signedness();
                attributes.display_width = self.context.shows_display_widths().then_some(4);
                ColumnType::Year
            }
            _ => return Err(DdlError::Unsupported(format!("{name}({precision})"))),
        }))
    }

    /// The types that hold no text and no number with a sign.
    fn binary_type(&mut self) -> Result<Option<ColumnType>> {
        Ok(Some(if self.eat("BIT") {
            match self.length()?.unwrap_or(1) {
                bits @ ..=64 => ColumnType::Bit { bits: bits.max(1) },
                bits => return Err(DdlError::Unsupported(format!("BIT({bits})"))),
            }
        } else if self.eat("BINARY") {
            ColumnType::Binary { sizing: self.fixed_sizing()? }
        } else if self.eat("VARBINARY") {
            let length = self.parenthesized(Self::number)?;
            ColumnType::Binary { sizing: Sizing::Varying(length).within_row_limit(1) }
        } else if self.eat("BLOB") {
            let length = self.length::<u64>()?.filter(|length| *length > 0);
            ColumnType::Binary { sizing: length.map_or(Sizing::Large(2), Sizing::large_for) }
        } else if let Some(size) = self.choose(&LARGE_BINARIES) {
            ColumnType::Binary { sizing: Sizing::Large(size) }
        } else if self.eat("JSON") {
            ColumnType::Json
        } else if let Some(kind) = self.choose(&IDENTIFIERS) {
            ColumnType::Identifier(kind)
        } else if self.eat("VECTOR") {
            ColumnType::Vector { dimensions: self.length()?.unwrap_or(2048) }
        } else if let Some(shape) = self.eat_one_of(&SHAPES) {
            let is_renamed = shape == "geometrycollection" && self.context.is_mysql_8();
            ColumnType::Geometry { shape: if is_renamed { "geomcollection" } else { shape }.into() }
        } else {
            return Ok(None);
        }))
    }

    fn text_type(&mut self, collation: &mut CollationSpec) -> Result<Option<TypeSpec>> {
        if self.token.is_any(&["NCHAR", "NVARCHAR"]) || self.eat("NATIONAL") {
            collation.charset = Some(Charset::Utf8mb3);
        }
        let varying = [
            "VARCHAR",
            "VARCHARACTER",
            "NVARCHAR",
            "CHAR VARYING",
            "CHARACTER VARYING",
            "NCHAR VARCHAR",
            "NCHAR VARYING",
        ];
        Ok(Some(if self.eat_any(&varying) {
            TypeSpec::Text(Sizing::Varying(self.parenthesized(Self::number)?))
        } else if self.eat_any(&["CHAR", "CHARACTER", "NCHAR"]) {
            TypeSpec::Text(self.fixed_sizing()?)
        } else if self.eat("TEXT") {
            let length = self.length()?.filter(|length| *length > 0);
            length.map_or(TypeSpec::Text(Sizing::Large(2)), TypeSpec::TextHolding)
        } else if let Some(size) = self.choose(&LARGE_TEXTS) {
            TypeSpec::Text(Sizing::Large(size))
        } else if let Some(name) = self.eat_one_of(&["ENUM", "SET"]) {
            let labels =
                self.parenthesized_list(|cursor| cursor.constant()?.ok_or_else(|| cursor.expected("a label")))?;
            match (name, labels.len()) {
                ("ENUM", ..=65535) => TypeSpec::Enum(labels),
                ("SET", ..=64) => TypeSpec::Set(labels),
                (_, count) => return Err(DdlError::Unsupported(format!("{name} with {count} labels"))),
            }
        } else {
            return Ok(None);
        }))
    }

    fn fixed_sizing(&mut self) -> Result<Sizing> {
        Ok(Sizing::Fixed(self.length::<u8>()?.unwrap_or(1).into()))
    }

    /// A column attribute that bears on its character set or collation.
    pub(super) fn text_attribute(&mut self, spec: &mut CollationSpec) -> Result<bool> {
        if let Some(charset) =
            self.choose(&[("ASCII", Charset::Latin1), ("UNICODE", Charset::Ucs2), ("BYTE", Charset::Binary)])
        {
            spec.charset = Some(charset);
        } else if self.eat("BINARY") {
            spec.binary = true;
        } else {
            return self.collation_option(spec);
        }
        Ok(true)
    }
}
