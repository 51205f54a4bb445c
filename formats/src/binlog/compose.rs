//! Writing a binlog of our own, as MySQL 8 does: with checksums and GTIDs.

use uuid::Uuid;

use super::envelope::{CHECKSUM_BYTES, HEADER_BYTES, LENGTH_AT, NewHeader, flag, renew_checksum};
use super::rows::ENDS_STATEMENT;
use super::{MAGIC, MappedTable, PackedRows, kind, settings};
use crate::temporal::MICROS_PER_SECOND;
use crate::{Flavor, ddl};

/// From this version on, a table map's signs count a YEAR among the numbers.
const OLDEST_VERSION: u32 = 80033;
/// The fixed part of each type of event, from type 1 on.
const FIXED_BYTES: [u8; 41] = [
    0, 13, 0, 8, 0, 0, 0, 0, 4, 0, 4, 0, 0, 0, 98, 0, 4, 26, 8, 0, 0, 0, 8, 8, 8, 2, 0, 0, 0, 10, 10, 10, 42, 42, 0,
    18, 52, 0, 10, 40, 0,
];
/// Where a GTID event has the three bytes of its transaction's length, and a rows event its flags.
const TRANSACTION_LENGTH_AT: usize = HEADER_BYTES + 50;
const ROWS_FLAGS_AT: usize = HEADER_BYTES + 6;

/// The server that a log says it is from.
#[derive(Clone, Copy, Debug)]
pub struct LogAuthor {
    pub server_id: u32,
    pub uuid: Uuid,
    pub flavor: Flavor,
    pub server_version: u32,
}

/// Appends to one file. Its transactions are numbered without a gap.
pub struct LogComposer {
    author: LogAuthor,
    /// The number of the file's first GTID, and of the next.
    first_number: u64,
    next_number: u64,
    time_micros: i64,
    /// The file from `offset` on.
    bytes: Vec<u8>,
    offset: u64,
    /// Where the last transaction starts.
    start: u64,
    /// Where the last rows event starts, and its table's id, while its statement may go on.
    open_rows: Option<(u64, u64)>,
}

impl LogComposer {
    /// For a file that has `offset` bytes, and the GTIDs of `numbers`.
    pub fn new(author: LogAuthor, offset: u64, numbers: std::ops::Range<u64>, time_micros: i64) -> Self {
        let (first_number, next_number) = (numbers.start, numbers.end);
        Self {
            author,
            first_number,
            next_number,
            time_micros,
            bytes: Vec::new(),
            offset,
            start: offset,
            open_rows: None,
        }
    }

    /// Where the file ends so far.
    pub fn end(&self) -> u64 {
        self.offset + self.bytes.len() as u64
    }

    pub fn next_number(&self) -> u64 {
        self.next_number
    }

    pub fn held_bytes(&self) -> usize {
        self.bytes.len()
    }

    /// Hands out the bytes that cannot change any more, and their offset. A transaction that is cut so tells no length.
    pub fn take_settled(&mut self) -> (u64, Vec<u8>) {
        let settled = self.open_rows.map_or(self.bytes.len(), |(start, _)| self.index(start));
        // The next piece is likely to be as long.
        let (offset, mut rest) = (self.offset, Vec::with_capacity(self.bytes.len().next_power_of_two()));
        rest.extend(self.bytes.drain(settled..));
        self.offset += settled as u64;
        (offset, std::mem::replace(&mut self.bytes, rest))
    }

    /// The leading events of a new file.
    pub fn head(&mut self) {
        let (version, uuid, earlier) = (self.version(), self.author.uuid, self.first_number - 1);
        self.bytes.extend(MAGIC);
        self.event(kind::FORMAT_DESCRIPTION, 0, |out| {
            let mut text =
                format!("{}.{}.{}-Rowback", version / 10000, version / 100 % 100, version % 100).into_bytes();
            text.resize(50, 0);
            out.extend([&[4, 0][..], &text, &[0; 4], &[HEADER_BYTES as u8], &FIXED_BYTES, &[1]].concat());
        });
        self.event(kind::PREVIOUS_GTIDS, flag::IGNORABLE, |out| {
            out.extend(u64::from(earlier > 0).to_le_bytes());
            if earlier > 0 {
                out.extend(uuid.as_bytes());
                out.extend([1, 1, earlier + 1].map(u64::to_le_bytes).as_flattened());
            }
        });
    }

    pub fn rotate(&mut self, next_file: &str) {
        self.event(kind::ROTATE, 0, |out| {
            out.extend([&(MAGIC.len() as u64).to_le_bytes(), next_file.as_bytes()].concat())
        });
    }

    pub fn begin(&mut self, time_micros: i64, thread: u32) {
        self.announce(time_micros, false);
        self.query(flag::SUPPRESSES_USE, thread, &[], "", b"BEGIN");
    }

    /// The text of the statement whose rows follow.
    pub fn rows_query(&mut self, sql: &[u8]) {
        self.end_statement();
        self.event(kind::ROWS_QUERY, flag::IGNORABLE, |out| {
            out.push(sql.len() as u8);
            out.extend_from_slice(sql);
        });
    }

