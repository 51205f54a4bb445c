//! Cutting the scan of one era into units, from the manifest's records alone.

use std::sync::{Arc, OnceLock};

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use rowback_formats::Column;
use serde::{Deserialize, Serialize};

use super::constraint::{IntegerBounds, key_ranges, names_keys, within};
use super::unit::{ScanUnit, TileRead};
use super::{Constraint, Lens, Origin, Sight};
use crate::catalog::{EraFiles, Run, Tile};
use crate::files::cut_by_size;
use crate::key::{Identity, KeyRange};
use crate::{Stamp, Unknown};

/// One column of a scan's result.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Output {
    Key,
    From,
    To,
    FromOrdinal,
    ToOrdinal,
    Source(Arc<str>),
    /// `stored` is the era's column that became `wanted`, if it had one.
    Value {
        stored: Option<Arc<Column>>,
        wanted: Arc<Column>,
    },
}

impl Output {
    /// A column as the era itself has it.
    pub(crate) fn stored(column: &Column) -> Self {
        let wanted = Arc::new(column.clone());
        Self::Value { stored: Some(wanted.clone()), wanted }
    }

    pub(crate) fn schema(outputs: &[Self]) -> SchemaRef {
        let field = |output: &Self| match output {
            Self::Key => Field::new("_key", DataType::Binary, false),
            Self::From => Field::new("_from", DataType::UInt64, false),
            Self::To => Field::new("_to", DataType::UInt64, false),
            Self::FromOrdinal => Field::new("_from_ordinal", DataType::UInt64, false),
            Self::ToOrdinal => Field::new("_to_ordinal", DataType::UInt64, false),
            Self::Source(_) => Field::new("_source", DataType::Utf8View, false),
            Self::Value { wanted, .. } => Field::new(&wanted.name, wanted.data_type.arrow_type(), true),
        };
        Arc::new(Schema::new(outputs.iter().map(field).collect::<Vec<_>>()))
    }
}

/// What all the units of one era's scan have in common.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct EraScan {
    #[serde(skip)]
    pub(super) schema: OnceLock<SchemaRef>,
    pub(super) outputs: Vec<Output>,
    pub(super) sight: Sight,
    pub(super) lens: Option<Lens>,
    pub(super) unique_keys: bool,
    pub(super) bounds: Vec<IntegerBounds>,
    pub(super) keys: Vec<KeyRange>,
    /// Whether each of `keys` is one key.
    pub(super) is_look_up: bool,
    pub(super) ordered: bool,
    pub(super) limit: Option<usize>,
    /// The refusal if a run turns out not to fit the rows below it.
    pub(super) on_mismatch: Option<Unknown>,
    /// Where to look for the files that have replaced a unit's.
    pub(super) origin: Option<Origin>,
}

impl EraScan {
    /// `constraints` name the era's own columns.
    pub(crate) fn new(identity: &Identity, sight: Sight, outputs: Vec<Output>, constraints: &[Constraint]) -> Self {
        Self {
            schema: OnceLock::new(),
            outputs,
            sight,
            lens: None,
            unique_keys: identity.is_unique(),
            bounds: constraints.iter().filter_map(IntegerBounds::of).collect(),
            keys: key_ranges(identity, constraints),
            is_look_up: names_keys(identity, constraints),
            ordered: false,
            limit: None,
            on_mismatch: None,
            origin: None,
        }
    }

    pub(super) fn schema(&self) -> &SchemaRef {
        self.schema.get_or_init(|| Output::schema(&self.outputs))
    }

    pub(crate) fn ordered(self, ordered: bool) -> Self {
        Self { ordered, ..self }
    }

    pub(crate) fn through(self, lens: Option<Lens>) -> Self {
        Self { lens, ..self }
    }

    pub(crate) fn within(self, range: &KeyRange) -> Self {
        Self { keys: within(&self.keys, range), ..self }
    }

    pub(crate) fn limited(self, limit: Option<usize>) -> Self {
        Self { limit, ..self }
    }

    pub(crate) fn refusing_mismatches(self, refusal: Option<Unknown>) -> Self {
        Self { on_mismatch: refusal, ..self }
    }

