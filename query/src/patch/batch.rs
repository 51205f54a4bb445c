//! A patch's changes cut into transactions, each of which checks its rows before and after it writes them.

use itertools::Itertools;

use super::play::Player;
use super::slice::Slice;
use super::sql::FAULT;
use super::{Action, Chunk, Patch, TablePatch, Triggers};
use crate::Result;

/// One transaction.
#[derive(Default)]
pub(super) struct Batch<'a> {
    steps: Vec<Step<'a>>,
    pub(super) rows: u64,
    pub(super) bytes: u64,
}

enum Step<'a> {
    /// Counts the copies in a table with no key.
    Count(&'a TablePatch),
    Lift(&'a TablePatch),
    Change(Slice<'a>, &'a [Chunk]),
}

impl Patch {
    /// Rows go first, children before parents. Then come the updates and inserts, parents before children.
    pub(super) fn batches(&self) -> Vec<Batch<'_>> {
        let mut batches = vec![Batch::default()];
        let is_early = |slice: &Slice<'_>| slice.shape().action == Action::Delete && slice.table.layout.key.is_some();
        for slice in self.tables.iter().rev().flat_map(TablePatch::slices).filter(is_early) {
            self.deal(&slice, &mut batches);
        }
        for table in &self.tables {
            let first = if table.layout.key.is_none() {
                Some(Step::Count(table))
            } else {
                table.may_lift().then_some(Step::Lift(table))
            };
            if let Some(batch) = batches.last_mut() {
                batch.steps.extend(first);
            }
            let rank =
                |slice: &Slice<'_>| (slice.shape().action != Action::Delete, slice.shape().action == Action::Insert);
            for slice in table.slices().filter(|slice| !is_early(slice)).sorted_by_key(rank) {
                self.deal(&slice, &mut batches);
            }
        }
        batches.retain(|batch| !batch.steps.is_empty());
        batches
    }

    /// A table with no key is counted once, so it is never cut.
    fn deal<'a>(&self, slice: &Slice<'a>, batches: &mut Vec<Batch<'a>>) {
        let (table, mut chunks) = (slice.table, &slice.table.shapes[slice.place].1[..]);
        let limit = if table.layout.key.is_some() { self.options.batch_rows.get() } else { u64::MAX };
        while let Some(batch) = batches.last_mut().filter(|_| !chunks.is_empty()) {
            let mut count = 0;
            while let Some(Chunk { numbers, bytes }) = chunks.get(count) {
                if batch.rows > 0 && batch.rows + (numbers.end - numbers.start) > limit {
                    break;
                }
                batch.rows += numbers.end - numbers.start;
                batch.bytes += bytes[1].end - bytes[0].start;
                count += 1;
            }
            let (taken, rest) = chunks.split_at(count);
            let numbers = taken.first().zip(taken.last()).map(|(first, last)| first.numbers.start..last.numbers.end);
            batch
                .steps
                .extend(numbers.map(|numbers| Step::Change(Slice { table, place: slice.place, numbers }, taken)));
            chunks = rest;
            batches.extend((!chunks.is_empty()).then(Batch::default));
        }
    }

    pub(super) fn play_batch(&self, batch: &Batch<'_>, player: &mut impl Player) -> Result<()> {
        // With GTIDs, a table without transactions must be written outside of one.
        player.run_all(batch.is_atomic().then_some("START TRANSACTION"))?;
        for step in &batch.steps {
            let guards = match step {
                Step::Count(table) => table.count_copies(&self.scratch()),
                Step::Change(slice, _) => vec![slice.guard(&self.misses(slice, player))],
                Step::Lift(table) => {
                    let updates = table.slices().filter(|slice| slice.shape().action == Action::Update);
                    updates
                        .map(|it| it.guard(&format!("w.rowback_is_lifted AND ({})", self.misses(&it, player))))
                        .collect()
                }
            };
            player.run_all(guards)?;
        }
        player.stop_on_fault()?;
        for step in &batch.steps {
            match step {
                Step::Count(_) => {}
                Step::Lift(table) => player.run_all(table.lift())?,
                Step::Change(slice, chunks) if slice.table.layout.sends_events => {
                    self.send_events(slice, chunks, player)?
                }
                Step::Change(slice, _) => player.run_all(slice.writes(player.overwrites()))?,
            }
        }
        self.prove(batch, player)?;
        // A client that goes on after errors must not commit.
        player.run_all([
            format!("SET @rowback_end = IF({FAULT} IS NULL, 'COMMIT', 'ROLLBACK'), timestamp = DEFAULT").as_str(),
            "PREPARE rowback_end FROM @rowback_end",
            "EXECUTE rowback_end",
        ])?;
        player.stop_on_fault()
    }

    /// Triggers that fire may change any value.
    fn prove(&self, batch: &Batch<'_>, player: &mut impl Player) -> Result<()> {
        if self.options.triggers == Triggers::Fire && self.tables.iter().any(|table| !table.layout.triggers.is_empty())
        {
            return Ok(());
        }
        for table in batch.slices().map(|slice| slice.table).unique_by(|table| table.number) {
            player.run_all(table.count_copies(&self.scratch()))?;
        }
        player.run_all(batch.slices().map(Slice::proof))
    }
}

impl<'a> Batch<'a> {
    fn slices(&self) -> impl Iterator<Item = &Slice<'a>> {
        self.steps.iter().filter_map(|step| if let Step::Change(slice, _) = step { Some(slice) } else { None })
    }

    fn is_atomic(&self) -> bool {
        self.slices().all(|slice| slice.table.layout.def.takes_foreign_keys())
    }
}
