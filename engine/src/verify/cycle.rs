//! Verifying for ever, gently: one connection, a leg of a few tiles at a time, and a note of where the next leg starts.

use std::num::NonZeroU64;
use std::path::PathBuf;
use std::sync::Once;
use std::time::Duration;

use itertools::Itertools;
use rowback_formats::TableName;
use serde::{Deserialize, Serialize};
use tracing::{error, info, warn};

use super::pass::{Pass, Task};
use super::{Comparison, Outcome, TableComparison, VerifyOptions, chunks};
use crate::backoff::Backoff;
use crate::catalog::EraId;
use crate::key::{Key, KeyRange};
use crate::server::{Throttle, address};
use crate::snapshot::survey::SurveyedTable;
use crate::{Archive, Error, Health, Monitor, Result, Stamp};

const DEFAULT_RATE: NonZeroU64 = NonZeroU64::MIN.saturating_add((8 << 20) - 1);
const TILES_PER_LEG: usize = 2;
const TABLES_PER_LEG: usize = 256;
/// Between passes, so that a small database is not asked without a break.
const REST: Duration = Duration::from_secs(5);
const LOGGED_ROWS: usize = 10;

/// When an endless comparison holds back.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    /// It waits while the server runs more statements than this at once.
    pub max_load: u32,
    /// Whether its monitor is a follower's too. It then takes that one's tables, waits for its snapshots, and outlasts
    /// every fault.
    pub is_beside_follower: bool,
}

impl Default for Pace {
    fn default() -> Self {
        Self { max_load: 25, is_beside_follower: false }
    }
}

/// Where the next leg starts.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Cursor {
    /// The first table that is not finished. `None` at the start of a pass.
    table: Option<TableName>,
    begun: Option<Begun>,
}

/// A table of which some keys are done.
#[derive(Clone, Serialize, Deserialize)]
struct Begun {
    era: EraId,
    next: Key,
    /// For each server, the point of the first leg and the rows so far, while all legs have been equal.
    proofs: Vec<Option<(Stamp, u64)>>,
    /// Whether the last leg left out rows or columns.
    #[serde(skip)]
    is_partial: bool,
}

struct Cycle<'a> {
    archive: Archive,
    options: &'a VerifyOptions,
    pace: Pace,
    monitor: &'a Monitor,
    throttle: Throttle,
    noted: Once,
}

impl Archive {
    /// Runs until `monitor` is told to stop, and reports through `tracing`. A wrong request is an error, and so is a
    /// server that is at fault from the start.
    pub fn verify_continuously(&self, options: &VerifyOptions, pace: Pace, monitor: &Monitor) -> Result<()> {
        let (archive, options) = (self.serial().until(monitor.stopper()), &mut options.clone());
        if pace.is_beside_follower {
            if wait_for_follower(monitor).is_err() {
                return Ok(());
            }
            options.tables = options.tables.or_including(&monitor.health().followed)?;
        }
        let throttle = Throttle::new(options.access.max_bytes_per_second.or(Some(DEFAULT_RATE)), &archive);
        let cycle = Cycle { archive, options, pace, monitor, throttle, noted: Once::new() };
        let (mut cursor, mut has_begun) = (cycle.load(), pace.is_beside_follower);
        let mut waits = Backoff::new(REST, REST * 12);
        loop {
            let rest = match cycle.pass(&mut cursor, &mut has_begun) {
                Ok(()) => {
                    waits.reset();
                    REST
                }
                Err(Error::Stopped) => return Ok(()),
                Err(fault @ Error::Usage(_)) => return Err(fault),
                Err(fault) if !has_begun => return Err(fault),
                Err(fault) => {
                    warn!("verifying failed, and will be tried again: {fault}");
                    monitor.update(|health| health.faults += 1);
                    waits.advance()
                }
            };
            if cycle.archive.stop().sleep(rest).is_err() {
                return Ok(());
            }
        }
    }
}

/// Until it has something to compare, and no snapshot under way. It fails if told to stop.
fn wait_for_follower(monitor: &Monitor) -> Result<()> {
    let is_ready = |health: Health| health.is_connected && !health.is_snapshotting && health.exact_tables > 0;
    while !is_ready(monitor.health()) {
        monitor.stopper().sleep(REST / 10)?;
    }
    Ok(())
}

