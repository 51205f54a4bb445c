//! Following a live server: its log into the archive as it is written, with snapshots and upkeep alongside.
//!
//! ```text
//! server ─ receiver ─> spool ─> committer ─> one entry, a few times a second
//!    └──── snapshots, on a thread of their own ─────┘            upkeep, on another
//! ```
//!
//! Everything local is disposable. After any fault the follower starts again from what the archive holds.

mod bases;
mod committer;
mod feed;
mod follower;
mod locate;
mod monitor;
mod receiver;
mod retries;
#[cfg(test)]
mod simulation;
mod spool;
mod watch;

use std::num::NonZeroU32;
use std::time::Duration;

pub use monitor::{Health, Monitor};
pub(crate) use retries::Retries;

use self::follower::Follower;
use crate::{Access, Archive, CompactOptions, Result, TableFilter};

#[derive(Clone)]
pub struct FollowOptions {
    pub access: Access,
    /// By default, the archive's only source.
    pub source: Option<String>,
    pub policy: FollowPolicy,
}

/// What a follower stores, and for how long.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FollowPolicy {
    /// With nothing to include, it takes the tables that the source's last follower took. `*.*` takes all again.
    pub tables: TableFilter,
    /// Whether to end on reaching the position that the server has after any snapshot.
    pub once: bool,
    /// Whether to snapshot a table again when it stops being exact.
    pub auto_snapshot: bool,
    /// Whether a first start takes in the logs that the server still has, and carries its snapshots back through them.
    pub reach_back: bool,
    /// How long history is kept. By default, for ever.
    pub retain: Option<Duration>,
    /// How long a log file's own bytes are kept after its last commit. The source remembers it; at first it is 7 days.
    pub raw_retain: Option<Duration>,
    /// As [`CompactOptions::grace`].
    pub grace: Duration,
    /// Its id as a replica. By default a random one above two billion, which no other replica is likely to have.
    pub server_id: Option<NonZeroU32>,
}

impl Default for FollowPolicy {
    fn default() -> Self {
        Self {
            tables: TableFilter::default(),
            once: false,
            auto_snapshot: true,
            reach_back: true,
            retain: None,
            raw_retain: None,
            grace: CompactOptions::default().grace,
            server_id: None,
        }
    }
}

impl Archive {
    /// Runs until `monitor` is told to stop, and then stores what it has received. It reports through `tracing`.
    ///
    /// A fault at the start is an error. Later ones are retried, but for damage to the archive and a newer follower.
    pub fn follow(&self, options: &FollowOptions, monitor: &Monitor) -> Result<()> {
        self.catch_up()?;
        let (source, mut options) = (self.choose_source(options.source.as_deref())?.record, options.clone());
        let _span = tracing::info_span!("follow", source = source.name).entered();
        options.policy.tables = options.policy.tables.or_including(&source.followed)?;
        let included = options.policy.tables.included();
        monitor.update(|health| (health.source, health.followed) = (source.name, included.clone()));
        if !included.is_empty() {
            tracing::info!("taking only {}; --table '*.*' takes every table", included.join(", "));
        }
        Follower::new(self, &options, monitor).run()
    }
}
