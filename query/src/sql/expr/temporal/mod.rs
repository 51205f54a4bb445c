//! Values where a date or a time is wanted.

mod calendar;
mod choice;
mod clock;
mod compare;
mod format;
mod interval;
mod literal;
mod parse;
mod reading;
mod spelling;

use rowback_formats::temporal::{Date, DateTime, FIRST_CALENDAR_DAY, MICROS_PER_DAY, MICROS_PER_SECOND};
use rowback_formats::{ColumnType, Value};

use self::choice::allowed_aggregated;
pub(super) use self::choice::{allowed_extreme, beside_dates, chosen_stamp, unify};
pub(crate) use self::choice::{allowed_selected, refusing_zero};
pub(crate) use self::compare::without_offset;
pub(super) use self::compare::{align, compare_days, compared_date, cut_beside, implied_bounds, pack, unpack};
pub(crate) use self::format::standard_format;
pub(crate) use self::interval::{Unit, add_interval, difference, extract};
pub(crate) use self::literal::{clock_reading, date_literal, time_literal};
use self::spelling::Spelling;
use super::decimal::Digits;
use super::kernel::{Operand, map, refusing};
use super::literal::null_of;
use super::{BIGINT, Coercibility, Form, Locale, Typed, number};
use crate::Result;
use crate::sql::refusal::refuse_any;

const FIRST_CALENDAR_MICROS: i64 = FIRST_CALENDAR_DAY as i64 * MICROS_PER_DAY;
pub(crate) const MAX_TIME_MICROS: i64 = (838 * 3600 + 59 * 60 + 59) * MICROS_PER_SECOND;
const LAST_YEAR: u16 = 9999;
/// A function tells a choice which dates it takes, and `COALESCE` passes over the others as it does over NULL.
const CHOSEN_PARTIAL_DATE: &str = "computing with a zero or partial date that a choice gave";

/// `None` if there is no function of dates or times with this name and so many arguments.
pub(super) fn call(name: &str, arguments: &[Typed], locale: &Locale) -> Result<Option<Typed>> {
    let families = [calendar::call, clock::call, format::call];
    families.into_iter().find_map(|call| call(name, arguments, locale).transpose()).transpose()
}

/// The digits of a second that a value has as a date or a time.
fn precision(value: &Typed, is_time: bool) -> u8 {
    use ColumnType::{Date, DateTime, Time, Timestamp};
    match (&value.data_type, value.constant()) {
        (Time { precision } | DateTime { precision } | Timestamp { precision }, _) => *precision,
        (Date, _) => 0,
        _ if value.is_null() => 0,
        (_, Some(Value::Bytes(text))) if is_time => reading::time_in_text(&text).map_or(6, |it| it.fraction_digits()),
        (_, Some(Value::Bytes(text))) => reading::date_in_text(&text).map_or(6, |it| it.fraction_digits),
        (ColumnType::Year | ColumnType::Bit { .. }, _) => 0,
        _ => number::fixed_decimals(value).map_or(6, |decimals| decimals.min(6)),
    }
}

/// The microseconds in the last digit of a time with this precision.
fn resolution(precision: u8) -> i64 {
    10i64.pow(6u32.saturating_sub(precision.into()))
}

/// Halves go away from zero.
fn rounded(micros: i64, precision: u8) -> i64 {
    let unit = resolution(precision);
    (micros.abs() + unit / 2) / unit * unit * micros.signum()
}

/// Zero and partial dates are possible. To the server, the year 0 is no leap year.
fn is_possible(date: Date) -> bool {
    is_partial(date) || date.encode() >= FIRST_CALENDAR_DAY && date != Date { year: 0, month: 2, day: 29 }
}

fn is_partial(date: Date) -> bool {
    date.month == 0 || date.day == 0
}

/// A time whose microseconds may have been rounded up to a whole day. `None` if that leads to no day.
fn carried(time: DateTime) -> Option<DateTime> {
    let next =
        || Some(DateTime::decode(time.encode())).filter(|next| !is_partial(time.date) && next.date.year <= LAST_YEAR);
    if time.micros_of_day < MICROS_PER_DAY { Some(time) } else { next() }
}

