//! Reaching back: from a base and the log before it, the states that led to that base.
//!
//! The commit log is surveyed backwards for what each table cannot get past. The rows from there on become runs, and
//! their old values turn the base into an earlier one. With only a schema there is no base to turn, and the same steps
//! give just the rows that were changed.

mod kin;
mod objects;
mod reverse;
mod rows;
mod survey;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use itertools::Itertools;
use rowback_formats::{Column, TableDef, TableName};

use self::kin::Kin;
use self::survey::Survey;
use super::draft::Draft;
use super::walk::Walk;
use super::{Delivery, IngestReport};
use crate::catalog::{
    Arrival, Base, Cause, End, Ending, Era, EraFiles, EraId, Halt, Logs, Record, Shape, SyncpointRecord, TableId,
};
use crate::key::Identity;
use crate::store::Stowing;
use crate::{Archive, Ordinal, Progress, Result, Stamp};

const ENGINES: [&str; 3] = ["InnoDB", "MyISAM", "Aria"];
const SCHEMA_ENDS: &str =
    "only a schema and the changes up to there are known; ingest --schema again, or take a snapshot";

/// One table on its way back.
struct Reach {
    /// The era whose base it starts from. With only a schema, there is none.
    anchor: Option<EraId>,
    /// The era to be. Its `from` moves up to each barrier that is found.
    era: Era,
    /// Whether anything has changed it since then.
    is_changed: bool,
    files: EraFiles,
    /// How many it has, if nothing has.
    rows: u64,
}

impl Archive {
    /// `at_hand` has no captures. Its logs are those of which the archive may not have kept the bytes.
    pub(crate) fn reach_back(
        &self,
        at_hand: Delivery,
        schema: &[(TableName, Arc<TableDef>)],
        progress: &dyn Progress,
        report: &mut IngestReport,
    ) -> Result<()> {
        // The log may have given new names to what is excluded.
        let tables = Arc::new(self.filter_for(at_hand.source.as_deref(), &at_hand.tables)?);
        let (delivery, staging) = (Arc::new(Delivery { tables, ..at_hand }), self.staging(Stowing::BULK));
        let mut walk = Walk::new(self, &delivery, &staging, progress)?;
        let draft = &mut walk.pipeline.timeline.draft;
        let partial =
            self.index().eras(draft.source.id)?.into_iter().filter(|it| it.base == Base::Touched).collect_vec();
        let commits = self.index().commit_logs(draft.source.id)?.iter().map(|file| file.first).collect_vec();
        let mut groups = from_bases(draft, &commits, !delivery.logs.is_empty());
        let described = from_schema(draft, schema, &delivery, &partial);
        groups.extend(described.filter(|(_, reaches)| !reaches.is_empty()));
        if groups.is_empty() && partial.is_empty() && stand_ins(draft).is_empty() {
            return Ok(());
        }
        walk.place_inputs(&delivery.logs)?;
        let mut found = Vec::new();
        for (until, reaches) in groups {
            let mut survey = Survey::run(&walk, reaches, until)?;
            walk.read_changes(&mut survey.reaches, until)?;
            survey.reaches.iter_mut().try_for_each(|reach| walk.reverse(reach, until))?;
            found.push(survey);
        }
        let is_news = self.revise(&staging, || {
            let mut draft = Draft::load(self, &delivery)?;
            for survey in &found {
                survey.store(&mut draft);
            }
            drop_outdone(self, &mut draft, &found)?;
            stand_ins(&draft).into_iter().for_each(|era| draft.remove(Record::Era(era)));
            let entry = draft.take_entry();
            let is_news = entry.is_some();
            Ok((draft.source.id, entry, is_news))
        })?;
        report.unchanged &= !is_news;
        report.notes.extend(summary(&found));
        Ok(())
    }
}

/// The first base of each table in a stretch of log that has commits before it, by the base's stamp.
fn from_bases(draft: &Draft, commits: &[Stamp], has_inputs: bool) -> Vec<(Stamp, Vec<Reach>)> {
    let (logs, mut groups) = (&draft.stored_logs, BTreeMap::<_, Vec<_>>::new());
    let namesakes = draft.eras().into_group_map_by(|era| &era.last_shape().name);
    for era in draft.eras().filter(|era| era.base == Base::Snapshot && era.is_sound_base(logs)) {
        let (until, Some(floor)) = (era.exact_from, floor_of(draft, era.exact_from)) else { continue };
        let Some(def) = era.shapes[0].def.as_ref().filter(|def| ENGINES.contains(&def.engine.as_str())) else {
            continue;
        };
        let named = namesakes.get(&era.shapes[0].name).into_iter().flatten();
        let mut earlier = named.filter(|other| other.id != era.id && (floor..=until).contains(&other.exact_from));
        let is_needless =
            |other: &&Era| other.base == Base::Snapshot || (other.end_stamp() == until && !other.is_halted_at(until));
        let may_get_further = era.barrier.as_ref().is_none_or(|cause| *cause == Cause::LogNotKept && has_inputs);
        if may_get_further && commits.iter().any(|first| (floor..=until).contains(first)) && !earlier.any(is_needless) {
            groups.entry(until).or_default().push(Reach::new(era, def, floor, Some(era.id)));
        }
    }
    groups.into_iter().collect()
}

