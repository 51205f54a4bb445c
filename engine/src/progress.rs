//! Reporting on long work.

/// Told how a job advances, from any of its threads. `()` ignores it.
pub trait Progress: Sync {
    /// Starts a phase, which ends the one before it. `total` may be an estimate.
    fn begin(&self, job: &str, total: u64, unit: Unit);
    fn advance(&self, amount: u64);
}

/// What a phase counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Bytes,
    Rows,
}

impl Progress for () {
    fn begin(&self, _: &str, _: u64, _: Unit) {}
    fn advance(&self, _: u64) {}
}
