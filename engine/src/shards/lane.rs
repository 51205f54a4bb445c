//! One shard's commits that wait to be merged, a bounded stretch at a time, and its XA branches.

use std::collections::{HashMap, VecDeque};
use std::ops::ControlFlow;
use std::time::SystemTime;

use itertools::Itertools;

use super::item::{Item, gtrid, visit};
use crate::catalog::{Cut, Prepare, ShardProgress, SourceId, SourceRecord};
use crate::files::commit_log::Outcome;
use crate::{Archive, Monitor, Result, Stamp};

/// About what a waiting commit takes in memory, with its share of the branches.
pub(super) const ITEM_BYTES: usize = 400;

pub(super) struct Lane {
    pub record: SourceRecord,
    /// `None` for a shard that is being removed, of which nothing more will come.
    pub monitor: Option<Monitor>,
    /// Whether its commits are in the global log. Until then they are only passed.
    pub has_joined: bool,
    pub cut: Cut,
    /// How many of its snapshots the unions have been held against.
    pub marks: usize,
    /// What is taken off the times that it reads.
    pub skew_micros: i64,
    /// Whether it has dropped, truncated or renamed a table that the others have not yet.
    pub has_departed: bool,
    /// The time of its last DDL, and how many it has had at that time.
    last_ddl: (i64, u32),
    queue: VecDeque<Item>,
    capacity: usize,
    /// Up to where the queue goes, and the source's revision then, if that was all that it had.
    loaded: Stamp,
    drained_at: Option<u64>,
    known_until_micros: i64,
    /// By this machine's clock, a time up to which the stored log has every commit.
    vouched: Option<SystemTime>,
    /// By their global transactions' ids, each in the order of the log.
    branches: HashMap<String, Vec<Branch>, foldhash::fast::RandomState>,
}

pub(super) struct Branch {
    pub prepare: Prepare,
    pub commit: Option<Item>,
    /// How far beyond the queue its decision has been looked for.
    scouted: Stamp,
}

impl Lane {
    pub(super) fn new(
        record: SourceRecord,
        monitor: Option<Monitor>,
        progress: ShardProgress,
        capacity: usize,
    ) -> Self {
        let ShardProgress { cut, prepared, marks } = progress;
        let mut lane = Self {
            record,
            monitor,
            has_joined: true,
            loaded: cut.through,
            cut,
            marks,
            skew_micros: 0,
            has_departed: false,
            last_ddl: (0, 0),
            queue: VecDeque::new(),
            capacity,
            drained_at: None,
            known_until_micros: 0,
            vouched: None,
            branches: HashMap::default(),
        };
        prepared.into_iter().for_each(|prepare| lane.open_branch(prepare));
        lane
    }

    pub(super) fn id(&self) -> SourceId {
        self.record.id
    }

    pub(super) fn name(&self) -> &str {
        &self.record.name
    }

    pub(super) fn progress(&self) -> ShardProgress {
        let prepared =
            self.branches.values().flatten().map(|branch| &branch.prepare).filter(|it| it.end <= self.cut.through);
        ShardProgress {
            cut: self.cut.clone(),
            prepared: prepared.cloned().sorted_by_key(|it| it.end).collect(),
            marks: self.marks,
        }
    }

    pub(super) fn head(&self) -> Option<&Item> {
        self.queue.front()
    }

    /// Among heads of one time, as there are many where that is a whole second, the lowest goes first. That keeps the
    /// shards in step through the same DDL.
    pub(super) fn rank(&self, head: &Item) -> impl Ord + use<> {
        (self.has_departed, self.ddl_at(head.time_micros), head.has_text())
    }

    fn ddl_at(&self, time_micros: i64) -> u32 {
        if self.last_ddl.0 == time_micros { self.last_ddl.1 } else { 0 }
    }

    pub(super) fn branches(&self, gtrid: &str) -> &[Branch] {
        self.branches.get(gtrid).map_or(&[], Vec::as_slice)
    }

    pub(super) fn all_branches(&self) -> impl Iterator<Item = &Branch> {
        self.branches.values().flatten()
    }

    /// Whether the queue has all that is stored.
    pub(super) fn is_drained(&self) -> bool {
        self.drained_at.is_some()
    }

    /// Whether the queue has every commit that was made by a time of this machine's, or else is as long as it can be.
    pub(super) fn has_all_by(&self, time: SystemTime) -> bool {
        self.monitor.is_none() || self.vouched >= Some(time) || !self.is_drained()
    }

    /// No commit up to this time is still to come.
    pub(super) fn merged_until_micros(&self) -> i64 {
        self.head().map_or(self.known_until_micros, |head| head.time_micros - 1)
    }

    /// Whether it has too few commits at hand to tell what comes next.
    pub(super) fn runs_low(&self) -> bool {
        !self.is_drained() && self.queue.len() < self.capacity / 2
    }

