//! Finding where a server's log goes on from what the archive holds.
//!
//! On the same server that is a position, and the bytes there must be the ones that were stored. On another it is
//! found by GTIDs, and opens an epoch.

use std::time::{Duration, Instant};

use mysql_async::Opts;
use rowback_formats::binlog::{FileHeader, MAGIC};
use rowback_formats::{Flavor, Gtid, GtidSet, Position};

use crate::catalog::{Arrival, Epoch, LogFile, SourceRecord, split_log_name};
use crate::ingest::TAIL_BYTES;
use crate::server::{LogStream, Server, Session, read_header};
use crate::stop::Stop;
use crate::{Error, Result, Source, Stamp};

/// The server cannot send its log from the position that was asked for.
const BAD_POSITION: u16 = 1236;
/// How long a server that lacks some of the archive's transactions may go without getting any.
const PATIENCE: Duration = Duration::from_secs(5);

/// Where to ask for the log.
#[derive(Clone)]
pub(super) struct Start {
    pub position: Position,
    /// The file's header, if the position is past it.
    pub header: Vec<u8>,
    pub epoch: Option<Epoch>,
}

pub(super) struct Locator<'a> {
    pub session: &'a mut Session,
    pub server: &'a Server,
    pub options: &'a Opts,
    pub stop: &'a Stop,
    /// What the server has executed and never logged.
    pub unlogged: &'a GtidSet,
}

/// The archive's side of the question.
struct Held<'a> {
    source: &'a Source,
    record: &'a SourceRecord,
    epoch: &'a Epoch,
    /// The last file, if it is of the last epoch.
    log: Option<&'a LogFile>,
    gtids: GtidSet,
}

impl Start {
    fn at_head(file: &str, epoch: Option<Epoch>) -> Self {
        Self { position: Position { file: file.into(), offset: MAGIC.len() as u64 }, header: Vec::new(), epoch }
    }
}

