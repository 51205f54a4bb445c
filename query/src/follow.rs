//! Following a live server.

use rowback_engine::{FollowOptions, FollowPolicy, Monitor};

use crate::{Result, Rowback, SourceOptions};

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
}

pub(crate) struct StopOnDrop<'a>(pub(crate) &'a Monitor);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.stop();
    }
}
