//! Comparing and ordering dates and times. Partial dates are stored below all others, and sort among their neighbours.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, Datum, Scalar};
use datafusion::arrow::compute::kernels::cmp;
use datafusion::arrow::datatypes::{Date32Type, Int64Type, TimestampMicrosecondType};
use datafusion::logical_expr::{Expr, Operator};
use rowback_formats::temporal::{Date, DateTime, FIRST_CALENDAR_DAY, MICROS_PER_DAY, MICROS_PER_SECOND};
use rowback_formats::{ColumnType, TimeZone, Value};

use super::literal::date_constant;
use super::reading::{Reading, date_in_text};
use super::spelling::Spelling;
use super::{
    FIRST_CALENDAR_MICROS, allowed_selected, date_literal, is_partial, localized, precision, time_literal, widen,
};
use crate::sql::expr::kernel::{Operand, map, map_arrays, test_arrays};
use crate::sql::expr::{BIGINT, Form, Locale, Typed, literal, logic, number, string};
use crate::sql::refusal::{refuse_any, unsupported};
use crate::{Code, Result};

/// Converts two values, of which at least one is temporal, to the type that they are compared as.
pub(crate) fn align([left, right]: [Typed; 2], locale: &Locale) -> Result<[Typed; 2]> {
    if !left.is_temporal() {
        return align([right, left], locale).map(|[right, left]| [left, right]);
    }
    let is_fitted = left.form == Form::Column && right.constant().is_some();
    match (left.is_time(), string::constant_text(&right)) {
        (true, _) if right.is_time() && (is_finer(&right, &left) || is_finer(&left, &right)) => {
            Err(unsupported("comparing a TIME column with a constant TIME that has more decimals"))
        }
        (true, _) if right.is_time() => Ok([left, right]),
        _ if right.data_type == ColumnType::Year => Err(unsupported("comparing a YEAR with a date or a time")),
        _ if right.is_temporal() && left.is_time() != right.is_time() => {
            Err(unsupported("comparing a TIME with a date"))
        }
        (true, Some(text)) if is_fitted => Ok([left, time_literal(&text)?]),
        (true, _) if is_fitted => Err(unsupported("comparing a TIME column with a constant that is no text")),
        (true, _) if right.is_string() => string::align([left, right], locale),
        (false, _) if right.is_temporal() || right.is_string() || is_fitted => {
            let operands =
                [localized(left, locale), compared_date(right, locale)?].map(|it| allowed_selected(it, locale));
            let are_dates = operands.iter().all(|operand| operand.data_type == ColumnType::Date);
            Ok(if are_dates { operands } else { operands.map(|operand| widen(operand, 6)) })
        }
        _ => Ok([number::double(localized(left, locale))?, number::double(right)?]),
    }
}

/// Whether it is a constant that the server may round to the column's decimals.
fn is_finer(time: &Typed, column: &Typed) -> bool {
    let step_micros = 10_i128.pow(6 - u32::from(precision(column, true)));
    column.form == Form::Column && time.constant().is_some_and(|micros| micros.integer() % step_micros != 0)
}

/// Varying text loses its time of day where an operator compares it with a varying DATE.
pub(crate) fn cut_beside(other: &Typed, text: Typed, locale: &Locale) -> Result<Typed> {
    let is_text = text.is_string() && text.data_type != ColumnType::Json;
    if other.data_type != ColumnType::Date || !is_text || other.constant().is_some() || text.constant().is_some() {
        return Ok(text);
    }
    Ok(map("cut_to_date", [compared_date(text, locale)?], ColumnType::Date, |[time]| {
        Ok(Value::Int(DateTime::decode(time.integer() as i64).date.encode().into()))
    }))
}

/// A constant must spell a date, which may be zero. Other text that spells none is the zero date.
pub(crate) fn compared_date(value: Typed, locale: &Locale) -> Result<Typed> {
    if value.is_temporal() {
        return Ok(localized(value, locale));
    }
    let ((value, spelling), zone) = (Spelling::of_compared_date(value, locale)?, locale.zone);
    let (is_column, allows_partial) = (value.form == Form::Column, locale.allows_partial_dates);
    let allows_zero = locale.allows_zero_dates || value.form != Form::ConvertedInCase;
    let is_allowed = move |time: DateTime| match time == DateTime::default() {
        true => allows_zero,
        false => !is_partial(time.date) || allows_partial,
    };
    match (value.constant(), spelling) {
        (Some(Value::Null), _) => literal::null_of(&ColumnType::Date),
        (Some(written), Spelling::Text) => {
            refuse_offset(&written, zone)?;
            // The server drops the zone's name that JavaScript and Ruby write, with a warning.
            let names_zone = || written.bytes().ends_with(b"Z") || written.bytes().ends_with(b" UTC");
            let is_read = |it: &Reading| it.is_whole || it.has_time && names_zone();
            let reading = spelling.date(&written, zone).filter(|it| is_read(it) && is_allowed(it.time));
            date_constant(reading.ok_or_else(|| {
                Code::WrongValue
                    .error(format!("incorrect DATETIME value '{:.80}'", String::from_utf8_lossy(written.bytes())))
            })?)
        }
        (Some(written), Spelling::Number { scale }) => {
            let reading = spelling
                .date(&written, zone)
                .filter(|it| scale == 0 && (it.time.date.day > 0 || written.integer() == 0));
            date_constant(
                reading.ok_or_else(|| unsupported("comparing a date column with a number that spells no date"))?,
            )
        }
        (None, _) => Ok(map(
            &format!("compared_date[{is_column},{allows_zero}]"),
            [value],
            ColumnType::DateTime { precision: 6 },
            move |[text]| {
                let reading = spelling.date(text, zone).or(is_column.then(Default::default));
                if reading.is_some_and(|it| it.offset.is_some()) {
                    refuse_offset(text, zone)?;
                }
                let is_forbidden = reading.is_some_and(|it| !is_allowed(it.time));
                refuse_any(&[(
                    is_forbidden,
                    "comparing a date with text that spells a partial one, under this sql_mode,",
                )])?;
                Ok(Value::Int(
                    reading
                        .ok_or_else(|| unsupported("comparing a date with computed text that spells none"))?
                        .time
                        .encode(),
                ))
            },
        )),
    }
}

