//! Walking one log file: from the input, from what was kept of it, or from the commit log alone.

use std::path::PathBuf;

use rowback_formats::GtidSet;
use rowback_formats::binlog::{BinlogReader, Ending, Event};

use super::Walk;
use super::clock::Clock;
use super::placing::tail_fingerprint;
use super::reader::{Numbering, Reader};
use crate::catalog::{Arrival, Base, Cause, Era, LogFile};
use crate::files::commit_log::{Commit, Kind, Outcome, Rows};
use crate::files::raw_log;
use crate::ingest::input::LogInput;
use crate::ingest::pipeline::Action;
use crate::stamp::Slot;
use crate::{Error, Ordinal, Result, Stamp};

/// Progress is reported in steps of this size.
const PROGRESS_BYTES: u64 = 1 << 20;

impl Walk<'_> {
    pub(super) fn walk_file(&mut self, slot: Slot, input: Option<&LogInput>) -> Result<()> {
        self.pipeline.last_pending = Stamp::ZERO;
        let stored = self.pipeline.timeline.draft.logs.get(&slot).cloned();
        let input = input.filter(|input| stored.as_ref().is_none_or(|stored| input.size_bytes >= stored.end));
        let Some(mut log) = stored.clone().or_else(|| input.map(|input| self.unread(slot, input))) else {
            return Ok(());
        };
        // Relay logs do not list the GTIDs that came before a file.
        let earlier = self.pipeline.timeline.draft.logs.get(&(slot - 1));
        if let Some(earlier) = earlier.filter(|earlier| log.is_relayed && earlier.leads_to(&log)) {
            log.previous_gtids.union_with(&earlier.executed());
        }
        let mut was_read_whole = true;
        if let Some(stored) = &stored {
            was_read_whole = self.walk_again(stored)?;
            self.undecided.recall(stored);
        }
        self.do_tasks_until(log.end_stamp(), &log.executed())?;
        // A follower's stream has taken all of its logs already.
        if let Some(input) = input.filter(|_| !log.closed && self.delivery.follower.is_none()) {
            self.disown_false_join(&log, input)?;
            self.walk_new(&mut log, input)?;
        }
        self.keep_raw(&mut log, input, was_read_whole)?;
        self.pipeline.timeline.draft.logs.insert(slot, log);
        Ok(())
    }

    /// With no GTIDs, a cut copy of the last file before a restart passes for what a crash left. If `input` shows that
    /// the archive made that mistake, the tables that it carried over the cut lack changes.
    fn disown_false_join(&mut self, log: &LogFile, input: &LogInput) -> Result<()> {
        let timeline = &mut self.pipeline.timeline;
        let (end, reach) = (log.end_stamp(), timeline.draft.stored_logs.reach(log.end_stamp()));
        if reach == end {
            return Ok(());
        }
        let missed = input.reader_from(log.end)?.next_transaction();
        if missed.map_err(|error| Error::in_file(&input.path, error))?.is_none() {
            return Ok(());
        }
        let why = format!(
            "a copy of {} that ended at offset {} was taken for whole, so changes are missing; ingest the whole files \
             into a new archive",
            input.name, log.end
        );
        let is_carried = |era: &&Era| match era.base {
            Base::Derived if (end..=reach).contains(&era.from) => true,
            _ => era.spans(end) && timeline.draft.stored_logs.reach(era.from) == reach,
        };
        for era in timeline.draft.eras().filter(is_carried).map(|era| era.id).collect::<Vec<_>>() {
            timeline.halt(era, timeline.draft[era].from.max(end.next()), Cause::Event(why.clone()));
        }
        Ok(())
    }

    /// Brings the live eras through what an earlier ingest saw. Says whether it had reason to read all of that.
    fn walk_again(&mut self, log: &LogFile) -> Result<bool> {
        self.pipeline.is_recording = false;
        let mut executed = log.previous_gtids.clone();
        self.do_tasks_until(Stamp::new(log.slot, log.head_end), &executed)?;
        if !self.has_work_before(log.end_stamp()) {
            return Ok(false);
        }
        let opened = self.open_log(Stamp::new(log.slot, log.head_end))?;
        let kept_end = opened.as_ref().map_or(0, |(_, end)| log.end.min(*end));
        if let Some((mut reader, _)) = opened {
            while let Some(commit) = reader.next_commit()?.filter(|commit| commit.stamp.offset() <= kept_end) {
                self.begin_commit(&commit, &mut executed)?;
                self.retry_halts_at(&commit)?;
                if !self.has_work_before(log.end_stamp()) {
                    return self.pipeline.drain().map(|()| false);
                }
                // With no era to take it, a commit is read only to learn whether its bytes must be kept.
                let is_spare = self.delivery.follower.is_some() && self.pipeline.timeline.is_idle();
                if !(is_spare && commit.outcome == Outcome::Committed) {
                    self.take_transaction(&commit, &mut reader).map_err(|error| error.within_file(&reader.path))?;
                }
            }
        }
        self.replay_commit_log(log, Stamp::new(log.slot, kept_end), &mut executed)?;
        self.pipeline.drain().map(|()| true)
    }

    /// A reader that stands at `from`, of the input or else of what was kept, and the offset up to which it has the file.
    pub(in crate::ingest) fn open_log(&self, from: Stamp) -> Result<Option<(Reader, u64)>> {
        let (draft, slot) = (&self.pipeline.timeline.draft, from.slot());
        let known = draft.logs.get(&slot);
        let reaches = |input: &LogInput| known.is_none_or(|known| input.size_bytes >= known.end);
        let (bytes, end) = match (self.inputs.get(&slot), known) {
            (Some(input), _) if input.header.end <= from.offset() && reaches(input) => {
                (input.open()?, input.size_bytes)
            }
            (_, Some(known)) if known.raw_end > 0 => {
                let pieces = self.archive.index().raw_logs_of(draft.source.id, slot)?;
                let bytes =
                    raw_log::restore(pieces, self.archive.store(), self.archive.budget(), &self.archive.scratch_dir())?;
                let end = known.raw_end.min(bytes.len());
                (bytes, end)
            }
            _ => return Ok(None),
        };
        let path = PathBuf::from(self.log_label(slot));
        let mut inner = BinlogReader::open(bytes).map_err(|error| Error::in_file(&path, error))?;
        inner.seek(from.offset()).map_err(|error| Error::in_file(&path, error))?;
        let repeated =
            self.inherited(slot).difference(&known.map(|log| log.previous_gtids.clone()).unwrap_or_default());
        Ok(Some((Reader::new(inner, slot, path, repeated), end)))
    }

    /// The transactions that the epochs before this slot's hold.
    fn inherited(&self, slot: Slot) -> GtidSet {
        self.pipeline.timeline.draft.source.epoch_of(slot).map(|epoch| epoch.inherited.clone()).unwrap_or_default()
    }

    fn has_work_before(&self, stamp: Stamp) -> bool {
        let timeline = &self.pipeline.timeline;
        !timeline.is_idle()
            || self.agenda.opens_before(stamp)
            || self.retries.any_blind_until(stamp, &timeline.draft, |xid| self.undecided.holds(xid))
    }

    /// The commit log has all of DDL, and says which tables had rows changed.
    fn replay_commit_log(&mut self, log: &LogFile, after: Stamp, executed: &mut GtidSet) -> Result<()> {
        let files = self.archive.index().commit_logs_of(self.pipeline.timeline.draft.source.id, log.slot)?;
        let mut last = (after, 0);
        for file in files.iter().filter(|file| file.last > after) {
            for rows in Rows::blocks(self.archive.files().open(&file.file)?) {
                let statements = rows.statements()?;
                for (row, commit) in rows.commits()?.iter().enumerate().filter(|(_, commit)| commit.stamp > after) {
                    if commit.stamp != last.0 {
                        self.begin_commit(commit, executed)?;
                    }
                    if !self.has_work_before(log.end_stamp()) {
                        return Ok(());
                    }
                    let statement = statements.get(row);
                    let (ordinal, sql) = (Ordinal::new(statement.number, 0), statement.sql.unwrap_or_default());
                    // DDL has a row for each of its tables.
                    let is_first_row = std::mem::replace(&mut last, (commit.stamp, statement.number)) != last;
                    match (statement.effect.kind, statement.context, statement.table) {
                        (Kind::Nothing, ..) if let Outcome::XaCommitted(xid) = &commit.outcome => {
                            self.take_blind_commit(commit, xid)?
                        }
                        (Kind::Lost, ..) => self.take_loss(commit, ordinal, &String::from_utf8_lossy(sql))?,
                        (_, Some(context), _) if is_first_row => self.take_query(commit, ordinal, sql, context)?,
                        (Kind::Statement, None, table) => {
                            self.pipeline.drain()?;
                            self.pipeline.timeline.halt_writes(table.cloned().as_slice(), true, commit.stamp)
                        }
                        (_, None, Some(table)) => {
                            self.pipeline.push_effect(commit, ordinal, table, statement.effect)?
                        }
                        _ => {}
                    }
                }
            }
        }
        Ok(())
    }

    /// Reads an input on from where the archive's knowledge of it ends.
    pub(super) fn walk_new(&mut self, log: &mut LogFile, input: &LogInput) -> Result<()> {
        self.pipeline.is_recording = true;
        let inherited = self.inherited(log.slot);
        let repeated = inherited.difference(&log.executed());
        let mut reader = Reader::new(input.reader_from(log.end)?, log.slot, input.path.clone(), repeated);
        let earlier = self.pipeline.timeline.draft.logs.get(&(log.slot - 1));
        let mut clock = Clock::survey(log, input, earlier, self.inputs.get(&(log.slot + 1)).map(AsRef::as_ref))?;
        let (mut executed, mut reported) = (log.executed(), 0);
        while let Some(mut commit) = reader.next_commit()? {
            commit.time_micros = clock.correct(commit.stamp.offset(), commit.time_micros);
            self.begin_commit(&commit, &mut executed)?;
            self.take_transaction(&commit, &mut reader).map_err(|error| error.within_file(&reader.path))?;
            self.report.transactions += 1;
            if commit.stamp.offset() >= reported + PROGRESS_BYTES {
                self.progress.advance(commit.stamp.offset() - std::mem::replace(&mut reported, commit.stamp.offset()));
            }
        }
        self.pipeline.drain().map_err(|error| error.within_file(&input.path))?;
        self.pipeline.output.end_commit_log(&mut self.pipeline.timeline.draft)?;
        self.progress.advance(input.size_bytes.saturating_sub(reported));
        let is_recovered = !input.header.is_in_use && reader.inner.ending() == Ending::Open;
        log.is_recovered = is_recovered || (log.is_recovered && log.end == reader.inner.offset());
        log.end = reader.inner.offset();
        // Until its own first commit, the server held less than the archive does.
        if log.gtids.is_subset(&inherited) {
            log.start = log.start.max(reader.repeated_until);
        }
        executed.union_with(&reader.passed_over);
        log.prepared = self.undecided.in_file(log.slot);
        log.gtids = executed.difference(&log.previous_gtids);
        log.tail_fingerprint = tail_fingerprint(input, log.end)?;
        log.is_relayed |= input.relayed_from.is_some();
        self.report.notes.extend(clock.settle(log, &reader.inner.ending(), &input.path));
        let unfinished = |how: String| {
            format!(
                "{} {how}; it was read up to its last whole transaction, at offset {}",
                input.path.display(),
                log.end
            )
        };
        match reader.inner.ending() {
            Ending::Rotated { .. } | Ending::Stopped { .. } => log.closed = true,
            Ending::Open => self.report.notes.push(unfinished("is still being written, or was never closed".into())),
            Ending::Truncated { dropped_bytes } => {
                self.report.notes.push(unfinished(format!(
                    "is truncated or still being written, with {dropped_bytes} bytes left over"
                )));
            }
        }
        self.do_tasks_until(log.end_stamp(), &executed)
    }

    pub(super) fn take_events(
        &mut self,
        commit: &Commit,
        mut next_event: impl FnMut() -> Result<Option<Event>>,
    ) -> Result<()> {
        let mut numbering = Numbering::default();
        while let Some(event) = next_event()? {
            let ordinal = numbering.next(&event, commit)?;
            match event {
                Event::Rows(event) => self.pipeline.push_rows(commit, ordinal, event)?,
                Event::RowsQuery(sql) => self.pipeline.push(commit, ordinal, Action::Text(sql))?,
                Event::Query { sql, context } => self.take_query(commit, ordinal, &sql, &context)?,
                Event::Lost(why) => self.take_loss(commit, ordinal, &why)?,
            }
        }
        if numbering == Numbering::default() {
            self.pipeline.push(commit, Ordinal::new(1, 0), Action::Nothing)?;
        }
        Ok(())
    }

    /// The record of a file of which only the header has been read.
    pub(super) fn unread(&self, slot: Slot, input: &LogInput) -> LogFile {
        let header = &input.header;
        let begun = self.pipeline.timeline.draft.source.epoch_of(slot).filter(|epoch| epoch.first == slot);
        let follows =
            begun.and_then(|epoch| if let Some(Arrival::Joined(end)) = epoch.arrival { Some(end) } else { None });
        LogFile {
            slot,
            start: input.start(),
            follows,
            is_relayed: input.relayed_from.is_some(),
            head_end: header.end,
            end: header.end,
            follows_restart: header.follows_restart && follows.is_none(),
            head_fingerprint: header.fingerprint,
            from_micros: i64::MAX,
            previous_gtids: header.previous_gtids.clone(),
            ..LogFile::default()
        }
    }
}
