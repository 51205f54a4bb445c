//! Staging a dump: one thread cuts it into statements, and the others parse those into tiles.

mod completion;
mod pieces;
mod window;

use std::collections::{HashMap, HashSet};
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use rowback_formats::dump::{Dump, DumpReader, DumpedTable, Rows};
use rowback_formats::temporal::MICROS_PER_SECOND;
use rowback_formats::{Column, ObjectChange, ObjectKind, TableDef, TableName};

pub(super) use self::completion::Completion;
pub(super) use self::window::KnownLog;

use self::pieces::{Piece, confirm_labels, finish_table, piece_bytes, stage};
use super::input::{ByteStream, DumpFiles, InputFile, sourced_path};
use super::{Capture, CapturedDatabase, CapturedTable, IngestOptions, Place, Schema};
use crate::catalog::NameCase;
use crate::exclusions::Rule;
use crate::store::Staging;
use crate::work::Jobs;
use crate::{Archive, Error, Progress, Result, Unit, snapshot};

pub(super) struct Stager<'a> {
    archive: &'a Archive,
    options: &'a IngestOptions,
    staging: &'a Staging,
    progress: &'a dyn Progress,
    /// From `--schema`.
    pub definitions: Vec<(TableName, Arc<TableDef>)>,
}

/// The pieces of one snapshot, finished or not.
struct Pieces {
    jobs: Jobs<Piece>,
    finished: Vec<Piece>,
    /// The tables whose rows were passed over, under the names that they then had.
    skipped: HashSet<usize>,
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
                let mut reader = stager.reader(InputFile::open(path)?.into_stream()?);
                source_beside(&mut reader, path);
                let tables = reader.finish().map_err(|error| Error::in_file(path, error))?.tables.into_iter();
                let defined = tables.filter(|table| !table.dropped && !table.def.columns.is_empty());
                defined.map(|table| (table.name, table.def)).collect()
            }
        };
        Ok(stager)
    }

    /// Leaves out a snapshot that has no rows and adds no table to the others, as a schema beside its dump does not.
    pub(super) fn capture_all(&self, dumps: Vec<DumpFiles>, notes: &mut Vec<String>) -> Result<Vec<Capture>> {
        let is_alone = dumps.len() == 1;
        let captures: Vec<_> = dumps.into_iter().map(|files| self.capture(files, is_alone, notes)).try_collect()?;
        let has_rows = |capture: &&Capture| capture.tables.iter().any(|table| table.row_count() > 0);
        let filled: HashSet<_> = captures
            .iter()
            .filter(has_rows)
            .flat_map(|capture| &capture.tables)
            .map(|table| table.name.clone())
            .collect();
        let (idle, useful): (Vec<_>, Vec<_>) = captures.into_iter().partition(|capture| {
            let is_repeat = |table: &CapturedTable| table.rows.is_err() && filled.contains(&table.name);
            !is_alone
                && capture.tables.iter().all(is_repeat)
                && (!capture.tables.is_empty() || capture.databases.is_empty() && capture.objects.is_empty())
        });
        notes
            .extend(idle.iter().map(|capture| format!("{} adds no table and no rows, and is left out", capture.label)));
        Ok(useful)
    }

    /// A note on each new exclusion that names none of a dump's tables, and so may be mistyped.
    fn idle_exclusions(&self, dump: &Dump) -> Result<Vec<String>> {
        let stored = self.archive.stored_exclusions(self.options.source.as_deref())?;
        let new = self.options.tables.exclusions.beyond(&stored).filter(|rule| rule.is_of_tables());
        Ok(new.filter(|rule| !dump.tables.iter().any(|table| rule.covers(&table.name))).map(Rule::idle_table).collect())
    }

    fn capture(&self, files: DumpFiles, is_alone: bool, notes: &mut Vec<String>) -> Result<Capture> {
        let label = files.label();
        let path = Path::new(&label);
        let row_counts: HashMap<_, _> = match &files {
            DumpFiles::Mydumper { metadata, .. } => metadata.row_counts.iter().cloned().collect(),
            DumpFiles::Sql(_) => HashMap::new(),
        };
        let (mut dump, Pieces { finished, skipped, .. }) = self.read(files, path)?;
        if is_alone && dump.tables.is_empty() && dump.databases.is_empty() {
            return Err(Error::in_file(path, "the file defines no database and no table"));
        }
        if dump.assumed_utc {
            notes.push(format!(
                "{label} names no time zone, so TIMESTAMP values are taken for UTC; --time-zone names another"
            ));
        }
        if dump.ends_without_delimiter {
            notes.push(format!("{label} ends in a statement with no semicolon; check that it is not cut off"));
        }
        if is_alone {
            notes.extend(self.idle_exclusions(&dump)?);
        }
        let mut pieces = finished.into_iter().into_group_map_by(|piece| piece.table);
        let (mut tables, is_placed) = (Vec::new(), dump.position.is_some() || dump.gtids.is_some());
        for (index, table) in dump.tables.iter_mut().enumerate() {
            let (pieces, exclusions) = (pieces.remove(&index).unwrap_or_default(), &self.options.tables.exclusions);
            if !table.dropped {
                self.keep_out(table, &pieces)?;
            }
            if table.dropped || !self.options.tables.matches(&table.name) {
                continue;
            } else if skipped.contains(&index) {
                table.rows_unknown = Some("the file fills it under another name, which --table left out".into());
            }
            if is_placed {
                confirm_labels(table, &pieces);
            }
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

    /// Marks a table's excluded columns. A file that renames what is excluded must be told both names, or it would
    /// be stored under one of them.
    fn keep_out(&self, table: &mut DumpedTable, pieces: &[Piece]) -> Result<()> {
        let exclusions = &self.options.tables.exclusions;
        exclusions.mark(&table.name, &mut table.def);
        let missing = |flag: &str, name: String| {
            Err(Error::Usage(format!("the file also calls what is excluded {name}; add --exclude-{flag} {name}")))
        };
        if exclusions.has_table(&table.name) {
            return pieces.first().map_or(Ok(()), |piece| missing("table", piece.name.to_string()));
        }
        for (name, def) in &table.former {
            let is_excluded = |is: &&Column| def.column(is.id).is_some_and(|was| exclusions.has_column(name, was));
            if exclusions.has_table(name) {
                return missing("table", table.name.to_string());
            } else if let Some(column) = table.def.columns.iter().filter(is_excluded).find(|is| !is.excluded) {
                return missing("column", format!("{}.{}", table.name, column.name));
            }
        }
        for Piece { name, def, .. } in pieces {
            let is_stored = |was: &&Column| !was.excluded && table.def.column(was.id).is_some_and(|is| is.excluded);
            if let Some(column) = def.columns.iter().find(is_stored) {
                return missing("column", format!("{name}.{}", column.name));
            }
        }
        Ok(())
    }

    fn reader(&self, input: ByteStream) -> DumpReader<ByteStream> {
        let reader = DumpReader::new(input, self.options.database.clone()).with_definitions(self.definitions.clone());
        self.options.time_zone.into_iter().fold(reader, DumpReader::with_time_zone)
    }

    fn read(&self, files: DumpFiles, label: &Path) -> Result<(Dump, Pieces)> {
        let mut reader = self.reader(Box::new(io::empty()));
        let mut pieces =
            Pieces { jobs: Jobs::new(self.archive.budget()), finished: Vec::new(), skipped: HashSet::new() };
        let task = format!("reading {}", label.display());
        match files {
            DumpFiles::Sql(files) => {
                let size_bytes = files.iter().map(InputFile::size_bytes).sum::<Option<u64>>();
                self.progress.begin(&task, size_bytes.unwrap_or(0), Unit::Bytes);
                let count = files.len();
                for (file, number) in files.into_iter().zip(1..) {
                    let path = file.path.clone();
                    reader.next_file(file.into_stream()?, number == count);
                    source_beside(&mut reader, &path);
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
        Ok((reader.finish().map_err(|error| Error::in_file(label, error))?, pieces))
    }

    fn read_file(&self, reader: &mut DumpReader<ByteStream>, path: &Path, pieces: &mut Pieces) -> Result<()> {
        let (mut group, mut group_bytes, mut reported) = (Vec::<Rows>::new(), 0, 0);
        loop {
            let next = reader.next_rows().map_err(|error| Error::in_file(path, error))?;
            self.progress.advance(reader.offset() - std::mem::replace(&mut reported, reader.offset()));
            let continues = |first: &Rows| {
                next.as_ref().is_some_and(|next| {
                    next.table == first.table
                        && Arc::ptr_eq(&next.def, &first.def)
                        && next.omitted_columns == first.omitted_columns
                }) && group_bytes < piece_bytes(self.archive, &first.def)
            };
            if group.first().is_some_and(|first| !continues(first)) {
                let (mut group, path, staging) = (std::mem::take(&mut group), path.to_owned(), self.staging.clone());
                let Rows { name, def, .. } = &mut group[0];
                self.options.tables.exclusions.mark(name, def);
                pieces.jobs.push_into(&mut pieces.finished, move || stage(group, &path, &staging))?;
                group_bytes = 0;
            }
            let Some(rows) = next else { return reader.end_file().map_err(|error| Error::in_file(path, error)) };
            if self.options.tables.matches(&rows.name) {
                group_bytes += rows.size_bytes();
                group.push(rows);
            } else {
                pieces.skipped.insert(rows.table);
            }
        }
    }
}

fn source_beside(reader: &mut DumpReader<ByteStream>, script: &Path) {
    let script = script.to_owned();
    reader.set_opener(move |name| {
        InputFile::open(&sourced_path(&script, name)?).and_then(InputFile::into_stream).map_err(io::Error::other)
    });
}

fn describe(dump: Dump, path: &Path, tables: Vec<CapturedTable>, options: &IngestOptions) -> Capture {
    let defined: HashMap<_, _> =
        dump.tables.iter().filter(|table| !table.dropped).map(|table| (&table.name, &table.def)).collect();
    let left_out =
        super::ancestors(&tables, |name| defined.get(name).copied().filter(|def| !def.columns.is_empty()).cloned());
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
    let written_micros = path
        .metadata()
        .ok()
        .filter(Metadata::is_file)
        .map(|file| file.mtime() * MICROS_PER_SECOND + file.mtime_nsec() / 1000);
    let completion = dump
        .completed_on
        .and_then(|seconds| Completion::of(seconds, written_micros, options.dump_clock.unwrap_or_default()));
    Capture {
        label: path.display().to_string(),
        flavor: dump.flavor,
        server_version: dump.server_version,
        server_id: None,
        time_zone: None,
        system_zone: None,
        name_case: NameCase::Unknown,
        completion,
        lists_all_databases: false,
        is_census: false,
        is_mend: false,
        absent: Vec::new(),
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
        left_out,
    }
}
