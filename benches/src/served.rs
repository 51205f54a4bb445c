//! Clients of the MySQL protocol, for `rowback serve` and its peers.

use anyhow::{Context, Result};
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Opts, Row};
use rowback_tests::{Flavor, Served, Session, Tool};

/// The `mysql` program on a pipe.
pub(crate) fn session(served: &Served) -> Result<Session> {
    let mut client = served.connect(Flavor::Mysql84, Tool::Client)?;
    Session::open(client.args(["--ssl-mode=DISABLED", "--get-server-public-key", "--batch", "--unbuffered", "-N"]))
}

pub(crate) async fn connect(url: &str) -> Result<Conn> {
    Ok(Conn::new(Opts::from_url(&format!("{url}?prefer_socket=false"))?).await?)
}

/// Each row with tabs between its values.
pub(crate) async fn rows(connection: &mut Conn, query: &str) -> Result<Vec<String>> {
    let line = |row: Row| {
        let text = |column| row.get::<Option<Vec<u8>>, _>(column).flatten().unwrap_or_else(|| b"NULL".into());
        String::from_utf8_lossy(&Vec::from_iter((0..row.len()).map(text)).join(&b'\t')).into_owned()
    };
    connection.query_map(query, line).await.with_context(|| query.to_owned())
}
