//! The values of a prepared statement's question marks. They never pass through its text.

use rowback_formats::{ColumnType, Value};

use super::expr::temporal::MAX_TIME_MICROS;
use super::expr::{BIGINT, BINARY, Coercibility, DOUBLE, Locale, Typed, UNSIGNED, arithmetic, literal};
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

    /// For LIMIT and OFFSET.
    pub(super) fn count(&self) -> Result<u64> {
        let count = match self {
            Self::Stored(Value::Int(count), ColumnType::Integer { .. }) => u64::try_from(*count).ok(),
            Self::Stored(Value::UInt(count), _) => Some(*count),
            Self::Stored(Value::Double(count), _) if count.fract() == 0.0 && *count >= 0.0 => Some(*count as u64),
            Self::Text(digits) | Self::Decimal(digits) => digits.parse().ok(),
            _ => None,
        };
        count.ok_or_else(|| Code::WrongArguments.error("LIMIT takes whole numbers"))
    }
}
