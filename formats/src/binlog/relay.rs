//! Rebuilding a source's binlog files from a replica's relay logs.
//!
//! A relay log holds the source's events unchanged, among events of its own, and each says where it lay in the
//! source's file. Written back to those places, they make a sparse file that reads like the source's.

use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use super::cursor::Cursor;
use super::envelope::{END_AT, FLAGS_AT, HEADER_BYTES, NewHeader, checksum_bytes, renew_checksum};
use super::frames::{Frame, Frames, MAX_EVENT_BYTES};
use super::header::{Format, MAGIC, expect_magic};
use super::{BinlogError, kind};
use crate::Flavor;

/// Statement texts that were not relayed may weigh this much at first, and then so many times the events that were.
/// It keeps a small file from filling the disk.
const FIRST_PADDING_BYTES: u64 = 64 << 20;
const PADDING_PER_BYTE: u64 = 1024;

/// An unbroken part of one of the source's files. Its header lists no earlier GTIDs, as a relay log does not have them.
#[derive(Debug)]
pub struct RelayedLog<W> {
    /// `None` if it is named only in a relay log that was not read.
    pub name: Option<String>,
    /// From where on no transaction is missing: 0 if that is the file's start.
    pub start: u64,
    /// Where its first event is. A reader must seek there.
    pub first_offset: u64,
    pub file: W,
}

/// Takes one replica's relay logs in order.
pub struct Relay<W: Write, F> {
    create_file: F,
    finished: Vec<RelayedLog<W>>,
    part: Option<Part<W>>,
    /// Of the source's current file.
    name: Option<String>,
    format: Option<SourceFormat>,
    /// The bytes of the source's file that came last, as far back as they hold no part of a transaction.
    idle: Option<Range<u64>>,
    /// Whether the last event was the first of the source's file.
    is_after_format: bool,
    /// Whether the last relay log ended as it should.
    was_closed: bool,
    spare_padding_bytes: u64,
}

struct SourceFormat {
    /// The format description, as it was in the source's file.
    event: Vec<u8>,
    flavor: Flavor,
    has_checksums: bool,
    has_previous_gtids: bool,
}

/// A file that is being rebuilt.
struct Part<W: Write> {
    log: RelayedLog<BufWriter<W>>,
    /// Tells the file from another of its name.
    format_header: Vec<u8>,
    position: u64,
    end: u64,
}

impl<W: Write + Seek, F: FnMut() -> io::Result<W>> Relay<W, F> {
    pub fn new(create_file: F) -> Self {
        let (finished, part, name, format, idle) = Default::default();
        Self {
            create_file,
            finished,
            part,
            name,
            format,
            idle,
            is_after_format: false,
            was_closed: false,
            spare_padding_bytes: FIRST_PADDING_BYTES,
        }
    }

    /// `is_next` says that no relay log is missing between the last one and this.
    pub fn read(&mut self, mut input: impl Read, is_next: bool) -> Result<(), BinlogError> {
        if !(is_next && self.was_closed) {
            (self.name, self.format, self.idle) = (None, None, None);
            self.finish_part_if(|part| part.log.name.is_none())?;
        }
        expect_magic(&mut input)?;
        let mut frames = Frames::new(input, MAGIC.len() as u64);
        frames.has_own_offsets = false;
        self.was_closed = false;
        while let Some(frame) = frames.next()? {
            self.was_closed = frame.header.is_of_relay_log() && frame.header.kind() == kind::ROTATE;
            if !frame.header.is_of_relay_log() {
                self.take(&frame)?;
            }
        }
        Ok(())
    }

    /// The parts, oldest first. One file has several if the relay logs leave some of it out.
    pub fn finish(mut self) -> io::Result<Vec<RelayedLog<W>>> {
        self.finish_part_if(|_| true).map(|()| self.finished)
    }

    fn take(&mut self, frame: &Frame<'_>) -> Result<(), BinlogError> {
        let is_after_format = std::mem::take(&mut self.is_after_format);
        match frame.header.kind() {
            kind::FORMAT_DESCRIPTION => self.take_format(frame),
            kind::ROTATE => self.take_rotate(frame, is_after_format),
            kind::START_ENCRYPTION if !frame.header.is_ignorable() => Err(BinlogError::Encrypted),
            kind::STOP | kind::PREVIOUS_GTIDS | kind::HEARTBEAT | kind::HEARTBEAT_V2 => Ok(()),
            // MariaDB tells with one of these how far it skipped.
            _ if frame.header.is_artificial() => {
                self.idle = Some(frame.header.logged_end().into()).filter(|end| *end > 0).map(|end| end..end);
                Ok(())
            }
            _ => self.take_event(frame),
        }
    }

