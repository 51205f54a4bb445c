//! Tab- and comma-separated values.

use datafusion::arrow::array::RecordBatch;
use rowback_formats::TimeZone;

use super::cell::{Kind, has_any, rewrite_tail};
use super::{Cell, Printer, columns_of};
use crate::{Result, ResultColumn};

pub(super) struct Tsv {
    pub(super) columns: Vec<ResultColumn>,
    pub(super) zone: TimeZone,
    pub(super) header_is_due: bool,
}

/// As in the client, names are not escaped, and a result without rows has no header either.
impl Printer for Tsv {
    fn print(&mut self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()> {
        if batch.num_rows() > 0 && std::mem::take(&mut self.header_is_due) {
            write_header(&self.columns, b'\t', out, |_, _| {});
        }
        write_lines(batch, &self.columns, self.zone, b'\t', out, |cell, out| {
            let start = out.len();
            cell.write_text(out)?;
            if has_any(&out[start..], |byte| matches!(byte, 0 | b'\t' | b'\n' | b'\\')) {
                rewrite_tail(out, start, b"", |byte, out| match byte {
                    0 => out.extend_from_slice(b"\\0"),
                    b'\t' => out.extend_from_slice(b"\\t"),
                    b'\n' => out.extend_from_slice(b"\\n"),
                    b'\\' => out.extend_from_slice(b"\\\\"),
                    _ => out.push(byte),
                });
            }
            Ok(())
        })
    }

    fn finish(&mut self, _: &mut Vec<u8>) {}
}

pub(super) struct Csv {
    pub(super) columns: Vec<ResultColumn>,
    pub(super) zone: TimeZone,
    pub(super) header_is_due: bool,
}

impl Printer for Csv {
    fn print(&mut self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()> {
        self.write_header_once(out);
        write_lines(batch, &self.columns, self.zone, b',', out, |cell, out| {
            if !cell.is_null() {
                let start = out.len();
                cell.write_exact(out)?;
                if Kind::of(cell.data_type()) == Kind::Text {
                    quote_if_needed(out, start);
                }
            }
            Ok(())
        })
    }

    fn finish(&mut self, out: &mut Vec<u8>) {
        self.write_header_once(out);
    }
}

impl Csv {
    fn write_header_once(&mut self, out: &mut Vec<u8>) {
        if std::mem::take(&mut self.header_is_due) {
            write_header(&self.columns, b',', out, quote_if_needed);
        }
    }
}

/// Also quotes the words that loaders take for NULL or for the end of the data when they stand bare.
fn quote_if_needed(out: &mut Vec<u8>, start: usize) {
    let field = &out[start..];
    let has_special = has_any(field, |byte| matches!(byte, b',' | b'"' | b'\n' | b'\r'));
    if has_special || matches!(field, b"" | b"NULL" | b"\\N" | b"\\.") {
        rewrite_tail(out, start, b"\"", |byte, out| match byte {
            b'"' => out.extend_from_slice(b"\"\""),
            _ => out.push(byte),
        });
        out.push(b'"');
    }
}

fn write_header(columns: &[ResultColumn], separator: u8, out: &mut Vec<u8>, escape: impl Fn(&mut Vec<u8>, usize)) {
    for (index, column) in columns.iter().enumerate() {
        out.extend((index > 0).then_some(separator));
        let start = out.len();
        out.extend_from_slice(column.name.as_bytes());
        escape(out, start);
    }
    out.push(b'\n');
}

fn write_lines(
    batch: &RecordBatch,
    columns: &[ResultColumn],
    zone: TimeZone,
    separator: u8,
    out: &mut Vec<u8>,
    write_field: impl Fn(&Cell, &mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    let columns = columns_of(batch, columns, zone)?;
    for row in 0..batch.num_rows() {
        for (index, column) in columns.iter().enumerate() {
            if index > 0 {
                out.push(separator);
            }
            write_field(&column.cell(row), out)?;
        }
        out.push(b'\n');
    }
    Ok(())
}
