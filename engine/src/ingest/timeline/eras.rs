//! Beginning, redefining, halting and ending eras.

use rowback_formats::TableName;

use super::Timeline;
use crate::catalog::{Base, Cause, End, Ending, Era, EraId, Shape};
use crate::{Ordinal, Result, Stamp};

impl Timeline {
    /// Opens an era that a statement begins, unless an earlier ingest made as much of that statement.
    pub(in crate::ingest) fn begin(&mut self, mut era: Era) -> Result<Option<EraId>> {
        self.keep_out_of_new(&mut era);
        let (name, stamp) = (era.last_shape().name.clone(), era.from);
        match self.begun_at(&name, stamp) {
            Some(earlier) if era.is_halted_at(stamp) || !self.draft[earlier].is_halted_at(stamp) => {
                return Ok(Some(earlier));
            }
            Some(earlier) => self.draft.discard(earlier)?,
            None if era.base == Base::Missing && self.settled(&name, stamp).next().is_some() => return Ok(None),
            None => {}
        }
        let id = self.draft.add_era(|id| era.into_first(id));
        self.follow(id, stamp);
        Ok(Some(id))
    }

    /// The stored era that the statement at `stamp` began under `name`, also if a base took over from it at once.
    pub(in crate::ingest) fn begun_at(&self, name: &TableName, stamp: Stamp) -> Option<EraId> {
        self.stored_names.get(name).into_iter().flatten().copied().find(|id| {
            let era = &self.draft[*id];
            let lasted = era.end.is_none_or(|end| end.stamp > stamp || end.ending == Ending::Superseded);
            self.draft.holds(*id)
                && lasted
                && era.base != Base::Snapshot
                && (era.from, &era.shape_at(stamp).name) == (stamp, name)
        })
    }

    /// Ends `era`, and carries its table on in `next`.
    pub(in crate::ingest) fn succeed(
        &mut self,
        era: EraId,
        next: Era,
        ordinal: Ordinal,
        ending: Ending,
    ) -> Result<Option<EraId>> {
        self.end(era, next.from, ordinal, ending);
        let Era { hidden_triggers, loose_keys, .. } = self.draft[era];
        let next = self.begin(Era { hidden_triggers, loose_keys, ..next })?;
        next.into_iter().for_each(|next| self.draft.link(era, next));
        Ok(next.filter(|next| self.is_receiver(*next)))
    }

    /// Gives a live era another name or definition.
    pub(in crate::ingest) fn reshape(&mut self, era: EraId, shape: Shape) {
        let last = self.draft[era].last_shape();
        if (&last.name, &last.def) != (&shape.name, &shape.def) {
            self.unfollow(era);
            let stamp = shape.from;
            self.draft[era].reshape(shape);
            self.draft.hold_to_exclusions(era, stamp);
            self.follow(era, Stamp::OPEN);
        }
    }

    pub(in crate::ingest) fn halt(&mut self, era: EraId, stamp: Stamp, cause: Cause) {
        if !self.draft[era].is_halted_at(stamp) {
            self.draft[era].halt_at(stamp, cause);
            self.touched.push(era);
            self.reroutes += 1;
        }
    }

    /// Halts the eras that take the changes logged under `name`.
    pub(in crate::ingest) fn halt_receivers(&mut self, name: &TableName, stamp: Stamp, cause: &Cause) {
        for era in self.receivers(name).collect::<Vec<_>>() {
            self.halt(era, stamp, cause.clone());
        }
    }

    /// Halts an era whose definition is no longer known either.
    pub(in crate::ingest) fn lose(&mut self, era: EraId, stamp: Stamp, cause: Cause) {
        self.halt(era, stamp, cause);
        let name = self.draft[era].last_shape().name.clone();
        if self.draft[era].last_shape().def.is_some() {
            self.referrers.doubt(&name);
            self.touched.push(era);
            self.draft[era].reshape(Shape { from: stamp, name, def: None });
            self.generation += 1;
        }
    }

    pub(in crate::ingest) fn lose_all(&mut self, stamp: Stamp, cause: &Cause) {
        self.all_receivers().into_iter().for_each(|era| self.lose(era, stamp, cause.clone()));
    }

    /// Prepares for DDL on `name`. A snapshot may have read the table before or after DDL in its window, so it is
    /// of no use.
    pub(in crate::ingest) fn expect_ddl(&mut self, name: &TableName, stamp: Stamp) -> Result<()> {
        self.referrers.doubt(name);
        for era in self.joining.get(name).cloned().unwrap_or_default() {
            if self.live.contains_key(name) {
                self.discard(era)?;
            } else {
                self.lose(era, stamp, Cause::Base("DDL changed the table while its snapshot was being taken".into()));
                self.promote(era);
            }
        }
        Ok(())
    }

    pub(in crate::ingest) fn end(&mut self, era: EraId, stamp: Stamp, ordinal: Ordinal, ending: Ending) {
        self.unfollow(era);
        let era = &mut self.draft[era];
        era.end = Some(End { stamp, ordinal, ending });
        era.shapes.truncate(era.shapes.partition_point(|shape| shape.from <= stamp).max(1));
    }

    pub(in crate::ingest) fn discard(&mut self, era: EraId) -> Result<()> {
        self.unfollow(era);
        self.draft.discard(era)
    }
}
