//! The functions on times of day, durations, instants and zones.

use rowback_formats::temporal::{DateTime, MICROS_PER_DAY, MICROS_PER_SECOND, clock_micros};
use rowback_formats::{ColumnType, TimeZone, Value};

use super::calendar::day_number;
use super::interval::shifted;
use super::reading::TimeReading;
use super::spelling::Spelling;
use super::{
    MAX_TIME_MICROS, allowed_aggregated, cast_date, cast_time, duration, is_partial, local, of_date, precision, reader,
    rounded, seconds_value, spelled,
};
use crate::Result;
use crate::sql::expr::decimal::{self, Digits};
use crate::sql::expr::kernel::{Operand, map, map_to_optional_string, refusing};
use crate::sql::expr::{BIGINT, Form, Locale, Typed, number, string, text_type};
use crate::sql::refusal::{refuse_any, unsupported};

/// The instants that the server converts: from the epoch's first second to 3001-01-18.
const INSTANTS: std::ops::Range<i64> = MICROS_PER_SECOND..32_536_771_200 * MICROS_PER_SECOND;
/// 2038-01-01, up to which a server's tables usually list the changes of summer time.
const LAST_LISTED_INSTANT: i64 = 2_145_916_800 * MICROS_PER_SECOND;

pub(super) fn call(name: &str, arguments: &[Typed], locale: &Locale) -> Result<Option<Typed>> {
    let field = |time: &Typed, read: fn(i64) -> i64| -> Result<Typed> {
        Ok(map(name, [duration(time.clone(), locale)?], BIGINT, move |[time]| {
            Ok(Value::Int(read(time.integer() as i64)))
        }))
    };
    Ok(Some(match (name, arguments) {
        ("time", [time]) => cast_time(time.clone(), precision(time, true), locale)?,
        ("hour", [time]) => field(time, |micros| micros.abs() / MICROS_PER_SECOND / 3600)?,
        ("minute", [time]) => field(time, |micros| micros.abs() / MICROS_PER_SECOND / 60 % 60)?,
        ("second", [time]) => field(time, |micros| micros.abs() / MICROS_PER_SECOND % 60)?,
        ("microsecond", [time]) => field(time, |micros| micros.abs() % MICROS_PER_SECOND)?,
        ("time_to_sec", [time]) => field(time, |micros| micros / MICROS_PER_SECOND)?,
        ("sec_to_time", [seconds]) => {
            let (micros, precision) = shown_micros_of(seconds)?;
            map(name, [micros], ColumnType::Time { precision }, |[micros]| {
                Ok(Value::Int((micros.integer() as i64).clamp(-MAX_TIME_MICROS, MAX_TIME_MICROS)))
            })
        }
        ("maketime", [hours, minutes, seconds]) => make_time(hours, minutes, seconds)?,
        ("from_unixtime", [seconds]) => {
            let ((micros, precision), zone) = (micros_of(seconds)?, locale.zone);
            map(name, [micros], ColumnType::DateTime { precision }, move |[micros]| {
                let instant = Some(micros.integer() as i64).filter(|it| (0..INSTANTS.end).contains(it));
                instant.map_or(Ok(Value::Null), |instant| Ok(Value::Int(clock_at(instant, zone)?.encode())))
            })
        }
        ("from_unixtime", [seconds, format]) => {
            let time = call(name, std::slice::from_ref(seconds), locale)?;
            return super::format::call(
                "date_format",
                &Vec::from_iter(time.into_iter().chain([format.clone()])),
                locale,
            );
        }
        ("unix_timestamp", [time]) => match unix_timestamp(time.clone(), locale)? {
            whole if whole.data_type == BIGINT => whole,
            seconds => Typed { form: Form::Seconds, ..seconds },
        },
        ("convert_tz", [time, from, to]) => convert_zone(time.clone(), from, to, locale)?,
        ("timestamp", [time]) => cast_date(time.clone(), Some(precision(time, false)), locale)?,
        ("timestamp", [date, time]) => {
            add_time(local(allowed_aggregated(date.clone(), locale), locale)?, time, 1, locale)?
        }
        ("addtime", [start, time]) => add_time(start.clone(), time, 1, locale)?,
        ("subtime", [start, time]) => add_time(start.clone(), time, -1, locale)?,
        ("timediff", [later, earlier]) => time_difference(later, earlier, locale)?,
        _ => return Ok(None),
    }))
}

