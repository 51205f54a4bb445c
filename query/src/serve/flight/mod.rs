//! Arrow Flight SQL: the sockets, on which gRPC starts only once TLS is settled.

mod login;
mod messages;
mod metadata;
mod request;
mod service;

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use arrow_flight::flight_service_server::FlightServiceServer;
use futures::StreamExt;
use futures::channel::mpsc;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{sleep, timeout};
use tokio_util::sync::{CancellationToken, WaitForCancellationFutureOwned};
use tonic::service::interceptor::InterceptedService;
use tonic::transport::server::Connected;
use tonic::{Request, Status};

use self::login::Logins;
use self::service::Service;
use super::{Arrival, Listener, Shared, Socket, needs_tls, too_slow};
use crate::{Code, Error, Result};

/// The first byte from a client that speaks TLS.
const TLS_HANDSHAKE: u8 = 0x16;
const CALLS_PER_CONNECTION: u32 = 32;

/// What the calls of one connection have in common.
struct Peer {
    address: SocketAddr,
    /// `None` until a call has shown a password or a token.
    last_call: Mutex<Option<Instant>>,
    /// Each call that runs holds a clone.
    busy: Arc<()>,
}

/// A socket that can be ended from outside.
struct Channel {
    socket: Box<dyn Socket>,
    peer: Arc<Peer>,
    closed: Pin<Box<WaitForCancellationFutureOwned>>,
    _place: OwnedSemaphorePermit,
    _watch_ends: tokio_util::sync::DropGuard,
}

pub(super) async fn serve(shared: &Arc<Shared>, listener: Listener) -> Result<()> {
    let logins = Arc::new(Logins::new(Arc::clone(shared)));
    let service = FlightServiceServer::new(Service::new(Arc::clone(shared), Arc::clone(&logins)));
    let service = service.max_decoding_message_size(shared.clients.limits.packet_bytes);
    // It runs before any of a call's body is read.
    let service = InterceptedService::new(service, move |request: Request<()>| logins.admit(request));
    let (opened, channels) = mpsc::unbounded();
    let welcome = |arrival: Arrival| {
        let (shared, opened, peer) = (Arc::clone(shared), opened.clone(), arrival.peer);
        tokio::spawn(async move {
            let opening = timeout(shared.clients.limits.login_time, open(&shared, arrival));
            match opening.await.unwrap_or_else(|_| Err(too_slow())) {
                Ok(channel) => drop(opened.unbounded_send(channel)),
                Err(error) => tracing::warn!("Flight SQL connection from {peer}: {error}"),
            }
        });
    };
    let mut server = tonic::transport::Server::builder().max_concurrent_streams(CALLS_PER_CONNECTION);
    tokio::select! {
        outcome = listener.accept_all(shared, welcome) => outcome,
        outcome = server.add_service(service).serve_with_incoming(channels.map(io::Result::Ok)) => {
            outcome.map_err(|error| Error::Failed(format!("cannot serve Flight SQL: {error}")))
        }
    }
}

/// A client without TLS, where that is required, gets no answer: after one it would send its password.
async fn open(shared: &Shared, Arrival { socket, peer, requires_tls, place }: Arrival) -> Result<Channel> {
    let (place, mut first) = (place.ok_or_else(|| shared.too_many_connections())?, [0]);
    let broken = |error| Code::BadHandshake.error(format!("bad handshake: {error}"));
    socket.peek(&mut first).await.map_err(broken)?;
    let socket: Box<dyn Socket> = match first {
        [TLS_HANDSHAKE] => Box::new(shared.tls.acceptor(&[b"h2"]).accept(socket).await.map_err(broken)?),
        _ if requires_tls => return Err(needs_tls()),
        _ => Box::new(socket),
    };
    let (peer, closing) =
        (Arc::new(Peer { address: peer, last_call: Mutex::default(), busy: Arc::default() }), CancellationToken::new());
    let limits = &shared.clients.limits;
    let (watch, ends) = (Arc::clone(&peer).until_idle(limits.login_time, limits.idle_time), closing.clone());
    tokio::spawn(async move { (ends.run_until_cancelled(watch).await, ends.cancel()) });
    let closed = Box::pin(closing.clone().cancelled_owned());
    Ok(Channel { socket, peer, closed, _place: place, _watch_ends: closing.drop_guard() })
}

impl Peer {
    async fn until_idle(self: Arc<Self>, login_time: Duration, idle_time: Duration) {
        let mut wait = Some(login_time.min(idle_time));
        while let Some(time) = wait {
            sleep(time).await;
            let rest = self.last_call.lock().and_then(|last| idle_time.checked_sub(last.elapsed()));
            wait = rest.or((Arc::strong_count(&self.busy) > 1).then_some(idle_time));
        }
    }
}

impl Connected for Channel {
    type ConnectInfo = Arc<Peer>;

    fn connect_info(&self) -> Arc<Peer> {
        Arc::clone(&self.peer)
    }
}

impl AsyncRead for Channel {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        match self.closed.as_mut().poll(context) {
            Poll::Ready(()) => Poll::Ready(Err(ErrorKind::TimedOut.into())),
            Poll::Pending => Pin::new(&mut self.socket).poll_read(context, buffer),
        }
    }
}

impl AsyncWrite for Channel {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(context)
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let kind = match (&error, error.code()) {
            (Error::Unknown(_), _) => tonic::Code::FailedPrecondition,
            (Error::Failed(_) | Error::Output(_), _) => tonic::Code::Internal,
            (_, Code::AccessDenied) => tonic::Code::Unauthenticated,
            (_, Code::DatabaseDenied | Code::TableDenied | Code::KillDenied | Code::ReadOnly) => {
                tonic::Code::PermissionDenied
            }
            (_, Code::UnknownDatabase | Code::NoSuchTable) => tonic::Code::NotFound,
            (_, Code::OutOfMemory | Code::TooManyConnections) => tonic::Code::ResourceExhausted,
            (_, Code::Interrupted) => tonic::Code::Cancelled,
            (_, Code::Timeout) => tonic::Code::DeadlineExceeded,
            _ => tonic::Code::InvalidArgument,
        };
        Self::new(kind, format!("{:.2000} (error {})", error.to_string(), error.code().number()))
    }
}
