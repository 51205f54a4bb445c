mod dumps;
mod scripts;

use super::*;
use crate::TimeZone;
use crate::testing::decode;
use crate::text::write_text;

/// A file, read to its end.
struct Loaded {
    dump: Dump,
    /// By table index, with values joined by `|`.
    rows: Vec<(usize, String)>,
}

fn try_load(file: impl AsRef<[u8]>, database: Option<&str>) -> Result<Loaded, DumpError> {
    let mut reader = DumpReader::new(file.as_ref(), database.map(String::from));
    let mut rows = Vec::new();
    while let Some(batch) = reader.next_rows()? {
        for row in decode(&batch)? {
            let cells = row.iter().zip(&batch.def.columns).map(|(value, column)| {
                let mut text = Vec::new();
                write_text(&mut text, value, &column.data_type, &TimeZone::UTC).unwrap();
                String::from_utf8_lossy(&text).into_owned()
            });
            rows.push((batch.table, cells.collect::<Vec<_>>().join("|")));
        }
    }
    Ok(Loaded { dump: reader.finish()?, rows })
}

#[track_caller]
fn load(file: impl AsRef<[u8]>) -> Loaded {
    try_load(file, Some("d")).unwrap()
}

#[track_caller]
fn failure(file: impl AsRef<[u8]>) -> String {
    try_load(file, Some("d")).err().unwrap().to_string()
}

impl Loaded {
    #[track_caller]
    fn rows(&self, name: &str) -> Vec<&str> {
        let index = self.dump.tables.iter().position(|table| table.name.table == name && !table.dropped).unwrap();
        assert_eq!(self.dump.tables[index].rows_unknown, None);
        self.rows.iter().filter(|(table, _)| *table == index).map(|(_, row)| row.as_str()).collect()
    }

    /// Tables, and columns as `table.column`.
    fn unknowns(&self) -> Vec<String> {
        let of = |table: &DumpedTable| {
            let column = |id: &ColumnId| format!("{}.{}", table.name.table, table.def.column(*id).unwrap().name);
            match table.rows_unknown {
                Some(_) => vec![table.name.table.clone()],
                None => table.omitted_columns.iter().map(column).collect(),
            }
        };
        self.dump.tables.iter().filter(|table| !table.dropped).flat_map(of).collect()
    }
}

#[test]
fn files_of_other_kinds_do_not_look_like_sql() {
    for sql in ["-- MySQL dump", "\u{feff}\r\n/*!40101 SET", "# note\ncreate table t", "USE d;", "/*M!999999\\- enable"]
    {
        assert!(looks_like_sql(sql.as_bytes()), "{sql}");
    }
    for other in [&b"\xfebin"[..], b"", b"id,name\n1,a", b"#!/bin/sh\nls", b"PAR1", b"settings: 1", b"-----BEGIN KEY"] {
        assert!(!looks_like_sql(other), "{other:?}");
    }
}
