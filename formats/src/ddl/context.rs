//! The session settings that decide what a statement means.

use serde::{Deserialize, Serialize};

use super::{Algorithm, sql_mode};
use crate::{Charset, Collation, ColumnType, Flavor, TimeZone, Value};

/// The session in which a statement ran.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Context {
    /// Without one, unqualified names get an empty database name.
    pub database: Option<String>,
    pub flavor: Flavor,
    /// 80402 for 8.4.2.
    pub server_version: u32,
    /// The server's bits; see [`sql_mode`].
    pub sql_mode: u64,
    pub client_collation: Collation,
    /// What strings are converted to, if that is not the client's character set.
    pub connection_charset: Option<Charset>,
    pub server_collation: Collation,
    pub time_zone: Option<String>,
    /// The statement's `NOW(6)`, in UTC, or 0 if that is not known.
    pub time_micros: i64,
    pub explicit_defaults_for_timestamp: bool,
    pub default_utf8mb4_collation: Option<Collation>,
    /// Whether the statement is known to have changed the data dictionary. MySQL logs `CREATE … IF NOT EXISTS` either
    /// way, but since 8.0 gives it a transaction id only if it created something.
    pub took_effect: bool,
    /// Whether it was logged with an error, having done only a part of its work.
    pub failed: bool,
    /// Whether the server wrote the text, as it does for `SHOW CREATE TABLE`.
    #[serde(skip)]
    pub is_servers_text: bool,
    /// How an `ALTER TABLE` did its work, if that is known.
    #[serde(skip)]
    pub algorithm: Option<Algorithm>,
    /// Whether the collation that is given for the table's database is only a guess.
    #[serde(skip)]
    pub guesses_database_collation: bool,
    /// Whether the server has `lower_case_table_names`, which its log does not say.
    #[serde(skip)]
    pub folds_names: bool,
    /// The `default_storage_engine` that a script has set. A log does not show it.
    #[serde(skip)]
    pub default_engine: Option<String>,
}

impl Context {
    /// A new session on a server with its built-in settings, from a client that speaks utf8mb4.
    pub fn new(flavor: Flavor, server_version: u32) -> Self {
        let (server_charset, explicit_defaults_for_timestamp) = match (flavor, server_version) {
            (Flavor::MySql, 80000..) | (Flavor::MariaDb, 110600..) => (Charset::Utf8mb4, true),
            (Flavor::MariaDb, 101000..) => (Charset::Latin1, true),
            _ => (Charset::Latin1, false),
        };
        Self {
            database: None,
            flavor,
            server_version,
            sql_mode: sql_mode::STRICT_TRANS_TABLES,
            client_collation: Charset::Utf8mb4.default_collation(flavor, server_version),
            connection_charset: None,
            server_collation: server_charset.default_collation(flavor, server_version),
            time_zone: None,
            time_micros: 0,
            explicit_defaults_for_timestamp,
            default_utf8mb4_collation: None,
            took_effect: false,
            failed: false,
            is_servers_text: false,
            algorithm: None,
            guesses_database_collation: false,
            folds_names: false,
            default_engine: None,
        }
    }

    pub(super) fn is_mariadb(&self) -> bool {
        self.flavor == Flavor::MariaDb
    }

    pub fn is_mysql_8(&self) -> bool {
        self.flavor.is_mysql_8(self.server_version)
    }

    /// Whether the server is as new as the version given for its flavour.
    pub(super) fn is_at_least(&self, mysql: u32, mariadb: u32) -> bool {
        self.server_version >= if self.is_mariadb() { mariadb } else { mysql }
    }

    pub(super) fn shows_display_widths(&self) -> bool {
        self.is_mariadb() || self.server_version < 80019
    }

    pub(super) fn has_mode(&self, mode: u64) -> bool {
        self.sql_mode & mode != 0
    }

    pub(super) fn is_strict(&self) -> bool {
        self.has_mode(sql_mode::STRICT)
    }

    /// For the bits that mean something else, or nothing, to MySQL.
    pub(super) fn has_mariadb_mode(&self, mode: u64) -> bool {
        self.is_mariadb() && self.has_mode(mode)
    }

    /// `None` for `SYSTEM`, which only the server's machine can tell.
    pub(super) fn zone(&self) -> Option<TimeZone> {
        TimeZone::parse(self.time_zone.as_deref()?).ok()
    }

    /// `CURRENT_TIMESTAMP`, as a TIMESTAMP or a DATETIME of that precision.
    pub(super) fn now(&self, data_type: &ColumnType) -> Option<Value<'static>> {
        let instant = data_type.truncate_micros(Some(self.time_micros).filter(|micros| *micros != 0)?);
        match data_type {
            ColumnType::Timestamp { .. } => Some(Value::Int(instant)),
            _ => Some(Value::Int(self.zone()?.to_local(instant).encode())),
        }
    }

    /// The collation that `CHARACTER SET` alone implies.
    pub(super) fn default_collation(&self, charset: Charset) -> Collation {
        let configured = self.default_utf8mb4_collation.clone().filter(|collation| collation.charset() == charset);
        configured.unwrap_or_else(|| charset.default_collation(self.flavor, self.server_version))
    }

    pub(super) fn decode(&self, bytes: &[u8]) -> Option<String> {
        self.client_collation.charset().decode(bytes).ok().map(String::from)
    }
}
