//! Databases, triggers, views, routines and events. All but the first are merged only where no route changes names.

use std::sync::Arc;

use itertools::Itertools;
use rowback_formats::ddl::{Statement, quote_identifier};
use rowback_formats::{Collation, ObjectChange, ObjectKind, TableDef, TableName};

use super::{Edit, Text};
use crate::catalog::{
    DatabaseFact, DatabaseState, Ending, EraId, ObjectRecord, Objects, Shape, SourceId, SourceRecord,
};
use crate::shards::unions::PENDING;
use crate::{Result, Source, Stamp};

impl Edit<'_> {
    pub(super) fn apply_to_others(
        &mut self,
        shard: SourceId,
        stamp: Stamp,
        text: Text<'_>,
        statement: &Statement,
    ) -> Result<()> {
        let routes = &self.unions.routes;
        match statement {
            Statement::CreateDatabase { name, .. } if routes.leaves_alone(name) => {
                self.create_database(name, self.collation_on(shard, name).as_ref())
            }
            Statement::AlterDatabase { name, collation: Some(collation) }
                if routes.leaves_alone(name)
                    && self.has_database(name)
                    && self.collation_of(name).as_ref() != Some(collation) =>
            {
                self.define_database("ALTER DATABASE", name, Some(collation))
            }
            Statement::CreateTrigger { table, trigger, order, .. } if routes.leaves_alone(&table.database) => {
                let era = self.unions.by_name.get(table).copied();
                let Some(era) = era.filter(|_| self.bearer(&table.database, &trigger.name).is_none()) else {
                    return Ok(());
                };
                let add = |def: &mut TableDef| def.add_trigger(trigger.clone(), order.as_ref());
                self.emit(text, std::slice::from_ref(table)).map(|stamp| self.amend(era, stamp, add))
            }
            Statement::DropTrigger { database, name } => {
                let Some(era) = self.bearer(database, name) else { return Ok(()) };
                let remove = |def: &mut TableDef| def.triggers.retain(|trigger| trigger.name != *name);
                self.emit(text, &[]).map(|stamp| self.amend(era, stamp, remove))
            }
            Statement::Objects(_) => self.change_objects(shard, stamp, text),
            _ => Ok(()),
        }
    }

    /// A shard that joins later brings no views or routines, as its statements for them are past.
    pub(super) fn take_databases_and_objects(&mut self, shard: &Source, at: Stamp) -> Result<()> {
        for database in shard.databases(at)? {
            if self.unions.routes.leaves_alone(&database.name) {
                self.create_database(&database.name, database.collation.as_ref())?;
            }
        }
        let objects = if self.log.is_none() { shard.objects(at)? } else { Vec::new() };
        let known = objects.into_iter().filter(|(_, name, _)| self.unions.routes.leaves_alone(&name.database));
        let changes = known
            .filter_map(|(.., object)| Some(ObjectChange::Create { object: object.ok()?.into(), if_not_exists: true }));
        let changes = changes.collect_vec();
        if !changes.is_empty() {
            self.unions.objects.push(ObjectRecord { stamp: PENDING, is_base: true, changes });
        }
        Ok(())
    }

    /// A statement counts if the union has what it names just as the shard had it, and so has not seen it yet.
    fn change_objects(&mut self, shard: SourceId, stamp: Stamp, text: Text<'_>) -> Result<()> {
        let records = self.unions.archive.index().objects(shard)?;
        let own = Objects::at(stamp.previous(), &records, &self.unions.shards[&shard].record);
        let merged = Objects::at(Stamp::OPEN, &self.unions.objects, &self.unions.source);
        let changes = records
            .iter()
            .filter(|it| it.stamp == stamp && !it.is_base)
            .flat_map(|it| it.changes.clone())
            .collect_vec();
        let is_news = |change: &ObjectChange| {
            let (kind, name) = match change {
                ObjectChange::Create { object, .. } | ObjectChange::Amend { clauses: object } => {
                    (object.kind, &object.name)
                }
                ObjectChange::Rename { kind, from: name, .. } | ObjectChange::Drop { kind, name } => (*kind, name),
                ObjectChange::Clear { .. } => return false,
            };
            let [was, is] = [&own, &merged].map(|objects| objects.get(kind, name).map(|(object, _)| object.body()));
            let is_creation = matches!(change, ObjectChange::Create { .. });
            self.unions.routes.leaves_alone(&name.database)
                && self.has_database(&name.database)
                && was == is
                && (is.is_some() || is_creation)
        };
        if !changes.is_empty() && changes.iter().all(is_news) {
            let stamp = self.emit(text, &[])?;
            self.unions.objects.push(ObjectRecord { stamp, is_base: false, changes });
        }
        Ok(())
    }

    /// The union that has a trigger.
    fn bearer(&self, database: &str, trigger: &str) -> Option<EraId> {
        let has_it = |era: &EraId| {
            self.unions.shape(*era).is_some_and(|(_, def)| def.triggers.iter().any(|it| it.name == trigger))
        };
        self.unions.by_name.iter().filter(|(name, _)| name.database == database).map(|(_, era)| *era).find(has_it)
    }

    pub(super) fn amend(&mut self, era: EraId, stamp: Stamp, change: impl FnOnce(&mut TableDef)) {
        let mut shape = Shape { from: stamp, ..self.unions.era(era).last_shape().clone() };
        if let Some(def) = &mut shape.def {
            change(Arc::make_mut(def));
        }
        self.unions.era_mut(era).reshape(shape);
    }

    pub(super) fn has_database(&self, name: &str) -> bool {
        state(&self.unions.source, name, Stamp::OPEN).is_some()
    }

    pub(super) fn collation_of(&self, database: &str) -> Option<Collation> {
        state(&self.unions.source, database, Stamp::OPEN).flatten()
    }

    pub(super) fn collation_on(&self, shard: SourceId, database: &str) -> Option<Collation> {
        let tables = self.unions.shards.get(&shard)?;
        state(&tables.record, database, tables.cut.through).flatten()
    }

    pub(super) fn create_database(&mut self, name: &str, collation: Option<&Collation>) -> Result<()> {
        if self.has_database(name) {
            Ok(())
        } else {
            self.define_database("CREATE DATABASE IF NOT EXISTS", name, collation)
        }
    }

    fn define_database(&mut self, verb: &str, name: &str, collation: Option<&Collation>) -> Result<()> {
        let clause = collation.map(|it| format!(" CHARACTER SET {} COLLATE {it}", it.charset())).unwrap_or_default();
        let stamp = self.emit_own(&format!("{verb} {}{clause}", quote_identifier(name)), name, &[])?;
        let state = DatabaseState::Present { collation: collation.cloned(), complete: true };
        self.unions.source.note_database(DatabaseFact { stamp, name: name.into(), state });
        Ok(())
    }

    /// If no other shard has it, and its unions are all among the `dropped`, which it takes with it.
    pub(super) fn drop_database(&mut self, shard: SourceId, name: &str, dropped: &mut Vec<EraId>) -> Result<()> {
        let mut others = self.unions.shards.iter().filter(|(id, _)| **id != shard);
        let is_left = others.any(|(_, it)| state(&it.record, name, it.cut.through).is_some());
        let own = self.unions.by_name.iter().filter(|(table, _)| table.database == name).sorted();
        let (mut names, eras): (Vec<_>, Vec<_>) = own.map(|(table, era)| (table.clone(), *era)).unzip();
        if is_left || !self.has_database(name) || !eras.iter().all(|era| dropped.contains(era)) {
            return Ok(());
        }
        names.extend(names.is_empty().then(|| TableName::new(name, "")));
        let stamp = self.emit_own(&format!("DROP DATABASE {}", quote_identifier(name)), name, &names)?;
        dropped.retain(|era| !eras.contains(era));
        for era in eras {
            self.end(era, stamp, Ending::Dropped);
        }
        let changes = ObjectKind::ALL.map(|kind| ObjectChange::Clear { kind, database: name.into() }).into();
        self.unions.objects.push(ObjectRecord { stamp, is_base: false, changes });
        self.unions.source.note_database(DatabaseFact { stamp, name: name.into(), state: DatabaseState::Dropped });
        Ok(())
    }
}

/// `Some` if a source has the database, with its collation if that is known.
fn state(source: &SourceRecord, database: &str, at: Stamp) -> Option<Option<Collation>> {
    match &source.database(database, at)?.state {
        DatabaseState::Present { collation, .. } => Some(collation.clone()),
        DatabaseState::Dropped => None,
    }
}
