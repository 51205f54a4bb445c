//! Finding the rows that a transaction logged and then took back.
//!
//! A server that has written to a non-transactional table may log a rollback, in place of dropping what it undoes.
//! The rows before it are all undone: those of non-transactional tables are logged at once, as a transaction of
//! their own. A statement logged as text may have done either, so it is not for this module to drop.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use super::Event;
use crate::{Collation, Collator};

/// Follows one transaction. Its events are counted from 0.
#[derive(Default)]
pub(super) struct Rollbacks {
    event_count: u64,
    savepoints: Option<HashMap<Vec<u8>, Savepoint>>,
    /// The count after the last rows of a statement that opened several tables, as one with a trigger does.
    last_nested: Option<u64>,
    undone: VecDeque<Range<u64>>,
    is_uncertain: bool,
}

/// Where a name was first set, and where last.
struct Savepoint {
    first: u64,
    last: u64,
}

/// Sifts the events of a transaction, as they come in order.
#[derive(Default)]
pub(super) struct Sieve {
    event_count: u64,
    /// In order.
    undone: VecDeque<Range<u64>>,
}

impl Rollbacks {
    #[inline]
    pub(super) fn count_event(&mut self, may_be_nested: bool) {
        self.event_count += 1;
        if may_be_nested {
            self.last_nested = Some(self.event_count);
        }
    }

    pub(super) fn set_savepoint(&mut self, name: &[u8]) {
        let here = self.event_count;
        let savepoint = self.savepoints.get_or_insert_default().entry(key_of(name));
        savepoint.or_insert(Savepoint { first: here, last: here }).last = here;
    }

    pub(super) fn roll_back_to(&mut self, name: &[u8]) {
        // A trigger's savepoint hides one of the same name only until the trigger ends, which is not logged.
        let may_be_of_trigger =
            |savepoint: &Savepoint| savepoint.first < savepoint.last && self.last_nested >= Some(savepoint.last);
        match self.savepoints.as_ref().and_then(|savepoints| savepoints.get(&key_of(name))) {
            Some(savepoint) if !may_be_of_trigger(savepoint) => self.undo_from(savepoint.last),
            _ => self.is_uncertain = true,
        }
    }

    pub(super) fn roll_back(&mut self) {
        self.is_uncertain = false;
        self.undo_from(0);
    }

    /// Whether the log does not tell which rows stayed.
    pub(super) fn is_uncertain(&self) -> bool {
        self.is_uncertain
    }

    #[inline]
    pub(super) fn sieve(&mut self) -> Sieve {
        Sieve { event_count: 0, undone: std::mem::take(&mut self.undone) }
    }

    fn undo_from(&mut self, mut start: u64) {
        while let Some(earlier) = self.undone.pop_back_if(|earlier| earlier.end >= start) {
            start = start.min(earlier.start);
        }
        self.undone.push_back(start..self.event_count);
    }
}

impl Sieve {
    #[inline]
    pub(super) fn keeps(&mut self, event: &Event) -> bool {
        let number = self.event_count;
        self.event_count += 1;
        while self.undone.pop_front_if(|undone| undone.end <= number).is_some() {}
        let is_undone = self.undone.front().is_some_and(|undone| undone.start <= number);
        !(is_undone && matches!(event, Event::Rows(_) | Event::RowsQuery(_)))
    }
}

/// The quotes depend on the session. Names ignore case and accents, but not trailing spaces.
fn key_of(name: &[u8]) -> Vec<u8> {
    let name = String::from_utf8_lossy(name);
    let unquote = |quote| Some(name.strip_prefix(quote)?.strip_suffix(quote)?.replace(&[quote; 2].concat(), quote));
    let name = unquote("`").or_else(|| unquote("\"")).unwrap_or_else(|| name.to_string()) + ".";
    let mut key = Vec::new();
    match Collation::named("utf8mb4_general_ci").as_ref().and_then(Collator::new) {
        Some(collator) => collator.write_sort_key(&name, &mut key),
        None => key = name.into_bytes(),
    }
    key
}
