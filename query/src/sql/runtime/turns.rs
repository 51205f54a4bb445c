//! How many statements run at one time. Small and large ones queue apart, so that a look-up never waits for a report.

use std::pin::pin;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout};

/// A statement that reads more rows is large: its scans hold buffers that no pool counts.
const SMALL_STATEMENT_ROWS: usize = 100_000;
/// How long a small statement keeps others waiting. One that takes longer is busy with something else than memory.
const SMALL_TURN: Duration = Duration::from_millis(500);

#[derive(Debug)]
pub(super) struct Turns {
    small: Arc<Semaphore>,
    large: Arc<Semaphore>,
    /// When each small turn began. Those who wait end the overdue ones: a timer for each would cost more than a look-up.
    begun: Mutex<Vec<(Instant, Weak<Revocable>)>>,
}

type Revocable = Mutex<Option<OwnedSemaphorePermit>>;

#[derive(Clone, Copy)]
pub(super) enum Size {
    Small,
    Large,
}

/// A statement's leave to run, until it is dropped.
pub(super) enum Turn {
    Small { _permit: Arc<Revocable> },
    Large { _permit: OwnedSemaphorePermit },
}

impl Turns {
    pub(super) fn new(small: usize, large: usize) -> Self {
        let [small, large] = [small, large].map(|count| Arc::new(Semaphore::new(count)));
        Self { small, large, begun: Mutex::default() }
    }

    pub(super) async fn wait(&self, size: Size) -> Option<Turn> {
        if let Size::Large = size {
            return Some(Turn::Large { _permit: self.large.clone().acquire_owned().await.ok()? });
        }
        let mut queued = pin!(self.small.clone().acquire_owned());
        let permit = loop {
            match timeout(SMALL_TURN / 4, &mut queued).await {
                Ok(permit) => break Arc::new(Mutex::new(permit.ok())),
                Err(_) => self.end_overdue(),
            }
        };
        let mut begun = self.begun.lock();
        begun.retain(|(_, permit)| permit.strong_count() > 0);
        begun.push((Instant::now(), Arc::downgrade(&permit)));
        Some(Turn::Small { _permit: permit })
    }

    fn end_overdue(&self) {
        let mut begun = self.begun.lock();
        let overdue = begun.extract_if(.., |(since, _)| since.elapsed() >= SMALL_TURN);
        overdue.filter_map(|(_, permit)| permit.upgrade()).for_each(|permit| *permit.lock() = None);
    }
}

impl Size {
    /// Of a statement that reads about so many rows. One that reads none needs no turn.
    pub(super) fn of(rows: usize) -> Option<Self> {
        match rows {
            0 => None,
            1..=SMALL_STATEMENT_ROWS => Some(Self::Small),
            _ => Some(Self::Large),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_small_statement_that_lingers_loses_its_turn() {
        let (turns, start) = (Turns::new(1, 1), Instant::now());
        let _lingering = turns.wait(Size::Small).await;
        assert!(turns.wait(Size::Small).await.is_some() && start.elapsed() >= SMALL_TURN);
    }
}
