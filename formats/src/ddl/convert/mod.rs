//! The values that a column holds after its definition changes.

mod covering;
mod fitting;
mod number;
mod widening;

use arrow::array::ArrayRef;

pub(super) use self::fitting::Fitting;
use self::fitting::null_replacement;
pub(super) use self::widening::{keeps_values, widens};
use super::describe::type_text;
use super::{Context, DdlError};
use crate::literal::coerce;
use crate::temporal::{DateTime, FIRST_CALENDAR_DAY, TIMESTAMPS, ZERO_DATE};
use crate::text::write_text;
use crate::{Cells, Charset, Column, ColumnBuilder, ColumnType, Literal, TimeZone, Value};

/// The same `values` under another definition of their column.
///
/// Fails if any value would be rounded, clipped or replaced, or if the result depends on the server or the session.
/// Where the stored form stays the same, the array is only shared.
pub fn convert(values: &ArrayRef, from: &Column, to: &Column) -> Result<ArrayRef, DdlError> {
    convert_all(values, from, to, None)
}

/// As [`convert`], but values are rounded, clipped and replaced as by an `ALTER TABLE` that ran in `context`.
pub fn convert_as_altered(
    values: &ArrayRef,
    from: &Column,
    to: &Column,
    context: &Context,
) -> Result<ArrayRef, DdlError> {
    convert_all(values, from, to, Some(context))
}

fn convert_all(values: &ArrayRef, from: &Column, to: &Column, context: Option<&Context>) -> Result<ArrayRef, DdlError> {
    let refuse = |cause: String| DdlError::Conversion { column: to.name.clone(), cause };
    let cells = Cells::new(values).filter(|_| *values.data_type() == from.data_type.arrow_type());
    let cells = cells.ok_or_else(|| refuse(format!("its values are not stored as {}", from.type_text())))?;
    let is_numbered = to.auto_increment && !from.auto_increment;
    let null = match values.null_count() > 0 && (!to.nullable || is_numbered) {
        true => context.and_then(|context| null_replacement(from, to, context)),
        false => Some(Value::Null),
    };
    let null = null.ok_or_else(|| refuse("it held NULL, which the server replaced".into()))?;
    if widens(&from.data_type, &to.data_type) && !is_numbered && null == Value::Null {
        return Ok(values.clone());
    }
    let mut converter = Converter::new(&from.data_type, &to.data_type, to.conversion_zone);
    let fitting = context.map(|context| Fitting { from: &from.data_type, to: &to.data_type, context });
    let mut builder = ColumnBuilder::new(&to.data_type);
    for row in 0..values.len() {
        let value = cells.get(row);
        let mut push = |converted: &Value<'_>| {
            builder.push(converted);
            is_numbered && number::is_zero(converted)
        };
        let converted = match value {
            Value::Null => Some(push(&null)),
            _ => converter.convert(&value, &mut push).or_else(|| Some(push(&fitting?.fit(&value)?))),
        };
        match converted {
            Some(false) => {}
            Some(true) => return Err(refuse("it held 0, which AUTO_INCREMENT may have replaced".into())),
            None => {
                let (from, to) = (type_text(&from.data_type, None), type_text(&to.data_type, None));
                return Err(refuse(format!("one of its {from} values has no certain equal as {to}")));
            }
        }
    }
    builder.finish().map_err(|error| refuse(error.to_string()))
}

/// `None` where the server's result is uncertain.
pub(super) fn convert_value(
    value: &Value<'_>,
    from: &ColumnType,
    to: &ColumnType,
    zone: Option<TimeZone>,
) -> Option<Value<'static>> {
    Converter::new(from, to, zone).convert(value, |converted| converted.clone().into_owned())
}

/// Whether the conversion goes between instants and what clocks show.
pub(super) fn needs_zone(from: &ColumnType, to: &ColumnType) -> bool {
    matches!(from, ColumnType::Timestamp { .. }) != matches!(to, ColumnType::Timestamp { .. })
}

struct Converter<'a> {
    from: &'a ColumnType,
    to: &'a ColumnType,
    zone: Option<TimeZone>,
    is_identity: bool,
    /// For each of an ENUM's or a SET's labels, its place among the new ones.
    new_places: Vec<Option<usize>>,
    printed: Vec<u8>,
}

impl<'a> Converter<'a> {
    fn new(from: &'a ColumnType, to: &'a ColumnType, zone: Option<TimeZone>) -> Self {
        let new_places = match (from, to) {
            (ColumnType::Enum { labels, .. }, ColumnType::Enum { labels: new, .. })
            | (ColumnType::Set { labels, .. }, ColumnType::Set { labels: new, .. }) => label_places(labels, new),
            _ => Vec::new(),
        };
        Self { from, to, zone, is_identity: widens(from, to), new_places, printed: Vec::new() }
    }

