//! Which rows a mismatch makes suspect.

use std::collections::HashSet;

use itertools::Itertools;
use rowback_formats::same_name;

use super::audit::{Mismatch, MismatchKind};
use crate::catalog::{Base, Doubt, Entry, Era, EraId, Record, SourceRecord};
use crate::key::KeyRange;
use crate::store::Stowing;
use crate::{Archive, Result, Stamp, Table};

impl Archive {
    /// The eras that get new doubts: each range of keys back to where it was last known to be right, and what the
    /// same fault may have touched.
    pub(super) fn cast_doubt(
        &self,
        source: &SourceRecord,
        era: EraId,
        mismatches: Vec<(KeyRange, Mismatch)>,
        findings: &mut Vec<String>,
    ) -> Result<Vec<Era>> {
        let (mut eras, syncpoints) = (self.index().eras(source.id)?, self.index().whole_syncpoints(source.id)?);
        let Some(own) = eras.iter().position(|other| other.id == era) else { return Ok(Vec::new()) };
        let counts = eras.iter().map(|era| era.doubts.len()).collect_vec();
        let mut first = mismatches.iter().map(|(_, mismatch)| mismatch.stamp).min();
        for (keys, Mismatch { stamp, how, kind }) in mismatches {
            let (name, base) = (eras[own].shape_at(stamp).name.clone(), eras[own].exact_from);
            let last_equal = syncpoints.iter().rfind(|point| point.era == era && point.stamp < stamp);
            let is_misplaced =
                kind == MismatchKind::AlreadyInBase && last_equal.is_none() && eras[own].base == Base::Snapshot;
            let evidence = format!("the transaction at {} {how}", source.place(stamp));
            if first.take_if(|first| *first == stamp).is_some() {
                let reason = if is_misplaced {
                    "its dump may give a wrong position"
                } else {
                    "a write may have bypassed the log"
                };
                findings.push(format!("{name} is suspect: {evidence}, so {reason}"));
            }
            let from = if is_misplaced { base } else { last_equal.map_or(base, |point| point.stamp).next() };
            let others = match is_misplaced {
                true => eras.iter().positions(|era| era.base == Base::Snapshot && era.exact_from == base).collect(),
                false => descendants(&eras, own, kind, stamp),
            };
            for other in others {
                let evidence = format!("of {name}, {evidence}");
                add(&mut eras[other], Doubt::open(from, KeyRange::default(), evidence));
            }
            add(&mut eras[own], Doubt::open(from, keys, evidence));
        }
        Ok(newly_doubted(eras, counts))
    }

    /// Records the ranges of keys in which the server was found to differ from these tables.
    pub(crate) fn doubt_as_surveyed(&self, source: &SourceRecord, tables: &[(&Table, &[KeyRange])]) -> Result<()> {
        self.revise(&self.staging(Stowing::TAIL), || {
            let mut head = self.index().head(source.id)?;
            let (mut eras, syncpoints) = (self.index().eras(source.id)?, self.index().whole_syncpoints(source.id)?);
            let counts = eras.iter().map(|era| era.doubts.len()).collect_vec();
            for (table, ranges) in tables {
                let Some(era) = eras.iter_mut().find(|era| era.id == table.last_era().id) else { continue };
                let (stamp, base) = (table.point(), era.exact_from);
                let last_equal = syncpoints.iter().rfind(|point| point.era == era.id && point.stamp <= stamp);
                let from = last_equal.map_or(base, |point| point.stamp).next().min(stamp);
                let evidence = format!("the server was found to differ from it at {}", source.place(stamp));
                for keys in *ranges {
                    add(era, Doubt { is_surveyed: true, ..Doubt::open(from, keys.clone(), evidence.clone()) });
                }
            }
            let doubted = newly_doubted(eras, counts).into_iter().map(Record::Era).collect_vec();
            let entry = (!doubted.is_empty()).then(|| Entry::replacing(source.id, Vec::new(), doubted));
            Ok((source.id, entry.map(|entry| entry.revising(source.id, &mut head)), ()))
        })
    }
}

/// `counts` are those of the eras' earlier doubts.
fn newly_doubted(mut eras: Vec<Era>, counts: Vec<usize>) -> Vec<Era> {
    carry_through_rewrites(&mut eras, &counts);
    eras.into_iter().zip(counts).filter(|(era, count)| era.doubts.len() > *count).map(|(era, _)| era).collect()
}

fn add(era: &mut Era, doubt: Doubt) {
    let covers =
        |other: &Doubt| other.from <= doubt.from && doubt.until <= other.until && other.keys.covers(&doubt.keys);
    if !era.doubts.iter().any(covers) {
        era.doubts.push(doubt);
    }
}

/// The eras that an unlogged write to the one at `origin` may have cascaded to, by their places in `eras`.
fn descendants(eras: &[Era], origin: usize, kind: MismatchKind, stamp: Stamp) -> Vec<usize> {
    let def = |place: usize| eras[place].shape_at(stamp).def.as_ref().filter(|_| eras[place].spans(stamp));
    let column = if let MismatchKind::Value(id) = kind { def(origin).and_then(|def| def.column(id)) } else { None };
    let (mut waiting, mut found) = (vec![(origin, column)], HashSet::new());
    while let Some((parent, column)) = waiting.pop() {
        for child in 0..eras.len() {
            let mut keys = def(child).into_iter().flat_map(|def| &def.foreign_keys);
            let is_reached = keys.any(|key| {
                key.acts()
                    && key.parent == eras[parent].shape_at(stamp).name
                    && column.is_none_or(|column| key.parent_columns.iter().any(|name| same_name(name, &column.name)))
            });
            waiting.extend((is_reached && found.insert(child)).then_some((child, None)));
        }
    }
    found.into_iter().collect()
}

/// An ALTER that rewrote a table has copied its suspect rows.
fn carry_through_rewrites(eras: &mut [Era], counts: &[usize]) {
    let mut waiting = (0..eras.len()).filter(|place| eras[*place].doubts.len() > counts[*place]).collect_vec();
    while let Some(place) = waiting.pop() {
        let earlier = &eras[place];
        let is_copy = |later: &Era| {
            (later.table, later.base, later.from) == (earlier.table, Base::Derived, earlier.end_stamp())
                && later.id != earlier.id
        };
        if let Some((later, doubt)) =
            eras.iter().position(is_copy).zip(earlier.doubts_carried_past(earlier.end_stamp()).pop())
        {
            add(&mut eras[later], doubt);
            waiting.push(later);
        }
    }
}
