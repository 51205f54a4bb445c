//! `rowback serve`, and clients of the MySQL protocol for it and its peers.

use std::fs;
use std::process::Stdio;

use anyhow::{Context, Result};
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Opts, Row};
use rowback_tests::{Archive, Background, Flavor, Install, Session, Tool, eventually};
use tempfile::NamedTempFile;

const PASSWORD: &str = "bench";

/// Killed when dropped.
pub(crate) struct Served {
    process: Background,
    port: u16,
}

impl Served {
    pub(crate) fn start(archive: &Archive, flags: &[&str]) -> Result<Self> {
        let (log, mut command) = (NamedTempFile::new()?, archive.command("serve")?);
        command.args(["--mysql=127.0.0.1:0", "--time-zone=+00:00"]).args(flags).env("ROWBACK_PASSWORD", PASSWORD);
        let process = Background(command.stdin(Stdio::null()).stderr(log.reopen()?).spawn()?);
        let port =
            || fs::read_to_string(&log).ok()?.split_once("MySQL on 127.0.0.1:")?.1.split_once('\n')?.0.parse().ok();
        eventually("rowback serves", || Ok(port().is_some()))?;
        Ok(Self { process, port: port().context("no port")? })
    }

    pub(crate) fn id(&self) -> u32 {
        self.process.0.id()
    }

    pub(crate) fn url(&self) -> String {
        format!("mysql://rowback:{PASSWORD}@127.0.0.1:{}", self.port)
    }

    /// The `mysql` program on a pipe.
    pub(crate) fn session(&self) -> Result<Session> {
        let mut client = Install::of(Flavor::Mysql84)?.command(Tool::Client);
        client.args(["--host=127.0.0.1", "--user=rowback", "--ssl-mode=DISABLED", "--get-server-public-key"]);
        client.args(["--default-character-set=utf8mb4", "--batch", "--unbuffered", "-N"]).env("MYSQL_PWD", PASSWORD);
        Session::open(client.arg(format!("--port={}", self.port)))
    }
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
