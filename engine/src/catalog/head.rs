//! What changes with nearly every entry of a source, kept small.

use rowback_formats::{GtidSet, Position};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::Stamp;

/// A follower that has written nothing for this long is taken to be gone.
const FOLLOWER_SILENCE_MICROS: i64 = 10_000_000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Head {
    /// Counts the entries that changed the source's logs or eras. Each requires the revision that it built on.
    pub revision: u64,
    pub horizon: Horizon,
    /// The transactions that have been removed from the commit log.
    pub horizon_gtids: GtidSet,
    /// The last that took the source on. Any other must stop.
    pub follower: Option<Follower>,
}

/// The earliest point that has not expired.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Horizon {
    pub stamp: Stamp,
    pub time_micros: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Follower {
    pub id: Uuid,
    /// By its own clock.
    pub written_micros: i64,
    pub sighting: Sighting,
}

/// What a follower last saw of its server.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sighting {
    /// Whether the follower was ending.
    pub is_last: bool,
    pub server_position: Option<Position>,
    /// What it had received, stored or not.
    pub retrieved_gtids: GtidSet,
    /// How long the server keeps its logs, if not for ever.
    pub log_expiry_seconds: Option<u64>,
}

/// Asks the follower to hold its commits, for a writer that would otherwise always be overtaken.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Claim {
    pub id: Uuid,
    /// From when the follower sees it.
    pub millis: u64,
}

impl Head {
    /// Names the follower that is writing this head now.
    pub(crate) fn sign(&mut self, id: Uuid, sighting: Sighting) {
        self.follower = Some(Follower { id, written_micros: chrono::Utc::now().timestamp_micros(), sighting });
    }

    pub(crate) fn is_signed_by(&self, id: Uuid) -> bool {
        self.follower.as_ref().is_some_and(|follower| follower.id == id)
    }

    pub(crate) fn is_followed(&self) -> bool {
        let since = chrono::Utc::now().timestamp_micros() - FOLLOWER_SILENCE_MICROS;
        self.follower.as_ref().is_some_and(|follower| !follower.sighting.is_last && follower.written_micros > since)
    }
}
