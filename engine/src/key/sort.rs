//! Sorting rows by key.

use arrow::array::{Array, BinaryArray};

/// A row of one of several arrays, as Arrow's `interleave` takes it.
pub(crate) type RowAddress = (usize, usize);

/// The rows of all `parts` in key order. Rows with equal keys keep their order, and sorted parts are merged.
pub(crate) fn sort_order(parts: &[&BinaryArray]) -> Vec<RowAddress> {
    let longest = parts.iter().flat_map(|keys| keys.offsets().lengths()).max().unwrap_or(0);
    if longest <= 8 {
        sort_by_prefix(parts, longest, u64::from_be_bytes)
    } else {
        sort_by_prefix(parts, longest, u128::from_be_bytes)
    }
}

/// Most keys differ in their first bytes, which compare as one integer that lies beside the address.
fn sort_by_prefix<const BYTES: usize, Prefix: Ord + Copy>(
    parts: &[&BinaryArray],
    longest: usize,
    as_integer: impl Fn([u8; BYTES]) -> Prefix,
) -> Vec<RowAddress> {
    let prefix = |key: &[u8]| {
        as_integer(key.first_chunk().copied().unwrap_or_else(|| {
            let mut padded = [0; BYTES];
            padded[..key.len()].copy_from_slice(key);
            padded
        }))
    };
    let mut entries = Vec::with_capacity(parts.iter().map(|keys| keys.len()).sum());
    for (part, keys) in parts.iter().enumerate() {
        entries.extend((0..keys.len()).map(|row| (prefix(keys.value(row)), part as u32, row as u32)));
    }
    entries.sort_by_key(|(prefix, ..)| *prefix);
    if longest > BYTES {
        for tied in entries.chunk_by_mut(|left, right| left.0 == right.0) {
            tied.sort_by_key(|(_, part, row)| parts[*part as usize].value(*row as usize));
        }
    }
    entries.into_iter().map(|(_, part, row)| (part as usize, row as usize)).collect()
}
