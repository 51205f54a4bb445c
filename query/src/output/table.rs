//! The box that the `mysql` client draws.

use std::iter::repeat_n;

use datafusion::arrow::array::RecordBatch;
use rowback_formats::TimeZone;
use unicode_width::UnicodeWidthStr;

use super::cell::Kind;
use super::{Printer, columns_of};
use crate::{Result, ResultColumn};

/// How much is held back to measure the columns. Past it, a later and wider value widens the box from there on.
const HELD_CELLS: usize = 200_000;
const HELD_BYTES: usize = 16 << 20;

pub(super) struct Table {
    columns: Vec<ResultColumn>,
    zone: TimeZone,
    header: bool,
    widths: Vec<usize>,
    /// The widths of what is already drawn.
    drawn_widths: Option<Vec<usize>>,
    /// The text of the cells that are held back, and each one's end and width.
    held_text: Vec<u8>,
    held_cells: Vec<(usize, usize)>,
}

impl Table {
    pub(super) fn new(columns: Vec<ResultColumn>, zone: TimeZone, header: bool) -> Self {
        let widths = columns.iter().map(|column| if header { column.name.width() } else { 0 }).collect();
        Self { columns, zone, header, widths, drawn_widths: None, held_text: Vec::new(), held_cells: Vec::new() }
    }

    fn draw_held(&mut self, out: &mut Vec<u8>) {
        if self.held_cells.is_empty() {
            return;
        }
        if self.drawn_widths.is_none() && self.header {
            self.draw_rule(out);
            for (column, &width) in self.columns.iter().zip(&self.widths) {
                draw_cell(column.name.as_bytes(), 0, width - column.name.width(), out);
            }
            out.extend_from_slice(b"|\n");
        }
        if self.drawn_widths.replace(self.widths.clone()).as_ref() != Some(&self.widths) {
            self.draw_rule(out);
        }
        let mut start = 0;
        for row in self.held_cells.chunks(self.columns.len()) {
            for ((&(end, used), column), width) in row.iter().zip(&self.columns).zip(&self.widths) {
                let is_number = Kind::of(&column.data_type) == Kind::Number;
                let (before, after) = if is_number { (width - used, 0) } else { (0, width - used) };
                draw_cell(&self.held_text[start..end], before, after, out);
                start = end;
            }
            out.extend_from_slice(b"|\n");
        }
        self.held_text.clear();
        self.held_cells.clear();
    }

    fn draw_rule(&self, out: &mut Vec<u8>) {
        for width in &self.widths {
            out.push(b'+');
            out.extend(repeat_n(b'-', width + 2));
        }
        out.extend_from_slice(b"+\n");
    }
}

impl Printer for Table {
    fn print(&mut self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()> {
        let columns = columns_of(batch, &self.columns, self.zone)?;
        for row in 0..batch.num_rows() {
            for (column, width) in columns.iter().zip(&mut self.widths) {
                let start = self.held_text.len();
                column.cell(row).write_readable(&mut self.held_text)?;
                let used = String::from_utf8_lossy(&self.held_text[start..]).width();
                *width = used.max(*width);
                self.held_cells.push((self.held_text.len(), used));
            }
        }
        if self.held_cells.len() > HELD_CELLS || self.held_text.len() > HELD_BYTES {
            self.draw_held(out);
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut Vec<u8>) {
        self.draw_held(out);
        if self.drawn_widths.is_some() {
            self.draw_rule(out);
        }
    }
}

fn draw_cell(text: &[u8], spaces_before: usize, spaces_after: usize, out: &mut Vec<u8>) {
    out.push(b'|');
    out.extend(repeat_n(b' ', 1 + spaces_before));
    out.extend(harmless(text));
    out.extend(repeat_n(b' ', 1 + spaces_after));
}

/// Control characters become spaces, so that a stored value cannot drive the terminal.
pub(super) fn harmless(text: &[u8]) -> impl Iterator<Item = u8> {
    text.iter().map(|&byte| if byte.is_ascii_control() && !b"\t\n".contains(&byte) { b' ' } else { byte })
}
