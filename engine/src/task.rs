//! The steps of a job as values, so that this process or any other can do them.

use std::sync::Arc;

use itertools::Itertools;
use mysql_async::Opts;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::compact::{Fold, MergeRuns};
use crate::error::Doing;
use crate::ingest::MergeBase;
use crate::snapshot::RangeReads;
use crate::store::{ObjectId, Staging, Stowing};
use crate::work::{Jobs, side_by_side};
use crate::{Archive, Error, Result};

/// A task is not worth losing for more files than so many.
const MAX_TASK_FILES: u64 = 16;
/// A task takes one of so many shares of what is left for each core. So the last ones are short, and end together.
const SHARES_PER_CORE: u64 = 4;

/// Other processes, which call [`Archive::perform`].
pub trait Workers: Send + Sync {
    fn cores(&self) -> usize;
    /// How many tasks they work on at once.
    fn slots(&self) -> usize;
    /// Blocks until one of them has done it. Others may have begun it, or done it too.
    fn perform(&self, task: Task) -> Result<TaskOutcome>;
}

/// Steps that need only the archive's objects, and perhaps a server. They publish nothing.
#[derive(Serialize, Deserialize)]
pub struct Task(Steps);

#[derive(Serialize, Deserialize)]
pub(crate) enum Steps {
    Fold(Vec<Fold>),
    MergeRuns(Vec<MergeRuns>),
    MergeBase(Vec<MergeBase>),
    Read(RangeReads),
}

/// What each step gave, and the objects that are now the job's to publish or to delete.
#[derive(Serialize, Deserialize)]
pub struct TaskOutcome {
    outputs: serde_json::Value,
    objects: Vec<ObjectId>,
}

/// Work that turns stored files into new ones.
pub(crate) trait Step: Clone + Send + Sync + 'static {
    type Output: Serialize + DeserializeOwned + Send + 'static;

    /// About the size of its rows in memory.
    fn bytes(&self) -> u64;
    /// What it counts as in a job's progress.
    fn rows(&self) -> u64 {
        0
    }
    fn perform(&self, archive: &Archive, staging: &Staging) -> Result<Self::Output>;
    fn gather(steps: Vec<Self>) -> Steps;
}

impl Task {
    /// Whether [`Archive::perform`] needs to be given the server that a snapshot reads.
    pub fn reads_server(&self) -> bool {
        matches!(self.0, Steps::Read(_))
    }
}

impl Archive {
    /// Does a task of another process's job. It reads no index.
    pub fn perform(&self, Task(steps): Task, server: Option<&Opts>) -> Result<TaskOutcome> {
        fn each<S: Step>(steps: &[S], archive: &Archive, staging: &Staging) -> Result<serde_json::Value> {
            encode(steps.iter().map(|step| step.perform(archive, staging)).try_collect()?)
        }
        fn encode(outputs: Vec<impl Serialize>) -> Result<serde_json::Value> {
            serde_json::to_value(outputs).doing(|| "encoding a task's outcome")
        }
        let staging = self.staging(Stowing::BULK);
        let outputs = match steps {
            Steps::Fold(steps) => each(&steps, self, &staging)?,
            Steps::MergeRuns(steps) => each(&steps, self, &staging)?,
            Steps::MergeBase(steps) => each(&steps, self, &staging)?,
            Steps::Read(reads) => {
                let server = server.ok_or_else(|| Error::Usage("a snapshot's task names no server".into()))?;
                encode(reads.perform(self, server, &staging)?)?
            }
        };
        Ok(TaskOutcome { outputs, objects: staging.hand_over()? })
    }

    /// The outputs in the steps' order, from this handle's workers or else from this machine's cores.
    pub(crate) fn spread<S: Step>(
        &self,
        steps: Vec<S>,
        staging: &Staging,
        advance: &(dyn Fn(u64) + Sync),
    ) -> Result<Vec<S::Output>> {
        let Some(workers) = self.workers() else {
            let (archive, staging) = (self.clone(), staging.clone());
            let steps = steps.into_iter().inspect(|step| advance(step.rows()));
            return Jobs::map(self.budget(), steps, move |step| step.perform(&archive, &staging));
        };
        let send = |steps: &&[S]| {
            let outputs = delegate(workers, S::gather(steps.to_vec()), staging)?;
            advance(steps.iter().map(Step::rows).sum());
            Ok(outputs)
        };
        let tasks = self.cut_into_tasks(&steps, S::bytes, workers.cores());
        Ok(side_by_side(&mut vec![(); workers.slots()], &tasks, |(), steps| send(steps))?.into_iter().concat())
    }

    pub(crate) fn cut_into_tasks<'a, T>(
        &self,
        steps: &'a [T],
        bytes: impl Fn(&T) -> u64,
        cores: usize,
    ) -> Vec<&'a [T]> {
        let file_bytes = self.budget().file_bytes as u64;
        // Even a step with no rows takes its time.
        let weight = |step: &T| bytes(step).max(file_bytes / 256);
        let (mut left_bytes, mut rest, mut tasks) = (steps.iter().map(weight).sum::<u64>(), steps, Vec::new());
        while !rest.is_empty() {
            let share = (left_bytes / (SHARES_PER_CORE * cores as u64)).min(MAX_TASK_FILES * file_bytes);
            let until_bytes = left_bytes.saturating_sub(share);
            let is_last = |step| {
                left_bytes -= weight(step);
                left_bytes <= until_bytes
            };
            let (task, later) = rest.split_at(rest.iter().position(is_last).map_or(rest.len(), |last| last + 1));
            tasks.push(task);
            rest = later;
        }
        tasks
    }
}

/// What other attempts at the task have written is named by no one, and is swept in time.
pub(crate) fn delegate<T: DeserializeOwned>(
    workers: &Arc<dyn Workers>,
    steps: Steps,
    staging: &Staging,
) -> Result<Vec<T>> {
    let TaskOutcome { outputs, objects } = workers.perform(Task(steps))?;
    staging.adopt(objects)?;
    serde_json::from_value(outputs).doing(|| "reading a task's outcome")
}
