//! Compacting one era: each tile takes in the runs above it, or has them merged to wait for more.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::UInt64Type;
use itertools::Itertools;
use parking_lot::Mutex;
use rowback_formats::Column;

use super::audit::{Mismatch, audit};
use super::split::{Limits, write_tiles};
use super::{Folding, Replacement};
use crate::catalog::{Era, EraFiles, EraId, Logs, Record, Run, SourceId, Tile};
use crate::files::{KeyedRows, Spans, cut_by_size, disjoin, merge_range};
use crate::key::KeyRange;
use crate::scan::{EraScan, Output, Sight, segments};
use crate::store::{FileRef, Staging};
use crate::work::Jobs;
use crate::{Archive, Progress, Result, ScanUnit, Stamp};

/// Runs are folded into a tile once they are this small a fraction of it, which bounds write amplification.
const FOLD_RATIO: f64 = 8.0;
/// A tile below this share of the full size is cheap enough to rewrite for any change.
const SMALL_TILE_RATIO: u64 = 16;
/// More runs than this above one key are merged among themselves first.
const MAX_RUN_DEPTH: usize = 32;
/// Runs that hold this many files' worth of one key are folded in several rounds.
const MAX_UNIT_FILES: u64 = 4;

pub(super) struct EraCompaction {
    files: EraFiles,
    work: Arc<Work>,
}

/// What the jobs of one era share.
struct Work {
    archive: Archive,
    staging: Staging,
    era: Era,
    /// The stamps whose changes must fit the rows before them: those at which the era is exact, after its base.
    audited: RangeInclusive<Stamp>,
    mismatches: Mutex<Vec<(KeyRange, Mismatch)>>,
    columns: Arc<[Column]>,
    scan: Arc<EraScan>,
    limits: Limits,
    forced_until: Stamp,
}

/// One range of keys: its runs are folded and audited, and then written as tiles or as one run.
struct Task {
    unit: ScanUnit,
    runs: Vec<FileRef>,
    keys: KeyRange,
    /// Where the tile that is there starts.
    from: Option<Stamp>,
    /// Whether the runs are too small to be worth rewriting the tile for.
    waits: bool,
}

impl EraCompaction {
    /// `None` if the era has no runs.
    pub(super) fn new(
        archive: &Archive,
        (source, logs): (SourceId, &Logs),
        era: EraId,
        folding: Folding,
        staging: &Staging,
    ) -> Result<Option<Self>> {
        let files = archive.index().era_files(source, era)?;
        // Read after the files, the era has every column that they hold.
        let Some(record) = archive.index().era(source, era)?.filter(|_| !files.runs.is_empty()) else {
            return Ok(None);
        };
        let columns: Arc<[Column]> = record.all_columns().into();
        let bookkeeping = [Output::Key, Output::From, Output::To, Output::FromOrdinal, Output::ToOrdinal];
        let outputs = bookkeeping.into_iter().chain(columns.iter().map(Output::stored)).collect();
        let scan = Arc::new(EraScan::new(&record.identity, Sight::everything(), outputs, &[]).ordered(true));
        let limits = Limits { bytes: archive.budget().file_bytes, rows: folding.tile_rows };
        let (archive, staging, audited) =
            (archive.clone(), staging.clone(), record.exact_from.next()..=record.known_until(logs));
        let work = Work {
            archive,
            staging,
            era: record,
            audited,
            mismatches: Mutex::default(),
            columns,
            scan,
            limits,
            forced_until: folding.forced_until,
        };
        Ok(Some(Self { files, work: Arc::new(work) }))
    }

    pub(super) fn run_rows(&self) -> u64 {
        self.files.runs.iter().map(|run| run.sorted.rows).sum()
    }

    /// Whether all of it fits in the memory of one job.
    pub(super) fn is_one_job(&self) -> bool {
        let bytes: u64 = self.files.runs.iter().map(|run| run.sorted.decoded_bytes).sum();
        self.files.tiles.len() <= 1 && bytes <= self.work.limits.bytes as u64
    }

    pub(super) fn run_as_one_job(self) -> Result<Replacement> {
        let (tasks, removed) = self.work.plan(&self.files.tiles, &self.files.runs);
        let added = tasks.into_iter().map(|task| self.work.perform(task)).flatten_ok().try_collect()?;
        Ok(self.work.replacement(removed, added))
    }

    pub(super) fn run(self, progress: &dyn Progress) -> Result<Replacement> {
        let (work, stored) = (&self.work, self.files.clone().into_records(self.work.era.id).collect_vec());
        let (archive, mut unreported) = (&work.archive, self.run_rows());
        let EraFiles { mut tiles, mut runs } = self.files;
        let mut carried = Vec::new();
        while !runs.is_empty() {
            let later = runs.split_off(work.round_length(&runs));
            let writer = work.clone();
            let with = (archive.files(), &work.staging, archive.budget());
            let mut round = std::mem::take(&mut carried);
            round.append(&mut runs);
            let round = disjoin(round, MAX_RUN_DEPTH, &work.columns, with, move |rows| {
                rows.write_run(&writer.columns, &writer.staging)
            })?;
            work.staging.flush()?;
            let (tasks, removed) = work.plan(&tiles, &round);
            let share = (unreported - later.iter().map(|run| run.sorted.rows).sum::<u64>()) / tasks.len().max(1) as u64;
            let tasks = tasks.into_iter().inspect(|_| (unreported -= share, progress.advance(share)).1);
            let worker = work.clone();
            let added = Jobs::map(archive.budget(), tasks, move |task| worker.perform(task))?.concat();
            let is_removed = |file| removed.iter().any(|record| record.file() == Some(file));
            tiles.retain(|tile| !is_removed(tile.file));
            carried.extend(round.into_iter().filter(|run| !is_removed(run.sorted.file)));
            for record in added {
                match record {
                    Record::Tile(_, tile) => tiles.push(tile),
                    Record::Run(_, run) => carried.push(run),
                    _ => {}
                }
            }
            runs = later;
        }
        let now = EraFiles { tiles, runs: carried }.into_records(work.era.id).collect_vec();
        let only_in = |these: &[Record], others: &[Record]| {
            let others: std::collections::HashSet<_> = others.iter().map(Record::file).collect();
            these.iter().filter(|record| !others.contains(&record.file())).cloned().collect()
        };
        Ok(work.replacement(only_in(&stored, &now), only_in(&now, &stored)))
    }
}

