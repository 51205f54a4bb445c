//! Reading a server over several connections.

use crate::Result;
use crate::server::Session;
use crate::work::{Budget, side_by_side};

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
        let connect = self.connect;
        side_by_side(&mut self.sessions, items, |slot, item| {
            let session = slot.take().map_or_else(connect, Ok)?;
            work(slot.insert(session), item)
        })
    }
}
