//! Reading a unit whose files were replaced and collected after it was planned.

use serde::{Deserialize, Serialize};
use std::sync::Arc;

use super::{Batches, EraScan, RowFilter, ScanUnit, lazily};
use crate::catalog::{EraId, SourceId};
use crate::{Archive, Error, Result, Stamp, Unknown};

/// How often one unit is planned again before its file is taken to be lost.
const MAX_REPLANS: usize = 4;

/// The era that a scan reads, and the earliest stamp that it asks about.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Origin {
    pub source: SourceId,
    pub era: EraId,
    pub since: Stamp,
}

impl Origin {
    /// Call it after the files are listed: a horizon is published before any file below it is removed.
    pub(crate) fn check_unexpired(&self, archive: &Archive) -> Result<()> {
        if archive.index().head(self.source)?.horizon.stamp <= self.since {
            return Ok(());
        }
        let (subject, cause) = ("the point is no longer known".into(), "it expired while it was being read".into());
        Err(Unknown { subject, cause, known: Vec::new(), remedy: Some("a later point".into()) }.into())
    }
}

impl Archive {
    /// Reads one unit of a [`ScanPlan`](crate::ScanPlan). Nothing happens until the first batch is asked for.
    pub fn read(&self, unit: &ScanUnit, filter: Option<Arc<dyn RowFilter>>) -> Batches {
        let replans = if self.index().is_detached() { 0 } else { MAX_REPLANS };
        self.clone().read_or_replan(unit.clone(), filter, replans)
    }

    /// Whether any file of these units has been replaced since they were planned.
    pub fn has_replaced(&self, units: &[ScanUnit]) -> Result<bool> {
        self.catch_up()?;
        let held = units.iter().flat_map(ScanUnit::files).map(|file| self.index().holds(&file));
        itertools::process_results(held, |mut held| !held.all(|is_held| is_held))
    }

    fn read_or_replan(self, unit: ScanUnit, filter: Option<Arc<dyn RowFilter>>, replans: usize) -> Batches {
        lazily(move || {
            let mut batches = unit.read(self.files(), filter.clone());
            match (batches.next(), unit.scan.origin) {
                (Some(Err(Error::Missing(_))), Some(origin)) if replans > 0 => {
                    let units = self.replan(&unit, origin)?.into_iter();
                    Ok(Box::new(
                        units.flat_map(move |unit| self.clone().read_or_replan(unit, filter.clone(), replans - 1)),
                    ))
                }
                (first, _) => Ok(Box::new(first.into_iter().chain(batches))),
            }
        })
    }

    /// Units for the same keys and stamps, on the files that are there now.
    fn replan(&self, unit: &ScanUnit, origin: Origin) -> Result<Vec<ScanUnit>> {
        self.catch_up()?;
        let mut files = self.index().era_files(origin.source, origin.era)?;
        origin.check_unexpired(self)?;
        if self.index().era(origin.source, origin.era)?.is_none() {
            return Err(Error::Missing("the table's history, which was replaced while it was being read,".into()));
        }
        files.tiles.retain(|tile| tile.until > unit.stamps.start && tile.from < unit.stamps.end);
        files.runs.retain(|_| unit.stamps.end == Stamp::OPEN);
        Ok(EraScan { keys: unit.keys.clone(), ..EraScan::clone(&unit.scan) }.plan(&files, self.budget().file_bytes))
    }
}
