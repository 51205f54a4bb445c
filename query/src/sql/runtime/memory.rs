//! A memory limit under which a large sort can finish.
//!
//! In DataFusion's own pools, operators that can spill fill all memory before they do, and so starve the merge that
//! follows them, which cannot. Here they share only a part of it.

use std::fmt;

use datafusion::error::Result;
use datafusion::execution::memory_pool::{
    FairSpillPool, GreedyMemoryPool, MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation,
};

#[derive(Debug)]
pub(super) struct Memory {
    all: GreedyMemoryPool,
    spillable: FairSpillPool,
}

impl Memory {
    pub(super) fn new(limit_bytes: usize) -> Self {
        Self { all: GreedyMemoryPool::new(limit_bytes), spillable: FairSpillPool::new(limit_bytes / 2) }
    }

    fn share_of(&self, consumer: &MemoryConsumer) -> Option<&FairSpillPool> {
        consumer.can_spill().then_some(&self.spillable)
    }
}

impl MemoryPool for Memory {
    fn name(&self) -> &str {
        "memory"
    }

    fn register(&self, consumer: &MemoryConsumer) {
        self.spillable.register(consumer);
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.spillable.unregister(consumer);
    }

    fn grow(&self, reservation: &MemoryReservation, bytes: usize) {
        self.all.grow(reservation, bytes);
        self.share_of(reservation.consumer()).inspect(|share| share.grow(reservation, bytes));
    }

    fn shrink(&self, reservation: &MemoryReservation, bytes: usize) {
        self.all.shrink(reservation, bytes);
        self.share_of(reservation.consumer()).inspect(|share| share.shrink(reservation, bytes));
    }

    fn try_grow(&self, reservation: &MemoryReservation, bytes: usize) -> Result<()> {
        self.all.try_grow(reservation, bytes)?;
        let granted = self.share_of(reservation.consumer()).map_or(Ok(()), |share| share.try_grow(reservation, bytes));
        granted.inspect_err(|_| self.all.shrink(reservation, bytes))
    }

    fn reserved(&self) -> usize {
        self.all.reserved()
    }

    fn memory_limit(&self) -> MemoryLimit {
        self.all.memory_limit()
    }
}

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.all.fmt(f)
    }
}
