//! The tables of the global source, each of which is read as the union of some tables of its shards.

use std::ops::RangeInclusive;
use std::sync::Arc;

use itertools::Itertools;
use rowback_formats::{Column, ColumnDefault, ColumnId, TableDef, TableName, Value};

use super::table::TableEra;
use super::{Source, Table};
use crate::catalog::{Base, Cut, End, Ending, Era, Fit, Part};
use crate::key::Identity;
use crate::scan::{Lens, Output, Sight, Stay};
use crate::{Error, Ordinal, Result, ScanPlan, ScanRequest, Stamp, Unknown, Versions};

/// The parts of a union over one interval.
#[derive(Debug)]
pub(super) struct Members {
    interval: RangeInclusive<Stamp>,
    members: Vec<Member>,
}

#[derive(Debug)]
struct Member {
    /// The shard's, with the union's definition.
    table: Table,
    part: Part,
    /// The part's stay, as if it were an era of the global source.
    stay: Era,
    /// What the end of the interval includes of it.
    cut: Cut,
}

/// What a union's column holds in the rows of a part that lacks it, if that can be told.
pub(crate) fn absent_value(column: &Column) -> Option<Value<'static>> {
    match (&column.fill, &column.default) {
        _ if column.is_generated() => None,
        (Some(value), _) | (None, Some(ColumnDefault::Value(value))) => Some(value.clone()),
        (None, None | Some(ColumnDefault::Dropped)) if column.nullable => Some(Value::Null),
        (None, _) => None,
    }
}

impl Source {
    /// A shard's table from a stamp of its own to a cut. Its rows at the end are those of the cut.
    pub(crate) fn table_in_cut(&self, name: &TableName, since: Stamp, cut: &Cut) -> Result<Table> {
        let mut cut = cut.clone();
        if !cut.ahead.is_empty() {
            // A prepared transaction keeps DDL off its tables, so what has gone ahead of DDL has not changed this one.
            let (era, _) = self.era_at(name, cut.through)?;
            let turns = era.shapes.iter().map(|shape| shape.from).chain([era.end_stamp()]);
            let turn = turns.filter(|stamp| *stamp > cut.through).min().unwrap_or(Stamp::OPEN);
            if era.end.is_some_and(|end| end.ending == Ending::Superseded && end.stamp <= cut.reach()) {
                let subject = format!("{name} of {} is not known at that point", self.name());
                let cause = "a snapshot of it was taken between the commits of an XA transaction's branches";
                return Err(Unknown::new(subject, cause).with_remedy("a later point").into());
            }
            cut.ahead.retain(|stamp| *stamp < turn);
        }
        let table = match since == cut.reach() {
            true => self.own_table(name, since)?,
            false => self.history_of_one(name, since, cut.reach())?,
        };
        Ok(Table { cut: (!cut.ahead.is_empty()).then_some(cut), ..table })
    }

    /// Says of a refusal which shard it is about.
    fn blame(&self, error: Error) -> Error {
        match error {
            Error::Unknown(unknown) => {
                Unknown { subject: format!("on the shard {}, {}", self.name(), unknown.subject), ..*unknown }.into()
            }
            error => error,
        }
    }
}

impl Table {
    /// Whether it is the union of some shards' tables, so that its units are in no order, and a key may repeat.
    pub fn is_union(&self) -> bool {
        self.members.is_some()
    }

    /// The tables that one shard has in this union at the end of its interval, each with the name and the definition
    /// that it has there. Their stamps stay global.
    pub fn on_shard(&self, shard: &Source) -> Result<Vec<Self>> {
        let (at, last) = (self.point(), &self.eras[self.eras.len() - 1]);
        let (parts, since) = (&last.era.union.parts, *self.interval.start());
        let is_back = |gone: &Part| {
            parts.iter().any(|it| it.last.is_none() && (it.shard, &it.fit().name) == (gone.shard, &gone.fit().name))
        };
        if let Some(gone) = parts.iter().find(|it| it.until.is_none_or(|(until, _)| since < until) && !is_back(it)) {
            return Err(Error::Input(format!(
                "{} of the shard {} has left {} since\n  try:   rowback bin restore, restore or undo with --source-name {1}",
                gone.fit().name,
                self.source.shard(gone.shard)?.name(),
                self.name
            )));
        }
        let is_there = |part: &&Part| part.shard == shard.record().id && part.last.is_none() && part.since.0 <= at;
        let own = |part: &Part| {
            let fit = part.fit_at(at);
            let def = shard.definition(&fit.name, self.source.cut(part.shard, at)?.through)?;
            let in_union = |column: &Column| {
                let id = fit.columns.iter().find(|(name, _)| *name == column.name)?.1?;
                last.columns.iter().find(|(_, own)| own.id == id).map(|(id, _)| *id)
            };
            let is_earlier = |other: &Part| other.shard == part.shard && other.fit_at(at).name == fit.name;
            let mut eras = self.recast_eras(&def, in_union);
            for TableEra { era, .. } in &mut eras {
                era.identity = Identity::of(&def, &[], &[]);
                era.union.parts.retain(is_earlier);
            }
            if let Some(column) = def.columns.iter().find(|column| in_union(column).is_none()) {
                return Err(Error::Input(format!(
                    "{} on {} has a column `{}` that the other shards lack\n  try:   --source-name {1}",
                    fit.name,
                    shard.name(),
                    column.name
                )));
            }
            Self { name: fit.name.clone(), def, eras: eras.into(), ..self.clone() }.gathered()
        };
        parts.iter().filter(is_there).map(own).collect()
    }

