//! The events that carry GTIDs.

use uuid::Uuid;

use super::cursor::Cursor;
use super::frames::Frame;
use super::kind;
use crate::{Gtid, GtidOrigin, GtidSet, GtidTag};

/// What the first event of a transaction says of it.
#[derive(Default)]
pub(super) struct Announcement {
    pub gtid: Option<Gtid>,
    pub commit_micros: Option<i64>,
    /// MariaDB logs no `BEGIN`; its GTID event stands for one.
    pub is_begin: bool,
}

impl Announcement {
    #[inline]
    pub(super) fn read(frame: &Frame<'_>) -> Option<Self> {
        let cursor = Cursor(frame.body);
        match frame.header.kind() {
            kind::MARIADB_GTID => Self::read_mariadb(cursor, frame.header.server_id()),
            kind::TAGGED_GTID => Self::read_tagged(cursor),
            kind::ANONYMOUS_GTID => Some(Self { gtid: None, ..Self::read_plain(cursor)? }),
            _ => Self::read_plain(cursor),
        }
    }

    fn read_plain(mut cursor: Cursor<'_>) -> Option<Self> {
        const LOGICAL_CLOCK_BYTES: usize = 17;
        /// Set when the time at the first source follows.
        const HAS_ORIGINAL_TIME: u64 = 1 << 55;
        let _flags = cursor.u8()?;
        let origin = GtidOrigin::MySql { server: Uuid::from_bytes(cursor.array()?), tag: GtidTag::default() };
        let gtid = Some(Gtid { origin, number: cursor.uint(8)? });
        let time = cursor.take(LOGICAL_CLOCK_BYTES).and_then(|_| cursor.uint(7)).map(|time| time & !HAS_ORIGINAL_TIME);
        Some(Self { gtid, commit_micros: time.filter(|time| *time != 0).map(u64::cast_signed), is_begin: false })
    }

    /// The fields come numbered and in order, and none up to the commit time is optional.
    fn read_tagged(mut cursor: Cursor<'_>) -> Option<Self> {
        fn field<'a, 'b>(cursor: &'b mut Cursor<'a>, number: u64) -> Option<&'b mut Cursor<'a>> {
            (cursor.varint()? == number).then_some(cursor)
        }
        let (_version, _length, _last_required_field) = (cursor.varint()?, cursor.varint()?, cursor.varint()?);
        let _flags = field(&mut cursor, 0)?.varint()?;
        field(&mut cursor, 1)?;
        let mut server = [0; 16];
        for byte in &mut server {
            *byte = cursor.varint()?.try_into().ok()?;
        }
        // The lowest bit is a sign.
        let number = field(&mut cursor, 2)?.varint()? >> 1;
        let tag = GtidTag::new(field(&mut cursor, 3)?.varint_bytes()?)?;
        let _logical_clock = (field(&mut cursor, 4)?.varint()?, field(&mut cursor, 5)?.varint()?);
        let commit_micros = Some(field(&mut cursor, 6)?.varint()?.try_into().ok()?);
        let origin = GtidOrigin::MySql { server: Uuid::from_bytes(server), tag };
        Some(Self { gtid: Some(Gtid { origin, number }), commit_micros, is_begin: false })
    }

    fn read_mariadb(mut cursor: Cursor<'_>, server: u32) -> Option<Self> {
        const STANDALONE: u8 = 1;
        let (number, domain, flags) = (cursor.uint(8)?, cursor.u32()?, cursor.u8()?);
        let gtid = Some(Gtid { origin: GtidOrigin::MariaDb { domain, server }, number });
        Some(Self { gtid, commit_micros: None, is_begin: flags & STANDALONE == 0 })
    }
}

/// A set as MySQL's replicas send it.
pub fn read_gtid_set(bytes: &[u8]) -> Option<GtidSet> {
    read_previous_gtids(Cursor(bytes))
}

/// MySQL's set of all that came before a file.
pub(super) fn read_previous_gtids(mut cursor: Cursor<'_>) -> Option<GtidSet> {
    // The form with tags has a 1 in both the first and the last byte of the count.
    let count = cursor.uint(8)?;
    let has_tags = count >> 56 == 1;
    let mut ranges = Vec::new();
    for _ in 0..if has_tags { count << 8 >> 16 } else { count } {
        let server = Uuid::from_bytes(cursor.array()?);
        let tag = if has_tags { GtidTag::new(cursor.varint_bytes()?)? } else { GtidTag::default() };
        for _ in 0..cursor.uint(8)? {
            let (first, end) = (cursor.uint(8).filter(|first| *first > 0)?, cursor.uint(8)?);
            ranges.push((GtidOrigin::MySql { server, tag }, first..=end.checked_sub(1)?));
        }
    }
    Some(GtidSet::from_ranges(ranges))
}

/// MariaDB's last GTID of each server and domain before a file.
pub(super) fn read_gtid_list(mut cursor: Cursor<'_>) -> Option<GtidSet> {
    const COUNT_BITS: u32 = (1 << 28) - 1;
    let gtids = (0..cursor.u32()? & COUNT_BITS).map(|_| {
        let origin = GtidOrigin::MariaDb { domain: cursor.u32()?, server: cursor.u32()? };
        Some(Gtid { origin, number: cursor.uint(8)? })
    });
    gtids.collect::<Option<Vec<_>>>().map(GtidSet::up_to)
}
