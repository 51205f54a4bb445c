//! What a server that is itself a replica says of that.

use mysql_async::Row;
use rowback_formats::{Flavor, Gtid, GtidSet, Position};

use super::log::text;
use super::{Server, Session};
use crate::Result;

/// A statement needs a privilege that the user lacks.
pub(super) const DENIED: u16 = 1227;

/// One channel of replication.
#[derive(Debug, Default)]
pub(crate) struct ReplicaStatus {
    pub is_applying: bool,
    /// `None` if it is stopped or cut off, or this user may not ask.
    pub lag_seconds: Option<i64>,
    pub has_filters: bool,
    pub source_id: Option<u32>,
    /// In its source's log.
    pub applied: Option<Position>,
}

impl ReplicaStatus {
    /// Empty for a primary. A server whose replication is stopped and that takes writes has been promoted.
    pub(crate) fn read(session: &mut Session, flavor: Flavor, version: u32) -> Result<Vec<Self>> {
        let channels = Self::channels(session, flavor, version)?;
        let is_stopped = !channels.is_empty() && channels.iter().all(|channel| !channel.is_applying);
        let is_promoted = is_stopped && !session.query_one::<bool>("SELECT @@global.read_only + 0 > 0")?;
        Ok(if is_promoted { Vec::new() } else { channels })
    }

    /// Running or not.
    pub(crate) fn channels(session: &mut Session, flavor: Flavor, version: u32) -> Result<Vec<Self>> {
        let statement = match (flavor, version) {
            (Flavor::MariaDb, _) => "SHOW ALL SLAVES STATUS",
            (Flavor::MySql, 80022..) => "SHOW REPLICA STATUS",
            (Flavor::MySql, _) => "SHOW SLAVE STATUS",
        };
        match session.query::<Row>(statement) {
            // MariaDB has a privilege of its own for this.
            Err(error) if error.server_code() == Some(DENIED) && flavor == Flavor::MariaDb => {
                let (_, running): (String, u32) = session.query_one("SHOW GLOBAL STATUS LIKE 'Slaves_running'")?;
                Ok(Vec::from_iter((running > 0).then(|| Self { is_applying: true, ..Self::default() })))
            }
            rows => Ok(rows?.iter().map(Self::of).collect()),
        }
    }

    fn of(row: &Row) -> Self {
        // MySQL has renamed its columns.
        let field = |name: &str| {
            text(row, name) + &text(row, name.replace("Master", "Source").replace("Slave", "Replica").as_str())
        };
        let filters =
            ["Do_DB", "Ignore_DB", "Do_Table", "Ignore_Table", "Wild_Do_Table", "Wild_Ignore_Table", "Rewrite_DB"];
        Self {
            is_applying: field("Slave_SQL_Running") == "Yes",
            lag_seconds: field("Seconds_Behind_Master").parse().ok(),
            has_filters: filters.iter().any(|filter| !text(row, format!("Replicate_{filter}").as_str()).is_empty()),
            source_id: field("Master_Server_Id").parse().ok(),
            applied: format!("{}:{}", field("Relay_Master_Log_File"), field("Exec_Master_Log_Pos")).parse().ok(),
        }
    }
}

/// The transactions that a replica has and its source lacks.
pub(crate) fn errant_gtids(
    (session, replica): (&mut Session, &Server),
    (source_session, source): (&mut Session, &Server),
) -> Result<GtidSet> {
    let (applied, lasts) = (replica.applied(session)?, replica.lasts_by_server(session)?);
    let (mut errant, source_lasts) =
        (applied.difference(&source.applied(source_session)?), source.lasts_by_server(source_session)?);
    let is_shared = |own: &Gtid| source_lasts.iter().any(|last| last.origin == own.origin && last.number >= own.number);
    lasts.into_iter().filter(|own| !is_shared(own)).for_each(|own| errant.insert(own));
    Ok(errant)
}
