//! The units of time: adding intervals, counting whole ones between two times, and extracting fields.

use rowback_formats::temporal::{Date, DateTime, MICROS_PER_DAY, MICROS_PER_SECOND};
use rowback_formats::text::{write_date, write_date_time};
use rowback_formats::{ColumnType, Value};

use super::calendar::{DAY_NUMBERS, day_number, days_in_month, numbered_day};
use super::reading::{TimeReading, Unread};
use super::spelling::Spelling;
use super::{LAST_YEAR, MAX_TIME_MICROS, is_partial, local, of_date, precision, reader, spelled};
use crate::Result;
use crate::sql::expr::kernel::{Operand, map, map_to_optional_string, refusing};
use crate::sql::expr::{BIGINT, Form, Locale, Typed, decimal, literal, number, rounding, string, text_type};
use crate::sql::refusal::{invalid, unsupported};

/// Each with its length: in months for the first three, and else in microseconds.
const FIELDS: [(&str, i64); 9] = [
    ("quarter", 3),
    ("year", 12),
    ("month", 1),
    ("week", 7 * MICROS_PER_DAY),
    ("day", MICROS_PER_DAY),
    ("hour", 3600 * MICROS_PER_SECOND),
    ("minute", 60 * MICROS_PER_SECOND),
    ("second", MICROS_PER_SECOND),
    ("microsecond", 1),
];
const WEEK: usize = 3;
const DAY: usize = 4;
const SECOND: usize = 7;
const MICROSECOND: usize = 8;

/// One field, such as `DAY`, or a run of them, such as `DAY_MINUTE`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Unit {
    first: usize,
    last: usize,
}

impl Unit {
    pub(crate) const DAY: Self = Self { first: DAY, last: DAY };

    pub(crate) fn named(name: &str) -> Result<Self> {
        let lower = name.to_lowercase();
        let plain = lower.strip_prefix("sql_tsi_").unwrap_or(&lower);
        let place = |name: &str| FIELDS.iter().position(|(own, _)| *own == name);
        let unit = match plain.split_once('_') {
            None => place(plain).map(|field| (field, field)),
            Some((first, last)) => place(first)
                .zip(place(last))
                .filter(|&(first, last)| (first, last) == (1, 2) || DAY <= first && first < last),
        };
        unit.map(|(first, last)| Self { first, last }).ok_or_else(|| invalid(format!("{name} is no unit of time")))
    }

    fn counts_months(self) -> bool {
        self.last < WEEK
    }

    fn lengths(self) -> impl DoubleEndedIterator<Item = i64> + ExactSizeIterator {
        FIELDS[self.first..=self.last].iter().map(|(_, length)| *length)
    }

    /// The numbers in text such as `1 12:30`, in months or microseconds. If there are too few, the last ones are meant.
    fn read(self, text: &[u8]) -> Option<i128> {
        let mut rest = Unread(text);
        rest.skip_blanks();
        let sign = if rest.take(b'-') { -1 } else { 1 };
        let runs = rest.0.split(|byte| !byte.is_ascii_digit()).filter(|run| !run.is_empty());
        let mut numbers = Vec::from_iter(runs.take(FIELDS.len()).map(|run| Unread(run).digits(usize::MAX)));
        if let Some((fraction, digits @ ..6)) = numbers.last_mut().filter(|_| self.last == MICROSECOND) {
            *fraction *= 10u64.pow(6 - *digits as u32);
        }
        let parts = numbers
            .iter()
            .rev()
            .zip(self.lengths().rev())
            .map(|((number, _), length)| i128::from(*number) * i128::from(length));
        (numbers.len() <= self.lengths().len()).then(|| sign * parts.sum::<i128>())
    }

