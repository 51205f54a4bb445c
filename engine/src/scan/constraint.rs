//! Turning hints about values into ranges of keys, and into bounds for page statistics.

use std::ops::{Bound, RangeInclusive};

use itertools::Itertools;
use rowback_formats::{ColumnId, Value};
use serde::{Deserialize, Serialize};

use super::Constraint;
use crate::key::{Identity, Key, KeyRange, encode};

/// Past this many combinations of leading values, further key columns are not used.
const MAX_PREFIXES: usize = 10_000;

/// The sorted, disjoint ranges that hold the key of every row that `constraints` allow.
pub(super) fn key_ranges(identity: &Identity, constraints: &[Constraint]) -> Vec<KeyRange> {
    let Identity::Key(columns) = identity else { return vec![KeyRange::default()] };
    let mut prefixes = vec![Vec::new()];
    for column in columns {
        let usable = |c: &&Constraint| {
            c.column == *column && (prefixes.len() == 1 || prefixes.len() * c.ranges.len() <= MAX_PREFIXES)
        };
        let on_column = || constraints.iter().filter(usable);
        if let Some(values) = on_column().find_map(single_values) {
            prefixes =
                prefixes.iter().cartesian_product(values).map(|(prefix, value)| extended(prefix, value)).collect();
            continue;
        }
        let ranges = on_column().map(|constraint| {
            coalesced(
                prefixes
                    .iter()
                    .cartesian_product(&constraint.ranges)
                    .filter_map(|(prefix, range)| bounded(prefix, range)),
            )
        });
        if let Some(ranges) = ranges.reduce(|left, right| intersected(&left, &right)) {
            return ranges;
        }
        break;
    }
    coalesced(prefixes.into_iter().map(|prefix| KeyRange { to: Key::after_prefix(&prefix), from: Key(prefix) }))
}

/// Whether they name whole keys, each of which one row has at most.
pub(super) fn names_keys(identity: &Identity, constraints: &[Constraint]) -> bool {
    let is_named = |column| constraints.iter().any(|it| it.column == column && single_values(it).is_some());
    matches!(identity, Identity::Key(columns) if columns.iter().copied().all(is_named))
}

fn single_values(constraint: &Constraint) -> Option<Vec<&Value<'static>>> {
    let single = |range| match range {
        &(Bound::Included(ref low), Bound::Included(ref high)) if low == high => Some(low),
        _ => None,
    };
    constraint.ranges.iter().map(single).collect()
}

fn extended(prefix: &[u8], value: &Value<'_>) -> Vec<u8> {
    let mut key = prefix.to_vec();
    encode(value, &mut key);
    key
}

fn bounded(prefix: &[u8], (low, high): &(Bound<Value<'_>>, Bound<Value<'_>>)) -> Option<KeyRange> {
    let from = match low {
        Bound::Included(value) => Key(extended(prefix, value)),
        Bound::Excluded(value) => Key::after_prefix(&extended(prefix, value))?,
        Bound::Unbounded => Key(prefix.to_vec()),
    };
    let to = match high {
        Bound::Included(value) => Key::after_prefix(&extended(prefix, value)),
        Bound::Excluded(value) => Some(Key(extended(prefix, value))),
        Bound::Unbounded => Key::after_prefix(prefix),
    };
    Some(KeyRange { from, to })
}

fn coalesced(ranges: impl Iterator<Item = KeyRange>) -> Vec<KeyRange> {
    let sorted = ranges.filter(|range| !range.is_empty()).sorted_by(|left, right| left.from.cmp(&right.from));
    let join = |left: KeyRange, right: KeyRange| match left.ends_after(&right.from.0) {
        true => Ok(KeyRange { from: left.from, to: left.to.zip(right.to).map(|(left, right)| left.max(right)) }),
        false => Err((left, right)),
    };
    sorted.coalesce(join).collect()
}

fn intersected(left: &[KeyRange], right: &[KeyRange]) -> Vec<KeyRange> {
    left.iter().flat_map(|range| within(right, range)).collect()
}

/// The parts of the sorted, disjoint `ranges` that lie in `outer`.
pub(super) fn within(ranges: &[KeyRange], outer: &KeyRange) -> Vec<KeyRange> {
    let first = ranges.partition_point(|range| !range.ends_after(&outer.from.0));
    ranges[first..].iter().take_while(|range| range.overlaps(outer)).map(|range| range.intersection(outer)).collect()
}

/// A constraint on a column that Parquet stores as integers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct IntegerBounds {
    pub column: ColumnId,
    ranges: Vec<RangeInclusive<i128>>,
}

impl IntegerBounds {
    pub(super) fn of(constraint: &Constraint) -> Option<Self> {
        let end = |bound: &Bound<Value<'_>>, unbounded| match bound {
            Bound::Unbounded => Some(unbounded),
            Bound::Included(value) | Bound::Excluded(value) => match value {
                Value::Int(number) => Some(i128::from(*number)),
                Value::UInt(number) => Some(i128::from(*number)),
                Value::Decimal(number) => number.to_i128(),
                _ => None,
            },
        };
        let ranges = constraint.ranges.iter().map(|(low, high)| Some(end(low, i128::MIN)?..=end(high, i128::MAX)?));
        Some(Self { column: constraint.column, ranges: ranges.collect::<Option<_>>()? })
    }

    pub(super) fn overlaps(&self, min: i128, max: i128) -> bool {
        self.ranges.iter().any(|range| *range.start() <= max && min <= *range.end())
    }
}
