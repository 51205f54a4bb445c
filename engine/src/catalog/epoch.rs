//! Epochs: which server's files a source's slots stand for, and what users call them.

use itertools::Itertools;
use rowback_formats::{GtidSet, Position};
use serde::{Deserialize, Serialize};

use super::{LogFile, SourceRecord};
use crate::Stamp;
use crate::stamp::Slot;

/// The limit on a file's number, and the first epoch's base: it leaves as much room below it.
const MAX_FILE_NUMBER: Slot = 1 << 22;
/// Between a log's name and the number of its epoch, where several epochs have that name.
const EPOCH_MARK: char = '~';

/// One server's unbroken numbering of log files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Epoch {
    /// Added to a file's number, it gives the file's slot.
    pub base: Slot,
    /// The lowest slot that is its own.
    pub first: Slot,
    /// The files' name without its number.
    pub log_name: String,
    pub server_id: Option<u32>,
    pub server_uuid: Option<String>,
    /// `None` for the first.
    pub arrival: Option<Arrival>,
    /// The transactions that the epochs before it hold. Its own log repeats some, and those are passed over.
    pub inherited: GtidSet,
    /// What its server has executed, and no file shows.
    pub unlogged: GtidSet,
    /// How its server was seen to keep changes out of its log. No follower goes on in it then.
    pub lapse: Option<String>,
}

/// How a follower came to an epoch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Arrival {
    /// From the end of the one before, at this stamp, with nothing lost.
    Joined(Stamp),
    /// Over a gap, for this reason.
    Broken(String),
}

impl Epoch {
    /// One whose first file comes after `last`, and is not taken for the next of the same server.
    pub(crate) fn after(last: Slot, first_file: &str) -> Option<Self> {
        let ((log_name, number), first) = (split_log_name(first_file)?, last.max(MAX_FILE_NUMBER) + 2);
        let has_room = first + MAX_FILE_NUMBER < Stamp::OPEN.slot();
        has_room.then(|| Self { base: first - number, first, ..Self::first(log_name) })
    }

    fn first(log_name: &str) -> Self {
        Self { base: MAX_FILE_NUMBER, first: MAX_FILE_NUMBER, log_name: log_name.into(), ..Self::default() }
    }

    /// Where its server's file belongs, if the epoch has room for it.
    pub(crate) fn slot(&self, file: &str) -> Option<Slot> {
        let (log_name, number) = split_log_name(file)?;
        Some(self.base + number).filter(|slot| log_name == self.log_name && *slot >= self.first)
    }

    /// Adds what its server has executed, and its own commits do not show.
    pub(crate) fn add_unshown_gtids(&self, executed: &mut GtidSet) {
        executed.union_with(&self.inherited);
        executed.union_with(&self.unlogged);
    }

    /// What its server calls a file.
    pub(crate) fn file_name(&self, slot: Slot) -> String {
        format!("{}.{:06}", self.log_name, slot - self.base)
    }
}

impl SourceRecord {
    pub(crate) fn epoch_of(&self, slot: Slot) -> Option<&Epoch> {
        self.epochs.iter().rfind(|epoch| epoch.first <= slot)
    }

    /// The slot of a file of the present server.
    pub(crate) fn slot(&self, file: &str) -> Option<Slot> {
        self.epochs.last()?.slot(file)
    }

    /// Every slot that a file's name can mean, oldest first.
    pub(crate) fn slots_named(&self, file: &str) -> Vec<Slot> {
        let Some((log_name, number)) = split_log_name(file) else { return Vec::new() };
        let is_meant = |index: usize, epoch: &Epoch| log_name == epoch.log_name || log_name == self.log_label(index);
        let meant = self.epochs.iter().enumerate().filter(|(index, epoch)| is_meant(*index, epoch));
        meant
            .filter_map(|(_, epoch)| Some(epoch.base + number).filter(|slot| self.epoch_of(*slot) == Some(epoch)))
            .collect()
    }

