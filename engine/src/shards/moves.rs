//! Rows that enter or leave a union with no event in their shard's log, and are written from its history.

use itertools::Itertools;
use rowback_formats::binlog::RowsKind;

use super::copy::Destination;
use super::global_log::GlobalLog;
use crate::catalog::{Cut, EraId, Fit, SourceId};
use crate::{Result, ScanColumn, ScanRequest, Source, Stamp, Versions};

pub(super) struct Move {
    pub era: EraId,
    pub shard: SourceId,
    pub fit: Fit,
    pub kind: RowsKind,
    pub cut: Cut,
    /// If set, only the rows that the shard has closed or opened since. Otherwise all that the cut has.
    pub changed_since: Option<Stamp>,
    /// Its statement in the global transaction.
    pub number: u32,
}

impl Move {
    /// Counts the rows.
    pub(super) fn write(&self, shard: &Source, to: &Destination, log: &mut GlobalLog) -> Result<u64> {
        let table = shard.table_in_cut(&self.fit.name, self.changed_since.unwrap_or(self.cut.through), &self.cut)?;
        let (table, mut count) = (table.as_part(&self.fit, &to.def, Some)?, 0);
        // A replica computes a generated column, and finds a row without it.
        let read = to.def.columns.iter().enumerate().filter(|(_, it)| !it.is_generated() || table.knows_column(it.id));
        let (positions, columns): (Vec<_>, _) = read.map(|(position, it)| (position, ScanColumn::Value(it.id))).unzip();
        let versions = match (self.changed_since, self.kind) {
            (None, _) => Versions::Alive,
            (Some(_), RowsKind::Delete) => Versions::Closed,
            (Some(_), _) => Versions::Opened,
        };
        for unit in table.plan(&ScanRequest { versions, columns, ordered: true, ..ScanRequest::default() })?.units {
            for batch in shard.archive().read(&unit, None) {
                let (_, arrays, rows) = batch?.into_parts();
                to.write(log, (self.kind, rows), &[positions.iter().copied().zip(arrays).collect_vec()], None)?;
                count += rows as u64;
            }
        }
        Ok(count)
    }
}
