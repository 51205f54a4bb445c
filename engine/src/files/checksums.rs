//! Checksums for reading part of a Parquet file. The footer lists one for each block of the pages before it, and the
//! manifest has the footer's own.

use std::ops::Range;

use parquet::file::metadata::{KeyValue, ParquetMetaData};

pub(super) const BLOCK_BYTES: u64 = 32 << 10;
const METADATA_KEY: &str = "rowback.crc32";

pub(super) struct BlockChecksums {
    pages_end: u64,
    checksums: Vec<u8>,
}

impl BlockChecksums {
    /// The footer's entry for a file that begins with `pages`.
    pub(super) fn entry(pages: &[u8]) -> KeyValue {
        let checksums: Vec<u8> = pages.chunks(BLOCK_BYTES as usize).flat_map(checksum).collect();
        KeyValue::new(METADATA_KEY.into(), hex::encode(checksums))
    }

    pub(super) fn of(metadata: &ParquetMetaData, pages_end: u64) -> Option<Self> {
        let entry = metadata.file_metadata().key_value_metadata()?.iter().find(|entry| entry.key == METADATA_KEY)?;
        Some(Self { pages_end, checksums: hex::decode(entry.value.as_ref()?).ok()? })
    }

    /// The whole blocks that hold `range`.
    pub(super) fn widen(&self, range: &Range<u64>) -> Range<u64> {
        range.start - range.start % BLOCK_BYTES..range.end.next_multiple_of(BLOCK_BYTES).min(self.pages_end)
    }

    /// Whether the whole blocks read from `start` are as they were written.
    pub(super) fn verify(&self, start: u64, blocks: &[u8]) -> bool {
        let mut expected = self.checksums.as_chunks().0.iter().skip((start / BLOCK_BYTES) as usize);
        blocks.chunks(BLOCK_BYTES as usize).all(|block| expected.next() == Some(&checksum(block)))
    }
}

fn checksum(block: &[u8]) -> [u8; 4] {
    crc32fast::hash(block).to_be_bytes()
}
