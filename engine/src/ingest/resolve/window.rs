//! Cascades into a snapshot that is still in its window, where any row may be ahead of the log.
//!
//! Such a row is none the worse for a cascade that it already shows, as it no longer holds the parent's old key. It can
//! be caught by one that was never meant for it only if it has come to hold that key since. If a logged change gave it
//! the key, the replay of that change mends it, provided that the image is whole. If another cascade did, nothing does.

use std::collections::HashSet;

use foldhash::fast::RandomState;
use rowback_formats::binlog::{Logged, PartialRow};

use super::complete::is_logged;
use super::lookups::{Reference, RowId};
use super::table::ResolvedTable;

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

/// Whether a partial update gives the right row whether or not that shows it already. An earlier ingest's `replay` is
/// lost, unless this one `sees_whole_window`.
pub(super) fn can_repeat(
    update: &PartialRow,
    (table, id): (&ResolvedTable, RowId),
    replay: Option<&Replay>,
    sees_whole_window: bool,
) -> bool {
    let may_have_been_reached = replay.is_some_and(|replay| replay.reached_rows.contains(&id))
        || (!sees_whole_window && table.def.acting_parents().next().is_some());
    let moves =
        |position: usize| is_logged(&update.after[position]) && update.after[position] != update.before[position];
    !may_have_been_reached
        && !update.after.iter().any(|logged| matches!(logged, Logged::Edits(_)))
        && !table.key_positions().any(moves)
}
