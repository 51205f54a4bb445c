//! Following several servers as one database, whose logs are merged into the global source.
//!
//! ```text
//! follower ─> shard's source ─> lane ─┐
//! follower ─> shard's source ─> lane ─┼─> order ─> edit (DDL) ─> copy (rows) ─> global log
//! follower ─> shard's source ─> lane ─┘
//! ```
//!
//! The merger reads only the archive. It stores a binlog and a commit log, and no row twice: a table of the global
//! source is read from its shards' files.

mod aliases;
mod clocks;
mod copy;
mod definitions;
mod edit;
mod global_log;
mod item;
mod joining;
mod lane;
mod merger;
mod moves;
mod order;
mod roster;
mod routes;
mod transaction;
mod transcript;
mod unions;

use std::thread::ScopedJoinHandle;

use itertools::Itertools;
use uuid::Uuid;

use self::merger::Merger;
use crate::catalog::{GLOBAL_SOURCE, SourceId};
use crate::follow::Retries;
use crate::upkeep::{Caretaker, Duties};
use crate::{Access, Archive, Error, FollowOptions, FollowPolicy, Monitor, Result};

#[derive(Clone)]
pub struct ShardOptions {
    pub shards: Vec<Shard>,
    /// Each `PATTERN=db.table`. With none, the archive's own stay.
    pub routes: Vec<String>,
    /// Earlier shards whose rows are to be deleted from the union.
    pub removed: Vec<String>,
    pub policy: FollowPolicy,
}

#[derive(Clone)]
pub struct Shard {
    pub name: String,
    pub access: Access,
    /// Tells how its follower is doing.
    pub monitor: Monitor,
}

impl Archive {
    /// Follows each shard, and merges their logs, until `monitor` is told to stop or one of them fails for good.
    pub fn follow_shards(&self, options: &ShardOptions, monitor: &Monitor) -> Result<()> {
        let policy = FollowPolicy { tables: roster::tables(self, options)?, ..options.policy.clone() };
        let (source, role) = match roster::enlist(self, options, monitor.stopper()) {
            Err(Error::Stopped) => return Ok(()),
            enlisted => enlisted?,
        };
        let archive = self.shared_among(options.shards.len() + 1);
        let follow = |Shard { name, access, monitor: own }: &Shard| {
            let following =
                FollowOptions { access: access.clone(), source: Some(name.clone()), policy: policy.clone() };
            archive.follow(&following, own).inspect_err(|_| monitor.stop())
        };
        options.shards.iter().for_each(|shard| shard.monitor.update(|health| health.is_held = true));
        std::thread::scope(|scope| {
            let followers = options.shards.iter().map(|shard| scope.spawn(|| follow(shard))).collect_vec();
            let merged = scope.spawn(|| archive.merge(options, source, role, monitor)).join();
            for Shard { monitor: own, .. } in &options.shards {
                own.update(|health| health.is_held = false);
                if !matches!(merged, Ok(Ok(()))) || monitor.stopper().is_requested() {
                    own.stop();
                }
            }
            let ended = followers.into_iter().map(ScopedJoinHandle::join).chain([merged]).collect_vec();
            ended.into_iter().try_for_each(|outcome| outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    }

    fn merge(&self, options: &ShardOptions, source: SourceId, role: Uuid, monitor: &Monitor) -> Result<()> {
        let (_span, policy) = (tracing::info_span!("follow", source = GLOBAL_SOURCE).entered(), &options.policy);
        let own = monitor.clone();
        let report = move |_, is_failing| own.update(|health| health.is_upkeep_failing = is_failing);
        // It outlives each merger, since its own expiry is among the writers that make one start again.
        let caretaker = Caretaker::start(self, Duties { source, retain: policy.retain, grace: policy.grace }, report)?;
        persevere(monitor, policy.once, || Merger::load(self, options, role, monitor)?.run(&caretaker))?;
        if monitor.stopper().is_requested() { Ok(()) } else { caretaker.finish(monitor.stopper()) }
    }
}

/// Repeats `attempt` until it says that it is done. Each starts from what the archive holds.
fn persevere(monitor: &Monitor, is_once: bool, mut attempt: impl FnMut() -> Result<bool>) -> Result<()> {
    let mut retries = Retries::new(monitor, is_once);
    monitor.update(|health| (health.source, health.is_merger) = (GLOBAL_SOURCE.into(), true));
    loop {
        match attempt().or_else(|fault| retries.sit_out(fault).map(|()| false)) {
            Ok(true) | Err(Error::Stopped) => return Ok(()),
            Ok(false) => {}
            Err(fault) => return Err(fault),
        }
    }
}
