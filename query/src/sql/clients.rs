//! The sessions that share one process, as `SHOW PROCESSLIST` and `KILL` see them.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::Limits;
use super::runtime::Commons;
use crate::{Code, Error, Result};

/// How much of a statement is kept for others to see.
const SHOWN_SQL_BYTES: usize = 4096;

#[derive(Debug)]
pub(crate) struct Clients {
    pub limits: Limits,
    /// What they are told that the server is.
    pub version: String,
    pub(super) commons: Arc<Commons>,
    pub(super) started: Instant,
    last_id: AtomicU32,
    statements: AtomicU64,
    enrolled: Mutex<BTreeMap<u32, Weak<Client>>>,
}

/// Who a session works for.
#[derive(Clone, Debug)]
pub(crate) struct Identity {
    pub id: u32,
    pub user: String,
    pub host: String,
    /// `None` for all of them.
    pub databases: Option<Vec<String>>,
    pub may_replicate: bool,
    /// By its own word.
    pub is_mysqldump: bool,
    /// Cancelled to end the connection.
    pub closing: CancellationToken,
}

#[derive(Debug)]
pub(super) struct Client {
    pub identity: Identity,
    pub clients: Arc<Clients>,
    activity: Mutex<Activity>,
}

#[derive(Clone, Debug)]
pub(super) struct Activity {
    pub database: Option<String>,
    /// The statement that runs.
    pub sql: Option<String>,
    /// Whether that stands for sending the log.
    pub is_dump: bool,
    pub since: Instant,
    interrupt: Arc<Interrupt>,
}

/// Ends one statement early.
#[derive(Debug, Default)]
pub(super) struct Interrupt {
    signal: CancellationToken,
    cause: OnceLock<Error>,
    deadline: Option<Instant>,
}

/// A statement, until it is dropped.
pub(super) struct Running {
    client: Arc<Client>,
    pub interrupt: Arc<Interrupt>,
}

impl Clients {
    pub(crate) fn new(limits: Limits, version: String, commons: Commons) -> Arc<Self> {
        Arc::new(Self {
            limits,
            version,
            commons: Arc::new(commons),
            started: Instant::now(),
            last_id: AtomicU32::new(0),
            statements: AtomicU64::new(0),
            enrolled: Mutex::default(),
        })
    }

    pub(crate) fn next_id(&self) -> u32 {
        self.last_id.fetch_add(1, Ordering::Relaxed).wrapping_add(1)
    }

    pub(super) fn enrol(self: &Arc<Self>, identity: Identity) -> Arc<Client> {
        let activity =
            Activity { database: None, sql: None, is_dump: false, since: Instant::now(), interrupt: Arc::default() };
        let client = Arc::new(Client { identity, clients: Arc::clone(self), activity: Mutex::new(activity) });
        let mut enrolled = self.enrolled.lock();
        enrolled.retain(|_, other| other.strong_count() > 0);
        enrolled.insert(client.identity.id, Arc::downgrade(&client));
        client
    }

    pub(super) fn all(&self) -> Vec<Arc<Client>> {
        self.enrolled.lock().values().filter_map(Weak::upgrade).collect()
    }

    /// The counters of `SHOW STATUS`.
    pub(crate) fn counters(&self) -> [(&'static str, u64); 6] {
        let (all, statements) = (self.all(), self.statements.load(Ordering::Relaxed));
        [
            ("Connections", self.last_id.load(Ordering::Relaxed).into()),
            ("Queries", statements),
            ("Questions", statements),
            ("Threads_connected", all.len() as u64),
            ("Threads_running", all.iter().filter(|client| client.activity.lock().sql.is_some()).count() as u64),
            ("Uptime", self.started.elapsed().as_secs()),
        ]
    }
}

impl Identity {
    /// Of a session that belongs to no server.
    pub(super) fn owner() -> Self {
        Self {
            id: 1,
            user: "rowback".into(),
            host: "localhost".into(),
            databases: None,
            may_replicate: true,
            is_mysqldump: false,
            closing: Default::default(),
        }
    }
}

impl Client {
    pub(super) fn begin(self: &Arc<Self>, sql: &str, time: Duration) -> Running {
        let since = Instant::now();
        let signal = self.identity.closing.child_token();
        let interrupt = Arc::new(Interrupt { signal, cause: OnceLock::new(), deadline: since.checked_add(time) });
        self.clients.statements.fetch_add(1, Ordering::Relaxed);
        let mut activity = self.activity.lock();
        activity.sql = Some(sql[..sql.floor_char_boundary(SHOWN_SQL_BYTES)].to_owned());
        (activity.is_dump, activity.since, activity.interrupt) = (false, since, Arc::clone(&interrupt));
        Running { client: Arc::clone(self), interrupt }
    }

    /// It has no time limit.
    pub(super) fn begin_dump(self: &Arc<Self>, description: &str) -> Running {
        let running = self.begin(description, Duration::MAX);
        self.activity.lock().is_dump = true;
        running
    }

    pub(super) fn activity(&self) -> Activity {
        self.activity.lock().clone()
    }

    pub(super) fn note_database(&self, database: &Option<String>) {
        self.activity.lock().database.clone_from(database);
    }

    /// Of the statement that runs, or else of the last one.
    pub(super) fn interrupt(&self) -> Arc<Interrupt> {
        Arc::clone(&self.activity.lock().interrupt)
    }

    /// Those of the same user: all that this one may see or kill.
    pub(super) fn siblings(&self) -> Vec<Arc<Self>> {
        Vec::from_iter(self.clients.all().into_iter().filter(|other| other.identity.user == self.identity.user))
    }

    pub(super) fn kill(&self, id: u64, is_query_only: bool) -> Result<()> {
        let target = self.clients.all().into_iter().find(|other| u64::from(other.identity.id) == id);
        let target = target.ok_or_else(|| Code::NoSuchConnection.error(format!("there is no connection {id}")))?;
        if target.identity.user != self.identity.user {
            return Err(Code::KillDenied.error(format!("the connection {id} is another user's")));
        }
        match is_query_only {
            true => target.interrupt().signal.cancel(),
            false => target.identity.closing.cancel(),
        }
        Ok(())
    }
}

impl Interrupt {
    pub(super) fn raise(&self, cause: Error) {
        self.cause.get_or_init(|| cause);
        self.signal.cancel();
    }

    pub(super) fn check(&self) -> Result<()> {
        match self.signal.is_cancelled() || self.deadline.is_some_and(|deadline| deadline <= Instant::now()) {
            true => Err(self.error()),
            false => Ok(()),
        }
    }

    /// Waits until the statement has to end.
    pub(super) async fn raised(&self) -> Error {
        match self.deadline {
            Some(deadline) => drop(tokio::time::timeout_at(deadline.into(), self.signal.cancelled()).await),
            None => self.signal.cancelled().await,
        }
        self.error()
    }

    fn error(&self) -> Error {
        match self.cause.get() {
            Some(cause) => cause.code().error(cause),
            None if self.signal.is_cancelled() => Code::Interrupted.error("the query was interrupted"),
            None => Code::Timeout.error("the query was interrupted: it ran for longer than it may"),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Work that blocks a thread looks at this.
        self.interrupt.signal.cancel();
        let mut activity = self.client.activity.lock();
        if Arc::ptr_eq(&activity.interrupt, &self.interrupt) {
            (activity.sql, activity.since) = (None, Instant::now());
        }
    }
}
