//! Running a patch on a server, which can say just where its rows differ.

use std::sync::Arc;

use itertools::Itertools;
use mysql_async::Row;
use rowback_engine::{Progress, Unit};
use rowback_formats::ColumnType;

use super::play::Player;
use super::slice::Slice;
use super::sql::{FAULT, FORGONE};
use super::{Action, Conflict, Conflicts, OnConflict, Patch, TableChanges};
use crate::target::Target;
use crate::{Error, Result};

const CONFLICTS_PER_QUERY: usize = 2000;

pub(crate) struct Applier {
    pub(crate) target: Target,
    progress: Arc<dyn Progress + Send>,
    overwrites: bool,
    changed_rows: u64,
}

impl Applier {
    pub(crate) fn new(target: Target, progress: Arc<dyn Progress + Send>) -> Self {
        Self { target, progress, overwrites: false, changed_rows: 0 }
    }

    /// Stages and checks the rows. What is in conflict is noted and left out, and the rest is counted.
    pub(crate) fn check(&mut self, patch: &Patch, conflicts: &mut Conflicts) -> Result<Vec<TableChanges>> {
        self.overwrites = patch.on_conflict == OnConflict::Overwrite;
        patch.prepare(self)?;
        // Leaving out a parent can leave its children without one.
        while !patch.tables.is_empty() {
            patch.check(self)?;
            let faulty: Vec<(usize, usize)> =
                self.target.query(&format!("SELECT DISTINCT number, shape FROM {}", patch.faults()))?;
            let slices = patch.tables.iter().flat_map(|table| table.slices());
            for slice in slices.filter(|slice| faulty.contains(&(slice.table.number, slice.place))) {
                self.list_faults(patch, &slice, conflicts)?;
                self.leave_out(patch, &slice)?;
            }
            if faulty.is_empty() || patch.on_conflict == OnConflict::Stop {
                break;
            }
        }
        self.pending(patch)
    }

    pub(crate) fn change(&mut self, patch: &Patch) -> Result<()> {
        self.progress.begin("writing", patch.tables.iter().map(|table| table.rows).sum(), Unit::Rows);
        patch.change(self).map_err(|error| match (error, self.changed_rows) {
            (Error::Failed(why), 0) if why.contains("(error 1227)") => Error::Failed(format!(
                "{why}\n  cause: triggers are skipped by row events\n  try:   that privilege, or --triggers fire"
            )),
            (Error::Failed(why), 0) => Error::Failed(format!("{why}\n  no batch was committed")),
            (Error::Failed(why), rows) => Error::Failed(format!(
                "{why}\n  batches of {rows} rows were committed; the same command goes on from there"
            )),
            (error, _) => error,
        })
    }

