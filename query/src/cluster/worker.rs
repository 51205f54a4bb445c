//! Ballista's executor, with our codec, which runs nothing but orders that bear the cluster's key.

use std::collections::VecDeque;
use std::fmt;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener};
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use ballista_core::JobId;
use ballista_core::config::TaskSchedulingPolicy;
use ballista_core::registry::BallistaFunctionRegistry;
use ballista_executor::execution_engine::{DefaultExecutionEngine, ExecutionEngine, QueryStageExecutor};
use ballista_executor::executor_process::{ExecutorProcessConfig, start_executor_process};
use ballista_executor::executor_server::TERMINATING;
use ballista_executor::metrics::ExecutorMetricCollectionPolicy;
use datafusion::common::plan_err;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionConfig;
use parking_lot::Mutex;
use rowback_engine::{Archive, ArchiveOptions};
use tokio::runtime::Handle;
use tokio::time::{sleep, timeout};

use super::MESSAGE_BYTES;
use super::key::{Chain, Key};
use super::link::{Link, endpoint};
use super::message::{Order, Reply};
use super::plan::{OrderExec, codec};
use crate::handle::machine_cores;
use crate::remote::{Site, TASKS_PER_CORE, Task};
use crate::{Error, Result, ServerOptions};

pub(super) const WRONG_KEY: &str = "a worker has another key: on several machines or under several users, give each process the same ROWBACK_CLUSTER_KEY";

/// A worker may be started just before its scheduler.
const FIRST_SCHEDULER_WAIT: Duration = Duration::from_secs(5);
const RETRY_PAUSE: Duration = Duration::from_millis(200);
/// What a worker that is asked to stop gives its tasks. Others repeat those that it leaves.
const FAREWELL: Duration = Duration::from_secs(2);
/// The replies that no client has fetched are deleted after this.
const UNFETCHED_SECONDS: u64 = 3600;
/// The tasks on one archive share their connections and their caches, which take an eighth of the memory.
const REMEMBERED_ARCHIVES: usize = 3;
/// What one task may hold: a unit being read, and what is being made of it.
const TASK_BYTES: usize = 128 << 20;

/// How a [`Worker`] starts.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WorkerOptions {
    /// The scheduler to join.
    pub scheduler: SocketAddr,
    /// Where it takes two free ports, which the scheduler and the clients must reach.
    pub listen: IpAddr,
    /// It does two tasks at once for each. By default this machine's, as far as the memory allows.
    pub cores: Option<NonZeroUsize>,
    /// What its tasks may hold together.
    pub memory_bytes: usize,
    /// The option file and the TLS files for the servers that jobs name.
    pub credentials: ServerOptions,
}

impl WorkerOptions {
    /// On loopback, with 1 GiB of memory.
    pub fn new(scheduler: SocketAddr) -> Self {
        let (listen, credentials) = (Ipv4Addr::LOCALHOST.into(), ServerOptions::new("mysql://"));
        Self { scheduler, listen, cores: None, memory_bytes: 1 << 30, credentials }
    }
}

/// Does tasks on whatever archive they name, with the credentials of its own environment. A process can run only one.
#[derive(Debug)]
pub struct Worker {
    desk: Arc<Desk>,
}

/// Where orders are opened and answered.
pub(super) struct Desk {
    options: WorkerOptions,
    cores: usize,
    runtime: Handle,
    sites: Mutex<VecDeque<Arc<Site>>>,
}

impl Worker {
    /// Fails unless the scheduler answers within seconds, and has the same version.
    pub async fn new(options: WorkerOptions) -> Result<Self> {
        Key::find()?;
        if options.listen.is_loopback() && !options.scheduler.ip().is_loopback() {
            let problem = "a scheduler beyond loopback must reach this worker: give --bind this machine's address";
            return Err(Error::Usage(problem.into()));
        }
        await_scheduler(options.scheduler, FIRST_SCHEDULER_WAIT).await?;
        let affordable = (options.memory_bytes / (TASKS_PER_CORE * TASK_BYTES)).max(1);
        let cores = options.cores.map_or(machine_cores().min(affordable), usize::from);
        Ok(Self { desk: Arc::new(Desk { options, cores, runtime: Handle::current(), sites: Mutex::default() }) })
    }

