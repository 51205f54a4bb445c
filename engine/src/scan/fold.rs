//! Applying runs to a tile, on keys and stamps alone.

use std::ops::{Range, RangeInclusive};

use arrow::array::{Array, BinaryArray};
use rowback_formats::binlog::Operation;

use crate::files::Spans;
use crate::key::{RowAddress, sort_order};
use crate::{Ordinal, Stamp};

/// The rows that a unit takes from one file: a tile's versions, or a run's changes seen as the versions they open.
pub(super) struct Layer {
    pub keys: BinaryArray,
    pub spans: Spans,
    /// An [`Operation`] for each row of a run, and empty for a tile.
    pub operations: Vec<u8>,
}

impl Default for Layer {
    fn default() -> Self {
        Self { keys: BinaryArray::new_null(0), spans: Spans::from_arrays(&[]), operations: Vec::new() }
    }
}

/// Closes each version that a change ends. A delete opens none, so it is moved past every horizon.
///
/// With unique keys a change closes whatever holds its key, and a missing row is no error: that is what replaying a
/// snapshot's window needs. Equal rows of a table without a key are closed one at a time.
///
/// Says whether any change in `audited` found its row missing, or its key taken. A statement may delete a row twice: where a server logs cascades, it
/// logs a multi-table DELETE's own attempt as well.
pub(super) fn fold(layers: &mut [Layer], first_run: usize, unique_keys: bool, audited: &RangeInclusive<Stamp>) -> bool {
    let keys: Vec<_> = layers.iter().map(|layer| layer.keys.clone()).collect();
    let mut changes = sort_order(&keys[first_run..].iter().collect::<Vec<_>>());
    changes.iter_mut().for_each(|(layer, _)| *layer += first_run);
    let key = |(layer, row): RowAddress| keys[layer].value(row);
    let tile_rows = if first_run > 0 { keys[0].len() } else { 0 };
    let (mut tile_row, mut open, mut is_mismatched) = (0, Vec::new(), false);
    for group in changes.chunk_by_mut(|left, right| key(*left) == key(*right)) {
        open.clear();
        tile_row = skip_while(tile_row..tile_rows, |row| key((0, row)) < key(group[0]));
        while tile_row < tile_rows && key((0, tile_row)) == key(group[0]) {
            open.extend((layers[0].spans.to[tile_row] == Stamp::OPEN.0).then_some((0, tile_row)));
            tile_row += 1;
        }
        let moment =
            |layer: &Layer, row: usize| (layer.spans.from[row], layer.spans.from_ordinal[row], layer.operations[row]);
        group.sort_by_key(|(layer, row)| moment(&layers[*layer], *row));
        let mut last_delete = None;
        for &(layer, row) in &*group {
            let (stamp, ordinal, operation) = moment(&layers[layer], row);
            let is_insert = operation == Operation::Insert as u8;
            let closed = if unique_keys || !is_insert { open.pop() } else { None };
            let delete = (operation == Operation::Delete as u8).then_some((stamp, Ordinal(ordinal).statement()));
            let is_repeat = std::mem::replace(&mut last_delete, delete) == delete && delete.is_some();
            is_mismatched |= closed.is_some() == is_insert && !is_repeat && audited.contains(&Stamp(stamp));
            if let Some((closed_layer, closed_row)) = closed {
                let spans = &mut layers[closed_layer].spans;
                spans.to[closed_row] = stamp;
                spans.to_ordinal.get_mut(closed_row).into_iter().for_each(|to_ordinal| *to_ordinal = ordinal);
            }
            if operation == Operation::Delete as u8 {
                layers[layer].spans.from[row] = Stamp::OPEN.0;
            } else {
                open.push((layer, row));
            }
        }
    }
    is_mismatched
}

/// The first of the rows that is not `is_before`. It takes doubling steps, so a near one is found in few.
pub(super) fn skip_while(rows: Range<usize>, is_before: impl Fn(usize) -> bool) -> usize {
    let (mut low, mut step) = (rows.start, 1);
    while low + step <= rows.end && is_before(low + step - 1) {
        (low, step) = (low + step, step * 2);
    }
    let mut high = rows.end.min(low + step - 1);
    while low < high {
        let middle = low.midpoint(high);
        (low, high) = if is_before(middle) { (middle + 1, high) } else { (low, middle) };
    }
    low
}
