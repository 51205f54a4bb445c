//! A walk that stays at the end of the log, takes each piece as it arrives, and commits again and again.
//!
//! It keeps its timeline and its mirrors from one entry to the next. After any error, or a commit that is refused, it
//! is of no more use, and a new one takes up what the archive holds.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use rowback_formats::{GtidSet, Position, TableName};
use uuid::Uuid;

use super::Walk;
use crate::catalog::{Arrival, Base, Cause, Claim, Doubt, Epoch, Era, Keeping, LogFile, Logs, Sighting, SourceId};
use crate::ingest::Delivery;
use crate::ingest::input::LogInput;
use crate::server::Server;
use crate::stamp::Slot;
use crate::store::Stowing;
use crate::upkeep::micros_ago;
use crate::{Archive, Error, Result, Stamp};

pub(crate) struct Stream {
    walk: Walk<'static>,
    /// The file in which it stands.
    slot: Option<Slot>,
    has_unplaced_rows: bool,
}

/// Which tables a follower has to read.
#[derive(Default)]
pub(crate) struct Standing {
    /// Whether every table has had a base since the log last broke off.
    pub has_census: bool,
    /// Whether there has been one at all.
    pub had_census: bool,
    /// Whether rows were logged lately that no exact era took.
    pub has_unplaced_rows: bool,
    pub exact: usize,
    pub needs: Vec<Need>,
}

/// A table that a snapshot would make exact.
#[derive(Clone)]
pub(crate) struct Need {
    pub name: TableName,
    pub why: String,
    /// Whether a snapshot with a long window may well fail.
    pub wants_stillness: bool,
    /// Whether it has not been exact since its last snapshot.
    pub is_unborn: bool,
    pub is_keyless: bool,
    /// Whether it may be enough to read some ranges of its keys.
    pub is_mendable: bool,
}

impl Stream {
    /// The delivery has no captures and no logs.
    pub(crate) fn begin(archive: &Archive, delivery: Delivery) -> Result<Self> {
        let followed = delivery.tables.included();
        let mut walk = Walk::new(archive, &Arc::new(delivery), &archive.staging(Stowing::TAIL), &())?;
        walk.pipeline.timeline.draft.source.followed = followed;
        let slot = walk.walk_files()?;
        Ok(Self { walk, slot, has_unplaced_rows: false })
    }

    pub(crate) fn source(&self) -> SourceId {
        self.walk.pipeline.timeline.draft.source.id
    }

    /// Whether the source was there before.
    pub(crate) fn is_stored(&self) -> bool {
        self.walk.pipeline.timeline.draft.head.revision > 0
    }

    pub(crate) fn has_exclusions(&self) -> bool {
        !self.walk.delivery.tables.exclusions.is_empty()
    }

    /// Tells the present server's log from any other, in this archive or in one that takes its place.
    pub(crate) fn epoch_fingerprint(&self) -> u64 {
        let draft = &self.walk.pipeline.timeline.draft;
        let first = draft.source.epochs.last().and_then(|epoch| draft.logs.range(epoch.first..).next());
        let first = first.map(|(slot, log)| (slot, log.head_fingerprint));
        xxhash_rust::xxh3::xxh3_64(format!("{:?} {first:?}", draft.source.id).as_bytes())
    }

    pub(crate) fn check_follower(&self, id: Uuid) -> Result<()> {
        self.walk.pipeline.timeline.draft.check_follower(id)
    }

    /// Where it stands, by the server's own name for the file.
    pub(crate) fn position(&self) -> Option<Position> {
        let draft = &self.walk.pipeline.timeline.draft;
        let (log, epoch) = (draft.logs.get(&self.slot?)?, draft.source.epochs.last()?);
        (log.slot >= epoch.first).then(|| Position { file: epoch.file_name(log.slot), offset: log.end })
    }

