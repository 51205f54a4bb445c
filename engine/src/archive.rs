//! The handle on an archive, and the commit protocol.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use itertools::Itertools;
use object_store::ObjectStore;
use parking_lot::Mutex;

use crate::catalog::{Appended, Change, Claim, Entry, Index, Record, SourceId};
use crate::files::Files;
use crate::source::{PinnedCut, Source, SourceState};
use crate::stop::Stop;
use crate::store::{Staging, Store, Stowing};
use crate::work::Budget;
use crate::{Error, Result, Workers};

/// How often a job starts over because other writers changed its source first.
const MAX_ATTEMPTS: usize = 16;
/// What a claim asks for, on top of twice the time that the attempt before it took.
const CLAIM_MARGIN: Duration = Duration::from_secs(3);

#[derive(Clone, Debug)]
pub struct ArchiveOptions {
    /// A local folder, or `s3://`, `gs://` or `az://` with a bucket and a prefix.
    pub location: String,
    /// A store of the caller's own making, with the archive at its root. `location` is then only its name.
    pub store: Option<Arc<dyn ObjectStore>>,
    /// Where indexes and a follower's spool are kept: by default `rowback` in the user's cache folder.
    pub cache_dir: Option<PathBuf>,
    pub memory_bytes: usize,
    /// Whether to answer where there is evidence of a write that bypassed the log.
    pub allow_suspect: bool,
}

impl ArchiveOptions {
    pub fn new(location: impl Into<String>) -> Self {
        Self { location: location.into(), store: None, cache_dir: None, memory_bytes: 1 << 30, allow_suspect: false }
    }

    fn open_store(&self) -> Result<Store> {
        match &self.store {
            Some(objects) => Store::remote(objects.clone(), Default::default(), &self.location),
            None => Store::open(&self.location),
        }
    }
}

/// An open archive. Any number of handles and processes can use one archive at once.
#[derive(Clone)]
pub struct Archive {
    shared: Arc<Shared>,
    budget: Budget,
    /// Fails the jobs of this handle at their next write.
    stop: Stop,
    pinned: Option<Arc<PinnedCut>>,
    workers: Option<Arc<dyn Workers>>,
}

struct Shared {
    store: Store,
    index: Index,
    files: Files,
    cache_dir: Option<PathBuf>,
    allow_suspect: bool,
    /// The sources as of an entry's number.
    sources: Mutex<(u64, Vec<Arc<SourceState>>)>,
}

impl Shared {
    fn detached(store: Store, index: Index, files: Files) -> Self {
        Self { store, index, files, cache_dir: None, allow_suspect: false, sources: Mutex::default() }
    }
}

impl Archive {
    /// An archive that does not exist is empty, and is created by its first commit.
    pub fn open(options: ArchiveOptions) -> Result<Self> {
        let store = options.open_store()?;
        let own_name = format!("{:032x}", xxhash_rust::xxh3::xxh3_128(store.location().as_bytes()));
        let cache_dir = options.cache_dir.or_else(|| Some(dirs::cache_dir()?.join("rowback")));
        let cache_dir = cache_dir.map(|folder| folder.join(own_name));
        let (index, budget) = (Index::open(cache_dir.as_deref(), &store)?, Budget::new(options.memory_bytes));
        let cache_dir = cache_dir.filter(|_| index.is_on_disk());
        let files = Files::new(store.clone(), budget.cache_bytes);
        let (allow_suspect, sources) = (options.allow_suspect, Mutex::default());
        Ok(Self::of(Shared { store, index, files, cache_dir, allow_suspect, sources }, budget))
    }

    /// A handle that never reads the manifest and keeps nothing on disk. It reads the units and does the tasks that
    /// another process has planned.
    pub fn detached(options: &ArchiveOptions) -> Result<Self> {
        let (store, budget) = (options.open_store()?.detached(), Budget::new(options.memory_bytes));
        let (index, files) = (Index::detached(None)?, Files::new(store.clone(), budget.cache_bytes));
        Ok(Self::of(Shared::detached(store, index, files), budget))
    }

    /// What the archive now says of names, definitions and points, without its lists of rows' files.
    pub fn excerpt(&self) -> Result<Vec<u8>> {
        self.index().excerpt()
    }

    /// A handle that knows only an [excerpt](Self::excerpt). It can resolve points and names, and plan nothing.
    pub fn knowing(&self, excerpt: &[u8]) -> Result<Self> {
        let (store, index, files) = (self.store().clone(), Index::detached(Some(excerpt))?, self.files().clone());
        Ok(Self::of(Shared::detached(store, index, files), self.budget))
    }

    fn of(shared: Shared, budget: Budget) -> Self {
        Self { shared: Arc::new(shared), budget, stop: Stop::default(), pinned: None, workers: None }
    }

    /// A handle whose compactions and snapshots leave the rows to `workers`.
    #[must_use]
    pub fn with_workers(&self, workers: Arc<dyn Workers>) -> Self {
        Self { workers: Some(workers), ..self.clone() }
    }

    pub(crate) fn workers(&self) -> Option<&Arc<dyn Workers>> {
        self.workers.as_ref()
    }

    /// A handle whose jobs end on request.
    pub(crate) fn until(&self, stop: &Stop) -> Self {
        Self { stop: stop.clone(), ..self.clone() }
    }

    /// A handle whose jobs keep to the calling thread, and leave the workers to others.
    pub(crate) fn serial(&self) -> Self {
        Self { budget: Budget { jobs: 0, ..self.budget }, ..self.clone() }
    }

    /// A handle for one of so many jobs that share the memory.
    pub(crate) fn shared_among(&self, jobs: usize) -> Self {
        Self { budget: self.budget.share(jobs), ..self.clone() }
    }

