//! The two families of servers.

use serde::{Deserialize, Serialize};

/// Whose dialect and log format a server has. Percona Server and the managed clouds count as MySQL.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Flavor {
    MySql,
    MariaDb,
}

/// 80402 for `8.4.2-log`.
pub fn parse_version(text: &str) -> Option<u32> {
    // MariaDB puts this before its version for MySQL's clients.
    let text = text.strip_prefix("5.5.5-1").map_or(text, |_| &text["5.5.5-".len()..]);
    let mut numbers = text.split(|character: char| !character.is_ascii_digit());
    (0..3).try_fold(0, |version, _| Some(version * 100 + u32::from(numbers.next()?.parse::<u8>().ok()?.min(99))))
}

impl Flavor {
    /// From what a server says is its version.
    pub fn of(version: &str) -> Self {
        if version.contains("MariaDB") { Self::MariaDb } else { Self::MySql }
    }

    /// Whether a server of this version is MySQL 8.0 or later.
    pub fn is_mysql_8(self, server_version: u32) -> bool {
        self == Self::MySql && server_version >= 80000
    }
}
