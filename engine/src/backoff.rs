//! Trying again less and less often.

use std::time::{Duration, Instant};

#[derive(Clone, Debug)]
pub(crate) struct Backoff {
    first: Duration,
    longest: Duration,
    /// The tries since it was last reset.
    pub tries: u32,
    due: Instant,
}

impl Backoff {
    /// The first try is due at once.
    pub(crate) fn new(first: Duration, longest: Duration) -> Self {
        Self { first, longest, tries: 0, due: Instant::now() }
    }

    /// Counts a try, and says how long to wait for the next. Followers that failed together spread out.
    pub(crate) fn advance(&mut self) -> Duration {
        let wait = self.wait().mul_f64(rand::random_range(0.75..=1.0));
        (self.tries, self.due) = (self.tries.saturating_add(1), Instant::now() + wait);
        wait
    }

    pub(crate) fn put_off(&mut self, wait: Duration) {
        self.due = self.due.max(Instant::now() + wait);
    }

    pub(crate) fn is_due(&self) -> bool {
        self.due <= Instant::now()
    }

    /// Whether its trouble is so long ago that the next is a new one.
    pub(crate) fn is_stale(&self) -> bool {
        self.due.elapsed() > self.wait() + Duration::from_secs(30)
    }

    pub(crate) fn reset(&mut self) {
        *self = Self::new(self.first, self.longest);
    }

    fn wait(&self) -> Duration {
        self.first.saturating_mul(2u32.saturating_pow(self.tries)).min(self.longest)
    }
}
