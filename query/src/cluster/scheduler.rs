//! Ballista's scheduler, with our codec and short time limits.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::HeaderValue;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use axum::serve::ListenerExt;
use ballista_core::config::TaskSchedulingPolicy;
use ballista_core::serde::protobuf::scheduler_grpc_server::SchedulerGrpcServer;
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::{SchedulerConfig, TaskDistributionPolicy};
use ballista_scheduler::scheduler_process::create_scheduler;
use ballista_scheduler::scheduler_server::JobIdGenerator;
use ballista_scheduler::state::executor_manager::ExecutorManager;
use datafusion::execution::SessionStateBuilder;
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use tokio::net::TcpListener;

use super::link::{CORES_HEADER, GREETING_HEADER, VERSION_HEADER};
use super::{MESSAGE_BYTES, VERSION, plan};
use crate::remote::TASKS_PER_CORE;
use crate::{Error, Result};

/// A worker that has missed so many of its heartbeats, one each second, is dropped.
const SILENCE_SECONDS: u64 = 5;

/// Hands the tasks of jobs to [`Worker`](super::Worker)s. It needs no archive and no key, and cannot read a task.
#[derive(Debug)]
pub struct Scheduler {
    listener: TcpListener,
    address: SocketAddr,
}

impl Scheduler {
    /// Port 0 takes any that is free.
    pub async fn bind(address: SocketAddr) -> Result<Self> {
        let failed = |error| Error::Failed(format!("cannot listen on {address}: {error}"));
        let listener = TcpListener::bind(address).await.map_err(failed)?;
        Ok(Self { address: listener.local_addr().map_err(failed)?, listener })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until its future is dropped.
    pub async fn run(self) -> Result<()> {
        let config = Arc::new(configuration(self.address));
        let failed = |error| Error::Failed(format!("cannot start the scheduler: {error}"));
        let cluster = BallistaCluster::new_from_config(&config).await.map_err(failed)?;
        let scheduler = create_scheduler::<LogicalPlanNode, PhysicalPlanNode>(cluster, config).await.map_err(failed)?;
        let greeting = from_fn_with_state(scheduler.state.executor_manager.clone(), answer_greeting);
        let service = SchedulerGrpcServer::new(scheduler).max_decoding_message_size(MESSAGE_BYTES);
        let routes = tonic::service::Routes::new(service).into_axum_router().layer(greeting);
        let listener = self.listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        let served = axum::serve(listener, routes.into_make_service_with_connect_info::<SocketAddr>()).await;
        served.map_err(|error| Error::Failed(format!("cannot serve on {}: {error}", self.address)))
    }
}

fn configuration(address: SocketAddr) -> SchedulerConfig {
    SchedulerConfig {
        bind_port: address.port(),
        scheduling_policy: TaskSchedulingPolicy::PushStaged,
        task_distribution: TaskDistributionPolicy::RoundRobin,
        executor_timeout_seconds: SILENCE_SECONDS,
        expire_dead_executor_interval_seconds: 1,
        // The client decides how long to wait for a new worker. This is for the tasks of one that has gone too.
        no_executors_grace_period_seconds: 60,
        // That would ask every worker about every task. The client tells the one that has its reply.
        finished_job_data_clean_up_interval_seconds: 0,
        finished_job_state_clean_up_interval_seconds: 5,
        grpc_client_max_message_size: MESSAGE_BYTES as u32,
        override_physical_codec: Some(plan::codec(None)),
        // Each job gets a session, and ours need none of DataFusion's functions.
        override_session_builder: Some(Arc::new(|config| Ok(SessionStateBuilder::new().with_config(config).build()))),
        job_id_generator: Some(Arc::new(RandomIds)),
        ..SchedulerConfig::default()
    }
}

/// Ballista's own can be guessed, and keep a thread that wakes every millisecond.
struct RandomIds;

#[async_trait::async_trait]
impl JobIdGenerator for RandomIds {
    async fn next_id(&self) -> String {
        uuid::Uuid::new_v4().to_string()
    }
}

async fn answer_greeting(State(workers): State<ExecutorManager>, request: Request, next: Next) -> Response {
    let is_greeting = request.headers().contains_key(GREETING_HEADER);
    let mut response = next.run(request).await;
    if is_greeting {
        let workers = workers.get_executors_state().await.unwrap_or_default();
        let cores: usize =
            workers.iter().map(|(worker, ..)| worker.specification.vcores as usize / TASKS_PER_CORE).sum();
        response.headers_mut().insert(VERSION_HEADER, HeaderValue::from_static(VERSION));
        response.headers_mut().insert(CORES_HEADER, cores.into());
    }
    response
}
