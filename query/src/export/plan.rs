//! What an export will read, settled before anything is written.

use std::sync::Arc;

use itertools::Itertools;
use rowback_engine::{
    Database, Error as EngineError, Point, ScanColumn, ScanRequest, ScanUnit, Source, Stamp, Table, TableFilter,
    Versions,
};
use rowback_formats::{Column, Flavor, TableDef, TableName, TimeZone};
use tokio::runtime::Handle;

use super::objects::Objects;
use super::{ExportFormat, ExportOptions, ExportReport};
use crate::selection::{Selection, check_spared};
use crate::{Error, Result, ResultColumn, Rowback, Rows, SessionOptions};

#[derive(Debug)]
pub(crate) struct Plan {
    pub(crate) rowback: Rowback,
    pub(super) runtime: Handle,
    pub(crate) format: ExportFormat,
    stamp: Stamp,
    pub(crate) point: Point,
    pub(crate) flavor: Flavor,
    pub(crate) zone: TimeZone,
    pub(crate) databases: Vec<Database>,
    /// Sorted by name.
    pub(crate) tables: Vec<TablePlan>,
    /// Only a script has any.
    pub(crate) objects: Objects,
}

#[derive(Debug)]
pub(crate) struct TablePlan {
    pub(crate) name: TableName,
    pub(crate) def: Arc<TableDef>,
    pub(crate) columns: Vec<ResultColumn>,
    pub(crate) table: Table,
    pub(super) units: Vec<ScanUnit>,
    pub(super) conditions: Vec<String>,
    /// With conditions, or columns that must be computed, the rows come through SQL, as one part.
    pub(super) is_selected: bool,
    notes: Vec<String>,
}

/// A range of one table's rows, which one worker writes. Even an empty table has one.
#[derive(Clone, Copy)]
pub(crate) struct Part<'a> {
    pub(crate) table: &'a TablePlan,
    pub(crate) number: usize,
    pub(super) units: &'a [ScanUnit],
}

impl Plan {
    pub(crate) fn new(rowback: Rowback, options: &ExportOptions) -> Result<Self> {
        if options.format == ExportFormat::Sql && !options.exclude_columns.is_empty() {
            return Err(Error::Usage("--exclude-column is for Parquet and CSV: SQL restores whole rows".into()));
        }
        let selection =
            Selection::new(&options.tables, &options.exclude_tables, &options.exclude_columns, &options.conditions)?;
        let source = rowback.source()?;
        let stamp = source.resolve(&options.as_of)?;
        let mut names = source.table_names(stamp)?;
        let point = source.describe(stamp)?;
        options.tables.iter().try_for_each(|pattern| check_matches(pattern, &names, &source, stamp))?;
        check_spared(&options.exclude_tables, &source)?;
        names.retain(|name| selection.tables.matches(name));

        let table = |name| {
            let found = source.table(name, stamp).map_err(Error::from);
            found.map_err(|error| if names.len() > 1 { error.or_without(name) } else { error })
        };
        let tables: Vec<Table> = names.iter().map(table).try_collect()?;
        let all_columns = tables
            .iter()
            .flat_map(|table| table.def().columns.iter().map(move |column| (table.name(), column.name.as_str())));
        selection.check_all_used(all_columns)?;

        let is_script = options.format == ExportFormat::Sql;
        let objects = if is_script { Objects::at(stamp, &source, &selection.tables)? } else { Objects::default() };

        // A database without tables is picked by a pattern that would take any table of it.
        let mut databases = source.databases(stamp)?;
        databases.retain(|database| {
            names.binary_search_by(|name| name.database.cmp(&database.name)).is_ok()
                || objects.known.iter().any(|object| object.name.database == database.name)
                || selection.tables.matches(&TableName::new(&database.name, ""))
        });
        if tables.is_empty() && databases.is_empty() {
            return Err(Error::Failed(format!("there is no table at {point}")));
        }

        let plan = Self {
            tables: tables.iter().map(|table| TablePlan::new(table, &selection, options.format)).try_collect()?,
            zone: rowback.time_zone(&source),
            flavor: source.flavor(),
            format: options.format,
            runtime: Handle::current(),
            rowback,
            point,
            stamp,
            databases,
            objects,
        };
        for table in plan.tables.iter().filter(|table| table.is_selected) {
            drop(plan.select(table).map_err(|error| error.context(&table.name))?);
        }
        Ok(plan)
    }

    pub(crate) fn estimated_rows(&self) -> u64 {
        self.tables.iter().map(|table| estimated_rows(&table.units)).sum()
    }

    pub(crate) fn report(&self, rows: u64, mut notes: Vec<String>) -> ExportReport {
        notes.extend(self.tables.iter().flat_map(|table| table.notes.clone()));
        ExportReport { tables: self.tables.len() as u64, rows, notes }
    }

    pub(super) fn select(&self, table: &TablePlan) -> Result<Rows> {
        let memory_bytes = self.rowback.options.memory_bytes / self.rowback.workers();
        let session = self.rowback.start_session(SessionOptions { memory_bytes, ..SessionOptions::default() })?;
        self.runtime.block_on(session.select_table(
            &table.name,
            self.stamp,
            table.columns.iter().map(|column| column.name.clone()).collect(),
            &table.conditions,
        ))
    }
}

