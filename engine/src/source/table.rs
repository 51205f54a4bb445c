//! A table at a point or over an interval.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use itertools::Itertools;
use rowback_formats::{Column, ColumnId, TableDef, TableName};

use super::Source;
use super::union::Members;
use crate::catalog::{Cut, Era};
use crate::key::Identity;
use crate::{PointSpec, Result, ScanColumn, Stamp};

/// A table over stamps throughout which it is exact.
#[derive(Clone, Debug)]
pub struct Table {
    pub(super) source: Source,
    pub(super) name: TableName,
    pub(super) def: Arc<TableDef>,
    pub(super) interval: RangeInclusive<Stamp>,
    /// In stamp order.
    pub(super) eras: Arc<[TableEra]>,
    /// Of a union.
    pub(super) members: Option<Arc<Members>>,
    /// Of a shard's table: the commits that its rows at the end are to show, if those are not all up to there.
    pub(super) cut: Option<Cut>,
    /// Of a union's part: the union's columns that it lacks, and for which nothing can stand in.
    pub(super) unfilled: Vec<ColumnId>,
}

#[derive(Debug)]
pub(super) struct TableEra {
    pub era: Era,
    /// The era's own column for each of the table's that it had.
    pub columns: HashMap<ColumnId, Arc<Column>>,
}

impl TableEra {
    pub(super) fn knows_column(&self, id: ColumnId) -> bool {
        self.columns.get(&id).is_none_or(|stored| !self.era.unknown_columns.contains(&stored.id))
    }
}

impl Table {
    pub fn name(&self) -> &TableName {
        &self.name
    }

    /// Every name that it has in its interval.
    pub fn names(&self) -> impl Iterator<Item = &TableName> {
        self.eras.iter().flat_map(|TableEra { era, .. }| {
            let later = era.shapes.iter().filter(|shape| self.interval.contains(&shape.from));
            later.chain([era.shape_at(*self.interval.start())]).map(|shape| &shape.name)
        })
    }

    pub fn def(&self) -> &Arc<TableDef> {
        &self.def
    }

    /// The columns that tell its rows apart, unless only all of them do.
    pub fn key(&self) -> Option<&[ColumnId]> {
        self.identity().is_unique().then(|| self.identity().columns())
    }

    /// Whether its rows were told apart by other columns at some time in its interval.
    pub fn had_another_key(&self) -> bool {
        let is_keyed_alike = |own: &TableEra| {
            let key = self.key().unwrap_or_default().iter().map(|id| Some(own.columns.get(id)?.id));
            key.collect::<Option<_>>().map(Identity::Key).as_ref() == Some(&own.era.identity)
        };
        self.key().is_some() && !self.eras.iter().all(is_keyed_alike)
    }

    /// The same as columns. Empty if it has no key.
    pub(crate) fn key_columns(&self) -> Vec<&Column> {
        self.key().unwrap_or_default().iter().filter_map(|id| self.def.column(*id)).collect()
    }

    /// False where [`Self::plan`] would refuse the column.
    pub fn knows_column(&self, id: ColumnId) -> bool {
        self.stored().all(|table| !table.unfilled.contains(&id) && table.eras.iter().all(|era| era.knows_column(id)))
    }

    /// The names of the columns that it had in its interval, and has dropped.
    pub fn lost_columns(&self) -> Vec<String> {
        let lost = |TableEra { era, columns }: &TableEra| {
            let first = era.shape_at(*self.interval.start()).from;
            let defs = era.shapes.iter().filter(|shape| shape.from >= first).filter_map(|shape| shape.def.as_ref());
            let lost = defs.flat_map(|def| &def.columns).filter(|it| columns.values().all(|kept| kept.id != it.id));
            lost.map(|column| column.name.clone()).collect_vec()
        };
        self.eras.iter().flat_map(lost).unique().collect()
    }

    /// Whether it may have triggers that its definition does not list.
    pub fn may_hide_triggers(&self) -> bool {
        self.stored().any(|table| table.last_era().hidden_triggers)
    }

    /// What to tell a reader of these columns, if a dump may not have given all that the server held in some of them.
    pub fn caveat(&self, columns: &[ScanColumn]) -> Option<String> {
        let is_inexact = |id: &ColumnId| {
            let mut eras = self.stored().flat_map(|table| table.eras.iter());
            eras.any(|it| it.columns.get(id).is_some_and(|own| it.era.inexact_columns.contains(&own.id)))
        };
        let read = self.def.columns.iter().filter(|column| columns.contains(&ScanColumn::Value(column.id)));
        let names = read.filter(|column| is_inexact(&column.id)).map(|column| &column.name).join(", ");
        (!names.is_empty())
            .then(|| format!("{}: its dump may have rounded or altered the values of {names}", self.name))
    }

    /// The same table over fewer stamps, with the same definition.
    #[must_use]
    pub fn until(&self, stamp: Stamp) -> Self {
        Self { interval: *self.interval.start()..=stamp, ..self.clone() }
    }

    /// The same table from another stamp of its first era.
    pub(crate) fn since(&self, stamp: Stamp) -> Self {
        Self { interval: stamp..=*self.interval.end(), ..self.clone() }
    }

    /// The same table from just before a point, unless its last era began after that.
    pub(crate) fn changed_since(&self, point: &PointSpec) -> Result<Option<Self>> {
        let (source, base) = (&self.source, self.last_era().exact_from.max(self.source.horizon()));
        let first_time = source.time_spans().first().map(|span| span.from_micros);
        if matches!(point, PointSpec::Time(micros) if Some(*micros) < first_time) || source.resolve(point)? < base {
            return Ok(None);
        }
        let before = source.resolve(&PointSpec::Before(Box::new(point.clone()))).unwrap_or(base);
        Ok(Some(self.since(before.clamp(base, self.point().max(base)))))
    }

    /// The last of its stamps.
    pub(crate) fn point(&self) -> Stamp {
        *self.interval.end()
    }

    pub(crate) fn last_era(&self) -> &Era {
        &self.eras[self.eras.len() - 1].era
    }

    /// Whether it is `earlier`, with no DDL and no new base since.
    pub(crate) fn continues(&self, earlier: &Self) -> bool {
        self.last_era().id == earlier.last_era().id && self.last_era().shape_at(self.point()).from <= earlier.point()
    }

    /// The same table from the start of its first era.
    pub(super) fn since_its_base(&self) -> Self {
        Self { interval: self.eras[0].era.exact_from.max(self.source.horizon())..=*self.interval.end(), ..self.clone() }
    }

    /// What tells its rows apart in the end.
    pub(super) fn identity(&self) -> &Identity {
        &self.last_era().identity
    }

    pub(super) fn source(&self) -> &Source {
        &self.source
    }

    /// Whether every version has the column, which was not added on the way.
    pub(super) fn always_had(&self, id: ColumnId) -> bool {
        self.eras.iter().all(|era| era.columns.contains_key(&id))
    }
}
