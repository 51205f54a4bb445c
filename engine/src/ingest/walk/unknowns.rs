//! Telling the user what a walk has left unknown.

use std::collections::BTreeMap;

use itertools::Itertools;
use rowback_formats::ColumnId;

use super::Walk;
use crate::catalog::{Base, Logs};

/// How many tables a note names.
const NAMED_TABLES: usize = 5;

impl Walk<'_> {
    /// Says what this ingest could not make exact, so that no one first learns it in an outage.
    pub(super) fn note_unknowns(&mut self) {
        let draft = &self.pipeline.timeline.draft;
        let (source, logs) = (&draft.source, Logs::new(draft.logs.values().cloned()));
        let mut by_note = BTreeMap::<String, Vec<String>>::new();
        for era in draft.eras().filter(|era| draft.stored(era.id) != Some(era)) {
            let (stored, shape) = (draft.stored(era.id), era.last_shape());
            let mut note = |text: String| by_note.entry(text).or_default().push(shape.name.to_string());
            if let Some(halt) =
                era.halt.as_ref().filter(|_| era.end.is_none() && stored.is_none_or(|stored| stored.halt != era.halt))
            {
                note(format!("not known from {} on: {}", source.place(halt.stamp), halt.cause));
            } else if stored.is_none() && logs.reach(era.from) < era.exact_from {
                note(format!(
                    "exact once the log from {} to {} is ingested",
                    source.place(era.from),
                    source.place(era.exact_from)
                ));
            }
            if stored.is_none() && era.base == Base::Snapshot {
                let names = |ids: &[ColumnId]| {
                    ids.iter().filter_map(|id| Some(&shape.def.as_ref()?.column(*id)?.name)).join(", ")
                };
                for (columns, how) in
                    [(names(&era.unknown_columns), "leaves out"), (names(&era.inexact_columns), "may have rounded")]
                {
                    if !columns.is_empty() {
                        note(format!("the dump {how} the values of {columns}"));
                    }
                }
            }
        }
        for (note, tables) in by_note {
            let more =
                tables.len().checked_sub(NAMED_TABLES).filter(|more| *more > 0).map(|more| format!(" and {more} more"));
            self.report.notes.push(format!(
                "{}{}: {note}",
                tables.iter().take(NAMED_TABLES).join(", "),
                more.unwrap_or_default()
            ));
        }
        if !self.inputs.is_empty() && self.delivery.follower.is_none() {
            self.report.notes.extend(logs.gaps().map(|(before, after)| source.describe_gap(before, Some(after.slot))));
        }
    }
}
