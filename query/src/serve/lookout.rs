//! Looking for new commits, once for all the consumers that wait for them.

use std::time::Duration;

use rowback_engine::Source;
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::{Result, Rowback};

const PAUSE: Duration = Duration::from_millis(50);

/// It costs the store nothing while no one waits.
pub(super) struct Lookout {
    rowback: Rowback,
    /// What was last seen, and when that look ended.
    last: Mutex<Option<(Source, Instant)>>,
}

impl Lookout {
    pub(super) fn new(rowback: Rowback) -> Self {
        Self { rowback, last: Mutex::new(None) }
    }

    /// The source, by a look that ends after this call begins.
    pub(super) async fn next_look(&self) -> Result<Source> {
        let asked = Instant::now();
        let mut last = self.last.lock().await;
        match &*last {
            Some((source, seen)) if *seen > asked => return Ok(source.clone()),
            Some((_, seen)) => tokio::time::sleep_until(*seen + PAUSE).await,
            None => {}
        }
        let source = self.rowback.run(|rowback| rowback.source()).await?;
        *last = Some((source.clone(), Instant::now()));
        Ok(source)
    }
}
