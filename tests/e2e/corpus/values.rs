//! The decoder's rows against the printed ones, value by value.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use rowback_formats::binlog::{
    BinlogReader, ChangeBuilder, ColumnMask, Event, Logged, Operation, PartialRow, RowPlan, RowsEvent, decode_partial,
};
use rowback_formats::text::write_text;
use rowback_formats::{Cells, ColumnType, Sizing, TableDef, TimeZone, Value};
use rowback_tests::{Flavor, Install, Run, Server, Tool};

use super::printed::{self, PrintedCell};

/// Returns the number of rows. `server` evaluates the JSON functions that stand for a partial update.
pub(super) fn compare(log: &Path, install: &Install, server: &Server) -> Result<usize> {
    let options = ["-vv", "--print-table-metadata", "--base64-output=decode-rows"];
    let printed = printed::rows(&install.command(Tool::Binlog).args(options).arg(log).succeed()?.stdout)?;
    let (mut reader, mut compared) = (BinlogReader::open(File::open(log)?)?, 0);
    let (mut judge, mut definitions) = (Judge { server, document: Vec::new() }, HashMap::new());
    while reader.next_transaction()?.is_some() {
        while let Some(event) = reader.next_event()? {
            let Event::Rows(event) = event else { continue };
            let next = |compared: usize| printed.get(compared).context("more rows are decoded than printed");
            let def = match definitions.entry(event.table.serial) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(next(compared)?.definition()?),
            };
            for row in decode(def, &event)? {
                let truth = next(compared)?;
                compared += 1;
                ensure!(truth.table == event.table.name.to_string(), "row {compared} is of {}", truth.table);
                let context = || format!("row {compared}, of {}", truth.table);
                judge.compare_image(def, &row.before, &truth.before).with_context(context)?;
                judge.compare_image(def, &row.after, &truth.after).with_context(context)?;
            }
        }
    }
    ensure!(compared == printed.len(), "{compared} rows are decoded, and {} printed", printed.len());
    Ok(compared)
}

/// Whole rows go through Arrow, as they do in an ingest.
fn decode(def: &TableDef, event: &RowsEvent) -> Result<Vec<PartialRow>> {
    let plan = RowPlan::new(&event.table, def, &[])?;
    if event.is_partial(&plan) {
        return Ok(decode_partial(def, &plan, event)?.0);
    }
    let mut builder = ChangeBuilder::new(def);
    builder.append(&plan, event)?;
    let changes = builder.finish()?;
    let image = |row: usize, changed: ColumnMask| {
        let value = |(position, new)| {
            let old = changes.old_values.get(position).and_then(Option::as_ref).filter(|_| changed.contains(position));
            Ok(Logged::Value(Cells::new(old.unwrap_or(new)).context("not a stored type")?.get(row).into_owned()))
        };
        changes.values.iter().enumerate().map(value).collect::<Result<Vec<_>>>()
    };
    let row = |(row, operation): (usize, &Operation)| {
        let (before, after) =
            (image(row, ColumnMask::from_le_bytes(changes.changed.value(row)))?, image(row, ColumnMask::default())?);
        Ok(match operation {
            Operation::Insert => PartialRow { before: Vec::new(), after },
            Operation::Delete => PartialRow { before, after: Vec::new() },
            Operation::Update => PartialRow { before, after },
        })
    };
    changes.operations.iter().enumerate().map(row).collect()
}

struct Judge<'a> {
    server: &'a Server,
    /// The last whole JSON document, on which edits are tried.
    document: Vec<u8>,
}

