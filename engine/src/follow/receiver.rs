//! The thread that copies the server's stream into the spool.

use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rowback_formats::binlog::Streamed;

use super::spool::Spool;
use crate::background::Background;
use crate::error::Doing;
use crate::server::{Hangup, LogStream};
use crate::stop::Stop;
use crate::{Error, Result};

const WRITE_BYTES: usize = 512 << 10;
/// Waking for each commit would cost more than all else that a follower does with it.
const NAP: Duration = Duration::from_millis(10);
const FULL_NAP: Duration = Duration::from_millis(100);

/// Dropping it hangs up, and waits for the thread.
pub(super) struct Receiver {
    /// Dropped first, as the thread may be blocked on the socket.
    _hangup: Hangup,
    thread: Background<Error>,
    is_hurried: Arc<AtomicBool>,
}

impl Receiver {
    /// `dump` stands where the spool ends, and must turn out to be of the server with this id.
    pub(super) fn start(dump: LogStream, server_id: u32, spool: Arc<Spool>) -> Result<Self> {
        let (hangup, is_hurried) = (dump.hangup()?, Arc::new(AtomicBool::new(true)));
        let hurry = is_hurried.clone();
        let copy = move |stop| Copier { dump, server_id, spool, stop, is_hurried: hurry }.copy_until_fault();
        let thread = Background::spawn("rowback-receiver", copy).doing(|| "starting the receiver")?;
        Ok(Self { _hangup: hangup, thread, is_hurried })
    }

    /// While the server is far ahead, it takes each event as soon as it can.
    pub(super) fn hurry(&self, is_hurried: bool) {
        self.is_hurried.store(is_hurried, Ordering::Relaxed);
    }

    /// Fails, once, with what has ended it.
    pub(super) fn check(&mut self) -> Result<()> {
        self.thread.take_outcome().map_or(Ok(()), Err)
    }
}

struct Copier {
    dump: LogStream,
    server_id: u32,
    spool: Arc<Spool>,
    stop: Stop,
    is_hurried: Arc<AtomicBool>,
}

impl Copier {
    fn copy_until_fault(mut self) -> Error {
        loop {
            if let Err(fault) = self.copy_file() {
                return fault;
            }
        }
    }

    /// Returns when the stream has gone on to another file.
    fn copy_file(&mut self) -> Result<()> {
        let ((name, file, mut extent), mut bytes) = (self.spool.last(), Vec::new());
        loop {
            let start = extent.written + bytes.len() as u64;
            let streamed = self.dump.receive(&mut bytes, extent.written);
            if let Ok(Streamed::Next { may_end_transaction }) = streamed {
                extent.last_event = start;
                extent.readable =
                    if may_end_transaction { extent.written + bytes.len() as u64 } else { extent.readable };
                if bytes.len() < WRITE_BYTES && !self.dump.is_drained() {
                    continue;
                }
            }
            if !bytes.is_empty() {
                file.write_all_at(&bytes, extent.written).doing(|| "spooling the log")?;
                extent.written += bytes.len() as u64;
                self.spool.extend(extent);
                bytes.clear();
                bytes.shrink_to(2 * WRITE_BYTES);
            }
            match streamed? {
                Streamed::File { server_id, .. } if server_id != self.server_id => {
                    return Err(Error::Input("the address has come to mean another server".into()));
                }
                Streamed::File { name: next, .. } if next != name => return self.spool.begin_file(&next),
                _ => self.rest()?,
            }
        }
    }

    fn rest(&self) -> Result<()> {
        while self.spool.is_full() {
            self.stop.sleep(FULL_NAP)?;
        }
        let may_nap = self.dump.is_drained() && !self.is_hurried.load(Ordering::Relaxed);
        if may_nap { self.stop.sleep(NAP) } else { Ok(()) }
    }
}
