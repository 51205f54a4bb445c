//! Planning the undo of one table, a few thousand keys at a time on each core.

use std::ops::{Bound, Range};

use datafusion::arrow::array::{Array, ArrayRef};
use datafusion::arrow::compute::interleave;
use itertools::Itertools;
use rowback_engine::{ChangedVersions, Constraint, ScanColumn, ScanRequest, Table};
use rowback_formats::{Cells, Column};

use super::Planner;
use super::chain::{Change, Resolver, Row, Versions};
use super::keyless::Spent;
use super::moves::may_move;
use super::scope::Touched;
use crate::export::read_units;
use crate::patch::{Conflict, Draft, DraftWriter, Layout, positions, writable};
use crate::{Error, Result, TableChanges, pipeline};

const KEYS_PER_TASK: usize = 8192;
/// With no more changed rows than this, only their own later history is read.
const MAX_LOOKUPS: usize = 4096;

/// What is the same for all of a table's keys.
struct Reading<'a> {
    touched: &'a Touched<'a>,
    layout: &'a Layout,
    /// The positions of the columns that are read, and those columns.
    read: Vec<usize>,
    columns: Vec<Column>,
    constraints: Vec<Constraint>,
}

impl Planner<'_> {
    pub(super) fn plan_table(&mut self, touched: &Touched<'_>) -> Result<()> {
        let (table, def) = (&touched.table, touched.table.def());
        let (key, written) = (table.key().map(|key| positions(def, key)), writable(table));
        let read = written.iter().chain(key.iter().flatten()).copied().sorted().dedup().collect_vec();
        let columns = read.iter().map(|position| def.columns[*position].clone()).collect_vec();
        let unread = unread_columns(table, &columns);
        self.undo.report.notes.extend(shortfalls(table, &columns, &unread));
        let triggers = self.live_triggers(table.name())?;
        let layout = &self.undo.patch.begin((table.name(), def), key, written, triggers);
        let reading = Reading { touched, layout, read, columns, constraints: self.lookups(touched)? };
        // Under today's key, a statement may have moved rows that it did not move under its own.
        let moves_rows = touched.moves_rows || table.had_another_key();
        if layout.key.is_none() {
            self.plan_keyless(&reading)?;
            let replaces_rows = |it: &TableChanges| it.table == layout.name && it.deletes > 0 && it.inserts > 0;
            return match !unread.is_empty() && self.undo.patch.changes().iter().any(replaces_rows) {
                true => Err(would_lose(table, &unread, "it has no key")),
                false => Ok(()),
            };
        } else if moves_rows && !unread.is_empty() {
            return Err(would_lose(table, &unread, "their keys or the table's were changed"));
        }
        let mut is_tangled = false;
        if moves_rows {
            reading.visit(|_, _, changes| is_tangled |= may_move(changes) && changes.iter().any(|it| !it.is_undone))?;
        }
        self.plan_keys(&reading, |resolver, _, changes, scratch, writer| match is_tangled && may_move(changes) {
            true => Ok(()),
            false => resolver.versions.write(&resolver.resolve(changes), scratch, writer),
        })?;
        if is_tangled { self.plan_moves(&reading) } else { Ok(()) }
    }

    fn plan_keyless(&mut self, reading: &Reading<'_>) -> Result<()> {
        let mut spent = Spent::default();
        reading.visit(|versions, rows, changes| spent.note(changes, versions.later_openings(rows)))?;
        self.plan_keys(reading, |resolver, rows, changes, _, writer| {
            let versions = resolver.versions;
            let now = rows.iter().filter(|row| versions.is_untouched(**row)).count() as u64;
            let wanted = resolver.resolve_copies(rows[0], changes, now, &spent);
            writer.push_copies([now, wanted], |position| versions.value(rows[0], position))
        })
    }

    /// Gives `plan` the versions and the changes of each key that an undone statement changed, and scratch space.
    fn plan_keys(
        &mut self,
        reading: &Reading<'_>,
        plan: impl Fn(&mut Resolver<'_>, &[Row], &[Change], &mut Vec<usize>, &mut DraftWriter<'_>) -> Result<()> + Sync,
    ) -> Result<()> {
        let (scope, on_conflict) = (self.scope, self.undo.patch.on_conflict);
        reading.each_part(|versions, ChangedVersions { order, keys, .. }| {
            let work = |keys: &&[Range<usize>], outlet: &pipeline::Outlet<_>| {
                let mut resolver =
                    Resolver { versions, on_conflict, commits: scope.source.commits(), conflicts: Vec::new() };
                let (mut writer, mut changes, mut scratch) = (DraftWriter::new(reading.layout), Vec::new(), Vec::new());
                for rows in keys.iter().map(|key| &order[key.clone()]) {
                    versions.changes(rows, &mut changes);
                    if !changes.is_empty() {
                        plan(&mut resolver, rows, &changes, &mut scratch, &mut writer)?;
                    }
                }
                outlet.send((writer.finish(), resolver.conflicts))
            };
            let (tasks, workers) = (keys.chunks(KEYS_PER_TASK).collect_vec(), self.rowback.workers());
            pipeline::run(&tasks, workers, workers, work, |(drafts, conflicts)| self.take(drafts, &conflicts))
        })
    }

    /// The rows that may have moved are held in memory together.
    fn plan_moves(&mut self, reading: &Reading<'_>) -> Result<()> {
        let (mut parts, mut keys, mut bytes, mut changes) = (Vec::<Vec<ArrayRef>>::new(), Vec::new(), 0, Vec::new());
        reading.each_part(|versions, all| {
            let mut held = Vec::new();
            for rows in all.keys.iter().map(|key| &all.order[key.clone()]) {
                versions.changes(rows, &mut changes);
                if may_move(&changes) {
                    keys.push((held.len()..held.len() + rows.len()).map(|row| (parts.len(), row)).collect_vec());
                    held.extend_from_slice(rows);
                }
            }
            let column = |index: usize| {
                interleave(&all.parts.iter().map(|part| &part[index] as &dyn Array).collect_vec(), &held)
            };
            if !held.is_empty() {
                parts.push((0..all.parts[0].len()).map(column).try_collect()?);
                bytes += held.len() * (512 + 64 * reading.read.len());
            }
            match bytes <= self.rowback.options.memory_bytes / 2 {
                true => Ok(()),
                false => Err(Error::Failed(format!(
                    "following the rows of {} whose keys were changed needs more memory\n  try:   a larger --memory",
                    reading.layout.name
                ))),
            }
        })?;
        let versions = &Versions::new(&parts, &reading.read, reading.layout, reading.touched);
        let of_key = |rows: &Vec<Row>| {
            versions.changes(rows, &mut changes);
            changes.clone()
        };
        let (keys, commits) = (keys.iter().map(of_key).collect_vec(), self.scope.source.commits());
        let mut resolver =
            Resolver { versions, on_conflict: self.undo.patch.on_conflict, commits, conflicts: Vec::new() };
        let mut writer = DraftWriter::new(reading.layout);
        resolver.resolve_moves(&keys).iter().try_for_each(|wish| versions.write(wish, &mut Vec::new(), &mut writer))?;
        self.take(writer.finish(), &resolver.conflicts)
    }

    fn take(&mut self, drafts: Vec<Draft>, conflicts: &[Conflict]) -> Result<()> {
        self.undo.patch.add(drafts)?;
        conflicts.iter().try_for_each(|conflict| self.undo.conflicts.add(conflict))
    }

    /// The values of the key's first column in the rows that changed while the statements ran, if those are few.
    fn lookups(&self, touched: &Touched<'_>) -> Result<Vec<Constraint>> {
        let source = &self.scope.source;
        let Some(&column) =
            touched.table.key().and_then(<[_]>::first).filter(|_| touched.logged_rows <= MAX_LOOKUPS as u64)
        else {
            return Ok(Vec::new());
        };
        let (versions, columns) = (rowback_engine::Versions::Changed, vec![ScanColumn::Value(column)]);
        let plan = touched.table.until(touched.last.min(source.latest())).plan(&ScanRequest {
            versions,
            columns,
            ..Default::default()
        })?;
        let mut ranges = Vec::new();
        for batch in read_units(&self.rowback.archive, &plan.units) {
            let batch = batch?;
            let Some(cells) = Cells::new(batch.column(0)).filter(|_| ranges.len() <= 2 * MAX_LOOKUPS) else {
                return Ok(Vec::new());
            };
            let values = (0..batch.num_rows()).map(|row| cells.get(row).into_owned());
            ranges.extend(values.map(|value| (Bound::Included(value.clone()), Bound::Included(value))));
        }
        Ok(vec![Constraint { column, ranges }])
    }
}

