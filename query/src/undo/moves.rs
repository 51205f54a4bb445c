//! Rows whose keys a statement changed, and that have been changed again under their new keys.

use std::collections::{BTreeMap, HashMap, HashSet};

use itertools::Itertools;

use super::chain::{Change, Resolver, Row, Wish};
use super::scope::Moment;
use crate::OnConflict;

/// Whether a statement that is undone brought a row to this key, or took one from it.
pub(super) fn may_move(changes: &[Change]) -> bool {
    changes.iter().any(|change| change.is_undone && (change.old.is_none() || change.new.is_none()))
}

impl Resolver<'_> {
    /// From the changes of each key, what each is to hold. A row is followed from one key to the next, so that it takes
    /// its later changes back with it.
    pub(super) fn resolve_moves(&mut self, keys: &[Vec<Change>]) -> Vec<Wish> {
        let ends =
            |changes: &Vec<Change>| (changes.first().and_then(|it| it.old), changes.last().and_then(|it| it.new));
        if keys.iter().map(ends).all(|(before, latest)| self.versions.are_alike(before, latest)) {
            return Vec::new();
        }
        let (versions, lineages) = (self.versions, lineages(keys));
        let key_of = |row: Row| {
            versions.layout.identifying().iter().map(|position| versions.literal(row, *position)).collect_vec()
        };
        let mut slots = BTreeMap::<_, Wish>::new();
        let mut wishes = Vec::new();
        for lineage in &lineages {
            let wish = match lineage.iter().position(|change| change.is_undone) {
                Some(first) => self.resolve(&lineage[first..]),
                None => Wish::keeping(lineage[lineage.len() - 1].new),
            };
            if let Some(row) = wish.latest {
                slots.entry(key_of(row)).or_default().latest = Some(row);
            }
            let key = versions.layout.identifying().iter().map(|it| Some(versions.literal(wish.source(*it)?, *it)));
            wishes.extend(
                key.collect::<Option<Vec<_>>>()
                    .map(|key| (wish.latest.map(key_of).as_ref() != Some(&key), key, wish, lineage)),
            );
        }
        let mut holders = HashMap::new();
        // Those that stay where they are come first.
        for (_, key, wish, lineage) in wishes.into_iter().sorted_by_key(|(moves, ..)| *moves) {
            let Some(&holder) = holders.get(&key) else {
                holders.insert(key.clone(), lineage[0]);
                let slot = slots.entry(key).or_default();
                *slot = Wish { latest: slot.latest, forgone: slot.forgone.or(wish.forgone), ..wish };
                continue;
            };
            self.note_row([lineage[0].old, lineage[0].new, slots[&key].latest], &holder);
            if self.on_conflict == OnConflict::Skip {
                slots.entry(key.clone()).or_default().forgone = wish.wanted;
            }
            let (key, wanted, exceptions) = match (self.on_conflict, wish.latest) {
                (OnConflict::Overwrite, _) => (key, wish.wanted, wish.exceptions),
                (_, Some(latest)) => (key_of(latest), Some(latest), Vec::new()),
                (_, None) => continue,
            };
            holders.insert(key.clone(), lineage[0]);
            let slot = slots.entry(key).or_default();
            (slot.wanted, slot.exceptions) = (wanted, exceptions);
        }
        slots.into_values().collect()
    }
}

/// The changes of each row, where the two halves of an undone change of key are one.
fn lineages(keys: &[Vec<Change>]) -> Vec<Vec<Change>> {
    let lives = keys.iter().flat_map(|changes| changes.split_inclusive(|change| change.new.is_none())).collect_vec();
    let is_arrival = |life: &&&[Change]| life[0].is_undone && life[0].old.is_none();
    let mut arrivals: HashMap<Moment, &[Change]> =
        lives.iter().filter(is_arrival).map(|life| (life[0].moment, *life)).collect();
    let departure =
        |life: &[Change]| life.last().filter(|last| last.is_undone && last.new.is_none()).map(|last| last.moment);
    let departures: HashSet<_> = lives.iter().filter_map(|life| departure(life)).collect();
    let mut lineages = Vec::new();
    for life in lives.iter().filter(|life| !(is_arrival(life) && departures.contains(&life[0].moment))) {
        let mut lineage = life.to_vec();
        while let Some(next) = departure(&lineage).and_then(|moment| arrivals.remove(&moment)) {
            lineage.last_mut().into_iter().for_each(|last| last.new = next[0].new);
            lineage.extend(&next[1..]);
        }
        lineages.push(lineage);
    }
    lineages
}
