//! Staging a dump: one thread cuts it into statements, and the others parse those into tiles.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use rowback_formats::dump::{Dump, DumpReader, DumpedTable, Rows};
use rowback_formats::{ColumnBuilder, ColumnId, TableDef};

use super::{Capture, CapturedDatabase, CapturedTable, IngestOptions, Place, TableWriter, inputs};
use crate::files::SortedFile;
use crate::key::{Identity, is_float};
use crate::store::Staging;
use crate::work::Jobs;
use crate::{Archive, Error, Progress, Result, Unit};

/// About what a value takes in memory beyond its text.
const VALUE_BYTES: usize = 8;

/// Rows of one table that are staged, and the writer that keyed them.
struct Piece {
    table: usize,
    writer: TableWriter,
    file: Option<SortedFile>,
}

pub(super) fn capture(
    archive: &Archive,
    path: &Path,
    options: &IngestOptions,
    staging: &Staging,
    progress: &dyn Progress,
) -> Result<Capture> {
    let file = inputs::open(path)?;
    let size_bytes = file.metadata().map_or(0, |metadata| metadata.len());
    progress.begin(&format!("reading {}", path.display()), size_bytes, Unit::Bytes);
    let mut reader = DumpReader::new(file, options.database.clone());
    let (mut jobs, mut pieces) = (Jobs::new(archive.budget()), Vec::new());
    let (mut group, mut group_bytes, mut reported) = (Vec::<Rows>::new(), 0, 0);
    loop {
        let next = reader.next_rows().map_err(|error| Error::in_file(path, error))?;
        progress.advance(reader.offset() - std::mem::replace(&mut reported, reader.offset()));
        let continues = |first: &Rows| {
            next.as_ref().is_some_and(|next| next.table == first.table && Arc::ptr_eq(&next.def, &first.def))
        };
        if group.first().is_some_and(|first| !continues(first) || group_bytes >= piece_bytes(archive, &first.def)) {
            let (group, path, staging) = (std::mem::take(&mut group), path.to_owned(), staging.clone());
            pieces.extend(jobs.push(move || stage(group, &path, &staging))?);
            group_bytes = 0;
        }
        let Some(rows) = next else { break };
        if options.tables.matches(&rows.name) {
            group_bytes += rows.size_bytes();
            group.push(rows);
        }
    }
    while let Some(piece) = jobs.pop()? {
        pieces.push(piece);
    }
    let dump = reader.finish().map_err(|error| Error::in_file(path, error))?;
    if dump.tables.is_empty() && dump.databases.is_empty() {
        return Err(Error::in_file(path, "the file creates no table"));
    }
    let mut pieces: HashMap<_, _> = pieces.into_iter().into_group_map_by(|piece| piece.table);
    let wanted =
        dump.tables.iter().enumerate().filter(|(_, table)| !table.dropped && options.tables.matches(&table.name));
    let tables =
        wanted.map(|(index, table)| finish_table(archive, table, pieces.remove(&index).unwrap_or_default(), staging));
    let tables = tables.try_collect().map_err(|error: Error| error.within_file(path))?;
    Ok(describe(dump, path, tables, options))
}

/// Short numbers take more room decoded than as text, so a table of them gets less text for each piece.
fn piece_bytes(archive: &Archive, def: &TableDef) -> usize {
    let has_strings = def.columns.iter().any(|column| column.data_type.arrow_type().primitive_width().is_none());
    archive.budget().file_bytes / if has_strings { 1 } else { VALUE_BYTES / 2 }
}

fn stage(group: Vec<Rows>, path: &Path, staging: &Staging) -> Result<Piece> {
    let (table, name, def) = (group[0].table, group[0].name.clone(), group[0].def.clone());
    let mut builders: Vec<_> = def.columns.iter().map(|column| ColumnBuilder::new(&column.data_type)).collect();
    for rows in group {
        rows.decode(&mut builders).map_err(|error| Error::in_file(path, error))?;
    }
    let finish = |(builder, column): (ColumnBuilder, &rowback_formats::Column)| {
        builder.finish().map_err(|error| Error::in_file(path, format!("{name}.{}: {error}", column.name)))
    };
    let values = builders.into_iter().zip(&def.columns).map(finish).try_collect()?;
    // What a dump leaves out or rounds is known only at its end. This is what it nearly always is.
    let ids = |pick: fn(&rowback_formats::Column) -> bool| -> Vec<ColumnId> {
        def.columns.iter().filter(|column| pick(column)).map(|column| column.id).collect()
    };
    let identity = Identity::of(&def, &ids(|column| column.is_generated()), &ids(is_float));
    let writer = TableWriter::new(&name, &def, identity, staging);
    Ok(Piece { table, file: writer.write(values).map_err(|error| error.within_file(path))?, writer })
}

fn finish_table(
    archive: &Archive,
    table: &DumpedTable,
    pieces: Vec<Piece>,
    staging: &Staging,
) -> Result<CapturedTable> {
    // Nothing is missing from a table that has no rows.
    let if_any_rows = |columns: &Vec<ColumnId>| if pieces.is_empty() { Vec::new() } else { columns.clone() };
    let (unknown_columns, inexact_columns) = (if_any_rows(&table.omitted_columns), if_any_rows(&table.inexact_columns));
    let rows = match &table.rows_unknown {
        Some(why) => Err(why.clone()),
        None => {
            let identity = Identity::of(&table.def, &unknown_columns, &inexact_columns);
            let writer = TableWriter::new(&table.name, &table.def, identity, staging);
            let (ready, stale): (Vec<_>, Vec<_>) =
                pieces.into_iter().partition(|piece| piece.writer.writes_like(&writer));
            let mut files: Vec<_> = ready.into_iter().filter_map(|piece| piece.file).collect();
            if !stale.is_empty() {
                files.extend(writer.rekey(archive, stale.into_iter().filter_map(|piece| piece.file).collect())?);
            }
            Ok(writer.finish(archive, files)?)
        }
    };
    let def = Some(table.def.clone()).filter(|def| !def.columns.is_empty());
    Ok(CapturedTable { name: table.name.clone(), def, unknown_columns, inexact_columns, rows })
}

fn describe(dump: Dump, path: &Path, tables: Vec<CapturedTable>, options: &IngestOptions) -> Capture {
    let has_tables = |name: &str| tables.iter().any(|table| table.name.database == name);
    let databases = dump
        .databases
        .into_iter()
        .filter(|database| options.tables.takes_all_of(&database.name) || has_tables(&database.name));
    let databases = databases.map(|database| CapturedDatabase {
        whole: database.whole && options.tables.takes_all_of(&database.name),
        complete: false,
        name: database.name,
        collation: database.collation,
    });
    Capture {
        label: path.display().to_string(),
        flavor: dump.flavor,
        server_version: dump.server_version,
        server_id: None,
        time_zone: None,
        place: match dump.position {
            Some(position) => Place::Window { from: position.clone(), to: position },
            None => Place::Detached { fingerprint: dump.fingerprint, completed_seconds: dump.completed_on },
        },
        gtids: dump.gtids,
        times_micros: None,
        hidden_triggers: false,
        databases: databases.collect(),
        tables,
    }
}
