//! The settings that a consumer of the log asks a server for, as far as the log itself shows them.

use rowback_formats::Flavor;
use rowback_formats::binlog::{BinlogError, BinlogReader, Event};
use uuid::Uuid;

use super::Source;
use crate::files::KeptLog;
use crate::{Result, Stamp};

/// Rows are looked for in stretches of about this size, backwards from the end of the log.
const WINDOW_BYTES: u64 = 64 << 10;
const MAX_WINDOWS: usize = 8;
/// A stretch that a large transaction makes longer than this is left unread.
const MAX_WINDOW_BYTES: u64 = 16 << 20;

/// How the newest part of the kept log was written. Where it has no rows, they are taken to be as MySQL's by default.
#[derive(Clone, Copy, Debug, Default)]
pub struct Logging {
    pub has_checksums: bool,
    pub omits_columns: bool,
    pub names_columns: bool,
}

impl Source {
    /// That of the server that is followed now. Where only files have told of it, one that is made up and stays.
    pub fn server_uuid(&self) -> String {
        self.record().epochs.last().and_then(|epoch| epoch.server_uuid.clone()).unwrap_or_else(|| {
            let seed = format!("{} {}", self.archive.location(), self.name());
            Uuid::from_u128(xxhash_rust::xxh3::xxh3_128(seed.as_bytes())).to_string()
        })
    }

    /// Whether it is MySQL with `gtid_mode=ON`. One that has nothing in it yet is taken to be.
    pub fn logs_gtids(&self) -> bool {
        let of_empty_log = || !self.executed().is_empty() || self.record().databases.is_empty();
        self.log_flavor() == Flavor::MySql
            && self.state.commit_logs.last().map_or_else(of_empty_log, |commits| !commits.gtids.is_empty())
    }

    /// Reads the end of the kept log.
    pub fn logging(&self) -> Result<Logging> {
        let (mut logging, mut windows) = (None, 0..MAX_WINDOWS);
        for log in self.kept().rev().take(MAX_WINDOWS) {
            let fault = |error| self.kept_log_fault(log.slot, error);
            let mut reader = BinlogReader::open(self.kept_log(log)).map_err(fault)?;
            let has_checksums = reader.header().has_checksums;
            let (logging, mut end) = (logging.get_or_insert(Logging { has_checksums, ..Logging::default() }), log.end);
            while end > log.head_end && windows.next().is_some() {
                let start = self.commit_end_in(log, Stamp::new(log.slot, end.saturating_sub(WINDOW_BYTES)))?;
                if end - start <= MAX_WINDOW_BYTES && logging.learn(&mut reader, start, end).map_err(fault)? {
                    return Ok(*logging);
                }
                end = start;
            }
        }
        Ok(logging.unwrap_or_default())
    }
}

impl Logging {
    /// Says whether there are rows between those offsets.
    fn learn(&mut self, reader: &mut BinlogReader<KeptLog>, start: u64, end: u64) -> Result<bool, BinlogError> {
        let mut has_rows = false;
        reader.seek(start)?;
        while reader.offset() < end && reader.next_transaction()?.is_some() {
            while let Some(event) = reader.next_event()? {
                if let Event::Rows(rows) = event {
                    self.omits_columns |= !rows.has_every_column();
                    (self.names_columns, has_rows) = (rows.has_column_names(), true);
                }
            }
        }
        Ok(has_rows)
    }
}
