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
use crate::{Archive, Error, Result, Workers};

/// However large the cluster, the server has its own work to do.
const MAX_READERS: usize = 32;

/// Ranges that one connection reads in turn.
#[derive(Serialize, Deserialize)]
pub(crate) struct RangeReads {
    server: Server,
    /// The name of a lock that the job holds. Two MariaDBs can be alike in all else, and `localhost` on any machine.
    mark: String,
    ranges: Vec<Range>,
    piece_bytes: usize,
    bytes_per_second: Option<NonZeroU64>,
}

impl Reading<'_> {
    pub(super) fn delegate(&self, workers: &Arc<dyn Workers>, ranges: &[Range]) -> Result<Vec<Piece>> {
        let tasks = self.archive.cut_into_tasks(ranges, |range| range.estimated_bytes, workers.cores());
        let readers = workers.slots().min(MAX_READERS).min(tasks.len()).max(1);
        let (piece_bytes, bytes_per_second) = (self.archive.budget().file_bytes, self.throttle.share(readers));
        let (mut marker, mark) = (self.connect()?, format!("rowback:{}", uuid::Uuid::new_v4()));
        marker.execute(&format!("DO GET_LOCK('{mark}', 0)"))?;
        let pieces = side_by_side(&mut vec![(); readers], &tasks, |(), ranges| {
            let reads = RangeReads {
                server: self.server.clone(),
                mark: mark.clone(),
                ranges: ranges.to_vec(),
                piece_bytes,
                bytes_per_second,
            };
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
        if session.query_one::<Option<u64>>(&format!("SELECT IS_USED_LOCK('{}')", self.mark))?.is_none() {
            return Err(Error::Input(format!("{} is not the one that the client reads", session.label())));
        }
        let throttle = Throttle::new(self.bytes_per_second, archive);
        self.ranges.iter().map(|range| range.read(&mut session, staging, self.piece_bytes, (&throttle, &()))).collect()
    }
}
