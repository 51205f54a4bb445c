//! Parts that are dropped, truncated or renamed.
//!
//! Such a part stays in its union as it was, for a short while, so that one statement can stand for all shards. If the
//! others do not follow, it leaves row by row.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use rowback_formats::TableName;
use rowback_formats::ddl::quote_table;
use rowback_formats::temporal::MICROS_PER_SECOND;

use super::Edit;
use crate::catalog::{Cut, Departure, Ending, Era, EraId, Leaving, Level, Shape, SourceId, Union};
use crate::shards::unions::{PartId, Unions, parts_of};
use crate::{Result, Stamp, WORK_TABLE_PREFIX};

/// How long a part waits for the others, by the log's time, after the last of them has done as it did.
const PATIENCE_MICROS: i64 = 5 * MICROS_PER_SECOND;

impl Unions {
    /// The parts that have waited in vain by this time.
    pub(in crate::shards) fn overdue(&self, time_micros: i64) -> Vec<PartId> {
        let since = |id: &PartId| self.part(*id).leaving.map_or(i64::MIN, |leaving| leaving.since_micros);
        let is_overdue =
            |ids: &Vec<PartId>| ids.iter().all(|id| since(id) < time_micros.saturating_sub(PATIENCE_MICROS));
        let by_era = self.leaving.iter().copied().chunk_by(|(era, _)| *era);
        by_era.into_iter().map(|(_, ids)| ids.collect()).filter(is_overdue).flatten().collect()
    }

    /// The parts that are gone on a shard and still in their unions, each with how, and with its name there.
    pub(in crate::shards) fn frozen_on(
        &self,
        shard: SourceId,
    ) -> impl Iterator<Item = (PartId, Departure, &TableName)> {
        let parts = self
            .leaving
            .iter()
            .map(|id| (*id, self.part(*id)))
            .filter(move |(_, it)| it.shard == shard && it.last.is_some());
        parts.filter_map(|(id, part)| Some((id, part.leaving?.how, &part.fit().name)))
    }
}

