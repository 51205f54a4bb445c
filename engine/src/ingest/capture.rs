//! Captures: whole tables from a dump or a live server, staged as tiles before anyone knows their stamps.

use std::collections::HashSet;
use std::sync::Arc;

use itertools::Itertools;
use rowback_formats::{Collation, ColumnId, Flavor, GtidSet, ObjectChange, Position, TableDef, TableName};

use super::dump::Completion;
use crate::Result;
use crate::catalog::{NameCase, Tile};
use crate::key::Identity;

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
