//! Dates and times: reading constants, comparing them, and the functions on them.

use chrono::{Months, NaiveDate};
use datafusion::logical_expr::{Expr, Operator};
use rowback_formats::literal::{Literal, coerce, parse_date_time};
use rowback_formats::temporal::{Date, DateTime, FIRST_CALENDAR_DAY, MICROS_PER_DAY, MICROS_PER_SECOND};
use rowback_formats::{Charset, ColumnType, IntWidth, Value};

use super::kernel::{Operand, map};
use super::{BIGINT, Coercibility, Form, Locale, Typed, literal, logic, string};
use crate::Result;
use crate::sql::refusal::{invalid, unsupported};

const FIRST_CALENDAR_MICROS: i64 = FIRST_CALENDAR_DAY as i64 * MICROS_PER_DAY;
const LAST_YEAR: u16 = 9999;

/// The digits of a second that a temporal value has.
fn precision(value: &Typed) -> u8 {
    match value.data_type {
        ColumnType::Time { precision } | ColumnType::DateTime { precision } | ColumnType::Timestamp { precision } => {
            precision
        }
        _ => 0,
    }
}

/// The microseconds in the last digit of a time with this precision.
fn resolution(precision: u8) -> i64 {
    10i64.pow(6u32.saturating_sub(precision.into()))
}

/// The value as a DATE or a DATETIME, in the session's zone.
fn local(value: Typed, locale: &Locale) -> Result<Typed> {
    let zone = locale.zone;
    match value.data_type {
        _ if value.is_null() => literal::null_of(&ColumnType::Date),
        ColumnType::Date | ColumnType::DateTime { .. } => Ok(value),
        ColumnType::Timestamp { precision } => {
            Ok(map("to_local", [value], ColumnType::DateTime { precision }, move |[utc]| {
                let local = if utc.integer() == 0 { DateTime::default() } else { zone.to_local(utc.integer() as i64) };
                Ok(Value::Int(local.encode()))
            }))
        }
        ColumnType::Integer { .. } => match value.constant() {
            Some(Value::Int(0)) => parse("0000-00-00", locale),
            Some(Value::Int(number @ (10_000_101..=99_991_231 | 10_000_101_000_000..))) => {
                parse(&number.to_string(), locale)
            }
            _ => Err(unsupported("using as a date an integer other than a constant like 20270102")),
        },
        _ => match string::constant_text(&value) {
            Some(text) => parse(&text, locale),
            None => Err(unsupported(format!("using as a date {} that is not a constant", value.type_name()))),
        },
    }
}

/// A DATE if the text has no time of day, else a DATETIME.
fn parse(text: &str, locale: &Locale) -> Result<Typed> {
    let (time, offset) = parse_date_time(text.as_bytes())
        .ok_or_else(|| invalid(format!("'{text}' is not a date in a supported format, such as 2027-01-02 14:25:26")))?;
    let time = offset.map(|offset| offset.to_utc(time)).transpose()?.map_or(time, |utc| locale.zone.to_local(utc));
    if text.trim().len() <= "2027-01-02".len() && !text.trim().contains([' ', 'T']) {
        return literal::stored(&Value::Int(time.date.encode().into()), ColumnType::Date);
    }
    let precision = if time.micros_of_day % MICROS_PER_SECOND == 0 { 0 } else { 6 };
    literal::stored(&Value::Int(time.encode()), ColumnType::DateTime { precision })
}

/// Like [`local`], for a function's argument. What text that names no real day becomes depends on `sql_mode`.
pub(super) fn argument(value: Typed, locale: &Locale) -> Result<Typed> {
    let is_converted = !value.is_temporal() && !value.is_null();
    let value = local(value, locale)?;
    if is_converted && constant_micros(&value).is_none_or(|micros| micros < FIRST_CALENDAR_MICROS) {
        return Err(unsupported("a zero or impossible date as a function's argument"));
    }
    Ok(value)
}

/// Reads a DATE or a DATETIME as the latter's stored form.
pub(super) fn micros_reader(value: &Typed) -> impl Fn(&Value) -> i64 + use<> {
    let factor = if value.data_type == ColumnType::Date { MICROS_PER_DAY } else { 1 };
    move |stored| stored.integer() as i64 * factor
}

