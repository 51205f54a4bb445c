//! Which rows some of a table's RANGE or LIST partitions hold.

use std::ops::Range;

use arrow::array::{ArrayRef, BooleanArray};
use arrow::datatypes::i256;

use super::DdlError;
use super::parse::{Bound, read_bounds, read_scheme};
use crate::literal::coerce;
use crate::schema::same_name;
use crate::temporal::{DateTime, FIRST_CALENDAR_DAY, MICROS_PER_DAY, MICROS_PER_SECOND};
use crate::{Cells, Collator, Column, ColumnType, Literal, Partition, Partitioning, TableDef, TimeZone, Value};

/// A test of rows, by the values of [`Self::columns`].
#[derive(Clone, Debug, PartialEq)]
pub struct PartitionRows {
    key: PartitionKey,
    region: Region,
}

/// What the table is partitioned by.
#[derive(Clone, Debug, Default, PartialEq)]
struct PartitionKey {
    columns: Vec<Column>,
    function: Option<DateFunction>,
    is_range: bool,
}

/// Each list is sorted.
#[derive(Clone, Debug, PartialEq)]
enum Region {
    Within(Vec<Range<Place>>),
    Among(Vec<Place>),
    NotAmong(Vec<Place>),
}

/// A row's or a bound's values, in a form that compares as they do.
type Place = Vec<Part>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Null,
    Number(i128),
    Bytes(Vec<u8>),
    Max,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum DateFunction {
    Year,
    Month,
    ToDays,
    ToSeconds,
    UnixTimestamp,
}

pub(super) const DATE_FUNCTIONS: [(&str, DateFunction); 5] = [
    ("YEAR", DateFunction::Year),
    ("MONTH", DateFunction::Month),
    ("TO_DAYS", DateFunction::ToDays),
    ("TO_SECONDS", DateFunction::ToSeconds),
    ("UNIX_TIMESTAMP", DateFunction::UnixTimestamp),
];

impl PartitionRows {
    pub fn all() -> Self {
        Self { key: PartitionKey::default(), region: Region::NotAmong(Vec::new()) }
    }

    /// `None` where the definition does not tell, as for HASH and KEY.
    pub(super) fn of(def: &TableDef, names: &[String]) -> Option<Self> {
        let partitioning = def.partitioning.as_ref()?;
        let partitions = &partitioning.partitions;
        let is_chosen = |partition: &&Partition| names.iter().any(|name| same_name(name, &partition.name));
        // Any other name is a subpartition's.
        names.iter().all(|name| partitioning.partition(name).is_some()).then_some(())?;
        if partitions.iter().all(|partition| is_chosen(&partition)) {
            return Some(Self::all());
        }
        let key = PartitionKey::of(def, partitioning)?;
        let region = if key.is_range {
            let ends = key.places(partitions)?;
            let starts = std::iter::once(Vec::new()).chain(ends.clone());
            let ranges = starts.zip(ends).zip(partitions).filter(|(_, partition)| is_chosen(partition));
            Region::Within(ranges.map(|((start, end), _)| start..end).collect())
        } else if partitions.iter().filter(is_chosen).any(Partition::is_default) {
            Region::NotAmong(key.places(partitions.iter().filter(|partition| !is_chosen(partition)))?)
        } else {
            Region::Among(key.places(partitions.iter().filter(is_chosen))?)
        };
        Some(Self { key, region })
    }

    /// The rows that none of a table's lists has room for.
    pub(super) fn unlisted(def: &TableDef) -> Option<Self> {
        let partitioning = def.partitioning.as_ref()?;
        let key = PartitionKey::of(def, partitioning)?;
        Some(Self { region: Region::NotAmong(key.places(&partitioning.partitions)?), key })
    }

    pub fn columns(&self) -> &[Column] {
        &self.key.columns
    }

    /// `values` has an array for each of [`Self::columns`]. Fails at a value whose place depends on the server.
    pub fn test(&self, values: &[ArrayRef], rows: usize) -> Result<BooleanArray, DdlError> {
        let cells: Vec<_> = values.iter().map(|array| Cells::new(array)).collect();
        let mut place = Place::new();
        let test = |row| {
            place.clear();
            for (column, cells) in self.key.columns.iter().zip(&cells) {
                let part = cells.as_ref().and_then(|cells| self.key.part_of_row(&cells.get(row), &column.data_type));
                place.push(part.ok_or_else(|| DdlError::Conversion {
                    column: column.name.clone(),
                    cause: "one of its values has no certain partition".into(),
                })?);
            }
            Ok(match &self.region {
                Region::Within(ranges) => {
                    let next = ranges.partition_point(|range| range.end <= place);
                    ranges.get(next).is_some_and(|range| range.contains(&place))
                }
                Region::Among(places) => places.binary_search(&place).is_ok(),
                Region::NotAmong(places) => places.binary_search(&place).is_err(),
            })
        };
        (0..rows).map(test).collect::<Result<Vec<_>, _>>().map(BooleanArray::from)
    }
}

