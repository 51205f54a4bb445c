//! The archive's tables as DataFusion tables.

mod constraints;
mod exec;
mod filter;
mod keys;
mod reading;
#[cfg(feature = "cluster")]
mod remote;
mod spelling;

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use parking_lot::Mutex;
use rowback_engine::{Archive, ScanColumn, Source, Table, Versions};

pub(super) use exec::{Piece, ScanExec, first_columns, rows_read};
pub(super) use filter::Predicate;
pub(super) use keys::{KeyCollector, PassedKeys};
use reading::Reading;
pub(super) use spelling::StartsLike;
#[cfg(feature = "cluster")]
pub(super) use {
    exec::Batches,
    keys::{KeySet, Keys, filter_by_keys},
    reading::Elsewhere,
};

/// Up to this many rows are read as one stream: dividing them costs more than it gains, and one stream meets rows in
/// the order that MySQL does.
const SMALL_SCAN_ROWS: usize = 32_768;

/// What a statement's scans have to say of the columns that they read, which are settled only as they are planned.
pub(super) type Caveats = Arc<Mutex<BTreeSet<String>>>;

/// Some versions of one table's rows.
#[derive(Clone, Debug)]
pub(super) struct TableRows {
    pub archive: Archive,
    pub table: Table,
    pub versions: Versions,
    /// What each field of `schema` holds.
    pub columns: Vec<ScanColumn>,
    pub schema: SchemaRef,
    pub in_key_order: bool,
    pub caveats: Caveats,
}

#[async_trait]
impl TableProvider for TableRows {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        use TableProviderFilterPushDown::{Exact, Unsupported};
        Ok(filters.iter().map(|filter| if Predicate::can_evaluate(filter) { Exact } else { Unsupported }).collect())
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let fields = projection.cloned().unwrap_or_else(|| (0..self.columns.len()).collect());
        let schema = Arc::new(self.schema.project(&fields)?);
        let reading = Reading::new(self, fields, filters, limit)?;
        self.caveats.lock().extend(self.table.caveat(&reading.request.columns));
        let label = format!(
            "{} {:?}, columns={}, filters={}, constraints={}",
            self.table.name(),
            self.versions,
            reading.request.columns.len(),
            filters.len(),
            reading.request.constraints.len()
        );
        let pieces = reading.pieces(&[])?;
        let rows: usize = pieces.iter().map(|piece| piece.rows).sum();
        let cores = session.config().target_partitions();
        let partitions = if self.in_key_order || rows <= SMALL_SCAN_ROWS { 1 } else { cores };
        Ok(Arc::new(ScanExec::new(label, schema, pieces, partitions, Some(reading))))
    }
}

/// `rowback.statements`, in log order.
#[derive(Debug)]
pub(super) struct Statements {
    pub source: Source,
    pub schema: SchemaRef,
}

#[async_trait]
impl TableProvider for Statements {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let fields = projection.cloned().unwrap_or_else(|| (0..self.schema.fields().len()).collect());
        let (schema, source) = (Arc::new(self.schema.project(&fields)?), self.source.clone());
        let piece = Piece::of_engine(0, move || source.statements(&fields));
        Ok(Arc::new(ScanExec::new("rowback.statements".into(), schema, vec![piece], 1, None)))
    }
}
