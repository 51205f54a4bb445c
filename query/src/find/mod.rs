//! Finding statements in the log.

mod cascades;
mod search;
mod timeline;

use std::io::Write;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use itertools::Itertools;
use rowback_engine::{Logged, PointSpec, StatementId, StatementKind};
use rowback_formats::{Charset, ColumnBuilder, ColumnType, Flavor, Gtid, GtidSet, IntWidth, Sizing, TableName, Value};

use self::cascades::Derived;
pub(crate) use self::search::{Found, Search};
pub use self::timeline::{TableTimeline, Timeline};
use crate::{Error, Format, Result, ResultColumn, Rowback};

const BATCH_ROWS: usize = 4096;

/// Which statements are meant. They must meet all that is given.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LogFilter {
    /// Patterns `database.table`.
    pub tables: Vec<String>,
    /// Patterns `database.table` to leave out.
    pub exclude_tables: Vec<String>,
    /// The first commit. A time before the log's start stands for that.
    pub since: Option<PointSpec>,
    /// The last commit.
    pub until: Option<PointSpec>,
    /// Only these transactions.
    pub gtids: Option<GtidSet>,
    /// Any of these.
    pub kinds: Vec<StatementKind>,
    /// Text or a regular expression that its SQL has, in any case.
    pub grep: Option<String>,
    /// Updates that changed any of these columns.
    pub columns: Vec<String>,
    /// SQL conditions that one of its rows met, before or after: `expression`, or `database.table: expression`.
    pub conditions: Vec<String>,
    /// The fewest rows that it changed in one table.
    pub min_rows: u64,
    /// Whether to include the copying of online schema changes.
    pub all: bool,
}

/// What one statement did to one table.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LogEntry {
    /// A point, and what [`Rowback::undo`] takes.
    pub id: Option<StatementId>,
    /// When it was committed, in microseconds since the epoch.
    pub time_micros: i64,
    /// Its transaction's.
    pub gtid: Option<Gtid>,
    /// Under its name of that time.
    pub table: Option<TableName>,
    /// What it did.
    pub kind: StatementKind,
    /// `None` where the log does not tell.
    pub rows: Option<u64>,
    /// For an update.
    pub changed_columns: Vec<String>,
    /// For rows that a foreign key changed without the server logging them: the table that the statement changed.
    pub cascade_from: Option<TableName>,
    /// If the server logged it.
    pub sql: Option<String>,
}

/// What a search came to.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LogReport {
    /// How many entries were found.
    pub entries: u64,
    /// What the search could not see.
    pub notes: Vec<String>,
}

impl Rowback {
    /// Hands `take` each entry that `filter` picks, in the order of the log. Cascades follow their statement.
    pub async fn log(
        &self,
        filter: LogFilter,
        mut take: impl FnMut(LogEntry) -> Result<()> + Send + 'static,
    ) -> Result<LogReport> {
        self.run(move |this| Search::new(&this, filter)?.list(&mut take)).await
    }

    /// Prints the same.
    pub async fn write_log(
        &self,
        filter: LogFilter,
        (format, header): (Format, bool),
        mut out: impl Write + Send + 'static,
    ) -> Result<LogReport> {
        self.run(move |this| {
            let search = Search::new(&this, filter)?;
            let columns = columns();
            let mut printer = format.printer(&columns, this.time_zone(&search.source), header);
            let (mut entries, mut text) = (Vec::new(), Vec::new());
            let mut print = |entries: &mut Vec<LogEntry>, is_last: bool| {
                if !entries.is_empty() {
                    printer.print(&batch(&std::mem::take(entries), &columns)?, &mut text)?;
                }
                is_last.then(|| printer.finish(&mut text));
                out.write_all(&std::mem::take(&mut text)).and_then(|()| out.flush()).map_err(Error::Output)
            };
            let report = search.list(&mut |entry| {
                entries.push(entry);
                if entries.len() == BATCH_ROWS { print(&mut entries, false) } else { Ok(()) }
            })?;
            print(&mut entries, true).map(|()| report)
        })
        .await
    }

