//! Which rows of some files are visible at a point: a bit for each, which spares the next scan their keys and stamps.

use std::ops::RangeInclusive;

use arrow::buffer::BooleanBuffer;
use parquet::arrow::arrow_reader::RowSelection;

use crate::Stamp;
use crate::key::KeyRange;
use crate::store::FileRef;

/// All that the answer depends on. Files never change, so no answer goes stale.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Question {
    pub files: Vec<FileRef>,
    pub keys: KeyRange,
    /// Those whose changes count, up to the point.
    pub stamps: RangeInclusive<Stamp>,
    /// Whether a change that does not fit its row is an error.
    pub is_audited: bool,
}

/// Of one file.
#[derive(Clone)]
pub(crate) struct Visible {
    pub rows: RowSelection,
    /// Those of `rows` that are wanted, unless all are.
    pub wanted: Option<BooleanBuffer>,
}
