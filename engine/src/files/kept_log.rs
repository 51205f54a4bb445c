//! Reading one file of the raw log in place, a piece at a time, while it may still be growing.

use std::io::{self, Read, Seek, SeekFrom};

use super::raw_log;
use crate::catalog::{RawLogFile, SourceId};
use crate::stamp::Slot;
use crate::{Archive, Error, Result};

/// A transaction is read twice, and can lie across two pieces.
const CACHED_PIECES: usize = 2;

/// It ends where the index, as last caught up, has no further piece. An error holds an [`Error`].
pub(crate) struct KeptLog {
    archive: Archive,
    source: SourceId,
    slot: Slot,
    pieces: Vec<RawLogFile>,
    /// Each with its offset, the newest last.
    unpacked: Vec<(u64, Vec<u8>)>,
    offset: u64,
}

impl KeptLog {
    pub(crate) fn new(archive: &Archive, source: SourceId, slot: Slot) -> Self {
        Self { archive: archive.clone(), source, slot, pieces: Vec::new(), unpacked: Vec::new(), offset: 0 }
    }

    /// The bytes from where it stands to the end of their piece. There are none at the end of what is kept.
    fn ahead(&mut self) -> Result<&[u8]> {
        let offset = self.offset;
        let holds = |(start, bytes): &(u64, Vec<u8>)| (*start..start + bytes.len() as u64).contains(&offset);
        if !self.unpacked.iter().any(holds) {
            match self.unpack() {
                // Upkeep has joined the piece to others.
                Err(Error::Missing(_)) => {
                    self.pieces.clear();
                    self.archive.catch_up().and_then(|()| self.unpack())
                }
                outcome => outcome,
            }?;
        }
        Ok(self
            .unpacked
            .iter()
            .find(|piece| holds(piece))
            .map_or(&[], |(start, bytes)| &bytes[(offset - start) as usize..]))
    }

    fn unpack(&mut self) -> Result<()> {
        let offset = self.offset;
        let holds = |piece: &&RawLogFile| (piece.from.offset()..piece.to.offset()).contains(&offset);
        if !self.pieces.iter().any(|piece| holds(&piece)) {
            self.list()?;
        }
        if let Some(piece) = self.pieces.iter().find(holds) {
            self.unpacked.drain(..self.unpacked.len().saturating_sub(CACHED_PIECES - 1));
            self.unpacked.push((piece.from.offset(), raw_log::unpack(piece, self.archive.store())?));
        }
        Ok(())
    }

    fn list(&mut self) -> Result<u64> {
        self.pieces = self.archive.index().raw_logs_of(self.source, self.slot)?;
        Ok(self.pieces.iter().map(|piece| piece.to.offset()).max().unwrap_or(0))
    }
}

impl Read for KeptLog {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let read = self.ahead().map_err(io::Error::other)?.read(bytes)?;
        self.offset += read as u64;
        Ok(read)
    }
}

impl Seek for KeptLog {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let offset = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(step) => self.list().map_err(io::Error::other)?.checked_add_signed(step),
            SeekFrom::Current(step) => self.offset.checked_add_signed(step),
        };
        self.offset = offset.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.offset)
    }
}
