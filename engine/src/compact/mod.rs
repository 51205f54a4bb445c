//! Compaction: folding runs into tiles, so that a read costs what the table weighed at its time.

mod audit;
mod doubt;
mod era;
mod split;
mod steps;

use std::collections::BTreeMap;
use std::time::Duration;

use itertools::Itertools;
use serde::Serialize;

pub(crate) use self::steps::{Fold, MergeRuns};

use self::audit::Mismatch;
use self::era::{EraCompaction, MAX_RUN_DEPTH};
use crate::catalog::{Entry, EraId, Logs, Record, SourceId};
use crate::key::KeyRange;
use crate::store::{Staging, Stowing};
use crate::upkeep::CHECKPOINT_ENTRIES;
use crate::{Archive, Progress, Result, Stamp, Unit};

/// An entry is committed once this many files are replaced, so that an interruption loses little.
pub(crate) const FILES_PER_ENTRY: usize = 4096;

#[derive(Clone, Debug)]
pub struct CompactOptions {
    /// The most row versions in a tile. By default tiles are bounded by size.
    pub tile_rows: Option<usize>,
    /// How long a replaced file stays for readers that planned before it was replaced. One that no entry has
    /// ever named stays 24 times as long, as its writer may still be at work.
    pub grace: Duration,
}

impl Default for CompactOptions {
    fn default() -> Self {
        Self { tile_rows: None, grace: Duration::from_secs(3600) }
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct CompactReport {
    pub runs_folded: u64,
    pub tiles_written: u64,
    pub bytes_written: u64,
    pub objects_deleted: u64,
    /// Evidence of writes that bypassed the log. Those rows are suspect from now on.
    pub findings: Vec<String>,
}

/// Which runs to fold, and how.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Folding {
    pub tile_rows: Option<usize>,
    /// Runs with changes up to this stamp go into their tiles, however small they are.
    pub forced_until: Stamp,
    /// Whether to leave the tiles alone, and only merge runs that lie too deep.
    pub only_merges: bool,
}

/// Files that are to take the place of others.
struct Replacement {
    era: EraId,
    mismatches: Vec<(KeyRange, Mismatch)>,
    removed: Vec<Record>,
    added: Vec<Record>,
}

impl Archive {
    /// No answer changes, and other processes can read, ingest and compact meanwhile.
    pub fn compact(&self, options: &CompactOptions, progress: &dyn Progress) -> Result<CompactReport> {
        self.existing_sources()?;
        let (mut report, folding) =
            (CompactReport::default(), Folding { tile_rows: options.tile_rows, ..Folding::default() });
        for source in self.index().sources()? {
            let eras: Vec<_> = self.index().eras(source.id)?.iter().map(|era| era.id).collect();
            let lease = self.lease_for_workers()?;
            self.fold(source.id, &eras, folding, progress, &mut report)?;
            drop(lease);
            self.tidy_logs(source.id, 0, true)?;
        }
        self.index().checkpoint(self.store(), CHECKPOINT_ENTRIES)?;
        report.objects_deleted = self.collect(options.grace)? + self.sweep(options.grace, i64::MAX)?;
        Ok(report)
    }

    /// A scan opens each run above a tile for each tile, so its time would grow with the square of a long log.
    pub(crate) fn merge_deep_runs(&self, source: SourceId) -> Result<()> {
        let deep = self.backlog(source)?.into_iter().filter(|(_, runs)| runs.len() > MAX_RUN_DEPTH);
        let (eras, folding) =
            (deep.map(|(era, _)| era).collect_vec(), Folding { only_merges: true, ..Folding::default() });
        if eras.is_empty() { Ok(()) } else { self.fold(source, &eras, folding, &(), &mut CompactReport::default()) }
    }

    pub(crate) fn fold(
        &self,
        source: SourceId,
        eras: &[EraId],
        folding: Folding,
        progress: &dyn Progress,
        report: &mut CompactReport,
    ) -> Result<()> {
        // Where another compactor gets there first, what it has left is looked at again.
        self.until_unopposed(|| self.try_to_fold(source, eras, folding, progress, report))
    }