fn constant_micros(value: &Typed) -> Option<i64> {
    value.constant().filter(|constant| *constant != Value::Null).map(|constant| micros_reader(value)(&constant))
}

/// A DATE or a DATETIME as a DATETIME with at least its own precision.
fn widen(value: Typed, precision: u8) -> Typed {
    let (result, micros) = (ColumnType::DateTime { precision }, micros_reader(&value));
    match value.data_type {
        ColumnType::Date => map("to_date_time", [value], result, move |[date]| Ok(Value::Int(micros(date)))),
        _ => Typed::new(value.expr, result),
    }
}

/// Temporal values as one type.
pub(super) fn unify(values: Vec<Typed>, locale: &Locale) -> Result<Vec<Typed>> {
    let precision = values.iter().map(precision).max().unwrap_or(0);
    for kind in [ColumnType::Date, ColumnType::Time { precision }, ColumnType::Timestamp { precision }] {
        if values.iter().all(|value| value.data_type.arrow_type() == kind.arrow_type()) {
            return Ok(values.into_iter().map(|value| Typed::new(value.expr, kind.clone())).collect());
        }
    }
    values.into_iter().map(|value| Ok(widen(local(value, locale)?, precision))).collect()
}

/// Converts two values, of which at least one is temporal, to the type that they are compared as.
pub(super) fn align([left, right]: [Typed; 2], locale: &Locale) -> Result<[Typed; 2]> {
    let is_time = |value: &Typed| matches!(value.data_type, ColumnType::Time { .. });
    if is_time(&left) && is_time(&right) {
        return Ok([left, right]);
    }
    if is_time(&left) || is_time(&right) {
        return match string::constant_text(&right) {
            Some(text) if left.form == Form::Column => Ok([left, time_literal(&text, locale)?]),
            _ => Err(unsupported("comparing a TIME with other than a TIME or, for a column, a constant string")),
        };
    }
    let operands = [local(left, locale)?, local(right, locale)?];
    let are_dates = operands.iter().all(|operand| operand.data_type == ColumnType::Date);
    Ok(if are_dates { operands } else { operands.map(|operand| widen(operand, 6)) })
}

/// Conditions on a stored column that its comparison with an aligned constant implies. They change no result, but
/// unlike the exact condition a scan can look them up.
pub(super) fn implied_bounds(
    column: &Typed,
    operator: Operator,
    constant: &Typed,
    locale: &Locale,
) -> Result<Vec<Expr>> {
    let micros = constant_micros(constant).filter(|micros| *micros >= FIRST_CALENDAR_MICROS);
    let (Some(micros), Expr::Column(_)) = (micros, &column.expr) else { return Ok(Vec::new()) };
    let (low, high, first_in_order) = match column.data_type {
        ColumnType::Date => {
            (micros.div_euclid(MICROS_PER_DAY), micros.div_euclid(MICROS_PER_DAY), Some(FIRST_CALENDAR_DAY.into()))
        }
        ColumnType::DateTime { .. } => (micros, micros, Some(FIRST_CALENDAR_MICROS)),
        ColumnType::Timestamp { .. } => {
            let offset = |days: i64| i64::from(locale.zone.offset_seconds(micros + days * MICROS_PER_DAY));
            let [before, after] = [-1, 1].map(|days| micros - offset(days) * MICROS_PER_SECOND);
            (before.min(after), before.max(after).max(0), None)
        }
        _ => return Ok(Vec::new()),
    };
    let bound = |operator, stored: i64| -> Result<Expr> {
        let stored = literal::stored(&Value::Int(stored), column.data_type.clone())?;
        Ok(logic::binary(column.expr.clone(), operator, stored.expr))
    };
    Ok(match operator {
        Operator::Eq => vec![bound(Operator::GtEq, low)?, bound(Operator::LtEq, high)?],
        Operator::Lt | Operator::LtEq => vec![bound(Operator::LtEq, high)?],
        Operator::Gt | Operator::GtEq => {
            // Partial dates are stored below all others.
            let is_partial = first_in_order.map(|first| bound(Operator::Lt, first)).transpose()?;
            vec![logic::any([bound(Operator::GtEq, low)?].into_iter().chain(is_partial))]
        }
        _ => Vec::new(),
    })
}

