//! Sets of GTIDs, and their text.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::intervals::{Interval, Intervals};
use super::{Gtid, GtidOrigin, GtidTag, ParseGtidError};
use crate::position::parse_digits;

/// A set of transactions.
///
/// MariaDB's are told apart by domain and number alone, and its `0-1-7` stands for 1 to 7 in domain 0. The sets
/// that MariaDB has no way to write are written with MySQL's intervals: `0-1:3-5:7`.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct GtidSet {
    /// By [`sequence_of`] their origin. None is empty.
    sequences: BTreeMap<GtidOrigin, Sequence>,
}

#[derive(Clone, PartialEq, Eq)]
struct Sequence {
    /// Of the highest number ever added.
    origin: GtidOrigin,
    numbers: Intervals,
}

/// One value for all the origins that draw on the same numbers.
fn sequence_of(origin: GtidOrigin) -> GtidOrigin {
    match origin {
        GtidOrigin::MySql { .. } => origin,
        GtidOrigin::MariaDb { domain, .. } => GtidOrigin::MariaDb { domain, server: 0 },
    }
}

impl GtidSet {
    /// Everything up to and including these, which is what a MariaDB position or GTID list means.
    pub fn up_to(gtids: impl IntoIterator<Item = Gtid>) -> Self {
        Self::from_ranges(gtids.into_iter().map(|gtid| (gtid.origin, 1..=gtid.number)).collect())
    }

    pub(crate) fn from_ranges(mut ranges: Vec<(GtidOrigin, RangeInclusive<u64>)>) -> Self {
        ranges.sort_by_key(|(_, range)| *range.start());
        let mut set = Self::default();
        for (origin, range) in ranges.into_iter().filter(|(_, range)| !range.is_empty()) {
            set.numbers_for(origin, Some(*range.end())).insert(Interval { first: *range.start(), last: *range.end() });
        }
        set
    }

    /// Where to add numbers of `origin` that go up to `last`.
    fn numbers_for(&mut self, origin: GtidOrigin, last: Option<u64>) -> &mut Intervals {
        let sequence =
            self.sequences.entry(sequence_of(origin)).or_insert(Sequence { origin, numbers: Intervals::default() });
        if last > sequence.numbers.last() {
            sequence.origin = origin;
        }
        &mut sequence.numbers
    }

    /// Takes constant time for the next GTID of an origin.
    pub fn insert(&mut self, Gtid { origin, number }: Gtid) {
        self.numbers_for(origin, Some(number)).insert(Interval { first: number, last: number });
    }

    /// Fills the holes in MariaDB's domains. Its numbers can jump, and its positions stand for all that is below them.
    pub fn fill_domains(&mut self) {
        for Sequence { origin, numbers } in self.sequences.values_mut() {
            if let (GtidOrigin::MariaDb { .. }, Some(last @ 1..)) = (origin, numbers.last()) {
                numbers.insert(Interval { first: 1, last });
            }
        }
    }

    /// What a person means who picks transactions by this set: MariaDB's `0-1-7` is then just the seventh.
    pub fn as_picked(&self) -> Self {
        let is_position =
            |last: &Gtid| matches!(last.origin, GtidOrigin::MariaDb { .. }) && Self::up_to([*last]).is_subset(self);
        let positions = Vec::from_iter(self.lasts().filter(is_position));
        let mut picked = self.difference(&Self::up_to(positions.clone()));
        positions.into_iter().for_each(|last| picked.insert(last));
        picked
    }

    pub fn contains(&self, gtid: &Gtid) -> bool {
        self.sequences.get(&sequence_of(gtid.origin)).is_some_and(|sequence| sequence.numbers.contains(gtid.number))
    }

    pub fn union_with(&mut self, other: &Self) {
        for Sequence { origin, numbers } in other.sequences.values() {
            self.numbers_for(*origin, numbers.last()).union_with(numbers);
        }
    }

    /// The members that `other` lacks.
    pub fn difference(&self, other: &Self) -> Self {
        let remainders = self.sequences.iter().filter_map(|(key, sequence)| {
            let numbers = match other.sequences.get(key) {
                Some(removed) => sequence.numbers.difference(&removed.numbers),
                None => sequence.numbers.clone(),
            };
            numbers.last().map(|_| (*key, Sequence { origin: sequence.origin, numbers }))
        });
        Self { sequences: remainders.collect() }
    }

    pub fn intersection(&self, other: &Self) -> Self {
        self.difference(&self.difference(other))
    }

