//! The integer keys of a join's smaller side, by which a scan of the other side leaves out rows that cannot match.

use std::ops::Bound::Included;
use std::sync::{Arc, OnceLock};

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Int64Type};
use datafusion::arrow::error::ArrowError;
use datafusion::arrow::util::bit_util::{get_bit, set_bit};
use itertools::Itertools;
use rowback_engine::{Constraint, RowFilter};
use rowback_formats::{ColumnId, Value};
use serde::{Deserialize, Serialize};

/// Past this many, the keys are not passed.
const MAX_KEYS: usize = 1 << 20;
/// Up to this many are each looked up.
const MAX_LOOK_UPS: usize = 256;
const MAX_BITS: u64 = 1 << 25;

/// Set when the join has read them all, unless they are of no use.
#[derive(Clone, Default)]
pub(crate) struct PassedKeys(Arc<OnceLock<Arc<KeySet>>>);

pub(crate) struct KeyCollector {
    target: PassedKeys,
    null_matches: bool,
    /// `None` once it has given up.
    keys: Option<Vec<i64>>,
}

/// Each with the position of its column in a scan.
pub(crate) type Keys = [(usize, Arc<KeySet>)];

#[derive(Serialize, Deserialize)]
pub(crate) struct KeySet {
    /// Inclusive, and sorted.
    ranges: Vec<(i64, i64)>,
    least: i64,
    /// A bit for each key, by its distance from the least. Keys that lie far apart may share one.
    #[serde(with = "hex")]
    bits: Vec<u8>,
    is_dense: bool,
}

impl PassedKeys {
    pub(super) fn get(&self) -> Option<Arc<KeySet>> {
        self.0.get().cloned()
    }
}

impl KeyCollector {
    pub(crate) fn new(target: &PassedKeys, null_matches: bool) -> Self {
        Self { target: target.clone(), null_matches, keys: Some(Vec::new()) }
    }

    /// `None` stands for keys that are not known.
    pub(crate) fn add(&mut self, added: Option<ArrayRef>) {
        self.keys = self.keys.take().zip(added).and_then(|(mut keys, added)| {
            let signed = cast(&added, &DataType::Int64).ok()?;
            let allowed_nulls = if self.null_matches { 0 } else { added.null_count() };
            keys.extend(signed.as_primitive::<Int64Type>().iter().flatten().dedup());
            (signed.null_count() <= allowed_nulls && keys.len() <= MAX_KEYS).then_some(keys)
        });
    }

    pub(crate) fn finish(&mut self) {
        if let Some(keys) = self.keys.take() {
            self.target.0.get_or_init(|| Arc::new(KeySet::of(&keys)));
        }
    }
}

impl KeySet {
    fn of(keys: &[i64]) -> Self {
        let (least, greatest) = keys.iter().copied().minmax().into_option().unwrap_or_default();
        let span = greatest.abs_diff(least);
        let room = (span.min(MAX_BITS - 1).min(4096 * keys.len() as u64) + 1).next_power_of_two().max(8);
        let mut set =
            Self { ranges: vec![(least, greatest)], least, bits: vec![0; room as usize / 8], is_dense: false };
        for key in keys {
            let place = set.place(*key);
            set_bit(&mut set.bits, place);
        }
        let count: u64 = set.bits.iter().map(|byte| u64::from(byte.count_ones())).sum();
        if count <= MAX_LOOK_UPS as u64 {
            let distinct = keys.iter().unique().take(MAX_LOOK_UPS + 1).sorted().map(|key| (*key, *key)).collect_vec();
            if distinct.len() <= MAX_LOOK_UPS {
                set.ranges = distinct;
            }
        }
        Self { is_dense: count > MAX_LOOK_UPS as u64 && count > span / 4 * 3, ..set }
    }

    #[inline]
    fn place(&self, key: i64) -> usize {
        key.wrapping_sub(self.least) as usize & (self.bits.len() * 8 - 1)
    }

    pub(super) fn constraint(&self, column: ColumnId, is_unsigned: bool) -> Constraint {
        let value = |key: i64| Included(if is_unsigned { Value::UInt(key.max(0) as u64) } else { Value::Int(key) });
        Constraint { column, ranges: self.ranges.iter().map(|(low, high)| (value(*low), value(*high))).collect() }
    }

    #[cfg(feature = "cluster")]
    pub(crate) fn bytes(&self) -> usize {
        self.bits.len()
    }
}

/// Each set goes before `filter`, unless most rows in its range would pass.
pub(crate) fn filter_by_keys(keys: &Keys, filter: Option<Arc<dyn RowFilter>>) -> Option<Arc<dyn RowFilter>> {
    keys.iter().filter(|(_, keys)| !keys.is_dense).fold(filter, |next, (position, keys)| {
        Some(Arc::new(KeyFilter { keys: keys.clone(), position: [*position], next }))
    })
}

struct KeyFilter {
    keys: Arc<KeySet>,
    position: [usize; 1],
    next: Option<Arc<dyn RowFilter>>,
}

impl RowFilter for KeyFilter {
    fn columns(&self) -> &[usize] {
        &self.position
    }

    fn evaluate(&self, batch: &RecordBatch) -> Result<BooleanArray, ArrowError> {
        let values = cast(batch.column(0), &DataType::Int64)?;
        let (keys, numbers) = (&self.keys, values.as_primitive::<Int64Type>().values());
        let passed = BooleanBuffer::collect_bool(numbers.len(), |row| get_bit(&keys.bits, keys.place(numbers[row])));
        Ok(BooleanArray::new(passed, values.nulls().cloned()))
    }

    fn next(&self) -> Option<&dyn RowFilter> {
        self.next.as_deref()
    }
}