    pub(crate) fn of(self, origin: Origin) -> Self {
        Self { origin: Some(origin), ..self }
    }

    /// Whether it asks for any of `keys`.
    pub(crate) fn touches(&self, keys: &KeyRange) -> bool {
        !within(&self.keys, keys).is_empty()
    }

    /// No unit takes much more than one tile, and `unit_bytes` of runs.
    pub(crate) fn plan(self, files: &EraFiles, unit_bytes: usize) -> Vec<ScanUnit> {
        let scan = Arc::new(self);
        let horizon = scan.sight.horizon;
        let (sealed, current): (Vec<_>, Vec<_>) =
            files.tiles.iter().filter(|tile| tile.from <= horizon).partition(|tile| tile.until <= horizon);
        let runs: Vec<_> = files.runs.iter().filter(|run| run.first <= horizon).collect();
        let sealed = sealed.into_iter().filter(|tile| scan.sight.reaches_back_to(tile));
        let mut units: Vec<_> = sealed.filter_map(|tile| scan.unit(&tile.keys, Some(tile), &[])).collect();
        for (keys, tile) in segments(current).into_iter().filter(|(keys, _)| scan.touches(keys)) {
            let runs: Vec<_> = runs.iter().copied().filter(|run| run.sorted.keys.overlaps(&keys)).collect();
            let parts = cut_by_size(runs.iter().map(|run| &run.sorted), &keys, unit_bytes);
            units.extend(parts.iter().filter_map(|part| scan.unit(part, tile, &runs)));
        }
        units
    }

    /// `None` if it could give no row.
    pub(crate) fn unit(self: &Arc<Self>, range: &KeyRange, tile: Option<&Tile>, runs: &[&Run]) -> Option<ScanUnit> {
        let keys = within(&self.keys, range);
        let hull = KeyRange { from: keys.first()?.from.clone(), to: keys.last()?.to.clone() };
        let changed_from = runs.iter().map(|run| run.first.previous()).min().unwrap_or_default();
        let runs: Vec<_> = runs.iter().map(|run| &run.sorted).filter(|run| run.keys.overlaps(&hull)).collect();
        if runs.is_empty() && tile.is_none_or(|tile| self.sight.passes_over(tile)) {
            return None;
        }
        let run_rows: f64 = runs.iter().map(|run| run.rows as f64 * run.share_in(&hull)).sum();
        let rows = tile.map_or(0, |tile| tile.rows as usize) + run_rows as usize;
        let run_bytes: f64 = runs.iter().map(|run| run.file.length as f64 * run.share_in(&hull)).sum();
        Some(ScanUnit {
            estimated_bytes: tile.map_or(0, |tile| tile.file.length) + run_bytes as u64,
            estimated_rows: if self.is_look_up { rows.min(keys.len()) } else { rows },
            tile: tile.map(|tile| TileRead {
                file: tile.file,
                whole: keys[0].covers(&tile.keys),
                sealed: tile.until <= self.sight.horizon,
                all_wanted: runs.is_empty() && self.sight.takes_all_of(tile),
            }),
            runs: runs.iter().map(|run| run.file).collect(),
            stamps: tile.map_or(changed_from..Stamp::OPEN, |tile| tile.from..tile.until),
            keys,
            scan: self.clone(),
        })
    }
}

/// All keys in order, cut into the ranges of `tiles`, which answer for one stamp, and the ranges between them.
pub(crate) fn segments(mut tiles: Vec<&Tile>) -> Vec<(KeyRange, Option<&Tile>)> {
    tiles.sort_by(|left, right| left.keys.from.cmp(&right.keys.from));
    let mut segments = Vec::new();
    let mut rest = Some(KeyRange::default().from);
    for tile in tiles {
        if let Some(from) = rest.filter(|from| *from < tile.keys.from) {
            segments.push((KeyRange { from, to: Some(tile.keys.from.clone()) }, None));
        }
        segments.push((tile.keys.clone(), Some(tile)));
        rest = tile.keys.to.clone();
    }
    segments.extend(rest.map(|from| (KeyRange { from, to: None }, None)));
    segments
}
