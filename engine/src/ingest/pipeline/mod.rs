//! The way of row events: routed to eras here, decoded on the workers, and taken back in the order of the log.
//!
//! Whoever renames, redefines or ends an era drains the pipeline first, so every chunk is taken back under the names
//! and definitions that routed it. A halt needs no drain, as it says from which stamp it holds.

mod chunk;
mod fills;
mod mariadb;
mod output;
mod take_back;

use std::sync::Arc;

use bytes::Bytes;
use rowback_formats::TableName;
use rowback_formats::binlog::{RowPlan, RowsEvent, RowsKind, TableMap};

pub(super) use self::chunk::{Action, Chunk, Decoded, Route, Target, cause_of, run_rows};
pub(super) use self::fills::UnseenFills;
pub(super) use self::output::Output;

use super::resolve::Resolver;
use super::timeline::Timeline;
use crate::catalog::{Base, Cause, EraId, Shape};
use crate::files::KeyedRows;
use crate::files::commit_log::{Commit, Effect, Statement};
use crate::store::Staging;
use crate::work::Jobs;
use crate::{Archive, Ordinal, Result, Stamp};

const CHUNKS_PER_FILE: usize = 8;
/// Each table of a chunk costs a batch, however few its rows, so a chunk with more tables is made longer.
const ROUTES_PER_CHUNK: usize = 256;

pub(super) struct Pipeline {
    pub timeline: Timeline,
    pub output: Output,
    /// Whether statements are new to the commit log.
    pub is_recording: bool,
    /// The last commit with rows that no exact era took. The log up to it must be kept for a base to come.
    pub last_pending: Stamp,
    pub changes: u64,
    resolver: Resolver,
    chunk: Chunk,
    chunk_bytes: usize,
    /// Counts chunks, to tell whether a route is in the current one.
    chunk_number: u64,
    /// By the serial of a table map.
    routes: Vec<Option<CachedRoute>>,
    jobs: Jobs<Decoded>,
    /// The SQL text of the statement that is being taken back.
    text: Option<Text>,
}

struct Text {
    statement: (Stamp, u32),
    sql: Bytes,
    /// Whether it could show what is kept out, once it has been searched for that.
    is_private: Option<bool>,
}

struct CachedRoute {
    /// Serials start again with each reader.
    map: Arc<TableMap>,
    route: Arc<Route>,
    generation: u64,
    chunk_number: u64,
    index: u32,
}

impl Pipeline {
    pub(super) fn new(timeline: Timeline, archive: &Archive, staging: &Staging) -> Self {
        let budget = archive.budget();
        Self {
            timeline,
            output: Output::new(staging, budget),
            is_recording: false,
            last_pending: Stamp::ZERO,
            changes: 0,
            resolver: Resolver::new(archive, staging),
            chunk: Chunk::default(),
            chunk_bytes: budget.file_bytes / CHUNKS_PER_FILE,
            chunk_number: 1,
            routes: Vec::new(),
            jobs: Jobs::new(budget),
            text: None,
        }
    }

    pub(super) fn push_rows(&mut self, commit: &Commit, ordinal: Ordinal, mut event: RowsEvent) -> Result<()> {
        let mut route = self.route_in_chunk(&event.table, commit)?;
        if !self.timeline.unseen_fills.is_empty() {
            let targets = self.chunk.routes[route as usize].clone();
            targets.targets.iter().try_for_each(|target| self.look_for_fills(target, &event))?;
            route = self.route_in_chunk(&event.table, commit)?;
        }
        if !event.twins.is_empty() {
            self.doubt_twins(&event.table.name, &std::mem::take(&mut event.twins), commit.stamp);
        }
        self.chunk.size_bytes += event.size_bytes();
        let may_cascade = event.kind != RowsKind::Insert && event.may_cascade_unlogged();
        let effect = Effect { may_cascade, ..Effect::without_rows(event.kind.into()) };
        self.push(commit, ordinal, Action::Rows { route, event: Some(event), effect })
    }

    /// The commit log does not list the tables that may be members of `written`, so a base to come needs the log itself.
    fn doubt_twins(&mut self, written: &TableName, twins: &[Arc<TableMap>], stamp: Stamp) {
        let (timeline, mut names) = (&mut self.timeline, twins.iter().map(|twin| &twin.name));
        timeline.halt_members(written, names.clone(), stamp);
        if names.any(|name| timeline.wanted.matches(name) && timeline.visible(name, stamp).next().is_none()) {
            self.last_pending = self.last_pending.max(stamp);
        }
    }

    /// For rows of which only the commit log is left.
    pub(super) fn push_effect(
        &mut self,
        commit: &Commit,
        ordinal: Ordinal,
        name: &TableName,
        effect: Effect,
    ) -> Result<()> {
        self.timeline.doubt_spellings_of(name, commit.stamp);
        self.timeline.halt_receivers(name, commit.stamp, &Cause::LogNotKept);
        self.chunk.routes.push(Arc::new(Route { name: name.clone(), targets: Vec::new() }));
        self.push(commit, ordinal, Action::Rows { route: self.chunk.routes.len() as u32 - 1, event: None, effect })
    }

