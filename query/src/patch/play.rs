//! A patch's statements in their order, for a script or for a server.

use itertools::Itertools;
use rowback_formats::ddl::{quote_identifier, quote_table};
use rowback_formats::{Flavor, TableName};

use super::slice::Slice;
use super::sql::{FAULT, FORGONE};
use super::{Action, Patch, TablePatch, Triggers};
use crate::Result;
use crate::target::Target;

/// Where the statements go.
pub(super) trait Player {
    fn run(&mut self, sql: &[u8]) -> Result<()>;
    fn remark(&mut self, text: &str) -> Result<()>;
    /// Fails if a guard has noted a fault.
    fn stop_on_fault(&mut self) -> Result<()>;
    /// `None` for a script, which cannot ask anything.
    fn server(&mut self) -> Option<&mut Target>;
    /// Whether values that miss their guards are overwritten.
    fn overwrites(&self) -> bool;
    fn advance(&mut self, rows: u64);

    fn run_all(&mut self, statements: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
        statements.into_iter().try_for_each(|sql| self.run(sql.as_ref().as_bytes()))
    }
}

impl Patch {
    /// Of the changes that cannot be made, the table's number, the shape, the number and the cause, which is empty for
    /// a missed guard.
    pub(super) fn faults(&self) -> String {
        self.own_table("_rowback_faults")
    }

    pub(super) fn scratch(&self) -> String {
        self.own_table("_rowback_scratch")
    }

    /// Up to where the temporary tables have the rows.
    pub(super) fn prepare(&self, player: &mut impl Player) -> Result<()> {
        player.run_all([format!("SET {FAULT} = NULL, sql_safe_updates = 0, autocommit = 1")])?;
        let unsafe_tables =
            self.changing().filter(|it| !it.layout.sends_events && self.options.triggers != Triggers::Fire);
        player.run_all(unsafe_tables.map(TablePatch::guard_triggers))?;
        player.stop_on_fault()?;
        player.run_all(&self.ddl_before)?;
        let Some(first) = self.tables.first() else { return Ok(()) };
        let exact = self.tables.iter().filter(|table| self.needs_same_columns || table.layout.sends_events);
        player.run_all(exact.map(TablePatch::guard_columns))?;
        let tied = self.tables.iter().filter(|_| self.needs_same_columns && self.options.checks_foreign_keys);
        player.run_all(tied.clone().map(|table| self.guard_foreign_keys(table)))?;
        player.run_all(tied.filter_map(|table| self.guard_cascades(table)))?;
        player.stop_on_fault()?;
        player.run_all([
            format!("USE {}", quote_identifier(&first.layout.name.database)),
            self.drop_temporaries(),
            format!(
                "CREATE TEMPORARY TABLE {} (number INT, shape INT, n BIGINT, cause BLOB, \
                 PRIMARY KEY (number, shape, n))",
                self.faults()
            ),
            format!(
                "CREATE TEMPORARY TABLE {} (number INT, shape INT, n BIGINT, value BINARY(32), digest BINARY(32), \
                 has_parent BOOL NOT NULL DEFAULT FALSE, KEY (value), KEY (digest))",
                self.scratch()
            ),
        ])?;
        self.tables.iter().try_for_each(|table| self.stage(table, player))
    }

