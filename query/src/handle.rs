//! The handle on an archive, from which every job starts.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use rowback_engine::{
    Archive, ArchiveOptions, CompactOptions, CompactReport, IngestOptions, IngestReport, PointSpec, Progress, Schema,
    SnapshotOptions, Source, TableFilter,
};
use rowback_formats::TimeZone;

use crate::connection::Address;
use crate::remote::Remote;
use crate::{Error, Result, ServerOptions, Session, SessionOptions, SourceOptions, point};

/// What one worker may hold: a unit being read, and what is being made of it.
const WORKER_BYTES: usize = 128 << 20;

/// Where an archive is, and how to work with it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The archive's folder, or `s3://`, `gs://` or `az://` with a bucket and a prefix.
    pub archive: String,
    /// Where the archive's index is kept. It can be deleted at any time. By default, in the user's cache folder.
    pub cache_dir: Option<PathBuf>,
    /// One of the archive's sources. It need not be named if it is the only one.
    pub source_name: Option<String>,
    /// What a job may hold in memory.
    pub memory_bytes: usize,
    /// The zone of times without an offset. By default the source's, or the machine's where that is not known.
    pub time_zone: Option<TimeZone>,
    /// Whether to read rows that are suspected to have drifted from the source's.
    pub allow_suspect: bool,
}

impl Options {
    /// The defaults, with 1 GiB of memory.
    pub fn new(archive: impl Into<String>) -> Self {
        Self {
            archive: archive.into(),
            cache_dir: None,
            source_name: None,
            memory_bytes: 1 << 30,
            time_zone: None,
            allow_suspect: false,
        }
    }
}

/// An open archive. Clones are cheap, and other processes may work on the archive at the same time.
#[derive(Clone)]
pub struct Rowback {
    pub(crate) archive: Archive,
    pub(crate) options: Arc<Options>,
    pub(crate) progress: Arc<dyn Progress + Send>,
    pub(crate) remote: Option<Arc<Remote>>,
}

impl Rowback {
    /// Opens an archive, or the place for one: nothing is created before something is stored.
    pub async fn open(options: Options) -> Result<Self> {
        let mut archive = ArchiveOptions::new(options.archive.clone());
        archive.cache_dir.clone_from(&options.cache_dir);
        archive.memory_bytes = options.memory_bytes;
        archive.allow_suspect = options.allow_suspect;
        let archive = unblock(move || Ok(Archive::open(archive)?)).await?;
        Ok(Self { archive, options: Arc::new(options), progress: Arc::new(()), remote: None })
    }

    /// A handle whose long jobs report to `progress`.
    #[must_use]
    pub fn with_progress(self, progress: Arc<dyn Progress + Send>) -> Self {
        Self { progress, ..self }
    }

    /// Where the archive is, as the options gave it.
    pub fn location(&self) -> &str {
        &self.options.archive
    }

    /// Stores dumps and binlog files. They may come in any order, and repeating one changes nothing.
    pub async fn ingest(&self, mut options: IngestOptions) -> Result<IngestReport> {
        options.source = options.source.or_else(|| self.options.source_name.clone());
        options.time_zone = options.time_zone.or(self.options.time_zone);
        options.dump_clock = options.dump_clock.or(options.time_zone).or_else(|| Some(machine_time_zone()));
        self.run(move |this| Ok(this.archive.ingest(&options, &*this.progress)?)).await
    }

    /// The same, with a live server's definitions for dumps that have only rows.
    pub async fn ingest_with_schema(&self, options: IngestOptions, server: &ServerOptions) -> Result<IngestReport> {
        self.ingest(IngestOptions { schema: Some(Schema::Server(server.negotiate().await?)), ..options }).await
    }

    /// Stores a consistent snapshot of a live server, which is only read.
    pub async fn snapshot(&self, server: impl Into<SourceOptions>, tables: TableFilter) -> Result<IngestReport> {
        let server = server.into();
        let options =
            SnapshotOptions { access: server.negotiate().await?, source: self.options.source_name.clone(), tables };
        let archive = self.archive_with_workers(Some(server.snapshot_server.unwrap_or(server.server).address()?));
        self.run(move |this| Ok(archive.snapshot(&options, &*this.progress)?)).await
    }