impl Judge<'_> {
    fn compare_image(&mut self, def: &TableDef, image: &[Logged], truth: &[PrintedCell]) -> Result<()> {
        let present: Vec<_> = (0..image.len()).filter(|position| image[*position] != Logged::Absent).collect();
        ensure!(present.iter().eq(truth.iter().map(|cell| &cell.position)), "it holds the columns {present:?}");
        for PrintedCell { position, text, .. } in truth {
            let (logged, column_type) = (&image[*position], &def.columns[*position].data_type);
            let (ours, theirs) = match logged {
                Logged::Value(value) => (self.print(value, column_type)?, simplify(text, column_type)?),
                Logged::Edits(edits) => (edits.apply(&self.document)?, self.evaluate(text, position + 1)?),
                Logged::Absent => bail!("a column is absent"),
            };
            ensure!(
                ours == theirs,
                "@{} is {} in place of {}",
                position + 1,
                ours.escape_ascii(),
                theirs.escape_ascii()
            );
        }
        Ok(())
    }

    fn evaluate(&self, expression: &[u8], number: usize) -> Result<Vec<u8>> {
        let (document, expression) = (str::from_utf8(&self.document)?, str::from_utf8(expression)?);
        Ok(self.server.run(format!("SET @{number} = '{document}'; SELECT {expression}"))?.text().into_bytes())
    }

    /// As the tool prints it, once simplified.
    fn print(&mut self, value: &Value<'_>, column_type: &ColumnType) -> Result<Vec<u8>> {
        let mut text = Vec::new();
        write_text(&mut text, value, column_type, &TimeZone::UTC)?;
        Ok(match (column_type, value) {
            (_, Value::Null) | (ColumnType::Integer { .. } | ColumnType::Decimal { .. } | ColumnType::Year, _) => text,
            (ColumnType::Bit { .. } | ColumnType::Enum { .. }, Value::UInt(number)) => number.to_string().into(),
            (ColumnType::Set { .. }, Value::UInt(bits)) => bits.to_string().into(),
            (_, Value::Double(real)) => real.to_string().into(),
            (ColumnType::Timestamp { precision: 0 }, Value::Int(micros)) => (micros / 1_000_000).to_string().into(),
            (ColumnType::Date, _) => format!("'{}'", String::from_utf8(text)?.replace('-', ":")).into(),
            (ColumnType::Vector { .. }, _) => {
                let numbers = text.as_chunks().0.iter().map(|bytes| format!("{:.5e}", f32::from_le_bytes(*bytes)));
                numbers.collect::<Vec<_>>().join(",").into()
            }
            (ColumnType::Binary { sizing: Sizing::Fixed(_) }, _) => {
                self.quote(&text[..text.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1)])
            }
            (ColumnType::Json, _) => {
                self.document = text;
                self.quote(&self.document)
            }
            _ => self.quote(&text),
        })
    }

    fn quote(&self, bytes: &[u8]) -> Vec<u8> {
        let escape = |byte: &u8| match byte {
            b'\'' | b'\\' if self.server.flavor() == Flavor::Mariadb => vec![*byte],
            ..0x20 | b'\'' | b'\\' => format!("\\x{byte:02x}").into(),
            _ => vec![*byte],
        };
        [vec![b'\''], bytes.iter().flat_map(escape).collect(), vec![b'\'']].concat()
    }
}

/// Numbers in their plainest spelling. The tool gives a negative integer as signed and as unsigned.
fn simplify(printed: &[u8], column_type: &ColumnType) -> Result<Vec<u8>> {
    let text = String::from_utf8_lossy(printed);
    Ok(match column_type {
        _ if text == "NULL" => printed.to_vec(),
        ColumnType::Integer { unsigned, .. } if let Some((signed, rest)) = text.split_once(" (") => {
            if *unsigned { rest.trim_end_matches(')') } else { signed }.into()
        }
        ColumnType::Double { .. } => text.trim().parse::<f64>()?.to_string().into(),
        ColumnType::Bit { .. } | ColumnType::Set { .. } => {
            u64::from_str_radix(text.trim_matches(['b', '\'']), 2)?.to_string().into()
        }
        ColumnType::Vector { .. } => {
            let numbers =
                text.trim_matches(['[', ']']).split(',').map(|number| Ok(format!("{:.5e}", number.parse::<f32>()?)));
            numbers.collect::<Result<Vec<_>>>()?.join(",").into()
        }
        _ => printed.to_vec(),
    })
}
