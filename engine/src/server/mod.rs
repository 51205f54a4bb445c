//! A live server: what it is, where its log stands, and the stream of that log.

mod chunk;
mod doctor;
mod grants;
mod log;
mod pool;
mod replica;
mod replication;
mod session;
mod throttle;
pub(crate) mod window;
mod wire;

use itertools::Itertools;
use mysql_async::Opts;
use rowback_formats::temporal::{DateTime, MICROS_PER_DAY};
use rowback_formats::{Flavor, TimeZone, parse_version};
use serde::{Deserialize, Serialize};

pub(crate) use chunk::{Chunk, KeyOrder, Prefix};
pub use doctor::{Finding, Verdict, examine};
pub(crate) use doctor::{findings, lapse, log_expiry_seconds, require_followable};
pub(crate) use grants::has_global_grant;
pub(crate) use log::{LogStatus, now_micros, read_header};
pub(crate) use pool::Pool;
pub(crate) use replica::{ReplicaStatus, errant_gtids};
pub(crate) use replication::LogStream;
pub(crate) use session::{Session, address};
pub use throttle::Throttle;
pub(crate) use wire::Hangup;

use crate::catalog::NameCase;
use crate::stop::Stop;
use crate::{Error, Result};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Server {
    pub flavor: Flavor,
    pub version: u32,
    pub id: u32,
    /// MariaDB has none.
    pub uuid: Option<String>,
    /// Whether it writes a binlog.
    pub logs: bool,
    pub time_zone: Option<String>,
    pub system_zone: Option<String>,
    pub name_case: NameCase,
    /// Whether this user sees every trigger.
    pub shows_triggers: bool,
    /// Whether this user sees every database.
    pub shows_all: bool,
}

impl Server {
    pub(crate) fn survey(session: &mut Session) -> Result<Self> {
        let (version, id, logs, zone, folding): (String, u32, bool, String, u8) = session.query_one(
            "SELECT VERSION(), @@global.server_id, @@global.log_bin, @@global.time_zone, @@lower_case_table_names",
        )?;
        let system_zone = system_zone(session)?.map(|zone| zone.to_string());
        let flavor = Flavor::of(&version);
        let server = Self {
            flavor,
            logs,
            uuid: uuid(session, flavor)?,
            version: parse_version(&version).unwrap_or_default(),
            id,
            time_zone: if zone == "SYSTEM" { system_zone.clone() } else { Some(zone) },
            system_zone,
            name_case: if folding == 0 { NameCase::Kept } else { NameCase::Folded },
            shows_triggers: has_global_grant(session, "TRIGGER")?,
            shows_all: has_global_grant(session, "SELECT")?,
        };
        server.adjust(session).map(|()| server)
    }

    pub(crate) fn require_log(&self, session: &Session) -> Result<()> {
        let problem = "writes no binary log, so a snapshot has no place in one; start it with --log-bin";
        if self.logs { Ok(()) } else { Err(Error::Input(format!("{} {problem}", session.label()))) }
    }

    /// Another session. An address can come to mean another server at any time, so it checks that.
    pub(crate) fn connect(&self, options: &Opts, stop: &Stop) -> Result<Session> {
        let mut session = Session::connect(options, stop)?;
        if (session.query_one("SELECT @@global.server_id")?, uuid(&mut session, self.flavor)?)
            != (self.id, self.uuid.clone())
        {
            return Err(Error::Input(format!("{} has become another server", session.label())));
        }
        self.adjust(&mut session).map(|()| session)
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        (self.id, &self.uuid) == (other.id, &other.uuid)
    }

    pub(crate) fn logs_whole_seconds(&self) -> bool {
        !self.flavor.is_mysql_8(self.version)
    }

    fn adjust(&self, session: &mut Session) -> Result<()> {
        session.execute(match (self.flavor, self.version) {
            (Flavor::MySql, 80030..) => {
                "SET SESSION max_execution_time = 0, information_schema_stats_expiry = 0, \
                 show_gipk_in_create_table_and_information_schema = 1"
            }
            (Flavor::MySql, 80000..) => "SET SESSION max_execution_time = 0, information_schema_stats_expiry = 0",
            (Flavor::MySql, _) => "SET SESSION max_execution_time = 0",
            (Flavor::MariaDb, _) => "SET SESSION max_statement_time = 0",
        })
    }
}

fn uuid(session: &mut Session, flavor: Flavor) -> Result<Option<String>> {
    (flavor == Flavor::MySql).then(|| session.query_one("SELECT @@global.server_uuid")).transpose()
}

/// The server has only an ambiguous abbreviation for its system's zone, so the zone is recognised by its offsets.
fn system_zone(session: &mut Session) -> Result<Option<TimeZone>> {
    const STEP_DAYS: usize = 10;
    let days = 2..chrono::Utc::now().timestamp_micros() / MICROS_PER_DAY;
    let instants = days.step_by(STEP_DAYS).map(|day| day * MICROS_PER_DAY).collect_vec();
    let mut offsets = instants
        .iter()
        .map(|instant| DateTime::decode(*instant))
        .map(|time| format!("TIMESTAMPDIFF(SECOND, '{time}', CONVERT_TZ('{time}', '+00:00', 'SYSTEM'))"));
    let offsets: String = session.query_one(&format!("SELECT CONCAT_WS(',', {})", offsets.join(", ")))?;
    let offsets = offsets.split(',').filter_map(|seconds| seconds.parse().ok());
    Ok(TimeZone::with_offsets(&instants.into_iter().zip(offsets).collect_vec()))
}
