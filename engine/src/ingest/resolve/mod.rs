//! Resolving: making changes whole where the log does not. It fills in partial images, and derives the cascades that
//! the server does not log, as ordinary changes under their parent's statement.
//!
//! It works row by row, in the order of the log, from a [`Mirror`] of each table that needs one. A mirror is loaded
//! when first needed, and other tables never come here.

mod ahead;
mod complete;
mod derive;
mod lookups;
mod mirror;
mod spacing;
mod table;
mod unlocked;
mod window;

use std::borrow::Cow;
use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use foldhash::fast::RandomState;
use rowback_formats::binlog::{Logged, PartialRow, RowPlan, RowsEvent, decode_partial};
use rowback_formats::{TableDef, TableName, Value};

pub(super) use ahead::{Ahead, AheadDecoder};
pub(super) use mirror::Matcher;
pub(super) use spacing::Spacing;

use self::complete::{as_logged, hides_reset, is_logged, new_row, old_row};
use self::lookups::{Load, Lookups, RowId};
use self::mirror::{Layout, Mirror};
use self::table::ResolvedTable;
use self::window::Replay;
use super::Moment;
use super::cascade::Impact;
use super::chunk::cause_of;
use super::links::{Link, Trail};
use super::output::Output;
use super::timeline::Timeline;
use crate::catalog::{Cause, EraId, Unlocked};
use crate::scan::{self, EraScan, Sight};
use crate::store::Staging;
use crate::work::Jobs;
use crate::{Archive, Ordinal, Result, ScanUnit, Stamp};

pub(super) struct Resolver {
    archive: Archive,
    staging: Staging,
    tables: HashMap<EraId, ResolvedTable, RandomState>,
    /// The cascades that have halted all that they could reach, in this chunk.
    given_up: HashSet<(EraId, Impact)>,
    /// The rows that one statement has deleted, and whose deletion it may log again because of a cascade.
    cascaded: HashSet<(EraId, RowId), RandomState>,
    /// Where it matters, the rows that the current cascade has come to, each with whether it was to delete it.
    reached: Option<HashMap<(EraId, RowId), bool, RandomState>>,
    replays: HashMap<EraId, Replay, RandomState>,
    statement: (Stamp, u32),
    scratch: Vec<u8>,
}

/// What the resolver reads and writes besides its own state.
pub(super) struct Surroundings<'s, 'a> {
    pub timeline: &'s mut Timeline<'a>,
    pub output: &'s mut Output,
}

/// One event, for the resolver to take.
pub(super) struct Logging<'e> {
    pub name: &'e TableName,
    pub def: &'e TableDef,
    pub plan: &'e RowPlan,
    pub event: &'e RowsEvent,
    /// Its rows, if a worker has decoded them.
    pub rows: Option<&'e [PartialRow]>,
    /// The era that takes its rows through the resolver, if any.
    pub era: Option<EraId>,
    /// What it does that foreign keys act on, if they do.
    pub impact: Option<&'e Impact>,
    /// Whether its updates may be those of MariaDB's REPLACE.
    pub may_replace: bool,
}

impl Resolver {
    pub(super) fn new(archive: &Archive, staging: &Staging) -> Self {
        let (tables, given_up, cascaded, reached, replays, statement, scratch) = Default::default();
        Self {
            archive: archive.clone(),
            staging: staging.clone(),
            tables,
            given_up,
            cascaded,
            reached,
            replays,
            statement,
            scratch,
        }
    }

    /// Whether every change to the era must come here.
    pub(super) fn mirrors(&self, era: EraId) -> bool {
        self.tables.get(&era).is_some_and(|table| table.mirror.is_some())
    }

    /// Lets go of an era whose rows have changed behind its back.
    pub(super) fn forget(&mut self, era: EraId) {
        self.tables.remove(&era);
    }

