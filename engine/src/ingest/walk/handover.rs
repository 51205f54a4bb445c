//! What happens when a base becomes exact while an earlier era bears its name.

use super::Walk;
use crate::catalog::{Base, Cause, Doubt, Ending, Era, EraId, LooseKeys, SyncpointRecord};
use crate::key::KeyRange;
use crate::verify::schema;
use crate::{Ordinal, Result, Stamp};

/// How a base compares with what the history gives for its stamp.
#[derive(Clone, Copy, PartialEq)]
enum Comparison {
    Equal,
    Different,
    /// One of them does not know the rows.
    Impossible,
}

impl Walk<'_> {
    /// Lets a base that has come to the end of its window bear its name.
    pub(super) fn join(&mut self, era: EraId, stamp: Stamp) -> Result<()> {
        let timeline = &self.pipeline.timeline;
        let name = &timeline.draft[era].last_shape().name;
        let earlier = timeline.live(name).into_iter().chain(timeline.settled(name, stamp));
        let earlier = earlier.filter(|other| *other != era && timeline.draft[*other].exact_from <= stamp);
        if let Some(earlier) = earlier.min_by_key(|other| timeline.draft[*other].is_halted_at(stamp)) {
            self.hand_over(earlier, era, stamp)?;
        }
        if self.pipeline.timeline.draft.holds(era) {
            self.pipeline.timeline.promote(era);
        }
        Ok(())
    }

    /// The base of `later` takes over from `earlier`, or is discarded if it adds nothing.
    pub(super) fn hand_over(&mut self, earlier: EraId, later: EraId, stamp: Stamp) -> Result<()> {
        let timeline = &mut self.pipeline.timeline;
        if timeline.draft[earlier].is_left_out() {
            timeline.end(earlier, stamp, Ordinal::BASE, Ending::Superseded);
            return Ok(());
        } else if timeline.draft[later].is_left_out() {
            return timeline.discard(later);
        }
        let comparison = self.audit(earlier, later, stamp)?;
        let takes_over = self.adds_anything(earlier, later, stamp, comparison);
        let timeline = &mut self.pipeline.timeline;
        if !takes_over {
            return timeline.discard(later);
        }
        if let Some(how) = timeline.draft[earlier].loose_keys.filter(|how| !how.shows_in_snapshot()) {
            timeline.draft[later].loosen_keys(how);
        }
        timeline.end(earlier, stamp, Ordinal::BASE, Ending::Superseded);
        timeline.draft.link(earlier, later);
        Ok(())
    }

    fn adds_anything(&self, earlier: EraId, later: EraId, stamp: Stamp, comparison: Comparison) -> bool {
        let draft = &self.pipeline.timeline.draft;
        let (old, new) = (&draft[earlier], &draft[later]);
        match comparison {
            Comparison::Different => true,
            Comparison::Impossible
                if new.unlocked.is_some() && is_base_at(old, stamp) && old.has_halt(&Cause::AheadOfPosition) =>
            {
                false
            }
            Comparison::Impossible => !new.is_halted_at(stamp) || (old.is_halted_at(stamp) && !is_base_at(old, stamp)),
            Comparison::Equal => {
                let gaps = |era: &Era| era.unknown_columns.len() + era.inexact_columns.len();
                let ends_a_doubt = old.doubts.iter().any(|doubt| doubt.until >= stamp) && !is_base_at(old, stamp);
                // With the log at hand, a halt for want of rows that were not kept does not come again.
                let unkept = old.halt.as_ref().filter(|halt| halt.cause == Cause::LogNotKept);
                let gets_further = unkept.is_some_and(|halt| self.inputs.contains_key(&halt.stamp.slot()));

                let is_live = self.delivery.captures.iter().any(|capture| capture.begun_micros.is_some());
                let shows_keys = old.loose_keys.is_some_and(LooseKeys::shows_in_snapshot)
                    || (is_live && !self.is_defined_alike(old, new, stamp));
                draft.stored(later).is_some() || shows_keys || gaps(new) < gaps(old) || ends_a_doubt || gets_further
            }
        }
    }

    /// Equal rows do not show that the defaults which were assumed for a logged CREATE TABLE were the server's, nor that
    /// all DDL was logged.
    fn is_defined_alike(&self, one: &Era, other: &Era, stamp: Stamp) -> bool {
        let knows_triggers = self.delivery.captures.iter().all(|capture| !capture.hidden_triggers);
        one.shape_at(stamp).def.as_ref().zip(other.shape_at(stamp).def.as_ref()).is_some_and(|(one, other)| {
            schema::compare(one, other, knows_triggers, self.pipeline.timeline.draft.source.flavor).is_empty()
                && one.columns.iter().zip(&other.columns).all(|(one, other)| one.data_type == other.data_type)
        })
    }

    /// A file that was only replaced and collected meanwhile does not count.
    fn is_damaged(&self, era: EraId) -> Result<bool> {
        self.archive.catch_up()?;
        let files = self.archive.index().era_files(self.pipeline.timeline.draft.source.id, era)?.into_records(era);
        let mut files = files.filter_map(|record| record.file());
        Ok(files.any(|file| self.archive.files().verify(&file).is_err_and(|fault| fault.is_damage())))
    }

    /// Holds an era to a base of the same stamp, and records the outcome.
    fn audit(&mut self, era: EraId, base: EraId, stamp: Stamp) -> Result<Comparison> {
        if [era, base].iter().any(|era| self.pipeline.timeline.draft[*era].is_halted_at(stamp)) {
            return Ok(Comparison::Impossible);
        }
        // Its doubts say where the two differ, and a copy proves nothing of the rest.
        let name = &self.pipeline.timeline.draft[base].last_shape().name;
        let mut mends = self.delivery.captures.iter().filter(|capture| capture.is_mend);
        if mends.any(|mend| mend.tables.iter().any(|table| table.name == *name))
            && self.pipeline.timeline.draft.stored(base).is_none()
        {
            return Ok(Comparison::Different);
        }
        let equal_rows = match self.compare([era, base], stamp) {
            // The new base is how a table gets past a damaged object.
            Err(fault) if fault.is_damage() && self.is_damaged(era)? => {
                let table = &self.pipeline.timeline.draft[era].shape_at(stamp).name;
                self.report.notes.push(format!("{table} goes on from this base, as {fault}"));
                return Ok(Comparison::Different);
            }
            compared => compared?,
        };
        let draft = &mut self.pipeline.timeline.draft;
        let table = draft[era].shape_at(stamp).name.clone();
        let last_equal = draft.last_syncpoint(era, stamp);
        let was_seen = is_base_at(&draft[era], stamp) || last_equal == Some(stamp);
        let is_from_file =
            draft.stored(base).is_none() && self.delivery.captures.iter().all(|capture| capture.begun_micros.is_none());
        match equal_rows {
            // Dumps with no position are of different moments, and prove nothing about each other.
            _ if stamp.is_detached() => {}
            Some(_) if was_seen => {}
            Some(rows) => draft.add_syncpoint(SyncpointRecord { era, table, stamp, rows, verification: None }),
            // A live server is the judge of what it holds. Between two files there is no telling.
            None if was_seen && is_from_file => {
                let place = draft.source.place(stamp);
                return Err(draft
                    .source
                    .foreign("a dump", format!("it has other rows of {table} at {place} than an earlier one")));
            }
            None => {
                let evidence = format!("its snapshot at {} differs from what the log gives", draft.source.place(stamp));
                self.report
                    .notes
                    .push(format!("{table} is suspect until then: {evidence}, so a write may have bypassed the log"));
                let from = last_equal.unwrap_or(draft[era].exact_from).next();
                draft[era]
                    .doubts
                    .push(Doubt { until: stamp.previous(), ..Doubt::open(from, KeyRange::default(), evidence) });
            }
        }
        Ok(if equal_rows.is_some() { Comparison::Equal } else { Comparison::Different })
    }
}

fn is_base_at(era: &Era, stamp: Stamp) -> bool {
    era.base == Base::Snapshot && era.exact_from == stamp
}
