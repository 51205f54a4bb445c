//! The object store: blocking, and durable once a call returns.

mod cloud;
mod folder;
mod paths;
mod staging;
#[cfg(test)]
mod tests;

use std::io::ErrorKind;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::executor::block_on;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, PutMode};
use tokio::runtime::Handle;

pub(crate) use paths::{CheckpointId, LeaseId, ObjectId, ObjectKind, entry_path};
pub(crate) use staging::{FileRef, Staging, Stowing};

use self::folder::Folder;
pub(crate) use self::folder::create_private_folder;
use self::paths::{CHECKPOINTS, LEASES, MANIFEST, entry_number};
use crate::error::Doing;
use crate::{Error, Result};

/// How many requests one call has under way.
const REQUESTS_IN_FLIGHT: usize = 16;

#[derive(Clone, Debug)]
pub(crate) struct Store(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    objects: Arc<dyn ObjectStore>,
    root: Path,
    location: String,
    place: Place,
}

#[derive(Debug)]
enum Place {
    Local(Folder),
    Remote(&'static Handle),
}

impl Store {
    /// A folder or a URL. Touches nothing: an archive appears with its first object.
    pub(crate) fn open(location: &str) -> Result<Self> {
        if location.starts_with("~/") {
            return Err(Error::Usage(format!("{location}: only a shell expands ~, so give the whole path")));
        } else if location.contains("://") || ["s3:", "gs:", "az:"].iter().any(|scheme| location.starts_with(scheme)) {
            let (objects, root) = cloud::connect(location)?;
            return Self::remote(objects, root, location);
        }
        let opening = || format!("opening the archive {location}");
        let folder = Folder::at(location.as_ref()).doing(opening)?;
        let (root, location) =
            (Path::from_absolute_path(&folder.root).doing(opening)?, folder.root.display().to_string());
        let (objects, place) = (Arc::new(LocalFileSystem::new()), Place::Local(folder));
        Ok(Self(Arc::new(Shared { objects, root, location, place })))
    }

    /// For a process that writes only what another one commits. The store must be new.
    pub(crate) fn detached(mut self) -> Self {
        if let Some(Shared { place: Place::Local(folder), .. }) = Arc::get_mut(&mut self.0) {
            folder.must_stay = false;
        }
        self
    }

    pub(crate) fn remote(objects: Arc<dyn ObjectStore>, root: Path, location: &str) -> Result<Self> {
        let (location, place) = (location.trim_end_matches('/').into(), Place::Remote(cloud::runtime()?));
        Ok(Self(Arc::new(Shared { objects, root, location, place })))
    }

    /// The same for every way of spelling the archive's location.
    pub(crate) fn location(&self) -> &str {
        &self.0.location
    }

    /// Whether a request takes long enough to be worth sparing, or making alongside others.
    pub(crate) fn is_remote(&self) -> bool {
        matches!(self.0.place, Place::Remote(_))
    }

    /// `None` if there is no such object.
    pub(crate) fn get(&self, path: &str) -> Result<Option<Bytes>> {
        self.wait(self.fetch(path))
    }

    fn has(&self, path: &str) -> Result<bool> {
        match self.wait(self.0.objects.head(&self.path(path))) {
            Err(object_store::Error::NotFound { .. }) => Ok(false),
            result => result.map(|_| true).doing(|| self.doing("looking for", path)),
        }
    }

    pub(crate) fn get_all(&self, paths: &[String]) -> Result<Vec<Option<Bytes>>> {
        self.wait_for_all(paths.iter().map(|path| self.fetch(path)))
    }

    /// Reads parts of a file. The ranges count from the file's start, wherever that is in its object.
    pub(crate) fn get_ranges(&self, file: &FileRef, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        self.wait(self.fetch_ranges(file, ranges))
    }

