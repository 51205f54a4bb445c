//! Keeping the index in step with the manifest, and appending to that.
//!
//! Entries up to the floor may have been deleted. There, "not found" does not mean "up to date", and a stalled writer
//! can take a number again. So nothing that was read or written counts until the floor is seen to be below it.

use itertools::Itertools;
use rocksdb::WriteBatch;

use super::{Index, IndexKey, Space, encode};
use crate::catalog::manifest::Sealed;
use crate::catalog::{Change, Entry, Record};
use crate::error::Doing;
use crate::store::{CheckpointId, Store, entry_path};
use crate::{Error, Result};

/// The most entries that are asked for at once.
const MAX_READ_AHEAD: u64 = 64;
const MAX_PHANTOMS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Appended {
    Done,
    /// A precondition no longer holds.
    Refused,
    /// The same, but it may be the entry itself that broke it: its writer stalled, and the evidence is deleted.
    Unsure,
}

pub(super) fn floor(checkpoints: &[CheckpointId]) -> u64 {
    checkpoints.iter().map(|checkpoint| checkpoint.floor).max().unwrap_or(0)
}

impl Index {
    /// The archive at this location may have been replaced since the index was written.
    pub(super) fn resume_or_clear(&self, store: &Store) -> Result<()> {
        let Some((number, checksum)) = self.get::<(u64, u64)>(IndexKey::new(Space::Applied))? else { return Ok(()) };
        let path = entry_path(number);
        if store.get(&path)?.is_some_and(|bytes| Sealed::verify(&path, bytes).is_ok_and(|it| it.checksum == checksum)) {
            *self.applied.lock() = number;
            return Ok(());
        }
        self.database.write(clearing())
    }

    /// Applies the entries written since the last call, and holds the index there for `look`, which gets the newest's number.
    pub(crate) fn caught_up<T>(&self, store: &Store, look: impl FnOnce(u64) -> Result<T>) -> Result<T> {
        let mut applied = self.applied.lock();
        if !self.is_detached {
            self.advance(store, &mut applied)?;
        }
        look(*applied)
    }

    /// Writes the next entry, if what it requires holds of all that comes before it.
    pub(crate) fn append(&self, store: &Store, entry: &Entry) -> Result<Appended> {
        let (sealed, mut applied, mut may_be_written, mut phantoms) = (entry.seal()?, self.applied.lock(), false, 0);
        loop {
            if !entry.requires.iter().map(|it| self.satisfies(it)).fold_ok(true, |all, holds| all && holds)? {
                return Ok(if may_be_written { Appended::Unsure } else { Appended::Refused });
            }
            self.check_unswept(entry)?;
            let number = *applied + 1;
            if number == 1 && store.is_remote() {
                store.check_conditional_put()?;
            }
            if store.create(&entry_path(number), sealed.bytes.clone())? && floor(&store.checkpoints()?) < number {
                return self.apply(entry, sealed.checksum, &mut applied).map(|()| Appended::Done);
            }
            may_be_written |= self.advance(store, &mut applied)?;
            // S3 also refuses a put while another of that name is under way, which may then fail.
            phantoms += usize::from(*applied < number);
            if phantoms > MAX_PHANTOMS {
                let fault = std::io::Error::other("the store says that it exists, and does not have it");
                return Err(fault).doing(|| format!("writing {}", entry_path(number)));
            }
        }
    }

    fn check_unswept(&self, entry: &Entry) -> Result<()> {
        let swept_micros = self.swept_micros()?;
        for file in entry.added_files().iter().filter(|file| file.object.begun_micros() <= swept_micros) {
            if !self.holds(file)? {
                return Err(Error::Input(
                    "this job took so long that a collector took its files for a dead job's; run it again, or give \
                     the other processes a longer --grace"
                        .into(),
                ));
            }
        }
        Ok(())
    }

    /// Says whether it passed over entries, by way of a checkpoint.
    fn advance(&self, store: &Store, applied: &mut u64) -> Result<bool> {
        let (mut read_ahead, mut has_leapt) = (1, false);
        loop {
            let paths = (1..=read_ahead).map(|ahead| entry_path(*applied + ahead)).collect_vec();
            let found = store.get_all(&paths)?.into_iter().while_some().collect_vec();
            let checkpoints = store.checkpoints()?;
            if *applied < floor(&checkpoints) || (*applied == 0 && !checkpoints.is_empty() && !has_leapt) {
                self.load_checkpoint(store, &checkpoints, applied)?;
                (read_ahead, has_leapt) = (MAX_READ_AHEAD, true);
                continue;
            }
            let is_at_end = found.len() < paths.len();
            for (path, bytes) in paths.iter().zip(found) {
                let sealed = Sealed::verify(path, bytes)?;
                self.apply(&Entry::unseal(&sealed, path)?, sealed.checksum, applied)?;
            }
            match is_at_end {
                true if *applied >= self.listed => return Ok(has_leapt),
                true => {
                    let missing = entry_path(*applied + 1);
                    return Err(Error::Unreadable(format!("{missing} is missing, and later entries are there")));
                }
                false => read_ahead = MAX_READ_AHEAD.min(read_ahead * 8),
            }
        }
    }

    fn apply(&self, entry: &Entry, checksum: u64, applied: &mut u64) -> Result<()> {
        let mut batch = WriteBatch::default();
        for change in &entry.changes {
            let swept_micros = if matches!(change, Change::Sweep(_)) { self.swept_micros()? } else { i64::MIN };
            if !matches!(change, Change::Sweep(micros) if *micros <= swept_micros) {
                add_change(&mut batch, change, entry.written_micros)?;
            }
        }
        self.write_as_of(batch, (*applied + 1, checksum), applied)
    }

    /// `entry` is the number and the checksum of the entry to which the batch brings the index.
    pub(super) fn write_as_of(&self, mut batch: WriteBatch, entry: (u64, u64), applied: &mut u64) -> Result<()> {
        batch.put(IndexKey::new(Space::Applied).0, encode(&entry)?);
        self.database.write(batch)?;
        *applied = entry.0;
        Ok(())
    }
}

/// A batch that begins by emptying the index.
pub(super) fn clearing() -> WriteBatch {
    let mut batch = WriteBatch::default();
    batch.delete_range([0], [u8::MAX]);
    batch
}

pub(super) fn add_change(batch: &mut WriteBatch, change: &Change, written_micros: i64) -> Result<()> {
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
                for prefix in era.shapes.iter().map(|shape| &shape.name).dedup().map(by_name).chain([by_table]) {
                    batch.put(prefix.number(era.id.0).0, encode(&era.id)?);
                }
            }
        }
        Change::Remove(source, record) => {
            batch.delete(IndexKey::record(*source, record).0);
            if let Some(file) = record.file() {
                batch.delete(IndexKey::new(Space::Reference).file(&file).0);
                add_change(batch, &Change::Retire(file.object, written_micros), written_micros)?;
            }
        }
        Change::Retire(object, micros) => {
            batch.put(IndexKey::new(Space::Retired).object(object).0, encode(&(object, micros))?);
        }
        Change::Sweep(micros) => batch.put(IndexKey::new(Space::Swept).0, encode(micros)?),
    }
    Ok(())
}
