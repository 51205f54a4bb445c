//! Holding a job's connections to one rate.

use std::num::NonZeroU64;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::stop::Stop;
use crate::{Archive, Result};

/// Time spent on other work counts towards the rate up to this much.
const MAX_CREDIT: Duration = Duration::from_millis(100);

/// Shared by the threads of one job.
pub struct Throttle {
    bytes_per_second: Option<NonZeroU64>,
    paid_until: Mutex<Instant>,
    stop: Stop,
}

impl Throttle {
    /// It fails once the archive's work is asked to stop.
    pub fn new(bytes_per_second: Option<NonZeroU64>, archive: &Archive) -> Self {
        Self { bytes_per_second, paid_until: Mutex::new(Instant::now()), stop: archive.stop().clone() }
    }

    /// The rate of each of so many processes that cannot share a throttle.
    pub fn share(&self, among: usize) -> Option<NonZeroU64> {
        self.bytes_per_second.map(|rate| NonZeroU64::new(rate.get() / among as u64).unwrap_or(NonZeroU64::MIN))
    }

    /// Waits out the time that moving `bytes` may take.
    pub fn pay(&self, bytes: usize) -> Result<()> {
        let Some(rate) = self.bytes_per_second else { return self.stop.check() };
        let now = Instant::now();
        let mut paid_until = self.paid_until.lock();
        *paid_until = (*paid_until).max(now - MAX_CREDIT) + Duration::from_secs_f64(bytes as f64 / rate.get() as f64);
        let wait = paid_until.saturating_duration_since(now);
        drop(paid_until);
        self.stop.sleep(wait)
    }
}
