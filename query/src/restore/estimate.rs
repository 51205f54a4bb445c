//! How much a restore will send, and how long that will take.

use std::num::NonZeroU64;

use itertools::Itertools;
use rowback_formats::IndexKind;
use serde::Serialize;

use super::RestoredTable;
use super::plan::Plan;
use crate::Result;
use crate::export::TablePlan;

/// What one core of a server spends, fitted to the benchmark's restores into MySQL 8.4 with its data in memory.
const SECONDS_PER_TABLE: f64 = 0.02;
const SECONDS_PER_ROW: f64 = 2.5e-6;
const SECONDS_PER_INDEX_ENTRY: f64 = 1.5e-6;
const SECONDS_PER_BYTE: f64 = 1e-8;
/// The default is two connections for each core, one of which waits.
const CONNECTIONS_PER_CORE: f64 = 2.0;

/// A restore's size and duration, from its plan. Nothing is known of the server's disks.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct RestoreEstimate {
    /// To be read from the archive, compressed.
    pub archive_bytes: u64,
    /// The rows' values, as they are sent to the server.
    pub bytes: u64,
    /// On a server with a core for every two connections.
    pub seconds: f64,
    /// How many load rows.
    pub connections: usize,
}

struct TableSize {
    rows: u64,
    archive_bytes: u64,
    row_bytes: f64,
    secondary_indexes: usize,
}

impl Plan {
    /// Its rows must have been counted.
    pub(super) fn estimate(&self) -> Result<RestoreEstimate> {
        let size = |(table, counted): (&TablePlan, &RestoredTable)| -> Result<_> {
            Ok(TableSize {
                rows: counted.rows,
                archive_bytes: table.archive_bytes(),
                row_bytes: self.job.sample_row_bytes(table)?,
                secondary_indexes: table.def.indexes.iter().filter(|index| index.kind != IndexKind::Primary).count(),
            })
        };
        let sizes: Vec<_> = self.job.plan.tables.iter().zip(&self.report.tables).map(size).try_collect()?;
        Ok(RestoreEstimate::of(&sizes, self.connections(), self.options.writing.max_bytes_per_second))
    }
}

impl RestoreEstimate {
    fn of(tables: &[TableSize], connections: usize, max_bytes_per_second: Option<NonZeroU64>) -> Self {
        let sum = |of: fn(&TableSize) -> f64| tables.iter().map(of).sum::<f64>();
        let (rows, bytes) = (sum(|table| table.rows as f64), sum(|table| table.rows as f64 * table.row_bytes));
        let cores = (connections as f64 / CONNECTIONS_PER_CORE).max(1.0);
        let loading =
            (tables.len() as f64 * SECONDS_PER_TABLE + rows * SECONDS_PER_ROW + bytes * SECONDS_PER_BYTE) / cores;
        let paced = max_bytes_per_second.map_or(0.0, |rate| bytes / rate.get() as f64);
        // One statement builds all the indexes of a table.
        let indexing =
            tables.iter().map(TableSize::index_seconds).fold(sum(TableSize::index_seconds) / cores, f64::max);
        let archive_bytes = tables.iter().map(|table| table.archive_bytes).sum();
        Self { archive_bytes, bytes: bytes as u64, seconds: loading.max(paced) + indexing, connections }
    }
}

impl TableSize {
    fn index_seconds(&self) -> f64 {
        self.rows as f64 * self.secondary_indexes as f64 * SECONDS_PER_INDEX_ENTRY
    }
}
