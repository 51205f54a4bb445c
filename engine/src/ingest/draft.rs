//! A source as an ingest is changing it, and the manifest entry that says the difference.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::{Index, IndexMut};

use itertools::Itertools;
use rowback_formats::TableName;
use rowback_formats::temporal::MICROS_PER_SECOND;

use super::{ChosenSource, Delivery};
use crate::catalog::{
    Base, Entry, Era, EraFiles, EraId, Head, LogFile, Logs, ObjectRecord, Record, SourceRecord, SyncpointRecord,
    TableId,
};
use crate::exclusions::Exclusions;
use crate::stamp::Slot;
use crate::{Archive, Error, Result, Stamp};

pub(super) struct Draft {
    archive: Archive,
    pub source: SourceRecord,
    pub head: Head,
    pub logs: BTreeMap<Slot, LogFile>,
    /// In order, stored and new alike.
    pub objects: Vec<ObjectRecord>,
    /// Discarded eras stay here, so that an id is always safe to look up.
    eras: BTreeMap<EraId, Era>,
    /// The eras of each table.
    tables: HashMap<TableId, Vec<EraId>>,
    discarded: Vec<EraId>,
    new_files: HashMap<EraId, EraFiles>,
    /// The stamps at which each era was found equal to a snapshot.
    syncpoints: HashMap<EraId, Vec<Stamp>>,
    added: Vec<Record>,
    removed: Vec<Record>,
    /// As they were when the walk began.
    pub stored_logs: Logs,
    stored_eras: HashMap<EraId, Era>,
    published: Published,
    /// The eras that may differ from the published ones.
    touched: BTreeSet<EraId>,
}

/// The records as of the walk's last entry. Only a follower's walk makes more than one.
struct Published {
    source: Option<SourceRecord>,
    head: Head,
    logs: BTreeMap<Slot, LogFile>,
    eras: HashMap<EraId, Era>,
}

impl Draft {
    pub(super) fn load(archive: &Archive, delivery: &Delivery) -> Result<Self> {
        archive.index().caught_up(archive.store(), |_| Self::read(archive, delivery))
    }

    fn read(archive: &Archive, delivery: &Delivery) -> Result<Self> {
        let ChosenSource { record: source, is_stored } = archive.choose_source(delivery.source.as_deref())?;
        let index = archive.index();
        let head = index.head(source.id)?;
        let (logs, mut eras) = (index.logs(source.id)?, index.all_eras(source.id)?);
        eras.retain(|era| era.base != Base::Touched);
        let published = Published {
            source: is_stored.then(|| source.clone()),
            head: head.clone(),
            logs: logs.iter().map(|log| (log.slot, log.clone())).collect(),
            eras: eras.iter().map(|era| (era.id, era.clone())).collect(),
        };
        let mut draft = Self {
            archive: archive.clone(),
            logs: published.logs.clone(),
            tables: eras.iter().map(|era| (era.table, era.id)).into_group_map(),
            eras: eras.into_iter().map(|era| (era.id, era)).collect(),
            objects: index.objects(source.id)?,
            discarded: Vec::new(),
            new_files: HashMap::new(),
            syncpoints: index
                .whole_syncpoints(source.id)?
                .into_iter()
                .map(|point| (point.era, point.stamp))
                .into_group_map(),
            added: Vec::new(),
            removed: Vec::new(),
            stored_logs: Logs::new(logs),
            stored_eras: published.eras.clone(),
            touched: BTreeSet::new(),
            published,
            source,
            head,
        };
        draft.source.system_zone =
            draft.source.system_zone.take().or(delivery.system_zone.map(|zone| zone.to_string()));
        draft.exclude(&delivery.tables.exclusions)?;
        Ok(draft)
    }

    /// What the source left out as of the last entry.
    pub(super) fn published_exclusions(&self) -> Exclusions {
        self.published.source.as_ref().map(|source| source.exclusions.clone()).unwrap_or_default()
    }

    pub(super) fn check_follower(&self, id: uuid::Uuid) -> Result<()> {
        if self.head.is_signed_by(id) { Ok(()) } else { Err(Error::Superseded(self.source.name.clone())) }
    }

    /// Those that readers will see.
    pub(super) fn eras(&self) -> impl Iterator<Item = &Era> {
        self.all_eras().filter(|era| !era.is_left_out())
    }

    pub(super) fn all_eras(&self) -> impl Iterator<Item = &Era> {
        self.eras.values().filter(|era| self.holds(era.id))
    }

    /// The tables that went with a database; if none is known, one with an empty name.
    pub(super) fn dropped_with(&self, database: &str, stamp: Stamp) -> Vec<TableName> {
        let ended = self.eras().filter(|era| era.end_stamp() == stamp).map(|era| era.last_shape().name.clone());
        let names = ended.filter(|name| name.database == database).sorted().dedup();
        names.pad_using(1, |_| TableName::new(database, "")).collect()
    }

    pub(super) fn holds(&self, era: EraId) -> bool {
        self.discarded.binary_search(&era).is_err()
    }

    /// The era as it was before this ingest, if it was there.
    pub(super) fn stored(&self, era: EraId) -> Option<&Era> {
        self.stored_eras.get(&era)
    }

