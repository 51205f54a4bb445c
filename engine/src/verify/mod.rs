//! Comparing the archive with a live server, or with a replica of it, which goes on taking writes.
//!
//! Whatever a server answers is true at some point of a *window* of its log, and the archive knows every point. So the
//! server sums up each chunk of keys, and that sum must be one that the archive's rows have somewhere in the window.
//! Where it is not, the same is asked of buckets of the chunk's rows, and at last of single rows.

mod checksums;
mod chunks;
mod cycle;
mod narrow;
mod pass;
mod record;
mod report;
pub(crate) mod schema;
mod subject;
mod sums;
mod witness;

use std::sync::Arc;

use rowback_formats::TableName;

pub use self::cycle::Pace;
use self::pass::{Pass, Task};
pub use self::report::{
    ColumnDifference, Comparison, Outcome, RowDifference, SchemaDifference, TableComparison, VerifyReport,
};
use crate::server::Throttle;
use crate::{Access, Archive, PointSpec, Progress, Result, RowFilter, Table, TableFilter};

/// The error is a *setback*, such as DDL: why a table has to be begun again.
type OrSetback<T> = Result<T, String>;

#[derive(Clone)]
pub struct VerifyOptions {
    /// Its replica is compared too.
    pub access: Access,
    /// By default, the archive's only source.
    pub source: Option<String>,
    pub tables: TableFilter,
    pub picker: Arc<dyn Picker>,
    pub extent: Extent,
}

/// How much of each table is compared. Its definition always is.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Extent {
    #[default]
    Whole,
    SchemaOnly,
    /// The ranges of keys that have changed at this point or after it.
    Since(PointSpec),
    /// This share of its keys, from 0 to 1, spread evenly and chosen anew each time.
    Sample(f64),
}

/// Picks the columns and the rows to compare.
pub trait Picker: Send + Sync {
    fn ignores(&self, table: &TableName, column: &str) -> bool;
    /// `None` for all rows.
    fn condition(&self, table: &Table) -> Result<Option<Condition>>;
}

/// One condition, for a server and for the archive.
#[derive(Clone)]
pub struct Condition {
    /// For a session in UTC.
    pub sql: String,
    /// Its columns are positions in the table's definition.
    pub filter: Arc<dyn RowFilter>,
}

impl Archive {
    /// Takes no lock and writes nothing on the servers. While those take writes, a follower must be storing the log.
    ///
    /// What was equal becomes a syncpoint. Rows in which the source differs become suspect.
    pub fn verify(&self, options: &VerifyOptions, progress: &dyn Progress) -> Result<VerifyReport> {
        let throttle = Throttle::new(options.access.max_bytes_per_second, self);
        let mut report = VerifyReport::default();
        for is_replica in options.sides() {
            let pass = Pass::begin(self, options, is_replica, &throttle, progress)?;
            let tasks = pass.list(&mut report.notes)?.into_iter().map(Task::whole).collect();
            let comparison = pass.compare(tasks, report.servers.first())?;
            if let Err(fault) = pass.record(&comparison.tables) {
                report.notes.push(format!("what was found could not be recorded in the archive: {fault}"));
            }
            report.servers.push(comparison);
        }
        Ok(report)
    }
}

impl VerifyOptions {
    /// For each server in its turn, whether it is the replica.
    fn sides(&self) -> impl Iterator<Item = bool> {
        [false].into_iter().chain(self.access.replica.is_some().then_some(true))
    }
}
