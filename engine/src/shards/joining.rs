//! Finding a place at which shards can join without cutting through a transaction.

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;
use std::time::SystemTime;

use itertools::Itertools;
use rowback_formats::temporal::MICROS_PER_SECOND;

use super::item::{gtrid, visit};
use super::lane::Lane;
use crate::catalog::{Base, Cut, LogFile, Prepare, ShardProgress};
use crate::{Archive, Error, Monitor, PointSpec, Result, Source, Stamp};

/// How far apart the shards' times may still be, once they are corrected.
const MAX_SKEW_MICROS: i64 = 3 * MICROS_PER_SECOND;

/// Lanes that are passing their commits, until none of them has part of a transaction.
pub(super) struct Joining {
    /// When their first cuts were chosen.
    since: SystemTime,
    /// For the first shards, the time up to which all of their commits are passed, and that of the last so far.
    start_micros: Option<i64>,
    pub passed_micros: i64,
    /// The branches whose siblings those cuts may have, each with its lane, once every lane is known that far.
    torn: Option<Vec<(usize, Prepare)>>,
}

impl Joining {
    pub(super) fn new(start_micros: Option<i64>) -> Self {
        Self { since: SystemTime::now(), start_micros, passed_micros: start_micros.unwrap_or(0), torn: None }
    }

    /// The lane that must be known further before anything is merged.
    pub(super) fn survey(&mut self, archive: &Archive, lanes: &[Lane]) -> Result<Option<usize>> {
        let behind = lanes.iter().position(|lane| self.torn.is_none() && !lane.has_all_by(self.since));
        if self.torn.is_none() && behind.is_none() {
            self.torn = Some(torn(archive, lanes)?);
        }
        Ok(behind)
    }

    /// A lane that has yet to pass such a branch, and the id of its transaction.
    pub(super) fn obstacle<'a>(&'a mut self, lanes: &[Lane]) -> Option<(usize, &'a str)> {
        let is_passed = |(lane, prepare): &mut (usize, Prepare)| {
            !lanes[*lane].branches(gtrid(&prepare.xid)).iter().any(|branch| branch.prepare.end == prepare.end)
        };
        let torn = self.torn.as_mut()?;
        while torn.pop_if(is_passed).is_some() {}
        torn.last().map(|(lane, prepare)| (*lane, gtrid(&prepare.xid)))
    }

    pub(super) fn is_over(&mut self, lanes: &[Lane]) -> bool {
        let is_early = |lane: &Lane| lane.head().is_some_and(|head| Some(head.time_micros) <= self.start_micros);
        self.torn.is_some() && !lanes.iter().any(is_early) && self.obstacle(lanes).is_none()
    }
}

/// A lane that stands where the global log does, at `merged_micros`, or as near as its tables are known. For the
/// first shards that is the present. One that comes back does not stand before where it `left`.
pub(super) fn enter(
    shard: &Source,
    (monitor, skew_micros): (&Monitor, i64),
    merged_micros: Option<i64>,
    left: Stamp,
    capacity: usize,
) -> Result<Lane> {
    let own_micros = merged_micros.map(|micros| micros + skew_micros);
    let start = match own_micros.map(|micros| (micros, shard.resolve(&PointSpec::Time(micros)))) {
        Some((_, Ok(stamp))) => stamp.max(earliest_start(shard)?),
        Some((micros, _)) if shard.logs().files().next_back().is_some_and(|log| micros < log.until_micros) => {
            earliest_start(shard)?
        }
        _ => shard.latest(),
    }
    .max(left);
    let progress = ShardProgress { cut: Cut::at(start), prepared: Vec::new(), marks: 0 };
    let mut lane = Lane::new(shard.record().clone(), Some(monitor.clone()), progress, capacity);
    let first = shard.logs().files().find(|log| !log.prepared.is_empty() || log.slot >= start.slot());
    visit(shard.archive(), (shard.record(), skew_micros), first.map_or(start, |log| log.start_stamp()), |item| {
        if item.stamp > start {
            return ControlFlow::Break(());
        }
        lane.note_branch(&item);
        ControlFlow::Continue(())
    })?;
    (lane.has_joined, lane.skew_micros) = (false, skew_micros);
    Ok(lane)
}

