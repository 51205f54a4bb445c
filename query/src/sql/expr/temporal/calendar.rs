//! The functions that count days and weeks.

use rowback_formats::temporal::{Date, DateTime, FIRST_CALENDAR_DAY, MICROS_PER_SECOND};
use rowback_formats::{ColumnType, IntWidth, Value};

use super::interval::{Unit, add_interval};
use super::{LAST_YEAR, cast_date, is_partial, local, of_date, reader, reading};
use crate::Result;
use crate::sql::expr::arithmetic::Arithmetic;
use crate::sql::expr::kernel::{Operand, map};
use crate::sql::expr::{BIGINT, Coercibility, Form, Locale, Typed, literal, number, text_type};
use crate::sql::refusal::{invalid, unsupported};

pub(super) const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub(super) const WEEKDAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
const YEAR: ColumnType = ColumnType::Integer { width: IntWidth::Int, unsigned: true, zerofill: None };
/// The numbers of the days from 0001-01-01 to 9999-12-31.
pub(super) const DAY_NUMBERS: std::ops::RangeInclusive<i64> = 366..=3_652_424;

pub(super) fn call(name: &str, arguments: &[Typed], locale: &Locale) -> Result<Option<Typed>> {
    let field = |date: &Typed, result, read: fn(Date) -> i64| {
        of_date(name, date.clone(), result, locale, move |time| Ok(Value::Int(read(time.date))))
    };
    let of_day = |name: &str, date: &Typed, result, read: fn(DateTime) -> Value<'static>| {
        of_date(name, date.clone(), result, locale, move |time| {
            Ok(if is_partial(time.date) { Value::Null } else { read(time) })
        })
    };
    let to_days = |date| of_day("to_days", date, BIGINT, |time| Value::Int(day_number(time.date)));
    let (text, integer) = (text_type(&locale.collation), |value: &Typed| number::integer(value.clone()));
    Ok(Some(match (name, arguments) {
        ("date", [date]) => cast_date(date.clone(), None, locale)?,
        ("year", [date]) => Typed { form: Form::Year, ..field(date, YEAR, |date| date.year.into())? },
        ("quarter", [date]) => field(date, BIGINT, |date| date.month.div_ceil(3).into())?,
        ("month", [date]) => field(date, BIGINT, |date| date.month.into())?,
        ("day" | "dayofmonth", [date]) => field(date, BIGINT, |date| date.day.into())?,
        ("monthname", [date]) => {
            let month = |time: DateTime| {
                Ok(time.date.month.checked_sub(1).map_or(Value::Null, |it| word(MONTHS[usize::from(it)])))
            };
            of_date(name, date.clone(), text, locale, month)?.with_coercibility(Coercibility::Literal)
        }
        ("dayname", [date]) => {
            super::spelled(of_day(name, date, text, |time| word(WEEKDAYS[weekday(time.date) as usize]))?)
        }
        ("weekday", [date]) => of_day(name, date, BIGINT, |time| Value::Int(weekday(time.date)))?,
        ("dayofweek", [date]) => of_day(name, date, BIGINT, |time| Value::Int((weekday(time.date) + 1) % 7 + 1))?,
        ("dayofyear", [date]) => of_day(name, date, BIGINT, |time| Value::Int(day_of_year(time.date)))?,
        ("to_days", [date]) => to_days(date)?,
        ("to_seconds", [date]) => of_day(name, date, BIGINT, |time| {
            Value::Int(day_number(time.date) * 86_400 + time.micros_of_day / MICROS_PER_SECOND)
        })?,
        ("datediff", [later, earlier]) => Arithmetic::Subtract.apply(to_days(later)?, to_days(earlier)?)?,
        ("last_day", [date]) => of_date(name, date.clone(), ColumnType::Date, locale, |DateTime { date, .. }| {
            Ok(if date.month == 0 { Value::Null } else { stored(Date { day: days_in_month(date), ..date }) })
        })?,
        ("from_days", [number]) => map(name, [integer(number)?], ColumnType::Date, |[number]| {
            Ok(stored(i64::try_from(number.integer()).ok().and_then(numbered_day).unwrap_or_default()))
        }),
        ("makedate", [year, day]) => map(name, [integer(year)?, integer(day)?], ColumnType::Date, |[year, day]| {
            Ok(make_date(year.integer(), day.integer()).map_or(Value::Null, stored))
        }),
        ("week" | "yearweek", [date]) => week_in_mode(name, date, literal::integer(0), locale)?,
        ("week" | "yearweek", [date, mode]) => week_in_mode(name, date, integer(mode)?, locale)?,
        ("weekofyear", [date]) => week_in_mode("week", date, literal::integer(3), locale)?,
        ("adddate" | "subdate", [date, days]) => {
            add_interval(date.clone(), days.clone(), Unit::DAY, name == "subdate", locale)?
        }
        ("period_diff", [later, earlier]) => {
            map(name, [integer(later)?, integer(earlier)?], BIGINT, |[later, earlier]| {
                Ok(Value::Int(months_of_period(later)? - months_of_period(earlier)?))
            })
        }
        ("period_add", [period, count]) => map(name, [integer(period)?, integer(count)?], BIGINT, |[period, count]| {
            let months = i128::from(months_of_period(period)?) + count.integer();
            let months = i64::try_from(months).ok().filter(|months| (1200..1 << 31).contains(months));
            months.map(|it| Value::Int(it / 12 * 100 + it % 12 + 1)).ok_or_else(|| unsupported("a period so far away"))
        }),
        _ => return Ok(None),
    }))
}

