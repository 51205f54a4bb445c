//! Dates and times among the values of `CASE`, `UNION`, `GREATEST` and the like.

use rowback_formats::ColumnType;
use rowback_formats::temporal::{Date, MICROS_PER_DAY, ZERO_DATE};

use super::reading::{self, Reading};
use super::{date_literal, is_partial, localized, precision, reader, widen};
use crate::Result;
use crate::sql::expr::kernel::{Operand, refusing};
use crate::sql::expr::{Coercibility, Form, Locale, Typed, string};
use crate::sql::refusal::unsupported;

/// Temporal values as one type.
pub(crate) fn unify(values: Vec<Typed>, locale: &Locale) -> Result<Vec<Typed>> {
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

/// The server prints a zero TIMESTAMP that it has chosen, but mostly computes with it as with NULL.
pub(crate) fn chosen_stamp(value: Typed) -> Typed {
    match value.data_type {
        ColumnType::Timestamp { .. } => refusing(value, "this choice of a zero TIMESTAMP", |utc| utc.integer() == 0),
        _ => value,
    }
}

/// Of a DATE or a DATETIME.
pub(crate) fn refusing_zero(date: Typed, what: &'static str) -> Typed {
    let zero = i64::from(ZERO_DATE) * if date.data_type == ColumnType::Date { 1 } else { MICROS_PER_DAY };
    refusing(date, what, move |date| date.integer() == zero.into())
}

/// What `GREATEST` or `LEAST` gave. The server prints a date that `sql_mode` forbids, but compares it as NULL.
pub(crate) fn allowed_extreme(date: Typed, locale: &Locale) -> Typed {
    allowed(date, "a zero or partial date from GREATEST or LEAST", locale)
}

pub(super) fn allowed_aggregated(value: Typed, locale: &Locale) -> Typed {
    let what = "converting a zero or partial date from MIN or MAX";
    if value.form == Form::Aggregated { allowed(value, what, locale) } else { value }
}

pub(crate) fn allowed_selected(value: Typed, locale: &Locale) -> Typed {
    let what = "computing with a zero or partial date from a subquery, a window function or ANY_VALUE";
    if value.form == Form::Selected { allowed(value, what, locale) } else { value }
}

/// Refuses the dates that `sql_mode` forbids.
fn allowed(date: Typed, what: &'static str, locale: &Locale) -> Typed {
    let (read, &Locale { allows_zero_dates, allows_partial_dates, .. }) = (reader(&date), locale);
    if let ColumnType::Timestamp { .. } = date.data_type {
        return refusing(date, what, move |utc| utc.integer() == 0 && !allows_zero_dates);
    }
    refusing(date, what, move |stored| match read(stored).date {
        date if date == Date::default() => !allows_zero_dates,
        date => is_partial(date) && !allows_partial_dates,
    })
}

/// Dates, and constant texts that spell a date as precise as those, as dates.
pub(crate) fn beside_dates(values: &[Typed], locale: &Locale) -> Result<Vec<Typed>> {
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
