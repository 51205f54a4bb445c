//! The object store: blocking, and durable once a call returns.

mod paths;
mod staging;

use std::fs::{DirBuilder, File};
use std::ops::Range;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path as LocalPath, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use futures::executor::block_on;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};

pub(crate) use paths::{ObjectId, ObjectKind, entry_path};
pub(crate) use staging::{FileRef, Staging};

use self::paths::{MANIFEST, entry_number};
use crate::error::Doing;
use crate::{Error, Result};

/// An archive's objects, in a local folder.
#[derive(Clone, Debug)]
pub(crate) struct Store {
    objects: Arc<dyn ObjectStore>,
    folder: PathBuf,
    root: Path,
}

impl Store {
    /// Touches nothing: the folder appears with the first object.
    pub(crate) fn open(location: &str) -> Result<Self> {
        if let Some((scheme, _)) = location.split_once("://") {
            return Err(Error::Usage(format!("{scheme}:// archives are not supported; give a local folder")));
        }
        let folder = resolve_folder(LocalPath::new(location)).doing(|| format!("opening the archive {location}"))?;
        let root = Path::from_absolute_path(&folder).doing(|| format!("opening the archive {location}"))?;
        Ok(Self { objects: Arc::new(LocalFileSystem::new()), folder, root })
    }

    /// The same for every way of spelling the archive's location.
    pub(crate) fn location(&self) -> String {
        self.folder.display().to_string()
    }

    /// `None` if there is no such object.
    pub(crate) fn get(&self, path: &str) -> Result<Option<Bytes>> {
        match block_on(async { self.objects.get(&self.path(path)).await?.bytes().await }) {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            result => result.map(Some).doing(|| format!("reading {path}")),
        }
    }

    /// The highest number that a manifest entry has, or 0.
    pub(crate) fn last_entry(&self) -> Result<u64> {
        let listing =
            block_on(self.objects.list_with_delimiter(Some(&self.path(MANIFEST)))).doing(|| "listing the manifest")?;
        Ok(listing.objects.iter().filter_map(|object| entry_number(object.location.filename()?)).max().unwrap_or(0))
    }

    /// Reads parts of a file. The ranges count from the file's start, wherever that is in its object.
    pub(crate) fn get_ranges(&self, file: &FileRef, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let path = file.object.path();
        let ranges: Vec<_> = ranges.iter().map(|range| file.offset + range.start..file.offset + range.end).collect();
        let parts =
            block_on(self.objects.get_ranges(&self.path(&path), &ranges)).doing(|| format!("reading {path}"))?;
        if parts.iter().zip(&ranges).any(|(part, range)| part.len() as u64 != range.end - range.start) {
            return Err(Error::Unreadable(format!("{path} is shorter than when it was written")));
        }
        Ok(parts)
    }

    /// Reads a file from its footer on, and checks that against its checksum.
    pub(crate) fn get_footer(&self, file: &FileRef) -> Result<Bytes> {
        let bytes = self.get_ranges(file, std::slice::from_ref(&(file.footer..file.length)))?.pop().unwrap_or_default();
        if xxhash_rust::xxh3::xxh3_64(&bytes) != file.checksum {
            return Err(Error::Unreadable(format!("{} fails its checksum", file.object.path())));
        }
        Ok(bytes)
    }

    /// Writes an object under a name that no one else uses. Its name is durable after [`Self::sync_names`].
    fn put(&self, path: &str, bytes: Bytes) -> Result<()> {
        // An archive holds all of a database's data, so it is private to its owner.
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder).doing(|| self.creating())?;
        block_on(self.objects.put(&self.path(path), bytes.into())).doing(|| format!("writing {path}"))?;
        sync(&self.folder.join(path))
    }

    /// Syncs the folders that lead to `path`.
    fn sync_names(&self, path: &str) -> Result<()> {
        let file = self.folder.join(path);
        file.ancestors().skip(1).take_while(|folder| folder.starts_with(&self.folder)).try_for_each(sync)?;
        // The archive's own name is synced where its parent may be read.
        self.folder
            .parent()
            .and_then(|parent| File::open(parent).ok())
            .map_or(Ok(()), |parent| parent.sync_all().doing(|| self.creating()))
    }

    /// Writes an object unless it exists, and says whether it did. No reader sees it before it is on disk.
    pub(crate) fn create(&self, path: &str, bytes: Bytes) -> Result<bool> {
        let draft = format!("{path}.{}.draft", uuid::Uuid::new_v4().simple());
        self.put(&draft, bytes)?;
        let published = block_on(self.objects.copy_if_not_exists(&self.path(&draft), &self.path(path)));
        // A draft that stays behind is harmless, and must not turn a commit into a failure.
        let _ = self.delete(&draft);
        match published {
            Err(object_store::Error::AlreadyExists { .. }) => Ok(false),
            result => result.doing(|| format!("writing {path}")).and_then(|()| self.sync_names(path)).map(|()| true),
        }
    }

    /// Says whether the object was there.
    pub(crate) fn delete(&self, path: &str) -> Result<bool> {
        match block_on(self.objects.delete(&self.path(path))) {
            Err(object_store::Error::NotFound { .. }) => Ok(false),
            result => result.map(|()| true).doing(|| format!("deleting {path}")),
        }
    }

    fn path(&self, path: &str) -> Path {
        self.root.parts().chain(Path::from(path).parts()).collect()
    }

    fn creating(&self) -> String {
        format!("creating the archive {}", self.location())
    }
}

/// `object_store` never syncs what it writes locally.
fn sync(path: &LocalPath) -> Result<()> {
    File::open(path).and_then(|file| file.sync_all()).doing(|| format!("syncing {}", path.display()))
}

/// The canonical path of a folder that may not exist yet.
fn resolve_folder(folder: &LocalPath) -> std::io::Result<PathBuf> {
    let folder = std::path::absolute(folder)?;
    match (folder.canonicalize(), folder.parent(), folder.file_name()) {
        (Err(error), Some(parent), Some(name)) if error.kind() == std::io::ErrorKind::NotFound => {
            Ok(resolve_folder(parent)?.join(name))
        }
        (resolved, ..) => resolved,
    }
}