impl Locator<'_> {
    pub(super) fn locate(&mut self, source: Option<&Source>, reaches_back: bool) -> Result<Start> {
        let files = self.server.log_files(self.session)?;
        let current = &files.last().ok_or_else(|| Error::Input(format!("{} lists no log", self.session.label())))?.file;
        let Some((source, epoch)) = source.and_then(|source| Some((source, source.record().epochs.last()?))) else {
            return Ok(Start::at_head(if reaches_back { &files[0].file } else { current }, None));
        };
        let (record, log) = (source.record(), source.logs().files().next_back().filter(|log| log.slot >= epoch.first));
        let marked = || record.marks.iter().rev().find_map(|mark| mark.gtids.clone()).unwrap_or_default();
        let mut gtids = log.map_or_else(marked, LogFile::executed);
        epoch.add_unshown_gtids(&mut gtids);
        let held = Held { source, record, epoch, log, gtids };
        let is_same_server = match (&epoch.server_uuid, &self.server.uuid) {
            (Some(ours), Some(theirs)) => ours == theirs,
            _ => epoch.server_id.is_none_or(|id| id == self.server.id) && self.shares_gtids(&held, true)?,
        };
        let keeps_numbering = split_log_name(current).is_some_and(|(name, _)| name == epoch.log_name)
            && epoch.server_id.is_none_or(|id| id == self.server.id);
        if self.server.flavor != record.flavor && record.server_version != 0 {
            Err(record.foreign(self.session.label(), "one is MySQL and the other MariaDB"))
        } else if is_same_server && keeps_numbering {
            match (self.resume(&held, &files, reaches_back)?, held.lapse(self.unlogged)) {
                (None, _) => held.broken(current, "the server's log was reset, or lost its end"),
                (_, Some(why)) => held.new_epoch(current, Arrival::Broken(why), held.gtids.clone()),
                (Some(start), None) => Ok(start),
            }
        } else if self.shares_gtids(&held, false)? {
            self.fail_over(&held)
        } else if is_same_server {
            held.broken(current, "the server's id or its log's name changed, and it has no GTIDs to go by")
        } else {
            Err(record
                .foreign(self.session.label(), "it is not the server that was followed, and has none of its GTIDs"))
        }
    }

    /// Whether a server that made one of the archive's last transactions has made one of this server's. `if_none` is
    /// the answer where either has no GTIDs.
    fn shares_gtids(&mut self, held: &Held<'_>, if_none: bool) -> Result<bool> {
        let (executed, lasts) = self.applied()?;
        if executed.is_empty() || held.gtids.is_empty() {
            return Ok(if_none);
        }
        let was_followed = held.record.epochs.iter().any(|epoch| epoch.server_id == Some(self.server.id));
        let shares_server = lasts.iter().any(|last| held.gtids.lasts().any(|own| own.origin == last.origin));
        Ok(held.gtids.shares_origin(&executed) && (lasts.is_empty() || shares_server || was_followed))
    }

    /// `None` unless the server's files are the ones that the archive knows.
    fn resume(&mut self, held: &Held<'_>, files: &[Position], reaches_back: bool) -> Result<Option<Start>> {
        let slot_of = |file: &Position| held.epoch.slot(&file.file);
        let (latest, oldest) = (held.source.latest(), &files[0].file);
        let end = files.last().and_then(|last| Some(Stamp::new(slot_of(last)?, last.offset)));
        if end.is_none_or(|end| end < latest) {
            return Ok(None);
        }
        let needed = held.log.map_or_else(|| held.source.earliest_base(), |log| Ok(log.end_stamp()))?;
        let Some(file) = files.iter().find(|file| slot_of(file) == Some(needed.slot())) else {
            let follows =
                held.log.map(LogFile::executed).unwrap_or_default().is_subset(&self.header(oldest)?.1.previous_gtids);
            return Ok(follows.then(|| Start::at_head(oldest, None)));
        };
        let (bytes, header) = self.header(&file.file)?;
        let Some(log) = held.log else {
            return Ok((file.offset >= needed.offset())
                .then(|| Start::at_head(if reaches_back { oldest } else { &file.file }, None)));
        };
        if header.fingerprint != log.head_fingerprint || file.offset < log.end {
            return Ok(None);
        }
        let tail_start = log.end.saturating_sub(TAIL_BYTES).max(log.head_end);
        let before = match held.source.commit_end_by(Stamp::new(log.slot, tail_start)) {
            Err(fault) if fault.is_damage() => None,
            before => before?.filter(|end| end.slot() == log.slot),
        };
        let Ok(from) = u32::try_from(before.map_or(log.head_end, Stamp::offset)) else {
            return Ok(Some(Start::at_head(&file.file, None)));
        };
        if !log.is_relayed {
            let tail = unless_refused(LogStream::excerpt(self.options, &file.file, from, log.end))?.unwrap_or_default();
            let tail = tail.get((tail_start - u64::from(from)) as usize..(log.end - u64::from(from)) as usize);
            if tail.is_none_or(|tail| xxhash_rust::xxh3::xxh3_64(tail) != log.tail_fingerprint) {
                return Ok(None);
            }
        }
        // What comes before is in the raw log, should a snapshot or an XA transaction need it.
        Ok(Some(match log.is_kept_verbatim() {
            true => Start {
                position: Position { file: file.file.clone(), offset: from.into() },
                header: bytes,
                epoch: None,
            },
            false => Start::at_head(&file.file, None),
        }))
    }

    /// Starts in the last file before which the server has only what the archive holds.
    fn fail_over(&mut self, held: &Held<'_>) -> Result<Start> {
        let (lacking, executed) = self.await_held(held)?;
        let (mut file, mut purged) = (String::new(), GtidSet::default());
        for candidate in self.server.log_files(self.session)?.into_iter().rev() {
            purged = self.header(&candidate.file)?.1.previous_gtids.difference(&held.gtids);
            file = candidate.file;
            if purged.is_empty() {
                break;
            }
        }
        purged.union_with(&self.server.purged(self.session)?.difference(&held.gtids));
        let end = held.log.map(LogFile::end_stamp).filter(|end| *end == held.source.latest());
        let arrival = match end {
            _ if !lacking.is_empty() => {
                Arrival::Broken(format!("the server that took over lacks the transactions {lacking}"))
            }
            _ if !purged.is_empty() => Arrival::Broken(format!("the server that took over has no log of {purged}")),
            Some(end) => Arrival::Joined(end),
            None => Arrival::Broken("another server took over before the log had reached the last snapshot".into()),
        };
        held.new_epoch(&file, arrival, held.gtids.intersection(&executed))
    }

    /// A replica that has just been made primary may still be applying. Gives what it lacks in the end, and what it has.
    fn await_held(&mut self, held: &Held<'_>) -> Result<(GtidSet, GtidSet)> {
        let (mut last_lacking, mut progressed) = (GtidSet::default(), Instant::now());
        loop {
            let (mut executed, lasts) = self.applied()?;
            // MariaDB's new primary gives the numbers of what it has missed to transactions of its own.
            for own in held.gtids.lasts() {
                let reached = lasts.iter().filter(|last| last.origin == own.origin).max_by_key(|last| last.number);
                let missed = reached.map(|last| GtidSet::up_to([own]).difference(&GtidSet::up_to([*last])));
                executed = executed.difference(&missed.unwrap_or_default());
            }
            let mut lacking = held.gtids.difference(&executed);
            let is_unmatched =
                |own: &Gtid| !lasts.iter().any(|last| last.origin == own.origin && last.number >= own.number);
            held.gtids.lasts().filter(|own| !lasts.is_empty() && is_unmatched(own)).for_each(|own| lacking.insert(own));
            if lacking != last_lacking {
                (last_lacking, progressed) = (lacking, Instant::now());
            }
            if last_lacking.is_empty() || progressed.elapsed() > PATIENCE {
                return Ok((last_lacking, executed));
            }
            self.stop.sleep(PATIENCE / 50)?;
        }
    }

    /// All that the server has, and on MariaDB the last GTID of each server in that.
    fn applied(&mut self) -> Result<(GtidSet, Vec<Gtid>)> {
        let (mut executed, mut lasts) =
            (self.server.executed(self.session)?, self.server.lasts_by_server(self.session)?);
        if self.server.flavor == Flavor::MariaDb {
            let unlogged = self.server.purged(self.session)?;
            lasts.extend(unlogged.lasts());
            executed.union_with(&unlogged);
        }
        Ok((executed, lasts))
    }

    fn header(&self, file: &str) -> Result<(Vec<u8>, FileHeader)> {
        read_header(self.options, file)
    }
}

