//! The follower's loop: connect, store a piece, see to the snapshots, and after any fault wait and go on.

use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use itertools::Itertools;
use tracing::{error, info, warn};

use super::Retries;
use super::bases::{Bases, JobContext, Taken};
use super::committer::{Committer, NextEntry, Written};
use super::feed::Feed;
use super::locate::{Locator, Start};
use super::spool::Piece;
use super::watch::Probe;
use super::{FollowOptions, Monitor};
use crate::catalog::{Arrival, Sighting};
use crate::server::{Server, Session, findings, lapse, require_followable};
use crate::snapshot::review_exclusions;
use crate::upkeep::{Caretaker, Duties};
use crate::{Archive, Error, Result, Source};

/// Commits are gathered for so long. With the time that storing them takes, that is the lag.
const BUSY_INTERVAL: Duration = Duration::from_millis(400);
/// How often the time is stored up to which an idle server is known.
const IDLE_INTERVAL: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(20);
const MAX_WRITES_AT_END: usize = 32;
const NAMED_TABLES: usize = 5;

pub(super) struct Follower<'a> {
    archive: &'a Archive,
    options: &'a FollowOptions,
    monitor: &'a Monitor,
    replica_id: u32,
    committer: Committer,
    feed: Option<Feed>,
    bases: Bases,
    caretaker: Option<Caretaker>,
    /// When the last piece was begun, and whether it left a backlog.
    last_piece: (Instant, bool),
    /// The last probe that the stored log has reached on this server.
    reached: Option<Probe>,
    /// When it started, or last stored a snapshot.
    settled: SystemTime,
}

enum Flow {
    GoesOn,
    Ended(Result<()>),
}

impl<'a> Follower<'a> {
    pub(super) fn new(archive: &'a Archive, options: &'a FollowOptions, monitor: &'a Monitor) -> Self {
        Self {
            archive,
            options,
            monitor,
            replica_id: options.policy.server_id.map_or_else(|| rand::random_range(1 << 31..u32::MAX), u32::from),
            committer: Committer::new(archive.clone(), options.source.clone(), options.policy.tables.clone()),
            feed: None,
            bases: Bases::new(),
            caretaker: None,
            last_piece: (Instant::now(), true),
            reached: None,
            settled: SystemTime::now(),
        }
    }

    pub(super) fn run(mut self) -> Result<()> {
        let outcome = self.connect().and_then(|()| self.persevere());
        self.bases.abandon();
        let outcome = match outcome {
            Ok(()) | Err(Error::Stopped) => self.finish(),
            Err(fault) => Err(fault),
        };
        self.monitor.update(|health| health.is_connected = false);
        outcome
    }

    fn persevere(&mut self) -> Result<()> {
        let mut retries = Retries::new(self.monitor, self.options.policy.once);
        loop {
            match self.step() {
                Ok(Flow::Ended(outcome)) => return outcome,
                Ok(Flow::GoesOn) => {}
                Err(fault) => {
                    self.monitor.update(|health| health.is_connected = self.feed.as_ref().is_some_and(Feed::is_linked));
                    retries.sit_out(fault)?;
                }
            }
        }
    }

    /// An error is one of the connection or of the store.
    fn step(&mut self) -> Result<Flow> {
        if !self.feed.as_ref().is_some_and(Feed::is_linked) {
            // The server that sent them may never be back.
            while self.has_unstored() {
                self.store(false)?.map_or_else(|| self.monitor.stop.sleep(POLL), |_| Ok(()))?;
            }
            self.connect()?;
        }
        self.pace()?;
        if !self.feed.as_mut().map_or(Ok(true), |feed| feed.probe(&self.options.access.server))? {
            self.feed = None;
            return Ok(Flow::GoesOn);
        }
        let Some((piece, written)) = self.store(false)? else {
            return self.monitor.stop.sleep(POLL).map(|()| Flow::GoesOn);
        };
        self.monitor.update(|health| health.fault = None);
        match self.see_to_bases(piece, &written) {
            Ok(true) => Ok(Flow::Ended(Ok(()))),
            Ok(false) => Ok(Flow::GoesOn),
            Err(fault) if fault.is_fatal() || (self.options.policy.once && self.bases.failures.tries > 2) => {
                Ok(Flow::Ended(Err(fault)))
            }
            Err(fault) => {
                error!("a snapshot failed, and will be tried again: {fault}");
                self.monitor.update(|health| health.faults += 1);
                Ok(Flow::GoesOn)
            }
        }
    }

