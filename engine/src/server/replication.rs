//! Asking for a log's events as a replica does, and getting them as the file has them.

use std::io;

use mysql_async::Opts;
use mysql_common::constants::Command;
use rowback_formats::binlog::{MAGIC, Streamed};

use super::session::address;
use super::wire::{Hangup, Wire, log_in};
use crate::error::Doing;
use crate::stop::Stop;
use crate::{Error, Result};

const BINLOG_DUMP: u8 = Command::COM_BINLOG_DUMP as u8;
const REGISTER_REPLICA: u8 = Command::COM_REGISTER_SLAVE as u8;

const NON_BLOCKING: u16 = 1;
const MARIADB_ANNOTATIONS: u16 = 2;

/// Events come with their checksums, MariaDB's are not replaced by dummies, and an idle server is heard each second.
const SETTINGS: &str = "SET @master_binlog_checksum = @@global.binlog_checksum, @source_binlog_checksum = \
    @@global.binlog_checksum, @mariadb_slave_capability = 4, @master_heartbeat_period = 1000000000, \
    @source_heartbeat_period = 1000000000, SESSION net_write_timeout = 3600";

/// A stream of events, from a position on.
pub(crate) struct LogStream {
    wire: Wire,
    address: String,
}

impl LogStream {
    /// With no `replica_id`, it ends where the log does now, and disturbs no replica. No file means the oldest.
    pub(crate) fn open(options: &Opts, replica_id: Option<u32>, file: &str, offset: u32) -> Result<Self> {
        let address = address(options);
        let ask = || {
            let (mut wire, is_mariadb) = log_in(options, &Stop::default())?;
            wire.query(SETTINGS)?;
            if let Some(id) = replica_id {
                // No host, user, password or port: it takes no connections.
                wire.command(&[&[REGISTER_REPLICA][..], &id.to_le_bytes(), &[0; 13]].concat())?;
                wire.reply()?;
            }
            let flags =
                if is_mariadb { MARIADB_ANNOTATIONS } else { 0 } | if replica_id.is_none() { NON_BLOCKING } else { 0 };
            let id = replica_id.unwrap_or(0).to_le_bytes();
            wire.command(
                &[&[BINLOG_DUMP][..], &offset.to_le_bytes(), &flags.to_le_bytes(), &id, file.as_bytes()].concat(),
            )?;
            Ok::<_, mysql_async::Error>(wire)
        };
        Ok(Self { wire: ask().doing(|| format!("asking {address} for its log"))?, address })
    }

    /// A file's bytes up to its first transaction.
    pub(crate) fn header(options: &Opts, file: &str) -> Result<Vec<u8>> {
        let (mut dump, mut header) = (Self::open(options, None, file, MAGIC.len() as u32)?, MAGIC.to_vec());
        while !dump.append_next(&mut header, 0, file)? {}
        Ok(header)
    }

    /// A file's bytes from one event's start to another's end, or a little further.
    pub(crate) fn excerpt(options: &Opts, file: &str, from: u32, until: u64) -> Result<Vec<u8>> {
        let (mut dump, mut bytes) = (Self::open(options, None, file, from)?, Vec::new());
        while u64::from(from) + (bytes.len() as u64) < until {
            dump.append_next(&mut bytes, from.into(), file)?;
        }
        Ok(bytes)
    }

    /// Appends the next event to `bytes`, which begin at an offset in their file, if it belongs there.
    pub(crate) fn receive(&mut self, bytes: &mut Vec<u8>, bytes_offset: u64) -> Result<Streamed> {
        let start = bytes.len();
        let received = self.wire.event(bytes).doing(|| format!("reading the log of {}", self.address));
        let streamed = received.and_then(|()| {
            let streamed = Streamed::of(&bytes[start..], bytes_offset + start as u64);
            streamed.map_err(io::Error::other).doing(|| format!("reading the log of {}", self.address))
        });
        if !matches!(streamed, Ok(Streamed::Next { .. })) {
            bytes.truncate(start);
        }
        streamed
    }

    /// Whether [`Self::receive`] would wait for the server.
    pub(crate) fn is_drained(&self) -> bool {
        self.wire.is_drained()
    }

    pub(crate) fn hangup(&self) -> Result<Hangup> {
        self.wire.hangup().doing(|| format!("connecting to {}", self.address))
    }

    /// Says whether it may have ended a header or a transaction.
    fn append_next(&mut self, bytes: &mut Vec<u8>, bytes_offset: u64, file: &str) -> Result<bool> {
        match self.receive(bytes, bytes_offset)? {
            Streamed::File { name, .. } if name != file && !file.is_empty() => {
                Err(Error::Input(format!("{file} on {} ends too soon", self.address)))
            }
            streamed => Ok(streamed == Streamed::Next { may_end_transaction: true }),
        }
    }
}