/// A TIMESTAMP as a DATETIME in the session's zone, and any other value as it is.
pub(crate) fn localized(value: Typed, locale: &Locale) -> Typed {
    let (ColumnType::Timestamp { precision }, zone) = (&value.data_type, locale.zone) else { return value };
    let stamp = if value.is_choice() { chosen_stamp(value.clone()) } else { value.clone() };
    let local = map("to_local", [stamp], ColumnType::DateTime { precision: *precision }, move |[utc]| {
        let local = if utc.integer() == 0 { DateTime::default() } else { zone.to_local(utc.integer() as i64) };
        Ok(Value::Int(local.encode()))
    });
    if matches!(value.form, Form::Aggregated | Form::Selected) { local.dated_as(value.form) } else { local }
}

/// The server puts a TIME on the present day. This is for where the day does not show.
fn on_any_day(time: Typed) -> Typed {
    map("on_any_day", [time], ColumnType::DateTime { precision: 6 }, |[time]| Ok(Value::Int(time.integer() as i64)))
}

/// The value as a DATE or a DATETIME, in the session's zone. Text and numbers that spell none are NULL.
pub(super) fn local(value: Typed, locale: &Locale) -> Result<Typed> {
    let zone = locale.zone;
    match value.data_type {
        _ if value.is_null() => null_of(&ColumnType::Date),
        ColumnType::Date | ColumnType::DateTime { .. } | ColumnType::Timestamp { .. } => {
            let value = localized(value, locale);
            let (read, is_chosen, value) = (reader(&value), value.is_choice(), allowed_selected(value, locale));
            Ok(if is_chosen {
                refusing(value, CHOSEN_PARTIAL_DATE, move |it| is_partial(read(it).date))
            } else {
                value
            })
        }
        _ => {
            let (result, allows_zero) =
                (ColumnType::DateTime { precision: precision(&value, false) }, locale.allows_zero_dates);
            let (value, spelling) = Spelling::of_date(value, locale)?;
            Ok(map("read_date", [value], result, move |[value]| {
                let time = spelling.date(value, zone).map(|reading| reading.time);
                let is_zero_text = |time: &DateTime| {
                    *time == DateTime::default() && matches!(spelling, Spelling::Text) && !allows_zero
                };
                Ok(time.filter(|time| !is_zero_text(time)).map_or(Value::Null, |time| Value::Int(time.encode())))
            }))
        }
    }
}

/// The value as a TIME. Of a date and a time it is the time of day.
fn duration(value: Typed, locale: &Locale) -> Result<Typed> {
    let (result, zone) = (ColumnType::Time { precision: precision(&value, true) }, locale.zone);
    match value.data_type {
        ColumnType::Time { .. } => Ok(value),
        _ if value.is_temporal() || value.is_null() => {
            of_date("time_of_day", value, result, locale, |time| Ok(Value::Int(time.micros_of_day)))
        }
        _ => {
            let (value, spelling) = Spelling::of_time(value, locale)?;
            Ok(map("read_time", [value], result, move |[value]| {
                Ok(spelling.time(value, zone).map_or(Value::Null, |time| Value::Int(time.micros())))
            }))
        }
    }
}

/// A function of a date's fields.
fn of_date(
    name: &str,
    value: Typed,
    result: ColumnType,
    locale: &Locale,
    body: impl Fn(DateTime) -> Result<Value<'static>> + Send + Sync + 'static,
) -> Result<Typed> {
    let value = local(value, locale)?;
    let read = reader(&value);
    Ok(map(name, [value], result, move |[stored]| body(read(stored))))
}

/// Reads a DATE or a DATETIME.
fn reader(value: &Typed) -> impl Fn(&Value) -> DateTime + use<> {
    let is_date = value.data_type == ColumnType::Date;
    move |stored| match is_date {
        true => DateTime { date: Date::decode(stored.integer() as i32), micros_of_day: 0 },
        false => DateTime::decode(stored.integer() as i64),
    }
}

