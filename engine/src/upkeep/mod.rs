//! Keeping an archive in shape: merging small files, deleting spare ones, expiring history, and checking the rest.

mod caretaker;
mod check;
mod collect;
mod expire;
mod lease;
mod logs;
mod purge;
mod runs;
mod tiers;

pub(crate) use caretaker::{Caretaker, Duties};
pub use check::{CheckReport, Damage};
pub use expire::{ExpiryPlan, ExpiryReport};
pub use lease::Lease;
pub use purge::PurgePlan;

/// A checkpoint is written after so many entries, so a reader with no index replays no more.
pub(crate) const CHECKPOINT_ENTRIES: u64 = 128;

pub(crate) fn micros_ago(age: std::time::Duration) -> i64 {
    chrono::Utc::now().timestamp_micros().saturating_sub(age.as_micros().try_into().unwrap_or(i64::MAX))
}
