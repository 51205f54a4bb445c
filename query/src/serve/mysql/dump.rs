//! The commands of a replica: sending it the kept log, and then each commit as it is stored.

use std::time::{Duration, Instant};

use bytes::Buf;
use itertools::Itertools;
use rowback_engine::{DumpRequest, LogSender};
use rowback_formats::binlog::{MAGIC, read_gtid_set};
use rowback_formats::{Flavor, GtidSet, Position};

use super::wire::{Reader, malformed};
use super::{Connection, Link};
use crate::handle::unblock;
use crate::patience::patiently;
use crate::sql::{SERVER_VERSION, Settings};
use crate::{Code, Error, Result};

const NON_BLOCKING: u16 = 1;
/// From a client of MySQL, that it takes wide heartbeats. From one of MariaDB, that it wants statements' texts.
const EXTRAS: u16 = 2;
/// The `@mariadb_slave_capability` of a client that reads all of MariaDB's events.
const READS_MARIADB_GTIDS: u64 = 4;
const EVENT_MARK: &[u8] = &[0];

/// `COM_BINLOG_DUMP` or `COM_BINLOG_DUMP_GTID`.
pub(super) struct DumpCommand {
    flags: u16,
    replica_id: u32,
    start: Position,
    held: Option<GtidSet>,
}

impl DumpCommand {
    pub(super) fn by_position(mut body: Reader) -> Result<Self> {
        let (offset, flags, replica_id) = (body.u32()?, body.u16()?, body.u32()?);
        Ok(Self { flags, replica_id, start: position(body.rest(), offset.into()), held: None })
    }

    pub(super) fn by_gtids(mut body: Reader) -> Result<Self> {
        let (flags, replica_id, name_bytes) = (body.u16()?, body.u32()?, body.u32()?);
        let start = position(body.bytes(name_bytes as usize)?, u64::from_le_bytes(body.array()?));
        let set_bytes = if body.is_empty() { 0 } else { body.u32()? };
        let held = match body.bytes(set_bytes as usize)? {
            [] => GtidSet::default(),
            set => read_gtid_set(set).ok_or_else(malformed)?,
        };
        Ok(Self { flags, replica_id, start, held: Some(held) })
    }

    fn waits(&self) -> bool {
        self.flags & NON_BLOCKING == 0 && self.replica_id != 0
    }

    /// For `SHOW PROCESSLIST`.
    fn describe(&self) -> String {
        let start =
            self.held.as_ref().map_or_else(|| format!("from {}", self.start), |held| format!("but for '{held}'"));
        format!("the log {start}, for the server id {}", self.replica_id)
    }

    /// With what the client has said in user variables.
    fn request(&self, settings: &Settings, flavor: Flavor, announces_mariadb: bool) -> Result<DumpRequest> {
        let (is_mariadb, has_extras) = (flavor == Flavor::MariaDb, self.flags & EXTRAS != 0);
        let mut request = DumpRequest {
            start: self.start.clone(),
            held: self.held.clone(),
            expects_checksum: of_source(settings, "binlog_checksum").map(|name| name.eq_ignore_ascii_case("CRC32")),
            wants_annotations: is_mariadb && has_extras,
            takes_heartbeats: !is_mariadb || heartbeat_period(settings).is_some(),
            takes_wide_heartbeats: !is_mariadb && has_extras,
        };
        let capability = settings.user_text("@mariadb_slave_capability").and_then(|number| number.parse().ok());
        match (is_mariadb, settings.user_text("@slave_connect_state")) {
            (false, None) => {}
            (false, Some(_)) => return Err(refusal("the source is MySQL, which has no GTIDs of MariaDB's")),
            (true, _) if request.held.is_some() => {
                return Err(refusal("the source is MariaDB, which has no GTIDs of MySQL's"));
            }
            (true, _) if capability < Some(READS_MARIADB_GTIDS) => {
                return Err(refusal("the source is MariaDB, whose log needs @mariadb_slave_capability = 4"));
            }
            (true, _) if settings.user_text("@slave_until_gtid").is_some() => {
                return Err(refusal("START SLAVE UNTIL master_gtid_pos is not supported"));
            }
            // Told that its source is MySQL, a replica that was set to use GTIDs silently asks for the oldest file.
            (true, None) if self.start.file.is_empty() && self.waits() && !announces_mariadb => {
                return Err(refusal("name a file, or for MariaDB's GTIDs start rowback serve with --announce-mariadb"));
            }
            (true, None) => {}
            (true, Some(gtids)) => {
                request.held = Some(gtids.parse().map_err(refusal)?);
                request.start = position(b"", MAGIC.len() as u64);
            }
        }
        Ok(request)
    }
}

