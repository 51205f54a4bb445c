//! Reading a file, one whole transaction at a time.

use std::io::{Read, Seek, SeekFrom};

use super::assembler::{Assembler, Progress};
use super::envelope::HEADER_BYTES;
use super::frames::Frames;
use super::inflate::Payload;
use super::rollbacks::Sieve;
use super::{BinlogError, Ending, Event, FileHeader, Transaction, header, kind, tail};

/// A transaction's events are held until its end is found. Past this size they are dropped, and read again.
const MAX_HELD_BYTES: usize = if cfg!(test) { 64 << 10 } else { 16 << 20 };

/// Reads a binlog file in bounded memory, verifying every checksum.
///
/// It does its own buffering. After an error, only [`seek`](Self::seek) makes it usable again.
pub struct BinlogReader<R> {
    header: FileHeader,
    frames: Frames<R>,
    /// Made for the first compressed transaction, and kept for the next.
    payload: Option<Payload>,
    is_in_payload: bool,
    assembler: Assembler,
    sieve: Sieve,
    /// Whether the current transaction was too large to hold, and is being read a second time.
    is_rereading: bool,
    /// Whether the last event ends in a zero that its type does not explain, and no checksum vouches for.
    may_be_unwritten: bool,
    /// Where the whole part of the file ends, so far.
    offset: u64,
    ending: Option<Ending>,
}

impl<R: Read + Seek> BinlogReader<R> {
    /// Reads the file's header, and stands before its first transaction.
    pub fn open(input: R) -> Result<Self, BinlogError> {
        let (header, frames) = header::open(input)?;
        Ok(Self {
            assembler: Assembler::new(header.flavor, header.server_version),
            offset: header.end,
            header,
            frames,
            payload: None,
            is_in_payload: false,
            sieve: Sieve::default(),
            is_rereading: false,
            may_be_unwritten: false,
            ending: None,
        })
    }

    pub fn header(&self) -> &FileHeader {
        &self.header
    }

    /// Goes to the start or the end of a transaction. An offset inside the header means the header's end.
    pub fn seek(&mut self, offset: u64) -> Result<(), BinlogError> {
        self.offset = offset.max(self.header.end);
        self.ending = None;
        self.restart_at(self.offset)
    }

    /// The next transaction that the file holds whole. What was not read of the current one is skipped.
    pub fn next_transaction(&mut self) -> Result<Option<Transaction>, BinlogError> {
        if self.is_rereading {
            self.restart_at(self.offset)?;
        }
        self.assembler.events.clear();
        let mut is_held = true;
        while self.ending.is_none() {
            match self.step() {
                Ok(Some(Progress::Between)) => self.offset = self.frames.offset(),
                Ok(Some(Progress::Inside)) if self.assembler.transaction_bytes() <= MAX_HELD_BYTES => {}
                Ok(Some(Progress::Inside)) => {
                    is_held = false;
                    self.assembler.events.clear();
                }
                Ok(Some(Progress::Complete)) => return self.hand_out(is_held),
                Ok(Some(Progress::Closed(ending))) => self.close(*ending)?,
                Ok(None) => self.end_with_input()?,
                Err(error) => self.end_if_unwritten(error)?,
            }
        }
        self.assembler.events.clear();
        Ok(None)
    }

    /// The next event of the current transaction.
    #[inline]
    pub fn next_event(&mut self) -> Result<Option<Event>, BinlogError> {
        loop {
            match self.next_logged_event()? {
                Some(event) if !self.sieve.keeps(&event) => {}
                event => return Ok(event),
            }
        }
    }

    #[inline]
    fn next_logged_event(&mut self) -> Result<Option<Event>, BinlogError> {
        while self.is_rereading && self.assembler.events.is_empty() {
            match self.step()? {
                Some(Progress::Inside) if self.frames.offset() <= self.offset => {}
                Some(Progress::Complete) if self.frames.offset() == self.offset => {
                    self.assembler.reset();
                    self.is_rereading = false;
                }
                _ => return Err(BinlogError::corrupt(self.frames.offset(), "the file changed while it was read")),
            }
        }
        Ok(self.assembler.events.pop_front())
    }

    /// How the file ends, once [`next_transaction`](Self::next_transaction) has given `None`.
    pub fn ending(&self) -> Ending {
        self.ending.clone().unwrap_or(Ending::Open)
    }

