//! Watching a follower or a continuous comparison, and stopping it.

use std::fmt::Display;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use serde::Serialize;

use crate::Result;
use crate::stop::Stop;

/// Shared by one follower and whoever looks after it.
#[derive(Clone, Debug, Default)]
pub struct Monitor {
    pub(super) stop: Stop,
    health: Arc<Mutex<Health>>,
}

/// How a follower is doing. Counts are since its start.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Health {
    pub source: String,
    /// Whether it merges shards, and so has no server, tables or changes of its own.
    #[serde(skip)]
    pub is_merger: bool,
    pub is_connected: bool,
    /// Why it is not storing commits.
    pub fault: Option<String>,
    /// The time, by this machine's clock, up to which every commit is stored.
    #[serde(skip)]
    pub known_until: Option<SystemTime>,
    /// Where the stored log ends.
    pub position: Option<String>,
    /// How long the server keeps its logs, if not for ever.
    #[serde(skip)]
    pub log_expiry: Option<Duration>,
    pub is_snapshotting: bool,
    pub exact_tables: usize,
    pub inexact_tables: usize,
    /// The runs that compaction has yet to fold, and their size.
    pub runs: u64,
    pub run_bytes: u64,
    /// Whether the last round of compaction, expiry and collection met a fault.
    pub is_upkeep_failing: bool,
    pub transactions: u64,
    pub changes: u64,
    pub snapshot_tables: u64,
    pub snapshot_rows: u64,
    pub faults: u64,
    /// When any process last recorded a comparison with a server.
    #[serde(skip)]
    pub last_verified: Option<SystemTime>,
    /// Of continuous verifying: its whole passes, what it has read, how often a table differed, and the tables that its
    /// last pass could not compare.
    pub verify_passes: u64,
    pub verified_bytes: u64,
    pub verify_differences: u64,
    pub unverified_tables: u64,
    /// What the follower tells a comparison beside it: the patterns of the tables that it takes.
    #[serde(skip)]
    pub(crate) followed: Vec<String>,
    /// What a shard's follower tells the merger: how far its server's clock is ahead, a time of this machine's up to which
    /// every commit is stored, and whether it has once had no snapshot to take and no backlog.
    #[serde(skip)]
    pub(crate) clock_offset_micros: Option<i64>,
    #[serde(skip)]
    pub(crate) vouched: Option<SystemTime>,
    #[serde(skip)]
    pub(crate) has_caught_up: bool,
    /// What the merger tells it: that the merge waits for news, and that a single run must not end yet.
    #[serde(skip)]
    pub(crate) is_awaited: bool,
    #[serde(skip)]
    pub(crate) is_held: bool,
}

impl Monitor {
    /// Asks the follower to store what it has received, and return.
    pub fn stop(&self) {
        self.stop.request();
    }

    pub fn health(&self) -> Health {
        self.health.lock().clone()
    }

    /// Reports a fault that keeps a source's follower from starting, and blocks for a while. It fails if told to stop.
    pub fn wait_out(&self, source: String, fault: &dyn Display, wait: Duration) -> Result<()> {
        tracing::warn!(source, retry_ms = wait.as_millis() as u64, "{fault}");
        self.update(|it| (it.source, it.fault, it.faults) = (source, Some(fault.to_string()), it.faults + 1));
        self.stop.sleep(wait)
    }

    pub(crate) fn stopper(&self) -> &Stop {
        &self.stop
    }

    pub(crate) fn update(&self, change: impl FnOnce(&mut Health)) {
        change(&mut self.health.lock());
    }
}

impl Health {
    pub fn lag(&self) -> Option<Duration> {
        self.known_until.map(|time| time.elapsed().unwrap_or_default())
    }

    /// How long it is until the server may purge a log that is not stored yet.
    pub fn purge_margin(&self) -> Option<Duration> {
        Some(self.log_expiry?.saturating_sub(self.lag()?))
    }
}
