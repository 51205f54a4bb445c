//! Grouping events into transactions.

use std::collections::VecDeque;

use super::cursor::Cursor;
use super::frames::Frame;
use super::gtids::Announcement;
use super::query::{Control, Query};
use super::rollbacks::{Rollbacks, Sieve};
use super::rows::{ReadRows, RowsFormat};
use super::table_map::TableMaps;
use super::tail::read_closing_event;
use super::{BinlogError, Ending, Event, Outcome, RowsEvent, Transaction, Xid, kind};
use crate::Flavor;
use crate::temporal::MICROS_PER_SECOND;

/// Where the log stands after an event.
pub(super) enum Progress {
    Between,
    Inside,
    /// At the end of a transaction, which [`Assembler::finish`] gives.
    Complete,
    Closed(Box<Ending>),
}

/// Takes a log's events in order, finds the bounds of its transactions, and queues the events that bear on data.
pub(super) struct Assembler {
    flavor: Flavor,
    server_version: u32,
    tables: TableMaps,
    current: Draft,
    pub events: VecDeque<Event>,
}

/// What is known so far of a transaction.
#[derive(Default)]
struct Draft {
    /// About the memory that its events take. 0 between transactions.
    bytes: usize,
    announcement: Announcement,
    /// Without a `BEGIN`, the first statement is the whole transaction.
    has_begun: bool,
    is_non_transactional: bool,
    thread: u32,
    last_seconds: i64,
    last_query: Option<QueryTimes>,
    rollbacks: Rollbacks,
    /// `None` for a plain commit.
    outcome: Option<Outcome>,
}

/// The time of one statement, by two clocks.
#[derive(Clone, Copy)]
struct QueryTimes {
    session_seconds: i64,
    server_seconds: i64,
}

impl Draft {
    #[inline]
    fn commit_seconds(&self) -> i64 {
        match self.last_query {
            Some(query) if query.session_seconds > query.server_seconds => query.server_seconds,
            Some(query) => query.server_seconds.max(self.last_seconds),
            None => self.last_seconds,
        }
    }
}

impl Assembler {
    pub(super) fn new(flavor: Flavor, server_version: u32) -> Self {
        let tables = TableMaps::new(flavor, server_version);
        Self { flavor, server_version, tables, current: Draft::default(), events: VecDeque::new() }
    }

    pub(super) fn transaction_bytes(&self) -> usize {
        self.current.bytes
    }

    /// Forgets the current transaction, though not its queued events.
    #[inline]
    pub(super) fn reset(&mut self) {
        self.current = Draft::default();
        self.tables.end_statement();
    }

    /// The transaction, and what tells which of its events to hand out.
    #[inline]
    pub(super) fn finish(&mut self, start: u64, end: u64) -> (Transaction, Sieve) {
        let draft = &mut self.current;
        let exact_micros = draft.announcement.commit_micros;
        let transaction = Transaction {
            start,
            end,
            time_micros: exact_micros.unwrap_or_else(|| draft.commit_seconds() * MICROS_PER_SECOND),
            earliest_micros: exact_micros.or(draft.last_query.map(|query| query.server_seconds * MICROS_PER_SECOND)),
            gtid: draft.announcement.gtid,
            thread: draft.thread,
            is_non_transactional: draft.is_non_transactional,
            outcome: match draft.outcome.take() {
                _ if draft.rollbacks.is_uncertain() => Outcome::RolledBack,
                outcome => outcome.unwrap_or(Outcome::Committed),
            },
        };
        let sieve = draft.rollbacks.sieve();
        self.reset();
        (transaction, sieve)
    }

    #[inline]
    pub(super) fn push(&mut self, frame: &Frame<'_>) -> Result<Progress, BinlogError> {
        let progress = self.interpret(frame)?;
        if let Progress::Inside | Progress::Complete = progress {
            self.current.bytes += frame.header.length() + size_of::<Event>();
            self.current.last_seconds = frame.header.time_seconds();
        }
        Ok(progress)
    }

    #[inline]
    fn interpret(&mut self, frame: &Frame<'_>) -> Result<Progress, BinlogError> {
        let malformed = |what| BinlogError::malformed(frame.offset, what);
        Ok(match frame.header.kind() {
            first if kind::starts_group(first) => {
                self.expect_between(frame)?;
                self.current.announcement = Announcement::read(frame).ok_or_else(|| malformed("GTID event"))?;
                self.current.has_begun = self.current.announcement.is_begin;
                Progress::Inside
            }
            kind::QUERY | kind::EXECUTE_LOAD_QUERY | kind::COMPRESSED_QUERY => self.query(frame)?,
            kind::TABLE_MAP => {
                self.tables.declare(frame)?;
                Progress::Inside
            }
            kind::ROWS_QUERY => self.rows_query(frame, frame.body.get(1..).unwrap_or_default()),
            kind::ANNOTATE_ROWS => self.rows_query(frame, frame.body),
            kind::COMMIT => Progress::Complete,
            kind::XA_PREPARE => self.xa_prepare(Cursor(frame.body)).ok_or_else(|| malformed("XA PREPARE event"))?,
            kind::ROTATE | kind::STOP => {
                self.expect_between(frame)?;
                Progress::Closed(read_closing_event(frame).ok_or_else(|| malformed("rotate event"))?.into())
            }
            kind::INCIDENT => {
                let message = frame.body.get(2..).and_then(|rest| Cursor(rest).prefixed(1)).unwrap_or_default();
                let message = String::from_utf8_lossy(message);
                self.lost(format!("the server logged an incident at offset {}: {message}", frame.offset))
            }
            kind::FORMAT_DESCRIPTION => return Err(BinlogError::RelayLog),
            kind::START_ENCRYPTION => return Err(BinlogError::Encrypted),
            // These prepare a statement that is logged as text.
            kind::INTVAR | kind::RAND | kind::USER_VAR | kind::BEGIN_LOAD_QUERY | kind::APPEND_BLOCK => {
                Progress::Inside
            }
            other => match RowsFormat::of(other) {
                Some(format) => self.rows(frame, format)?,
                None if !is_housekeeping(other) && !frame.header.is_ignorable() => {
                    self.lost(format!("the event at offset {} is of unknown type {other}", frame.offset))
                }
                None if self.current.bytes == 0 => Progress::Between,
                None => Progress::Inside,
            },
        })
    }

