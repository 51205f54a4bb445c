//! A place in a server's binlogs.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A binlog file's name and an offset in it, written `binlog.000042:1234`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Position {
    pub file: String,
    pub offset: u64,
}

/// Text that is not a [`Position`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("'{0}' is not a binlog position, such as binlog.000042:1234")]
pub struct ParsePositionError(String);

impl Position {
    /// The number that ends the file's name, by which a server orders its binlogs.
    pub fn file_number(&self) -> Option<u32> {
        parse_digits(self.file.rsplit_once('.')?.1)
    }

    /// Whether it is at or after `other`, a position of the same server.
    pub fn reaches(&self, other: &Self) -> bool {
        (self.file_number(), self.offset) >= (other.file_number(), other.offset)
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.offset)
    }
}

impl FromStr for Position {
    type Err = ParsePositionError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.rsplit_once(':')
            .filter(|(file, _)| !file.is_empty())
            .and_then(|(file, offset)| Some(Self { file: file.to_owned(), offset: parse_digits(offset)? }))
            .ok_or_else(|| ParsePositionError(text.to_owned()))
    }
}

/// Unlike `str::parse`, takes no sign.
pub(crate) fn parse_digits<T: FromStr>(text: &str) -> Option<T> {
    text.parse().ok().filter(|_| text.bytes().all(|byte| byte.is_ascii_digit()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn position_past_four_gibibytes_round_trips() {
        let position: Position = "db.1-bin.1000042:5000000000".parse().unwrap();
        assert_eq!((position.file_number(), position.offset), (Some(1_000_042), 5_000_000_000));
        assert_eq!(position.to_string(), "db.1-bin.1000042:5000000000");
    }

    #[test]
    fn text_without_a_file_and_an_offset_is_refused() {
        for text in ["binlog.000042", ":4", "binlog.000042:", "binlog.000042:+4"] {
            assert!(text.parse::<Position>().is_err(), "{text}");
        }
    }

    #[test]
    fn renamed_file_has_no_number() {
        assert_eq!(Position { file: "binlog.000042.bak".into(), offset: 4 }.file_number(), None);
    }
}
