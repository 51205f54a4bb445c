//! The client's side of MySQL's protocol, on a blocking socket.
//!
//! The driver cannot ask for MariaDB's statement texts, hands out events that it has interpreted, and spends more on
//! each row than the server does.

mod login;
mod results;
mod socket;
mod tls;

use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::time::Duration;

use mysql_async::{Error, ServerError};
use mysql_common::constants::Command;
use rustls::{ClientConnection, Stream};

pub(super) use self::login::log_in;
pub(crate) use self::socket::{ANSWER_TIMEOUT, Hangup};

use self::socket::Socket;

/// A payload of this length goes on in the next packet.
const MAX_PAYLOAD_BYTES: usize = (1 << 24) - 1;
const BUFFER_BYTES: usize = 512 << 10;

const QUIT: u8 = Command::COM_QUIT as u8;
const OK: u8 = 0x00;
const END: u8 = 0xfe;
const REFUSAL: u8 = 0xff;

pub(crate) struct Wire {
    socket: Buffered,
    tls: Option<ClientConnection>,
    sequence: u8,
}

/// Below TLS, so that one read of the socket serves many records.
struct Buffered(BufReader<Socket>);

impl Wire {
    fn on(socket: Socket) -> Self {
        Self { socket: Buffered(BufReader::with_capacity(BUFFER_BYTES, socket)), tls: None, sequence: 0 }
    }

    /// How long the server may be silent, which at first is [`ANSWER_TIMEOUT`].
    pub(super) fn wait_at_most(&mut self, timeout: Option<Duration>) {
        self.socket.0.get_mut().timeout = timeout;
    }

    pub(super) fn is_drained(&self) -> bool {
        self.socket.0.buffer().is_empty() && self.tls.as_ref().is_none_or(|tls| tls.wants_read())
    }

    pub(super) fn hangup(&self) -> io::Result<Hangup> {
        self.socket.0.get_ref().hangup()
    }

    /// Without a goodbye, the server logs an aborted connection.
    pub(super) fn quit(mut self) {
        self.wait_at_most(Some(Duration::ZERO));
        let _ = self.command(&[QUIT]);
    }

    pub(super) fn command(&mut self, payload: &[u8]) -> io::Result<()> {
        self.sequence = 0;
        self.send(payload)
    }

    fn send(&mut self, payload: &[u8]) -> io::Result<()> {
        let (mut packets, ending) = (Vec::new(), payload.len().is_multiple_of(MAX_PAYLOAD_BYTES).then_some(&[][..]));
        for part in payload.chunks(MAX_PAYLOAD_BYTES).chain(ending) {
            packets.extend((part.len() as u32 | u32::from(self.sequence) << 24).to_le_bytes());
            packets.extend_from_slice(part);
            self.sequence = self.sequence.wrapping_add(1);
        }
        match &mut self.tls {
            Some(tls) => {
                let mut stream = Stream::new(tls, &mut self.socket);
                stream.write_all(&packets).and_then(|()| stream.flush())
            }
            None => self.socket.write_all(&packets),
        }
    }

    /// The next payload, unless it is a refusal.
    pub(super) fn reply(&mut self) -> Result<Vec<u8>, Error> {
        let mut payload = Vec::new();
        self.reply_into(&mut payload).map(|()| payload)
    }

    fn reply_into(&mut self, payload: &mut Vec<u8>) -> Result<(), Error> {
        payload.clear();
        let length = self.header()?;
        self.append(payload, length)?;
        self.append_rest(payload, length)?;
        if let [REFUSAL, rest @ ..] = &payload[..] { Err(refusal(rest)) } else { Ok(()) }
    }

    /// Appends the next event of a dump.
    pub(super) fn event(&mut self, bytes: &mut Vec<u8>) -> Result<(), Error> {
        let (length, mut status, start) = (self.header()?, [END], bytes.len());
        self.read_exact(&mut status[..length.min(1)])?;
        self.append(bytes, length.saturating_sub(1))?;
        self.append_rest(bytes, length)?;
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

    /// What follows of a payload whose first packet had this length.
    fn append_rest(&mut self, bytes: &mut Vec<u8>, mut length: usize) -> io::Result<()> {
        while length == MAX_PAYLOAD_BYTES {
            length = self.header()?;
            self.append(bytes, length)?;
        }
        Ok(())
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

impl Read for Buffered {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.0.read(bytes)
    }
}

impl Write for Buffered {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.get_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