/// A number of seconds in microseconds, rounded to the digits that it shows.
pub(super) fn micros_of(seconds: &Typed) -> Result<(Typed, u8)> {
    let (precision, exact) =
        (precision(&number::numeric(seconds.clone())?, false), decimal::exact(without_hidden_micros(seconds))?);
    let scale = Digits::of(&exact).map_or(0, |digits| digits.scale);
    let micros = map(&format!("to_micros[{precision}]"), [exact], BIGINT, move |[seconds]| {
        const FAR: i128 = 1 << 40;
        let (whole, micros) =
            decimal::seconds(seconds, scale).unwrap_or((FAR * seconds.decimal().signum().as_i128(), 0));
        let total = rounded(whole.clamp(-FAR, FAR) as i64 * MICROS_PER_SECOND + micros, precision);
        super::unless_negative_zero(total, seconds.decimal().is_negative())
    });
    Ok((micros, precision))
}

/// The same, but a quotient's further digits are cut off, as they are when the server prints a TIME.
fn shown_micros_of(seconds: &Typed) -> Result<(Typed, u8)> {
    let Some(shown) = seconds.shown_scale.filter(|shown| *shown < 6) else { return micros_of(seconds) };
    let (micros, _) = micros_of(&Typed { shown_scale: None, ..seconds.clone() })?;
    let cut = map(&format!("cut_micros[{shown}]"), [micros], BIGINT, move |[micros]| {
        let micros = micros.integer() as i64;
        super::unless_negative_zero(micros - micros % super::resolution(shown), micros < 0)
    });
    Ok((cut, shown))
}

/// The server would print such a time without the quotient's further digits, and compute with them.
fn without_hidden_micros(seconds: &Typed) -> Typed {
    let Some(digits) = Digits::of(seconds).filter(|it| it.shown_scale < it.scale.min(6)) else {
        return seconds.clone();
    };
    let (unit, what) = (
        decimal::power_of_ten(digits.scale - digits.shown_scale),
        "using as seconds a quotient with more digits than it shows",
    );
    refusing(seconds.clone(), what, move |seconds| seconds.decimal() % unit != 0.into())
}

fn make_time(hours: &Typed, minutes: &Typed, seconds: &Typed) -> Result<Typed> {
    let (micros, precision) = shown_micros_of(seconds)?;
    let fields = [number::integer(hours.clone())?, number::integer(minutes.clone())?, micros];
    Ok(map("maketime", fields, ColumnType::Time { precision }, |fields| {
        match fields.each_ref().map(Operand::integer) {
            [hours, minutes @ 0..60, micros @ 0..60_000_000] => {
                let size =
                    clock_micros(hours.abs().min(999) as u32, minutes as u32, 0, micros as u32).min(MAX_TIME_MICROS);
                Ok(Value::Int(if hours < 0 { -size } else { size }))
            }
            _ => Ok(Value::Null),
        }
    }))
}

fn clock_at(instant: i64, zone: TimeZone) -> Result<DateTime> {
    let is_unlisted =
        instant > LAST_LISTED_INSTANT && zone.offset_seconds(instant) != zone.offset_seconds(LAST_LISTED_INSTANT);
    refuse_any(&[(is_unlisted, "summer time after 2037")]).map(|()| zone.to_local(instant))
}

/// A time that clocks show twice is the earlier one, and one that they skip is the end of the gap.
fn instant(local: DateTime, zone: TimeZone) -> Result<Option<i64>> {
    let micros = (day_number(local.date) - day_number(DateTime::decode(0).date)) * MICROS_PER_DAY + local.micros_of_day;
    let offset = |instant| i64::from(zone.offset_seconds(instant)) * MICROS_PER_SECOND;
    let [early, late] = [-1, 1].map(|days| micros - offset(micros + days * MICROS_PER_DAY));
    let instant = [early, late].into_iter().find(|instant| instant + offset(*instant) == micros).unwrap_or_else(|| {
        let mut seconds = (late / MICROS_PER_SECOND..).map(|second| second * MICROS_PER_SECOND);
        seconds.find(|instant| offset(*instant) == offset(early)).unwrap_or(early) + micros % MICROS_PER_SECOND
    });
    let is_instant = INSTANTS.contains(&instant) && !is_partial(local.date);
    is_instant.then(|| clock_at(instant, zone).map(|_| instant)).transpose()
}