    fn connect(&mut self) -> Result<()> {
        let (options, stop) = (&self.options.access.server, &self.monitor.stop);
        let mut session = Session::connect(options, stop)?.impatient();
        let findings = findings(&mut session, options)?;
        if let Some(why) = lapse(&findings) {
            self.committer.note_lapse(&Server::survey(&mut session)?, &why)?;
            self.feed = None;
        }
        let advice = require_followable(&session, findings)?;
        if self.feed.is_none() && !advice.is_empty() {
            info!("rowback doctor has advice on {}", advice.iter().map(|finding| finding.check).join(", "));
        }
        let server = Server::survey(&mut session)?;
        if self.replica_id == server.id {
            return Err(Error::Usage(format!("--server-id {} is the server's own", server.id)));
        }
        let unlogged = server.unlogged(&server.purged(&mut session)?, options)?;
        let goes_on = self
            .feed
            .as_ref()
            .filter(|feed| feed.unlogged == unlogged)
            .map_or(Ok(false), |feed| feed.can_go_on(&server, options))?;
        let feed = match self.feed.take().filter(|_| goes_on) {
            Some(feed) => feed,
            None => {
                let source = self.source()?;
                let wanted = self.archive.filter_for(self.options.source.as_deref(), &self.options.policy.tables)?;
                let stored = self.archive.stored_exclusions(self.options.source.as_deref())?;
                let notes = review_exclusions((&mut session, &server), &wanted.exclusions, &stored)?;
                notes.iter().for_each(|note| warn!("{note}"));
                // With exclusions no raw log is kept, and all of the server's would have to wait on this machine.
                let reaches_back = self.options.policy.reach_back && wanted.exclusions.is_empty();
                let mut locator =
                    Locator { session: &mut session, server: &server, options, stop, unlogged: &unlogged };
                let start = locator.locate(source.as_ref(), reaches_back)?;
                announce(&start, source.as_ref());
                self.committer.take_role()?;
                self.bases.abandon();
                self.reached = None;
                Feed::new(server, start, unlogged, &self.archive.scratch_dir())?
            }
        };
        let (label, feed) = (session.label(), self.feed.insert(feed));
        feed.link(session, options, self.replica_id)?;
        info!(file = feed.spool.last().0, server_id = self.replica_id, "connected to {label}");
        self.monitor.update(|health| health.is_connected = true);
        Ok(())
    }

    fn source(&self) -> Result<Option<Source>> {
        let name = self.monitor.health().source;
        Ok(self.archive.sources()?.into_iter().find(|source| source.name() == name))
    }

    fn has_unstored(&self) -> bool {
        self.feed.as_ref().is_some_and(|feed| feed.spool.has_unstored())
    }

    /// Waits until the next piece is due.
    fn pace(&self) -> Result<()> {
        let ((begun, has_backlog), stop) = (self.last_piece, &self.monitor.stop);
        let is_hurried = || self.bases.is_read() || (self.options.policy.once && !self.bases.is_busy());
        let is_wanted = || self.has_unstored() || self.monitor.health().is_awaited;
        if has_backlog {
            return stop.check();
        }
        loop {
            stop.sleep(if begun.elapsed() < BUSY_INTERVAL - POLL * 5 && !is_hurried() { POLL * 5 } else { POLL })?;
            let waited = begun.elapsed();
            if is_hurried() || waited >= IDLE_INTERVAL || (waited >= BUSY_INTERVAL && is_wanted()) {
                return Ok(());
            }
        }
    }

