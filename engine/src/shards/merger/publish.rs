//! Making one entry of what the merger has written, and saying what it waits for.

use std::time::{Duration, Instant, SystemTime};

use itertools::Itertools;
use tracing::{info, warn};

use super::{Merger, POLL};
use crate::catalog::{Claim, Entry, Membership, Merge, Record, Sighting};
use crate::shards::order::Wait;
use crate::store::Stowing;
use crate::{Archive, Monitor, Result, Shard};

/// How often the time is stored up to which idle shards are merged.
const IDLE_INTERVAL: Duration = Duration::from_millis(500);
const RELEASE_INTERVAL: Duration = Duration::from_secs(10);
/// A shorter wait is not worth telling.
const LONG_WAIT: Duration = Duration::from_secs(3);

/// Catches up, and gives the claim on the global source if that is still there after its time.
pub(super) fn wait_out_claim(archive: &Archive, monitor: &Monitor) -> Result<Option<Claim>> {
    let begun = Instant::now();
    loop {
        archive.catch_up()?;
        match archive.index().merge()?.map(|(id, _)| archive.index().claim(id)).transpose()?.flatten() {
            Some(claim) if begun.elapsed() < Duration::from_millis(claim.millis) => monitor.stopper().sleep(POLL)?,
            claim => return Ok(claim),
        }
    }
}

impl Merger<'_> {
    /// False if another writer came first.
    pub(super) fn publish(&mut self, wait: Option<&Wait>, is_last: bool) -> Result<bool> {
        let transactions = self.log.as_mut().map_or(0, |log| std::mem::take(&mut log.transactions));
        if transactions == 0 && !is_last && self.published.elapsed() < IDLE_INTERVAL {
            return Ok(true);
        }
        let (id, until_micros, merge) = (self.unions.source.id, self.merged_until_micros(), self.standing(wait));
        let ([mut removed, mut added], archive) = (Default::default(), self.archive);
        if let Some(log) = &mut self.log {
            if self.released.is_none_or(|at| at.elapsed() >= RELEASE_INTERVAL) {
                let retain = self.unions.source.settle_raw_retain(self.options.policy.raw_retain);
                [removed, added] = log.release(archive, &self.unions.source, retain)?;
                self.released = Some(Instant::now());
            }
            added.extend(log.take_records(until_micros)?);
        }
        match merge.waiting.as_ref().filter(|_| merge.waiting != self.merge.waiting) {
            Some(why) if matches!(wait, Some(Wait::Newcomers)) && !is_last => info!("{why}"),
            Some(why) => warn!("{why}"),
            None => {}
        }
        added.extend(
            self.unions.take_records().into_iter().chain((merge != self.merge).then(|| Record::Merge(merge.clone()))),
        );
        self.head.sign(self.role, Sighting { is_last, ..Sighting::default() });
        let entry =
            Entry::replacing(id, removed, added).revising(id, &mut self.head).ending_claim(id, self.claim.take());
        let staging = self.log.as_ref().map_or_else(|| archive.staging(Stowing::TAIL), |log| log.staging.clone());
        if !archive.commit(&entry, &staging)? {
            return Ok(false);
        }
        (self.merge, self.published) = (merge, Instant::now());
        self.monitor.update(|health| {
            (health.is_connected, health.fault) = (!is_last, None);
            health.transactions += transactions;
            health.position = self.log.as_ref().map(|log| self.unions.source.place(log.end()));
            let known = self.log.as_ref().map(|log| Duration::from_micros(log.time_micros().unsigned_abs()));
            health.known_until = known.map(|since_epoch| SystemTime::UNIX_EPOCH + since_epoch);
        });
        Ok(true)
    }

    fn standing(&self, wait: Option<&Wait>) -> Merge {
        let mut merge = self.merge.clone();
        for (name, membership) in &mut merge.shards {
            match self.lanes.iter().find(|lane| lane.name() == name) {
                Some(lane) if lane.has_joined => *membership = Membership::Merged(lane.progress()),
                None if *membership != Membership::Joining => *membership = Membership::Removed,
                _ => {}
            }
        }
        if let Some(log) = &self.log {
            merge.cuts.clone_from(&log.cuts);
        }
        Merge { waiting: self.describe(wait), ..merge }
    }

    fn describe(&self, wait: Option<&Wait>) -> Option<String> {
        let trouble = |shard: &Shard| match shard.monitor.health() {
            health if health.fault.is_some() && !health.is_connected => Some(format!("{}, which is down", shard.name)),
            health => {
                health.lag().filter(|lag| *lag > LONG_WAIT).map(|_| format!("{}, whose log is behind", shard.name))
            }
        };
        let troubles = self.options.shards.iter().filter_map(trouble).join(", and for ");
        let name = |lane: &usize| self.lanes.get(*lane).map(|lane| lane.name()).unwrap_or_default();
        Some(match wait? {
            _ if !troubles.is_empty() => format!("the merge waits for {troubles}"),
            Wait::Newcomers => {
                let names = self.newcomers().iter().map(|shard| &shard.name).join(", ");
                format!("the merge waits until every table is known exactly on {names}")
            }
            _ if self.unblocked.elapsed() < LONG_WAIT => return None,
            Wait::Idle => return None,
            Wait::Lane(lane) => format!("the merge waits for {}, whose log is behind", name(lane)),
            Wait::Branch { lane, gtrid } => format!(
                "the merge waits for {} to decide its branch of the XA transaction {gtrid}, which another shard may have \
                 committed; XA RECOVER lists it",
                name(lane)
            ),
        })
    }
}
