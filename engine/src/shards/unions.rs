//! The tables of the global source as the merger has them: which there are, and where each shard's table goes.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use foldhash::fast::RandomState;
use rowback_formats::{TableDef, TableName};

use super::copy::{Copier, Destination};
use super::routes::Routes;
use crate::catalog::{Base, Cut, Era, EraId, ObjectRecord, Part, Record, SourceId, SourceRecord};
use crate::{Archive, Error, Result, Stamp};

/// Stands for the stamp of the transaction that is about to be written.
pub(super) const PENDING: Stamp = Stamp(Stamp::OPEN.0 - 1);

/// A part, by its era and its place there.
pub(super) type PartId = (EraId, usize);

pub(super) struct Unions {
    pub archive: Archive,
    pub source: SourceRecord,
    pub routes: Routes,
    /// Stored and new alike, in order.
    pub objects: Vec<ObjectRecord>,
    /// Those that go on, or have ended since the last entry.
    eras: BTreeMap<EraId, Era>,
    pub by_name: HashMap<TableName, EraId>,
    pub shards: BTreeMap<SourceId, ShardTables>,
    /// The parts that wait for others to do as they did.
    pub leaving: BTreeSet<PartId>,
    /// The eras that differ from the stored ones, and those of them that may have a [`PENDING`] stamp.
    changed: BTreeSet<EraId>,
    unsettled: BTreeSet<EraId>,
    /// As of the last entry: the source's record, and how many of `objects` there were.
    stored_source: SourceRecord,
    stored_objects: usize,
}

pub(super) struct ShardTables {
    pub record: SourceRecord,
    /// As of the last edit.
    pub cut: Cut,
    /// Those that are there on the shard.
    pub parts: HashMap<TableName, PartId>,
    copiers: HashMap<TableName, Option<Copier>, RandomState>,
}

impl Unions {
    pub(super) fn load(archive: &Archive, source: SourceRecord, routes: &[String]) -> Result<Self> {
        let eras = archive.index().eras(source.id)?.into_iter().filter(|era| era.end.is_none());
        let eras: BTreeMap<_, _> = eras.map(|era| (era.id, era)).collect();
        let objects = archive.index().objects(source.id)?;
        let leaving = eras.values().flat_map(parts_of).filter(|(_, part)| part.leaving.is_some()).map(|(id, _)| id);
        Ok(Self {
            archive: archive.clone(),
            routes: Routes::parse(routes, source.folds_names())?,
            by_name: eras.values().map(|era| (era.last_shape().name.clone(), era.id)).collect(),
            shards: BTreeMap::new(),
            leaving: leaving.collect(),
            changed: BTreeSet::new(),
            unsettled: BTreeSet::new(),
            stored_source: source.clone(),
            stored_objects: objects.len(),
            source,
            objects,
            eras,
        })
    }

    /// Notes where a shard stands. No rows may be copied before that.
    pub(super) fn meet(&mut self, record: &SourceRecord, cut: &Cut) {
        let shard = self.shards.entry(record.id).or_insert_with(|| {
            let parts =
                self.eras.values().flat_map(parts_of).filter(|(_, it)| it.shard == record.id && it.last.is_none());
            let parts = parts.map(|(id, part)| (part.fit().name.clone(), id)).collect();
            ShardTables { record: record.clone(), cut: cut.clone(), parts, copiers: HashMap::default() }
        });
        shard.cut.clone_from(cut);
        if shard.record != *record {
            shard.record.clone_from(record);
        }
    }

    pub(super) fn era(&self, id: EraId) -> &Era {
        &self.eras[&id]
    }

    pub(super) fn era_mut(&mut self, id: EraId) -> &mut Era {
        self.changed.insert(id);
        self.unsettled.insert(id);
        self.eras.get_mut(&id).unwrap_or_else(|| unreachable!("every id comes from these eras"))
    }

    pub(super) fn part(&self, (era, index): PartId) -> &Part {
        &self.era(era).union.parts[index]
    }

    pub(super) fn part_mut(&mut self, (era, index): PartId) -> &mut Part {
        &mut self.era_mut(era).union.parts[index]
    }

    /// The name and the definition of an era that goes on.
    pub(super) fn shape(&self, id: EraId) -> Option<(&TableName, &Arc<TableDef>)> {
        let shape = self.eras.get(&id).filter(|era| era.end.is_none())?.last_shape();
        Some((&shape.name, shape.def.as_ref()?))
    }

    pub(super) fn add_era(&mut self, make: impl FnOnce(EraId) -> Era) -> EraId {
        let id = self.source.take_era_id();
        let era = make(id);
        self.by_name.insert(era.last_shape().name.clone(), id);
        self.eras.insert(id, era);
        self.era_mut(id).id
    }