impl Work {
    /// How many of the oldest runs to take at once. Cutting by key bounds a job, except where one key is hot.
    fn round_length(&self, runs: &[Run]) -> usize {
        let mut heat = std::collections::HashMap::<_, u64>::new();
        let mut last = Stamp::ZERO;
        for (index, run) in runs.iter().enumerate() {
            let is_hot = heat.values().any(|bytes| *bytes > MAX_UNIT_FILES * self.limits.bytes as u64);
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

    /// The tasks, and the files that they replace.
    fn plan(&self, tiles: &[Tile], runs: &[Run]) -> (Vec<Task>, Vec<Record>) {
        let (mut tasks, mut removed, mut kept) = (Vec::new(), Vec::new(), Vec::new());
        for (keys, tile) in segments(tiles.iter().filter(|tile| tile.until == Stamp::OPEN).collect()) {
            let above = runs.iter().filter(|run| run.sorted.keys.overlaps(&keys)).collect_vec();
            let run_rows: f64 = above.iter().map(|run| run.sorted.rows as f64 * run.sorted.share_in(&keys)).sum();
            let can_wait = |tile: &Tile| {
                run_rows * FOLD_RATIO < tile.rows as f64
                    && tile.file.length * SMALL_TILE_RATIO >= self.limits.bytes as u64
                    && self.limits.rows.is_none_or(|rows| tile.rows <= rows as u64)
            };
            let waits = tile.is_some_and(can_wait) && above.iter().all(|run| run.first > self.forced_until);
            if let [only] = above[..]
                && waits
                && only.is_audited
                && keys.covers(&only.sorted.keys)
            {
                kept.push(only.sorted.file);
            } else if !above.is_empty() {
                removed.extend(tile.filter(|_| !waits).map(|tile| Record::Tile(self.era.id, tile.clone())));
                for keys in cut_by_size(above.iter().map(|run| &run.sorted), &keys, self.limits.bytes) {
                    let runs =
                        above.iter().filter(|run| run.sorted.keys.overlaps(&keys)).map(|run| run.sorted.file).collect();
                    let (unit, from) = (self.scan.unit(&keys, tile, &above), tile.map(|tile| tile.from));
                    tasks.extend(unit.map(|unit| Task { unit, runs, keys, from, waits }));
                }
            }
        }
        removed.extend(
            runs.iter().filter(|run| !kept.contains(&run.sorted.file)).map(|run| Record::Run(self.era.id, run.clone())),
        );
        (tasks, removed)
    }

    fn perform(&self, Task { unit, runs, keys, from, waits }: Task) -> Result<Vec<Record>> {
        let changes = merge_range(self.archive.files(), &runs, &keys, &self.columns)?;
        if waits && changes.is_none() {
            return Ok(Vec::new());
        }
        let (rows, spans) = self.versions(&unit.read_whole(self.archive.files())?);
        if let Some(changes) = changes {
            let mismatches = audit(&self.era, &self.audited, &changes, (&rows, &spans))?;
            self.mismatches.lock().extend(mismatches.into_iter().map(|mismatch| (keys.clone(), mismatch)));
            if waits {
                return Ok(vec![Record::Run(
                    self.era.id,
                    Run { is_audited: true, ..changes.write_run(&self.columns, &self.staging)? },
                )]);
            }
        }
        // Where there was no tile, nothing was alive before the first change.
        let from = from.unwrap_or_else(|| Stamp(spans.from.iter().copied().min().unwrap_or_default()).previous());
        let tiles = write_tiles(&rows, &spans, (keys, from), &self.limits, &self.columns, &self.staging)?;
        Ok(tiles.into_iter().map(|tile| Record::Tile(self.era.id, tile)).collect())
    }

    fn replacement(&self, removed: Vec<Record>, added: Vec<Record>) -> Replacement {
        let mismatches = std::mem::take(&mut *self.mismatches.lock());
        Replacement { removed, added, era: self.era.id, mismatches }
    }

    fn versions(&self, batch: &RecordBatch) -> (KeyedRows, Spans) {
        let [from, to, from_ordinal, to_ordinal] =
            [1, 2, 3, 4].map(|index| batch.column(index).as_primitive::<UInt64Type>().values().to_vec());
        let rows =
            KeyedRows::new(batch.column(0).as_binary().clone(), &self.columns, batch.columns()[5..].iter().cloned());
        (rows, Spans { from, from_ordinal, to, to_ordinal })
    }
}
