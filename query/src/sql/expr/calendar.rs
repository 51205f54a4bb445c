//! The functions that count days, or print a date by a format.

use std::io::Write;

use chrono::{Datelike, NaiveDate};
use rowback_formats::Value;
use rowback_formats::temporal::{DateTime, MICROS_PER_SECOND};

use super::kernel::{map, map_to_string};
use super::temporal::{argument, micros_reader};
use super::{BIGINT, Coercibility, Locale, Typed, string, text_type};
use crate::Result;
use crate::sql::refusal::{invalid, unsupported};

/// `TO_DAYS` counts from the year 0, which it takes for no leap year.
const DAYS_IN_YEAR_ZERO: i64 = 365;

/// A function of a real day, such as `WEEKDAY`. It is NULL for the zero date.
pub(crate) fn of_day(name: &str, value: Typed, read: fn(NaiveDate) -> i64, locale: &Locale) -> Result<Typed> {
    let value = argument(value, locale)?;
    let micros = micros_reader(&value);
    Ok(map(name, [value], BIGINT, move |[time]| match DateTime::decode(micros(time)) {
        time if time == DateTime::default() => Ok(Value::Null),
        time => Ok(Value::Int(read(real_day(time)?))),
    }))
}

pub(crate) fn to_days(value: Typed, locale: &Locale) -> Result<Typed> {
    of_day("to_days", value, |day| i64::from(day.num_days_from_ce()) + DAYS_IN_YEAR_ZERO, locale)
}

fn real_day(DateTime { date, .. }: DateTime) -> Result<NaiveDate> {
    NaiveDate::from_ymd_opt(date.year.into(), date.month.into(), date.day.into())
        .filter(|_| date.year > 0)
        .ok_or_else(|| unsupported("this function of a partial or impossible date"))
}

pub(crate) fn seconds_of_day(time: DateTime) -> i64 {
    time.micros_of_day / MICROS_PER_SECOND
}

/// `DATE_FORMAT`, with the specifiers that are numbers and depend on no setting.
pub(crate) fn format(value: Typed, format: &Typed, locale: &Locale) -> Result<Typed> {
    let format = string::constant_text(format).filter(|format| !format.is_empty() && format.is_ascii());
    let format = format.ok_or_else(|| unsupported("DATE_FORMAT with other than a constant format in ASCII"))?;
    let value = argument(value, locale)?;
    let (micros, name) = (micros_reader(&value), format!("date_format[{format}]"));
    let text = map_to_string(&name, [value], text_type(&locale.collation), move |[time], out| {
        let time = DateTime::decode(micros(time));
        real_day(time)?;
        let mut bytes = format.bytes();
        while let Some(byte) = bytes.next() {
            if byte != b'%' {
                out.push(byte);
                continue;
            }
            let (number, width) = bytes.next().and_then(|letter| specified(letter, time)).ok_or_else(|| {
                unsupported("DATE_FORMAT with a specifier other than %Y, %y, %m, %c, %d, %e, %H, %k, %i, %s and %f")
            })?;
            write!(out, "{number:0width$}").map_err(invalid)?;
        }
        Ok(())
    });
    Ok(text.with_coercibility(Coercibility::Literal))
}

/// A number, and the digits that it is padded to.
fn specified(letter: u8, time: DateTime) -> Option<(i64, usize)> {
    let (date, seconds) = (time.date, seconds_of_day(time));
    Some(match letter {
        b'Y' => (date.year.into(), 4),
        b'y' => (i64::from(date.year) % 100, 2),
        b'm' => (date.month.into(), 2),
        b'c' => (date.month.into(), 1),
        b'd' => (date.day.into(), 2),
        b'e' => (date.day.into(), 1),
        b'H' => (seconds / 3600, 2),
        b'k' => (seconds / 3600, 1),
        b'i' => (seconds / 60 % 60, 2),
        b's' | b'S' => (seconds % 60, 2),
        b'f' => (time.micros_of_day % MICROS_PER_SECOND, 6),
        _ => return None,
    })
}
