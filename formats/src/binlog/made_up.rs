//! The events that a server makes up for a replica, and that are in no file.

use mysql_common::io::BufMutExt;

use super::envelope::{NewHeader, flag};
use super::kind;
use crate::Position;

/// What such events say of the stream that they are in.
#[derive(Clone, Copy, Debug)]
pub struct Sender {
    pub server_id: u32,
    pub has_checksums: bool,
}

impl Sender {
    /// Tells where the events that follow are from.
    pub fn rotate(self, to: &Position) -> Vec<u8> {
        self.event(kind::ROTATE, 0, flag::ARTIFICIAL, &[&to.offset.to_le_bytes(), to.file.as_bytes()].concat())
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
    fn event(self, kind: u8, end: u64, flags: u8, body: &[u8]) -> Vec<u8> {
        NewHeader { time_seconds: 0, kind, server_id: self.server_id, end, flags }.wrap(body, self.has_checksums)
    }
}
