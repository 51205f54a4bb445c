//! The rows that `mysqlbinlog -vv --print-table-metadata` prints, and the tables that it says they are of.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use rowback_formats::TableDef;
use rowback_formats::dump::DumpReader;

/// A logged row. An image has an entry for each column that it holds.
#[derive(Default)]
pub(super) struct PrintedRow {
    pub(super) table: String,
    /// What stands between `Columns(` and `)`.
    columns: Arc<str>,
    pub(super) before: Vec<PrintedCell>,
    pub(super) after: Vec<PrintedCell>,
}

pub(super) struct PrintedCell {
    pub(super) position: usize,
    pub(super) text: Vec<u8>,
    is_nullable: bool,
}

pub(super) fn rows(output: &[u8]) -> Result<Vec<PrintedRow>> {
    let (mut rows, mut is_after) = (Vec::<PrintedRow>::new(), false);
    let (mut tables, mut mapped) = (HashMap::<String, String>::new(), String::new());
    for bytes in output.split(|byte| *byte == b'\n').filter(|line| line.starts_with(b"#")) {
        let line = String::from_utf8_lossy(bytes);
        let after_any = |prefixes: &[&str]| prefixes.iter().find_map(|prefix| line.strip_prefix(prefix));
        if let Some(cell) = bytes.strip_prefix(b"###   @") {
            let row = rows.last_mut().context("a value outside a row")?;
            let image = if is_after { &mut row.after } else { &mut row.before };
            image.push(read_cell(cell).with_context(|| format!("not a value: {line}"))?);
        } else if let Some(table) = after_any(&["### INSERT INTO ", "### UPDATE ", "### DELETE FROM "]) {
            let columns = tables.get(table).and_then(|columns| columns.strip_suffix(')')).context("no table map")?;
            rows.push(PrintedRow { table: table.replace('`', ""), columns: columns.into(), ..PrintedRow::default() });
        } else if let "### SET" | "### WHERE" = &*line {
            is_after = line == "### SET";
        } else if let Some(columns) = after_any(&["# Columns(", "#         "]) {
            tables.entry(mapped.clone()).or_default().push_str(&format!("\n{columns}"));
        } else if let Some((table, _)) = line.split_once("Table_map: ").and_then(|(_, map)| map.split_once(" mapped")) {
            mapped = table.to_owned();
            tables.remove(table);
        }
    }
    Ok(rows)
}

/// `2='text' /* VARSTRING(9) meta=9 nullable=1 is_null=0 */`
fn read_cell(cell: &[u8]) -> Option<PrintedCell> {
    let (equals, comment) =
        (cell.iter().position(|byte| *byte == b'=')?, cell.windows(4).rposition(|window| window == b" /* ")?);
    Some(PrintedCell {
        position: str::from_utf8(&cell[..equals]).ok()?.parse::<usize>().ok()? - 1,
        text: cell[equals + 1..comment].to_vec(),
        is_nullable: str::from_utf8(&cell[comment..]).ok()?.contains("nullable=1"),
    })
}

impl PrintedRow {
    /// The table as the tool describes it, with made-up names and labels where the log has none.
    pub(super) fn definition(&self) -> Result<Arc<TableDef>> {
        // The tool cannot name the temporal types of MySQL 5.5, and leaves out what should follow them.
        let columns =
            self.columns.replace("INVALID_TYPE(7)", "?TIMESTAMP,\n").replace("INVALID_TYPE(12)", "?DATETIME,\n");
        let labels = |count| (0..count).map(|label| format!("'{label}'")).collect::<Vec<_>>().join(",");
        let declare = |(position, column): (usize, &str)| {
            let (column, cells) = (column.trim_end_matches(','), self.before.iter().chain(&self.after));
            let is_nullable = || cells.into_iter().any(|cell| cell.position == position && cell.is_nullable);
            match column.split_once(' ').unwrap_or((column, "")) {
                _ if column.starts_with('`') => column.to_owned(),
                ("ENUM", rest) => format!("c{position} ENUM({}) {rest}", labels(255)),
                ("SET", rest) => format!("c{position} SET({}) {rest}", labels(8)),
                _ if let Some(old) = column.strip_prefix('?') => {
                    format!("c{position} {old} {}", if is_nullable() { "NULL" } else { "NOT NULL" })
                }
                _ => format!("c{position} {column}"),
            }
        };
        let columns: Vec<_> = columns.lines().filter(|line| !line.is_empty()).enumerate().map(declare).collect();
        let script = format!("CREATE TABLE t ({});", columns.join(", "));
        let dump = DumpReader::new(script.as_bytes(), Some("d".into())).finish().context(script.clone())?;
        Ok(dump.tables.first().context(script)?.def.clone())
    }
}
