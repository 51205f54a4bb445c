//! The model's changes as row events.

use rowback_tests::Binlog;

use crate::model::{Cell, Change, Column, DATABASE, Row, Table};

const ROWS_PER_EVENT: usize = 7;
const LONG: u8 = 3;
const VARCHAR: u8 = 15;

/// The changes of one statement, which may be of several kinds.
pub(crate) fn write_statement(log: &mut Binlog, name: &str, Table { id, columns, .. }: &Table, changes: &[Change]) {
    let types: Vec<u8> = columns.iter().map(|column| if column.is_text { VARCHAR } else { LONG }).collect();
    let lengths = (Column::TEXT_CHARS * 4).to_le_bytes().repeat(columns.iter().filter(|column| column.is_text).count());
    let nullable = Binlog::bitmap(columns.iter().map(|column| !column.is_key));
    log.table_map(*id, (DATABASE, name), [&types, &lengths, &nullable]);
    let runs = changes.chunk_by(|left, right| event_kind(left) == event_kind(right));
    let mut events = runs.flat_map(|run| run.chunks(ROWS_PER_EVENT)).peekable();
    while let Some(changes) = events.next() {
        let rows = changes.iter().flat_map(|change| change.old.iter().chain(&change.new));
        let images: Vec<u8> = rows.flat_map(|row| image(columns, row)).collect();
        log.rows(event_kind(&changes[0]), (*id, columns.len()), &images, events.peek().is_none());
    }
}

fn event_kind(change: &Change) -> u8 {
    match (&change.old, &change.new) {
        (None, _) => Binlog::INSERT,
        (_, None) => Binlog::DELETE,
        _ => Binlog::UPDATE,
    }
}

fn image(columns: &[Column], row: &Row) -> Vec<u8> {
    let cells = || columns.iter().map(|column| &row[&column.id]);
    let mut image = Binlog::bitmap(cells().map(|cell| *cell == Cell::Null));
    for cell in cells() {
        match cell {
            Cell::Null => {}
            Cell::Int(number) => image.extend(number.to_le_bytes()),
            Cell::Text(text) => image.extend([&(text.len() as u16).to_le_bytes(), text.as_bytes()].concat()),
        }
    }
    image
}
