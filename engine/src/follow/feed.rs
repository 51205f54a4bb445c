//! One server's log on its way to the archive, over one connection after another.

use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mysql_async::Opts;
use rowback_formats::binlog::MAGIC;
use rowback_formats::{GtidSet, Position};

use super::locate::{Start, unless_refused};
use super::receiver::Receiver;
use super::spool::Spool;
use super::watch::{Probe, Watch};
use crate::catalog::Sighting;
use crate::error::Doing;
use crate::server::{LogStream, Server, Session};
use crate::{Error, Result};

/// How long a piece waits for the last bytes before a position that the server has just reported.
const PROBE_WAIT: Duration = Duration::from_millis(40);
/// Further ahead than this, the server has a backlog for us.
const NEAR_BYTES: u64 = 4 << 20;
/// A stream that brings nothing for so long while the server is ahead is stuck, as it is after a reset.
const STALL: Duration = Duration::from_secs(30);
const MAX_PROBES: usize = 256;

pub(super) struct Feed {
    pub server: Server,
    pub start: Start,
    pub spool: Arc<Spool>,
    /// Those that the stored log has not reached, oldest first.
    pub probes: Vec<Probe>,
    /// What the server had executed and never logged when the feed began. Any more ends it.
    pub unlogged: GtidSet,
    pub sighting: Sighting,
    /// What the server had purged when last asked.
    purged: GtidSet,
    link: Option<Link>,
}

struct Link {
    receiver: Receiver,
    watch: Watch,
    /// Where the spool ended when it last grew, and when that was.
    progress: (Position, Instant),
}

impl Feed {
    pub(super) fn new(server: Server, start: Start, unlogged: GtidSet, folder: &Path) -> Result<Self> {
        let spool = Arc::new(Spool::new(folder.into(), &start.position, &start.header)?);
        let (probes, purged, sighting) = Default::default();
        Ok(Self { server, start, spool, probes, unlogged, sighting, purged, link: None })
    }

    pub(super) fn is_linked(&self) -> bool {
        self.link.is_some()
    }

    pub(super) fn hang_up(&mut self) {
        self.link = None;
    }

    /// Whether the server's log still has the spool's header and last event, so that it can go on even in the middle
    /// of a transaction.
    pub(super) fn can_go_on(&self, server: &Server, options: &Opts) -> Result<bool> {
        let (name, file, extent) = self.spool.last();
        let (Ok(from @ 1..), Ok(_)) = (u32::try_from(extent.last_event), u32::try_from(extent.written)) else {
            return Ok(false);
        };
        let has = |bytes: Option<Vec<u8>>, offset: u64| {
            let mut own = vec![0; bytes.as_ref().map_or(0, Vec::len)];
            file.read_exact_at(&mut own, offset).is_ok() && bytes == Some(own)
        };
        Ok(server.is(&self.server)
            && has(unless_refused(LogStream::header(options, &name))?, 0)
            && has(unless_refused(LogStream::excerpt(options, &name, from, extent.written))?, from.into()))
    }

    /// Asks for the log from where the spool ends.
    pub(super) fn link(&mut self, session: Session, options: &Opts, replica_id: u32) -> Result<()> {
        let (name, _, extent) = self.spool.last();
        let offset = u32::try_from(extent.written.max(MAGIC.len() as u64)).doing(|| format!("asking for {name}"))?;
        let receiver = Receiver::start(
            LogStream::open(options, Some(replica_id), &name, offset)?,
            self.server.id,
            self.spool.clone(),
        )?;
        self.link =
            Some(Link { receiver, watch: Watch::new(session), progress: (self.spool.readable(), Instant::now()) });
        Ok(())
    }

    /// Asks the server how far it is. Any fault ends the connection. False if it has executed more without logging it,
    /// after which nothing that was received can be trusted.
    pub(super) fn probe(&mut self, options: &Opts) -> Result<bool> {
        let Some(mut link) = self.link.take() else { return Ok(true) };
        link.receiver.check()?;
        let (name, _, extent) = self.spool.last();
        let received = Position { file: name, offset: extent.written };
        let probe = link.watch.probe(&self.server)?;
        if probe.purged != self.purged {
            if self.server.unlogged(&probe.purged, options)? != self.unlogged {
                return Ok(false);
            }
            self.purged = probe.purged.clone();
        }
        if !probe.position.reaches(&received) {
            self.probes.clear();
            return Err(Error::Input(format!("the server's log has gone back to {}", probe.position)));
        }
        if received != link.progress.0 || received == probe.position || self.spool.is_full() {
            link.progress = (received.clone(), Instant::now());
        } else if link.progress.1.elapsed() > STALL {
            return Err(Error::Input(format!(
                "the server is at {}, and sends nothing after {received}",
                probe.position
            )));
        }
        link.receiver
            .hurry(probe.position.file != received.file || probe.position.offset > received.offset + NEAR_BYTES);
        self.spool.reaches_within(&probe.position, PROBE_WAIT);
        self.sighting.log_expiry_seconds = link.watch.log_expiry_seconds;
        self.note(probe);
        self.link = Some(link);
        Ok(true)
    }

    fn note(&mut self, probe: Probe) {
        self.sighting.server_position = Some(probe.position.clone());
        if self.probes.len() >= MAX_PROBES {
            self.probes = std::mem::take(&mut self.probes).into_iter().step_by(2).collect();
        }
        self.probes.push(probe);
        let received = self.spool.readable();
        if let Some(last) = self.probes.iter().rfind(|probe| received.reaches(&probe.position)) {
            self.sighting.retrieved_gtids = last.gtids.clone();
        }
    }
}
