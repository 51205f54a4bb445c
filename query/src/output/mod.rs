//! Results as text.

mod cell;
mod delimited;
mod json;
mod table;
#[cfg(test)]
mod tests;
mod vertical;

use std::io::Write;

use datafusion::arrow::array::RecordBatch;
use futures::TryStreamExt;
use rowback_formats::TimeZone;

use crate::{Error, Result, ResultColumn, Rows};
use cell::Cell;
pub(crate) use cell::{columns_of, has_any};

/// A way to print rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// The box that the `mysql` client draws, with binary values in hexadecimal.
    Table,
    /// A line for each column, as the `mysql` client prints after `\G`.
    Vertical,
    /// What `mysql --batch` prints, byte for byte.
    Tsv,
    /// RFC 4180, with lines that end in LF. NULL is an empty field, and the empty string is `""`.
    Csv,
    /// An array with an object for each row.
    Json,
}

/// Writes a result as it arrives, and returns how many rows it had. `header` asks for the columns' names.
pub async fn write_rows(mut rows: Rows, format: Format, header: bool, out: &mut impl Write) -> Result<u64> {
    if rows.columns().is_empty() {
        return Ok(0);
    }
    let mut printer = format.printer(rows.columns(), rows.time_zone(), header);
    let (mut text, mut count) = (Vec::new(), 0);
    while let Some(batch) = rows.try_next().await? {
        printer.print(&batch, &mut text)?;
        out.write_all(&text).map_err(Error::Output)?;
        text.clear();
        count += batch.num_rows() as u64;
    }
    printer.finish(&mut text);
    out.write_all(&text).and_then(|()| out.flush()).map_err(Error::Output)?;
    Ok(count)
}

/// Turns the batches of one result into text.
pub(crate) trait Printer: Send {
    fn print(&mut self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()>;
    fn finish(&mut self, out: &mut Vec<u8>);
}

impl Format {
    pub(crate) fn printer(self, columns: &[ResultColumn], zone: TimeZone, header: bool) -> Box<dyn Printer> {
        let columns = columns.to_vec();
        match self {
            Self::Table => Box::new(table::Table::new(columns, zone, header)),
            Self::Vertical => Box::new(vertical::Vertical { columns, zone, header, rows: 0 }),
            Self::Tsv => Box::new(delimited::Tsv { columns, zone, header_is_due: header }),
            Self::Csv => Box::new(delimited::Csv { columns, zone, header_is_due: header }),
            Self::Json => Box::new(json::Json::new(columns, zone)),
        }
    }
}
