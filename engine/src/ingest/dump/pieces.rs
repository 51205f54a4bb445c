//! A worker's share of a dump: some statements of one table, as a sorted file. And making a table of those.

use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use rowback_formats::dump::{DumpedTable, Rows};
use rowback_formats::{ColumnBuilder, ColumnId, TableDef, TableName, ValueError};

use crate::files::SortedFile;
use crate::ingest::{CapturedTable, TableWriter, finish_columns};
use crate::key::{Identity, is_float};
use crate::store::Staging;
use crate::{Archive, Error, Result};

/// About what a value takes in memory beyond its text.
const VALUE_BYTES: usize = 8;

/// Rows of one table that are staged.
pub(super) struct Piece {
    pub table: usize,
    /// As they stood then, with what was excluded by those names.
    pub name: Arc<TableName>,
    pub def: Arc<TableDef>,
    /// With the writer that keyed them; or why they cannot be stored.
    rows: Result<(TableWriter, Option<SortedFile>), String>,
    /// The unsure labels that the rows have, each with its column.
    labels: Vec<(ColumnId, usize)>,
}

/// Short numbers take more room decoded than as text, so a table of them gets less text for each piece.
pub(super) fn piece_bytes(archive: &Archive, def: &TableDef) -> usize {
    let has_strings = def.columns.iter().any(|column| column.data_type.arrow_type().primitive_width().is_none());
    archive.budget().file_bytes / if has_strings { 1 } else { VALUE_BYTES / 2 }
}

pub(super) fn stage(group: Vec<Rows>, path: &Path, staging: &Staging) -> Result<Piece> {
    let (table, name, def) = (group[0].table, group[0].name.clone(), group[0].def.clone());
    let omitted_columns = group[0].omitted_columns.clone();
    let mut builders: Vec<_> = def.columns.iter().map(|column| ColumnBuilder::new(&column.data_type)).collect();
    for rows in group {
        match rows.decode(&mut builders) {
            Err(error) if error.problem.spares_other_tables() => {
                return Ok(Piece { table, name, def, rows: Err(error.problem.to_string()), labels: Vec::new() });
            }
            outcome => outcome.map_err(|error| Error::in_file(path, error))?,
        };
    }
    let values = match finish_columns(builders, &def) {
        Ok(values) => values,
        Err(why) => return Ok(Piece { table, name, def, rows: Err(why), labels: Vec::new() }),
    };
    let labels = def
        .columns
        .iter()
        .zip(&values)
        .flat_map(|(column, values)| column.unsure_labels_in(values).into_iter().map(|place| (column.id, place)));
    let labels = labels.collect();
    // What a dump rounds is known only at its end. This is what it nearly always is.
    let rounded = def.columns.iter().filter(|column| is_float(column)).map(|column| column.id).collect_vec();
    let identity = Identity::of(&def, &omitted_columns, &rounded);
    let writer = TableWriter::new(&name, &def, identity, staging);
    let file = writer.write(values).map_err(|error| error.within_file(path))?;
    Ok(Piece { table, name, def, rows: Ok((writer, file)), labels })
}

/// A row that is printed with a `?` shows that its label really has one, unless the dump would print an emoji so too.
pub(super) fn confirm_labels(table: &mut DumpedTable, pieces: &[Piece]) {
    for (id, place) in pieces.iter().flat_map(|piece| &piece.labels).unique() {
        let Some(column) = Arc::make_mut(&mut table.def).columns.iter_mut().find(|it| it.id == *id) else { continue };
        let is_lossy = table.inexact_columns.contains(id);
        if is_lossy || !column.confirm_label(*place) {
            let remedy = if is_lossy { "dump with --default-character-set=utf8mb4" } else { "take a live snapshot" };
            table.rows_unknown = Some(format!("column {}: {}; {remedy}", column.name, ValueError::HiddenLabel));
        }
    }
}

pub(super) fn finish_table(
    archive: &Archive,
    table: &DumpedTable,
    pieces: Vec<Piece>,
    staging: &Staging,
) -> Result<CapturedTable> {
    // Nothing is missing from a table that has no rows.
    let if_any_rows = |columns: &Vec<ColumnId>| if pieces.is_empty() { Vec::new() } else { columns.clone() };
    let (unknown_columns, inexact_columns) = (if_any_rows(&table.omitted_columns), if_any_rows(&table.inexact_columns));
    let pieces: Result<Vec<_>, _> = pieces.into_iter().map(|piece| piece.rows).collect();
    let rows = match table.rows_unknown.clone().map_or(pieces, Err) {
        Err(why) => Err(why),
        Ok(pieces) => {
            let identity = Identity::of(&table.def, &unknown_columns, &inexact_columns);
            let writer = TableWriter::new(&table.name, &table.def, identity, staging);
            let (ready, stale): (Vec<_>, Vec<_>) = pieces.into_iter().partition(|(own, _)| own.writes_like(&writer));
            let mut files: Vec<_> = ready.into_iter().filter_map(|(_, file)| file).collect();
            if !stale.is_empty() {
                files.extend(writer.rekey(archive, stale.into_iter().filter_map(|(_, file)| file).collect())?);
            }
            Ok(writer.finish(archive, files)?)
        }
    };
    let def = Some(table.def.clone()).filter(|def| !def.columns.is_empty());
    Ok(CapturedTable { name: table.name.clone(), def, unknown_columns, inexact_columns, rows })
}
