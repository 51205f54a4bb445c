//! The MySQL protocol: one connection, from its greeting to its last command.

mod columns;
mod dump;
mod login;
mod prepared;
mod reply;
mod values;
mod wire;

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;

use mysql_common::constants::{CapabilityFlags, Command};
use rowback_formats::Collation;
use rowback_formats::ddl::quote_identifier;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use self::dump::DumpCommand;
use self::prepared::Prepared;
use self::reply::Protocol;
use self::wire::{Reader, Wire, malformed};
use super::{Arrival, Shared, too_slow};
use crate::sql::{decode_statement, split_statements};
use crate::{Code, Error, Result, Session};

const QUIT: u8 = Command::COM_QUIT as u8;
const INIT_DB: u8 = Command::COM_INIT_DB as u8;
const QUERY: u8 = Command::COM_QUERY as u8;
const FIELD_LIST: u8 = Command::COM_FIELD_LIST as u8;
const STATISTICS: u8 = Command::COM_STATISTICS as u8;
const PROCESS_KILL: u8 = Command::COM_PROCESS_KILL as u8;
const PING: u8 = Command::COM_PING as u8;
const CHANGE_USER: u8 = Command::COM_CHANGE_USER as u8;
const BINLOG_DUMP: u8 = Command::COM_BINLOG_DUMP as u8;
const REGISTER_REPLICA: u8 = Command::COM_REGISTER_SLAVE as u8;
const PREPARE: u8 = Command::COM_STMT_PREPARE as u8;
const EXECUTE: u8 = Command::COM_STMT_EXECUTE as u8;
const SEND_LONG_DATA: u8 = Command::COM_STMT_SEND_LONG_DATA as u8;
const CLOSE_STATEMENT: u8 = Command::COM_STMT_CLOSE as u8;
const RESET_STATEMENT: u8 = Command::COM_STMT_RESET as u8;
const SET_OPTION: u8 = Command::COM_SET_OPTION as u8;
const FETCH: u8 = Command::COM_STMT_FETCH as u8;
const BINLOG_DUMP_GTID: u8 = Command::COM_BINLOG_DUMP_GTID as u8;
const RESET_CONNECTION: u8 = Command::COM_RESET_CONNECTION as u8;

/// A connection, whoever is logged in on it.
struct Link {
    shared: Arc<Shared>,
    wire: Wire,
    id: u32,
    peer: SocketAddr,
    capabilities: CapabilityFlags,
    closing: CancellationToken,
}

struct Connection {
    link: Link,
    session: Session,
    /// The one that the client logged in with.
    collation: Collation,
    statements: HashMap<u32, Prepared>,
    last_statement: u32,
}

/// Gives the client a thread, or tells it that there are too many.
pub(super) fn start(shared: &Arc<Shared>, Arrival { socket, peer, requires_tls, place }: Arrival) {
    let (id, closing) = (shared.clients.next_id(), shared.stopping.child_token());
    let wire = Wire::new(socket, shared.clients.limits.stall_time);
    let mut link = Link { shared: Arc::clone(shared), wire, id, peer, capabilities: CapabilityFlags::empty(), closing };
    let Some(place) = place else {
        let refusal = shared.too_many_connections();
        tokio::spawn(async move { link.part_with(&refusal).await });
        return;
    };
    let serve = move || async move {
        link.closing.clone().run_until_cancelled(link.serve(requires_tls)).await;
        drop(place);
    };
    if let Err(error) = shared.spawn_client(serve) {
        tracing::warn!("connection {id} from {peer}: {error}");
    }
}

impl Link {
    async fn serve(mut self, requires_tls: bool) {
        let login = timeout(self.shared.clients.limits.login_time, self.greet(requires_tls)).await;
        let (session, collation) = match login.unwrap_or_else(|_| Err(too_slow())) {
            Ok(login) => login,
            Err(error) => return self.part_with(&error).await,
        };
        let mut connection =
            Connection { link: self, session, collation, statements: HashMap::new(), last_statement: 0 };
        if let Err(error) = connection.answer_all().await {
            connection.link.part_with(&error).await;
        }
    }

    /// Says why the connection ends, if the client is still there.
    async fn part_with(&mut self, error: &Error) {
        if !matches!(error, Error::Output(_)) {
            tracing::warn!("connection {} from {}: {}", self.id, self.peer, error.to_string().escape_debug());
            self.write_error(error, None);
            self.wire.close().await;
        }
    }
}

