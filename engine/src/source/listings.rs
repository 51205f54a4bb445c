//! Listing a source's files and its syncpoints.

use itertools::Itertools;
use rowback_formats::{GtidSet, Position, TableName};
use serde::Serialize;

use super::{Commits, Point, Source};
use crate::catalog::{Era, SyncpointRecord};
use crate::store::FileRef;
use crate::{Result, Stamp};

#[derive(Clone, Debug, Serialize)]
pub struct FileInfo {
    /// `tile`, `run`, `commit_log` or `raw_log`.
    pub kind: &'static str,
    pub table: Option<TableName>,
    /// The object's path in the archive, and where the file starts in it.
    pub object: String,
    pub offset: u64,
    pub size_bytes: u64,
    pub rows: u64,
    pub from: Option<Position>,
    /// `None` for a tile that is not sealed.
    pub to: Option<Position>,
}

/// A point at which a snapshot or a live server was found equal to what the log gave.
#[derive(Clone, Debug, Serialize)]
pub struct Syncpoint {
    pub table: TableName,
    pub point: Point,
    pub rows: u64,
    /// When a live server was compared, and what it had executed at the point.
    pub verified_micros: Option<i64>,
    pub gtids: Option<GtidSet>,
    /// What was compared, unless that was all of the table, on the source.
    pub scope: Option<String>,
}

impl Source {
    /// Every file that the manifest names for it, and for its shards.
    pub fn files(&self) -> Result<Vec<FileInfo>> {
        self.with_shards().map(|source| source.own_files()).flatten_ok().collect()
    }

    /// Its own, and its shards'.
    pub fn syncpoints(&self) -> Result<Vec<Syncpoint>> {
        self.with_shards().map(|source| source.own_syncpoints()).flatten_ok().collect()
    }

    fn own_files(&self) -> Result<Vec<FileInfo>> {
        let record = self.record();
        let info = |kind, table: Option<&Era>, file: FileRef, rows, from, to| FileInfo {
            kind,
            table: table.map(|era| era.last_shape().name.clone()),
            object: file.object.path(),
            offset: file.offset,
            size_bytes: file.length,
            rows,
            from: record.position(from),
            to: record.position(to).filter(|_| to != Stamp::OPEN),
        };
        let mut infos = Vec::new();
        for era in &self.index().eras(record.id)? {
            let files = self.index().era_files(record.id, era.id)?;
            infos.extend(
                files
                    .tiles
                    .iter()
                    .map(|tile| info("tile", Some(era), tile.file, tile.rows, tile.from.max(era.from), tile.until)),
            );
            infos.extend(
                files
                    .runs
                    .iter()
                    .map(|run| info("run", Some(era), run.sorted.file, run.sorted.rows, run.first, run.last)),
            );
        }
        infos.extend(
            self.state.commit_logs.iter().map(|log| info("commit_log", None, log.file, log.rows, log.first, log.last)),
        );
        infos.extend(
            self.index().raw_logs(record.id)?.iter().map(|raw| info("raw_log", None, raw.file, 0, raw.from, raw.to)),
        );
        Ok(infos)
    }

    fn own_syncpoints(&self) -> Result<Vec<Syncpoint>> {
        let mut commits = self.commits();
        self.index()
            .syncpoints(self.record().id)?
            .into_iter()
            .map(|record| Syncpoint::of(record, &mut commits))
            .collect()
    }
}

impl Syncpoint {
    pub(super) fn of(
        SyncpointRecord { table, stamp, rows, verification, .. }: SyncpointRecord,
        commits: &mut Commits,
    ) -> Result<Self> {
        let verified_micros = verification.as_ref().map(|verification| verification.time_micros);
        let (gtids, scope) = verification.map(|verification| (verification.gtids, verification.scope)).unzip();
        Ok(Self { table, point: commits.at(stamp)?, rows, verified_micros, gtids, scope: scope.flatten() })
    }
}
