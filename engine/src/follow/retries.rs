//! Going on after a fault, for a follower and for the merger of shards.

use std::time::Duration;

use tracing::warn;

use super::Monitor;
use crate::backoff::Backoff;
use crate::{Error, Result};

const FIRST_WAIT: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// How many faults in a row end a job that is to end anyway.
const MAX_FAULTS_ONCE: u32 = 6;

pub(crate) struct Retries<'a> {
    monitor: &'a Monitor,
    is_once: bool,
    backoff: Backoff,
}

impl<'a> Retries<'a> {
    pub(crate) fn new(monitor: &'a Monitor, is_once: bool) -> Self {
        Self { monitor, is_once, backoff: Backoff::new(FIRST_WAIT, LONGEST_WAIT) }
    }

    /// Reports a fault and waits for the next try, or gives it back if there is to be none.
    pub(crate) fn sit_out(&mut self, fault: Error) -> Result<()> {
        if self.monitor.health().fault.is_none() {
            self.backoff.reset();
        }
        if fault.is_fatal() || self.is_once && self.backoff.tries >= MAX_FAULTS_ONCE {
            return Err(fault);
        }
        let wait = self.backoff.advance();
        warn!(retry_ms = wait.as_millis() as u64, "{fault}");
        self.monitor.update(|health| (health.fault, health.faults) = (Some(fault.to_string()), health.faults + 1));
        self.monitor.stopper().sleep(wait)
    }
}