    /// Lends the converted value to `take`, so that text need not be copied.
    fn convert<T>(&mut self, value: &Value<'_>, take: impl FnOnce(&Value<'_>) -> T) -> Option<T> {
        use ColumnType::{
            Binary, Date, DateTime, Decimal, Enum, Identifier, Integer, Json, Set, Text, Time, Timestamp,
        };
        let converted = match (self.from, self.to, value) {
            _ if self.is_identity || matches!(value, Value::Null) => return Some(take(value)),
            (Text { .. } | Binary { .. } | Json, Text { .. } | Binary { .. }, Value::Bytes(bytes))
            | (Text { .. }, Json | Identifier(_), Value::Bytes(bytes)) => return self.recode(bytes, take),
            (
                Integer { .. }
                | Decimal { .. }
                | Date
                | Time { .. }
                | DateTime { .. }
                | Enum { .. }
                | Set { .. }
                | Identifier(_),
                Text { .. },
                _,
            ) => {
                self.printed.clear();
                write_text(&mut self.printed, value, self.from, &TimeZone::UTC).ok()?;
                return assign(&self.printed, Charset::Utf8mb4, self.to, take);
            }
            (
                Text { collation, .. },
                Integer { .. } | Decimal { .. } | Date | Time { .. } | DateTime { .. } | Enum { .. } | Set { .. },
                Value::Bytes(bytes),
            ) => self.read_text(collation.charset().decode_stored(bytes).ok()?.as_bytes())?,
            (Enum { .. }, Enum { .. }, Value::UInt(0)) => Value::UInt(0),
            (Enum { .. }, Enum { .. }, Value::UInt(number)) => Value::UInt(self.new_place(*number as usize - 1)? + 1),
            (Set { .. }, Set { .. }, Value::UInt(bits)) => {
                let members = (0..64).filter(|place| bits >> place & 1 == 1);
                Value::UInt(
                    members
                        .map(|place| Some(1 << self.new_place(place)?))
                        .try_fold(0, |set, bit: Option<u64>| Some(set | bit?))?,
                )
            }
            (Time { .. }, Time { .. }, Value::Int(micros))
            | (Timestamp { .. }, Timestamp { .. }, Value::Int(micros)) => {
                Some(Value::Int(*micros)).filter(|_| self.to.truncate_micros(*micros) == *micros)?
            }
            (
                Date | DateTime { .. } | Timestamp { .. },
                Date | DateTime { .. } | Timestamp { .. },
                Value::Int(stored),
            ) => Value::Int(self.calendar(*stored)?),
            _ => number::convert(value, self.from, self.to)?,
        };
        Some(take(&converted))
    }

    fn new_place(&self, old_place: usize) -> Option<u64> {
        Some((*self.new_places.get(old_place)?)? as u64)
    }

    fn recode<T>(&self, stored: &[u8], take: impl FnOnce(&Value<'_>) -> T) -> Option<T> {
        match (self.from, self.to) {
            // The server pads or replaces bytes that are not text in the wide and the Asian sets.
            (ColumnType::Binary { .. }, ColumnType::Text { collation, .. })
                if !collation.charset().is_stored_as_utf8() =>
            {
                None
            }
            (ColumnType::Binary { .. }, _) => assign(stored, Charset::Binary, self.to, take),
            (ColumnType::Text { collation, .. }, _) if !collation.charset().is_stored_as_utf8() => {
                assign(stored, collation.charset(), self.to, take)
            }
            (ColumnType::Text { collation, .. }, ColumnType::Binary { .. }) => {
                assign(&collation.charset().own_bytes(stored).ok()?, Charset::Binary, self.to, take)
            }
            _ => assign(stored, Charset::Utf8mb4, self.to, take),
        }
    }

    /// Only text that is spelled just as its value prints is beyond doubt.
    fn read_text(&mut self, text: &[u8]) -> Option<Value<'static>> {
        let value = assign(text, Charset::Utf8mb4, self.to, |value| value.clone().into_owned())?;
        self.printed.clear();
        write_text(&mut self.printed, &value, self.to, &TimeZone::UTC).ok()?;
        let is_certain = match value {
            Value::Int(stored) => self.to.date_time(stored).is_none_or(is_certain),
            _ => true,
        };
        (self.printed == text && is_certain).then_some(value)
    }

    fn calendar(&self, stored: i64) -> Option<i64> {
        let time = match self.from {
            ColumnType::Timestamp { .. } if stored == 0 => DateTime::default(),
            ColumnType::Timestamp { .. } => self.zone?.to_local(stored),
            _ => self.from.date_time(stored).filter(|time| is_certain(*time))?,
        };
        match self.to {
            ColumnType::Timestamp { .. } if time == DateTime::default() => Some(0),
            ColumnType::Timestamp { .. } => {
                let instant = self.zone?.to_utc(time).ok()?;
                (TIMESTAMPS.contains(&instant) && self.to.truncate_micros(instant) == instant).then_some(instant)
            }
            ColumnType::Date => (time.micros_of_day == 0).then(|| time.date.encode().into()),
            _ => (self.to.truncate_micros(time.micros_of_day) == time.micros_of_day).then(|| time.encode()),
        }
    }
}

fn assign<T>(bytes: &[u8], charset: Charset, to: &ColumnType, take: impl FnOnce(&Value<'_>) -> T) -> Option<T> {
    coerce(&Literal::String { bytes: bytes.into(), charset }, to, &TimeZone::UTC).ok().as_ref().map(take)
}

/// Whether a partial or impossible date survives depends on `sql_mode`.
fn is_certain(time: DateTime) -> bool {
    let day = time.date.encode();
    (day >= FIRST_CALENDAR_DAY && time.date.year > 0) || (day == ZERO_DATE && time.micros_of_day == 0)
}

/// The server takes the first label that is equal under the collation, so one with a near twin has no certain place.
/// Nor has the empty label, which a SET's text cannot show.
fn label_places(old: &[String], new: &[String]) -> Vec<Option<usize>> {
    let mut places = std::collections::HashMap::new();
    for (place, label) in new.iter().enumerate().filter(|(_, label)| !label.is_empty()) {
        places.entry(label.to_lowercase()).and_modify(|twin| *twin = None).or_insert(Some(place));
    }
    old.iter()
        .map(|label| (*places.get(&label.to_lowercase())?).filter(|place| new.get(*place) == Some(label)))
        .collect()
}
