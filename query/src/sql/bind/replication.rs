//! What a replica or another consumer of the log asks before it reads.

use rowback_formats::{GtidSet, Value};

use super::Binder;
use super::scope::Relation;
use super::system::text;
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