    /// A shard's table under a union's definition. `id_in_fit` tells which column of the fit each of `def` is.
    pub(crate) fn as_part(
        &self,
        fit: &Fit,
        def: &Arc<TableDef>,
        id_in_fit: impl Fn(ColumnId) -> Option<ColumnId>,
    ) -> Result<Self> {
        if !self.def.columns.iter().map(|column| &column.name).eq(fit.columns.iter().map(|(name, _)| name)) {
            let subject = format!("{} of {} is not known at that point", self.name, self.source.name());
            let cause = "its columns changed where the shard's log does not show it";
            return Err(Unknown::new(subject, cause).with_remedy("a later point").into());
        }
        let own = |column: &Column| Some(self.def.columns[fit.position(id_in_fit(column.id)?)?].id);
        let (eras, mut def, mut unfilled) = (self.recast_eras(def, own).into(), def.clone(), Vec::new());
        if def.columns.iter().any(|column| own(column).is_none()) {
            for column in Arc::make_mut(&mut def).columns.iter_mut().filter(|column| own(column).is_none()) {
                column.fill = absent_value(column);
                unfilled.extend(column.fill.is_none().then_some(column.id));
            }
        }
        Ok(Self { def, eras, unfilled, ..self.clone() })
    }

    /// Its eras for another definition, whose columns `own` finds among its own.
    fn recast_eras(&self, def: &TableDef, own: impl Fn(&Column) -> Option<ColumnId>) -> Vec<TableEra> {
        let recast = |TableEra { era, columns }: &TableEra| {
            let columns =
                def.columns.iter().filter_map(|column| Some((column.id, columns.get(&own(column)?)?.clone())));
            TableEra { era: era.clone(), columns: columns.collect() }
        };
        self.eras.iter().map(recast).collect()
    }

    /// With its parts, if it is a union. It refuses unless they are all exact.
    pub(super) fn gathered(self) -> Result<Self> {
        let members = self.source.is_global().then(|| self.gather().map(Arc::new)).transpose()?;
        Ok(Self { members, ..self })
    }

    /// Itself, or else its parts.
    pub(super) fn stored(&self) -> impl Iterator<Item = &Self> {
        let members = self.members.iter().flat_map(|it| &it.members).map(|member| &member.table);
        self.members.is_none().then_some(self).into_iter().chain(members)
    }

    fn gather(&self) -> Result<Members> {
        let parts = self.eras.iter().flat_map(|era| era.era.union.parts.iter().map(move |part| self.member(era, part)));
        Ok(Members { interval: self.interval.clone(), members: parts.flatten_ok().try_collect()? })
    }

    fn member(&self, TableEra { era, columns }: &TableEra, part: &Part) -> Result<Option<Member>> {
        let (a, b) = self.interval.clone().into_inner();
        let eviction = part.until.map(|(stamp, ordinal)| End { stamp, ordinal, ending: Ending::Dropped });
        let end = eviction.into_iter().chain(era.end).min_by_key(|end| end.stamp);
        let (since, until) = (part.since.0, end.map_or(Stamp::OPEN, |end| end.stamp));
        if since > b || until <= a.max(since) {
            return Ok(None);
        }
        let cut_at = |stamp: Stamp| {
            let cut = self.source.cut(part.shard, stamp)?;
            Ok::<_, Error>(part.last.clone().filter(|last| stamp >= until || cut.through > last.through).unwrap_or(cut))
        };
        let (cut, fit, shard) = (cut_at(b.min(until))?, part.fit_at(b), self.source.shard(part.shard)?);
        let first = if a.max(since) == b { cut.through } else { cut_at(a.max(since))?.through };
        let table = shard.table_in_cut(&fit.name, first, &cut).map_err(|error| shard.blame(error))?;
        let table = table.as_part(fit, &self.def, |id| Some(columns.get(&id)?.id))?;
        let base = if part.since.1 == Ordinal::BASE { Base::Snapshot } else { Base::Empty };
        let stay = Era { base, end, ..Era::new(era.id, since, self.name.clone(), None) };
        Ok(Some(Member { table, part: part.clone(), stay, cut }))
    }

    pub(super) fn plan_union(
        &self,
        members: &Members,
        request: &ScanRequest,
        allows_suspect: bool,
    ) -> Result<ScanPlan> {
        if members.interval != self.interval {
            return self.plan_union(&self.gather()?, request, allows_suspect);
        }
        let (a, b) = self.interval.clone().into_inner();
        let last = &self.eras[self.eras.len() - 1];
        let outputs: Vec<_> = request.columns.iter().map(|column| self.output(*column, last)).try_collect()?;
        let mut plan = ScanPlan { schema: Output::schema(&outputs), units: Vec::new() };
        for Member { table, part, stay, cut } in &members.members {
            let lens = match request.versions {
                Versions::Alive if !stay.spans(b) => continue,
                _ if request.is_of_plain_rows() => table.cut.as_ref().map(|_| Lens::Cut(cut.clone())),
                versions => Some(Lens::Global(Box::new(Stay {
                    global: self.source.clone(),
                    shard: part.shard,
                    since: part.since,
                    last: part.last.clone(),
                    sight: Sight::new(versions, a..=b, stay, self.source.logs()).expired_until(self.source.horizon()),
                    is_partial: stay.from > a || stay.end_stamp() <= b,
                }))),
            };
            let own = table.plan_own(request, &Default::default(), allows_suspect, lens);
            plan.units.extend(own.map_err(|error| table.source.blame(error))?.units);
        }
        Ok(plan)
    }
}
