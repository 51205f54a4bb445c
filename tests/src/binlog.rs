//! Writes as much of MySQL 8.4's binlog format as tests without a server need.

const SERVER_UUID: [u8; 16] = [0x11; 16];
const HEADER_BYTES: usize = 19;

const QUERY: u8 = 2;
const ROTATE: u8 = 4;
const FORMAT_DESCRIPTION: u8 = 15;
const COMMIT: u8 = 16;
const TABLE_MAP: u8 = 19;
const GTID: u8 = 33;
const PREVIOUS_GTIDS: u8 = 35;

/// One file, without checksums.
pub struct Binlog {
    pub bytes: Vec<u8>,
    /// The time of the events that follow.
    pub time_micros: i64,
}

impl Binlog {
    pub const INSERT: u8 = 30;
    pub const UPDATE: u8 = 31;
    pub const DELETE: u8 = 32;

    pub fn new(earlier_commits: u64, time_micros: i64) -> Self {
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

    pub fn gtid(&mut self, number: u64) {
        let time = self.time_micros.to_le_bytes();
        self.event(GTID, &[&[0], &SERVER_UUID, &number.to_le_bytes(), &[2], &[0; 16], &time[..7]]);
    }

    pub fn query(&mut self, database: &str, sql: &str) {
        self.event(QUERY, &[&[0; 8], &[database.len() as u8], &[0; 4], database.as_bytes(), &[0], sql.as_bytes()]);
    }

    pub fn commit(&mut self) {
        self.event(COMMIT, &[&[0; 8]]);
    }

    pub fn rotate(&mut self, next_file: &str) {
        self.event(ROTATE, &[&4u64.to_le_bytes(), next_file.as_bytes()]);
    }

    /// `types`, `lengths` and `nullable` are as the event has them.
    pub fn table_map(&mut self, id: u32, (database, table): (&str, &str), [types, lengths, nullable]: [&[u8]; 3]) {
        let counted = |bytes: &[u8]| [&[bytes.len() as u8], bytes].concat();
        let names = [counted(database.as_bytes()), vec![0], counted(table.as_bytes()), vec![0]].concat();
        self.event(
            TABLE_MAP,
            &[&id.to_le_bytes(), &[0, 0, 1, 0], &names, &counted(types), &counted(lengths), nullable],
        );
    }

    /// Whole images of so many columns, for a kind of event: [`Self::INSERT`], [`Self::UPDATE`] or [`Self::DELETE`].
    pub fn rows(&mut self, kind: u8, (id, columns): (u32, usize), images: &[u8], ends_statement: bool) {
        let present = Self::bitmap(std::iter::repeat_n(true, columns)).repeat(if kind == Self::UPDATE { 2 } else { 1 });
        let flags = [0, 0, ends_statement.into(), 0, 2, 0, columns as u8];
        self.event(kind, &[&id.to_le_bytes(), &flags, &present, images]);
    }

    pub fn bitmap(bits: impl Iterator<Item = bool>) -> Vec<u8> {
        let bits: Vec<bool> = bits.collect();
        bits.chunks(8).map(|byte| byte.iter().rev().fold(0, |all, bit| all << 1 | u8::from(*bit))).collect()
    }

    /// The GTIDs of the first commits.
    pub fn gtid_set(commits: u64) -> String {
        if commits == 0 { String::new() } else { format!("11111111-1111-1111-1111-111111111111:1-{commits}") }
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
