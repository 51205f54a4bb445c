//! When a follower's runs are merged with each other, and when folded into tiles.
//!
//! Folding reads and writes a whole table, so it is put off until the runs weigh as much, or have waited so long that
//! it takes a small share of the time.

use std::time::Duration;

use itertools::Itertools;

use super::{micros_ago, tiers};
use crate::catalog::{Entry, EraId, Record, Run, SourceId};
use crate::compact::FILES_PER_ENTRY;
use crate::files::merge_range;
use crate::key::KeyRange;
use crate::store::Stowing;
use crate::{Archive, Result, Stamp};

const MIN_WAIT: Duration = Duration::from_secs(20);
/// About 40 times what folding a row takes.
const WAIT_PER_ROW: Duration = Duration::from_micros(50);
/// What folding a table takes however small it is, and what its runs may weigh beyond it.
const OVERHEAD_ROWS: u64 = 2_000;
const SLACK_ROWS: u64 = 20_000;
/// A follower that ends leaves no more runs than this fraction of a table.
const LAST_RATIO: u64 = 8;

/// Every era that has runs, with them in stamp order.
type Backlog = Vec<(EraId, Vec<Run>)>;

impl Archive {
    pub(crate) fn backlog(&self, source: SourceId) -> Result<Backlog> {
        let runs = self.index().runs(source)?.into_iter().chunk_by(|(era, _)| *era);
        Ok(runs.into_iter().map(|(era, runs)| (era, runs.map(|(_, run)| run).collect())).collect())
    }

    /// The eras whose time has come, each with the rows that folding it reads. The last round waits for less.
    pub(super) fn due_for_folding(
        &self,
        source: SourceId,
        backlog: &Backlog,
        is_last: bool,
    ) -> Result<Vec<(EraId, u64)>> {
        let (mut waiting, settled) = (Vec::new(), micros_ago(MIN_WAIT));
        for (era, runs) in backlog {
            let fresh = || runs.iter().filter(|run| !run.is_audited);
            let run_rows: u64 = runs.iter().map(|run| run.sorted.rows).sum();
            let begun = fresh().map(|run| run.sorted.file.object.begun_micros()).min();
            if let Some(begun) = begun.filter(|begun| *begun <= settled || run_rows >= SLACK_ROWS) {
                let tiles = self.index().tiles(source, *era)?;
                let tile_rows: u64 = tiles.iter().filter(|tile| tile.until == Stamp::OPEN).map(|tile| tile.rows).sum();
                let is_heavy = run_rows >= if is_last { tile_rows / LAST_RATIO } else { tile_rows } + SLACK_ROWS;
                waiting.push((*era, begun, is_heavy, tile_rows + run_rows + OVERHEAD_ROWS));
            }
        }
        let all_rows: u64 = waiting.iter().map(|(.., rows)| rows).sum();
        let overdue = micros_ago(MIN_WAIT + WAIT_PER_ROW.mul_f64(all_rows as f64));
        let due = waiting.into_iter().filter(|(_, begun, is_heavy, _)| *begun <= overdue || *is_heavy);
        Ok(due.map(|(era, .., rows)| (era, rows)).collect())
    }

    /// Merges small runs, which reads no tile: any that fit, if no more are to come soon. Says whether there were any.
    pub(crate) fn merge_runs(&self, source: SourceId, backlog: &Backlog, is_complete: bool) -> Result<bool> {
        let (staging, mut removed, mut added) = (self.staging(Stowing::BULK), Vec::new(), Vec::new());
        for (era, runs) in backlog {
            let fresh = runs.iter().filter(|run| !run.is_audited).collect_vec();
            let sizes = fresh.iter().map(|run| run.sorted.decoded_bytes).collect_vec();
            for group in tiers::groups(&sizes, self.budget().file_bytes as u64, is_complete) {
                // Read after the files, the era has every column that they hold.
                let Some(columns) = self.index().era(source, *era)?.map(|era| era.all_columns()) else { break };
                let files = fresh[group.clone()].iter().map(|run| run.sorted.file).collect_vec();
                if let Some(rows) = merge_range(self.files(), &files, &KeyRange::default(), &columns)? {
                    added.push(Record::Run(*era, rows.write_run(&columns, &staging)?));
                    removed.extend(fresh[group].iter().map(|run| Record::Run(*era, (*run).clone())));
                }
            }
            if removed.len() >= FILES_PER_ENTRY {
                break;
            }
        }
        Ok(!removed.is_empty() && self.commit(&Entry::replacing(source, removed, added), &staging)?)
    }
}
