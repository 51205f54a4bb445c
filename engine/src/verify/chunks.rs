//! Choosing the chunks of a table that are compared.

use std::ops::Bound;

use itertools::Itertools;
use rowback_formats::Value;

use super::Extent;
use super::subject::Subject;
use crate::key::{Key, KeyRange, cells};
use crate::server::{Chunk, KeyOrder, Prefix};
use crate::{Archive, PointSpec, Result, ScanColumn, ScanRequest, ScanUnit, Table, Versions};

/// A sample takes at least so many runs of keys from a table.
const STRATA: usize = 8;

/// Where a table's tiles begin, which needs no look at any row.
pub(super) fn bounds(units: &[ScanUnit], order: &KeyOrder) -> Vec<Prefix> {
    order.sorted(units.iter().filter_map(|unit| order.prefix_of(unit.first_key()?)))
}

pub(super) fn units(table: &Table, keys: &KeyRange) -> Result<Vec<ScanUnit>> {
    Ok(table.plan_as_stored(&ScanRequest::default(), keys)?.units)
}

impl Subject {
    /// In order, and with about how many rows they have in all. Only an order that is not loose can keep to `keys`.
    pub(super) fn chunks(&self, archive: &Archive, keys: &KeyRange, extent: &Extent) -> Result<(Vec<Chunk>, u64)> {
        let units = units(&self.table, keys)?;
        let rows = units.iter().map(ScanUnit::estimated_rows).sum::<usize>();
        let between = |bounds: Vec<Prefix>| {
            let ends =
                [Some(&keys.from), keys.to.as_ref()].into_iter().flatten().filter_map(|it| self.order.prefix_of(it));
            let mut chunks = Chunk::between(self.order.sorted(bounds.into_iter().chain(ends)));
            chunks.retain(|chunk| *keys == KeyRange::default() || keys.covers(&chunk.keys()));
            chunks
        };
        let all = between(bounds(&units, &self.order));
        Ok(match extent {
            Extent::Whole => (all, rows as u64),
            Extent::SchemaOnly => (Vec::new(), 0),
            Extent::Since(point) => self.changed(archive, point, all)?,
            Extent::Sample(share) => {
                let (cells, mut seen, mut bounds) = (units.len().max(STRATA) as f64 / share, 0, Vec::new());
                let stride = (rows as f64 / cells).ceil().max(1.0) as usize;
                self.each_key(archive, &self.table, Versions::Alive, keys, |value| {
                    seen += 1;
                    bounds.extend((seen % stride == 0 && self.order.width() > 0).then(|| self.prefix(value)));
                })?;
                (spread(between(bounds), *share), (rows as f64 * share) as u64)
            }
        })
    }

    /// Each chunk with a changed key, cut down to the first and the last of those.
    fn changed(&self, archive: &Archive, point: &PointSpec, all: Vec<Chunk>) -> Result<(Vec<Chunk>, u64)> {
        let Some(history) = self.table.changed_since(point)? else { return Ok((all, 0)) };
        let (mut spans, mut rows) = (vec![None::<[Prefix; 2]>; all.len()], 0);
        self.each_key(archive, &history, Versions::Changed, &KeyRange::default(), |value| {
            let Some(place) = self.order.locate(&all, value) else { return };
            let [first, last] = spans[place].get_or_insert_with(|| [self.prefix(value), self.prefix(value)]);
            if self.order.compare(value, first).is_lt() {
                *first = self.prefix(value);
            } else if self.order.compare(value, last).is_gt() {
                *last = self.prefix(value);
            }
            rows += 1;
        })?;
        let chunk = |[first, last]: [Prefix; 2]| match first.is_empty() {
            true => Chunk::WHOLE,
            false => Chunk { from: Some(first), to: Bound::Included(last) },
        };
        Ok((spans.into_iter().flatten().map(chunk).collect(), rows))
    }

    fn prefix<'v>(&self, key_value: &dyn Fn(usize) -> Value<'v>) -> Prefix {
        (0..self.order.width()).map(|place| key_value(place).into_owned()).collect()
    }

    fn each_key(
        &self,
        archive: &Archive,
        table: &Table,
        versions: Versions,
        keys: &KeyRange,
        mut take: impl for<'v> FnMut(&dyn Fn(usize) -> Value<'v>),
    ) -> Result<()> {
        let key = self.key.iter().flatten().take(self.order.width());
        let columns = key.map(|place| ScanColumn::Value(self.read[*place].id)).collect();
        let request = ScanRequest { versions, columns, ordered: versions == Versions::Alive, ..ScanRequest::default() };
        for unit in table.plan_as_stored(&request, keys)?.units {
            for batch in archive.read(&unit, None) {
                let batch = batch?;
                let cells: Vec<_> = batch.columns().iter().map(cells).try_collect()?;
                (0..batch.num_rows()).for_each(|row| take(&|place| cells[place].get(row)));
            }
        }
        Ok(())
    }
}

/// That share of the chunks, and at least one, at even distances from a random start.
fn spread(chunks: Vec<Chunk>, share: f64) -> Vec<Chunk> {
    let (share, start) = (share.max(1.0 / chunks.len() as f64), rand::random_range(0.0..1.0));
    let taken = |count: usize| (count as f64 * share + start).floor();
    chunks.into_iter().enumerate().filter(|(place, _)| taken(place + 1) > taken(*place)).map(|(_, it)| it).collect()
}

/// The keys of so many tiles from `from` on. A table that cannot be cut so has all of its keys in one stretch.
pub(super) fn stretch(table: &Table, from: Key, tiles: usize) -> Result<KeyRange> {
    let (order, rest) = (KeyOrder::of_index(&table.key_columns()), KeyRange { from, to: None });
    let starts = Chunk::between(bounds(&units(table, &rest)?, &order)).into_iter().map(|chunk| chunk.keys().from);
    let to = starts.filter(|start| !order.is_loose && *start > rest.from).nth(tiles - 1);
    Ok(KeyRange { to, ..rest })
}
