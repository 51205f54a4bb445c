//! Merging files that are sorted by key, one range of keys at a time, so that memory stays bounded.

use arrow::array::BooleanArray;
use itertools::Itertools;
use rowback_formats::Column;
use serde::{Deserialize, Serialize};

use super::{FieldId, Files, KeyedRows};
use crate::Result;
use crate::key::{Key, KeyRange};
use crate::store::{FileRef, Staging};

/// The most sequences merged at once. With more, a range's share of each would be far below a page.
const FAN_IN: usize = 16;

/// A file of rows in key order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SortedFile {
    pub file: FileRef,
    pub rows: u64,
    /// The size of its rows in memory.
    pub decoded_bytes: u64,
    pub keys: KeyRange,
    /// Keys that cut it into equal parts.
    pub samples: Vec<Key>,
}

impl SortedFile {
    /// About what share of it lies in `range`.
    pub(crate) fn share_in(&self, range: &KeyRange) -> f64 {
        let inside = self.samples.iter().chain([&self.keys.from]).filter(|key| range.contains(&key.0)).count();
        inside as f64 / (self.samples.len() + 1) as f64
    }
}

impl AsRef<Self> for SortedFile {
    fn as_ref(&self) -> &Self {
        self
    }
}

/// Cuts `range` into parts that each hold about `bytes` of `files`.
pub(crate) fn cut_by_size<'a>(
    files: impl Iterator<Item = &'a SortedFile>,
    range: &KeyRange,
    bytes: usize,
) -> Vec<KeyRange> {
    let weighed = |file: &'a SortedFile| {
        let weight = file.decoded_bytes / (file.samples.len() as u64 + 1);
        file.samples.iter().chain([&file.keys.from]).filter(|key| range.contains(&key.0)).map(move |key| (key, weight))
    };
    let mut filled = 0;
    let bounds = files.flat_map(weighed).sorted_unstable().filter_map(|(key, weight)| {
        let is_full = filled >= bytes as u64;
        filled = if is_full { weight } else { filled + weight };
        is_full.then(|| key.clone())
    });
    range.cut(bounds)
}

/// Every field of the rows in `range`, in key order. `None` if there are none.
pub(crate) fn merge_range(
    files: &Files,
    sources: &[FileRef],
    range: &KeyRange,
    columns: &[Column],
) -> Result<Option<KeyedRows>> {
    let parts = files.read_each(&files.open_all(sources)?, |file| {
        let pages = file.pages_with_keys(std::slice::from_ref(range));
        let keys = file.keys(&pages)?;
        let inside = BooleanArray::from_unary(&keys, |key| range.contains(key));
        if inside.true_count() == 0 {
            return Ok(None);
        }
        let fields: Vec<_> = file.fields().filter(|field| *field != FieldId::KEY).collect();
        let arrays = file.read(&fields, &pages)?;
        KeyedRows { keys, fields: fields.into_iter().zip(arrays).collect() }.filter(&inside).map(Some)
    })?;
    let parts = parts.into_iter().flatten().collect_vec();
    (!parts.is_empty()).then(|| KeyedRows::sorted(&parts, columns)).transpose()
}

/// The files that have rows in one range of keys.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Overlap {
    sources: Vec<FileRef>,
    keys: KeyRange,
    /// An estimate.
    pub decoded_bytes: u64,
}

impl Overlap {
    pub(crate) fn merged(&self, files: &Files, columns: &[Column]) -> Result<Option<KeyedRows>> {
        merge_range(files, &self.sources, &self.keys, columns)
    }
}

/// Has `rewrite` make one file of each overlap, until at most `depth` files hold any one key. With a depth of 1, they
/// come out in key order.
pub(crate) fn disjoin<F: AsRef<SortedFile>>(
    sources: Vec<F>,
    depth: usize,
    staging: &Staging,
    file_bytes: usize,
    rewrite: impl Fn(Vec<Overlap>) -> Result<Vec<Option<F>>>,
) -> Result<Vec<F>> {
    let mut sequences = into_sequences(sources);
    while sequences.len() > depth {
        staging.flush()?;
        let mut merged = Vec::new();
        for group in &sequences.into_iter().chunks(FAN_IN) {
            let group: Vec<F> = group.flatten().collect();
            let sorted = || group.iter().map(AsRef::as_ref);
            let overlap = |keys: KeyRange| {
                let inside = sorted().filter(|file| file.keys.overlaps(&keys)).collect_vec();
                let bytes: f64 = inside.iter().map(|file| file.decoded_bytes as f64 * file.share_in(&keys)).sum();
                Overlap { sources: inside.iter().map(|file| file.file).collect(), keys, decoded_bytes: bytes as u64 }
            };
            let overlaps = cut_by_size(sorted(), &KeyRange::default(), file_bytes).into_iter().map(overlap);
            merged.push(rewrite(overlaps.collect())?.into_iter().flatten().collect());
        }
        sequences = merged;
    }
    Ok(sequences.into_iter().flatten().collect())
}

/// Deals files into as few sequences as can be, each in key order with no overlap.
fn into_sequences<F: AsRef<SortedFile>>(mut files: Vec<F>) -> Vec<Vec<F>> {
    files.sort_by(|left, right| left.as_ref().keys.from.cmp(&right.as_ref().keys.from));
    let mut sequences: Vec<Vec<F>> = Vec::new();
    for file in files {
        let fits = |sequence: &&mut Vec<F>| {
            sequence.last().is_none_or(|last| !last.as_ref().keys.overlaps(&file.as_ref().keys))
        };
        match sequences.iter_mut().find(fits) {
            Some(sequence) => sequence.push(file),
            None => sequences.push(vec![file]),
        }
    }
    sequences
}
