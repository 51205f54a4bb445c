//! Jobs on Apache DataFusion Ballista.
//!
//! Each [task](crate::remote::Task) is a Ballista job of one partition. Ballista places it, watches its worker, and
//! places it again if that dies. So a death costs only the tasks that were running, and each result can be taken as
//! soon as it is there.

mod client;
mod key;
mod link;
mod message;
mod plan;
mod scheduler;
mod worker;

use std::net::SocketAddr;
use std::sync::Arc;

pub use scheduler::Scheduler;
pub use worker::{Worker, WorkerOptions};

use crate::remote::{Remote, Site};
use crate::{Error, Result, Rowback};

/// Tasks have no stable format, so all of a cluster's processes must have the same.
const VERSION: &str = concat!("Rowback ", env!("CARGO_PKG_VERSION"));
/// Far above what a task or a piece of its reply takes.
const MESSAGE_BYTES: usize = 256 << 20;

impl Rowback {
    /// A handle whose sessions, exports, restores, compactions and snapshots run on the workers of this scheduler.
    ///
    /// The cluster's key is `ROWBACK_CLUSTER_KEY`, or else one that this user's processes on this machine share.
    pub async fn on_cluster(self, scheduler: SocketAddr) -> Result<Self> {
        let (archive, memory_bytes) = (self.archive.clone(), self.options.memory_bytes);
        let carrier = Box::new(client::Client::connect(scheduler, archive.location(), memory_bytes).await?);
        let (credentials, excerpt) = Default::default();
        let here = Site { archive, credentials, runtime: tokio::runtime::Handle::current(), memory_bytes, excerpt };
        Ok(Self { remote: Some(Arc::new(Remote { carrier, here })), ..self })
    }
}

fn require_same_version((one, its): (&str, &str), (other, others): (&str, &str)) -> Result<()> {
    match its == others {
        true => Ok(()),
        false => Err(Error::Failed(format!(
            "{one} is {its} and {other} is {others}\n  try:   the same version of rowback on every machine of the cluster"
        ))),
    }
}