fn check_matches(pattern: &String, names: &[TableName], source: &Source, at: Stamp) -> Result<()> {
    let filter = TableFilter::new(std::slice::from_ref(pattern), &[])?;
    if names.iter().any(|name| filter.matches(name)) {
        return Ok(());
    }
    // For a plain name the engine can tell a table that did not exist from one that is not known.
    let plain = pattern.split_once('.').filter(|_| !pattern.contains('*'));
    let absence = plain.and_then(|(database, table)| source.table(&TableName::new(database, table), at).err());
    let unmatched = format!("no table matches {pattern} at {}", source.describe(at)?);
    Err(match (absence, source.last_dropped(&filter, at)?) {
        (None | Some(EngineError::NoSuchTable { .. }), Some((name, point))) => {
            let position = point.position.iter().join("");
            Error::Failed(format!("{unmatched}\n  cause: {name} was dropped at {point}\n  try:   --before {position}"))
        }
        (absence, _) => absence.map_or(Error::Failed(unmatched), Error::from),
    })
}

/// Where the export of a table may fall short of what the server had.
fn notes_on(table: &Table, read: &[ScanColumn], format: ExportFormat) -> Vec<String> {
    let name = table.name();
    let excluded = table.def().columns.iter().filter(|column| column.excluded).map(|column| &column.name).join(", ");
    let columns = (!excluded.is_empty()).then(|| format!("{name} lacks {excluded}, which the archive keeps out"));
    let triggers = (format == ExportFormat::Sql && table.may_hide_triggers())
        .then(|| format!("{name} may lack triggers: its snapshot was taken without the TRIGGER privilege"));
    [columns, triggers, table.caveat(read)].into_iter().flatten().collect()
}

pub(super) fn estimated_rows(units: &[ScanUnit]) -> u64 {
    units.iter().map(|unit| unit.estimated_rows() as u64).sum()
}

impl TablePlan {
    fn new(table: &Table, selection: &Selection, format: ExportFormat) -> Result<Self> {
        let left_out = table.def().with_derived(|column| selection.excludes(table.name(), &column.name));
        let is_wanted = |column: &&Column| match format {
            _ if column.excluded => false,
            ExportFormat::Sql => !column.is_generated(),
            ExportFormat::Parquet | ExportFormat::Csv => !left_out.contains(column),
        };
        let columns = table.def().columns.iter().filter(is_wanted).collect_vec();
        if columns.is_empty() && format != ExportFormat::Sql {
            return Err(Error::Usage(format!("--exclude-column leaves no column of {}", table.name())));
        }
        let known = columns.iter().map(|column| column.id).filter(|id| table.knows_column(*id)).collect_vec();
        let conditions = selection.conditions(table.name());
        let read = known.iter().copied().map(ScanColumn::Value).collect_vec();
        let mut notes = notes_on(table, &read, format);
        let derived = left_out.iter().filter(|column| !selection.excludes(table.name(), &column.name));
        notes.extend(derived.map(|column| {
            format!("{}.{} is left out too, as it is computed from a column that is", table.name(), column.name)
        }));
        let scan = table.plan(&ScanRequest {
            versions: Versions::Alive,
            columns: read,
            // A server loads rows fastest in key order.
            ordered: format == ExportFormat::Sql,
            ..ScanRequest::default()
        })?;
        let mut def = table.def().clone();
        if let Some(next) = (format == ExportFormat::Sql).then(|| table.auto_increment()).transpose()?.flatten() {
            Arc::make_mut(&mut def).options.insert("AUTO_INCREMENT".into(), next.to_string());
        }
        let result = |column: &&Column| ResultColumn { name: column.name.clone(), data_type: column.data_type.clone() };
        Ok(Self {
            name: table.name().clone(),
            def,
            table: table.clone(),
            columns: columns.iter().map(result).collect(),
            units: scan.units,
            is_selected: !conditions.is_empty() || known.len() < columns.len(),
            conditions,
            notes,
        })
    }

    pub(crate) fn archive_bytes(&self) -> u64 {
        self.units.iter().map(ScanUnit::estimated_bytes).sum()
    }

    /// In key order, each of at least `rows` rows but for the last.
    pub(crate) fn parts(&self, rows: u64) -> Vec<Part<'_>> {
        let (mut parts, mut start, mut gathered) = (Vec::new(), 0, 0);
        for (index, unit) in self.units.iter().enumerate() {
            if gathered >= rows && !self.is_selected {
                parts.push(Part { table: self, number: parts.len(), units: &self.units[start..index] });
                (start, gathered) = (index, 0);
            }
            gathered += unit.estimated_rows() as u64;
        }
        parts.push(Part { table: self, number: parts.len(), units: &self.units[start..] });
        parts
    }
}

impl Part<'_> {
    /// The same wherever it has the same keys.
    pub(crate) fn fingerprint(&self) -> Vec<u64> {
        self.units.iter().map(ScanUnit::fingerprint).collect()
    }
}
