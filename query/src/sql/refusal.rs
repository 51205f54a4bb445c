//! The ways in which a statement is turned down.

use std::fmt::Display;

use crate::{Code, Error};

/// MySQL would answer, but that answer cannot be given with certainty.
pub(super) fn unsupported(what: impl Display) -> Error {
    Code::NotSupported.error(format!("{what} is not supported"))
}

/// MySQL would fail too. Where programs go by its number, use [`Code::error`].
pub(super) fn invalid(problem: impl Display) -> Error {
    Code::Other.error(problem)
}

/// Fails on the first feature that is present.
pub(super) fn refuse_any(features: &[(bool, &str)]) -> Result<(), Error> {
    features.iter().find(|(is_present, _)| *is_present).map_or(Ok(()), |(_, name)| Err(unsupported(name)))
}

pub(crate) fn read_only(what: impl Display) -> Error {
    Code::ReadOnly.error(format!("{what} is not supported: the archive is read-only"))
}
