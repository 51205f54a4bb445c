//! Loading one part of a table, in a transaction that also notes it in the journal, so that it can be tried again.

use std::num::NonZeroU64;

use datafusion::arrow::array::RecordBatch;
use itertools::Itertools;
use rowback_engine::Throttle;
use rowback_formats::checksum::{Checksum, RowHasher};
use rowback_formats::{Cells, Column, TableName};
use serde::{Deserialize, Serialize};

use super::journal::Journal;
use super::text::Loader;
use crate::Result;
use crate::connection::Address;
use crate::remote::Site;
use crate::target::Target;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct PartLoad {
    pub table: TableName,
    pub columns: Vec<Column>,
    pub journal: Journal,
    pub step: String,
    /// With GTIDs, a transaction may not write tables both with and without transactions.
    pub is_atomic: bool,
    pub may_load: bool,
}

/// A [`PartLoad`] for a worker to do.
#[derive(Serialize, Deserialize)]
pub(crate) struct LoadTask {
    pub(super) part: PartLoad,
    pub(super) server: Address,
    pub(super) is_logged: bool,
    pub(super) bytes_per_second: Option<NonZeroU64>,
}

impl PartLoad {
    /// Gives how many bytes it has sent.
    pub(super) fn run(
        &self,
        rows: impl Iterator<Item = Result<RecordBatch>>,
        target: &mut Target,
        throttle: &Throttle,
    ) -> Result<usize> {
        target.run(if self.is_atomic { "START TRANSACTION" } else { "DO 0" })?;
        if !self.journal.claim(target, &self.step)? {
            return target.run("COMMIT").map(|_| 0);
        }
        // From the claim on, a newer run waits for this transaction before it forgets anything.
        self.journal.require_own_run(target)?;
        let columns = self.columns.iter().collect_vec();
        let (mut loader, mut sum) = (Loader::new(&self.table, &columns, self.may_load), Checksum::default());
        let (mut hasher, mut sent_bytes) = (RowHasher::new(columns.clone()), 0);
        let mut pay = |bytes| {
            sent_bytes += bytes;
            throttle.pay(bytes)
        };
        for batch in rows {
            let batch = batch?;
            let cells = batch.columns().iter().filter_map(|array| Cells::new(array)).collect_vec();
            for row in 0..batch.num_rows() {
                sum.add(hasher.crc(|index| cells[index].get(row))?);
                if loader.push(|index| cells[index].get(row))? {
                    pay(loader.send(target)?)?;
                }
            }
        }
        pay(loader.send(target)?)?;
        self.journal.note(target, &self.step, sum)?;
        target.run("COMMIT").map(|_| sent_bytes)
    }
}

impl LoadTask {
    /// Gives how many bytes it has sent.
    pub(crate) fn perform(&self, rows: impl Iterator<Item = Result<RecordBatch>>, site: &Site) -> Result<usize> {
        let mut target = Target::connect(&site.reach(&self.server)?, &site.runtime)?.logging(self.is_logged)?;
        self.part.journal.take_over(&mut target, &self.part.step)?;
        self.part.run(rows, &mut target, &Throttle::new(self.bytes_per_second, &site.archive))
    }
}
