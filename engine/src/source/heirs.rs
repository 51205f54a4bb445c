//! Where the changes of a past statement are to be found: in which tables it reached, and under which names now.

use std::ops::{Range, RangeInclusive};

use itertools::Itertools;
use rowback_formats::{ForeignKey, TableName};

use super::{Source, Table};
use crate::catalog::{Base, Era, Shape, is_retired_name_of};
use crate::{Error, Result, Stamp};

/// A foreign key by which changes to one table can change another.
#[derive(Clone, Debug, PartialEq)]
pub struct Cascade {
    pub child: TableName,
    pub key: ForeignKey,
    /// The names of its columns.
    pub columns: Vec<String>,
    /// Whether it can change the child's own key.
    pub moves_rows: bool,
    /// When the child had it, under this name.
    pub stamps: Range<Stamp>,
}

impl Source {
    /// Those that were there at some time in an interval.
    pub fn cascades(&self, interval: RangeInclusive<Stamp>) -> Result<Vec<Cascade>> {
        let mut eras = self.index().eras(self.record().id)?;
        eras.sort_by_key(|era| (era.table.0, era.shapes[0].from));
        let tables = eras.chunk_by(|one, other| one.table == other.table);
        let all = tables.flat_map(|eras| (0..eras.len()).flat_map(|at| cascades_of(&eras[at], &eras[..at])));
        Ok(all.filter(|it| it.stamps.start <= *interval.end() && *interval.start() < it.stamps.end).collect())
    }

    /// The history after `since` of each table that bore `name` in an interval, up to the interval's end.
    pub fn bearers(&self, name: &TableName, since: Stamp, interval: RangeInclusive<Stamp>) -> Result<Vec<Table>> {
        self.follow_bearers(name, since, &interval, *interval.end())
    }

    /// The same up to the latest point, under the names and with the definitions that they have there.
    pub fn heirs(&self, name: &TableName, since: Stamp, interval: RangeInclusive<Stamp>) -> Result<Vec<Table>> {
        let heirs = self.follow_bearers(name, since, &interval, Stamp::OPEN)?;
        heirs.iter().try_for_each(|heir| self.era_at(heir.name(), self.latest()).map(drop))?;
        Ok(heirs)
    }

    fn follow_bearers(
        &self,
        name: &TableName,
        since: Stamp,
        interval: &RangeInclusive<Stamp>,
        until: Stamp,
    ) -> Result<Vec<Table>> {
        let named = self.index().eras_named(self.record().id, name)?;
        let bore_it = |era: &&Era| shapes_within(era, interval).any(|(shape, _)| shape.name == *name);
        let is_near = |era: &&Era| self.logs().reach(era.from) > since;
        let ends = named.iter().filter(bore_it).filter(is_near).map(|era| self.fate(era, since, until));
        let mut ends: Vec<_> = ends.try_collect()?;
        ends.extend(ends.is_empty().then(|| (name.clone(), until.min(self.latest()))));
        ends.into_iter().unique().map(|(name, until)| self.history_of_one(&name, since, until)).collect()
    }

    /// What an era's table is called at `until`, or when it was last there before that, and that stamp.
    fn fate(&self, era: &Era, mut since: Stamp, until: Stamp) -> Result<(TableName, Stamp)> {
        let mut era = era.clone();
        loop {
            let eras = self.index().eras_of(self.record().id, era.table)?;
            let eras = eras.iter().filter(|it| it.from <= until).collect_vec();
            let is_swap = |(stamp, from, to): &(Stamp, &TableName, &TableName)| {
                (since.next()..=until).contains(stamp) && is_retired_name_of(to, from)
            };
            if let Some((stamp, name, _)) = eras.iter().flat_map(|era| era.renames()).find(is_swap)
                && let Ok((copy, _)) = self.era_at(name, stamp)
            {
                (era, since) = (copy, stamp);
                continue;
            }
            let last = eras.into_iter().max_by_key(|era| era.exact_from).unwrap_or(&era);
            let name = last.shape_at(until).name.clone();
            return match last.dropped_at().filter(|stamp| *stamp <= until) {
                Some(dropped) if until == Stamp::OPEN => Err(Error::Input(format!(
                    "{name} was dropped at {}\n  try:   rowback restore --table {name} --before a statement's ID",
                    self.describe(dropped)?
                ))),
                Some(dropped) => Ok((name, dropped.previous())),
                None => Ok((name, until.min(self.latest()))),
            };
        }
    }
}

/// `earlier` are the eras that its table had before.
fn cascades_of(era: &Era, earlier: &[Era]) -> Vec<Cascade> {
    let mut cascades = Vec::<Cascade>::new();
    for (shape, end) in era.shapes_with_ends() {
        let Some(def) = &shape.def else { continue };
        for key in def.foreign_keys.iter().filter(|key| key.acts()) {
            let columns = key.columns.iter().filter_map(|id| Some(def.column(*id)?.name.clone())).collect_vec();
            let moves_rows = key.columns.iter().any(|id| era.identity.columns().contains(id));
            // A table that was found with a key may have had it for any time before.
            let spans = match is_found(era) && shape.from == era.shapes[0].from {
                true => names_so_far(era, earlier, end),
                false => vec![(&shape.name, shape.from..end)],
            };
            for (child, stamps) in spans {
                let goes_on = |it: &&mut Cascade| {
                    (&it.child, &it.key, &it.columns, it.stamps.end) == (child, key, &columns, stamps.start)
                };
                match cascades.iter_mut().find(goes_on) {
                    Some(same) => same.stamps.end = stamps.end,
                    None => {
                        let (child, key, columns) = (child.clone(), key.clone(), columns.clone());
                        cascades.push(Cascade { child, key, columns, moves_rows, stamps });
                    }
                }
            }
        }
    }
    cascades
}

/// Whether its first definition was come upon, rather than made by a statement in the log.
fn is_found(era: &Era) -> bool {
    matches!(era.base, Base::Snapshot | Base::Touched | Base::Missing)
}

/// What a table was called, and when, from as far back as it may go until `end`, when the first shape of `era` ends.
fn names_so_far<'a>(era: &'a Era, earlier: &'a [Era], end: Stamp) -> Vec<(&'a TableName, Range<Stamp>)> {
    let (first, eldest) = (&era.shapes[0], earlier.first().unwrap_or(era));
    let before = earlier.iter().flat_map(|era| &era.shapes).filter(|shape| shape.from < first.from);
    let shapes = before.sorted_by_key(|shape| shape.from).chain([first]).dedup_by(|one, other| one.name == other.name);
    let (names, mut starts): (Vec<_>, Vec<_>) = shapes.map(|shape| (&shape.name, shape.from)).unzip();
    if is_found(eldest) {
        starts[0] = Stamp::ZERO;
    }
    names.into_iter().zip(starts.into_iter().chain([end]).tuple_windows().map(|(start, end)| start..end)).collect()
}

/// Each with its end.
fn shapes_within<'a>(era: &'a Era, interval: &RangeInclusive<Stamp>) -> impl Iterator<Item = (&'a Shape, Stamp)> {
    era.shapes_with_ends().filter(|(it, end)| it.from <= *interval.end() && interval.start() < end)
}
