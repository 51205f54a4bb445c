//! Why a value cannot be converted exactly.

use crate::Charset;

/// A value that cannot be converted, or not with certainty.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ValueError {
    #[error("the bytes are not valid {0} text")]
    InvalidText(Charset),
    #[error("the {0} text has a character with no known Unicode equivalent")]
    Undecodable(Charset),
    #[error("{charset} has no known encoding of {character:?}")]
    Unencodable { character: char, charset: Charset },
    #[error("{0:?} is neither an offset such as +08:00 nor a time zone such as Europe/Paris")]
    UnknownTimeZone(String),
    #[error("{time} {problem} in the time zone {zone}")]
    NoSingleInstant { time: String, zone: String, problem: &'static str },
    #[error("the value {literal} {problem}")]
    Unstorable { literal: String, problem: &'static str },
    #[error("a row has a label in which the server's ? may stand for an emoji or another character that utf8mb3 lacks")]
    HiddenLabel,
    #[error("the value is not of its column's type")]
    WrongKind,
}
