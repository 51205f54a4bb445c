//! What a client and a worker say to each other: an order, and then the pieces of a reply.

use std::io::{self, Write};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{VERSION, require_same_version};
use crate::{Code, Error, Result};

const PIECE_BYTES: usize = 1 << 20;
/// The last byte of a piece says what it is.
const BODY: u8 = 0;
const OUTCOME: u8 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct Order<Task> {
    /// Where the archive is. Its credentials are the worker's own.
    pub archive: String,
    pub task: Task,
}

pub(super) enum Piece {
    Body(Vec<u8>),
    /// The last.
    Outcome(Result<Value>),
}

/// An [`Error`] on its way.
#[derive(Serialize, Deserialize)]
enum Fault {
    Usage(String),
    Unknown(String),
    Passing(Box<Fault>),
    Sql(Code, String),
    Failed(String),
}

impl<Task> Order<Task> {
    /// The version has a line of its own, which any other version can read.
    pub(super) fn encode(&self) -> Result<Vec<u8>>
    where
        Task: Serialize,
    {
        let mut bytes = format!("{VERSION}\n").into_bytes();
        serde_json::to_writer(&mut bytes, self)?;
        Ok(bytes)
    }

    pub(super) fn decode<'a>(bytes: &'a [u8]) -> Result<Self>
    where
        Task: Deserialize<'a>,
    {
        let (version, order) = bytes.split_at(memchr::memchr(b'\n', bytes).unwrap_or_default());
        require_same_version(("this worker", VERSION), ("the client", &String::from_utf8_lossy(version)))?;
        Ok(serde_json::from_slice(order)?)
    }
}

impl Piece {
    pub(super) fn decode(mut bytes: Vec<u8>) -> Result<Self> {
        Ok(match bytes.pop() {
            Some(BODY) => Self::Body(bytes),
            _ => Self::Outcome(serde_json::from_slice::<Result<Value, Fault>>(&bytes)?.map_err(Fault::into_error)),
        })
    }
}

/// Cuts what a task writes into pieces, and hands each to `send`.
pub(super) struct Reply<F> {
    body: Vec<u8>,
    send: F,
}

impl<F: FnMut(Vec<u8>) -> Result<()>> Reply<F> {
    pub(super) fn new(send: F) -> Self {
        Self { body: Vec::new(), send }
    }

    pub(super) fn end(mut self, outcome: Result<Value>) -> Result<()> {
        self.send_body()?;
        let mut piece = serde_json::to_vec(&outcome.map_err(Fault::of))?;
        piece.push(OUTCOME);
        (self.send)(piece)
    }

    fn send_body(&mut self) -> Result<()> {
        if self.body.is_empty() {
            return Ok(());
        }
        self.body.push(BODY);
        (self.send)(std::mem::take(&mut self.body))
    }
}

impl<F: FnMut(Vec<u8>) -> Result<()>> Write for Reply<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let taken = bytes.len().min(PIECE_BYTES - self.body.len());
        self.body.extend_from_slice(&bytes[..taken]);
        if self.body.len() == PIECE_BYTES {
            self.send_body().map_err(io::Error::other)?;
        }
        Ok(taken)
    }

    /// No one reads a reply before its end.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Fault {
    fn of(error: Error) -> Self {
        match error {
            Error::Usage(message) => Self::Usage(message),
            Error::Unknown(message) => Self::Unknown(message),
            Error::Passing(error) => Self::Passing(Box::new(Self::of(*error))),
            Error::Sql(code, message) => Self::Sql(code, message),
            Error::Failed(_) | Error::Output(_) => Self::Failed(error.to_string()),
        }
    }

    fn into_error(self) -> Error {
        match self {
            Self::Usage(message) => Error::Usage(message),
            Self::Unknown(message) => Error::Unknown(message),
            Self::Passing(fault) => Error::Passing(Box::new(fault.into_error())),
            Self::Sql(code, message) => Error::Sql(code, message),
            Self::Failed(message) => Error::Failed(message),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_order_of_another_version_is_refused_by_name_before_it_is_read() {
        let error = Order::<()>::decode(b"Rowback 0.0.1\nnot what this version would write").err().unwrap().to_string();
        assert!(error.starts_with(&format!("this worker is {VERSION} and the client is Rowback 0.0.1")), "{error}");
    }
}