impl Held<'_> {
    /// Why the server's log does not lead from the archive's state to the server's own.
    fn lapse(&self, unlogged: &GtidSet) -> Option<String> {
        let mut marked = self.record.marks.iter().filter_map(|mark| mark.gtids.as_ref()).peekable();
        // Most servers begin from another's backup, which only a list of their GTIDs tells from a later loss.
        let has_listed = self.source.was_followed() || marked.peek().is_some();
        let missing = marked.fold(unlogged.difference(&self.gtids), |missing, known| missing.difference(known));
        let is_news = has_listed && !missing.is_empty();
        self.epoch.lapse.clone().or(is_news.then(|| format!("the server executed {missing} without logging it")))
    }

    fn broken(&self, file: &str, why: &str) -> Result<Start> {
        self.new_epoch(file, Arrival::Broken(why.into()), GtidSet::default())
    }

    fn new_epoch(&self, file: &str, arrival: Arrival, inherited: GtidSet) -> Result<Start> {
        let last = self.source.latest().slot().max(self.epoch.first);
        let epoch = Epoch::after(last, file)
            .ok_or_else(|| Error::Input(format!("the archive has no room for a log named {file}")))?;
        Ok(Start::at_head(file, Some(Epoch { arrival: Some(arrival), inherited, ..epoch })))
    }
}

/// `None` where the server's log has no such bytes.
pub(super) fn unless_refused<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(Error::Input(_)) => Ok(None),
        Err(error) if error.server_code() == Some(BAD_POSITION) => Ok(None),
        outcome => outcome.map(Some),
    }
}
