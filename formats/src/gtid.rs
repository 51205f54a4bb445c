//! Global transaction identifiers, MySQL's and MariaDB's.

mod intervals;
mod set;
#[cfg(test)]
mod tests;

use std::fmt;
use std::str::FromStr;

use uuid::Uuid;

use crate::position::parse_digits;
pub use set::GtidSet;

/// One transaction's identifier: `uuid:7` or `uuid:tag:7` on MySQL, `0-1-7` on MariaDB.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Gtid {
    pub origin: GtidOrigin,
    pub number: u64,
}

/// All of a [`Gtid`] but its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum GtidOrigin {
    MySql {
        server: Uuid,
        tag: GtidTag,
    },
    /// The servers of a domain share one sequence of numbers.
    MariaDb {
        domain: u32,
        server: u32,
    },
}

/// The tag of a MySQL GTID, in lower case. The default is no tag.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GtidTag([u8; 32]);

/// Text that is not a GTID, an origin or a set.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("'{text}' is not a {expected}")]
pub struct ParseGtidError {
    text: String,
    expected: &'static str,
}

impl ParseGtidError {
    fn new(text: &str, expected: &'static str) -> Self {
        Self { text: format!("{text:.200}"), expected }
    }
}

impl GtidTag {
    /// `None` unless the text is empty or an identifier of up to 32 characters.
    pub(crate) fn new(text: &[u8]) -> Option<Self> {
        let is_identifier = text.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'_')
            && !text.first().is_some_and(u8::is_ascii_digit);
        let mut tag = Self::default();
        tag.0.get_mut(..text.len())?.copy_from_slice(text);
        tag.0.make_ascii_lowercase();
        is_identifier.then_some(tag)
    }

    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0).unwrap_or_default().trim_end_matches('\0')
    }

    pub fn is_empty(&self) -> bool {
        self.0[0] == 0
    }
}

impl fmt::Debug for GtidTag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), f)
    }
}

impl GtidOrigin {
    fn parse(text: &str) -> Option<Self> {
        let (server, tag) = text.split_once(':').unwrap_or((text, ""));
        if let Ok(server) = Uuid::try_parse(server) {
            return Some(Self::MySql { server, tag: GtidTag::new(tag.as_bytes())? });
        }
        let (domain, server) = text.split_once('-')?;
        Some(Self::MariaDb { domain: parse_digits(domain)?, server: parse_digits(server)? })
    }

    /// What stands between this origin and a number.
    fn separator(self) -> char {
        match self {
            Self::MySql { .. } => ':',
            Self::MariaDb { .. } => '-',
        }
    }
}

impl fmt::Display for GtidOrigin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::MySql { server, tag } if tag.is_empty() => write!(f, "{server}"),
            Self::MySql { server, tag } => write!(f, "{server}:{}", tag.as_str()),
            Self::MariaDb { domain, server } => write!(f, "{domain}-{server}"),
        }
    }
}

impl FromStr for GtidOrigin {
    type Err = ParseGtidError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::parse(text).ok_or_else(|| ParseGtidError::new(text, "GTID's origin"))
    }
}

impl Gtid {
    fn parse(text: &str) -> Option<Self> {
        let (origin, number) = text.rsplit_once([':', '-'])?;
        let gtid = Self { origin: GtidOrigin::parse(origin)?, number: parse_digits(number)? };
        (gtid.number > 0 && text[origin.len()..].starts_with(gtid.origin.separator())).then_some(gtid)
    }
}

impl fmt::Display for Gtid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.origin, self.origin.separator(), self.number)
    }
}

impl FromStr for Gtid {
    type Err = ParseGtidError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::parse(text.trim()).ok_or_else(|| ParseGtidError::new(text, "GTID"))
    }
}