    /// The rows that are not yet what they are to be.
    pub(crate) fn pending(&mut self, patch: &Patch) -> Result<Vec<TableChanges>> {
        let mut changes = Vec::new();
        for table in patch.changing() {
            self.run_all(table.count_copies(&patch.scratch()))?;
            let mut count = |slice: Slice<'_>| {
                let (tables, picked, is_pending) = (slice.tables("LEFT JOIN"), slice.picked(), slice.is_pending());
                self.target.one::<u64>(&format!("SELECT COUNT(*) FROM {tables} WHERE {picked} AND {is_pending}"))
            };
            changes.push(table.changes(table.slices().map(&mut count).collect::<Result<Vec<_>>>()?.into_iter()));
        }
        Ok(changes)
    }

    fn list_faults(&mut self, patch: &Patch, slice: &Slice<'_>, conflicts: &mut Conflicts) -> Result<()> {
        let (table, action, alias) = (slice.table, slice.shape().action, slice.alias());
        let (key, guarded) =
            (table.layout.identifying(), slice.guarded().filter(|_| table.layout.key.is_some()).collect_vec());
        let show = |alias: &str, position: usize, is_there: bool| match table.list(&format!("{alias}."), &[position]) {
            _ if !is_there => "''".into(),
            name => shown(&name, &table.column(position).data_type),
        };
        let fields = [format!("{alias}.rowback_n"), "f.cause".into(), slice.is_there()].into_iter();
        let mut fields = fields.chain(key.iter().map(|position| show(alias, *position, true))).chain(
            guarded.iter().flat_map(|&at| {
                [
                    slice.fits(at),
                    show("b", at, action != Action::Delete),
                    show("w", at, action != Action::Insert),
                    show("t", at, true),
                ]
            }),
        );
        let (fields, mut after) = (fields.join(", "), -1_i64);
        loop {
            let rows: Vec<Row> = self.target.query(&format!(
                "SELECT {fields} FROM {} JOIN {} WHERE {alias}.rowback_n > {after} ORDER BY 1 LIMIT {CONFLICTS_PER_QUERY}",
                slice.tables("LEFT JOIN"),
                faults_of(patch, slice)
            ))?;
            for row in &rows {
                let text = |index: usize| {
                    String::from_utf8_lossy(&row.get::<Option<Vec<u8>>, _>(index).flatten().unwrap_or_default())
                        .into_owned()
                };
                let of_row = |cause: String| Conflict::of_row(&table.layout, (3..3 + key.len()).map(text), cause);
                let differing =
                    guarded.iter().zip((3 + key.len()..).step_by(4)).filter(|(_, start)| text(*start) != "1");
                match (text(1), text(2) == "1") {
                    (cause, _) if !cause.is_empty() => conflicts.add(&of_row(cause))?,
                    _ if table.layout.key.is_none() => {
                        conflicts.add(&of_row("the server has another number of such rows".into()))?
                    }
                    (_, false) => conflicts.add(&of_row("the server does not have the row".into()))?,
                    _ => differing.into_iter().try_for_each(|(position, start)| {
                        let (column, values) =
                            (Some(table.column(*position).name.clone()), [1, 2, 3].map(|it| text(start + it)));
                        conflicts.add(&Conflict { column, values, ..of_row("the server has another value".into()) })
                    })?,
                }
                after = text(0).parse().unwrap_or(i64::MAX);
            }
            if rows.len() < CONFLICTS_PER_QUERY {
                return Ok(());
            }
        }
    }

    /// Of an update, only the columns that are in conflict.
    fn leave_out(&mut self, patch: &Patch, slice: &Slice<'_>) -> Result<()> {
        let (table, faults) = (slice.table, faults_of(patch, slice));
        if matches!(slice.shape().action, Action::Update | Action::Fill { .. }) && !table.layout.sends_events {
            let missed = format!("{} JOIN {faults} AND f.cause = ''", slice.tables("STRAIGHT_JOIN"));
            for position in slice.guarded() {
                let name = table.list("", &[position]);
                self.target
                    .run(format!("UPDATE {missed} SET b.{name} = t.{name} WHERE NOT {}", slice.fits(position)))?;
            }
            self.target.run(format!("DELETE f FROM {missed}"))?;
        }
        if slice.shape().action == Action::Insert {
            let back = table.staging("back");
            self.target
                .run(format!("UPDATE {back} b JOIN {faults} AND f.cause = '' SET b.rowback_shape = {FORGONE}"))?;
        }
        for which in ["was", "back"] {
            let (staging, alias) = (table.staging(which), slice.alias());
            self.target.run(format!("DELETE {alias} FROM {staging} {alias} JOIN {faults}"))?;
        }
        Ok(())
    }
}

impl Player for Applier {
    fn run(&mut self, sql: &[u8]) -> Result<()> {
        self.target.run(sql).map(drop)
    }

    fn remark(&mut self, _: &str) -> Result<()> {
        Ok(())
    }

    fn stop_on_fault(&mut self) -> Result<()> {
        let fault: Option<String> = self.target.one(&format!("SELECT {FAULT}"))?;
        fault.map_or(Ok(()), |fault| Err(Error::Failed(format!("{}: {fault}", self.target.label))))
    }

    fn server(&mut self) -> Option<&mut Target> {
        Some(&mut self.target)
    }

    fn overwrites(&self) -> bool {
        self.overwrites
    }

    fn advance(&mut self, rows: u64) {
        self.changed_rows += rows;
        self.progress.advance(rows);
    }
}

/// The table of faults, and how it is joined to a slice.
fn faults_of(patch: &Patch, slice: &Slice<'_>) -> String {
    let (faults, alias, number, place) = (patch.faults(), slice.alias(), slice.table.number, slice.place);
    format!(
        "{faults} f ON f.number = {number} AND f.shape = {place} AND {alias}.rowback_shape = {place} AND f.n = {alias}.rowback_n"
    )
}

/// An expression for a value as a literal.
fn shown(name: &str, data_type: &ColumnType) -> String {
    use ColumnType as T;
    match data_type {
        T::Integer { .. } | T::Decimal { .. } | T::Float { .. } | T::Double { .. } | T::Bit { .. } | T::Year => {
            format!("IFNULL({name} + 0, 'NULL')")
        }
        T::Binary { .. } | T::Geometry { .. } | T::Vector { .. } => {
            format!("IFNULL(CONCAT('X''', HEX({name}), ''''), 'NULL')")
        }
        _ => format!("QUOTE(CONVERT({name} USING utf8mb4))"),
    }
}
