//! Keeping collectors away from what a long job reads and writes.

use std::time::Duration;

use itertools::Itertools;

use super::micros_ago;
use crate::background::Background;
use crate::error::Doing;
use crate::stop::Stop;
use crate::store::{LeaseId, Store};
use crate::{Archive, Result};

/// How long a lease outlives a holder that has died.
const TERM: Duration = Duration::from_secs(90);
const RENEWAL: Duration = Duration::from_secs(15);
/// It reaches back to cover the job's planning, and machines whose clocks disagree.
const REACH: Duration = Duration::from_secs(300);

/// While it lives, no file that was replaced or begun since it was taken is deleted.
pub struct Lease {
    _renewer: Background<()>,
}

impl Archive {
    /// Fails for a user who may only read the archive.
    pub fn lease(&self) -> Result<Lease> {
        let (store, since_micros) = (self.store().clone(), micros_ago(REACH));
        let mut held = take(&store, since_micros)?;
        let renew = move |stop: Stop| {
            while stop.sleep(RENEWAL).is_ok() {
                // The term allows for several failures.
                if let Ok(next) = take(&store, since_micros) {
                    let _ = store.delete(&[std::mem::replace(&mut held, next).path()]);
                }
            }
            let _ = store.delete(&[held.path()]);
        };
        Ok(Lease { _renewer: Background::spawn("rowback-lease", renew).doing(|| "taking a lease")? })
    }

    /// A job in one process needs none: it plans again around a file that has gone.
    pub(crate) fn lease_for_workers(&self) -> Result<Option<Lease>> {
        self.workers().map(|_| self.lease()).transpose()
    }

    /// The time just before the earliest that a lease covers. Those that have lapsed are deleted.
    pub(super) fn unleased_until_micros(&self) -> Result<i64> {
        let now_micros = micros_ago(Duration::ZERO);
        let (held, lapsed): (Vec<_>, Vec<_>) =
            self.store().leases()?.into_iter().partition(|lease| lease.until_micros > now_micros);
        self.store().delete(&lapsed.iter().map(LeaseId::path).collect_vec())?;
        Ok(held.iter().map(|lease| lease.since_micros - 1).min().unwrap_or(i64::MAX))
    }
}

fn take(store: &Store, since_micros: i64) -> Result<LeaseId> {
    let lease = LeaseId::new(since_micros, micros_ago(Duration::ZERO) + TERM.as_micros() as i64);
    store.create(&lease.path(), Default::default()).map(|_| lease)
}
