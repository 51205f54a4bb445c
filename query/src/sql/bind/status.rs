//! The SHOW statements about the session, the server and how far the archive has the log.

use rowback_engine::PointSpec;
use rowback_formats::ddl::quote_identifier;
use rowback_formats::temporal::MICROS_PER_SECOND;
use rowback_formats::{Charset, Flavor, Position, Value};

use super::scope::Relation;
use super::system::{Field, optional_text, text};
use super::{Binder, Warning};
use crate::Result;
use crate::sql::expr::{UNSIGNED, text_type};

const PRIVILEGES: &str = "SELECT, LOCK TABLES, SHOW VIEW";
const REPLICATION: &str = "REPLICATION SLAVE, REPLICATION CLIENT";

impl Binder {
    /// SHOW VARIABLES and SHOW STATUS.
    pub(super) fn named_values(&self, values: &[(&str, impl ToString)]) -> Result<Relation> {
        let string = &text_type(&Charset::Utf8mb4.default_collation(Flavor::MySql, None));
        self.listing(
            values,
            &[
                ("Variable_name", string, &|(name, _)| text(name)),
                ("Value", string, &|(_, value)| text(value.to_string())),
            ],
        )
    }

    pub(super) fn warnings(&self, only_errors: bool) -> Result<Relation> {
        let string = &text_type(&self.settings.locale.collation);
        let fields: [Field<&Warning>; 3] = [
            ("Level", string, &|warning| text(warning.level)),
            ("Code", &UNSIGNED, &|warning| Value::UInt(warning.code.number().into())),
            ("Message", string, &|warning| text(&warning.message)),
        ];
        self.listing(
            &Vec::from_iter(self.settings.warnings.iter().filter(|warning| !only_errors || warning.level == "Error")),
            &fields,
        )
    }

    pub(super) fn grants(&self) -> Result<Relation> {
        let identity = &self.settings.client.identity;
        let grant = |privileges: &str, on: &str| {
            format!("GRANT {privileges} ON {on}.* TO {}@`%`", quote_identifier(&identity.user))
        };
        let on_all = match (identity.databases.is_none(), identity.may_replicate) {
            (true, true) => grant(&format!("{PRIVILEGES}, {REPLICATION}"), "*"),
            (true, false) => grant(PRIVILEGES, "*"),
            (false, true) => grant(REPLICATION, "*"),
            (false, false) => grant("USAGE", "*"),
        };
        let on_each =
            identity.databases.iter().flatten().map(|database| grant(PRIVILEGES, &quote_identifier(database)));
        let (heading, string) = (format!("Grants for {}@%", identity.user), text_type(&self.settings.locale.collation));
        self.listing(&Vec::from_iter([on_all].into_iter().chain(on_each)), &[(&heading, &string, &|grant| text(grant))])
    }

    /// That of the session's point, so that a dump records where it was taken.
    pub(super) fn binary_log_status(&self) -> Result<Relation> {
        let (at, string) = (self.session_stamp()?, &text_type(&self.settings.locale.collation));
        let gtids = self.source.gtids_at(at)?;
        self.listing(
            self.source.describe(at)?.position.as_slice(),
            &[
                ("File", string, &|position| text(&position.file)),
                ("Position", &UNSIGNED, &|position| Value::UInt(position.offset)),
                ("Binlog_Do_DB", string, &|_| text("")),
                ("Binlog_Ignore_DB", string, &|_| text("")),
                ("Executed_Gtid_Set", string, &|_| text(&gtids)),
            ],
        )
    }

    /// A row if the source has been followed, whatever the session's point.
    pub(super) fn replica_status(&self) -> Result<Relation> {
        let (status, string) = (self.source.progress()?, &text_type(&self.settings.locale.collation));
        let stored = self.source.describe(self.source.resolve(&PointSpec::Latest)?)?.position;
        let lag = status.known_until_micros.map(|micros| (self.now_micros - micros).max(0) / MICROS_PER_SECOND);
        let count = |count: Option<u64>| count.map_or(Value::Null, Value::UInt);
        let file = |position: &Option<Position>| optional_text(position.as_ref().map(|position| &position.file));
        let offset = |position: &Option<Position>| count(position.as_ref().map(|position| position.offset));
        let answer = |is_running: bool| text(if is_running { "Yes" } else { "No" });
        let read = status.follower.as_ref().and_then(|follower| follower.server_position.as_ref()?.parse().ok());
        self.listing(
            status.follower.as_slice(),
            &[
                ("Source_Log_File", string, &|_| file(&read)),
                ("Read_Source_Log_Pos", &UNSIGNED, &|_| offset(&read)),
                ("Relay_Source_Log_File", string, &|_| file(&stored)),
                ("Replica_IO_Running", string, &|follower| answer(follower.is_running)),
                ("Replica_SQL_Running", string, &|follower| answer(follower.is_running)),
                ("Exec_Source_Log_Pos", &UNSIGNED, &|_| offset(&stored)),
                ("Seconds_Behind_Source", &UNSIGNED, &|follower| {
                    count(lag.filter(|_| follower.is_running).map(i64::unsigned_abs))
                }),
                ("Source_Server_Id", &UNSIGNED, &|_| count(self.source.server_id().map(u64::from))),
                ("Retrieved_Gtid_Set", string, &|follower| text(&follower.retrieved_gtids)),
                ("Executed_Gtid_Set", string, &|_| text(&status.gtids)),
                ("Channel_Name", string, &|_| text(&status.name)),
            ],
        )
    }
}