    /// The amount as a BIGINT of months or microseconds, and the digits of a second that it adds.
    fn amount(self, amount: Typed, locale: &Locale) -> Result<(Typed, u8)> {
        let (name, length) = (format!("interval[{}..{}]", self.first, self.last), i128::from(FIELDS[self.last].1));
        let result = |total: Option<i128>| {
            Ok(total.map_or(Value::Null, |total| Value::Int(total.clamp(-1 << 61, 1 << 61) as i64)))
        };
        let digits = if self.last == MICROSECOND { 6 } else { 0 };
        Ok(if self.first != self.last {
            let text = string::decoded(string::stringify(amount, locale)?)?;
            (map(&name, [text], BIGINT, move |[text]| result(self.read(text.bytes()))), digits)
        } else if self.last == SECOND && !amount.is_null() {
            // The server cuts a double off at the microsecond.
            let is_double = matches!(amount.data_type, ColumnType::Double { digits: None | Some((_, 6..)), .. });
            let cut = || rounding::call("truncate", &[decimal::exact(amount.clone())?, literal::integer(6)], locale);
            super::clock::micros_of(&is_double.then(cut).transpose()?.flatten().unwrap_or(number::signed(amount)))?
        } else {
            (
                map(&name, [number::integer(amount)?], BIGINT, move |[count]| {
                    result(Some(i128::from(count.integer() as i64) * length))
                }),
                digits,
            )
        })
    }

    /// NULL for a partial date, and past the year 9999.
    fn add(self, time: DateTime, amount: i128) -> Result<Option<DateTime>> {
        if is_partial(time.date) {
            return Ok(None);
        }
        if !self.counts_months() {
            return shifted(time, amount);
        }
        let months = i128::from(time.date.year) * 12 + i128::from(time.date.month) - 1 + amount;
        Ok((0..i128::from(LAST_YEAR + 1) * 12).contains(&months).then(|| {
            let date = Date { year: (months / 12) as u16, month: (months % 12) as u8 + 1, day: time.date.day };
            DateTime { date: Date { day: date.day.min(days_in_month(date)), ..date }, ..time }
        }))
    }
}

/// `None` outside the years 0 to 9999.
pub(super) fn shifted(time: DateTime, micros: i128) -> Result<Option<DateTime>> {
    let total = i128::from(day_number(time.date) * MICROS_PER_DAY + time.micros_of_day) + micros;
    let Ok(total) = i64::try_from(total) else { return Ok(None) };
    match total.div_euclid(MICROS_PER_DAY) {
        day if (0..*DAY_NUMBERS.start()).contains(&day) => Err(unsupported("date arithmetic before the year 1")),
        day => Ok(numbered_day(day).map(|date| DateTime { date, micros_of_day: total.rem_euclid(MICROS_PER_DAY) })),
    }
}

pub(super) fn micros_between(earlier: DateTime, later: DateTime) -> i64 {
    (day_number(later.date) - day_number(earlier.date)) * MICROS_PER_DAY + later.micros_of_day - earlier.micros_of_day
}

/// `value + INTERVAL amount unit`. Text in gives text out, with a time or a fraction only where there is one.
pub(crate) fn add_interval(value: Typed, amount: Typed, unit: Unit, subtracts: bool, locale: &Locale) -> Result<Typed> {
    let ((amount, added_digits), sign) = (unit.amount(amount, locale)?, if subtracts { -1 } else { 1 });
    let (name, zone) = (format!("add_interval[{sign},{}]", unit.last), locale.zone);
    let (precision, keeps_date) = (precision(&value, false).max(added_digits), unit.last <= DAY);
    if value.is_time() {
        if unit.first <= DAY {
            return Err(unsupported("adding days or more to a TIME"));
        }
        return Ok(map(&name, [value, amount], ColumnType::Time { precision }, move |[time, amount]| {
            let sum = time.integer() + sign * amount.integer();
            Ok(if sum.abs() <= MAX_TIME_MICROS.into() { Value::Int(sum as i64) } else { Value::Null })
        }));
    }
    if value.is_temporal() {
        let value = local(value, locale)?;
        let (read, is_date) = (reader(&value), keeps_date && value.data_type == ColumnType::Date);
        let result = if is_date { ColumnType::Date } else { ColumnType::DateTime { precision } };
        return Ok(map(&name, [value, amount], result, move |[time, amount]| {
            let stored = |sum: DateTime| Value::Int(if is_date { sum.date.encode().into() } else { sum.encode() });
            Ok(unit.add(read(time), sign * amount.integer())?.map_or(Value::Null, stored))
        }));
    }
    let (value, spelling) = Spelling::of_date(value, locale)?;
    Ok(spelled(map_to_optional_string(
        &name,
        [value, amount],
        text_type(&locale.collation),
        move |[time, amount], out| {
            let Some(start) = spelling.date(time, zone) else { return Ok(None) };
            Ok(unit.add(start.time, sign * amount.integer())?.map(|sum| match keeps_date && !start.has_time {
                true => write_date(out, sum.date),
                false => write_date_time(out, sum, if sum.micros_of_day % MICROS_PER_SECOND == 0 { 0 } else { 6 }),
            }))
        },
    )))
}

