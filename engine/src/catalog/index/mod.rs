//! The index: the manifest's records in a local RocksDB, for look-up. It can be deleted at any time.

mod checkpoint;
mod database;
mod keys;
mod replay;

use std::path::Path;

use parking_lot::Mutex;
use rocksdb::{DB, Direction, IteratorMode, ReadOptions, WriteBatch};
use rowback_formats::TableName;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use self::replay::Appended;

use self::database::Database;
use self::keys::{IndexKey, Space};
use super::{Claim, CommitLogFile, Era, EraFiles, EraId, Head, LogFile, Precondition, RawLogFile, Record};
use super::{Merge, ObjectRecord, Run, SourceId, SourceRecord, SyncpointRecord, TableId, Tile};
use crate::error::Doing;
use crate::stamp::Slot;
use crate::store::{FileRef, ObjectId, Store};
use crate::{Error, Result};

pub(crate) struct Index {
    database: Database,
    /// The number of the last entry applied. Holding it serialises catching up and appending.
    applied: Mutex<u64>,
    /// The highest number that an entry had when the index was opened. Catching up must get that far.
    listed: u64,
    /// Whether it follows no manifest, and lists no tiles or runs.
    is_detached: bool,
}

/// Reads the records of one kind under a key's prefix.
macro_rules! records {
    ($index:expr, $prefix:expr, $kind:path) => {{
        let of_kind = |record| if let $kind(found) = record { Some(found) } else { None };
        Ok($index.scan($prefix)?.into_iter().filter_map(of_kind).collect())
    }};
}

impl Index {
    /// Opens a copy under `folder`. Without a folder that it can use, the index lives in memory.
    pub(crate) fn open(folder: Option<&Path>, store: &Store) -> Result<Self> {
        let (database, listed) = (Database::open(folder)?, store.entries()?.pop().unwrap_or(0));
        let index = Self { database, applied: Mutex::new(0), listed, is_detached: false };
        index.resume_or_clear(store)?;
        Ok(index)
    }

    /// In memory, with no more than an [excerpt](Self::excerpt) of another.
    pub(crate) fn detached(excerpt: Option<&[u8]>) -> Result<Self> {
        let index = Self { database: Database::open(None)?, applied: Mutex::new(0), listed: 0, is_detached: true };
        excerpt.map_or(Ok(()), |lines| index.load(lines, "an excerpt", &mut index.applied.lock()))?;
        Ok(index)
    }

    fn db(&self) -> &DB {
        self.database.get()
    }

    pub(crate) fn is_detached(&self) -> bool {
        self.is_detached
    }

    pub(crate) fn is_on_disk(&self) -> bool {
        self.database.is_on_disk()
    }

    fn satisfies(&self, precondition: &Precondition) -> Result<bool> {
        Ok(match precondition {
            Precondition::Revision(source, revision) => self.head(*source)?.revision == *revision,
            Precondition::Claim(source, claim) => self.claim(*source)? == *claim,
            Precondition::Holds(file) => self.holds(file)?,
        })
    }

    /// Whether a record names the file.
    pub(crate) fn holds(&self, file: &FileRef) -> Result<bool> {
        Ok(self.get::<()>(IndexKey::new(Space::Reference).file(file))?.is_some())
    }

    /// At revision 0 for a source that does not exist.
    pub(crate) fn head(&self, source: SourceId) -> Result<Head> {
        let record = self.get(IndexKey::of(Space::Head, source))?;
        Ok(if let Some(Record::Head(head)) = record { head } else { Head::default() })
    }

    pub(crate) fn claim(&self, source: SourceId) -> Result<Option<Claim>> {
        let record = self.get(IndexKey::of(Space::Claim, source))?;
        Ok(if let Some(Record::Claim(claim)) = record { Some(claim) } else { None })
    }

    /// With the id of the global source, if there is one.
    pub(crate) fn merge(&self) -> Result<Option<(SourceId, Merge)>> {
        let Some(item) = self.db().iterator_opt(IteratorMode::Start, under(IndexKey::new(Space::Merge))).next() else {
            return Ok(None);
        };
        let (key, value) = item?;
        let source = SourceId(u32::from_be_bytes(key.last_chunk().copied().unwrap_or_default()));
        Ok(if let Record::Merge(merge) = decode(&value)? { Some((source, merge)) } else { None })
    }

    pub(crate) fn sources(&self) -> Result<Vec<SourceRecord>> {
        records!(self, IndexKey::new(Space::Source), Record::Source)
    }