    /// Fills the table of faults.
    pub(super) fn check(&self, player: &mut impl Player) -> Result<()> {
        player.remark("Check every row, and the constraints that it bears on. This locks and changes nothing.")?;
        let faults = self.faults();
        player.run_all([
            "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED".into(),
            format!("DELETE FROM {faults}"),
        ])?;
        for table in &self.tables {
            player.run_all(table.count_copies(&self.scratch()))?;
            player.run_all(
                table.may_lift().then(|| format!("UPDATE {} SET rowback_is_lifted = FALSE", table.staging("was"))),
            )?;
            for slice in table.slices() {
                let (alias, tables, picked) = (slice.alias(), slice.tables("LEFT JOIN"), slice.picked());
                let (number, misses) = (table.number, self.misses(&slice, player));
                player.run_all([format!(
                    "INSERT INTO {faults} SELECT {number}, {alias}.rowback_shape, {alias}.rowback_n, '' FROM {tables} \
                     WHERE {picked} AND ({misses})"
                )])?;
            }
        }
        player.run_all(self.constraint_checks(player.overwrites()))?;
        player.run_all(["SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ"])?;
        player.run_all(self.tables.iter().filter(|table| table.may_lift()).map(TablePatch::guard_lifts))?;
        player.stop_on_fault()
    }

    pub(super) fn change(&self, player: &mut impl Player) -> Result<()> {
        if self.tables.iter().any(|table| table.layout.sends_events) {
            let is_mysql = self.events.flavor == Flavor::MySql;
            player.run_all(
                [self.events.format()].into_iter().chain(is_mysql.then(|| "SET gtid_next = 'AUTOMATIC'".into())),
            )?;
        }
        let batches = self.batches();
        for (batch, number) in batches.iter().zip(1..) {
            player.remark(&format!("Batch {number} of {}: {} rows.", batches.len(), batch.rows))?;
            self.play_batch(batch, player)?;
            player.advance(batch.rows);
            let rate = self.options.max_bytes_per_second.filter(|_| number < batches.len());
            player.run_all(rate.map(|rate| format!("DO SLEEP({:.3})", batch.bytes as f64 / rate.get() as f64)))?;
        }
        player.run_all(&self.ddl_after)
    }

    fn drop_temporaries(&self) -> String {
        let staging = self.tables.iter().flat_map(|table| ["was", "back"].map(|which| table.staging(which)));
        format!("DROP TEMPORARY TABLE IF EXISTS {}", staging.chain([self.faults(), self.scratch()]).join(", "))
    }

    fn own_table(&self, name: &str) -> String {
        quote_table(&TableName::new(self.tables.first().map_or("", |table| &table.layout.name.database), name))
    }

    fn stage(&self, table: &TablePatch, player: &mut impl Player) -> Result<()> {
        player.remark(&format!(
            "{}: its rows as they should be now (was), and as they are to be (back).",
            table.layout.name
        ))?;
        player.run_all(table.create_staging())?;
        let mut sql = Vec::new();
        let places = table.shapes.iter().zip(0..);
        let chunks = places.flat_map(|((shape, chunks), place)| chunks.iter().map(move |chunk| (place, shape, chunk)));
        for (place, shape, chunk) in chunks.chain(table.forgone.iter().map(|(shape, chunk)| (FORGONE, shape, chunk))) {
            player.run_all([format!("SET @s = {place}, @n = {}", chunk.numbers.start)])?;
            for (which, bytes) in ["was", "back"].into_iter().zip(&chunk.bytes).filter(|(_, bytes)| !bytes.is_empty()) {
                sql.clear();
                sql.extend(table.insert_staged(which, shape).bytes());
                self.read(bytes, &mut sql)?;
                player.run(&sql)?;
            }
        }
        Ok(())
    }

    /// The condition for the rows of a slice that are in conflict.
    pub(super) fn misses(&self, slice: &Slice<'_>, player: &mut impl Player) -> String {
        let (layout, action) = (&slice.table.layout, slice.shape().action);
        // A script sends all of its row events, and one for a row that has come or gone already would fail.
        let is_blind =
            layout.sends_events && matches!(action, Action::Delete | Action::Insert) && player.server().is_none();
        match action {
            _ if is_blind => format!("({}) OR NOT ({})", slice.misses(), slice.is_pending()),
            Action::Update if player.overwrites() => format!("NOT {}", slice.is_there()),
            _ if player.overwrites() && layout.key.is_some() => "FALSE".into(),
            _ => slice.misses(),
        }
    }
}