impl Cycle<'_> {
    fn pass(&self, cursor: &mut Cursor, has_begun: &mut bool) -> Result<()> {
        if self.pace.is_beside_follower {
            wait_for_follower(self.monitor)?;
        }
        let begin = |is_replica| {
            let mut pass = Pass::begin(&self.archive, self.options, is_replica, &self.throttle, &())?;
            pass.pace = Some(self.pace);
            Ok::<_, Error>(pass)
        };
        let passes: Vec<_> = self.options.sides().map(begin).try_collect()?;
        let mut notes = Vec::new();
        let (mut tables, mut unverified) = (passes[0].list(&mut notes)?, 0);
        self.noted.call_once(|| notes.iter().for_each(|note| warn!("{note}")));
        *has_begun = true;
        if let Some(table) = &cursor.table {
            info!(%table, is_inside = cursor.begun.is_some(), "verifying goes on where it stopped");
            tables.retain(|other| other.name >= *table);
        }
        let mut rest = &tables[..];
        while !rest.is_empty() {
            let begun = cursor.begun.take().filter(|_| cursor.table.as_ref() == Some(&rest[0].name));
            let (finished, begun) = self.leg(&passes, rest, begun, &mut unverified)?;
            rest = &rest[finished..];
            *cursor = Cursor { table: rest.first().map(|table| table.name.clone()), begun };
            self.save(cursor.clone());
        }
        *cursor = Cursor::default();
        info!(tables = tables.len(), not_compared = unverified, "verified a whole pass");
        self.monitor.update(|health| {
            health.verify_passes += 1;
            health.unverified_tables = unverified;
        });
        Ok(())
    }

    /// Compares a stretch of the first table, or several small ones. Says how many it finished.
    fn leg(
        &self,
        passes: &[Pass<'_>],
        tables: &[SurveyedTable],
        begun: Option<Begun>,
        unverified: &mut u64,
    ) -> Result<(usize, Option<Begun>)> {
        let (source, mut room) =
            (passes[0].witness.source()?, (TILES_PER_LEG * self.archive.budget().file_bytes) as i64);
        let first = source.table(&tables[0].name, source.latest()).ok();
        let begun = begun.filter(|begun| first.as_ref().is_some_and(|table| table.last_era().id == begun.era));
        let from = begun.as_ref().map(|begun| begun.next.clone()).unwrap_or_default();
        let keys =
            first.as_ref().map_or(Ok(KeyRange::default()), |table| chunks::stretch(table, from, TILES_PER_LEG))?;
        let fits = |table: &&SurveyedTable| {
            room -= table.estimated_bytes as i64;
            room > 0 && keys == KeyRange::default()
        };
        let count = tables.iter().take(TABLES_PER_LEG).take_while(fits).count().max(1);
        let mut tasks = tables[..count].iter().cloned().map(Task::whole).collect_vec();
        tasks[0].keys = keys.clone();
        let (mut on_source, mut proofs, mut is_partial) = (None, vec![None; passes.len()], false);
        for (side, pass) in passes.iter().enumerate() {
            let comparison = pass.compare(tasks.clone(), on_source.as_ref())?;
            *unverified += comparison.count(Outcome::NotCompared);
            is_partial |= comparison.tables.iter().any(|table| !table.scope.is_empty());
            self.tell(&comparison);
            match &comparison.tables[..] {
                [leg] if keys != KeyRange::default() && leg.outcome == Outcome::Equal => {
                    let earlier = begun.as_ref().map(|begun| (begun.era, begun.proofs.get(side).copied().flatten()));
                    let mut so_far = leg.clone();
                    proofs[side] = join_legs(&mut so_far, earlier, keys.to.is_none());
                    pass.record(&[so_far])?;
                }
                tables => pass.record(tables)?,
            }
            on_source.get_or_insert(comparison);
        }
        let begun =
            keys.to.zip(first).map(|(next, table)| Begun { era: table.last_era().id, next, proofs, is_partial });
        Ok((if begun.is_some() { 0 } else { count }, begun))
    }

    fn tell(&self, comparison: &Comparison) {
        let server = &comparison.server;
        if !comparison.errant_gtids.is_empty() {
            warn!(server, gtids = %comparison.errant_gtids, "the replica has errant transactions");
        }
        for TableComparison { table, outcome, cause, schema, differences, .. } in &comparison.tables {
            if *outcome == Outcome::NotCompared {
                warn!(server, %table, cause, "not compared");
            }
            for it in schema {
                error!(server, %table, archive = it.archive, live = it.server, "{} differs", it.part);
            }
            // Values have no place in a log.
            for row in differences.iter().take(LOGGED_ROWS) {
                let columns = row.columns.iter().map(|column| &column.column).join(", ");
                let key = (!row.columns.is_empty()).then_some(&row.key);
                error!(server, %table, key, columns, rows = differences.len(), "a row differs");
            }
        }
        self.monitor.update(|health| {
            health.verified_bytes += comparison.tables.iter().map(|table| table.bytes).sum::<u64>();
            health.verify_differences += comparison.count(Outcome::Different);
        });
    }

    /// One for each choice of servers and tables.
    fn path(&self) -> Option<PathBuf> {
        let replica = self.options.access.replica.as_ref().map(address);
        let choice = format!("{:?} {replica:?} {:?}", self.options.source, self.options.tables);
        Some(self.archive.cache_dir()?.join(format!("verify-{:016x}", xxhash_rust::xxh3::xxh3_64(choice.as_bytes()))))
    }

    /// Without the file, a pass only starts from its beginning.
    fn load(&self) -> Cursor {
        self.path().and_then(|path| serde_json::from_slice(&std::fs::read(path).ok()?).ok()).unwrap_or_default()
    }

    /// The next job may compare more than this one, so partial legs are no proof for it.
    fn save(&self, mut cursor: Cursor) {
        if let Some(begun) = cursor.begun.as_mut().filter(|begun| begun.is_partial) {
            begun.proofs.clear();
        }
        if let (Some(path), Ok(json)) = (self.path(), serde_json::to_vec(&cursor)) {
            std::fs::write(path, json).ok();
        }
    }
}

/// Makes the report on an equal leg stand for its table so far, and gives the proof of that. Only the last leg, after
/// none but equal ones, is left a syncpoint to record.
fn join_legs(
    leg: &mut TableComparison,
    earlier: Option<(EraId, Option<(Stamp, u64)>)>,
    is_last: bool,
) -> Option<(Stamp, u64)> {
    let table = leg.archived.take()?;
    let (stamp, rows) = match earlier {
        Some((era, proof)) => proof.filter(|_| era == table.last_era().id)?,
        None => (table.point(), 0),
    };
    leg.rows += rows;
    leg.archived = is_last.then(|| table.since(stamp).until(stamp));
    Some((stamp, leg.rows))
}
