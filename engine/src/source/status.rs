//! Reports on what a source holds.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use rowback_formats::{Flavor, GtidSet, Position, TableName};
use serde::Serialize;

use super::{Coverage, Point, Source, Syncpoint};
use crate::catalog::{Era, EraId, LogFile, Membership, Merge, SyncpointRecord};
use crate::{Result, Stamp};

#[derive(Clone, Debug, Serialize)]
pub struct SourceStatus {
    pub name: String,
    pub flavor: Flavor,
    pub server_version: u32,
    pub latest: Point,
    /// The time up to which every commit has been seen.
    pub known_until_micros: Option<i64>,
    pub gtids: GtidSet,
    /// The unbroken stretches of the log, and what is missing between them.
    pub logs: Vec<Span>,
    pub gaps: Vec<String>,
    pub tables: Vec<TableStatus>,
    /// The sizes of what belongs to no table.
    pub commit_log_bytes: u64,
    pub raw_log_bytes: u64,
    /// The last that there was.
    pub follower: Option<FollowerStatus>,
    /// For the global source. It lists no tables, as its shards do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub merge: Option<MergeStatus>,
}

#[derive(Clone, Debug, Serialize)]
pub struct MergeStatus {
    pub routes: Vec<String>,
    pub shards: Vec<ShardStatus>,
    /// What keeps the global log from going on.
    pub waiting: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ShardStatus {
    pub name: String,
    /// Up to where all of its log is merged. `None` until it has joined.
    pub merged: Option<String>,
    /// The time up to which its own log is known.
    pub known_until_micros: Option<i64>,
    /// Whether its follower has written in the last seconds.
    pub is_followed: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct FollowerStatus {
    /// Whether it has written in the last seconds, and not to say that it ends.
    pub is_running: bool,
    pub written_micros: i64,
    /// Where the server's log stood then.
    pub server_position: Option<String>,
    /// What it had received, stored or not.
    pub retrieved_gtids: GtidSet,
    pub log_expiry_seconds: Option<u64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Span {
    pub from: Point,
    pub to: Point,
}

#[derive(Clone, Debug, Serialize)]
pub struct TableStatus {
    /// Its last name.
    pub name: TableName,
    pub dropped: bool,
    /// Whether the source keeps it out by now.
    pub excluded: bool,
    pub size_bytes: u64,
    /// The files of changes that compaction has not folded into tiles.
    pub runs: u64,
    pub coverage: Vec<Coverage>,
    /// What keeps its first snapshot from reaching further back in the log.
    pub barrier: Option<String>,
    /// The last that is of all its rows.
    pub syncpoint: Option<Syncpoint>,
}

impl Source {
    pub fn status(&self) -> Result<SourceStatus> {
        let (record, is_unexpired) = (self.record(), |log: &LogFile| log.end_stamp() >= self.horizon());
        let stretches = self.logs().stretches().filter(|(_, last)| is_unexpired(last));
        let gaps = self.logs().gaps().filter(|(before, _)| is_unexpired(before));
        let eras = if self.is_global() { Vec::new() } else { self.index().eras(record.id)? };
        let syncpoints =
            self.index().whole_syncpoints(record.id)?.into_iter().map(|point| (point.era, point)).collect();
        Ok(SourceStatus {
            name: record.name.clone(),
            flavor: record.flavor,
            server_version: self.server_version(),
            latest: self.describe(self.latest())?,
            known_until_micros: self.time_spans().last().map(|span| span.until_micros),
            gtids: self.executed(),
            commit_log_bytes: self.state.commit_logs.iter().map(|log| log.file.length).sum(),
            raw_log_bytes: self.index().raw_logs(record.id)?.iter().map(|raw| raw.file.length).sum(),
            follower: self.follower_status(),
            merge: self.merge().map(|merge| self.merge_status(merge)),
            logs: stretches.map(|(first, last)| self.span(first, last)).try_collect()?,
            gaps: gaps.map(|(before, after)| record.describe_gap(before, Some(after.slot))).collect(),
            tables: by_table(&eras)
                .into_iter()
                .map(|((name, dropped), eras)| self.table_status(name, dropped, &eras, &syncpoints))
                .try_collect()?,
        })
    }

    fn merge_status(&self, merge: &Merge) -> MergeStatus {
        let stored = self.shards();
        let status = |name: &String| {
            let (shard, progress) = (stored.iter().find(|shard| shard.name() == name), merge.progress(name));
            ShardStatus {
                name: name.clone(),
                merged: shard.zip(progress).map(|(shard, progress)| shard.record().place(progress.cut.through)),
                known_until_micros: shard.and_then(|shard| Some(shard.time_spans().last()?.until_micros)),
                is_followed: shard.is_some_and(Self::is_followed),
            }
        };
        let shards = merge.shards.iter().filter(|(_, it)| **it != Membership::Removed).map(|(name, _)| status(name));
        MergeStatus { routes: merge.routes.clone(), shards: shards.collect(), waiting: merge.waiting.clone() }
    }

    fn follower_status(&self) -> Option<FollowerStatus> {
        let (follower, mut retrieved_gtids) = (self.state.head.follower.as_ref()?, self.executed());
        retrieved_gtids.union_with(&follower.sighting.retrieved_gtids);
        Some(FollowerStatus {
            is_running: self.state.head.is_followed(),
            written_micros: follower.written_micros,
            server_position: follower.sighting.server_position.as_ref().map(Position::to_string),
            retrieved_gtids,
            log_expiry_seconds: follower.sighting.log_expiry_seconds,
        })
    }

    fn span(&self, first: &LogFile, last: &LogFile) -> Result<Span> {
        let (from, to) = self
            .commits()
            .ends(Stamp::new(first.slot, first.head_end.max(first.start)).max(self.horizon()), last.end_stamp())?;
        Ok(Span { from, to })
    }

    fn table_status(
        &self,
        name: TableName,
        dropped: Option<Stamp>,
        eras: &[&Era],
        syncpoints: &HashMap<EraId, SyncpointRecord>,
    ) -> Result<TableStatus> {
        let (mut size_bytes, mut runs) = (0, 0);
        for era in eras {
            let files = self.index().era_files(self.record().id, era.id)?;
            runs += files.runs.len() as u64;
            size_bytes += files.into_records(era.id).filter_map(|record| Some(record.file()?.length)).sum::<u64>();
        }
        let barrier =
            eras.iter().min_by_key(|era| era.exact_from).and_then(|era| Some(era.barrier.as_ref()?.to_string()));
        let syncpoint = eras.iter().filter_map(|era| syncpoints.get(&era.id)).max_by_key(|point| point.stamp);
        let syncpoint = syncpoint.map(|point| Syncpoint::of(point.clone(), &mut self.commits())).transpose()?;
        Ok(TableStatus {
            excluded: self.excludes(&name),
            name,
            dropped: dropped.is_some(),
            size_bytes,
            runs,
            barrier,
            syncpoint,
            coverage: self.coverage(eras)?,
        })
    }

    /// Its tables' states, or else those of its shards' tables.
    pub fn stored_tables(&self) -> Result<Vec<TableStatus>> {
        self.with_shards().map(|source| Ok(source.status()?.tables)).flatten_ok().collect()
    }
}

/// Groups eras by their table's last name and the stamp that dropped it. Eras of one name on either side of a gap
/// are shown as one table.
fn by_table(eras: &[Era]) -> BTreeMap<(TableName, Option<Stamp>), Vec<&Era>> {
    let mut tables = BTreeMap::<_, Vec<_>>::new();
    for chain in eras.iter().into_group_map_by(|era| era.table).into_values() {
        if let Some(last) = chain.iter().max_by_key(|era| (era.exact_from, era.id)) {
            tables.entry((last.last_shape().name.clone(), last.dropped_at())).or_default().extend(&chain);
        }
    }
    tables
}