    /// Lets go of what DDL, a halt or a break in the log has outdated. Call it between chunks.
    pub(super) fn forget_stale(&mut self, timeline: &mut Timeline<'_>, stamp: Stamp) {
        self.given_up.clear();
        for id in std::mem::take(&mut timeline.touched) {
            let (era, Some(ResolvedTable { def: own, .. })) = (&timeline.draft[id], self.tables.get(&id)) else {
                continue;
            };
            let is_alike = |def: &Arc<TableDef>| (&def.columns, &def.foreign_keys) == (&own.columns, &own.foreign_keys);
            if !timeline.is_receiver(id)
                || era.is_halted_at(stamp)
                || !era.shape_at(stamp).def.as_ref().is_some_and(is_alike)
            {
                self.tables.remove(&id);
            } else if era.halt.is_some() || era.last_shape().from > stamp {
                // What touched it is still to come.
                timeline.touched.push(id);
            }
        }
    }

    /// Readies it for the changes of eras from `stamp` on, each with whether it needs a mirror. Call it between
    /// chunks, when the output has had all the earlier ones.
    pub(super) fn prepare(
        &mut self,
        at: &mut Surroundings<'_, '_>,
        needs: Vec<(EraId, bool)>,
        stamp: Stamp,
    ) -> Result<()> {
        let mut jobs = Jobs::new(self.archive.budget());
        for (era, needs_mirror) in needs {
            let Some((layout, units)) = self.add_table(at, (era, stamp), needs_mirror)? else { continue };
            for unit in units {
                let (layout, files) = (layout.clone(), self.archive.files().clone());
                let loaded = jobs.push(move || Ok((era, layout.prepare(&unit.read_whole(&files)?)?)))?;
                loaded.map_or(Ok(()), |(era, load)| self.load(era, load))?;
            }
        }
        while let Some((era, load)) = jobs.pop()? {
            self.load(era, load)?;
        }
        Ok(())
    }

    /// Gives what to fill the table's mirror from, if it has got a new one.
    fn add_table(
        &mut self,
        at: &mut Surroundings<'_, '_>,
        (era, stamp): (EraId, Stamp),
        needs_mirror: bool,
    ) -> Result<Option<(Arc<Layout>, Vec<ScanUnit>)>> {
        let record = &at.timeline.draft[era];
        let Some(def) = record.shape_at(stamp).def.clone() else { return Ok(None) };
        let identity = record.identity.clone();
        if let Entry::Vacant(vacant) = self.tables.entry(era) {
            vacant.insert(ResolvedTable::new(def.clone(), identity.clone(), record.exact_from)?);
        }
        if !needs_mirror || self.mirrors(era) {
            return Ok(None);
        }
        at.output.flush_era(&mut at.timeline.draft, era)?;
        self.staging.flush()?;
        let outputs = [scan::Output::Key].into_iter().chain(def.columns.iter().map(scan::Output::stored)).collect();
        let scan = EraScan::new(&identity, Sight::alive_at(Stamp::OPEN.previous()), outputs, &[]);
        let layout = Arc::new(Layout::new(&def, identity.is_unique(), at.timeline.draft.source.flavor));
        let budget = *self.archive.budget();
        let units = scan.ordered(true).plan(&at.timeline.draft.files(era)?, budget.file_bytes);
        let lookups = Lookups::new(
            units.iter().map(ScanUnit::estimated_rows).sum(),
            layout.references_per_row(),
            budget.mirror_bytes,
        );
        self.tables.entry(era).and_modify(|table| table.mirror = Some(Mirror::new(layout.clone(), lookups)));
        // Routes made from now on leave this era's rows to the resolver.
        at.timeline.reroutes += 1;
        Ok(Some((layout, units)))
    }

    fn load(&mut self, era: EraId, load: Load) -> Result<()> {
        let mirror = self.tables.get_mut(&era).and_then(|table| table.mirror.as_mut());
        mirror.map_or(Ok(()), |mirror| mirror.lookups.load(load))?;
        self.bound_memory()
    }

    /// Brings the rows that some events are about to ask for into the processor's cache.
    pub(super) fn warm(&self, events: &[Option<Ahead>]) {
        let lookups = |event: &Ahead| Some((&self.tables.get(&event.era)?.mirror.as_ref()?.lookups, event.first_id?));
        lookups::warm(&events.iter().flatten().filter_map(lookups).collect::<Vec<_>>());
    }