    /// The slot of a log file that an input names. The first such file settles which server the source is.
    pub(crate) fn admit(&mut self, file: &str, server_id: Option<u32>) -> Result<Slot, String> {
        let (log_name, _) = split_log_name(file)
            .ok_or_else(|| format!("`{file}` is not a log's name with a number below {MAX_FILE_NUMBER}"))?;
        self.epochs.extend(self.epochs.is_empty().then(|| Epoch::first(log_name)));
        let last = self.epochs.len() - 1;
        let epoch = &mut self.epochs[last];
        if epoch.log_name != log_name {
            return Err(format!("its log is named {log_name}, but the archive's is named {}", epoch.log_name));
        }
        match (epoch.server_id, server_id) {
            (Some(ours), Some(theirs)) if ours != theirs => {
                return Err(format!("its server id is {theirs}, but the archive's is {ours}"));
            }
            _ => epoch.server_id = epoch.server_id.or(server_id),
        }
        epoch.slot(file).ok_or_else(|| format!("the archive came to this server at {}", epoch.file_name(epoch.first)))
    }

    /// A name that no other slot has.
    pub(crate) fn file_name(&self, slot: Slot) -> Option<String> {
        let index = self.epochs.iter().rposition(|epoch| epoch.first <= slot)?;
        Some(format!("{}.{:06}", self.log_label(index), slot - self.epochs[index].base))
    }

    pub(crate) fn position(&self, stamp: Stamp) -> Option<Position> {
        Some(Position { file: self.file_name(stamp.slot())?, offset: stamp.offset() })
    }

    /// A stamp as users know it.
    pub(crate) fn place(&self, stamp: Stamp) -> String {
        match self.position(stamp) {
            Some(Position { file, offset: Stamp::MAX_OFFSET }) => format!("the end of {file}"),
            Some(position) => position.to_string(),
            None => "a dump with no log position".into(),
        }
    }

    /// Why the epoch that follows `after`, if it begins by the slot `until`, is not joined to it.
    pub(crate) fn break_between(&self, after: Slot, until: Slot) -> Option<&str> {
        self.epochs
            .iter()
            .filter(|epoch| after < epoch.first && epoch.first <= until)
            .find_map(|epoch| if let Some(Arrival::Broken(why)) = &epoch.arrival { Some(why.as_str()) } else { None })
    }

    /// Says what is missing after `before`, up to the file in `next`.
    pub(crate) fn describe_gap(&self, before: &LogFile, next: Option<Slot>) -> String {
        let name = |slot| self.file_name(slot).unwrap_or_default();
        let missing = before.slot + 1..next.unwrap_or(before.slot + 2);
        if let Some(why) = self.break_between(before.slot, missing.end) {
            return format!("after {}, {why}", self.place(before.end_stamp()));
        }
        let rest = format!("the rest of {}, after offset {},", name(before.slot), before.end);
        let files =
            Some(missing.start).into_iter().chain((missing.len() > 1).then(|| missing.end - 1)).map(name).join(" to ");
        match (missing.len(), before.closed) {
            (0, true) => {
                format!("the start of {} is missing, or follows GTIDs that the log before it lacks", name(missing.end))
            }
            (0, false) => format!("{rest} is missing"),
            (1, true) => format!("{files} is missing"),
            (_, true) => format!("{files} are missing"),
            (_, false) => format!("{rest} and {files} are missing"),
        }
    }

    fn log_label(&self, index: usize) -> String {
        let name = &self.epochs[index].log_name;
        match self.epochs.iter().filter(|epoch| epoch.log_name == *name).exactly_one() {
            Ok(_) => name.clone(),
            Err(_) => format!("{name}{EPOCH_MARK}{}", index + 1),
        }
    }
}

/// Splits `binlog.000042` into its name and its number.
pub(crate) fn split_log_name(file: &str) -> Option<(&str, Slot)> {
    let (name, number) = file.rsplit_once('.')?;
    Some((name, number.parse().ok().filter(|number| *number < MAX_FILE_NUMBER)?))
}
