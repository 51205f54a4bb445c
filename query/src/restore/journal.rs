//! A table on the server that says how far a restore has come. A part's note commits with its rows.

use rowback_engine::Stamp;
use rowback_formats::TableName;
use rowback_formats::checksum::Checksum;
use rowback_formats::ddl::quote_table;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::statements::quoted;
use crate::target::Target;
use crate::{Error, Result};

const UNKNOWN_THREAD: u16 = 1094;
/// Long enough for the server to roll a part back.
const TAKE_OVER_SECONDS: u32 = 120;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Journal {
    name: TableName,
    /// Tells this run from an earlier one, whose tasks may still be on their way.
    run: u32,
}

/// The same in every build, so that a newer program finds the work that an older one has left.
pub(super) fn fingerprint(value: impl Serialize) -> u64 {
    xxh3_64(&serde_json::to_vec(&value).unwrap_or_default())
}

impl Journal {
    pub(super) fn new(name: TableName) -> Self {
        Self { name, run: rand::random() }
    }

    /// The one that an earlier run of the job with this name has left, and that run's point.
    pub(super) fn find(target: &mut Target, name: &str) -> Result<Option<(Self, Stamp)>> {
        // A run that was killed holds it until the server has finished its last statement.
        if target.one::<Option<u8>>(&format!("SELECT GET_LOCK({}, 10)", quoted(name)))? != Some(1) {
            return Err(Error::Failed(format!("the same restore is still running on {}", target.label)));
        }
        let found = format!("SELECT table_schema FROM information_schema.tables WHERE table_name = {}", quoted(name));
        let Some(database) = target.query::<String>(&found)?.pop() else { return Ok(None) };
        let journal = Self::new(TableName::new(database, name));
        let point = journal.total(target, "point")?;
        Ok(Some((journal, Stamp(point.sum))))
    }

    pub(super) fn begin(&self, target: &mut Target, point: Stamp) -> Result<()> {
        let columns = "step VARBINARY(100) PRIMARY KEY, row_count BIGINT UNSIGNED, total BIGINT UNSIGNED";
        target.run(format!("CREATE TABLE IF NOT EXISTS {} ({columns}) ENGINE = InnoDB", self.table()))?;
        self.note(target, "point", Checksum { rows: self.run.into(), sum: point.0 })
    }

    pub(super) fn require_own_run(&self, target: &mut Target) -> Result<()> {
        match self.total(target, "point")?.rows == u64::from(self.run) {
            true => Ok(()),
            false => Err(Error::Failed(format!("another run of this restore has taken over on {}", target.label))),
        }
    }

    /// Ends any earlier attempt at a step. The server keeps the transaction of a machine that has died or stalled.
    pub(super) fn take_over(&self, target: &mut Target, step: &str) -> Result<()> {
        self.require_own_run(target)?;
        let lock = quoted(&format!("rowback:{:016x}", fingerprint((&self.name, step))));
        if let Some(holder) = target.one::<Option<u64>>(&format!("SELECT IS_USED_LOCK({lock})"))? {
            target.run_unless(format!("KILL {holder}"), &[UNKNOWN_THREAD])?;
        }
        target.one::<Option<u8>>(&format!("SELECT GET_LOCK({lock}, {TAKE_OVER_SECONDS})")).map(drop)
    }

    /// False if it is noted already. Inside a transaction, it waits for any other that has claimed it.
    pub(super) fn claim(&self, target: &mut Target, step: &str) -> Result<bool> {
        Ok(target.run(format!("INSERT IGNORE INTO {} VALUES ({}, 0, 0)", self.table(), quoted(step)))? > 0)
    }

    pub(super) fn note(&self, target: &mut Target, step: &str, Checksum { rows, sum }: Checksum) -> Result<()> {
        target.run(format!("REPLACE INTO {} VALUES ({}, {rows}, {sum})", self.table(), quoted(step))).map(drop)
    }

    pub(super) fn steps(&self, target: &mut Target) -> Result<Vec<String>> {
        target.query(&format!("SELECT step FROM {}", self.table()))
    }

    /// Of the steps that start so.
    pub(super) fn total(&self, target: &mut Target, start: &str) -> Result<Checksum> {
        let sums = "CAST(IFNULL(SUM(row_count), 0) AS UNSIGNED), CAST(IFNULL(SUM(total), 0) AS UNSIGNED)";
        let (rows, sum) = target.one(&format!("SELECT {sums} FROM {} WHERE step LIKE '{start}%'", self.table()))?;
        Ok(Checksum { rows, sum })
    }

    pub(super) fn forget(&self, target: &mut Target, start: &str) -> Result<()> {
        target.run(format!("DELETE FROM {} WHERE step LIKE '{start}%'", self.table())).map(drop)
    }

    pub(super) fn end(&self, target: &mut Target) -> Result<()> {
        target.run(format!("DROP TABLE IF EXISTS {}", self.table())).map(drop)
    }

    fn table(&self) -> String {
        quote_table(&self.name)
    }
}
