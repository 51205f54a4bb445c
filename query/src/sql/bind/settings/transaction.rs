//! Transactions and locks. Nothing is written, so all that they do is to hold `latest` at one commit.

use rowback_engine::{PointSpec, Stamp};

use crate::sql::bind::Binder;
use crate::sql::syntax::Control;
use crate::{Code, Result};

const MAX_SAVEPOINTS: usize = 256;
const MAX_NAME_BYTES: usize = 256;

#[derive(Clone, Debug)]
pub(crate) struct Transaction {
    /// `autocommit = 0`: a read opens one.
    pub is_implied: bool,
    pub is_open: bool,
    /// The isolation level, which is otherwise one that sees new commits.
    pub(super) is_repeatable: bool,
    /// `SET TRANSACTION`, for the open one or else the next.
    pub(super) next_is_repeatable: Option<bool>,
    has_locks: bool,
    /// What `latest` means until it ends.
    pub(in crate::sql::bind) latest: Option<Stamp>,
    savepoints: Vec<String>,
}

impl Default for Transaction {
    fn default() -> Self {
        Self {
            is_implied: false,
            is_open: false,
            is_repeatable: true,
            next_is_repeatable: None,
            has_locks: false,
            latest: None,
            savepoints: Vec::new(),
        }
    }
}

impl Transaction {
    pub(super) fn set_autocommit(&mut self, is_on: bool) {
        if is_on && self.is_implied {
            self.end();
        }
        self.is_implied = !is_on;
    }

    /// Notes that a statement has read at the latest commit.
    pub(in crate::sql::bind) fn has_read(&mut self, latest: Stamp) {
        self.is_open |= self.is_implied;
        self.latest = self.holds_point().then_some(latest);
    }

    fn holds_point(&self) -> bool {
        self.has_locks || self.is_open && self.next_is_repeatable.unwrap_or(self.is_repeatable)
    }

    fn end(&mut self) {
        self.next_is_repeatable = self.next_is_repeatable.filter(|_| !self.is_open);
        self.latest = self.latest.filter(|_| self.has_locks);
        self.is_open = false;
        self.savepoints.clear();
    }

    fn savepoint(&self, name: &str) -> Result<usize> {
        let position = self.savepoints.iter().position(|known| known.eq_ignore_ascii_case(name));
        position.ok_or_else(|| Code::DoesNotExist.error(format!("the savepoint {name} does not exist")))
    }
}

impl Binder {
    pub(in crate::sql::bind) fn control(&mut self, control: &Control) -> Result<()> {
        let transaction = &mut self.settings.transaction;
        match control {
            Control::Begin { takes_snapshot } => {
                transaction.end();
                (transaction.is_open, transaction.has_locks, transaction.latest) = (true, false, None);
                if *takes_snapshot {
                    self.hold_latest()?;
                }
            }
            Control::End { chains } => {
                transaction.end();
                transaction.is_open = *chains;
            }
            Control::Savepoint(name) if transaction.is_open || transaction.is_implied => {
                transaction.savepoints.retain(|known| !known.eq_ignore_ascii_case(name));
                if transaction.savepoints.len() == MAX_SAVEPOINTS || name.len() > MAX_NAME_BYTES {
                    return Err(Code::OutOfMemory.error("the savepoints are more, or longer, than a session may keep"));
                }
                transaction.savepoints.push(name.clone());
            }
            Control::RollbackTo(name) => transaction.savepoints.truncate(transaction.savepoint(name)? + 1),
            Control::Release(name) => transaction.savepoints.truncate(transaction.savepoint(name)?),
            Control::Lock(tables) => {
                transaction.end();
                (transaction.has_locks, transaction.latest) = (true, None);
                self.hold_latest()?;
                tables.iter().try_for_each(|table| self.source.require_table(&self.table_name(table)?))?;
            }
            Control::Unlock => {
                transaction.has_locks = false;
                transaction.latest = transaction.latest.filter(|_| transaction.holds_point());
            }
            Control::Kill { id, is_query_only } => {
                let id =
                    self.constant_text(id)?.parse().map_err(|_| Code::WrongArguments.error("KILL takes a number"))?;
                self.settings.client.kill(id, *is_query_only)?;
            }
            Control::Savepoint(_) | Control::Flush => {}
        }
        Ok(())
    }

    fn hold_latest(&mut self) -> Result<()> {
        self.settings.transaction.has_read(self.source.resolve(&PointSpec::Latest)?);
        Ok(())
    }
}
