//! Following a live server.

use std::time::Duration;

use rowback_engine::{FollowOptions, FollowPolicy, Monitor};

use crate::connection::Reach;
use crate::handle::unblock;
use crate::{Result, Rowback, ServerOptions, SourceOptions};

const AWAY_WAIT: Duration = Duration::from_secs(2);

impl Rowback {
    /// Snapshots the tables that need it, and stores each commit within a second, with upkeep alongside. It reports
    /// through `tracing`, and `monitor` tells how it is doing.
    ///
    /// It runs until [`Monitor::stop`] is called or the future is dropped, and then stores what it has received. A
    /// fault at the start is an error. Later ones are retried, but for damage to the archive and a newer follower.
    pub async fn follow(
        &self,
        server: impl Into<SourceOptions>,
        policy: FollowPolicy,
        monitor: &Monitor,
    ) -> Result<()> {
        let access = server.into().negotiate().await?;
        let (options, own) =
            (FollowOptions { access, source: self.options.source_name.clone(), policy }, monitor.clone());
        let _stopper = StopOnDrop(monitor);
        self.run(move |this| Ok(this.archive.follow(&options, &own)?)).await
    }

    /// Waits while nothing answers at the server's address, which `monitor` shows as a fault of this source. Gives
    /// `false` if [`Monitor::stop`] ends the wait.
    pub async fn wait_for_server(&self, server: &ServerOptions, monitor: &Monitor) -> Result<bool> {
        while let Reach::Away(fault) = server.reach().await? {
            let (source, monitor) = (self.options.source_name.clone().unwrap_or_default(), monitor.clone());
            if !unblock(move || Ok(monitor.wait_out(source, &fault, AWAY_WAIT).is_ok())).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

pub(crate) struct StopOnDrop<'a>(pub(crate) &'a Monitor);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.stop();
    }
}
