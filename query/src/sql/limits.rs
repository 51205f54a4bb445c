//! The limits on sessions and on their connections.

use std::time::Duration;

/// What a server allows its clients.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Limits {
    /// Open at once, over both protocols, whether they have logged in or not.
    pub connections: usize,
    /// Of one request, and of all that a connection's prepared statements hold.
    pub packet_bytes: usize,
    /// For each connection.
    pub prepared_statements: usize,
    /// From a statement's arrival to its last row. A client may ask for less.
    pub query_time: Duration,
    /// Between two requests. A client may ask for less.
    pub idle_time: Duration,
    /// For a client to log in.
    pub login_time: Duration,
    /// For a client to take the next part of a result.
    pub stall_time: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            connections: 256,
            packet_bytes: 16 << 20,
            prepared_statements: 1024,
            query_time: Duration::from_secs(3600),
            idle_time: Duration::from_secs(8 * 3600),
            login_time: Duration::from_secs(10),
            stall_time: Duration::from_secs(300),
        }
    }
}
