//! Having a task done: submitting it, waiting for it, and fetching its reply from the worker.

use std::cell::Cell;
use std::collections::HashMap;
use std::io::{self, Seek, Write};
use std::net::SocketAddr;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use ballista_core::client::BallistaClient;
use ballista_core::config::{BALLISTA_ADAPTIVE_PLANNER_ENABLED, BALLISTA_SHUFFLE_COMPRESSION_CODEC};
use ballista_core::serde::protobuf::execute_query_params::Query;
use ballista_core::serde::protobuf::executor_grpc_client::ExecutorGrpcClient;
use ballista_core::serde::protobuf::job_status::Status;
use ballista_core::serde::protobuf::{
    CancelJobParams, CleanJobDataParams, ExecuteQueryParams, ExecutorMetadata, KeyValuePair, PartitionLocation,
    RemoveJobDataParams,
};
use datafusion::arrow::array::AsArray;
use datafusion_proto::bytes::physical_plan_to_bytes_with_extension_codec;
use futures::TryStreamExt;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::time::{sleep, timeout};
use tonic::transport::Channel;
use uuid::Uuid;

use super::MESSAGE_BYTES;
use super::key::{Chain, Key};
use super::link::{ANSWER_TIMEOUT, Link, endpoint, root_cause};
use super::message::{Order, Piece};
use super::plan::{OrderExec, codec};
use crate::remote::{Body, Carrier, IsWanted, Task};
use crate::{Error, Result};

/// Ballista repeats a task whose worker dies under it. These are for one that dies with the reply.
const ATTEMPTS: usize = 4;
const PAUSE: Duration = Duration::from_millis(250);
/// How long a job waits for its first worker, and for another when all have died.
const FIRST_WORKER_WAIT: Duration = Duration::from_secs(5);
const NEXT_WORKER_WAIT: Duration = Duration::from_secs(20);
/// How often a task that takes long looks whether the cluster is still there.
const WATCH_INTERVAL: Duration = Duration::from_secs(3);
const WANT_INTERVAL: Duration = Duration::from_millis(20);
/// HTTP/2's own would hold a reply to a fraction of the network's rate.
const WINDOW_BYTES: u32 = 8 << 20;
/// Sealed pieces do not compress, and a job of one stage has nothing to adapt.
const SETTINGS: [(&str, &str); 2] =
    [(BALLISTA_SHUFFLE_COMPRESSION_CODEC, "none"), (BALLISTA_ADAPTIVE_PLANNER_ENABLED, "false")];

pub(super) struct Client {
    link: Link,
    key: Key,
    id: Uuid,
    archive: String,
    cores: AtomicUsize,
    memory_bytes: usize,
    runtime: &'static Handle,
    /// By their ids.
    workers: Mutex<HashMap<String, (BallistaClient, ExecutorGrpcClient<Channel>)>>,
}

/// Why an attempt has told nothing of its task.
struct Lost(String);

impl Client {
    pub(super) async fn connect(scheduler: SocketAddr, archive: &str, memory_bytes: usize) -> Result<Self> {
        let (runtime, archive) = (runtime()?, archive.into());
        let connecting = runtime.spawn(async move {
            let (link, key, id, (cores, workers)) =
                (Link::to(scheduler)?, Key::find()?, Uuid::new_v4(), Default::default());
            let client = Self { link, key, id, archive, cores, memory_bytes, runtime, workers };
            client.await_workers(FIRST_WORKER_WAIT).await.map(|()| client)
        });
        connecting.await.map_err(|error| Error::Failed(error.to_string()))?
    }

    /// Frees the worker and its disk, if the scheduler answers at once.
    async fn abandon(&self, job_id: String) {
        let mut scheduler = self.link.scheduler.clone();
        let telling = async {
            scheduler.cancel_job(CancelJobParams { job_id: job_id.clone() }).await?;
            scheduler.clean_job_data(CleanJobDataParams { job_id, ..Default::default() }).await
        };
        let _ = timeout(PAUSE, telling).await;
    }

