//! The kept log as the stream of events that a server sends to a replica.

use std::sync::Arc;

use rowback_formats::binlog::{Group, MAGIC, Sender, VerbatimReader};
use rowback_formats::{Flavor, Gtid, GtidOrigin, GtidSet, Position};

use super::Source;
use super::kept::Named;
use crate::catalog::LogFile;
use crate::files::KeptLog;
use crate::stamp::Slot;
use crate::{Error, Result, Stamp};

/// How much of the log is read at a time, whether it is sent or passed over.
const BATCH_BYTES: u64 = 512 << 10;
const FIRST_OFFSET: u64 = MAGIC.len() as u64;
const FIRST_WITH_WIDE_HEARTBEATS: u32 = 80028;

/// What a consumer asks for, and what it has said of itself.
#[derive(Clone, Debug)]
pub struct DumpRequest {
    /// With no file's name, the first transaction that is not `held`, or else the oldest file that is kept.
    pub start: Position,
    /// What it has, if it asks by GTIDs.
    pub held: Option<GtidSet>,
    /// Whether it expects a checksum before a file has said so. `None` if it knows nothing of checksums.
    pub expects_checksum: Option<bool>,
    pub wants_annotations: bool,
    pub takes_heartbeats: bool,
    pub takes_wide_heartbeats: bool,
}

/// One consumer's place in the log. What cannot be sent is an [`Error::Unknown`].
pub struct LogSender {
    source: Source,
    request: DumpRequest,
    slot: Slot,
    /// `None` for a consumer that starts at the file after `slot`, before that is stored.
    reader: Option<VerbatimReader<KeptLog>>,
    /// Where the consumer stands, by what it has been sent and what has been passed over.
    place: Position,
    /// Whether it has yet to hear that something was passed over.
    is_owed_heartbeat: bool,
    /// Up to this offset, the transactions of the present file need not be read.
    held_end: u64,
    sender: Sender,
    events: Vec<Vec<u8>>,
}

impl Source {
    /// Begins to send the kept log. A start that a follower may be about to store is an [`Error::NotYet`].
    pub fn dump(&self, request: DumpRequest) -> Result<LogSender> {
        if !self.keeps_log() {
            return Err(self.no_raw_log(None));
        } else if request.held.is_some() && self.log_flavor() == Flavor::MySql && !self.logs_gtids() {
            return Err(self.unsendable("the source logs no GTIDs; ask by position".into()).into());
        }
        let mut dump = LogSender {
            source: self.clone(),
            slot: 0,
            reader: None,
            place: request.start.clone(),
            is_owed_heartbeat: false,
            held_end: 0,
            sender: Sender {
                server_id: self.server_id().unwrap_or(0),
                has_checksums: request.expects_checksum == Some(true),
            },
            events: Vec::new(),
            request,
        };
        dump.start().map_err(|error| self.as_refusal(error))?;
        Ok(dump)
    }

    /// A consumer that comes back would only meet the same damage again.
    fn as_refusal(&self, error: Error) -> Error {
        if error.is_damage() { self.unsendable(error.to_string()).into() } else { error }
    }

    fn require_kept(&self, log: &LogFile) -> Result<()> {
        if log.is_kept_verbatim() { Ok(()) } else { Err(self.unsendable(self.describe_unkept(log)).into()) }
    }
}

impl LogSender {
    /// Reads a little further, and says whether there may be more. The events before a failure are still to be sent.
    pub fn read(&mut self) -> Result<bool> {
        let has_more = self.step().map_err(|error| self.source.as_refusal(error));
        if self.is_owed_heartbeat {
            self.beat();
        }
        has_more
    }

    /// Adds a heartbeat to the events.
    pub fn beat(&mut self) {
        // A replica cannot read one before it has had a format description.
        let Some(reader) = &self.reader else { return };
        let is_wide =
            self.request.takes_wide_heartbeats && reader.header().server_version >= FIRST_WITH_WIDE_HEARTBEATS;
        let heartbeat = if is_wide { Sender::wide_heartbeat } else { Sender::heartbeat };
        self.events.extend(self.request.takes_heartbeats.then(|| heartbeat(self.sender, &self.place)));
        self.is_owed_heartbeat = false;
    }

    /// Those that are to be sent now.
    pub fn take_events(&mut self) -> Vec<Vec<u8>> {
        std::mem::take(&mut self.events)
    }

    /// Goes by a later look at the same source, and says whether that may have more to read. It never blocks.
    pub fn move_to(&mut self, source: Source) -> bool {
        let is_news = !Arc::ptr_eq(&self.source.state, &source.state);
        self.source = source;
        is_news
    }

    fn start(&mut self) -> Result<()> {
        let (source, Position { file, offset }) = (self.source.clone(), self.request.start.clone());
        if let Some(held) = self.request.held.as_ref().filter(|_| file.is_empty()) {
            let log = source.file_lacked_by(held)?;
            let held_end = source.end_of_held(log, held)?;
            self.open(log, None, FIRST_OFFSET)?;
            self.held_end = held_end;
            return Ok(());
        }
        match source.file_named(&self.request.start)? {
            // mysqlbinlog stops unless it hears the name that it gave.
            Named::Stored(log) => self.open(log, Some(file).filter(|file| !file.is_empty()), offset),
            Named::After(last) => {
                self.slot = last.slot;
                self.events.push(self.sender.rotate(&self.place));
                Ok(())
            }
        }
    }