fn unix_timestamp(time: Typed, locale: &Locale) -> Result<Typed> {
    let (precision, zone, is_chosen) = (precision(&time, false), locale.zone, time.is_choice());
    let result = if precision == 0 { BIGINT } else { Digits::new(12, precision).column_type() };
    let (time, spelling) = match time.data_type {
        ColumnType::Timestamp { .. } => {
            return Ok(map("unix_timestamp", [time], result, move |[utc]| Ok(seconds_value(utc.integer(), precision))));
        }
        _ if time.is_temporal() || time.is_null() => {
            let seconds = move |time| Ok(seconds_value(instant(time, zone)?.unwrap_or(0).into(), precision));
            return of_date("unix_timestamp", time, result, locale, seconds);
        }
        _ => Spelling::of_date(time, locale)?,
    };
    Ok(map("unix_timestamp", [time], result, move |[time]| {
        let instant = spelling.date(time, zone).map_or(Ok(None), |it| instant(it.time, zone))?;
        refuse_any(&[(is_chosen && instant.is_none(), "UNIX_TIMESTAMP of a choice that spells no moment")])?;
        Ok(seconds_value(instant.unwrap_or(0).into(), precision))
    }))
}

fn convert_zone(time: Typed, from: &Typed, to: &Typed, locale: &Locale) -> Result<Typed> {
    let (time, session) = (local(time, locale)?, locale.zone);
    let (read, result) = (reader(&time), ColumnType::DateTime { precision: precision(&time, false) });
    let zone = move |name: &[u8]| match str::from_utf8(name).ok()? {
        name if name.eq_ignore_ascii_case("SYSTEM") => Some(session),
        name => TimeZone::parse(name).ok().filter(|_| name != "-14:00"),
    };
    let [from, to] = [from, to].map(|name| string::stringify(name.clone(), locale));
    let arguments = [time, from?, to?];
    let constants = arguments.each_ref().map(|name| name.constant().map(|name| zone(name.bytes())));
    // The server leaves a DATE that it cannot convert a DATE.
    let may_be_date = arguments[0].data_type == ColumnType::Date || arguments[0].form.is_converted();
    let converted = map("convert_tz", arguments, result, move |values| {
        let ([from, to], time) =
            ([1, 2].map(|at| constants[at].unwrap_or_else(|| zone(values[at].bytes()))), read(&values[0]));
        let Some((from, to)) = from.zip(to).filter(|_| !is_partial(time.date)) else { return Ok(Value::Null) };
        Ok(Value::Int(instant(time, from)?.map_or(Ok(time), |instant| clock_at(instant, to))?.encode()))
    });
    Ok(if may_be_date { Typed { form: Form::Converted, ..converted } } else { converted })
}

/// A value that is a duration or a moment, by its type or by how it is written.
type Reader = Box<dyn Fn(&Value) -> Option<Either> + Send + Sync>;

enum Either {
    Duration(i64),
    Moment(DateTime),
}

fn either(value: Typed, locale: &Locale) -> Result<(Typed, Reader)> {
    let zone = locale.zone;
    Ok(match value.data_type {
        ColumnType::Time { .. } => (value, Box::new(|time| Some(Either::Duration(time.integer() as i64)))),
        _ if value.is_temporal() || value.is_null() => {
            let value = local(value, locale)?;
            let read = reader(&value);
            (value, Box::new(move |time| Some(Either::Moment(read(time)))))
        }
        _ if value.form.is_converted() => {
            return Err(unsupported("adding or subtracting as times text that was made from another type"));
        }
        _ => {
            let (value, spelling) = Spelling::of(value, locale)?;
            let read = move |value: &Value| match spelling.time(value, zone)? {
                TimeReading::Moment(reading) => Some(Either::Moment(reading.time)),
                TimeReading::Duration { micros, .. } => Some(Either::Duration(micros)),
            };
            (value, Box::new(read))
        }
    })
}

