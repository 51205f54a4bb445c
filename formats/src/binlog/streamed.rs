//! The events that a server sends to a replica: those of its files, and some that are in none.

use super::envelope::{CHECKSUM_BYTES, EventHeader, HEADER_BYTES};
use super::rows::RowsFormat;
use super::{BinlogError, MAGIC, kind};

/// What an event of the stream means for a copy of the server's files.
#[derive(Debug, PartialEq, Eq)]
pub enum Streamed {
    /// The events that follow are of this file, of the server with this id.
    File { name: String, server_id: u32 },
    /// It is in no file, or not at this place.
    Aside,
    /// It is the next in its file. A reader gains nothing by it unless it `may_end_transaction`, or a header.
    Next { may_end_transaction: bool },
}

impl Streamed {
    /// `offset` is where the copy of the current file ends.
    pub fn of(event: &[u8], offset: u64) -> Result<Self, BinlogError> {
        let header = event.first_chunk().map(EventHeader).filter(|header| header.length() == event.len());
        let header = header.ok_or_else(|| BinlogError::corrupt(offset, "the server sent part of an event"))?;
        Ok(match header.kind() {
            kind::ROTATE if header.is_artificial() => {
                Self::File { name: file_name(event), server_id: header.server_id() }
            }
            kind::HEARTBEAT | kind::HEARTBEAT_V2 => Self::Aside,
            _ if header.is_artificial() => Self::Aside,
            // A stream that starts in the middle of a file is sent these first.
            kind::FORMAT_DESCRIPTION if offset > MAGIC.len() as u64 => Self::Aside,
            kind::START_ENCRYPTION if u64::from(header.logged_end()) != offset + event.len() as u64 => Self::Aside,
            _ if !header.may_end_at(offset + event.len() as u64) => {
                let end = header.logged_end();
                return Err(BinlogError::corrupt(offset, format!("the server went on with one that ends at {end}")));
            }
            kind => Self::Next { may_end_transaction: may_end_transaction(kind) },
        })
    }
}

fn may_end_transaction(kind: u8) -> bool {
    use kind::*;
    let is_prelude = matches!(kind, FORMAT_DESCRIPTION | START_ENCRYPTION | TABLE_MAP | ROWS_QUERY | ANNOTATE_ROWS);
    !(RowsFormat::of(kind).is_some() || is_prelude || starts_group(kind))
}

/// Whether such an event has a checksum depends on the file before, which the stream need not have shown.
fn file_name(event: &[u8]) -> String {
    let (checked, checksum) = event.split_at(event.len() - CHECKSUM_BYTES);
    let event = if checksum == crc32fast::hash(checked).to_le_bytes() { checked } else { event };
    let path = String::from_utf8_lossy(event.get(HEADER_BYTES + size_of::<u64>()..).unwrap_or_default());
    path.rsplit(['/', '\\']).next().unwrap_or_default().to_owned()
}