    /// The shard's own era of a table that it has at a stamp.
    pub(super) fn own_era(&self, shard: SourceId, name: &TableName, at: Stamp) -> Result<Option<Era>> {
        let bears = |era: &Era| {
            era.spans(at) && era.shape_at(at).name == *name && !matches!(era.base, Base::Touched | Base::Missing)
        };
        Ok(self
            .archive
            .index()
            .eras_named(shard, name)?
            .into_iter()
            .filter(bears)
            .max_by_key(|era| (era.exact_from <= at, era.from)))
    }

    /// `None` for a table whose rows are not wanted, or have been written from its history.
    #[inline]
    pub(super) fn copier(&mut self, shard: SourceId, name: &TableName) -> Result<Option<&Copier>> {
        if !self.shards[&shard].copiers.contains_key(name) {
            let copier = self.make_copier(shard, name)?;
            if let Some(tables) = self.shards.get_mut(&shard) {
                tables.copiers.insert(name.clone(), copier);
            }
        }
        Ok(self.shards[&shard].copiers[name].as_ref())
    }

    fn make_copier(&self, shard: SourceId, name: &TableName) -> Result<Option<Copier>> {
        let ShardTables { record, cut, parts, .. } = &self.shards[&shard];
        let name = record.stored_table_name(name);
        let Some(id) = parts.get(&name).filter(|id| self.part(**id).since.0 != PENDING) else { return Ok(None) };
        let own = self.own_era(shard, &name, cut.through)?.and_then(|era| era.shape_at(cut.through).def.clone());
        let known = own.zip(self.shape(id.0)).filter(|_| !self.part(*id).fit().columns.is_empty());
        let (own, (name, def)) = known.ok_or_else(|| Error::Input("its definition is not known".into()))?;
        Ok(Some(Copier::new(Destination::new(name, def), self.part(*id).fit(), own)))
    }

    /// Names a stamp of a shard's in a message.
    pub(super) fn place(&self, shard: SourceId, stamp: Stamp) -> String {
        let record = &self.shards[&shard].record;
        format!("{} of {}", record.place(stamp), record.name)
    }

    pub(super) fn forget_copiers(&mut self) {
        self.shards.values_mut().for_each(|tables| tables.copiers.clear());
    }

    /// Puts the stamp of the transaction that has been written in the place of [`PENDING`].
    pub(super) fn settle(&mut self, stamp: Stamp) {
        let settle = |own: &mut Stamp| *own = if *own == PENDING { stamp } else { *own };
        for id in std::mem::take(&mut self.unsettled) {
            let Some(Era { from, exact_from, shapes, union, halt, .. }) = self.eras.get_mut(&id) else { continue };
            [from, exact_from].into_iter().chain(shapes.iter_mut().map(|shape| &mut shape.from)).for_each(settle);
            halt.iter_mut()
                .map(|halt| &mut halt.stamp)
                .chain(union.levels.iter_mut().map(|it| &mut it.stamp))
                .for_each(settle);
            for Part { since, until, fits, .. } in &mut union.parts {
                until
                    .iter_mut()
                    .chain([since])
                    .map(|(stamp, _)| stamp)
                    .chain(fits.iter_mut().map(|fit| &mut fit.from))
                    .for_each(settle);
            }
        }
        self.source.databases.iter_mut().for_each(|fact| settle(&mut fact.stamp));
        self.objects[self.stored_objects..].iter_mut().for_each(|record| settle(&mut record.stamp));
        self.forget_copiers();
    }

    /// What has changed since the last call.
    pub(super) fn take_records(&mut self) -> Vec<Record> {
        let mut records: Vec<_> = self.changed.iter().map(|id| Record::Era(self.eras[id].clone())).collect();
        for id in std::mem::take(&mut self.changed) {
            if self.eras[&id].end.is_some() {
                self.eras.remove(&id);
            }
        }
        records.extend(self.objects[self.stored_objects..].iter().cloned().map(Record::Objects));
        self.stored_objects = self.objects.len();
        if self.stored_source != self.source {
            self.stored_source.clone_from(&self.source);
            records.push(Record::Source(self.source.clone()));
        }
        records
    }
}

/// Those whose rows it has now.
pub(super) fn parts_of(era: &Era) -> impl Iterator<Item = (PartId, &Part)> {
    era.union
        .parts
        .iter()
        .enumerate()
        .filter(|(_, part)| part.until.is_none())
        .map(|(index, part)| ((era.id, index), part))
}
