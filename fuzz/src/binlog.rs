//! Reads a binlog, and decodes its rows with and without the definitions that it holds.
#![no_main]

use std::collections::HashMap;
use std::io::{self, Cursor};

use libfuzzer_sys::fuzz_target;
use rowback_formats::binlog::{
    BinlogError, BinlogReader, ChangeBuilder, Event, Logged, Relay, RowError, RowPlan, RowsEvent, decode_partial,
    next_file_name, summarize,
};
use rowback_formats::ddl::{self, CreateBody, Statement};
use rowback_formats::{TableDef, Value};

const HEADER_BYTES: usize = 19;

fuzz_target!(|input: &[u8]| {
    let _ = read(input);
    let _ = read(&without_checks(input));
    next_file_name(Cursor::new(input));
    let mut relay = Relay::new(|| Ok(io::empty()));
    let _ = relay.read(input, true).and_then(|()| relay.read(input, true));
});

/// The same file with no checksums and no end offsets, which would stop nearly every mutation at the door.
fn without_checks(input: &[u8]) -> Vec<u8> {
    let (mut file, mut rest) = (b"\xfebin".to_vec(), input.get(4..).unwrap_or_default());
    let mut checksum_bytes = None;
    while let Some(header) = rest.first_chunk::<HEADER_BYTES>() {
        let length = u32::from_le_bytes([header[9], header[10], header[11], header[12]]) as usize;
        let Some(event) = rest.split_off(..length.max(HEADER_BYTES + 4)) else { break };
        let mut event = event[..event.len() - checksum_bytes.unwrap_or(0)].to_vec();
        let length = event.len();
        if checksum_bytes.is_none() {
            // The format description ends with the algorithm and a checksum.
            checksum_bytes = Some(if event[length - 5] == 1 { 4 } else { 0 });
            event[length - 5..].fill(0);
        }
        event[9..17].copy_from_slice(&(length as u64).to_le_bytes());
        file.extend(event);
    }
    file
}

fn read(file: &[u8]) -> Result<(), BinlogError> {
    let (mut reader, mut tables) = (BinlogReader::open(Cursor::new(file))?, HashMap::new());
    while reader.next_transaction()?.is_some() {
        while let Some(event) = reader.next_event()? {
            match event {
                Event::Query { sql, context } => {
                    if let Statement::CreateTable { name, body: CreateBody::Definition(definition), .. } =
                        ddl::parse(&sql, &context)
                        && let Ok(def) = definition.build(&name, &context.server_collation, &context)
                    {
                        tables.insert(name, def);
                    }
                }
                Event::Rows(rows) => {
                    let _ = summarize(&rows);
                    let _ = tables.get(&rows.table.name).map(|def| decode(def, &rows));
                }
                _ => {}
            }
        }
    }
    Ok(())
}

fn decode(def: &TableDef, event: &RowsEvent) -> Result<(), RowError> {
    let plan = RowPlan::new(&event.table, def, &def.key_columns().unwrap_or_default())?;
    let mut builder = ChangeBuilder::new(def);
    let whole = builder.append(&plan, event).and_then(|summary| builder.finish().map(|_| summary));
    assert_eq!(event.is_partial(&plan), whole == Err(RowError::PartialImage));
    let (rows, summary) = decode_partial(def, &plan, event)?;
    assert!(whole.ok().is_none_or(|whole| whole == summary));
    for cells in rows.iter().flat_map(|row| row.before.iter().zip(&row.after)) {
        if let (Logged::Value(Value::Bytes(document)), Logged::Edits(edits)) = cells {
            edits.apply(document)?;
        }
    }
    Ok(())
}
