//! The events that a server makes up for a replica, and that are in no file.

use mysql_common::io::BufMutExt;

use super::frames::{CHECKSUM_BYTES, EventHeader, HEADER_BYTES};
use super::kind;
use crate::Position;

const ARTIFICIAL: u16 = 0x20;

/// What such events say of the stream that they are in.
#[derive(Clone, Copy, Debug)]
pub struct Sender {
    pub server_id: u32,
    pub has_checksums: bool,
}

impl Sender {
    /// Tells where the events that follow are from.
    pub fn rotate(self, to: &Position) -> Vec<u8> {
        self.event(kind::ROTATE, 0, ARTIFICIAL, &[&to.offset.to_le_bytes(), to.file.as_bytes()].concat())
    }

    /// Tells how far the log has been sent or passed over, in 32 bits.
    pub fn heartbeat(self, at: &Position) -> Vec<u8> {
        self.event(kind::HEARTBEAT, at.offset, 0, at.file.as_bytes())
    }

    /// The same in 64 bits, as MySQL has it from 8.0.28 on.
    pub fn wide_heartbeat(self, at: &Position) -> Vec<u8> {
        const END: u8 = 0;
        const FILE: u8 = 1;
        const OFFSET: u8 = 2;
        let (mut body, mut offset) = (Vec::new(), Vec::new());
        offset.put_lenenc_int(at.offset);
        for (field, value) in [(FILE, at.file.as_bytes()), (OFFSET, &offset)] {
            body.push(field);
            body.put_lenenc_str(value);
        }
        body.push(END);
        self.event(kind::HEARTBEAT_V2, at.offset, 0, &body)
    }

    /// A time of 0 is how clients tell it from a logged event.
    fn event(self, kind: u8, end: u64, flags: u16, body: &[u8]) -> Vec<u8> {
        let length = HEADER_BYTES + body.len() + if self.has_checksums { CHECKSUM_BYTES } else { 0 };
        let mut header = [0; HEADER_BYTES];
        header[4] = kind;
        header[5..17].copy_from_slice([self.server_id, length as u32, end as u32].map(u32::to_le_bytes).as_flattened());
        header[17..].copy_from_slice(&flags.to_le_bytes());
        seal(EventHeader(&header), body, self.has_checksums)
    }
}

/// A whole event.
pub(super) fn seal(header: EventHeader<'_>, body: &[u8], has_checksum: bool) -> Vec<u8> {
    let mut event = Vec::with_capacity(header.length());
    event.extend_from_slice(header.0);
    event.extend_from_slice(body);
    if has_checksum {
        event.extend(crc32fast::hash(&event).to_le_bytes());
    }
    event
}
