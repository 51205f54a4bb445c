//! Tables with no key, in which a row is known only by its values and by how many copies it has.

use std::collections::{HashMap, HashSet};

use super::chain::{Change, Resolver, Row};
use super::scope::Moment;
use crate::OnConflict;

/// What later statements have done to the rows that the undone ones made.
#[derive(Default)]
pub(super) struct Spent {
    /// By the undone change that made a row, the later one that took it.
    rows: HashMap<Moment, Moment>,
    /// The later changes that made a row, and the undone ones that took one.
    later_makers: HashSet<Moment>,
    undone_takers: HashSet<Moment>,
}

impl Spent {
    /// From the changes of one row's copies. A later change is taken to have met the newest.
    pub(super) fn note(&mut self, changes: &[Change], made_later: impl Iterator<Item = Moment>) {
        let mut made = Vec::new();
        for change in changes.iter().filter(|change| change.old.is_none() || change.new.is_none()) {
            match (change.is_undone, change.new) {
                (true, Some(_)) => made.push(change.moment),
                (true, None) => {
                    self.undone_takers.insert(change.moment);
                    made.pop();
                }
                (false, None) => self.rows.extend(made.pop().map(|maker| (maker, change.moment))),
                (false, Some(_)) => {}
            }
        }
        self.later_makers.extend(made_later);
    }
}

impl Resolver<'_> {
    /// How many copies there are to be, of which there are so many now.
    pub(super) fn resolve_copies(&mut self, row: Row, changes: &[Change], now: u64, spent: &Spent) -> u64 {
        let added = |change: &Change| i64::from(change.new.is_some()) - i64::from(change.old.is_some());
        let is_as_before = changes.iter().map(added).sum::<i64>() == 0;
        let mut wanted = now.cast_signed();
        for change in changes.iter().filter(|change| change.is_undone) {
            let Some(&taker) = spent.rows.get(&change.moment) else {
                wanted -= added(change);
                continue;
            };
            // An undo that was applied has deleted the new row too, but never updates one.
            let is_updated = spent.later_makers.contains(&taker);
            let is_conflict = match change.new {
                Some(_) => is_updated && !spent.undone_takers.contains(&change.moment),
                None => !is_as_before,
            };
            if is_conflict {
                let later = Change { moment: taker, old: Some(row), new: is_updated.then_some(row), is_undone: false };
                self.note_row([change.old, change.new, None], &later);
                wanted += i64::from(change.new.is_none() && self.on_conflict == OnConflict::Overwrite);
            }
        }
        if is_as_before { now } else { wanted.max(0).cast_unsigned() }
    }
}
