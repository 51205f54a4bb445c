//! A shard's table entering a union, and leaving it.

use std::sync::Arc;

use itertools::Itertools;
use rowback_formats::binlog::RowsKind;
use rowback_formats::{TableDef, TableName};

use super::Edit;
use crate::catalog::{Base, Cause, Cut, End, Ending, Era, EraId, Fit, Halt, Level, Part, SourceId};
use crate::shards::definitions::{for_union, name_apart, signature};
use crate::shards::moves::Move;
use crate::shards::unions::{PENDING, PartId, parts_of};
use crate::{Ordinal, Result, Stamp};

impl Edit<'_> {
    /// With the rows that it has in its shard's cut, if the shard has it there.
    pub(super) fn admit(&mut self, shard: SourceId, own_name: &TableName) -> Result<()> {
        let at = self.unions.shards[&shard].cut.through;
        let Some(own) = self.unions.own_era(shard, own_name, at)? else { return Ok(()) };
        let replaced =
            self.unions.frozen_on(shard).filter(|(.., name)| *name == own_name).map(|(id, ..)| id).collect_vec();
        replaced.into_iter().for_each(|id| self.evict(id, Cut::at(at)));
        let name = self.unions.routes.apply(own_name);
        let def = own.shape_at(at).def.as_ref().map(|def| for_union(def, own_name, &name, &self.unions.routes));
        let era = match self.unions.by_name.get(&name) {
            Some(era) if def.is_none() || self.unions.shape(*era).is_some() => *era,
            unknown => self.create(shard, own_name, unknown.copied(), def.as_ref())?,
        };
        let fits = vec![Fit { from: PENDING, name: own_name.clone(), columns: Vec::new() }];
        let (until, last, leaving, level, signature) = Default::default();
        let mut part = Part { shard, since: (PENDING, Ordinal::BASE), until, last, leaving, level, signature, fits };
        match &def {
            Some(def) => self.place(era, &mut part, def, vec![None; def.columns.len()], None).map(drop)?,
            None => self.lose_era(shard, &own, at),
        }
        self.enter(era, part);
        Ok(())
    }

    /// Adds a part, and inserts its rows.
    pub(super) fn enter(&mut self, era: EraId, part: Part) -> PartId {
        let (cut, is_known) = (self.unions.shards[&part.shard].cut.clone(), !part.fit().columns.is_empty());
        let parts = &mut self.unions.era_mut(era).union.parts;
        let id = (era, parts.len());
        parts.push(part);
        self.list(id);
        let ordinal = if is_known { self.push_move(id, RowsKind::Insert, cut, None) } else { Ordinal::BASE };
        self.unions.part_mut(id).since = (PENDING, ordinal);
        id
    }

    /// Deletes the rows that a part had in the cut `last`, unless it is frozen at an earlier one.
    pub(super) fn evict(&mut self, id: PartId, last: Cut) {
        self.unlist(id);
        self.unions.leaving.remove(&id);
        let last = self.unions.part(id).last.clone().unwrap_or(last);
        let is_known = !self.unions.part(id).fit().columns.is_empty();
        let ordinal = if is_known { self.push_move(id, RowsKind::Delete, last.clone(), None) } else { Ordinal::BASE };
        let part = self.unions.part_mut(id);
        (part.until, part.last, part.leaving) = (Some((PENDING, ordinal)), Some(last), None);
    }

    /// Its shard's rows go to it from now on.
    pub(super) fn list(&mut self, id: PartId) {
        let (shard, name) = (self.unions.part(id).shard, self.unions.part(id).fit().name.clone());
        if let Some(tables) = self.unions.shards.get_mut(&shard) {
            tables.parts.insert(name, id);
        }
    }

    pub(super) fn unlist(&mut self, id: PartId) {
        let (shard, name) = (self.unions.part(id).shard, self.unions.part(id).fit().name.clone());
        if let Some(tables) = self.unions.shards.get_mut(&shard).filter(|it| it.parts.get(&name) == Some(&id)) {
            tables.parts.remove(&name);
        }
    }

    pub(super) fn push_move(&mut self, id: PartId, kind: RowsKind, cut: Cut, changed_since: Option<Stamp>) -> Ordinal {
        if self.log.is_none() {
            return Ordinal::BASE;
        }
        self.after.statements += u32::from(changed_since.is_none());
        let (part, number) = (self.unions.part(id), self.after.statements);
        self.after.moves.push(Move {
            era: id.0,
            shard: part.shard,
            fit: part.fit().clone(),
            kind,
            cut,
            changed_since,
            number,
        });
        Ordinal::first_of(number)
    }

    /// `unknown` is the union that has had the name with no definition.
    fn create(
        &mut self,
        shard: SourceId,
        own: &TableName,
        unknown: Option<EraId>,
        def: Option<&TableDef>,
    ) -> Result<EraId> {
        let (name, flavor) = (self.unions.routes.apply(own), self.unions.source.flavor);
        let collation = self.collation_on(shard, &own.database);
        self.create_database(&name.database, collation.as_ref())?;
        let mut def = def.cloned();
        if let Some(def) = &mut def {
            self.name_apart(def, &name);
        }
        let create = |def: &TableDef| {
            self.emit_own(&def.create_statement(&name, flavor), &name.database, std::slice::from_ref(&name))
        };
        let stamp = def.as_ref().map_or(Ok(PENDING), create)?;
        if let Some(def) = &mut def {
            def.columns.iter_mut().for_each(|column| column.fill = None);
            // The statement has created none.
            def.triggers.retain(|_| self.log.is_none());
        }
        let levels = def.iter().map(|def| Level { signature: signature(def, flavor), stamp }).collect();
        let halt = def.is_none().then(|| Halt { stamp, cause: Cause::Ddl(format!("{own} has no known definition")) });
        let base = if self.log.is_some() { Base::Empty } else { Base::Snapshot };
        let others = unknown.map(|era| self.end(era, stamp, Ending::Superseded)).unwrap_or_default();
        let era = self.unions.add_era(|id| Era { base, halt, ..Era::new(id, stamp, name, def.map(Arc::new)) });
        self.unions.era_mut(era).union.levels = levels;
        others
            .iter()
            .filter(|other| **other != (shard, own.clone()))
            .try_for_each(|(shard, name)| self.admit(*shard, name))?;
        Ok(era)
    }

    pub(super) fn name_apart(&self, def: &mut TableDef, name: &TableName) {
        let others = self.unions.by_name.iter().filter(|(other, _)| other.database == name.database && *other != name);
        name_apart(def, &name.table, others.filter_map(|(_, era)| Some(&**self.unions.shape(*era)?.1)));
    }

    /// Says which of the shards' tables were its parts.
    pub(super) fn end(&mut self, era: EraId, stamp: Stamp, ending: Ending) -> Vec<(SourceId, TableName)> {
        let ids = parts_of(self.unions.era(era)).map(|(id, _)| id).collect_vec();
        let leave = |id: PartId| {
            self.unlist(id);
            self.unions.leaving.remove(&id);
            let part = self.unions.part_mut(id);
            part.leaving = None;
            (part.shard, part.fit().name.clone())
        };
        let parts = ids.into_iter().map(leave).collect();
        let ordinal = if ending.loses_rows() { Ordinal::first_of(1) } else { Ordinal::BASE };
        self.unions.era_mut(era).end = Some(End { stamp, ordinal, ending });
        let name = self.unions.era(era).last_shape().name.clone();
        self.unions.by_name.remove(&name);
        parts
    }
}
