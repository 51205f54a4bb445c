//! A local folder. `object_store` neither syncs what it writes there nor keeps it private, and leaves each read to
//! another thread, which takes longer than the read.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::ops::Range;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, lchown};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use itertools::Itertools;

use super::{MANIFEST, ObjectId, ObjectKind};

#[derive(Debug)]
pub(super) struct Folder {
    pub root: PathBuf,
    /// Whether it has been seen with a manifest, which must then stay.
    was_archive: AtomicBool,
    /// Not for a process that commits nothing, and may outlive one archive after another in this place.
    pub must_stay: bool,
}

impl Folder {
    /// By the canonical path of a folder that may not exist yet.
    pub(super) fn at(path: &Path) -> io::Result<Self> {
        let path = std::path::absolute(path)?;
        match (path.canonicalize(), path.parent(), path.file_name()) {
            (Err(error), Some(parent), Some(name)) if error.kind() == ErrorKind::NotFound => {
                Ok(Self::new(Self::at(parent)?.root.join(name)))
            }
            (resolved, ..) => resolved.map(Self::new),
        }
    }

    fn new(root: PathBuf) -> Self {
        Self { was_archive: root.join(MANIFEST).exists().into(), must_stay: true, root }
    }

    /// `None` if there is no such file.
    pub(super) fn get(&self, path: &str) -> io::Result<Option<Bytes>> {
        match fs::read(self.root.join(path)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            bytes => Ok(Some(bytes?.into())),
        }
    }

    pub(super) fn get_ranges(&self, path: &str, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
        let file = File::open(self.root.join(path))?;
        let read = |range: &Range<u64>| {
            let mut bytes = vec![0; (range.end - range.start) as usize];
            file.read_exact_at(&mut bytes, range.start).map(|()| bytes.into())
        };
        ranges.iter().map(read).collect()
    }

    /// The file's name is durable after [`Self::sync_names`].
    pub(super) fn put(&self, path: &str, bytes: &[u8]) -> io::Result<()> {
        let path = self.make_room(path)?;
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(&path)?;
        self.give_to_owner(&path)?;
        file.write_all(bytes)?;
        file.sync_all()
    }

    /// No reader sees the file before it is whole and on disk.
    pub(super) fn create(&self, path: &str, bytes: &[u8]) -> io::Result<bool> {
        let (draft, file) = (ObjectId::new(ObjectKind::Draft).path(), self.make_room(path)?);
        let linked = self.put(&draft, bytes).map(|()| fs::hard_link(self.root.join(&draft), file));
        // A draft that stays behind is collected later, and must not turn a commit into a failure.
        let _ = fs::remove_file(self.root.join(draft));
        match linked? {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
            linked => linked.and_then(|()| self.sync_names(path)).map(|()| true),
        }
    }

    /// Syncs the folders that lead to `path`, and the archive's own name where its parent may be read.
    pub(super) fn sync_names(&self, path: &str) -> io::Result<()> {
        for folder in self.root.join(path).ancestors().skip(1).take_while(|folder| folder.starts_with(&self.root)) {
            File::open(folder)?.sync_all()?;
        }
        self.root.parent().and_then(|parent| File::open(parent).ok()).map_or(Ok(()), |parent| parent.sync_all())
    }

    /// In one look. A listing that went on to ask for each file's size could pass over all of a changing folder.
    pub(super) fn names(&self, folder: &str) -> io::Result<Vec<String>> {
        match self.root.join(folder).read_dir() {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            entries => entries?.map_ok(|entry| entry.file_name().to_string_lossy().into_owned()).collect(),
        }
    }

    fn make_room(&self, path: &str) -> io::Result<PathBuf> {
        let (file, was_archive) = (self.root.join(path), self.was_archive.load(Ordering::Relaxed));
        if self.root.join(MANIFEST).exists() {
            self.was_archive.store(true, Ordering::Relaxed);
        } else if was_archive && self.must_stay {
            return Err(io::Error::new(ErrorKind::NotFound, "the archive has been moved, deleted or unmounted"));
        }
        let folder = file.parent().unwrap_or(&self.root);
        create_private_folder(folder).and_then(|()| self.give_to_owner(folder))?;
        Ok(file)
    }

    /// Files are private, so a follower could not read what root has added to its archive.
    fn give_to_owner(&self, path: &Path) -> io::Result<()> {
        match self.root.join(MANIFEST).metadata() {
            Ok(own) if own.uid() != path.symlink_metadata()?.uid() => lchown(path, Some(own.uid()), Some(own.gid())),
            _ => Ok(()),
        }
    }
}

/// An archive and its cache hold a database's data, so they are private to their owner.
pub(crate) fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}
