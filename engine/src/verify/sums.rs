//! Every checksum that some rows have in a window.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

use rowback_formats::checksum::Checksum;

use crate::Stamp;

#[derive(Clone, Default)]
pub(super) struct Sums {
    /// At the window's start.
    first: Checksum,
    /// What each later commit adds, and what it takes away.
    steps: BTreeMap<Stamp, [Checksum; 2]>,
}

impl Sums {
    /// Counts one version of a row.
    #[inline]
    pub(super) fn add(&mut self, window: &RangeInclusive<Stamp>, life: &Range<Stamp>, crc: u32) {
        if life.start > *window.end() || life.end <= *window.start() {
            return;
        }
        match life.start <= *window.start() {
            true => self.first.add(crc),
            false => self.steps.entry(life.start).or_default()[0].add(crc),
        }
        if life.end <= *window.end() {
            self.steps.entry(life.end).or_default()[1].add(crc);
        }
    }

    pub(super) fn includes(&self, checksum: Checksum) -> bool {
        self.all().any(|own| own == checksum)
    }

    pub(super) fn last(&self) -> Checksum {
        self.all().last().unwrap_or_default()
    }

    fn all(&self) -> impl Iterator<Item = Checksum> {
        let later = self.steps.values().scan(self.first, |total, [added, taken]| {
            *total = Checksum { rows: total.rows + added.rows - taken.rows, sum: total.sum + added.sum - taken.sum };
            Some(*total)
        });
        [self.first].into_iter().chain(later)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_states_after_whole_commits_of_the_window_are_included() {
        let (mut sums, window) = (Sums::default(), Stamp(10)..=Stamp(20));
        // One commit changes two rows. The others are before and after the window.
        for (from, to, crc) in
            [(0, 10, 1), (10, 15, 2), (15, 21, 4), (0, 15, 8), (15, u64::MAX, 16), (21, u64::MAX, 32)]
        {
            sums.add(&window, &(Stamp(from)..Stamp(to)), crc);
        }
        let included = (0..64).filter(|sum| (0..4).any(|rows| sums.includes(Checksum { rows, sum: *sum })));
        assert_eq!(Vec::from_iter(included), [2 + 8, 4 + 16]);
    }
}
