//! The values of a prepared statement's question marks. They never pass through its text.

use rowback_formats::{ColumnType, Value};

use super::expr::temporal::{MAX_TIME_MICROS, date_literal, time_literal};
use super::expr::{
    BIGINT, BINARY, Coercibility, DOUBLE, Locale, Typed, UNSIGNED, arithmetic, decimal, literal, number,
};
use crate::{Code, Result};

#[derive(Clone, Debug)]
pub(crate) enum Parameter {
    Null,
    /// In the connection's collation.
    Text(String),
    /// As it is written.
    Decimal(String),
    Stored(Value<'static>, ColumnType),
}

impl Parameter {
    pub(crate) fn integer(value: i64) -> Self {
        Self::Stored(Value::Int(value), BIGINT)
    }

    pub(crate) fn unsigned(value: u64) -> Self {
        Self::Stored(Value::UInt(value), UNSIGNED)
    }

    pub(crate) fn double(value: f64) -> Result<Self> {
        match value.is_finite() {
            true => Ok(Self::Stored(Value::Double(value), DOUBLE)),
            false => Err(Code::OutOfRange.error(format!("{value} is out of the range of DOUBLE"))),
        }
    }

    /// Of a number of microseconds.
    pub(crate) fn time(value: Value<'static>) -> Result<Self> {
        match value {
            Value::Int(micros) if (-MAX_TIME_MICROS..=MAX_TIME_MICROS).contains(&micros) => {
                Ok(Self::Stored(value, ColumnType::Time { precision: if micros % 1_000_000 == 0 { 0 } else { 6 } }))
            }
            _ => Err(Code::WrongValue.error("a parameter is out of the range of TIME")),
        }
    }

    pub(crate) fn binary(bytes: Vec<u8>) -> Self {
        Self::Stored(Value::Bytes(bytes.into()), BINARY)
    }

    pub(super) fn typed(&self, locale: &Locale) -> Result<Typed> {
        match self {
            Self::Null => Ok(literal::null()),
            Self::Text(text) => Ok(literal::text(text, &locale.collation)),
            Self::Decimal(written) => {
                let digits = written.strip_prefix(['-', '+']).unwrap_or(written);
                if !digits.starts_with(|first: char| first.is_ascii_digit() || first == '.') {
                    return Err(Code::WrongArguments.error("a DECIMAL parameter is not a number"));
                }
                let magnitude = literal::number(digits)?;
                if written.starts_with('-') { arithmetic::negate(magnitude) } else { Ok(magnitude) }
            }
            Self::Stored(value, data_type) => {
                let value = literal::stored(value, data_type.clone())?;
                Ok(if value.is_string() { value.with_coercibility(Coercibility::Literal) } else { value })
            }
        }
    }

    /// Where the statement expects a number, a date or a time. `None` if it stays as it was sent.
    pub(super) fn read_as(&self, data_type: &ColumnType, locale: &Locale) -> Option<Typed> {
        match (self, data_type) {
            (Self::Text(text), ColumnType::Date | ColumnType::DateTime { .. }) => {
                date_literal(text, false, locale).or_else(|_| date_literal(text, true, locale)).ok()
            }
            (Self::Text(text), ColumnType::Time { .. }) => time_literal(text).ok(),
            (Self::Text(text) | Self::Decimal(text), _) => read_number(text.trim(), data_type, locale),
            (Self::Stored(Value::Int(number), ColumnType::Integer { .. }), ColumnType::Decimal { .. }) => {
                read_number(&number.to_string(), data_type, locale)
            }
            _ => None,
        }
    }

    /// For LIMIT and the like.
    pub(super) fn count(&self) -> Result<u64> {
        let count = match self {
            Self::Stored(Value::Int(count), ColumnType::Integer { .. }) => u64::try_from(*count).ok(),
            Self::Stored(Value::UInt(count), _) => Some(*count),
            Self::Stored(Value::Double(count), _) if count.fract() == 0.0 && *count >= 0.0 => Some(*count as u64),
            Self::Text(digits) | Self::Decimal(digits) => digits.parse().ok(),
            _ => None,
        };
        count.ok_or_else(|| Code::WrongArguments.error("a count of rows must be a whole number"))
    }
}

/// As with a user variable, what is computed from a decimal shows 30 places. A negative integer in text is a decimal.
fn read_number(written: &str, data_type: &ColumnType, locale: &Locale) -> Option<Typed> {
    let approximate = written.parse::<f64>().ok()?;
    let number = Parameter::Decimal(written.into()).typed(locale).ok()?;
    match (data_type, decimal::parse(written).or_else(|| decimal::parse(&approximate.to_string()))) {
        (ColumnType::Double { .. }, _) => number::double(number).ok(),
        (ColumnType::Integer { .. }, _) if number.is_integer() && !written.starts_with('-') => Some(number),
        (ColumnType::Integer { .. } | ColumnType::Decimal { .. }, Some(exact)) => {
            decimal::in_variable(exact, None, locale).ok()
        }
        _ => Some(number),
    }
}
