//! Undoing DROP COLUMN: the column is added again, and filled from the moment before.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::UInt64Type;
use itertools::Itertools;
use rowback_engine::{Ordinal, ScanColumn, ScanRequest, Table};
use rowback_formats::ddl::{self, Context, Statement, quote_identifier, quote_table};
use rowback_formats::{Cells, Check, Column, ColumnDefault, Flavor, Index, TableDef, TableName, Value};

use super::Planner;
use super::ddl::Ddl;
use crate::export::read_units;
use crate::patch::{Action, DraftWriter, provided};
use crate::statements::{describing, quoted};
use crate::{Error, Result};

impl Planner<'_> {
    /// False unless the statement only dropped columns.
    pub(super) fn plan_columns(&mut self, statement: &Ddl) -> Result<bool> {
        let Some(Statement::AlterTable { name, rename_to: None, alter, .. }) = &statement.parsed else {
            return Ok(false);
        };
        let source = &self.scope.source;
        if !alter.only_drops_columns() {
            return Ok(false);
        }
        let (before, after) = (source.table(name, statement.before)?, source.definition(name, statement.stamp)?);
        let heirs = source.heirs(name, statement.stamp, statement.stamp..=statement.stamp)?;
        let dropped = before.def().columns.iter().filter(|it| after.column_named(&it.name).is_none()).collect_vec();
        let key_types = |table: &Table| {
            Some(
                table.key()?.iter().map(|id| table.def().column(*id).map(|it| it.data_type.arrow_type())).collect_vec(),
            )
        };
        let Some(heir) =
            heirs.first().filter(|heir| key_types(heir).is_some() && key_types(heir) == key_types(&before))
        else {
            return Ok(false);
        };
        if dropped.is_empty() || dropped.iter().any(|column| before.key().is_some_and(|key| key.contains(&column.id))) {
            return Ok(false);
        }
        let (mut def, mut fills, context) =
            (TableDef::clone(heir.def()), Vec::new(), Context::new(source.flavor(), source.server_version()));
        for column in &dropped {
            let clause = clause(before.def(), column, &def, context.flavor);
            let lacks = format!(
                "NOT EXISTS (SELECT 1 FROM information_schema.columns WHERE {} AND column_name = {})",
                describing(heir.name()),
                quoted(&column.name)
            );
            let add = format!("ALTER TABLE {} {clause}", quote_table(heir.name()));
            self.undo.patch.ddl_before.extend(provided(&lacks, &add));
            let mut without = def.clone();
            without.columns.retain(|other| other.name != column.name);
            let added = altered(heir.name(), &without, &clause, &context)?;
            fills.push(added.column_named(&column.name).and_then(|column| column.fill.clone()));
            def = if def.column_named(&column.name).is_some() { def } else { added };
        }
        self.undo.patch.ddl_after = index_statements((heir.name(), &def), before.def(), &dropped, context.flavor);
        self.undo.report.notes.extend(lost_constraints(before.def(), &def, &dropped));
        self.undo.report.added_columns =
            dropped.iter().map(|column| format!("{}.{}", heir.name(), column.name)).collect();
        let stored = dropped.into_iter().zip(fills).filter(|(column, _)| !column.is_generated()).collect_vec();
        self.refill(&before, (heir, Arc::new(def)), &stored).map(|()| true)
    }

    /// `columns` are each with what the server fills it with, if that is known.
    fn refill(
        &mut self,
        before: &Table,
        (heir, def): (&Table, Arc<TableDef>),
        columns: &[(&Column, Option<Value<'static>>)],
    ) -> Result<()> {
        let (old_key, new_key) = (before.key().unwrap_or_default(), heir.key().unwrap_or_default());
        let key = new_key.iter().filter_map(|id| def.position(*id)).collect_vec();
        let filled =
            columns.iter().filter_map(|(column, _)| def.position(def.column_named(&column.name)?.id)).collect_vec();
        let (positions, replaced) = ([&key[..], &filled].concat(), replaced_keys(heir)?);
        let (sorted_key, written) =
            (key.iter().copied().sorted().collect(), positions.iter().copied().sorted().collect());
        let triggers = self.live_triggers(heir.name())?;
        let layout = self.undo.patch.begin((heir.name(), &def), Some(sorted_key), written, triggers);
        let read = old_key
            .iter()
            .copied()
            .chain(columns.iter().map(|(column, _)| column.id))
            .map(ScanColumn::Value)
            .collect_vec();
        self.undo.report.notes.extend(before.caveat(&read));
        let (action, mut left) = (Action::Fill { is_guarded: columns.iter().all(|(_, fill)| fill.is_some()) }, 0_u64);
        let plan = before.plan(&ScanRequest { columns: read, ordered: true, ..ScanRequest::default() })?;
        for batch in read_units(&self.rowback.archive, if columns.is_empty() { &[] } else { &plan.units }) {
            let (batch, mut writer) = (batch?, DraftWriter::new(&layout));
            let cells = batch.columns().iter().filter_map(|array| Cells::new(array)).collect_vec();
            for row in 0..batch.num_rows() {
                if !replaced.is_empty() && replaced.contains(&key_text(cells[..key.len()].iter(), row)) {
                    left += 1;
                    continue;
                }
                let index = |position| positions.iter().position(|own| *own == position).unwrap_or_default();
                let back = |position| cells[index(position)].get(row);
                let fill = |index: usize| columns[index].1.as_ref().map_or(Value::Null, Value::borrowed);
                let was = |position| index(position).checked_sub(key.len()).map_or_else(|| back(position), fill);
                writer.push((action, &filled), was, back)?;
            }
            self.undo.patch.add(writer.finish())?;
        }
        let note = format!(
            "rows that were inserted since keep the column's default, and {left} that were deleted or got another key are not filled"
        );
        self.undo.report.notes.push(note);
        Ok(())
    }
}

/// The keys whose rows have been deleted since. Any row that has one now is another.
fn replaced_keys(heir: &Table) -> Result<HashSet<String>> {
    let key = heir.key().into_iter().flatten().filter_map(|id| heir.def().column(*id).cloned()).collect_vec();
    let mut replaced = HashSet::new();
    heir.changed_versions(&key, Vec::new(), |all| {
        let number = |(part, row): &(usize, usize), index: usize| {
            all.parts[*part][index].as_primitive::<UInt64Type>().value(*row)
        };
        for rows in all.keys.iter().map(|key| &all.order[key.clone()]) {
            let opened: HashSet<_> = rows.iter().map(|row| (number(row, 0), number(row, 1))).collect();
            if rows
                .iter()
                .any(|row| number(row, 3) != Ordinal::BASE.0 && !opened.contains(&(number(row, 2), number(row, 3))))
            {
                let cells = all.parts[rows[0].0][4..].iter().filter_map(|array| Cells::new(array)).collect_vec();
                replaced.insert(key_text(cells.iter(), rows[0].1));
            }
        }
        Ok::<_, Error>(())
    })?;
    Ok(replaced)
}

fn key_text<'a>(cells: impl Iterator<Item = &'a Cells<'a>>, row: usize) -> String {
    format!("{:?}", cells.map(|cells| cells.get(row)).format(","))
}