impl Connection {
    /// A failure of the connection itself ends it. That of a command is its answer.
    async fn answer_all(&mut self) -> Result<()> {
        self.write_ok(false);
        loop {
            self.link.wire.flush().await?;
            self.link.wire.begin_exchange();
            let request = self.link.wire.read(self.link.shared.clients.limits.packet_bytes);
            let request = timeout(self.session.settings().idle_time(), request).await;
            let request = request.map_err(|_| Code::Idle.error("the connection was idle for too long"))??;
            match request.split_first() {
                _ if self.link.closing.is_cancelled() => return Ok(()),
                Some((&QUIT, _)) => return Ok(()),
                Some((&CHANGE_USER, body)) => self.change_user(Reader::new(body)).await?,
                Some((&BINLOG_DUMP, body)) => return self.dump(DumpCommand::by_position(Reader::new(body))?).await,
                Some((&BINLOG_DUMP_GTID, body)) => return self.dump(DumpCommand::by_gtids(Reader::new(body))?).await,
                Some((&command, body)) => match self.answer(command, body).await {
                    Ok(()) => {}
                    Err(error @ Error::Output(_)) => return Err(error),
                    Err(error) => {
                        self.session.note_failure(&error);
                        self.link.write_error(&error, self.session.settings().results_charset);
                    }
                },
                None => return Err(malformed()),
            }
        }
    }

    async fn answer(&mut self, command: u8, body: &[u8]) -> Result<()> {
        let mut reader = Reader::new(body);
        match command {
            QUERY => return self.query(&self.statement(body)?).await,
            INIT_DB => return self.run(&format!("USE {}", quote_identifier(&self.name(body)?)), false).await,
            PROCESS_KILL => return self.run(&format!("KILL {}", reader.u32()?), false).await,
            FIELD_LIST => return self.list_fields(&self.name(reader.until_nul())?).await,
            PREPARE => return self.prepare(self.statement(body)?).await,
            EXECUTE => return self.execute(reader).await,
            SEND_LONG_DATA => self.add_long_data(reader),
            CLOSE_STATEMENT => drop(reader.u32().map(|id| self.statements.remove(&id))),
            RESET_STATEMENT => self.reset_statement(reader.u32()?)?,
            FETCH => return Err(Code::NoOpenCursor.error("the statement has no cursor: its rows were sent at once")),
            REGISTER_REPLICA => self.register_replica()?,
            PING => self.write_ok(false),
            STATISTICS => {
                let counters = self.link.shared.clients.counters().into_iter().rev();
                let counters = counters.map(|(name, count)| format!("{name}: {count}"));
                self.link.wire.write(Vec::from_iter(counters).join("  ").as_bytes());
            }
            SET_OPTION => {
                self.link.capabilities.set(CapabilityFlags::CLIENT_MULTI_STATEMENTS, reader.u16()? == 0);
                self.write_end(false);
            }
            RESET_CONNECTION => {
                self.statements.clear();
                self.session.reset(self.collation.clone())?;
                self.write_ok(false);
            }
            _ => return Err(Code::UnknownCommand.error(format!("the command {command:#04x} is not supported"))),
        }
        Ok(())
    }

    async fn query(&mut self, sql: &str) -> Result<()> {
        if !self.link.capabilities.contains(CapabilityFlags::CLIENT_MULTI_STATEMENTS) {
            return self.run(sql, false).await;
        }
        for (statement, has_more) in split_statements(sql, self.session.settings().quoting()) {
            self.run(statement, has_more).await?;
            self.link.wire.flush_if_full().await?;
        }
        Ok(())
    }

    async fn run(&mut self, sql: &str, has_more: bool) -> Result<()> {
        let rows = self.link.wire.while_open(self.session.query_to_print(sql)).await?;
        self.write_result(rows, Protocol::Text, has_more).await
    }

    async fn change_user(&mut self, request: Reader<'_>) -> Result<()> {
        let time = self.link.shared.clients.limits.login_time;
        let login = timeout(time, self.link.change_user(request, &self.collation)).await;
        (self.session, self.collation) = login.map_err(|_| too_slow())??;
        self.statements.clear();
        self.write_ok(false);
        Ok(())
    }

    fn statement(&self, bytes: &[u8]) -> Result<String> {
        let settings = self.session.settings();
        Ok(decode_statement(bytes, settings.client_charset, settings.quoting())?.into_owned())
    }

    fn name(&self, bytes: &[u8]) -> Result<String> {
        let name = self.session.settings().client_charset.decode(bytes);
        Ok(name.map_err(|error| Code::InvalidCharacters.error(error))?.into_owned())
    }
}