/// A DATE or a DATETIME as an integer that puts partial dates among their neighbours.
pub(super) fn pack(value: Typed) -> Typed {
    let micros = micros_reader(&value);
    map("pack_date", [value], BIGINT, move |[stored]| {
        let DateTime { date, micros_of_day } = DateTime::decode(micros(stored));
        let days = i64::from(date.year) << 9 | i64::from(date.month) << 5 | i64::from(date.day);
        Ok(Value::Int(days * MICROS_PER_DAY + micros_of_day))
    })
}

pub(super) fn unpack(packed: Typed, data_type: ColumnType) -> Typed {
    let divisor = if data_type == ColumnType::Date { MICROS_PER_DAY } else { 1 };
    map("unpack_date", [packed], data_type, move |[packed]| {
        let (days, micros_of_day) =
            (packed.integer() as i64 / MICROS_PER_DAY, packed.integer() as i64 % MICROS_PER_DAY);
        let date = Date { year: (days >> 9) as u16, month: (days >> 5 & 15) as u8, day: (days & 31) as u8 };
        Ok(Value::Int(DateTime { date, micros_of_day }.encode() / divisor))
    })
}

/// `DATE '…'`, or `TIMESTAMP '…'` if it must have a time of day.
pub(crate) fn date_literal(text: &str, has_time: bool, locale: &Locale) -> Result<Typed> {
    let value = argument(literal::text(text, &locale.collation), locale)?;
    match (&value.data_type, has_time) {
        (ColumnType::Date, false) => Ok(value),
        (ColumnType::DateTime { .. }, true) => Ok(widen(value, written_precision(text))),
        _ => Err(invalid(format!("incorrect {} value '{text}'", if has_time { "DATETIME" } else { "DATE" }))),
    }
}

/// `TIME '…'`
pub(crate) fn time_literal(text: &str, locale: &Locale) -> Result<Typed> {
    let data_type = ColumnType::Time { precision: written_precision(text) };
    let written = Literal::String { bytes: text.as_bytes().into(), charset: Charset::Utf8mb4 };
    literal::stored(&coerce(&written, &data_type, &locale.zone)?, data_type)
}

fn written_precision(text: &str) -> u8 {
    let fraction = text.rsplit_once('.').filter(|(before, _)| before.contains(':') || !before.contains('.'));
    fraction.map_or(0, |(_, digits)| digits.bytes().take_while(u8::is_ascii_digit).take(6).count() as u8)
}

/// A clock's reading, cut to a precision.
pub(crate) fn reading(time: DateTime, precision: u8) -> Result<Typed> {
    let micros = time.encode() - time.micros_of_day % resolution(precision);
    literal::stored(&Value::Int(micros), ColumnType::DateTime { precision })
}

pub(crate) fn date(value: Typed, locale: &Locale) -> Result<Typed> {
    let value = argument(value, locale)?;
    let micros = micros_reader(&value);
    Ok(map("date", [value], ColumnType::Date, move |[time]| Ok(Value::Int(micros(time).div_euclid(MICROS_PER_DAY)))))
}

pub(super) fn rounded_date_time(value: Typed, precision: u8, locale: &Locale) -> Result<Typed> {
    let value = argument(value, locale)?;
    let (micros, unit) = (micros_reader(&value), resolution(precision));
    Ok(map(&format!("round_time[{precision}]"), [value], ColumnType::DateTime { precision }, move |[time]| {
        let (exact, rounded) = (micros(time), (micros(time) + unit / 2).div_euclid(unit) * unit);
        let (day, rounded_day) = (DateTime::decode(exact).date, DateTime::decode(rounded).date);
        if rounded_day != day && (exact < FIRST_CALENDAR_MICROS || rounded_day.year > LAST_YEAR) {
            return Err(unsupported("rounding a time into a day that does not exist"));
        }
        Ok(Value::Int(rounded))
    }))
}

