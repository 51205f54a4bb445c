//! The header and the checksum around an event's body, read and written.

pub(super) const HEADER_BYTES: usize = 19;
pub(super) const CHECKSUM_BYTES: usize = 4;

pub(super) const KIND_AT: usize = 4;
const SERVER_ID_AT: usize = 5;
pub(super) const LENGTH_AT: usize = 9;
pub(super) const END_AT: usize = 13;
pub(super) const FLAGS_AT: usize = 17;

/// The bits of the first of a header's two bytes of flags.
pub(super) mod flag {
    pub(in crate::binlog) const IN_USE: u8 = 0x01;
    pub(in crate::binlog) const USES_TEMPORARY_TABLE: u8 = 0x04;
    pub(in crate::binlog) const SUPPRESSES_USE: u8 = 0x08;
    pub(in crate::binlog) const ARTIFICIAL: u8 = 0x20;
    pub(in crate::binlog) const OF_RELAY_LOG: u8 = 0x40;
    pub(in crate::binlog) const IGNORABLE: u8 = 0x80;
}

/// The fields that every event starts with.
#[derive(Clone, Copy)]
pub(super) struct EventHeader<'a>(pub &'a [u8; HEADER_BYTES]);

impl EventHeader<'_> {
    #[inline]
    fn u32_at(&self, at: usize) -> u32 {
        u32::from_le_bytes([self.0[at], self.0[at + 1], self.0[at + 2], self.0[at + 3]])
    }

    pub(super) fn time_seconds(&self) -> i64 {
        self.u32_at(0).into()
    }

    pub(super) fn kind(&self) -> u8 {
        self.0[KIND_AT]
    }

    pub(super) fn server_id(&self) -> u32 {
        self.u32_at(SERVER_ID_AT)
    }

    pub(super) fn length(&self) -> usize {
        self.u32_at(LENGTH_AT) as usize
    }

    pub(super) fn logged_end(&self) -> u32 {
        self.u32_at(END_AT)
    }

    /// Whether the event agrees that it ends at `end`. It keeps 32 bits of that, or 0 where the server did not know.
    pub(super) fn may_end_at(&self, end: u64) -> bool {
        [end as u32, 0].contains(&self.logged_end())
    }

    /// Whether it was made up for a replica, and is in no binlog.
    pub(super) fn is_artificial(&self) -> bool {
        self.0[FLAGS_AT] & flag::ARTIFICIAL != 0
    }

    pub(super) fn uses_temporary_table(&self) -> bool {
        self.0[FLAGS_AT] & flag::USES_TEMPORARY_TABLE != 0
    }

    pub(super) fn is_of_relay_log(&self) -> bool {
        self.0[FLAGS_AT] & flag::OF_RELAY_LOG != 0
    }

    pub(super) fn is_ignorable(&self) -> bool {
        self.0[FLAGS_AT] & flag::IGNORABLE != 0
    }

    pub(super) fn is_in_use(&self) -> bool {
        self.0[FLAGS_AT] & flag::IN_USE != 0
    }

    /// The server clears this flag in place when it closes the file.
    pub(super) fn without_in_use_flag(&self) -> [u8; HEADER_BYTES] {
        let mut bytes = *self.0;
        bytes[FLAGS_AT] &= !flag::IN_USE;
        bytes
    }

    /// A whole event, with this header as it is.
    pub(super) fn wrap(&self, body: &[u8], has_checksum: bool) -> Vec<u8> {
        let mut event = Vec::with_capacity(self.length());
        event.extend_from_slice(self.0);
        event.extend_from_slice(body);
        if has_checksum {
            event.extend(crc32fast::hash(&event).to_le_bytes());
        }
        event
    }
}

/// The fields of a header that is to be written, but for the event's length.
#[derive(Clone, Copy, Default)]
pub(super) struct NewHeader {
    pub time_seconds: u32,
    pub kind: u8,
    pub server_id: u32,
    /// The offset at which the event ends, or 0.
    pub end: u64,
    pub flags: u8,
}

impl NewHeader {
    #[inline]
    pub(super) fn for_length(self, length: usize) -> [u8; HEADER_BYTES] {
        let mut bytes = [0; HEADER_BYTES];
        bytes[..KIND_AT].copy_from_slice(&self.time_seconds.to_le_bytes());
        bytes[SERVER_ID_AT..FLAGS_AT]
            .copy_from_slice([self.server_id, length as u32, self.end as u32].map(u32::to_le_bytes).as_flattened());
        (bytes[KIND_AT], bytes[FLAGS_AT]) = (self.kind, self.flags);
        bytes
    }

    /// A whole event.
    pub(super) fn wrap(self, body: &[u8], has_checksum: bool) -> Vec<u8> {
        let header = self.for_length(HEADER_BYTES + body.len() + checksum_bytes(has_checksum));
        EventHeader(&header).wrap(body, has_checksum)
    }
}

#[inline]
pub(super) fn checksum_bytes(has_checksum: bool) -> usize {
    if has_checksum { CHECKSUM_BYTES } else { 0 }
}

/// Overwrites an event's last bytes with the checksum of the others.
#[inline]
pub(super) fn renew_checksum(event: &mut [u8]) {
    let (checked, checksum) = event.split_at_mut(event.len() - CHECKSUM_BYTES);
    checksum.copy_from_slice(&crc32fast::hash(checked).to_le_bytes());
}