    pub(crate) fn pinned_to(&self, pinned: PinnedCut) -> Self {
        Self { pinned: Some(Arc::new(pinned)), ..self.clone() }
    }

    pub(crate) fn pinned_cut(&self) -> Option<&PinnedCut> {
        self.pinned.as_deref()
    }

    /// Every source, with all that has been committed so far by any process.
    pub fn sources(&self) -> Result<Vec<Source>> {
        let mut cached = self.shared.sources.lock();
        // No entry comes between the looks at one source.
        self.index().caught_up(self.store(), |newest| {
            if cached.0 != newest {
                *cached = (newest, SourceState::load_all(self.index(), self.budget())?);
            }
            Ok(())
        })?;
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

    /// The source of that name, or else the only one that is not a shard.
    pub fn source(&self, name: Option<&str>) -> Result<Source> {
        let sources = self.existing_sources()?;
        let names = || sources.iter().map(Source::name).join(", ");
        let is_shard = |source: &Source| sources[0].merge().is_some_and(|it| it.shards.contains_key(source.name()));
        let chosen = sources.iter().filter(|it| name.map_or(!is_shard(it), |name| name == it.name())).exactly_one();
        chosen.cloned().map_err(|_| match name {
            Some(name) => Error::Usage(format!("the archive has no source `{name}`; it has {}", names())),
            None => Error::several_sources(&names()),
        })
    }

    pub(crate) fn staging(&self, stowing: Stowing) -> Staging {
        let stowing = if self.budget.jobs == 0 { stowing.serial() } else { stowing };
        Staging::new(self.store().clone(), stowing, self.stop.clone())
    }

    /// Publishes `entry` and the staged files that it names. False if another writer has broken a precondition.
    pub(crate) fn commit(&self, entry: &Entry, staging: &Staging) -> Result<bool> {
        let kept = staging.keep(&entry.added_files())?;
        let appended = self.index().append(self.store(), entry)?;
        if appended == Appended::Refused {
            staging.release(kept);
        }
        Ok(appended == Appended::Done)
    }

    /// Repeats a job that replaces files until it says that its entries were taken. Its inputs can be replaced, and
    /// even collected, while it reads them.
    pub(crate) fn until_unopposed(&self, mut attempt: impl FnMut() -> Result<bool>) -> Result<()> {
        let mut misses = 0;
        loop {
            match attempt() {
                Ok(true) => return Ok(()),
                Ok(false) => {}
                Err(Error::Missing(_)) if misses < MAX_ATTEMPTS / 4 => misses += 1,
                Err(error) => return Err(error),
            }
            self.catch_up()?;
        }
    }

    /// Commits the entry that `attempt` makes for a source, if it makes one, and repeats it while it is overtaken.
    /// A follower would always overtake it, and is asked to wait.
    pub(crate) fn revise<T>(
        &self,
        staging: &Staging,
        mut attempt: impl FnMut() -> Result<(SourceId, Option<Entry>, T)>,
    ) -> Result<T> {
        let mut claimed = None;
        for _ in 0..MAX_ATTEMPTS {
            let begun = Instant::now();
            self.catch_up()?;
            let (source, entry, outcome) = attempt()?;
            let release = claimed.map(|claim| Change::Remove(source, Record::Claim(claim)));
            let Some(mut entry) = entry.or_else(|| claimed.map(|_| Entry::empty())) else {
                return Ok(outcome);
            };
            entry.changes.extend(release);
            if self.commit(&entry, staging)? {
                return Ok(outcome);
            }
            if self.index().head(source)?.is_followed() {
                let millis = (2 * begun.elapsed() + CLAIM_MARGIN).as_millis() as u64;
                let claim = *claimed.insert(Claim { id: uuid::Uuid::new_v4(), millis });
                self.commit(&Entry::replacing(source, Vec::new(), vec![Record::Claim(claim)]), staging)?;
            }
        }
        Err(Error::Input(
            "other writers keep changing this source; run the command again when they have finished".into(),
        ))
    }

    pub(crate) fn catch_up(&self) -> Result<()> {
        self.index().caught_up(self.store(), |_| Ok(()))
    }

    /// The same for every way of spelling it.
    pub fn location(&self) -> &str {
        self.store().location()
    }

    /// How many units each core should have under way. With a remote store, a reader mostly waits.
    pub fn readers_per_core(&self) -> usize {
        if self.store().is_remote() { 4 } else { 1 }
    }

    pub(crate) fn store(&self) -> &Store {
        &self.shared.store
    }

    pub(crate) fn index(&self) -> &Index {
        &self.shared.index
    }

    pub(crate) fn files(&self) -> &Files {
        &self.shared.files
    }

    pub(crate) fn budget(&self) -> &Budget {
        &self.budget
    }

    pub(crate) fn stop(&self) -> &Stop {
        &self.stop
    }

    /// This archive's own folder on this machine. Anything in it can be deleted at any time.
    pub(crate) fn cache_dir(&self) -> Option<&Path> {
        self.shared.cache_dir.as_deref()
    }

    /// Where large temporary files go. The system's own folder for them is often in memory.
    pub(crate) fn scratch_dir(&self) -> PathBuf {
        let own = self.cache_dir().filter(|folder| crate::store::create_private_folder(folder).is_ok());
        own.map_or_else(std::env::temp_dir, PathBuf::from)
    }

    pub(crate) fn allows_suspect(&self) -> bool {
        self.shared.allow_suspect
    }
}

impl fmt::Debug for Archive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Archive").field(&self.store().location()).finish()
    }
}
