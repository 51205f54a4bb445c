//! What can go wrong with a file, and with one table's rows.

use std::io;

/// Why a file cannot be read on. The caller adds the file's name.
#[derive(Debug, thiserror::Error)]
pub enum BinlogError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the file is not a binlog")]
    NotBinlog,
    #[error(
        "the binlog is encrypted, and only its server can decrypt it\n  \
         try:   rowback follow, or the copies that `mysqlbinlog --raw --read-from-remote-server` makes"
    )]
    Encrypted,
    /// [`Relay`](super::Relay) reads those that say so in their first event.
    #[error("the file holds the events of several logs, as a relay log does")]
    RelayLog,
    #[error("the binlog is cut off inside its header")]
    HeaderCutOff,
    #[error("the event at offset {offset} fails its checksum")]
    Checksum { offset: u64 },
    #[error("the event at offset {offset} is corrupt: {reason}")]
    Corrupt { offset: u64, reason: String },
    #[error("the event at offset {offset} is not supported: {reason}")]
    Unsupported { offset: u64, reason: String },
}

impl BinlogError {
    #[cold]
    pub(super) fn corrupt(offset: u64, reason: impl Into<String>) -> Self {
        Self::Corrupt { offset, reason: reason.into() }
    }

    #[cold]
    pub(super) fn malformed(offset: u64, what: &str) -> Self {
        Self::corrupt(offset, format!("it is not a well-formed {what}"))
    }

    #[cold]
    pub(super) fn unsupported(offset: u64, reason: impl Into<String>) -> Self {
        Self::Unsupported { offset, reason: reason.into() }
    }
}

/// Why rows cannot be decoded. [`Corrupt`](Self::Corrupt) condemns the file, the others only the table.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RowError {
    #[error("the event at offset {offset} is corrupt: its rows do not fit its length")]
    Corrupt { offset: u64 },
    #[error(
        "the log holds only part of each row (binlog_row_image is MINIMAL or NOBLOB, or binlog_row_value_options is \
         PARTIAL_JSON)"
    )]
    PartialImage,
    /// The log contradicts the table's definition.
    #[error("the log does not match the table's definition: {0}")]
    Mismatch(String),
    /// A value or a layout that cannot be stored exactly.
    #[error("{0}")]
    Unsupported(String),
}