/// From where the log is kept without a break, and every table that has a snapshot is known.
fn earliest_start(shard: &Source) -> Result<Stamp> {
    let stretch = shard.logs().stretches().last().map_or(Stamp::ZERO, |(first, _)| first.start_stamp());
    let unkept = shard.logs().files().rfind(|log| !log.is_kept_verbatim()).map(|log| log.end_stamp());
    let eras = shard.archive().index().eras(shard.record().id)?;
    let handovers: HashSet<_> =
        eras.iter().filter(|era| era.halt.is_none()).map(|era| (era.table, era.end_stamp())).collect();
    let firsts =
        eras.iter().filter(|era| era.base == Base::Snapshot && !handovers.contains(&(era.table, era.exact_from)));
    Ok(firsts.map(|era| era.exact_from).chain(unkept).fold(stretch.max(shard.horizon()), Stamp::max))
}

/// The waiting branches of which another cut has committed a sibling, or may have where its log does not reach.
fn torn(archive: &Archive, lanes: &[Lane]) -> Result<Vec<(usize, Prepare)>> {
    let mut torn = Vec::new();
    let earliest_micros = lanes.iter().flat_map(Lane::all_branches).map(|branch| branch.prepare.time_micros).min();
    let Some(since_micros) = earliest_micros.map(|micros| micros - MAX_SKEW_MICROS) else { return Ok(torn) };
    for lane in lanes {
        // Between two lanes that have joined, nothing is torn.
        let is_other = |(_, other): &(usize, &Lane)| other.id() != lane.id() && !(other.has_joined && lane.has_joined);
        let (others, logs) =
            (lanes.iter().enumerate().filter(is_other).collect_vec(), archive.index().logs(lane.id())?);
        let recent = logs.iter().find(|log| log.until_micros - lane.skew_micros >= since_micros);
        let mut committed_micros = HashMap::new();
        visit(
            archive,
            (&lane.record, lane.skew_micros),
            recent.map_or(lane.cut.through, |log| log.start_stamp()),
            |item| {
                let waits = |id: &&str| {
                    lane.cut.contains(item.stamp) && others.iter().any(|(_, it)| !it.branches(id).is_empty())
                };
                committed_micros.extend(item.gtrid().filter(waits).map(|id| (id.to_owned(), item.time_micros)));
                if item.stamp < lane.cut.reach() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            },
        )?;
        let is_first_ever = |log: &LogFile| log.previous_gtids.is_empty() && log.slot == lane.record.epochs[0].base + 1;
        let blind_until_micros =
            logs.first().filter(|log| !is_first_ever(log)).map(|log| log.from_micros - lane.skew_micros);
        let is_torn = |Prepare { xid, time_micros, .. }: &Prepare| {
            let has_id_again = !lane.branches(gtrid(xid)).is_empty();
            // A commit from before the branch was prepared is of an earlier transaction with its id.
            let prepared_micros = time_micros - if has_id_again { 0 } else { MAX_SKEW_MICROS };
            committed_micros.get(gtrid(xid)).is_some_and(|committed| prepared_micros <= *committed)
                || (!has_id_again && Some(*time_micros) < blind_until_micros)
        };
        for (index, other) in &others {
            let prepares = other.all_branches().map(|branch| &branch.prepare).filter(|prepare| is_torn(prepare));
            torn.extend(prepares.map(|prepare| (*index, prepare.clone())));
        }
    }
    Ok(torn)
}

/// Refuses shards whose logs cannot be merged.
pub(super) fn check_peers(lanes: &[Lane]) -> Result<()> {
    let uuid = |lane: &Lane| lane.record.epochs.last()?.server_uuid.clone();
    for (one, other) in lanes.iter().filter(|lane| lane.monitor.is_some()).tuple_combinations() {
        let why = match () {
            () if uuid(one).is_some() && uuid(one) == uuid(other) => "have one server_uuid",
            () if one.record.flavor != other.record.flavor => "are a MySQL and a MariaDB, whose logs cannot be merged",
            () if one.record.folds_names() != other.record.folds_names() => "differ in lower_case_table_names",
            () => continue,
        };
        return Err(Error::Usage(format!("the shards {} and {} {why}", one.name(), other.name())));
    }
    Ok(())
}
