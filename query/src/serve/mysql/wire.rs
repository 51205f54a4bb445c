//! Packets on a socket. A failure of the socket is an [`Error::Output`].

use std::io::{self, Cursor, ErrorKind};
use std::time::Duration;

use bytes::{Buf, BytesMut};
use mysql_common::io::ParseBuf;
use mysql_common::proto::codec::PacketCodec;
use mysql_common::proto::codec::error::PacketCodecError;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use crate::serve::Socket;
use crate::{Code, Error, Result};

/// How much is read or written at a time, and kept between requests.
const BUFFER_BYTES: usize = 64 << 10;
/// How long a client gets to hear why its connection ends.
const PARTING_TIME: Duration = Duration::from_secs(2);

pub(super) struct Wire {
    socket: Box<dyn Socket>,
    codec: PacketCodec,
    input: BytesMut,
    output: BytesMut,
    stall_time: Duration,
}

impl Wire {
    pub(super) fn new(socket: TcpStream, stall_time: Duration) -> Self {
        let (input, output) = Default::default();
        Self { socket: Box::new(socket), codec: PacketCodec::default(), input, output, stall_time }
    }

    pub(super) async fn start_tls(&mut self, acceptor: &TlsAcceptor) -> Result<()> {
        // The client's hello may have come with the packet before it.
        let early = Cursor::new(self.input.split().freeze());
        let (reader, writer) = tokio::io::split(std::mem::replace(&mut self.socket, Box::new(tokio::io::empty())));
        let socket = acceptor.accept(tokio::io::join(AsyncReadExt::chain(early, reader), writer)).await;
        self.socket = Box::new(socket.map_err(|error| Code::BadHandshake.error(format!("TLS: {error}")))?);
        Ok(())
    }

    /// Each request numbers its packets from 0.
    pub(super) fn begin_exchange(&mut self) {
        self.codec.reset_seq_id();
    }

    pub(super) async fn read(&mut self, limit_bytes: usize) -> Result<Vec<u8>> {
        self.codec.max_allowed_packet = limit_bytes;
        let mut packet = Vec::new();
        while !self.codec.decode(&mut self.input, &mut packet).map_err(|error| self.refusal(&error, limit_bytes))? {
            self.fill().await?;
        }
        if packet.len() > BUFFER_BYTES {
            self.input = BytesMut::from(&self.input[..]);
        }
        Ok(packet)
    }

    fn refusal(&mut self, error: &PacketCodecError, limit_bytes: usize) -> Error {
        // The answer's number follows that of the packet that was refused.
        self.write(&[]);
        self.output.clear();
        match error {
            PacketCodecError::PacketTooLarge => {
                Code::PacketTooLarge.error(format!("a packet is larger than the {limit_bytes} bytes that are allowed"))
            }
            _ => Code::PacketsOutOfOrder.error("packets came out of order"),
        }
    }

    async fn fill(&mut self) -> Result<()> {
        self.input.reserve(4096);
        match self.socket.read_buf(&mut self.input).await.map_err(Error::Output)? {
            0 => Err(Error::Output(ErrorKind::UnexpectedEof.into())),
            _ => Ok(()),
        }
    }

    /// Drops `work` if the client goes away.
    pub(super) async fn while_open<T>(&mut self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut work = std::pin::pin!(work);
        loop {
            tokio::select! {
                biased;
                outcome = &mut work => return outcome,
                filled = self.fill(), if self.input.len() < BUFFER_BYTES => filled?,
            }
        }
    }

    /// Sends nothing yet.
    pub(super) fn write(&mut self, packet: &[u8]) {
        self.write_buf(packet);
    }

    /// The same, for a packet that is in several parts.
    pub(super) fn write_buf(&mut self, mut packet: impl Buf) {
        self.codec.max_allowed_packet = usize::MAX;
        // Only a packet over that limit is refused.
        self.codec.encode(&mut packet, &mut self.output).ok();
    }

    pub(super) fn is_full(&self) -> bool {
        self.output.len() >= BUFFER_BYTES
    }

    pub(super) async fn flush_if_full(&mut self) -> Result<()> {
        if self.is_full() { self.flush().await } else { Ok(()) }
    }

    /// Waits for as long as the client keeps reading.
    pub(super) async fn flush(&mut self) -> Result<()> {
        let is_oversized = self.output.len() > 4 * BUFFER_BYTES;
        let written = async {
            while self.output.has_remaining() {
                if timeout(self.stall_time, self.socket.write_buf(&mut self.output)).await?? == 0 {
                    return Err(io::Error::from(ErrorKind::WriteZero));
                }
            }
            timeout(self.stall_time, self.socket.flush()).await?
        };
        written.await.map_err(Error::Output)?;
        if is_oversized {
            self.output = BytesMut::new();
        }
        Ok(())
    }

    /// Closing a socket with unread input resets it, and the client would lose the last answer.
    pub(super) async fn close(&mut self) {
        let parting = async {
            self.flush().await.ok()?;
            self.socket.shutdown().await.ok()?;
            tokio::io::copy(&mut self.socket, &mut tokio::io::sink()).await.ok()
        };
        timeout(PARTING_TIME, parting).await.ok();
    }
}

/// The fields of a packet. mysql_common's own readers of whole packets panic on some that are cut short.
pub(super) struct Reader<'a>(ParseBuf<'a>);

impl<'a> Reader<'a> {
    pub(super) fn new(packet: &'a [u8]) -> Self {
        Self(ParseBuf(packet))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn bytes(&mut self, count: usize) -> Result<&'a [u8]> {
        self.0.checked_eat(count).ok_or_else(malformed)
    }

    pub(super) fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.bytes(N)?.try_into().map_err(|_| malformed())
    }

    pub(super) fn u8(&mut self) -> Result<u8> {
        self.array().map(u8::from_le_bytes)
    }

    pub(super) fn u16(&mut self) -> Result<u16> {
        self.array().map(u16::from_le_bytes)
    }

    pub(super) fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_le_bytes)
    }

    /// After a length of one byte.
    pub(super) fn short_string(&mut self) -> Result<&'a [u8]> {
        self.0.checked_eat_u8_str().ok_or_else(malformed)
    }

    /// After a length of any size.
    pub(super) fn string(&mut self) -> Result<&'a [u8]> {
        self.0.checked_eat_lenenc_str().ok_or_else(malformed)
    }

    /// Or to the packet's end.
    pub(super) fn until_nul(&mut self) -> &'a [u8] {
        self.0.eat_null_str()
    }

    pub(super) fn rest(&mut self) -> &'a [u8] {
        self.0.eat_all()
    }
}

pub(super) fn malformed() -> Error {
    Code::MalformedPacket.error("a packet is malformed")
}