fn add_time(start: Typed, time: &Typed, sign: i64, locale: &Locale) -> Result<Typed> {
    if time.is_temporal() && !time.is_time() {
        return Err(unsupported("adding a date as if it were a time"));
    }
    let precision = precision(&start, true).max(precision(time, true));
    let result = match start.data_type {
        ColumnType::Time { .. } => Some(ColumnType::Time { precision }),
        _ => start.is_temporal().then_some(ColumnType::DateTime { precision }),
    };
    let ((start, read_start), (time, read_time)) = (either(start, locale)?, either(time.clone(), locale)?);
    let sum = move |[start, time]: &[Value; 2]| {
        let Some((start, Either::Duration(added))) = read_start(start).zip(read_time(time)) else { return Ok(None) };
        Ok(match start {
            Either::Duration(micros) => {
                Some(Either::Duration((micros + sign * added).clamp(-MAX_TIME_MICROS, MAX_TIME_MICROS)))
            }
            Either::Moment(time) if is_partial(time.date) => {
                return Err(unsupported("adding a time to a zero or partial date"));
            }
            Either::Moment(time) => shifted(time, (sign * added).into())?.map(Either::Moment),
        })
    };
    let (name, timed) = (format!("add_time[{sign}]"), |text| Typed { form: Form::ConvertedTime, ..spelled(text) });
    Ok(match result {
        Some(result) => map(&name, [start, time], result, move |values| {
            Ok(sum(values)?.map_or(Value::Null, |sum| match sum {
                Either::Duration(micros) => Value::Int(micros),
                Either::Moment(time) => Value::Int(time.encode()),
            }))
        }),
        None => {
            timed(map_to_optional_string(&name, [start, time], text_type(&locale.collation), move |values, out| {
                let digits = |micros: i64| if micros % MICROS_PER_SECOND == 0 { 0 } else { 6 };
                Ok(sum(values)?.map(|sum| match sum {
                    Either::Duration(micros) => rowback_formats::text::write_time(out, micros, digits(micros)),
                    Either::Moment(time) => {
                        rowback_formats::text::write_date_time(out, time, digits(time.micros_of_day))
                    }
                }))
            }))
        }
    })
}

/// Beside a date, the other value is read as a date too. Both must have a time of day, or neither.
fn time_difference(later: &Typed, earlier: &Typed, locale: &Locale) -> Result<Typed> {
    let is_date = |value: &Typed| value.is_temporal() && !value.is_time();
    let (has_date, zone) = (is_date(later) || is_date(earlier), locale.zone);
    let result = ColumnType::Time { precision: precision(later, true).max(precision(earlier, true)) };
    let side = |value: &Typed, other: &Typed| -> Result<(Typed, Reader)> {
        match value.data_type {
            ColumnType::Date if other.data_type != ColumnType::Date => {
                Err(unsupported("TIMEDIFF of a DATE and another type"))
            }
            _ if value.is_temporal() && value.form.is_converted() => {
                Err(unsupported("TIMEDIFF of a choice between a DATE and a DATETIME"))
            }
            _ if has_date && !value.is_temporal() && !value.is_null() => {
                let (value, spelling) = Spelling::of_date(value.clone(), locale)?;
                Ok((
                    value,
                    Box::new(move |value| {
                        spelling.date(value, zone).filter(|it| it.has_time).map(|it| Either::Moment(it.time))
                    }),
                ))
            }
            _ => either(value.clone(), locale),
        }
    };
    let ((later, read_later), (earlier, read_earlier)) = (side(later, earlier)?, side(earlier, later)?);
    Ok(map("timediff", [later, earlier], result, move |[later, earlier]| {
        let micros = match read_later(later).zip(read_earlier(earlier)) {
            Some((Either::Duration(later), Either::Duration(earlier))) => later - earlier,
            Some((Either::Moment(later), Either::Moment(earlier)))
                if is_partial(later.date) || is_partial(earlier.date) =>
            {
                return Err(unsupported("TIMEDIFF of a zero or partial date"));
            }
            Some((Either::Moment(later), Either::Moment(earlier))) => super::interval::micros_between(earlier, later),
            _ => return Ok(Value::Null),
        };
        Ok(Value::Int(micros.clamp(-MAX_TIME_MICROS, MAX_TIME_MICROS)))
    }))
}
