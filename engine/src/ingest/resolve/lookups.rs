//! The resolver's look-ups for one table: in memory while they fit, and in a temporary RocksDB beyond that.

use std::collections::HashMap;
use std::path::Path;

use foldhash::fast::RandomState;
use itertools::Itertools;
use rocksdb::{BlockBasedOptions, DB, IteratorMode, LogLevel, Options, PrefixRange, ReadOptions, WriteOptions};
use tempfile::TempDir;

use crate::Result;
use crate::error::Doing;

/// Rows that are written one at a time share blocks of this size.
const BLOCK_BYTES: usize = 1 << 20;
const ROW: u8 = 0;
const REFERENCE: u8 = 1;
const END_OF_LIST: u32 = u32::MAX;
const MAX_UNLISTED: usize = 256;

/// Stands for a row's key.
pub(in crate::ingest) type RowId = u128;
/// A hash of one foreign key's values in one row.
pub(super) type Reference = u128;

/// Rows by key, and the rows that have held each reference. Those may have gone or changed since.
pub(super) enum Lookups {
    Memory(InMemory),
    Disk(OnDisk),
}

/// Many rows, made ready on a worker.
pub(super) struct Load {
    pub bytes: Vec<u8>,
    /// Each with where it ends in `bytes`.
    pub rows: Vec<(RowId, usize)>,
    pub references: Vec<(Reference, RowId)>,
}

/// Nothing is allocated for a single row, and so nothing is freed before the whole is.
#[derive(Default)]
pub(super) struct InMemory {
    blocks: Vec<Vec<u8>>,
    block_bytes: usize,
    rows: HashMap<RowId, Place, RandomState>,
    /// Where each reference's list starts in `lists`.
    references: HashMap<Reference, u32, RandomState>,
    lists: Vec<ListEntry>,
    /// Not yet in `references`. Adding many at once lets their cache misses overlap.
    unlisted: Vec<(Reference, RowId)>,
}

struct ListEntry {
    row: [u8; size_of::<RowId>()],
    next: u32,
}

#[derive(Clone, Copy)]
struct Place {
    block: u32,
    length: u32,
    offset: usize,
}

pub(super) struct OnDisk {
    db: DB,
    unlogged: WriteOptions,
    /// Goes after the database has closed.
    _folder: TempDir,
}

impl Lookups {
    /// With room for about `rows`, as far as `bytes` allows.
    pub(super) fn new(rows: usize, references_per_row: usize, bytes: usize) -> Self {
        let rows = rows.min(bytes / 256);
        // Room that is never written costs nothing, and growing would write it all twice.
        let lists = Vec::with_capacity((2 * rows * references_per_row).min(bytes / 256));
        let rows = HashMap::with_capacity_and_hasher(rows, RandomState::default());
        Self::Memory(InMemory { rows, lists, ..InMemory::default() })
    }

    pub(super) fn memory_bytes(&self) -> usize {
        let Self::Memory(memory) = self else { return 0 };
        // A list's place must fit its number, however much memory there is.
        if memory.lists.len() > (END_OF_LIST / 2) as usize {
            return usize::MAX >> 16;
        }
        let entries = memory.rows.capacity() + memory.references.capacity();
        memory.block_bytes + entries * size_of::<(RowId, Place)>() + memory.lists.capacity() * size_of::<ListEntry>()
    }

    pub(super) fn load(&mut self, load: Load) -> Result<()> {
        let starts = [0].into_iter().chain(load.rows.iter().map(|(_, end)| *end));
        let mut rows = load.rows.iter().zip(starts).map(|((id, end), start)| (*id, start..*end));
        match self {
            Self::Memory(memory) => {
                let block = memory.blocks.len() as u32;
                memory.rows.extend(
                    rows.map(|(id, bytes)| (id, Place { block, length: bytes.len() as u32, offset: bytes.start })),
                );
                memory.add_block(load.bytes);
            }
            Self::Disk(_) => rows.try_for_each(|(id, bytes)| self.put_row(id, &load.bytes[bytes]))?,
        }
        load.references.into_iter().try_for_each(|(reference, id)| self.add_reference(reference, id))
    }

