//! Compacting one era: each tile takes in the runs above it, or has them merged to wait for more.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use itertools::Itertools;
use rowback_formats::Column;

use super::audit::Mismatch;
use super::split::Limits;
use super::steps::{Fold, Folded, MergeRuns, Subject};
use super::{Folding, Replacement};
use crate::catalog::{EraFiles, EraId, Logs, Record, Run, SourceId, Tile};
use crate::files::{cut_by_size, disjoin};
use crate::key::KeyRange;
use crate::scan::{EraScan, Output, Sight, segments};
use crate::store::Staging;
use crate::{Archive, Result, Stamp};

/// Runs are folded into a tile once they are this small a fraction of it, which bounds write amplification.
const FOLD_RATIO: f64 = 8.0;
/// A tile below this share of the full size is cheap enough to rewrite for any change.
const SMALL_TILE_RATIO: u64 = 16;
/// More runs than this above one key are merged among themselves first.
pub(super) const MAX_RUN_DEPTH: usize = 32;
/// Runs that hold this many files' worth of one key are folded in several rounds.
const MAX_UNIT_FILES: u64 = 4;

/// It goes in rounds, each of which takes the oldest runs that are left.
pub(super) struct EraCompaction {
    subject: Arc<Subject>,
    scan: Arc<EraScan>,
    folding: Folding,
    stored: EraFiles,
    /// The tiles, and the runs that rounds have left to wait.
    settled: EraFiles,
    /// The runs that no round has taken yet.
    later: Vec<Run>,
    mismatches: Vec<(KeyRange, Mismatch)>,
}

impl EraCompaction {
    /// `None` if the era has no runs.
    pub(super) fn new(
        archive: &Archive,
        (source, logs): (SourceId, &Logs),
        era: EraId,
        folding: Folding,
    ) -> Result<Option<Self>> {
        let stored = archive.index().era_files(source, era)?;
        // Read after the files, the era has every column that they hold.
        let Some(era) = archive.index().era(source, era)?.filter(|_| !stored.runs.is_empty()) else {
            return Ok(None);
        };
        let columns: Arc<[Column]> = era.all_columns().into();
        let bookkeeping = [Output::Key, Output::From, Output::To, Output::FromOrdinal, Output::ToOrdinal];
        let outputs = bookkeeping.into_iter().chain(columns.iter().map(Output::stored)).collect();
        let scan = Arc::new(EraScan::new(&era.identity, Sight::everything(), outputs, &[]).ordered(true));
        let limits = Limits { bytes: archive.budget().file_bytes, rows: folding.tile_rows };
        let audited = era.exact_from.next()..=era.known_until(logs);
        let subject = Arc::new(Subject { era, audited, columns, limits });
        let (settled, later) = (EraFiles { tiles: stored.tiles.clone(), runs: Vec::new() }, stored.runs.clone());
        Ok(Some(Self { subject, scan, folding, stored, settled, later, mismatches: Vec::new() }))
    }

    pub(super) fn run_rows(&self) -> u64 {
        self.stored.runs.iter().map(|run| run.sorted.rows).sum()
    }

    /// Whether all of it fits in the memory of one job.
    pub(super) fn is_small(&self) -> bool {
        let bytes: u64 = self.stored.runs.iter().map(|run| run.sorted.decoded_bytes).sum();
        self.stored.tiles.len() <= 1 && bytes <= self.subject.limits.bytes as u64
    }

    pub(super) fn is_done(&self) -> bool {
        self.later.is_empty()
    }

    /// The steps of the next round. What they give must be absorbed before another is begun.
    pub(super) fn begin_round(&mut self, archive: &Archive, staging: &Staging) -> Result<Vec<Fold>> {
        let taken = self.later.drain(..self.round_length(&self.later)).collect_vec();
        let rows: u64 = taken.iter().map(|run| run.sorted.rows).sum();
        let mut runs = [std::mem::take(&mut self.settled.runs), taken].concat();
        if !self.is_small() {
            runs = disjoin(runs, MAX_RUN_DEPTH, staging, self.subject.limits.bytes, |overlaps| {
                let step = |overlap| MergeRuns { overlap, columns: self.subject.columns.clone() };
                archive.spread(overlaps.into_iter().map(step).collect(), staging, &|_| ())
            })?;
        }
        if self.folding.only_merges {
            self.settled.runs = [runs, std::mem::take(&mut self.later)].concat();
            return Ok(Vec::new());
        }
        let (mut steps, kept) = self.plan(&runs);
        self.settled = kept;
        let share = rows / steps.len().max(1) as u64;
        steps.iter_mut().for_each(|step| step.run_rows = share);
        Ok(steps)
    }

