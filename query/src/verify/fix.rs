//! The script that gives a replica the archive's rows.

use std::io::{BufWriter, Write};

use itertools::Itertools;
use rowback_engine::{RowDifference, Table, TableComparison, VerifyReport};
use rowback_formats::Value;

use crate::patch::{Action, OpWriter, Patch};
use crate::{Error, OnConflict, Result, Rowback, Triggers, WriteOptions};

const HEADING: &str =
    "Gives a replica the rows that its source has. Run it there; it logs nothing and fires no trigger.";

impl Rowback {
    /// Writes the script that repairs the replica of a report. It changes nothing if a row is no longer as it was found.
    ///
    /// Returns what it leaves to be done.
    pub async fn write_fix(&self, report: &VerifyReport, out: impl Write + Send + 'static) -> Result<Vec<String>> {
        let tables = report.servers.iter().filter(|server| server.is_replica).flat_map(|server| &server.tables);
        let mut left = Vec::new();
        for table in tables.clone() {
            let name = &table.table;
            left.extend(
                (!table.schema.is_empty()).then(|| format!("the script leaves the definition of {name} as it is")),
            );
            left.extend(
                table.has_more.then(|| format!("more rows of {name} may differ: verify again after the script")),
            );
        }
        // Rows that are alike but for the columns left out cannot be told apart.
        let is_vague =
            |it: &&TableComparison| !it.left_out.is_empty() && it.archived.iter().any(|it| it.key().is_none());
        let (vague, differing): (Vec<_>, Vec<_>) = tables.filter(|it| !it.differences.is_empty()).partition(is_vague);
        left.extend(vague.iter().map(|it| {
            format!("the script leaves out {}: it has no key, and not all of its columns were compared", it.table)
        }));
        let differing =
            differing.iter().filter_map(|it| Some((it.archived.clone()?, it.differences.clone()))).collect_vec();
        let write = move |this: Self| {
            let writing = WriteOptions { triggers: Triggers::Skip, checks_foreign_keys: false, ..Default::default() };
            let mut patch = Patch::new(writing, OnConflict::Stop, this.source()?.flavor(), 0)?;
            differing.iter().try_for_each(|(table, rows)| add(&mut patch, table, rows))?;
            patch.finish()?;
            let (mut out, heading) = (BufWriter::new(out), [&[HEADING.to_owned()], &left[..]].concat());
            // In the replica's own log, the repair would be an errant transaction.
            out.write_all(b"SET sql_log_bin = 0;\n").map_err(Error::Output)?;
            patch.write_script(&heading, "run rowback verify again", out).map(|()| left)
        };
        self.run(write).await
    }
}

fn add(patch: &mut Patch, table: &Table, differences: &[RowDifference]) -> Result<()> {
    let def = table.def();
    let written = def.columns.iter().positions(|column| {
        column.generated.is_none() && !column.is_period_bound() && !column.excluded && table.knows_column(column.id)
    });
    let written = written.collect_vec();
    let key = table.key().map(|key| key.iter().filter_map(|id| def.position(*id)).sorted().collect_vec());
    let key = key.filter(|key| key.iter().all(|position| written.contains(position)));
    let layout = patch.begin((table.name(), def), key, written, None);
    let mut writer = OpWriter::new(&layout, patch.options.batch_rows.get());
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
    writer.finish().into_iter().try_for_each(|draft| patch.add(draft))
}

fn cells<'a>(row: &'a [Value<'static>]) -> impl Fn(usize) -> Value<'a> {
    |position| row[position].borrowed()
}
