//! A file that is written once from start to end, and does not fill the kernel's cache meanwhile.

use std::io::{self, Write};
use std::os::fd::AsFd;

/// A smaller file is left to the cache, so that a small export does not wait for the disk.
const CACHED_BYTES: u64 = 32 << 20;
const STEP_BYTES: u64 = 8 << 20;

/// Pages that are given back are used again, which is cheaper than fresh ones and evicts nobody else's.
pub(super) struct BulkFile<F> {
    file: F,
    written: u64,
    next_release: u64,
}

impl<F> BulkFile<F> {
    pub(super) fn new(file: F) -> Self {
        Self { file, written: 0, next_release: CACHED_BYTES }
    }
}

impl<F: Write + AsFd> Write for BulkFile<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.file.write(bytes)?;
        self.written += count as u64;
        if self.written >= self.next_release {
            self.next_release = self.written + STEP_BYTES;
            // Only advice. It sends new pages to the disk, and frees those that have arrived there.
            #[cfg(target_os = "linux")]
            rustix::fs::fadvise(&self.file, 0, None, rustix::fs::Advice::DontNeed).ok();
        }
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_that_have_left_the_cache_are_in_the_file() {
        let target = tempfile::NamedTempFile::new().unwrap();
        let mut file = BulkFile::new(target.reopen().unwrap());
        let blocks = Vec::from_iter((0..50).map(|number| vec![number; 1 << 20]));
        blocks.iter().for_each(|block| file.write_all(block).unwrap());
        assert!(file.next_release > CACHED_BYTES + STEP_BYTES);
        assert!(std::fs::read(&target).unwrap() == blocks.concat());
    }
}
