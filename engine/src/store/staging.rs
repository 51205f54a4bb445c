//! Files that are written but that no manifest entry names yet.

use std::collections::HashSet;
use std::sync::Arc;
use std::thread::JoinHandle;

use bytes::Bytes;
use itertools::Itertools;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{ObjectId, ObjectKind, Store};
use crate::error::Doing;
use crate::stop::Stop;
use crate::{Error, Result};

const PACK_BYTES: usize = 8 << 20;

/// How a job's files become objects.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stowing {
    /// Files below this size share objects, once the job has written so many of them alone.
    small_bytes: usize,
    lone_small_files: usize,
    puts_in_flight: usize,
}

impl Stowing {
    /// A small archive keeps plain Parquet objects that any tool opens; thousands of tables must not cost a put each.
    pub(crate) const BULK: Self = Self { small_bytes: 256 << 10, lone_small_files: 64, puts_in_flight: 4 };
    /// What a follower has seen since its last commit costs one put.
    pub(crate) const TAIL: Self = Self { small_bytes: PACK_BYTES / 2, lone_small_files: 0, ..Self::BULK };

    /// For files that would keep a pack's others from being deleted.
    pub(crate) const ALONE: Self = Self { small_bytes: 0, ..Self::BULK };

    /// Each put is waited for.
    pub(crate) fn serial(self) -> Self {
        Self { puts_in_flight: 0, ..self }
    }
}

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
    stowing: Stowing,
    stop: Stop,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    unpublished: HashSet<ObjectId>,
    puts: Vec<JoinHandle<Result<()>>>,
    /// A failed put is reported to one caller, and may have held the files of others.
    has_failed: bool,
    small_files: usize,
    pack: Option<(ObjectId, Vec<u8>)>,
}

impl Staging {
    pub(crate) fn new(store: Store, stowing: Stowing, stop: Stop) -> Self {
        Self(Arc::new(Shared { store, stowing, stop, state: Mutex::default() }))
    }

    /// The file can be read after [`Self::flush`].
    pub(crate) fn add(&self, kind: ObjectKind, bytes: Vec<u8>, footer: usize) -> Result<FileRef> {
        self.0.stop.check()?;
        let (length, checksum, footer) =
            (bytes.len() as u64, xxhash_rust::xxh3::xxh3_64(&bytes[footer..]), footer as u64);
        let mut state = self.0.state.lock();
        let small = bytes.len() < self.0.stowing.small_bytes;
        state.small_files += usize::from(small);
        if !small || state.small_files <= self.0.stowing.lone_small_files {
            let object = ObjectId::new(kind);
            state.put(&self.0, object, bytes)?;
            return Ok(FileRef { object, offset: 0, length, footer, checksum });
        }
        let (object, pack) = state.pack.get_or_insert_with(|| (ObjectId::new(ObjectKind::Pack), Vec::new()));
        let file = FileRef { object: *object, offset: pack.len() as u64, length, footer, checksum };
        pack.extend_from_slice(&bytes);
        if pack.len() >= PACK_BYTES {
            state.put_pack(&self.0)?;
        }
        Ok(file)
    }

    /// Waits until every file added so far is in the store.
    pub(crate) fn flush(&self) -> Result<()> {
        let mut state = self.0.state.lock();
        state.put_pack(&self.0)?;
        state.wait_until_at_most(0)
    }

    /// Makes `files` durable and exempts them from clean-up. Call it before the entry that names them is written:
    /// a put that seems to fail may still have happened. Gives the objects that were not exempt already.
    pub(crate) fn keep(&self, files: &[FileRef]) -> Result<Vec<ObjectId>> {
        self.flush()?;
        for file in files.iter().unique_by(|file| file.object.kind) {
            self.0.store.sync_names(&file.object.path())?;
        }
        let mut state = self.0.state.lock();
        Ok(files.iter().map(|file| file.object).filter(|object| state.unpublished.remove(object)).collect())
    }

    /// Gives up all objects, for the job's own process to [`adopt`](Self::adopt).
    pub(crate) fn hand_over(self) -> Result<Vec<ObjectId>> {
        self.flush()?;
        let objects = self.0.state.lock().unpublished.drain().collect_vec();
        objects
            .iter()
            .unique_by(|object| object.kind)
            .try_for_each(|object| self.0.store.sync_names(&object.path()))?;
        Ok(objects)
    }

    /// Under one name, another machine may have another folder or another store. Its files must never be published.
    pub(crate) fn adopt(&self, objects: Vec<ObjectId>) -> Result<()> {
        if let Some(object) = objects.first()
            && !self.0.store.has(&object.path())?
        {
            let location = self.0.store.location();
            return Err(Error::Input(format!(
                "what a worker writes to {location} does not show here: it has another one"
            )));
        }
        self.release(objects);
        Ok(())
    }

    /// Takes back [`Self::keep`], for an entry that is known not to have been written.
    pub(crate) fn release(&self, kept: Vec<ObjectId>) {
        self.0.state.lock().unpublished.extend(kept);
    }
}

impl State {
    fn put(&mut self, shared: &Shared, object: ObjectId, bytes: Vec<u8>) -> Result<()> {
        let (store, in_flight) = (shared.store.clone(), shared.stowing.puts_in_flight);
        self.unpublished.insert(object);
        self.wait_until_at_most(in_flight.saturating_sub(1))?;
        let put = std::thread::Builder::new().spawn(move || store.put(&object.path(), Bytes::from(bytes)));
        self.puts.push(put.doing(|| "starting a write").inspect_err(|_| self.has_failed = true)?);
        self.wait_until_at_most(in_flight)
    }

    fn put_pack(&mut self, shared: &Shared) -> Result<()> {
        self.pack.take().map_or(Ok(()), |(object, bytes)| self.put(shared, object, bytes))
    }

    fn wait_until_at_most(&mut self, in_flight: usize) -> Result<()> {
        while self.puts.len() > in_flight {
            let outcome = self.puts.remove(0).join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            outcome.inspect_err(|_| self.has_failed = true)?;
        }
        match self.has_failed {
            true => Err(std::io::Error::other("an earlier write of this job failed")).doing(|| "writing the archive"),
            false => Ok(()),
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        let state = self.state.get_mut();
        state.puts.drain(..).for_each(|put| drop(put.join()));
        // No entry names them, so any that cannot be deleted now are collected later.
        let _ = self.store.delete(&state.unpublished.iter().map(ObjectId::path).collect_vec());
    }
}
