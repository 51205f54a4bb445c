//! Places in a source's log.

use std::fmt;
use std::str::FromStr;

use rowback_formats::Position;
use serde::{Deserialize, Serialize};

use crate::Error;

const OFFSET_BITS: u32 = 36;
const ROW_BITS: u32 = 36;

/// A commit's place in its source's log: `(epoch base + file number) << 36 | end offset`.
///
/// "As of" a stamp means every commit at or below it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Stamp(pub u64);

/// A log file's place among all of its source's files: its epoch's base plus its number.
pub(crate) type Slot = u32;

impl Stamp {
    /// Below every commit.
    pub(crate) const ZERO: Self = Self(0);
    /// The end of a row version that has not ended.
    pub const OPEN: Self = Self(i64::MAX as u64);
    pub(crate) const MAX_OFFSET: u64 = (1 << OFFSET_BITS) - 1;
    /// Dumps that give no log position lie in this slot, below every log.
    pub(crate) const DETACHED_SLOT: Slot = 0;

    pub(crate) fn new(slot: Slot, offset: u64) -> Self {
        Self(u64::from(slot) << OFFSET_BITS | offset.min(Self::MAX_OFFSET))
    }

    pub(crate) fn slot(self) -> Slot {
        (self.0 >> OFFSET_BITS) as Slot
    }

    pub(crate) fn offset(self) -> u64 {
        self.0 & Self::MAX_OFFSET
    }

    pub(crate) fn is_detached(self) -> bool {
        self.slot() == Self::DETACHED_SLOT
    }

    pub(crate) fn previous(self) -> Self {
        Self(self.0.saturating_sub(1))
    }

    pub(crate) fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

/// Orders the row changes of one commit: `statement number << 36 | place in the statement`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Ordinal(pub u64);

impl Ordinal {
    /// Marks a version that no statement opened or closed, such as a snapshot's row. Statements count from 1.
    pub const BASE: Self = Self(0);
    pub(crate) const MAX_STATEMENT: u32 = (1 << (63 - ROW_BITS)) - 1;

    pub(crate) fn new(statement: u32, place: u64) -> Self {
        Self(u64::from(statement) << ROW_BITS | place)
    }

    /// That of a statement's first row.
    pub fn first_of(statement: u32) -> Self {
        Self::new(statement, 0)
    }

    /// The number of its statement in the transaction.
    pub fn statement(self) -> u32 {
        (self.0 >> ROW_BITS) as u32
    }
}

/// Names one logged statement, as in `binlog.000042:1234/3`: where its transaction ends, and its number there.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StatementId {
    pub position: Position,
    pub number: u32,
}

impl fmt::Display for StatementId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.position, self.number)
    }
}

impl FromStr for StatementId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parse = |(position, number): (&str, &str)| {
            Some(Self { position: position.parse().ok()?, number: number.parse().ok()? })
        };
        text.rsplit_once('/')
            .and_then(parse)
            .ok_or_else(|| Error::Usage(format!("`{text}` is not a statement ID, such as binlog.000042:1234/3")))
    }
}
