//! A column as `DESCRIBE` shows it.

use super::quote::quote_text;
use crate::text::write_text;
use crate::{
    Column, ColumnDefault, ColumnType, Flavor, IndexKind, IndexPart, IntWidth, Sizing, TableDef, TimeZone, Value,
};

impl Column {
    /// DESCRIBE's `Type`.
    pub fn type_text(&self) -> String {
        type_text(&self.data_type, self.display_width)
    }

    /// The `Collation` of `SHOW FULL COLUMNS`. Older servers call utf8mb3 utf8.
    pub fn collation_text(&self, flavor: Flavor, server_version: u32) -> Option<String> {
        let name = self.known_type().collation()?.name().to_owned();
        let is_renamed = server_version >= if flavor == Flavor::MySql { 80030 } else { 100600 };
        Some(if is_renamed { name } else { name.replacen("utf8mb3", "utf8", 1) })
    }

    /// DESCRIBE's `Default`, with a TIMESTAMP in UTC.
    pub fn default_text(&self, flavor: Flavor, server_version: u32) -> Option<String> {
        Some(match self.default.as_ref()? {
            ColumnDefault::Value(value) => match (self.printed(value), &self.data_type) {
                (Some(text), ColumnType::Binary { .. }) if flavor.is_mysql_8(server_version) && !text.is_empty() => {
                    format!("0x{}", hex::encode_upper(text.trim_end_matches('\0')))
                }
                (Some(text), _) => text,
                (None, _) => hexadecimal(value),
            },
            ColumnDefault::Now => self.now_text(flavor),
            ColumnDefault::Expression(sql) | ColumnDefault::Literal(sql) => sql.clone(),
            ColumnDefault::Dropped => return None,
        })
    }

    /// DESCRIBE's `Extra`.
    pub fn extra_text(&self, flavor: Flavor, server_version: u32) -> String {
        let is_computed = matches!(self.default, Some(ColumnDefault::Now | ColumnDefault::Expression(_)));
        let words = [
            self.auto_increment.then(|| "auto_increment".into()),
            (is_computed && flavor.is_mysql_8(server_version)).then(|| "DEFAULT_GENERATED".into()),
            self.on_update_now.then(|| format!("on update {}", self.now_text(flavor))),
            self.generated.as_ref().map(|generated| format!("{} GENERATED", generated.storage())),
            self.invisible.then(|| "INVISIBLE".into()),
            self.unversioned.then(|| "WITHOUT SYSTEM VERSIONING".into()),
        ];
        words.into_iter().flatten().collect::<Vec<String>>().join(if flavor == Flavor::MySql { " " } else { ", " })
    }

    pub(super) fn now_text(&self, flavor: Flavor) -> String {
        match (flavor, self.data_type.precision()) {
            (Flavor::MySql, 0) => "CURRENT_TIMESTAMP".into(),
            (Flavor::MySql, precision) => format!("CURRENT_TIMESTAMP({precision})"),
            (Flavor::MariaDb, 0) => "current_timestamp()".into(),
            (Flavor::MariaDb, precision) => format!("current_timestamp({precision})"),
        }
    }

    /// `None` for bytes that are not known to be text.
    pub(super) fn printed(&self, value: &Value<'_>) -> Option<String> {
        if let (ColumnType::Bit { .. }, Value::UInt(bits)) = (&self.data_type, value) {
            return Some(format!("b'{bits:b}'"));
        }
        let mut text = Vec::new();
        write_text(&mut text, value, &self.data_type, &TimeZone::UTC).ok()?;
        String::from_utf8(text).ok()
    }
}

