//! XA transactions, whose rows are logged when they are prepared and take effect when they are committed.

use std::collections::HashMap;

use rowback_formats::binlog::Event;

use super::Walk;
use super::reader::Reader;
use crate::catalog::{Cause, LogFile, Prepared};
use crate::files::commit_log::{Commit, Outcome};
use crate::stamp::Slot;
use crate::{Result, Stamp};

/// So many transactions of up to this size wait in memory. Any other is read again from its file.
const MAX_HELD: usize = 64;
const MAX_HELD_BYTES: u64 = 1 << 20;

/// The transactions that are prepared and not yet decided, by their ids.
#[derive(Default)]
pub(super) struct Undecided(HashMap<String, Waiting>);

struct Waiting {
    start: Stamp,
    end: Stamp,
    events: Option<Vec<Event>>,
}

impl Undecided {
    /// Takes in those that an earlier ingest left at the end of a file.
    pub(super) fn recall(&mut self, log: &LogFile) {
        for Prepared { xid, start, end, .. } in &log.prepared {
            let (start, end) = (Stamp::new(log.slot, *start), Stamp::new(log.slot, *end));
            self.0.insert(xid.clone(), Waiting { start, end, events: None });
        }
    }

    pub(super) fn holds(&self, xid: &str) -> bool {
        self.0.contains_key(xid)
    }

    /// Marks those of an earlier file that have been decided since.
    pub(super) fn update(&self, log: &mut LogFile) {
        for Prepared { xid, end, is_decided, .. } in &mut log.prepared {
            *is_decided |= self.0.get(xid).is_none_or(|waiting| waiting.end != Stamp::new(log.slot, *end));
        }
    }

    /// Those of one file, in order.
    pub(super) fn in_file(&self, slot: Slot) -> Vec<Prepared> {
        let own = self.0.iter().filter(|(_, waiting)| waiting.end.slot() == slot);
        let mut prepared: Vec<_> = own
            .map(|(xid, waiting)| Prepared {
                xid: xid.clone(),
                start: waiting.start.offset(),
                end: waiting.end.offset(),
                is_decided: false,
            })
            .collect();
        prepared.sort_by_key(|transaction| transaction.end);
        prepared
    }
}

impl Walk<'_> {
    /// Takes the events that have their effect at `commit`, which `reader` stands in.
    pub(super) fn take_transaction(&mut self, commit: &Commit, reader: &mut Reader) -> Result<()> {
        match &commit.outcome {
            Outcome::Committed | Outcome::RolledBack => return self.take_events(commit, || reader.next_event()),
            Outcome::XaPrepared(xid) => {
                let is_held = commit.size_bytes <= MAX_HELD_BYTES && self.undecided.0.len() < MAX_HELD;
                let events =
                    is_held.then(|| std::iter::from_fn(|| reader.next_event().transpose()).collect()).transpose()?;
                self.undecided.0.insert(xid.clone(), Waiting { start: commit.start(), end: commit.stamp, events });
            }
            Outcome::XaRolledBack(xid) => drop(self.undecided.0.remove(xid)),
            Outcome::XaCommitted(xid) => match self.undecided.0.remove(xid) {
                Some(Waiting { events: Some(events), .. }) => {
                    let mut events = events.into_iter();
                    return self.take_events(commit, || Ok(events.next()));
                }
                waiting => match waiting.map(|waiting| self.reopen(&waiting)).transpose()?.flatten() {
                    Some(mut prepared) => return self.take_events(commit, || prepared.next_event()),
                    None => self.take_blind_commit(commit, xid)?,
                },
            },
        }
        self.take_events(commit, || Ok(None))
    }

    /// A reader that stands in a prepared transaction, if its bytes are to be had.
    fn reopen(&self, waiting: &Waiting) -> Result<Option<Reader>> {
        let Some((mut reader, _)) = self.open_log(waiting.start)?.filter(|(_, end)| *end >= waiting.end.offset())
        else {
            return Ok(None);
        };
        Ok(reader.next_commit()?.filter(|commit| commit.stamp == waiting.end).map(|_| reader))
    }

    /// The commit of a transaction whose rows are in a log that the archive lacks may have changed any table.
    pub(super) fn take_blind_commit(&mut self, commit: &Commit, xid: &str) -> Result<()> {
        self.pipeline.drain()?;
        self.pipeline.last_pending = commit.stamp;
        let timeline = &mut self.pipeline.timeline;
        let cause = Cause::BlindCommit { xid: xid.into() };
        timeline.all_receivers().into_iter().for_each(|era| timeline.halt(era, commit.stamp, cause.clone()));
        Ok(())
    }
}