    pub(super) fn row(&self, id: RowId) -> Result<Option<Vec<u8>>> {
        Ok(match self {
            Self::Memory(memory) => memory.rows.get(&id).map(|place| memory.bytes_at(*place).to_vec()),
            Self::Disk(disk) => disk.db.get(disk_key(ROW, id))?,
        })
    }

    pub(super) fn put_row(&mut self, id: RowId, row: &[u8]) -> Result<()> {
        match self {
            Self::Memory(memory) => memory.put_row(id, row),
            Self::Disk(disk) => disk.db.put_opt(disk_key(ROW, id), row, &disk.unlogged)?,
        }
        Ok(())
    }

    pub(super) fn remove_row(&mut self, id: RowId) -> Result<()> {
        match self {
            Self::Memory(memory) => drop(memory.rows.remove(&id)),
            Self::Disk(disk) => disk.db.delete_opt(disk_key(ROW, id), &disk.unlogged)?,
        }
        Ok(())
    }

    pub(super) fn add_reference(&mut self, reference: Reference, id: RowId) -> Result<()> {
        match self {
            Self::Memory(memory) => {
                memory.unlisted.push((reference, id));
                if memory.unlisted.len() >= MAX_UNLISTED {
                    memory.list_references();
                }
            }
            Self::Disk(disk) => {
                disk.db.put_opt(
                    [&disk_key(REFERENCE, reference)[..], &id.to_be_bytes()].concat(),
                    [],
                    &disk.unlogged,
                )?;
            }
        }
        Ok(())
    }

    /// The rows noted under `reference`, in order, which are then forgotten.
    pub(super) fn take_references(&mut self, reference: Reference) -> Result<Vec<RowId>> {
        match self {
            Self::Memory(memory) => {
                memory.list_references();
                let first = memory.references.remove(&reference).unwrap_or(END_OF_LIST);
                let ids = memory.list(first).sorted_unstable().dedup().collect_vec();
                warm(&ids.iter().take(MAX_UNLISTED).map(|id| (&*self, *id)).collect_vec());
                Ok(ids)
            }
            Self::Disk(disk) => {
                let (prefix, mut options) = (disk_key(REFERENCE, reference), ReadOptions::default());
                options.set_iterate_range(PrefixRange(&prefix[..]));
                let take = |item: Result<(Box<[u8]>, _), rocksdb::Error>| {
                    let (entry, _) = item?;
                    disk.db.delete_opt(&entry, &disk.unlogged)?;
                    Ok(entry.last_chunk().copied().map_or(0, RowId::from_be_bytes))
                };
                disk.db.iterator_opt(IteratorMode::Start, options).map(take).collect()
            }
        }
    }

    /// Moves everything to disk.
    pub(super) fn spill(&mut self, scratch: &Path) -> Result<()> {
        let Self::Memory(mut memory) = std::mem::replace(self, Self::Disk(OnDisk::open(scratch)?)) else {
            return Ok(());
        };
        memory.list_references();
        let mut rows = memory.rows.iter().sorted_unstable_by_key(|(id, _)| *id);
        rows.try_for_each(|(id, place)| self.put_row(*id, memory.bytes_at(*place)))?;
        let mut references = memory.references.iter().sorted_unstable();
        references.try_for_each(|(reference, first)| {
            memory.list(*first).try_for_each(|id| self.add_reference(*reference, id))
        })
    }
}