    async fn await_workers(&self, patience: Duration) -> Result<()> {
        let (begun, address) = (Instant::now(), self.link.address);
        loop {
            match self.link.greet("this program").await.map_err(Error::lasting)? {
                0 if begun.elapsed() < patience => sleep(PAUSE).await,
                0 => {
                    return Err(Error::Failed(format!(
                        "the scheduler at {address} has no worker\n  try:   rowback worker --scheduler {address}"
                    )));
                }
                cores => {
                    self.cores.store(cores, Relaxed);
                    return Ok(());
                }
            }
        }
    }

    /// Ends only when no task can end any more.
    async fn watch(&self) -> Error {
        loop {
            sleep(WATCH_INTERVAL).await;
            if let Err(error) = self.await_workers(NEXT_WORKER_WAIT).await {
                return error;
            }
        }
    }

    async fn attempt(
        &self,
        plan: &[u8],
        chain: Chain,
        job_id: &Cell<Option<String>>,
    ) -> Result<Result<(Value, Body)>, Lost> {
        let location = self.run(plan, job_id).await?;
        let worker = location.executor_meta.clone().unwrap_or_default();
        let fetched = self.fetch(location, &worker, chain).await.map_err(|Lost(why)| {
            self.workers.lock().remove(&worker.id);
            Lost(format!("cannot fetch a result from the worker at {}:{}: {why}", worker.host, worker.port))
        });
        Ok(fetched?.map_err(|error| match error {
            Error::Failed(_) => error.context(format_args!("the worker on {}:{}", worker.host, worker.port)),
            error => error,
        }))
    }

    /// Gives where the reply is.
    async fn run(&self, plan: &[u8], job_id: &Cell<Option<String>>) -> Result<PartitionLocation, Lost> {
        let mut request = tonic::Request::new(ExecuteQueryParams {
            query: Some(Query::PhysicalPlan(plan.into())),
            settings: SETTINGS.map(|(key, value)| KeyValuePair { key: key.into(), value: Some(value.into()) }).into(),
            session_id: self.id.to_string(),
            operation_id: Uuid::new_v4().to_string(),
        });
        ballista_core::version::insert_version_header(request.metadata_mut());
        let lost = |status| Lost(root_cause(&status));
        let mut updates = self.link.scheduler.clone().execute_query_push(request).await.map_err(lost)?.into_inner();
        while let Some(update) = updates.message().await.map_err(lost)? {
            let job = update.status.unwrap_or_default();
            job_id.set(Some(job.job_id));
            match job.status {
                Some(Status::Successful(mut job)) => {
                    return job.partition_location.pop().ok_or_else(|| Lost("it gave no reply".into()));
                }
                Some(Status::Failed(job)) => return Err(Lost(job.error)),
                _ => {}
            }
        }
        Err(Lost("the scheduler has forgotten it".into()))
    }

    /// Nothing of a reply is used before all of it is here, since another attempt may give its rows in another order.
    async fn fetch(
        &self,
        location: PartitionLocation,
        worker: &ExecutorMetadata,
        mut chain: Chain,
    ) -> Result<Result<(Value, Body)>, Lost> {
        let (mut flight, mut control) = self.connection(worker).await?;
        let (layout, partition) = (location.layout(), location.partition_id.unwrap_or_default());
        let cleaning = RemoveJobDataParams { job_id: partition.job_id.clone(), ..Default::default() };
        let partition = partition.into();
        let fetching = flight.fetch_partition(&worker.id, &partition, location.file_id, layout, false);
        let mut batches = timeout(ANSWER_TIMEOUT, fetching).await??;
        let mut body = tempfile::spooled_tempfile(self.memory_bytes / (8 * self.cores()));
        let unkept = |error| Error::Failed(format!("cannot keep a worker's reply in a temporary file: {error}"));
        while let Some(batch) = timeout(ANSWER_TIMEOUT, batches.try_next()).await?? {
            let pieces = batch.columns().iter().filter_map(|column| column.as_binary_opt::<i32>()).flatten().flatten();
            for sealed in pieces {
                let piece = self.key.open(&mut chain, sealed).ok_or_else(|| Lost("it has been altered".into()))?;
                match Piece::decode(piece)? {
                    Piece::Body(bytes) => match body.write_all(&bytes) {
                        Ok(()) => {}
                        Err(error) => return Ok(Err(unkept(error))),
                    },
                    Piece::Outcome(outcome) => {
                        self.runtime.spawn(async move { control.remove_job_data(cleaning).await });
                        return Ok(body.rewind().map_err(unkept).and(outcome).map(|it| (it, Box::new(body) as Body)));
                    }
                }
            }
        }
        Err(Lost("it ends early".into()))
    }