    fn try_to_fold(
        &self,
        source: SourceId,
        eras: &[EraId],
        folding: Folding,
        progress: &dyn Progress,
        report: &mut CompactReport,
    ) -> Result<bool> {
        let staging = self.staging(Stowing::BULK);
        // The logs say which changes are audited, so they are those of the runs' own time.
        let compactions = self.index().caught_up(self.store(), |_| {
            let logs = Logs::new(self.index().logs(source)?);
            let plan = |era: &EraId| EraCompaction::new(self, (source, &logs), *era, folding).transpose();
            eras.iter().filter_map(plan).collect::<Result<Vec<_>>>()
        })?;
        progress.begin("compacting", compactions.iter().map(EraCompaction::run_rows).sum(), Unit::Rows);
        for group in self.groups(compactions) {
            if !self.replace(source, self.compact_together(group, &staging, progress)?, &staging, report)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The eras of each entry. A large one keeps this machine's cores busy by itself, and a cluster takes them all.
    fn groups(&self, compactions: Vec<EraCompaction>) -> Vec<Vec<EraCompaction>> {
        if self.workers().is_some() {
            return vec![compactions];
        }
        let (small, large): (Vec<_>, Vec<_>) = compactions.into_iter().partition(EraCompaction::is_small);
        let small = small.into_iter().chunks(FILES_PER_ENTRY);
        large.into_iter().map(|alone| vec![alone]).chain(small.into_iter().map(Vec::from_iter)).collect()
    }

    fn compact_together(
        &self,
        mut group: Vec<EraCompaction>,
        staging: &Staging,
        progress: &dyn Progress,
    ) -> Result<Vec<Replacement>> {
        while !group.iter().all(EraCompaction::is_done) {
            let (mut steps, mut owners) = (Vec::new(), Vec::new());
            for (owner, compaction) in group.iter_mut().enumerate().filter(|(_, it)| !it.is_done()) {
                steps.extend(compaction.begin_round(self, staging)?);
                owners.resize(steps.len(), owner);
            }
            staging.flush()?;
            for (owner, folded) in owners.into_iter().zip(self.spread(steps, staging, &|rows| progress.advance(rows))?)
            {
                group[owner].absorb(folded);
            }
        }
        Ok(group.into_iter().map(EraCompaction::into_replacement).collect())
    }

    /// False unless all are taken. An era in which another writer has got ahead does not hold up the others.
    fn replace(
        &self,
        source: SourceId,
        replacements: Vec<Replacement>,
        staging: &Staging,
        report: &mut CompactReport,
    ) -> Result<bool> {
        let (mut removed, mut added, mut findings) = (Vec::new(), Vec::new(), Vec::new());
        let mut doubted = BTreeMap::new();
        self.catch_up()?;
        let (mut head, record) =
            (self.index().head(source)?, self.index().sources()?.into_iter().find(|record| record.id == source));
        let mut takes_all = true;
        for replacement in replacements {
            let held = replacement.removed.iter().filter_map(Record::file).map(|file| self.index().holds(&file));
            if !held.process_results(|mut held| held.all(|is_held| is_held))? {
                takes_all = false;
                continue;
            }
            removed.extend(replacement.removed);
            added.extend(replacement.added);
            if let Some(record) = record.as_ref().filter(|_| !replacement.mismatches.is_empty()) {
                for era in self.cast_doubt(record, replacement.era, replacement.mismatches, &mut findings)? {
                    let doubts = &mut doubted.entry(era.id).or_insert_with(|| era.clone()).doubts;
                    doubts.extend(era.doubts.into_iter().filter(|doubt| !doubts.contains(doubt)).collect::<Vec<_>>());
                }
            }
        }
        added.extend(doubted.into_values().map(Record::Era));
        let entry = Entry::replacing(source, removed.clone(), added.clone());
        // Changing an era is an ingest's business, and is done as one would do it.
        let entry = if findings.is_empty() { entry } else { entry.revising(source, &mut head) };
        if !removed.is_empty() && !self.commit(&entry, staging)? {
            return Ok(false);
        }
        report.findings.append(&mut findings);
        report.runs_folded += removed.iter().filter(|record| matches!(record, Record::Run(..))).count() as u64;
        report.tiles_written += added.iter().filter(|record| matches!(record, Record::Tile(..))).count() as u64;
        report.bytes_written += added.iter().filter_map(Record::file).map(|file| file.length).sum::<u64>();
        Ok(takes_all)
    }
}