    pub(super) fn push(&mut self, commit: &Commit, ordinal: Ordinal, action: Action) -> Result<()> {
        self.chunk.push(commit, ordinal, action);
        let stretch = (self.chunk.routes.len() / ROUTES_PER_CHUNK).clamp(1, CHUNKS_PER_FILE);
        if self.chunk.size_bytes < stretch * self.chunk_bytes {
            return Ok(());
        }
        let chunk = self.take_chunk();
        self.jobs.push(move || chunk.decode())?.map_or(Ok(()), |decoded| self.take_back(decoded))
    }

    /// Takes back everything that was pushed.
    pub(super) fn drain(&mut self) -> Result<()> {
        let last = (!self.chunk.steps.is_empty()).then(|| self.take_chunk().decode());
        while let Some(decoded) = self.jobs.pop()? {
            self.take_back(decoded)?;
        }
        last.map_or(Ok(()), |decoded| self.take_back(decoded?))
    }

    /// Puts all of an era's changes so far in the draft's files.
    pub(super) fn flush_era(&mut self, era: EraId) -> Result<()> {
        self.drain()?;
        self.output.flush_era(&mut self.timeline.draft, era)
    }

    /// For changes that DDL made without logging them. The pipeline must be drained.
    pub(super) fn push_unlogged(&mut self, era: EraId, changes: KeyedRows) -> Result<()> {
        self.resolver.forget(era);
        self.timeline.unseen_fills.remove(&era);
        // Routes made from now on no longer leave its rows to the resolver.
        self.timeline.reroutes += 1;
        self.output.push_changes(&mut self.timeline.draft, era, changes)
    }

    pub(super) fn record(&mut self, commit: &Commit, statement: Statement<'_>) -> Result<()> {
        if !self.is_recording {
            return Ok(());
        }
        self.output.push_statement(&mut self.timeline.draft, commit, statement)
    }

    fn take_chunk(&mut self) -> Chunk {
        self.chunk_number += 1;
        let (commits, steps) =
            (Vec::with_capacity(self.chunk.commits.len()), Vec::with_capacity(self.chunk.steps.len()));
        std::mem::replace(&mut self.chunk, Chunk { commits, steps, ..Chunk::default() })
    }

    fn route_in_chunk(&mut self, map: &Arc<TableMap>, commit: &Commit) -> Result<u32> {
        if self.routes.len() <= map.serial {
            self.routes.resize_with(map.serial + 1, || None);
        }
        let is_current = |cached: &CachedRoute| {
            cached.generation == self.timeline.generation + self.timeline.reroutes && Arc::ptr_eq(&cached.map, map)
        };
        let cached = match &mut self.routes[map.serial] {
            Some(cached) if is_current(cached) => cached,
            _ => {
                let route = Arc::new(self.route(map, commit)?);
                let generation = self.timeline.generation + self.timeline.reroutes;
                self.routes[map.serial].insert(CachedRoute {
                    map: map.clone(),
                    route,
                    generation,
                    chunk_number: 0,
                    index: 0,
                })
            }
        };
        if cached.chunk_number != self.chunk_number {
            (cached.chunk_number, cached.index) = (self.chunk_number, self.chunk.routes.len() as u32);
            self.chunk.routes.push(cached.route.clone());
        }
        Ok(cached.index)
    }

    fn route(&mut self, map: &TableMap, commit: &Commit) -> Result<Route> {
        let stamp = commit.stamp;
        self.timeline.doubt_spellings_of(&map.name, stamp);
        let mut targets = Vec::new();
        for id in self.timeline.receivers(&map.name).collect::<Vec<_>>() {
            let last = self.timeline.draft[id].last_shape();
            if let Some(def) = last.def.as_ref().and_then(|def| map.settle(def)) {
                let shape = Shape { from: stamp, name: last.name.clone(), def: Some(Arc::new(def)) };
                self.drain()?;
                self.timeline.reshape(id, shape);
            }
            if self.timeline.draft[id].unlocked.is_some_and(|unlocked| unlocked.is_over_at(commit.time_micros)) {
                self.drain()?;
                self.timeline.draft[id].unlocked = None;
            }
            let era = &self.timeline.draft[id];
            let Some(def) = era.last_shape().def.clone().filter(|_| !era.is_halted_at(stamp)) else { continue };
            let identity = era.identity.clone();
            match RowPlan::new(map, &def, identity.columns()) {
                _ if !identity.is_unique() && era.base == Base::Snapshot && stamp <= era.exact_from => {
                    let why = "the table has no key, and was changed while its snapshot was being taken";
                    self.timeline.halt(id, stamp, Cause::Base(why.into()));
                }
                Ok(plan) => {
                    let is_mirrored = self.resolver.mirrors(id) || era.unlocked.is_some();
                    targets.push(Target { era: id, def, identity, plan, is_mirrored })
                }
                Err(error) => {
                    self.drain()?;
                    self.timeline.lose(id, stamp, Cause::Undecodable(error.to_string()));
                }
            }
        }
        Ok(Route { name: map.name.clone(), targets })
    }
}
