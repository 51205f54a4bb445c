//! The two ends of the window of the log in which some reads lie.
//!
//! The log runs ahead of what readers see: a transaction is written there first, and committed a moment later. So the
//! position after the last read bounds what they can show, but the position before the first is a bound only
//! once every transaction up to it has committed.

use std::time::{Duration, Instant};

use rowback_formats::{Flavor, GtidSet, Position};
use serde::{Deserialize, Serialize};

use crate::server::{LogStatus, Server, Session, now_micros};
use crate::{Error, Result};

const SETTLE_TIMEOUT: Duration = Duration::from_secs(60);

/// The log's position, and a time at which it had reached no other if the window turns out empty.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Edge {
    pub position: Position,
    pub gtids: Option<GtidSet>,
    pub time_micros: i64,
    /// MariaDB's last GTIDs, read just outside the window. At its start, only if no commit was under way.
    last_gtids: Option<String>,
}

impl Edge {
    /// Whether no commit lies between the two. An idle MariaDB still logs a checkpoint soon after each rotation.
    pub(crate) fn meets(&self, closing: &Self) -> bool {
        self.position == closing.position || (self.last_gtids.is_some() && self.last_gtids == closing.last_gtids)
    }
}

/// A position up to which every later read sees all commits.
pub(crate) fn open(session: &mut Session, server: &Server) -> Result<Edge> {
    let deadline = Instant::now() + SETTLE_TIMEOUT;
    let last_gtids = last_gtids(session, server)?;
    let logged = LogStatus::read(session, server)?.position;
    let position = match server.flavor {
        Flavor::MySql => wait_for_commits(session, deadline).map(|()| logged.clone())?,
        Flavor::MariaDb => committed_position(session, deadline)?,
    };
    let last_gtids = last_gtids.filter(|_| position == logged);
    Ok(Edge { position, gtids: None, time_micros: now_micros(session)?, last_gtids })
}

/// A position after which no earlier read saw a commit.
pub(crate) fn close(session: &mut Session, server: &Server) -> Result<Edge> {
    let time_micros = now_micros(session)?;
    // MariaDB's status has no GTIDs. These count only if the window turns out empty.
    let apart = last_gtids(session, server)?.and_then(|gtids| gtids.parse().ok());
    let LogStatus { position, gtids } = LogStatus::read(session, server)?;
    Ok(Edge { position, gtids: apart.or(gtids), time_micros, last_gtids: last_gtids(session, server)? })
}

fn last_gtids(session: &mut Session, server: &Server) -> Result<Option<String>> {
    (server.flavor == Flavor::MariaDb).then(|| session.query_one("SELECT @@gtid_binlog_pos")).transpose()
}

/// Waits for the transactions that are between the log and their commit now.
///
/// Each of those owns its GTID meanwhile. With GTIDs off the server only counts them, so the count must be seen at 0.
fn wait_for_commits(session: &mut Session, deadline: Instant) -> Result<()> {
    let first = owned_gtids(session)?;
    while owned_gtids(session)?.intersects(&first) {
        check(deadline, session, "a transaction has been about to commit for a minute")?;
        std::thread::sleep(Duration::from_millis(1));
    }
    while session.query_one::<(String, u64)>("SHOW GLOBAL STATUS LIKE 'Ongoing_anonymous_transaction_count'")?.1 > 0 {
        check(deadline, session, "commits have overlapped for a minute; with gtid_mode=ON they can be told apart")?;
    }
    Ok(())
}

/// The server lists them as `uuid:number#thread`, with further numbers after colons and further servers after commas.
fn owned_gtids(session: &mut Session) -> Result<GtidSet> {
    let owned: String = session.query_one("SELECT @@global.gtid_owned")?;
    let without_threads = owned.split('#').enumerate().map(|(index, piece)| match index {
        0 => piece,
        _ => piece.trim_start_matches(|character: char| character.is_ascii_digit()),
    });
    session.parse(&without_threads.collect::<String>())
}

/// MariaDB gives the position of a transaction's view, but another session's SHOW STATUS can overwrite the answer.
fn committed_position(session: &mut Session, deadline: Instant) -> Result<Position> {
    const AGREEING_READS: usize = 3;
    session.execute("START TRANSACTION WITH CONSISTENT SNAPSHOT")?;
    let mut reads = Vec::new();
    while reads.len() < AGREEING_READS {
        check(deadline, session, "its snapshot position keeps changing")?;
        let status: Vec<(String, String)> = session.query("SHOW STATUS LIKE 'Binlog\\_snapshot\\_%'")?;
        let position = itertools::join(status.iter().map(|(_, value)| value), ":");
        reads.retain(|earlier| *earlier == position);
        reads.push(position);
    }
    session.execute("COMMIT")?;
    session.parse(&reads[0])
}

fn check(deadline: Instant, session: &Session, problem: &str) -> Result<()> {
    match Instant::now() < deadline {
        true => Ok(()),
        false => Err(Error::Input(format!("a read of {} cannot be placed in its log: {problem}", session.label()))),
    }
}
