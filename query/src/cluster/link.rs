//! A connection to a scheduler, and the greeting in which it says what it is.

use std::net::SocketAddr;
use std::time::Duration;

use ballista_core::serde::protobuf::GetJobStatusParams;
use ballista_core::serde::protobuf::scheduler_grpc_client::SchedulerGrpcClient;
use tonic::metadata::MetadataValue;
use tonic::transport::{Channel, Endpoint};

use super::{MESSAGE_BYTES, VERSION, require_same_version};
use crate::{Error, Result};

/// A request with the first header gets the other two back.
pub(super) const GREETING_HEADER: &str = "rowback-greeting";
pub(super) const VERSION_HEADER: &str = "rowback-version";
pub(super) const CORES_HEADER: &str = "rowback-cores";

/// How long a process that is alive may take over what is no work for it.
pub(super) const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(super) struct Link {
    pub address: SocketAddr,
    pub scheduler: SchedulerGrpcClient<Channel>,
}

pub(super) fn endpoint(address: impl std::fmt::Display) -> Result<Endpoint> {
    let endpoint = Endpoint::from_shared(format!("http://{address}"));
    let endpoint = endpoint.map_err(|_| Error::Usage(format!("{address} is not an address")))?;
    Ok(endpoint.tcp_nodelay(true).connect_timeout(ANSWER_TIMEOUT))
}

impl Link {
    /// It connects when it is first used, and again after a break.
    pub(super) fn to(address: SocketAddr) -> Result<Self> {
        let scheduler = SchedulerGrpcClient::new(endpoint(address)?.connect_lazy());
        Ok(Self { address, scheduler: scheduler.max_decoding_message_size(MESSAGE_BYTES) })
    }

    /// Gives the cores of the scheduler's workers. `own_role` names this process in an error.
    pub(super) async fn greet(&self, own_role: &str) -> Result<usize> {
        let mut request = tonic::Request::new(GetJobStatusParams::default());
        request.metadata_mut().insert(GREETING_HEADER, MetadataValue::from_static("1"));
        let headers = match tokio::time::timeout(ANSWER_TIMEOUT, self.scheduler.clone().get_job_status(request)).await {
            Ok(Ok(response)) => response.into_parts().0,
            Ok(Err(status)) if status.metadata().contains_key(VERSION_HEADER) => status.metadata().clone(),
            Ok(Err(status)) => return Err(self.unreachable(root_cause(&status))),
            Err(_) => return Err(self.unreachable(format_args!("no answer in {} seconds", ANSWER_TIMEOUT.as_secs()))),
        };
        let header = |name| headers.get(name)?.to_str().ok();
        let version = header(VERSION_HEADER).ok_or_else(|| self.unreachable("what answers there is not Rowback's"))?;
        require_same_version((own_role, VERSION), (&format!("the scheduler at {}", self.address), version))?;
        Ok(header(CORES_HEADER).and_then(|cores| cores.parse().ok()).unwrap_or_default())
    }

    /// It may pass, as when the scheduler is being started.
    fn unreachable(&self, cause: impl std::fmt::Display) -> Error {
        let address = self.address;
        Error::Passing(Box::new(Error::Failed(format!(
            "cannot reach a scheduler at {address}: {cause}\n  try:   rowback scheduler --listen {address}"
        ))))
    }
}

pub(super) fn root_cause(status: &tonic::Status) -> String {
    let causes = std::iter::successors(std::error::Error::source(status), |cause| cause.source());
    causes.last().map_or_else(|| status.message().into(), ToString::to_string)
}