    fn expect_between(&self, frame: &Frame<'_>) -> Result<(), BinlogError> {
        match self.current.bytes {
            0 => Ok(()),
            _ => Err(BinlogError::corrupt(frame.offset, "the transaction before it has no end")),
        }
    }

    #[inline]
    fn queue(&mut self, event: Event) {
        self.current.rollbacks.count_event(self.tables.count_in_statement() > 1);
        self.events.push_back(event);
    }

    fn after_statement(&self) -> Progress {
        if self.current.has_begun { Progress::Inside } else { Progress::Complete }
    }

    #[inline]
    fn rows(&mut self, frame: &Frame<'_>, format: RowsFormat) -> Result<Progress, BinlogError> {
        let (rows, ends_statement) = RowsEvent::read(frame, format, &self.tables)?;
        match rows {
            ReadRows::Rows(rows) => {
                self.current.bytes += rows.size_bytes().saturating_sub(frame.body.len()) + size_of_val(&rows.twins[..]);
                self.queue(Event::Rows(rows));
            }
            ReadRows::Empty => {}
            ReadRows::Unmapped => self.queue(Event::Lost(format!(
                "the server did not log which table the rows at offset {} are of",
                frame.offset
            ))),
        }
        if !ends_statement {
            return Ok(Progress::Inside);
        }
        self.tables.end_statement();
        Ok(self.after_statement())
    }

    fn rows_query(&mut self, frame: &Frame<'_>, sql: &[u8]) -> Progress {
        self.queue(Event::RowsQuery(frame.share(sql)));
        Progress::Inside
    }

    fn lost(&mut self, reason: String) -> Progress {
        self.queue(Event::Lost(reason));
        self.after_statement()
    }

    #[inline]
    fn query(&mut self, frame: &Frame<'_>) -> Result<Progress, BinlogError> {
        let malformed = || BinlogError::malformed(frame.offset, "query event");
        let query = Query::read(frame).ok_or_else(malformed)?;
        self.current.thread = query.thread;
        self.current.last_query =
            Some(QueryTimes { session_seconds: frame.header.time_seconds(), server_seconds: query.server_seconds() });
        let xid = |text| Xid::parse(text).ok_or_else(malformed);
        let outcome = match query.control() {
            Some(Control::Begin) => {
                self.current.has_begun = true;
                return Ok(Progress::Inside);
            }
            Some(Control::Marker) => return Ok(self.after_statement()),
            Some(Control::Savepoint(name)) => {
                self.current.rollbacks.set_savepoint(name);
                return Ok(self.after_statement());
            }
            Some(Control::RollbackToSavepoint(name)) => {
                self.current.rollbacks.roll_back_to(name);
                return Ok(self.after_statement());
            }
            Some(Control::Commit) => {
                self.current.is_non_transactional = true;
                Outcome::Committed
            }
            // An XA transaction that is rolled back in the same group was never prepared.
            Some(Control::Rollback | Control::XaRollback(_)) if self.current.has_begun => {
                self.current.rollbacks.roll_back();
                Outcome::Committed
            }
            Some(Control::Rollback) => Outcome::Committed,
            Some(Control::XaCommit(text)) => Outcome::XaCommitted(xid(text)?),
            Some(Control::XaRollback(text)) => Outcome::XaRolledBack(xid(text)?),
            None => {
                if let Some(context) = query.context(self.flavor, self.server_version, self.current.has_begun)? {
                    self.current.bytes += query.sql.len().saturating_sub(frame.body.len());
                    self.queue(Event::Query { sql: query.into_sql(), context });
                }
                return Ok(self.after_statement());
            }
        };
        self.current.outcome = Some(outcome);
        Ok(Progress::Complete)
    }

    fn xa_prepare(&mut self, mut cursor: Cursor<'_>) -> Option<Progress> {
        let (is_one_phase, xid) = (cursor.u8()? != 0, Xid::read(&mut cursor)?);
        if !is_one_phase {
            self.current.outcome = Some(Outcome::XaPrepared(xid));
        }
        Some(Progress::Complete)
    }
}

/// Known events that say nothing of data.
fn is_housekeeping(kind: u8) -> bool {
    use kind::*;
    matches!(
        kind,
        DELETE_FILE
            | HEARTBEAT
            | HEARTBEAT_V2
            | IGNORABLE
            | PREVIOUS_GTIDS
            | TRANSACTION_CONTEXT
            | VIEW_CHANGE
            | CHECKPOINT
            | GTID_LIST
    )
}
