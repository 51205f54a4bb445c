//! Changes sent as row events, which fire no trigger.

use std::collections::HashMap;

use itertools::Itertools;
use rowback_formats::binlog::{RowImages, RowsKind};

use super::play::Player;
use super::slice::Slice;
use super::{Action, Chunk, Patch};
use crate::Result;

impl Patch {
    /// A server gets only the rows that are pending, and a script all.
    pub(super) fn send_events(&self, slice: &Slice<'_>, chunks: &[Chunk], player: &mut impl Player) -> Result<()> {
        let (layout, shape, alias) = (&slice.table.layout, slice.shape(), slice.alias());
        let (tables, due) = (slice.tables("LEFT JOIN"), format!("{} AND {}", slice.picked(), slice.is_pending()));
        let question = format!("SELECT {alias}.rowback_n, {} FROM {tables} WHERE {due}", slice.is_there());
        let pending =
            player.server().map(|server| server.query(&question)).transpose()?.map(HashMap::<u64, bool>::from_iter);
        for chunk in chunks {
            let (mut bytes, mut events) = (Vec::new(), HashMap::<_, Vec<u8>>::new());
            self.read(&chunk.bytes[2], &mut bytes)?;
            let mut rest = &bytes[..];
            for number in chunk.numbers.clone() {
                let [key, row] = [(); 2].map(|()| take_image(&mut rest));
                let Some(is_there) = pending.as_ref().map_or(Some(false), |it| it.get(&number).copied()) else {
                    continue;
                };
                let (kind, images) = match shape.action {
                    Action::Delete => (RowsKind::Delete, [key, &[]]),
                    Action::Insert if !is_there => (RowsKind::Insert, [&[], row]),
                    _ => (RowsKind::Update, [key, row]),
                };
                events.entry(kind).or_default().extend(images.concat());
            }
            for (kind, images) in events.iter().sorted_by_key(|(kind, _)| **kind == RowsKind::Insert) {
                let both = [layout.identifying(), &shape.columns];
                let positions = match kind {
                    RowsKind::Delete => &both[..1],
                    RowsKind::Insert => &both[1..],
                    RowsKind::Update => &both[..],
                };
                player.run_all([self.events.rows(&RowImages {
                    name: &layout.name,
                    def: &layout.def,
                    kind: *kind,
                    positions,
                    images,
                })])?;
            }
        }
        Ok(())
    }
}

fn take_image<'a>(bytes: &mut &'a [u8]) -> &'a [u8] {
    let length = bytes.split_off(..4).and_then(|length| length.try_into().ok()).map_or(0, u32::from_le_bytes);
    bytes.split_off(..length as usize).unwrap_or_default()
}
