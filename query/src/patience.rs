//! Waiting briefly for a follower that is about to store a point, or for the files that have replaced others.

use std::time::{Duration, Instant};

use crate::{Error, Result};

const PATIENCE: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(25);

/// Repeats `attempt`, which blocks and must look at the archive afresh, while its error may pass.
pub(crate) fn patiently<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let begun = Instant::now();
    loop {
        match attempt() {
            Err(Error::Passing(_)) if begun.elapsed() < PATIENCE => std::thread::sleep(POLL),
            outcome => return outcome.map_err(Error::lasting),
        }
    }
}
