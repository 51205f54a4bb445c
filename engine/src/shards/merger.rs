//! The merger's loop: fill the lanes, write what is settled, and publish that.

mod membership;
mod publish;

use std::collections::HashMap;
use std::time::{Duration, Instant};

use itertools::Itertools;
use rowback_formats::TableName;
use uuid::Uuid;

use super::edit::{Aftermath, Edit, Text};
use super::global_log::GlobalLog;
use super::joining::Joining;
use super::lane::{ITEM_BYTES, Lane};
use super::order::{self, Step, Wait};
use super::transaction::Transaction;
use super::transcript::Transcript;
use super::unions::{PartId, Unions};
use super::{ShardOptions, clocks};
use crate::catalog::{Claim, Head, Merge, Origin, SourceId};
use crate::files::commit_log::Kind;
use crate::upkeep::{Caretaker, Duties};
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
        let (head, (own, records)): (_, (Vec<_>, Vec<_>)) =
            (index.head(id)?, index.sources()?.into_iter().partition(|it| it.id == id));
        let source = own.into_iter().next().ok_or_else(|| Error::Missing("the global source".into()))?;
        if head.follower.as_ref().is_none_or(|follower| follower.id != role) {
            return Err(Error::Superseded(source.name));
        }
        let open = |last| GlobalLog::open(archive, &source, Some(last), merge.cuts.clone(), 0);
        let (log, now) = (index.logs(id)?.pop().map(open).transpose()?, Instant::now());
        let unions = Unions::load(archive, source, &merge.routes)?;
        let (lanes, transcripts, joining, released, goal) = Default::default();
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
            lanes,
            transcripts,
            joining,
            unblocked: now,
            published: now,
            released,
            goal,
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
    pub(super) fn run(mut self) -> Result<bool> {
        let (policy, stop) = (&self.options.policy, self.monitor.stopper());
        let duties = Duties { source: self.unions.source.id, retain: policy.retain, grace: policy.grace };
        let caretaker = Caretaker::start(self.archive, duties, |_, _| {})?;
        loop {
            caretaker.spare_since(chrono::Utc::now().timestamp_micros());
            let wait = self.round()?;
            let is_last = stop.is_requested() || (policy.once && self.is_at_goal(wait.as_ref())?);
            if !self.publish(wait.as_ref(), is_last)? {
                return Ok(false);
            } else if is_last {
                return if stop.is_requested() { Ok(true) } else { caretaker.finish(stop).map(|()| true) };
            }
            let is_urgent = matches!(wait, Some(Wait::Lane(_) | Wait::Branch { .. }));
            self.options.shards.iter().for_each(|shard| shard.monitor.update(|health| health.is_awaited = is_urgent));
            wait.into_iter().for_each(|_| drop(stop.sleep(POLL)));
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

    fn turn(&mut self) -> Result<Option<Wait>> {
        if let Some(lane) = self.joining.as_mut().map(|it| it.survey(self.archive, &self.lanes)).transpose()?.flatten()
        {
            return Ok(Some(Wait::Lane(lane)));
        } else if self.joining.as_mut().is_some_and(|joining| joining.is_over(&self.lanes)) {
            self.join()?;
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

    fn take(&mut self, mut steps: Vec<Step>) -> Result<()> {
        let time_micros = steps.iter().map(|step| step.item.time_micros).min().unwrap_or_default();
        if !self.unions.leaving.is_empty() {
            self.thaw_overdue(time_micros)?;
            self.thaw_in_the_way_of(&steps)?;
        }
        let (mut origins, mut has_rotated) = (Vec::with_capacity(steps.len()), false);
        for Step { lane, item, .. } in &steps {
            let lane = &mut self.lanes[*lane];
            let through = lane.take(item);
            origins.extend(lane.has_joined.then_some(Origin {
                shard: lane.id(),
                stamp: item.stamp,
                shift: 0,
                through,
            }));
            let cut = self.log.as_ref().and_then(|log| log.cuts.get(&lane.id())).filter(|_| lane.has_joined);
            has_rotated |= cut.is_some_and(|cut| cut.reach().slot() < item.stamp.slot());
        }
        steps.retain(|step| self.lanes[step.lane].has_joined);
        let Some(log) = self.log.as_mut() else {
            self.joining.iter_mut().for_each(|joining| joining.passed_micros = joining.passed_micros.max(time_micros));
            return Ok(());
        };
        log.advance(time_micros, has_rotated)?;
        let has_text = steps.iter().any(|step| step.item.has_text() || step.item.gap.is_some());
        let after = if has_text { self.apply_texts(&steps, &origins)? } else { Aftermath::default() };
        self.write(&steps, origins, after).map(drop)
    }

    fn apply_texts(&mut self, steps: &[Step], origins: &[Origin]) -> Result<Aftermath> {
        self.meet_lanes();
        // The lanes have gone on past what changes nothing, and a snapshot may lie there.
        for origin in origins {
            self.unions.shards.entry(origin.shard).and_modify(|shard| shard.cut.through = origin.through);
        }
        let time_micros = steps.first().map_or(0, |step| step.item.time_micros);
        let mut edit = Edit::new(&mut self.unions, self.log.as_mut(), time_micros);
        for (step, origin) in steps.iter().zip(origins) {
            let mut last = None;
            self.transcripts[step.lane].statements(&step.item, |statement| {
                // A statement has a row for each of its tables.
                match (statement.effect.kind, statement.sql.zip(statement.context)) {
                    _ if last.replace(statement.number) == Some(statement.number) => Ok(()),
                    (Kind::Ddl | Kind::Statement, Some((sql, context))) => {
                        edit.apply(origin.shard, origin.stamp, Text { sql, context })
                    }
                    (Kind::Statement | Kind::Lost, _) => edit.check_all_known(origin.shard, origin.stamp),
                    _ => Ok(()),
                }
            })?;
        }
        Ok(edit.finish())
    }

    /// Makes an edit that no commit has brought about, with every lane where it stands.
    fn edit(&mut self, change: impl FnOnce(&mut Edit<'_>) -> Result<()>) -> Result<()> {
        self.meet_lanes();
        let time_micros = self.log.as_ref().map_or(0, GlobalLog::time_micros);
        let mut edit = Edit::new(&mut self.unions, self.log.as_mut(), time_micros);
        change(&mut edit)?;
        let after = edit.finish();
        self.write(&[], self.standing_origins(), after).map(drop)
    }

    fn standing_origins(&self) -> Vec<Origin> {
        let of_lane = |lane: &Lane| {
            let (shard, through) = (lane.id(), lane.cut.through);
            let told = self.log.as_ref().and_then(|log| log.cuts.get(&shard));
            let untold = lane.cut.ahead.iter().filter(|stamp| told.is_none_or(|cut| !cut.contains(**stamp)));
            untold.chain([&through]).map(|stamp| Origin { shard, stamp: *stamp, shift: 0, through }).collect_vec()
        };
        self.lanes.iter().filter(|lane| lane.has_joined).flat_map(of_lane).collect()
    }

    fn write(&mut self, steps: &[Step], origins: Vec<Origin>, after: Aftermath) -> Result<Option<Stamp>> {
        let (Self { archive, log: Some(log), unions, lanes, transcripts, .. }, is_edit) = (self, after.must_show)
        else {
            return Ok(None);
        };
        let stamp = Transaction { archive, log, unions, transcripts }.write(steps, origins, after)?;
        if let Some(stamp) = stamp.filter(|_| is_edit) {
            unions.settle(stamp);
            for lane in lanes {
                lane.has_departed = unions.leaving.iter().any(|id| unions.part(*id).shard == lane.id());
            }
        }
        Ok(stamp)
    }

    fn thaw_overdue(&mut self, time_micros: i64) -> Result<()> {
        let overdue = self.unions.overdue(time_micros);
        if overdue.is_empty() { Ok(()) } else { self.edit(|edit| edit.thaw(&overdue)) }
    }

    /// A table that is written or made again must first lose the rows that it had.
    fn thaw_in_the_way_of(&mut self, steps: &[Step]) -> Result<()> {
        let mut in_the_way = Vec::<PartId>::new();
        for step in steps {
            let frozen = self.unions.frozen_on(self.lanes[step.lane].id()).collect_vec();
            self.transcripts[step.lane].statements(&step.item, |statement| {
                let is_named = |name: &TableName| {
                    statement.table.is_some_and(|table| table == name || table.to_lowercase() == *name)
                };
                let named = frozen.iter().filter(|(id, _, name)| is_named(name) && !in_the_way.contains(id));
                in_the_way.extend(named.map(|(id, ..)| *id).collect_vec());
                Ok(())
            })?;
        }
        if in_the_way.is_empty() { Ok(()) } else { self.edit(|edit| edit.thaw(&in_the_way)) }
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
        is_done.then(|| self.thaw_overdue(i64::MAX)).transpose()?;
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
