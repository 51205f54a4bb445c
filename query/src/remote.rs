//! The tasks that a job can leave to another process, and how that process does them.
//!
//! Each calls the code that the job calls when it has no cluster. `cluster` only carries them.

use std::fmt;
use std::io::{Read, Write};
use std::sync::Arc;

use rowback_engine::{Archive, ScanUnit, TaskOutcome, Workers};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::runtime::Handle;

use crate::connection::Address;
use crate::export::{FileTask, PartScript, read_units};
use crate::restore::LoadTask;
use crate::{Error, Result, ServerOptions};

/// A task often waits for the store or a server, and a second one then has the core.
pub(crate) const TASKS_PER_CORE: usize = 2;

/// What a task writes beside its outcome.
pub(crate) type Body = Box<dyn Read + Send>;

/// Asked now and then while a task is waited for.
pub(crate) type IsWanted<'a> = &'a dyn Fn() -> bool;

/// The way to the workers.
pub(crate) trait Carrier: Send + Sync {
    fn cores(&self) -> usize;
    /// Blocks until an attempt has ended, and all that it gave is here. Other attempts may have been made.
    fn call(&self, task: &Task, is_wanted: IsWanted) -> Result<(Value, Body)>;
}

/// A job's workers.
pub(crate) struct Remote {
    pub carrier: Box<dyn Carrier>,
    /// The job's own process, as a place to do a task.
    pub here: Site,
}

/// What a process has to do tasks with.
pub(crate) struct Site {
    pub archive: Archive,
    /// The credentials for any server that a task names.
    pub credentials: ServerOptions,
    pub runtime: Handle,
    /// For each task.
    #[cfg(feature = "cluster")]
    pub memory_bytes: usize,
    /// The last excerpt of the catalog that a task came with.
    #[cfg(feature = "cluster")]
    pub excerpt: parking_lot::Mutex<Option<(Vec<u8>, Archive)>>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Task {
    /// A part of a compaction, or of a snapshot of this server.
    Store(rowback_engine::Task, Option<Address>),
    Read(Vec<ScanUnit>, Work),
    #[cfg(feature = "cluster")]
    Query(Vec<ScanUnit>, crate::sql::ScanTask),
}

/// What is done with the rows of some units.
#[derive(Serialize, Deserialize)]
pub(crate) enum Work {
    Count,
    File(FileTask),
    Script(PartScript),
    Load(LoadTask),
}

impl Remote {
    /// How many tasks to keep under way.
    pub(crate) fn slots(&self) -> usize {
        TASKS_PER_CORE * self.carrier.cores()
    }

    /// `None` if a file has been collected in spite of the job's lease, or for lack of one. Only this process can
    /// find what has replaced it.
    pub(crate) fn read<T: DeserializeOwned>(
        &self,
        units: &[ScanUnit],
        task: &Task,
        is_wanted: IsWanted,
    ) -> Result<Option<(T, Body)>> {
        match self.call(task, is_wanted) {
            Err(Error::Passing(_)) if self.here.archive.has_replaced(units)? => Ok(None),
            Err(Error::Passing(error)) => {
                Err(error.context("on a worker, which may have another store under that name"))
            }
            reply => reply.map(Some),
        }
    }

    fn call<T: DeserializeOwned>(&self, task: &Task, is_wanted: IsWanted) -> Result<(T, Body)> {
        let (outcome, body) = self.carrier.call(task, is_wanted)?;
        Ok((serde_json::from_value(outcome)?, body))
    }

    /// `server` is the one that a snapshot reads.
    pub(crate) fn for_engine(self: &Arc<Self>, server: Option<Address>) -> Arc<dyn Workers> {
        Arc::new(EngineWorkers { remote: self.clone(), server })
    }
}

struct EngineWorkers {
    remote: Arc<Remote>,
    server: Option<Address>,
}

impl Workers for EngineWorkers {
    fn cores(&self) -> usize {
        self.remote.carrier.cores()
    }

    fn slots(&self) -> usize {
        self.remote.slots()
    }

    fn perform(&self, task: rowback_engine::Task) -> rowback_engine::Result<TaskOutcome> {
        let server = self.server.clone().filter(|_| task.reads_server());
        let failed =
            |cause: Error| rowback_engine::Error::Failed { context: "on the cluster".into(), cause: cause.into() };
        self.remote.call(&Task::Store(task, server), &|| true).map(|(outcome, _)| outcome).map_err(failed)
    }
}

impl Task {
    /// Blocks.
    #[cfg_attr(not(feature = "cluster"), expect(dead_code, reason = "only a worker calls it"))]
    pub(crate) fn perform(self, site: &Site, out: &mut (dyn Write + Send)) -> Result<Value> {
        match self {
            Self::Store(task, server) => {
                let server = server.map(|server| site.reach(&server)).transpose()?;
                Ok(serde_json::to_value(site.archive.perform(task, server.as_ref())?)?)
            }
            Self::Read(units, work) => work.perform(&units, site, out),
            #[cfg(feature = "cluster")]
            Self::Query(units, task) => task.perform(units, site, out).map(|()| Value::Null),
        }
    }
}

impl Work {
    /// Gives the number of rows, and the work's own outcome.
    fn perform(self, units: &[ScanUnit], site: &Site, out: &mut (dyn Write + Send)) -> Result<Value> {
        let mut count = 0;
        let mut rows =
            read_units(&site.archive, units).inspect(|batch| count += batch.as_ref().map_or(0, |it| it.num_rows()));
        let outcome = match self {
            Self::Count => serde_json::to_value(rows.try_for_each(|batch| batch.map(drop))?),
            Self::File(task) => serde_json::to_value(task.perform(rows, out)?),
            Self::Script(script) => {
                serde_json::to_value(script.write(rows, |sql| out.write_all(&sql).map_err(Error::Output))?)
            }
            Self::Load(task) => serde_json::to_value(task.perform(rows, site)?),
        };
        Ok(serde_json::to_value((count, outcome?))?)
    }
}

impl Site {
    pub(crate) fn reach(&self, server: &Address) -> Result<mysql_async::Opts> {
        let remedy = "a worker gets no password from the job: give it one in MYSQL_PWD, ~/.my.cnf or --defaults-file";
        self.runtime.block_on(server.negotiate(&self.credentials)).map_err(|error| match error {
            Error::Failed(why) if why.contains("Access denied") => Error::Failed(format!("{why}\n  try:   {remedy}")),
            error => error,
        })
    }
}

impl fmt::Debug for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Remote").field("cores", &self.carrier.cores()).finish_non_exhaustive()
    }
}
