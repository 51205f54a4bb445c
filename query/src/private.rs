//! Files that only their owner can read: those that hold rows, and the secrets that are made at the first start.

use std::fs::{File, OpenOptions, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use tempfile::NamedTempFile;

use crate::{Error, Result};

const MODE: u32 = 0o600;

/// A file for output that has rows in it, such as a repair script. Opening it early finds a wrong path before the work,
/// and what the file holds stays until there is something to replace it.
#[derive(Debug)]
pub struct PrivateFile(File);

impl PrivateFile {
    /// Makes the file if it is not there.
    pub fn open(path: &Path) -> Result<Self> {
        open(path).map(Self).map_err(|error| Error::unwritable(path, error))
    }

    /// The file with nothing in it, which only its owner can read.
    pub fn emptied(self) -> Result<File> {
        emptied(self.0).map_err(Error::Output)
    }
}

/// In place of any that is there.
pub(crate) fn create(path: &Path) -> io::Result<File> {
    emptied(open(path)?)
}

pub(crate) fn create_new(path: &Path) -> io::Result<File> {
    writing().create_new(true).open(path)
}

fn open(path: &Path) -> io::Result<File> {
    writing().create(true).truncate(false).open(path)
}

fn emptied(file: File) -> io::Result<File> {
    // It may be a terminal or a pipe.
    if file.metadata()?.is_file() {
        file.set_permissions(Permissions::from_mode(MODE))?;
        file.set_len(0)?;
    }
    Ok(file)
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
