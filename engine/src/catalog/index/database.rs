//! The RocksDB under the index: one process's copy on disk, or one in memory.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rocksdb::{DB, Env, IteratorMode, LogLevel, Options, WriteBatch};

use crate::Result;
use crate::store::create_private_folder;

/// RocksDB serves one process, so each process takes the first copy that is free.
const MAX_COPIES: usize = 16;

/// Of its three databases, the last that has been opened is in use.
pub(super) struct Database {
    first: DB,
    /// Where the first is, if it can only be read. Opening it for writing syncs five files, so that waits for a write.
    read_only: Option<PathBuf>,
    writable: OnceLock<Option<DB>>,
    /// Once its disk has been full, RocksDB takes no more writes, so the records then move into memory.
    rescued: OnceLock<DB>,
    /// Holds this copy for as long as it is open.
    lock: Option<File>,
}

impl Database {
    /// A copy under `folder`. Without a folder that it can use, it lives in memory.
    pub(super) fn open(folder: Option<&Path>) -> Result<Self> {
        let on_disk = folder.and_then(|folder| (0..MAX_COPIES).find_map(|copy| Self::copy(folder, copy)));
        on_disk.map_or_else(|| Ok(Self::of(in_memory()?)), Ok)
    }

    fn of(first: DB) -> Self {
        Self { first, read_only: None, writable: OnceLock::new(), rescued: OnceLock::new(), lock: None }
    }

    /// `None` if another process holds the copy, or it cannot be written.
    fn copy(folder: &Path, copy: usize) -> Option<Self> {
        create_private_folder(folder).ok()?;
        let lock = File::create(folder.join(format!("{copy}.lock"))).ok()?;
        lock.try_lock().ok()?;
        let (path, lock) = (folder.join(copy.to_string()), Some(lock));
        if let Some(db) = is_flushed(&path).then(|| DB::open_for_read_only(&options(), &path, false).ok()).flatten() {
            return Some(Self { read_only: Some(path), lock, ..Self::of(db) });
        }
        let start_afresh = |_| fs::remove_dir_all(&path).ok().and_then(|()| DB::open(&options(), &path).ok());
        Some(Self { lock, ..Self::of(DB::open(&options(), &path).map_or_else(start_afresh, Some)?) })
    }

    pub(super) fn is_on_disk(&self) -> bool {
        self.lock.is_some()
    }

    pub(super) fn get(&self) -> &DB {
        self.rescued.get().or(self.writable.get().and_then(Option::as_ref)).unwrap_or(&self.first)
    }

    /// For one writer at a time.
    pub(super) fn write(&self, batch: WriteBatch) -> Result<()> {
        self.writable.get_or_init(|| {
            // A folder that has been deleted meanwhile must not pass for the same records.
            let mut options = options();
            options.create_if_missing(false);
            let reopened = DB::open(&options, self.read_only.as_ref()?).ok();
            reopened.filter(|db| db.latest_sequence_number() == self.first.latest_sequence_number())
        });
        let again = WriteBatch::from_data(batch.data());
        match self.get().write(batch) {
            Err(fault) if self.rescued.get().is_none() => {
                tracing::warn!("the index is kept in memory from now on: {fault}");
                let memory = in_memory()?;
                for item in self.get().iterator(IteratorMode::Start) {
                    item.and_then(|(key, value)| memory.put(key, value))?;
                }
                Ok(self.rescued.get_or_init(|| memory).write(again)?)
            }
            outcome => Ok(outcome?),
        }
    }
}

/// Whether its write-ahead log is empty. A reader would replay that at every start, and only a writer ends it.
fn is_flushed(path: &Path) -> bool {
    let is_spent = |file: fs::DirEntry| {
        file.path().extension().is_none_or(|ending| ending != "log") || file.metadata().is_ok_and(|it| it.len() == 0)
    };
    fs::read_dir(path).is_ok_and(|mut files| files.all(|file| file.is_ok_and(is_spent)))
}

fn options() -> Options {
    let mut options = Options::default();
    options.create_if_missing(true);
    options.set_log_level(LogLevel::Header);
    options.set_keep_log_file_num(1);
    options.set_write_buffer_size(8 << 20);
    options.set_max_file_opening_threads(1);
    options
}

fn in_memory() -> Result<DB> {
    let mut options = options();
    options.set_env(&Env::mem_env()?);
    // The binding makes the folder on the real disk all the same, unless it is there. RocksDB cannot use "/".
    Ok(DB::open(&options, "/dev")?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn put(database: &Database, key: &str) {
        let mut batch = WriteBatch::default();
        batch.put(key, "");
        database.write(batch).unwrap();
    }

    fn keys(database: &Database) -> Vec<u8> {
        database.get().iterator(IteratorMode::Start).flat_map(|item| item.unwrap().0).collect()
    }

    /// With the key `a`.
    fn read_only(folder: &Path) -> Database {
        put(&Database::open(Some(folder)).unwrap(), "a");
        assert!(Database::open(Some(folder)).unwrap().read_only.is_none());
        let database = Database::open(Some(folder)).unwrap();
        assert!(database.read_only.is_some());
        database
    }

    #[test]
    fn a_copy_that_was_opened_for_reading_keeps_what_is_written_to_it() {
        let folder = tempfile::tempdir().unwrap();
        put(&read_only(folder.path()), "b");
        assert_eq!(keys(&Database::open(Some(folder.path())).unwrap()), b"ab");
    }

    #[test]
    fn a_copy_that_can_no_longer_be_written_goes_on_in_memory() {
        let folder = tempfile::tempdir().unwrap();
        let database = read_only(folder.path());
        fs::remove_dir_all(folder.path().join("0")).unwrap();
        ["b", "c"].into_iter().for_each(|key| put(&database, key));
        assert_eq!(keys(&database), b"abc");
    }
}
