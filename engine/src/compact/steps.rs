//! The work of compaction on one range of keys.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::UInt64Type;
use rowback_formats::Column;
use serde::{Deserialize, Serialize};

use super::audit::{Mismatch, audit};
use super::split::{Limits, write_tiles};
use crate::catalog::{Era, Record, Run};
use crate::files::{KeyedRows, Overlap, Spans, merge_range};
use crate::key::KeyRange;
use crate::store::{FileRef, Staging};
use crate::task::{Step, Steps};
use crate::{Archive, Result, ScanUnit, Stamp};

/// What the steps of one era share.
#[derive(Serialize, Deserialize)]
pub(super) struct Subject {
    pub era: Era,
    /// The stamps whose changes must fit the rows before them: those at which the era is exact, after its base.
    pub audited: RangeInclusive<Stamp>,
    pub columns: Arc<[Column]>,
    pub limits: Limits,
}

/// Runs are folded and audited, and then written as tiles or as one run.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Fold {
    pub(super) subject: Arc<Subject>,
    pub(super) unit: ScanUnit,
    pub(super) runs: Vec<FileRef>,
    pub(super) run_rows: u64,
    pub(super) keys: KeyRange,
    /// Where the tile that is there starts.
    pub(super) from: Option<Stamp>,
    /// Whether the runs are too small to be worth rewriting the tile for.
    pub(super) waits: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Folded {
    pub(super) added: Vec<Record>,
    pub(super) mismatches: Vec<(KeyRange, Mismatch)>,
}

/// Runs become one.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct MergeRuns {
    pub(super) overlap: Overlap,
    pub(super) columns: Arc<[Column]>,
}

impl Step for Fold {
    type Output = Folded;

    /// Stored rows take about half of their size in memory.
    fn bytes(&self) -> u64 {
        2 * self.unit.estimated_bytes()
    }

    fn rows(&self) -> u64 {
        self.run_rows
    }

    fn perform(&self, archive: &Archive, staging: &Staging) -> Result<Folded> {
        let (Subject { era, audited, columns, limits }, keys) = (&*self.subject, &self.keys);
        let (changes, mut folded) = (merge_range(archive.files(), &self.runs, keys, columns)?, Folded::default());
        if self.waits && changes.is_none() {
            return Ok(folded);
        }
        let (rows, spans) = versions(&self.unit.read_whole(archive.files())?, columns);
        if let Some(changes) = changes {
            let mismatches = audit(era, audited, &changes, (&rows, &spans))?;
            folded.mismatches.extend(mismatches.into_iter().map(|mismatch| (keys.clone(), mismatch)));
            if self.waits {
                let run = Run { is_audited: true, ..changes.write_run(columns, staging)? };
                return Ok(Folded { added: vec![Record::Run(era.id, run)], ..folded });
            }
        }
        // Where there was no tile, nothing was alive before the first change.
        let from = self.from.unwrap_or_else(|| Stamp(spans.from.iter().copied().min().unwrap_or_default()).previous());
        let tiles = write_tiles(&rows, &spans, (keys.clone(), from), limits, columns, staging)?;
        Ok(Folded { added: tiles.into_iter().map(|tile| Record::Tile(era.id, tile)).collect(), ..folded })
    }

    fn gather(steps: Vec<Self>) -> Steps {
        Steps::Fold(steps)
    }
}

impl Step for MergeRuns {
    type Output = Option<Run>;

    fn bytes(&self) -> u64 {
        self.overlap.decoded_bytes
    }

    fn perform(&self, archive: &Archive, staging: &Staging) -> Result<Option<Run>> {
        self.overlap
            .merged(archive.files(), &self.columns)?
            .map(|rows| rows.write_run(&self.columns, staging))
            .transpose()
    }

    fn gather(steps: Vec<Self>) -> Steps {
        Steps::MergeRuns(steps)
    }
}

fn versions(batch: &RecordBatch, columns: &[Column]) -> (KeyedRows, Spans) {
    let [from, to, from_ordinal, to_ordinal] =
        [1, 2, 3, 4].map(|index| batch.column(index).as_primitive::<UInt64Type>().values().to_vec());
    let rows = KeyedRows::new(batch.column(0).as_binary().clone(), columns, batch.columns()[5..].iter().cloned());
    (rows, Spans { from, from_ordinal, to, to_ordinal })
}