    pub(super) fn absorb(&mut self, Folded { added, mismatches }: Folded) {
        self.mismatches.extend(mismatches);
        for record in added {
            match record {
                Record::Tile(_, tile) => self.settled.tiles.push(tile),
                Record::Run(_, run) => self.settled.runs.push(run),
                _ => {}
            }
        }
    }

    pub(super) fn into_replacement(self) -> Replacement {
        let era = self.subject.era.id;
        let [stored, now] = [self.stored, self.settled].map(|files| files.into_records(era).collect_vec());
        let only_in = |these: &[Record], others: &[Record]| {
            let others: HashSet<_> = others.iter().map(Record::file).collect();
            these.iter().filter(|record| !others.contains(&record.file())).cloned().collect()
        };
        Replacement { era, mismatches: self.mismatches, removed: only_in(&stored, &now), added: only_in(&now, &stored) }
    }

    /// How many of the oldest runs to take at once. Cutting by key bounds a job, except where one key is hot.
    fn round_length(&self, runs: &[Run]) -> usize {
        let mut heat = HashMap::<_, u64>::new();
        let mut last = Stamp::ZERO;
        for (index, run) in runs.iter().enumerate() {
            let is_hot = heat.values().any(|bytes| *bytes > MAX_UNIT_FILES * self.subject.limits.bytes as u64);
            if is_hot && last < run.first {
                return index;
            }
            last = last.max(run.last);
            let repeated = run.sorted.samples.iter().dedup_with_count().filter(|(count, _)| *count > 1);
            for (count, key) in repeated {
                *heat.entry(&key.0).or_default() +=
                    run.sorted.decoded_bytes * count as u64 / (run.sorted.samples.len() as u64 + 1);
            }
        }
        runs.len()
    }

    /// The steps, and the files that they leave as they are.
    fn plan(&self, runs: &[Run]) -> (Vec<Fold>, EraFiles) {
        let (limits, mut steps) = (&self.subject.limits, Vec::new());
        let (current, sealed): (Vec<_>, Vec<_>) = self.settled.tiles.iter().partition(|tile| tile.until == Stamp::OPEN);
        let mut kept = EraFiles { tiles: sealed.into_iter().cloned().collect(), runs: Vec::new() };
        for (keys, tile) in segments(current) {
            let above = runs.iter().filter(|run| run.sorted.keys.overlaps(&keys)).collect_vec();
            let run_rows: f64 = above.iter().map(|run| run.sorted.rows as f64 * run.sorted.share_in(&keys)).sum();
            let can_wait = |tile: &Tile| {
                run_rows * FOLD_RATIO < tile.rows as f64
                    && tile.file.length * SMALL_TILE_RATIO >= limits.bytes as u64
                    && limits.rows.is_none_or(|rows| tile.rows <= rows as u64)
            };
            let waits = tile.is_some_and(can_wait) && above.iter().all(|run| run.first > self.folding.forced_until);
            kept.tiles.extend(tile.filter(|_| waits || above.is_empty()).cloned());
            if let [only] = above[..]
                && waits
                && only.is_audited
                && keys.covers(&only.sorted.keys)
            {
                kept.runs.push(only.clone());
            } else if !above.is_empty() {
                for keys in cut_by_size(above.iter().map(|run| &run.sorted), &keys, limits.bytes) {
                    let runs =
                        above.iter().filter(|run| run.sorted.keys.overlaps(&keys)).map(|run| run.sorted.file).collect();
                    let (unit, from) = (self.scan.unit(&keys, tile, &above), tile.map(|tile| tile.from));
                    let subject = self.subject.clone();
                    steps.extend(unit.map(|unit| Fold { subject, unit, runs, run_rows: 0, keys, from, waits }));
                }
            }
        }
        (steps, kept)
    }
}
