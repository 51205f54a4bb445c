//! Sets of transaction numbers.

/// The numbers from `first` to `last`, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Interval {
    pub first: u64,
    pub last: u64,
}

/// Intervals in order, of which no two overlap or touch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Intervals(Vec<Interval>);

impl Intervals {
    pub(super) fn as_slice(&self) -> &[Interval] {
        &self.0
    }

    pub(super) fn last(&self) -> Option<u64> {
        self.0.last().map(|interval| interval.last)
    }

    pub(super) fn contains(&self, number: u64) -> bool {
        let index = self.0.partition_point(|interval| interval.last < number);
        self.0.get(index).is_some_and(|interval| interval.first <= number)
    }

    /// Takes constant time for an interval that starts no earlier than the last one.
    pub(super) fn insert(&mut self, new: Interval) {
        if let Some(last) = self.0.last_mut()
            && (last.first..=last.last.saturating_add(1)).contains(&new.first)
        {
            last.last = last.last.max(new.last);
            return;
        }
        let start = self.0.partition_point(|interval| interval.last.saturating_add(1) < new.first);
        let end = self.0.partition_point(|interval| interval.first <= new.last.saturating_add(1));
        let merged = self.0[start..end]
            .iter()
            .fold(new, |all, next| Interval { first: all.first.min(next.first), last: all.last.max(next.last) });
        self.0.splice(start..end, [merged]);
    }

    pub(super) fn union_with(&mut self, other: &Self) {
        let mut all = std::mem::take(&mut self.0);
        all.extend(&other.0);
        all.sort();
        all.into_iter().for_each(|interval| self.insert(interval));
    }

    pub(super) fn difference(&self, other: &Self) -> Self {
        let mut kept = Vec::new();
        for &Interval { first, last } in &self.0 {
            let mut rest = Some(first);
            let holes = &other.0[other.0.partition_point(|hole| hole.last < first)..];
            for hole in holes.iter().take_while(|hole| hole.first <= last) {
                if let Some(first) = rest.filter(|first| *first < hole.first) {
                    kept.push(Interval { first, last: hole.first - 1 });
                }
                rest = hole.last.checked_add(1);
            }
            kept.extend(rest.filter(|first| *first <= last).map(|first| Interval { first, last }));
        }
        Self(kept)
    }
}
