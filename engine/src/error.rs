//! What can go wrong, sorted by what the caller should do about it.

use std::fmt;
use std::path::Path;

use rowback_formats::TableName;
use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The archive does not know the answer, and will not guess.
    #[error("{0}")]
    Unknown(Box<Unknown>),
    /// The same, for a point that a follower may be about to store.
    #[error("{0}")]
    NotYet(Box<Unknown>),
    /// There was no such table at that point, unless a dump of its database left it out without a trace.
    #[error("the archive has no table {table} at {point}{}", hint.as_ref().map(|hint| format!(": {hint}")).unwrap_or_default())]
    NoSuchTable { table: TableName, point: String, hint: Option<String> },
    /// A dump, a log or a server gave something that cannot be taken. The archive is as it was.
    #[error("{0}")]
    Input(String),
    /// The request itself is wrong.
    #[error("{0}")]
    Usage(String),
    /// The archive holds something other than what was written, or a format that this version cannot read.
    #[error("the archive cannot be read: {0}")]
    Unreadable(String),
    /// An object that the manifest named is gone: collected under a slow reader, or lost.
    #[error("the archive cannot be read: {0} is missing")]
    Missing(String),
    /// A newer follower has taken the source over.
    #[error("another follower has taken over the source `{0}`")]
    Superseded(String),
    #[error("stopped on request")]
    Stopped,
    /// The object store, the local index or the source server failed.
    #[error("{context}: {}", telling(cause.as_ref()))]
    Failed { context: String, cause: Box<dyn std::error::Error + Send + Sync> },
}

/// Libraries leave a network's own error out of their message, or wrap it in words that say nothing.
fn telling(cause: &(dyn std::error::Error + 'static)) -> String {
    let root = std::iter::successors(Some(cause), |cause| cause.source()).last().unwrap_or(cause).to_string();
    match (cause.downcast_ref(), cause.to_string()) {
        (Some(mysql_async::Error::Io(_)), _) => root,
        (_, message) if message.contains(&root) => message,
        (_, message) => format!("{message}: {root}"),
    }
}

/// A refusal, for someone in the middle of an outage.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unknown {
    /// What is not known, and when.
    pub subject: String,
    pub cause: String,
    /// The intervals that are known instead.
    pub known: Vec<String>,
    pub remedy: Option<String>,
}

impl Unknown {
    pub(crate) fn new(subject: impl Into<String>, cause: impl Into<String>) -> Self {
        Self { subject: subject.into(), cause: cause.into(), known: Vec::new(), remedy: None }
    }

    pub(crate) fn with_known(self, known: Vec<String>) -> Self {
        Self { known, ..self }
    }

    pub(crate) fn with_remedy(self, remedy: impl Into<String>) -> Self {
        Self { remedy: Some(remedy.into()), ..self }
    }
}

impl fmt::Display for Unknown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n  cause: {}", self.subject, self.cause)?;
        for (index, interval) in self.known.iter().enumerate() {
            write!(f, "\n  {} {interval}", if index == 0 { "known:" } else { "   and" })?;
        }
        self.remedy.iter().try_for_each(|remedy| write!(f, "\n  try:   {remedy}"))
    }
}

impl From<Unknown> for Error {
    fn from(unknown: Unknown) -> Self {
        Self::Unknown(Box::new(unknown))
    }
}

impl Error {
    /// The code with which a server refused a statement.
    pub(crate) fn server_code(&self) -> Option<u16> {
        let Self::Failed { cause, .. } = self else { return None };
        match cause.downcast_ref() {
            Some(mysql_async::Error::Server(refusal)) => Some(refusal.code),
            _ => None,
        }
    }

    /// Whether a connection to a server broke, or the server gave up a statement for a reason that passes.
    pub(crate) fn is_interruption(&self) -> bool {
        // It shuts down, a lock is not to be had, the statement or its connection was killed, or there are too many.
        const PASSING: [u16; 7] = [1053, 1205, 1213, 1317, 1927, 4031, 1040];
        let is_servers = matches!(self, Self::Failed { cause, .. } if cause.is::<mysql_async::Error>());
        is_servers && self.server_code().is_none_or(|code| PASSING.contains(&code))
    }

    /// Whether no amount of trying mends it.
    pub(crate) fn is_fatal(&self) -> bool {
        matches!(self, Self::Stopped | Self::Superseded(_) | Self::Unreadable(_) | Self::Usage(_))
    }

    pub(crate) fn is_damage(&self) -> bool {
        matches!(self, Self::Missing(_) | Self::Unreadable(_))
    }

    pub(crate) fn several_sources(names: &str) -> Self {
        Self::Usage(format!("the archive has several sources; pick one with --source-name: {names}"))
    }

    pub(crate) fn in_file(path: &Path, cause: impl fmt::Display) -> Self {
        Self::Input(format!("{}: {cause}", path.display()))
    }

    /// Adds the name of the file to a fault of the input.
    pub(crate) fn within_file(self, path: &Path) -> Self {
        match self {
            Self::Input(cause) => Self::in_file(path, cause),
            other => other,
        }
    }
}

impl From<arrow::error::ArrowError> for Error {
    fn from(cause: arrow::error::ArrowError) -> Self {
        Self::Failed { context: "working on rows".into(), cause: cause.into() }
    }
}

impl From<rocksdb::Error> for Error {
    fn from(cause: rocksdb::Error) -> Self {
        Self::Failed { context: "using the local index, which is safe to delete".into(), cause: cause.into() }
    }
}

/// Says what was being done when a library failed.
pub(crate) trait Doing<T> {
    fn doing<S: Into<String>>(self, context: impl FnOnce() -> S) -> Result<T>;
}

impl<T, E: std::error::Error + Send + Sync + 'static> Doing<T> for Result<T, E> {
    fn doing<S: Into<String>>(self, context: impl FnOnce() -> S) -> Result<T> {
        self.map_err(|cause| Error::Failed { context: context().into(), cause: cause.into() })
    }
}