    pub(crate) fn logs(&self, source: SourceId) -> Result<Vec<LogFile>> {
        self.logs_from(source, 0)
    }

    pub(crate) fn logs_from(&self, source: SourceId, slot: Slot) -> Result<Vec<LogFile>> {
        let (first, mut logs) = (IndexKey::of(Space::Log, source).number(slot).0, Vec::new());
        for item in self
            .db()
            .iterator_opt(IteratorMode::From(&first, Direction::Forward), under(IndexKey::of(Space::Log, source)))
        {
            if let Record::Log(log) = decode(&item?.1)? {
                logs.push(log);
            }
        }
        Ok(logs)
    }

    /// Those that readers see.
    pub(crate) fn eras(&self, source: SourceId) -> Result<Vec<Era>> {
        Ok(self.all_eras(source)?.into_iter().filter(|era| !era.is_left_out()).collect())
    }

    pub(crate) fn all_eras(&self, source: SourceId) -> Result<Vec<Era>> {
        records!(self, IndexKey::of(Space::Era, source), Record::Era)
    }

    pub(crate) fn era(&self, source: SourceId, id: EraId) -> Result<Option<Era>> {
        let record = self.get(IndexKey::of(Space::Era, source).number(id.0))?;
        Ok(if let Some(Record::Era(era)) = record { Some(era) } else { None })
    }

    /// The eras that bore `name` at some time.
    pub(crate) fn eras_named(&self, source: SourceId, name: &TableName) -> Result<Vec<Era>> {
        let prefix = IndexKey::of(Space::EraByName, source).name(name);
        self.eras_under(source, prefix, |era| era.shapes.iter().any(|shape| shape.name == *name))
    }

    pub(crate) fn eras_of(&self, source: SourceId, table: TableId) -> Result<Vec<Era>> {
        self.eras_under(source, IndexKey::of(Space::EraByTable, source).number(table.0), |era| era.table == table)
    }

    fn eras_under(&self, source: SourceId, prefix: IndexKey, still_so: impl Fn(&Era) -> bool) -> Result<Vec<Era>> {
        let mut eras = Vec::new();
        for id in self.scan::<EraId>(prefix)? {
            eras.extend(self.era(source, id)?);
        }
        eras.retain(|era| !era.is_left_out() && still_so(era));
        eras.sort_by_key(|era| (era.exact_from, era.end_stamp(), era.id));
        Ok(eras)
    }

    /// One consistent listing, whatever compaction commits meanwhile. Runs are in stamp order.
    pub(crate) fn era_files(&self, source: SourceId, era: EraId) -> Result<EraFiles> {
        if self.is_detached {
            return Err(Error::Usage("only the process that has the index can plan a scan".into()));
        }
        let (mut files, snapshot) = (EraFiles::default(), self.db().snapshot());
        for space in [Space::Tile, Space::Run] {
            for item in snapshot.iterator_opt(IteratorMode::Start, under(IndexKey::of(space, source).number(era.0))) {
                match decode(&item?.1)? {
                    Record::Tile(_, tile) => files.tiles.push(tile),
                    Record::Run(_, run) => files.runs.push(run),
                    _ => {}
                }
            }
        }
        Ok(files)
    }

    /// The records of all of a source's commit logs and raw logs, and of the files of `eras`.
    pub(crate) fn file_records(&self, source: SourceId, eras: &[Era]) -> Result<Vec<Record>> {
        let mut records: Vec<_> = self.commit_logs(source)?.into_iter().map(Record::CommitLog).collect();
        records.extend(self.raw_logs(source)?.into_iter().map(Record::RawLog));
        for era in eras {
            records.extend(self.era_files(source, era.id)?.into_records(era.id));
        }
        Ok(records)
    }

    /// Era by era, in stamp order.
    pub(crate) fn runs(&self, source: SourceId) -> Result<Vec<(EraId, Run)>> {
        let of_run = |record| if let Record::Run(era, run) = record { Some((era, run)) } else { None };
        Ok(self.scan(IndexKey::of(Space::Run, source))?.into_iter().filter_map(of_run).collect())
    }

    pub(crate) fn tiles(&self, source: SourceId, era: EraId) -> Result<Vec<Tile>> {
        let of_tile = |record| if let Record::Tile(_, tile) = record { Some(tile) } else { None };
        Ok(self.scan(IndexKey::of(Space::Tile, source).number(era.0))?.into_iter().filter_map(of_tile).collect())
    }