    /// The end of the current transaction; after the last, of the whole part of the file and its closing event.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    fn restart_at(&mut self, offset: u64) -> Result<(), BinlogError> {
        (self.is_in_payload, self.is_rereading) = (false, false);
        self.assembler.reset();
        self.assembler.events.clear();
        Ok(self.frames.seek(offset)?)
    }

    /// Passes one event to the assembler. `None` at the end of the input.
    #[inline]
    fn step(&mut self) -> Result<Option<Progress>, BinlogError> {
        if self.is_in_payload
            && let Some(payload) = &mut self.payload
        {
            let frame = payload.next()?;
            let (offset, progress) = (frame.offset, self.assembler.push(&frame)?);
            self.is_in_payload = !payload.is_exhausted();
            return match (&progress, self.is_in_payload) {
                (Progress::Inside, _) | (Progress::Complete, false) => Ok(Some(progress)),
                _ => Err(BinlogError::corrupt(offset, "it wraps something other than one transaction")),
            };
        }
        let has_checksums = self.frames.has_checksums;
        let Some(frame) = self.frames.next()? else { return Ok(None) };
        let kind = frame.header.kind();
        self.may_be_unwritten =
            !has_checksums && !matches!(kind, kind::COMMIT | kind::TRANSACTION_PAYLOAD) && frame.body.ends_with(&[0]);
        if kind != kind::TRANSACTION_PAYLOAD {
            return self.assembler.push(&frame).map(Some);
        }
        let payload = match &mut self.payload {
            Some(payload) => payload,
            none => none.insert(Payload::new()?),
        };
        payload.open(&frame)?;
        self.is_in_payload = true;
        Ok(Some(Progress::Inside))
    }

    #[inline]
    fn hand_out(&mut self, is_held: bool) -> Result<Option<Transaction>, BinlogError> {
        let end = self.frames.offset();
        if self.may_be_unwritten {
            if tail::is_unwritten_from(self.frames.input(), end)? {
                self.assembler.events.clear();
                return self.truncate().map(|()| None);
            }
            self.frames.seek(end)?;
        }
        let (transaction, sieve) = self.assembler.finish(self.offset, end);
        (self.offset, self.sieve) = (end, sieve);
        if !is_held {
            self.restart_at(transaction.start)?;
            self.is_rereading = true;
        }
        Ok(Some(transaction))
    }

    fn close(&mut self, ending: Ending) -> Result<(), BinlogError> {
        self.offset = self.frames.offset();
        if self.frames.peek()?.is_some_and(|header| header.kind() == kind::FORMAT_DESCRIPTION) {
            return Err(BinlogError::RelayLog);
        }
        self.ending = Some(ending);
        if self.frames.has_remainder() { self.truncate() } else { Ok(()) }
    }

    fn end_with_input(&mut self) -> Result<(), BinlogError> {
        let offset = self.frames.offset();
        let unfinished = self.frames.peek()?.map(|header| offset + header.length() as u64);
        let (file_bytes, has_checksums) = (self.frames.input().seek(SeekFrom::End(0))?, self.frames.has_checksums);
        if file_bytes < self.offset {
            return Err(BinlogError::corrupt(self.offset, format!("the file has only {file_bytes} bytes")));
        }
        if unfinished.is_some_and(|end| end > file_bytes)
            && tail::find_closing_event(self.frames.input(), file_bytes, has_checksums)?.is_some()
        {
            return Err(BinlogError::corrupt(offset, "it runs past the event that closes the file"));
        }
        self.ending = Some(Ending::Open);
        if offset > self.offset || self.frames.has_remainder() { self.truncate() } else { Ok(()) }
    }

    /// An event is cut off, not damaged, if the file turns to zeros before it ends.
    #[cold]
    fn end_if_unwritten(&mut self, error: BinlogError) -> Result<(), BinlogError> {
        let end = match error {
            BinlogError::Checksum { offset } => offset + self.frames.peek()?.map_or(0, |header| header.length() as u64),
            BinlogError::Corrupt { offset, .. } | BinlogError::Unsupported { offset, .. } => {
                self.frames.offset().max(offset + HEADER_BYTES as u64)
            }
            _ => return Err(error),
        };
        if tail::is_unwritten_from(self.frames.input(), end)? { self.truncate() } else { Err(error) }
    }

    fn truncate(&mut self) -> Result<(), BinlogError> {
        let dropped_bytes = self.frames.input().seek(SeekFrom::End(0))?.saturating_sub(self.offset);
        self.ending = Some(Ending::Truncated { dropped_bytes });
        Ok(())
    }
}

/// The name of the file that follows this one, if a rotate event closes it. Only the file's two ends are read.
pub fn next_file_name<R: Read + Seek>(input: R) -> Option<String> {
    let (_, mut frames) = header::open(input).ok()?;
    let (file_bytes, has_checksums) = (frames.input().seek(SeekFrom::End(0)).ok()?, frames.has_checksums);
    tail::find_closing_event(frames.input(), file_bytes, has_checksums).ok()??.into_next_file()
}
