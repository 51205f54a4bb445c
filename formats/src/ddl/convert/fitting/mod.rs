//! What an `ALTER TABLE` makes of a value that has no equal in the new type: it rounds, clips or replaces it.

mod clock;
mod number;
mod string;

use crate::ddl::{Algorithm, Context};
use crate::text::write_text;
use crate::{Column, ColumnDefault, ColumnType, TimeZone, Value};

/// One change of type, in the session that made it.
#[derive(Clone, Copy)]
pub(in crate::ddl) struct Fitting<'a> {
    pub from: &'a ColumnType,
    pub to: &'a ColumnType,
    pub context: &'a Context,
}

impl Fitting<'_> {
    /// `None` where the result is not known, and where the server would have refused the statement.
    pub(in crate::ddl) fn fit(&self, value: &Value<'_>) -> Option<Value<'static>> {
        match self.to {
            ColumnType::Integer { .. }
            | ColumnType::Decimal { .. }
            | ColumnType::Float { .. }
            | ColumnType::Double { .. }
            | ColumnType::Year => self.number(value),
            ColumnType::Text { .. } | ColumnType::Binary { .. } => self.string(value),
            ColumnType::Enum { .. } | ColumnType::Set { .. } => self.labels(value),
            ColumnType::Date | ColumnType::DateTime { .. } | ColumnType::Timestamp { .. } => self.calendar(value),
            ColumnType::Time { .. } => self.duration(value),
            _ => None,
        }
    }

    /// Only outside strict mode does the server go on after it has lost more than a fraction.
    fn if_lax<T>(&self, replacement: T) -> Option<T> {
        (!self.context.is_strict()).then_some(replacement)
    }

    /// The value as the session would have read it.
    fn printed(&self, value: &Value<'_>) -> Option<String> {
        let zone = if matches!(self.from, ColumnType::Timestamp { .. }) { self.context.zone()? } else { TimeZone::UTC };
        let mut text = Vec::new();
        write_text(&mut text, value, self.from, &zone).ok()?;
        String::from_utf8(text).ok()
    }
}

/// What takes the place of NULL in a column that becomes NOT NULL.
pub(super) fn null_replacement(from: &Column, to: &Column, context: &Context) -> Option<Value<'static>> {
    let zero = match to.data_type {
        _ if to.auto_increment => return None,
        ColumnType::Timestamp { .. } => return context.now(&to.data_type),
        ColumnType::Enum { .. } => Value::UInt(0),
        _ => to.data_type.implicit_default()?,
    };
    // Where MariaDB alters in place, it takes the old default instead.
    let replacement = match (from.default.as_ref().filter(|_| context.is_mariadb()), context.algorithm) {
        (None, _) | (_, Some(Algorithm::Copy)) => zero,
        (Some(ColumnDefault::Value(default)), _) if *default == zero => zero,
        (Some(ColumnDefault::Value(_)), Some(Algorithm::InPlace)) => from.constant_default()?.into_owned(),
        _ => return None,
    };
    (!context.is_strict()).then_some(replacement)
}
