//! Cutting a stream of bytes into events, and checking each one's length and checksum.

use std::io::{self, Read, Seek, SeekFrom};

use bytes::{Buf, Bytes};

use super::BinlogError;
use super::envelope::{EventHeader, HEADER_BYTES, checksum_bytes};

/// Room for both images of the largest row that a server takes from a client.
pub(super) const MAX_EVENT_BYTES: usize = (2 << 30) + (16 << 20);

/// Reads start small, for those who only want a file's header, and double up to a block that stays in the CPU's cache.
const FIRST_READ_BYTES: usize = 16 << 10;
const BLOCK_BYTES: usize = 1 << 20;

/// One event, not yet interpreted.
pub(super) struct Frame<'a> {
    /// In the file. The events of a compressed transaction have the offset of their wrapper.
    pub offset: u64,
    pub header: EventHeader<'a>,
    pub body: &'a [u8],
    block: &'a Bytes,
}

impl Frame<'_> {
    /// Keeps a part of the body without copying it.
    #[inline]
    pub(super) fn share(&self, part: &[u8]) -> Bytes {
        self.block.slice_ref(part)
    }
}

/// The events of a file, or of a compressed transaction.
pub(super) struct Frames<R> {
    input: R,
    /// Read from the input, and consumed up to `cursor`.
    block: Bytes,
    cursor: usize,
    /// Of the next event, in the input.
    offset: u64,
    read_bytes: usize,
    pub has_checksums: bool,
    /// False in a relay log, whose events keep their offsets in the source's file.
    pub has_own_offsets: bool,
}

impl<R: Read> Frames<R> {
    /// `input` stands at `offset`.
    pub(super) fn new(input: R, offset: u64) -> Self {
        Self {
            input,
            block: Bytes::new(),
            cursor: 0,
            offset,
            read_bytes: FIRST_READ_BYTES,
            has_checksums: false,
            has_own_offsets: true,
        }
    }

    pub(super) fn offset(&self) -> u64 {
        self.offset
    }

    /// Whoever moves the input must call [`restart`](Self::restart) before the next event.
    pub(super) fn input(&mut self) -> &mut R {
        &mut self.input
    }

    /// Forgets what was read ahead: the input now stands at `offset`, with about `expected_bytes` to come.
    pub(super) fn restart(&mut self, offset: u64, expected_bytes: usize) {
        (self.block, self.cursor, self.offset) = (Bytes::new(), 0, offset);
        self.read_bytes = expected_bytes.clamp(HEADER_BYTES, BLOCK_BYTES);
    }

    /// Whether the input had bytes left over when it ended.
    pub(super) fn has_remainder(&self) -> bool {
        self.cursor < self.block.len()
    }

    /// The next event's header, unchecked.
    #[inline]
    pub(super) fn peek(&mut self) -> io::Result<Option<EventHeader<'_>>> {
        self.buffer(HEADER_BYTES)?;
        Ok(self.block[self.cursor..].first_chunk().map(EventHeader))
    }

    /// `None` where the input ends, between events or inside one. An error leaves the offset at the bad event.
    #[inline]
    pub(super) fn next(&mut self) -> Result<Option<Frame<'_>>, BinlogError> {
        let (offset, trailer) = (self.offset, checksum_bytes(self.has_checksums));
        let has_own_offsets = self.has_own_offsets;
        let Some(header) = self.peek()? else { return Ok(None) };
        let length = header.length();
        let is_misplaced = !header.may_end_at(offset + length as u64) && has_own_offsets;
        if !(HEADER_BYTES + trailer..=MAX_EVENT_BYTES).contains(&length) || is_misplaced {
            return Err(bad_length(offset, header));
        }
        self.buffer(length)?;
        let Some(event) = self.block.get(self.cursor..self.cursor + length) else { return Ok(None) };
        let (checked, checksum) = event.split_at(length - trailer);
        if self.has_checksums && checksum != crc32fast::hash(checked).to_le_bytes() {
            return Err(BinlogError::Checksum { offset });
        }
        self.cursor += length;
        self.offset += length as u64;
        let frame = |(header, body)| Frame { offset, header: EventHeader(header), body, block: &self.block };
        Ok(checked.split_first_chunk().map(frame))
    }

    /// Has `length` bytes ready at the cursor, unless the input ends first.
    #[inline]
    fn buffer(&mut self, length: usize) -> io::Result<()> {
        if self.block.len() - self.cursor < length { self.read_block(length) } else { Ok(()) }
    }

    /// A block grows past the usual size only as bytes really arrive, whatever an event claims for its length.
    fn read_block(&mut self, length: usize) -> io::Result<()> {
        self.block.advance(std::mem::take(&mut self.cursor));
        let mut block = Vec::with_capacity(self.block.len() + self.read_bytes);
        block.extend_from_slice(&self.block);
        let wanted = self.read_bytes.max(length - block.len());
        (&mut self.input).take(wanted as u64).read_to_end(&mut block)?;
        self.block = block.into();
        self.read_bytes = BLOCK_BYTES.min(self.read_bytes * 2);
        Ok(())
    }
}

impl<R: Read + Seek> Frames<R> {
    pub(super) fn seek(&mut self, offset: u64) -> io::Result<()> {
        self.input.seek(SeekFrom::Start(offset))?;
        self.restart(offset, FIRST_READ_BYTES);
        Ok(())
    }
}

#[cold]
fn bad_length(offset: u64, header: EventHeader<'_>) -> BinlogError {
    let (length, end) = (header.length(), header.logged_end());
    if length > MAX_EVENT_BYTES {
        return BinlogError::corrupt(offset, format!("it claims {length} bytes, and the limit is {MAX_EVENT_BYTES}"));
    }
    BinlogError::corrupt(offset, format!("it claims {length} bytes, and to end at offset {end}"))
}
