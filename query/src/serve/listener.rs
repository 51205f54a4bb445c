//! Accepting connections, and settling which of them must use TLS.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::OwnedSemaphorePermit;

use super::Shared;
use crate::{Error, Result};

/// After a failure to accept, such as for lack of file descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub(super) struct Listener {
    socket: std::net::TcpListener,
    pub address: SocketAddr,
    requires_tls: bool,
}

/// A client that has not said anything yet.
pub(super) struct Arrival {
    pub socket: TcpStream,
    pub peer: SocketAddr,
    pub requires_tls: bool,
    /// `None` if there are too many.
    pub place: Option<OwnedSemaphorePermit>,
}

impl Listener {
    pub(super) fn bind(address: SocketAddr, requires_tls: bool) -> Result<Self> {
        let failure = |error| Error::Failed(format!("cannot listen on {address}: {error}"));
        let socket = std::net::TcpListener::bind(address).map_err(failure)?;
        socket.set_nonblocking(true).map_err(failure)?;
        Ok(Self {
            address: socket.local_addr().map_err(failure)?,
            socket,
            requires_tls: requires_tls || is_beyond_loopback(address),
        })
    }

    pub(super) async fn accept_all(self, shared: &Shared, mut welcome: impl FnMut(Arrival)) -> Result<()> {
        let listener = TcpListener::from_std(self.socket).map_err(cannot_listen)?;
        loop {
            match listener.accept().await.and_then(|(socket, peer)| socket.set_nodelay(true).map(|()| (socket, peer))) {
                Ok((socket, peer)) => {
                    let place = Arc::clone(&shared.connections).try_acquire_owned().ok();
                    welcome(Arrival { socket, peer, requires_tls: self.requires_tls, place });
                }
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                }
            }
        }
    }
}

pub(super) fn is_beyond_loopback(address: SocketAddr) -> bool {
    !address.ip().to_canonical().is_loopback()
}

pub(super) fn cannot_listen(error: io::Error) -> Error {
    Error::Failed(format!("cannot listen: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ServeOptions;

    #[test]
    fn only_loopback_goes_without_tls() {
        let is_beyond = |address: &str| is_beyond_loopback(address.parse().unwrap());
        assert!(["0.0.0.0:3307", "[::]:3307", "192.0.2.1:3307", "[::ffff:192.0.2.1]:3307"].into_iter().all(is_beyond));
        assert!(!["127.0.0.1:3307", "[::1]:3307", "[::ffff:127.0.0.1]:3307"].into_iter().any(is_beyond));
        assert!(![ServeOptions::MYSQL, ServeOptions::FLIGHT].into_iter().any(is_beyond_loopback));
    }
}