    /// Works until `stop` ends. When it loses its scheduler, or is dropped by it, it joins again.
    pub async fn run(self, stop: impl Future<Output = ()>) -> Result<()> {
        let (mut stop, scheduler) = (std::pin::pin!(stop), self.desk.options.scheduler);
        loop {
            let mut term = std::pin::pin!(self.serve_one_term());
            tokio::select! {
                biased;
                () = &mut stop => return timeout(FAREWELL, term).await.unwrap_or(Ok(())),
                ended = &mut term => ended?,
            }
            tracing::warn!(%scheduler, "has lost its place with the scheduler, and will join again");
            let found_again = async {
                sleep(RETRY_PAUSE).await;
                await_scheduler(scheduler, Duration::MAX).await
            };
            tokio::select! {
                () = &mut stop => return Ok(()),
                found = found_again => found?,
            }
        }
    }

    async fn serve_one_term(&self) -> Result<()> {
        let Desk { options: WorkerOptions { scheduler, listen, .. }, cores, .. } = *self.desk;
        let folder =
            tempfile::tempdir().map_err(|error| Error::Failed(format!("cannot make a temporary folder: {error}")))?;
        let config = Arc::new(self.configuration(folder.path())?);
        let announce = async {
            while !config.health.is_ready() {
                sleep(Duration::from_millis(10)).await;
            }
            tracing::info!(%scheduler, cores, %listen, port = config.port, "joined the cluster");
            std::future::pending().await
        };
        TERMINATING.store(false, Ordering::Release);
        let ended = tokio::select! {
            ended = start_executor_process(config.clone()) => ended,
            never = announce => never,
        };
        ended.map_err(|error| Error::Failed(format!("cannot join the scheduler at {scheduler}: {error}")))
    }

    fn configuration(&self, folder: &Path) -> Result<ExecutorProcessConfig> {
        let WorkerOptions { scheduler, listen, .. } = self.desk.options;
        let bind = || TcpListener::bind((listen, 0)).and_then(|listener| Ok((listener.local_addr()?.port(), listener)));
        let bound = bind().and_then(|first| Ok((first.0, bind()?.0)));
        let (port, grpc_port) = bound.map_err(|error| Error::Failed(format!("cannot listen on {listen}: {error}")))?;
        let (host, endpoint) =
            (if listen.is_ipv6() { format!("[{listen}]") } else { listen.to_string() }, endpoint(scheduler)?);
        let (scalar_functions, aggregate_functions, window_functions, higher_order_functions) = Default::default();
        let no_functions = BallistaFunctionRegistry {
            scalar_functions,
            aggregate_functions,
            window_functions,
            higher_order_functions,
        };
        Ok(ExecutorProcessConfig {
            // Otherwise it is known by the address from which it calls.
            external_host: (!listen.is_unspecified()).then(|| host.clone()),
            bind_host: host,
            port,
            grpc_port,
            vcores: TASKS_PER_CORE * self.desk.cores,
            task_scheduling_policy: TaskSchedulingPolicy::PushStaged,
            work_dir: Some(folder.display().to_string()),
            job_data_ttl_seconds: UNFETCHED_SECONDS,
            job_data_clean_up_interval_seconds: UNFETCHED_SECONDS / 10,
            grpc_max_decoding_message_size: MESSAGE_BYTES as u32,
            grpc_max_encoding_message_size: MESSAGE_BYTES as u32,
            executor_heartbeat_interval_seconds: 1,
            metric_collection_policy: ExecutorMetricCollectionPolicy::Off,
            memory_pool_size: Some(0),
            override_execution_engine: Some(Arc::new(OrdersOnly)),
            // Ballista's own makes a folder to spill to for each client, and orders do not spill there.
            override_runtime_producer: Some(Arc::new(|_| Ok(Arc::default()))),
            override_function_registry: Some(Arc::new(no_functions)),
            override_physical_codec: Some(codec(Some(self.desk.clone()))),
            // Whatever a scheduler calls itself, it is the one that the worker was given.
            override_create_grpc_client_endpoint: Some(Arc::new(move |_| Ok(endpoint.clone()))),
            ..ExecutorProcessConfig::default()
        })
    }
}