    pub(super) fn take(
        &mut self,
        at: &mut Surroundings<'_, '_>,
        logging: &Logging<'_>,
        (stamp, ordinal): Moment,
    ) -> Result<()> {
        if std::mem::replace(&mut self.statement, (stamp, ordinal.statement())) != self.statement
            && !self.cascaded.is_empty()
        {
            self.cascaded = HashSet::default();
        }
        let links = logging.impact.map(|_| at.timeline.links_from(logging.name, stamp));
        let links = links.as_deref().unwrap_or_default();
        let decode = || decode_partial(logging.def, logging.plan, logging.event).map(|(rows, _)| Cow::Owned(rows));
        let rows = match logging.rows.map_or_else(decode, |rows| Ok(Cow::Borrowed(rows))) {
            Ok(rows) => rows,
            Err(error) => return cause_of(error).map(|cause| give_up(at, logging, stamp, cause)),
        };
        for (number, row) in rows.iter().enumerate() {
            if let Err(cause) = self.take_row(at, logging, links, row, (stamp, Ordinal(ordinal.0 + number as u64)))? {
                give_up(at, logging, stamp, cause);
                break;
            }
        }
        Ok(())
    }

    fn take_row(
        &mut self,
        at: &mut Surroundings<'_, '_>,
        logging: &Logging<'_>,
        links: &[Link],
        row: &PartialRow,
        moment: Moment,
    ) -> Result<Result<(), Cause>> {
        let partial = |why: &str| Ok(Err(Cause::PartialImage(why.into())));
        let era = logging.era.filter(|era| !at.timeline.draft[*era].is_halted_at(moment.0));
        let Some((era, table)) = era.and_then(|era| Some((era, self.tables.get_mut(&era)?))) else {
            return self.cascade_as_logged(at, logging, links, row, moment);
        };
        let (is_insert, is_delete) = (row.before.is_empty(), row.after.is_empty());
        let (logged, is_whole) = (as_logged(&row.before), row.before.iter().all(is_logged));
        if !is_insert && !table.key_positions().all(|position| is_logged(&row.before[position])) {
            return partial("it lacks the columns that tell the table's rows apart");
        }
        if let Some(unlocked) = at.timeline.draft[era].unlocked {
            if !table.awaits(&at.timeline.draft[era], row)? {
                at.timeline.halt(era, table.exact_from, Cause::AheadOfPosition);
                return Ok(Ok(()));
            }
            at.timeline.draft[era].unlocked = Some(unlocked).filter(|unlocked| *unlocked != Unlocked::UntilAChangeFits);
        }
        let may_be_gone = is_delete && !self.cascaded.is_empty();
        let id = (!is_whole || may_be_gone).then(|| table.id(&logged)).transpose()?;
        let stored = id.zip(table.mirror.as_ref()).map(|(id, mirror)| mirror.get(id)).transpose()?.flatten();
        let in_window = moment.0 <= table.exact_from;
        // In a window the mirror may be ahead of the log, so only a change that can be made twice is safe.
        if in_window && !is_whole && !is_delete {
            let was_reached = |replay: &Replay| id.is_some_and(|id| replay.reached_rows.contains(&id));
            let may_have_been_reached = self.replays.get(&era).is_some_and(was_reached)
                || (!at.timeline.sees_whole_window(era) && logging.def.acting_parents().next().is_some());
            let moves =
                |position: usize| is_logged(&row.after[position]) && row.after[position] != row.before[position];
            if may_have_been_reached
                || row.after.iter().any(|logged| matches!(logged, Logged::Edits(_)))
                || table.key_positions().any(moves)
            {
                return partial(
                    "it edits JSON, changes a key or follows a cascade while the table's snapshot was being taken",
                );
            } else if stored.is_none() {
                // The snapshot shows a later delete.
                return self.cascade_as_logged(at, logging, links, row, moment);
            }
        }
        let old = match (&stored, id) {
            (Some(stored), _) => Some(old_row(&row.before, stored.values())),
            (None, Some(id)) if may_be_gone && self.cascaded.contains(&(era, id)) => {
                return Ok(Ok(()));
            }
            _ if is_insert => None,
            _ if is_whole || (is_delete && in_window) => Some(logged),
            _ => return partial("it changes a row that the archive does not have"),
        };
        if logging.may_replace && old.as_ref().is_some_and(|old| hides_reset(&row.after, old, logging.def)) {
            return partial("MariaDB's REPLACE may have put the columns that it leaves out back to their defaults");
        }
        let new = match (!is_delete).then(|| new_row(&row.after, old.as_deref(), &logging.def.columns)).transpose() {
            Ok(new) => new,
            Err(cause) => return Ok(Err(cause)),
        };
        table.change(moment, old.as_deref(), new.as_deref())?;
        // Where a server logs cascades, it can log one row's deletion twice.
        if let Some(id) = id.filter(|_| is_delete && !logging.def.foreign_keys.is_empty()) {
            self.cascaded.insert((era, id));
        }
        match &old {
            Some(old) if !in_window => self.cascade(at, (logging.name, links), (old, new.as_deref()), (moment, 0))?,
            _ => return self.cascade_as_logged(at, logging, links, row, moment),
        }
        Ok(Ok(()))
    }

