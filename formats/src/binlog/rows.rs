//! Rows events, with their rows still packed.

use std::sync::Arc;

use bytes::Bytes;

use super::cursor::{Bitmap, Cursor};
use super::frames::Frame;
use super::inflate::inflate_mariadb;
use super::table_map::TableMaps;
use super::{BinlogError, TableMap, kind};

pub(super) const ENDS_STATEMENT: u16 = 0x1;
pub(super) const NO_FOREIGN_KEY_CHECKS: u16 = 0x2;
const CASCADES_ARE_LOGGED: u16 = 0x10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RowsKind {
    Insert,
    Update,
    Delete,
}

/// Rows of one table that one statement changed. It shares the block that it was read in, so it is cheap to clone
/// and to send, and keeps that block alive.
#[derive(Clone, Debug)]
pub struct RowsEvent {
    pub table: Arc<TableMap>,
    /// The statement's other tables with the same column types. A MERGE table's members are among them.
    pub twins: Vec<Arc<TableMap>>,
    pub kind: RowsKind,
    pub(super) offset: u64,
    /// Whether new rows may hold edits in place of JSON documents.
    pub(super) may_patch_json: bool,
    pub(super) flags: u16,
    /// A bitmap of the columns present for each image of a row, then the rows.
    pub(super) data: Bytes,
}

impl RowsKind {
    pub(super) fn code(self) -> u8 {
        match self {
            Self::Insert => kind::INSERT,
            Self::Update => kind::UPDATE,
            Self::Delete => kind::DELETE,
        }
    }
}

/// What an event's type code says of its rows.
#[derive(Clone, Copy)]
pub(super) struct RowsFormat {
    kind: RowsKind,
    has_extra_header: bool,
    is_compressed: bool,
}

impl RowsFormat {
    #[inline]
    pub(super) fn of(code: u8) -> Option<Self> {
        use kind::*;
        let kind = match code {
            INSERT | INSERT_V1 | COMPRESSED_INSERT | COMPRESSED_INSERT_V1 => RowsKind::Insert,
            UPDATE | UPDATE_V1 | COMPRESSED_UPDATE | COMPRESSED_UPDATE_V1 | PARTIAL_JSON_UPDATE => RowsKind::Update,
            DELETE | DELETE_V1 | COMPRESSED_DELETE | COMPRESSED_DELETE_V1 => RowsKind::Delete,
            _ => return None,
        };
        let has_extra_header = !matches!(code, INSERT_V1..=DELETE_V1 | COMPRESSED_INSERT_V1..=COMPRESSED_DELETE_V1);
        Some(Self { kind, has_extra_header, is_compressed: code >= COMPRESSED_INSERT_V1 })
    }

    fn bitmaps_bytes(self, column_count: usize) -> usize {
        column_count.div_ceil(8) * if self.kind == RowsKind::Update { 2 } else { 1 }
    }
}

pub(super) enum ReadRows {
    Rows(RowsEvent),
    /// Some servers end a statement with such an event.
    Empty,
    /// Nothing that was read says which table they are of.
    Unmapped,
}

impl RowsEvent {
    /// Also says whether the statement ends.
    #[inline]
    pub(super) fn read(
        frame: &Frame<'_>,
        format: RowsFormat,
        tables: &TableMaps,
    ) -> Result<(ReadRows, bool), BinlogError> {
        let offset = frame.offset;
        let malformed = || BinlogError::malformed(offset, "rows event");
        let mut cursor = Cursor(frame.body);
        let (table_id, flags, column_count) = read_rows_header(&mut cursor, format).ok_or_else(malformed)?;
        let (bitmaps, rows) = cursor.0.split_at_checked(format.bitmaps_bytes(column_count)).ok_or_else(malformed)?;
        let ends_statement = flags & ENDS_STATEMENT != 0;
        // MySQL 9.6 leaves out the map of a table that a statement both reads and cascades to.
        let may_lack_map = flags & CASCADES_ARE_LOGGED != 0;
        let table = match tables.get(table_id).or_else(|| tables.recall(table_id).filter(|_| may_lack_map)) {
            Some(table) if table.column_count == column_count => Arc::clone(table),
            Some(_) => return Err(BinlogError::corrupt(offset, "it has other columns than its table map")),
            None if rows.is_empty() => return Ok((ReadRows::Empty, ends_statement)),
            None if may_lack_map => return Ok((ReadRows::Unmapped, ends_statement)),
            None => return Err(BinlogError::corrupt(offset, "no table map comes before it")),
        };
        let data = if format.is_compressed {
            let mut data = bitmaps.to_vec();
            inflate_mariadb(rows, &mut data).ok_or_else(malformed)?;
            data.into()
        } else {
            frame.share(cursor.0)
        };
        let may_patch_json = frame.header.kind() == kind::PARTIAL_JSON_UPDATE;
        let twins = tables.twins_of(&table);
        Ok((
            ReadRows::Rows(Self { table, twins, kind: format.kind, offset, may_patch_json, flags, data }),
            ends_statement,
        ))
    }

    pub fn ends_statement(&self) -> bool {
        self.flags & ENDS_STATEMENT != 0
    }

    /// Whether the server acted on foreign keys that refer to these rows without logging what that changed.
    pub fn may_cascade_unlogged(&self) -> bool {
        self.flags & (NO_FOREIGN_KEY_CHECKS | CASCADES_ARE_LOGGED) == 0
    }

    /// False under `binlog_row_image=MINIMAL` or `NOBLOB`, unless those had nothing to leave out.
    pub fn has_every_column(&self) -> bool {
        let ((first, last, _), count) = (self.parts(), self.table.column_count);
        first.count(count) == count && last.count(count) == count
    }

    /// True under `binlog_row_metadata=FULL`.
    pub fn has_column_names(&self) -> bool {
        self.table.columns.iter().flatten().any(|column| column.name.is_some())
    }

    /// The size of the packed rows, inflated.
    pub fn size_bytes(&self) -> usize {
        self.data.len()
    }

    /// Which columns a row's first image holds, which its last, and the rows. Only an update has two images.
    #[inline]
    pub(super) fn parts(&self) -> (Bitmap<'_>, Bitmap<'_>, &[u8]) {
        let (first, rest) = self.data.split_at(self.table.column_count.div_ceil(8));
        let (last, rows) = if self.kind == RowsKind::Update { rest.split_at(first.len()) } else { (first, rest) };
        (Bitmap(first), Bitmap(last), rows)
    }
}

/// The table's id, the flags and the number of columns.
#[inline]
fn read_rows_header(cursor: &mut Cursor<'_>, format: RowsFormat) -> Option<(u64, u16, usize)> {
    let (table_id, flags) = (cursor.uint(6)?, cursor.u16()?);
    if format.has_extra_header {
        let length = cursor.u16()?.checked_sub(2)?;
        cursor.take(length.into())?;
    }
    Some((table_id, flags, u16::try_from(cursor.packed()?).ok()?.into()))
}
