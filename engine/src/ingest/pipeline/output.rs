//! Gathering decoded changes and statements, and writing them as runs and as the commit log on the workers.

use std::collections::HashMap;

use arrow::array::Array;

use crate::Result;
use crate::catalog::{EraId, Record};
use crate::files::KeyedRows;
use crate::files::commit_log::{Commit, CommitLogWriter, Statement};
use crate::ingest::draft::Draft;
use crate::store::Staging;
use crate::work::{Budget, Jobs};

/// An era's runs double in size after each so many, so that a long log leaves fewer to merge.
const RUNS_PER_DOUBLING: usize = 16;
const MAX_DOUBLINGS: usize = 2;

pub(in crate::ingest) struct Output {
    staging: Staging,
    budget: Budget,
    buffers: HashMap<EraId, Buffer>,
    buffered_bytes: usize,
    /// How often each era's buffer has filled up since the last flush.
    full_runs: HashMap<EraId, usize>,
    statements: CommitLogWriter,
    jobs: Jobs<Record>,
}

#[derive(Default)]
struct Buffer {
    parts: Vec<KeyedRows>,
    /// What the parts hold, and what they have allocated.
    decoded_bytes: usize,
    memory_bytes: usize,
}

impl Output {
    pub(super) fn new(staging: &Staging, budget: &Budget) -> Self {
        Self {
            staging: staging.clone(),
            budget: *budget,
            buffers: HashMap::new(),
            buffered_bytes: 0,
            full_runs: HashMap::new(),
            statements: CommitLogWriter::default(),
            jobs: Jobs::new(budget),
        }
    }

    pub(in crate::ingest) fn push_changes(&mut self, draft: &mut Draft, era: EraId, rows: KeyedRows) -> Result<()> {
        // The history of a system-versioned table is logged, and is no change.
        if rows.len() == 0 {
            return Ok(());
        }
        let memory_bytes = rows.keys.get_array_memory_size()
            + rows.fields.values().map(|array| array.get_array_memory_size()).sum::<usize>();
        let buffer = self.buffers.entry(era).or_default();
        buffer.decoded_bytes += rows.decoded_bytes();
        buffer.memory_bytes += memory_bytes;
        buffer.parts.push(rows);
        self.buffered_bytes += memory_bytes;
        // Tables that change at one pace fill up together, so the first runs are smaller than a tile.
        let doublings = self.full_runs.get(&era).map_or(0, |runs| (runs / RUNS_PER_DOUBLING).min(MAX_DOUBLINGS));
        if buffer.decoded_bytes >= (self.budget.file_bytes / 2) << doublings {
            *self.full_runs.entry(era).or_default() += 1;
            self.start_run(draft, era)?;
        }
        if self.buffered_bytes > self.budget.buffer_bytes {
            // Writing the larger buffers frees the most memory for each file.
            let mean_bytes = self.buffered_bytes / self.buffers.len();
            let large =
                self.buffers.iter().filter(|(_, buffer)| buffer.memory_bytes >= mean_bytes).map(|(era, _)| *era);
            large.collect::<Vec<_>>().into_iter().try_for_each(|era| self.start_run(draft, era))?;
        }
        Ok(())
    }

    pub(super) fn push_statement(
        &mut self,
        draft: &mut Draft,
        commit: &Commit,
        statement: Statement<'_>,
    ) -> Result<()> {
        if self.statements.is_full_before(commit, statement.number, self.budget.file_bytes) {
            self.end_commit_log(draft)?;
        }
        self.statements.push(commit, statement);
        Ok(())
    }

    pub(in crate::ingest) fn end_commit_log(&mut self, draft: &mut Draft) -> Result<()> {
        if self.statements.is_empty() {
            return Ok(());
        }
        let (statements, staging) = (std::mem::take(&mut self.statements), self.staging.clone());
        self.start(draft, move || statements.write(&staging).map(Record::CommitLog))
    }

    /// Puts all that it has of `era` in the draft's files.
    pub(in crate::ingest) fn flush_era(&mut self, draft: &mut Draft, era: EraId) -> Result<()> {
        self.start_run(draft, era)?;
        self.wait(draft)
    }

    pub(in crate::ingest) fn flush(&mut self, draft: &mut Draft) -> Result<()> {
        self.buffers.keys().copied().collect::<Vec<_>>().into_iter().try_for_each(|era| self.start_run(draft, era))?;
        self.full_runs.clear();
        self.end_commit_log(draft)?;
        self.wait(draft)
    }

    fn start_run(&mut self, draft: &mut Draft, era: EraId) -> Result<()> {
        let Some(buffer) = self.buffers.remove(&era) else { return Ok(()) };
        self.buffered_bytes -= buffer.memory_bytes;
        let (columns, staging) = (draft[era].all_columns(), self.staging.clone());
        self.start(draft, move || {
            Ok(Record::Run(era, KeyedRows::sorted(&buffer.parts, &columns)?.write_run(&columns, &staging)?))
        })
    }

    fn start(&mut self, draft: &mut Draft, job: impl FnOnce() -> Result<Record> + Send + 'static) -> Result<()> {
        let mut written = Vec::new();
        self.jobs.push_into(&mut written, job)?;
        written.into_iter().for_each(|record| draft.add(record));
        Ok(())
    }

    fn wait(&mut self, draft: &mut Draft) -> Result<()> {
        while let Some(record) = self.jobs.pop()? {
            draft.add(record);
        }
        Ok(())
    }
}
