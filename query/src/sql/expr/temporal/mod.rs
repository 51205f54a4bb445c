//! Values where a date or a time is wanted.

mod calendar;
mod clock;
mod compare;
mod format;
mod interval;
mod parse;
mod reading;

use rowback_formats::temporal::{Date, DateTime, FIRST_CALENDAR_DAY, MICROS_PER_DAY, MICROS_PER_SECOND, clock_micros};
use rowback_formats::{ColumnType, TimeZone, Value};

pub(crate) use self::compare::{align, compare_days, cut_beside, implied_bounds, pack, unpack, without_offset};
pub(crate) use self::interval::{Unit, add_interval, difference, extract};
use self::reading::{Reading, TimeReading};
use super::decimal::{self, Digits};
use super::kernel::{Operand, map, refusing};
use super::{BIGINT, Coercibility, Form, Locale, Typed, literal, number, string};
use crate::sql::refusal::{refuse_any, unsupported};
use crate::{Code, Result};

const FIRST_CALENDAR_MICROS: i64 = FIRST_CALENDAR_DAY as i64 * MICROS_PER_DAY;
const MAX_TIME_MICROS: i64 = (838 * 3600 + 59 * 60 + 59) * MICROS_PER_SECOND;
const LAST_YEAR: u16 = 9999;
/// A function tells a choice which dates it takes, and `COALESCE` passes over the others as it does over NULL.
const CHOSEN_PARTIAL_DATE: &str = "computing with a zero or partial date that a choice gave";

