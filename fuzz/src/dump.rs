//! Reads a dump or a script, and decodes its rows.
#![no_main]

use libfuzzer_sys::fuzz_target;
use rowback_formats::ColumnBuilder;
use rowback_formats::dump::{DumpError, DumpReader, looks_like_sql};

fuzz_target!(|input: &[u8]| {
    looks_like_sql(input);
    let _ = read(input);
});

fn read(input: &[u8]) -> Result<(), DumpError> {
    let mut reader = DumpReader::new(input, Some("d".into()));
    while let Some(rows) = reader.next_rows()? {
        let mut columns = Vec::from_iter(rows.def.columns.iter().map(|column| ColumnBuilder::new(&column.data_type)));
        if let Ok(count) = rows.decode(&mut columns) {
            assert!(columns.into_iter().flat_map(ColumnBuilder::finish).all(|array| array.len() == count));
        }
    }
    reader.finish().map(drop)
}
