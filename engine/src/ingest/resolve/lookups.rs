//! The resolver's look-ups for one table: in memory while they fit, and in a temporary RocksDB beyond that.

use std::borrow::Cow;
use std::collections::HashMap;

use foldhash::fast::RandomState;
use rocksdb::{BlockBasedOptions, DB, IteratorMode, LogLevel, Options, PrefixRange, ReadOptions, WriteOptions};
use tempfile::TempDir;

use crate::Result;
use crate::error::Doing;

/// About what a map and the allocator add to each entry.
const ENTRY_BYTES: usize = 64;
const ROW: u8 = 0;
const REFERENCE: u8 = 1;

/// A hash of one foreign key's values in one row.
pub(super) type Reference = u128;

/// Rows by key, and the keys of the rows that have held each reference. Those may have gone or changed since.
pub(super) enum Lookups {
    Memory(InMemory),
    Disk(OnDisk),
}

#[derive(Default)]
pub(super) struct InMemory {
    rows: HashMap<Box<[u8]>, Box<[u8]>, RandomState>,
    references: HashMap<Reference, Vec<Box<[u8]>>, RandomState>,
    bytes: usize,
}

pub(super) struct OnDisk {
    db: DB,
    unlogged: WriteOptions,
    /// Goes after the database has closed.
    _folder: TempDir,
}

impl Lookups {
    pub(super) fn new() -> Self {
        Self::Memory(InMemory::default())
    }

    pub(super) fn memory_bytes(&self) -> usize {
        if let Self::Memory(memory) = self { memory.bytes } else { 0 }
    }

    pub(super) fn row(&self, key: &[u8]) -> Result<Option<Cow<'_, [u8]>>> {
        Ok(match self {
            Self::Memory(memory) => memory.rows.get(key).map(|row| Cow::Borrowed(&row[..])),
            Self::Disk(disk) => disk.db.get([&[ROW], key].concat())?.map(Cow::Owned),
        })
    }

    pub(super) fn put_row(&mut self, key: &[u8], row: &[u8]) -> Result<()> {
        match self {
            Self::Memory(memory) => {
                memory.bytes += row.len();
                if let Some(earlier) = memory.rows.get_mut(key) {
                    memory.bytes -= std::mem::replace(earlier, row.into()).len();
                } else {
                    memory.bytes += key.len() + ENTRY_BYTES;
                    memory.rows.insert(key.into(), row.into());
                }
            }
            Self::Disk(disk) => disk.db.put_opt([&[ROW], key].concat(), row, &disk.unlogged)?,
        }
        Ok(())
    }

    pub(super) fn remove_row(&mut self, key: &[u8]) -> Result<()> {
        match self {
            Self::Memory(memory) => {
                memory.bytes -= memory.rows.remove(key).map_or(0, |row| key.len() + row.len() + ENTRY_BYTES);
            }
            Self::Disk(disk) => disk.db.delete_opt([&[ROW], key].concat(), &disk.unlogged)?,
        }
        Ok(())
    }

    pub(super) fn add_reference(&mut self, reference: Reference, key: &[u8]) -> Result<()> {
        match self {
            Self::Memory(memory) => {
                memory.bytes += key.len() + ENTRY_BYTES;
                memory.references.entry(reference).or_default().push(key.into());
            }
            Self::Disk(disk) => disk.db.put_opt([&prefix(reference), key].concat(), [], &disk.unlogged)?,
        }
        Ok(())
    }

    /// The keys noted under `reference`, in order, which are then forgotten.
    pub(super) fn take_references(&mut self, reference: Reference) -> Result<Vec<Box<[u8]>>> {
        match self {
            Self::Memory(memory) => {
                let mut keys = memory.references.remove(&reference).unwrap_or_default();
                memory.bytes -= keys.iter().map(|key| key.len() + ENTRY_BYTES).sum::<usize>();
                keys.sort_unstable();
                keys.dedup();
                Ok(keys)
            }
            Self::Disk(disk) => {
                let (prefix, mut options) = (prefix(reference), ReadOptions::default());
                options.set_iterate_range(PrefixRange(&prefix[..]));
                let take = |item: Result<(Box<[u8]>, _), rocksdb::Error>| {
                    let (entry, _) = item?;
                    disk.db.delete_opt(&entry, &disk.unlogged)?;
                    Ok(entry[prefix.len()..].into())
                };
                disk.db.iterator_opt(IteratorMode::Start, options).map(take).collect()
            }
        }
    }

    /// Moves everything to disk.
    pub(super) fn spill(&mut self) -> Result<()> {
        let Self::Memory(memory) = std::mem::replace(self, Self::Disk(OnDisk::open()?)) else { return Ok(()) };
        memory.rows.into_iter().try_for_each(|(key, row)| self.put_row(&key, &row))?;
        let mut references = memory.references.into_iter();
        references.try_for_each(|(reference, keys)| keys.iter().try_for_each(|key| self.add_reference(reference, key)))
    }
}

impl OnDisk {
    fn open() -> Result<Self> {
        let folder = tempfile::tempdir().doing(|| "making a temporary folder for look-ups")?;
        let (mut options, mut table, mut unlogged) =
            (Options::default(), BlockBasedOptions::default(), WriteOptions::new());
        table.set_bloom_filter(10.0, false);
        table.set_cache_index_and_filter_blocks(true);
        options.set_block_based_table_factory(&table);
        options.create_if_missing(true);
        options.set_compression_type(rocksdb::DBCompressionType::None);
        options.set_log_level(LogLevel::Header);
        options.set_write_buffer_size(16 << 20);
        options.set_max_open_files(256);
        unlogged.disable_wal(true);
        Ok(Self { db: DB::open(&options, folder.path())?, unlogged, _folder: folder })
    }
}

fn prefix(reference: Reference) -> [u8; 17] {
    let mut prefix = [REFERENCE; 17];
    prefix[1..].copy_from_slice(&reference.to_be_bytes());
    prefix
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn answers_are_the_same_in_memory_and_after_a_spill_at_any_moment() {
        for spill_before in 0..4 {
            let mut lookups = Lookups::new();
            let steps: [&dyn Fn(&mut Lookups) -> Result<()>; 3] = [
                &|lookups| {
                    lookups
                        .put_row(b"b", b"old")
                        .and(lookups.add_reference(7, b"b"))
                        .and(lookups.put_row(b"c", b"gone"))
                },
                &|lookups| {
                    lookups
                        .put_row(b"b", b"new")
                        .and(lookups.add_reference(7, b"b"))
                        .and(lookups.add_reference(7, b"a"))
                },
                &|lookups| lookups.remove_row(b"c").and(lookups.add_reference(8, b"c")),
            ];
            for (index, step) in steps.iter().enumerate() {
                if index == spill_before {
                    lookups.spill().unwrap();
                }
                step(&mut lookups).unwrap();
            }
            assert_eq!(lookups.row(b"b").unwrap().as_deref(), Some(&b"new"[..]));
            assert_eq!(lookups.row(b"c").unwrap(), None);
            assert_eq!(lookups.take_references(7).unwrap(), [Box::from(*b"a") as Box<[u8]>, Box::from(*b"b")]);
            assert!(lookups.take_references(7).unwrap().is_empty());
        }
    }
}