/// Some of the server's comparisons heed an offset, and others drop it.
fn refuse_offset(text: &Value, zone: TimeZone) -> Result<()> {
    let [dropped, heeded] = [date_in_text(text.bytes()), Spelling::Text.date(text, zone)].map(|it| Some(it?.time));
    refuse_any(&[(dropped != heeded, "this comparison of a date with text that has a zone offset, without a CAST,")])
}

/// Constant text with a zone offset as a DATETIME in the session's zone, and any other value as it is.
pub(crate) fn without_offset(value: Typed, locale: &Locale) -> Typed {
    let has_offset = |text: &String| date_in_text(text.as_bytes()).is_some_and(|it| it.offset.is_some());
    let text = string::constant_text(&value).filter(has_offset);
    text.and_then(|text| date_literal(&text, true, locale).ok()).unwrap_or(value)
}

/// `<`, `<=`, `>` or `>=` on two DATEs or two DATETIMEs. Where no date is partial, the stored order serves.
pub(crate) fn compare_days(left: Typed, operator: Operator, right: Typed) -> Expr {
    let compare = match operator {
        Operator::Lt => cmp::lt,
        Operator::LtEq => cmp::lt_eq,
        Operator::Gt => cmp::gt,
        _ => cmp::gt_eq,
    };
    test_arrays(&format!("compare_days[{operator}]"), [left, right], move |arrays, rows| {
        let arrays = if arrays.iter().any(has_partial) { arrays.each_ref().map(packed) } else { arrays.clone() };
        let [left, right] = arrays.map(|array| -> Box<dyn Datum> {
            if array.len() == 1 && rows != 1 { Box::new(Scalar::new(array)) } else { Box::new(array) }
        });
        Ok(compare(&*left, &*right)?)
    })
}

fn has_partial(dates: &ArrayRef) -> bool {
    match dates.as_primitive_opt::<Date32Type>() {
        Some(days) => days.values().iter().fold(false, |any, day| any | (*day < FIRST_CALENDAR_DAY)),
        None => {
            let times = dates.as_primitive::<TimestampMicrosecondType>().values();
            times.iter().fold(false, |any, micros| any | (*micros < FIRST_CALENDAR_MICROS))
        }
    }
}

fn packed(dates: &ArrayRef) -> ArrayRef {
    let key = |micros: i64| {
        let DateTime { date, micros_of_day } = DateTime::decode(micros);
        (i64::from(date.year) << 9 | i64::from(date.month) << 5 | i64::from(date.day)) * MICROS_PER_DAY + micros_of_day
    };
    Arc::new(match dates.as_primitive_opt::<Date32Type>() {
        Some(days) => days.unary::<_, Int64Type>(|day| key(i64::from(day).wrapping_mul(MICROS_PER_DAY))),
        None => dates.as_primitive::<TimestampMicrosecondType>().unary(key),
    })
}

/// A DATE or a DATETIME as an integer that puts partial dates among their neighbours.
pub(crate) fn pack(value: Typed) -> Typed {
    map_arrays("pack_date", [value], BIGINT, |[dates], _| Ok(packed(dates)))
}

pub(crate) fn unpack(packed: Typed, data_type: ColumnType) -> Typed {
    let divisor = if data_type == ColumnType::Date { MICROS_PER_DAY } else { 1 };
    map("unpack_date", [packed], data_type, move |[packed]| {
        let (days, micros_of_day) =
            (packed.integer() as i64 / MICROS_PER_DAY, packed.integer() as i64 % MICROS_PER_DAY);
        let date = Date { year: (days >> 9) as u16, month: (days >> 5 & 15) as u8, day: (days & 31) as u8 };
        Ok(Value::Int(DateTime { date, micros_of_day }.encode() / divisor))
    })
}

/// Conditions on a stored column that its comparison with an aligned constant implies. They change no result, but
/// unlike the exact condition a scan can look them up.
pub(crate) fn implied_bounds(
    column: &Typed,
    operator: Operator,
    constant: &Typed,
    locale: &Locale,
) -> Result<Vec<Expr>> {
    let micros = Some(constant).filter(|it| it.is_temporal()).and_then(|it| widen(it.clone(), 6).constant());
    let micros =
        micros.filter(|it| *it != Value::Null).map(|it| it.integer() as i64).filter(|it| *it >= FIRST_CALENDAR_MICROS);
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
            let is_below = first_in_order.map(|first| bound(Operator::Lt, first)).transpose()?;
            vec![logic::any([bound(Operator::GtEq, low)?].into_iter().chain(is_below))]
        }
        _ => Vec::new(),
    })
}
