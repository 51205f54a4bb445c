//! One connection, on which gRPC starts only once TLS is settled, and which ends when it has been idle for too long.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::sleep;
use tokio_util::sync::{CancellationToken, DropGuard, WaitForCancellationFutureOwned};
use tonic::transport::server::Connected;

use crate::serve::{Arrival, Shared, Socket, needs_tls};
use crate::{Code, Result};

/// The first byte from a client that speaks TLS.
const TLS_HANDSHAKE: u8 = 0x16;

/// A socket that can be ended from outside.
pub(super) struct Channel {
    socket: Box<dyn Socket>,
    peer: Arc<Peer>,
    closed: Pin<Box<WaitForCancellationFutureOwned>>,
    _place: OwnedSemaphorePermit,
    _watch_ends: DropGuard,
}

/// What the calls of one connection have in common.
pub(super) struct Peer {
    pub address: SocketAddr,
    /// `None` until a call has shown a password or a token.
    pub last_call: Mutex<Option<Instant>>,
    /// Each call that runs holds a clone.
    pub busy: Arc<()>,
}

/// A client without TLS, where that is required, gets no answer: after one it would send its password.
pub(super) async fn open(shared: &Shared, Arrival { socket, peer, requires_tls, place }: Arrival) -> Result<Channel> {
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
