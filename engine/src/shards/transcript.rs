//! Reading what a shard's commits did: their events from its raw log, and their statements from its commit log.

use std::collections::BTreeMap;
use std::sync::Arc;

use rowback_formats::binlog::{BinlogError, BinlogReader, Event, Outcome};

use super::item::Item;
use crate::catalog::SourceId;
use crate::files::KeptLog;
use crate::files::commit_log::{Rows, Statement, Statements};
use crate::store::FileRef;
use crate::{Archive, Error, Result, Stamp};

/// Up to this far ahead, reading on is cheaper than a seek. Prepared branches are held for as far.
const NEAR_BYTES: u64 = 4 << 20;
const BLOCK_ROWS: usize = 4096;
/// A branch that goes ahead can lie in a later block than the lane's head.
const HELD_BLOCKS: usize = 3;

pub(super) struct Transcript {
    archive: Archive,
    source: SourceId,
    /// With the place where it stands.
    reader: Option<(BinlogReader<KeptLog>, Stamp)>,
    /// The events of the branches that it has read past, by their starts.
    prepared: BTreeMap<Stamp, Vec<Event>>,
    /// Each with its file and its first row.
    blocks: Vec<(Arc<FileRef>, usize, Statements)>,
}

impl Transcript {
    pub(super) fn new(archive: &Archive, source: SourceId) -> Self {
        Self { archive: archive.clone(), source, reader: None, prepared: BTreeMap::new(), blocks: Vec::new() }
    }

    /// Those of the transaction from `start` to `end`. False if its bytes are not kept.
    pub(super) fn events(
        &mut self,
        start: Stamp,
        end: Stamp,
        mut take: impl FnMut(Event) -> Result<()>,
    ) -> Result<bool> {
        if let Some(events) = self.prepared.remove(&start) {
            return events.into_iter().try_for_each(take).map(|()| true);
        }
        let Some(mut reader) = self.reader_near(start)? else { return Ok(false) };
        let stamp = |offset| Stamp::new(start.slot(), offset);
        let mut has_sought = false;
        loop {
            match reader.next_transaction().map_err(unreadable)? {
                Some(transaction) if transaction.end == end.offset() => break,
                Some(transaction) if transaction.end < end.offset() => {
                    if matches!(transaction.outcome, Outcome::XaPrepared(_)) {
                        let events = std::iter::from_fn(|| reader.next_event().transpose()).collect::<Result<_, _>>();
                        self.prepared.insert(stamp(transaction.start), events.map_err(unreadable)?);
                    }
                }
                // It may have seen the end of a file that has grown since.
                _ if !std::mem::replace(&mut has_sought, true) => reader.seek(start.offset()).map_err(unreadable)?,
                _ => return Ok(false),
            }
        }
        while let Some(event) = reader.next_event().map_err(unreadable)? {
            take(event)?;
        }
        while self.prepared.first_key_value().is_some_and(|(held, _)| held.0 + NEAR_BYTES < start.0) {
            self.prepared.pop_first();
        }
        self.reader = Some((reader, end));
        Ok(true)
    }

    fn reader_near(&mut self, start: Stamp) -> Result<Option<BinlogReader<KeptLog>>> {
        let mut reader = match self.reader.take() {
            Some((reader, at)) if at <= start && start.0 - at.0 <= NEAR_BYTES => return Ok(Some(reader)),
            Some((reader, at)) if at.slot() == start.slot() => reader,
            _ => {
                let log = self.archive.index().logs_from(self.source, start.slot())?.into_iter().next();
                if log.is_none_or(|log| log.raw_end <= start.offset()) {
                    return Ok(None);
                }
                BinlogReader::open(KeptLog::new(&self.archive, self.source, start.slot())).map_err(unreadable)?
            }
        };
        reader.seek(start.offset()).map_err(unreadable).map(|()| Some(reader))
    }

    pub(super) fn statements(&mut self, item: &Item, mut take: impl FnMut(Statement<'_>) -> Result<()>) -> Result<()> {
        let mut rows = item.listing.iter().flat_map(|(file, rows)| rows.clone().map(move |row| (file, row)));
        rows.try_for_each(|(file, row)| take(self.statement(file, row)?))
    }

    /// That of its last statement.
    pub(super) fn last_number(&mut self, item: &Item) -> Result<u32> {
        item.listing.last().map_or(Ok(0), |(file, rows)| Ok(self.statement(file, rows.end - 1)?.number))
    }

    fn statement(&mut self, file: &Arc<FileRef>, row: usize) -> Result<Statement<'_>> {
        let first = row - row % BLOCK_ROWS;
        let held = self.blocks.iter().position(|(own, start, _)| Arc::ptr_eq(own, file) && *start == first);
        if held.is_none() {
            let opened = self.archive.files().open(file)?;
            let statements = Rows::new(&opened, first..opened.rows().min(first + BLOCK_ROWS)).statements()?;
            self.blocks.truncate(HELD_BLOCKS - 1);
            self.blocks.insert(0, (file.clone(), first, statements));
        }
        Ok(self.blocks[held.unwrap_or(0)].2.get(row - first))
    }
}

fn unreadable(error: BinlogError) -> Error {
    Error::Failed { context: "reading a shard's kept log".into(), cause: error.into() }
}
