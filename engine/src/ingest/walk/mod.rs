//! One pass through a source's log, oldest file first.

mod agenda;
mod clock;
mod compare;
mod handover;
mod log_file;
mod placing;
mod raw;
mod reader;
mod retry;
mod stream;
mod unknowns;
mod xa;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;
use rowback_formats::ddl::{Context, Statement as Parsed};
use rowback_formats::{GtidSet, TableName};

pub(crate) use self::placing::TAIL_BYTES;
pub(super) use self::reader::Numbering;
pub(crate) use self::stream::{Need, Standing, Stream};

use self::agenda::Agenda;
use self::placing::{Placed, check_gtids, place_logs};
use self::retry::HaltsToRetry;
use self::xa::Undecided;
use super::draft::Draft;
use super::input::LogInput;
use super::pipeline::Pipeline;
use super::timeline::Timeline;
use super::{Delivery, IngestReport};
use crate::catalog::{Cause, EraId, LogFile};
use crate::files::commit_log::{Commit, Effect, Kind, Statement};
use crate::scan::{EraScan, Output, Sight};
use crate::stamp::Slot;
use crate::store::Staging;
use crate::{Archive, Ordinal, Progress, Result, ScanUnit, Stamp, Unit};

pub(super) struct Walk<'a> {
    pub archive: Archive,
    pub delivery: Arc<Delivery>,
    pub staging: Staging,
    pub progress: &'a dyn Progress,
    pub pipeline: Pipeline,
    agenda: Agenda,
    report: IngestReport,
    inputs: Placed,
    undecided: Undecided,
    retries: HaltsToRetry,
    /// The time of the last commit that was begun, or 0.
    last_commit_micros: i64,
}

impl<'a> Walk<'a> {
    pub(super) fn new(
        archive: &Archive,
        delivery: &Arc<Delivery>,
        staging: &Staging,
        progress: &'a dyn Progress,
    ) -> Result<Self> {
        let draft = Draft::load(archive, delivery)?;
        let retries = HaltsToRetry::of(&draft);
        let pipeline = Pipeline::new(Timeline::new(draft, delivery.tables.clone()), archive, staging);
        let report = IngestReport { notes: delivery.notes.clone(), ..IngestReport::default() };
        Ok(Self {
            archive: archive.clone(),
            delivery: delivery.clone(),
            staging: staging.clone(),
            progress,
            pipeline,
            agenda: Agenda::default(),
            report,
            inputs: BTreeMap::new(),
            undecided: Undecided::default(),
            retries,
            last_commit_micros: 0,
        })
    }

    pub(super) fn run(mut self) -> Result<(Draft, IngestReport)> {
        let last = self.walk_files()?;
        self.approach(last, None)?;
        let draft = &mut self.pipeline.timeline.draft;
        check_gtids(draft, &self.inputs)?;
        self.pipeline.output.flush(draft)?;
        self.report.changes = self.pipeline.changes;
        self.note_unknowns();
        Ok((self.pipeline.timeline.draft, self.report))
    }

    /// Goes through the stored files and the delivery's, and says in which it ends.
    fn walk_files(&mut self) -> Result<Option<Slot>> {
        self.draw_up_agenda()?;
        let notes = self.place_inputs(&self.delivery.clone().logs)?;
        self.report.notes.extend(notes.into_iter().filter(|_| self.delivery.follower.is_none()));
        if !self.inputs.is_empty() {
            self.progress.begin("reading logs", self.inputs.values().map(|input| input.size_bytes).sum(), Unit::Bytes);
        }
        let slots: BTreeSet<Slot> =
            self.inputs.keys().chain(self.pipeline.timeline.draft.logs.keys()).copied().collect();
        let mut previous = None;
        for slot in slots {
            let input = self.inputs.get(&slot).cloned();
            self.approach(previous.replace(slot), Some(slot))?;
            self.walk_file(slot, input.as_deref())?;
        }
        Ok(previous)
    }

