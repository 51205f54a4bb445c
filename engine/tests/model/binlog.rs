//! Writes as much of MySQL 8.4's binlog format as the model needs.

use crate::model::{Cell, Change, Column, DATABASE, Row, Table};

const SERVER_UUID: [u8; 16] = [0x11; 16];
const HEADER_BYTES: usize = 19;
const ROWS_PER_EVENT: usize = 7;

const QUERY: u8 = 2;
const ROTATE: u8 = 4;
const FORMAT_DESCRIPTION: u8 = 15;
const COMMIT: u8 = 16;
const TABLE_MAP: u8 = 19;
const INSERT: u8 = 30;
const UPDATE: u8 = 31;
const DELETE: u8 = 32;
const GTID: u8 = 33;
const PREVIOUS_GTIDS: u8 = 35;

/// One file, without checksums.
pub(crate) struct Binlog {
    pub bytes: Vec<u8>,
    /// The time of the events that follow.
    pub time_micros: i64,
}

impl Binlog {
    pub(crate) fn new(earlier_commits: u64, time_micros: i64) -> Self {
        let mut log = Self { bytes: b"\xfebin".to_vec(), time_micros };
        let mut format = b"\x04\x008.4.2".to_vec();
        format.resize(56, 0);
        format.push(HEADER_BYTES as u8);
        // The fixed length of each kind of event, of which readers need only this one's.
        let mut lengths = [0; 41];
        lengths[usize::from(FORMAT_DESCRIPTION) - 1] = (format.len() + lengths.len()) as u8;
        log.event(FORMAT_DESCRIPTION, &[&format, &lengths, &[0; 5]]);
        let one = 1u64.to_le_bytes();
        match earlier_commits {
            0 => log.event(PREVIOUS_GTIDS, &[&[0; 8]]),
            last => log.event(PREVIOUS_GTIDS, &[&one, &SERVER_UUID, &one, &one, &(last + 1).to_le_bytes()]),
        }
        log
    }

    pub(crate) fn gtid(&mut self, number: u64) {
        let time = self.time_micros.to_le_bytes();
        self.event(GTID, &[&[0], &SERVER_UUID, &number.to_le_bytes(), &[2], &[0; 16], &time[..7]]);
    }

    pub(crate) fn query(&mut self, sql: &str) {
        self.event(QUERY, &[&[0; 8], &[DATABASE.len() as u8], &[0; 4], DATABASE.as_bytes(), &[0], sql.as_bytes()]);
    }

    pub(crate) fn commit(&mut self) {
        self.event(COMMIT, &[&[0; 8]]);
    }

    pub(crate) fn rotate(&mut self, next_file: &str) {
        self.event(ROTATE, &[&4u64.to_le_bytes(), next_file.as_bytes()]);
    }

    /// The changes of one statement, which may be of several kinds.
    pub(crate) fn statement(&mut self, name: &str, table: &Table, changes: &[Change]) {
        let (id, count) = (&u64::from(table.id).to_le_bytes()[..6], [table.columns.len() as u8]);
        self.table_map(id, name, &table.columns);
        let runs = changes.chunk_by(|left, right| event_kind(left) == event_kind(right));
        let mut events = runs.flat_map(|run| run.chunks(ROWS_PER_EVENT)).peekable();
        while let Some(changes) = events.next() {
            let (kind, ends_statement) = (event_kind(&changes[0]), u8::from(events.peek().is_none()));
            let present = bitmap(table.columns.iter().map(|_| true)).repeat(if kind == UPDATE { 2 } else { 1 });
            let rows = changes.iter().flat_map(|change| change.old.iter().chain(&change.new));
            let images: Vec<u8> = rows.flat_map(|row| image(&table.columns, row)).collect();
            self.event(kind, &[id, &[ends_statement, 0, 2, 0], &count, &present, &images]);
        }
    }

    fn table_map(&mut self, id: &[u8], name: &str, columns: &[Column]) {
        const LONG: u8 = 3;
        const VARCHAR: u8 = 15;
        let counted = |bytes: &[u8]| [&[bytes.len() as u8], bytes].concat();
        let names = [counted(DATABASE.as_bytes()), vec![0], counted(name.as_bytes()), vec![0]].concat();
        let types: Vec<u8> = columns.iter().map(|column| if column.is_text { VARCHAR } else { LONG }).collect();
        let texts = columns.iter().filter(|column| column.is_text).count();
        let lengths = (Column::TEXT_CHARS * 4).to_le_bytes().repeat(texts);
        let nullable = bitmap(columns.iter().map(|column| !column.is_key));
        self.event(TABLE_MAP, &[id, &[1, 0], &names, &counted(&types), &counted(&lengths), &nullable]);
    }

    fn event(&mut self, kind: u8, body: &[&[u8]]) {
        let (body, server_id) = (body.concat(), 1);
        let length = HEADER_BYTES + body.len();
        let end = self.bytes.len() + length;
        self.bytes.extend(((self.time_micros / 1_000_000) as u32).to_le_bytes());
        self.bytes.push(kind);
        self.bytes.extend([server_id, length as u32, end as u32].into_iter().flat_map(u32::to_le_bytes));
        self.bytes.extend([0, 0]);
        self.bytes.extend(body);
    }
}

/// The GTIDs of the first commits.
pub(crate) fn gtid_set(commits: u64) -> String {
    if commits == 0 { String::new() } else { format!("{}:1-{commits}", uuid::Uuid::from_bytes(SERVER_UUID)) }
}

fn event_kind(change: &Change) -> u8 {
    match (&change.old, &change.new) {
        (None, _) => INSERT,
        (_, None) => DELETE,
        _ => UPDATE,
    }
}

fn image(columns: &[Column], row: &Row) -> Vec<u8> {
    let cells = || columns.iter().map(|column| &row[&column.id]);
    let mut image = bitmap(cells().map(|cell| *cell == Cell::Null));
    for cell in cells() {
        match cell {
            Cell::Null => {}
            Cell::Int(number) => image.extend(number.to_le_bytes()),
            Cell::Text(text) => image.extend([&(text.len() as u16).to_le_bytes(), text.as_bytes()].concat()),
        }
    }
    image
}

fn bitmap(bits: impl Iterator<Item = bool>) -> Vec<u8> {
    let bits: Vec<bool> = bits.collect();
    bits.chunks(8).map(|byte| byte.iter().rev().fold(0, |all, bit| all << 1 | u8::from(*bit))).collect()
}