    fn open(&mut self, log: &LogFile, name: Option<String>, offset: u64) -> Result<()> {
        let source = &self.source;
        let place = Position { file: name.or_else(|| source.record().file_name(log.slot)).unwrap_or_default(), offset };
        source.require_kept(log)?;
        if offset > log.end {
            let unknown = source.unsendable(format!("{place} lies beyond the end of that file, at {}", log.end));
            return Err(source.not_yet(unknown, !log.closed));
        }
        let fault = |error| source.kept_log_fault(log.slot, error);
        let mut reader = VerbatimReader::open(source.kept_log(log)).map_err(fault)?;
        if reader.header().has_checksums && self.request.expects_checksum.is_none() {
            let cause = "the log has checksums, and the consumer has not set @source_binlog_checksum";
            return Err(source.unsendable(cause.into()).into());
        }
        let is_at_head = offset == FIRST_OFFSET;
        if !is_at_head {
            // A row can hold anything, so only the way from a known start shows where events begin.
            let known = source.commit_end_in(log, Stamp::new(log.slot, offset))?;
            reader.seek(known.max(reader.offset())).map_err(fault)?;
            while reader.offset() < offset && reader.next_event().map_err(fault)?.is_some() {}
            if reader.offset() != offset {
                return Err(source.unsendable(format!("no event starts at {place}")).into());
            }
        }
        let has_been_here = self.request.held.as_ref().is_some_and(|held| held.intersects(&log.gtids));
        self.events.push(self.sender.rotate(&place));
        self.events.push(reader.format_event(is_at_head, is_at_head && !has_been_here));
        self.sender.has_checksums = reader.header().has_checksums;
        self.place = Position { offset: reader.offset(), ..place };
        (self.slot, self.reader, self.held_end) = (log.slot, Some(reader), 0);
        Ok(())
    }

    fn step(&mut self) -> Result<bool> {
        let (source, slot) = (self.source.clone(), self.slot);
        let mut logs = source.logs().files().skip_while(|log| log.slot < slot);
        let Some(log) = logs.next() else { return Ok(false) };
        match (self.reader.as_ref().map(VerbatimReader::offset).filter(|offset| *offset < log.end), logs.next()) {
            (Some(offset), _) => {
                source.require_kept(log)?;
                while self.pass_event(log.head_end)? < log.end.min(offset + BATCH_BYTES) {}
            }
            (None, Some(next)) => self.go_on(log, next)?,
            (None, None) => return Ok(false),
        }
        Ok(true)
    }

    /// Sends one event or passes over it, and gives the offset of the next.
    fn pass_event(&mut self, head_end: u64) -> Result<u64> {
        let Self { source, slot, request, reader: Some(reader), .. } = self else { return Ok(u64::MAX) };
        let fault = |error| source.kept_log_fault(*slot, error);
        if (head_end..self.held_end).contains(&reader.offset()) {
            reader.seek(self.held_end).map_err(fault)?;
            (self.place.offset, self.is_owed_heartbeat) = (self.held_end, true);
            return Ok(self.held_end);
        }
        let refusal = |cause| Error::from(source.unsendable(cause));
        let event = reader.next_event().map_err(fault)?;
        let event = event.ok_or_else(|| refusal(format!("the bytes at {} have just expired", self.place)))?;
        let is_held = match (&request.held, event.group) {
            (Some(held), Group::Of(gtid)) => match rival_of(gtid, held) {
                Some(rival) => return Err(refusal(format!("the consumer has {rival}, where the source has {gtid}"))),
                None => held.contains(&gtid),
            },
            (Some(_), Group::Anonymous) => {
                return Err(refusal(format!("the transaction at {} has no GTID; ask by position", self.place)));
            }
            _ => false,
        };
        let is_wanted = !is_held && (request.wants_annotations || !event.is_annotation());
        let (bytes, next_file, end) = (is_wanted.then(|| event.to_bytes()), event.next_file(), reader.offset());
        if bytes.is_some() && self.is_owed_heartbeat {
            self.beat();
        }
        self.events.extend(bytes);
        self.is_owed_heartbeat |= is_held;
        match next_file {
            Some(file) => self.place = Position { file, offset: FIRST_OFFSET },
            None => self.place.offset = end,
        }
        Ok(end)
    }

    /// From the end of `log` to the start of `next`.
    fn go_on(&mut self, log: &LogFile, next: &LogFile) -> Result<()> {
        let (source, record) = (&self.source, self.source.record());
        if !log.leads_to(next) {
            return Err(source.unsendable(record.describe_gap(log, Some(next.slot))).into());
        }
        if let Some(epoch) = record.epoch_of(next.slot).filter(|epoch| epoch.first > log.slot) {
            let Some(held) = &mut self.request.held else {
                let cause = format!("another server took over after {}", record.place(log.end_stamp()));
                let remedy = "asking by GTID set, as positions do not carry over";
                return Err(source.unsendable(cause).with_remedy(remedy).into());
            };
            // The new server's log repeats some of what has been sent.
            held.union_with(&epoch.inherited);
        }
        self.open(next, None, FIRST_OFFSET)
    }
}

/// MariaDB's sets go by number alone. A consumer's last GTID can have this one's number, and be another server's.
fn rival_of(gtid: Gtid, held: &GtidSet) -> Option<Gtid> {
    let GtidOrigin::MariaDb { domain, .. } = gtid.origin else { return None };
    let is_in_domain = |last: &Gtid| matches!(last.origin, GtidOrigin::MariaDb { domain: its, .. } if its == domain);
    held.lasts().find(is_in_domain).filter(|last| last.number == gtid.number && last.origin != gtid.origin)
}
