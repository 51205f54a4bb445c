//! The server that is compared, and where its answers lie in the archive's history.

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use mysql_async::Opts;
use parking_lot::Mutex;
use rowback_formats::{Flavor, GtidSet, Position};

use crate::backoff::Backoff;
use crate::server::{LogStatus, ReplicaStatus, Server, Session, errant_gtids, window};
use crate::{Archive, Error, Result, Source, Stamp, Unknown};

const POLL: Duration = Duration::from_millis(20);
/// How long a follower may store nothing that is awaited.
const STALL: Duration = Duration::from_secs(60);
const RECONNECTS: u32 = 7;
/// A replica shows a transaction before it says that it has applied it. With several workers, it says so every 300 ms.
const REPLICA_SETTLING: Duration = Duration::from_millis(400);

/// How far a server has come.
#[derive(Clone, PartialEq)]
pub(super) struct Edge {
    /// In the source's log. With `applied`, it is only a bound.
    logged: Position,
    /// A replica's.
    applied: Option<GtidSet>,
}

/// The edges before and after an answer.
pub(super) struct Window {
    pub opening: Edge,
    pub closing: Edge,
}

/// A window in the archive, which knows all of it.
#[derive(Clone)]
pub(super) struct Placed {
    pub source: Source,
    pub stamps: RangeInclusive<Stamp>,
}

pub(super) struct Witness<'a> {
    archive: &'a Archive,
    source_name: Option<&'a str>,
    options: &'a Opts,
    pub server: Server,
    pub is_replica: bool,
    primary: Primary<'a>,
    /// The last edge that was placed. An idle server gives the same again.
    placed: Mutex<Option<(Edge, RangeInclusive<Stamp>)>>,
}

/// The source itself, whichever server is compared.
struct Primary<'a> {
    options: &'a Opts,
    server: Server,
    session: Mutex<Session>,
}

impl<'a> Witness<'a> {
    /// Refuses a server that is not the archive's source. Without `replica`, that is the witness.
    pub(super) fn meet(
        archive: &'a Archive,
        source_name: Option<&'a str>,
        primary: &'a Opts,
        replica: Option<&'a Opts>,
    ) -> Result<Self> {
        let source = archive.source(source_name)?;
        if source.is_global() {
            return Err(Error::Usage("shards are compared one by one\n  try:   --source NAME=URL for each".into()));
        }
        let mut session = Session::connect(primary, archive.stop())?;
        let own = Server::survey(&mut session)?;
        own.require_log(&session)?;
        check_identity(&source, &own, &mut session)?;
        let server = match replica {
            Some(options) => Server::survey(&mut Session::connect(options, archive.stop())?)?,
            None => own.clone(),
        };
        if replica.is_some() && server.is(&own) {
            return Err(Error::Usage("--replica names the source itself".into()));
        }
        let (options, is_replica) = (replica.unwrap_or(primary), replica.is_some());
        let primary = Primary { options: primary, server: own, session: Mutex::new(session) };
        Ok(Self { archive, source_name, options, server, is_replica, primary, placed: Mutex::default() })
    }

    pub(super) fn connect(&self) -> Result<Session> {
        self.server.connect(self.options, self.archive.stop())
    }

    pub(super) fn source(&self) -> Result<Source> {
        self.archive.source(self.source_name)
    }

    /// Repeats `work` on a new connection while it fails for no fault of its own.
    pub(super) fn persist<T>(&self, session: &mut Session, work: impl FnMut(&mut Session) -> Result<T>) -> Result<T> {
        persist(self.archive, session, || self.connect(), work)
    }

    fn ask_primary<T>(&self, mut work: impl FnMut(&mut Session, &Server) -> Result<T>) -> Result<T> {
        let Primary { options, server, session } = &self.primary;
        let connect = || server.connect(options, self.archive.stop());
        persist(self.archive, &mut session.lock(), connect, |session| work(session, server))
    }

    pub(super) fn errant_gtids(&self, session: &mut Session) -> Result<GtidSet> {
        let mut ask = || self.ask_primary(|own, source| errant_gtids((&mut *session, &self.server), (own, source)));
        let first = if self.is_replica { ask()? } else { GtidSet::default() };
        if first.is_empty() {
            return Ok(first);
        }
        // A source sends a transaction before it counts it as executed.
        self.archive.stop().sleep(REPLICA_SETTLING)?;
        let errant = first.intersection(&ask()?);
        // MariaDB names a server's transactions by the last of them.
        Ok(if self.server.flavor == Flavor::MariaDb { GtidSet::up_to(errant.lasts()) } else { errant })
    }

    /// About where the server stands. A reader may see a little less, or on a replica a little more.
    pub(super) fn glance(&self, session: &mut Session) -> Result<Edge> {
        if !self.is_replica {
            return Ok(Edge { logged: LogStatus::read(session, &self.server)?.position, applied: None });
        }
        let applied = self.server.replicated(session)?;
        if !applied.is_empty() && self.has_gtids()? {
            let logged = self.ask_primary(LogStatus::read)?.position;
            return Ok(Edge { logged, applied: Some(applied) });
        }
        let channels = ReplicaStatus::channels(session, self.server.flavor, self.server.version)?;
        let direct = channels.into_iter().find(|channel| channel.source_id == Some(self.primary.server.id));
        let logged = direct.and_then(|channel| channel.applied).ok_or_else(|| {
            Error::Input(format!("{} has no GTIDs of the source's, and does not replicate from it", session.label()))
        })?;
        Ok(Edge { logged, applied: None })
    }

    fn has_gtids(&self) -> Result<bool> {
        Ok(self.server.flavor == Flavor::MariaDb || !self.ask_primary(|own, source| source.executed(own))?.is_empty())
    }

