//! What a walk has to do at given stamps, between commits: resume stored eras, open bases, and hand tables over.

use rowback_formats::{GtidSet, Position};

use super::Walk;
use crate::catalog::{Base, Cause, DatabaseFact, DatabaseState, Ending, Era, EraId, Mark, ObjectRecord, Unlocked};
use crate::ingest::draft::Draft;
use crate::ingest::{Capture, CapturedTable, Place};
use crate::{Error, Ordinal, Result, Stamp};

/// In the order that they are done at one stamp.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Task {
    /// Checks that the log's GTIDs fit those of the source's mark with this index.
    CheckMark(usize),
    /// An earlier ingest brought the era this far.
    Resume(EraId),
    /// A stored base becomes exact.
    Meet(EraId),
    /// The window of the delivery's capture with this index opens, and later closes at `until`.
    Open { capture: usize, until: Stamp },
    /// A new base becomes exact.
    Join(EraId),
    /// The window that opened at `from` closes.
    Forget { capture: usize, from: Stamp },
}

/// Tasks, the last of which is due first.
#[derive(Default)]
pub(super) struct Agenda(Vec<(Stamp, Task)>);

impl Agenda {
    /// [`Stamp::OPEN`] when none is left.
    pub(super) fn next_stamp(&self) -> Stamp {
        self.0.last().map_or(Stamp::OPEN, |(stamp, _)| *stamp)
    }

    /// Whether a capture's window opens below `stamp`, so that the log before it has work for it.
    pub(super) fn opens_before(&self, stamp: Stamp) -> bool {
        self.0.iter().rev().take_while(|(due, _)| *due < stamp).any(|(_, task)| matches!(task, Task::Open { .. }))
    }

    fn extend(&mut self, tasks: impl IntoIterator<Item = (Stamp, Task)>) {
        self.0.extend(tasks);
        self.0.sort_by(|left, right| right.cmp(left));
    }
}