impl Reading<'_> {
    fn each_part(&self, mut take: impl FnMut(&Versions<'_>, &ChangedVersions) -> Result<()>) -> Result<()> {
        self.touched.table.changed_versions(&self.columns, self.constraints.clone(), |all| {
            take(&Versions::new(&all.parts, &self.read, self.layout, self.touched), &all)
        })
    }

    /// Shows `take` the versions and the changes of each key, on one thread.
    fn visit(&self, mut take: impl FnMut(&Versions<'_>, &[Row], &[Change])) -> Result<()> {
        let mut changes = Vec::new();
        self.each_part(|versions, all| {
            for rows in all.keys.iter().map(|key| &all.order[key.clone()]) {
                versions.changes(rows, &mut changes);
                take(versions, rows, &changes);
            }
            Ok(())
        })
    }
}

/// The names of those whose values only the server has.
fn unread_columns(table: &Table, read: &[Column]) -> String {
    table.def().columns.iter().filter(|it| !it.is_generated() && !read.contains(it)).map(|it| &it.name).join(", ")
}

fn would_lose(table: &Table, unread: &str, reason: &str) -> Error {
    let name = table.name();
    Error::Failed(format!(
        "this undo would lose the values of {unread} in {name} for good\n  \
         cause: the archive does not have them, and rows go back as a delete and an insert, since {reason}\n  \
         try:   an UPDATE from the old values that changes() shows, and --exclude-table {name} to undo the rest"
    ))
}

/// What cannot be put back as it was.
fn shortfalls(table: &Table, read: &[Column], unread: &str) -> Vec<String> {
    let (name, lost) = (table.name(), table.lost_columns().join(", "));
    let notes = [
        (!lost.is_empty()).then(|| format!("{name} no longer has {lost}, so nothing is put back there")),
        (!unread.is_empty())
            .then(|| format!("the archive does not have the values of {unread} in {name}, so they are not put back")),
        table.caveat(&read.iter().map(|column| ScanColumn::Value(column.id)).collect_vec()),
    ];
    notes.into_iter().flatten().collect()
}
