//! Snapshots of a live server, with no lock and no long transaction.
//!
//! Each range of each table is read by a statement of its own, so the rows are of many moments. All of those lie in
//! a window of the log, and replaying that window by key makes the snapshot exact at its end.

mod delegate;
mod exclusions;
mod journal;
mod labels;
mod mend;
mod objects;
mod ranges;
mod read;
mod replica;
mod still;
pub(crate) mod survey;
mod tables;

use std::collections::HashSet;
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::sync::Arc;

use itertools::Itertools;
use mysql_async::Opts;
use rowback_formats::{TableDef, TableName};

pub(crate) use self::delegate::RangeReads;
pub(crate) use self::exclusions::review_exclusions;

use self::journal::Journal;
use self::survey::SurveyedTable;
use crate::ingest::{Capture, CapturedTable, Delivery, Place, ancestors};
use crate::server::window::{self, Edge};
use crate::server::{Server, Session, Throttle};
use crate::stop::Stop;
use crate::store::{Staging, Stowing};
use crate::{Archive, Error, IngestReport, Progress, Result, TableFilter, Unit};

/// Where and how fast a snapshot reads.
#[derive(Clone)]
pub struct Access {
    pub server: Opts,
    /// A replica of it, to read the rows from.
    pub replica: Option<Opts>,
    pub max_bytes_per_second: Option<NonZeroU64>,
}

#[derive(Clone)]
pub struct SnapshotOptions {
    pub access: Access,
    /// By default, the archive's only source.
    pub source: Option<String>,
    pub tables: TableFilter,
}

/// What a snapshot of a whole listing need not read, and what it is to find out.
#[derive(Default)]
pub(crate) struct Scope {
    pub skipped: HashSet<TableName>,
    /// Tables that may be gone without the log having said so.
    pub doubted: Vec<TableName>,
    /// Whether to take the databases and their views, routines and events too.
    pub is_whole: bool,
    /// Where to note its progress, and to look for that of an earlier start.
    pub journal: Option<PathBuf>,
}

/// A connection to a server, from which captures are made.
pub(crate) struct Snapshot<'a> {
    archive: &'a Archive,
    access: &'a Access,
    wanted: &'a TableFilter,
    staging: &'a Staging,
    progress: &'a dyn Progress,
    throttle: Throttle,
    session: Session,
    pub server: Server,
    replica: Option<(Session, Server)>,
    pub notes: Vec<String>,
}

/// The definitions of a server's tables, as far as they can be read.
pub(crate) fn definitions(connection: &Opts) -> Result<Vec<(TableName, Arc<TableDef>)>> {
    let mut session = Session::connect(connection, &Stop::default())?;
    let server = Server::survey(&mut session)?;
    let (_, tables) = survey::list(&mut session, &TableFilter::default())?;
    let define = |table: SurveyedTable| Ok(survey::define(&mut session, &server, &table)?.map(|def| (table.name, def)));
    tables.into_iter().map(define).flatten_ok().collect()
}

impl Archive {
    /// Needs only SELECT and REPLICATION CLIENT. If the server logged nothing meanwhile the snapshot is exact at once,
    /// and otherwise when that part of its log has been ingested.
    pub fn snapshot(&self, options: &SnapshotOptions, progress: &dyn Progress) -> Result<IngestReport> {
        let tables = Arc::new(self.filter_for(options.source.as_deref(), &options.tables)?);
        let (_lease, staging) = (self.lease_for_workers()?, self.staging(Stowing::BULK));
        let mut snapshot = Snapshot::begin(self, &options.access, &tables, &staging, progress)?;
        let stored = self.stored_exclusions(options.source.as_deref())?;
        snapshot.notes = review_exclusions((&mut snapshot.session, &snapshot.server), &tables.exclusions, &stored)?;
        let capture = snapshot.listed(Scope { is_whole: true, ..Scope::default() })?;
        if capture.tables.is_empty() && capture.databases.is_empty() {
            return Err(Error::Input(format!(
                "{} has no table that matches, or none that this user may read",
                capture.label
            )));
        }
        let (source, notes) = (options.source.clone(), std::mem::take(&mut snapshot.notes));
        drop(snapshot);
        let at_hand = || Delivery { source: source.clone(), tables: tables.clone(), ..Delivery::default() };
        let mut report = self.deliver(Delivery { captures: vec![capture], notes, ..at_hand() }, &staging, progress)?;
        report.notes = report.notes.into_iter().unique().collect();
        self.reach_back(at_hand(), &[], progress, &mut report).map(|()| report)
    }
}

