//! Finding statements in the log.

mod cascades;
mod print;
mod search;
mod timeline;

use rowback_engine::{Logged, PointSpec, Stamp, StatementId, StatementKind};
use rowback_formats::{Gtid, GtidSet, TableName};

use self::cascades::Derived;
pub(crate) use self::search::{Found, Search};
pub use self::timeline::{TableTimeline, Timeline};
use crate::{Result, Rowback};

/// A statement: its commit, and its number there.
pub(crate) type Place = (Stamp, u32);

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

    /// How many rows those statements changed in each table, in so many equal steps of time.
    pub async fn timeline(&self, filter: LogFilter, steps: usize) -> Result<Timeline> {
        self.run(move |this| Timeline::of(&Search::new(&this, filter)?, steps)).await
    }
}

impl Search {
    fn list(&self, take: &mut dyn FnMut(LogEntry) -> Result<()>) -> Result<LogReport> {
        let (mut entries, mut has_rows, mut has_text) = (0, false, false);
        let mut notes = self.visit(|found| {
            for derived in found.shown() {
                let entry = entry(found.logged, derived)?;
                let is_of_rows = derived.is_none() && entry.rows.is_some();
                has_rows |= is_of_rows;
                has_text |= is_of_rows && entry.sql.is_some();
                entries += 1;
                take(entry)?;
            }
            Ok(())
        })?;
        notes.extend((has_rows && !has_text).then(|| self.no_text()));
        notes.extend(if entries == 0 { self.misspellings()? } else { Vec::new() });
        Ok(LogReport { entries, notes })
    }
}

fn entry(logged: &Logged<'_>, derived: Option<&Derived>) -> Result<LogEntry> {
    let (id, time_micros, gtid, table) = (logged.id(), logged.time_micros(), logged.gtid(), logged.table().cloned());
    let (table, cascade_from, kind, rows, changed_columns, sql) = match derived {
        None => (table, None, logged.kind(), logged.rows(), logged.changed_columns()?, logged.sql()),
        Some(child) => (Some(child.table.clone()), table, child.kind, Some(child.rows), child.columns.clone(), None),
    };
    Ok(LogEntry { id, time_micros, gtid, table, kind, rows, changed_columns, cascade_from, sql })
}
