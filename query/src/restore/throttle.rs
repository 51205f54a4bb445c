//! Holding connections that load rows to one rate.

use std::num::NonZeroU64;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

pub(super) struct Throttle {
    bytes_per_second: Option<NonZeroU64>,
    begun: Instant,
    sent_bytes: AtomicU64,
}

impl Throttle {
    pub(super) fn new(bytes_per_second: Option<NonZeroU64>) -> Self {
        Self { bytes_per_second, begun: Instant::now(), sent_bytes: 0.into() }
    }

    /// The rate of each of so many processes that cannot share one.
    pub(super) fn share(&self, among: usize) -> Option<NonZeroU64> {
        self.bytes_per_second.map(|rate| NonZeroU64::new(rate.get() / among as u64).unwrap_or(NonZeroU64::MIN))
    }

    /// Waits until so many more bytes are due.
    pub(super) fn pay(&self, bytes: u64) {
        let sent = self.sent_bytes.fetch_add(bytes, Relaxed) + bytes;
        if let Some(rate) = self.bytes_per_second {
            std::thread::sleep(
                Duration::from_secs_f64(sent as f64 / rate.get() as f64).saturating_sub(self.begun.elapsed()),
            );
        }
    }

    pub(super) fn sent_bytes(&self) -> u64 {
        self.sent_bytes.load(Relaxed)
    }
}