    /// Reads each file from an offset at or before its footer on, and checks the footer against its checksum.
    pub(crate) fn get_tails(&self, tails: &[(FileRef, u64)]) -> Result<Vec<Bytes>> {
        self.wait_for_all(tails.iter().map(async |(file, start)| {
            let range = *start..file.length;
            let bytes = self.fetch_ranges(file, std::slice::from_ref(&range)).await?.pop().unwrap_or_default();
            match xxhash_rust::xxh3::xxh3_64(&bytes[(file.footer - start) as usize..]) == file.checksum {
                true => Ok(bytes),
                false => Err(Error::Unreadable(format!("{} fails its checksum", file.object.path()))),
            }
        }))
    }

    pub(crate) fn get_footer(&self, file: &FileRef) -> Result<Bytes> {
        Ok(self.get_tails(&[(*file, file.footer)])?.pop().unwrap_or_default())
    }

    /// The numbers of the manifest's entries, in order.
    pub(crate) fn entries(&self) -> Result<Vec<u64>> {
        Ok(self.names(MANIFEST)?.iter().filter_map(|name| entry_number(name)).sorted().collect())
    }

    /// In order.
    pub(crate) fn checkpoints(&self) -> Result<Vec<CheckpointId>> {
        Ok(self.names(CHECKPOINTS)?.iter().filter_map(|name| CheckpointId::parse(name)).sorted().collect())
    }

    pub(crate) fn leases(&self) -> Result<Vec<LeaseId>> {
        Ok(self.names(LEASES)?.iter().filter_map(|name| LeaseId::parse(name)).collect())
    }

    /// Shows `visit` each data object, with the time in microseconds at which the store got it.
    pub(crate) fn visit_objects(&self, mut visit: impl FnMut(ObjectId, i64) -> Result<()>) -> Result<()> {
        for kind in ObjectKind::ALL {
            let (folder, _) = kind.folder_and_extension();
            let mut listing = self.0.objects.list(Some(&self.path(folder)));
            while let Some(found) = self.wait(listing.try_next()).doing(|| self.doing("listing", folder))? {
                let object = found.location.filename().and_then(|name| ObjectId::parse(kind, name));
                object.map_or(Ok(()), |object| visit(object, found.last_modified.timestamp_micros()))?;
            }
        }
        Ok(())
    }

    /// Writes an object unless it exists, and says whether it now has these bytes. No other writer may have the same.
    pub(crate) fn create(&self, path: &str, bytes: Bytes) -> Result<bool> {
        let writing = || self.doing("writing", path);
        if let Place::Local(folder) = &self.0.place {
            return folder.create(path, &bytes).doing(writing);
        }
        match self.wait(self.0.objects.put_opts(&self.path(path), bytes.clone().into(), PutMode::Create.into())) {
            // The client repeats a put whose reply was lost, and then meets its own write.
            Err(object_store::Error::AlreadyExists { .. }) => Ok(self.get(path)? == Some(bytes)),
            result => result.map(|_| true).doing(writing),
        }
    }

    /// Some stores that speak S3's protocol ignore the condition on which every commit rests.
    pub(crate) fn check_conditional_put(&self) -> Result<()> {
        let path = ObjectId::new(ObjectKind::Draft).path();
        // More than two, since a collector may take the draft in between.
        let puts = (0..5).map(|number: u8| self.create(&path, vec![number].into()));
        let overwrites = puts.process_results(|mut puts| puts.all(|is_taken| is_taken))?;
        self.delete(&[path])?;
        match overwrites {
            true => {
                Err(Error::Input(format!("{} ignores conditional puts, so commits could be lost", self.location())))
            }
            false => Ok(()),
        }
    }

    /// Those that are not there are no fault.
    pub(crate) fn delete(&self, paths: &[String]) -> Result<()> {
        let paths = stream::iter(paths.iter().map(|path| Ok(self.path(path))).collect_vec()).boxed();
        let outcomes: Vec<_> = self.wait(self.0.objects.delete_stream(paths).collect());
        let mut faults = outcomes.into_iter().filter_map(Result::err);
        let fault = faults.find(|error| !matches!(error, object_store::Error::NotFound { .. }));
        fault.map_or(Ok(()), Err).doing(|| self.doing("deleting", "objects"))
    }