    /// The highest member of each origin, or of each of MariaDB's domains.
    pub fn lasts(&self) -> impl Iterator<Item = Gtid> {
        self.sequences
            .values()
            .filter_map(|sequence| Some(Gtid { origin: sequence.origin, number: sequence.numbers.last()? }))
    }

    pub fn is_subset(&self, other: &Self) -> bool {
        self.difference(other).is_empty()
    }

    pub fn intersects(&self, other: &Self) -> bool {
        self.difference(other) != *self
    }

    /// Whether `other` has a member that this set passes over: one that it lacks, after its first of that origin.
    pub fn skips_any_of(&self, other: &Self) -> bool {
        other.difference(self).sequences.iter().any(|(key, lacking)| {
            let first = self.sequences.get(key).and_then(|own| own.numbers.as_slice().first());
            first.is_some_and(|interval| lacking.numbers.last() > Some(interval.first))
        })
    }

    pub fn is_empty(&self) -> bool {
        self.sequences.is_empty()
    }

    /// Whether both sets hold transactions of one MySQL server, under any tags, or of one MariaDB domain.
    pub fn shares_origin(&self, other: &Self) -> bool {
        let untagged = |origin: &GtidOrigin| match *origin {
            GtidOrigin::MySql { server, .. } => GtidOrigin::MySql { server, tag: GtidTag::default() },
            domain => domain,
        };
        self.sequences.keys().map(untagged).any(|origin| {
            other.sequences.range(origin..).next().is_some_and(|(candidate, _)| untagged(candidate) == origin)
        })
    }

    /// The member of a set that has just one.
    pub fn only(&self) -> Option<Gtid> {
        let first = self.sequences.values().next()?.numbers.as_slice().first()?.first;
        self.last().filter(|last| last.number == first)
    }

    /// The highest member of a set that has just one origin.
    pub fn last(&self) -> Option<Gtid> {
        self.lasts().next().filter(|_| self.sequences.len() == 1)
    }
}

impl fmt::Display for GtidSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut previous = None;
        for Sequence { origin, numbers } in self.sequences.values() {
            match (previous.replace(*origin), origin) {
                (None, _) => write!(f, "{origin}")?,
                (Some(GtidOrigin::MySql { server: same, .. }), GtidOrigin::MySql { server, tag })
                    if same == *server =>
                {
                    write!(f, ":{}", tag.as_str())?;
                }
                _ => write!(f, ",{origin}")?,
            }
            if let (GtidOrigin::MariaDb { .. }, [Interval { first: 1, last }]) = (origin, numbers.as_slice()) {
                write!(f, "-{last}")?;
                continue;
            }
            for Interval { first, last } in numbers.as_slice() {
                if first == last { write!(f, ":{first}")? } else { write!(f, ":{first}-{last}")? }
            }
        }
        Ok(())
    }
}

impl fmt::Debug for GtidSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "GtidSet({self})")
    }
}

impl FromStr for GtidSet {
    type Err = ParseGtidError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut ranges = Vec::new();
        for part in text.split(',').map(str::trim).filter(|part| !part.is_empty()) {
            parse_part(part, &mut ranges).ok_or_else(|| ParseGtidError::new(part, "GTID set"))?;
        }
        Ok(Self::from_ranges(ranges))
    }
}

/// Reads what stands between two commas.
fn parse_part(part: &str, ranges: &mut Vec<(GtidOrigin, RangeInclusive<u64>)>) -> Option<()> {
    let Some((origin, items)) = part.split_once(':') else {
        let gtid = Gtid::parse(part)?;
        ranges.push((gtid.origin, 1..=gtid.number));
        return Some(());
    };
    let mut origin = GtidOrigin::parse(origin.trim())?;
    let mut ends_in_numbers = false;
    for item in items.split(':').map(str::trim) {
        ends_in_numbers = item.chars().next()?.is_ascii_digit();
        if ends_in_numbers {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            let range = parse_digits(first.trim())?..=parse_digits(last.trim())?;
            ranges.push((origin, Some(range).filter(|range| *range.start() > 0 && !range.is_empty())?));
        } else if let GtidOrigin::MySql { tag, .. } = &mut origin {
            *tag = GtidTag::new(item.as_bytes())?;
        } else {
            return None;
        }
    }
    ends_in_numbers.then_some(())
}

impl Serialize for GtidSet {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for GtidSet {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        String::deserialize(input)?.parse().map_err(serde::de::Error::custom)
    }
}
