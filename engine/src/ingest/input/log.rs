//! A binlog that is at hand: a file, one rebuilt from relay logs, or what a follower has spooled.

use std::path::PathBuf;

use rowback_formats::binlog::{BinlogReader, FileHeader, next_file_name};

use super::file::Seekable;
use crate::catalog::split_log_name;
use crate::files::LogBytes;
use crate::{Error, Result};

pub(crate) struct LogInput {
    /// Names it in messages.
    pub path: PathBuf,
    /// The name that its server gave it. Where that is not known, one that makes it the first file of a log.
    pub name: String,
    pub is_named_by_server: bool,
    pub header: FileHeader,
    pub size_bytes: u64,
    /// If it was rebuilt from relay logs, the offset from which they hold it: 0 for its start.
    pub relayed_from: Option<u64>,
    content: Seekable,
}

impl LogInput {
    pub(super) fn of(path: PathBuf, own_name: Option<String>, content: Seekable) -> Result<Self> {
        let file = content.open()?;
        let size_bytes = file.len();
        let header = BinlogReader::open(file).map_err(|error| Error::in_file(&path, error))?.header().clone();
        // The closing event outranks the file's name, which anyone can change.
        let from_rotation = next_file_name(content.open()?).and_then(|next| {
            let (log_name, number) = split_log_name(&next)?;
            Some(format!("{log_name}.{:06}", number.checked_sub(1)?))
        });
        let name = from_rotation.or_else(|| own_name.clone().filter(|name| split_log_name(name).is_some()));
        let is_named_by_server = name.is_some();
        let name = name.unwrap_or_else(|| format!("{}.000001", own_name.as_deref().unwrap_or("unnamed")));
        Ok(Self { path, name, is_named_by_server, header, size_bytes, relayed_from: None, content })
    }

    /// What a follower has received of a file: its header, and the events from an offset on.
    pub(crate) fn spooled(name: &str, bytes: LogBytes, from: u64, is_finished: bool) -> Result<Self> {
        let mut log = Self::of(name.into(), Some(name.into()), Seekable::Spooled(bytes))?;
        // A server clears the flag in what it sends.
        (log.header.end, log.header.is_in_use) = (log.header.end.max(from), !is_finished);
        Ok(log)
    }

    /// The offset from which it lacks nothing.
    pub(in crate::ingest) fn start(&self) -> u64 {
        self.relayed_from.unwrap_or(0)
    }

    /// A reader that stands at `offset`, or at the first event after it that the input has.
    pub(crate) fn reader_from(&self, offset: u64) -> Result<BinlogReader<LogBytes>> {
        let mut reader = BinlogReader::open(self.open()?).map_err(|error| Error::in_file(&self.path, error))?;
        reader.seek(offset.max(self.header.end)).map_err(|error| Error::in_file(&self.path, error))?;
        Ok(reader)
    }

    /// Its content, unpacked.
    pub(in crate::ingest) fn open(&self) -> Result<LogBytes> {
        self.content.open()
    }
}