    /// `None` if there is nothing to store yet, or another writer has its turn.
    fn store(&mut self, is_last: bool) -> Result<Option<(Piece, Written)>> {
        let Some(feed) = &mut self.feed else { return Ok(None) };
        let Some(piece) = feed.spool.next_piece()? else { return Ok(None) };
        let now_micros = chrono::Utc::now().timestamp_micros();
        // A snapshot's window is walked again when it has been read, and an interrupted one may be taken up again.
        let needs_past = self.bases.is_busy() || self.reached.is_none();
        self.caretaker
            .iter()
            .for_each(|caretaker| caretaker.spare_since(if needs_past { i64::MIN } else { now_micros }));
        self.last_piece = (Instant::now(), true);
        let next = NextEntry {
            server: &feed.server,
            start: &feed.start,
            inputs: &piece.inputs,
            probes: &feed.probes,
            unlogged: &feed.unlogged,
            sighting: Sighting { is_last, ..feed.sighting.clone() },
            raw_retain: self.options.policy.raw_retain,
            needs_past,
        };
        let Some(written) = self.committer.write(next)? else { return Ok(None) };
        feed.spool.settle(&piece, needs_past && !self.committer.keeps_raw());
        self.last_piece.1 = piece.leaves_backlog;
        let clock_offset_micros = feed.probes.last().map(|probe| probe.clock_offset_micros);
        let reached = feed.probes.drain(..written.reached_probes).next_back();
        let timed = reached.as_ref().filter(|probe| probe.time_micros.is_some());
        let (vouched, complete) = timed.map(|probe| (probe.local_time, probe.complete_time)).unzip();
        let logged = written.known_until_micros.map(time_at);
        self.reached = reached.or(self.reached.take());
        let logged = logged.filter(|_| self.reached.is_none() || self.last_piece.1);
        self.monitor.update(|health| {
            health.known_until = vouched.or(logged).or(health.known_until);
            health.clock_offset_micros = clock_offset_micros.or(health.clock_offset_micros);
            health.vouched = complete.or(health.vouched);
            health.position = written.position.as_ref().map(ToString::to_string);
            health.log_expiry = feed.sighting.log_expiry_seconds.map(Duration::from_secs);
            health.transactions += written.transactions;
            health.changes += written.changes;
        });
        self.start_upkeep().map(|()| Some((piece, written)))
    }

    fn start_upkeep(&mut self) -> Result<()> {
        if let (None, Some(stream)) = (&self.caretaker, self.committer.stream()) {
            let (policy, monitor) = (&self.options.policy, self.monitor.clone());
            let duties = Duties { source: stream.source(), retain: policy.retain, grace: policy.grace };
            let archive = self.archive.clone();
            let report = move |(runs, bytes), is_failing| {
                let verified = archive.index().last_verified_micros(duties.source).ok().flatten().map(time_at);
                monitor.update(|health| health.last_verified = verified.or(health.last_verified));
                monitor.update(|it| (it.runs, it.run_bytes, it.is_upkeep_failing) = (runs, bytes, is_failing));
            };
            self.caretaker = Some(Caretaker::start(self.archive, duties, report)?);
        }
        Ok(())
    }

