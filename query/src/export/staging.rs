//! Output that appears whole or not at all, and never in place of anything.

use std::fmt::Write as _;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use rowback_formats::TableName;

use crate::{Error, Result, private};

const PREFIX: &str = ".rowback-partial-";

/// Has `write` fill a hidden file, which then becomes `path`.
pub(super) fn file<T>(path: &Path, write: impl FnOnce(&mut File) -> Result<T>) -> Result<T> {
    if path.symlink_metadata().is_ok() {
        return Err(Error::Failed(format!("{} exists, and an export overwrites nothing", path.display())));
    }
    let mut staged = tempfile::Builder::new()
        .prefix(PREFIX)
        .make_in(path.parent().unwrap_or(path), private::create_new)
        .map_err(|error| Error::unwritable(path, error))?;
    let outcome = write(staged.as_file_mut()).map_err(naming(path))?;
    staged.persist_noclobber(path).map_err(|failure| Error::unwritable(path, failure.error))?;
    Ok(outcome)
}

/// Has `write` fill a hidden folder, whose contents then become those of `path`.
pub(super) fn folder<T>(path: &Path, write: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
    let is_new = !path.exists();
    fs::create_dir_all(path).map_err(|error| Error::unwritable(path, error))?;
    let outcome = fill(path, write).map_err(naming(path));
    if outcome.is_err() && is_new {
        let _ = fs::remove_dir(path);
    }
    outcome
}

/// Stages inside `path`, which may be a mount point or the only place that can be written.
fn fill<T>(path: &Path, write: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
    let staged = tempfile::Builder::new().prefix(PREFIX).tempdir_in(path).map_err(Error::Output)?;
    // Looking only now lets two exports to one place see each other.
    if fs::read_dir(path).map_err(Error::Output)?.count() > 1 {
        return Err(Error::Failed(format!("{} is not empty, and an export mixes with nothing", path.display())));
    }
    let outcome = write(staged.path())?;
    let entries: Vec<_> = fs::read_dir(staged.path()).and_then(Iterator::collect).map_err(Error::Output)?;
    for entry in entries {
        fs::rename(entry.path(), path.join(entry.file_name())).map_err(Error::Output)?;
    }
    Ok(outcome)
}

/// `database/table`, with `%` and two hexadecimal digits for each character that a path would read as more than text.
pub(super) fn table_folder(name: &TableName) -> PathBuf {
    let escape = |name: &String| {
        let mut escaped = String::new();
        for (at, character) in name.char_indices() {
            if character.is_ascii_control() || "/\\%:*?\"<>|".contains(character) || (at, character) == (0, '.') {
                let _ = write!(escaped, "%{:02X}", u32::from(character));
            } else {
                escaped.push(character);
            }
        }
        escaped
    };
    [&name.database, &name.table].into_iter().map(escape).collect()
}

fn naming(path: &Path) -> impl Fn(Error) -> Error {
    move |error| match error {
        Error::Output(cause) => Error::unwritable(path, cause),
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_cannot_leave_the_folder() {
        assert_eq!(table_folder(&TableName::new("..", "/etc/é%2F")), Path::new("%2E./%2Fetc%2Fé%252F"));
    }

    #[test]
    fn a_failure_leaves_nothing() {
        let scratch = tempfile::tempdir().unwrap();
        let fail = || Err::<(), _>(Error::Failed("midway".into()));
        folder(&scratch.path().join("out"), |staged| fs::write(staged.join("a"), "a").map_or(Ok(()), |()| fail()))
            .unwrap_err();
        file(&scratch.path().join("out.sql"), |_| fail()).unwrap_err();
        assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 0);
    }

    #[test]
    fn existing_output_is_left_alone() {
        let scratch = tempfile::tempdir().unwrap();
        let kept = scratch.path().join("kept");
        fs::write(&kept, "kept").unwrap();
        assert!(folder(scratch.path(), |_| Ok(())).is_err() && file(&kept, |_| Ok(())).is_err());
        assert_eq!((fs::read_dir(scratch.path()).unwrap().count(), fs::read(&kept).unwrap()), (1, b"kept".into()));
    }
}
