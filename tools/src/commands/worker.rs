//! `rowback worker`.

use std::net::{IpAddr, SocketAddr};
use std::num::NonZeroUsize;

use clap::Args;
use rowback::{Result, WorkerOptions};

use super::connection::ConnectionFlags;
use super::service::{LogFlags, Signals, parse_address};
use crate::arguments::Global;
use crate::examples;

const EXAMPLES: &str = "rowback worker --scheduler 127.0.0.1:50050 --cores 4 --memory 8G";

#[derive(Args)]
#[command(after_help = examples::help(EXAMPLES))]
pub(crate) struct Worker {
    /// The scheduler to join
    #[arg(long, value_name = "ADDR", value_parser = parse_address)]
    scheduler: SocketAddr,
    /// The address on which it takes two free ports, for the scheduler and for clients
    #[arg(long, value_name = "IP", default_value = "127.0.0.1")]
    bind: IpAddr,
    /// It does two tasks at once for each [default: this machine's, at most one for each 256M of --memory]
    #[arg(long, value_name = "N")]
    cores: Option<NonZeroUsize>,
    #[command(flatten)]
    log: LogFlags,
    #[command(flatten)]
    connection: ConnectionFlags,
}

impl Worker {
    pub(crate) async fn run(self, global: &Global) -> Result<()> {
        if global.memory < crate::allocator::ROOMY_BYTES {
            crate::allocator::be_frugal(1);
        }
        let mut options = WorkerOptions::new(self.scheduler);
        (options.listen, options.cores, options.memory_bytes) = (self.bind, self.cores, global.memory);
        options.credentials = self.connection.to("mysql://".into());
        self.log.start();
        let (worker, mut signals) = (rowback::Worker::new(options).await?, Signals::listen()?);
        worker.run(signals.next()).await
    }
}