/// The tables that have no rows at the log's end, unless an earlier ingest made as much of them.
fn from_schema(
    draft: &Draft,
    schema: &[(TableName, Arc<TableDef>)],
    delivery: &Delivery,
    partial: &[Era],
) -> Option<(Stamp, Vec<Reach>)> {
    let until = draft.stored_logs.files().next_back()?.end_stamp();
    let (floor, logs) = (floor_of(draft, until)?, &draft.stored_logs);
    let is_whole = |era: &&Era| era.from <= floor || era.barrier.is_some();
    let known = draft.eras().chain(partial.iter().filter(is_whole)).filter(|era| era.is_exact_at(until, logs));
    let known: HashSet<_> = known.map(|era| &era.last_shape().name).collect();
    let mut reaches = Vec::new();
    for (name, def) in schema {
        let name = draft.source.stored_table_name(name);
        if delivery.tables.matches(&name) && !known.contains(&name) && ENGINES.contains(&def.engine.as_str()) {
            let mut def = def.clone();
            delivery.tables.exclusions.mark(&name, &mut def);
            let halt = Some(Halt { stamp: until.next(), cause: Cause::Base(SCHEMA_ENDS.into()) });
            let era = Era { base: Base::Touched, ..Era::new(EraId(0), until, name, Some(def.clone())) };
            let reach = Reach::new(&era, &def, floor, None);
            reaches.push(Reach { era: Era { halt, ..reach.era }, ..reach });
        }
    }
    Some((until, reaches))
}

/// Where the unbroken log up to a stamp begins. What made a follower break off may have left changes out of that log.
fn floor_of(draft: &Draft, stamp: Stamp) -> Option<Stamp> {
    let mut stretches = draft.stored_logs.stretches();
    let (first, _) = stretches.find(|(first, last)| (first.start_stamp()..=last.end_stamp()).contains(&stamp))?;
    let is_doubtful =
        draft.source.epoch_of(first.slot).is_some_and(|it| matches!(it.arrival, Some(Arrival::Broken(_))));
    (!is_doubtful).then(|| first.start_stamp().max(draft.head.horizon.stamp))
}

/// Removes the eras of changes alone whose tables are now known better.
fn drop_outdone(archive: &Archive, draft: &mut Draft, found: &[Survey]) -> Result<()> {
    let (source, logs) = (draft.source.id, Logs::new(draft.logs.values().cloned()));
    let remade = found.iter().flat_map(|survey| &survey.reaches).filter(|reach| reach.anchor.is_none());
    let remade: HashSet<_> = remade.map(|reach| reach.name()).collect();
    for era in archive.index().eras(source)?.into_iter().filter(|era| era.base == Base::Touched) {
        let (name, until) = (&era.last_shape().name, era.known_until(&logs));
        let is_known = |other: &Era| other.shape_at(until).name == *name && other.is_exact_at(until, &logs);
        if remade.contains(name) || draft.eras().any(is_known) {
            archive.index().era_files(source, era.id)?.into_records(era.id).for_each(|file| draft.remove(file));
            draft.remove(Record::Era(era));
        }
    }
    Ok(())
}

/// The eras that only said that a table was there until its DROP, where an earlier base has since shown that table.
fn stand_ins(draft: &Draft) -> Vec<Era> {
    let dropped = draft.eras().filter(|era| era.dropped_at().is_some());
    let alike = dropped.into_group_map_by(|era| (era.end_stamp(), &era.last_shape().name)).into_values();
    let outdone = alike.filter(|eras| eras.iter().any(|era| era.base != Base::Missing));
    outdone.flatten().filter(|era| era.base == Base::Missing).cloned().collect()
}

fn summary(found: &[Survey]) -> Vec<String> {
    let reaches = || found.iter().flat_map(|survey| &survey.reaches);
    let tables = |count: usize| format!("{count} table{}", if count == 1 { "" } else { "s" });
    let partial = reaches().filter(|reach| reach.anchor.is_none()).count();
    let stopped = reaches().filter(|reach| reach.era.barrier.is_some()).count();
    let notes = [
        (partial > 0)
            .then(|| format!("of {} only the changes are known: log, changes() and undo work", tables(partial))),
        (stopped > 0)
            .then(|| format!("{} cannot reach back to the log's start; rowback status says why", tables(stopped))),
    ];
    notes.into_iter().flatten().collect()
}

