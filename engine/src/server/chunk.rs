//! Ranges of a table's key that mean the same to a server and to the archive.

use std::cmp::Ordering;
use std::ops::Bound;

use itertools::Itertools;
use rowback_formats::ddl::quote_identifier;
use rowback_formats::text::write_literal;
use rowback_formats::{Collator, Column, ColumnType, Sizing, TimeZone, Value};

use crate::Result;
use crate::error::Doing;
use crate::key::{Key, KeyRange, decode, encode};

/// Values of a key's first columns.
pub(crate) type Prefix = Vec<Value<'static>>;

/// The leading columns of a key by which a table can be cut. With none, it is one chunk.
#[derive(Default)]
pub(crate) struct KeyOrder {
    parts: Vec<Part>,
    /// Whether the server's order may be another than that of the archive's keys.
    pub is_loose: bool,
}

struct Part {
    sql: String,
    data_type: ColumnType,
    collator: Option<Collator>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Chunk {
    pub from: Option<Prefix>,
    pub to: Bound<Prefix>,
}

impl Chunk {
    pub(crate) const WHOLE: Self = Self { from: None, to: Bound::Unbounded };

    /// All keys, cut at each of the ascending bounds.
    pub(crate) fn between(bounds: Vec<Prefix>) -> Vec<Self> {
        let edges = [None].into_iter().chain(bounds.into_iter().map(Some)).chain([None]);
        edges
            .tuple_windows()
            .map(|(from, to)| Self { from, to: to.map_or(Bound::Unbounded, Bound::Excluded) })
            .collect()
    }

    /// Its keys in the archive, under an order that is not loose.
    pub(crate) fn keys(&self) -> KeyRange {
        let encoded = |prefix: &Prefix| {
            let mut key = Vec::new();
            prefix.iter().for_each(|value| encode(value, &mut key));
            key
        };
        let to = match &self.to {
            Bound::Included(prefix) => Key::after_prefix(&encoded(prefix)),
            Bound::Excluded(prefix) => Some(Key(encoded(prefix))),
            Bound::Unbounded => None,
        };
        KeyRange { from: Key(self.from.as_ref().map(encoded).unwrap_or_default()), to }
    }
}

impl KeyOrder {
    /// As the server's index has them. Text is in the order of its collation, and partial dates among their neighbours.
    pub(crate) fn of_index(key: &[&Column]) -> Self {
        use ColumnType::{Binary, Date, DateTime, Decimal, Integer, Text, Timestamp};
        let is_certain =
            |it: &&&Column| matches!(it.data_type, Integer { .. } | Decimal { .. } | Binary { .. } | Timestamp { .. });
        let parts = key.iter().take_while(is_certain).map(|column| Part::of(column)).collect_vec();
        let Some(first) = key.first().filter(|_| parts.is_empty()) else { return Self { parts, is_loose: false } };
        let collator = match first.known_type() {
            Text { collation, .. } if collation.charset().is_stored_as_utf8() => Collator::new(&collation).map(Some),
            Date | DateTime { .. } => Some(None),
            _ => None,
        };
        collator.map_or_else(Self::default, |collator| Self {
            parts: vec![Part { collator, ..Part::of(first) }],
            is_loose: true,
        })
    }

    /// As the archive has them, even if the server must then look at every row.
    pub(crate) fn of_archive(key: &[&Column]) -> Self {
        let Some((column, ColumnType::Text { collation, .. })) = key.first().map(|it| (it, &it.data_type)) else {
            return Some(Self::of_index(key)).filter(|order| !order.is_loose).unwrap_or_default();
        };
        let name = quote_identifier(&column.name);
        let stored =
            if collation.charset().is_stored_as_utf8() { format!("CONVERT({name} USING utf8mb4)") } else { name };
        let (sql, data_type) = (format!("CAST({stored} AS BINARY)"), ColumnType::Binary { sizing: Sizing::Large(4) });
        Self { parts: vec![Part { sql, data_type, collator: None }], is_loose: false }
    }

