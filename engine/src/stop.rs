//! Asking long work to end.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use crate::{Error, Result};

/// A request that all of its clones see.
#[derive(Clone, Debug, Default)]
pub(crate) struct Stop(Arc<(Mutex<bool>, Condvar)>);

impl Stop {
    pub(crate) fn request(&self) {
        *self.0.0.lock() = true;
        self.0.1.notify_all();
    }

    pub(crate) fn is_requested(&self) -> bool {
        *self.0.0.lock()
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.is_requested() { Err(Error::Stopped) } else { Ok(()) }
    }

    pub(crate) fn sleep(&self, duration: Duration) -> Result<()> {
        self.0.1.wait_while_for(&mut self.0.0.lock(), |is_requested| !*is_requested, duration);
        self.check()
    }
}
