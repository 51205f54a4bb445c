//! A line for each column, as the `mysql` client prints after `\G`.

use std::iter::repeat_n;

use datafusion::arrow::array::RecordBatch;
use rowback_formats::TimeZone;
use unicode_width::UnicodeWidthStr;

use super::table::harmless;
use super::{Printer, columns_of};
use crate::{Result, ResultColumn};

const RULE: &str = "***************************";

pub(super) struct Vertical {
    pub(super) columns: Vec<ResultColumn>,
    pub(super) zone: TimeZone,
    pub(super) header: bool,
    /// How many have been printed.
    pub(super) rows: u64,
}

impl Printer for Vertical {
    fn print(&mut self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()> {
        let width = self.columns.iter().map(|column| column.name.width()).max().unwrap_or(0);
        let (values, mut text) = (columns_of(batch, &self.columns, self.zone)?, Vec::new());
        for row in 0..batch.num_rows() {
            self.rows += 1;
            out.extend_from_slice(format!("{RULE} {}. row {RULE}\n", self.rows).as_bytes());
            for (column, values) in self.columns.iter().zip(&values) {
                if self.header {
                    text.extend(repeat_n(b' ', width - column.name.width()).chain(column.name.bytes()).chain(*b": "));
                }
                values.cell(row).write_readable(&mut text)?;
                out.extend(harmless(&text).chain([b'\n']));
                text.clear();
            }
        }
        Ok(())
    }

    fn finish(&mut self, _: &mut Vec<u8>) {}
}
