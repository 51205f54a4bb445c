//! Spreading work over the cores, within the memory that the user allows.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};

use crossbeam_channel::{Receiver, Select};

use crate::Result;
use crate::error::Doing;

const MEBIBYTE: usize = 1 << 20;

/// Every size that bounds memory, derived from one figure.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget {
    /// The decoded size of one tile or run, which is what one job holds.
    pub file_bytes: usize,
    /// The decoded changes that may wait to become runs.
    pub buffer_bytes: usize,
    /// The rows that the resolver may keep in memory.
    pub mirror_bytes: usize,
    /// What readers may cache.
    pub cache_bytes: usize,
    /// The jobs that may be under way in one queue. With none, each is done by the thread that queues it.
    pub jobs: usize,
}

impl Budget {
    pub(crate) fn new(memory_bytes: usize) -> Self {
        let file_bytes = (memory_bytes / 64).clamp(MEBIBYTE, 16 * MEBIBYTE);
        // A job holds its input, its rows and its output at once, and two queues can be busy.
        let affordable_jobs = memory_bytes / (16 * file_bytes);
        Self {
            file_bytes,
            buffer_bytes: (memory_bytes / 8).max(file_bytes),
            mirror_bytes: memory_bytes / 2,
            cache_bytes: memory_bytes / 8,
            jobs: affordable_jobs.clamp(1, rayon::current_num_threads() + 1),
        }
    }

    /// For one of so many.
    pub(crate) fn share(&self, among: usize) -> Self {
        Self::new(self.mirror_bytes * 2 / among)
    }
}

/// For work that mostly waits: a thread for each of `states` takes the next item. The results are in the items' order.
pub(crate) fn side_by_side<S: Send, I: Sync, T: Send>(
    states: &mut [S],
    items: &[I],
    work: impl Fn(&mut S, &I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let next = AtomicUsize::new(0);
    let drain = |state: &mut S| -> Result<Vec<(usize, T)>> {
        let mut done = Vec::new();
        while let index = next.fetch_add(1, Ordering::Relaxed)
            && let Some(item) = items.get(index)
        {
            done.push((index, work(state, item).inspect_err(|_| next.store(items.len(), Ordering::Relaxed))?));
        }
        Ok(done)
    };
    let mut done: Vec<(usize, T)> = std::thread::scope(|scope| {
        let threads: Vec<_> = states.iter_mut().take(items.len()).map(|state| scope.spawn(|| drain(state))).collect();
        let results =
            threads.into_iter().map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        itertools::process_results(results, |lists| lists.flatten().collect())
    })?;
    done.sort_by_key(|(index, _)| *index);
    Ok(done.into_iter().map(|(_, result)| result).collect())
}

/// A bounded queue of jobs that run on all cores and give their results in the order they were queued.
pub(crate) struct Jobs<T> {
    limit: usize,
    running: VecDeque<Receiver<Result<T>>>,
}

impl<T: Send + 'static> Jobs<T> {
    pub(crate) fn new(budget: &Budget) -> Self {
        Self { limit: budget.jobs, running: VecDeque::new() }
    }

    pub(crate) fn one_at_a_time() -> Self {
        Self { limit: 1, running: VecDeque::new() }
    }

    /// Starts `job`. If the queue was full, first waits for its oldest job and returns that result.
    pub(crate) fn push(&mut self, job: impl FnOnce() -> Result<T> + Send + 'static) -> Result<Option<T>> {
        if self.limit == 0 {
            return job().map(Some);
        }
        let oldest = if self.running.len() >= self.limit { self.pop()? } else { None };
        self.start(job);
        Ok(oldest)
    }

    /// The same for results that are all kept: it waits for any job, so that a long one leaves no core idle.
    pub(crate) fn push_into(
        &mut self,
        results: &mut Vec<T>,
        job: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<()> {
        if self.limit == 0 {
            return job().map(|result| results.push(result));
        }
        let unfinished: Vec<_> = self.running.iter().filter(|result| result.is_empty()).collect();
        if unfinished.len() >= self.limit {
            let mut any = Select::new();
            unfinished.iter().for_each(|result| _ = any.recv(result));
            any.ready();
        }
        while self.running.front().is_some_and(|result| !result.is_empty()) {
            results.extend(self.pop()?);
        }
        self.start(job);
        Ok(())
    }

    fn start(&mut self, job: impl FnOnce() -> Result<T> + Send + 'static) {
        let (sender, receiver) = crossbeam_channel::bounded(1);
        // A queue that was dropped wants no result.
        rayon::spawn_fifo(move || drop(sender.send(job())));
        self.running.push_back(receiver);
    }

    /// Waits for the oldest job.
    pub(crate) fn pop(&mut self) -> Result<Option<T>> {
        self.running.pop_front().map(|result| result.recv().doing(|| "waiting for a worker")?).transpose()
    }

    /// Runs `job` on every item, and gives the results in order.
    pub(crate) fn map<I: Send + 'static>(
        budget: &Budget,
        items: impl IntoIterator<Item = I>,
        job: impl Fn(I) -> Result<T> + Clone + Send + 'static,
    ) -> Result<Vec<T>> {
        let mut jobs = Self::new(budget);
        let mut results = Vec::new();
        for item in items {
            let job = job.clone();
            jobs.push_into(&mut results, move || job(item))?;
        }
        while let Some(result) = jobs.pop()? {
            results.push(result);
        }
        Ok(results)
    }
}

impl<T> Drop for Jobs<T> {
    /// No job outlives its queue, so none writes an object after a failed command has cleaned up.
    fn drop(&mut self) {
        self.running.drain(..).for_each(|result| drop(result.recv()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn later_jobs_start_while_the_oldest_runs_and_results_keep_their_order() {
        let (mut jobs, mut results) = (Jobs { limit: 2, running: VecDeque::new() }, Vec::new());
        let (oldest, result) = crossbeam_channel::bounded(1);
        jobs.running.push_back(result);
        (1..6).for_each(|number| jobs.push_into(&mut results, move || Ok(number)).unwrap());
        oldest.send(Ok(0)).unwrap();
        results.extend(std::iter::from_fn(|| jobs.pop().unwrap()));
        assert_eq!(results, [0, 1, 2, 3, 4, 5]);
    }
}
