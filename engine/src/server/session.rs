//! Blocking connections to the source, set up to give values as they are stored.

use std::time::{Duration, Instant};

use mysql_async::prelude::{FromRow, Queryable};
use mysql_async::{Conn, Opts, Row};
use tokio::runtime::Runtime;

use crate::error::Doing;
use crate::stop::Stop;
use crate::{Error, Result};

/// Each statement sees what is committed when it starts, and a slow reader is not hung up on.
const SETTINGS: &str = "SET NAMES utf8mb4; \
    SET SESSION character_set_results = NULL, time_zone = '+00:00', sql_mode = '', autocommit = 1, \
        sql_quote_show_create = 1, sql_select_limit = DEFAULT, net_write_timeout = 3600, wait_timeout = 604800; \
    SET SESSION sql_select_limit = 18446744073709551615, sql_big_selects = 1; \
    SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY";

/// How long a server may take over what is no work for it.
pub(super) const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);
const STOP_POLL: Duration = Duration::from_millis(100);

pub(crate) struct Session {
    /// Taken only to say goodbye.
    connection: Option<Conn>,
    runtime: Runtime,
    label: String,
    stop: Stop,
    timeout: Option<Duration>,
}

impl Session {
    pub(crate) fn connect(options: &Opts, stop: &Stop) -> Result<Self> {
        let label = address(options);
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().build().doing(|| "starting a connection")?;
        let connecting = async {
            let mut connection = Conn::new(options.clone()).await?;
            connection.query_drop(SETTINGS).await.map(|()| connection)
        };
        let connection = runtime.block_on(watched(connecting, stop, Some(ANSWER_TIMEOUT)))?;
        let connection = Some(connection.doing(|| format!("connecting to {label}"))?);
        Ok(Self { connection, runtime, label, stop: stop.clone(), timeout: None })
    }

    /// For a session that only asks what a server knows at once, and must notice when it is cut off.
    pub(crate) fn impatient(mut self) -> Self {
        self.timeout = Some(ANSWER_TIMEOUT);
        self
    }

    pub(crate) fn address(&self) -> &str {
        &self.label
    }

    /// Names the server, with no credentials.
    pub(crate) fn label(&self) -> String {
        format!("the server {}", self.label)
    }

    pub(crate) fn run<T>(
        &mut self,
        doing: &str,
        work: impl AsyncFnOnce(&mut Conn) -> mysql_async::Result<T>,
    ) -> Result<T> {
        let closed = || mysql_async::Error::Driver(mysql_async::DriverError::ConnectionClosed);
        let result = match &mut self.connection {
            Some(connection) => self.runtime.block_on(watched(work(connection), &self.stop, self.timeout))?,
            None => Err(closed()),
        };
        result.doing(|| format!("{doing} on {}", self.label))
    }

    pub(crate) fn query<T: FromRow>(&mut self, sql: &str) -> Result<Vec<T>> {
        let doing = format!("running `{}`", sql.chars().take(80).collect::<String>());
        let rows: Vec<Row> = self.run(&doing, async |connection| connection.query(sql).await)?;
        rows.into_iter().map(|row| T::from_row_opt(row).doing(|| doing.clone())).collect()
    }

    pub(crate) fn execute(&mut self, sql: &str) -> Result<()> {
        self.query::<Row>(sql).map(drop)
    }

    pub(crate) fn query_one<T: FromRow>(&mut self, sql: &str) -> Result<T> {
        self.query(sql)?.pop().ok_or_else(|| Error::Input(format!("{} gave no answer to `{sql}`", self.label())))
    }
}

impl Drop for Session {
    /// Without a goodbye, the server logs an aborted connection.
    fn drop(&mut self) {
        if let Some(connection) = self.connection.take() {
            drop(self.runtime.block_on(watched(connection.disconnect(), &self.stop, Some(STOP_POLL))));
        }
    }
}

/// With no credentials.
pub(crate) fn address(options: &Opts) -> String {
    options.socket().map_or_else(|| format!("{}:{}", options.ip_or_hostname(), options.tcp_port()), String::from)
}

/// Gives up on `work` on request, or when its time is over.
async fn watched<T>(
    work: impl Future<Output = mysql_async::Result<T>>,
    stop: &Stop,
    timeout: Option<Duration>,
) -> Result<mysql_async::Result<T>> {
    let (mut work, begun) = (std::pin::pin!(work), Instant::now());
    loop {
        if let Ok(outcome) = tokio::time::timeout(STOP_POLL, &mut work).await {
            return Ok(outcome);
        }
        stop.check()?;
        if timeout.is_some_and(|timeout| begun.elapsed() >= timeout) {
            return Ok(Err(std::io::Error::new(std::io::ErrorKind::TimedOut, "the server does not answer").into()));
        }
    }
}
