//! Trying a stored halt again, once the input that it lacked has come: a parent table, or an XA transaction's rows.

use std::collections::{BTreeMap, HashSet};

use rowback_formats::TableName;
use rowback_formats::ddl::Context;

use super::Walk;
use crate::catalog::{Base, Cause, Ending, Era, EraId, Shape};
use crate::files::commit_log::Commit;
use crate::ingest::draft::Draft;
use crate::{Ordinal, Result, Stamp};

/// The stored eras that may get further than they did, by the commit that halted them.
#[derive(Default)]
pub(super) struct HaltsToRetry(BTreeMap<Stamp, Vec<EraId>>);

impl HaltsToRetry {
    pub(super) fn of(draft: &Draft) -> Self {
        let mut retries = Self::default();
        for (era, halt) in draft.eras().filter_map(|era| Some((era, era.halt.as_ref()?))) {
            if matches!(halt.cause, Cause::Cascade { .. } | Cause::BlindCommit { .. })
                && (era.exact_from.next()..era.end_stamp()).contains(&halt.stamp)
            {
                retries.0.entry(halt.stamp).or_default().push(era.id);
            }
        }
        retries
    }

    /// Whether one that waits for rows is due up to `stamp`. One that waits for a parent has that to bring it there.
    pub(super) fn any_blind_until(&self, stamp: Stamp, draft: &Draft, is_prepared: impl Fn(&str) -> bool) -> bool {
        let mut causes = self.0.range(..=stamp).flat_map(|(_, eras)| eras).filter_map(|era| draft[*era].halt.as_ref());
        causes.any(|halt| matches!(&halt.cause, Cause::BlindCommit { xid } if is_prepared(xid)))
    }
}

impl Walk<'_> {
    /// Call it before a commit whose bytes are at hand.
    pub(super) fn retry_halts_at(&mut self, commit: &Commit) -> Result<()> {
        for era in self.retries.0.remove(&commit.stamp).unwrap_or_default() {
            let (timeline, before) = (&self.pipeline.timeline, commit.start());
            let (record, name) = (&timeline.draft[era], &timeline.draft[era].shape_at(before).name);
            let knows_more = match record.halt.as_ref().map(|halt| &halt.cause) {
                Some(Cause::BlindCommit { xid }) => self.undecided.holds(xid),
                _ => self.has_new_ancestor(name, before),
            };
            if knows_more && timeline.is_settled(era, before) && timeline.receivers(name).next().is_none() {
                self.restart(era, before)?;
            }
        }
        Ok(())
    }

    /// Whether a table from which a cascade can reach `name` is new to the archive.
    fn has_new_ancestor(&self, name: &TableName, stamp: Stamp) -> bool {
        let timeline = &self.pipeline.timeline;
        let (mut waiting, mut seen) = (vec![name], HashSet::from([name]));
        while let Some(name) = waiting.pop() {
            if timeline.receivers(name).any(|era| timeline.draft.stored(era).is_none()) {
                return true;
            }
            let parents = timeline.definition(name, stamp).into_iter().flat_map(|def| def.acting_parents());
            waiting.extend(parents.filter(|parent| seen.insert(parent)));
        }
        false
    }

    /// The era's files may hold changes from past its halt, so a copy of its rows takes over, as a snapshot would.
    fn restart(&mut self, old: EraId, stamp: Stamp) -> Result<()> {
        self.pipeline.drain()?;
        let timeline = &mut self.pipeline.timeline;
        let era = timeline.draft[old].clone();
        let shapes = vec![Shape { from: stamp, ..era.shape_at(stamp).clone() }];
        let (base, doubts) = (Base::Snapshot, era.doubts_carried_past(stamp));
        let copy = |id| Era {
            id,
            base,
            from: stamp,
            exact_from: stamp,
            shapes,
            doubts,
            barrier: None,
            halt: None,
            end: None,
            ..era
        };
        let new = timeline.draft.add_era(copy);
        timeline.end(old, stamp, Ordinal::BASE, Ending::Superseded);
        timeline.follow(new, stamp);
        let context = Context::new(timeline.draft.source.flavor, timeline.draft.source.server_version);
        self.rewrite([old, new], stamp, context)
    }
}
