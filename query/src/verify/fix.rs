//! The script that gives a replica the archive's rows.

use std::io::{BufWriter, Write};

use itertools::Itertools;
use rowback_engine::{RowDifference, Table, TableComparison, VerifyReport};
use rowback_formats::Value;

use crate::patch::{Action, DraftWriter, Patch, positions, writable};
use crate::{Error, OnConflict, Result, Rowback, Triggers, WriteOptions};

const HEADING: &str =
    "Gives a replica the rows that its source has. Run it there; it logs nothing and fires no trigger.";

impl Rowback {
    /// Writes the script that repairs the replica of a report. It changes nothing if a row is no longer as it was found.
    ///
    /// Gives the report back, with notes on what the script leaves to be done.
    pub async fn write_fix(&self, mut report: VerifyReport, out: impl Write + Send + 'static) -> Result<VerifyReport> {
        self.run(move |this| {
            let tables = report.servers.iter().filter(|server| server.is_replica).flat_map(|server| &server.tables);
            let writing = WriteOptions { triggers: Triggers::Skip, checks_foreign_keys: false, ..Default::default() };
            let mut patch = Patch::new(writing, OnConflict::Stop, this.source()?.flavor(), 0)?;
            for compared in tables.clone().filter(|it| !it.differences.is_empty() && !is_vague(it)) {
                compared.archived.iter().try_for_each(|table| add(&mut patch, table, &compared.differences))?;
            }
            patch.finish()?;
            let (mut out, left) = (BufWriter::new(out), left_to_do(tables));
            // In the replica's own log, the repair would be an errant transaction.
            out.write_all(b"SET sql_log_bin = 0;\n").map_err(Error::Output)?;
            patch.write_script(&[&[HEADING.to_owned()], &left[..]].concat(), "run rowback verify again", out)?;
            report.notes.extend(left);
            Ok(report)
        })
        .await
    }
}

/// Rows that are alike but for the columns left out cannot be told apart.
fn is_vague(compared: &TableComparison) -> bool {
    !compared.left_out.is_empty() && compared.archived.as_ref().is_some_and(|table| table.key().is_none())
}

fn left_to_do<'a>(tables: impl Iterator<Item = &'a TableComparison> + Clone) -> Vec<String> {
    let mut left = Vec::new();
    for TableComparison { table, schema, has_more, .. } in tables.clone() {
        left.extend((!schema.is_empty()).then(|| format!("the script leaves the definition of {table} as it is")));
        left.extend(has_more.then(|| format!("more rows of {table} may differ: verify again after the script")));
    }
    for TableComparison { table, .. } in tables.filter(|it| !it.differences.is_empty() && is_vague(it)) {
        left.push(format!("the script leaves out {table}: it has no key, and not all of its columns were compared"));
    }
    left
}

fn add(patch: &mut Patch, table: &Table, differences: &[RowDifference]) -> Result<()> {
    let (def, written) = (table.def(), writable(table));
    let key = table.key().map(|key| positions(def, key));
    let key = key.filter(|key| key.iter().all(|position| written.contains(position)));
    let layout = patch.begin((table.name(), def), key, written, None);
    let mut writer = DraftWriter::new(&layout);
    // A row that goes may hold a unique value of one that comes.
    for difference in differences.iter().sorted_by_key(|difference| difference.archive_rows) {
        let [found, wanted] = difference.values.each_ref().map(Option::as_deref);
        let differs = |position: &usize| difference.columns.iter().any(|it| it.column == def.columns[*position].name);
        match (found, wanted) {
            // Only what the server computes differs, which goes by its definition.
            (Some(_), Some(_)) if !difference.columns.is_empty() && !layout.written.iter().any(differs) => {}
            (Some(found), Some(wanted)) if layout.key.is_some() => {
                let changed = layout.written.iter().copied().filter(|it| differs(it) || layout.is_clock(*it));
                writer.push((Action::Update, &changed.collect_vec()), cells(found), cells(wanted))?;
            }
            (Some(row), None) | (None, Some(row)) if layout.key.is_some() => {
                let action = if found.is_some() { Action::Delete } else { Action::Insert };
                writer.push((action, &[]), cells(row), cells(row))?;
            }
            (Some(found), Some(wanted)) if !difference.columns.is_empty() => {
                writer.push_copies([1, 0], cells(found))?;
                writer.push_copies([0, 1], cells(wanted))?;
            }
            (Some(row), _) | (_, Some(row)) => {
                writer.push_copies([difference.server_rows, difference.archive_rows], cells(row))?;
            }
            (None, None) => {}
        }
    }
    patch.add(writer.finish())
}

fn cells<'a>(row: &'a [Value<'static>]) -> impl Fn(usize) -> Value<'a> {
    |position| row[position].borrowed()
}
