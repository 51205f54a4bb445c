//! The start of a file: its magic number, its format description, and the GTIDs that came before it.

use std::io::{Read, Seek};

use xxhash_rust::xxh3::Xxh3;

use super::cursor::Cursor;
use super::envelope::{CHECKSUM_BYTES, HEADER_BYTES};
use super::frames::{Frame, Frames};
use super::gtids::{read_gtid_list, read_previous_gtids};
use super::{BinlogError, kind};
use crate::{Flavor, GtidSet, parse_version};

/// The bytes that a file has before its first event.
pub const MAGIC: &[u8] = b"\xfebin";
const ENCRYPTED_MAGIC: &[u8] = b"\xfdbin";

/// Where the format description has the time at which the server started, or 0 after a rotation.
pub(super) const STARTUP_TIME: std::ops::Range<usize> = 52..56;

/// What a file's leading events say.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileHeader {
    pub flavor: Flavor,
    /// 80402 for 8.4.2.
    pub server_version: u32,
    pub server_id: u32,
    pub created_seconds: i64,
    /// Whether the server began the file on starting up.
    pub follows_restart: bool,
    /// Whether the server was still writing the file, and has not recovered it after a crash.
    pub is_in_use: bool,
    pub has_checksums: bool,
    pub previous_gtids: GtidSet,
    /// The offset at which the leading events end.
    pub end: u64,
    /// A hash of the first event. It is the same while the file grows, once it is closed, and in a copy that a client
    /// or a replica fetched from the server.
    pub fingerprint: u64,
}

impl FileHeader {
    /// Whether commits carry the microsecond of the server's own clock.
    pub fn has_exact_times(&self) -> bool {
        self.flavor == Flavor::MySql && self.server_version >= 80001
    }
}

/// Whether a file that starts with these bytes is a binlog, encrypted or not.
pub fn is_binlog(head: &[u8]) -> bool {
    head.starts_with(MAGIC) || head.starts_with(ENCRYPTED_MAGIC)
}

/// Reads the header, and leaves the frames after it.
pub(super) fn open<R: Read + Seek>(mut input: R) -> Result<(FileHeader, Frames<R>), BinlogError> {
    input.rewind()?;
    expect_magic(&mut input)?;
    let mut frames = Frames::new(input, MAGIC.len() as u64);
    let mut fingerprint = Xxh3::new();

    let frame = frames.next()?.ok_or(BinlogError::HeaderCutOff)?;
    let (server_id, created_seconds) = (frame.header.server_id(), frame.header.time_seconds());
    let format = Format::read(&frame)?;
    let Format { flavor, server_version, .. } = format;
    let is_in_use = frame.header.is_in_use();
    let follows_restart = frame.body.get(STARTUP_TIME).is_some_and(|time| time != [0; 4]);
    fingerprint.update(&frame.header.without_in_use_flag());
    fingerprint.update(format.version_text);
    frames.has_checksums = format.has_checksums;

    // A server that decrypts its file for a client leaves this event in, marked as ignorable.
    if frames.peek()?.is_some_and(|header| header.kind() == kind::START_ENCRYPTION && header.is_ignorable()) {
        frames.next()?;
    }
    let is_always_followed = server_version >= if flavor == Flavor::MySql { 50706 } else { 100000 };
    let previous_gtids = match frames.peek()?.map(|header| header.kind()) {
        Some(kind::START_ENCRYPTION) => return Err(BinlogError::Encrypted),
        Some(kind @ (kind::PREVIOUS_GTIDS | kind::GTID_LIST)) => {
            let frame = frames.next()?.ok_or(BinlogError::HeaderCutOff)?;
            let read = if kind == kind::GTID_LIST { read_gtid_list } else { read_previous_gtids };
            read(Cursor(frame.body)).ok_or_else(|| BinlogError::malformed(frame.offset, "list of GTIDs"))?
        }
        None | Some(0) if is_always_followed => return Err(BinlogError::HeaderCutOff),
        _ => GtidSet::default(),
    };
    let header = FileHeader {
        flavor,
        server_version,
        server_id,
        created_seconds,
        follows_restart,
        is_in_use,
        has_checksums: frames.has_checksums,
        previous_gtids,
        end: frames.offset(),
        fingerprint: fingerprint.digest(),
    };
    Ok((header, frames))
}

pub(super) fn expect_magic(input: &mut impl Read) -> Result<(), BinlogError> {
    let mut magic = Vec::new();
    input.take(MAGIC.len() as u64).read_to_end(&mut magic)?;
    match magic.as_slice() {
        MAGIC => Ok(()),
        ENCRYPTED_MAGIC => Err(BinlogError::Encrypted),
        _ => Err(BinlogError::NotBinlog),
    }
}

/// A format description event.
pub(super) struct Format<'a> {
    version_text: &'a [u8],
    pub flavor: Flavor,
    pub server_version: u32,
    pub has_checksums: bool,
}

impl<'a> Format<'a> {
    pub(super) fn read(frame: &Frame<'a>) -> Result<Self, BinlogError> {
        let offset = frame.offset;
        if frame.header.kind() != kind::FORMAT_DESCRIPTION {
            return Err(BinlogError::corrupt(offset, "it is not the format description that starts a binlog"));
        }
        let malformed = || BinlogError::malformed(offset, "format description");
        let (version_text, footer) = split_format(frame.body).ok_or_else(malformed)?;
        let has_checksums = match footer {
            [] => false,
            // A damaged algorithm byte must not switch the checks off.
            [0, ..] if !passes_as_checksummed(frame) => false,
            [1, ..] if passes_as_checksummed(frame) => true,
            _ => return Err(BinlogError::Checksum { offset }),
        };
        if frame.header.is_of_relay_log() {
            return Err(BinlogError::RelayLog);
        }
        let text = String::from_utf8_lossy(version_text);
        let server_version = parse_version(&text).ok_or_else(malformed)?;
        Ok(Self { version_text, flavor: Flavor::of(&text), server_version, has_checksums })
    }
}

/// The server's version, and the footer: the checksum algorithm and a checksum, or nothing before MySQL 5.6.
fn split_format(body: &[u8]) -> Option<(&[u8], &[u8])> {
    const BINLOG_VERSION: u16 = 4;
    let mut cursor = Cursor(body);
    let (binlog_version, version_text, _created) = (cursor.u16()?, cursor.take(50)?, cursor.u32()?);
    let header_bytes = usize::from(cursor.u8()?);
    // A table follows of each event type's fixed length, and so of this event's own.
    let fixed_bytes = *cursor.0.get(usize::from(kind::FORMAT_DESCRIPTION) - 1)?;
    let footer = body.get(fixed_bytes.into()..).filter(|footer| [0, 1 + CHECKSUM_BYTES].contains(&footer.len()))?;
    (binlog_version == BINLOG_VERSION && header_bytes == HEADER_BYTES).then_some((version_text, footer))
}

/// Whether a format description's checksum is right if its algorithm byte says CRC32.
fn passes_as_checksummed(frame: &Frame<'_>) -> bool {
    frame.body.split_last_chunk().is_some_and(|(fixed, [_, checksum @ ..]): (_, &[u8; 1 + CHECKSUM_BYTES])| {
        let checked = [&frame.header.without_in_use_flag()[..], fixed, &[1]].concat();
        crc32fast::hash(&checked).to_le_bytes() == *checksum
    })
}
