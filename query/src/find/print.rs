//! The entries of the log as a result, in any of the formats of a query.

use std::io::Write;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use itertools::Itertools;
use rowback_formats::{Charset, ColumnBuilder, ColumnType, Flavor, IntWidth, Sizing, Value};

use super::{LogEntry, LogFilter, LogReport, Search};
use crate::{Error, Format, Result, ResultColumn, Rowback};

const BATCH_ROWS: usize = 4096;

impl Rowback {
    /// Prints what [`Self::log`] finds.
    pub async fn write_log(
        &self,
        filter: LogFilter,
        (format, header): (Format, bool),
        mut out: impl Write + Send + 'static,
    ) -> Result<LogReport> {
        self.run(move |this| {
            let search = Search::new(&this, filter)?;
            let columns = columns();
            let mut printer = format.printer(&columns, this.time_zone(&search.source), header);
            let (mut entries, mut text) = (Vec::new(), Vec::new());
            let mut print = |entries: &mut Vec<LogEntry>, is_last: bool| {
                if !entries.is_empty() {
                    printer.print(&batch(&std::mem::take(entries), &columns)?, &mut text)?;
                }
                if is_last {
                    printer.finish(&mut text);
                }
                out.write_all(&std::mem::take(&mut text)).and_then(|()| out.flush()).map_err(Error::Output)
            };
            let report = search.list(&mut |entry| {
                entries.push(entry);
                if entries.len() == BATCH_ROWS { print(&mut entries, false) } else { Ok(()) }
            })?;
            print(&mut entries, true).map(|()| report)
        })
        .await
    }
}

fn columns() -> Vec<ResultColumn> {
    let collation = Charset::Utf8mb4.default_collation(Flavor::MySql, None);
    let column = |name: &str| {
        let data_type = match name {
            "time" => ColumnType::Timestamp { precision: 6 },
            "row_count" => ColumnType::Integer { width: IntWidth::Big, unsigned: true, zerofill: None },
            _ => ColumnType::Text { sizing: Sizing::Large(4), collation: collation.clone() },
        };
        ResultColumn { name: name.into(), data_type }
    };
    ["id", "time", "gtid", "table_name", "kind", "row_count", "changed_columns", "cascade_from", "sql_text"]
        .map(column)
        .into()
}

fn batch(entries: &[LogEntry], columns: &[ResultColumn]) -> Result<RecordBatch> {
    fn text(text: Option<impl ToString>) -> Value<'static> {
        text.map_or(Value::Null, |text| Value::Bytes(text.to_string().into_bytes().into()))
    }
    let mut builders = columns.iter().map(|column| ColumnBuilder::new(&column.data_type)).collect_vec();
    for entry in entries {
        let values = [
            text(entry.id.as_ref()),
            Value::Int(entry.time_micros),
            text(entry.gtid),
            text(entry.table.as_ref()),
            text(entry.kind.name()),
            entry.rows.map_or(Value::Null, Value::UInt),
            text(Some(entry.changed_columns.join(",")).filter(|names| !names.is_empty())),
            text(entry.cascade_from.as_ref()),
            text(entry.sql.as_ref()),
        ];
        builders.iter_mut().zip(&values).for_each(|(builder, value)| builder.push(value));
    }
    let arrays: Vec<Arc<_>> = builders.into_iter().map(ColumnBuilder::finish).try_collect()?;
    Ok(RecordBatch::try_from_iter(columns.iter().map(|column| &column.name).zip(arrays))?)
}