    /// How many of the shard's snapshots the cut has passed.
    pub(super) fn marks_passed(&self) -> usize {
        self.record.marks.partition_point(|mark| mark.stamp <= self.cut.through)
    }

    pub(super) fn fill(&mut self, archive: &Archive) -> Result<()> {
        // What is vouched for was stored before that was said.
        let vouched = self.monitor.as_ref().and_then(|monitor| monitor.health().vouched);
        let revision = archive.index().head(self.id())?.revision;
        if self.drained_at.map_or(self.runs_low(), |drained| drained != revision) {
            if let Some(record) = archive.index().sources()?.into_iter().find(|source| source.id == self.id()) {
                self.record = record;
            }
            let (record, after) = (self.record.clone(), self.loaded);
            let end = visit(archive, (&record, self.skew_micros), after, |item| {
                if self.queue.len() >= self.capacity {
                    return ControlFlow::Break(());
                }
                self.loaded = item.stamp;
                self.note_branch(&item);
                self.queue.push_back(item);
                self.pass_voids();
                ControlFlow::Continue(())
            })?;
            self.drained_at = end.map(|_| revision);
            if let Some(end) = end {
                (self.loaded, self.known_until_micros) = end;
            }
            self.pass_voids();
        }
        self.vouched = vouched;
        Ok(())
    }

    /// Looks beyond a full queue for what became of a transaction's branches.
    pub(super) fn scout(&mut self, archive: &Archive, id: &str) -> Result<()> {
        let open = self.branches(id).iter().filter(|branch| branch.commit.is_none());
        let Some(after) = open.map(|branch| branch.scouted.max(self.loaded)).min() else { return Ok(()) };
        let end = visit(archive, (&self.record.clone(), self.skew_micros), after, |item| {
            if matches!(&item.outcome, Outcome::XaCommitted(xid) | Outcome::XaRolledBack(xid) if gtrid(xid) == id) {
                self.note_branch(&item);
            }
            let is_decided = self.branches(id).iter().all(|branch| branch.commit.is_some());
            if is_decided { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        if let Some((branches, (end, _))) = self.branches.get_mut(id).zip(end) {
            branches.iter_mut().for_each(|branch| branch.scouted = end);
        }
        Ok(())
    }

    /// Takes a commit into the cut, and says up to where that is unbroken with it.
    pub(super) fn take(&mut self, item: &Item) -> Stamp {
        if let Some((id, branches)) = item.gtrid().and_then(|id| Some((id, self.branches.get_mut(id)?))) {
            branches.retain(|branch| branch.commit.as_ref().is_none_or(|commit| commit.stamp != item.stamp));
            if branches.is_empty() {
                self.branches.remove(id);
            }
        }
        if item.has_text() {
            self.last_ddl = (item.time_micros, self.ddl_at(item.time_micros) + 1);
        }
        match self.queue.pop_front_if(|head| head.stamp == item.stamp) {
            Some(_) => self.cut.pass(item.stamp),
            None => self.cut.include(item.stamp),
        }
        let through = self.cut.through;
        self.pass_voids();
        through
    }

    /// Goes past the commits that change nothing, or have gone ahead.
    fn pass_voids(&mut self) {
        while let Some(item) = self.queue.pop_front_if(|head| head.is_void() || self.cut.contains(head.stamp)) {
            self.cut.pass(item.stamp);
        }
        if self.queue.is_empty() {
            self.cut.pass(self.loaded);
        }
    }

    fn open_branch(&mut self, prepare: Prepare) {
        let branches = self.branches.entry(gtrid(&prepare.xid).into()).or_default();
        branches.push(Branch { prepare, commit: None, scouted: Stamp::ZERO });
    }

    pub(super) fn note_branch(&mut self, item: &Item) {
        let (xid, is_committed) = match &item.outcome {
            Outcome::XaPrepared(xid) => {
                let (start, end, time_micros) = (item.start, item.stamp, item.time_micros);
                return self.open_branch(Prepare { xid: xid.clone(), start, end, time_micros });
            }
            Outcome::XaCommitted(xid) => (xid, !self.cut.contains(item.stamp)),
            Outcome::XaRolledBack(xid) => (xid, false),
            // A branch may have been decided in a gap, and would be waited for in vain.
            _ if item.gap.is_some() => {
                return self.branches.values_mut().for_each(|branches| branches.retain(|it| it.commit.is_some()));
            }
            Outcome::Committed | Outcome::RolledBack => return,
        };
        let Some(branches) = self.branches.get_mut(gtrid(xid)) else { return };
        match branches.iter().position(|branch| branch.prepare.xid == *xid && branch.commit.is_none()) {
            Some(index) if is_committed => branches[index].commit = Some(item.clone()),
            Some(index) => drop(branches.remove(index)),
            None => {}
        }
        if branches.is_empty() {
            self.branches.remove(gtrid(xid));
        }
    }
}
