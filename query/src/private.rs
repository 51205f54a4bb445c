//! Files that only their owner can read: those that hold rows, and the secrets that are made at the first start.

use std::fs::{File, OpenOptions, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use tempfile::NamedTempFile;

use crate::{Error, Result};

const MODE: u32 = 0o600;

/// In place of any that is there.
pub(crate) fn create(path: &Path) -> io::Result<File> {
    let file = writing().create(true).truncate(true).open(path)?;
    // It may be a terminal or a pipe.
    if file.metadata()?.is_file() {
        file.set_permissions(Permissions::from_mode(MODE))?;
    }
    Ok(file)
}

pub(crate) fn create_new(path: &Path) -> io::Result<File> {
    writing().create_new(true).open(path)
}

fn writing() -> OpenOptions {
    File::options().write(true).mode(MODE).clone()
}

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