    pub(super) fn add_era(&mut self, make: impl FnOnce(EraId) -> Era) -> EraId {
        let id = self.source.take_era_id();
        let era = make(id);
        self.tables.entry(era.table).or_default().push(id);
        self.eras.insert(id, era);
        self.touched.insert(id);
        id
    }

    /// Takes an era out of the archive, with its files.
    pub(super) fn discard(&mut self, era: EraId) -> Result<()> {
        let Err(place) = self.discarded.binary_search(&era) else { return Ok(()) };
        self.discarded.insert(place, era);
        self.new_files.remove(&era);
        if let Some(published) = self.published.eras.remove(&era) {
            self.removed.push(Record::Era(published));
            self.removed.extend(self.archive.index().era_files(self.source.id, era)?.into_records(era));
        }
        Ok(())
    }

    /// Makes the table of `later` one with that of `earlier`.
    pub(super) fn link(&mut self, earlier: EraId, later: EraId) {
        let (table, merged) = (self[earlier].table, self[later].table);
        if table == merged {
            return;
        }
        let takes_all = self.stored(later).is_some();
        let moved =
            self.tables.entry(merged).or_default().extract_if(.., |era| takes_all || *era == later).collect_vec();
        moved.iter().for_each(|era| self[*era].table = table);
        self.tables.entry(table).or_default().extend(moved);
    }

    pub(super) fn new_files(&mut self, era: EraId) -> &mut EraFiles {
        self.new_files.entry(era).or_default()
    }

    /// An era's stored and staged files.
    pub(super) fn files(&self, era: EraId) -> Result<EraFiles> {
        let mut files = self.archive.index().era_files(self.source.id, era)?;
        if let Some(new) = self.new_files.get(&era) {
            files.tiles.extend_from_slice(&new.tiles);
            files.runs.extend_from_slice(&new.runs);
        }
        Ok(files)
    }

    pub(super) fn add(&mut self, record: Record) {
        match record {
            Record::Run(era, run) => self.new_files(era).runs.push(run),
            record => self.added.push(record),
        }
    }

    pub(super) fn add_syncpoint(&mut self, point: SyncpointRecord) {
        self.syncpoints.entry(point.era).or_default().push(point.stamp);
        self.added.push(Record::Syncpoint(point));
    }

    pub(super) fn last_syncpoint(&self, era: EraId, until: Stamp) -> Option<Stamp> {
        self.syncpoints.get(&era)?.iter().copied().filter(|stamp| *stamp <= until).max()
    }

    /// Stamps, each with a time by which the log had reached it.
    pub(super) fn times_reached(&self) -> Vec<(Stamp, i64)> {
        let marks = self.source.marks.iter().filter_map(|mark| Some((mark.stamp, mark.times_micros?.1)));
        // Some servers log only the second.
        let logs = self
            .logs
            .values()
            .filter(|log| log.until_micros > 0)
            .map(|log| (log.end_stamp(), log.until_micros + MICROS_PER_SECOND));
        marks.chain(logs).collect()
    }

    pub(super) fn remove(&mut self, record: Record) {
        self.removed.push(record);
    }

    /// What has changed since the last call, if anything. Unless that entry is committed, the draft is of no more use.
    pub(super) fn take_entry(&mut self) -> Option<Entry> {
        let mut added = std::mem::take(&mut self.added);
        for log in self.logs.values() {
            if self.published.logs.get(&log.slot) != Some(log) {
                self.published.logs.insert(log.slot, log.clone());
                added.push(Record::Log(log.clone()));
            }
        }
        for id in std::mem::take(&mut self.touched) {
            if self.holds(id) && self.published.eras.get(&id) != Some(&self[id]) {
                self.published.eras.insert(id, self[id].clone());
                added.push(Record::Era(self[id].clone()));
            }
        }
        for (era, files) in std::mem::take(&mut self.new_files).into_iter().filter(|(era, _)| self.holds(*era)) {
            added.extend(files.into_records(era));
        }
        // An era that was opened and discarded again has used up an id, which is no reason for an entry.
        let same_source =
            |stored: &SourceRecord| SourceRecord { next_era: stored.next_era, ..self.source.clone() } == *stored;
        let is_idle = added.is_empty() && self.removed.is_empty() && self.head == self.published.head;
        if is_idle && self.published.source.as_ref().is_some_and(same_source) {
            return None;
        }
        if self.published.source.as_ref() != Some(&self.source) {
            added.push(Record::Source(self.published.source.insert(self.source.clone()).clone()));
        }
        let entry = Entry::replacing(self.source.id, std::mem::take(&mut self.removed), added);
        let entry = entry.revising(self.source.id, &mut self.head);
        self.published.head = self.head.clone();
        Some(entry)
    }
}

impl Index<EraId> for Draft {
    type Output = Era;

    fn index(&self, era: EraId) -> &Era {
        &self.eras[&era]
    }
}

impl IndexMut<EraId> for Draft {
    fn index_mut(&mut self, era: EraId) -> &mut Era {
        self.touched.insert(era);
        self.eras.get_mut(&era).unwrap_or_else(|| unreachable!("every id comes from this draft"))
    }
}
