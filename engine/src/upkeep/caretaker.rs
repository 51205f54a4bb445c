//! A follower's upkeep, on one thread of its own so that the workers are always free for the log.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, Instant};

use itertools::Itertools;
use tracing::{error, info, warn};

use super::{CHECKPOINT_ENTRIES, micros_ago};
use crate::background::Background;
use crate::catalog::{EraId, SourceId};
use crate::compact::{FILES_PER_ENTRY, Folding};
use crate::error::Doing;
use crate::stamp::Slot;
use crate::stop::Stop;
use crate::{Archive, CompactReport, Error, Result, Stamp};

const INTERVAL: Duration = Duration::from_secs(2);
/// Looking for work, and writing checkpoints, take no more than one part in so many of the time.
const REST_RATIO: u32 = 20;
/// One round folds about so many rows, or one table, so that merging is not kept waiting.
const ROWS_PER_ROUND: u64 = 1_000_000;
/// Expiry rewrites every table that changes, so it waits until the history is this share longer than it need be.
const EXPIRY_SLACK: u32 = 8;
const DAMAGE_REST: Duration = Duration::from_secs(600);
const MAX_COLLECTION_INTERVAL: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub(crate) struct Duties {
    pub source: SourceId,
    pub retain: Option<Duration>,
    pub grace: Duration,
}

/// Dropping it ends the work in hand.
pub(crate) struct Caretaker {
    _thread: Background<()>,
    rounds: Rounds,
}

#[derive(Clone)]
struct Rounds {
    archive: Archive,
    duties: Duties,
    spared_micros: Arc<AtomicI64>,
    /// The log files below it are tidy.
    untidy: Slot,
    next_checkpoint: Instant,
    next_collection: Instant,
    next_sweep: Instant,
    has_expired: bool,
    /// Whether the follower has ended.
    is_last: bool,
    /// The runs that wait, and their size.
    backlog: (u64, u64),
    /// The eras that could not be folded, and when.
    damaged: HashMap<EraId, Instant>,
}

impl Caretaker {
    /// `report` is told the number and the size of the runs that wait, and whether the last round failed.
    pub(crate) fn start(
        archive: &Archive,
        duties: Duties,
        report: impl Fn((u64, u64), bool) + Send + 'static,
    ) -> Result<Self> {
        let now = Instant::now();
        let rounds = Rounds {
            archive: archive.clone(),
            duties,
            spared_micros: Arc::new(AtomicI64::new(i64::MIN)),
            untidy: 0,
            next_checkpoint: now,
            next_collection: now,
            next_sweep: now,
            has_expired: false,
            is_last: false,
            backlog: (0, 0),
            damaged: HashMap::new(),
        };
        let mut own = rounds.clone();
        let work = move |stop: Stop| {
            own.archive = own.archive.serial().until(&stop);
            let mut rest = INTERVAL;
            while stop.sleep(rest).is_ok() {
                let outcome = own.round();
                report(own.backlog, outcome.is_err() || !own.damaged.is_empty());
                rest = outcome.unwrap_or_else(|fault| {
                    if !matches!(fault, Error::Stopped) {
                        warn!("upkeep failed, and will be tried again: {fault}");
                    }
                    INTERVAL * 5
                });
            }
        };
        Ok(Self { _thread: Background::spawn("rowback-upkeep", work).doing(|| "starting the upkeep")?, rounds })
    }

    /// The follower has files in hand that it began at this time. With `i64::MIN`, it also needs all of the history.
    pub(crate) fn spare_since(&self, micros: i64) {
        self.rounds.spared_micros.store(micros, Ordering::Relaxed);
    }

    /// Does all that is due, on all cores, for a follower that has ended.
    pub(crate) fn finish(self, stop: &Stop) -> Result<()> {
        let mut rounds = Rounds { archive: self.rounds.archive.until(stop), is_last: true, ..self.rounds.clone() };
        drop(self);
        rounds.spared_micros.store(i64::MAX, Ordering::Relaxed);
        loop {
            match rounds.round() {
                Ok(Duration::ZERO) => {}
                Ok(_) | Err(Error::Stopped) => return Ok(()),
                // The log is stored all the same.
                Err(fault) if fault.is_damage() => {
                    error!("upkeep failed: {fault}; see rowback check");
                    return Ok(());
                }
                Err(fault) => return Err(fault),
            }
        }
    }
}

