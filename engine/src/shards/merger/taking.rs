//! From the commits that come next to their DDL and their transaction.

use itertools::Itertools;
use rowback_formats::TableName;

use super::Merger;
use crate::catalog::Origin;
use crate::files::commit_log::Kind;
use crate::shards::edit::{Aftermath, Edit, Text};
use crate::shards::global_log::GlobalLog;
use crate::shards::lane::Lane;
use crate::shards::order::Step;
use crate::shards::transaction::Transaction;
use crate::shards::unions::PartId;
use crate::{Result, Stamp};

impl Merger<'_> {
    pub(super) fn take(&mut self, mut steps: Vec<Step>) -> Result<()> {
        let time_micros = steps.iter().map(|step| step.item.time_micros).min().unwrap_or_default();
        if !self.unions.leaving.is_empty() {
            self.thaw_overdue(time_micros)?;
            self.thaw_in_the_way_of(&steps)?;
        }
        let (mut origins, mut has_rotated) = (Vec::with_capacity(steps.len()), false);
        for Step { lane, item, .. } in &steps {
            let lane = &mut self.lanes[*lane];
            let through = lane.take(item);
            origins.extend(lane.has_joined.then_some(Origin {
                shard: lane.id(),
                stamp: item.stamp,
                shift: 0,
                through,
            }));
            let cut = self.log.as_ref().and_then(|log| log.cuts.get(&lane.id())).filter(|_| lane.has_joined);
            has_rotated |= cut.is_some_and(|cut| cut.reach().slot() < item.stamp.slot());
        }
        steps.retain(|step| self.lanes[step.lane].has_joined);
        let Some(log) = self.log.as_mut() else {
            if let Some(joining) = &mut self.joining {
                joining.passed_micros = joining.passed_micros.max(time_micros);
            }
            return Ok(());
        };
        log.advance(time_micros, has_rotated)?;
        let has_text = steps.iter().any(|step| step.item.has_text() || step.item.gap.is_some());
        let after = if has_text { self.apply_texts(&steps, &origins)? } else { Aftermath::default() };
        self.write(&steps, origins, after).map(drop)
    }

    fn apply_texts(&mut self, steps: &[Step], origins: &[Origin]) -> Result<Aftermath> {
        self.meet_lanes();
        // The lanes have gone on past what changes nothing, and a snapshot may lie there.
        for origin in origins {
            self.unions.shards.entry(origin.shard).and_modify(|shard| shard.cut.through = origin.through);
        }
        let time_micros = steps.first().map_or(0, |step| step.item.time_micros);
        let mut edit = Edit::new(&mut self.unions, self.log.as_mut(), time_micros);
        for (step, origin) in steps.iter().zip(origins) {
            let mut last = None;
            self.transcripts[step.lane].statements(&step.item, |statement| {
                // A statement has a row for each of its tables.
                match (statement.effect.kind, statement.sql.zip(statement.context)) {
                    _ if last.replace(statement.number) == Some(statement.number) => Ok(()),
                    (Kind::Ddl | Kind::Statement, Some((sql, context))) => {
                        edit.apply(origin.shard, origin.stamp, Text { sql, context })
                    }
                    (Kind::Statement | Kind::Lost, _) => edit.check_all_known(origin.shard, origin.stamp),
                    _ => Ok(()),
                }
            })?;
        }
        Ok(edit.finish())
    }

    /// Makes an edit that no commit has brought about, with every lane where it stands.
    pub(super) fn edit(&mut self, change: impl FnOnce(&mut Edit<'_>) -> Result<()>) -> Result<()> {
        self.meet_lanes();
        let time_micros = self.log.as_ref().map_or(0, GlobalLog::time_micros);
        let mut edit = Edit::new(&mut self.unions, self.log.as_mut(), time_micros);
        change(&mut edit)?;
        let after = edit.finish();
        self.write(&[], self.standing_origins(), after).map(drop)
    }

    pub(super) fn standing_origins(&self) -> Vec<Origin> {
        let of_lane = |lane: &Lane| {
            let (shard, through) = (lane.id(), lane.cut.through);
            let told = self.log.as_ref().and_then(|log| log.cuts.get(&shard));
            let untold = lane.cut.ahead.iter().filter(|stamp| told.is_none_or(|cut| !cut.contains(**stamp)));
            untold.chain([&through]).map(|stamp| Origin { shard, stamp: *stamp, shift: 0, through }).collect_vec()
        };
        self.lanes.iter().filter(|lane| lane.has_joined).flat_map(of_lane).collect()
    }

    pub(super) fn write(&mut self, steps: &[Step], origins: Vec<Origin>, after: Aftermath) -> Result<Option<Stamp>> {
        let Self { archive, log: Some(log), unions, lanes, transcripts, .. } = self else { return Ok(None) };
        let is_edit = after.must_show;
        let stamp = Transaction { archive, log, unions, transcripts }.write(steps, origins, after)?;
        if let Some(stamp) = stamp.filter(|_| is_edit) {
            unions.settle(stamp);
            for lane in lanes {
                lane.has_departed = unions.leaving.iter().any(|id| unions.part(*id).shard == lane.id());
            }
        }
        Ok(stamp)
    }

    pub(super) fn thaw_overdue(&mut self, time_micros: i64) -> Result<()> {
        let overdue = self.unions.overdue(time_micros);
        if overdue.is_empty() { Ok(()) } else { self.edit(|edit| edit.thaw(&overdue)) }
    }

    /// A table that is written or made again must first lose the rows that it had.
    fn thaw_in_the_way_of(&mut self, steps: &[Step]) -> Result<()> {
        let mut in_the_way = Vec::<PartId>::new();
        for step in steps {
            let frozen = self.unions.frozen_on(self.lanes[step.lane].id()).collect_vec();
            self.transcripts[step.lane].statements(&step.item, |statement| {
                let is_named = |name: &TableName| {
                    statement.table.is_some_and(|table| table == name || table.to_lowercase() == *name)
                };
                let named = frozen.iter().filter(|(id, _, name)| is_named(name) && !in_the_way.contains(id));
                in_the_way.extend(named.map(|(id, ..)| *id).collect_vec());
                Ok(())
            })?;
        }
        if in_the_way.is_empty() { Ok(()) } else { self.edit(|edit| edit.thaw(&in_the_way)) }
    }
}
