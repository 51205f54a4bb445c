//! Which of the log is kept byte for byte, and where in it a consumer has to start.

use itertools::Itertools;
use rowback_formats::binlog::{BinlogError, MAGIC};
use rowback_formats::{GtidSet, Position};

use super::Source;
use crate::catalog::LogFile;
use crate::files::KeptLog;
use crate::stamp::Slot;
use crate::{Error, Result, Stamp, Unknown};

/// What a file's name means to a consumer that asks by position.
pub(super) enum Named<'a> {
    Stored(&'a LogFile),
    /// The file that is to follow this one, which is the last.
    After(&'a LogFile),
}

impl Source {
    /// Where each file ends that is kept byte for byte, oldest first.
    pub fn kept_files(&self) -> Vec<Position> {
        self.kept().filter_map(|log| self.record().position(log.end_stamp())).collect()
    }

    /// Whether any file is kept byte for byte.
    pub fn keeps_log(&self) -> bool {
        self.kept().next_back().is_some()
    }

    /// The transactions that a consumer must have, for the kept log to bring it up to date.
    pub fn purged_gtids(&self) -> Result<GtidSet> {
        let unbroken_from = self.logs().stretches().last().map(|(first, _)| first.slot);
        let tail =
            self.logs().files().rev().take_while(|log| log.is_kept_verbatim() && Some(log.slot) >= unbroken_from);
        let oldest = tail.last().map(|log| log.slot);
        let found = self.last_start_where(|log, _| Some(log.slot) == oldest)?;
        found.map_or_else(|| self.gtids_at(self.latest()), |(_, before)| Ok(before))
    }

    pub(super) fn kept(&self) -> impl DoubleEndedIterator<Item = &LogFile> {
        self.logs().files().filter(|log| log.is_kept_verbatim())
    }

    pub(super) fn kept_log(&self, log: &LogFile) -> KeptLog {
        KeptLog::new(&self.archive, self.record().id, log.slot)
    }

    /// For a failure to read the bytes that are kept of a file.
    pub(super) fn kept_log_fault(&self, slot: Slot, error: BinlogError) -> Error {
        let name = self.record().file_name(slot).unwrap_or_default();
        let failure = |cause: std::io::Error| Error::Failed { context: format!("reading {name}"), cause: cause.into() };
        match error {
            BinlogError::Io(error) => error.downcast().unwrap_or_else(failure),
            damage => Error::Unreadable(format!("{name}: {damage}")),
        }
    }

    pub(super) fn describe_unkept(&self, log: &LogFile) -> String {
        format!("the bytes of {} are not kept", self.record().file_name(log.slot).unwrap_or_default())
    }

    /// An empty name means the oldest file that is kept.
    pub(super) fn file_named(&self, Position { file, offset }: &Position) -> Result<Named<'_>> {
        if file.is_empty() {
            return Ok(Named::Stored(self.kept().next().ok_or_else(|| self.no_raw_log(None))?));
        }
        let (slots, last) = (self.record().slots_named(file), self.logs().files().next_back());
        let is_next =
            |last: &&LogFile| last.closed && slots.contains(&(last.slot + 1)) && *offset == MAGIC.len() as u64;
        let stored = slots.iter().filter_map(|slot| self.logs().get(*slot)).map(Named::Stored);
        match stored.chain(last.filter(is_next).map(Named::After)).at_most_one() {
            Ok(Some(named)) => Ok(named),
            Ok(None) => {
                let is_ahead = slots.last().copied() > last.map(|last| last.slot);
                Err(self.not_yet(self.unsendable(format!("it has no file {file}")), is_ahead))
            }
            Err(_) => {
                let names = slots.iter().filter_map(|slot| self.record().file_name(*slot)).join(" or ");
                let unknown = self.unsendable(format!("several of the source's servers had a file {file}"));
                Err(unknown.with_remedy(format!("{names}, or ask by GTID set")).into())
            }
        }
    }

    /// The last file from which on the log has all that a consumer lacks, or all of that up to a gap.
    pub(super) fn file_lacked_by(&self, held: &GtidSet) -> Result<&LogFile> {
        let ever_executed = self.executed();
        // After a reset the same GTIDs are given out again, and a set no longer says what its owner has.
        if let Err(Error::Usage(ambiguity)) = self.resolve_gtids(&held.intersection(&ever_executed)) {
            return Err(self.unsendable(ambiguity).into());
        }
        let purged = || -> Result<Error> {
            let purged = self.purged_gtids()?.difference(held);
            let unknown = self.unsendable(format!("the consumer lacks {purged}, which is not kept"));
            Ok(unknown.with_remedy("rowback restore --set-gtid-purged, to seed it anew").into())
        };
        let Some((log, _)) = self.last_start_where(|_, before| before.is_subset(held))? else { return Err(purged()?) };
        let reach = self.logs().reach(log.end_stamp());
        let (extra, is_last) =
            (held.difference(&self.gtids_at(reach)?), self.logs().files().all(|log| log.end_stamp() <= reach));
        // Those of other servers, such as the consumer's own, are no sign that it has left the source's path.
        let is_astray = extra.shares_origin(&ever_executed) || extra.shares_origin(&self.first_gtids_of_servers());
        if !log.is_kept_verbatim() || (is_astray && !is_last) {
            Err(purged()?)
        } else if is_astray {
            let cause = format!("the consumer has transactions that the source's log lacks: {extra}");
            Err(self.not_yet(self.unsendable(cause), true))
        } else {
            Ok(log)
        }
    }

    /// An offset in `log` up to which a consumer has every transaction. The commit log tells it with little reading.
    pub(super) fn end_of_held(&self, log: &LogFile, held: &GtidSet) -> Result<u64> {
        // The commit log shows neither what has expired nor what an epoch repeats.
        let inherited = self.record().epoch_of(log.slot).map(|epoch| &epoch.inherited);
        if !inherited.into_iter().chain([&self.state.head.horizon_gtids]).all(|unseen| unseen.is_subset(held)) {
            return Ok(0);
        }
        // The last of them is left to be read, which shows whether it is the consumer's own.
        self.commit_end_in(log, self.stamps_around(held)?.start().previous())
    }

    /// Where the last commit of `log` ends that does so by `stamp`, or 0.
    pub(super) fn commit_end_in(&self, log: &LogFile, stamp: Stamp) -> Result<u64> {
        let end = self.commit_end_by(stamp.min(log.end_stamp()))?;
        Ok(end.filter(|end| end.slot() == log.slot).map_or(0, Stamp::offset))
    }

    pub(super) fn unsendable(&self, cause: String) -> Unknown {
        Unknown::new("the archive cannot send that part of the log", cause).with_known(self.kept_stretches())
    }

    pub(super) fn kept_stretches(&self) -> Vec<String> {
        let (kept, place) = (self.kept().collect_vec(), |stamp| self.record().place(stamp));
        let describe = |logs: &[&LogFile]| {
            format!("{} to {}", place(logs[0].start_stamp()), place(logs[logs.len() - 1].end_stamp()))
        };
        kept.chunk_by(|before, after| before.leads_to(after)).map(describe).collect()
    }

    /// Asks `is_right` of each file, newest first, with the transactions that one who starts there must have.
    fn last_start_where(&self, is_right: impl Fn(&LogFile, &GtidSet) -> bool) -> Result<Option<(&LogFile, GtidSet)>> {
        let (mut before, mut later) = (GtidSet::default(), None);
        for log in self.logs().files().rev() {
            if later.replace(log).is_none_or(|later| later.follows.is_some() || !log.leads_to(later)) {
                before = self.gtids_at(log.end_stamp())?;
            }
            before = before.difference(&log.executed().difference(&log.previous_gtids));
            if is_right(log, &before) {
                return Ok(Some((log, before)));
            }
        }
        Ok(None)
    }

    fn first_gtids_of_servers(&self) -> GtidSet {
        let uuids = self.record().epochs.iter().filter_map(|epoch| epoch.server_uuid.as_ref());
        uuids.map(|uuid| format!("{uuid}:1")).join(",").parse().unwrap_or_default()
    }
}
