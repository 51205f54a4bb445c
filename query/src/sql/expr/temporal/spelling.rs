//! Text and numbers that are used as dates or times: which of them can be, and how each is read.

use rowback_formats::{ColumnType, TimeZone, Value};

use super::reading::{self, Reading, TimeReading};
use super::{CHOSEN_PARTIAL_DATE, is_partial};
use crate::Result;
use crate::sql::expr::decimal::{self, Digits};
use crate::sql::expr::kernel::{Operand, refusing};
use crate::sql::expr::{Form, Locale, Typed, number, string};
use crate::sql::refusal::{refuse_any, unsupported};

/// Text or a number, and how to read a date or a time in it.
#[derive(Clone, Copy)]
pub(super) enum Spelling {
    Text,
    Number { scale: u8 },
}

impl Spelling {
    pub(super) fn of(value: Typed, locale: &Locale) -> Result<(Typed, Self)> {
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

    pub(super) fn of_date(value: Typed, locale: &Locale) -> Result<(Typed, Self)> {
        let may_have_been_date = value.form.is_converted();
        let (value, spelling) = Self::of_compared_date(value, locale)?;
        let spells_partial =
            |text: &Value| reading::date_in_text(text.bytes()).is_some_and(|it| is_partial(it.time.date));
        Ok((if may_have_been_date { refusing(value, CHOSEN_PARTIAL_DATE, spells_partial) } else { value }, spelling))
    }

    pub(super) fn of_compared_date(value: Typed, locale: &Locale) -> Result<(Typed, Self)> {
        refuse_any(&[
            (value.form == Form::ConvertedTime, "using as a date text that may have been a TIME"),
            (value.form == Form::ConvertedEither, "using as a date a choice between a date and a number"),
        ])?;
        Self::of(value, locale)
    }

    /// Of text that was a date, the server takes the time of day, and does not read `2027-01-02` as 20 minutes.
    pub(super) fn of_time(value: Typed, locale: &Locale) -> Result<(Typed, Self)> {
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

    pub(super) fn date(self, value: &Value, zone: TimeZone) -> Option<Reading> {
        let reading = match self {
            Self::Text => reading::date_in_text(value.bytes()),
            Self::Number { scale } => {
                decimal::seconds(value, scale).and_then(|(whole, micros)| reading::date_in_number(whole, micros))
            }
        };
        in_zone(reading?, zone)
    }

    pub(super) fn time(self, value: &Value, zone: TimeZone) -> Option<TimeReading> {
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
