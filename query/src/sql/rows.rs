//! A statement's result.

use std::collections::BTreeSet;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use datafusion::arrow::array::RecordBatch;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::stream::BoxStream;
use futures::{Stream, StreamExt};
use rowback_engine::Point;
use rowback_formats::{ColumnType, TimeZone};

use super::Origin;
use crate::Result;
use crate::natural::Converter;

/// A stream of record batches, computed as they are asked for. Dropping it stops the work.
pub struct Rows {
    pub(super) columns: Vec<ResultColumn>,
    pub(crate) origins: Vec<Origin>,
    pub(super) time_zone: TimeZone,
    pub(super) points: Vec<Point>,
    pub(super) notes: Vec<String>,
    pub(super) batches: BoxStream<'static, Result<RecordBatch>>,
}

/// One column of a result.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct ResultColumn {
    /// The heading that MySQL would give it.
    pub name: String,
    /// The column's arrays hold the stored form of this type.
    pub data_type: ColumnType,
}

impl Rows {
    /// Empty for a statement that has no result, such as `SET`.
    pub fn columns(&self) -> &[ResultColumn] {
        &self.columns
    }

    /// The zone in which TIMESTAMP values are to be shown.
    pub fn time_zone(&self) -> TimeZone {
        self.time_zone
    }

    /// The commits that the statement's points came to, each once.
    pub fn points(&self) -> &[Point] {
        &self.points
    }

    /// What a reader should know, such as that a dump may have rounded a column that the statement reads.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// The same rows in natural types: text, ENUM and SET values are strings. A zero or partial date is an error.
    pub fn into_arrow(self) -> SendableRecordBatchStream {
        let converter = Converter::for_arrow(&self.columns, &BTreeSet::new());
        let schema = converter.schema();
        let batches = self.map(move |batch| Ok(converter.convert_or_refuse(&batch?, "CAST it AS CHAR")?));
        Box::pin(RecordBatchStreamAdapter::new(schema, batches))
    }
}

impl Stream for Rows {
    type Item = Result<RecordBatch>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.batches.poll_next_unpin(context)
    }
}

impl fmt::Debug for Rows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rows").field("columns", &self.columns).field("points", &self.points).finish_non_exhaustive()
    }
}