/// Touches rows in loops whose steps do not wait for each other, so that their cache misses overlap.
pub(super) fn warm(rows: &[(&Lookups, RowId)]) {
    let find = |(lookups, id): &(&'_ Lookups, RowId)| match lookups {
        Lookups::Memory(memory) => memory.rows.get(id).copied(),
        Lookups::Disk(_) => None,
    };
    let places = rows.iter().map(find).collect_vec();
    for ((lookups, _), place) in rows.iter().zip(places) {
        if let (Lookups::Memory(memory), Some(place)) = (lookups, place) {
            let bytes = memory.bytes_at(place);
            std::hint::black_box((bytes.first().copied(), bytes.last().copied()));
        }
    }
}

impl InMemory {
    fn bytes_at(&self, place: Place) -> &[u8] {
        &self.blocks[place.block as usize][place.offset..][..place.length as usize]
    }

    fn list(&self, first: u32) -> impl Iterator<Item = RowId> {
        let entries =
            std::iter::successors(self.lists.get(first as usize), |entry| self.lists.get(entry.next as usize));
        entries.map(|entry| RowId::from_ne_bytes(entry.row))
    }

    fn list_references(&mut self) {
        for (reference, id) in self.unlisted.drain(..) {
            let next = self.references.insert(reference, self.lists.len() as u32).unwrap_or(END_OF_LIST);
            self.lists.push(ListEntry { row: id.to_ne_bytes(), next });
        }
    }

    fn add_block(&mut self, block: Vec<u8>) {
        self.block_bytes += block.capacity();
        self.blocks.push(block);
    }

    fn put_row(&mut self, id: RowId, row: &[u8]) {
        let length = row.len() as u32;
        if let Some(place) = self.rows.get_mut(&id).filter(|place| place.length >= length) {
            place.length = length;
            return self.blocks[place.block as usize][place.offset..][..row.len()].copy_from_slice(row);
        }
        if self.blocks.last().is_none_or(|block| block.capacity() - block.len() < row.len()) {
            // Small tables stay small.
            self.add_block(Vec::with_capacity(self.block_bytes.min(BLOCK_BYTES).max(row.len())));
        }
        let block = self.blocks.len() - 1;
        self.rows.insert(id, Place { block: block as u32, length, offset: self.blocks[block].len() });
        self.blocks[block].extend_from_slice(row);
    }
}

impl OnDisk {
    fn open(scratch: &Path) -> Result<Self> {
        let folder = tempfile::tempdir_in(scratch).doing(|| "making a temporary folder for look-ups")?;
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

fn disk_key(kind: u8, number: u128) -> [u8; 17] {
    let mut key = [kind; 17];
    key[1..].copy_from_slice(&number.to_be_bytes());
    key
}

#[cfg(test)]
mod tests {
    use super::*;

    type Step<'a> = dyn Fn(&mut Lookups) -> Result<()> + 'a;

    #[test]
    fn answers_are_the_same_in_memory_and_after_a_spill_at_any_moment() {
        for spill_before in 0..4 {
            let mut lookups = Lookups::new(0, 0, 0);
            let load =
                || Load { bytes: b"oldgonesame".into(), rows: vec![(2, 3), (3, 7), (4, 11)], references: vec![(7, 2)] };
            let steps: [&Step<'_>; 3] = [
                &|lookups| lookups.load(load()),
                &|lookups| {
                    lookups.put_row(2, b"longer").and(lookups.add_reference(7, 2)).and(lookups.add_reference(7, 1))
                },
                &|lookups| lookups.remove_row(3).and(lookups.put_row(2, b"new")).and(lookups.add_reference(8, 3)),
            ];
            for (index, step) in steps.iter().enumerate() {
                if index == spill_before {
                    lookups.spill(&std::env::temp_dir()).unwrap();
                }
                step(&mut lookups).unwrap();
            }
            assert_eq!([2, 3, 4].map(|id| lookups.row(id).unwrap()), [Some(b"new".into()), None, Some(b"same".into())]);
            assert_eq!(lookups.take_references(7).unwrap(), [1, 2]);
            assert!(lookups.take_references(7).unwrap().is_empty());
        }
    }
}
