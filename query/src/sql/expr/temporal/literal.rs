//! Constant dates and times.

use rowback_formats::temporal::DateTime;
use rowback_formats::{ColumnType, Value};

use super::reading::{self, Reading, TimeReading};
use super::spelling::Spelling;
use super::{MAX_TIME_MICROS, is_partial, resolution};
use crate::sql::expr::literal::stored;
use crate::sql::expr::{Locale, Typed};
use crate::{Code, Result};

/// `DATE '…'`, or `TIMESTAMP '…'` if it must have a time of day.
pub(crate) fn date_literal(text: &str, has_time: bool, locale: &Locale) -> Result<Typed> {
    let reading = Spelling::Text.date(&Value::Bytes(text.as_bytes().into()), locale.zone);
    let reading = reading.filter(|it| it.is_whole && it.has_time == has_time && !is_partial(it.time.date));
    let kind = if has_time { "DATETIME" } else { "DATE" };
    date_constant(reading.ok_or_else(|| Code::WrongValue.error(format!("incorrect {kind} value '{text}'")))?)
}

/// A DATE if it has no time of day, else a DATETIME.
pub(super) fn date_constant(Reading { time, has_time, fraction_digits, .. }: Reading) -> Result<Typed> {
    match has_time {
        true => stored(&Value::Int(time.encode()), ColumnType::DateTime { precision: fraction_digits }),
        false => stored(&Value::Int(time.date.encode().into()), ColumnType::Date),
    }
}

/// `TIME '…'`
pub(crate) fn time_literal(text: &str) -> Result<Typed> {
    let is_plain = text.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit() || b":. ".contains(&byte));
    match reading::time_in_text(text.as_bytes()).filter(|_| is_plain) {
        Some(TimeReading::Duration { micros, fraction_digits })
            if micros.abs() < MAX_TIME_MICROS || text.contains("838:59:59") =>
        {
            stored(&Value::Int(micros), ColumnType::Time { precision: fraction_digits })
        }
        _ => Err(Code::WrongValue.error(format!("incorrect TIME value '{text}'"))),
    }
}

/// A clock's reading, cut to a precision.
pub(crate) fn clock_reading(time: DateTime, precision: u8) -> Result<Typed> {
    let micros = time.encode() - time.micros_of_day % resolution(precision);
    stored(&Value::Int(micros), ColumnType::DateTime { precision })
}
