//! From a list of tables to their staged rows.

use std::sync::Arc;

use itertools::Itertools;
use mysql_async::Opts;
use rowback_formats::{TableDef, TableName};

use super::journal::Journal;
use super::survey::{self, SurveyedTable, unless_overtaken};
use super::{Snapshot, ranges, read};
use crate::files::SortedFile;
use crate::ingest::{CapturedTable, TableWriter};
use crate::key::Identity;
use crate::server::Pool;
use crate::server::Throttle;
use crate::server::{Server, Session};
use crate::store::Staging;
use crate::{Archive, Progress, Result, TableFilter};

/// The server that gives the rows, and what all of its readers share.
pub(super) struct Reading<'a> {
    archive: &'a Archive,
    options: &'a Opts,
    server: &'a Server,
    wanted: &'a TableFilter,
    staging: &'a Staging,
    throttle: &'a Throttle,
    progress: &'a dyn Progress,
}

pub(super) struct Plan {
    name: TableName,
    /// Its definition and the conditions that cut it into ranges, or why it cannot be read.
    described: Result<(Arc<TableDef>, Vec<String>), String>,
}

type Range<'a> = (&'a TableName, &'a TableDef, &'a str);
/// The rows of a range, or why they cannot be stored.
type Piece = Result<Vec<SortedFile>, String>;

impl Plan {
    pub(super) fn ranges(&self) -> impl Iterator<Item = Range<'_>> {
        self.described
            .iter()
            .flat_map(|(def, conditions)| conditions.iter().map(|it| (&self.name, &**def, it.as_str())))
    }
}

impl Snapshot<'_> {
    pub(super) fn reading(&self) -> Reading<'_> {
        let replica = self.access.replica.as_ref().zip(self.replica.as_ref().map(|(_, server)| server));
        let (options, server) = replica.unwrap_or((&self.access.server, &self.server));
        let Self { archive, wanted, staging, progress, .. } = *self;
        Reading { archive, options, server, wanted, staging, throttle: &self.throttle, progress }
    }
}

impl Reading<'_> {
    pub(super) fn connect(&self) -> Result<Session> {
        self.server.connect(self.options, self.archive.stop())
    }

    pub(super) fn side_by_side(&self, tables: &[SurveyedTable], journal: &Journal) -> Result<Vec<CapturedTable>> {
        let connect = || self.connect();
        let mut sessions = Pool::new(&connect, self.archive.budget());
        let plans = sessions.map(tables, |session, table| self.plan(session, table, journal))?;
        let ranges = plans.iter().flat_map(Plan::ranges).collect_vec();
        let mut pieces = sessions.map(&ranges, |session, range| self.read(session, *range, journal))?.into_iter();
        let assemble = |plan: Plan| {
            let own = pieces.by_ref().take(plan.ranges().count()).collect();
            self.assemble(plan, own)
        };
        plans.into_iter().map(assemble).collect()
    }

    pub(super) fn plan(&self, session: &mut Session, table: &SurveyedTable, journal: &Journal) -> Result<Plan> {
        let mut describe = || {
            let mut def = match survey::define(session, self.server, table)? {
                Ok(def) => def,
                Err(why) => return Ok(Err(why)),
            };
            self.wanted.exclusions.mark(&table.name, &mut def);
            let cut = || ranges::conditions(session, table, &def, self.archive.budget().file_bytes);
            journal.conditions((&table.name, &def), cut).map(|conditions| Ok((def, conditions)))
        };
        Ok(Plan { name: table.name.clone(), described: unless_overtaken(describe())? })
    }

    pub(super) fn read(&self, session: &mut Session, range: Range<'_>, journal: &Journal) -> Result<Piece> {
        let ((name, def, condition), piece_bytes) = (range, self.archive.budget().file_bytes);
        if let Some(files) = journal.finished(name, def, condition) {
            self.progress.advance(files.iter().map(|file| file.rows).sum());
            return Ok(Ok(files));
        }
        let piece =
            read::read_range(session, range, &self.writer(name, def), piece_bytes, (self.throttle, self.progress));
        let piece = unless_overtaken(piece)?;
        piece.iter().try_for_each(|files| journal.finish(name, condition, files, self.staging)).map(|()| piece)
    }

    pub(super) fn assemble(&self, Plan { name, described }: Plan, pieces: Vec<Piece>) -> Result<CapturedTable> {
        let def = described.as_ref().ok().map(|(def, _)| def.clone());
        let files = described.and_then(|(def, _)| Ok((def, pieces.into_iter().flatten_ok().try_collect()?)));
        let rows = match files {
            Ok((def, files)) => Ok(self.writer(&name, &def).finish(self.archive, files)?),
            Err(why) => Err(why),
        };
        Ok(CapturedTable { name, def, unknown_columns: Vec::new(), inexact_columns: Vec::new(), rows })
    }

    fn writer(&self, name: &TableName, def: &TableDef) -> TableWriter {
        TableWriter::new(name, def, Identity::of(def, &[], &[]), self.staging)
    }
}
