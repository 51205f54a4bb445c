//! A bank's binlogs, and what it held after each commit.

use std::io::Write;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::Int32Type;
use rand::prelude::*;
use rowback_formats::{Position, TableName};
use rowback_tests::Binlog;

use crate::files::LogBytes;
use crate::ingest::LogInput;

const ACCOUNTS: usize = 8;
const OPENING_BALANCE: i32 = 100;
const TRANSFERS: usize = 48;
const LONG: u8 = 3;
pub(super) const TABLES: [&str; 2] = ["accounts", "ledger"];
const COMMIT_GAP_MICROS: i64 = 2_000_000;

/// The rows of each table, in key order.
pub(super) type State = [Vec<[i32; 2]>; 2];

pub(super) struct Bank {
    pub files: Vec<(String, Vec<u8>, Arc<std::fs::File>)>,
    /// From the commit that opens the accounts on.
    pub commits: Vec<Commit>,
}

pub(super) struct Commit {
    pub file: usize,
    pub position: Position,
    pub time_micros: i64,
    pub state: State,
}

impl Bank {
    pub(super) fn new(random: &mut StdRng) -> Self {
        let mut bank = Self { files: Vec::new(), commits: Vec::new() };
        let (mut log, mut gtids) = (Binlog::new(0, 1_790_000_000_000_000), 0);
        let mut begin = |log: &mut Binlog, sql: &str| {
            (gtids, log.time_micros) = (gtids + 1, log.time_micros + COMMIT_GAP_MICROS);
            log.gtid(gtids);
            log.query("bank", sql);
            gtids
        };
        begin(&mut log, "CREATE DATABASE bank");
        TABLES
            .iter()
            .for_each(|table| _ = begin(&mut log, &format!("CREATE TABLE {table} (id INT PRIMARY KEY, amount INT)")));
        let mut state: State = [(0..ACCOUNTS as i32).map(|id| [id, OPENING_BALANCE]).collect(), Vec::new()];
        for number in 0..=TRANSFERS {
            let logged = begin(&mut log, "BEGIN");
            if number == 0 {
                write_rows(&mut log, 0, Binlog::INSERT, &state[0]);
            } else {
                transfer(&mut log, &mut state, number as i32, random);
            }
            log.commit();
            let (file, time_micros) = (bank.files.len(), log.time_micros);
            let position = Position { file: file_name(file), offset: log.bytes.len() as u64 };
            bank.commits.push(Commit { file, position, time_micros, state: state.clone() });
            if number < TRANSFERS && random.random_ratio(1, 16) {
                log.rotate(&file_name(file + 1));
                bank.add_file(std::mem::replace(&mut log, Binlog::new(logged, time_micros)));
            }
        }
        bank.add_file(log);
        bank
    }

    /// The files up to a commit, and a little of the next.
    pub(super) fn inputs(&self, from_file: usize, last: usize, spare_bytes: u64) -> Vec<Arc<LogInput>> {
        let Commit { file: last_file, position, .. } = &self.commits[last];
        let input = |index: usize| {
            let (name, bytes, file) = &self.files[index];
            let length =
                (bytes.len() as u64).min(if index < *last_file { u64::MAX } else { position.offset + spare_bytes });
            Arc::new(LogInput::spooled(name, LogBytes::new(file.clone(), length), 0, index < *last_file).unwrap())
        };
        (from_file..=*last_file).map(input).collect()
    }

    fn add_file(&mut self, log: Binlog) {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&log.bytes).unwrap();
        self.files.push((file_name(self.files.len()), log.bytes, Arc::new(file)));
    }
}

pub(super) fn table_name(table: usize) -> TableName {
    TableName::new("bank", TABLES[table])
}

/// Requires that the rows are the bank's at that commit, and so that no money is made or lost.
pub(super) fn audit(batches: &[Vec<RecordBatch>; 2], commit: &Commit) {
    let state = batches.each_ref().map(|batches| {
        let rows = batches.iter().flat_map(|batch| {
            let [ids, amounts] = [0, 1].map(|column| batch.column(column).as_primitive::<Int32Type>().values());
            ids.iter().zip(amounts).map(|(id, amount)| [*id, *amount])
        });
        itertools::sorted(rows).collect::<Vec<_>>()
    });
    assert_eq!(state[0].iter().map(|[_, balance]| balance).sum::<i32>(), ACCOUNTS as i32 * OPENING_BALANCE);
    assert_eq!(state, commit.state, "at {}", commit.position);
}

/// Moves money, notes that in the ledger, and now and then takes an old line out of it.
fn transfer(log: &mut Binlog, [accounts, ledger]: &mut State, number: i32, random: &mut StdRng) {
    let (from, amount) = (random.random_range(0..ACCOUNTS), random.random_range(1..50));
    for (account, change) in [(from, -amount), ((from + random.random_range(1..ACCOUNTS)) % ACCOUNTS, amount)] {
        let old = accounts[account];
        accounts[account][1] += change;
        write_rows(log, 0, Binlog::UPDATE, &[old, accounts[account]]);
    }
    ledger.push([number, amount]);
    write_rows(log, 1, Binlog::INSERT, &[[number, amount]]);
    if random.random_ratio(1, 3) {
        write_rows(log, 1, Binlog::DELETE, &[ledger.remove(random.random_range(0..ledger.len()))]);
    }
}

fn write_rows(log: &mut Binlog, table: usize, kind: u8, images: &[[i32; 2]]) {
    let images: Vec<u8> =
        images.iter().flat_map(|row| [0].into_iter().chain(row.map(i32::to_le_bytes).concat())).collect();
    log.table_map(table as u32, ("bank", TABLES[table]), [&[LONG, LONG], &[], &[0b10]]);
    log.rows(kind, (table as u32, 2), &images, true);
}

fn file_name(index: usize) -> String {
    format!("binlog.{:06}", index + 1)
}
