//! Reading a table's row versions: what can be asked, how it is planned, and how one unit of a plan is read.

mod constraint;
mod fold;
mod lens;
mod plan;
mod replan;
mod selected;
mod sight;
mod unit;

use std::ops::Bound;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use rowback_formats::{ColumnId, Value};
use serde::{Deserialize, Serialize};

pub(crate) use lens::{Lens, Stay};
pub(crate) use plan::{EraScan, Output, segments};
pub(crate) use replan::Origin;
pub(crate) use sight::Sight;
pub use unit::ScanUnit;

use crate::Result;

/// Record batches, read as they are asked for.
pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

#[derive(Clone, Debug, Default)]
pub struct ScanRequest {
    pub versions: Versions,
    pub columns: Vec<ScanColumn>,
    pub constraints: Vec<Constraint>,
    /// Whether each unit gives its rows in key order.
    pub ordered: bool,
    /// The most rows that any one unit need give, counted after the filter.
    pub limit: Option<usize>,
}

impl ScanRequest {
    /// Whether it asks for the rows at one point, and nothing of their stamps.
    pub(crate) fn is_of_plain_rows(&self) -> bool {
        let is_plain = |column: &ScanColumn| matches!(column, ScanColumn::Value(_) | ScanColumn::Source);
        self.versions == Versions::Alive && self.columns.iter().all(is_plain)
    }
}

/// Which row versions to read, of a table that was asked for over the stamps from `a` to `b`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Versions {
    /// The rows at `b`.
    #[default]
    Alive,
    /// Those visible at any point from `a` to `b`, with their true ends where those are known.
    During,
    /// Those that a change after `a` opened, even if the same commit closed them again.
    Opened,
    /// Those that a change after `a` closed. An update's two halves share their stamp and ordinal, also when the key
    /// changed. TRUNCATE and DROP close every row.
    Closed,
    /// Those that are [`Self::Opened`] or [`Self::Closed`], each once.
    Changed,
    /// Alive at `a` and not at `b`.
    Gone,
    /// Alive at `b` and not at `a`.
    Arrived,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScanColumn {
    /// In its stored type, under the column's name.
    Value(ColumnId),
    /// `_from`: the stamp that opened the version, as a `UInt64` like the three below.
    From,
    FromOrdinal,
    /// `_to`: the stamp that closed it, or [`Stamp::OPEN`](crate::Stamp::OPEN).
    To,
    ToOrdinal,
    /// `_source`: the name of the source that has the row, which in a union is a shard.
    Source,
}

/// A hint that only rows with a column in one of these ranges are wanted. Others, and NULLs, may be left out.
///
/// Values are in their stored form and order: strings by their bytes. On a key's leading columns the hint becomes a
/// look-up, and elsewhere it skips pages by their statistics.
#[derive(Clone, Debug)]
pub struct Constraint {
    pub column: ColumnId,
    pub ranges: Vec<(Bound<Value<'static>>, Bound<Value<'static>>)>,
}

/// Files and stamps, with no tie to the index. Its units are independent; for [`Versions::Alive`] they are in key order.
#[derive(Clone, Debug)]
pub struct ScanPlan {
    pub schema: SchemaRef,
    pub units: Vec<ScanUnit>,
}

/// An exact predicate, evaluated before the other columns are decoded.
pub trait RowFilter: Send + Sync {
    /// The positions in [`ScanRequest::columns`] that it reads, in the order that it wants them.
    fn columns(&self) -> &[usize];
    fn evaluate(&self, batch: &RecordBatch) -> Result<BooleanArray, ArrowError>;

    /// Another, for the rows that pass this one.
    fn next(&self) -> Option<&dyn RowFilter> {
        None
    }
}

/// Puts off `start` until the first batch is asked for.
pub(crate) fn lazily(start: impl FnOnce() -> Result<Batches> + Send + 'static) -> Batches {
    Box::new(
        std::iter::once_with(start)
            .flat_map(|batches| batches.unwrap_or_else(|error| Box::new([Err(error)].into_iter()))),
    )
}