    /// Stores the snapshot that is ready, or starts the one that is due. Says whether a single run is at its end.
    fn see_to_bases(&mut self, piece: Piece, written: &Written) -> Result<bool> {
        let taken = written.position.as_ref().map(|stored| self.bases.collect(stored)).transpose()?.flatten();
        let inputs = piece.inputs.clone();
        if let Some(taken) = taken {
            self.deliver(taken, piece).map_err(|fault| self.bases.fail(fault))?;
            self.bases.failures.reset();
        }
        let (journal, is_busy) = (self.journal(), self.bases.is_busy());
        self.monitor.update(|health| health.is_snapshotting = is_busy);
        let (Some(stream), Some(feed), Some(reached)) = (self.committer.stream(), &self.feed, &self.reached) else {
            return Ok(false);
        };
        let standing = stream.standing();
        let (exact, inexact) = (standing.exact, standing.needs.len());
        if inexact > self.monitor.health().inexact_tables {
            standing
                .needs
                .iter()
                .take(NAMED_TABLES)
                .for_each(|need| warn!(table = %need.name, "not exact: {}", need.why));
        }
        self.monitor.update(|health| (health.exact_tables, health.inexact_tables) = (exact, inexact));
        let Some(order) = self.bases.order(standing, stream, self.options) else {
            let has_caught_up = !is_busy && self.bases.failures.tries == 0 && reached.vouches_for(self.settled);
            self.monitor.update(|health| health.has_caught_up |= has_caught_up);
            return Ok(self.options.policy.once && has_caught_up && !self.monitor.health().is_held);
        };
        if order.is_census || !order.needs.is_empty() {
            let names = order.needs.iter().take(NAMED_TABLES).map(|need| &need.name).join(", ");
            info!("taking a snapshot of {}", if order.is_census { "the tables that have none" } else { &names });
        }
        self.caretaker.iter().for_each(|caretaker| caretaker.spare_since(i64::MIN));
        let (archive, options) = (self.archive.clone(), self.options.clone());
        let (server, spool) = (feed.server.clone(), feed.spool.clone());
        let context = JobContext { archive, options, server, spool, journal, inputs };
        self.bases.start(order, context).map(|()| false)
    }

    fn deliver(&mut self, Taken { captures, staging, mut notes }: Taken, piece: Piece) -> Result<()> {
        // Its files may be published now, and must then never be taken up again.
        self.journal().into_iter().for_each(|journal| drop(std::fs::remove_file(journal)));
        if !captures.is_empty() {
            let report = self.committer.deliver(captures, piece.inputs, &staging)?;
            info!(tables = report.tables, rows = report.rows, "stored a snapshot");
            self.monitor.update(|health| {
                health.snapshot_tables += report.tables;
                health.snapshot_rows += report.rows;
            });
            notes.extend(report.notes);
            (self.settled, self.last_piece.1) = (SystemTime::now(), true);
        }
        notes.iter().for_each(|note| warn!("{note}"));
        Ok(())
    }

    /// One for each server that the source has had, since a window is of one log.
    fn journal(&mut self) -> Option<PathBuf> {
        let (folder, stream) = (self.archive.cache_dir()?, self.committer.stream()?);
        Some(folder.join(format!("snapshot-{:016x}", stream.epoch_fingerprint())))
    }

    /// Stores what has been received, and says that the follower is gone.
    fn finish(&mut self) -> Result<()> {
        self.feed.iter_mut().for_each(Feed::hang_up);
        for _ in 0..MAX_WRITES_AT_END {
            let is_stored = self.store(true)?.is_some();
            if !self.has_unstored() && (is_stored || self.caretaker.is_none()) {
                break;
            }
        }
        info!(position = self.monitor.health().position, "stopped");
        match self.caretaker.take().filter(|_| !self.monitor.stop.is_requested()) {
            Some(caretaker) => caretaker.finish(&self.monitor.stop),
            None => Ok(()),
        }
    }
}

fn time_at(micros: i64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_micros(micros.unsigned_abs())
}

fn announce(start: &Start, source: Option<&Source>) {
    let file = &start.position.file;
    let last = source.and_then(|source| Some((source.record(), source.logs().files().next_back()?)));
    match (start.epoch.as_ref().and_then(|epoch| epoch.arrival.as_ref()), last) {
        (Some(Arrival::Joined(_)), _) => {
            info!(file, "another server has taken over, and has all that the archive holds")
        }
        (Some(Arrival::Broken(why)), _) => error!(file, "recording a gap: {why}"),
        (None, Some((record, last))) if record.slot(file) > Some(last.slot + u32::from(last.closed)) => {
            error!(
                file,
                "recording a gap, as the server has purged its logs: {}",
                record.describe_gap(last, record.slot(file))
            );
        }
        _ => {}
    }
}