/// It goes after the nearest column before it that is still there.
fn clause(old: &TableDef, column: &Column, now: &TableDef, flavor: Flavor) -> String {
    let earlier =
        old.columns.iter().take_while(|other| other.id != column.id).filter(|it| now.column_named(&it.name).is_some());
    let place = earlier.last().map_or("FIRST".into(), |other| format!("AFTER {}", quote_identifier(&other.name)));
    format!("ADD COLUMN {} {place}", now.column_clause(column, flavor))
}

fn altered(name: &TableName, def: &TableDef, clause: &str, context: &Context) -> Result<TableDef> {
    let cannot = |why: &dyn std::fmt::Display| Error::Failed(format!("cannot {clause} to {name}: {why}"));
    let context = &Context { sql_mode: 0, time_zone: Some("+00:00".into()), ..context.clone() };
    let Statement::AlterTable { alter, .. } =
        ddl::parse(format!("ALTER TABLE {} {clause}", quote_table(name)).as_bytes(), context)
    else {
        return Err(cannot(&"it is not understood"));
    };
    let mut altered = alter.apply(name, def, &def.collation, context).map_err(|error| cannot(&error))?.def;
    // What the present time fills in is not known before it has happened.
    altered.columns.iter_mut().filter(|it| it.default == Some(ColumnDefault::Now)).for_each(|it| it.fill = None);
    Ok(altered)
}

/// A dropped column takes an index with it, or leaves it shorter.
fn index_statements(
    (name, now): (&TableName, &TableDef),
    old: &TableDef,
    dropped: &[&Column],
    flavor: Flavor,
) -> Vec<String> {
    let statements = |index: &Index| {
        let mut columns = index.parts.iter().filter_map(|part| old.column(part.column()?));
        let lost = columns.clone().find(|column| dropped.contains(column))?;
        columns.all(|column| now.column_named(&column.name).is_some()).then_some(())?;
        let has = |more: &str| {
            format!(
                "EXISTS (SELECT 1 FROM information_schema.statistics WHERE {} AND index_name = {}{more})",
                describing(name),
                quoted(&index.name)
            )
        };
        let (table, add) = (quote_table(name), old.index_clause(index, flavor));
        let is_short = format!("{} AND NOT {}", has(""), has(&format!(" AND column_name = {}", quoted(&lost.name))));
        let again = provided(
            &is_short,
            &format!("ALTER TABLE {table} DROP INDEX {}, ADD {add}", quote_identifier(&index.name)),
        );
        Some([again, provided(&format!("NOT {}", has("")), &format!("ALTER TABLE {table} ADD {add}"))])
    };
    old.indexes.iter().filter_map(statements).flatten().flatten().collect()
}

/// Those that went with the columns, and do not come back.
fn lost_constraints(old: &TableDef, now: &TableDef, dropped: &[&Column]) -> Vec<String> {
    let names_dropped = |sql: &str| dropped.iter().any(|column| ddl::mentions(sql, &column.name));
    let is_gone = |check: &&Check| names_dropped(&check.expression) && !now.checks.contains(check);
    let checks = old.checks.iter().filter(is_gone).map(|check| format!("CHECK ({})", check.expression));
    let is_left_short = |index: &&Index| {
        let mut columns = index.parts.iter().filter_map(|part| old.column(part.column()?));
        columns.clone().any(|it| dropped.contains(&it)) && columns.any(|it| now.column_named(&it.name).is_none())
    };
    let indexes =
        old.indexes.iter().filter(is_left_short).map(|index| format!("its place in the index {}", index.name));
    checks.chain(indexes).map(|what| format!("the column does not get back {what}")).collect()
}