impl Walk<'_> {
    pub(super) fn draw_up_agenda(&mut self) -> Result<()> {
        let mut tasks = Vec::new();
        for (index, capture) in self.delivery.clone().captures.iter().enumerate() {
            let (from, until) = self.place(capture)?;
            tasks.push((from, Task::Open { capture: index, until }));
        }
        let draft = &self.pipeline.timeline.draft;
        tasks.extend(draft.source.marks.iter().enumerate().map(|(index, mark)| (mark.stamp, Task::CheckMark(index))));
        for era in draft.all_eras() {
            tasks.extend(era.end.is_none().then(|| (draft.stored_logs.reach(era.from), Task::Resume(era.id))));
            tasks.extend((era.base == Base::Snapshot).then_some((era.exact_from, Task::Meet(era.id))));
        }
        self.agenda.extend(tasks);
        Ok(())
    }

    /// A dump names no server, and a later position would make another's rows the latest. A follower knows its server.
    fn check_kinship(&self, capture: &Capture) -> Result<()> {
        let Some(own) = capture.gtids.as_ref().filter(|gtids| !gtids.is_empty() && self.delivery.follower.is_none())
        else {
            return Ok(());
        };
        let Draft { source, logs, .. } = &self.pipeline.timeline.draft;
        let known = source.marks.iter().filter_map(|mark| mark.gtids.clone());
        let mut known = known.chain(logs.values().map(|log| log.executed())).filter(|it| !it.is_empty()).peekable();
        match known.peek().is_none() || known.any(|gtids| gtids.shares_origin(own)) {
            true => Ok(()),
            false => Err(source.foreign(&capture.label, "its GTIDs are all of servers that the archive has none of")),
        }
    }

    /// Gives a capture the stamps of its window, and notes what it says of the source as a whole.
    fn place(&mut self, capture: &Capture) -> Result<(Stamp, Stamp)> {
        let horizon = self.pipeline.timeline.draft.head.horizon.stamp;
        let reached = self.pipeline.timeline.draft.times_reached();
        self.check_kinship(capture)?;
        self.pipeline.timeline.learn_case(capture.name_case, Stamp::ZERO);
        let source = &mut self.pipeline.timeline.draft.source;
        source
            .admit_server(capture.flavor, capture.server_version)
            .map_err(|why| source.foreign(&capture.label, why))?;
        source.note_zones(&capture.time_zone, &capture.system_zone);
        let (from, until, fingerprint) = match &capture.place {
            Place::Window { from, to } => {
                let mut stamp = |position: &Position| match source.admit(&position.file, capture.server_id) {
                    Ok(slot) => Ok(Stamp::new(slot, position.offset)),
                    Err(why) => Err(source.foreign(&capture.label, why)),
                };
                (stamp(from)?, stamp(to)?, None)
            }
            Place::Detached { fingerprint, completed_seconds, .. } => {
                let detached = || source.marks.iter().filter(|mark| mark.stamp.is_detached());
                let known = detached().find(|mark| mark.fingerprint == Some(*fingerprint)).map(|mark| mark.stamp);
                let last = detached().next_back().map_or(Stamp::ZERO, |mark| mark.stamp);
                let mut stamp = completed_seconds
                    .map_or(last.next(), |seconds| Stamp::new(Stamp::DETACHED_SLOT, seconds.max(1) as u64));
                while detached().any(|mark| mark.stamp == stamp) {
                    stamp = stamp.next();
                }
                (known.unwrap_or(stamp), known.unwrap_or(stamp), Some(*fingerprint))
            }
        };
        if from < horizon {
            let (label, horizon) = (&capture.label, source.place(horizon));
            return Err(Error::Input(format!(
                "{label} is from before {horizon}, up to which the history has expired\n  try:   another archive"
            )));
        }
        if let Some(later) = capture
            .begun_micros
            .and_then(|micros| reached.iter().find(|(stamp, time)| *stamp > until && *time < micros))
        {
            let evidence = format!(
                "its log stands at {}, and the archive's stood at {} earlier",
                source.place(until),
                source.place(later.0)
            );
            return Err(source.foreign(&capture.label, evidence));
        }
        let whole = capture.databases.iter().filter(|database| database.whole).map(|database| database.name.clone());
        let (times_micros, gtids) = (capture.times_micros, capture.gtids.clone());
        source.note_mark(Mark {
            stamp: until,
            times_micros,
            gtids,
            fingerprint,
            whole_databases: whole.collect(),
            lists_all_databases: capture.lists_all_databases,
            is_census: capture.is_census,
        });
        for database in &capture.databases {
            let state = DatabaseState::Present { collation: database.collation.clone(), complete: database.complete };
            source.note_database(DatabaseFact { stamp: from, name: database.name.clone(), state });
        }
        Ok((from, until))
    }

    /// Does the tasks that are due up to `stamp`. `executed` is what the log has shown of GTIDs by then.
    pub(super) fn do_tasks_until(&mut self, stamp: Stamp, executed: &GtidSet) -> Result<()> {
        while let Some((due, task)) = self.agenda.0.pop_if(|(due, _)| *due <= stamp) {
            self.pipeline.drain()?;
            let timeline = &mut self.pipeline.timeline;
            timeline.generation += 1;
            // A dump that claims to have ended before the commits that it holds was timed in another zone.
            if let Task::Resume(era) | Task::Join(era) = task
                && let Era { from, unlocked: Some(unlocked), .. } = &mut timeline.draft[era]
                && *from == due
                && unlocked.is_over_at(self.last_commit_micros)
            {
                *unlocked = Unlocked::UntilAChangeFits;
            }
            match task {
                Task::CheckMark(index) => self.check_mark(index, executed)?,
                Task::Resume(era) if timeline.draft.holds(era) && timeline.draft[era].end.is_none() => {
                    timeline.follow(era, due)
                }
                Task::Meet(era) | Task::Join(era) if timeline.is_joining(era) => self.join(era, due)?,
                Task::Meet(era) if timeline.is_settled(era, due) && !timeline.is_receiver(era) => {
                    if let Some(earlier) = timeline.live(&timeline.draft[era].shape_at(due).name) {
                        self.hand_over(earlier, era, due)?;
                    }
                }
                Task::Open { capture, until } => self.open(capture, due, until),
                Task::Forget { capture, from } => self.forget_absent(capture, from, due),
                Task::Resume(_) | Task::Meet(_) | Task::Join(_) => {}
            }
        }
        Ok(())
    }

    /// The refusal of a base whose position the log cannot have had.
    pub(super) fn misplaced_base(&self, evidence: &str) -> Error {
        let source = &self.pipeline.timeline.draft.source;
        let stamp = self.agenda.next_stamp();
        let (log, base) = (self.log_label(stamp.slot()), source.place(stamp));
        source.foreign(format!("{log} or a dump or snapshot"), format!("that was taken at {base}, which is {evidence}"))
    }

    /// A server's set can hold more than its log shows, so only sets that are strangers prove anything.
    fn check_mark(&self, index: usize, executed: &GtidSet) -> Result<()> {
        let source = &self.pipeline.timeline.draft.source;
        let mark = &source.marks[index];
        match &mark.gtids {
            Some(gtids) if !gtids.is_empty() && !executed.is_empty() && !gtids.shares_origin(executed) => Err(source
                .foreign(
                    format!("{} or a dump or snapshot", self.log_label(mark.stamp.slot())),
                    format!("that had the GTIDs {gtids} at {}, and the log has {executed}", source.place(mark.stamp)),
                )),
            _ => Ok(()),
        }
    }

    /// Ends the tables that a listing lacks, if they are unknown or were found to differ. The log may lack their DROP.
    fn forget_absent(&mut self, capture: usize, from: Stamp, until: Stamp) {
        let timeline = &mut self.pipeline.timeline;
        for name in &self.delivery.captures[capture].absent {
            let differs = |era: &Era| era.doubts.iter().any(|doubt| doubt.is_surveyed && doubt.until >= from);
            let was_lost = |era: &Era| (era.is_halted_at(from) || differs(era)) && era.last_shape().from <= from;
            if let Some(era) = timeline.live(name).filter(|era| was_lost(&timeline.draft[*era])) {
                timeline.end(era, until, Ordinal::BASE, Ending::Dropped);
            }
        }
    }

    fn open(&mut self, index: usize, from: Stamp, until: Stamp) {
        let (timeline, capture) = (&mut self.pipeline.timeline, &self.delivery.captures[index]);
        timeline.note_objects(ObjectRecord { stamp: from, is_base: true, changes: capture.objects.clone() });
        let mut joins = vec![(until, Task::Forget { capture: index, from })];
        for table in &capture.tables {
            let id = timeline.draft.add_era(|id| base_era(id, table, capture, from, until));
            if let Ok(rows) = &table.rows {
                timeline.draft.new_files(id).tiles.clone_from(&rows.tiles);
            }
            timeline.follow_base(id);
            joins.push((until, Task::Join(id)));
            self.report.tables += 1;
            self.report.rows += table.row_count();
        }
        for (name, def) in &capture.left_out {
            if timeline.visible(name, from).all(|era| timeline.draft[era].shape_at(from).def.is_none()) {
                let id = timeline
                    .draft
                    .add_era(|id| Era { exact_from: until, ..Era::left_out(id, from, name.clone(), def) });
                timeline.follow_base(id);
                joins.push((until, Task::Join(id)));
            }
        }
        self.agenda.extend(joins);
    }
}

fn base_era(id: EraId, table: &CapturedTable, capture: &Capture, from: Stamp, exact_from: Stamp) -> Era {
    let is_dump_at_position = capture.begun_micros.is_none() && from == exact_from && !capture.is_detached();
    let is_unlocked = is_dump_at_position && table.def.as_ref().is_some_and(|def| !def.takes_foreign_keys());
    let mut era = Era {
        base: Base::Snapshot,
        exact_from,
        unknown_columns: table.unknown_columns.clone(),
        inexact_columns: table.inexact_columns.clone(),
        hidden_triggers: capture.hidden_triggers,
        unlocked: is_unlocked
            .then(|| capture.completion.map_or(Unlocked::UntilAChangeFits, |end| Unlocked::UntilMicros(end.micros))),
        ..Era::new(id, from, table.name.clone(), table.def.clone())
    };
    match &table.rows {
        Ok(rows) => era.identity = rows.identity.clone(),
        Err(why) => era.halt_at(from, Cause::Base(why.clone())),
    }
    era
}
