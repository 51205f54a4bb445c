//! Cutting the versions of a range of keys into tiles: first by time, then by key.
//!
//! A time split copies the rows that are alive at it, so it is made only where it halves what some point would read.
//! Between two splits at least as many versions come or go as are copied, which bounds the copies.

use arrow::array::UInt32Array;
use itertools::Itertools;
use rowback_formats::Column;
use serde::{Deserialize, Serialize};

use crate::catalog::Tile;
use crate::files::{KeyedRows, Spans};
use crate::key::{Key, KeyRange};
use crate::store::{ObjectKind, Staging};
use crate::{Ordinal, Result, Stamp};

/// A tile is split by time once it holds this many times what was alive at some stamp that it answers for.
const WASTE_RATIO: usize = 2;
/// Below this share of the full size, a tile is cheap to read whatever it holds.
const FLOOR_RATIO: usize = 8;

/// How large a tile may be.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Limits {
    pub bytes: usize,
    pub rows: Option<usize>,
}

/// Writes versions, sorted by key, as the tiles that answer for `keys` from a stamp on.
pub(super) fn write_tiles(
    rows: &KeyedRows,
    spans: &Spans,
    (keys, from): (KeyRange, Stamp),
    limits: &Limits,
    columns: &[Column],
    staging: &Staging,
) -> Result<Vec<Tile>> {
    let row_bytes = rows.decoded_bytes() / rows.len().max(1) + 1;
    let max_rows = limits.rows.unwrap_or(limits.bytes / row_bytes).max(1);
    let cuts = time_cuts(spans, from.0, max_rows.div_ceil(FLOOR_RATIO));
    let bounds = [from.0].into_iter().chain(cuts.iter().copied()).chain([Stamp::OPEN.0]);
    let mut tiles = Vec::new();
    for (members, (from, until)) in members_by_time(spans, &cuts).into_iter().zip(bounds.tuple_windows()) {
        let parts = key_parts(rows, &members, max_rows);
        let ranges = keys.cut(parts.iter().skip(1).map(|part| Key(rows.keys.value(part[0] as usize).to_vec())));
        for (part, keys) in parts.into_iter().zip(ranges) {
            let spans = sealed_at(spans, part, until);
            let last_opened = Stamp(spans.from.iter().copied().max().unwrap_or_default());
            let first_closed = Stamp(spans.to.iter().copied().min().unwrap_or_default());
            let mut taken = rows.take(&UInt32Array::from(part.to_vec()))?;
            taken.set_spans(spans);
            let file = taken.write(ObjectKind::Tile, columns, staging)?;
            tiles.push(Tile {
                file: file.file,
                rows: file.rows,
                keys,
                from: Stamp(from),
                until: Stamp(until),
                last_opened,
                first_closed,
            });
        }
    }
    Ok(tiles)
}

/// The stamps after `from` at which one tile is sealed and the next begins.
fn time_cuts(spans: &Spans, from: u64, floor_rows: usize) -> Vec<u64> {
    let openings = spans.from.iter().filter(|stamp| **stamp > from).map(|stamp| (*stamp, true));
    let closings = spans.to.iter().filter(|stamp| **stamp != Stamp::OPEN.0).map(|stamp| (*stamp, false));
    let events = openings.chain(closings).sorted_unstable().collect_vec();
    let mut alive = spans.from.iter().filter(|stamp| **stamp <= from).count();
    let (mut held, mut fewest_alive, mut cuts) = (alive, alive, Vec::new());
    for commit in events.chunk_by(|left, right| left.0 == right.0) {
        let opened = commit.iter().filter(|(_, opens)| *opens).count();
        alive = alive + opened - (commit.len() - opened);
        (held, fewest_alive) = (held + opened, fewest_alive.min(alive));
        if held > floor_rows.max(WASTE_RATIO * fewest_alive) && commit[0].0 > from {
            cuts.push(commit[0].0);
            (held, fewest_alive) = (alive, alive);
        }
    }
    cuts
}

/// For each interval between `cuts`, the versions that its tile holds: those alive in it, and those that close by
/// its end.
fn members_by_time(spans: &Spans, cuts: &[u64]) -> Vec<Vec<u32>> {
    let mut members = vec![Vec::new(); cuts.len() + 1];
    for (row, (from, to)) in spans.from.iter().zip(&spans.to).enumerate() {
        let closing = cuts.partition_point(|cut| cut < to);
        let opening = cuts.partition_point(|cut| cut <= from).min(closing);
        members[opening..=closing].iter_mut().for_each(|tile| tile.push(row as u32));
    }
    members
}

/// Parts of about equal size and at most `max_rows`, but never cut within one key.
fn key_parts<'a>(rows: &KeyedRows, mut members: &'a [u32], max_rows: usize) -> Vec<&'a [u32]> {
    let part_rows = members.len().div_ceil(members.len().div_ceil(max_rows).max(1));
    let key = |row: &u32| rows.keys.value(*row as usize);
    let mut parts = Vec::new();
    while let Some(last) = members[..part_rows.min(members.len())].last() {
        let (part, rest) = members.split_at(members.partition_point(|row| key(row) <= key(last)));
        parts.push(part);
        members = rest;
    }
    parts
}

/// The spans of `rows` in a tile that knows nothing after `until`.
fn sealed_at(spans: &Spans, rows: &[u32], until: u64) -> Spans {
    let pick = |values: &[u64]| rows.iter().map(|row| values[*row as usize]).collect_vec();
    let mut sealed = Spans {
        from: pick(&spans.from),
        from_ordinal: pick(&spans.from_ordinal),
        to: pick(&spans.to),
        to_ordinal: pick(&spans.to_ordinal),
    };
    for (to, ordinal) in sealed.to.iter_mut().zip(&mut sealed.to_ordinal).filter(|(to, _)| **to > until) {
        (*to, *ordinal) = (Stamp::OPEN.0, Ordinal::BASE.0);
    }
    sealed
}

#[cfg(test)]
mod tests {
    use super::*;

    const OPEN: u64 = Stamp::OPEN.0;

    fn spans(versions: impl IntoIterator<Item = (u64, u64)>) -> Spans {
        let (from, to) = versions.into_iter().unzip();
        Spans { from, to, ..Spans::default() }
    }

    #[test]
    fn a_hot_row_is_cut_into_tiles_at_the_floor() {
        let versions = spans((0..1000).map(|stamp| (stamp, if stamp == 999 { OPEN } else { stamp + 1 })));
        let tiles = members_by_time(&versions, &time_cuts(&versions, 0, 100));
        assert_eq!(tiles.iter().map(Vec::len).collect_vec(), [100; 10]);
    }

    #[test]
    fn a_table_that_only_grows_is_copied_less_than_twice_over() {
        let versions = spans((1..=100_000).map(|stamp| (stamp, OPEN)));
        let tiles = members_by_time(&versions, &time_cuts(&versions, 0, 100));
        assert!(tiles.len() > 5);
        assert!(tiles.iter().map(Vec::len).sum::<usize>() < 3 * 100_000);
    }

    #[test]
    fn after_a_mass_delete_the_current_tile_holds_only_the_survivors() {
        let versions = spans((0..1000).map(|row| (0, if row < 990 { 7 } else { OPEN })));
        assert_eq!(time_cuts(&versions, 0, 100), [7]);
        assert_eq!(members_by_time(&versions, &[7]).iter().map(Vec::len).collect_vec(), [1000, 10]);
    }
}
