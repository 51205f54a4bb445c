//! Shards that join, and that are removed.

use std::collections::HashMap;

use tracing::info;

use super::Merger;
use crate::catalog::{Cut, DatabaseState, Mark};
use crate::shards::edit::Edit;
use crate::shards::global_log::GlobalLog;
use crate::shards::joining::{self, Joining};
use crate::shards::routes::Routes;
use crate::{Result, Shard};

impl<'a> Merger<'a> {
    /// Rows that are not known cannot be inserted, but those of the first shards need not be.
    fn is_ready_to_join(&self, shard: &Shard) -> bool {
        let health = shard.monitor.health();
        health.has_caught_up && (health.inexact_tables == 0 || self.log.is_none())
    }

    pub(super) fn newcomers(&self) -> Vec<&'a Shard> {
        self.options.shards.iter().filter(|shard| !self.lanes.iter().any(|lane| lane.name() == shard.name)).collect()
    }

    /// Gives lanes to the shards that have none, once they are all ready.
    pub(super) fn enter_newcomers(&mut self, skews: &HashMap<&str, i64>) -> Result<()> {
        let newcomers = self.newcomers();
        if newcomers.is_empty() || !newcomers.iter().all(|shard| self.is_ready_to_join(shard)) {
            return Ok(());
        }
        let (merged_micros, mut known_micros) = (self.log.as_ref().map(|log| log.time_micros() - 1), Vec::new());
        for Shard { name, monitor, .. } in newcomers {
            let source = self.archive.source(Some(name))?;
            let left = self.merge.cuts.get(&source.record().id).map(Cut::reach).unwrap_or_default();
            let skew_micros = skews[name.as_str()];
            self.add_lane(joining::enter(&source, (monitor, skew_micros), merged_micros, left, self.capacity())?);
            known_micros.extend(source.logs().files().next_back().map(|log| log.until_micros - skew_micros));
        }
        self.joining = Some(Joining::new(known_micros.into_iter().min().filter(|_| self.log.is_none())));
        joining::check_peers(&self.lanes)
    }

    pub(super) fn join(&mut self) -> Result<()> {
        let (start_micros, mut shards) = (self.joining.take().map_or(0, |joining| joining.passed_micros), Vec::new());
        for lane in self.lanes.iter_mut().filter(|lane| !lane.has_joined) {
            (lane.has_joined, lane.marks) = (true, lane.marks_passed());
            info!("{} joins at {}", lane.name(), lane.record.place(lane.cut.through));
            shards.push(self.archive.source(Some(lane.name()))?);
        }
        let review = |edit: &mut Edit<'_>| shards.iter().try_for_each(|shard| edit.review(shard));
        if self.log.is_some() {
            return self.edit(review);
        }
        let (own, first) = (&mut self.unions.source, &self.lanes[0].record);
        (own.flavor, own.name_case) = (first.flavor, first.name_case);
        (own.time_zone, own.system_zone) = (first.time_zone.clone(), first.system_zone.clone());
        own.server_version = self.lanes.iter().map(|lane| lane.record.server_version).max().unwrap_or_default();
        self.unions.routes = Routes::parse(&self.merge.routes, own.folds_names())?;
        self.meet_lanes();
        let mut edit = Edit::new(&mut self.unions, None, start_micros);
        review(&mut edit)?;
        let after = edit.finish();
        self.log = Some(GlobalLog::open(self.archive, &self.unions.source, None, Default::default(), start_micros)?);
        let stamp = self.write(&[], self.standing_origins(), after)?.unwrap_or_default();
        let databases = self.unions.source.databases.iter().filter(|fact| fact.state != DatabaseState::Dropped);
        self.unions.source.note_mark(Mark {
            stamp,
            times_micros: None,
            gtids: self.log.as_ref().map(GlobalLog::executed),
            fingerprint: None,
            whole_databases: databases.map(|fact| fact.name.clone()).collect(),
            lists_all_databases: true,
            is_census: true,
        });
        Ok(())
    }

    /// Sees to the snapshots that the lanes have passed, and removes the shards that have nothing more to merge.
    pub(super) fn review_lanes(&mut self) -> Result<()> {
        for index in (0..self.lanes.len()).rev() {
            let lane = &mut self.lanes[index];
            let (id, name, marks) = (lane.id(), lane.name().to_owned(), lane.marks_passed());
            // Joining knows the lanes by their places.
            if lane.monitor.is_none() && lane.is_drained() && lane.head().is_none() && self.joining.is_none() {
                self.edit(|edit| edit.remove(id))?;
                self.unions.shards.remove(&id);
                drop((self.lanes.remove(index), self.transcripts.remove(index)));
                info!("{name} is removed");
            } else if lane.has_joined && std::mem::replace(&mut lane.marks, marks) != marks {
                let shard = self.archive.source(Some(&name))?;
                self.edit(|edit| edit.review(&shard))?;
            }
        }
        Ok(())
    }
}
