//! What one scan asks of the engine, and how many rows it can expect.

use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::error::Result;
use datafusion::logical_expr::Expr;
use rowback_engine::{Archive, RowFilter, ScanColumn, ScanRequest, ScanUnit, Table};

use super::exec::Piece;
use super::filter::Predicate;
use super::keys::{Keys, filter_by_keys};
use super::{TableRows, constraints};
use crate::Error;

/// A sample is the first rows of a few units.
const SAMPLE_ROWS: usize = 2048;
const SAMPLE_UNITS: usize = 2;

/// Other processes, which read a scan's units and do some more with their rows.
pub(in crate::sql) trait Elsewhere: Send + Sync {
    /// How many pieces to read at once.
    fn window(&self) -> usize;
    /// In the order of the units.
    fn pieces(&self, units: Vec<ScanUnit>, keys: &Keys) -> Vec<Piece>;
}

#[derive(Clone)]
pub(super) struct Reading {
    archive: Archive,
    table: Table,
    pub request: ScanRequest,
    /// Of the request's columns.
    schema: SchemaRef,
    pub filter: Option<Arc<Predicate>>,
    pub elsewhere: Option<Arc<dyn Elsewhere>>,
}

impl Reading {
    pub(super) fn new(
        rows: &TableRows,
        mut fields: Vec<usize>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Self> {
        let filter = Predicate::new(filters, &rows.schema, &mut fields)?.map(Arc::new);
        let request = ScanRequest {
            versions: rows.versions,
            columns: fields.iter().map(|field| rows.columns[*field]).collect(),
            constraints: constraints::of(
                filters,
                &rows.schema,
                &rows.columns,
                &rows.table.def().key_columns().unwrap_or_default(),
            ),
            ordered: rows.in_key_order,
            limit,
        };
        let schema = Arc::new(rows.schema.project(&fields)?);
        Ok(Self { archive: rows.archive.clone(), table: rows.table.clone(), request, schema, filter, elsewhere: None })
    }

    /// Rows that lack one of the keys in the column at its position may be left out.
    pub(super) fn pieces(&self, keys: &Keys) -> Result<Vec<Piece>> {
        let (mut request, mut used) = (self.request.clone(), Vec::new());
        for (position, keys) in keys {
            if let ScanColumn::Value(column) = request.columns[*position] {
                let is_unsigned = self.schema.field(*position).data_type().is_unsigned_integer();
                request.constraints.push(keys.constraint(column, is_unsigned));
                used.push((*position, keys.clone()));
            }
        }
        let units = self.table.plan(&request).map_err(Error::from)?.units;
        if let Some(elsewhere) = &self.elsewhere {
            return Ok(elsewhere.pieces(units, &used));
        }
        let filter = filter_by_keys(&used, self.filter.clone().map(|predicate| predicate as _));
        let piece = |unit: ScanUnit| {
            let (archive, filter) = (self.archive.clone(), filter.clone());
            Piece::of_engine(unit.estimated_rows(), move || Ok(archive.read(&unit, filter.clone())))
        };
        Ok(units.into_iter().map(piece).collect())
    }

    /// How many pieces to read at once.
    pub(super) fn window(&self, cores: usize) -> usize {
        self.elsewhere.as_ref().map_or(cores * self.archive.readers_per_core(), |elsewhere| elsewhere.window())
    }

    #[cfg(feature = "cluster")]
    pub(super) fn is_portable(&self) -> bool {
        self.table.is_portable(&self.request)
    }
}

impl TableRows {
    /// About how many there are, and how many of them meet the filters. It reads a sample, which blocks.
    pub(crate) fn estimate_rows(&self, filters: &[Expr]) -> Result<(f64, f64)> {
        let total = |units: &[ScanUnit]| units.iter().map(ScanUnit::estimated_rows).sum::<usize>() as f64;
        let units = |request| Ok::<_, Error>(self.table.plan(request)?.units);
        let everything = ScanRequest { versions: self.versions, ..ScanRequest::default() };
        let all = total(&units(&everything)?);
        let Reading { request, filter, .. } = Reading::new(self, Vec::new(), filters, Some(SAMPLE_ROWS))?;
        let Some(filter) = filter else { return Ok((all, all)) };
        let units = units(&request)?;
        let (mut looked_at, mut kept) = (0.0, 0.0);
        for unit in units.chunks(units.len().div_ceil(SAMPLE_UNITS).max(1)).map(|units| &units[units.len() / 2]) {
            let (mut read, mut passed) = (0, 0);
            for batch in self.archive.read(unit, None) {
                let batch = batch.map_err(Error::from)?;
                read += batch.num_rows();
                // A row on which the filter fails may be one that the query never comes to.
                passed += filter.evaluate(&batch).map_or(batch.num_rows(), |passed| passed.true_count());
            }
            let rows = unit.estimated_rows() as f64;
            looked_at += rows;
            kept += if read < SAMPLE_ROWS { passed as f64 } else { rows * (passed as f64).max(0.5) / read as f64 };
        }
        Ok((all, total(&units) * kept / f64::max(looked_at, 1.0)))
    }
}
