//! One process's way to a shared store, on which requests fail, lose their replies, and stall while others work.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Weak};

use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt};
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore, PutMode,
    PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};
use rand::Rng;

use super::World;

/// How often, in a thousand requests, each thing happens.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Odds {
    pub failure: u32,
    pub lost_reply: u32,
    pub stall: u32,
    pub death: u32,
}

pub(super) struct FaultyStore {
    world: Weak<World>,
    /// Nothing gets through any more, so a killed process does not clean up either.
    pub is_dead: AtomicBool,
    /// Whether a request has failed since this was last cleared.
    pub has_failed: AtomicBool,
}

impl FaultyStore {
    pub(super) fn new(world: &Arc<World>) -> Arc<Self> {
        Arc::new(Self { world: Arc::downgrade(world), is_dead: false.into(), has_failed: false.into() })
    }

    fn happens(world: &World, odds: fn(&Odds) -> u32) -> bool {
        let odds = odds(&world.odds.lock());
        world.random.lock().random_ratio(odds, 1000)
    }

    /// What can happen on the way there, or on the way back.
    fn hazard(&self, world: &Arc<World>) -> Result<()> {
        if !self.is_dead.load(SeqCst) && Self::happens(world, |odds| odds.stall) {
            world.let_others_work();
        }
        self.is_dead.fetch_or(Self::happens(world, |odds| odds.death), SeqCst);
        if self.is_dead.load(SeqCst) || Self::happens(world, |odds| odds.failure) {
            self.has_failed.store(true, SeqCst);
            return Err(Error::Generic { store: "simulated", source: "timed out".into() });
        }
        Ok(())
    }

    /// The shared store is in memory, so each of its requests is ready at once.
    fn request<T>(&self, request: impl FnOnce(&World) -> Result<T>) -> Result<T> {
        let world =
            self.world.upgrade().ok_or_else(|| Error::Generic { store: "simulated", source: "it is over".into() })?;
        self.hazard(&world)?;
        let outcome = request(&world);
        self.hazard(&world).and(outcome)
    }
}

#[async_trait::async_trait]
impl ObjectStore for FaultyStore {
    async fn put_opts(&self, path: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        let put =
            |world: &World| world.objects.put_opts(path, payload.clone(), options.clone()).now_or_never().unwrap();
        let outcome = self.request(put);
        // The client sends it again.
        let is_lost =
            |world: Arc<World>| options.mode == PutMode::Create && Self::happens(&world, |odds| odds.lost_reply);
        if self.world.upgrade().is_some_and(is_lost) { self.request(put) } else { outcome }
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        self.request(|world| world.objects.get_opts(path, options).now_or_never().unwrap())
    }

    fn delete_stream(&self, paths: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        let delete = |path| {
            self.request(|world| {
                world.objects.delete_stream(stream::iter([path]).boxed()).next().now_or_never().flatten().unwrap()
            })
        };
        stream::iter(paths.collect::<Vec<_>>().now_or_never().unwrap().into_iter().map(delete).collect::<Vec<_>>())
            .boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.request(|world| Ok(world.objects.list(prefix))).unwrap_or_else(|error| stream::iter([Err(error)]).boxed())
    }

    async fn put_multipart_opts(&self, _: &Path, _: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        unreachable!("an archive puts each object whole")
    }

    async fn list_with_delimiter(&self, _: Option<&Path>) -> Result<ListResult> {
        unreachable!("an archive lists flat folders")
    }

    async fn copy_opts(&self, _: &Path, _: &Path, _: CopyOptions) -> Result<()> {
        unreachable!("an archive copies nothing")
    }
}

impl fmt::Debug for FaultyStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("FaultyStore")
    }
}

impl fmt::Display for FaultyStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
