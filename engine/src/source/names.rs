//! What the names of tables and databases mean at a stamp.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;
use rowback_formats::{TableDef, TableName};

use super::{Database, Point, Source};
use crate::catalog::{Base, Cause, DatabaseState, Era};
use crate::{Error, Result, Stamp, TableFilter, Unknown};

impl Source {
    /// In order. It includes the tables that were there, or may have been, whose rows are not known.
    pub fn table_names(&self, at: Stamp) -> Result<Vec<TableName>> {
        let eras = self.index().eras(self.record().id)?;
        let bearers =
            eras.iter().flat_map(|era| era.shapes.iter().map(move |shape| (&shape.name, era))).into_group_map();
        let is_replaced = |era: &Era| self.is_replaced(era, bearers[&era.shape_at(at).name].iter().copied(), at);
        let present = eras.iter().filter(|era| self.may_exist(era, at) && !is_replaced(era));
        let gone = self.pinned_cut_at(at).into_iter().flat_map(|pinned| pinned.gone.keys());
        Ok(present
            .map(|era| &era.shape_at(at).name)
            .chain(gone)
            .cloned()
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect())
    }

    /// In order.
    pub fn databases(&self, at: Stamp) -> Result<Vec<Database>> {
        let mut collations = BTreeMap::new();
        for fact in self.record().databases.iter().take_while(|fact| fact.stamp <= at) {
            match &fact.state {
                DatabaseState::Present { collation, .. } => {
                    let known: &mut Option<_> = collations.entry(fact.name.clone()).or_default();
                    *known = collation.clone().or(known.take());
                }
                DatabaseState::Dropped => drop(collations.remove(&fact.name)),
            }
        }
        for name in self.table_names(at)? {
            collations.entry(name.database).or_default();
        }
        Ok(collations.into_iter().map(|(name, collation)| Database { name, collation }).collect())
    }

    /// Of the tables that `filter` picks, the last to be dropped at or before a stamp, and when.
    pub fn last_dropped(&self, filter: &TableFilter, at: Stamp) -> Result<Option<(TableName, Point)>> {
        let eras = self.index().eras(self.record().id)?;
        let is_dropped = |era: &&Era| era.dropped_at().is_some_and(|stamp| stamp <= at);
        let dropped = eras.iter().filter(is_dropped).filter(|era| filter.matches(&era.last_shape().name));
        let last = dropped.max_by_key(|era| era.end_stamp());
        last.map(|era| Ok((era.last_shape().name.clone(), self.describe(era.end_stamp())?))).transpose()
    }

    /// A definition can be known where the rows are not.
    pub fn definition(&self, name: &TableName, at: Stamp) -> Result<Arc<TableDef>> {
        let name = &self.stored_table_name(name);
        let (era, named) = self.era_at(name, at)?;
        let def = era.shape_at(at).def.clone().filter(|_| (era.exact_from..=self.logs().reach(era.from)).contains(&at));
        def.ok_or_else(|| self.refusal(name, at, &era, &named))
    }

    /// Those of all tables that have one there.
    pub fn definitions(&self, at: Stamp) -> Result<Vec<(TableName, Arc<TableDef>)>> {
        let eras = self.index().all_eras(self.record().id)?;
        let known =
            eras.iter().filter(|era| era.spans(at) && (era.exact_from..=self.logs().reach(era.from)).contains(&at));
        let shapes = known.map(|era| era.shape_at(at)).unique_by(|shape| &shape.name);
        Ok(shapes.filter_map(|shape| Some((shape.name.clone(), shape.def.clone()?))).collect())
    }

    /// Those of which it has the definition at `at`, and was told to keep no rows.
    pub fn tables_left_out(&self, at: Stamp) -> Result<Vec<TableName>> {
        let eras = self.index().all_eras(self.record().id)?;
        let names = eras.iter().filter(|era| era.spans(at)).map(|era| (era.is_left_out(), &era.shape_at(at).name));
        Ok(names.filter(|(is_left_out, name)| *is_left_out || self.excludes(name)).map(|it| it.1.clone()).collect())
    }

    /// Every name and definition that a table has ever had.
    pub fn past_definitions(&self) -> Result<Vec<(TableName, Option<Arc<TableDef>>)>> {
        let eras = self.index().all_eras(self.record().id)?;
        Ok(eras.iter().flat_map(|era| &era.shapes).map(|shape| (shape.name.clone(), shape.def.clone())).collect())
    }

    /// Whether it keeps all of a table out.
    pub fn excludes(&self, name: &TableName) -> bool {
        self.record().exclusions.has_table(name)
    }

    /// Whether it keeps out any table or column, and so any SQL text that could show them.
    pub fn has_exclusions(&self) -> bool {
        !self.record().exclusions.is_empty()
    }

    /// Whether the server is known to have `lower_case_table_names`. Tables are found in any case then.
    pub fn folds_names(&self) -> bool {
        self.record().folds_names()
    }

    /// A table's or a database's name as the archive has it: in lower case, if the server folds names.
    pub fn stored_name(&self, name: &str) -> String {
        self.record().stored_name(name)
    }

    /// The same for both parts of a name.
    pub fn stored_table_name(&self, name: &TableName) -> TableName {
        self.record().stored_table_name(name)
    }

