//! Decoding the changes that lead to a base, into runs.

use std::collections::HashMap;
use std::sync::Arc;

use rowback_formats::TableName;
use rowback_formats::binlog::{Event, RowPlan, RowsEvent};

use super::Reach;
use crate::catalog::{Cause, Era, EraId, LogFile};
use crate::files::commit_log::{Commit, Effect, Outcome, Rows};
use crate::ingest::pipeline::{Action, Chunk, Decoded, Route, Target};
use crate::ingest::walk::{Numbering, Walk};
use crate::work::Jobs;
use crate::{Ordinal, Result, Stamp, Unit};

const PARTIAL: &str = "a change was logged without all of its old row, as under binlog_row_image=MINIMAL";

struct Decoding<'a, 'w> {
    walk: &'a mut Walk<'w>,
    reaches: &'a mut [Reach],
    places: HashMap<TableName, usize>,
    /// By the serial of a table map and the address of a definition; or why its rows do not fit.
    routes: HashMap<(usize, usize), Result<Arc<Route>, String>>,
    chunk: Chunk,
    jobs: Jobs<Decoded>,
}

impl Walk<'_> {
    /// Each table that was changed gets an era in this walk's draft, which is never stored, to hold its runs.
    pub(super) fn read_changes(&mut self, reaches: &mut [Reach], until: Stamp) -> Result<()> {
        let (draft, mut places) = (&mut self.pipeline.timeline.draft, HashMap::new());
        for (place, reach) in reaches.iter_mut().enumerate().filter(|(_, it)| it.is_changed && it.era.from < until) {
            reach.era.id = draft.add_era(|id| Era { id, ..reach.era.clone() });
            places.insert(reach.name().clone(), place);
        }
        let Some(floor) = places.values().map(|place| reaches[*place].era.from).min() else { return Ok(()) };
        let logs = Vec::from_iter(draft.logs.range(floor.slot()..=until.slot()).map(|(_, log)| log.clone()));
        let offsets = |log: &LogFile| (floor.max(Stamp::new(log.slot, log.head_end)), until.min(log.end_stamp()));
        let bytes = logs.iter().map(offsets).map(|(from, to)| to.0.saturating_sub(from.0)).sum();
        self.progress.begin("reaching back", bytes, Unit::Bytes);
        let (jobs, chunk, routes) = (Jobs::new(self.archive.budget()), Chunk::default(), HashMap::new());
        let mut decoding = Decoding { walk: self, reaches, places, routes, chunk, jobs };
        logs.iter().try_for_each(|log| decoding.read_file(offsets(log)))?;
        decoding.send_chunk()?;
        while let Some(decoded) = decoding.jobs.pop()? {
            decoding.take(decoded)?;
        }
        self.pipeline.output.flush(&mut self.pipeline.timeline.draft)?;
        self.staging.flush()
    }
}

impl Decoding<'_, '_> {
    fn read_file(&mut self, (from, to): (Stamp, Stamp)) -> Result<()> {
        let mut reached = from;
        self.routes.clear();
        // The reader must see the file from its start, for the maps that some events rely on.
        let head = self.walk.pipeline.timeline.draft.logs.get(&from.slot()).map_or(0, |log| log.head_end);
        if let Some((mut reader, end)) = self.walk.open_log(Stamp::new(from.slot(), head))? {
            while let Some(commit) = reader.next_commit()?.filter(|it| it.stamp <= to && it.stamp.offset() <= end) {
                if commit.stamp > from && commit.outcome == Outcome::Committed {
                    let events = std::iter::from_fn(|| reader.next_event().transpose());
                    self.read_commit(&commit, events)?;
                }
                self.walk.progress.advance(commit.stamp.0.saturating_sub(reached.0));
                reached = reached.max(commit.stamp);
            }
        }
        self.note_unkept(reached, to)
    }

    fn read_commit(&mut self, commit: &Commit, events: impl Iterator<Item = Result<Event>>) -> Result<()> {
        let mut numbering = Numbering::default();
        for event in events {
            let event = event?;
            if let (ordinal, Event::Rows(rows)) = (numbering.next(&event, commit)?, event) {
                self.push(commit, ordinal, rows)?;
            }
        }
        Ok(())
    }

