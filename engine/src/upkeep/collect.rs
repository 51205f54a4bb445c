//! Deleting the objects that no record names.

use std::time::Duration;

use itertools::Itertools;

use super::micros_ago;
use crate::catalog::{Change, Entry};
use crate::store::{ObjectId, Stowing};
use crate::{Archive, Result};

/// An object that no entry has ever named stays this many graces, as a long job may yet commit it.
const ORPHAN_GRACES: u32 = 24;
const OBJECTS_PER_DELETE: usize = 1000;

impl Archive {
    /// Deletes those whose last file was replaced a grace ago, and counts them. No entry can name them again.
    pub(crate) fn collect(&self, grace: Duration) -> Result<u64> {
        let until_micros = micros_ago(grace).min(self.unleased_until_micros()?);
        let dead = self.index().dead_objects(until_micros)?;
        for objects in dead.chunks(OBJECTS_PER_DELETE) {
            self.stop().check()?;
            self.store().delete(&objects.iter().map(ObjectId::path).collect_vec())?;
            objects.iter().try_for_each(|object| self.index().forget_object(object))?;
        }
        Ok(dead.len() as u64)
    }

    /// Deletes what dead writers have left, if it was begun before `spared_micros`, and counts that.
    ///
    /// A writer that only seems dead must not go on to name them, so an entry first forbids that.
    pub(crate) fn sweep(&self, grace: Duration, spared_micros: i64) -> Result<u64> {
        let spared_micros = spared_micros.min(self.unleased_until_micros()?);
        // An id has only the millisecond.
        let until_micros = micros_ago(grace.saturating_mul(ORPHAN_GRACES)).min(spared_micros).saturating_sub(1000);
        let mut orphans = Vec::new();
        self.store().visit_objects(|object, stored_micros| {
            let is_old = object.begun_micros().max(stored_micros) <= until_micros;
            orphans.extend((is_old && self.index().is_orphan(&object)?).then_some(object));
            self.stop().check()
        })?;
        self.catch_up()?;
        let still = |objects: Vec<ObjectId>| -> Result<Vec<_>> {
            objects
                .into_iter()
                .filter_map(|it| self.index().is_orphan(&it).map(|is| is.then_some(it)).transpose())
                .collect()
        };
        let orphans = still(orphans)?;
        let Some(last_micros) = orphans.iter().map(ObjectId::begun_micros).max() else { return Ok(0) };
        self.commit(&Entry::new(Vec::new(), vec![Change::Sweep(last_micros)]), &self.staging(Stowing::BULK))?;
        let orphans = still(orphans)?;
        self.store().delete(&orphans.iter().map(ObjectId::path).collect_vec()).map(|()| orphans.len() as u64)
    }
}