fn word(text: &'static str) -> Value<'static> {
    Value::Bytes(text.as_bytes().into())
}

fn stored(date: Date) -> Value<'static> {
    Value::Int(date.encode().into())
}

/// As `TO_DAYS` counts: from the year 0, which is no leap year. A day past its month's end runs on into the next.
pub(super) fn day_number(date: Date) -> i64 {
    let first = Date { month: date.month.max(1), day: 1, ..date }.encode() - FIRST_CALENDAR_DAY;
    i64::from(first) + i64::from(date.day) - i64::from(date.year > 0 || date.month > 2)
}

pub(super) fn numbered_day(number: i64) -> Option<Date> {
    DAY_NUMBERS.contains(&number).then(|| Date::decode(number as i32 + FIRST_CALENDAR_DAY))
}

pub(super) fn days_in_month(date: Date) -> u8 {
    (29..=31).rfind(|day| super::is_possible(Date { day: *day, ..date })).unwrap_or(28)
}

/// Monday is 0.
pub(super) fn weekday(date: Date) -> i64 {
    (day_number(date) + 5) % 7
}

pub(super) fn new_year(year: u16) -> i64 {
    day_number(Date { year, month: 1, day: 1 })
}

pub(super) fn day_of_year(date: Date) -> i64 {
    day_number(date) - new_year(date.year) + 1
}

fn make_date(year: i128, day: i128) -> Option<Date> {
    let year = u16::try_from(year).ok().filter(|year| *year <= LAST_YEAR)?;
    let year = if year < 100 { year + reading::century(year.into()) as u16 } else { year };
    numbered_day(new_year(year) + i64::from(i32::try_from(day).ok().filter(|day| *day > 0)?) - 1)
}

fn week_in_mode(name: &str, date: &Typed, mode: Typed, locale: &Locale) -> Result<Typed> {
    let (date, has_year) = (local(date.clone(), locale)?, name == "yearweek");
    let (read, mode) = (reader(&date), crate::sql::expr::choice::coalesce(vec![mode, literal::integer(0)], locale)?);
    Ok(map(name, [date, mode], BIGINT, move |[date, mode]| {
        let (date, mode) = (read(date).date, mode.integer() as u8 | if has_year { 2 } else { 0 });
        let number = |(year, week): (i64, i64)| Value::Int(if has_year { year * 100 + week } else { week });
        if is_partial(date) { Ok(Value::Null) } else { week(date, mode).map(number) }
    }))
}

/// The year that a day's week belongs to, and its number. In odd modes weeks start on Monday, and in modes 2, 3, 6 and
/// 7 none has the number 0.
pub(super) fn week(date: Date, mode: u8) -> Result<(i64, i64)> {
    let (is_from_monday, spans_years) = (mode & 1 == 1, mode & 2 != 0);
    let last_year = date.year.checked_sub(1).ok_or_else(|| unsupported("a week of the year 0"))?;
    let first_day = |year| start_of_first_week(year, is_from_monday, is_from_monday == (mode & 4 == 0));
    let day = day_number(date);
    let year = [date.year + 1, date.year].into_iter().find(|year| day >= first_day(*year)).unwrap_or(last_year);
    let year = if spans_years { year } else { date.year };
    Ok((year.into(), (day - first_day(year)).div_euclid(7) + 1))
}

/// The first week is the first with four days in the year, or else the first with all seven.
pub(super) fn start_of_first_week(year: u16, is_from_monday: bool, takes_four_days: bool) -> i64 {
    let days_before = (new_year(year) + if is_from_monday { 5 } else { 6 }) % 7;
    new_year(year) - days_before + if days_before > if takes_four_days { 3 } else { 0 } { 7 } else { 0 }
}

/// A period is `YYMM` or `YYYYMM`.
fn months_of_period(period: &Value) -> Result<i64> {
    let period =
        i32::try_from(period.integer()).ok().filter(|period| *period > 0 && (1..=12).contains(&(period % 100)));
    let period = i64::from(period.ok_or_else(|| invalid("a period is YYMM or YYYYMM"))?);
    let year = period / 100 + if period < 10_000 { reading::century(period as u32 / 100).into() } else { 0 };
    Ok(year * 12 + period % 100 - 1)
}
