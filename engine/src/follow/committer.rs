//! The follower's side of the archive: holding its role, and committing pieces of log among other writers.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rowback_formats::{GtidSet, Position};
use uuid::Uuid;

use super::locate::Start;
use super::watch::Probe;
use crate::catalog::{Claim, Entry, Epoch, Keeping, Record, Sighting};
use crate::ingest::{Capture, ChosenSource, Delivery, LogInput, Stream};
use crate::server::Server;
use crate::store::{Staging, Stowing};
use crate::{Archive, IngestReport, Result, TableFilter};

/// A mirror never forgets which rows a foreign key once led to, so it is built anew after so many changes.
const MAX_STREAM_CHANGES: u64 = 200_000_000;

pub(super) struct Committer {
    archive: Archive,
    source: Option<String>,
    tables: TableFilter,
    id: Uuid,
    has_role: bool,
    stream: Option<Stream>,
    stream_changes: u64,
    /// The claim that it is waiting out, and since when.
    waiting: Option<(Claim, Instant)>,
}

/// What one entry is to say.
pub(super) struct NextEntry<'a> {
    pub server: &'a Server,
    pub start: &'a Start,
    pub inputs: &'a [Arc<LogInput>],
    /// In order. Those that the inputs reach vouch for their times.
    pub probes: &'a [Probe],
    /// What the server has executed and never logged.
    pub unlogged: &'a GtidSet,
    pub sighting: Sighting,
    pub raw_retain: Option<Duration>,
    /// Whether all of the raw log must stay for now.
    pub needs_past: bool,
}

pub(super) struct Written {
    pub position: Option<Position>,
    pub reached_probes: usize,
    pub known_until_micros: Option<i64>,
    pub transactions: u64,
    pub changes: u64,
}

impl Committer {
    pub(super) fn new(archive: Archive, source: Option<String>, tables: TableFilter) -> Self {
        Self {
            archive,
            source,
            tables,
            id: Uuid::new_v4(),
            has_role: false,
            stream: None,
            stream_changes: 0,
            waiting: None,
        }
    }

    /// Stops any other follower, with an entry that is small enough to get past it.
    pub(super) fn take_role(&mut self) -> Result<()> {
        if self.has_role {
            return Ok(());
        }
        self.has_role = self.archive.revise(&self.archive.staging(Stowing::TAIL), || {
            let ChosenSource { record: source, is_stored } = self.choose_source()?;
            let mut head = self.archive.index().head(source.id)?;
            let sighting =
                head.follower.take().map(|earlier| Sighting { is_last: false, ..earlier.sighting }).unwrap_or_default();
            head.sign(self.id, sighting);
            let entry = is_stored.then(|| Entry::empty().revising(source.id, &mut head));
            Ok((source.id, entry, is_stored))
        })?;
        Ok(())
    }

    /// Records that a server keeps changes out of its log, if it is the one that the source ends with.
    pub(super) fn note_lapse(&mut self, server: &Server, why: &str) -> Result<()> {
        self.archive.revise(&self.archive.staging(Stowing::TAIL), || {
            let mut source = self.choose_source()?.record;
            let (id, mut head) = (source.id, self.archive.index().head(source.id)?);
            let is_its = |epoch: &&mut Epoch| (epoch.server_id, &epoch.server_uuid) == (Some(server.id), &server.uuid);
            let epoch = source.epochs.last_mut().filter(is_its).filter(|epoch| epoch.lapse.is_none());
            let is_news = epoch.map(|epoch| epoch.lapse = Some(why.into())).is_some();
            let entry = Entry::replacing(id, Vec::new(), vec![Record::Source(source)]).revising(id, &mut head);
            Ok((id, is_news.then_some(entry), ()))
        })
    }

    /// `None` if another writer came first or has asked to. The same can then be offered again.
    pub(super) fn write(&mut self, next: NextEntry<'_>) -> Result<Option<Written>> {
        let Some(mut stream) = self.take_stream(next.sighting.is_last)? else { return Ok(None) };
        stream.meet(next.server, &next.start.position.file, next.start.epoch.as_ref())?;
        stream.take(next.inputs)?;
        let position = stream.position();
        let is_reached = |probe: &Probe| position.as_ref().is_some_and(|end| end.reaches(&probe.position));
        let reached = &next.probes[..next.probes.partition_point(is_reached)];
        reached.iter().filter_map(|probe| probe.time_micros).for_each(|micros| stream.vouch_until(micros));
        stream.note_unlogged(next.unlogged);
        stream.release_raw(next.raw_retain, next.needs_past)?;
        if !stream.publish(self.id, next.sighting, self.waiting.take().map(|(claim, _)| claim))? {
            return Ok(None);
        }
        let ((transactions, changes), known_until_micros) = (stream.take_counts(), stream.known_until_micros());
        (self.has_role, self.stream_changes) = (true, self.stream_changes + changes);
        self.stream =
            Some(stream).filter(|stream| !stream.has_stale_filter() && self.stream_changes < MAX_STREAM_CHANGES);
        Ok(Some(Written { position, reached_probes: reached.len(), known_until_micros, transactions, changes }))
    }

    /// As of its last entry, unless something has come between since.
    pub(super) fn stream(&mut self) -> Option<&mut Stream> {
        self.stream.as_mut()
    }

    /// The raw log would show what a source excludes.
    pub(super) fn keeps_raw(&self) -> bool {
        self.stream.as_ref().is_some_and(|stream| !stream.has_exclusions())
    }

    /// Commits snapshots whose windows the stored log has passed. `logs` spare it fetching that part again.
    pub(super) fn deliver(
        &mut self,
        captures: Vec<Capture>,
        logs: Vec<Arc<LogInput>>,
        staging: &Staging,
    ) -> Result<IngestReport> {
        self.stream = None;
        self.archive.deliver(Delivery { captures, logs, ..self.delivery()? }, staging, &())
    }

    fn take_stream(&mut self, ignores_claims: bool) -> Result<Option<Stream>> {
        if let Some(stream) = self.stream.take() {
            return Ok(Some(stream));
        }
        self.take_role()?;
        self.archive.catch_up()?;
        let claim = self.archive.index().claim(self.choose_source()?.record.id)?;
        self.waiting =
            claim.map(|claim| self.waiting.filter(|(known, _)| *known == claim).unwrap_or((claim, Instant::now())));
        if !ignores_claims
            && self.waiting.is_some_and(|(claim, since)| since.elapsed() < Duration::from_millis(claim.millis))
        {
            return Ok(None);
        }
        let stream = Stream::begin(&self.archive, self.delivery()?)?;
        self.stream_changes = 0;
        // Where two followers begin one source, the one that loses takes over as any newer one does.
        match stream.check_follower(self.id) {
            Err(error) if self.has_role => Err(error),
            Err(_) if stream.is_stored() => Ok(None),
            _ => Ok(Some(stream)),
        }
    }

    fn choose_source(&self) -> Result<ChosenSource> {
        self.archive.choose_source(self.source.as_deref())
    }

    fn delivery(&self) -> Result<Delivery> {
        let tables = Arc::new(self.archive.filter_for(self.source.as_deref(), &self.tables)?);
        Ok(Delivery {
            source: self.source.clone(),
            tables,
            keeping: Keeping::ForAWhile,
            follower: Some(self.id),
            ..Delivery::default()
        })
    }
}
