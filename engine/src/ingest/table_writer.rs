//! Staging a base's rows as tiles.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use itertools::Itertools;
use rowback_formats::{Column, ColumnBuilder, TableDef, TableName};

use serde::{Deserialize, Serialize};

use super::capture::CapturedRows;
use crate::files::{FieldId, KeyedRows, Overlap, SortedFile, disjoin, filled, merge_range};
use crate::key::{Identity, KeyRange};
use crate::store::Staging;
use crate::task::{Step, Steps};
use crate::work::Jobs;
use crate::{Archive, Error, Result};

/// Turns batches of one table's rows, in any order and from any thread, into tiles.
#[derive(Clone)]
pub(crate) struct TableWriter {
    name: Arc<TableName>,
    columns: Arc<[Column]>,
    identity: Identity,
    staging: Staging,
}

impl TableWriter {
    pub(crate) fn new(name: &TableName, def: &TableDef, identity: Identity, staging: &Staging) -> Self {
        Self { name: Arc::new(name.clone()), columns: def.columns.clone().into(), identity, staging: staging.clone() }
    }

    /// Whether its pieces are what `other` would have written.
    pub(super) fn writes_like(&self, other: &Self) -> bool {
        let excluded = |writer: &Self| writer.columns.iter().filter(|column| column.excluded).count();
        self.identity == other.identity && excluded(self) == excluded(other)
    }

    /// Sorts and stages one piece. `values` has an array for each column.
    pub(crate) fn write(&self, values: Vec<ArrayRef>) -> Result<Option<SortedFile>> {
        let keys = self.identity.keys(&self.columns, &values)?;
        if keys.is_empty() {
            return Ok(None);
        }
        self.write_sorted(KeyedRows::sorted(&[KeyedRows::new(keys, &self.columns, values)], &self.columns)?).map(Some)
    }

    fn write_sorted(&self, rows: KeyedRows) -> Result<SortedFile> {
        if self.identity.is_unique() && rows.keys.iter().tuple_windows().any(|(left, right)| left == right) {
            return Err(Error::Input(format!("{} has two rows with the same key", self.name)));
        }
        rows.write_base(&self.columns, &self.staging)
    }

    /// Writes again pieces that were keyed in another way.
    pub(super) fn rekey(&self, archive: &Archive, pieces: Vec<SortedFile>) -> Result<Vec<SortedFile>> {
        self.staging.flush()?;
        let (writer, files) = (self.clone(), archive.files().clone());
        let rewritten = Jobs::map(archive.budget(), pieces, move |piece| {
            let Some(rows) = merge_range(&files, &[piece.file], &KeyRange::default(), &[])? else { return Ok(None) };
            let stored = |column: &Column| rows.fields.get(&FieldId::value(column.id)).cloned();
            writer.write(
                writer
                    .columns
                    .iter()
                    .map(|column| stored(column).map_or_else(|| filled(column, rows.len()), Ok))
                    .try_collect()?,
            )
        })?;
        Ok(rewritten.into_iter().flatten().collect())
    }

    /// Pieces that arrived in key order are tiles as they are. Others are merged first.
    pub(crate) fn finish(&self, archive: &Archive, pieces: Vec<SortedFile>) -> Result<CapturedRows> {
        let Self { name, columns, identity, staging } = self;
        let step =
            |overlap| MergeBase { overlap, name: name.clone(), columns: columns.clone(), identity: identity.clone() };
        let pieces = disjoin(pieces, 1, staging, archive.budget().file_bytes, |overlaps| {
            archive.spread(overlaps.into_iter().map(step).collect(), staging, &|_| ())
        })?;
        let ranges = KeyRange::default().cut(pieces.iter().skip(1).map(|piece| piece.keys.from.clone()));
        let tiles = pieces.into_iter().zip(ranges).map(|(piece, keys)| piece.into_base_tile(keys)).collect();
        Ok(CapturedRows { identity: self.identity.clone(), tiles })
    }
}

/// Pieces of a base become one.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct MergeBase {
    overlap: Overlap,
    name: Arc<TableName>,
    columns: Arc<[Column]>,
    identity: Identity,
}

impl Step for MergeBase {
    type Output = Option<SortedFile>;

    fn bytes(&self) -> u64 {
        self.overlap.decoded_bytes
    }

    fn perform(&self, archive: &Archive, staging: &Staging) -> Result<Option<SortedFile>> {
        let Self { overlap, name, columns, identity } = self.clone();
        let writer = TableWriter { name, columns, identity, staging: staging.clone() };
        overlap.merged(archive.files(), &writer.columns)?.map(|rows| writer.write_sorted(rows)).transpose()
    }

    fn gather(steps: Vec<Self>) -> Steps {
        Steps::MergeBase(steps)
    }
}

/// A table's decoded columns, or why they cannot be stored.
pub(crate) fn finish_columns(builders: Vec<ColumnBuilder>, def: &TableDef) -> Result<Vec<ArrayRef>, String> {
    let finish = |(builder, column): (ColumnBuilder, &Column)| {
        builder
            .finish()
            .map_err(|_| format!("column {} holds bytes that are not valid in its character set", column.name))
    };
    builders.into_iter().zip(&def.columns).map(finish).collect()
}