    /// Notes which server the pieces to come are from. `next` begins an epoch, unless that is begun already.
    pub(crate) fn meet(&mut self, server: &Server, first_file: &str, next: Option<&Epoch>) -> Result<()> {
        let timeline = &mut self.walk.pipeline.timeline;
        timeline.learn_case(server.name_case, Stamp::ZERO);
        let (end, source) =
            (timeline.draft.logs.values().next_back().map(|log| log.end_stamp()), &mut timeline.draft.source);
        if let Some(next) = next.filter(|next| source.epochs.last().is_none_or(|last| last.first != next.first)) {
            let is_overtaken = source.epochs.last().is_some_and(|last| last.first > next.first)
                || end.is_some_and(|end| end.slot() >= next.first)
                || matches!(next.arrival, Some(Arrival::Joined(from)) if Some(from) != end);
            if is_overtaken {
                return Err(Error::Input("the source's log grew while the follower was changing servers".into()));
            }
            source.epochs.push(next.clone());
        }
        source
            .admit_server(server.flavor, Some(server.version))
            .and_then(|()| source.admit(first_file, Some(server.id)))
            .map_err(|why| source.foreign("the server", why))?;
        source.note_zones(&server.time_zone, &server.system_zone);
        if let Some(epoch) = source.epochs.last_mut() {
            epoch.server_uuid.clone_from(&server.uuid);
        }
        Ok(())
    }

    /// Notes what the server has executed and never logged.
    pub(crate) fn note_unlogged(&mut self, unlogged: &GtidSet) {
        let draft = &mut self.walk.pipeline.timeline.draft;
        if let Some((epoch, log)) = draft.source.epochs.last_mut().zip(draft.logs.values().next_back()) {
            epoch.unlogged = unlogged.difference(&log.executed());
        }
    }

    /// Reads on in a file, or begins a later one. Other files are kept at hand, for XA transactions that they prepare.
    pub(crate) fn take(&mut self, inputs: &[Arc<LogInput>]) -> Result<()> {
        let walk = &mut self.walk;
        walk.place_inputs(inputs)?;
        for (slot, input) in walk.inputs.clone().split_off(&self.slot.unwrap_or(0)) {
            if self.slot != Some(slot) {
                walk.approach(self.slot.replace(slot), Some(slot))?;
            }
            let known = walk.pipeline.timeline.draft.logs.get(&slot).cloned();
            let mut log = known.unwrap_or_else(|| walk.unread(slot, &input));
            if input.size_bytes < log.end {
                continue;
            }
            walk.pipeline.last_pending = Stamp::ZERO;
            walk.do_tasks_until(log.end_stamp(), &log.executed())?;
            if !log.closed {
                walk.walk_new(&mut log, &input)?;
            }
            walk.keep_raw(&mut log, Some(&input), false)?;
            self.has_unplaced_rows |= walk.pipeline.last_pending > Stamp::ZERO;
            walk.pipeline.timeline.draft.logs.insert(slot, log);
        }
        walk.pipeline.timeline.draft.logs.values_mut().for_each(|log| walk.undecided.update(log));
        walk.report.notes.clear();
        Ok(())
    }

    /// The transactions and row changes since the last call.
    pub(crate) fn take_counts(&mut self) -> (u64, u64) {
        (std::mem::take(&mut self.walk.report.transactions), std::mem::take(&mut self.walk.pipeline.changes))
    }

    /// Notes that no commit up to this time lies beyond where it stands.
    pub(crate) fn vouch_until(&mut self, micros: i64) {
        if let Some(log) = self.slot.and_then(|slot| self.walk.pipeline.timeline.draft.logs.get_mut(&slot)) {
            log.from_micros = if log.from_micros == i64::MAX { micros } else { log.from_micros };
            log.until_micros = log.until_micros.max(micros);
        }
    }

    pub(crate) fn known_until_micros(&self) -> Option<i64> {
        Some(self.walk.pipeline.timeline.draft.logs.get(&self.slot?)?.until_micros).filter(|micros| *micros > 0)
    }

    /// Lets go of the raw log of the files that ended long enough ago, unless all of it is still needed.
    pub(crate) fn release_raw(&mut self, retain: Option<Duration>, needs_past: bool) -> Result<()> {
        let retain = self.walk.pipeline.timeline.draft.source.settle_raw_retain(retain);
        let until_micros = if needs_past { i64::MIN } else { micros_ago(retain) };
        let (draft, merge) = (&self.walk.pipeline.timeline.draft, self.walk.archive.index().merge()?);
        let unmerged = merge.map_or(Stamp::OPEN, |(_, merge)| merge.needs_log_from(&draft.source.name));
        let earlier = draft.logs.range(..self.slot.unwrap_or(0).min(unmerged.slot())).map(|(_, log)| log);
        let is_spare = |log: &&LogFile| {
            log.keeping == Keeping::ForAWhile && log.until_micros <= until_micros && !log.has_undecided()
        };
        for mut log in earlier.filter(is_spare).cloned().collect::<Vec<_>>() {
            self.walk.cut_raw(&mut log, 0)?;
            log.forget_raw();
            self.walk.pipeline.timeline.draft.logs.insert(log.slot, log);
        }
        Ok(())
    }