    fn push(&mut self, commit: &Commit, ordinal: Ordinal, event: RowsEvent) -> Result<()> {
        for twin in event.twins.iter().filter_map(|twin| self.places.get(&twin.name)) {
            let reach = &mut self.reaches[*twin];
            if reach.era.last_shape().def.as_ref().is_some_and(|def| def.engine == "MyISAM") {
                reach.stop_at(commit.stamp, || Cause::Base("it may have been written through a MERGE table".into()));
            }
        }
        let reach = self.places.get(&event.table.name).map(|place| &mut self.reaches[*place]);
        let Some(reach) = reach.filter(|reach| reach.era.from < commit.stamp) else { return Ok(()) };
        let Some(def) = &reach.era.shape_at(commit.stamp).def else { return Ok(()) };
        let route = self.routes.entry((event.table.serial, Arc::as_ptr(def).addr())).or_insert_with(|| {
            let (identity, name) = (reach.era.identity.clone(), event.table.name.clone());
            let plan = RowPlan::new(&event.table, def, identity.columns()).map_err(|error| error.to_string())?;
            let target = Target { era: reach.era.id, def: def.clone(), identity, plan, is_mirrored: false };
            Ok(Arc::new(Route { name, targets: vec![target] }))
        });
        let route = match route {
            Ok(route) if !event.is_partial(&route.targets[0].plan) => route,
            unusable => {
                let cause = || {
                    unusable
                        .as_ref()
                        .map_or_else(|why| Cause::Undecodable(why.clone()), |_| Cause::Base(PARTIAL.into()))
                };
                reach.stop_at(commit.stamp, cause);
                return Ok(());
            }
        };
        let chunk = &mut self.chunk;
        let place = chunk.routes.iter().rposition(|known| Arc::ptr_eq(known, route)).unwrap_or_else(|| {
            chunk.routes.push(route.clone());
            chunk.routes.len() - 1
        });
        let effect = Effect::without_rows(event.kind.into());
        chunk.size_bytes += event.size_bytes();
        chunk.push(commit, ordinal, Action::Rows { route: place as u32, event: Some(event), effect });
        if chunk.size_bytes >= self.walk.archive.budget().file_bytes / 8 { self.send_chunk() } else { Ok(()) }
    }

    fn send_chunk(&mut self) -> Result<()> {
        self.walk.archive.stop().check()?;
        let chunk = std::mem::take(&mut self.chunk);
        self.jobs.push(move || chunk.decode())?.map_or(Ok(()), |decoded| self.take(decoded))
    }

    fn take(&mut self, Decoded { chunk, changes, failures, .. }: Decoded) -> Result<()> {
        // The events after a faulty one are not decoded either.
        let last = chunk.commits.last().map_or(Stamp::ZERO, |commit| commit.stamp);
        for (era, _, cause) in failures {
            self.reach_of(era).for_each(|reach| reach.stop_at(last, || cause.clone()));
        }
        let pipeline = &mut self.walk.pipeline;
        changes
            .into_iter()
            .try_for_each(|(era, rows)| pipeline.output.push_changes(&mut pipeline.timeline.draft, era, rows))
    }

    fn reach_of(&mut self, era: EraId) -> impl Iterator<Item = &mut Reach> {
        self.reaches.iter_mut().filter(move |reach| reach.era.id == era)
    }

    /// Stops the tables that the commit log shows to have been changed where there are no bytes.
    fn note_unkept(&mut self, after: Stamp, until: Stamp) -> Result<()> {
        let (archive, source) = (&self.walk.archive, self.walk.pipeline.timeline.draft.source.id);
        let files = archive.index().commit_logs_of(source, until.slot())?;
        for file in files.iter().filter(|file| file.last > after && file.first <= until && after < until) {
            for rows in Rows::blocks(archive.files().open(&file.file)?) {
                let (commits, statements) = (rows.commits()?, rows.statements()?);
                for (row, commit) in commits.iter().enumerate().filter(|(_, it)| after < it.stamp && it.stamp <= until)
                {
                    let statement = statements.get(row);
                    let changed = statement.table.filter(|_| statement.context.is_none());
                    if let Some(place) = changed.and_then(|name| self.places.get(name)) {
                        self.reaches[*place].stop_at(commit.stamp, || Cause::LogNotKept);
                    }
                }
            }
        }
        Ok(())
    }
}
