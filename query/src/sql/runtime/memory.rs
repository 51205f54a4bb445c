//! One limit on memory for all sessions, under which a large sort can finish and a large join fails alone.
//!
//! In DataFusion's own pools, operators that can spill fill all memory before they do, and so starve the merge that
//! follows them, which cannot. Here they share only a part of it. And there, whoever asks last is refused; here it is
//! the statement that holds most.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};

use datafusion::error::Result;
use datafusion::execution::memory_pool::{
    FairSpillPool, GreedyMemoryPool, MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation,
};
use parking_lot::Mutex;

use super::turns::{Size, Turn, Turns};
use crate::sql::clients::Client;
use crate::{Code, Error};

/// What is set aside for each large statement that runs at one time.
const LARGE_STATEMENT_BYTES: usize = 256 << 20;

/// What all sessions of a process draw on.
#[derive(Debug)]
pub(crate) struct Commons {
    limit_bytes: usize,
    all: GreedyMemoryPool,
    spillable: FairSpillPool,
    sessions: Mutex<Vec<Weak<Memory>>>,
    /// How many statements can run at one time.
    statements: usize,
    turns: Option<Turns>,
}

/// One session's part of it.
#[derive(Debug)]
pub(super) struct Memory {
    commons: Arc<Commons>,
    client: Arc<Client>,
    held_bytes: AtomicUsize,
}

impl Commons {
    pub(crate) fn for_one(limit_bytes: usize) -> Self {
        let (all, spillable) = (GreedyMemoryPool::new(limit_bytes), FairSpillPool::new(limit_bytes / 3));
        Self { limit_bytes, all, spillable, sessions: Mutex::default(), statements: 1, turns: None }
    }

    pub(crate) fn for_many(limit_bytes: usize) -> Self {
        let cores = crate::handle::machine_cores();
        let large = (limit_bytes / LARGE_STATEMENT_BYTES).clamp(2, 4 * cores);
        let small = (2 * cores).min(2 * large);
        Self { statements: small + large, turns: Some(Turns::new(small, large)), ..Self::for_one(limit_bytes) }
    }
}

impl Memory {
    pub(super) fn new(client: Arc<Client>) -> Arc<Self> {
        let commons = Arc::clone(&client.clients.commons);
        let memory = Arc::new(Self { commons, client, held_bytes: AtomicUsize::new(0) });
        let mut sessions = memory.commons.sessions.lock();
        sessions.retain(|session| session.strong_count() > 0);
        sessions.push(Arc::downgrade(&memory));
        drop(sessions);
        memory
    }

    /// What a statement can count on, however many others run.
    pub(super) fn share_bytes(&self) -> usize {
        self.commons.limit_bytes / self.commons.statements
    }

    /// Waits until a statement of this size may run. `None` where it has no others to wait for.
    pub(super) async fn turn(&self, size: Size) -> Option<Turn> {
        self.commons.turns.as_ref()?.wait(size).await
    }

    fn held(&self) -> usize {
        self.held_bytes.load(Ordering::Relaxed)
    }

    fn share_of(&self, consumer: &MemoryConsumer) -> Option<&FairSpillPool> {
        consumer.can_spill().then_some(&self.commons.spillable)
    }

    /// Ends the statement that holds most, if that is more than this one would. What it holds is soon free.
    fn displaces_another(&self, bytes: usize) -> bool {
        let sessions = Vec::from_iter(self.commons.sessions.lock().iter().filter_map(Weak::upgrade));
        let largest = sessions.into_iter().max_by_key(|session| session.held());
        let largest = largest.filter(|largest| largest.held() > self.held().saturating_add(bytes));
        largest.map(|largest| largest.client.interrupt().raise(exhausted("it held most when memory ran out"))).is_some()
    }
}

pub(super) fn exhausted(cause: &str) -> Error {
    Code::OutOfMemory
        .error(format!("the query needs more memory than it may use\n  cause: {cause}\n  try:   a larger --memory"))
}

impl MemoryPool for Memory {
    fn name(&self) -> &str {
        "memory"
    }

    fn register(&self, consumer: &MemoryConsumer) {
        self.commons.spillable.register(consumer);
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.commons.spillable.unregister(consumer);
    }

    fn grow(&self, reservation: &MemoryReservation, bytes: usize) {
        self.held_bytes.fetch_add(bytes, Ordering::Relaxed);
        self.commons.all.grow(reservation, bytes);
        self.share_of(reservation.consumer()).inspect(|share| share.grow(reservation, bytes));
    }

    fn shrink(&self, reservation: &MemoryReservation, bytes: usize) {
        self.held_bytes.fetch_sub(bytes, Ordering::Relaxed);
        self.commons.all.shrink(reservation, bytes);
        self.share_of(reservation.consumer()).inspect(|share| share.shrink(reservation, bytes));
    }

    fn try_grow(&self, reservation: &MemoryReservation, bytes: usize) -> Result<()> {
        // Some operators take memory without asking, and can put the pool past its limit for a moment.
        if bytes == 0 {
            return Ok(());
        }
        let (all, share) = (&self.commons.all, self.share_of(reservation.consumer()));
        let granted = all.try_grow(reservation, bytes).and_then(|()| {
            let granted = share.map_or(Ok(()), |share| share.try_grow(reservation, bytes));
            granted.inspect_err(|_| all.shrink(reservation, bytes))
        });
        let can_spill = share.is_some() && reservation.size() > 0;
        match granted {
            Ok(()) => drop(self.held_bytes.fetch_add(bytes, Ordering::Relaxed)),
            Err(refusal) if can_spill || self.commons.turns.is_none() => return Err(refusal),
            // Its share is small only because others spill too.
            Err(_) if all.reserved().saturating_add(bytes) <= self.commons.limit_bytes => self.grow(reservation, bytes),
            Err(_) if self.displaces_another(bytes) => self.grow(reservation, bytes),
            Err(refusal) => return Err(refusal),
        }
        Ok(())
    }

    fn reserved(&self) -> usize {
        self.commons.all.reserved()
    }

    fn memory_limit(&self) -> MemoryLimit {
        self.commons.all.memory_limit()
    }
}

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.commons.all.fmt(f)
    }
}
