//! `rowback scheduler`.

use std::net::SocketAddr;

use clap::Args;
use rowback::Result;

use super::service::{LogFlags, Signals, parse_address};
use crate::examples;
use crate::terminal;

const EXAMPLES: &str = "rowback scheduler --listen 127.0.0.1:50050";

#[derive(Args)]
#[command(after_help = examples::help(EXAMPLES))]
pub(crate) struct Scheduler {
    /// Where workers and clients reach it; a port alone means loopback
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:50050", value_parser = parse_address)]
    listen: SocketAddr,
    #[command(flatten)]
    log: LogFlags,
}

impl Scheduler {
    pub(crate) async fn run(self) -> Result<()> {
        let (scheduler, mut signals) = (rowback::Scheduler::bind(self.listen).await?, Signals::listen()?);
        self.log.start();
        terminal::note(format_args!("scheduling on {}", scheduler.address()));
        tokio::select! {
            outcome = scheduler.run() => outcome,
            () = signals.next() => Ok(()),
        }
    }
}