impl Edit<'_> {
    pub(super) fn freeze(&mut self, id: PartId, how: Departure, last: Cut) {
        self.unions.part_mut(id).last = Some(last);
        self.set_leaving(id, Some(how));
    }

    /// A part is leaving for as long as its name is routed elsewhere.
    pub(super) fn note_name(&mut self, id: PartId) {
        let is_astray = self.wanted_name(id) != self.unions.era(id.0).last_shape().name;
        if is_astray != self.unions.part(id).leaving.is_some() || is_astray != self.unions.leaving.contains(&id) {
            self.set_leaving(id, is_astray.then_some(Departure::Renamed));
        }
    }

    fn set_leaving(&mut self, id: PartId, how: Option<Departure>) {
        self.unions.part_mut(id).leaving = how.map(|how| Leaving { how, since_micros: self.time_micros });
        match how {
            Some(_) => self.unions.leaving.insert(id),
            None => self.unions.leaving.remove(&id),
        };
    }

    fn wanted_name(&self, id: PartId) -> TableName {
        self.unions.routes.apply(&self.unions.part(id).fit().name)
    }

    /// Takes parts out row by row, and puts in their tables as they are now.
    pub(in crate::shards) fn thaw(&mut self, ids: &[PartId]) -> Result<()> {
        let mut returning = Vec::new();
        for id in ids {
            let part = self.unions.part(*id);
            let is_there = part.leaving.is_some_and(|leaving| leaving.how != Departure::Dropped);
            returning.extend(is_there.then(|| (part.shard, part.fit().name.clone())));
            self.evict(*id, self.unions.shards.get(&part.shard).map(|shard| shard.cut.clone()).unwrap_or_default());
        }
        returning.iter().try_for_each(|(shard, name)| self.admit(*shard, name))?;
        let is_empty =
            |era: &EraId| self.unions.era(*era).end.is_none() && parts_of(self.unions.era(*era)).next().is_none();
        self.drop_tables(&ids.iter().map(|(era, _)| *era).unique().filter(is_empty).collect_vec())
    }

    /// Takes all of a shard's rows out of the unions.
    pub(in crate::shards) fn remove(&mut self, shard: SourceId) -> Result<()> {
        let tables = &self.unions.shards[&shard];
        let (cut, listed) = (tables.cut.clone(), tables.parts.values().copied());
        let ids = listed.chain(self.unions.frozen_on(shard).map(|(id, ..)| id)).sorted().collect_vec();
        for id in &ids {
            self.unlist(*id);
            self.freeze(*id, Departure::Dropped, self.unions.part(*id).last.clone().unwrap_or_else(|| cut.clone()));
        }
        self.depart_together(None)?;
        self.thaw(&ids.into_iter().filter(|id| self.unions.leaving.contains(id)).collect_vec())
    }

    /// Does to each union what all of its parts have done. A shard may have just dropped a database.
    pub(super) fn depart_together(&mut self, dropped_database: Option<(SourceId, &str)>) -> Result<()> {
        let (mut dropped, mut renamed) = (Vec::new(), BTreeMap::new());
        for era in self.unions.leaving.iter().map(|(era, _)| *era).dedup().collect_vec() {
            let parts = parts_of(self.unions.era(era)).map(|(id, _)| id).collect_vec();
            match parts.iter().map(|id| self.unions.part(*id).leaving.map(|leaving| leaving.how)).all_equal_value() {
                Ok(Some(Departure::Dropped)) => dropped.push(era),
                Ok(Some(Departure::Truncated)) => self.truncate(era)?,
                Ok(Some(Departure::Renamed)) => {
                    renamed.extend(
                        parts.iter().map(|id| self.wanted_name(*id)).all_equal_value().ok().map(|to| (to, era)),
                    );
                }
                _ => {}
            }
        }
        if let Some((shard, name)) = dropped_database {
            self.drop_database(shard, name, &mut dropped)?;
        }
        self.drop_tables(&dropped)?;
        self.rename(renamed)?;
        let is_held = |name: TableName| {
            let holder = self.unions.by_name.get(&name);
            holder.is_some_and(|holder| !self.unions.leaving.iter().any(|(era, _)| era == holder))
        };
        // There is no waiting for a name whose union stays.
        let is_in_vain = |id: &PartId| self.unions.part(*id).last.is_none() && is_held(self.wanted_name(*id));
        self.thaw(&self.unions.leaving.iter().copied().filter(is_in_vain).collect_vec())
    }

    fn drop_tables(&mut self, eras: &[EraId]) -> Result<()> {
        let names = eras.iter().map(|era| self.unions.era(*era).last_shape().name.clone()).collect_vec();
        let Some(first) = names.first() else { return Ok(()) };
        // One with no known definition was never created.
        let condition = if eras.iter().all(|era| self.unions.shape(*era).is_some()) { "" } else { "IF EXISTS " };
        let sql = format!("DROP TABLE {condition}{}", names.iter().map(quote_table).join(", "));
        let stamp = self.emit_own(&sql, &first.database, &names)?;
        for era in eras {
            self.end(*era, stamp, Ending::Dropped);
        }
        Ok(())
    }

    fn truncate(&mut self, id: EraId) -> Result<()> {
        let old = self.unions.era(id);
        let (Shape { name, def, .. }, table, last) =
            (old.last_shape().clone(), old.table, old.union.levels.last().copied());
        let stamp = self.emit_own(
            &format!("TRUNCATE TABLE {}", quote_table(&name)),
            &name.database,
            std::slice::from_ref(&name),
        )?;
        let parts = self.end(id, stamp, Ending::Truncated);
        let union =
            Union { parts: Vec::new(), levels: last.map(|level| Level { stamp, ..level }).into_iter().collect() };
        self.unions.add_era(|id| Era { table, union, ..Era::new(id, stamp, name, def) });
        parts.iter().try_for_each(|(shard, name)| self.admit(*shard, name))
    }

    /// `wanted` has the unions by their new names. Those wait whose names are taken by others that stay.
    fn rename(&mut self, mut wanted: BTreeMap<TableName, EraId>) -> Result<()> {
        let is_blocked = |to: &TableName, wanted: &BTreeMap<_, EraId>| {
            self.unions.by_name.get(to).is_some_and(|holder| !wanted.values().contains(holder))
        };
        while let Some(to) = wanted.keys().find(|to| is_blocked(to, &wanted)).cloned() {
            wanted.remove(&to);
        }
        let old_name = |era: &EraId| self.unions.era(*era).last_shape().name.clone();
        let moves = wanted.iter().map(|(to, era)| (*era, old_name(era), to.clone())).collect_vec();
        let Some((_, first, _)) = moves.first() else { return Ok(()) };
        for (era, _, to) in &moves {
            let part =
                parts_of(self.unions.era(*era)).next().map(|(_, part)| (part.shard, part.fit().name.database.clone()));
            self.create_database(&to.database, part.and_then(|(shard, own)| self.collation_on(shard, &own)).as_ref())?;
        }
        let pairs = in_turn(moves.iter().map(|(_, from, to)| (from.clone(), to.clone())).collect());
        let sql = format!(
            "RENAME TABLE {}",
            pairs.iter().map(|(from, to)| format!("{} TO {}", quote_table(from), quote_table(to))).join(", ")
        );
        let stamp =
            self.emit_own(&sql, &first.database, &moves.iter().map(|(_, from, _)| from.clone()).collect_vec())?;
        pairs.iter().for_each(|(from, to)| self.rename_one(from, to, stamp));
        let ids = moves.iter().flat_map(|(era, ..)| parts_of(self.unions.era(*era))).map(|(id, _)| id).collect_vec();
        ids.into_iter().for_each(|id| self.note_name(id));
        Ok(())
    }

    fn rename_one(&mut self, from: &TableName, to: &TableName, stamp: Stamp) {
        let Some(id) = self.unions.by_name.remove(from) else { return };
        self.unions.by_name.insert(to.clone(), id);
        let def = self.unions.shape(id).map(|(_, def)| Arc::new(def.renamed(from, to)));
        self.unions.era_mut(id).reshape(Shape { from: stamp, name: to.clone(), def });
        let refers = |id: &&EraId| {
            self.unions.shape(**id).is_some_and(|(_, def)| def.foreign_keys.iter().any(|key| key.parent == *from))
        };
        for child in self.unions.by_name.values().filter(refers).copied().collect_vec() {
            self.amend(child, stamp, |def| {
                def.foreign_keys.iter_mut().filter(|key| key.parent == *from).for_each(|key| key.parent = to.clone())
            });
        }
    }
}

/// The same renames in an order in which each new name is free, by way of another name where they go round.
fn in_turn(mut pairs: Vec<(TableName, TableName)>) -> Vec<(TableName, TableName)> {
    let mut ordered = Vec::new();
    while !pairs.is_empty() {
        match pairs.iter().position(|(_, to)| !pairs.iter().any(|(from, _)| from == to)) {
            Some(free) => ordered.push(pairs.remove(free)),
            None => {
                let aside = TableName::new(&pairs[0].0.database, format!("{WORK_TABLE_PREFIX}aside"));
                ordered.push((std::mem::replace(&mut pairs[0].0, aside.clone()), aside));
            }
        }
    }
    ordered
}