/// A function such as YEAR, which takes one field of a date.
pub(crate) fn field(name: &str, value: Typed, read: fn(DateTime) -> i64, locale: &Locale) -> Result<Typed> {
    let value = argument(value, locale)?;
    let micros = micros_reader(&value);
    let result = ColumnType::Integer { width: IntWidth::Int, unsigned: name == "year", zerofill: None };
    Ok(map(name, [value], result, move |[time]| Ok(Value::Int(read(DateTime::decode(micros(time)))))))
}

/// The length of an INTERVAL's unit.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Step {
    Months(i64),
    Micros(i64),
}

/// `value + INTERVAL amount unit`, where a negative step subtracts. NULL for a partial date, and past the year 9999.
pub(crate) fn add_interval(value: Typed, amount: Typed, step: Step, locale: &Locale) -> Result<Typed> {
    let amount = match string::constant_text(&amount).and_then(|text| text.parse().ok()) {
        Some(amount) => literal::integer(amount),
        None if amount.is_null() || matches!(amount.data_type, ColumnType::Integer { .. }) => amount,
        None => return Err(unsupported("an INTERVAL that is not a whole number")),
    };
    if matches!(value.data_type, ColumnType::Integer { .. }) {
        return Err(unsupported("adding an INTERVAL to a number"));
    }
    let (is_temporal, value) = (value.is_temporal(), argument(value, locale)?);
    let result = match step {
        Step::Micros(micros) if micros % MICROS_PER_SECOND != 0 => ColumnType::DateTime { precision: 6 },
        Step::Micros(micros) if micros % MICROS_PER_DAY != 0 => ColumnType::DateTime { precision: precision(&value) },
        _ => value.data_type.clone(),
    };
    let (micros, divisor) = (micros_reader(&value), if result == ColumnType::Date { MICROS_PER_DAY } else { 1 });
    let sum = map(&format!("add_interval[{step:?}]"), [value, amount], result, move |[time, amount]| {
        Ok(shift(micros(time), amount.integer(), step)?.map_or(Value::Null, |micros| Value::Int(micros / divisor)))
    });
    if is_temporal {
        return Ok(sum);
    }
    // Text in, text out, and with a fraction only if there is one.
    let sum = match (&sum.data_type, constant_micros(&sum)) {
        (ColumnType::DateTime { .. }, Some(micros)) if micros % MICROS_PER_SECOND == 0 => widen(sum, 0),
        (ColumnType::DateTime { precision: 6 }, None) if sum.constant().is_none() => {
            return Err(unsupported("adding a varying INTERVAL to text, with fractions of a second"));
        }
        _ => sum,
    };
    Ok(Typed { form: Form::Stringified, coercibility: Coercibility::Literal, ..string::stringify(sum, locale)? })
}

fn shift(micros: i64, amount: i128, step: Step) -> Result<Option<i64>> {
    let DateTime { date, micros_of_day } = DateTime::decode(micros);
    if date.month == 0 || date.day == 0 {
        return Ok(None);
    }
    let day = NaiveDate::from_ymd_opt(date.year.into(), date.month.into(), date.day.into())
        .ok_or_else(|| unsupported("adding an INTERVAL to an impossible date"))?;
    let shifted = match step {
        Step::Micros(unit) => i128::from(micros) + amount * i128::from(unit),
        Step::Months(unit) => {
            let months = Months::new((amount * i128::from(unit)).unsigned_abs().try_into().unwrap_or(u32::MAX));
            let is_forward = (amount < 0) == (unit < 0);
            let moved = if is_forward { day.checked_add_months(months) } else { day.checked_sub_months(months) };
            let day = moved.unwrap_or(if is_forward { NaiveDate::MAX } else { NaiveDate::MIN });
            i128::from(day.to_epoch_days()) * i128::from(MICROS_PER_DAY) + i128::from(micros_of_day)
        }
    };
    let new_year = |year| i128::from(Date { year, month: 1, day: 1 }.encode()) * i128::from(MICROS_PER_DAY);
    if date.year == 0 || shifted < new_year(1) {
        return Err(unsupported("date arithmetic before the year 1"));
    }
    Ok((shifted < new_year(LAST_YEAR + 1)).then_some(shifted as i64))
}
