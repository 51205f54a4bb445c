//! Secrets that are made at the first start, in files that only their owner can read.

use std::io::{self, ErrorKind, Write};
use std::path::Path;

use tempfile::NamedTempFile;

use crate::{Error, Result};

/// The file's text. Of servers that start at once, all get that of the first to write it.
pub(crate) fn read_or_make(file: &Path, make: impl FnOnce() -> io::Result<String>) -> Result<String> {
    let text = std::fs::read_to_string(file).or_else(|error| {
        let (ErrorKind::NotFound, Some(folder)) = (error.kind(), file.parent()) else { return Err(error) };
        std::fs::create_dir_all(folder)?;
        let mut draft = NamedTempFile::new_in(folder)?;
        draft.write_all(make()?.as_bytes())?;
        draft.as_file().sync_all()?;
        match draft.persist_noclobber(file) {
            Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => Err(failure.error),
            _ => std::fs::read_to_string(file),
        }
    });
    text.map_err(|error| Error::Failed(format!("{}: {error}", file.display())))
}
