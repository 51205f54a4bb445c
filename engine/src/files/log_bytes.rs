//! A local file of log bytes that several readers go through at once, while it may still be growing.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

/// Each clone has a place of its own, and sees no more than the length that it was given.
#[derive(Clone, Debug)]
pub(crate) struct LogBytes {
    file: Arc<File>,
    length: u64,
    offset: u64,
}

impl LogBytes {
    pub(crate) fn new(file: Arc<File>, length: u64) -> Self {
        Self { file, length, offset: 0 }
    }

    pub(crate) fn whole(file: File) -> io::Result<Self> {
        file.metadata().map(|metadata| Self::new(Arc::new(file), metadata.len()))
    }

    pub(crate) fn len(&self) -> u64 {
        self.length
    }

    pub(crate) fn read_exact_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<()> {
        self.file.read_exact_at(bytes, offset)
    }
}

impl Read for LogBytes {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let wanted = self.length.saturating_sub(self.offset).min(bytes.len() as u64) as usize;
        self.file.read_at(&mut bytes[..wanted], self.offset).inspect(|read| self.offset += *read as u64)
    }
}

impl Seek for LogBytes {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let offset = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(step) => self.length.checked_add_signed(step),
            SeekFrom::Current(step) => self.offset.checked_add_signed(step),
        };
        self.offset = offset.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.offset)
    }
}
