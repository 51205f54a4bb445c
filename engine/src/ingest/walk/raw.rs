//! Which of a log file's own bytes the archive keeps.

use rowback_formats::binlog::redactions;

use super::Walk;
use crate::catalog::{Keeping, LogFile, Record};
use crate::files::raw_log;
use crate::ingest::input::LogInput;
use crate::{Error, Result};

impl Walk<'_> {
    /// Keeps the file's bytes as far as they are pending or asked for, and lets go of those that no longer are.
    pub(super) fn keep_raw(&mut self, log: &mut LogFile, input: Option<&LogInput>, was_read_whole: bool) -> Result<()> {
        if log.keeping == Keeping::Never {
            return Ok(());
        }
        let pending_end = self.pipeline.last_pending.offset().max(log.prepared.last().map_or(0, |last| last.end));
        // The raw log has the rows of every table, also of those that the user wants kept out.
        let may_keep = self.delivery.tables.exclusions.is_empty();
        if input.is_some() && !may_keep {
            self.note_not_kept(log, pending_end);
        }
        // What is kept has no holes, and an input made of relay logs can begin after it ends.
        let (keeping, was_verbatim) = (self.delivery.keeping, log.keeping > Keeping::Pending);
        let is_asked = keeping > Keeping::Pending;
        let kept_end = if is_asked && !was_verbatim { log.head_end } else { log.raw_end.max(log.head_end) };
        let is_too_late = |input: &&LogInput| input.header.end > kept_end;
        if let Some(input) = input.filter(is_too_late).filter(|_| is_asked || pending_end > kept_end) {
            let path = input.path.display();
            self.report.notes.push(format!("the bytes of {path} are not kept, as those before them were not"));
        }
        let input = input.filter(|input| may_keep && !is_too_late(input));
        if is_asked && input.is_some() {
            // What was kept so far may have its passwords blanked.
            self.cut_raw(log, if was_verbatim { log.raw_end } else { 0 })?;
            log.keeping = log.keeping.max(keeping);
        }
        let needed_end = match (log.keeping > Keeping::Pending, was_read_whole) {
            (true, _) => log.end,
            (false, true) => pending_end,
            (false, false) => pending_end.max(log.raw_end),
        };
        match input {
            Some(input) if needed_end > log.raw_end => self.extend_raw(log, input, needed_end),
            _ => self.cut_raw(log, needed_end),
        }
    }

    fn extend_raw(&mut self, log: &mut LogFile, input: &LogInput, end: u64) -> Result<()> {
        let patches = match log.keeping > Keeping::Pending {
            true => Vec::new(),
            false => {
                redactions(input.open()?, input.header.end..end).map_err(|error| Error::in_file(&input.path, error))?
            }
        };
        let offsets = std::mem::replace(&mut log.raw_end, end)..end;
        let pieces =
            raw_log::keep(input.open()?, log.slot, offsets, patches.into(), &self.staging, self.archive.budget())?;
        pieces.into_iter().for_each(|piece| self.pipeline.timeline.draft.add(Record::RawLog(piece)));
        Ok(())
    }

    pub(super) fn cut_raw(&mut self, log: &mut LogFile, end: u64) -> Result<()> {
        if end < log.raw_end {
            let draft = &mut self.pipeline.timeline.draft;
            let pieces = self.archive.index().raw_logs_of(draft.source.id, log.slot)?.into_iter();
            let spare = pieces.filter(|piece| piece.from.offset() >= end);
            spare.for_each(|piece| draft.remove(Record::RawLog(piece)));
            log.raw_end = end;
        }
        Ok(())
    }

    fn note_not_kept(&mut self, log: &LogFile, pending_end: u64) {
        let consequence = match (self.delivery.keeping == Keeping::ForGood, pending_end > log.raw_end) {
            (true, _) => "--keep-log keeps nothing",
            (false, true) => {
                "rows that wait for a dump or a snapshot are not kept; ingest these logs again along with it"
            }
            (false, false) => return,
        };
        let note = format!("a log's own bytes would show what this source excludes, so {consequence}");
        if !self.report.notes.contains(&note) {
            self.report.notes.push(note);
        }
    }
}