    /// Folds recent changes into the form that is fastest to read. No answer changes.
    pub async fn compact(&self, options: CompactOptions) -> Result<CompactReport> {
        self.run(move |this| Ok(this.archive_with_workers(None).compact(&options, &*this.progress)?)).await
    }

    fn archive_with_workers(&self, server: Option<Address>) -> Archive {
        self.remote.as_ref().map_or(self.archive.clone(), |remote| self.archive.with_workers(remote.for_engine(server)))
    }

    /// Reads a point: `2027-01-02 14:25:26[.ffffff][+08:00]`, `10 minutes ago`, a GTID or GTID set,
    /// `binlog.000042:1234`, a statement's ID, or `latest`. Wrap it in [`PointSpec::Before`] to stop just short of it.
    pub async fn point(&self, text: &str) -> Result<PointSpec> {
        let zone = self.run(|this| Ok(this.time_zone(&this.source()?))).await?;
        point::parse(text, &zone, now_micros())
    }

    /// Starts a SQL session. What `options` leaves open is taken from this handle's.
    pub async fn session(&self, options: SessionOptions) -> Result<Session> {
        self.run(move |this| this.start_session(options)).await
    }

    pub(crate) fn start_session(&self, options: SessionOptions) -> Result<Session> {
        let session = Session::new(self.archive.clone(), self.completed(options)?)?;
        #[cfg(feature = "cluster")]
        let session = session.with_workers(self.remote.clone(), self.progress.clone());
        Ok(session)
    }

    /// With this handle's choices for what is left open.
    pub(crate) fn completed(&self, mut options: SessionOptions) -> Result<SessionOptions> {
        options.source = options.source.or_else(|| self.options.source_name.clone());
        let source = self.archive.source(options.source.as_deref())?;
        options.time_zone = options.time_zone.or(Some(self.time_zone(&source)));
        options.memory_bytes = options.memory_bytes.min(self.options.memory_bytes);
        Ok(options)
    }

    /// How many threads may read and write rows side by side.
    pub(crate) fn workers(&self) -> usize {
        self.affordable(machine_cores())
    }

    /// The same for threads that spend their time on the archive's files.
    pub(crate) fn readers(&self) -> usize {
        self.affordable(self.workers() * self.archive.readers_per_core())
    }

    fn affordable(&self, threads: usize) -> usize {
        (self.options.memory_bytes / WORKER_BYTES).clamp(1, threads)
    }

    pub(crate) fn source(&self) -> Result<Source> {
        Ok(self.in_its_zone(self.archive.source(self.options.source_name.as_deref())?))
    }

    /// The one that is named, or else all.
    pub(crate) fn sources(&self) -> Result<Vec<Source>> {
        match self.options.source_name {
            Some(_) => Ok(vec![self.source()?]),
            None => Ok(self.archive.existing_sources()?.into_iter().map(|source| self.in_its_zone(source)).collect()),
        }
    }

    fn in_its_zone(&self, source: Source) -> Source {
        let zone = self.time_zone(&source);
        source.displayed_in(zone)
    }

    pub(crate) fn time_zone(&self, source: &Source) -> TimeZone {
        let of_source = || TimeZone::parse(source.time_zone()?).ok();
        self.options.time_zone.or_else(of_source).unwrap_or_else(machine_time_zone)
    }

    pub(crate) async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce(Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let this = self.clone();
        unblock(move || job(this)).await
    }
}

impl fmt::Debug for Rowback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rowback").field("options", &self.options).finish_non_exhaustive()
    }
}

/// Runs blocking work off the runtime's own threads.
pub(crate) async fn unblock<T: Send + 'static>(job: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(job).await.map_err(|error| Error::Failed(error.to_string()))?
}

pub(crate) fn now_micros() -> i64 {
    chrono::Utc::now().timestamp_micros()
}

pub(crate) fn machine_cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// `TZ` or the system's setting; where neither is a zone's name, the offset that holds now.
fn machine_time_zone() -> TimeZone {
    let name = std::env::var("TZ").ok().or_else(|| iana_time_zone::get_timezone().ok());
    name.and_then(|name| TimeZone::parse(name.trim_start_matches(':')).ok())
        .unwrap_or_else(|| TimeZone::fixed(chrono::Local::now().offset().local_minus_utc()))
}
