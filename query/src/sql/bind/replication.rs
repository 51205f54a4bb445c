//! What a replica or another consumer of the log asks before it reads.

use rowback_engine::PointSpec;
use rowback_formats::temporal::MICROS_PER_SECOND;
use rowback_formats::{GtidSet, Position, Value};

use super::Binder;
use super::listing::{optional_text, text};
use super::scope::Relation;
use crate::sql::expr::constant::evaluate;
use crate::sql::expr::{BIGINT, Typed, UNSIGNED, literal, text_type};
use crate::sql::syntax::ast;
use crate::{Code, Result};

impl Binder {
    /// The value of a variable that tells of the kept log. `None` for any other, and where no log is kept.
    pub(super) fn log_variable(&self, name: &str) -> Result<Option<String>> {
        let source = &self.source;
        let choose = |is_so: bool, so: &str, otherwise: &str| if is_so { so } else { otherwise }.to_owned();
        Ok(Some(match name {
            "gtid_purged" => source.purged_gtids()?.to_string(),
            "server_uuid" => source.server_uuid(),
            _ if !source.keeps_log() => return Ok(None),
            // A dump that set `gtid_purged` would not load into the source, which is what a dump of the past is for.
            "gtid_mode" if self.settings.client.identity.is_mysqldump => return Ok(None),
            "binlog_checksum" => choose(source.logging()?.has_checksums, "CRC32", "NONE"),
            "binlog_row_image" => choose(source.logging()?.omits_columns, "MINIMAL", "FULL"),
            "binlog_row_metadata" => choose(source.logging()?.names_columns, "FULL", "MINIMAL"),
            "enforce_gtid_consistency" | "gtid_mode" => choose(source.logs_gtids(), "ON", "OFF"),
            "log_bin" => "ON".to_owned(),
            "server_id" => source.server_id().unwrap_or(0).to_string(),
            _ => return Ok(None),
        }))
    }

    pub(super) fn binary_logs(&self) -> Result<Relation> {
        self.settings.require_replication()?;
        if !self.source.keeps_log() {
            return Err(Code::NoLog.error("the archive keeps no log; rowback follow and ingest --keep-log do"));
        }
        let string = &text_type(&self.settings.locale.collation);
        self.listing(
            &self.source.kept_files(),
            &[
                ("Log_name", string, &|end| text(&end.file)),
                ("File_size", &UNSIGNED, &|end| Value::UInt(end.offset)),
                ("Encrypted", string, &|_| text("No")),
            ],
        )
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

    /// `GTID_SUBTRACT`, of constants.
    pub(super) fn gtid_subtract(&self, sets: [&ast::Expr; 2]) -> Result<Typed> {
        let collation = &self.settings.locale.collation;
        match self.gtid_difference(sets)? {
            Some(rest) => Ok(literal::text(&rest.to_string(), collation)),
            None => literal::null_of(&text_type(collation)),
        }
    }

    /// `GTID_SUBSET`, of constants.
    pub(super) fn gtid_subset(&self, sets: [&ast::Expr; 2]) -> Result<Typed> {
        let rest = self.gtid_difference(sets)?;
        rest.map_or_else(|| literal::null_of(&BIGINT), |rest| Ok(literal::integer(rest.is_empty().into())))
    }

    fn gtid_difference(&self, [first, second]: [&ast::Expr; 2]) -> Result<Option<GtidSet>> {
        let read = |set| -> Result<Option<GtidSet>> {
            if evaluate(&self.constant(set)?.expr)?.is_null() {
                return Ok(None);
            }
            self.constant_text(set)?.parse().map(Some).map_err(|error| Code::MalformedGtidSet.error(error))
        };
        Ok(read(first)?.zip(read(second)?).map(|(first, second)| first.difference(&second)))
    }
}
