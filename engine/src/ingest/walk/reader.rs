//! A log file's transactions, with their stamps.

use std::path::PathBuf;

use rowback_formats::GtidSet;
use rowback_formats::binlog::{BinlogReader, Event};

use crate::files::LogBytes;
use crate::files::commit_log::Commit;
use crate::stamp::Slot;
use crate::{Error, Ordinal, Result, Stamp};

pub(in crate::ingest) struct Reader {
    pub inner: BinlogReader<LogBytes>,
    /// Names the file in errors.
    pub path: PathBuf,
    slot: Slot,
    /// The transactions to come that an earlier epoch holds, and those of them that it has met.
    repeated: GtidSet,
    pub passed_over: GtidSet,
    /// Where the last of those ends that came before any other, or 0.
    pub repeated_until: u64,
    has_own_commit: bool,
}

impl Reader {
    pub(super) fn new(inner: BinlogReader<LogBytes>, slot: Slot, path: PathBuf, repeated: GtidSet) -> Self {
        Self { inner, path, slot, repeated, passed_over: GtidSet::default(), repeated_until: 0, has_own_commit: false }
    }

    /// Its caller names the file, as it does for every other fault of a transaction.
    #[inline]
    pub(in crate::ingest) fn next_event(&mut self) -> Result<Option<Event>> {
        self.inner.next_event().map_err(|error| Error::Input(error.to_string()))
    }

    pub(in crate::ingest) fn next_commit(&mut self) -> Result<Option<Commit>> {
        while let Some(transaction) =
            self.inner.next_transaction().map_err(|error| Error::in_file(&self.path, error))?
        {
            if let Some(gtid) =
                transaction.gtid.filter(|gtid| self.repeated.contains(gtid) && !self.passed_over.contains(gtid))
            {
                self.passed_over.insert(gtid);
                self.repeated_until = if self.has_own_commit { self.repeated_until } else { transaction.end };
                continue;
            }
            self.has_own_commit = true;
            return Ok(Some(Commit {
                stamp: Stamp::new(self.slot, transaction.end),
                size_bytes: transaction.end - transaction.start,
                time_micros: transaction.time_micros,
                gtid: transaction.gtid,
                thread: transaction.thread,
                outcome: transaction.outcome.into(),
                is_non_transactional: transaction.is_non_transactional,
                origins: Vec::new(),
            }));
        }
        Ok(None)
    }
}

/// Gives the events of one transaction their ordinals.
#[derive(Default, PartialEq)]
pub(in crate::ingest) struct Numbering {
    ended_statements: u32,
    /// A row takes at least a byte, so the bytes before an event leave room to number all the rows before it.
    bytes_before: u64,
}

impl Numbering {
    #[inline]
    pub(in crate::ingest) fn next(&mut self, event: &Event, commit: &Commit) -> Result<Ordinal> {
        if self.ended_statements == Ordinal::MAX_STATEMENT {
            let (offset, limit) = (commit.start().offset(), Ordinal::MAX_STATEMENT);
            return Err(Error::Input(format!("the transaction at offset {offset} has over {limit} statements")));
        }
        let ordinal = Ordinal::new(self.ended_statements + 1, self.bytes_before);
        match event {
            Event::Rows(rows) if !rows.ends_statement() => self.bytes_before += rows.size_bytes() as u64,
            Event::RowsQuery(_) => {}
            _ => *self = Self { ended_statements: self.ended_statements + 1, bytes_before: 0 },
        }
        Ok(ordinal)
    }
}