    async fn connection(
        &self,
        worker: &ExecutorMetadata,
    ) -> Result<(BallistaClient, ExecutorGrpcClient<Channel>), Lost> {
        if let Some(known) = self.workers.lock().get(&worker.id) {
            return Ok(known.clone());
        }
        let (host, port) = (&worker.host, worker.port as u16);
        let connecting =
            BallistaClient::try_new(host, port, MESSAGE_BYTES, false, None, 1, 0, WINDOW_BYTES, WINDOW_BYTES);
        let flight = timeout(ANSWER_TIMEOUT, connecting).await??;
        let control = ExecutorGrpcClient::new(endpoint(format_args!("{host}:{}", worker.grpc_port))?.connect_lazy());
        Ok(self.workers.lock().entry(worker.id.clone()).or_insert((flight, control)).clone())
    }
}

impl Carrier for Client {
    fn cores(&self) -> usize {
        self.cores.load(Relaxed)
    }

    fn call(&self, task: &Task, is_wanted: IsWanted) -> Result<(Value, Body)> {
        let (order, mut chain) = (Order { archive: self.archive.clone(), task }, Chain::default());
        let order = OrderExec::new(self.key.seal(&mut chain, order.encode()?)?.into());
        let plan = physical_plan_to_bytes_with_extension_codec(std::sync::Arc::new(order), codec(None).as_ref())?;
        let job_id = Cell::default();
        let attempts = async {
            let mut cause = String::new();
            for _ in 0..ATTEMPTS {
                match self.attempt(&plan, chain, &job_id).await {
                    Ok(reply) => return reply,
                    Err(Lost(why)) => cause = why,
                }
                sleep(PAUSE).await;
                self.await_workers(NEXT_WORKER_WAIT).await?;
            }
            Err(Error::Failed(format!("a task was lost {ATTEMPTS} times: {}", own_words(&cause))))
        };
        let unwanted = async {
            while is_wanted() {
                sleep(WANT_INTERVAL).await;
            }
        };
        self.runtime.block_on(async {
            tokio::select! {
                reply = attempts => reply,
                error = self.watch() => Err(error),
                () = unwanted => {
                    if let Some(job_id) = job_id.take() {
                        self.abandon(job_id).await;
                    }
                    Err(Error::Failed("the job was cancelled".into()))
                }
            }
        })
    }
}

/// Calls block threads of the caller's runtime, and must be able to end while that is being shut down.
fn runtime() -> Result<&'static Handle> {
    static RUNTIME: LazyLock<io::Result<Runtime>> =
        LazyLock::new(|| Builder::new_multi_thread().thread_name("rowback-cluster").enable_all().build());
    RUNTIME.as_ref().map(Runtime::handle).map_err(|error| Error::Failed(format!("cannot start the client: {error}")))
}

/// Ballista wraps a worker's refusal in layers of its own.
fn own_words(cause: &str) -> &str {
    use super::worker::WRONG_KEY;
    if cause.contains(WRONG_KEY) { WRONG_KEY } else { cause }
}

impl<E: std::error::Error> From<E> for Lost {
    fn from(error: E) -> Self {
        Self(error.to_string())
    }
}