    fn take_format(&mut self, frame: &Frame<'_>) -> Result<(), BinlogError> {
        let Format { flavor, server_version, has_checksums, .. } = Format::read(frame)?;
        let (mut event, end) = ([frame.header.0, frame.body].concat(), (MAGIC.len() + frame.header.length()) as u64);
        event[FLAGS_AT..HEADER_BYTES].fill(0);
        event[END_AT..FLAGS_AT].copy_from_slice(&(end as u32).to_le_bytes());
        if has_checksums {
            renew_checksum(&mut event);
        }
        // Sent from the middle of its file, or copied to a new relay log, it has no offset.
        if frame.header.logged_end() != 0 {
            (self.idle, self.is_after_format) = (Some(0..end), true);
        }
        let name = self.name.clone();
        self.finish_part_if(|part| part.log.name != name || !event.starts_with(&part.format_header))?;
        let has_previous_gtids = flavor == Flavor::MySql && server_version >= 50706;
        self.format = Some(SourceFormat { event, flavor, has_checksums, has_previous_gtids });
        Ok(())
    }

    /// Besides the one that closes the source's file, both servers make up rotate events to say where the log stands.
    fn take_rotate(&mut self, frame: &Frame<'_>, is_after_format: bool) -> Result<(), BinlogError> {
        let mut cursor = Cursor(checked_body(frame).unwrap_or(frame.body));
        let offset = cursor.uint(8).ok_or_else(|| BinlogError::malformed(frame.offset, "rotate event"))?;
        let name = Some(String::from_utf8_lossy(cursor.0).into_owned());
        let header = frame.header;
        if !header.is_artificial() && header.server_id() != 0 && header.logged_end() != 0 {
            self.take_event(frame)?;
            self.finish_part_if(|_| true)?;
            (self.name, self.format, self.idle) = (name, None, None);
            return Ok(());
        }
        let is_resumed = |part: &&mut Part<W>| part.log.name.is_none() && part.end == offset;
        if let Some(part) = self.part.as_mut().filter(is_resumed) {
            part.log.name.clone_from(&name);
        }
        // The replica writes one in place of the source's list of earlier GTIDs.
        let is_at_start = is_after_format && self.format.as_ref().is_some_and(|format| format.has_previous_gtids);
        self.idle = Some(if is_at_start && name == self.name { 0 } else { offset }..offset);
        self.finish_part_if(|part| part.log.name != name)?;
        self.name = name;
        Ok(())
    }

    fn take_event(&mut self, frame: &Frame<'_>) -> Result<(), BinlogError> {
        let Some(format) = &self.format else { return Ok(()) };
        if format.has_checksums && checked_body(frame).is_none() {
            return Err(BinlogError::Checksum { offset: frame.offset });
        }
        let (kind, length, idle) = (frame.header.kind(), frame.header.length() as u64, self.idle.take());
        let expected = idle.as_ref().map(|idle| idle.end);
        let in_turn = expected.filter(|start| frame.header.may_end_at(start.saturating_add(length)));
        let Some(start) = in_turn.or(u64::from(frame.header.logged_end()).checked_sub(length)) else { return Ok(()) };
        let end = start.checked_add(length).ok_or_else(|| BinlogError::malformed(frame.offset, "relayed event"))?;
        let idle_from = idle.filter(|idle| idle.end == start).map_or(start, |idle| idle.start);
        let is_idle = matches!(kind, kind::GTID_LIST | kind::CHECKPOINT | kind::START_ENCRYPTION);
        self.idle = Some(if is_idle { idle_from } else { end }..end);

        self.spare_padding_bytes += length * PADDING_PER_BYTE;
        // MariaDB sends a statement's text, which precedes its table maps, only to replicas that log it.
        if let Some(part) = self.part.as_mut().filter(|part| expected == Some(part.end) && part.end < start)
            && (format.flavor, kind) == (Flavor::MariaDb, kind::TABLE_MAP)
            && let Some(spare) = self.spare_padding_bytes.checked_sub(start - part.end)
        {
            self.spare_padding_bytes = spare;
            part.pad_to(start, format.has_checksums)?;
        }
        if !self.part.as_ref().is_some_and(|part| (part.log.first_offset..=part.end).contains(&start)) {
            // The rest of a transaction whose start is missing is of no use.
            if !kind::starts_group(kind) && kind != kind::ROTATE {
                return Ok(());
            }
            self.begin_part(idle_from, start)?;
        }
        self.part.iter_mut().try_for_each(|part| part.write_at(start, &[frame.header.0, frame.body]))?;
        Ok(())
    }