    pub(crate) fn commit_logs(&self, source: SourceId) -> Result<Vec<CommitLogFile>> {
        records!(self, IndexKey::of(Space::CommitLog, source), Record::CommitLog)
    }

    pub(crate) fn raw_logs(&self, source: SourceId) -> Result<Vec<RawLogFile>> {
        records!(self, IndexKey::of(Space::RawLog, source), Record::RawLog)
    }

    pub(crate) fn objects(&self, source: SourceId) -> Result<Vec<ObjectRecord>> {
        records!(self, IndexKey::of(Space::Objects, source), Record::Objects)
    }

    pub(crate) fn commit_logs_of(&self, source: SourceId, slot: Slot) -> Result<Vec<CommitLogFile>> {
        records!(self, IndexKey::of(Space::CommitLog, source).number(slot), Record::CommitLog)
    }

    pub(crate) fn raw_logs_of(&self, source: SourceId, slot: Slot) -> Result<Vec<RawLogFile>> {
        records!(self, IndexKey::of(Space::RawLog, source).number(slot), Record::RawLog)
    }

    pub(crate) fn syncpoints(&self, source: SourceId) -> Result<Vec<SyncpointRecord>> {
        records!(self, IndexKey::of(Space::Syncpoint, source), Record::Syncpoint)
    }

    /// Those that show all of a table to have been right.
    pub(crate) fn whole_syncpoints(&self, source: SourceId) -> Result<Vec<SyncpointRecord>> {
        Ok(self.syncpoints(source)?.into_iter().filter(SyncpointRecord::is_whole).collect())
    }

    /// When the comparison at the highest stamp was made, if the last syncpoint is of one.
    pub(crate) fn last_verified_micros(&self, source: SourceId) -> Result<Option<i64>> {
        let last = self.db().iterator_opt(IteratorMode::End, under(IndexKey::of(Space::Syncpoint, source))).next();
        let Some(Record::Syncpoint(point)) = last.map(|item| decode(&item?.1)).transpose()? else { return Ok(None) };
        Ok(point.verification.map(|verification| verification.time_micros))
    }

    /// The objects whose last file was removed at or before a time.
    pub(crate) fn dead_objects(&self, removed_by_micros: i64) -> Result<Vec<ObjectId>> {
        let mut dead = Vec::new();
        for (object, removed_micros) in self.scan::<(ObjectId, i64)>(IndexKey::new(Space::Retired))? {
            if removed_micros <= removed_by_micros && !self.refers_to(&object)? {
                dead.push(object);
            }
        }
        Ok(dead)
    }

    /// Whether no record names the object, and none that did was removed lately.
    pub(crate) fn is_orphan(&self, object: &ObjectId) -> Result<bool> {
        // An entry that comes between the two looks can only turn the first into the second.
        Ok(!self.refers_to(object)? && self.db().get_pinned(IndexKey::new(Space::Retired).object(object).0)?.is_none())
    }

    /// No entry may bring in an object that was begun by this time.
    pub(crate) fn swept_micros(&self) -> Result<i64> {
        Ok(self.get(IndexKey::new(Space::Swept))?.unwrap_or(i64::MIN))
    }

    fn refers_to(&self, object: &ObjectId) -> Result<bool> {
        let references = under(IndexKey::new(Space::Reference).object(object));
        Ok(self.db().iterator_opt(IteratorMode::Start, references).next().transpose()?.is_some())
    }

    /// Spares this copy of the index another attempt at deleting the object.
    pub(crate) fn forget_object(&self, object: &ObjectId) -> Result<()> {
        let (_only_writer, mut batch) = (self.applied.lock(), WriteBatch::default());
        batch.delete(IndexKey::new(Space::Retired).object(object).0);
        self.database.write(batch)
    }

    fn get<T: DeserializeOwned>(&self, key: IndexKey) -> Result<Option<T>> {
        self.db().get_pinned(key.0)?.map(|bytes| decode(&bytes)).transpose()
    }

    fn scan<T: DeserializeOwned>(&self, prefix: IndexKey) -> Result<Vec<T>> {
        self.db().iterator_opt(IteratorMode::Start, under(prefix)).map(|item| decode(&item?.1)).collect()
    }
}

fn under(prefix: IndexKey) -> ReadOptions {
    let mut options = ReadOptions::default();
    options.set_iterate_range(rocksdb::PrefixRange(prefix.0));
    options
}

fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(value).doing(|| "encoding a record")
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    serde_json::from_slice(bytes).doing(|| "reading the local index, which is safe to delete")
}
