//! Asking the server how far it is, which its stream does not tell.
//!
//! Once the stored log reaches a position that was read after a time, no commit up to that time is missing.

use std::time::{Duration, Instant, SystemTime};

use rowback_formats::temporal::MICROS_PER_SECOND;
use rowback_formats::{Flavor, GtidSet, Position};

use crate::Result;
use crate::server::{LogStatus, ReplicaStatus, Server, Session, log_expiry_seconds, now_micros};

/// How often the settings that can change under a running server are read again.
const REVIEW: Duration = Duration::from_secs(60);

pub(super) struct Watch {
    session: Session,
    reviewed: Option<Instant>,
    is_replica: bool,
    pub log_expiry_seconds: Option<u64>,
}

#[derive(Clone, Debug)]
pub(super) struct Probe {
    pub position: Position,
    pub gtids: GtidSet,
    pub purged: GtidSet,
    /// By the server's clock, as exact as its log's times. `None` for a replica that may be any way behind.
    pub time_micros: Option<i64>,
    /// That time by this machine's clock.
    pub local_time: SystemTime,
    /// By this machine's clock, and exact on any server: no commit up to this time lies beyond the position.
    pub complete_time: SystemTime,
    /// How far the server's clock is ahead of this machine's.
    pub clock_offset_micros: i64,
    /// How far a replica's lag has put that back.
    lag: Duration,
}

impl Probe {
    /// Whether it was taken late enough to vouch for a time of this machine's, but for any lag.
    pub(super) fn vouches_for(&self, time: SystemTime) -> bool {
        self.local_time + self.lag >= time
    }
}

impl Watch {
    pub(super) fn new(session: Session) -> Self {
        Self { session, reviewed: None, is_replica: false, log_expiry_seconds: None }
    }

    pub(super) fn probe(&mut self, server: &Server) -> Result<Probe> {
        let (session, is_due) = (&mut self.session, self.reviewed.is_none_or(|at| at.elapsed() > REVIEW));
        if is_due {
            (self.log_expiry_seconds, self.reviewed) = (log_expiry_seconds(session)?, Some(Instant::now()));
        }
        let now = SystemTime::now();
        let server_micros = now_micros(session)?;
        let asks_lag = is_due || self.is_replica;
        let channels = if asks_lag { ReplicaStatus::read(session, server.flavor, server.version)? } else { Vec::new() };
        self.is_replica = !channels.is_empty();
        // A replica counts its lag in whole seconds.
        let lag_seconds = channels.iter().try_fold(0, |most, channel| Some((channel.lag_seconds? + 1).max(most)));
        let time_micros = lag_seconds.map(|lag| server_micros - lag * MICROS_PER_SECOND);
        let time_micros =
            time_micros.map(|time| time - if server.logs_whole_seconds() { time % MICROS_PER_SECOND } else { 0 });
        let apart = (server.flavor == Flavor::MariaDb).then(|| server.executed(session)).transpose()?;
        let LogStatus { position, gtids } = LogStatus::read(session, server)?;
        let behind = Duration::from_micros(time_micros.map_or(0, |time| (server_micros - time).unsigned_abs()));
        let lag = Duration::from_secs(lag_seconds.unwrap_or(0).unsigned_abs());
        let (gtids, purged) = (apart.or(gtids).unwrap_or_default(), server.purged(session)?);
        let local_micros = chrono::DateTime::<chrono::Utc>::from(now).timestamp_micros();
        Ok(Probe {
            clock_offset_micros: server_micros - local_micros,
            position,
            gtids,
            purged,
            time_micros,
            local_time: now - behind,
            complete_time: now - lag,
            lag,
        })
    }
}
