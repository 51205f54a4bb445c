//! The merger's loop: fill the lanes, write what is settled, and publish that.

mod membership;
mod publish;
mod taking;

use std::collections::HashMap;
use std::time::{Duration, Instant};

use uuid::Uuid;

use super::global_log::GlobalLog;
use super::joining::Joining;
use super::lane::{ITEM_BYTES, Lane};
use super::order::{self, Wait};
use super::transcript::Transcript;
use super::unions::Unions;
use super::{ShardOptions, clocks};
use crate::catalog::{Claim, Head, Merge, SourceId};
use crate::upkeep::Caretaker;
use crate::{Archive, Error, Monitor, Result, Stamp};

const POLL: Duration = Duration::from_millis(20);
/// A backlog is published after so long, so that consumers get on too.
const MAX_ROUND: Duration = Duration::from_secs(1);
/// How long a merger that is to end waits for a shard that does not get on, or for a branch to be decided.
const PATIENCE_ONCE: Duration = Duration::from_secs(5);

pub(super) struct Merger<'a> {
    archive: &'a Archive,
    options: &'a ShardOptions,
    monitor: &'a Monitor,
    role: Uuid,
    head: Head,
    /// The claim that it has waited out.
    claim: Option<Claim>,
    /// As last published.
    merge: Merge,
    unions: Unions,
    /// `None` until the first shards have joined.
    log: Option<GlobalLog>,
    lanes: Vec<Lane>,
    transcripts: Vec<Transcript>,
    joining: Option<Joining>,
    /// When it last merged something or had nothing to merge, last published, and last let go of old files.
    unblocked: Instant,
    published: Instant,
    released: Option<Instant>,
    /// For a single run: how far each lane must get, once all followers have caught up.
    goal: Option<HashMap<SourceId, Stamp>>,
}

impl<'a> Merger<'a> {
    pub(super) fn load(
        archive: &'a Archive,
        options: &'a ShardOptions,
        role: Uuid,
        monitor: &'a Monitor,
    ) -> Result<Self> {
        let (index, claim) = (archive.index(), publish::wait_out_claim(archive, monitor)?);
        let (id, merge) = index.merge()?.ok_or_else(|| Error::Missing("the global source".into()))?;
        let head = index.head(id)?;
        let (own, records): (Vec<_>, Vec<_>) = index.sources()?.into_iter().partition(|it| it.id == id);
        let source = own.into_iter().next().ok_or_else(|| Error::Missing("the global source".into()))?;
        if !head.is_signed_by(role) {
            return Err(Error::Superseded(source.name));
        }
        let open = |last| GlobalLog::open(archive, &source, Some(last), merge.cuts.clone(), 0);
        let (log, now) = (index.logs(id)?.pop().map(open).transpose()?, Instant::now());
        let unions = Unions::load(archive, source, &merge.routes)?;
        let mut merger = Self {
            archive,
            options,
            monitor,
            role,
            head,
            claim,
            merge,
            unions,
            log,
            lanes: Vec::new(),
            transcripts: Vec::new(),
            joining: None,
            unblocked: now,
            published: now,
            released: None,
            goal: None,
        };
        for record in records {
            let Some(progress) = merger.merge.progress(&record.name).cloned() else { continue };
            let monitor =
                options.shards.iter().find(|shard| shard.name == record.name).map(|shard| shard.monitor.clone());
            merger.add_lane(Lane::new(record, monitor, progress, merger.capacity()));
        }
        Ok(merger)
    }

    /// False if another writer came first, so that it must be loaded again.
    pub(super) fn run(mut self, caretaker: &Caretaker) -> Result<bool> {
        let (policy, stop) = (&self.options.policy, self.monitor.stopper());
        loop {
            caretaker.spare_since(chrono::Utc::now().timestamp_micros());
            let wait = self.round()?;
            let is_last = stop.is_requested() || (policy.once && self.is_at_goal(wait.as_ref())?);
            if !self.publish(wait.as_ref(), is_last)? {
                return Ok(false);
            } else if is_last {
                return Ok(true);
            }
            let is_urgent = matches!(wait, Some(Wait::Lane(_) | Wait::Branch { .. }));
            self.options.shards.iter().for_each(|shard| shard.monitor.update(|health| health.is_awaited = is_urgent));
            if wait.is_some() {
                // A request to stop is seen in the next round, which is then the last.
                drop(stop.sleep(POLL));
            }
        }
    }

