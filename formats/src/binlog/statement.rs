//! Row events for `BINLOG` statements, by which a server changes rows without firing triggers.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::envelope::{HEADER_BYTES, NewHeader};
use super::kind::{DELETE, FORMAT_DESCRIPTION as FORMAT, INSERT, TABLE_MAP};
use super::mapped::{write_layout, write_names};
use super::{PackedRows, RowsKind};
use crate::{Flavor, TableDef, TableName};

const EVENT_TYPES: u8 = 38;
const TABLE_ID: u64 = 1;

/// What every event of one session says of itself.
#[derive(Clone, Copy, Debug)]
pub struct BinlogStatements {
    pub flavor: Flavor,
    pub server_id: u32,
    pub time_seconds: u32,
}

/// Rows of one table that are changed in one way.
pub struct RowImages<'a> {
    pub name: &'a TableName,
    pub def: &'a TableDef,
    pub kind: RowsKind,
    /// The positions of the columns in each of a row's images: two lists for an update, else one.
    pub positions: &'a [&'a [usize]],
    /// From [`write_image`](super::write_image).
    pub images: &'a [u8],
}

impl BinlogStatements {
    /// The statement that must come before any of [`Self::rows`].
    pub fn format(&self) -> String {
        let mut body = vec![4, 0];
        body.extend(if self.flavor == Flavor::MariaDb { "10.1.0-MariaDB" } else { "5.7.0" }.bytes());
        body.resize(56, 0);
        body.push(HEADER_BYTES as u8);
        body.extend((1..=EVENT_TYPES).map(|event| match event {
            FORMAT => 57 + EVENT_TYPES,
            TABLE_MAP => 8,
            INSERT..=DELETE => 10,
            _ => 0,
        }));
        // No checksums, and the place of its own.
        body.extend([0; 5]);
        self.statement(&[(FORMAT, body)])
    }

    /// Foreign keys are neither checked nor acted on.
    pub fn rows(&self, rows: &RowImages<'_>) -> String {
        let mut map = [&TABLE_ID.to_le_bytes()[..6], &[1, 0]].concat();
        write_names(&mut map, rows.name);
        write_layout(&mut map, &rows.def.columns);
        let (packed, mut body) = (PackedRows::new(rows.kind, rows.def, rows.positions, None), Vec::new());
        packed.write(&mut body, TABLE_ID, rows.def.columns.len());
        body.extend_from_slice(rows.images);
        self.statement(&[(TABLE_MAP, map), (packed.code, body)])
    }

    fn statement(&self, events: &[(u8, Vec<u8>)]) -> String {
        let (time_seconds, server_id, mut bytes) = (self.time_seconds, self.server_id, Vec::new());
        for &(kind, ref body) in events {
            let header = NewHeader { time_seconds, kind, server_id, end: 0, flags: 0 };
            bytes.extend(header.for_length(HEADER_BYTES + body.len()));
            bytes.extend_from_slice(body);
        }
        format!("BINLOG '{}'", STANDARD.encode(bytes))
    }
}