impl Rounds {
    /// Says how long to rest.
    fn round(&mut self) -> Result<Duration> {
        let (archive, source, begun) = (self.archive.clone(), self.duties.source, Instant::now());
        let backlog = archive.backlog(source)?;
        let (due, looking) = (archive.due_for_folding(source, &backlog, self.is_last)?, begun.elapsed());
        let runs = || backlog.iter().flat_map(|(_, runs)| runs);
        self.backlog = (runs().count() as u64, runs().map(|run| run.sorted.file.length).sum());
        let mut rows = 0;
        self.damaged.retain(|_, since| since.elapsed() < DAMAGE_REST);
        let due = due.into_iter().filter(|(era, _)| !self.damaged.contains_key(era)).collect_vec();
        let has_room_after = |(_, weight): &&(EraId, u64)| {
            rows += weight;
            rows < ROWS_PER_ROUND
        };
        let eras = due.iter().take_while_inclusive(has_room_after).map(|(era, _)| *era).collect_vec();
        let others =
            backlog.into_iter().filter(|(era, _)| !eras.contains(era) && !self.damaged.contains_key(era)).collect();
        // A damaged object keeps no other work from being done.
        let (merged, tidied) =
            (archive.merge_runs(source, &others, self.is_last), archive.tidy_logs(source, self.untidy, false));
        let rest = [tidied.map(|untidy| self.untidy = untidy), self.fold(&eras), self.expire(), self.clean()];
        let has_merged = rest.into_iter().collect::<Result<()>>().and(merged)?;
        let has_more = eras.len() < due.len() || (has_merged && self.backlog.0 > FILES_PER_ENTRY as u64);
        Ok(if has_more { Duration::ZERO } else { INTERVAL.max(looking * REST_RATIO) })
    }

    /// Where that meets damage it halves the eras, until it knows which to leave alone.
    fn fold(&mut self, eras: &[EraId]) -> Result<()> {
        if eras.is_empty() {
            return Ok(());
        }
        let mut report = CompactReport::default();
        let outcome = self.archive.fold(self.duties.source, eras, Folding::default(), &(), &mut report);
        report.findings.iter().for_each(|finding| error!("{finding}"));
        match (outcome, eras.split_at(eras.len() / 2)) {
            (Err(fault), ([], [era])) if fault.is_damage() => {
                self.damaged.insert(*era, Instant::now());
                error!("{fault}; rowback check names the table, and rowback snapshot gives it a new base");
                Ok(())
            }
            (Err(fault), (first, second)) if fault.is_damage() => self.fold(first).and(self.fold(second)),
            (outcome, _) => outcome,
        }
    }

    fn expire(&mut self) -> Result<()> {
        let (archive, id) = (&self.archive, self.duties.source);
        let Some(retain) = self.duties.retain.filter(|_| self.spared_micros.load(Ordering::Relaxed) > i64::MIN) else {
            return Ok(());
        };
        let Some(source) = archive.sources()?.into_iter().find(|source| source.record().id == id) else {
            return Ok(());
        };
        let stored = archive.index().head(id)?.horizon;
        let is_overdue = source
            .horizon_at(micros_ago(retain.saturating_add(retain / EXPIRY_SLACK)))?
            .is_some_and(|it| it.stamp > stored.stamp);
        let horizon = if is_overdue { source.horizon_at(micros_ago(retain))? } else { None };
        let horizon = horizon.map(|horizon| archive.sparing_the_merge(id, horizon, true)).transpose()?;
        let horizon = horizon.filter(|horizon| horizon.stamp > stored.stamp);
        // The last start may have ended in the middle of one.
        let unfinished = Some(stored).filter(|stored| !self.has_expired && stored.stamp > Stamp::ZERO);
        if let Some(horizon) = horizon.or(unfinished) {
            self.has_expired = false;
            let report = archive.expire_until(id, horizon, &())?;
            report.findings.iter().for_each(|finding| error!("{finding}"));
            info!(files = report.files_removed, "expired the history before {}", source.record().place(horizon.stamp));
        }
        self.has_expired = true;
        Ok(())
    }

    fn clean(&mut self) -> Result<()> {
        let (archive, grace, begun) = (&self.archive, self.duties.grace, Instant::now());
        if begun >= self.next_checkpoint {
            archive.index().checkpoint(archive.store(), CHECKPOINT_ENTRIES)?;
            self.next_checkpoint = begun + begun.elapsed() * REST_RATIO;
        }
        if begun >= self.next_collection {
            archive.collect(grace)?;
            self.next_collection = begun + grace.min(MAX_COLLECTION_INTERVAL);
        }
        let spared_micros = self.spared_micros.load(Ordering::Relaxed);
        if begun >= self.next_sweep && spared_micros > i64::MIN {
            archive.sweep(grace, spared_micros)?;
            self.next_sweep = begun + grace.min(Duration::from_secs(24 * 3600)).max(begun.elapsed() * REST_RATIO);
        }
        Ok(())
    }
}
