//! The library's error, in kinds that tell the caller what to do next.

use std::fmt::Display;
use std::io;
use std::path::Path;

use datafusion::arrow::error::ArrowError;
use datafusion::error::DataFusionError;
use datafusion::parquet::errors::ParquetError;
use itertools::Itertools;
use rowback_engine as engine;
use rowback_formats::ValueError;

use crate::Code;

/// The result of this crate's calls.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Its `Display` is a whole message for a person, and may run over several lines.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The request makes no sense as it stands: change it.
    #[error("{0}")]
    Usage(String),
    /// The archive cannot give an exact answer. The message names the cause and the way out.
    #[error("{0}")]
    Unknown(String),
    /// A refusal or a failure that may come only of a follower being behind, or of upkeep: try again.
    #[error("{0}")]
    Passing(Box<Error>),
    /// A statement is wrong, is not supported or may not run.
    #[error("{1}")]
    Sql(Code, String),
    /// The work failed: bad input, a server or a store that cannot be reached.
    #[error("{0}")]
    Failed(String),
    /// The writer that the caller gave failed.
    #[error("cannot write the output: {0}")]
    Output(#[source] io::Error),
}

impl Error {
    /// The status with which the `rowback` program exits on this error.
    pub fn exit_status(&self) -> u8 {
        match self {
            Self::Sql(..) | Self::Failed(_) | Self::Output(_) => 1,
            Self::Usage(_) => 2,
            Self::Unknown(_) => 3,
            Self::Passing(error) => error.exit_status(),
        }
    }

    /// What a client of the MySQL protocol is told.
    pub fn code(&self) -> Code {
        match self {
            Self::Sql(code, _) => *code,
            Self::Passing(error) => error.code(),
            Self::Usage(_) => Code::WrongArguments,
            Self::Unknown(_) | Self::Failed(_) | Self::Output(_) => Code::Other,
        }
    }

    /// Says what was being done. Refusals name their subject already.
    pub(crate) fn context(self, subject: impl Display) -> Self {
        match self {
            Self::Failed(message) => Self::Failed(format!("{subject}: {message}")),
            Self::Sql(code, message) => code.error(format!("{subject}: {message}")),
            other => other,
        }
    }

    /// For a refusal of one table among several.
    pub(crate) fn or_without(self, table: impl Display) -> Self {
        match self {
            Self::Unknown(why) => Self::Unknown(format!("{why}\n  or:    --exclude-table {table}, to do the rest")),
            other => other,
        }
    }

    /// For a caller that will not try again.
    pub(crate) fn lasting(self) -> Self {
        if let Self::Passing(error) = self { *error } else { self }
    }

    pub(crate) fn unreadable(path: &Path, cause: impl Display) -> Self {
        Self::Failed(format!("cannot read {}: {cause}", path.display()))
    }

    pub(crate) fn unwritable(path: &Path, cause: impl Display) -> Self {
        Self::Failed(format!("cannot write {}: {cause}", path.display()))
    }

    fn of_engine(error: &engine::Error) -> Self {
        match error {
            engine::Error::Unknown(_) => Self::Unknown(error.to_string()),
            engine::Error::NotYet(_) => Self::Passing(Box::new(Self::Unknown(error.to_string()))),
            engine::Error::Missing(_) => Self::Passing(Box::new(Self::Failed(error.to_string()))),
            engine::Error::Usage(_) => Self::Usage(error.to_string()),
            engine::Error::NoSuchTable { .. } => Code::NoSuchTable.error(error),
            // An error of our own filter comes back wrapped in the engine's.
            engine::Error::Failed { cause, .. } => {
                Self::inside(cause.as_ref()).unwrap_or_else(|| Self::Failed(error.to_string()))
            }
            _ => Self::Failed(error.to_string()),
        }
    }

    /// Our own error, if a library's error is one that has passed through it.
    fn inside(error: &(dyn std::error::Error + 'static)) -> Option<Self> {
        std::iter::successors(Some(error), |error| error.source()).find_map(|cause| match cause.downcast_ref() {
            Some(Self::Usage(message)) => Some(Self::Usage(message.clone())),
            Some(Self::Unknown(message)) => Some(Self::Unknown(message.clone())),
            Some(Self::Sql(code, message)) => Some(code.error(message)),
            Some(Self::Passing(error)) => Self::inside(error.as_ref()).map(|error| Self::Passing(Box::new(error))),
            Some(other) => Some(Self::Failed(other.to_string())),
            None => cause.downcast_ref().map(Self::of_engine),
        })
    }
}

impl From<engine::Error> for Error {
    fn from(error: engine::Error) -> Self {
        Self::of_engine(&error)
    }
}

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        Self::inside(&error).unwrap_or_else(|| Self::Failed(error.find_root().message().into_owned()))
    }
}

impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        Self::External(Box::new(error))
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::inside(&error).unwrap_or_else(|| Self::Failed(error.to_string()))
    }
}

impl From<ParquetError> for Error {
    /// This crate only writes Parquet.
    fn from(error: ParquetError) -> Self {
        match error {
            ParquetError::External(cause) => {
                cause.downcast().map_or_else(|other| Self::Failed(other.to_string()), |cause| Self::Output(*cause))
            }
            other => Self::Failed(other.to_string()),
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<ValueError> for Error {
    fn from(error: ValueError) -> Self {
        Self::Failed(error.to_string())
    }
}

/// For a message: `a, b and 3 more`.
pub(crate) fn first_few(names: &[impl Display], listed: usize) -> String {
    let first = names.iter().take(listed).join(", ");
    if names.len() > listed { format!("{first} and {} more", names.len() - listed) } else { first }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[test]
    fn a_refusal_keeps_its_kind_through_datafusion() {
        let refusal = DataFusionError::from(Error::Unknown("shop.orders is not known".into()));
        let error = Error::from(DataFusionError::Shared(Arc::new(refusal.context("joining"))));
        assert_eq!((error.exit_status(), error.to_string().as_str()), (3, "shop.orders is not known"));
    }
}
