//! Telling whether a dump has changes from after its position.
//!
//! `--single-transaction` holds only InnoDB's tables still, and the file does not say whether the others were locked.
//! So while the dump may have been running, each change to those must find the row as it expects it.

use rowback_formats::binlog::PartialRow;

use super::complete::{as_logged, is_logged};
use super::table::ResolvedTable;
use crate::Result;
use crate::catalog::{Cause, Era, EraId, Unlocked};
use crate::ingest::timeline::Timeline;

impl ResolvedTable {
    /// Halts the era from its start, and gives false, if its dump may have the change already.
    pub(super) fn check_dump(&mut self, timeline: &mut Timeline, era: EraId, row: &PartialRow) -> Result<bool> {
        let record = &mut timeline.draft[era];
        if record.unlocked.is_none() || self.awaits(record, row)? {
            record.unlocked.take_if(|unlocked| *unlocked == Unlocked::UntilAChangeFits);
            return Ok(true);
        }
        timeline.halt(era, self.exact_from, Cause::AheadOfPosition);
        Ok(false)
    }

    /// False too where the image cannot show it, and for a row without a key that is inserted beside a twin from
    /// the dump.
    fn awaits(&mut self, era: &Era, row: &PartialRow) -> Result<bool> {
        let is_insert = row.before.is_empty();
        let image = if is_insert { &row.after } else { &row.before };
        let logged = as_logged(image);
        if !self.key_positions().all(|position| is_logged(&image[position])) {
            return Ok(false);
        }
        let id = self.id(&logged)?;
        let Some(stored) = self.mirror.as_ref().map(|mirror| mirror.get(id)).transpose()?.flatten() else {
            self.not_in_dump.extend(is_insert.then_some(id));
            return Ok(is_insert);
        };
        if self.not_in_dump.contains(&id) {
            return Ok(true);
        }
        let mut columns = self.def.columns.iter().zip(image.iter().zip(&logged).zip(stored.values()));
        Ok(!is_insert
            && columns.all(|(column, ((image, logged), stored))| {
                !era.knows_exactly(column) || (is_logged(image) && *logged == stored)
            }))
    }
}
