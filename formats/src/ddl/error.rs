//! Why a definition or a conversion is not known.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DdlError {
    #[error("cannot read the statement: expected {expected} {place}")]
    Syntax { expected: String, place: String },
    #[error("{0} is not supported")]
    Unsupported(String),
    /// The server would have refused the statement, so the definition that it is applied to is not the server's.
    #[error("the statement does not fit the table's known definition: {0}")]
    Mismatch(String),
    #[error("cannot tell what the server made of column {column}: {cause}")]
    Conversion { column: String, cause: String },
}

pub(super) type Result<T> = std::result::Result<T, DdlError>;
