//! Files that are written but that no manifest entry names yet.

use std::collections::HashSet;
use std::sync::Arc;
use std::thread::JoinHandle;

use bytes::Bytes;
use itertools::Itertools;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{ObjectId, ObjectKind, Store};
use crate::Result;
use crate::error::Doing;

/// Files below this size share objects, once a job has written [`LONE_SMALL_FILES`] of them.
const SMALL_FILE_BYTES: usize = 256 << 10;
/// A small archive keeps plain Parquet objects that any tool opens; thousands of tables must not cost a put each.
const LONE_SMALL_FILES: usize = 64;
const PACK_BYTES: usize = 8 << 20;
const PUTS_IN_FLIGHT: usize = 4;

/// Where a file's bytes are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct FileRef {
    pub object: ObjectId,
    pub offset: u64,
    pub length: u64,
    /// Where its footer starts, which has the checksums of the bytes before it. 0 for a file that is only read whole.
    pub footer: u64,
    /// XXH3 of the bytes from there on.
    pub checksum: u64,
}

/// Writes one job's files in the background. Those that the job does not [`keep`](Self::keep) go with the last clone.
#[derive(Clone)]
pub(crate) struct Staging(Arc<Shared>);

struct Shared {
    store: Store,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    unpublished: HashSet<ObjectId>,
    puts: Vec<JoinHandle<Result<()>>>,
    small_files: usize,
    pack: Option<(ObjectId, Vec<u8>)>,
}

impl Staging {
    pub(crate) fn new(store: Store) -> Self {
        Self(Arc::new(Shared { store, state: Mutex::default() }))
    }

    /// The file can be read after [`Self::flush`].
    pub(crate) fn add(&self, kind: ObjectKind, bytes: Vec<u8>, footer: usize) -> Result<FileRef> {
        let (length, checksum, footer) =
            (bytes.len() as u64, xxhash_rust::xxh3::xxh3_64(&bytes[footer..]), footer as u64);
        let mut state = self.0.state.lock();
        let small = bytes.len() < SMALL_FILE_BYTES;
        state.small_files += usize::from(small);
        if !small || state.small_files <= LONE_SMALL_FILES {
            let object = ObjectId::new(kind);
            state.put(&self.0.store, object, bytes)?;
            return Ok(FileRef { object, offset: 0, length, footer, checksum });
        }
        let (object, pack) = state.pack.get_or_insert_with(|| (ObjectId::new(ObjectKind::Pack), Vec::new()));
        let file = FileRef { object: *object, offset: pack.len() as u64, length, footer, checksum };
        pack.extend_from_slice(&bytes);
        if pack.len() >= PACK_BYTES {
            state.put_pack(&self.0.store)?;
        }
        Ok(file)
    }

    /// Waits until every file added so far is in the store.
    pub(crate) fn flush(&self) -> Result<()> {
        let mut state = self.0.state.lock();
        state.put_pack(&self.0.store)?;
        state.wait_until_at_most(0)
    }

    /// Makes `files` durable and exempts them from clean-up. Call it before the entry that names them is written:
    /// a put that seems to fail may still have happened.
    pub(crate) fn keep(&self, files: &[FileRef]) -> Result<()> {
        self.flush()?;
        for file in files.iter().unique_by(|file| file.object.kind) {
            self.0.store.sync_names(&file.object.path())?;
        }
        let mut state = self.0.state.lock();
        for file in files {
            state.unpublished.remove(&file.object);
        }
        Ok(())
    }

    /// Takes back [`Self::keep`], for an entry that is known not to have been written.
    pub(crate) fn release(&self, files: &[FileRef]) {
        self.0.state.lock().unpublished.extend(files.iter().map(|file| file.object));
    }
}

impl State {
    fn put(&mut self, store: &Store, object: ObjectId, bytes: Vec<u8>) -> Result<()> {
        self.wait_until_at_most(PUTS_IN_FLIGHT - 1)?;
        self.unpublished.insert(object);
        let store = store.clone();
        let put = std::thread::Builder::new().spawn(move || store.put(&object.path(), Bytes::from(bytes)));
        self.puts.push(put.doing(|| "starting a write")?);
        Ok(())
    }

    fn put_pack(&mut self, store: &Store) -> Result<()> {
        self.pack.take().map_or(Ok(()), |(object, bytes)| self.put(store, object, bytes))
    }

    fn wait_until_at_most(&mut self, in_flight: usize) -> Result<()> {
        while self.puts.len() > in_flight {
            self.puts.remove(0).join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        }
        Ok(())
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        let state = self.state.get_mut();
        state.puts.drain(..).for_each(|put| drop(put.join()));
        // An object that cannot be deleted wastes space and nothing more: no entry names it.
        state.unpublished.iter().for_each(|object| drop(self.store.delete(&object.path())));
    }
}
