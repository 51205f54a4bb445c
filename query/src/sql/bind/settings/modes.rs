//! `sql_mode`.

use itertools::Itertools;

use crate::Result;
use crate::sql::refusal::unsupported;

/// In the server's order. Any other mode changes how a query is read or what it gives.
const MODES: [&str; 14] = [
    "ANSI_QUOTES",
    "IGNORE_SPACE",
    "ONLY_FULL_GROUP_BY",
    "NO_DIR_IN_CREATE",
    "NO_AUTO_VALUE_ON_ZERO",
    "NO_BACKSLASH_ESCAPES",
    "STRICT_TRANS_TABLES",
    "STRICT_ALL_TABLES",
    "NO_ZERO_IN_DATE",
    "NO_ZERO_DATE",
    "ERROR_FOR_DIVISION_BY_ZERO",
    "TRADITIONAL",
    "NO_AUTO_CREATE_USER",
    "NO_ENGINE_SUBSTITUTION",
];

const TRADITIONAL: &str = "STRICT_TRANS_TABLES,STRICT_ALL_TABLES,NO_ZERO_IN_DATE,NO_ZERO_DATE,ERROR_FOR_DIVISION_BY_ZERO,NO_ENGINE_SUBSTITUTION";

const FIRST_MODES: &str = "ONLY_FULL_GROUP_BY,STRICT_TRANS_TABLES,NO_ZERO_IN_DATE,NO_ZERO_DATE,ERROR_FOR_DIVISION_BY_ZERO,NO_ENGINE_SUBSTITUTION";

/// A bit for each of [`MODES`].
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct Modes(u16);

impl Modes {
    pub(super) fn parse(text: &str) -> Result<Self> {
        let mut names = text.split(',').map(str::trim).filter(|name| !name.is_empty());
        names.try_fold(Self(0), |modes, name| {
            let bit = MODES.iter().position(|mode| mode.eq_ignore_ascii_case(name));
            let bit = bit.ok_or_else(|| unsupported(format!("the sql_mode {name:.64}")))?;
            let implied = if MODES[bit] == "TRADITIONAL" { Self::parse(TRADITIONAL)?.0 } else { 0 };
            Ok(Self(modes.0 | 1 << bit | implied))
        })
    }

    pub(super) fn names(self) -> impl Iterator<Item = &'static str> {
        MODES.into_iter().enumerate().filter(move |(bit, _)| self.0 >> bit & 1 == 1).map(|(_, name)| name)
    }

    pub(crate) fn has(self, mode: &str) -> bool {
        self.names().contains(mode)
    }
}

impl Default for Modes {
    fn default() -> Self {
        Self::parse(FIRST_MODES).unwrap_or(Self(0))
    }
}
