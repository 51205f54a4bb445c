//! Where a server's log stands.

use std::io::Cursor;

use mysql_async::{Opts, Row};
use rowback_formats::binlog::{BinlogReader, FileHeader};
use rowback_formats::{Flavor, Gtid, GtidSet, Position};

use super::{LogStream, Server, Session};
use crate::{Error, Result};

pub(crate) struct LogStatus {
    pub position: Position,
    /// MariaDB does not give them here.
    pub gtids: Option<GtidSet>,
}

impl LogStatus {
    pub(crate) fn read(session: &mut Session, server: &Server) -> Result<Self> {
        let row: Row = session.query_one(status_statement(server.flavor, server.version))?;
        if !text(&row, 2).is_empty() || !text(&row, 3).is_empty() {
            let problem =
                "leaves changes out of its log by binlog-do-db or binlog-ignore-db, so no history can be exact";
            return Err(Error::Input(format!("{} {problem}", session.label())));
        }
        let position = session.parse(&format!("{}:{}", text(&row, 0), text(&row, 1)))?;
        Ok(Self { position, gtids: text(&row, 4).parse().ok().filter(|_| server.flavor == Flavor::MySql) })
    }
}

impl Server {
    /// Each file that it still has, by where it ends, oldest first.
    pub(crate) fn log_files(&self, session: &mut Session) -> Result<Vec<Position>> {
        let rows: Vec<Row> = session.query("SHOW BINARY LOGS")?;
        rows.iter().map(|row| session.parse(&format!("{}:{}", text(row, 0), text(row, 1)))).collect()
    }

    /// All that it has logged, or on MySQL also been told that it has.
    pub(crate) fn executed(&self, session: &mut Session) -> Result<GtidSet> {
        let variable = if self.flavor == Flavor::MySql { "gtid_executed" } else { "gtid_binlog_pos" };
        gtid_variable(session, variable)
    }

    /// All that it has applied, logged or not.
    pub(crate) fn applied(&self, session: &mut Session) -> Result<GtidSet> {
        gtid_variable(session, if self.flavor == Flavor::MySql { "gtid_executed" } else { "gtid_current_pos" })
    }

    /// What it has applied as a replica. MySQL does not tell that from its own transactions.
    pub(crate) fn replicated(&self, session: &mut Session) -> Result<GtidSet> {
        gtid_variable(session, if self.flavor == Flavor::MySql { "gtid_executed" } else { "gtid_slave_pos" })
    }

    /// What it has executed, and none of its files holds. MariaDB tells only what it applied without logging it.
    pub(crate) fn purged(&self, session: &mut Session) -> Result<GtidSet> {
        let gtids: String = session.query_one(match self.flavor {
            Flavor::MySql => "SELECT @@global.gtid_purged",
            Flavor::MariaDb => "SELECT IF(@@global.log_slave_updates, '', @@global.gtid_slave_pos)",
        })?;
        session.parse(&gtids)
    }

    /// Those of `purged` that no file ever held.
    pub(crate) fn unlogged(&self, purged: &GtidSet, options: &Opts) -> Result<GtidSet> {
        if self.flavor == Flavor::MariaDb || purged.is_empty() {
            return Ok(purged.clone());
        }
        Ok(purged.difference(&read_header(options, "")?.1.previous_gtids))
    }

    /// On MariaDB, the last GTID of each server in each domain. Two servers that have parted use the same numbers,
    /// so only these show it.
    pub(crate) fn lasts_by_server(&self, session: &mut Session) -> Result<Vec<Gtid>> {
        let is_mariadb = self.flavor == Flavor::MariaDb;
        let state: String =
            if is_mariadb { session.query_one("SELECT @@global.gtid_binlog_state")? } else { "".into() };
        state.split(',').filter(|gtid| !gtid.is_empty()).map(|gtid| session.parse(gtid)).collect()
    }
}

impl Session {
    /// Whether the server can show that a file has no transaction from a position up to an offset.
    pub(crate) fn is_log_quiet(&mut self, from: &Position, until: u64) -> Result<bool> {
        const QUIET: [&str; 6] = ["Format_desc", "Previous_gtids", "Gtid_list", "Binlog_checkpoint", "Rotate", "Stop"];
        const MOST_EVENTS: usize = 16;
        let file = from.file.replace('\\', "\\\\").replace('\'', "''");
        let events = match self
            .query::<Row>(&format!("SHOW BINLOG EVENTS IN '{file}' FROM {} LIMIT {MOST_EVENTS}", from.offset))
        {
            Err(refusal) if refusal.server_code().is_some() => return Ok(false),
            events => events?,
        };
        let events =
            Vec::from_iter(events.iter().filter(|event| text(event, 1).parse().is_ok_and(|start: u64| start < until)));
        Ok(events.len() < MOST_EVENTS && events.iter().all(|event| QUIET.contains(&text(event, 2).as_str())))
    }
}

/// No name means the oldest file.
pub(crate) fn read_header(options: &Opts, file: &str) -> Result<(Vec<u8>, FileHeader)> {
    let bytes = LogStream::header(options, file)?;
    let header = BinlogReader::open(Cursor::new(&bytes)).map(|reader| reader.header().clone());
    header.map(|header| (bytes, header)).map_err(|error| Error::in_file(file.as_ref(), error))
}

pub(crate) fn now_micros(session: &mut Session) -> Result<i64> {
    session.query_one("SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))")
}

pub(super) fn status_statement(flavor: Flavor, version: u32) -> &'static str {
    if flavor == Flavor::MySql && version >= 80200 { "SHOW BINARY LOG STATUS" } else { "SHOW MASTER STATUS" }
}

/// Empty for NULL, and for a column that this server lacks.
pub(super) fn text(row: &Row, column: impl mysql_async::prelude::ColumnIndex) -> String {
    row.get_opt::<String, _>(column).and_then(Result::ok).unwrap_or_default()
}

fn gtid_variable(session: &mut Session, name: &str) -> Result<GtidSet> {
    let gtids: String = session.query_one(&format!("SELECT @@global.{name}"))?;
    session.parse(&gtids)
}