    /// How many of the key's columns it takes.
    pub(crate) fn width(&self) -> usize {
        self.parts.len()
    }

    /// As many whole values as the key starts with, if any.
    pub(crate) fn prefix_of(&self, key: &Key) -> Option<Prefix> {
        Some(decode(&key.0, self.parts.iter().map(|part| &part.data_type))).filter(|prefix| !prefix.is_empty())
    }

    /// Where a row's key stands to a prefix, by the columns that this has.
    pub(crate) fn compare<'v>(&self, key_value: impl Fn(usize) -> Value<'v>, prefix: &Prefix) -> Ordering {
        let each = self.parts.iter().zip(prefix).enumerate();
        let mut orders = each.map(|(place, (part, bound))| part.compare(&key_value(place), bound));
        orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    }

    /// In order, with no two that are equal.
    pub(crate) fn sorted(&self, prefixes: impl IntoIterator<Item = Prefix>) -> Vec<Prefix> {
        let order = |left: &Prefix, right: &Prefix| {
            let shared = right[..right.len().min(left.len())].to_vec();
            self.compare(|place| left[place].borrowed(), &shared).then(left.len().cmp(&right.len()))
        };
        prefixes.into_iter().sorted_by(order).dedup_by(|left, right| order(left, right).is_eq()).collect()
    }

    /// Which of the ascending chunks holds a row, if any.
    pub(crate) fn locate<'v>(&self, chunks: &[Chunk], key_value: impl Fn(usize) -> Value<'v>) -> Option<usize> {
        let has_begun = |chunk: &Chunk| chunk.from.as_ref().is_none_or(|from| self.compare(&key_value, from).is_ge());
        let place = chunks.partition_point(has_begun).checked_sub(1)?;
        let is_inside = match &chunks[place].to {
            Bound::Included(to) => self.compare(&key_value, to).is_le(),
            Bound::Excluded(to) => self.compare(&key_value, to).is_lt(),
            Bound::Unbounded => true,
        };
        is_inside.then_some(place)
    }

    /// For a session in UTC.
    pub(crate) fn condition(&self, chunk: &Chunk) -> Result<String> {
        let from = chunk.from.as_ref().map(|from| self.test(from, ">", ">="));
        let to = match &chunk.to {
            Bound::Included(to) => Some(self.test(to, "<", "<=")),
            Bound::Excluded(to) => Some(self.test(to, "<", "<")),
            Bound::Unbounded => None,
        };
        from.into_iter().chain(to).pad_using(1, |_| Ok("TRUE".into())).process_results(|mut tests| tests.join(" AND "))
    }

    /// Servers use no index for a comparison of rows.
    fn test(&self, prefix: &Prefix, strict: &str, last: &str) -> Result<String> {
        let mut test = String::new();
        for (Part { sql, data_type, .. }, value) in self.parts.iter().zip(prefix).rev() {
            let mut literal = Vec::new();
            write_literal(&mut literal, value, data_type, &TimeZone::UTC).doing(|| "writing a key")?;
            let literal = String::from_utf8_lossy(&literal);
            test = match test.is_empty() {
                true => format!("{sql} {last} {literal}"),
                false => format!("({sql} {strict} {literal} OR {sql} = {literal} AND {test})"),
            };
        }
        Ok(test)
    }
}

impl Part {
    fn of(column: &Column) -> Self {
        Self { sql: quote_identifier(&column.name), data_type: column.data_type.clone(), collator: None }
    }

    fn compare(&self, left: &Value<'_>, right: &Value<'_>) -> Ordering {
        match (left, right) {
            (Value::Int(left), Value::Int(right)) => left.cmp(right),
            (Value::UInt(left), Value::UInt(right)) => left.cmp(right),
            (Value::Decimal(left), Value::Decimal(right)) => left.cmp(right),
            (Value::Bytes(left), Value::Bytes(right)) => match self.collator {
                Some(collator) => collator.compare(&String::from_utf8_lossy(left), &String::from_utf8_lossy(right)),
                None => left.cmp(right),
            },
            _ => Ordering::Equal,
        }
    }
}
