//! The packets of MySQL's protocol, on a blocking socket.

use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream, ToSocketAddrs};
use std::os::unix::net::UnixStream;

use mysql_async::{Error, Opts, ServerError};
use rustls::{ClientConnection, Stream};

use crate::server::session::ANSWER_TIMEOUT;

/// A payload of this length goes on in the next packet.
const MAX_PAYLOAD_BYTES: usize = (1 << 24) - 1;
const BUFFER_BYTES: usize = 512 << 10;

const OK: u8 = 0x00;
const END: u8 = 0xfe;
const REFUSAL: u8 = 0xff;

pub(super) struct Wire {
    socket: Buffered,
    tls: Option<ClientConnection>,
    sequence: u8,
}

/// Ends a connection from another thread.
pub(crate) struct Hangup(Socket);

enum Socket {
    Tcp(TcpStream),
    Unix(UnixStream),
}

/// Below TLS, so that one read of the socket serves many records.
struct Buffered(BufReader<Socket>);

impl Wire {
    pub(super) fn connect(options: &Opts) -> io::Result<Self> {
        let socket = match options.socket() {
            Some(path) => {
                let socket = UnixStream::connect(path)?;
                socket.set_read_timeout(Some(ANSWER_TIMEOUT)).map(|()| Socket::Unix(socket))?
            }
            None => {
                let mut outcome = Err(ErrorKind::AddrNotAvailable.into());
                for address in
                    (options.ip_or_hostname().trim_matches(['[', ']']), options.tcp_port()).to_socket_addrs()?
                {
                    outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, ANSWER_TIMEOUT));
                }
                let socket = outcome?;
                socket.set_nodelay(true)?;
                socket.set_read_timeout(Some(ANSWER_TIMEOUT)).map(|()| Socket::Tcp(socket))?
            }
        };
        Ok(Self { socket: Buffered(BufReader::with_capacity(BUFFER_BYTES, socket)), tls: None, sequence: 0 })
    }

    pub(super) fn encrypt(&mut self, tls: ClientConnection) {
        self.tls = Some(tls);
    }

    pub(super) fn is_drained(&self) -> bool {
        self.socket.0.buffer().is_empty() && self.tls.as_ref().is_none_or(|tls| tls.wants_read())
    }

    pub(super) fn hangup(&self) -> io::Result<Hangup> {
        Ok(Hangup(match self.socket.0.get_ref() {
            Socket::Tcp(socket) => Socket::Tcp(socket.try_clone()?),
            Socket::Unix(socket) => Socket::Unix(socket.try_clone()?),
        }))
    }

    pub(super) fn command(&mut self, payload: &[u8]) -> io::Result<()> {
        self.sequence = 0;
        self.send(payload)
    }

    /// The payload must fit one packet.
    pub(super) fn send(&mut self, payload: &[u8]) -> io::Result<()> {
        let header = (payload.len() as u32 | u32::from(self.sequence) << 24).to_le_bytes();
        self.sequence = self.sequence.wrapping_add(1);
        let packet = [&header, payload].concat();
        match &mut self.tls {
            Some(tls) => {
                let mut stream = Stream::new(tls, &mut self.socket);
                stream.write_all(&packet).and_then(|()| stream.flush())
            }
            None => self.socket.write_all(&packet),
        }
    }

    /// The next packet, unless it is a refusal.
    pub(super) fn reply(&mut self) -> Result<Vec<u8>, Error> {
        let (length, mut payload) = (self.header()?, Vec::new());
        self.append(&mut payload, length)?;
        if let [REFUSAL, rest @ ..] = &payload[..] { Err(refusal(rest)) } else { Ok(payload) }
    }

    /// Appends the next event of a dump.
    pub(super) fn event(&mut self, bytes: &mut Vec<u8>) -> Result<(), Error> {
        let (mut length, mut status, start) = (self.header()?, [END], bytes.len());
        self.read_exact(&mut status[..length.min(1)])?;
        self.append(bytes, length.saturating_sub(1))?;
        while length == MAX_PAYLOAD_BYTES {
            length = self.header()?;
            self.append(bytes, length)?;
        }
        match status {
            [OK] => Ok(()),
            [REFUSAL] => Err(refusal(&bytes[start..])),
            _ => Err(io::Error::new(ErrorKind::UnexpectedEof, "the server ended the stream").into()),
        }
    }

    fn header(&mut self) -> io::Result<usize> {
        let mut header = [0; 4];
        self.read_exact(&mut header)?;
        self.sequence = std::mem::take(&mut header[3]).wrapping_add(1);
        Ok(u32::from_le_bytes(header) as usize)
    }

    fn append(&mut self, bytes: &mut Vec<u8>, length: usize) -> io::Result<()> {
        let start = bytes.len();
        bytes.resize(start + length, 0);
        self.read_exact(&mut bytes[start..])
    }

    fn read_exact(&mut self, bytes: &mut [u8]) -> io::Result<()> {
        let outcome = match &mut self.tls {
            Some(tls) => Stream::new(tls, &mut self.socket).read_exact(bytes),
            None => self.socket.0.read_exact(bytes),
        };
        outcome.map_err(|error| match error.kind() {
            ErrorKind::WouldBlock => io::Error::new(ErrorKind::TimedOut, "the server has gone silent"),
            ErrorKind::UnexpectedEof => io::Error::new(error.kind(), "the connection was closed"),
            _ => error,
        })
    }
}

/// A code, then perhaps `#` and an SQL state, then the message.
fn refusal(payload: &[u8]) -> Error {
    let (code, rest) =
        payload.split_first_chunk().map_or((0, &[][..]), |(code, rest)| (u16::from_le_bytes(*code), rest));
    let (state, message) =
        rest.strip_prefix(b"#").and_then(|rest| rest.split_at_checked(5)).unwrap_or((b"HY000", rest));
    let [state, message] = [state, message].map(|text| String::from_utf8_lossy(text).into_owned());
    Error::Server(ServerError { code, message, state })
}

impl Drop for Hangup {
    fn drop(&mut self) {
        // It fails only if the connection is down already.
        let _ = match &self.0 {
            Socket::Tcp(socket) => socket.shutdown(Shutdown::Both),
            Socket::Unix(socket) => socket.shutdown(Shutdown::Both),
        };
    }
}

impl Read for Socket {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Tcp(socket) => socket.read(bytes),
            Self::Unix(socket) => socket.read(bytes),
        }
    }
}

impl Read for Buffered {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.0.read(bytes)
    }
}

impl Write for Buffered {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.0.get_mut() {
            Socket::Tcp(socket) => socket.write(bytes),
            Socket::Unix(socket) => socket.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
