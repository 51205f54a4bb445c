//! A blocking socket that gives up on request, or when its server has been silent for too long.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream, ToSocketAddrs};
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use mysql_async::Opts;
use socket2::{SockRef, TcpKeepalive};

use crate::stop::Stop;

/// How long a server may take over what is no work for it.
pub(crate) const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);
const STOP_POLL: Duration = Duration::from_millis(100);

pub(super) struct Socket {
    stream: socket2::Socket,
    stop: Stop,
    pub timeout: Option<Duration>,
}

/// Ends a connection from another thread.
pub(crate) struct Hangup(socket2::Socket);

impl Socket {
    pub(super) fn connect(options: &Opts, stop: &Stop) -> io::Result<Self> {
        // Neither a name's look-up nor a connection's attempt can be interrupted.
        let ((sender, receiver), options) = (mpsc::channel(), options.clone());
        std::thread::Builder::new().spawn(move || sender.send(open(&options)))?;
        let stream = loop {
            match receiver.recv_timeout(STOP_POLL) {
                Err(RecvTimeoutError::Timeout) => stop.check().map_err(io::Error::other)?,
                opened => break opened.map_err(io::Error::other)??,
            }
        };
        stream.set_read_timeout(Some(STOP_POLL))?;
        stream.set_write_timeout(Some(STOP_POLL))?;
        Ok(Self { stream, stop: stop.clone(), timeout: Some(ANSWER_TIMEOUT) })
    }

    pub(super) fn hangup(&self) -> io::Result<Hangup> {
        self.stream.try_clone().map(Hangup)
    }

    fn patiently(&mut self, mut attempt: impl FnMut(&mut socket2::Socket) -> io::Result<usize>) -> io::Result<usize> {
        let begun = Instant::now();
        loop {
            match attempt(&mut self.stream) {
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                outcome => return outcome,
            }
            self.stop.check().map_err(io::Error::other)?;
            if self.timeout.is_some_and(|timeout| begun.elapsed() >= timeout) {
                return Err(io::Error::new(ErrorKind::TimedOut, "the server does not answer"));
            }
        }
    }
}

fn open(options: &Opts) -> io::Result<socket2::Socket> {
    if let Some(path) = options.socket() {
        return UnixStream::connect(path).map(Into::into);
    }
    let mut outcome = Err(ErrorKind::AddrNotAvailable.into());
    for address in (options.ip_or_hostname().trim_matches(['[', ']']), options.tcp_port()).to_socket_addrs()? {
        outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, ANSWER_TIMEOUT));
    }
    let stream: TcpStream = outcome?;
    stream.set_nodelay(true)?;
    if let Some(idle) = options.tcp_keepalive() {
        SockRef::from(&stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(idle))?;
    }
    Ok(stream.into())
}

impl Read for Socket {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.patiently(|stream| stream.read(bytes))
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.patiently(|stream| stream.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Hangup {
    fn drop(&mut self) {
        // It fails only if the connection is down already.
        let _ = self.0.shutdown(Shutdown::Both);
    }
}
