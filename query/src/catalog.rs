//! The archive's tables at one point, for a DataFusion session of the caller's own.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{CatalogProvider, SchemaProvider, Session as Planner, TableProvider};
use datafusion::common::ScalarValue;
use datafusion::error::DataFusionError;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{BinaryExpr, Expr, Operator, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use rowback_engine::{Point, PointSpec, Stamp};
use rowback_formats::ddl::quote_identifier;
use rowback_formats::{ColumnType, TableName};

use crate::natural::Converter;
use crate::patience::patiently;
use crate::{Error, Result, ResultColumn, Rowback, SessionOptions};

/// A schema for each database, with its tables in [natural types](crate::Rows::into_arrow). Views are left out.
///
/// Queries on it have DataFusion's semantics: `'a' = 'A'` is false, whatever the column's collation.
#[derive(Clone, Debug)]
pub struct Catalog {
    rowback: Rowback,
    point: Point,
    databases: BTreeMap<String, Arc<[String]>>,
    has_dates_as_text: bool,
}

#[derive(Debug)]
struct Database {
    reading: Reading,
    name: String,
    tables: Arc<[String]>,
}

#[derive(Clone, Debug)]
struct Reading {
    rowback: Rowback,
    at: Stamp,
    has_dates_as_text: bool,
}

/// Some columns of the rows that may meet some conditions. With all columns and no condition, a table.
#[derive(Clone, Debug)]
struct Projection {
    reading: Reading,
    name: TableName,
    columns: Vec<ResultColumn>,
    /// What is read where no column is wanted.
    any_column: String,
    conditions: Vec<String>,
    schema: SchemaRef,
}

impl Rowback {
    /// The tables as they were at a point. `Latest` is resolved here, once.
    pub async fn catalog(&self, as_of: PointSpec) -> Result<Catalog> {
        self.run(move |rowback| {
            let (source, at) =
                patiently(|| rowback.source().and_then(|source| Ok((source.clone(), source.resolve(&as_of)?))))?;
            let mut tables =
                source.table_names(at)?.into_iter().map(|name| (name.database, name.table)).into_group_map();
            let databases = source.databases(at)?.into_iter().map(|database| {
                let own = tables.remove(&database.name).unwrap_or_default();
                (database.name, own.into())
            });
            Ok(Catalog {
                point: source.describe(at)?,
                databases: databases.collect(),
                has_dates_as_text: false,
                rowback,
            })
        })
        .await
    }
}

impl Catalog {
    /// The commit that its point came to.
    pub fn point(&self) -> &Point {
        &self.point
    }

    /// Gives DATE, DATETIME and TIMESTAMP columns as the server's text, so that zero dates can be read.
    #[must_use]
    pub fn with_dates_as_text(self) -> Self {
        Self { has_dates_as_text: true, ..self }
    }
}

impl CatalogProvider for Catalog {
    fn schema_names(&self) -> Vec<String> {
        self.databases.keys().cloned().collect()
    }

    fn schema(&self, name: &str) -> Option<Arc<dyn SchemaProvider>> {
        let reading =
            Reading { rowback: self.rowback.clone(), at: self.point.stamp, has_dates_as_text: self.has_dates_as_text };
        Some(Arc::new(Database { reading, name: name.into(), tables: Arc::clone(self.databases.get(name)?) }))
    }
}

#[async_trait]
impl SchemaProvider for Database {
    fn table_names(&self) -> Vec<String> {
        self.tables.to_vec()
    }

    fn table_exist(&self, name: &str) -> bool {
        self.tables.iter().any(|table| table == name)
    }

    async fn table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>, DataFusionError> {
        if !self.table_exist(name) {
            return Ok(None);
        }
        let (reading, name) = (self.reading.clone(), TableName::new(&self.name, name));
        let rows = self.reading.rowback.run(move |rowback| {
            let def = rowback.source()?.definition(&name, reading.at)?;
            let columns = def.columns.iter().filter(|column| !column.excluded);
            let columns =
                Vec::from_iter(columns.map(|it| ResultColumn { name: it.name.clone(), data_type: it.known_type() }));
            let any_column = columns.first().map(|column| column.name.clone()).unwrap_or_default();
            let schema = reading.converter(&columns).schema();
            Ok(Projection { reading, name, columns, any_column, conditions: Vec::new(), schema })
        });
        Ok(Some(Arc::new(rows.await?)))
    }
}

impl Reading {
    fn converter(&self, columns: &[ResultColumn]) -> Converter {
        let is_text = |column: &ResultColumn| {
            self.has_dates_as_text
                && matches!(
                    column.data_type,
                    ColumnType::Date | ColumnType::DateTime { .. } | ColumnType::Timestamp { .. }
                )
        };
        Converter::for_arrow(columns, &BTreeSet::from_iter(columns.iter().positions(is_text)))
    }
}

#[async_trait]
impl TableProvider for Projection {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>, DataFusionError> {
        use TableProviderFilterPushDown::{Inexact, Unsupported};
        Ok(filters.iter().map(|filter| self.condition(filter, 0).map_or(Unsupported, |_| Inexact)).collect())
    }

    async fn scan(
        &self,
        _: &dyn Planner,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>, DataFusionError> {
        let columns = projection
            .map_or_else(|| self.columns.clone(), |it| it.iter().map(|at| self.columns[*at].clone()).collect());
        let (schema, conditions) =
            (self.reading.converter(&columns).schema(), filters.iter().filter_map(|it| self.condition(it, 0)));
        let rows = Self { columns, conditions: conditions.collect(), schema: Arc::clone(&schema), ..self.clone() };
        Ok(Arc::new(StreamingTableExec::try_new(schema, vec![Arc::new(rows)], None, [], false, limit)?))
    }
}

impl Projection {
    /// The same filter in MySQL's dialect, if it only compares integers: on those the two agree.
    fn condition(&self, filter: &Expr, depth: usize) -> Option<String> {
        use Operator::{And, Eq, Gt, GtEq, Lt, LtEq, NotEq, Or};
        const MAX_DEPTH: usize = 16;
        let column = |expr: &Expr| {
            let column =
                self.columns.iter().find(|column| expr.try_as_col().is_some_and(|it| it.name == column.name))?;
            matches!(column.data_type, ColumnType::Integer { .. }).then(|| quote_identifier(&column.name))
        };
        let number =
            |expr: &Expr| expr.as_literal().filter(|value| value.data_type().is_integer()).map(ScalarValue::to_string);
        Some(match filter {
            _ if depth > MAX_DEPTH => return None,
            Expr::BinaryExpr(BinaryExpr { left, op: op @ (And | Or), right }) => {
                format!("({} {op} {})", self.condition(left, depth + 1)?, self.condition(right, depth + 1)?)
            }
            Expr::BinaryExpr(BinaryExpr { left, op: op @ (Eq | NotEq | Lt | LtEq | Gt | GtEq), right }) => {
                format!("{} {op} {}", column(left)?, number(right)?)
            }
            Expr::InList(test) if !test.negated && !test.list.is_empty() => {
                format!(
                    "{} IN ({})",
                    column(&test.expr)?,
                    test.list.iter().map(number).collect::<Option<Vec<_>>>()?.join(",")
                )
            }
            _ => return None,
        })
    }

    async fn read(self) -> Result<impl futures::Stream<Item = Result<RecordBatch>>> {
        let mut names = Vec::from_iter(self.columns.iter().map(|column| column.name.clone()));
        names.extend(names.is_empty().then_some(self.any_column));
        let session = self.reading.rowback.session(SessionOptions::default()).await?;
        let rows = session.select_table(&self.name, self.reading.at, names, &self.conditions).await?;
        let place = |wanted: &ResultColumn| rows.columns().iter().position(|column| column.name == wanted.name);
        let (places, converter) =
            (Vec::from_iter(self.columns.iter().filter_map(place)), self.reading.converter(&self.columns));
        Ok(rows.map(move |batch| match batch? {
            batch if places.is_empty() => {
                let count = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
                Ok(RecordBatch::try_new_with_options(converter.schema(), Vec::new(), &count)?)
            }
            batch => converter.convert_or_refuse(&batch.project(&places)?, "Catalog::with_dates_as_text"),
        }))
    }
}

impl PartitionStream for Projection {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let batches = stream::once(self.clone().read()).try_flatten().map_err(|error: Error| error.into());
        Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&self.schema), batches))
    }
}