/// `TIMESTAMPDIFF`: how many whole units lie between two times.
pub(crate) fn difference(unit: Unit, earlier: Typed, later: Typed, locale: &Locale) -> Result<Typed> {
    if unit.first != unit.last {
        return Err(invalid("TIMESTAMPDIFF takes a unit of one field"));
    }
    let times = match earlier.is_time() && later.is_time() && !unit.counts_months() {
        true => [earlier, later].map(super::on_any_day),
        false => [local(earlier, locale)?, local(later, locale)?],
    };
    let length = FIELDS[unit.last].1;
    let readers = times.each_ref().map(reader);
    Ok(map(&format!("timestampdiff[{}]", unit.last), times, BIGINT, move |times| {
        let [earlier, later] = [0, 1].map(|at| readers[at](&times[at]));
        let months = |from: DateTime, to: DateTime| {
            let count = |date: Date| i64::from(date.year) * 12 + i64::from(date.month);
            count(to.date)
                - count(from.date)
                - i64::from((to.date.day, to.micros_of_day) < (from.date.day, from.micros_of_day))
        };
        Ok(match micros_between(earlier, later) {
            _ if is_partial(earlier.date) || is_partial(later.date) => Value::Null,
            micros if !unit.counts_months() => Value::Int(micros / length),
            ..0 => Value::Int(-months(later, earlier) / length),
            _ => Value::Int(months(earlier, later) / length),
        })
    }))
}

/// `EXTRACT`: the fields' digits side by side.
pub(crate) fn extract(unit: Unit, value: Typed, locale: &Locale) -> Result<Typed> {
    let name = format!("extract[{}..{}]", unit.first, unit.last);
    let digits = move |DateTime { date, micros_of_day: micros }: DateTime| {
        let (seconds, [year, month, day]) =
            (micros.abs() / MICROS_PER_SECOND, [date.year, date.month.into(), date.day.into()].map(i64::from));
        let fields = [
            (month + 2) / 3,
            year,
            month,
            0,
            day,
            seconds / 3600,
            seconds / 60 % 60,
            seconds % 60,
            micros.abs() % MICROS_PER_SECOND,
        ];
        let digits = (unit.first..=unit.last)
            .fold(0, |sum, at| sum * if at == MICROSECOND { 1_000_000 } else { 100 } + fields[at]);
        Value::Int(if micros < 0 { -digits } else { digits })
    };
    let of_duration = move |micros| digits(DateTime { date: Date::default(), micros_of_day: micros });
    match value.data_type {
        _ if unit.first == DAY && unit.last > DAY && value.is_temporal() && value.form != Form::Column => {
            Err(unsupported("extracting days and a time at once from a computed date"))
        }
        _ if unit.last == WEEK => {
            let date = local(value, locale)?;
            let read = reader(&date);
            let date = refusing(date, "extracting the week of a partial date", move |it| is_partial(read(it).date));
            super::call("week", &[date], locale)?.ok_or_else(|| unsupported("EXTRACT of WEEK"))
        }
        ColumnType::Time { .. } if unit.first > DAY => {
            Ok(map(&name, [value], BIGINT, move |[time]| Ok(of_duration(time.integer() as i64))))
        }
        _ if unit.last <= DAY || value.is_temporal() || value.is_null() => {
            of_date(&name, value, BIGINT, locale, move |time| Ok(digits(time)))
        }
        _ => {
            let ((value, spelling), zone) = (Spelling::of_time(value, locale)?, locale.zone);
            Ok(map(&name, [value], BIGINT, move |[time]| {
                Ok(match spelling.time(time, zone) {
                    Some(TimeReading::Moment(reading)) => digits(reading.time),
                    duration => duration.map_or(Value::Null, |duration| of_duration(duration.micros())),
                })
            }))
        }
    }
}