    /// Says what it waits for, unless it has only paused.
    fn round(&mut self) -> Result<Option<Wait>> {
        let begun = Instant::now();
        let Some(skews) = clocks::skews(&self.options.shards) else { return Ok(Some(Wait::Idle)) };
        self.enter_newcomers(&skews)?;
        for lane in &mut self.lanes {
            lane.skew_micros = skews.get(lane.name()).copied().unwrap_or(0);
            lane.fill(self.archive)?;
        }
        let wait = loop {
            self.lanes.iter_mut().filter(|lane| lane.runs_low()).try_for_each(|lane| lane.fill(self.archive))?;
            match self.turn()? {
                Some(wait) => break Some(wait),
                None if begun.elapsed() >= MAX_ROUND => break None,
                None => self.unblocked = begun,
            }
        };
        if matches!(wait, Some(Wait::Idle) | None) {
            self.unblocked = Instant::now();
        }
        self.review_lanes()?;
        self.thaw_overdue(self.merged_until_micros()).map(|()| wait)
    }

    /// Merges one transaction, or says what that waits for.
    fn turn(&mut self) -> Result<Option<Wait>> {
        if let Some(joining) = &mut self.joining {
            if let Some(lane) = joining.survey(self.archive, &self.lanes)? {
                return Ok(Some(Wait::Lane(lane)));
            } else if joining.is_over(&self.lanes) {
                self.join()?;
            }
        }
        let has_newcomers = self.lanes.iter().filter(|lane| lane.monitor.is_some()).count() < self.options.shards.len();
        match order::next(&self.lanes, has_newcomers) {
            Ok(steps) => self.take(steps).map(|()| None),
            Err(Wait::Branch { lane, gtrid }) if !self.lanes[lane].is_drained() => {
                self.lanes[lane].scout(self.archive, &gtrid)?;
                Ok(order::next(&self.lanes, has_newcomers).err())
            }
            Err(Wait::Idle) if has_newcomers => Ok(Some(Wait::Newcomers)),
            Err(Wait::Idle) if let Some((lane, id)) = self.joining.as_mut().and_then(|it| it.obstacle(&self.lanes)) => {
                Ok(Some(Wait::Branch { lane, gtrid: id.into() }))
            }
            Err(wait) => Ok(Some(wait)),
        }
    }

    /// Whether a single run has merged all that the followers had when they had caught up, or all that it can.
    fn is_at_goal(&mut self, wait: Option<&Wait>) -> Result<bool> {
        let has_caught_up = self.options.shards.iter().all(|shard| shard.monitor.health().has_caught_up);
        if self.goal.is_none() && has_caught_up {
            let ends = self.archive.sources()?.into_iter().map(|source| (source.record().id, source.latest()));
            (self.goal, self.unblocked) = (Some(ends.collect()), Instant::now());
            return Ok(false);
        }
        let Some(goal) = &self.goal else { return Ok(false) };
        let is_past =
            |lane: &Lane| lane.has_joined && lane.monitor.is_some() && goal.get(&lane.id()) <= Some(&lane.cut.through);
        let is_done = self.lanes.len() == self.options.shards.len() && self.lanes.iter().all(is_past);
        let is_stuck =
            matches!(wait, Some(Wait::Branch { .. } | Wait::Newcomers)) && self.unblocked.elapsed() > PATIENCE_ONCE;
        if is_done {
            self.thaw_overdue(i64::MAX)?;
        }
        Ok(is_done || is_stuck)
    }

    /// No commit up to this time is still to come.
    fn merged_until_micros(&self) -> i64 {
        self.lanes.iter().filter(|lane| lane.monitor.is_some()).map(Lane::merged_until_micros).min().unwrap_or_default()
    }

    fn add_lane(&mut self, lane: Lane) {
        self.unions.meet(&lane.record, &lane.cut);
        self.transcripts.push(Transcript::new(self.archive, lane.id()));
        self.lanes.push(lane);
    }

    fn meet_lanes(&mut self) {
        self.lanes.iter().for_each(|lane| self.unions.meet(&lane.record, &lane.cut));
    }

    /// How many commits a lane may hold.
    fn capacity(&self) -> usize {
        (2 * self.archive.budget().buffer_bytes / self.options.shards.len() / ITEM_BYTES).max(1 << 12)
    }
}