impl PartitionKey {
    fn of(def: &TableDef, partitioning: &Partitioning) -> Option<Self> {
        let scheme = read_scheme(&partitioning.scheme)?;
        let columns = scheme.columns.iter().map(|name| def.column_named(name).cloned()).collect::<Option<_>>()?;
        Some(Self { columns, function: scheme.function, is_range: scheme.is_range })
    }

    /// The partitions' bounds or values, sorted. Ranges are listed in that order.
    fn places<'a>(&self, partitions: impl IntoIterator<Item = &'a Partition>) -> Option<Vec<Place>> {
        let mut places = Vec::new();
        for partition in partitions {
            for bound in read_bounds(partition.values.as_deref()?, self.columns.len())? {
                places.push(self.place_of_bound(&bound)?);
            }
        }
        places.sort();
        Some(places)
    }

    fn place_of_bound(&self, bound: &Bound) -> Option<Place> {
        use ColumnType::{Bit, Integer, Year};
        let part = |(literal, column): (&Option<Literal<'_>>, &Column)| match (literal, &column.data_type) {
            (None, _) => Some(Part::Max),
            (Some(Literal::Null), _) => Some(Part::Null),
            // A bound may lie outside its column's range.
            (Some(Literal::Number(digits)), data_type)
                if self.function.is_some() || matches!(data_type, Integer { .. } | Year | Bit { .. }) =>
            {
                digits.parse().ok().map(Part::Number)
            }
            (Some(_), Year) => None,
            (Some(_), _) if self.function.is_some() => None,
            (Some(literal), data_type) => part_of_value(&coerce(literal, data_type, &TimeZone::UTC).ok()?, data_type),
        };
        bound.iter().zip(&self.columns).map(part).collect()
    }

    fn part_of_row(&self, value: &Value<'_>, data_type: &ColumnType) -> Option<Part> {
        let (Some(function), Value::Int(stored)) = (self.function, value) else {
            return part_of_value(value, data_type);
        };
        let number = match (function, data_type) {
            (DateFunction::UnixTimestamp, ColumnType::Timestamp { .. }) => Some((stored / MICROS_PER_SECOND).into()),
            _ => match data_type.date_time(*stored)? {
                // Its functions are 0 or NULL, and the first range has both.
                zero if zero == DateTime::default() && self.is_range => return Some(Part::Null),
                time => function.of_date(time),
            },
        };
        number.map(Part::Number)
    }
}

fn part_of_value(value: &Value<'_>, data_type: &ColumnType) -> Option<Part> {
    Some(match (value, data_type) {
        (Value::Null, _) => Part::Null,
        (Value::Int(stored), ColumnType::Date | ColumnType::DateTime { .. }) => {
            let DateTime { date, micros_of_day } = data_type.date_time(*stored)?;
            let day = i64::from(date.year) << 9 | i64::from(date.month) << 5 | i64::from(date.day);
            Part::Number((day * MICROS_PER_DAY + micros_of_day).into())
        }
        (Value::Int(number), ColumnType::Integer { .. } | ColumnType::Time { .. }) => Part::Number((*number).into()),
        (Value::UInt(number), _) => Part::Number((*number).into()),
        (Value::Decimal(number), ColumnType::Decimal { scale: 0, .. }) => Part::Number(i256::to_i128(*number)?),
        (Value::Bytes(bytes), ColumnType::Binary { .. }) => Part::Bytes(bytes.to_vec()),
        (Value::Bytes(bytes), ColumnType::Text { collation, .. }) => {
            let mut key = Vec::new();
            Collator::new(collation)?.write_sort_key(&collation.charset().decode_stored(bytes).ok()?, &mut key);
            Part::Bytes(key)
        }
        _ => return None,
    })
}

impl DateFunction {
    /// `None` where it needs the session's zone, and that is not known.
    pub(super) fn of_literal(self, literal: &Literal<'_>, zone: Option<TimeZone>) -> Option<i128> {
        let Value::Int(stored) = coerce(literal, &ColumnType::DateTime { precision: 6 }, &TimeZone::UTC).ok()? else {
            return None;
        };
        match self {
            Self::UnixTimestamp => {
                let seconds = zone?.to_utc(DateTime::decode(stored)).ok()? / MICROS_PER_SECOND;
                (0..1 << 31).contains(&seconds).then_some(seconds.into())
            }
            _ => self.of_date(DateTime::decode(stored)),
        }
    }

    /// `None` for a date that no calendar has.
    fn of_date(self, time: DateTime) -> Option<i128> {
        let days = i128::from(time.date.encode() - FIRST_CALENDAR_DAY);
        (days >= 0 && time.date.year > 0).then_some(())?;
        match self {
            Self::Year => Some(time.date.year.into()),
            Self::Month => Some(time.date.month.into()),
            Self::ToDays => Some(days),
            Self::ToSeconds => Some(days * 86_400 + i128::from(time.micros_of_day / MICROS_PER_SECOND)),
            Self::UnixTimestamp => None,
        }
    }
}