    /// A replica must have all of a statement's maps before its first rows, so rows of another table begin another.
    pub fn rows(&mut self, table: &MappedTable, rows: &PackedRows<'_>) {
        if self.open_rows.is_none_or(|(_, id)| id != table.id) {
            self.end_statement();
            self.event(kind::TABLE_MAP, 0, |out| out.extend_from_slice(&table.body));
        }
        self.open_rows = (rows.flags & ENDS_STATEMENT == 0).then_some((self.end(), table.id));
        self.event(rows.code, 0, |out| rows.write(out, table.id, table.column_count));
    }

    /// One with no rows ends as MySQL's own empty transactions do.
    pub fn commit(&mut self, has_rows: bool) {
        self.end_statement();
        let number = self.next_number - 1;
        match has_rows {
            true => self.event(kind::COMMIT, 0, |out| out.extend(number.to_le_bytes())),
            false => self.query(flag::SUPPRESSES_USE, 0, &[], "", b"COMMIT"),
        }
        self.tell_length();
    }

    /// A transaction of one statement, which runs with no check of foreign keys. A database cannot be used before it is
    /// created or after it is dropped, so that is for `is_on_database`.
    pub fn ddl(&mut self, time_micros: i64, sql: &[u8], context: &ddl::Context, is_on_database: bool) {
        self.announce(time_micros, true);
        // The header's time is what NOW() gives.
        self.time_micros = context.time_micros;
        let (flags, database) = (if is_on_database { flag::SUPPRESSES_USE } else { 0 }, context.database.as_deref());
        self.query(flags, 0, &settings::write(context), database.unwrap_or_default(), sql);
        self.time_micros = time_micros;
        self.tell_length();
    }

    /// Stops every replica in the open transaction, as changes are missing there.
    pub fn incident(&mut self, why: &str) {
        const LOST_EVENTS: [u8; 2] = [1, 0];
        let why = &why[..why.floor_char_boundary(u8::MAX.into())];
        self.end_statement();
        self.event(kind::INCIDENT, 0, |out| {
            out.extend([&LOST_EVENTS[..], &[why.len() as u8], why.as_bytes()].concat())
        });
    }

    fn version(&self) -> u32 {
        if self.author.flavor == Flavor::MySql {
            self.author.server_version.max(OLDEST_VERSION)
        } else {
            OLDEST_VERSION
        }
    }

    /// Each transaction depends on the one before it.
    fn announce(&mut self, time_micros: i64, has_text: bool) {
        const LOGICAL_CLOCK: u8 = 2;
        const THREE_BYTES_FOLLOW: u8 = 253;
        let (number, uuid, version) = (self.next_number, self.author.uuid, self.version());
        let earlier = number - self.first_number;
        (self.next_number, self.time_micros, self.start) = (number + 1, time_micros, self.end());
        self.event(kind::GTID, 0, |out| {
            out.push(has_text.into());
            out.extend(uuid.as_bytes());
            out.extend(number.to_le_bytes());
            out.push(LOGICAL_CLOCK);
            out.extend([earlier, earlier + 1].map(u64::to_le_bytes).as_flattened());
            out.extend(&time_micros.to_le_bytes()[..7]);
            out.extend([THREE_BYTES_FOLLOW, 0, 0, 0]);
            out.extend(version.to_le_bytes());
        });
    }

    fn tell_length(&mut self) {
        let length = self.end() - self.start;
        if self.start >= self.offset && length < 1 << 24 {
            self.amend(self.start, |event| {
                event[TRANSACTION_LENGTH_AT..][..3].copy_from_slice(&length.to_le_bytes()[..3])
            });
        }
    }

    fn end_statement(&mut self) {
        if let Some((start, _)) = self.open_rows.take() {
            self.amend(start, |event| event[ROWS_FLAGS_AT] |= ENDS_STATEMENT as u8);
        }
    }

    fn query(&mut self, flags: u8, thread: u32, settings: &[u8], database: &str, sql: &[u8]) {
        self.event(kind::QUERY, flags, |out| {
            out.extend([thread, 0].map(u32::to_le_bytes).as_flattened());
            out.extend([database.len() as u8, 0, 0]);
            out.extend((settings.len() as u16).to_le_bytes());
            [settings, database.as_bytes(), &[0], sql].into_iter().for_each(|part| out.extend_from_slice(part));
        });
    }

    #[inline]
    fn event(&mut self, kind: u8, flags: u8, body: impl FnOnce(&mut Vec<u8>)) {
        let start = self.bytes.len();
        self.bytes.extend([0; HEADER_BYTES]);
        body(&mut self.bytes);
        self.bytes.extend([0; CHECKSUM_BYTES]);
        let time_seconds = (self.time_micros / MICROS_PER_SECOND) as u32;
        let header = NewHeader { time_seconds, kind, server_id: self.author.server_id, end: self.end(), flags };
        let event = &mut self.bytes[start..];
        let header = header.for_length(event.len());
        event[..HEADER_BYTES].copy_from_slice(&header);
        renew_checksum(event);
    }

    fn amend(&mut self, start: u64, change: impl FnOnce(&mut [u8])) {
        let start = self.index(start);
        let length = crate::packed::little_endian(&self.bytes[start + LENGTH_AT..][..4]) as usize;
        let event = &mut self.bytes[start..][..length];
        change(event);
        renew_checksum(event);
    }

    fn index(&self, offset: u64) -> usize {
        (offset - self.offset) as usize
    }
}
