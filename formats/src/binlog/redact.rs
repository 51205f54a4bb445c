//! Blanking the events that can hold passwords, so that the file keeps its offsets and its checksums still pass.
//!
//! An account statement, and any change to a table of the `mysql` schema, becomes a bare `GRANT`: it still tells a
//! reader that the server's own tables changed.

use std::io::{Read, Seek};
use std::ops::Range;

use super::cursor::Cursor;
use super::envelope::{FLAGS_AT, HEADER_BYTES, KIND_AT, flag};
use super::frames::Frame;
use super::inflate::Payload;
use super::query::Query;
use super::rows::RowsFormat;
use super::{BinlogError, FileHeader, header, kind};
use crate::TableName;
use crate::ddl::{self, Statement};

const OWN_SCHEMA: &str = "mysql";
/// A query event with no thread, no settings and no database.
const BARE_GRANT: &[u8] = b"\0\0\0\0\0\0\0\0\0\0\0\0\0\0GRANT";

/// An event to put in the place of one of the same length.
pub struct Patch {
    pub offset: u64,
    pub bytes: Vec<u8>,
}

/// What an event is to be replaced by.
#[derive(Clone, Copy, PartialEq)]
enum Blank {
    Grant,
    Nothing,
    /// For one that may also have changed other tables.
    Incident,
}

/// The patches for the events that start within `offsets`, in the order of the file.
pub fn redactions(input: impl Read + Seek, offsets: Range<u64>) -> Result<Vec<Patch>, BinlogError> {
    let (header, mut frames) = header::open(input)?;
    frames.seek(offsets.start.max(header.end))?;
    let has_checksums = frames.has_checksums;
    let (mut patches, mut payload) = (Vec::new(), Payload::new()?);
    // The text and the variables of a statement come before it shows what it changes.
    let (mut preludes, mut own_table_ids) = (Vec::new(), Vec::new());
    while frames.offset() < offsets.end {
        let Some(frame) = frames.next()? else { break };
        let place = Place::of(&frame);
        let blank = match frame.header.kind() {
            kind::ROWS_QUERY | kind::ANNOTATE_ROWS | kind::USER_VAR => {
                preludes.push(place);
                continue;
            }
            kind::TABLE_MAP if !maps_own_table(&frame) => {
                own_table_ids.retain(|id| Some(*id) != table_id(&frame));
                continue;
            }
            kind::TABLE_MAP => {
                own_table_ids.extend(table_id(&frame).filter(|id| !own_table_ids.contains(id)));
                Some(Blank::Grant)
            }
            kind::QUERY | kind::COMPRESSED_QUERY => blank_for_query(&frame, &header)?,
            kind::TRANSACTION_PAYLOAD => blank_for_payload(&frame, &mut payload, &header)?,
            other if RowsFormat::of(other).is_some() => {
                table_id(&frame).is_some_and(|id| own_table_ids.contains(&id)).then_some(Blank::Nothing)
            }
            _ => continue,
        };
        if let Some(blank) = blank {
            patches.extend(preludes.iter().map(|prelude| prelude.patch(Blank::Nothing, has_checksums)));
            patches.push(place.patch(blank, has_checksums));
        }
        preludes.clear();
    }
    Ok(patches)
}

/// An ignorable event to put in the place of this one.
pub(super) fn blanked(frame: &Frame<'_>, has_checksum: bool) -> Patch {
    Place::of(frame).patch(Blank::Nothing, has_checksum)
}

struct Place {
    offset: u64,
    header: [u8; HEADER_BYTES],
    body_bytes: usize,
}

impl Place {
    fn of(frame: &Frame<'_>) -> Self {
        Self { offset: frame.offset, header: *frame.header.0, body_bytes: frame.body.len() }
    }

    fn patch(&self, blank: Blank, has_checksums: bool) -> Patch {
        let (kind, start, filler) = match blank {
            Blank::Grant if self.body_bytes >= BARE_GRANT.len() => (kind::QUERY, BARE_GRANT, b' '),
            Blank::Nothing => (kind::IGNORABLE, &[][..], 0),
            Blank::Grant | Blank::Incident => (kind::INCIDENT, &[1][..], 0),
        };
        let mut bytes = [&self.header, start].concat();
        bytes.resize(HEADER_BYTES + self.body_bytes, filler);
        bytes[KIND_AT] = kind;
        bytes[FLAGS_AT] |= if blank == Blank::Nothing { flag::IGNORABLE } else { 0 };
        if has_checksums {
            bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        }
        Patch { offset: self.offset, bytes }
    }
}

fn table_id(frame: &Frame<'_>) -> Option<u64> {
    Cursor(frame.body).uint(6)
}

fn maps_own_table(frame: &Frame<'_>) -> bool {
    frame.body.get(8..).and_then(|rest| Cursor(rest).prefixed(1)) == Some(OWN_SCHEMA.as_bytes())
}

fn blank_for_query(frame: &Frame<'_>, header: &FileHeader) -> Result<Option<Blank>, BinlogError> {
    let Some(query) = Query::read(frame).filter(|query| query.control().is_none()) else { return Ok(None) };
    let Some(context) = query.context(header.flavor, header.server_version, false)? else { return Ok(None) };
    let is_own = |table: &TableName| table.database == OWN_SCHEMA;
    Ok(match ddl::parse(&query.sql, &context) {
        Statement::Account => Some(Blank::Grant),
        Statement::Write { tables, may_call_routine, .. } if tables.iter().any(is_own) => {
            Some(if may_call_routine || !tables.iter().all(is_own) { Blank::Incident } else { Blank::Grant })
        }
        _ => None,
    })
}

fn blank_for_payload(
    wrapper: &Frame<'_>,
    payload: &mut Payload,
    header: &FileHeader,
) -> Result<Option<Blank>, BinlogError> {
    payload.open(wrapper)?;
    let (mut has_own, mut has_other) = (false, false);
    while !payload.is_exhausted() {
        let frame = payload.next()?;
        match frame.header.kind() {
            kind::TABLE_MAP if maps_own_table(&frame) => has_own = true,
            kind::TABLE_MAP => has_other = true,
            kind::QUERY if Query::read(&frame).is_some_and(|query| query.control().is_none()) => {
                let blank = blank_for_query(&frame, header)?;
                (has_own, has_other) = (has_own || blank.is_some(), has_other || blank != Some(Blank::Grant));
            }
            _ => {}
        }
    }
    Ok(has_own.then_some(if has_other { Blank::Incident } else { Blank::Grant }))
}