    /// Runs `work` in a window that holds its reads for certain.
    pub(super) fn observe<T>(
        &self,
        session: &mut Session,
        work: impl FnOnce(&mut Session) -> Result<T>,
    ) -> Result<(T, Window)> {
        let opening = match self.is_replica {
            true => self.glance(session)?,
            false => Edge { logged: window::open(session, &self.server)?.position, applied: None },
        };
        let answer = work(session)?;
        self.archive.stop().sleep(if self.is_replica { REPLICA_SETTLING } else { Duration::ZERO })?;
        let closing = self.persist(session, |session| self.glance(session))?;
        Ok((answer, Window { opening, closing }))
    }

    /// `None` while the archive has not come to the window's end.
    pub(super) fn try_place(&self, Window { opening, closing }: &Window) -> Result<Option<Placed>> {
        let source = self.source()?;
        let Some(last) = self.place_edge(&source, closing)? else { return Ok(None) };
        let Some(first) = self.place_edge(&source, opening)? else { return Ok(None) };
        Ok(Some(Placed { stamps: *first.start()..=*first.start().max(last.end()), source }))
    }

    /// Waits for a follower to store the window.
    pub(super) fn place(&self, window: &Window) -> Result<Placed> {
        let (mut seen, mut since) = (Stamp::ZERO, Instant::now());
        loop {
            if let Some(placed) = self.try_place(window)? {
                return Ok(placed);
            }
            let source = self.source()?;
            if source.latest() > seen {
                (seen, since) = (source.latest(), Instant::now());
            }
            if !source.is_followed() || since.elapsed() > STALL {
                let (ours, theirs) = (source.record().place(seen), &window.closing.logged);
                let cause =
                    format!("it ends at {ours}, the server's log at {theirs}, and no follower is storing the rest");
                let remedy = "rowback follow beside this; or, while the server takes no writes, follow --once";
                return Err(Unknown::new("the archive is behind the server", cause).with_remedy(remedy).into());
            }
            self.archive.stop().sleep(POLL)?;
        }
    }

    /// From the last point that a server at the edge has all of, to the last that it has any of.
    fn place_edge(&self, source: &Source, edge: &Edge) -> Result<Option<RangeInclusive<Stamp>>> {
        if let Some((_, stamps)) = self.placed.lock().as_ref().filter(|(placed, _)| placed == edge) {
            return Ok(Some(stamps.clone()));
        }
        let foreign = || source.record().foreign("the server", format!("it has come to {}", edge.logged));
        let stamp = source.stamp_of(&edge.logged).ok_or_else(foreign)?;
        if stamp > source.latest() && (source.is_followed() || !self.has_no_commit_up_to(source, stamp)?) {
            return Ok(None);
        }
        let stamp = stamp.min(source.latest());
        let stamps = edge.applied.as_ref().map_or(Ok(stamp..=stamp), |applied| source.stamps_around(applied))?;
        *self.placed.lock() = Some((edge.clone(), stamps.clone()));
        Ok(Some(stamps))
    }

    /// Whether the log has only been rotated since the archive's end.
    fn has_no_commit_up_to(&self, source: &Source, stamp: Stamp) -> Result<bool> {
        let end = source.latest();
        let is_closed = source.logs().get(end.slot()).is_some_and(|log| log.closed && log.end_stamp() == end);
        let Some(epoch) = source.record().epochs.last().filter(|epoch| epoch.first <= end.slot()) else {
            return Ok(false);
        };
        for slot in end.slot() + u32::from(is_closed)..=stamp.slot() {
            let from =
                Position { file: epoch.file_name(slot), offset: if slot == end.slot() { end.offset() } else { 4 } };
            let until = if slot == stamp.slot() { stamp.offset() } else { u64::MAX };
            if !self.ask_primary(|session, _| session.is_log_quiet(&from, until))? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn check_identity(source: &Source, server: &Server, session: &mut Session) -> Result<()> {
    let (mut record, latest) = (source.record().clone(), source.latest());
    if latest.is_detached() {
        let unknown = Unknown::new("the archive cannot be tied to a server", "its dump gives no log position");
        return Err(unknown.with_remedy("rowback snapshot").into());
    }
    let position = LogStatus::read(session, server)?.position;
    let uuid = record.epochs.last().and_then(|epoch| epoch.server_uuid.clone());
    let evidence = match record.admit(&position.file, Some(server.id)) {
        Err(evidence) => evidence,
        Ok(_) if uuid.is_some() && uuid != server.uuid => "it has another server_uuid".into(),
        Ok(slot) if Stamp::new(slot, position.offset) < latest => {
            format!("its log stands at {position}, and the archive's at {}", record.place(latest))
        }
        Ok(_) => return Ok(()),
    };
    Err(Error::Input(format!(
        "{} is not the archive's source `{}`, or its log was reset: {evidence}\n  \
         try:   the source as --source, and a replica of it as --replica",
        session.label(),
        record.name
    )))
}

fn persist<T>(
    archive: &Archive,
    session: &mut Session,
    connect: impl Fn() -> Result<Session>,
    mut work: impl FnMut(&mut Session) -> Result<T>,
) -> Result<T> {
    let (mut waits, mut outcome) = (Backoff::new(Duration::from_millis(100), Duration::from_secs(4)), work(session));
    while outcome.as_ref().is_err_and(Error::is_interruption) && waits.tries < RECONNECTS {
        archive.stop().sleep(waits.advance())?;
        outcome = connect().and_then(|fresh| {
            *session = fresh;
            work(session)
        });
    }
    outcome
}