    /// Writes an object under a name that no one else uses. Its name is durable after [`Self::sync_names`].
    fn put(&self, path: &str, bytes: Bytes) -> Result<()> {
        let writing = || self.doing("writing", path);
        match &self.0.place {
            Place::Local(folder) => folder.put(path, &bytes).doing(writing),
            Place::Remote(_) => self.wait(self.0.objects.put(&self.path(path), bytes.into())).map(drop).doing(writing),
        }
    }

    fn sync_names(&self, path: &str) -> Result<()> {
        let Place::Local(folder) = &self.0.place else { return Ok(()) };
        folder.sync_names(path).doing(|| self.doing("syncing", path))
    }

    fn names(&self, folder: &str) -> Result<Vec<String>> {
        let listing = || self.doing("listing", folder);
        if let Place::Local(local) = &self.0.place {
            return local.names(folder).doing(listing);
        }
        let found: Vec<ObjectMeta> =
            self.wait(self.0.objects.list(Some(&self.path(folder))).try_collect()).doing(listing)?;
        Ok(found.iter().filter_map(|object| object.location.filename().map(String::from)).collect())
    }

    async fn fetch(&self, path: &str) -> Result<Option<Bytes>> {
        if let Place::Local(folder) = &self.0.place {
            return folder.get(path).doing(|| self.doing("reading", path));
        }
        match async { self.0.objects.get(&self.path(path)).await?.bytes().await }.await {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            result => result.map(Some).doing(|| self.doing("reading", path)),
        }
    }

    async fn fetch_ranges(&self, file: &FileRef, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let path = file.object.path();
        let ranges = ranges.iter().map(|range| file.offset + range.start..file.offset + range.end).collect_vec();
        let cut_short = || Error::Unreadable(format!("{path} is shorter than when it was written"));
        if let Place::Local(folder) = &self.0.place {
            return match folder.get_ranges(&path, &ranges) {
                Err(error) if error.kind() == ErrorKind::NotFound => Err(Error::Missing(path)),
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => Err(cut_short()),
                parts => parts.doing(|| self.doing("reading", &path)),
            };
        }
        let is_whole = |(part, range): (&Bytes, &Range<u64>)| part.len() as u64 == range.end - range.start;
        match self.0.objects.get_ranges(&self.path(&path), &ranges).await {
            Ok(parts) if parts.iter().zip(&ranges).all(is_whole) => return Ok(parts),
            Ok(_) => {}
            Err(object_store::Error::NotFound { .. }) => return Err(Error::Missing(path)),
            // Each store has its own way of refusing a range past the end.
            Err(error) => {
                let size = self.0.objects.head(&self.path(&path)).await.map(|object| object.size);
                if !size.is_ok_and(|size| size < file.offset + file.length) {
                    return Err(error).doing(|| self.doing("reading", &path));
                }
            }
        }
        Err(cut_short())
    }

    fn wait<T>(&self, work: impl Future<Output = T>) -> T {
        let _entered = if let Place::Remote(runtime) = &self.0.place { Some(runtime.enter()) } else { None };
        // On a thread of the caller's runtime, a task that has used up its turn would never be woken.
        block_on(tokio::task::unconstrained(work))
    }

    fn wait_for_all<T>(&self, works: impl Iterator<Item = impl Future<Output = Result<T>>>) -> Result<Vec<T>> {
        self.wait(stream::iter(works).buffered(REQUESTS_IN_FLIGHT).try_collect())
    }

    fn path(&self, path: &str) -> Path {
        self.0.root.parts().chain(Path::from(path).parts()).collect()
    }

    fn doing(&self, verb: &str, path: &str) -> String {
        format!("{verb} {path} in {}", self.location())
    }
}
