//! The two families of servers.

use serde::{Deserialize, Serialize};

/// Whose dialect and log format a server has. Percona Server and the managed clouds count as MySQL.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Flavor {
    MySql,
    MariaDb,
}
