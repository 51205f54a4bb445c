//! Cascades into a snapshot that is still in its window, where any row may be ahead of the log.
//!
//! Such a row is none the worse for a cascade that it already shows, as it no longer holds the parent's old key. It can
//! be caught by one that was never meant for it only if it has come to hold that key since. If a logged change gave it
//! the key, the replay of that change mends it, provided that the image is whole. If another cascade did, nothing does.

use std::collections::HashSet;

use foldhash::fast::RandomState;

use super::lookups::{Reference, RowId};

/// What cascades have done to one era in its window.
#[derive(Default)]
pub(super) struct Replay {
    /// The keys that parents have given up.
    vacated: HashSet<Reference, RandomState>,
    pub reached_rows: HashSet<RowId, RandomState>,
}

impl Replay {
    /// Notes that children are to leave `from`, and says whether they can safely be moved `to` another key.
    pub(super) fn vacate(&mut self, from: Reference, to: Option<Reference>) -> bool {
        to == Some(from) || {
            self.vacated.insert(from);
            to.is_none_or(|to| !self.vacated.contains(&to))
        }
    }
}
