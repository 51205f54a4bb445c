//! What storage engines do to rows without logging it under their table's name.

use std::sync::Arc;

use itertools::Itertools;
use rowback_formats::{TableDef, TableName};

use super::Timeline;
use crate::catalog::{Cause, Ending, Era, EraId};
use crate::{Ordinal, Result, Stamp};

impl Timeline {
    /// Takes in a write to `written`. With no definition it may be a MERGE table, whose rows are those of some MyISAM
    /// tables among `candidates`.
    pub(in crate::ingest) fn halt_members<'n>(
        &mut self,
        written: &TableName,
        candidates: impl Iterator<Item = &'n TableName>,
        stamp: Stamp,
    ) {
        if self.definition(written, stamp).is_some() {
            return;
        }
        let eras = candidates.flat_map(|name| self.receivers(name));
        for era in eras.filter(|era| self.definition_under(*era, "MyISAM").is_some()).collect_vec() {
            let why =
                format!("it may be a member of {written}, a MERGE table for all that is known, which was changed");
            self.halt(era, stamp, Cause::Event(why));
        }
    }

    /// A `TRUNCATE` of a MERGE table empties its members, and names none of them.
    pub(in crate::ingest) fn halt_truncated_members(&mut self, truncated: &TableName, stamp: Stamp) {
        if self.visible(truncated, stamp).next().is_some() && self.definition(truncated, stamp).is_none() {
            let names = self.all_receivers().into_iter().map(|era| self.draft[era].last_shape().name.clone());
            self.halt_members(truncated, names.collect_vec().iter(), stamp);
        }
    }

    /// A restart empties them. The server logs that only when it next opens each, which may be never.
    pub(super) fn empty_memory_tables(&mut self, stamp: Stamp) -> Result<()> {
        for era in self.all_receivers().into_iter().sorted() {
            if let Some(def) = self.definition_under(era, "MEMORY").filter(|_| !self.draft[era].is_left_out()) {
                let empty = Era::new(era, stamp, self.draft[era].last_shape().name.clone(), Some(def.clone()));
                self.succeed(era, empty, Ordinal::new(1, 0), Ending::Truncated)?;
            }
        }
        Ok(())
    }

    /// Whether the `DELETE` that MySQL 5.7 logs on opening a MEMORY table finds no row, and so fires no trigger.
    /// The live era must have been flushed.
    pub(in crate::ingest) fn is_empty_memory_table(&self, name: &TableName, stamp: Stamp) -> Result<bool> {
        let mut is_certain = false;
        for id in self.visible(name, stamp) {
            let (era, files) = (&self.draft[id], self.draft.files(id)?);
            let has_rows = !files.tiles.is_empty() || files.runs.iter().any(|run| run.first <= stamp);
            match era.shape_at(stamp).def.as_ref().filter(|def| def.engine == "MEMORY") {
                // A snapshot may have read the table only after this.
                Some(def) if !has_rows && !era.is_halted_at(stamp) => {
                    is_certain |= era.exact_from < stamp || (def.triggers.is_empty() && !era.hidden_triggers)
                }
                _ => return Ok(false),
            }
        }
        Ok(is_certain)
    }

    fn definition_under(&self, era: EraId, engine: &str) -> Option<&Arc<TableDef>> {
        self.draft[era].last_shape().def.as_ref().filter(|def| def.engine == engine)
    }
}