/// A DATE or a DATETIME as a DATETIME with at least its own precision.
fn widen(value: Typed, precision: u8) -> Typed {
    let result = ColumnType::DateTime { precision };
    match value.data_type {
        ColumnType::Date => {
            map("to_date_time", [value], result, |[date]| Ok(Value::Int(date.integer() as i64 * MICROS_PER_DAY)))
        }
        _ => Typed::new(value.expr, result),
    }
}

/// `20270102`, `20270102142526.5` or `142526`.
pub(super) fn as_number(value: Typed) -> Typed {
    let clock = |micros: i64| {
        let seconds = micros / MICROS_PER_SECOND;
        i128::from(
            (seconds / 3600 * 10_000 + seconds / 60 % 60 * 100 + seconds % 60) * MICROS_PER_SECOND
                + micros % MICROS_PER_SECOND,
        )
    };
    let (precision, is_date) = (precision(&value, false), value.data_type == ColumnType::Date);
    let result = if precision == 0 { BIGINT } else { Digits::new(14, precision).column_type() };
    if value.is_time() {
        return map("time_to_number", [value], result, move |[time]| {
            Ok(seconds_value(clock(time.integer() as i64), precision))
        });
    }
    let read = reader(&value);
    map("date_to_number", [value], result, move |[time]| {
        let DateTime { date, micros_of_day } = read(time);
        let day = i64::from(date.year) * 10_000 + i64::from(date.month) * 100 + i64::from(date.day);
        Ok(if is_date {
            Value::Int(day)
        } else {
            seconds_value(i128::from(day) * 1_000_000_000_000 + clock(micros_of_day), precision)
        })
    })
}

/// Millionths as a BIGINT, or with a precision as a decimal of that scale.
fn seconds_value(micros: i128, precision: u8) -> Value<'static> {
    let units = micros / i128::from(resolution(precision));
    if precision == 0 { Value::Int(units as i64) } else { Value::Decimal(units.into()) }
}

/// `CAST` to a DATE, or with a precision to a DATETIME.
pub(super) fn cast_date(value: Typed, precision: Option<u8>, locale: &Locale) -> Result<Typed> {
    let (is_stored, result) =
        (value.is_temporal(), precision.map_or(ColumnType::Date, |precision| ColumnType::DateTime { precision }));
    let allows_zero =
        locale.allows_zero_dates || matches!(value.data_type, ColumnType::Date | ColumnType::DateTime { .. });
    let (allows_partial, value) = (locale.allows_partial_dates, allowed_aggregated(value, locale));
    of_date(&format!("cast_date[{precision:?},{is_stored},{allows_zero}]"), value, result, locale, move |time| {
        let stored = match precision {
            _ if time.date == Date::default() && !allows_zero => None,
            _ if time.date != Date::default() && is_partial(time.date) && !is_stored && !allows_partial => None,
            None => Some(time.date.encode().into()),
            Some(precision) => carried(DateTime { micros_of_day: rounded(time.micros_of_day, precision), ..time })
                .map(DateTime::encode),
        };
        Ok(stored.map_or(Value::Null, Value::Int))
    })
}

pub(super) fn cast_time(value: Typed, precision: u8, locale: &Locale) -> Result<Typed> {
    Ok(map(
        &format!("cast_time[{precision}]"),
        [duration(value, locale)?],
        ColumnType::Time { precision },
        move |[time]| {
            unless_negative_zero(
                rounded(time.integer() as i64, precision).clamp(-MAX_TIME_MICROS, MAX_TIME_MICROS),
                time.integer() < 0,
            )
        },
    ))
}

/// The server keeps the sign, as in `-00:00:00`, which no stored value has.
fn unless_negative_zero(micros: i64, is_negative: bool) -> Result<Value<'static>> {
    refuse_any(&[(micros == 0 && is_negative, "rounding a negative time to zero")]).map(|()| Value::Int(micros))
}

/// Text that stands for a date or a time, and is to be compared and counted as one where that can be told.
fn spelled(text: Typed) -> Typed {
    Typed { form: Form::Converted, coercibility: Coercibility::Literal, ..text }
}