    /// How many rows those statements changed in each table, in so many equal steps of time.
    pub async fn timeline(&self, filter: LogFilter, steps: usize) -> Result<Timeline> {
        self.run(move |this| Timeline::of(&Search::new(&this, filter)?, steps)).await
    }
}

impl Search {
    fn list(&self, take: &mut dyn FnMut(LogEntry) -> Result<()>) -> Result<LogReport> {
        let (mut entries, mut has_text, mut lacks_text) = (0, false, false);
        let mut notes = self.visit(|found| {
            for derived in found.shown() {
                let entry = entry(found.logged, derived)?;
                let is_of_rows = derived.is_none() && entry.rows.is_some();
                (has_text, lacks_text) = (has_text || (is_of_rows && entry.sql.is_some()), lacks_text || is_of_rows);
                entries += 1;
                take(entry)?;
            }
            Ok(())
        })?;
        notes.extend((lacks_text && !has_text).then(|| self.no_text()));
        notes.extend(if entries == 0 { self.misspellings()? } else { Vec::new() });
        Ok(LogReport { entries, notes })
    }
}

fn entry(logged: &Logged<'_>, derived: Option<&Derived>) -> Result<LogEntry> {
    let (id, time_micros, gtid, table) = (logged.id(), logged.time_micros(), logged.gtid(), logged.table().cloned());
    Ok(match derived {
        None => {
            let (kind, rows, changed_columns) = (logged.kind(), logged.rows(), logged.changed_columns()?);
            LogEntry {
                id,
                time_micros,
                gtid,
                table,
                kind,
                rows,
                changed_columns,
                cascade_from: None,
                sql: logged.sql(),
            }
        }
        Some(Derived { table: child, kind, rows, columns }) => LogEntry {
            id,
            time_micros,
            gtid,
            table: Some(child.clone()),
            kind: *kind,
            rows: Some(*rows),
            changed_columns: columns.clone(),
            cascade_from: table,
            sql: None,
        },
    })
}

fn columns() -> Vec<ResultColumn> {
    let collation = Charset::Utf8mb4.default_collation(Flavor::MySql, None);
    let column = |name: &str| {
        let data_type = match name {
            "time" => ColumnType::Timestamp { precision: 6 },
            "row_count" => ColumnType::Integer { width: IntWidth::Big, unsigned: true, zerofill: None },
            _ => ColumnType::Text { sizing: Sizing::Large(4), collation: collation.clone() },
        };
        ResultColumn { name: name.into(), data_type }
    };
    ["id", "time", "gtid", "table_name", "kind", "row_count", "changed_columns", "cascade_from", "sql_text"]
        .map(column)
        .into()
}

fn batch(entries: &[LogEntry], columns: &[ResultColumn]) -> Result<RecordBatch> {
    fn text(text: Option<impl ToString>) -> Value<'static> {
        text.map_or(Value::Null, |text| Value::Bytes(text.to_string().into_bytes().into()))
    }
    let mut builders = columns.iter().map(|column| ColumnBuilder::new(&column.data_type)).collect_vec();
    for entry in entries {
        let values = [
            text(entry.id.as_ref()),
            Value::Int(entry.time_micros),
            text(entry.gtid),
            text(entry.table.as_ref()),
            text(entry.kind.name()),
            entry.rows.map_or(Value::Null, Value::UInt),
            text(Some(entry.changed_columns.join(",")).filter(|names| !names.is_empty())),
            text(entry.cascade_from.as_ref()),
            text(entry.sql.as_ref()),
        ];
        builders.iter_mut().zip(&values).for_each(|(builder, value)| builder.push(value));
    }
    let arrays: Vec<Arc<_>> = builders.into_iter().map(ColumnBuilder::finish).try_collect()?;
    Ok(RecordBatch::try_from_iter(columns.iter().map(|column| &column.name).zip(arrays))?)
}
