//! The log files that the archive has seen, and where they join up.

use std::collections::BTreeMap;

use itertools::Itertools;
use rowback_formats::GtidSet;
use serde::{Deserialize, Serialize};

use crate::Stamp;
use crate::stamp::Slot;

/// One binlog file, seen from `start` up to `end`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct LogFile {
    pub slot: Slot,
    /// 0, unless it came from relay logs that begin in its middle, or begins with commits of the epoch before.
    pub start: u64,
    /// For the first file after a failover that lost nothing, where the log before it ends.
    pub follows: Option<Stamp>,
    /// Whether any of it came from relay logs. They lack some of its bytes, and may lack `previous_gtids`.
    pub is_relayed: bool,
    /// Where its leading events end, or else where the first event that was seen begins.
    pub head_end: u64,
    /// Where the last whole transaction or closing event ends.
    pub end: u64,
    /// Whether it ends in a rotate or stop event, so that nothing can follow in this file.
    pub closed: bool,
    /// Whether it has no closing event although its server has let go of it, as recovery from a crash leaves it.
    pub is_recovered: bool,
    /// Whether its server began it on starting up.
    pub follows_restart: bool,
    /// Hashes of its leading events and of the bytes before `end`: another file of this name differs in them.
    pub head_fingerprint: u64,
    pub tail_fingerprint: u64,
    /// The times between which no other file can hold a commit.
    pub from_micros: i64,
    pub until_micros: i64,
    pub previous_gtids: GtidSet,
    pub gtids: GtidSet,
    /// How much of it is kept as raw log, or 0.
    pub raw_end: u64,
    pub keeping: Keeping,
    /// The XA transactions that it prepares and does not decide. They are kept raw.
    pub prepared: Vec<Prepared>,
}

/// Why a file is kept raw, from the weakest reason to the strongest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Keeping {
    /// As far as it has rows that wait for a base, and with account statements blanked.
    #[default]
    Pending,
    /// Byte for byte, until a follower's retention is over.
    ForAWhile,
    /// Byte for byte, until it expires with the history.
    ForGood,
    /// Not at all, as it had rows that were purged.
    Never,
}

/// An XA transaction's id, and the offsets of its rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Prepared {
    pub xid: String,
    pub start: u64,
    pub end: u64,
    /// Whether a follower has seen its end in a later file.
    pub is_decided: bool,
}

impl LogFile {
    pub(crate) fn is_kept_verbatim(&self) -> bool {
        self.keeping > Keeping::Pending && self.raw_end >= self.end
    }

    /// Whether a commit to come may need its bytes.
    pub(crate) fn has_undecided(&self) -> bool {
        self.prepared.iter().any(|prepared| !prepared.is_decided)
    }

    /// Notes that its raw log is being removed.
    pub(crate) fn forget_raw(&mut self) {
        self.raw_end = 0;
        self.keeping = if self.keeping == Keeping::Never { Keeping::Never } else { Keeping::Pending };
    }

    pub(crate) fn start_stamp(&self) -> Stamp {
        Stamp::new(self.slot, self.start)
    }

    pub(crate) fn end_stamp(&self) -> Stamp {
        Stamp::new(self.slot, self.end)
    }

    /// The GTIDs logged up to its end.
    pub(crate) fn executed(&self) -> GtidSet {
        let mut executed = self.previous_gtids.clone();
        executed.union_with(&self.gtids);
        executed.fill_domains();
        executed
    }

    /// Whether no commit can lie between this file and `next`.
    pub(crate) fn leads_to(&self, next: &Self) -> bool {
        let Self { slot, ref previous_gtids, .. } = *next;
        if let Some(end) = next.follows {
            return end == self.end_stamp();
        } else if self.is_relayed || next.is_relayed {
            return self.slot + 1 == slot && self.closed && next.start == 0;
        }
        // A crash leaves no closing event. Then GTIDs, or the traces of recovery, must show that this copy is whole.
        let (executed, has_gtids) = (self.executed(), !previous_gtids.is_empty());
        let is_whole = self.closed
            || (has_gtids && executed.is_subset(previous_gtids) && (next.follows_restart || !self.gtids.is_empty()))
            || (!has_gtids && self.is_recovered && next.follows_restart);
        self.slot + 1 == slot && is_whole && previous_gtids.is_subset(&executed)
    }
}

/// A source's log files in order.
#[derive(Clone, Debug, Default)]
pub(crate) struct Logs {
    files: BTreeMap<Slot, LogFile>,
    /// The first and last slot of each unbroken stretch.
    stretches: Vec<(Slot, Slot)>,
}

impl Logs {
    pub(crate) fn new(files: impl IntoIterator<Item = LogFile>) -> Self {
        let files: BTreeMap<_, _> = files.into_iter().map(|file| (file.slot, file)).collect();
        let mut stretches: Vec<(Slot, Slot)> = Vec::new();
        for file in files.values() {
            match stretches.last_mut() {
                Some((_, last)) if files[last].leads_to(file) => *last = file.slot,
                _ => stretches.push((file.slot, file.slot)),
            }
        }
        Self { files, stretches }
    }

    pub(crate) fn get(&self, slot: Slot) -> Option<&LogFile> {
        self.files.get(&slot)
    }

    pub(crate) fn files(&self) -> impl DoubleEndedIterator<Item = &LogFile> + Clone {
        self.files.values()
    }

    /// The first and last file of each unbroken stretch.
    pub(crate) fn stretches(&self) -> impl Iterator<Item = (&LogFile, &LogFile)> {
        self.stretches.iter().map(|(first, last)| (&self.files[first], &self.files[last]))
    }

    /// The files on either side of each break.
    pub(crate) fn gaps(&self) -> impl Iterator<Item = (&LogFile, &LogFile)> {
        self.stretches().tuple_windows().map(|((_, before), (after, _))| (before, after))
    }

    pub(crate) fn contains(&self, stamp: Stamp) -> bool {
        self.get(stamp.slot()).is_some_and(|file| (file.start..=file.end).contains(&stamp.offset()))
    }

    /// How far the log runs on from `stamp` without a break: `stamp` itself if it lies in no file.
    pub(crate) fn reach(&self, stamp: Stamp) -> Stamp {
        if stamp.is_detached() {
            return Stamp::new(Stamp::DETACHED_SLOT, Stamp::MAX_OFFSET);
        }
        if !self.contains(stamp) {
            return stamp;
        }
        let (_, last) = self.stretches[self.stretches.partition_point(|(_, last)| *last < stamp.slot())];
        self.files[&last].end_stamp()
    }
}
