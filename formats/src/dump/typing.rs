//! What a column stores for a literal that a script gives it.

use super::DumpProblem;
use super::depth::check_depth;
use super::session::Session;
use crate::dialect::Dialect;
use crate::literal::coerce;
use crate::temporal::{DateTime, FIRST_CALENDAR_DAY};
use crate::{Charset, Column, ColumnType, Literal, TimeZone, Value, ValueError};

/// The session's settings that bear on that.
#[derive(Clone, Copy)]
pub(super) struct Typing {
    pub(super) dialect: Dialect,
    pub(super) zone: TimeZone,
    /// The character set that strings pass through, where it is not the client's.
    connection: Option<Charset>,
    /// Whether 0, like NULL, asks for the next AUTO_INCREMENT value.
    pub(super) zero_is_next_id: bool,
    /// Whether a value that does not fit is an error.
    pub(super) is_strict: bool,
    /// Whether a CHAR is read with its padding.
    pub(super) pads_chars: bool,
    /// Whether `NOT a = b` means `(NOT a) = b`.
    pub(super) binds_not_tightly: bool,
    allows_invalid_dates: bool,
    empty_is_null: bool,
}

/// Why a value is not known.
pub(super) enum Doubt {
    /// The server stores something.
    Untold,
    /// The server would stop the script here.
    Rejected(String),
}

impl Typing {
    pub(super) fn of(session: &Session, dialect: Dialect, zone: TimeZone) -> Result<Self, DumpProblem> {
        Ok(Self {
            dialect,
            zone,
            connection: session.connection_charset()?.filter(|connection| *connection != dialect.charset),
            zero_is_next_id: !session.has_mode("NO_AUTO_VALUE_ON_ZERO")?,
            is_strict: session.is_strict(dialect.flavor)?,
            pads_chars: session.has_mode("PAD_CHAR_TO_FULL_LENGTH")?,
            binds_not_tightly: session.has_mode("HIGH_NOT_PRECEDENCE")?,
            allows_invalid_dates: session.has_mode("ALLOW_INVALID_DATES")?,
            empty_is_null: session.has_mode("EMPTY_STRING_IS_NULL")?,
        })
    }

    /// Whether every string reaches its column as it is written.
    pub(super) fn keeps_strings(&self) -> bool {
        self.connection.is_none() && !self.empty_is_null
    }

    /// A literal as the server takes it. `None` if that loses characters.
    pub(super) fn received<'a>(&self, literal: &Literal<'a>) -> Option<Literal<'a>> {
        match (literal, self.connection) {
            (Literal::String { bytes, .. }, _) if bytes.is_empty() && self.empty_is_null => None,
            (Literal::String { bytes, charset }, Some(connection))
                if *charset == self.dialect.charset && !(bytes.is_ascii() && connection.is_ascii_compatible()) =>
            {
                let text = charset.decode(bytes).ok().filter(|_| ![*charset, connection].contains(&Charset::Binary))?;
                Some(Literal::String { bytes: connection.encode(&text).ok()?.into_owned().into(), charset: connection })
            }
            _ => Some(literal.clone()),
        }
    }

    /// NULL in an AUTO_INCREMENT column is left for the caller to number.
    pub(super) fn store(&self, literal: &Literal<'_>, column: &Column) -> Result<Value<'static>, Doubt> {
        let data_type = &column.data_type;
        // Servers differ in how they round times, and some take NULL for the present time.
        let is_time =
            matches!(data_type, ColumnType::Time { .. } | ColumnType::DateTime { .. } | ColumnType::Timestamp { .. });
        let doubt = |cause: String| if self.is_strict && !is_time { Doubt::Rejected(cause) } else { Doubt::Untold };
        check_depth(literal, data_type).map_err(|error| Doubt::Rejected(error.to_string()))?;
        if let Literal::String { bytes, charset: Charset::Utf8mb3 } = literal
            && (data_type.charset() != Charset::Binary || *data_type == ColumnType::Json)
            && !Charset::Utf8mb3.is_well_formed(bytes)
        {
            return Err(doubt(ValueError::InvalidText(Charset::Utf8mb3).to_string()));
        }
        match coerce(literal, data_type, &self.zone) {
            Ok(Value::Null) if !column.nullable && !column.auto_increment => Err(doubt("it cannot hold NULL".into())),
            Ok(value) if !self.is_strict && !self.allows_invalid_dates && is_impossible_date(&value, data_type) => {
                Err(Doubt::Untold)
            }
            Ok(value) => Ok(value.into_owned()),
            Err(error) => Err(doubt(error.to_string())),
        }
    }
}

/// Such as the 30th of February.
fn is_impossible_date(value: &Value<'_>, data_type: &ColumnType) -> bool {
    let Value::Int(stored) = *value else { return false };
    let Some(DateTime { date, .. }) = data_type.date_time(stored) else { return false };
    date.month > 0 && date.day > 0 && date.encode() < FIRST_CALENDAR_DAY
}