    /// Cascades from a row that is known only as far as it was logged.
    fn cascade_as_logged(
        &mut self,
        at: &mut Surroundings<'_, '_>,
        logging: &Logging<'_>,
        links: &[Link],
        row: &PartialRow,
        moment: Moment,
    ) -> Result<Result<(), Cause>> {
        if links.is_empty() || row.before.is_empty() {
            return Ok(Ok(()));
        }
        let is_touched =
            |position: &usize| row.after.get(*position).is_none_or(|logged| !matches!(logged, Logged::Absent));
        let is_told = |Trail { referenced, .. }: &Trail| {
            !referenced.iter().any(is_touched) || referenced.iter().all(|position| is_logged(&row.before[*position]))
        };
        if !links.iter().filter_map(|link| link.trail.as_ref()).all(is_told) {
            logging
                .impact
                .into_iter()
                .for_each(|impact| at.timeline.halt_cascades(logging.name, impact.clone(), moment.0));
            return Ok(Ok(()));
        }
        let old = as_logged(&row.before);
        let new: Option<Vec<Value<'_>>> = (!row.after.is_empty()).then(|| old_row(&row.after, old.clone()));
        self.cascade(at, (logging.name, links), (&old, new.as_deref()), (moment, 0)).map(Ok)
    }

    /// Gives the output an era's changes, if they have grown large or it is told to.
    fn hand_on(&mut self, at: &mut Surroundings<'_, '_>, era: EraId, even_if_few: bool) -> Result<()> {
        let enough_bytes = if even_if_few { 0 } else { self.archive.budget().file_bytes / 4 };
        let table = self.tables.get_mut(&era).filter(|table| table.pending_bytes() >= enough_bytes);
        let rows = table.map(ResolvedTable::take).transpose()?.flatten();
        rows.map_or(Ok(()), |rows| at.output.push_changes(&mut at.timeline.draft, era, rows))
    }

    /// Gives the output all changes. Call it at the end of a chunk.
    pub(super) fn finish_chunk(&mut self, at: &mut Surroundings<'_, '_>) -> Result<()> {
        let busy: Vec<_> =
            self.tables.iter().filter(|(_, table)| table.pending_bytes() > 0).map(|(era, _)| *era).collect();
        busy.into_iter().try_for_each(|era| self.hand_on(at, era, true))?;
        self.bound_memory()
    }

    fn bound_memory(&mut self) -> Result<()> {
        let mut lookups: Vec<_> =
            self.tables.values_mut().filter_map(|table| Some(&mut table.mirror.as_mut()?.lookups)).collect();
        if lookups.iter().map(|lookups| lookups.memory_bytes()).sum::<usize>() > self.archive.budget().mirror_bytes {
            lookups
                .iter_mut()
                .max_by_key(|lookups| lookups.memory_bytes())
                .map_or(Ok(()), |largest| largest.spill())?;
        }
        Ok(())
    }
}

/// Halts the table of an event that cannot be taken, and all that it could have cascaded to.
fn give_up(at: &mut Surroundings<'_, '_>, logging: &Logging<'_>, stamp: Stamp, cause: Cause) {
    logging.era.into_iter().for_each(|era| at.timeline.halt(era, stamp, cause.clone()));
    logging.impact.into_iter().for_each(|impact| at.timeline.halt_cascades(logging.name, impact.clone(), stamp));
}
