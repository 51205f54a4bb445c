//! MySQL's compressed transactions, and MariaDB's compressed events and columns.

use std::io::{self, Read};

use bytes::{Buf, Bytes};
use flate2::bufread::{DeflateDecoder, ZlibDecoder};
use zstd::stream::raw::{Decoder, Operation};

use super::BinlogError;
use super::cursor::Cursor;
use super::frames::{Frame, Frames, MAX_EVENT_BYTES};
use crate::packed::big_endian;

/// The events inside a compressed transaction, inflated a block at a time.
pub(super) struct Payload {
    frames: Frames<Inflater>,
    /// Of the event that wraps them.
    offset: u64,
    inflated_bytes: u64,
}

impl Payload {
    pub(super) fn new() -> io::Result<Self> {
        let inflater = Inflater { decoder: Decoder::new()?, compressed: Bytes::new() };
        Ok(Self { frames: Frames::new(inflater, 0), offset: 0, inflated_bytes: 0 })
    }

    /// Turns to another wrapper, keeping the decoder's costly tables.
    pub(super) fn open(&mut self, wrapper: &Frame<'_>) -> Result<(), BinlogError> {
        const ZSTD: u64 = 0;
        let mut cursor = Cursor(wrapper.body);
        let (algorithm, inflated_bytes) = read_payload_fields(&mut cursor)
            .ok_or_else(|| BinlogError::malformed(wrapper.offset, "compressed transaction"))?;
        if algorithm != ZSTD {
            return Err(BinlogError::unsupported(wrapper.offset, format!("it has compression type {algorithm}")));
        }
        (self.offset, self.inflated_bytes) = (wrapper.offset, inflated_bytes);
        self.frames.input().compressed = wrapper.share(cursor.0);
        self.frames.input().decoder.reinit()?;
        self.frames.restart(0, usize::try_from(inflated_bytes).unwrap_or(usize::MAX));
        Ok(())
    }

    pub(super) fn is_exhausted(&self) -> bool {
        self.frames.offset() == self.inflated_bytes
    }

    pub(super) fn next(&mut self) -> Result<Frame<'_>, BinlogError> {
        let offset = self.offset;
        match self.frames.next() {
            Ok(Some(mut frame)) => {
                frame.offset = offset;
                Ok(frame)
            }
            Ok(None) => Err(BinlogError::corrupt(offset, "its compressed transaction is cut short")),
            Err(error) => Err(BinlogError::corrupt(offset, format!("inside its compressed transaction, {error}"))),
        }
    }
}

/// The compression algorithm and the inflated size.
fn read_payload_fields(cursor: &mut Cursor<'_>) -> Option<(u64, u64)> {
    let (mut algorithm, mut inflated_bytes) = (None, 0);
    loop {
        match cursor.packed()? {
            0 => return Some((algorithm?, inflated_bytes)),
            2 => algorithm = Cursor(cursor.packed_bytes()?).packed(),
            3 => inflated_bytes = Cursor(cursor.packed_bytes()?).packed()?,
            _ => drop(cursor.packed_bytes()?),
        }
    }
}

struct Inflater {
    decoder: Decoder<'static>,
    compressed: Bytes,
}

impl Read for Inflater {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        loop {
            let status = self.decoder.run_on_buffers(&self.compressed, output)?;
            self.compressed.advance(status.bytes_read);
            if status.bytes_written > 0 || status.bytes_read == 0 {
                return Ok(status.bytes_written);
            }
        }
    }
}

/// Appends the plain form of MariaDB's compressed bytes: a byte of flags, the plain length, then a deflate stream.
pub(super) fn inflate_mariadb(compressed: &[u8], plain: &mut Vec<u8>) -> Option<()> {
    const ZLIB: u8 = 0x80;
    const NO_WRAPPER: u8 = 0x08;
    let mut cursor = Cursor(compressed);
    let flags = cursor.u8().filter(|flags| flags & 0xf0 == ZLIB)?;
    let length =
        Some(big_endian(cursor.take(usize::from(flags & 7))?)).filter(|length| *length <= MAX_EVENT_BYTES as u64)?;
    let read = match flags & NO_WRAPPER {
        0 => ZlibDecoder::new(cursor.0).take(length + 1).read_to_end(plain),
        _ => DeflateDecoder::new(cursor.0).take(length + 1).read_to_end(plain),
    };
    (read.ok()? as u64 == length).then_some(())
}
