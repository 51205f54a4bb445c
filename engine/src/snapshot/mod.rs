//! Snapshots of a live server, with no lock and no long transaction.
//!
//! Each range of each table is read by a statement of its own, so the rows are of many moments. All of those lie in
//! a window of the log, and replaying that window by key makes the snapshot exact at its end.

mod labels;
mod objects;
mod ranges;
mod read;
mod session;
mod survey;
mod window;

use std::sync::Arc;

use itertools::Itertools;
use mysql_async::Opts;
use rowback_formats::{TableDef, TableName};

use self::session::Session;
use self::survey::{Server, SurveyedTable};
use crate::ingest::{Capture, CapturedTable, Delivery, Place, TableWriter, ancestors};
use crate::key::Identity;
use crate::store::Staging;
use crate::{Archive, Error, IngestReport, Progress, Result, TableFilter, Unit};

/// The conditions that cut a table into ranges, and its definition; or why it cannot be read.
type Described = Result<(Vec<String>, Arc<TableDef>), String>;

#[derive(Clone)]
pub struct SnapshotOptions {
    pub server: Opts,
    /// By default, the archive's only source.
    pub source: Option<String>,
    pub tables: TableFilter,
}

/// The definitions of a server's tables, as far as they can be read.
pub(crate) fn definitions(connection: &Opts) -> Result<Vec<(TableName, Arc<TableDef>)>> {
    let mut session = Session::connect(connection)?;
    let server = Server::survey(&mut session)?;
    let (_, tables) = survey::list(&mut session, &TableFilter::default())?;
    let define = |table: SurveyedTable| Ok(survey::define(&mut session, &server, &table)?.map(|def| (table.name, def)));
    tables.into_iter().map(define).flatten_ok().collect()
}

impl Archive {
    /// Needs only SELECT and REPLICATION CLIENT. If the server logged nothing meanwhile the snapshot is exact at once,
    /// and otherwise when that part of its log has been ingested.
    pub fn snapshot(&self, options: &SnapshotOptions, progress: &dyn Progress) -> Result<IngestReport> {
        let wanted = &self.filter_for(options.source.as_deref(), &options.tables)?;
        let mut session = Session::connect(&options.server)?;
        let server = Server::survey(&mut session)?;
        let opening = window::open(&mut session, &server)?;
        let (databases, names) = survey::list(&mut session, wanted)?;
        if names.is_empty() && databases.is_empty() {
            return Err(Error::Input(format!(
                "{} has no table that matches, or none that this user may read",
                session.label()
            )));
        }
        let (objects, notes) = objects::capture(&mut session, &server, &databases)?;
        let staging = Staging::new(self.store().clone());
        progress.begin("reading the server", names.iter().map(|table| table.estimated_rows).sum(), Unit::Rows);
        let tables = self.capture_tables(&options.server, &server, (names, wanted), &staging, progress)?;
        // One that this user may not read stays unknown, and the cascades from it are refused.
        let left_out =
            ancestors(&tables, |name| survey::define(&mut session, &server, &SurveyedTable::named(name)).ok()?.ok());
        let closing = window::close(&mut session, &server)?;
        let is_empty = opening.meets(&closing);
        let from = if is_empty { closing.position.clone() } else { opening.position };
        let capture = Capture {
            label: session.label(),
            flavor: server.flavor,
            server_version: Some(server.version),
            server_id: Some(server.id),
            time_zone: server.time_zone.clone(),
            system_zone: server.system_zone.clone(),
            name_case: server.name_case,
            objects,
            gtids: closing.gtids.filter(|_| is_empty),
            begun_micros: Some(opening.time_micros),
            times_micros: is_empty.then_some((opening.time_micros, closing.time_micros)),
            place: Place::Window { from, to: closing.position },
            completion: None,

            lists_all_databases: server.shows_all && wanted.takes_everything(),
            hidden_triggers: !server.shows_triggers,
            databases,
            tables,
            left_out,
        };
        let (source, tables) = (options.source.as_deref(), wanted);
        let delivery = Delivery {
            source,
            captures: vec![capture],
            logs: Vec::new(),
            tables,
            keep_log: false,
            system_zone: None,
            notes,
        };
        self.deliver(&delivery, &staging, progress)
    }

    fn capture_tables(
        &self,
        connection: &Opts,
        server: &Server,
        (tables, wanted): (Vec<SurveyedTable>, &TableFilter),
        staging: &Staging,
        progress: &dyn Progress,
    ) -> Result<Vec<CapturedTable>> {
        let mut sessions = session::Pool::new(connection, self.budget());
        let piece_bytes = self.budget().file_bytes;
        let described = sessions.map(&tables, |session, table| {
            Ok(match survey::define(session, server, table)? {
                Ok(mut def) => {
                    wanted.exclusions.mark(&table.name, &mut def);
                    Ok((ranges::conditions(session, table, &def, piece_bytes)?, def))
                }
                Err(why) => Err(why),
            })
        })?;
        let writer =
            |name: &TableName, def: &TableDef| TableWriter::new(name, def, Identity::of(def, &[], &[]), staging);
        let readable = tables
            .iter()
            .zip(&described)
            .enumerate()
            .filter_map(|(index, (table, found))| Some((index, table, found.as_ref().ok()?)));
        let reads = readable.flat_map(|(index, table, (conditions, def))| {
            conditions.iter().map(move |condition| (index, &table.name, def, condition))
        });
        let pieces = sessions.map(&reads.collect_vec(), |session, &(index, name, def, condition)| {
            Ok((index, read::read_range(session, (name, def, condition), &writer(name, def), piece_bytes, progress)?))
        })?;
        let mut pieces = pieces.into_iter().into_group_map();
        let finish = |(index, (table, found)): (usize, (&SurveyedTable, &Described))| {
            let rows = match found {
                Ok((_, def)) => match pieces.remove(&index).unwrap_or_default().into_iter().flatten_ok().collect() {
                    Ok(files) => Ok(writer(&table.name, def).finish(self, files)?),
                    Err(why) => Err(why),
                },
                Err(why) => Err(why.clone()),
            };
            let def = found.as_ref().ok().map(|(_, def)| def.clone());
            Ok(CapturedTable {
                name: table.name.clone(),
                def,
                unknown_columns: Vec::new(),
                inexact_columns: Vec::new(),
                rows,
            })
        };
        tables.iter().zip(&described).enumerate().map(finish).collect()
    }
}
