//! Seeded choices, and what they may depend on.

use std::ops::RangeInclusive;

use rand::prelude::*;
use rowback_tests::Flavor;

pub(super) struct Dice {
    pub flavor: Flavor,
    /// Whether to keep to values that a dump gives back as they were.
    pub suits_dumps: bool,
    /// Whether tables have several foreign keys and few key values, so that cascades often meet in one row.
    pub weaves_keys: bool,
    random: StdRng,
    names: u32,
}

impl Dice {
    pub(super) fn new(seed: u64, flavor: Flavor) -> Self {
        Self {
            flavor,
            suits_dumps: false,
            weaves_keys: seed % 4 == 3,
            random: StdRng::seed_from_u64(seed << 8 | flavor as u64),
            names: 0,
        }
    }

    pub(super) fn chance(&mut self, percent: u32) -> bool {
        self.random.random_ratio(percent, 100)
    }

    pub(super) fn between(&mut self, range: RangeInclusive<usize>) -> usize {
        self.random.random_range(range)
    }

    pub(super) fn bits(&mut self) -> u64 {
        self.random.random()
    }

    pub(super) fn one_of<T: Copy, const N: usize>(&mut self, choices: [T; N]) -> T {
        choices[self.random.random_range(0..N)]
    }

    pub(super) fn any<T>(&mut self, choices: impl IntoIterator<Item = T>) -> Option<T> {
        choices.into_iter().choose(&mut self.random)
    }

    /// `text`, or nothing.
    pub(super) fn maybe<'a>(&mut self, percent: u32, text: &'a str) -> &'a str {
        if self.chance(percent) { text } else { "" }
    }

    /// Some results of `make`, with commas between.
    pub(super) fn list(&mut self, count: RangeInclusive<usize>, mut make: impl FnMut(&mut Self) -> String) -> String {
        (0..self.between(count)).map(|_| make(self)).collect::<Vec<_>>().join(", ")
    }

    pub(super) fn new_name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    pub(super) fn is_mariadb(&self) -> bool {
        self.flavor == Flavor::Mariadb
    }
}
