//! A table's changes as tab-separated text, read from `mysqlbinlog -v`.
//!
//! This is enough for the workloads' peer tables: numbers, DATETIME, and text with nothing to escape.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};

use super::mysql;
use crate::files::Files;

/// Writes `TABLE.changes.tsv` for each peer table: `seq`, `deleted`, then the row.
///
/// `seq` rises with each change and lies within its transaction's bytes, so it compares with log offsets.
pub(super) fn write(files: &Files, folder: &Path) -> Result<()> {
    let mut outputs = HashMap::new();
    for table in files.workload.peer_tables() {
        let output = BufWriter::new(File::create(folder.join(format!("{table}.changes.tsv")))?);
        outputs.insert(format!("`{}`.`{table}`", files.workload.database()), output);
    }
    let mut decoder = mysql::decode(files.binlog()?)?.stdout(Stdio::piped()).spawn()?;
    let text = BufReader::new(decoder.stdout.take().context("no pipe")?);
    let (mut offset, mut seq) = (0_u64, 0_u64);
    // The table and the line of the change being read.
    let mut change: Option<(String, String)> = None;
    for line in text.split(b'\n') {
        let line = line?;
        let line = String::from_utf8_lossy(&line);
        if let (Some(field), Some((_, row))) = (line.strip_prefix("###   @"), &mut change) {
            row.extend(["\t", value(field)]);
            continue;
        }
        match (line.as_ref(), &mut change) {
            ("### WHERE", _) => continue,
            ("### SET", Some((_, row))) => {
                *row = format!("{seq}\tfalse");
                continue;
            }
            _ => {}
        }
        if let Some((output, row)) = change.take().and_then(|(table, row)| Some((outputs.get_mut(&table)?, row))) {
            writeln!(output, "{row}")?;
        }
        if let Some(statement) = line.strip_prefix("### ") {
            seq += 1;
            // A row with no SET part is a deleted one.
            change = statement.rsplit(' ').next().map(|table| (table.to_owned(), format!("{seq}\ttrue")));
        } else if let Some(at) = line.strip_prefix("# at ") {
            offset = at.parse()?;
        } else if line.starts_with("SET @@SESSION.GTID_NEXT") {
            seq = offset;
        }
    }
    ensure!(decoder.wait()?.success(), "mysqlbinlog failed");
    Ok(outputs.values_mut().try_for_each(Write::flush)?)
}

/// The value in `3='text'`, `2=17` or `2=-1 (4294967295)`.
fn value(field: &str) -> &str {
    let value = field.split_once('=').map_or(field, |(_, value)| value);
    match value.strip_prefix('\'').and_then(|text| text.strip_suffix('\'')) {
        Some(text) => text,
        None => value.split(' ').next().unwrap_or(value),
    }
}
