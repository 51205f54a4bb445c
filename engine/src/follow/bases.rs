//! Deciding which tables a follower snapshots, and reading them while it goes on with the log.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use itertools::Itertools;
use rowback_formats::{Position, TableName};

use super::FollowOptions;
use super::spool::Spool;
use crate::background::Background;
use crate::backoff::Backoff;
use crate::error::Doing;
use crate::ingest::{Capture, Delivery, LogInput, Need, Place, Standing, Stream};
use crate::server::Server;
use crate::snapshot::{Scope, Snapshot};
use crate::store::{Staging, Stowing};
use crate::{Archive, Error, IngestReport, Result};

const FIRST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(3600);
/// A table that keeps failing has the server read it for no more than one part in so many of the time.
const REST_RATIO: u32 = 4;
/// How often a follower that is to end tries one table.
const MAX_TRIES_ONCE: u32 = 2;

pub(super) struct Bases {
    job: Option<Job>,
    tries: HashMap<TableName, Backoff>,
    /// The tables that a mend has been begun for, and that are not exact yet.
    mended: HashSet<TableName>,
    /// For looking out for tables that the log did not create, and for a job that fails as a whole.
    listings: Backoff,
    pub failures: Backoff,
    wants_listing: bool,
    /// Whether it has yet to carry the first bases back, or to find that done.
    wants_reach: bool,
}

struct Job {
    thread: Background<Result<Taken>>,
    begun: Instant,
    tables: Vec<TableName>,
    taken: Option<Taken>,
}

/// What is to be read.
pub(super) struct Order {
    pub is_census: bool,
    scope: Option<Scope>,
    pub needs: Vec<Need>,
    /// In place of reading anything.
    reaches_back: bool,
}

pub(super) struct Taken {
    pub captures: Vec<Capture>,
    pub staging: Staging,
    pub notes: Vec<String>,
}

impl Bases {
    pub(super) fn new() -> Self {
        let (listings, failures) =
            (Backoff::new(FIRST_WAIT, LONGEST_WAIT), Backoff::new(FIRST_WAIT, LONGEST_WAIT / 12));
        Self {
            job: None,
            tries: HashMap::new(),
            mended: HashSet::new(),
            listings,
            failures,
            wants_listing: true,
            wants_reach: true,
        }
    }

    pub(super) fn is_busy(&self) -> bool {
        self.job.is_some()
    }

    /// Whether [`Self::collect`] has only the log to wait for.
    pub(super) fn is_read(&self) -> bool {
        self.job.as_ref().is_some_and(|job| job.thread.is_finished())
    }

    /// Gives up what was being read from a server that is no longer the source.
    pub(super) fn abandon(&mut self) {
        *self = Self::new();
    }

    /// What is due, if anything.
    pub(super) fn order(&mut self, standing: Standing, stream: &Stream, options: &FollowOptions) -> Option<Order> {
        let (auto, once) = (options.policy.auto_snapshot, options.policy.once);
        let may_try = |tries: &Backoff| if once { tries.tries < MAX_TRIES_ONCE } else { tries.is_due() };
        let needy: HashSet<_> = standing.needs.iter().map(|need| &need.name).collect();
        self.tries.retain(|name, tries| !tries.is_stale() || needy.contains(name));
        self.mended.retain(|name| needy.contains(name));
        if self.listings.is_stale() {
            self.listings.reset();
        }
        self.wants_listing |= standing.has_unplaced_rows && auto;
        let is_census = !standing.has_census;
        if self.is_busy() || !self.failures.is_due() || (is_census && standing.had_census && !auto) {
            return None;
        }
        let is_due = |need: &Need| {
            (auto || (need.is_unborn && need.wants_stillness)) && self.tries.get(&need.name).is_none_or(may_try)
        };
        let mut needs = standing.needs.into_iter().filter(is_due).collect_vec();
        // A mend that has failed, or has not helped, is followed by a whole snapshot.
        needs.iter_mut().for_each(|need| need.is_mendable &= !is_census && !self.mended.contains(&need.name));
        self.mended.extend(needs.iter().filter(|need| need.is_mendable).map(|need| need.name.clone()));
        let plain = needs
            .iter()
            .filter(|need| !need.wants_stillness && !need.is_mendable)
            .map(|need| need.name.clone())
            .collect_vec();
        let doubted = needs.iter().filter(|need| !need.is_mendable).map(|need| need.name.clone()).collect_vec();
        let lists = is_census || !doubted.is_empty() || (self.wants_listing && may_try(&self.listings));
        let scope = lists.then(|| {
            let mut skipped = stream.tables(is_census);
            skipped.extend(needs.iter().map(|need| need.name.clone()));
            plain.iter().for_each(|name| _ = skipped.remove(name));
            Scope { skipped, doubted, is_whole: is_census, journal: None }
        });
        let reads = lists || !needs.is_empty();
        let reaches_back = !reads && std::mem::take(&mut self.wants_reach) && options.policy.reach_back;
        (reads || reaches_back).then_some(Order { is_census, scope, needs, reaches_back })
    }

