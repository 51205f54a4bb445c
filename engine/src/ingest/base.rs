//! Bases: whole tables from a dump or a live server, staged as tiles before anyone knows their stamps.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use itertools::Itertools;
use rowback_formats::{
    Collation, Column, ColumnBuilder, ColumnId, Flavor, GtidSet, ObjectChange, Position, TableDef, TableName,
};

use serde::{Deserialize, Serialize};

use super::completion::Completion;
use crate::catalog::{NameCase, Tile};
use crate::files::{FieldId, KeyedRows, Overlap, SortedFile, disjoin, filled, merge_range};
use crate::key::{Identity, KeyRange};
use crate::store::Staging;
use crate::task::{Step, Steps};
use crate::work::Jobs;
use crate::{Archive, Error, Result};

/// What one dump or live snapshot holds.
pub(crate) struct Capture {
    /// Names it in messages.
    pub label: String,
    pub flavor: Flavor,
    pub server_version: Option<u32>,
    pub server_id: Option<u32>,
    pub time_zone: Option<String>,
    pub system_zone: Option<String>,
    pub name_case: NameCase,
    pub place: Place,
    pub gtids: Option<GtidSet>,
    /// When a live snapshot began, by its server's clock.
    pub begun_micros: Option<i64>,
    /// An interval of time during which the log stood at its place.
    pub times_micros: Option<(i64, i64)>,
    /// For a dump that says.
    pub completion: Option<Completion>,
    pub lists_all_databases: bool,
    /// Whether a follower has, with this, had a base of every table that it wants.
    pub is_census: bool,
    /// Whether only the rows that were suspect are the server's, and the rest the archive's own.
    pub is_mend: bool,
    /// Tables that the archive has, and the server is sure not to.
    pub absent: Vec<TableName>,
    /// Whether its tables may have triggers that it could not see.
    pub hidden_triggers: bool,
    pub databases: Vec<CapturedDatabase>,
    pub tables: Vec<CapturedTable>,
    /// The other tables from which cascades can reach those.
    pub left_out: Vec<(TableName, Arc<TableDef>)>,
    pub objects: Vec<ObjectChange>,
}

/// Where a capture belongs in the log.
pub(crate) enum Place {
    /// Its rows hold all commits up to `from`, none after `to`, and any of those between.
    Window { from: Position, to: Position },
    /// A dump that does not say. Such dumps are ordered by their dates, else by when they were ingested.
    Detached {
        fingerprint: u64,
        completed_seconds: Option<i64>,
        /// Whether its rows cannot be behind its GTID set.
        follows_gtids: bool,
    },
}

pub(crate) struct CapturedDatabase {
    pub name: String,
    pub collation: Option<Collation>,
    /// Whether it is meant to list all of the database's tables, and whether it does for certain.
    pub whole: bool,
    pub complete: bool,
}

pub(crate) struct CapturedTable {
    pub name: TableName,
    pub def: Option<Arc<TableDef>>,
    pub unknown_columns: Vec<ColumnId>,
    pub inexact_columns: Vec<ColumnId>,
    /// Or why they are not known.
    pub rows: Result<CapturedRows, String>,
}

pub(crate) struct CapturedRows {
    pub identity: Identity,
    pub tiles: Vec<Tile>,
}

impl Capture {
    pub(super) fn is_detached(&self) -> bool {
        matches!(self.place, Place::Detached { .. })
    }
}

impl CapturedTable {
    pub(crate) fn row_count(&self) -> u64 {
        self.rows.iter().flat_map(|rows| &rows.tiles).map(|tile| tile.rows).sum()
    }
}

/// The tables that are not among `tables`, and from which cascades can reach them, as far as `define` knows them.
pub(crate) fn ancestors(
    tables: &[CapturedTable],
    mut define: impl FnMut(&TableName) -> Option<Arc<TableDef>>,
) -> Vec<(TableName, Arc<TableDef>)> {
    let mut seen: HashSet<_> = tables.iter().map(|table| table.name.clone()).collect();
    let (mut children, mut found) = (tables.iter().filter_map(|table| table.def.clone()).collect_vec(), Vec::new());
    while let Some(child) = children.pop() {
        for parent in child.acting_parents().filter(|parent| seen.insert((*parent).clone())) {
            let def = define(parent);
            children.extend(def.clone());
            found.extend(def.map(|def| (parent.clone(), def)));
        }
    }
    found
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