impl<'a> Snapshot<'a> {
    pub(crate) fn begin(
        archive: &'a Archive,
        access: &'a Access,
        wanted: &'a TableFilter,
        staging: &'a Staging,
        progress: &'a dyn Progress,
    ) -> Result<Self> {
        let meet = |options| {
            let mut session = Session::connect(options, archive.stop())?;
            Server::survey(&mut session).map(|server| (session, server))
        };
        let (session, server) = meet(&access.server)?;
        server.require_log(&session)?;
        let replica = access.replica.as_ref().map(meet).transpose()?.filter(|(_, replica)| !replica.is(&server));
        let (throttle, notes) = (Throttle::new(access.max_bytes_per_second, archive), Vec::new());
        Ok(Self { archive, access, wanted, staging, progress, throttle, session, server, replica, notes })
    }

    /// Lists the tables, and reads them side by side.
    pub(crate) fn listed(&mut self, scope: Scope) -> Result<Capture> {
        let mut opening = self.open_window()?;
        let journal = Journal::open(self.archive, scope.journal, &mut opening)?;
        let (session, server) =
            self.replica.as_mut().map_or((&mut self.session, &self.server), |(session, server)| (session, server));
        let (mut databases, mut listed) = survey::list(session, self.wanted)?;
        let (shows_all, names): (_, HashSet<_>) = (server.shows_all, listed.iter().map(|table| &table.name).collect());
        let absent = scope.doubted.into_iter().filter(|name| shows_all && !names.contains(name)).collect();
        listed.retain(|table| !scope.skipped.contains(&table.name));
        databases.retain(|_| scope.is_whole);
        let (objects, notes) =
            if scope.is_whole { objects::capture(session, server, &databases)? } else { Default::default() };
        self.notes.extend(notes);
        self.progress.begin("reading the server", listed.iter().map(|table| table.estimated_rows).sum(), Unit::Rows);
        let tables = self.reading().side_by_side(&listed, &journal)?;
        let left_out = self.ancestors_of(&tables);
        let closing = window::close(&mut self.session, &self.server)?;
        let lists_all_databases = scope.is_whole && shows_all && self.wanted.takes_everything();
        Ok(Capture {
            databases,
            objects,
            absent,
            left_out,
            lists_all_databases,
            ..self.capture(opening, closing, tables)
        })
    }

    /// One that this user may not read stays unknown, and the cascades from it are refused.
    fn ancestors_of(&mut self, tables: &[CapturedTable]) -> Vec<(TableName, Arc<TableDef>)> {
        ancestors(tables, |name| {
            survey::define(&mut self.session, &self.server, &SurveyedTable::named(name)).ok()?.ok()
        })
    }

    fn open_window(&mut self) -> Result<Edge> {
        let opening = window::open(&mut self.session, &self.server)?;
        if let Some((session, replica)) = &mut self.replica {
            let source = (&mut self.session, &self.server);
            replica::catch_up((session, replica), source, &opening.position, self.archive.stop())?;
        }
        Ok(opening)
    }

    fn capture(&self, opening: Edge, closing: Edge, tables: Vec<CapturedTable>) -> Capture {
        let (server, is_empty) = (&self.server, opening.meets(&closing));
        let from = if is_empty { closing.position.clone() } else { opening.position };
        Capture {
            label: self.session.label(),
            flavor: server.flavor,
            server_version: Some(server.version),
            server_id: Some(server.id),
            time_zone: server.time_zone.clone(),
            system_zone: server.system_zone.clone(),
            name_case: server.name_case,
            gtids: closing.gtids.filter(|_| is_empty),
            begun_micros: Some(opening.time_micros),
            times_micros: is_empty.then_some((opening.time_micros, closing.time_micros)),
            place: Place::Window { from, to: closing.position },
            completion: None,
            lists_all_databases: false,
            is_census: false,
            is_mend: false,
            hidden_triggers: !server.shows_triggers,
            tables,
            absent: Vec::new(),
            databases: Vec::new(),
            left_out: Vec::new(),
            objects: Vec::new(),
        }
    }
}
