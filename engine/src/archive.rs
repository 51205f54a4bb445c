//! The handle on an archive, and the commit protocol.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use itertools::Itertools;
use parking_lot::Mutex;

use crate::catalog::{Entry, Index};
use crate::files::Files;
use crate::source::{Source, SourceState};
use crate::store::{Staging, Store, entry_path};
use crate::work::Budget;
use crate::{Batches, Error, Result, RowFilter, ScanUnit};

#[derive(Clone, Debug)]
pub struct ArchiveOptions {
    /// A local folder.
    pub location: String,
    /// Where indexes are kept: by default `rowback` in the user's cache folder.
    pub cache_dir: Option<PathBuf>,
    pub memory_bytes: usize,
    /// Whether to answer where there is evidence of a write that bypassed the log.
    pub allow_suspect: bool,
}

impl ArchiveOptions {
    pub fn new(location: impl Into<String>) -> Self {
        Self { location: location.into(), cache_dir: None, memory_bytes: 1 << 30, allow_suspect: false }
    }
}

/// An open archive. Any number of handles and processes can use one archive at once.
#[derive(Clone)]
pub struct Archive(Arc<Shared>);

struct Shared {
    store: Store,
    index: Index,
    files: Files,
    budget: Budget,
    allow_suspect: bool,
    /// The sources as of an entry's number.
    sources: Mutex<(u64, Vec<Arc<SourceState>>)>,
}

impl Archive {
    /// An archive that does not exist is empty, and is created by its first commit.
    pub fn open(options: ArchiveOptions) -> Result<Self> {
        let store = Store::open(&options.location)?;
        let cache_dir = options.cache_dir.or_else(|| Some(dirs::cache_dir()?.join("rowback")));
        let index_name = format!("{:032x}", xxhash_rust::xxh3::xxh3_128(store.location().as_bytes()));
        let index = Index::open(cache_dir.map(|folder| folder.join(index_name)).as_deref(), &store)?;
        let budget = Budget::new(options.memory_bytes);
        let files = Files::new(store.clone(), budget.cache_bytes);
        let (allow_suspect, sources) = (options.allow_suspect, Mutex::default());
        Ok(Self(Arc::new(Shared { store, index, files, budget, allow_suspect, sources })))
    }

    /// Every source, with all that has been committed so far by any process.
    pub fn sources(&self) -> Result<Vec<Source>> {
        let mut cached = self.0.sources.lock();
        let newest = self.catch_up()?;
        if cached.0 != newest {
            let load = |record| SourceState::load(self.index(), record, self.budget()).map(Arc::new);
            *cached = (newest, self.index().sources()?.into_iter().map(load).try_collect()?);
        }
        Ok(cached.1.iter().map(|state| Source::new(self.clone(), state.clone())).collect())
    }

    /// The same, but fails where nothing is stored, since that is most often a mistyped location.
    pub fn existing_sources(&self) -> Result<Vec<Source>> {
        Some(self.sources()?).filter(|sources| !sources.is_empty()).ok_or_else(|| {
            Error::Input(format!(
                "there is no archive at {}\n  try:   another --archive, or start one with rowback ingest or rowback snapshot",
                self.store().location()
            ))
        })
    }

    /// The source of that name, or else the only one.
    pub fn source(&self, name: Option<&str>) -> Result<Source> {
        let sources = self.existing_sources()?;
        let names = || sources.iter().map(Source::name).join(", ");
        let chosen = sources.iter().filter(|source| name.is_none_or(|name| name == source.name())).exactly_one();
        chosen.cloned().map_err(|_| match name {
            Some(name) => Error::Usage(format!("the archive has no source `{name}`; it has {}", names())),
            None => Error::Usage(format!("the archive has several sources; pick one with --source-name: {}", names())),
        })
    }

    /// Reads one unit of a [`ScanPlan`](crate::ScanPlan). Nothing happens until the first batch is asked for.
    pub fn read(&self, unit: &ScanUnit, filter: Option<Arc<dyn RowFilter>>) -> Result<Batches> {
        Ok(unit.read(self.files(), filter))
    }

    /// Publishes `entry` and the staged files that it names. False if another writer has broken a precondition.
    pub(crate) fn commit(&self, entry: &Entry, staging: &Staging) -> Result<bool> {
        let (added, bytes) = (entry.added_files(), entry.encode()?);
        staging.keep(&added)?;
        loop {
            let newest = self.catch_up()?;
            for precondition in &entry.requires {
                if !self.index().satisfies(precondition)? {
                    staging.release(&added);
                    return Ok(false);
                }
            }
            if self.store().create(&entry_path(newest + 1), bytes.clone())? {
                return self.catch_up().map(|_| true);
            }
        }
    }

    pub(crate) fn catch_up(&self) -> Result<u64> {
        self.index().catch_up(self.store())
    }

    pub(crate) fn store(&self) -> &Store {
        &self.0.store
    }

    pub(crate) fn index(&self) -> &Index {
        &self.0.index
    }

    pub(crate) fn files(&self) -> &Files {
        &self.0.files
    }

    pub(crate) fn budget(&self) -> &Budget {
        &self.0.budget
    }

    pub(crate) fn allows_suspect(&self) -> bool {
        self.0.allow_suspect
    }
}

impl fmt::Debug for Archive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Archive").field(&self.store().location()).finish()
    }
}