    fn begin_part(&mut self, start: u64, first_offset: u64) -> io::Result<()> {
        self.finish_part_if(|_| true)?;
        let Some(format) = &self.format else { return Ok(()) };
        let log =
            RelayedLog { name: self.name.clone(), start, first_offset, file: BufWriter::new((self.create_file)()?) };
        let mut part = Part { log, format_header: format.event[..HEADER_BYTES].to_vec(), position: 0, end: 0 };
        part.write_at(0, &[MAGIC, &format.event])?;
        let (kind, count_bytes) =
            if format.flavor == Flavor::MySql { (kind::PREVIOUS_GTIDS, 8) } else { (kind::GTID_LIST, 4) };
        let length = (HEADER_BYTES + count_bytes + checksum_bytes(format.has_checksums)) as u64;
        if part.end + length <= first_offset {
            part.append_zeros(kind, length, format.has_checksums)?;
        }
        part.end = first_offset;
        self.part = Some(part);
        Ok(())
    }

    fn finish_part_if(&mut self, is_over: impl FnOnce(&mut Part<W>) -> bool) -> io::Result<()> {
        if let Some(Part { log: RelayedLog { name, start, first_offset, file }, .. }) = self.part.take_if(is_over) {
            self.finished.push(RelayedLog { name, start, first_offset, file: file.into_inner()? });
        }
        Ok(())
    }
}

impl<W: Write + Seek> Part<W> {
    /// After a reconnection the source sends an unfinished transaction again, so bytes may be written twice.
    fn write_at(&mut self, offset: u64, pieces: &[&[u8]]) -> io::Result<()> {
        if self.position != offset {
            self.position = self.log.file.seek(SeekFrom::Start(offset))?;
        }
        for piece in pieces {
            self.log.file.write_all(piece)?;
            self.position += piece.len() as u64;
        }
        self.end = self.end.max(self.position);
        Ok(())
    }

    /// Does nothing unless one event could fill the hole.
    fn pad_to(&mut self, offset: u64, has_checksums: bool) -> io::Result<()> {
        let min_bytes = HEADER_BYTES + checksum_bytes(has_checksums);
        match offset - self.end {
            length if !(min_bytes as u64..=MAX_EVENT_BYTES as u64).contains(&length) => Ok(()),
            length => self.append_zeros(kind::IGNORABLE, length, has_checksums),
        }
    }

    /// Appends an event whose body is all zeros.
    fn append_zeros(&mut self, kind: u8, length: u64, has_checksums: bool) -> io::Result<()> {
        const ZEROS: [u8; 4096] = [0; _];
        let header = NewHeader { kind, ..NewHeader::default() }.for_length(length as usize);
        let (mut hasher, end) = (crc32fast::Hasher::new(), self.end + length);
        let (mut piece, body_end) = (&header[..], end - checksum_bytes(has_checksums) as u64);
        while !piece.is_empty() {
            hasher.update(piece);
            self.write_at(self.end, &[piece])?;
            piece = &ZEROS[..(body_end - self.end).min(ZEROS.len() as u64) as usize];
        }
        self.write_at(body_end, &[&hasher.finalize().to_le_bytes()[..(end - body_end) as usize]])
    }
}

/// The body without its checksum, if it ends in a right one.
fn checked_body<'a>(frame: &Frame<'a>) -> Option<&'a [u8]> {
    let (body, checksum) = frame.body.split_last_chunk()?;
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(frame.header.0);
    hasher.update(body);
    (hasher.finalize().to_le_bytes() == *checksum).then_some(body)
}
