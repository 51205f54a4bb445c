//! The raw log: a binlog file's own bytes, in compressed pieces.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use rowback_formats::binlog::Patch;

use super::LogBytes;
use crate::catalog::RawLogFile;
use crate::error::Doing;
use crate::stamp::Slot;
use crate::store::{ObjectKind, Staging, Store};
use crate::work::{Budget, Jobs};
use crate::{Result, Stamp};

/// Stores the bytes of `log` at `offsets`, as `patches` leave them.
pub(crate) fn keep(
    log: LogBytes,
    slot: Slot,
    offsets: Range<u64>,
    patches: Arc<[Patch]>,
    staging: &Staging,
    budget: &Budget,
) -> Result<Vec<RawLogFile>> {
    let (staging, piece_bytes) = (staging.clone(), budget.file_bytes);
    Jobs::map(budget, offsets.clone().step_by(piece_bytes), move |start| {
        let end = offsets.end.min(start + piece_bytes as u64);
        let mut bytes = vec![0; (end - start) as usize];
        log.read_exact_at(&mut bytes, start).doing(|| "reading a log again to keep it")?;
        for patch in patches.iter().filter(|patch| patch.offset < end) {
            let target = bytes.iter_mut().skip(patch.offset.saturating_sub(start) as usize);
            let source = patch.bytes.iter().skip(start.saturating_sub(patch.offset) as usize);
            target.zip(source).for_each(|(byte, patched)| *byte = *patched);
        }
        pack(&bytes, Stamp::new(slot, start), &staging)
    })
}

pub(crate) fn pack(bytes: &[u8], from: Stamp, staging: &Staging) -> Result<RawLogFile> {
    let compressed = zstd::bulk::compress(bytes, 1).doing(|| "compressing a log")?;
    Ok(RawLogFile {
        file: staging.add(ObjectKind::RawLog, compressed, 0)?,
        from,
        to: Stamp(from.0 + bytes.len() as u64),
    })
}

/// Puts the pieces of one log together again in a temporary file.
pub(crate) fn restore(pieces: Vec<RawLogFile>, store: &Store, budget: &Budget, scratch: &Path) -> Result<LogBytes> {
    let log = Arc::new(tempfile::tempfile_in(scratch).doing(restoring)?);
    let length = pieces.iter().map(|piece| piece.to.offset()).max().unwrap_or(0);
    unpack_into(&log, pieces, store, budget).map(|()| LogBytes::new(log, length))
}

/// Writes each piece at its offset.
pub(crate) fn unpack_into(log: &Arc<File>, pieces: Vec<RawLogFile>, store: &Store, budget: &Budget) -> Result<()> {
    let (log, store) = (log.clone(), store.clone());
    Jobs::map(budget, pieces, move |piece| {
        log.write_all_at(&unpack(&piece, &store)?, piece.from.offset()).doing(restoring)
    })
    .map(drop)
}

pub(crate) fn unpack(piece: &RawLogFile, store: &Store) -> Result<Vec<u8>> {
    zstd::bulk::decompress(&store.get_footer(&piece.file)?, piece.bytes() as usize).doing(restoring)
}

fn restoring() -> &'static str {
    "writing out a kept log"
}