/// `None` if there is no function of dates or times with this name and so many arguments.
pub(crate) fn call(name: &str, arguments: &[Typed], locale: &Locale) -> Result<Option<Typed>> {
    let [calendar, clock, format] =
        [calendar::call, clock::call, format::call].map(|call| move || call(name, arguments, locale).transpose());
    calendar().or_else(clock).or_else(format).transpose()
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

/// Text or a number, and how to read a date or a time in it.
#[derive(Clone, Copy)]
enum Spelling {
    Text,
    Number { scale: u8 },
}

impl Spelling {
    fn of(value: Typed, locale: &Locale) -> Result<(Typed, Self)> {
        match value.data_type {
            ColumnType::Json | ColumnType::Year | ColumnType::Bit { .. } | ColumnType::Time { .. } => {
                Err(unsupported(format!("using {} as a date or a time", value.type_name())))
            }
            ColumnType::Float { .. } if value.form == Form::Computed => {
                Err(unsupported("using a computed FLOAT as a date or a time"))
            }
            _ if value.form == Form::CastDouble => Err(unsupported("using a CAST to DOUBLE as a date or a time")),
            _ if value.form == Form::NullIfText => Err(unsupported(
                "using as a date or a time NULLIF of text or a fraction, or a choice between text and a number,",
            )),
            _ if value.is_string() => Ok((string::decoded(string::stringify(value, locale)?)?, Self::Text)),
            _ => {
                // Of a choice, the server reads the chosen integer, and takes the largest for negative ones.
                let is_chosen = value.is_choice() && Digits::of(&value).is_some_and(|it| it.scale == 0);
                let is_huge = |number: &Value| number.decimal() > i64::MAX.into();
                let value = if is_chosen { refusing(value, "so large a number as a time", is_huge) } else { value };
                let exact = decimal::exact(number::signed(value))?;
                let scale = Digits::of(&exact).map_or(0, |digits| digits.scale);
                let is_lost = move |number: &Value| {
                    number.decimal().is_negative() && decimal::seconds(number, scale) == Some((0, 0))
                };
                let exact =
                    if scale > 6 { refusing(exact, "a tiny negative number as a time", is_lost) } else { exact };
                Ok((exact, Self::Number { scale }))
            }
        }
    }

    fn of_date(value: Typed, locale: &Locale) -> Result<(Typed, Self)> {
        let may_have_been_date = value.form.is_converted();
        let (value, spelling) = Self::of_compared_date(value, locale)?;
        let spells_partial =
            |text: &Value| reading::date_in_text(text.bytes()).is_some_and(|it| is_partial(it.time.date));
        Ok((if may_have_been_date { refusing(value, CHOSEN_PARTIAL_DATE, spells_partial) } else { value }, spelling))
    }

    fn of_compared_date(value: Typed, locale: &Locale) -> Result<(Typed, Self)> {
        refuse_any(&[
            (value.form == Form::ConvertedTime, "using as a date text that may have been a TIME"),
            (value.form == Form::ConvertedEither, "using as a date a choice between a date and a number"),
        ])?;
        Self::of(value, locale)
    }

    /// Of text that was a date, the server takes the time of day, and does not read `2027-01-02` as 20 minutes.
    fn of_time(value: Typed, locale: &Locale) -> Result<(Typed, Self)> {
        let (was_other, (value, spelling)) = (value.form.is_converted(), Self::of(value, locale)?);
        let lacks_time = |text: &Value| !matches!(reading::time_in_text(text.bytes()), Some(TimeReading::Moment(_)));
        let what = "using as a time text that was made from another type";
        let value = if was_other { refusing(value, what, lacks_time) } else { value };
        let is_odd = |text: &Value| reading::has_stray_sign(text.bytes());
        Ok((
            if value.is_string() {
                refusing(value, "using as a time text with a sign in such a place", is_odd)
            } else {
                value
            },
            spelling,
        ))
    }

    fn date(self, value: &Value, zone: TimeZone) -> Option<Reading> {
        let reading = match self {
            Self::Text => reading::date_in_text(value.bytes()),
            Self::Number { scale } => {
                decimal::seconds(value, scale).and_then(|(whole, micros)| reading::date_in_number(whole, micros))
            }
        };
        in_zone(reading?, zone)
    }

    fn time(self, value: &Value, zone: TimeZone) -> Option<TimeReading> {
        let reading = match self {
            Self::Text => reading::time_in_text(value.bytes()),
            Self::Number { scale } => {
                decimal::seconds(value, scale).and_then(|(whole, micros)| reading::time_in_number(whole, micros))
            }
        };
        match reading? {
            TimeReading::Moment(moment) => in_zone(moment, zone).map(TimeReading::Moment),
            duration => Some(duration),
        }
    }
}

fn in_zone(reading: Reading, zone: TimeZone) -> Option<Reading> {
    let local = |offset: TimeZone| Some(zone.to_local(offset.to_utc(reading.time).ok()?));
    Some(Reading { time: reading.offset.map_or(Some(reading.time), local)?, ..reading })
}

/// A TIMESTAMP as a DATETIME in the session's zone, and any other value as it is.
pub(crate) fn localized(value: Typed, locale: &Locale) -> Typed {
    let (ColumnType::Timestamp { precision }, zone) = (&value.data_type, locale.zone) else { return value };
    let stamp = if value.is_choice() { chosen_stamp(value.clone()) } else { value.clone() };
    map("to_local", [stamp], ColumnType::DateTime { precision: *precision }, move |[utc]| {
        let local = if utc.integer() == 0 { DateTime::default() } else { zone.to_local(utc.integer() as i64) };
        Ok(Value::Int(local.encode()))
    })
}

/// The server prints a zero TIMESTAMP that it has chosen, but mostly computes with it as with NULL.
pub(super) fn chosen_stamp(value: Typed) -> Typed {
    match value.data_type {
        ColumnType::Timestamp { .. } => refusing(value, "this choice of a zero TIMESTAMP", |utc| utc.integer() == 0),
        _ => value,
    }
}

/// The value as a DATE or a DATETIME, in the session's zone. Text and numbers that spell none are NULL.
pub(super) fn local(value: Typed, locale: &Locale) -> Result<Typed> {
    let zone = locale.zone;
    match value.data_type {
        _ if value.is_null() => literal::null_of(&ColumnType::Date),
        ColumnType::Date | ColumnType::DateTime { .. } | ColumnType::Timestamp { .. } => {
            let value = localized(value, locale);
            let (read, is_chosen) = (reader(&value), value.is_choice());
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

/// Temporal values as one type.
pub(super) fn unify(values: Vec<Typed>, locale: &Locale) -> Result<Vec<Typed>> {
    let precision = values.iter().map(|value| precision(value, false)).max().unwrap_or(0);
    for kind in [ColumnType::Date, ColumnType::Time { precision }, ColumnType::Timestamp { precision }] {
        if values.iter().all(|value| value.data_type.arrow_type() == kind.arrow_type()) {
            return Ok(values.into_iter().map(|value| Typed::new(value.expr, kind.clone())).collect());
        }
    }
    values
        .into_iter()
        .map(|value| match value.data_type {
            ColumnType::Time { .. } => Err(unsupported("a choice between a TIME and a date")),
            _ => Ok(widen(localized(value, locale), precision)),
        })
        .collect()
}

/// What `GREATEST` or `LEAST` gave. The server prints a date that `sql_mode` forbids, but compares it as NULL.
pub(super) fn allowed_extreme(date: Typed, locale: &Locale) -> Typed {
    let (read, &Locale { allows_zero_dates, allows_partial_dates, .. }) = (reader(&date), locale);
    refusing(date, "a zero or partial date from GREATEST or LEAST", move |stored| match read(stored).date {
        date if date == Date::default() => !allows_zero_dates,
        date => is_partial(date) && !allows_partial_dates,
    })
}

/// Dates, and constant texts that spell a date as precise as those, as dates.
pub(super) fn beside_dates(values: &[Typed], locale: &Locale) -> Result<Vec<Typed>> {
    let has_times = values.iter().any(|value| value.is_temporal() && value.data_type != ColumnType::Date);
    let is_refined = |reading: Reading| reading.offset.is_some() || reading.fraction_digits > 0;
    let read = |value: &Typed| match string::constant_text(value) {
        _ if value.is_temporal() || value.is_null() => Some(value.clone()),
        _ if value.coercibility != Coercibility::Literal || value.form != Form::Computed => None,
        Some(text) if reading::date_in_text(text.as_bytes()).is_none_or(is_refined) => None,
        text => {
            let date = date_literal(text.as_ref()?, false, locale);
            date.or_else(
                |error| if has_times { date_literal(&text.unwrap_or_default(), true, locale) } else { Err(error) },
            )
            .ok()
        }
    };
    values
        .iter()
        .map(read)
        .collect::<Option<_>>()
        .ok_or_else(|| unsupported("ranking dates among other than constant dates of their kind"))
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
    if matches!(value.data_type, ColumnType::Time { .. }) {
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

/// `DATE '…'`, or `TIMESTAMP '…'` if it must have a time of day.
pub(crate) fn date_literal(text: &str, has_time: bool, locale: &Locale) -> Result<Typed> {
    let reading = Spelling::Text.date(&Value::Bytes(text.as_bytes().into()), locale.zone);
    let reading = reading.filter(|it| it.is_whole && it.has_time == has_time && !is_partial(it.time.date));
    let kind = if has_time { "DATETIME" } else { "DATE" };
    constant(reading.ok_or_else(|| Code::WrongValue.error(format!("incorrect {kind} value '{text}'")))?)
}

/// A DATE if it has no time of day, else a DATETIME.
fn constant(Reading { time, has_time, fraction_digits, .. }: Reading) -> Result<Typed> {
    match has_time {
        true => literal::stored(&Value::Int(time.encode()), ColumnType::DateTime { precision: fraction_digits }),
        false => literal::stored(&Value::Int(time.date.encode().into()), ColumnType::Date),
    }
}

/// `TIME '…'`
pub(crate) fn time_literal(text: &str) -> Result<Typed> {
    let is_plain = text.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit() || b":. ".contains(&byte));
    match reading::time_in_text(text.as_bytes()).filter(|_| is_plain) {
        Some(TimeReading::Duration { micros, fraction_digits })
            if micros.abs() < MAX_TIME_MICROS || text.contains("838:59:59") =>
        {
            literal::stored(&Value::Int(micros), ColumnType::Time { precision: fraction_digits })
        }
        _ => Err(Code::WrongValue.error(format!("incorrect TIME value '{text}'"))),
    }
}

/// A clock's reading, cut to a precision.
pub(crate) fn reading(time: DateTime, precision: u8) -> Result<Typed> {
    let micros = time.encode() - time.micros_of_day % resolution(precision);
    literal::stored(&Value::Int(micros), ColumnType::DateTime { precision })
}

/// `CAST` to a DATE, or with a precision to a DATETIME.
pub(crate) fn cast_date(value: Typed, precision: Option<u8>, locale: &Locale) -> Result<Typed> {
    let (is_stored, result) =
        (value.is_temporal(), precision.map_or(ColumnType::Date, |precision| ColumnType::DateTime { precision }));
    let allows_zero =
        locale.allows_zero_dates || matches!(value.data_type, ColumnType::Date | ColumnType::DateTime { .. });
    let allows_partial = locale.allows_partial_dates;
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

pub(crate) fn cast_time(value: Typed, precision: u8, locale: &Locale) -> Result<Typed> {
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

fn time_of(hours: u32, minutes: u32, seconds: u32, micros: u32) -> i64 {
    clock_micros(hours.min(999), minutes, seconds, micros).min(MAX_TIME_MICROS)
}