    /// Commits all that it has taken, and ends `claim`. False if another writer was first.
    pub(crate) fn publish(&mut self, id: Uuid, sighting: Sighting, claim: Option<Claim>) -> Result<bool> {
        let Walk { pipeline, archive, staging, delivery, .. } = &mut self.walk;
        let draft = &mut pipeline.timeline.draft;
        pipeline.output.flush(draft)?;
        if !delivery.tables.exclusions.is_empty() {
            draft.settle_exclusions(delivery)?;
        }
        draft.head.sign(id, sighting);
        let Some(entry) = draft.take_entry() else { return Ok(true) };
        archive.commit(&entry.ending_claim(draft.source.id, claim), staging)
    }

    /// Whether the log has given new names to what is excluded, which only a new stream keeps out.
    pub(crate) fn has_stale_filter(&self) -> bool {
        self.walk.pipeline.timeline.draft.source.exclusions != self.walk.delivery.tables.exclusions
    }

    pub(crate) fn standing(&mut self) -> Standing {
        let draft = &self.walk.pipeline.timeline.draft;
        let (logs, mut censuses) =
            (Logs::new(draft.logs.values().cloned()), draft.source.marks.iter().filter(|it| it.is_census));
        let end = logs.files().next_back().map(|log| log.end_stamp());
        let needs: Vec<_> = self.followed().filter_map(need).collect();
        Standing {
            had_census: censuses.clone().next().is_some(),
            has_census: censuses.next_back().is_some_and(|mark| Some(logs.reach(mark.stamp)) == end),
            exact: self.followed().count() - needs.len(),
            needs,
            has_unplaced_rows: std::mem::take(&mut self.has_unplaced_rows),
        }
    }

    /// The tables that have an era. If they must be `witnessed`, only those that a dump or a snapshot has shown.
    pub(crate) fn tables(&self, witnessed: bool) -> HashSet<TableName> {
        let draft = &self.walk.pipeline.timeline.draft;
        let is_shown = |era: &&Era| era.base == Base::Snapshot || draft.last_syncpoint(era.id, Stamp::OPEN).is_some();
        let shown: HashSet<_> = draft.eras().filter(is_shown).map(|era| era.table).collect();
        let known = self.followed().filter(|era| !witnessed || shown.contains(&era.table));
        known.map(|era| era.last_shape().name.clone()).collect()
    }

    fn followed(&self) -> impl Iterator<Item = &Era> {
        let timeline = &self.walk.pipeline.timeline;
        let eras = timeline.all_receivers().into_iter().filter(|era| !timeline.is_joining(*era));
        eras.map(|era| &timeline.draft[era])
            .filter(|era| !era.is_left_out() && timeline.wanted.matches(&era.last_shape().name))
    }
}

fn need(era: &Era) -> Option<Need> {
    let shape = era.last_shape();
    let lacking =
        |ids: &[_]| ids.iter().find_map(|id| shape.def.as_ref()?.column(*id).filter(|column| !column.excluded));
    let mut open_doubts = era.doubts.iter().filter(|doubt| doubt.until == Stamp::OPEN);
    let is_bounded = |doubt: &Doubt| doubt.is_surveyed && doubt.keys.to.is_some();
    let why = match (&era.halt, open_doubts.clone().next()) {
        (Some(halt), _) if halt.cause == Cause::Excluded => return None,
        (Some(halt), _) => halt.cause.to_string(),
        (_, Some(doubt)) => doubt.evidence.clone(),
        _ => format!(
            "its column {} is not known exactly",
            lacking(&era.unknown_columns).or(lacking(&era.inexact_columns))?.name
        ),
    };
    let is_innodb = shape.def.as_ref().is_some_and(|def| def.engine == "InnoDB");
    let is_keyless = shape.def.as_ref().is_some_and(|def| def.key_columns().is_none());
    let is_cascaded = era.halt.as_ref().is_some_and(|halt| matches!(halt.cause, Cause::CascadeInWindow { .. }));
    Some(Need {
        name: shape.name.clone(),
        why,
        wants_stillness: is_innodb && (is_keyless || is_cascaded),
        is_unborn: era.base == Base::Snapshot && era.is_halted_at(era.exact_from),
        is_keyless,
        is_mendable: era.halt.is_none()
            && !is_keyless
            && open_doubts.clone().next().is_some()
            && open_doubts.all(is_bounded),
    })
}
