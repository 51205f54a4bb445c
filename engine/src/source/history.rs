//! Finding the eras that answer for a name at a point or over an interval, and making a table of them.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use itertools::Itertools;
use rowback_formats::{Column, ColumnId, TableDef, TableName};

use super::succession::Stretch;
use super::table::TableEra;
use super::{Source, Table};
use crate::catalog::{Base, Era};
use crate::{Error, Result, Stamp};

impl Source {
    /// The table that bore `name` at a stamp, with the definition of that time.
    pub fn table(&self, name: &TableName, at: Stamp) -> Result<Table> {
        let Some(pinned) = self.pinned_cut_at(at) else { return self.own_table(name, at) };
        let name = &self.stored_table_name(name);
        let cut = pinned.gone.get(name).unwrap_or(&pinned.cut);
        self.table_in_cut(name, cut.through, cut)
    }

    pub(super) fn own_table(&self, name: &TableName, at: Stamp) -> Result<Table> {
        let name = &self.stored_table_name(name);
        let (era, named) = self.era_at(name, at)?;
        if !era.is_exact_at(at, self.logs()) {
            return Err(self.refusal(name, at, &era, &named));
        }
        self.assemble(name, at..=at, vec![Stretch { era, earlier_names: Vec::new() }])
    }

    /// The table that last bore `name` in an interval, with its last definition there. With no `since` the interval
    /// starts where the table is first known, and with no `until` it ends at the latest point.
    pub fn history(&self, name: &TableName, since: Option<Stamp>, until: Option<Stamp>) -> Result<Table> {
        self.trace(name, since, until, since.is_some())
    }

    /// The same, but for the tables that were dropped under its name before it was created.
    pub(super) fn history_of_one(&self, name: &TableName, since: Stamp, until: Stamp) -> Result<Table> {
        self.trace(name, Some(since), Some(until), false)
    }

    fn trace(
        &self,
        name: &TableName,
        since: Option<Stamp>,
        until: Option<Stamp>,
        with_namesakes: bool,
    ) -> Result<Table> {
        let name = &self.stored_table_name(name);
        let (a, b) = (since.unwrap_or(self.horizon()), until.unwrap_or_else(|| self.latest()));
        if a > b {
            return Err(Error::Usage(format!("the interval ends at {}, before it starts", self.describe(b)?)));
        }
        let (last, named) = self.last_era_named(name, a..=b)?;
        let mut stretches = self.succession(last, b)?;
        if with_namesakes {
            self.reach_namesakes(&mut stretches, name, &named, (a, b))?;
        }
        let earlier = &stretches[..stretches.len() - 1];
        let is_never_exact = |era: &Era| since.is_none() && era.known_until(self.logs()) < era.exact_from;
        let needless = earlier.iter().take_while(|it| it.era.end_stamp() <= a || is_never_exact(&it.era)).count();
        stretches.drain(..needless);
        let eras = stretches.iter().map(|stretch| &stretch.era).collect_vec();
        // An era that the log does not join to these may well be the same table's.
        let cut_off =
            named.iter().filter(|era| era.end.is_none() && era.last_shape().name == *name && era.base != Base::Missing);
        let ends_short = |era: &Era| {
            era.base != Base::Touched
                && (self.horizon()..eras[0].from).contains(&self.logs().reach(era.from).max(era.exact_from))
        };
        let mut cut_off = cut_off.filter(|era| !era.from.is_detached() && ends_short(era) && a < eras[0].from);
        if let Some(era) = cut_off.next_back() {
            return Err(self.refusal(name, eras[0].from.previous(), era, &named));
        }
        if since.is_some() && a < eras[0].exact_from && eras[0].base != Base::Empty {
            return Err(self.refusal(name, a, eras[0], &named));
        }
        for era in eras {
            let last_needed = b.min(era.end_stamp());
            if era.known_until(self.logs()) < last_needed.max(era.exact_from) {
                return Err(self.refusal(name, last_needed, era, &named));
            }
        }
        self.assemble(name, a..=b, stretches)
    }

    /// As [`Self::era_at`] at the interval's end, or else the era that gave the name up during it.
    fn last_era_named(&self, name: &TableName, interval: RangeInclusive<Stamp>) -> Result<(Era, Vec<Era>)> {
        let absence = match self.era_at(name, *interval.end()) {
            Err(absence @ (Error::NoSuchTable { .. } | Error::Unknown(_))) => absence,
            found => return found,
        };
        let named = self.index().eras_named(self.record().id, name)?;
        let last_borne = |era: &Era| {
            let borne = era.shapes_with_ends().filter(|(shape, end)| shape.name == *name && interval.contains(end));
            borne.map(|(_, end)| end).max()
        };
        let bearer = named.iter().filter_map(|era| Some((last_borne(era)?, era.table))).max_by_key(|(stamp, _)| *stamp);
        let Some((_, table)) = bearer else { return Err(absence) };
        let last =
            self.index().eras_of(self.record().id, table)?.into_iter().rfind(|era| era.exact_from <= *interval.end());
        last.map(|era| (era, named)).ok_or(absence)
    }

    /// Traces the columns of the last era's definition back through the earlier ones.
    fn assemble(&self, name: &TableName, interval: RangeInclusive<Stamp>, stretches: Vec<Stretch>) -> Result<Table> {
        let mut traced = Vec::<TableEra>::new();
        let (mut def, mut namers) = (None, Vec::<Arc<TableDef>>::new());
        for Stretch { era, earlier_names } in stretches.into_iter().rev() {
            let Some(own) = era.shape_at(*interval.end()).def.clone() else {
                return Err(self.refusal(name, *interval.end(), &era, &[]));
            };
            let columns = match traced.last() {
                None => own.columns.iter().map(|column| (column.id, Arc::new(column.clone()))).collect(),
                Some(later) if namers.is_empty() => later.trace(|column| own.column(column.id)),
                Some(later) => {
                    later.trace(|column| namers.iter().find_map(|def| own.column_named(&def.column(column.id)?.name)))
                }
            };
            def.get_or_insert(own);
            namers = earlier_names;
            traced.push(TableEra { era, columns });
        }
        traced.reverse();
        let def = def.ok_or_else(|| Error::Unreadable(format!("{name} has no era")))?;
        let (source, name) = (self.clone(), name.clone());
        Table { source, name, def, interval, eras: traced.into(), members: None, cut: None, unfilled: Vec::new() }
            .gathered()
    }
}

impl TableEra {
    fn trace<'a>(&self, earlier: impl Fn(&Column) -> Option<&'a Column>) -> HashMap<ColumnId, Arc<Column>> {
        self.columns.iter().filter_map(|(id, column)| Some((*id, Arc::new(earlier(column)?.clone())))).collect()
    }
}