    /// The era that best answers for `name` at a stamp, exact or not, and all eras that ever bore the name.
    pub(super) fn era_at(&self, name: &TableName, at: Stamp) -> Result<(Era, Vec<Era>)> {
        let named = self.index().eras_named(self.record().id, name)?;
        let candidates =
            named.iter().filter(|era| era.shape_at(at).name == *name && (era.spans(at) || self.may_exist(era, at)));
        let candidates = candidates.filter(|era| !self.is_replaced(era, &named, at));
        let best = candidates.max_by_key(|era| {
            let (is_exact, nearness) = (era.is_exact_at(at, self.logs()), std::cmp::Reverse(era.from.0.abs_diff(at.0)));
            (is_exact, is_exact && era.base != Base::Touched, era.spans(at), nearness)
        });
        match best {
            Some(era) => Ok((era.clone(), named)),
            None => Err(self.absence(name, at, &named)?),
        }
    }

    /// Whether the log breaks off after an era, and one of the `others` has borne its name since, by `at`.
    fn is_replaced<'e>(&self, era: &Era, others: impl IntoIterator<Item = &'e Era>, at: Stamp) -> bool {
        let (name, reach) = (&era.shape_at(at).name, self.logs().reach(era.from).max(era.exact_from));
        let mut shapes = others.into_iter().filter(|other| other.from > reach).flat_map(|other| &other.shapes);
        shapes.any(|shape| shape.name == *name && shape.from <= at)
    }

    /// Past a break in the log a table is taken to be there still, and before its first snapshot to be there
    /// already, unless a snapshot of its whole database shows otherwise.
    fn may_exist(&self, era: &Era, at: Stamp) -> bool {
        let database = &era.shape_at(at).name.database;
        let is_listed_after = |stamp: Stamp| {
            let mut marks = self.record().marks.iter();
            marks.any(|mark| stamp < mark.stamp && mark.stamp <= at && mark.whole_databases.contains(database))
        };
        if era.spans(at) {
            return !is_listed_after(self.logs().reach(era.from).max(era.exact_from));
        }
        let was_made_later = || self.record().databases.iter().any(|fact| fact.name == *database && fact.stamp <= at);
        at < era.from
            && era.base == Base::Snapshot
            && era.table.0 == era.id.0
            && !is_listed_after(Stamp::ZERO)
            && !was_made_later()
    }

    /// Why no era answers for `name`: there was no such table, or the archive has never had it.
    fn absence(&self, name: &TableName, at: Stamp, named: &[Era]) -> Result<Error> {
        if self.is_view(name, at)? {
            return Ok(Error::Input(format!(
                "{name} is a view, which has no rows or history of its own: rowback sql can query it"
            )));
        }
        if ["information_schema", "performance_schema"].contains(&name.database.to_lowercase().as_str()) {
            return Ok(Error::Input(format!(
                "{name} is not supported, as the server computes it and logs none of it: \
                 SHOW TABLES, SHOW COLUMNS and SHOW CREATE TABLE describe the archive's tables"
            )));
        }
        let record = self.record();
        if record.exclusions.has_table(name) {
            let unknown = Unknown::new(format!("{name} is not known"), Cause::Excluded.to_string());
            return Ok(unknown.with_known(self.exact_intervals(name, named)).into());
        }
        let joins = |from: Stamp, to: Stamp| self.logs().reach(from) >= to;
        // The stamps at which an era took the name or gave it up, and how.
        let mut turns = Vec::new();
        for era in named {
            let arrival = (era.base != Base::Snapshot && era.shapes[0].name == *name)
                .then(|| (era.from, "it was created".to_owned()));
            let renames = era.renames().filter(|(_, from, to)| *from == name || *to == name);
            let renames = renames.map(|(stamp, from, to)| (stamp, format!("{from} was renamed to {to}")));
            let drop = era.dropped_as(name).map(|stamp| (stamp, "it was dropped".to_owned()));
            turns.extend(arrival.into_iter().chain(renames).chain(drop));
        }
        let before = turns.iter().filter(|(stamp, _)| *stamp <= at && joins(*stamp, at)).max();
        let turn = before.or_else(|| turns.iter().filter(|(stamp, _)| at < *stamp && joins(at, *stamp)).min());
        let is_listed = record
            .marks
            .iter()
            .any(|mark| mark.stamp <= at && joins(mark.stamp, at) && mark.whole_databases.contains(&name.database))
            || record.databases.iter().any(|fact| {
                fact.state.is_complete() && fact.name == name.database && fact.stamp <= at && joins(fact.stamp, at)
            });
        let point = self.describe(at)?.to_string();
        // A later turn proves nothing: until just before it, a table that the archive never had may have borne the name.
        if before.is_some() || is_listed {
            let hint =
                turn.map(|(stamp, how)| self.describe(*stamp).map(|point| format!("{how} at {point}"))).transpose()?;
            return Ok(Error::NoSuchTable { table: name.clone(), point, hint });
        }
        let cause = "no dump or snapshot of such a table, and no CREATE TABLE, is joined to that point by the log";
        Ok(Unknown::new(format!("{name} is not known at {point}"), cause)
            .with_known(self.exact_intervals(name, named))
            .with_remedy("rowback ingest with a dump from before that point, and the logs since")
            .into())
    }
}