impl Connection {
    /// `COM_REGISTER_SLAVE`. Nothing is done with what the replica tells.
    pub(super) fn register_replica(&mut self) -> Result<()> {
        self.session.settings().require_replication()?;
        self.write_ok(false);
        Ok(())
    }

    /// As on a server, the connection ends with it.
    pub(super) async fn dump(&mut self, command: DumpCommand) -> Result<()> {
        let settings = self.session.settings().clone();
        settings.require_replication()?;
        let (description, waits, period) = (command.describe(), command.waits(), heartbeat_period(&settings));
        let link = &mut self.link;
        let announces_mariadb = link.shared.clients.version != SERVER_VERSION;
        let work = async move {
            let begin = move |rowback: crate::Rowback| {
                patiently(|| {
                    let source = rowback.source()?;
                    Ok(source.dump(command.request(&settings, source.log_flavor(), announces_mariadb)?)?)
                })
            };
            let dump = link.shared.rowback.run(begin).await?;
            link.send_log(dump, waits, period).await
        };
        self.session.while_dumping(&description, work).await.map_err(|error| match error {
            // Clients put the message on one line, and keep only its start.
            Error::Unknown(message) => {
                refusal(message.lines().map(|line| line.split_whitespace().join(" ")).join("; "))
            }
            other => other,
        })?;
        self.write_end(false);
        self.link.wire.flush().await?;
        self.link.wire.close().await;
        Ok(())
    }
}

impl Link {
    /// Reads no faster than the client does.
    async fn send_log(&mut self, mut dump: LogSender, waits: bool, heartbeat_period: Option<Duration>) -> Result<()> {
        let (mut has_more, mut last_sent) = (Ok(true), Instant::now());
        loop {
            for event in dump.take_events() {
                self.wire.write_buf(EVENT_MARK.chain(&event[..]));
                last_sent = Instant::now();
            }
            self.wire.flush().await?;
            has_more = match has_more? {
                true => {
                    let outcome;
                    (outcome, dump) = unblock(move || Ok((dump.read(), dump))).await?;
                    outcome
                }
                false if !waits => return Ok(()),
                false => {
                    if heartbeat_period.is_some_and(|period| last_sent.elapsed() >= period) {
                        dump.beat();
                    }
                    Ok(dump.move_to(self.wire.while_open(self.shared.lookout.next_look()).await?))
                }
            };
        }
    }
}

/// Some clients pad a name with zeros, and some give its folder.
fn position(path: &[u8], offset: u64) -> Position {
    let path = String::from_utf8_lossy(Reader::new(path).until_nul());
    Position { file: path.rsplit('/').next().unwrap_or_default().chars().take(512).collect(), offset }
}

fn heartbeat_period(settings: &Settings) -> Option<Duration> {
    let nanos = of_source(settings, "heartbeat_period")?.parse::<f64>().ok()?;
    Duration::try_from_secs_f64(nanos / 1e9).ok().filter(|period| !period.is_zero())
}

/// A user variable that has a new name and an old one.
fn of_source(settings: &Settings, name: &str) -> Option<String> {
    ["source", "master"].into_iter().find_map(|word| settings.user_text(&format!("@{word}_{name}")))
}

fn refusal(message: impl std::fmt::Display) -> Error {
    Code::LogUnavailable.error(message)
}
