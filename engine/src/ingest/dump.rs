//! Staging a dump: one thread cuts it into statements, and the others parse those into tiles.

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use rowback_formats::dump::{Dump, DumpReader, DumpedTable, Rows};
use rowback_formats::{ColumnBuilder, ColumnId, ObjectChange, ObjectKind, TableDef, TableName};

use super::dump_files::DumpFiles;
use super::input_file::{InputFile, Stream};
use super::{Capture, CapturedDatabase, CapturedTable, IngestOptions, Place, Schema, TableWriter, finish_columns};
use crate::catalog::NameCase;
use crate::files::SortedFile;
use crate::key::{Identity, is_float};
use crate::store::Staging;
use crate::work::Jobs;
use crate::{Archive, Error, Progress, Result, Unit, snapshot};

/// About what a value takes in memory beyond its text.
const VALUE_BYTES: usize = 8;

pub(super) struct Stager<'a> {
    archive: &'a Archive,
    options: &'a IngestOptions,
    staging: &'a Staging,
    progress: &'a dyn Progress,
    /// From `--schema`.
    definitions: Vec<(TableName, Arc<TableDef>)>,
}

/// Rows of one table that are staged.
struct Piece {
    table: usize,
    /// With the writer that keyed them; or why they cannot be stored.
    rows: Result<(TableWriter, Option<SortedFile>), String>,
}

/// The pieces of one snapshot, finished or not.
struct Pieces {
    jobs: Jobs<Piece>,
    finished: Vec<Piece>,
}

impl<'a> Stager<'a> {
    pub(super) fn new(
        archive: &'a Archive,
        options: &'a IngestOptions,
        staging: &'a Staging,
        progress: &'a dyn Progress,
    ) -> Result<Self> {
        let mut stager = Self { archive, options, staging, progress, definitions: Vec::new() };
        stager.definitions = match &options.schema {
            None => Vec::new(),
            Some(Schema::Server(server)) => snapshot::definitions(server)?,
            Some(Schema::File(path)) => {
                let reader = stager.reader(InputFile::open(path)?.into_stream()?);
                let tables = reader.finish().map_err(|error| Error::in_file(path, error))?.tables.into_iter();
                let defined = tables.filter(|table| !table.dropped && !table.def.columns.is_empty());
                defined.map(|table| (table.name, table.def)).collect()
            }
        };
        Ok(stager)
    }

    pub(super) fn capture(&self, files: DumpFiles, notes: &mut Vec<String>) -> Result<Capture> {
        let label = files.label();
        let path = Path::new(&label);
        let row_counts: HashMap<_, _> = match &files {
            DumpFiles::Mydumper { metadata, .. } => metadata.row_counts.iter().cloned().collect(),
            DumpFiles::Sql(_) => HashMap::new(),
        };
        let (mut dump, pieces) = self.read(files, path)?;
        if dump.tables.is_empty() && dump.databases.is_empty() {
            return Err(Error::in_file(path, "the file creates no table"));
        }
        if dump.assumed_utc {
            notes.push(format!(
                "{label} names no time zone, so TIMESTAMP values are taken for UTC; --time-zone names another"
            ));
        }
        if dump.ends_without_delimiter {
            notes.push(format!("{label} ends in a statement with no semicolon; check that it is not cut off"));
        }
        let mut pieces = pieces.into_iter().into_group_map_by(|piece| piece.table);
        let mut tables = Vec::new();
        for (index, table) in dump.tables.iter_mut().enumerate() {
            if table.dropped || !self.options.tables.matches(&table.name) {
                continue;
            }
            let (pieces, exclusions) = (pieces.remove(&index).unwrap_or_default(), &self.options.tables.exclusions);
            exclusions.mark(&table.name, &mut table.def);
            let mut table =
                finish_table(self.archive, table, pieces, self.staging).map_err(|error| error.within_file(path))?;
            let (found, dumped) = (table.row_count(), row_counts.get(&table.name).copied().unwrap_or(0));
            if table.rows.is_ok() && found < dumped {
                table.rows = Err(format!("mydumper wrote {dumped} rows, and its folder has only {found} of them"));
            }
            tables.push(CapturedTable { rows: table.rows.map_err(|cause| exclusions.unquote(cause)), ..table });
        }
        Ok(describe(dump, path, tables, self.options))
    }

    fn reader(&self, input: Stream) -> DumpReader<Stream> {
        let reader = DumpReader::new(input, self.options.database.clone()).with_definitions(self.definitions.clone());
        self.options.time_zone.into_iter().fold(reader, DumpReader::with_time_zone)
    }

