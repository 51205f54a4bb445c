//! An archive in a temporary folder, and the `rowback` commands that work on it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use tempfile::TempDir;

use crate::cluster::Hosting;
use crate::{Answer, Bucket, Outcome, Run, Server, answer, program};

const CLUSTER_COMMANDS: [&str; 5] = ["sql", "export", "restore", "compact", "snapshot"];

/// An archive with an index and a home folder of its own.
pub struct Archive {
    folder: TempDir,
    /// Its location and how to get there, unless it is in `folder`.
    environment: Vec<(&'static str, String)>,
    path: PathBuf,
    /// For the commands that take `--cluster`.
    scheduler: Option<String>,
}

impl Archive {
    /// The exit status that says "the archive does not know".
    pub const REFUSED: i32 = 3;

    /// A place for an archive; the first command creates it.
    pub fn new() -> Result<Self> {
        let Some(Hosting { bucket, folder, scheduler }) = Hosting::current() else { return Self::local() };
        let archive = Self::in_bucket(bucket)?.on(&scheduler);
        Ok(Self { path: folder.join(archive.prefix()), ..archive })
    }

    fn local() -> Result<Self> {
        let (folder, scheduler) = (TempDir::new()?, std::env::var("ROWBACK_SCHEDULER").ok());
        Ok(Self { path: folder.path().join("archive"), folder, environment: Vec::new(), scheduler })
    }

    /// With its jobs on this scheduler's workers.
    #[must_use]
    pub fn on(self, scheduler: &str) -> Self {
        Self { scheduler: Some(scheduler.into()), ..self }
    }

    /// Of an archive in its bucket. Each object is a folder there.
    pub fn folder_in(&self, minio: &crate::Minio) -> PathBuf {
        minio.bucket_folder().join(self.prefix())
    }

    fn prefix(&self) -> String {
        self.folder.path().file_name().unwrap_or_default().to_string_lossy().replace('.', "")
    }

    /// A place in a bucket.
    pub fn in_bucket(Bucket { url, mut environment }: Bucket) -> Result<Self> {
        let archive = Self::local()?;
        environment
            .extend([("ROWBACK_ARCHIVE", format!("{url}/{}", archive.prefix())), ("NO_PROXY", "127.0.0.1".into())]);
        Ok(Self { environment, scheduler: None, ..archive })
    }

    /// The same archive, as a machine sees it that knows only where it is.
    pub fn from_elsewhere(&self) -> Result<Self> {
        let local = ("ROWBACK_ARCHIVE", self.path().display().to_string());
        Ok(Self { environment: [local].into_iter().chain(self.environment.clone()).collect(), ..Self::local()? })
    }

    /// A new archive that has ingested these files.
    pub fn of(inputs: &[impl AsRef<Path>]) -> Result<Self> {
        let archive = Self::new()?;
        archive.ingest(inputs)?.success()?;
        Ok(archive)
    }

    pub fn path(&self) -> PathBuf {
        self.path.clone()
    }

    /// Where the index lives.
    pub fn cache_dir(&self) -> PathBuf {
        self.folder.path().join("cache")
    }

    /// `rowback SUBCOMMAND` on this archive.
    pub fn command(&self, subcommand: &str) -> Result<Command> {
        let mut command = Command::new(program()?);
        command.arg(subcommand).env("ROWBACK_ARCHIVE", self.path()).env("ROWBACK_CACHE_DIR", self.cache_dir());
        command.env("HOME", self.folder.path()).env("TZ", "UTC").env_remove("MYSQL_PWD").env_remove("XDG_STATE_HOME");
        command.envs(self.environment.clone());
        let scheduler = self.scheduler.iter().filter(|_| CLUSTER_COMMANDS.contains(&subcommand));
        command.args(scheduler.flat_map(|scheduler| ["--cluster", scheduler]));
        Ok(command)
    }

    pub fn ingest(&self, inputs: &[impl AsRef<Path>]) -> Result<Outcome> {
        self.command("ingest")?.args(inputs.iter().map(AsRef::as_ref)).outcome()
    }

    pub fn snapshot(&self, server: &Server) -> Result<Outcome> {
        self.command("snapshot")?.args(["--source", &server.url()]).succeed()
    }

    /// Compacts into tiles so small that a few rows force splits by key and by time.
    pub fn compact(&self, tile_rows: usize) -> Result<Outcome> {
        self.command("compact")?.args(["--tile-rows", &tile_rows.to_string()]).succeed()
    }

    /// `rowback sql` with times in UTC, printing what `mysql --batch` would.
    pub fn sql_command(&self) -> Result<Command> {
        let mut command = self.command("sql")?;
        command.args(["--format=tsv", "--time-zone=+00:00"]);
        Ok(command)
    }

    /// Runs a script, and prints no headers.
    pub fn sql(&self, script: &str) -> Result<Outcome> {
        self.sql_command()?.arg("-N").feed(script.as_bytes())
    }

    /// The rows of a script that must succeed.
    pub fn text(&self, script: &str) -> Result<String> {
        Ok(self.sql(script)?.success()?.text())
    }

    /// One answer for each query, from as few processes as possible. Any failure but a refusal is an error.
    pub fn answers(&self, queries: &[String]) -> Result<Vec<Answer>> {
        let mut answers = Vec::new();
        while answers.len() < queries.len() {
            let outcome = self.sql_command()?.feed(answer::script(&queries[answers.len()..]).as_bytes())?;
            answers.extend(answer::split(&outcome.stdout).into_iter().map(Answer::Rows));
            if let Some(query) = queries.get(answers.len()) {
                ensure!(outcome.status == Self::REFUSED, "{query}\nended with {}:\n{}", outcome.status, outcome.stderr);
                answers.push(Answer::Refused(outcome.stderr));
            } else {
                outcome.success()?;
            }
        }
        Ok(answers)
    }

    /// Every file in the archive, with its size. Objects are immutable, so equal listings mean equal archives.
    pub fn objects(&self) -> Result<BTreeMap<PathBuf, u64>> {
        let mut objects = BTreeMap::new();
        let mut folders = vec![self.path()];
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder)? {
                let entry = entry?;
                if entry.file_type()?.is_dir() {
                    folders.push(entry.path());
                } else {
                    objects.insert(entry.path().strip_prefix(self.path())?.to_owned(), entry.metadata()?.len());
                }
            }
        }
        Ok(objects)
    }

    /// The same objects in another place, with no index.
    pub fn copy(&self) -> Result<Self> {
        let copy = Self::new()?;
        Command::new("cp").arg("-R").arg(self.path()).arg(copy.path()).succeed()?;
        Ok(copy)
    }
}
