//! Work spread over threads, with its output in order and in bounded memory.

use std::sync::mpsc::{self, SyncSender};
use std::thread;

use parking_lot::Mutex;

use crate::{Error, Result};

/// How many outputs of one task may wait for their turn.
const WAITING_OUTPUTS: usize = 16;

/// Where a task puts its output.
pub(crate) struct Outlet<T>(SyncSender<Result<T>>);

impl<T> Outlet<T> {
    /// Fails once nobody is left to take the output.
    pub(crate) fn send(&self, output: T) -> Result<()> {
        self.0.send(Ok(output)).map_err(|_| Error::Failed("the job has stopped".into()))
    }
}

/// Runs `work` on every task, and gives `take` their outputs in the tasks' order. The workers start at most `lead`
/// tasks beyond the one being taken. The first error in that order ends it all.
pub(crate) fn run<Task: Sync, T: Send>(
    tasks: &[Task],
    workers: usize,
    lead: usize,
    work: impl Fn(&Task, &Outlet<T>) -> Result<()> + Sync,
    take: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    let tasks = &Mutex::new(tasks.iter());
    let work = &work;
    thread::scope(|scope| {
        let (turns, outputs) = mpsc::sync_channel(lead);
        for turns in std::iter::repeat_n(turns, workers) {
            // A task's turn is queued under the same lock that hands it out, which is what keeps the order.
            let next = move || {
                let mut tasks = tasks.lock();
                let task = tasks.next()?;
                let (sender, receiver) = mpsc::sync_channel(WAITING_OUTPUTS);
                turns.send(receiver).ok().map(|()| (task, Outlet(sender)))
            };
            scope.spawn(move || {
                while let Some((task, outlet)) = next() {
                    if let Err(error) = work(task, &outlet) {
                        let _ = outlet.0.send(Err(error));
                        break;
                    }
                }
            });
        }
        let mut take = take;
        outputs.into_iter().flatten().try_for_each(|output| take(output?))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count_up(failing_task: u32) -> (Vec<u32>, Result<()>) {
        let (tasks, mut taken): (Vec<u32>, _) = ((0..20).collect(), Vec::new());
        let work = |&task: &u32, outlet: &Outlet<u32>| {
            if task == failing_task {
                return Err(Error::Failed(format!("task {task}")));
            }
            (0..100).try_for_each(|step| outlet.send(task * 100 + step))
        };
        let outcome = run(&tasks, 4, 4, work, |output| {
            taken.push(output);
            Ok(())
        });
        (taken, outcome)
    }

    #[test]
    fn outputs_arrive_in_the_order_of_their_tasks() {
        assert_eq!(count_up(u32::MAX).0, Vec::from_iter(0..2000));
    }

    #[test]
    fn a_failed_task_stops_workers_that_are_waiting_to_send() {
        let (taken, outcome) = count_up(3);
        assert_eq!((taken.len(), outcome.unwrap_err().to_string().as_str()), (300, "task 3"));
    }
}
