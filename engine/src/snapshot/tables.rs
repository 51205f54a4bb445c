//! From a list of tables to their staged rows.

use std::sync::Arc;

use itertools::Itertools;
use mysql_async::Opts;
use rowback_formats::{TableDef, TableName};

use super::journal::Journal;
use super::read::{Piece, Range, writer};
use super::survey::{self, SurveyedTable, unless_overtaken};
use super::{Snapshot, ranges};
use crate::ingest::CapturedTable;
use crate::server::Pool;
use crate::server::Throttle;
use crate::server::{Server, Session};
use crate::store::Staging;
use crate::{Archive, Progress, Result, TableFilter};

/// The server that gives the rows, and what all of its readers share.
pub(super) struct Reading<'a> {
    pub archive: &'a Archive,
    options: &'a Opts,
    pub server: &'a Server,
    wanted: &'a TableFilter,
    pub staging: &'a Staging,
    pub throttle: &'a Throttle,
    pub progress: &'a dyn Progress,
}

pub(super) struct Plan {
    name: TableName,
    estimated_bytes: u64,
    /// Its definition and the conditions that cut it into ranges, or why it cannot be read.
    described: Result<(Arc<TableDef>, Vec<String>), String>,
}

impl Plan {
    pub(super) fn ranges(&self) -> impl Iterator<Item = Range> {
        self.described.iter().flat_map(move |(def, conditions)| {
            conditions.iter().map(move |condition| Range {
                name: self.name.clone(),
                def: def.clone(),
                condition: condition.clone(),
                estimated_bytes: self.estimated_bytes / conditions.len() as u64,
            })
        })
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
        let pieces = match self.archive.workers() {
            Some(workers) => self.delegate(workers, &ranges)?,
            None => sessions.map(&ranges, |session, range| self.read(session, range, journal))?,
        };
        let mut pieces = pieces.into_iter();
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
        let described = unless_overtaken(describe())?;
        Ok(Plan { name: table.name.clone(), estimated_bytes: table.estimated_bytes, described })
    }

    pub(super) fn read(&self, session: &mut Session, range: &Range, journal: &Journal) -> Result<Piece> {
        let (Range { name, def, condition, .. }, piece_bytes) = (range, self.archive.budget().file_bytes);
        if let Some(files) = journal.finished(name, def, condition) {
            self.progress.advance(files.iter().map(|file| file.rows).sum());
            return Ok(Ok(files));
        }
        let piece = range.read(session, self.staging, piece_bytes, (self.throttle, self.progress))?;
        piece.iter().try_for_each(|files| journal.finish(name, condition, files, self.staging)).map(|()| piece)
    }

    pub(super) fn assemble(&self, Plan { name, described, .. }: Plan, pieces: Vec<Piece>) -> Result<CapturedTable> {
        let def = described.as_ref().ok().map(|(def, _)| def.clone());
        let files = described.and_then(|(def, _)| Ok((def, pieces.into_iter().flatten_ok().try_collect()?)));
        let rows = match files {
            Ok((def, files)) => Ok(writer(&name, &def, self.staging).finish(self.archive, files)?),
            Err(why) => Err(why),
        };
        Ok(CapturedTable { name, def, unknown_columns: Vec::new(), inexact_columns: Vec::new(), rows })
    }
}
