//! Shorthands for tests of values, which say types and literals in SQL.

use crate::dump::{DumpReader, Rows};
use crate::{Cells, ColumnBuilder, ColumnType, Value};

pub(crate) fn column_type(declaration: &str) -> ColumnType {
    let script = format!("CREATE TABLE t (c {declaration});");
    let dump = DumpReader::new(script.as_bytes(), Some("d".into())).finish().unwrap();
    dump.tables[0].def.columns[0].data_type.clone()
}

/// What an INSERT of `literal` stores, unless that is refused.
pub(crate) fn stored(declaration: &str, literal: &str) -> Option<Value<'static>> {
    let script = format!("CREATE TABLE t (c {declaration}); INSERT INTO t VALUES ({literal});");
    let rows = DumpReader::new(script.as_bytes(), Some("d".into())).next_rows().unwrap()?;
    decode(&rows).unwrap().pop()?.pop().filter(|_| rows.omitted_columns.is_empty())
}

pub(crate) fn decode(rows: &Rows) -> Result<Vec<Vec<Value<'static>>>, crate::dump::DumpError> {
    let mut builders: Vec<_> = rows.def.columns.iter().map(|column| ColumnBuilder::new(&column.data_type)).collect();
    let count = rows.decode(&mut builders)?;
    let arrays: Vec<_> = builders.into_iter().map(|builder| builder.finish().unwrap()).collect();
    assert!(arrays.iter().all(|array| array.len() == count));
    let row = |row| arrays.iter().map(|array| Cells::new(array).unwrap().get(row).into_owned()).collect();
    Ok((0..count).map(row).collect())
}
