//! Reading a server over several connections.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::Result;
use crate::server::Session;
use crate::work::Budget;

type Connect<'a> = dyn Fn() -> Result<Session> + Sync + 'a;

/// Sessions that work side by side, each connected when it is first needed.
pub(crate) struct Pool<'a> {
    connect: &'a Connect<'a>,
    sessions: Vec<Option<Session>>,
}

impl<'a> Pool<'a> {
    /// One more than there are cores, so that the server has work while we encode.
    pub(crate) fn new(connect: &'a Connect<'a>, budget: &Budget) -> Self {
        const MAX_SESSIONS: usize = 8;
        Self { connect, sessions: std::iter::repeat_with(|| None).take(budget.jobs.clamp(1, MAX_SESSIONS)).collect() }
    }

    /// The results in the order of `items`.
    pub(crate) fn map<I: Sync, T: Send>(
        &mut self,
        items: &[I],
        work: impl Fn(&mut Session, &I) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let (next, connect) = (AtomicUsize::new(0), self.connect);
        let drain = |slot: &mut Option<Session>| -> Result<Vec<(usize, T)>> {
            let mut done = Vec::new();
            while let index = next.fetch_add(1, Ordering::Relaxed)
                && let Some(item) = items.get(index)
            {
                let session = slot.take().map_or_else(connect, Ok);
                let result = session.and_then(|session| work(slot.insert(session), item));
                done.push((index, result.inspect_err(|_| next.store(items.len(), Ordering::Relaxed))?));
            }
            Ok(done)
        };
        let mut done: Vec<(usize, T)> = std::thread::scope(|scope| {
            let workers: Vec<_> = self.sessions.iter_mut().map(|slot| scope.spawn(|| drain(slot))).collect();
            let results = workers
                .into_iter()
                .map(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            itertools::process_results(results, |lists| lists.flatten().collect())
        })?;
        done.sort_by_key(|(index, _)| *index);
        Ok(done.into_iter().map(|(_, result)| result).collect())
    }
}