impl Reach {
    fn new(later: &Era, def: &Arc<TableDef>, floor: Stamp, anchor: Option<EraId>) -> Self {
        let is_virtual = |column: &&Column| column.generated.as_ref().is_some_and(|it| !it.stored);
        // Servers do not always compute those for the old rows that they log.
        let unknown = def.columns.iter().filter(is_virtual).map(|column| column.id);
        let era = Era {
            base: later.base,
            identity: later.identity.clone(),
            unknown_columns: later.unknown_columns.iter().copied().chain(unknown).unique().collect(),
            inexact_columns: later.inexact_columns.clone(),
            hidden_triggers: later.hidden_triggers,
            ..Era::new(later.id, floor, later.shapes[0].name.clone(), Some(def.clone()))
        };
        Self { anchor, era, is_changed: false, files: EraFiles::default(), rows: 0 }
    }

    fn name(&self) -> &TableName {
        &self.era.shapes[0].name
    }

    /// Notes a commit that cannot be reversed. The newest counts.
    fn stop_at(&mut self, stamp: Stamp, cause: impl FnOnce() -> Cause) {
        if stamp > self.era.from {
            let first = Shape { from: stamp, ..self.era.shape_at(stamp).clone() };
            self.era.shapes.retain(|shape| shape.from > stamp);
            self.era.shapes.insert(0, first);
            (self.era.from, self.era.exact_from, self.era.barrier) = (stamp, stamp, Some(cause()));
        }
    }

    /// Whether a definition would tell its rows apart in the same way.
    fn fits(&self, def: &TableDef) -> bool {
        Identity::of(def, &self.era.unknown_columns, &self.era.inexact_columns) == self.era.identity
    }

    fn store(&self, draft: &mut Draft, until: Stamp, kin: &Kin) {
        let Some(anchor) = self.anchor else {
            let id = draft.add_era(|id| self.era.clone().into_first(id));
            return draft.new_files(id).clone_from(&self.files);
        };
        let is_as_it_was = |era: &Era| era.exact_from == until && era.is_sound_base(&draft.stored_logs);
        if !draft.stored(anchor).is_some_and(is_as_it_was) {
            return;
        }
        let (from, table) = (self.era.from, draft[anchor].table);
        // A CREATE TABLE IF NOT EXISTS that it has got past did nothing, and neither did the era that was begun for it.
        let is_idle = |era: &Era| {
            era.base == Base::Missing && (from.next()..=until).contains(&era.from) && era.shapes[0].name == *self.name()
        };
        let (idle, others): (Vec<_>, Vec<_>) =
            kin.eras(table, self.name()).map(|id| &draft[id]).partition(|era| is_idle(era));
        let earlier = others
            .into_iter()
            .filter(|era| era.table == table && era.exact_from < until)
            .map(|era| era.id)
            .collect_vec();
        let idle = idle.into_iter().cloned().collect_vec();
        let is_first = earlier.is_empty() && idle.iter().all(|era| era.table != table);
        if earlier.iter().any(|era| draft[*era].end_stamp() == until && !draft[*era].is_halted_at(from)) {
            return;
        }
        idle.into_iter().for_each(|era| draft.remove(Record::Era(era)));
        earlier.iter().for_each(|era| draft[*era].end.iter_mut().for_each(|end| end.stamp = end.stamp.min(from)));
        if from >= until || (!self.is_changed && from <= draft[anchor].from) {
            return self.stretch(draft, anchor, until);
        }
        let end = Some(End { stamp: until, ordinal: Ordinal::BASE, ending: Ending::Superseded });
        let id = draft.add_era(|id| Era {
            id,
            table: if is_first { TableId(id.0) } else { table },
            end,
            ..self.era.clone()
        });
        draft.new_files(id).clone_from(&self.files);
        if is_first {
            draft.link(id, anchor);
        }
        draft[anchor].barrier = None;
    }

    /// Nothing has happened to the table, so its base is that of the earlier stamp too.
    fn stretch(&self, draft: &mut Draft, anchor: EraId, until: Stamp) {
        let (era, from) = (&mut draft[anchor], self.era.from);
        era.barrier.clone_from(&self.era.barrier);
        if from < until {
            (era.from, era.exact_from, era.shapes[0].from) = (from, from, from);
            let (table, rows) = (self.name().clone(), self.rows);
            draft.add_syncpoint(SyncpointRecord { era: anchor, table, stamp: until, rows, verification: None });
        }
    }
}
