//! A file's events as they are, to be passed on, each with the transaction that it belongs to.

use std::io::{Read, Seek};

use super::envelope::{END_AT, EventHeader, FLAGS_AT, HEADER_BYTES, checksum_bytes};
use super::frames::{Frame, Frames};
use super::gtids::Announcement;
use super::header::{self, MAGIC, STARTUP_TIME};
use super::tail::read_closing_event;
use super::{BinlogError, FileHeader, Patch, kind, redact};
use crate::Gtid;

/// Reads one event at a time, verifying its checksum. It can go on after its input has grown.
pub struct VerbatimReader<R> {
    header: FileHeader,
    frames: Frames<R>,
    /// The format description, with its footer.
    format: ([u8; HEADER_BYTES], Vec<u8>),
    group: Group,
    last_kind: u8,
}

/// What an event is part of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    /// No transaction, or one whose first event was not read.
    Outside,
    Anonymous,
    Of(Gtid),
}

pub struct VerbatimEvent<'a> {
    pub group: Group,
    frame: Frame<'a>,
    has_checksum: bool,
}

impl<R: Read + Seek> VerbatimReader<R> {
    /// Stands after the format description.
    pub fn open(input: R) -> Result<Self, BinlogError> {
        let (header, mut frames) = header::open(input)?;
        // The format description has a checksum of its own kind, which has just been verified.
        frames.has_checksums = false;
        frames.seek(MAGIC.len() as u64)?;
        let frame = frames.next()?.ok_or(BinlogError::HeaderCutOff)?;
        let format = (frame.header.without_in_use_flag(), frame.body.to_vec());
        frames.has_checksums = header.has_checksums;
        Ok(Self { header, frames, format, group: Group::Outside, last_kind: kind::FORMAT_DESCRIPTION })
    }

    pub fn header(&self) -> &FileHeader {
        &self.header
    }

    /// Of the next event.
    pub fn offset(&self) -> u64 {
        self.frames.offset()
    }

    /// Goes to an event's start.
    pub fn seek(&mut self, offset: u64) -> Result<(), BinlogError> {
        self.group = Group::Outside;
        Ok(self.frames.seek(offset)?)
    }

    /// The format description as a server sends it. A replica goes to its offset if it `is_in_place`, and drops its
    /// temporary tables if it `may_tell_restart` and does.
    pub fn format_event(&self, is_in_place: bool, may_tell_restart: bool) -> Vec<u8> {
        let (mut header, mut body) = self.format.clone();
        if !is_in_place {
            header[END_AT..FLAGS_AT].fill(0);
        }
        if !may_tell_restart {
            body[STARTUP_TIME].fill(0);
        }
        body.truncate(body.len() - checksum_bytes(self.header.has_checksums));
        EventHeader(&header).wrap(&body, self.header.has_checksums)
    }

    /// `None` where the input ends.
    pub fn next_event(&mut self) -> Result<Option<VerbatimEvent<'_>>, BinlogError> {
        let has_checksum = self.frames.has_checksums;
        let Some(frame) = self.frames.next()? else { return Ok(None) };
        let last_kind = std::mem::replace(&mut self.last_kind, frame.header.kind());
        self.group = match frame.header.kind() {
            first if kind::starts_group(first) => {
                let malformed = || BinlogError::malformed(frame.offset, "GTID event");
                Announcement::read(&frame).ok_or_else(malformed)?.gtid.map_or(Group::Anonymous, Group::Of)
            }
            kind::ROTATE | kind::STOP | kind::CHECKPOINT => Group::Outside,
            // MySQL gives an incident a GTID, and MariaDB does not.
            kind::INCIDENT if !kind::starts_group(last_kind) => Group::Outside,
            _ => self.group,
        };
        Ok(Some(VerbatimEvent { group: self.group, frame, has_checksum }))
    }
}

impl VerbatimEvent<'_> {
    pub fn to_bytes(&self) -> Vec<u8> {
        self.frame.header.wrap(self.frame.body, self.has_checksum)
    }

    /// An event of the same length that holds nothing, and that readers ignore.
    pub fn blanked(&self) -> Patch {
        redact::blanked(&self.frame, self.has_checksum)
    }

    /// Whether it is MariaDB's text of a statement, which is sent only on request.
    pub fn is_annotation(&self) -> bool {
        self.frame.header.kind() == kind::ANNOTATE_ROWS
    }

    /// The file that a rotate event names.
    pub fn next_file(&self) -> Option<String> {
        read_closing_event(&self.frame)?.into_next_file()
    }
}
