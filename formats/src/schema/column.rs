//! Column definitions.

use serde::{Deserialize, Serialize};

use super::is_default;
use crate::{Collation, ColumnId, ColumnType, TimeZone, Value};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub id: ColumnId,
    pub name: String,
    pub data_type: ColumnType,
    pub nullable: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub invisible: bool,
    /// What the rows from before `ADD COLUMN` hold. `None` where the statement does not tell, as for a generated
    /// column.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fill: Option<Value<'static>>,
    /// `None` also for `DEFAULT NULL`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub default: Option<ColumnDefault>,
    /// `ON UPDATE CURRENT_TIMESTAMP`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub on_update_now: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub auto_increment: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub generated: Option<Generated>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub comment: String,
    /// The 11 of `int(11)`, where the server shows it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub display_width: Option<u8>,
    /// Whether the column named its character set or collation, which MySQL 8 then always shows.
    #[serde(default, skip_serializing_if = "is_default")]
    pub explicit_collation: bool,
    /// How much of its collation is not known.
    #[serde(default, skip_serializing_if = "is_default")]
    pub guess: Guess,
    /// The places, in order, of the labels in which a `?` may stand for another character.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unsure_labels: Vec<usize>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub srid: Option<u32>,
    /// MariaDB's `COMPRESSED`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub compressed: bool,
    /// The expression of MariaDB's column-level `CHECK`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub check: Option<String>,
    /// Whether the archive keeps its values out. No statement says so, and none undoes it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub excluded: bool,
    /// MariaDB's `WITHOUT SYSTEM VERSIONING`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unversioned: bool,
    /// The session's zone when an `ALTER` last made it a TIMESTAMP, or something else of one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub conversion_zone: Option<TimeZone>,
}

/// What is only guessed of a collation that comes from a database whose own is not known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Guess {
    #[default]
    Nothing,
    /// How text compares.
    Rules,
    /// That, and the character set.
    Charset,
}

impl Guess {
    /// For a column with the `BINARY` attribute, whose rules follow from its character set.
    pub(crate) fn once_binary(self) -> Self {
        if self == Self::Rules { Self::Nothing } else { self }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ColumnDefault {
    /// A constant, in its stored form.
    Value(Value<'static>),
    /// `CURRENT_TIMESTAMP`, at the column's precision.
    Now,
    /// An expression, without the parentheses around it.
    Expression(String),
    /// A literal as it was written, where its stored form is uncertain.
    Literal(String),
    /// No default although the column takes NULL, which `ALTER COLUMN … DROP DEFAULT` brings about in MySQL.
    Dropped,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Generated {
    pub expression: String,
    pub stored: bool,
}

impl Column {
    /// A column that takes NULL and has no other attribute.
    pub fn new(id: ColumnId, name: impl Into<String>, data_type: ColumnType) -> Self {
        Self {
            id,
            name: name.into(),
            data_type,
            nullable: true,
            invisible: false,
            fill: None,
            default: None,
            on_update_now: false,
            auto_increment: false,
            generated: None,
            comment: String::new(),
            display_width: None,
            explicit_collation: false,
            guess: Guess::Nothing,
            unsure_labels: Vec::new(),
            srid: None,
            compressed: false,
            check: None,
            excluded: false,
            unversioned: false,
            conversion_zone: None,
        }
    }

    /// Its type, with no collation that is only a guess.
    pub fn known_type(&self) -> ColumnType {
        let mut data_type = self.data_type.clone();
        if let Some(collation) = data_type.collation_mut()
            && self.guess != Guess::Nothing
        {
            *collation = Collation::unnamed(collation.charset());
        }
        data_type
    }

    /// What a new row holds if it is given no value, where that is the same for every row.
    pub fn constant_default(&self) -> Option<Value<'_>> {
        match &self.default {
            _ if self.is_generated() || self.auto_increment => None,
            Some(ColumnDefault::Value(Value::UInt(stored))) if self.is_unsure_of(*stored) => None,
            Some(ColumnDefault::Value(value)) => Some(value.borrowed()),
            Some(ColumnDefault::Now | ColumnDefault::Expression(_) | ColumnDefault::Literal(_)) => None,
            None | Some(ColumnDefault::Dropped) if self.nullable => Some(Value::Null),
            None | Some(ColumnDefault::Dropped) => self
                .data_type
                .implicit_default()
                .filter(|it| !matches!(it, Value::UInt(stored) if self.is_unsure_of(*stored))),
        }
    }

    /// Whether the server computes the values, so that dumps leave them out and INSERT refuses them.
    pub fn is_generated(&self) -> bool {
        self.generated.is_some()
    }

    pub fn is_computed_from(&self, other: &Self) -> bool {
        let computed = self.generated.as_ref().filter(|generated| !generated.is_period_bound());
        computed.is_some_and(|generated| crate::ddl::mentions(&generated.expression, &other.name))
    }

    /// Whether it is the start or the end of a system-versioned table's period.
    pub fn is_period_bound(&self) -> bool {
        self.generated.as_ref().is_some_and(Generated::is_period_bound)
    }
}

impl Generated {
    /// What stands for the expression in the two columns of a system-versioned table's period.
    pub(crate) const ROW_START: &str = "ROW START";
    pub(crate) const ROW_END: &str = "ROW END";

    pub(crate) fn is_period_bound(&self) -> bool {
        [Self::ROW_START, Self::ROW_END].contains(&self.expression.as_str())
    }

    pub(crate) fn storage(&self) -> &'static str {
        if self.stored { "STORED" } else { "VIRTUAL" }
    }
}
