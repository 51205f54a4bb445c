//! What a comparison found.

use std::sync::Arc;

use rowback_formats::{Flavor, GtidSet, TableDef, TableName, Value};
use serde::Serialize;

use super::schema;
use crate::key::KeyRange;
use crate::{Point, Table};

#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct VerifyReport {
    /// The source, and then its replica.
    pub servers: Vec<Comparison>,
    pub notes: Vec<String>,
}

/// The archive against one server.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// Its address.
    pub server: String,
    pub is_replica: bool,
    /// Where the server stood at the start, unless the archive begins later. Each row was compared there or after it.
    pub point: Option<Point>,
    pub gtids: GtidSet,
    /// What a replica has executed and its source has not.
    pub errant_gtids: GtidSet,
    pub seconds: f64,
    /// By name.
    pub tables: Vec<TableComparison>,
    /// With the first two numbers of its version.
    #[serde(skip)]
    pub(super) release: (Flavor, u32),
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TableComparison {
    pub table: TableName,
    pub outcome: Outcome,
    /// Why its rows were not compared.
    pub cause: Option<String>,
    /// The rows that were compared, and the size of their values.
    pub rows: u64,
    pub bytes: u64,
    /// What was compared, if that was less than all.
    pub scope: Vec<String>,
    /// The columns that were not compared, each with the reason.
    pub left_out: Vec<String>,
    pub schema: Vec<SchemaDifference>,
    pub differences: Vec<RowDifference>,
    /// Whether more rows may differ than there was memory to list.
    pub has_more: bool,
    /// The archive's side, where it has one.
    #[serde(skip)]
    pub archived: Option<Table>,
    /// The keys that the differences make suspect.
    #[serde(skip)]
    pub(super) suspect: Vec<KeyRange>,
    /// The server's definition.
    #[serde(skip)]
    pub(super) live: Option<Arc<TableDef>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Equal,
    Different,
    NotCompared,
    /// A replica has yet to come to where the archive knows the table.
    NotReached,
}

/// A part of a definition. `None` on the side that lacks it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct SchemaDifference {
    pub part: String,
    pub archive: Option<String>,
    pub server: Option<String>,
}

/// One row, or in a table without a key all that are alike. Values are written as in SQL, with TIMESTAMPs in UTC.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RowDifference {
    /// The key, or else all columns, as a condition.
    pub key: String,
    /// How many such rows each side has.
    pub archive_rows: u64,
    pub server_rows: u64,
    /// Those that differ. Where only one side has the row, all but the key's.
    pub columns: Vec<ColumnDifference>,
    /// The server's row and the archive's, by the positions of the table's definition. Unknown columns are NULL.
    #[serde(skip)]
    pub values: [Option<Vec<Value<'static>>>; 2],
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ColumnDifference {
    pub column: String,
    pub archive: Option<String>,
    pub server: Option<String>,
}

impl VerifyReport {
    /// How many tables, of all servers, came out so.
    pub fn count(&self, outcome: Outcome) -> u64 {
        self.servers.iter().map(|server| server.count(outcome)).sum()
    }
}

impl Comparison {
    pub fn count(&self, outcome: Outcome) -> u64 {
        self.tables.iter().filter(|table| table.outcome == outcome).count() as u64
    }

    /// Where the archive itself is wrong, it is no judge of a replica. Where it has one definition at both servers'
    /// points, the source's own wording stands for it.
    pub(super) fn defer_to(&mut self, source: &Self) {
        for table in &mut self.tables {
            let Ok(place) = source.tables.binary_search_by_key(&&table.table, |own| &own.table) else { continue };
            let own = &source.tables[place];
            let is_comparable = self.release == source.release
                && own.archived.as_ref().map(Table::def) == table.archived.as_ref().map(Table::def)
                && own.schema.is_empty()
                && table.schema.is_empty();
            if !own.suspect.is_empty() {
                let cause = "the archive differs from the source; compare again once it is mended";
                *table = TableComparison::passed_over(&table.table, Outcome::NotCompared, cause);
            } else if let (Some(ours), Some(theirs), true) = (&own.live, &table.live, is_comparable) {
                table.schema = schema::compare_texts(ours, theirs, self.release.0);
                if !table.schema.is_empty() {
                    table.outcome = Outcome::Different;
                }
            }
        }
    }
}

impl TableComparison {
    /// With nothing found yet.
    pub(super) fn of(table: &TableName) -> Self {
        Self {
            table: table.clone(),
            outcome: Outcome::Equal,
            cause: None,
            rows: 0,
            bytes: 0,
            scope: Vec::new(),
            left_out: Vec::new(),
            schema: Vec::new(),
            differences: Vec::new(),
            has_more: false,
            archived: None,
            suspect: Vec::new(),
            live: None,
        }
    }

    pub(super) fn passed_over(table: &TableName, outcome: Outcome, cause: impl ToString) -> Self {
        Self { outcome, cause: Some(cause.to_string()), ..Self::of(table) }
    }
}
