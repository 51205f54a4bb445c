//! Blocking connections to the source, set up to give values as they are stored.

use std::sync::atomic::{AtomicUsize, Ordering};

use mysql_async::prelude::{FromRow, Queryable};
use mysql_async::{Conn, Opts, Row};
use tokio::runtime::Runtime;

use crate::error::Doing;
use crate::work::Budget;
use crate::{Error, Result};

/// Each statement sees what is committed when it starts, and a slow reader is not hung up on.
const SETTINGS: &str = "SET NAMES utf8mb4; \
    SET SESSION character_set_results = NULL, time_zone = '+00:00', sql_mode = '', autocommit = 1, \
        sql_quote_show_create = 1, sql_select_limit = DEFAULT, net_write_timeout = 3600, wait_timeout = 604800; \
    SET SESSION sql_select_limit = 18446744073709551615, sql_big_selects = 1; \
    SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY";

pub(super) struct Session {
    /// Taken only to say goodbye.
    connection: Option<Conn>,
    runtime: Runtime,
    label: String,
}

impl Session {
    pub(super) fn connect(options: &Opts) -> Result<Self> {
        let label = options
            .socket()
            .map_or_else(|| format!("{}:{}", options.ip_or_hostname(), options.tcp_port()), String::from);
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().build().doing(|| "starting a connection")?;
        let connection = runtime.block_on(Conn::new(options.clone())).doing(|| format!("connecting to {label}"))?;
        let mut session = Self { connection: Some(connection), runtime, label };
        session.run("setting up the session", async |connection| connection.query_drop(SETTINGS).await)?;
        Ok(session)
    }

    /// Names the server, with no credentials.
    pub(super) fn label(&self) -> String {
        format!("the server {}", self.label)
    }

    pub(super) fn run<T>(
        &mut self,
        doing: &str,
        work: impl AsyncFnOnce(&mut Conn) -> mysql_async::Result<T>,
    ) -> Result<T> {
        let closed = || mysql_async::Error::Driver(mysql_async::DriverError::ConnectionClosed);
        let result =
            self.connection.as_mut().ok_or_else(closed).and_then(|connection| self.runtime.block_on(work(connection)));
        result.doing(|| format!("{doing} on {}", self.label))
    }

    pub(super) fn query<T: FromRow>(&mut self, sql: &str) -> Result<Vec<T>> {
        let doing = format!("running `{}`", sql.chars().take(80).collect::<String>());
        let rows: Vec<Row> = self.run(&doing, async |connection| connection.query(sql).await)?;
        rows.into_iter().map(|row| T::from_row_opt(row).doing(|| doing.clone())).collect()
    }

    pub(super) fn query_one<T: FromRow>(&mut self, sql: &str) -> Result<T> {
        self.query(sql)?.pop().ok_or_else(|| Error::Input(format!("{} gave no answer to `{sql}`", self.label())))
    }
}

impl Drop for Session {
    /// Without a goodbye, the server logs an aborted connection.
    fn drop(&mut self) {
        self.connection.take().into_iter().for_each(|connection| drop(self.runtime.block_on(connection.disconnect())));
    }
}

/// Sessions that work side by side, each connected when it is first needed.
pub(super) struct Pool<'a> {
    options: &'a Opts,
    sessions: Vec<Option<Session>>,
}

impl<'a> Pool<'a> {
    /// One more than there are cores, so that the server has work while we encode.
    pub(super) fn new(options: &'a Opts, budget: &Budget) -> Self {
        const MAX_SESSIONS: usize = 8;
        Self { options, sessions: std::iter::repeat_with(|| None).take(budget.jobs.min(MAX_SESSIONS)).collect() }
    }

    /// The results in the order of `items`.
    pub(super) fn map<I: Sync, T: Send>(
        &mut self,
        items: &[I],
        work: impl Fn(&mut Session, &I) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let (next, options) = (AtomicUsize::new(0), self.options);
        let drain = |slot: &mut Option<Session>| -> Result<Vec<(usize, T)>> {
            let mut done = Vec::new();
            while let index = next.fetch_add(1, Ordering::Relaxed)
                && let Some(item) = items.get(index)
            {
                let session = slot.take().map_or_else(|| Session::connect(options), Ok);
                let result = session.and_then(|session| work(slot.insert(session), item));
                done.push((index, result.inspect_err(|_| next.store(items.len(), Ordering::Relaxed))?));
            }
            Ok(done)
        };
        let mut done: Vec<(usize, T)> = std::thread::scope(|scope| {
            let workers: Vec<_> = self.sessions.iter_mut().map(|slot| scope.spawn(|| drain(slot))).collect();
            let results = workers
                .into_iter()
                .map(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            itertools::process_results(results, |lists| lists.flatten().collect())
        })?;
        done.sort_by_key(|(index, _)| *index);
        Ok(done.into_iter().map(|(_, result)| result).collect())
    }
}
