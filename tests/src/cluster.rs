//! `rowback scheduler` and its workers, running beside a test.

use std::cell::RefCell;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use tempfile::{NamedTempFile, TempDir};

use crate::{Background, Bucket, Minio, Proxy, Run, eventually, program};

thread_local! {
    static HOSTING: RefCell<Option<Hosting>> = const { RefCell::new(None) };
}

/// Where new archives go while a test runs [`on_cluster`].
#[derive(Clone)]
pub(crate) struct Hosting {
    pub bucket: Bucket,
    /// In which MinIO keeps the bucket.
    pub folder: PathBuf,
    pub scheduler: String,
}

/// A scheduler or a worker, with a home folder of its own and no credentials. Killed when dropped.
pub struct Daemon {
    process: Background,
    log: NamedTempFile,
    home: TempDir,
}

/// A scheduler on a free port of loopback.
pub struct Cluster {
    pub scheduler: Daemon,
    pub address: String,
}

/// Runs a test with a scheduler and two workers. Each [`Archive::new`](crate::Archive::new) of this thread is then in a
/// real MinIO, and each command that takes `--cluster` gets it.
pub fn on_cluster(name: &str, test: impl FnOnce() -> Result<()>) -> Result<()> {
    let Some(minio) = Minio::start(name)? else { return Ok(()) };
    let (cluster, proxy) = (Cluster::start()?, Proxy::to(minio.port())?);
    let worker = || cluster.worker(|worker| worker.envs(Minio::bucket_at(proxy.port()).environment));
    let _workers = (worker()?, worker()?);
    let (bucket, folder) = (Minio::bucket_at(minio.port()), minio.bucket_folder());
    HOSTING.set(Some(Hosting { bucket, folder, scheduler: cluster.address.clone() }));
    let outcome = test();
    HOSTING.set(None);
    outcome?;
    if proxy.returned_bytes() == 0 {
        crate::leave_out(name, "the test asked nothing of the workers");
        ensure!(std::env::var("CI").as_deref() != Ok("true"), "the workers have not read the archive");
    }
    Ok(())
}

impl Hosting {
    pub(crate) fn current() -> Option<Self> {
        HOSTING.with_borrow(Clone::clone)
    }
}

impl Cluster {
    pub fn start() -> Result<Self> {
        Self::start_at("127.0.0.1:0")
    }

    pub fn start_at(address: &str) -> Result<Self> {
        let scheduler = Daemon::start(program()?, "scheduler", |it| it.args(["--listen", address]), "scheduling on")?;
        let log = scheduler.log();
        let address = log.lines().find_map(|line| line.strip_prefix("scheduling on ")).context("no address")?.into();
        Ok(Self { scheduler, address })
    }

    /// Of one core, once it has joined.
    pub fn worker(&self, adjust: impl FnOnce(&mut Command) -> &mut Command) -> Result<Daemon> {
        let flags = ["--scheduler", &self.address, "--cores=1"];
        Daemon::start(program()?, "worker", |worker| adjust(worker.args(flags)), "joined the cluster")
    }
}

impl Daemon {
    fn start(
        program: &Path,
        role: &str,
        adjust: impl FnOnce(&mut Command) -> &mut Command,
        ready: &str,
    ) -> Result<Self> {
        let (log, home, mut command) = (NamedTempFile::new()?, TempDir::new()?, Command::new(program));
        command.arg(role).envs([("HOME", home.path()), ("TMPDIR", home.path())]).env("NO_PROXY", "127.0.0.1");
        command.env_remove("MYSQL_PWD").env_remove("XDG_CACHE_HOME").stdin(Stdio::null()).stderr(log.reopen()?);
        let mut daemon = Self { process: Background(adjust(&mut command).spawn()?), log, home };
        eventually(&format!("the {role} is ready"), || {
            ensure!(daemon.process.0.try_wait()?.is_none(), "the {role} ended:\n{}", daemon.log());
            Ok(daemon.log().split_once(ready).is_some_and(|(_, rest)| rest.contains('\n')))
        })?;
        Ok(daemon)
    }

    pub fn id(&self) -> u32 {
        self.process.0.id()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap_or_default()
    }

    /// Its temporary files are there too.
    pub fn home(&self) -> &Path {
        self.home.path()
    }

    pub fn signal(&self, name: &str) -> Result<()> {
        Command::new("sh").args(["-c", &format!("kill -{name} {}", self.id())]).succeed().map(drop)
    }

    /// Its exit status.
    pub fn wait(&mut self) -> Result<Option<i32>> {
        Ok(self.process.0.wait()?.code())
    }
}