impl TableDef {
    /// DESCRIBE's `Key`: `PRI`, `UNI`, `MUL` or nothing.
    pub fn key_text(&self, column: &Column, flavor: Flavor, server_version: u32) -> &'static str {
        let is_required_and_whole = |part: &IndexPart| match part {
            IndexPart::Column { column, prefix: None, .. } => self.column(*column).is_some_and(|it| !it.nullable),
            _ => false,
        };
        let primary = self.indexes.iter().find(|index| {
            index.kind == IndexKind::Primary
                || (index.kind == IndexKind::Unique
                    && !self.is_long_unique(index)
                    && index.parts.iter().all(is_required_and_whole))
        });
        let is_this = |part: &IndexPart| part.column() == Some(column.id);
        // MySQL 8 goes by the first index that the column leads.
        let counted = if flavor.is_mysql_8(server_version) { 1 } else { usize::MAX };
        let mut leads = self.indexes.iter().filter(|index| index.parts.first().is_some_and(is_this)).take(counted);
        if primary.is_some_and(|index| index.parts.iter().any(is_this)) {
            "PRI"
        } else if leads.clone().any(|index| index.kind == IndexKind::Unique && index.parts.len() == 1) {
            "UNI"
        } else {
            leads.next().map_or("", |_| "MUL")
        }
    }
}

pub(super) fn hexadecimal(value: &Value<'_>) -> String {
    match value {
        Value::Bytes(bytes) => format!("0x{}", hex::encode_upper(bytes)),
        _ => "NULL".into(),
    }
}

pub(super) fn type_text(data_type: &ColumnType, display_width: Option<u8>) -> String {
    let sized = |name: &str, size: Option<u8>| size.map_or(name.into(), |size| format!("{name}({size})"));
    let scaled = |name: &str, digits: Option<(u8, u8)>| {
        digits.map_or(name.into(), |(all, scale)| format!("{name}({all},{scale})"))
    };
    let precise = |name| sized(name, Some(data_type.precision()).filter(|precision| *precision > 0));
    match data_type {
        ColumnType::Integer { width, unsigned, zerofill } => {
            sized(integer_name(*width), zerofill.or(display_width)) + signedness(*unsigned, zerofill.is_some())
        }
        ColumnType::Float { digits, unsigned, zerofill } => scaled("float", *digits) + signedness(*unsigned, *zerofill),
        ColumnType::Double { digits, unsigned, zerofill } => {
            scaled("double", *digits) + signedness(*unsigned, *zerofill)
        }
        ColumnType::Decimal { precision, scale, unsigned, zerofill } => {
            scaled("decimal", Some((*precision, *scale))) + signedness(*unsigned, *zerofill)
        }
        ColumnType::Bit { bits } => sized("bit", Some(*bits)),
        ColumnType::Year => sized("year", display_width),
        ColumnType::Date => "date".into(),
        ColumnType::Time { .. } => precise("time"),
        ColumnType::DateTime { .. } => precise("datetime"),
        ColumnType::Timestamp { .. } => precise("timestamp"),
        ColumnType::Text { sizing, .. } => string_type(*sizing, "char", "text"),
        ColumnType::Binary { sizing } => string_type(*sizing, "binary", "blob"),
        ColumnType::Enum { labels, .. } => labelled("enum", labels),
        ColumnType::Set { labels, .. } => labelled("set", labels),
        ColumnType::Json => "json".into(),
        ColumnType::Identifier(kind) => kind.name().into(),
        ColumnType::Geometry { shape } => shape.clone(),
        ColumnType::Vector { dimensions } => format!("vector({dimensions})"),
    }
}

fn integer_name(width: IntWidth) -> &'static str {
    match width {
        IntWidth::Tiny => "tinyint",
        IntWidth::Small => "smallint",
        IntWidth::Medium => "mediumint",
        IntWidth::Int => "int",
        IntWidth::Big => "bigint",
    }
}

fn signedness(unsigned: bool, zerofill: bool) -> &'static str {
    match (unsigned, zerofill) {
        (_, true) => " unsigned zerofill",
        (true, false) => " unsigned",
        (false, false) => "",
    }
}

fn string_type(sizing: Sizing, small: &str, large: &str) -> String {
    match sizing {
        Sizing::Fixed(length) => format!("{small}({length})"),
        Sizing::Varying(length) => format!("var{small}({length})"),
        Sizing::Large(1) => format!("tiny{large}"),
        Sizing::Large(2) => large.into(),
        Sizing::Large(3) => format!("medium{large}"),
        Sizing::Large(_) => format!("long{large}"),
    }
}

fn labelled(name: &str, labels: &[String]) -> String {
    format!("{name}({})", labels.iter().map(|label| quote_text(label)).collect::<Vec<_>>().join(","))
}
