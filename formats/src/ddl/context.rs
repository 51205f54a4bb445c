//! The session settings that decide what a statement means.

use serde::{Deserialize, Serialize};

use crate::{Collation, Flavor};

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
    pub server_collation: Collation,
    pub time_zone: Option<String>,
    /// The statement's `NOW(6)`, in UTC.
    pub time_micros: i64,
    pub explicit_defaults_for_timestamp: bool,
    pub default_utf8mb4_collation: Option<Collation>,
}

/// The bits of [`Context::sql_mode`] that bear on DDL.
pub mod sql_mode {
    pub const REAL_AS_FLOAT: u64 = 1;
    pub const PIPES_AS_CONCAT: u64 = 1 << 1;
    pub const ANSI_QUOTES: u64 = 1 << 2;
    pub const ORACLE: u64 = 1 << 9;
    pub const MAXDB: u64 = 1 << 12;
    pub const NO_BACKSLASH_ESCAPES: u64 = 1 << 20;
    pub const STRICT_TRANS_TABLES: u64 = 1 << 21;
    pub const PAD_CHAR_TO_FULL_LENGTH: u64 = 1 << 31;
    /// MariaDB only.
    pub const EMPTY_STRING_IS_NULL: u64 = 1 << 32;
    /// MariaDB only.
    pub const TIME_ROUND_FRACTIONAL: u64 = 1 << 34;
}

impl Context {
    /// A new session on a server with its built-in settings, from a client that speaks utf8mb4.
    pub fn new(flavor: Flavor, server_version: u32) -> Self {
        let (server_collation, explicit_defaults_for_timestamp) = match flavor {
            Flavor::MySql if server_version >= 80000 => ("utf8mb4_0900_ai_ci", true),
            Flavor::MySql => ("latin1_swedish_ci", false),
            Flavor::MariaDb if server_version >= 110600 => ("utf8mb4_uca1400_ai_ci", true),
            Flavor::MariaDb => ("latin1_swedish_ci", server_version >= 101000),
        };
        Self {
            database: None,
            flavor,
            server_version,
            sql_mode: sql_mode::STRICT_TRANS_TABLES,
            client_collation: known("utf8mb4_general_ci"),
            server_collation: known(server_collation),
            time_zone: None,
            time_micros: 0,
            explicit_defaults_for_timestamp,
            default_utf8mb4_collation: None,
        }
    }
}

fn known(name: &str) -> Collation {
    serde_json::from_value(name.into()).unwrap()
}