    pub(super) fn start(&mut self, order: Order, context: JobContext) -> Result<()> {
        if order.scope.is_some() {
            self.listings.advance();
            self.wants_listing = false;
        }
        let tables = order.needs.iter().map(|need| need.name.clone()).collect_vec();
        for name in &tables {
            self.tries.entry(name.clone()).or_insert_with(|| Backoff::new(FIRST_WAIT, LONGEST_WAIT)).advance();
        }
        let read = move |stop| JobContext { archive: context.archive.until(&stop), ..context }.run(order);
        let thread = Background::spawn("rowback-snapshot", read).doing(|| "starting a snapshot")?;
        self.job = Some(Job { thread, begun: Instant::now(), tables, taken: None });
        Ok(())
    }

    /// What has been read, once the stored log has passed all of its windows.
    pub(super) fn collect(&mut self, stored: &Position) -> Result<Option<Taken>> {
        let Some(job) = &mut self.job else { return Ok(None) };
        if let Some(outcome) = job.thread.take_outcome() {
            for name in &job.tables {
                self.tries.entry(name.clone()).and_modify(|tries| tries.put_off(job.begun.elapsed() * REST_RATIO));
            }
            match outcome {
                Ok(taken) => job.taken = Some(taken),
                Err(error) => return Err(self.fail(error)),
            }
        }
        let is_passed = |capture: &Capture| matches!(&capture.place, Place::Window { to, .. } if stored.reaches(to));
        let taken = job.taken.take_if(|taken| taken.captures.iter().all(is_passed));
        self.job.take_if(|_| taken.is_some());
        Ok(taken)
    }

    pub(super) fn fail(&mut self, error: Error) -> Error {
        self.failures.advance();
        (self.job, self.wants_listing, self.wants_reach) = (None, true, true);
        error
    }
}

/// All that a snapshot's thread needs.
pub(super) struct JobContext {
    pub archive: Archive,
    pub options: FollowOptions,
    /// The one whose log is being followed.
    pub server: Server,
    pub spool: Arc<Spool>,
    pub journal: Option<PathBuf>,
    pub inputs: Vec<Arc<LogInput>>,
}

impl JobContext {
    fn run(&self, Order { is_census, scope, mut needs, reaches_back }: Order) -> Result<Taken> {
        let (archive, options) = (&self.archive, &self.options);
        let (wanted, staging) =
            (archive.filter_for(options.source.as_deref(), &options.policy.tables)?, archive.staging(Stowing::BULK));
        if reaches_back {
            let (source, logs, mut report) = (options.source.clone(), self.inputs.clone(), IngestReport::default());
            let at_hand = Delivery { source, logs, tables: Arc::new(wanted), ..Delivery::default() };
            match archive.reach_back(at_hand, &[], &(), &mut report) {
                Err(fault) if fault.is_damage() => report.notes.push(format!("{fault}; see rowback check")),
                outcome => outcome?,
            }
            return Ok(Taken { captures: Vec::new(), staging, notes: report.notes });
        }
        let mut snapshot = Snapshot::begin(archive, &options.access, &wanted, &staging, &())?;
        if !snapshot.server.is(&self.server) {
            return Err(Error::Input("the address has come to mean another server".into()));
        }
        let mut captures = Vec::new();
        if let Some(scope) = scope {
            let capture = Capture { is_census, ..snapshot.listed(Scope { journal: self.journal.clone(), ..scope })? };
            needs.retain(|need| !capture.absent.contains(&need.name));
            captures.extend((is_census || !capture.tables.is_empty() || !capture.absent.is_empty()).then_some(capture));
        }
        for need in needs.iter().filter(|need| need.is_mendable) {
            captures.extend(snapshot.mend(options.source.as_deref(), &need.name)?);
        }
        let (keyless, cascaded): (Vec<_>, Vec<_>) =
            needs.into_iter().filter(|need| need.wants_stillness).partition(|need| need.is_keyless);
        if !cascaded.is_empty() {
            captures.extend(snapshot.still(&cascaded.into_iter().map(|need| need.name).collect_vec(), None)?);
        }
        for Need { name, .. } in keyless {
            let touches = |from: &Position, to: &Position, name: &TableName| self.spool.touches(from, to, name);
            match snapshot.still(std::slice::from_ref(&name), Some((&name, &touches)))? {
                Some(capture) => captures.push(capture),
                None => snapshot.notes.push(format!(
                    "{name} stays unknown: it has no key, is never quiet, and could not be locked; give it a primary \
                     key, or grant RELOAD and LOCK TABLES"
                )),
            }
        }
        let notes = std::mem::take(&mut snapshot.notes);
        drop(snapshot);
        Ok(Taken { captures, staging, notes })
    }
}
