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
mod rows;
mod spacing;
mod table;
mod unlocked;
mod window;

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use foldhash::fast::RandomState;
use rowback_formats::binlog::{PartialRow, RowPlan, RowsEvent};
use rowback_formats::{TableDef, TableName};

pub(super) use ahead::{Ahead, AheadDecoder, id_of_image};
pub(super) use lookups::RowId;
pub(super) use mirror::Matcher;
pub(super) use spacing::Spacing;

use self::lookups::{Load, Lookups};
use self::mirror::{Layout, Mirror};
use self::table::ResolvedTable;
use self::window::Replay;
use super::pipeline::Output;
use super::timeline::{Impact, Timeline};
use crate::catalog::EraId;
use crate::scan::{self, EraScan, Sight};
use crate::store::Staging;
use crate::work::Jobs;
use crate::{Archive, Result, ScanUnit, Stamp};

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
pub(super) struct Surroundings<'s> {
    pub timeline: &'s mut Timeline,
    pub output: &'s mut Output,
}

/// One event, for the resolver to take.
pub(super) struct Incoming<'e> {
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
        Self {
            archive: archive.clone(),
            staging: staging.clone(),
            tables: HashMap::default(),
            given_up: HashSet::new(),
            cascaded: HashSet::default(),
            reached: None,
            replays: HashMap::default(),
            statement: (Stamp::ZERO, 0),
            scratch: Vec::new(),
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
    pub(super) fn forget_stale(&mut self, timeline: &mut Timeline, stamp: Stamp) {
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
    pub(super) fn prepare(&mut self, at: &mut Surroundings<'_>, needs: Vec<(EraId, bool)>, stamp: Stamp) -> Result<()> {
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
        at: &mut Surroundings<'_>,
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
        at.timeline.unseen_fills.remove(&era);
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

    /// Gives the output an era's changes, if they have grown large or it is told to.
    fn hand_on(&mut self, at: &mut Surroundings<'_>, era: EraId, even_if_few: bool) -> Result<()> {
        let enough_bytes = if even_if_few { 0 } else { self.archive.budget().file_bytes / 4 };
        let table = self.tables.get_mut(&era).filter(|table| table.pending_bytes() >= enough_bytes);
        let rows = table.map(ResolvedTable::take).transpose()?.flatten();
        rows.map_or(Ok(()), |rows| at.output.push_changes(&mut at.timeline.draft, era, rows))
    }

    /// Gives the output all changes. Call it at the end of a chunk.
    pub(super) fn finish_chunk(&mut self, at: &mut Surroundings<'_>) -> Result<()> {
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
                .map_or(Ok(()), |largest| largest.spill(&self.archive.scratch_dir()))?;
        }
        Ok(())
    }
}