    /// Takes these logs in hand, and gives notes on what it leaves out of them.
    pub(super) fn place_inputs(&mut self, logs: &[Arc<LogInput>]) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        self.inputs = place_logs(&mut self.pipeline.timeline.draft, logs, &mut notes)?;
        Ok(notes)
    }

    /// Goes from the end of one file to the start of the next, by way of the bases that lie in neither.
    fn approach(&mut self, previous: Option<Slot>, next: Option<Slot>) -> Result<()> {
        let logs = &self.pipeline.timeline.draft.logs;
        let next =
            next.and_then(|slot| logs.get(&slot).cloned().or_else(|| Some(self.unread(slot, self.inputs.get(&slot)?))));
        let start = next.as_ref().map_or(Stamp::OPEN, LogFile::start_stamp);
        if let Some(previous) = previous.and_then(|slot| logs.get(&slot)) {
            let is_joined = next.as_ref().is_some_and(|next| previous.leads_to(next));
            if (is_joined || previous.closed) && self.agenda.next_stamp().slot() == previous.slot {
                return Err(self.misplaced_base("past the end of that file"));
            }
            if is_joined {
                if next.is_some_and(|next| next.follows_restart) {
                    self.pipeline.timeline.note_restart(start)?;
                }
                return Ok(());
            }
        }
        self.undecided = Undecided::default();
        let mut was_detached = false;
        while let stamp = self.agenda.next_stamp()
            && stamp < start
        {
            if !(std::mem::replace(&mut was_detached, stamp.is_detached()) && was_detached) {
                self.pipeline.timeline.break_off(stamp);
            }
            self.do_tasks_until(stamp, &GtidSet::default())?;
        }
        self.pipeline.timeline.break_off(start);
        Ok(())
    }

    /// Does what is due before a commit.
    fn begin_commit(&mut self, commit: &Commit, executed: &mut GtidSet) -> Result<()> {
        if self.agenda.next_stamp() < commit.stamp {
            self.do_tasks_until(commit.start(), executed)?;
            if self.agenda.next_stamp() < commit.stamp {
                return Err(self.misplaced_base("in the middle of a transaction"));
            }
        }
        commit.gtid.into_iter().for_each(|gtid| executed.insert(gtid));
        self.last_commit_micros = commit.time_micros;
        Ok(())
    }

    /// Applies and records a statement that was logged as text.
    fn take_query(&mut self, commit: &Commit, ordinal: Ordinal, sql: &[u8], context: &Context) -> Result<()> {
        self.pipeline.drain()?;
        // The eras that earlier ingests settled may change here too.
        self.pipeline.timeline.generation += 1;
        let stand_in = self.pipeline.timeline.stand_in_for(sql, context, commit.stamp);
        let sql = stand_in.as_deref().unwrap_or(sql);
        let parsed = self.apply_query((commit.stamp, ordinal), sql, context)?;
        let (timeline, stamp) = (&self.pipeline.timeline, commit.stamp);
        let must_hide = |table: &TableName| {
            timeline.is_private(table, stamp) || timeline.names_what_is_kept_out(sql, &table.database, stamp)
        };
        let (kind, sql, context) = match &parsed {
            // Its text may hold a password. That the server's own tables changed is all that must be known.
            Parsed::Account => (Kind::Nothing, Some(&b"GRANT"[..]), Some(context)),
            // A call names no table, and may be given anything.
            Parsed::Write { tables, .. }
                if tables.iter().any(must_hide) || tables.is_empty() && !self.delivery.tables.exclusions.is_empty() =>
            {
                (Kind::Statement, None, None)
            }
            Parsed::Write { .. } => (Kind::Statement, Some(sql), Some(context)),
            _ => (Kind::Ddl, Some(sql), Some(context)),
        };
        let dropped = match &parsed {
            Parsed::DropDatabase { name } => timeline.draft.dropped_with(name, stamp),
            _ => Vec::new(),
        };
        let tables = tables_of(&parsed).into_iter().chain(&dropped).map(Some).pad_using(1, |_| None);
        for table in tables {
            let statement =
                Statement { number: ordinal.statement(), table, effect: Effect::without_rows(kind), sql, context };
            self.pipeline.record(commit, statement)?;
        }
        Ok(())
    }

    /// Anything may be missing from the log here, DDL included.
    fn take_loss(&mut self, commit: &Commit, ordinal: Ordinal, why: &str) -> Result<()> {
        self.pipeline.drain()?;
        self.pipeline.timeline.lose_all(commit.stamp, &Cause::Event(why.into()));
        let effect = Effect::without_rows(Kind::Lost);
        self.pipeline.record(
            commit,
            Statement { number: ordinal.statement(), table: None, effect, sql: Some(why.as_bytes()), context: None },
        )
    }

    /// Plans a scan of an era's rows at `stamp`, staged ones included.
    pub(super) fn units_at(&mut self, era: EraId, stamp: Stamp, outputs: Vec<Output>) -> Result<Vec<ScanUnit>> {
        self.pipeline.flush_era(era)?;
        self.staging.flush()?;
        let draft = &self.pipeline.timeline.draft;
        let scan = EraScan::new(&draft[era].identity, Sight::alive_at(stamp), outputs, &[]).ordered(true);
        Ok(scan.plan(&draft.files(era)?, self.archive.budget().file_bytes))
    }

    /// Names a log file in a message: by its path, if it is an input.
    fn log_label(&self, slot: Slot) -> String {
        let name = || self.pipeline.timeline.draft.source.file_name(slot).unwrap_or_default();
        self.inputs.get(&slot).map_or_else(name, |input| input.path.display().to_string())
    }
}

/// The tables that a statement is listed under.
pub(crate) fn tables_of(statement: &Parsed) -> Vec<&TableName> {
    match statement {
        Parsed::CreateTable { name, .. }
        | Parsed::AlterTable { name, .. }
        | Parsed::Truncate(name)
        | Parsed::CreateTrigger { table: name, .. } => vec![name],
        Parsed::DropTables(tables) | Parsed::Write { tables, .. } => tables.iter().collect(),
        Parsed::RenameTables(pairs) => pairs.iter().map(|(from, _)| from).collect(),
        _ => Vec::new(),
    }
}
