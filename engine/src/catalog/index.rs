//! The index: the manifest's records in a local RocksDB, for look-up. It can be deleted at any time.

use std::fs::{DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use itertools::Itertools;
use parking_lot::Mutex;
use rocksdb::{DB, Env, IteratorMode, LogLevel, Options, WriteBatch};
use rowback_formats::TableName;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::manifest::StoredEntry;
use xxhash_rust::xxh3::xxh3_64;

use super::{Change, CommitLogFile, Entry, Era, EraFiles, EraId, LogFile, Precondition, RawLogFile, Record};
use super::{ObjectRecord, SourceId, SourceRecord, SyncpointRecord, TableId};
use crate::error::Doing;
use crate::stamp::Slot;
use crate::store::{FileRef, ObjectId, Store, entry_path};
use crate::{Error, Result, Stamp};

/// RocksDB serves one process, so each process takes the first copy that is free.
const MAX_COPIES: usize = 16;

pub(crate) struct Index {
    db: DB,
    /// The number of the last entry applied. Holding it serialises catching up.
    applied: Mutex<u64>,
    /// The highest number that an entry had when the index was opened. Catching up must get that far.
    listed: u64,
    /// Holds this copy for as long as the database is open.
    _lock: Option<File>,
}

/// The first byte of each key.
#[derive(Clone, Copy)]
#[repr(u8)]
enum Space {
    Applied,
    Source,
    Log,
    Era,
    EraByName,
    EraByTable,
    EraFile,
    CommitLog,
    RawLog,
    Syncpoint,
    /// The files that an object still holds.
    Reference,
    /// When an entry last removed a file of an object.
    Retired,
    Objects,
}

/// A key, built so that related records share a prefix and sort by stamp.
struct IndexKey(Vec<u8>);

impl IndexKey {
    fn new(space: Space) -> Self {
        Self(vec![space as u8])
    }

    fn of(space: Space, source: SourceId) -> Self {
        Self::new(space).number(source.0)
    }

    fn number(mut self, number: impl Into<u64>) -> Self {
        self.0.extend(number.into().to_be_bytes());
        self
    }

    /// In two parts, so that the records of one log file share a prefix.
    fn stamp(self, stamp: Stamp) -> Self {
        self.number(stamp.slot()).number(stamp.offset())
    }

    fn name(mut self, name: &TableName) -> Self {
        // Identifiers cannot hold a zero byte.
        self.0.extend([name.database.as_bytes(), b"\0", name.table.as_bytes(), b"\0"].concat());
        self
    }

    fn object(mut self, object: &ObjectId) -> Self {
        self.0.extend(object.id.as_bytes());
        self
    }

    fn file(self, file: &FileRef) -> Self {
        self.object(&file.object).number(file.offset)
    }

    fn record(source: SourceId, record: &Record) -> Self {
        match record {
            Record::Source(_) => Self::of(Space::Source, source),
            Record::Log(log) => Self::of(Space::Log, source).number(log.slot),
            Record::Era(era) => Self::of(Space::Era, source).number(era.id.0),
            Record::Tile(era, tile) => {
                Self::of(Space::EraFile, source).number(era.0).number(tile.from.0).file(&tile.file)
            }
            Record::Run(era, run) => {
                Self::of(Space::EraFile, source).number(era.0).number(run.first.0).file(&run.sorted.file)
            }
            Record::CommitLog(log) => {
                Self::of(Space::CommitLog, source).stamp(log.first).number(log.first_statement).file(&log.file)
            }
            Record::RawLog(raw) => Self::of(Space::RawLog, source).stamp(raw.from).file(&raw.file),
            Record::Syncpoint(point) => Self::of(Space::Syncpoint, source).number(point.stamp.0).number(point.era.0),
            Record::Objects(record) => {
                // Dumps of different databases can share a stamp.
                let content = xxh3_64(&serde_json::to_vec(&record.changes).unwrap_or_default());
                Self::of(Space::Objects, source).number(record.stamp.0).number(record.is_base).number(content)
            }
        }
    }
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
        let mut options = Options::default();
        options.create_if_missing(true);
        options.set_log_level(LogLevel::Header);
        options.set_keep_log_file_num(1);
        options.set_write_buffer_size(8 << 20);
        options.set_max_file_opening_threads(1);
        let on_disk = folder.and_then(|folder| (0..MAX_COPIES).find_map(|copy| open_copy(&options, folder, copy)));
        let (db, lock) = match on_disk {
            Some((db, lock)) => (db, Some(lock)),
            None => {
                options.set_env(&Env::mem_env()?);
                (DB::open(&options, "/index")?, None)
            }
        };
        let index = Self { db, applied: Mutex::new(0), listed: store.last_entry()?, _lock: lock };
        index.resume_or_clear(store)?;
        Ok(index)
    }

    /// The archive at this location may have been replaced since the index was written.
    fn resume_or_clear(&self, store: &Store) -> Result<()> {
        let Some((number, checksum)) = self.get::<(u64, u64)>(IndexKey::new(Space::Applied))? else { return Ok(()) };
        if StoredEntry::read(store, number)?.is_some_and(|entry| entry.checksum == checksum) {
            *self.applied.lock() = number;
            return Ok(());
        }
        let mut batch = WriteBatch::default();
        batch.delete_range([0], [u8::MAX]);
        Ok(self.db.write(batch)?)
    }

    /// Applies the entries written since the last call, and gives the number of the newest.
    pub(crate) fn catch_up(&self, store: &Store) -> Result<u64> {
        let mut applied = self.applied.lock();
        while let Some(stored) = StoredEntry::read(store, *applied + 1)? {
            let mut batch = self.batch_for(&stored.decode()?)?;
            batch.put(IndexKey::new(Space::Applied).0, encode(&(*applied + 1, stored.checksum))?);
            self.db.write(batch)?;
            *applied += 1;
        }
        if *applied < self.listed {
            return Err(Error::Unreadable(format!(
                "{} is missing, and later entries are there",
                entry_path(*applied + 1)
            )));
        }
        Ok(*applied)
    }

    fn batch_for(&self, entry: &Entry) -> Result<WriteBatch> {
        let mut batch = WriteBatch::default();
        for change in &entry.changes {
            match change {
                Change::Put(source, record) => {
                    batch.put(IndexKey::record(*source, record).0, encode(record)?);
                    if let Some(file) = record.file() {
                        batch.put(IndexKey::new(Space::Reference).file(&file).0, encode(&())?);
                    }
                    // These only point at eras, and readers check what they find, so stale ones do no harm.
                    if let Record::Era(era) = record {
                        let by_name = |name| IndexKey::of(Space::EraByName, *source).name(name);
                        let by_table = IndexKey::of(Space::EraByTable, *source).number(era.table.0);
                        for prefix in era.shapes.iter().map(|shape| &shape.name).dedup().map(by_name).chain([by_table])
                        {
                            batch.put(prefix.number(era.id.0).0, encode(&era.id)?);
                        }
                    }
                }
                Change::Remove(source, record) => {
                    batch.delete(IndexKey::record(*source, record).0);
                    if let Some(file) = record.file() {
                        batch.delete(IndexKey::new(Space::Reference).file(&file).0);
                        let retired = encode(&(file.object, entry.written_micros))?;
                        batch.put(IndexKey::new(Space::Retired).object(&file.object).0, retired);
                    }
                }
            }
        }
        Ok(batch)
    }

    pub(crate) fn satisfies(&self, precondition: &Precondition) -> Result<bool> {
        Ok(match precondition {
            Precondition::Revision(source, revision) => {
                self.sources()?.iter().find(|record| record.id == *source).map_or(0, |record| record.revision)
                    == *revision
            }
            Precondition::Holds(file) => self.get::<()>(IndexKey::new(Space::Reference).file(file))?.is_some(),
        })
    }

    pub(crate) fn sources(&self) -> Result<Vec<SourceRecord>> {
        records!(self, IndexKey::new(Space::Source), Record::Source)
    }

    pub(crate) fn logs(&self, source: SourceId) -> Result<Vec<LogFile>> {
        records!(self, IndexKey::of(Space::Log, source), Record::Log)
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
        let mut files = EraFiles::default();
        for record in self.scan(IndexKey::of(Space::EraFile, source).number(era.0))? {
            match record {
                Record::Tile(_, tile) => files.tiles.push(tile),
                Record::Run(_, run) => files.runs.push(run),
                _ => {}
            }
        }
        Ok(files)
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

    /// The objects whose last file was removed at or before a time.
    pub(crate) fn dead_objects(&self, removed_by_micros: i64) -> Result<Vec<ObjectId>> {
        let mut dead = Vec::new();
        for (object, removed_micros) in self.scan::<(ObjectId, i64)>(IndexKey::new(Space::Retired))? {
            let references = IndexKey::new(Space::Reference).object(&object);
            if removed_micros <= removed_by_micros && self.scan::<()>(references)?.is_empty() {
                dead.push(object);
            }
        }
        Ok(dead)
    }

    /// Spares this copy of the index another attempt at deleting the object.
    pub(crate) fn forget_object(&self, object: &ObjectId) -> Result<()> {
        Ok(self.db.delete(IndexKey::new(Space::Retired).object(object).0)?)
    }

    fn get<T: DeserializeOwned>(&self, key: IndexKey) -> Result<Option<T>> {
        self.db.get_pinned(key.0)?.map(|bytes| decode(&bytes)).transpose()
    }

    fn scan<T: DeserializeOwned>(&self, prefix: IndexKey) -> Result<Vec<T>> {
        let mut options = rocksdb::ReadOptions::default();
        options.set_iterate_range(rocksdb::PrefixRange(prefix.0));
        self.db.iterator_opt(IteratorMode::Start, options).map(|item| decode(&item?.1)).collect()
    }
}

/// `None` if another process holds the copy, or it cannot be written.
fn open_copy(options: &Options, folder: &Path, copy: usize) -> Option<(DB, File)> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder).ok()?;
    let lock = File::create(folder.join(format!("{copy}.lock"))).ok()?;
    lock.try_lock().ok()?;
    let path = folder.join(copy.to_string());
    let start_afresh = |_| std::fs::remove_dir_all(&path).ok().and_then(|()| DB::open(options, &path).ok());
    Some((DB::open(options, &path).map_or_else(start_afresh, Some)?, lock))
}

fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(value).doing(|| "encoding a record")
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    serde_json::from_slice(bytes).doing(|| "reading the local index, which is safe to delete")
}
