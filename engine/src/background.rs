//! Threads that work beside their owner, and do not outlive it.

use std::io;
use std::thread::{Builder, JoinHandle};

use crate::stop::Stop;

/// Dropping it asks the thread to stop, and waits for it.
pub(crate) struct Background<T> {
    stop: Stop,
    /// `None` once its outcome has been taken.
    thread: Option<JoinHandle<T>>,
}

impl<T: Send + 'static> Background<T> {
    /// Runs `work` in the caller's tracing span.
    pub(crate) fn spawn(name: &str, work: impl FnOnce(Stop) -> T + Send + 'static) -> io::Result<Self> {
        let stop = Stop::default();
        let (own_stop, span) = (stop.clone(), tracing::Span::current());
        let thread = Builder::new().name(name.into()).spawn(move || span.in_scope(|| work(own_stop)))?;
        Ok(Self { stop, thread: Some(thread) })
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.thread.as_ref().is_none_or(JoinHandle::is_finished)
    }

    /// What the thread has ended with, the first time that this is asked. It never blocks, and passes a panic on.
    pub(crate) fn take_outcome(&mut self) -> Option<T> {
        let thread = self.thread.take_if(|thread| thread.is_finished())?;
        Some(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    }
}

impl<T> Drop for Background<T> {
    fn drop(&mut self) {
        // An outcome that has been taken can hold the same stop, as staged files do, and must stay usable.
        if let Some(thread) = self.thread.take() {
            self.stop.request();
            drop(thread.join());
        }
    }
}
