//! Tests on binlogs that real servers wrote, and what they share.

mod damage;
mod partial;
mod relay;
mod rollbacks;
mod rows;
mod transactions;

use std::io::{Cursor, Read, Seek};
use std::ops::Range;

use super::envelope::{EventHeader, HEADER_BYTES};
use super::*;
use crate::TableDef;
use crate::ddl::{self, CreateBody, Statement};

/// Those whose rows the log holds in full.
const WHOLE_FIXTURES: [&str; 6] = ["values.mysql57", "values.mysql84", "values.mariadb", "mysql", "vector", "mariadb"];

fn fixture(name: &str, extension: &str) -> Vec<u8> {
    std::fs::read(format!("{}/src/binlog/fixtures/{name}.{extension}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn binlog(name: &str) -> Vec<u8> {
    fixture(name, "binlog")
}

/// All that a reader gives.
#[derive(Debug)]
struct Log {
    header: FileHeader,
    transactions: Vec<(Transaction, Vec<Event>)>,
    ending: Ending,
    offset: u64,
}

impl Log {
    fn read(bytes: &[u8]) -> Result<Self, BinlogError> {
        Self::read_on(&mut BinlogReader::open(Cursor::new(bytes))?)
    }

    fn read_on(reader: &mut BinlogReader<impl Read + Seek>) -> Result<Self, BinlogError> {
        let mut transactions = Vec::new();
        while let Some(transaction) = reader.next_transaction()? {
            let events = std::iter::from_fn(|| reader.next_event().transpose());
            transactions.push((transaction, events.collect::<Result<_, _>>()?));
        }
        Ok(Self { header: reader.header().clone(), transactions, ending: reader.ending(), offset: reader.offset() })
    }

    fn of(name: &str) -> Self {
        Self::read(&binlog(name)).unwrap()
    }

    fn events(&self) -> impl Iterator<Item = &Event> {
        self.transactions.iter().flat_map(|(_, events)| events)
    }

    fn rows_of(&self, table: &str) -> Vec<&RowsEvent> {
        let rows = self.events().filter_map(|event| if let Event::Rows(rows) = event { Some(rows) } else { None });
        rows.filter(|rows| rows.table.name.table == table).collect()
    }

    /// Each `CREATE TABLE`, and its session.
    fn creations(&self) -> impl Iterator<Item = (&str, &ddl::Context)> {
        self.events().filter_map(|event| match event {
            Event::Query { sql, context } if sql.starts_with(b"CREATE TABLE") => {
                Some((str::from_utf8(sql).unwrap(), context))
            }
            _ => None,
        })
    }

    /// The table as the log defines it, but for one edit to its statement.
    fn def_with(&self, table: &str, from: &str, to: &str) -> TableDef {
        let (sql, context) =
            self.creations().find(|(sql, _)| sql.starts_with(&format!("CREATE TABLE {table} "))).unwrap();
        assert!(sql.contains(from), "{from}");
        define(&sql.replacen(from, to, 1), context).1
    }

    fn def(&self, table: &str) -> TableDef {
        self.def_with(table, "", "")
    }
}

fn define(sql: &str, context: &ddl::Context) -> (String, TableDef) {
    let Statement::CreateTable { name, body: CreateBody::Definition(definition), .. } =
        ddl::parse(sql.as_bytes(), context)
    else {
        panic!("not understood: {sql}");
    };
    let def = definition.build(&name, &crate::Collation::named("utf8mb4_general_ci").unwrap(), context).unwrap();
    (name.table, def)
}

/// Rows are told apart by their key, or else by all their columns.
fn decode(def: &TableDef, events: &[&RowsEvent]) -> Result<Changes, RowError> {
    let identity = def.key_columns().unwrap_or_else(|| def.columns.iter().map(|column| column.id).collect());
    let mut builder = ChangeBuilder::new(def);
    for event in events {
        builder.append(&RowPlan::new(&event.table, def, &identity)?, event)?;
    }
    builder.finish()
}

/// The type and the place of each event of an intact file.
fn layout(file: &[u8]) -> Vec<(u8, Range<usize>)> {
    let mut end = 4;
    let next = || {
        let header = EventHeader(file[end..].first_chunk()?);
        end += header.length();
        Some((header.kind(), end - header.length()..end))
    };
    std::iter::from_fn(next).collect()
}

fn find(file: &[u8], kind: u8) -> Range<usize> {
    layout(file).into_iter().find(|(found, _)| *found == kind).unwrap().1
}

/// Gives an edited event the length, the end offset and the checksum that a server would have.
fn seal(event: &mut [u8], end: u64, has_checksum: bool) {
    let length = event.len();
    event[9..13].copy_from_slice(&(length as u32).to_le_bytes());
    event[13..17].copy_from_slice(&(end as u32).to_le_bytes());
    if has_checksum {
        let (checked, checksum) = event.split_at_mut(length - 4);
        checksum.copy_from_slice(&crc32fast::hash(checked).to_le_bytes());
    }
}

/// Appends an event to a file that has checksums.
fn append(file: &mut Vec<u8>, event: &[u8]) {
    let start = file.len();
    file.extend_from_slice(event);
    seal(&mut file[start..], (start + event.len()) as u64, true);
}

/// With room for a checksum.
fn event(kind: u8, flags: u8, body: &[u8]) -> Vec<u8> {
    let mut header = [0; HEADER_BYTES];
    (header[4], header[17]) = (kind, flags);
    [&header, body, &[0; 4]].concat()
}

/// A file that has checksums, with events put in before the one at `offset`.
fn with_inserted(file: &[u8], offset: usize, events: &[&[u8]]) -> Vec<u8> {
    let mut edited = file[..offset].to_vec();
    let later = layout(file).into_iter().filter(|(_, place)| place.start >= offset).map(|(_, place)| &file[place]);
    events.iter().copied().chain(later).for_each(|event| append(&mut edited, event));
    edited
}