async fn await_scheduler(address: SocketAddr, patience: Duration) -> Result<()> {
    let (link, begun) = (Link::to(address)?, Instant::now());
    loop {
        match link.greet("this worker").await {
            Err(Error::Passing(_)) if begun.elapsed() < patience => sleep(RETRY_PAUSE).await,
            greeted => return greeted.map(drop).map_err(Error::lasting),
        }
    }
}

impl Desk {
    /// Blocks. A task that fails has an answer too, since another attempt would fail as well.
    pub(super) fn answer(&self, sealed: &[u8], send: impl Fn(Vec<u8>) -> Result<()> + Sync) -> Result<()> {
        // Found anew, as a key in /tmp may have been cleaned away and made again.
        let (key, mut chain) = (Key::find()?, Chain::default());
        let order = key.open(&mut chain, sealed).ok_or_else(|| Error::Failed(WRONG_KEY.into()));
        let order = order.inspect_err(|_| tracing::warn!("a task came with another key"))?;
        let mut reply = Reply::new(|piece| send(key.seal(&mut chain, piece)?));
        let outcome = Order::<Task>::decode(&order).and_then(|Order { archive, task }| {
            let site = self.site(archive)?;
            task.perform(&site, &mut reply)
        });
        reply.end(outcome.inspect_err(|error| tracing::warn!(code = error.code().number(), "a task failed")))
    }

    fn site(&self, location: String) -> Result<Arc<Site>> {
        if !location.contains("://") && !Path::new(&location).exists() {
            return Err(Error::Failed(format!(
                "the folder {location} is not there\n  try:   an archive in an object store, or a folder that every machine has"
            )));
        }
        let mut sites = self.sites.lock();
        if let Some(site) = sites.iter().find(|site| site.archive.location() == location) {
            return Ok(site.clone());
        }
        let WorkerOptions { memory_bytes, ref credentials, .. } = self.options;
        let site = Arc::new(Site {
            archive: Archive::detached(&ArchiveOptions { memory_bytes, ..ArchiveOptions::new(location) })?,
            credentials: credentials.clone(),
            runtime: self.runtime.clone(),
            memory_bytes: memory_bytes / 2 / (TASKS_PER_CORE * self.cores),
            excerpt: Mutex::default(),
        });
        sites.push_front(site.clone());
        sites.truncate(REMEMBERED_ARCHIVES);
        Ok(site)
    }
}

/// Ballista would run any plan, and DataFusion's own can read and write this machine's files.
struct OrdersOnly;

impl ExecutionEngine for OrdersOnly {
    fn create_query_stage_exec(
        &self,
        job: JobId,
        stage: usize,
        task: usize,
        partitions: Vec<usize>,
        plan: Arc<dyn ExecutionPlan>,
        folder: &str,
        config: &SessionConfig,
    ) -> datafusion::error::Result<Arc<dyn QueryStageExecutor>> {
        let is_order = matches!(plan.children()[..], [only] if only.is::<OrderExec>());
        // The job's id becomes a folder's name.
        if !is_order || !job.as_str().bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
            return plan_err!("this worker runs only Rowback's tasks");
        }
        DefaultExecutionEngine::new().create_query_stage_exec(job, stage, task, partitions, plan, folder, config)
    }
}

impl fmt::Debug for Desk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.options.fmt(f)
    }
}
