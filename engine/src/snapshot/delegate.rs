//! Having workers read a snapshot's ranges. The window spans all attempts, so it does not matter which one is kept.

use std::num::NonZeroU64;
use std::sync::Arc;

use itertools::Itertools;
use mysql_async::Opts;
use serde::{Deserialize, Serialize};

use super::read::{Piece, Range};
use super::tables::Reading;
use crate::server::{Server, Throttle};
use crate::store::Staging;
use crate::task::{Steps, delegate};
use crate::work::side_by_side;
use crate::{Archive, Result, Workers};

/// However large the cluster, the server has its own work to do.
const MAX_READERS: usize = 32;

/// Ranges that one connection reads in turn.
#[derive(Serialize, Deserialize)]
pub(crate) struct RangeReads {
    server: Server,
    ranges: Vec<Range>,
    piece_bytes: usize,
    bytes_per_second: Option<NonZeroU64>,
}

impl Reading<'_> {
    pub(super) fn delegate(&self, workers: &Arc<dyn Workers>, ranges: &[Range]) -> Result<Vec<Piece>> {
        let tasks = self.archive.cut_into_tasks(ranges, |range| range.estimated_bytes, workers.cores());
        // Under a rate, a task that waited for its core would leave its share unused.
        let waiting = if self.throttle.share(1).is_some() { 0 } else { workers.cores() };
        let readers = (workers.cores() + waiting).min(MAX_READERS).min(tasks.len()).max(1);
        let (piece_bytes, bytes_per_second) = (self.archive.budget().file_bytes, self.throttle.share(readers));
        let pieces = side_by_side(&mut vec![(); readers], &tasks, |(), ranges| {
            let reads =
                RangeReads { server: self.server.clone(), ranges: ranges.to_vec(), piece_bytes, bytes_per_second };
            let pieces: Vec<Piece> = delegate(workers, Steps::Read(reads), self.staging)?;
            self.progress.advance(pieces.iter().flatten().flatten().map(|file| file.rows).sum());
            Ok(pieces)
        });
        Ok(pieces?.into_iter().concat())
    }
}

impl RangeReads {
    pub(crate) fn perform(&self, archive: &Archive, options: &Opts, staging: &Staging) -> Result<Vec<Piece>> {
        let mut session = self.server.connect(options, archive.stop())?;
        let throttle = Throttle::new(self.bytes_per_second, archive.stop());
        self.ranges.iter().map(|range| range.read(&mut session, staging, self.piece_bytes, (&throttle, &()))).collect()
    }
}
