//! The part of resolving that needs no earlier rows, and so is done on the workers.

use rowback_formats::Value;
use rowback_formats::binlog::{Logged, PartialRow, RowsEvent, RowsSummary, decode_partial};

use super::lookups::RowId;
use super::mirror::row_id;
use crate::Result;
use crate::catalog::EraId;
use crate::ingest::pipeline::Target;
use crate::key::KeyEncoder;

/// Decoded values take many times the room of their events, so a chunk has no more than this many decoded ahead.
const VALUES_PER_CHUNK: usize = 1 << 18;

/// One event, decoded for one era.
pub(in crate::ingest) struct Ahead {
    pub era: EraId,
    pub rows: Vec<PartialRow>,
    /// That of its first row, if the event tells it.
    pub first_id: Option<RowId>,
}

#[derive(Default)]
pub(in crate::ingest) struct AheadDecoder {
    values: usize,
    key: Vec<u8>,
}

impl AheadDecoder {
    /// `None` for an event that is left to the resolver, as one with a fault is.
    pub(in crate::ingest) fn decode(
        &mut self,
        (target, encoder): (&Target, &KeyEncoder),
        event: &RowsEvent,
    ) -> Result<Option<(Ahead, RowsSummary)>> {
        if self.values >= VALUES_PER_CHUNK {
            return Ok(None);
        }
        let Ok((rows, summary)) = decode_partial(&target.def, &target.plan, event) else { return Ok(None) };
        self.values += rows.iter().map(|row| row.before.len() + row.after.len()).sum::<usize>();
        let image = rows.first().map(|row| if row.before.is_empty() { &row.after } else { &row.before });
        let first_id = image.map(|image| id_of_image(encoder, image, &mut self.key)).transpose()?.flatten();
        Ok(Some((Ahead { era: target.era, rows, first_id }, summary)))
    }
}

/// `None` if the image lacks a part of the key.
pub(in crate::ingest) fn id_of_image(
    encoder: &KeyEncoder,
    image: &[Logged],
    key: &mut Vec<u8>,
) -> Result<Option<RowId>> {
    let value = |position: usize| if let Logged::Value(value) = &image[position] { Some(value) } else { None };
    if encoder.positions().any(|position| value(position).is_none()) {
        return Ok(None);
    }
    encoder.encode(|position| value(position).map_or(Value::Null, Value::borrowed), key)?;
    Ok(Some(row_id(key)))
}
