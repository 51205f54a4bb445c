//! The archive's tables as DataFusion tables.

mod constraints;
mod exec;
mod filter;

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use parking_lot::Mutex;
use rowback_engine::{Archive, RowFilter, ScanColumn, ScanRequest, Source, Table, Versions};

use crate::Error;
pub(super) use exec::rows_read;
use exec::{Piece, ScanExec};
use filter::Predicate;

/// Up to this many rows are read as one stream: dividing them costs more than it gains, and one stream meets rows in
/// the order that MySQL does.
const SMALL_SCAN_ROWS: usize = 32_768;
/// The guess for a join's sake: a filter keeps one row in this many.
const FILTER_REDUCTION: usize = 5;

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
        let mut fields = projection.cloned().unwrap_or_else(|| (0..self.columns.len()).collect());
        let schema = Arc::new(self.schema.project(&fields)?);
        let predicate = Predicate::new(filters, &self.schema, &mut fields)?;
        let request = ScanRequest {
            versions: self.versions,
            columns: fields.iter().map(|field| self.columns[*field]).collect(),
            constraints: constraints::of(filters, &self.schema, &self.columns),
            ordered: self.in_key_order,
            limit,
        };
        self.caveats.lock().extend(self.table.caveat(&request.columns));
        let label = format!(
            "{} {:?}, columns={}, filters={}, constraints={}",
            self.table.name(),
            self.versions,
            fields.len(),
            filters.len(),
            request.constraints.len()
        );
        let filter = predicate.map(|predicate| Arc::new(predicate) as Arc<dyn RowFilter>);
        let units = self.table.plan(&request).map_err(Error::from)?.units;
        let pieces = units.into_iter().map(|unit| {
            let (archive, filter) = (self.archive.clone(), filter.clone());
            Piece { rows: unit.estimated_rows(), read: Arc::new(move || archive.read(&unit, filter.clone())) }
        });
        let pieces: Vec<_> = pieces.collect();
        let rows: usize = pieces.iter().map(|piece| piece.rows).sum();
        let cores = session.config().target_partitions();
        let partitions = if self.in_key_order || rows <= SMALL_SCAN_ROWS { 1 } else { cores };
        let kept_rows = if filters.is_empty() { rows } else { rows.div_ceil(FILTER_REDUCTION) };
        Ok(Arc::new(ScanExec::new(label, schema, pieces, partitions, Some(kept_rows))))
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
        let piece = Piece { rows: 0, read: Arc::new(move || source.statements(&fields)) };
        Ok(Arc::new(ScanExec::new("rowback.statements".into(), schema, vec![piece], 1, None)))
    }
}
