//! Which of a script's changes are not committed yet.

use std::collections::HashSet;

use crate::dump::cursor::Cursor;
use crate::dump::session::{Session, Setting};

#[derive(Default)]
pub(super) struct Transaction {
    is_open: bool,
    holds_locks: bool,
    /// Tables with changes that a ROLLBACK, or the end of the file, would take back.
    uncommitted: HashSet<usize>,
}

impl Transaction {
    pub(super) fn note_write(&mut self, table: usize, session: &Session) {
        if self.is_open || !autocommits(session) {
            self.uncommitted.insert(table);
        }
    }

    /// Takes the session after `autocommit` was set.
    pub(super) fn note_autocommit(&mut self, session: &Session) {
        if !self.is_open && autocommits(session) {
            self.commit();
        }
    }

    pub(super) fn commit(&mut self) {
        self.is_open = false;
        self.uncommitted.clear();
    }

    /// Returns the tables that lose changes.
    pub(super) fn roll_back(&mut self) -> Vec<usize> {
        self.uncommitted.drain().collect()
    }

    /// Runs a statement that begins or ends one, and returns the tables that lose changes. `None` for any other.
    pub(super) fn run(&mut self, mut cursor: Cursor<'_>) -> Option<Vec<usize>> {
        let rolls_back = cursor.keyword("ROLLBACK");
        if rolls_back || cursor.keyword("COMMIT") {
            let lost = if rolls_back { self.roll_back() } else { Vec::new() };
            cursor.keyword("WORK");
            if !cursor.keyword("TO") {
                self.commit();
                self.is_open = cursor.keyword("AND") && cursor.keyword("CHAIN");
            }
            return Some(lost);
        }
        if cursor.keyword("START") {
            self.commit();
            self.is_open = cursor.keyword("TRANSACTION");
        } else if cursor.keyword("BEGIN") {
            (cursor.keyword("WORK") || cursor.peek().is_none()).then_some(())?;
            self.commit();
            self.is_open = true;
        } else if cursor.keyword("UNLOCK") {
            if std::mem::take(&mut self.holds_locks) {
                self.commit();
            }
        } else {
            self.holds_locks |= { cursor }.keyword("LOCK");
            cursor.any_keyword(&["LOCK", "FLUSH", "ANALYZE", "OPTIMIZE", "CHECK"]).then_some(())?;
            self.commit();
            // What else these do is for the caller to see.
            return None;
        }
        self.holds_locks &= !self.is_open;
        Some(Vec::new())
    }
}

fn autocommits(session: &Session) -> bool {
    *session.get("autocommit") == Setting::Initial || matches!(session.switch("autocommit"), Ok(Some(true)))
}