    fn read(&self, files: DumpFiles, label: &Path) -> Result<(Dump, Vec<Piece>)> {
        let mut reader = self.reader(Box::new(io::empty()));
        let mut pieces = Pieces { jobs: Jobs::new(self.archive.budget()), finished: Vec::new() };
        let task = format!("reading {}", label.display());
        match files {
            DumpFiles::Sql(files) => {
                let size_bytes = files.iter().map(InputFile::size_bytes).sum::<Option<u64>>();
                self.progress.begin(&task, size_bytes.unwrap_or(0), Unit::Bytes);
                for file in files {
                    let path = file.path.clone();
                    reader.next_file(file.into_stream()?);
                    self.read_file(&mut reader, &path, &mut pieces)?;
                }
            }
            DumpFiles::Mydumper { metadata, files, .. } => {
                self.progress.begin(&task, 0, Unit::Bytes);
                reader = reader.with_mydumper(&metadata);
                for file in files {
                    reader.next_mydumper_file(InputFile::open(&file.path)?.into_stream()?, file.role, &file.database);
                    self.read_file(&mut reader, &file.path, &mut pieces)?;
                }
            }
        }
        while let Some(piece) = pieces.jobs.pop()? {
            pieces.finished.push(piece);
        }
        Ok((reader.finish().map_err(|error| Error::in_file(label, error))?, pieces.finished))
    }

    fn read_file(&self, reader: &mut DumpReader<Stream>, path: &Path, pieces: &mut Pieces) -> Result<()> {
        let (mut group, mut group_bytes, mut reported) = (Vec::<Rows>::new(), 0, 0);
        loop {
            let next = reader.next_rows().map_err(|error| Error::in_file(path, error))?;
            self.progress.advance(reader.offset() - std::mem::replace(&mut reported, reader.offset()));
            let continues = |first: &Rows| {
                next.as_ref().is_some_and(|next| next.table == first.table && Arc::ptr_eq(&next.def, &first.def))
                    && group_bytes < piece_bytes(self.archive, &first.def)
            };
            if group.first().is_some_and(|first| !continues(first)) {
                let (mut group, path, staging) = (std::mem::take(&mut group), path.to_owned(), self.staging.clone());
                let Rows { name, def, .. } = &mut group[0];
                self.options.tables.exclusions.mark(name, def);
                pieces.finished.extend(pieces.jobs.push(move || stage(group, &path, &staging))?);
                group_bytes = 0;
            }
            let Some(rows) = next else { return reader.end_file().map_err(|error| Error::in_file(path, error)) };
            if self.options.tables.matches(&rows.name) {
                group_bytes += rows.size_bytes();
                group.push(rows);
            }
        }
    }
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
        match rows.decode(&mut builders) {
            Err(error) if error.problem.is_invalid_text() => {
                return Ok(Piece { table, rows: Err(error.problem.to_string()) });
            }
            outcome => outcome.map_err(|error| Error::in_file(path, error))?,
        };
    }
    let values = match finish_columns(builders, &def) {
        Ok(values) => values,
        Err(why) => return Ok(Piece { table, rows: Err(why) }),
    };
    // What a dump leaves out or rounds is known only at its end. This is what it nearly always is.
    let ids = |pick: fn(&rowback_formats::Column) -> bool| -> Vec<ColumnId> {
        def.columns.iter().filter(|column| pick(column)).map(|column| column.id).collect()
    };
    let identity = Identity::of(&def, &ids(|column| column.is_generated()), &ids(is_float));
    let writer = TableWriter::new(&name, &def, identity, staging);
    let file = writer.write(values).map_err(|error| error.within_file(path))?;
    Ok(Piece { table, rows: Ok((writer, file)) })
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

fn describe(dump: Dump, path: &Path, tables: Vec<CapturedTable>, options: &IngestOptions) -> Capture {
    let has_tables = |name: &str| tables.iter().any(|table| table.name.database == name);
    let databases = dump
        .databases
        .into_iter()
        .filter(|database| options.tables.takes_all_of(&database.name) || has_tables(&database.name));
    let databases = databases
        .map(|database| CapturedDatabase {
            whole: database.whole && options.tables.takes_all_of(&database.name),
            complete: false,
            name: database.name,
            collation: database.collation,
        })
        .collect_vec();
    // A dump of a database has all of its views, but its routines and events only if it was asked to.
    let whole = databases.iter().filter(|database| database.whole);
    let stale_views =
        whole.map(|database| ObjectChange::Clear { kind: ObjectKind::View, database: database.name.clone() });
    Capture {
        label: path.display().to_string(),
        flavor: dump.flavor,
        server_version: dump.server_version,
        server_id: None,
        time_zone: None,
        system_zone: None,
        name_case: NameCase::Unknown,
        place: match dump.position {
            Some(position) => Place::Window { from: position.clone(), to: position },
            None => Place::Detached {
                fingerprint: dump.fingerprint,
                completed_seconds: dump.completed_on,
                follows_gtids: dump.follows_gtids,
            },
        },
        gtids: dump.gtids,
        begun_micros: None,
        times_micros: None,
        hidden_triggers: false,
        objects: stale_views.chain(dump.objects).collect(),
        databases,
        tables,
    }
}
