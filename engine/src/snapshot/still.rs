//! Snapshots of one moment, for tables whose changes cannot be replayed over rows that may show them already.
//!
//! One transaction reads them all, so the window need only span the opening of its view. For a table with no key,
//! that is repeated until the log shows no change to it there, and at last done under a brief lock.

use std::time::{Duration, Instant};

use itertools::Itertools;
use rowback_formats::ddl::quote_table;
use rowback_formats::{Position, TableName};

use super::Snapshot;
use super::journal::Journal;
use crate::Result;
use crate::ingest::Capture;
use crate::server::Session;
use crate::server::window::{self, Edge};

const QUIET_SEARCH: Duration = Duration::from_secs(2);
const LOCK_ATTEMPTS: usize = 3;
/// The server gives up waiting for the lock, and ends a session that holds it in silence, after so many seconds.
const LOCK_LIMITS: &str = "SET SESSION lock_wait_timeout = 1, wait_timeout = 2";

/// Whether the log between two positions may have changed a table.
pub(crate) type Touches<'a> = dyn Fn(&Position, &Position, &TableName) -> Result<bool> + 'a;

impl Snapshot<'_> {
    /// `names` are InnoDB's. `None` if one of them must be `quiet`, and never was.
    pub(crate) fn still(
        &mut self,
        names: &[TableName],
        quiet: Option<(&TableName, &Touches<'_>)>,
    ) -> Result<Option<Capture>> {
        let (mut reader, begun, mut locks_left) = (self.reading().connect()?, Instant::now(), LOCK_ATTEMPTS);
        let (mut opening, closing) = loop {
            let mut lock = None;
            if let Some((name, _)) = quiet.filter(|_| begun.elapsed() > QUIET_SEARCH) {
                lock = if locks_left > 0 && self.replica.is_none() { self.lock(name)? } else { None };
                if lock.is_none() {
                    return Ok(None);
                }
                locks_left -= 1;
            }
            let (opening, closing) = self.open_view(&mut reader, names)?;
            drop(lock);
            match quiet.filter(|_| !opening.meets(&closing)) {
                Some((name, touches)) if touches(&opening.position, &closing.position, name)? => {
                    reader.execute("ROLLBACK")?
                }
                _ => break (opening, closing),
            }
        };
        let journal = Journal::open(self.archive, None, &mut opening)?;
        let (mut tables, reading) = (Vec::new(), self.reading());
        for table in super::survey::list_named(&mut reader, names)? {
            let plan = reading.plan(&mut reader, &table, &journal)?;
            let pieces = plan.ranges().map(|range| reading.read(&mut reader, &range, &journal)).try_collect()?;
            tables.push(reading.assemble(plan, pieces)?);
        }
        let left_out = self.ancestors_of(&tables);
        Ok(Some(Capture { left_out, ..self.capture(opening, closing, tables) }))
    }

    fn open_view(&mut self, reader: &mut Session, names: &[TableName]) -> Result<(Edge, Edge)> {
        reader.execute("START TRANSACTION")?;
        let mut touch_each = |limit| {
            names
                .iter()
                .try_for_each(|name| reader.execute(&format!("SELECT 1 FROM {} LIMIT {limit}", quote_table(name))))
        };
        // Opening the tables keeps DDL away, and only reading a row makes the view.
        touch_each(0)?;
        let opening = self.open_window()?;
        touch_each(1)?;
        Ok((opening, window::close(&mut self.session, &self.server)?))
    }

    /// A session that holds off the table's writers, if this user may, and they let it.
    fn lock(&self, name: &TableName) -> Result<Option<Session>> {
        let mut session = self.server.connect(&self.access.server, self.archive.stop())?;
        session.execute(LOCK_LIMITS)?;
        // The first goes before other writers in the queue, and needs RELOAD as well.
        for statement in [
            format!("FLUSH TABLES {} WITH READ LOCK", quote_table(name)),
            format!("LOCK TABLES {} READ", quote_table(name)),
        ] {
            match session.execute(&statement) {
                Ok(()) => return Ok(Some(session)),
                Err(error) if error.server_code().is_some() => {}
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    }
}
